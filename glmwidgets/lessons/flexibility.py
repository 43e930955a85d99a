"""Under- and overfitting: a more flexible curve against the training and test errors."""

from functools import cache
from typing import Any

import ipywidgets
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures

from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import BLUE, INK, ORANGE, Axis, Layer, PlotFrame, span
from glmwidgets.charts.text import number
from glmwidgets.data.table import Array
from glmwidgets.errors import counted
from glmwidgets.lessons.lesson import Lesson, Scene
from glmwidgets.lessons.points import Points, column, given
from glmwidgets.models import GLMRegressor
from glmwidgets.versions import quantile_bins
from glmwidgets.widgets.controls import switch

_MOST = 12
_LEGEND = {"training rows": BLUE, "test rows": ORANGE}


def overfitting(x: Any = None, y: Any = None) -> Lesson:
    """A polynomial's degree against its errors, with a logarithm and bins as alternatives.

    Parameters
    ----------
    x, y
        Your own feature and target. Half of the rows are kept for testing.
    """
    points = given(x, y)
    train, test = points.halves() if points else _simulated()
    sizes = np.arange(1, min(_MOST, len(np.unique(train.x)) - 1) + 1)
    shapes = ["Polynomial", "Bins"]
    if train.x.min() > 0:
        shapes.append("Logarithm")
    controls = {
        "shape": switch(shapes, "What the feature is turned into"),
        "size": ipywidgets.IntSlider(min=1, max=sizes[-1]),
    }

    def adjust() -> States:
        shape = controls["shape"].value
        label = "Cuts" if shape == "Bins" else "Degree"
        return {controls["size"]: {"description": label, "disabled": shape == "Logarithm"}}

    @cache
    def fits(shape: str) -> tuple[Array, Array, Array, list[Any]]:
        """At every size: the curve, the training and test errors, and the model."""
        models = [train.fit(_model(shape, int(size))) for size in sizes]
        curves, seen, unseen = (
            np.array([model.predict(column(values)) for model in models])
            for values in (train.grid, train.x, test.x)
        )
        return curves, train.error(seen), test.error(unseen), models

    def scene(shape: str, size: int) -> Scene:
        (curves, seen, unseen, models), at = fits(shape), size - 1
        bins = counted(len(models[at].coef_) + 1, "bin")  # ties can merge some
        name = {"Polynomial": f"Degree {size}", "Bins": bins}.get(shape, shape)
        layers = {
            "test": test.dots(ORANGE, 24, 0.45),
            "train": train.dots(BLUE, 50),
            "fit": Layer("line", train.grid, curves[at], INK, 2.2),
        }
        y_axis = Axis(train.y_name, *span(np.r_[train.y, test.y], 0.15))
        fit = PlotFrame(name, "", train.x_axis, y_axis, layers, legend=_LEGEND)
        top = span([0, min(2 * unseen[0], 1.2 * test.error(train.y.mean()))])[1]
        errors = _errors(controls["size"].description, seen, unseen, size, top)
        best = int(unseen.argmin())
        if shape == "Logarithm":
            verdict = (
                f"The best polynomial misses test rows by {number(fits('Polynomial')[2].min())}."
            )
        elif unseen[at] <= 1.05 * unseen[best]:
            verdict = "That is about as good as this shape gets."
        else:
            verdict = (
                "It underfits: a more flexible fit does better."
                if at < best
                else "It overfits: a simpler fit does better."
            )
        sentence = (
            f"{name}: the fit misses training rows by {number(seen[at])} and test rows by "
            f"{number(unseen[at])}. {verdict}"
        )
        numbers = {"train_error": seen[at], "test_error": unseen[at], "train": train, "test": test}
        return Scene([fit, errors], sentence, numbers)

    return Lesson("Under- and overfitting", controls, scene, train.remarks, adjust)


def _errors(title: str, seen: Array, unseen: Array, size: int, top: float) -> PlotFrame:
    """Both errors by size. One above ``top`` gets an arrow and its number, in place of a dot."""
    sizes = np.arange(1, len(seen) + 1)
    layers, beyond = {}, []
    for name, errors, color in [("training", seen, BLUE), ("test", unseen, ORANGE)]:
        layers[name] = Layer("line", sizes, errors, color, 2.5)
        dot, arrow = ([size], [errors[size - 1]]), (np.array([]), np.array([]))
        if errors[size - 1] > top:
            beyond.append(f"{name} {number(errors[size - 1])} ↑ off the scale")
            dot, arrow = ([], []), (size + np.array([-0.35, 0, 0.35]), np.array([0.91, 1, 0.91]))
        layers[f"{name} now"] = Layer("dots", *dot, color, 110)
        layers[f"{name} beyond"] = Layer("area", *arrow, color, floor=True)
    x_axis = Axis(title, 0.5, sizes[-1] + 0.5, {float(each): str(each) for each in sizes})
    heading = f"Error: {', '.join(beyond)}" if beyond else "Error"
    return PlotFrame(heading, "", x_axis, Axis("RMS error", 0, top), layers, legend=_LEGEND)


def _simulated() -> tuple[Points, Points]:
    random = np.random.default_rng(24)
    x = np.r_[0.3, 10, random.uniform(0.3, 10, 168)]
    points = Points(x, 3 + 2 * np.log(x) + random.normal(0, 0.45, len(x)))
    return points.take(slice(20)), points.take(slice(20, None))


def _model(shape: str, size: int) -> GLMRegressor:
    if shape == "Logarithm":
        return GLMRegressor(transforms={"x": "log"})
    if shape == "Bins":
        bins = quantile_bins(size + 1)
        return GLMRegressor(transforms={"x": bins})
    # Powers of values between -1 and 1 keep their digits.
    powers = PolynomialFeatures(size)
    return GLMRegressor(transforms={"x": make_pipeline(MinMaxScaler((-1, 1)), powers)})
