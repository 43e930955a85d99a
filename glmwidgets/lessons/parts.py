"""The three parts of a GLM: a linear predictor, a link and a distribution."""

from dataclasses import replace
from functools import cache
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import BLUE, GREY, INK, ORANGE, Axis, Layer, PlotFrame, outline, span
from glmwidgets.charts.text import capital, cell, number
from glmwidgets.data.table import Array
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation import Explanation, explain
from glmwidgets.fitting.families import FAMILY_LINKS, as_family
from glmwidgets.lessons.lesson import Lesson, Scene, round_stops, slider
from glmwidgets.lessons.points import Points, column, given, refuse_separation
from glmwidgets.models import GLMRegressor

CANONICAL = {
    "poisson": "log",
    "binomial": "logit",
    "gaussian": "identity",
    "gamma": "inverse",
    "inverse_gaussian": "inverse_squared",
}


def glm_parts(x: Any = None, y: Any = None) -> Lesson:
    """Pick a family and a link; see the line, the mean, and the distribution along it.

    Parameters
    ----------
    x, y
        Your own feature and target. The families offered are those that ``y`` can come from.
    """
    own = given(x, y)
    families = [name for name in CANONICAL if own is None or _can_come_from(name, own.y)]
    low, high = (own or _simulated("poisson")).grid[[0, -1]]
    controls = {
        "family": ipywidgets.Dropdown(options=families, description="Family"),
        "link": ipywidgets.Dropdown(description="Link"),
        "at": slider("Look at", round_stops(low, high), low + 0.7 * (high - low)),
        "least_squares": ipywidgets.Checkbox(True, description="Least squares", indent=False),
    }

    def adjust() -> States:
        family, link = controls["family"].value, controls["link"]
        options = [
            (f"{name} (canonical)" if name == CANONICAL[family] else name, name)
            for name in FAMILY_LINKS[family]
        ]
        same = list(link.options) == options
        return {link: {"options": options, "value": link.value if same else options[0][1]}}

    @cache
    def fitted(family: str, link: str) -> tuple[Points, Explanation, Any]:
        points = own or _simulated(family)
        model = points.fit(GLMRegressor(family=family, link=link))
        refuse_separation(explanation := explain(model, column(points.x), points.y))
        ends = model.intercept_ + model.coef_[0] * points.grid[[0, -1]]
        if link in ("inverse", "inverse_squared", "sqrt") and ends.min() <= 0 < ends.max():
            raise UnavailableError(
                f"On this data the line crosses zero, where the {link} link has no mean."
            )
        if not np.isfinite(explanation.summary()["dispersion"]) and family not in (
            "binomial",
            "poisson",
        ):
            raise UnavailableError(
                f"The {link} link cannot follow this data under the {family} family."
            )
        return points, explanation, points.fit(GLMRegressor())

    def scene(family: str, link: str, at: float, least_squares: bool) -> Scene:
        points, explanation, line = fitted(family, link)
        return _scene(points, explanation, at, line if least_squares else None)

    note = own.remarks if own else "Simulated data, drawn from the chosen family"
    lesson = Lesson("The three parts of a GLM", controls, scene, note, adjust)
    lesson.charts[1].add_class("gw-wide")
    return lesson


def _can_come_from(family: str, y: Array) -> bool:
    flags, counts = np.isin(y, [0, 1]).all(), (y >= 0).all() and (y % 1 == 0).all()
    allowed = {"gaussian": True, "binomial": flags, "poisson": counts and not flags}
    return bool(allowed.get(family, (y > 0).all()))


def _simulated(family: str) -> Points:
    random, x = np.random.default_rng(3), np.linspace(0, 10, 90)
    means = {"gaussian": 3 + 0.9 * x, "binomial": 1 / (1 + np.exp(3.5 - 0.7 * x))}
    dispersion = {"gaussian": 1.5, "gamma": 0.1, "inverse_gaussian": 0.015}.get(family, 1)
    mean = means.get(family, np.exp(0.2 + 0.25 * x))
    distribution = as_family(family).distribution(mean, dispersion)
    return Points(x, distribution.rvs(random_state=random) * 1.0)


