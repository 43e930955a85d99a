"""The rows of a lesson: made up, or the teacher's own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.charts.frames import GREY, Axis, Layer, span
from glmwidgets.data.given import as_split
from glmwidgets.data.split import (
    MemorySplit,
    class_codes,
    classes_of,
    require_complete,
    target_name,
)
from glmwidgets.data.table import Array, as_numbers
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.explanation import Explanation

MAX_ROWS, _FEWEST_ROWS, _DOTS = 5000, 8, 300


def lesson_rows(X: Any, y: Any) -> tuple[MemorySplit, str]:
    """The complete rows, or few enough of them for a slider to keep up, and a note on that."""
    if X is None or y is None:
        raise SettingError("Give a lesson both the features and the target, or neither.")
    rows = as_split(X, y).whole("A lesson")
    assert rows.y is not None
    complete = rows.table.data.notna().all(axis=1).to_numpy() & rows.y.notna().to_numpy()
    rows = rows.keep(complete, "a missing value")
    if len(rows) < _FEWEST_ROWS:
        raise DataError(f"A lesson needs at least {_FEWEST_ROWS} complete rows; got {len(rows)}.")
    notes: list[str] = list(rows.notes)
    if len(rows) > MAX_ROWS:
        notes.append(f"A seeded sample of {MAX_ROWS:,} of {len(rows):,} rows.")
    sample = rows.sample(MAX_ROWS)
    return replace(sample, y=_as_target(sample)), " ".join(notes)


def _as_target(rows: MemorySplit) -> pd.Series:
    """The target as named numbers. Of two values, the last becomes 1."""
    assert rows.y is not None
    name, classes = str(target_name(rows.y)), classes_of(rows.y)
    if len(classes) < 2:
        raise DataError(f"The target {name!r} is always {listing(classes)}. Choose another.")
    if len(classes) == 2:
        if classes != [0, 1]:
            name += f" = {classes[1]}"
        return pd.Series(class_codes(rows.y, classes, rows.table) * 1.0, rows.y.index, name=name)
    if all(isinstance(label, str) for label in classes) and len(classes) <= 20:
        raise DataError(
            f"The target {name!r} has {len(classes)} labels, and a lesson takes numbers or two "
            f"labels. Pass a condition, such as y == {classes[-1]!r}."
        )
    values = pd.Series(as_numbers(rows.y, f"The target {name!r}"), rows.y.index, name=name)
    require_complete(values, rows.table)
    return values


def refuse_separation(explanation: Explanation) -> None:
    """Raise if the fit has no finite coefficients, since a lesson would draw arbitrary ones."""
    if (explanation.coefficients()["note"] == "separated").any():
        raise DataError(
            "The data separates the outcomes perfectly, so there is no coefficient to read. "
            "Choose fewer or other features, on which the outcomes overlap."
        )


@dataclass(frozen=True, eq=False)
class Points:
    """One numeric feature and a target. Models see the feature as the column ``x``."""

    x: Array
    y: Array
    x_name: str = "x"
    y_name: str = "y"
    note: str = "Simulated data"

    @classmethod
    def of(cls, x: Any, y: Any) -> "Points":
        """The teacher's columns."""
        column = x if x is None or np.ndim(x) > 1 else pd.Series(x, name=getattr(x, "name", "x"))
        if isinstance(column, pd.Series):
            labelled = isinstance(y, pd.Series) and not isinstance(x, pd.Series)
            column = column.to_frame("x" if column.name is None else column.name)
            y = y.reset_index(drop=True) if labelled else y
        rows, note = lesson_rows(column, y)
        if len(names := rows.table.names) > 1:
            raise DataError(f"This lesson draws one feature; got {listing(names)}. Pass one.")
        values = rows.table.numbers(names[0])
        if len(np.unique(values)) < 3:
            raise DataError(f"Column {names[0]!r} needs three or more values to draw a curve.")
        assert rows.y is not None
        return cls(values, rows.y.to_numpy(), str(names[0]), str(rows.y.name), note)

    def take(self, rows: Any) -> "Points":
        """Some of the points."""
        return replace(self, x=self.x[rows], y=self.y[rows])

    def halves(self) -> tuple["Points", "Points"]:
        """Seeded training and test points. The ends train, so that no test is an extrapolation."""
        chosen = np.random.default_rng(0).permutation(len(self.x)) % 2 == 0
        chosen[[self.x.argmin(), self.x.argmax()]] = True
        return self.take(chosen), self.take(~chosen)

    def fit(self, model: Any) -> Any:
        """The model, fitted to these points."""
        return model.fit(column(self.x), pd.Series(self.y, name=self.y_name))

    def error(self, predictions: Array) -> Any:
        """The root mean squared error of a row of predictions, or of each of several."""
        return np.sqrt(np.mean((predictions - self.y) ** 2, axis=-1))

    @property
    def remarks(self) -> str:
        """The note on the rows, and whether `dots` leaves some out."""
        if len(self.x) <= _DOTS:
            return self.note
        return f"{self.note} Each set of points is thinned to about {_DOTS} dots.".strip()

    @cached_property
    def grid(self) -> Array:
        """Where curves are drawn."""
        return np.linspace(self.x.min(), self.x.max(), 201)

    @property
    def x_axis(self) -> Axis:
        """An axis that holds the feature."""
        return Axis(self.x_name, *span(self.x, 0.02))

    @property
    def y_axis(self) -> Axis:
        """An axis that holds the target."""
        return Axis(self.y_name, *span(self.y, 0.1))

    def dots(
        self, color: str = GREY, size: float = 36, opacity: float = 0.85, jitter: float = 0
    ) -> Layer:
        """The points, or a seeded sample of very many with the most extreme. ``jitter`` parts ties."""
        random, shown = np.random.default_rng(0), np.arange(len(self.x))
        if len(shown) > _DOTS:
            ends = [pick(values) for pick in (np.argmin, np.argmax) for values in (self.x, self.y)]
            shown = np.union1d(random.choice(shown, _DOTS - 4, replace=False), ends)
        y = self.y[shown] + random.uniform(-jitter, jitter, len(shown))
        return Layer("dots", self.x[shown], y, color, size, opacity)


def column(x: Any) -> pd.DataFrame:
    """Values of the feature as a table for a model."""
    return pd.DataFrame({"x": np.asarray(x, float)})


def given(x: Any, y: Any) -> Points | None:
    """The teacher's points, if there are any."""
    return None if x is None and y is None else Points.of(x, y)
