"""Why centre: one prediction, told from zero and from the average row."""

from dataclasses import replace
from functools import cache
from typing import Any

import ipywidgets

from glmwidgets.charts.row import contribution_frame, predicted
from glmwidgets.charts.text import number
from glmwidgets.data.datasets import load
from glmwidgets.data.split import classes_of
from glmwidgets.errors import DataError
from glmwidgets.explanation import Explanation, explain
from glmwidgets.fitting.design import joined
from glmwidgets.lessons.lesson import Lesson, Scene, slider
from glmwidgets.lessons.points import lesson_rows, refuse_separation
from glmwidgets.manager import Selection
from glmwidgets.models import GLMClassifier, GLMRegressor


def centring(X: Any = None, y: Any = None) -> Lesson:
    """One row's contributions from zero and from the average, while a feature's zero is moved.

    Parameters
    ----------
    X, y
        Your own table, and a target that is numeric or has two values. The zero of the first
        numeric column is the one that moves.
    """
    if X is None and y is None:
        data = load("Diabetes")
        X, y = data[["blood_pressure", "bmi", "log_triglycerides", "age"]], data["progression"]
    rows, note = lesson_rows(X, y)
    assert rows.y is not None
    table, name = rows.table.data, next(filter(rows.table.is_numeric, rows.table.names), None)
    if name is None:
        raise DataError("This lesson moves the zero of a numeric column, and X has none.")
    model = GLMClassifier if len(classes_of(rows.y)) == 2 else GLMRegressor

    @cache
    def fitted(shift: float) -> Explanation:
        moved = table.copy(deep=False)
        moved[name] = rows.table.numbers(name) + shift
        return explain(model(scale=None), moved, rows.y)

    refuse_separation(fitted(0))
    shifts = [float(f"{k * fitted(0).feature(name).step:g}") for k in range(-15, 16)]
    controls = {
        "row": ipywidgets.IntSlider(max=len(rows) - 1, description="Row"),
        "shift": slider("Move the zero by", shifts, 0),
    }

    def scene(row: int, shift: float) -> Scene:
        explanation = fitted(-shift)
        average = Selection({"": explanation}, "", sample_id=row)
        zero = replace(average, centered=False)
        titles = ["Told from zero", "Told from the average row"]
        frames: list[Any] = [
            replace(contribution_frame(each, waterfall=True), title=title)
            for each, title in zip([zero, average], titles, strict=True)
        ]

        def largest(selection: Selection) -> str:
            at = abs(selection.local.effects).argmax()
            effect = number(selection.local.effects[at], sign=True)
            return f"{joined(list(selection.local.terms[at]))} ({effect})"

        sentence = (
            f"Both predict {predicted(explanation, zero.local.prediction)}. From zero, the largest "
            f"bar is {largest(zero)}; from the average row, it is {largest(average)}. Move the zero "
            f"of {name}, as from Celsius to kelvin, and only the first story changes."
        )
        return Scene(frames, sentence, {"from_zero": zero.local, "from_average": average.local})

    return Lesson("Why centre", controls, scene, note)
