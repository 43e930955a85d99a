"""What is done to every row before its prediction is averaged."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from glmwidgets.data.table import Array, Edits, Name, Table

# A slope's step is this share of the value, within these shares of the column's range.
_STEP, _LEAST_STEP, _MOST_STEP = 1e-5, 1e-10, 1e-6
_LEAST_OF_VALUE = 1e-12  # a smaller step would be lost in the value's own rounding


@dataclass(frozen=True, eq=False)
class Set:
    """Every row gets the same values. With no edits, the rows stay as they are."""

    edits: Edits = field(default_factory=dict)

    def values(self, table: Table) -> Edits:
        """The new value of each column."""
        return self.edits


@dataclass(frozen=True, eq=False)
class Shift:
    """Each row's number moves to one end of a window around it. Rows with none are left out."""

    name: Name
    width: float
    upward: bool
    within: tuple[float, float] | None = None  # a range into which the window is slid

    def values(self, table: Table) -> Edits:
        """The column's new value for each row."""
        start = table.numbers(self.name) - self.width / 2
        if self.within is None:
            return {self.name: start + self.width if self.upward else start}
        low, high = self.within
        start = np.clip(start, low, high - self.width)
        return {self.name: np.minimum(start + self.width, high) if self.upward else start}


@dataclass(frozen=True, eq=False)
class Slope:
    """The prediction's derivative in a number. Rows with none are left out."""

    name: Name
    range: tuple[float, float]
    least_step: float = 0

    def ends(self, table: Table) -> tuple[Array, Array]:
        """Values just below and just above each row's; the model may have none past the range."""
        at, (low, high) = table.numbers(self.name), self.range
        step = np.clip(_STEP * np.abs(at), _LEAST_STEP * (high - low), _MOST_STEP * (high - low))
        step = np.where(at == 0, _MOST_STEP * (high - low), step)
        step = np.maximum(step, np.maximum(_LEAST_OF_VALUE * np.abs(at), self.least_step))
        below = np.maximum(at - step, np.minimum(at, low))
        return below, np.minimum(at + step, np.maximum(at, high))


Scenario: TypeAlias = Set | Shift | Slope


def columns_of(table: Table, values: Edits) -> dict[Name, pd.Series]:
    """Edits as whole columns. An array has a value for each row, and anything else is one for all."""
    columns = {}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            columns[name] = pd.Series(value, name=name)  # in double precision, whatever it was
        else:
            one = table.take([0], {name: value}).series(name)
            columns[name] = one.take(np.zeros(len(table), int))
    return columns


def edited(table: Table, values: Edits) -> Table:
    """All the rows, with edits."""
    return table.take(np.arange(len(table)), columns_of(table, values)) if values else table
