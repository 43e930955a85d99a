"""Ridge against lasso, on correlated features."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.charts.frames import GREY, PALETTE, Axis, Bar, BarFrame, span
from glmwidgets.charts.text import number
from glmwidgets.charts.tune import NAMED, path_frame
from glmwidgets.data.split import MemorySplit, lined_up
from glmwidgets.errors import DataError
from glmwidgets.lessons.lesson import Lesson, Scene, slider
from glmwidgets.lessons.points import lesson_rows
from glmwidgets.models import GLMRegressor
from glmwidgets.tuning.paths import Refitter

STRENGTHS = [float(f"{value:.2g}") for value in np.logspace(-3, 1, 41)]
_BARS, _MAX_COLUMNS = 12, 200


def ridge_and_lasso(X: Any = None, y: Any = None) -> Lesson:
    """Both penalties at one strength: ridge shares between twins, and lasso chooses.

    Parameters
    ----------
    X, y
        Your own table and numeric target. The target and the numeric columns are standardised.
    """
    own, note = (
        (None, "Simulated: y = twin A + twin B + loner + noise")
        if X is None and y is None
        else lesson_rows(X, y)
    )
    if own is not None and len(own.table.names) > _MAX_COLUMNS:
        raise DataError(f"This lesson takes at most {_MAX_COLUMNS} columns. Choose some.")
    controls = {"strength": slider("Strength", STRENGTHS, 0.1)}
    if own is None:
        controls["correlation"] = slider("Twins' correlation", [0, 0.5, 0.8, 0.9, 0.95, 0.99], 0.99)

    @cache
    def paths(correlation: float) -> list[pd.DataFrame]:
        return _paths(own or _simulated(correlation))

    def scene(strength: float, correlation: float = 0) -> Scene:
        both = dict(zip(["Ridge", "Lasso"], paths(correlation), strict=True))
        ends = span(np.r_[0, np.ravel(list(both.values()))])
        axis, frames = Axis("Coefficient, in SDs", *ends), []
        for name, path in both.items():
            frames.append(
                replace(path_frame(path, strength, "", rank=False), title=f"{name} path", y=axis)
            )
        now = {name.lower(): path.loc[strength] for name, path in both.items()}
        kept = {name: int((values != 0).sum()) for name, values in now.items()}
        sentence = (
            f"At strength {strength:g}, ridge keeps {kept['ridge']} of {len(now['ridge'])} "
            f"coefficients and lasso keeps {kept['lasso']}. Ridge shrinks correlated features "
            "towards each other; lasso leans on one and sets others to exactly zero."
        )
        return Scene([*frames, _bars(now, axis)], sentence, now)

    return Lesson("Ridge against lasso", controls, scene, note)


def _simulated(correlation: float) -> MemorySplit:
    a, other, loner, idle, noise = np.random.default_rng(2).normal(size=(5, 60))
    b = correlation * a + np.sqrt(1 - correlation**2) * other
    X = pd.DataFrame({"twin A": a, "twin B": b, "loner": loner, "idle": idle})
    return lined_up(X, a + b + loner + 1.5 * noise)


def _paths(rows: MemorySplit) -> list[pd.DataFrame]:
    """Ridge's and lasso's coefficients by strength, with the largest columns first."""
    assert rows.y is not None
    refitter = Refitter(
        GLMRegressor(scale="standard"), replace(rows, y=rows.y / rows.y.std(ddof=0))
    )
    ridge, lasso = (refitter.path(STRENGTHS, share) for share in (0, 1))
    order = np.argsort(-(ridge.abs() + lasso.abs()).mean().to_numpy(), kind="stable")
    order = np.sort(order) if len(order) <= NAMED else order
    return [ridge.iloc[:, order], lasso.iloc[:, order]]


def _bars(now: dict[str, pd.Series], axis: Axis) -> BarFrame:
    ridge, lasso = now["ridge"].to_numpy(), now["lasso"].to_numpy()
    bars = []
    for at in np.sort(np.lexsort([-abs(ridge), -abs(lasso)])[:_BARS]):
        label, color = now["ridge"].index[at], PALETTE[at] if at < NAMED else GREY
        tip = f"{label}: lasso {number(lasso[at], 6)}, ridge {number(ridge[at], 6)}"
        bars.append(Bar(label, lasso[at], number(lasso[at], 2), tip, color, marker=ridge[at]))
    title = "At this strength"
    if len(bars) < len(ridge):
        title += f" ({len(bars)} of {len(ridge)})"
    return BarFrame(title, "Bars are lasso, and ◆ is ridge", bars, axis)
