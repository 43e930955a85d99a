"""Outliers: least squares follows one point, and Huber's loss does not."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmwidgets.charts.frames import BLUE, GREY, INK, ORANGE, Axis, Layer, PlotFrame, span
from glmwidgets.charts.text import number
from glmwidgets.lessons.lesson import Lesson, Scene, round_stops, slider, stops_of
from glmwidgets.lessons.points import Points, column, given
from glmwidgets.models import GLMRegressor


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
    clean, ends = points.fit(GLMRegressor()), [x_axis.low, x_axis.high]
    controls = {
        "x": slider("Point across", round_stops(*ends), points.grid[190]),
        "y": slider(
            "Point up",
            round_stops(y_axis.low, y_axis.high),
            points.y.min() - 0.7 * np.ptp(points.y),
        ),
    }

    def scene(x: float, y: float) -> Scene:
        every = replace(points, x=np.r_[points.x, x], y=np.r_[points.y, y])
        squares, huber = every.fit(GLMRegressor()), every.fit(GLMRegressor(family="huber"))
        layers = {
            "without": Layer("line", ends, clean.predict(column(ends)), GREY, 1.5, dashed=True),
            "points": points.dots(size=60),
            "squares": Layer("line", ends, squares.predict(column(ends)), ORANGE, 2.5),
            "huber": Layer("line", ends, huber.predict(column(ends)), BLUE, 2.5),
            "handle": Layer("dots", [x], [y], INK, 260),
        }
        legend = {"least squares": ORANGE, "Huber": BLUE, "without the point": GREY}
        frame = PlotFrame("Drag the large point", "", x_axis, y_axis, layers, legend=legend)
        models = {"without": clean, "least_squares": squares, "huber": huber}
        slopes = {name: float(model.coef_[0]) for name, model in models.items()}
        sentence = (
            "Without the point, the slope is {}. With it, least squares gives {} and Huber gives "
            "{}. Squares let a point pull harder the further it is; Huber caps the pull."
        ).format(*map(number, slopes.values()))
        return Scene([frame], sentence, slopes)

    lesson = Lesson("Outliers", controls, scene, points.note)
    _let_drag(lesson)
    return lesson


def _let_drag(lesson: Lesson) -> None:
    chart = lesson.charts[0]
    handle = chart.canvas.plot_figure.marks["handle"]

    def follow(_: Any = None) -> None:
        place = {"x": handle.x[0], "y": handle.y[0]}
        stops = {name: stops_of(lesson.controls[name]) for name in place}
        lesson.act(**{k: np.clip(value, stops[k][0], stops[k][-1]) for k, value in place.items()})

    def hold(mark: Any) -> None:
        chart.held = mark
        follow()

    handle.observe(follow, ["x", "y"])
    handle.on_drag_start(lambda *_: hold(handle))
    handle.on_drag_end(lambda *_: hold(None))


def _simulated() -> Points:
    x = np.linspace(0.5, 9.5, 16)
    return Points(x, 2 + x + np.random.default_rng(0).normal(0, 0.7, len(x)))
