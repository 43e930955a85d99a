"""Outliers: least squares follows one point, and Huber's loss does not."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmwidgets.charts.frames import BLUE, INK, ORANGE, Axis, Layer, PlotFrame, span
from glmwidgets.charts.text import number
from glmwidgets.lessons.lesson import Lesson, Scene, round_stops, slider, stops_of
from glmwidgets.lessons.points import Points, column, given
from glmwidgets.models import GLMRegressor

_COLORS = {"least squares": ORANGE, "Huber": BLUE}


def outliers(x: Any = None, y: Any = None) -> Lesson:
    """Drag one added point, and watch two fits.

    Parameters
    ----------
    x, y
        Your own feature and target. One point pulls hardest among a few dozen.
    """
    points = given(x, y) or _simulated()
    x_axis, y_axis = points.x_axis, Axis(points.y_name, *span(points.y, 0))
    y_axis = replace(y_axis, low=y_axis.low - np.ptp(points.y), high=y_axis.high + np.ptp(points.y))
    ends, clean = [x_axis.low, x_axis.high], _fits(points)
    controls = {
        "x": slider("Point across", round_stops(*ends), points.grid[190]),
        "y": slider(
            "Point up",
            round_stops(y_axis.low, y_axis.high),
            points.y.min() - 0.7 * np.ptp(points.y),
        ),
    }

    def scene(x: float, y: float) -> Scene:
        every = _fits(replace(points, x=np.r_[points.x, x], y=np.r_[points.y, y]))
        layers, slopes = {"points": points.dots(size=60)}, {}
        for (name, color), before, after in zip(_COLORS.items(), clean, every, strict=True):
            layers[f"{name} before"] = Layer(
                "line", ends, before.predict(column(ends)), color, 1, dashed=True
            )
            layers[name] = Layer("line", ends, after.predict(column(ends)), color, 2.5)
            slopes[name] = float(before.coef_[0]), float(after.coef_[0])
        layers["handle"] = Layer("dots", [x], [y], INK, 260)
        frame = PlotFrame(
            "Drag the large point", "Dashed: without it", x_axis, y_axis, layers, legend=_COLORS
        )
        sentence = (
            "The point takes the slope of least squares from {} to {}, and Huber's from {} to {}. "
            "Squares let a point pull harder the further it is; Huber caps the pull."
        ).format(*(number(slope) for pair in slopes.values() for slope in pair))
        return Scene([frame], sentence, slopes)

    lesson = Lesson("Outliers", controls, scene, points.remarks)
    _let_drag(lesson)
    return lesson


def _fits(points: Points) -> list[Any]:
    return [points.fit(GLMRegressor(family=family)) for family in ("gaussian", "huber")]


def _let_drag(lesson: Lesson) -> None:
    chart = lesson.charts[0]
    handle = chart.canvas.plot_figure.marks["handle"]

    def follow(_: Any = None) -> None:
        place = {"x": handle.x[0], "y": handle.y[0]}
        stops = {name: stops_of(lesson.controls[name]) for name in place}
        lesson.act(**{k: np.clip(value, stops[k][0], stops[k][-1]) for k, value in place.items()})

    def hold(mark: Any) -> None:
        chart.dragged = mark
        follow()

    handle.observe(follow, ["x", "y"])
    handle.on_drag_start(lambda *_: hold(handle))
    handle.on_drag_end(lambda *_: hold(None))


def _simulated() -> Points:
    x = np.linspace(0.5, 9.5, 16)
    return Points(x, 2 + x + np.random.default_rng(0).normal(0, 0.7, len(x)))
