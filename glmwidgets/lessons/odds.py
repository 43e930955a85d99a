"""Reading a logistic coefficient on three scales."""

from typing import Any

import numpy as np
from scipy.special import expit

from glmwidgets.charts.frames import BLUE, GREY, INK, ORANGE, Axis, Layer, PlotFrame, span
from glmwidgets.charts.text import cell, number, probability, ratio
from glmwidgets.errors import DataError, listing
from glmwidgets.explanation import explain
from glmwidgets.lessons.lesson import Lesson, Scene, round_stops, slider
from glmwidgets.lessons.points import Points, column, given, refuse_separation
from glmwidgets.models import GLMClassifier, GLMRegressor


def logistic(x: Any = None, y: Any = None) -> Lesson:
    """One step along a feature, as log-odds, odds and probability.

    Parameters
    ----------
    x, y
        Your own feature, and a target with two values.
    """
    points = given(x, y) or _simulated()
    if not np.isin(points.y, [0, 1]).all():
        raise DataError(
            f"The target {points.y_name!r} must have two values; it has "
            f"{listing(np.unique(points.y), 4)}. Pass a condition, such as y > y.median()."
        )
    explanation = explain(points.fit(GLMClassifier()), column(points.x), points.y)
    table, width, centre = explanation.coefficients(), np.ptp(points.x), points.x.mean()
    refuse_separation(explanation)
    (intercept, fitted), line = table["estimate"], points.fit(GLMRegressor())
    step = 1.0 if width / 30 <= 1 <= width / 3 else explanation.feature("x").step
    reach, low = max(2 * abs(fitted), 6 / width), points.x.min()
    controls = {
        "coefficient": slider(
            "Coefficient β", sorted({fitted, *round_stops(-reach, reach)}), fitted
        ),
        "start": slider("Step from", round_stops(low, low + max(width - step, width / 2)), centre),
    }

    def scene(coefficient: float, start: float) -> Scene:
        # Another coefficient turns the line about the average row.
        level = intercept + (fitted - coefficient) * centre
        return _scene(points, level, coefficient, start + np.array([0, step]), reach, line)

    note = f"The fitted coefficient is {number(fitted)}. {points.remarks}"
    return Lesson("Reading a logistic coefficient", controls, scene, note)


def _simulated() -> Points:
    random = np.random.default_rng(1)
    hours = random.uniform(0, 10, 120)
    return Points(hours, (random.random(120) < expit(0.8 * hours - 4)) * 1.0, "hours", "passing")


def _scene(points: Points, level: float, beta: float, ends: Any, reach: float, line: Any) -> Scene:
    low, high = points.grid[[0, -1]]
    grid = np.linspace(low - 0.25 * (high - low), high + 0.25 * (high - low), 201)
    x_axis, step = Axis(points.x_name, grid[0], grid[-1]), ends[1] - ends[0]
    logs, stepped = level + beta * grid, level + beta * ends
    odds, chances = np.exp(np.minimum(stepped, 700)), expit(stepped)
    highest = span([0, 8, 1.5 * odds.max()], 0)[1]

    def layers(scale: Any) -> dict[str, Layer]:
        before, after = scale(stepped)
        return {
            "curve": Layer("line", grid, scale(logs), size=2.5),
            "step": Layer("line", ends[[0, 1, 1]], [before, before, after], ORANGE, 2.5),
            "ends": Layer("dots", ends, [before, after], ORANGE, 70),
        }

    slope, run = beta * chances[0] * (1 - chances[0]), np.array([-0.2, 0.2]) * (high - low)
    half = [-level / beta] if beta and grid[0] < -level / beta < grid[-1] else []
    beneath = {
        "bounds": Layer("line", [grid[[0, -1]]] * 2, [[0, 0], [1, 1]], GREY, 1),
        "points": points.dots(size=22, opacity=0.45, jitter=0.06),
        "straight": Layer("line", grid, line.predict(column(grid)), GREY, 1.5, dashed=True),
        "tangent": Layer("line", ends[0] + run, chances[0] + slope * run, INK, 1.2),
        "half": Layer("dots", half, [0.5] * len(half), INK, 30),
    }
    most = max(reach * (high - low) / 2, *np.abs(stepped))
    frames: list[Any] = [
        PlotFrame(
            f"Log-odds: {number(beta * step, sign=True)}",
            "Every step adds the same",
            x_axis,
            Axis(f"Log-odds of {points.y_name}", *span([-most, most], 0)),
            layers(lambda values: values),
        ),
        PlotFrame(
            f"Odds: ×{ratio(np.exp(beta * step))}",
            "Every step multiplies by the same",
            x_axis,
            Axis(f"Odds of {points.y_name}", 0, highest),
            layers(lambda values: np.exp(np.minimum(values, np.log(2 * highest)))),
        ),
        PlotFrame(
            f"Probability: {number(chances[1] - chances[0], 2, sign=True)}",
            "",
            x_axis,
            Axis(f"Probability of {points.y_name}", -0.3, 1.3, {0.0: "0", 0.5: "0.5", 1.0: "1"}),
            beneath | layers(expit),
            legend={"logistic": BLUE, "tangent": INK, "straight-line fit": GREY},
        ),
    ]
    exponent = "β" if np.isclose(step, 1) else f"{cell(step)} β"
    sentence = (
        f"From {points.x_name} = {cell(ends[0], 7)} to {cell(ends[1], 7)}, the odds go from "
        f"{number(odds[0])} to {number(odds[1])}: times exp({exponent}) = "
        f"{ratio(np.exp(beta * step))}. The probability goes from {probability(chances[0])} to "
        f"{probability(chances[1])}. Its slope here is {number(slope)}; at one half it is "
        f"steepest, β / 4 = {number(beta / 4)}."
    )
    numbers = {"step": step, "odds": odds, "probabilities": chances, "slope": slope}
    return Scene(frames, sentence, numbers)
