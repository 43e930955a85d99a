"""Smoothness: a penalised curve from rough to flat, and where REML puts it."""

from typing import Any

import numpy as np

from glmwidgets.charts.frames import BLUE, INK, ORANGE, PALETTE, Axis, Layer, PlotFrame, span
from glmwidgets.charts.text import number
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError
from glmwidgets.lessons.lesson import Lesson, Scene, slider
from glmwidgets.lessons.penalised_curve import PenalisedCurve
from glmwidgets.lessons.points import Points, given

_STOPS = np.linspace(0, 10, 41)  # each takes the same share off the degrees of freedom
_MOST_FREEDOM = 0.9  # of what the knots allow, at the roughest
_LEAST_FREEDOM = 0.5  # at the smoothest
_AS_GOOD = 1  # a score this near the least is no evidence against a smoothness
_TEAL = PALETTE[3]
_AXIS = Axis("Smoothness", -0.3, 10.3, {0.0: "0", 5.0: "5", 10.0: "10"})


def smoothness(x: Any = None, y: Any = None) -> Lesson:
    """A curve's smoothness against its errors, and against the score that REML minimises.

    Parameters
    ----------
    x, y
        Your own feature and target. Half of the rows are kept for testing.
    """
    points = given(x, y)
    train, test = points.halves() if points else _simulated()
    if np.ptp(train.y) == 0:
        raise DataError(f"The target {train.y_name!r} has one value in the training half.")
    curve = PenalisedCurve.of(train)
    freedoms = np.geomspace(_MOST_FREEDOM * len(curve.sizes), _LEAST_FREEDOM, len(_STOPS))
    multiples = list(map(curve.multiple_for, freedoms))
    scores = np.array(list(map(curve.score, multiples)))
    scores -= min(curve.score(1), scores.min())
    seen, unseen = (
        rows.error(np.array([curve.predict(rows.x, each) for each in multiples]))
        for rows in (train, test)
    )
    chosen = float(np.interp(0, np.log(multiples), _STOPS))  # REML's own multiple is 1
    chosen_curve = curve.predict(train.grid, 1)

    def scene(smoothness: float) -> Scene:
        at = int(np.abs(_STOPS - smoothness).argmin())
        layers = {
            "train": train.dots(BLUE, 30, 0.6),
            "REML": Layer("line", train.grid, chosen_curve, _TEAL, 2, dashed=True),
            "fit": Layer("line", train.grid, curve.predict(train.grid, multiples[at]), INK, 2.2),
        }
        legend = {"yours": INK, "REML": _TEAL}
        fit = PlotFrame("The curve", "", train.x_axis, train.y_axis, layers, legend=legend)
        errors = {"training": (seen, BLUE), "test": (unseen, ORANGE)}
        frames = [
            fit,
            _by_smoothness("Error", "RMS error", errors, at, chosen),
            _by_smoothness("REML's score", "Above its least", {"score": (scores, INK)}, at, chosen),
        ]
        if scores[at] <= _AS_GOOD:
            verdict = "REML rates it about as well as its own, which has"
        elif smoothness < chosen:
            verdict = "It follows the noise. REML's curve has"
        else:
            verdict = "It is too stiff. REML's curve has"
        sentence = (
            f"With {freedoms[at]:.1f} degrees of freedom, the curve misses test rows by "
            f"{number(unseen[at])}. {verdict} {curve.freedom(1):.1f}."
        )
        numbers = {
            "freedom": freedoms[at],
            "train_error": seen[at],
            "test_error": unseen[at],
            "score": scores[at],
            "reml_smoothness": chosen,
            "reml_freedom": curve.freedom(1),
            "train": train,
            "test": test,
        }
        return Scene([*frames], sentence, numbers)

    controls = {"smoothness": slider("Smoothness", _STOPS, 0)}
    return Lesson("How smooth should a curve be?", controls, scene, train.remarks)


def _by_smoothness(
    title: str, label: str, lines: dict[str, tuple[Array, str]], at: int, chosen: float
) -> PlotFrame:
    """Coloured lines, with a dot at the slider's stop and a dashed line at REML's choice."""
    layers = {"REML": Layer("line", [chosen, chosen], [0, 1], _TEAL, 2, dashed=True, floor=True)}
    for name, (values, color) in lines.items():
        layers[name] = Layer("line", _STOPS, values, color, 2.5)
        layers[f"{name} now"] = Layer("dots", [_STOPS[at]], [values[at]], color, 110)
    axis = Axis(label, *span(np.concatenate([values for values, _ in lines.values()]), 0.08))
    legend = {name: color for name, (_, color) in lines.items() if len(lines) > 1}
    return PlotFrame(title, "", _AXIS, axis, layers, legend=legend)


def _simulated() -> tuple[Points, Points]:
    random = np.random.default_rng(2)
    x = np.r_[0, 10, random.uniform(0, 10, 678)]
    points = Points(x, 2 + np.sin(x) + 0.15 * x + random.normal(0, 0.6, len(x)))
    return points.take(slice(80)), points.take(slice(80, None))