def _profile(distribution: Any, axis: Axis) -> tuple[Array, Array]:
    """The outline of a density, or of a bar for each count: the responses, and the heights."""
    low, high = np.clip(distribution.ppf([0.001, 0.999]), axis.low, axis.high)
    if not hasattr(distribution, "pmf"):
        values = np.linspace(low, high, 60)
        return np.r_[low, values, high], np.r_[0, distribution.pdf(values), 0]
    width = np.ceil((high - low + 1) / 60)
    counts = np.arange(np.ceil(low), high + width + 0.5, width)
    gap = 0.45 if distribution.dist.name == "bernoulli" else 0.1
    return outline(counts - 0.5, distribution.pmf(counts[:-1]), gap)


def _scene(points: Points, explanation: Explanation, at: float, line: Any) -> Scene:
    family, grid, x_axis = explanation.info.family, points.grid, points.x_axis
    intercept, slope = explanation.coefficients()["estimate"]
    dispersion, eta = explanation.summary()["dispersion"], intercept + slope * at
    stops = np.r_[grid[[30, 90, 190]], at]
    means = explanation.predict(column(stops))
    laws = [family.distribution(mean, dispersion) for mean in means]
    curve, mean = explanation.predict(column(grid)), means[-1]
    straight = np.array([]) if line is None else line.predict(column(grid[[0, -1]]))
    y_axis = Axis(
        points.y_name,
        *span(np.r_[points.y, mean, straight, points.y.min() - 0.06 * np.ptp(points.y)], 0.08),
    )

    def sideways(stop: float, law: Any, color: str) -> Layer:
        values, heights = _profile(law, y_axis)
        reach = 0.11 * np.ptp(grid) * heights / (heights.max() or 1)
        return Layer("area", stop - reach, values, color, opacity=0.3 if color == BLUE else 0.55)

    link_name = replace(explanation.output, target=points.y_name).link_name
    ends = intercept + slope * grid[[0, -1]]
    formula = (
        f"{number(intercept, 5)} {'−+'[int(slope >= 0)]} {number(abs(slope), 5)} × {points.x_name}"
    )
    linear = PlotFrame(
        "1. The linear predictor",
        formula,
        x_axis,
        Axis(capital(link_name, points.y_name), *span(ends, 0.1)),
        {
            "line": Layer("line", grid[[0, -1]], ends, size=2.5),
            "at": Layer("dots", [at], [eta], ORANGE, 110),
        },
    )
    layers = {f"law {k}": sideways(stops[k], laws[k], BLUE if k < 3 else ORANGE) for k in range(4)}
    layers |= {
        "points": points.dots(size=26, jitter=0.03 if family.most_classes else 0),
        "least squares": Layer(
            "line", grid[[0, -1]][: len(straight)], straight, INK, 1.5, dashed=True
        ),
        "mean": Layer("line", grid, curve, size=2.5),
        "at": Layer("dots", [at], [mean], ORANGE, 110),
    }
    legend = {"mean": BLUE, "data": GREY} | ({} if line is None else {"least squares": INK})
    bent = PlotFrame("2. The link gives the mean", "", x_axis, y_axis, layers, legend=legend)
    values, heights = _profile(laws[-1], y_axis)
    top, deviation = span(np.r_[0, heights])[1], float(laws[-1].std())
    spread = PlotFrame(
        "3. The family spreads it",
        f"At {points.x_name} = {cell(at, 7)}; the line is the mean",
        y_axis,
        Axis("Probability" if hasattr(laws[-1], "pmf") else "Density", 0, top),
        {
            "law": Layer("area", values, heights, ORANGE, opacity=0.55),
            "mean": Layer("line", [mean, mean], [0, top], size=2.5),
        },
    )
    sentence = (
        f"At {points.x_name} = {cell(at, 7)} the line gives {number(eta)}. Undoing the "
        f"{family.link_name.replace('_', ' ')} link makes that a mean of {number(mean)}, and the "
        f"{family.name.replace('_', ' ')} family gives a standard deviation of {number(deviation)}."
    )
    lowest, highest = family.mean_range
    if beyond := [number(value) for value in straight if not lowest <= value <= highest]:
        sentence += f" Least squares reaches {' and '.join(beyond)}, which cannot happen."
    if explanation.output.uncertainty is None:
        sentence += " This link has pressed the mean against the edge of what the family allows."
    numbers = {"intercept": intercept, "slope": slope, "mean": mean, "deviation": deviation}
    return Scene([linear, bent, spread], sentence, numbers)
