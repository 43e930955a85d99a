"""The groups of rows that ``by`` makes: a column's levels, or its quarters."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.dates import Day, whole_seconds
from glmwidgets.data.rounding import magnitude
from glmwidgets.data.split import Split, ordered_levels
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import SettingError, choose
from glmwidgets.explanation.workings import Workings
from glmwidgets.fitting.bases import MISSING

MAX_GROUPS = 200
_FEW_VALUES = 10  # a number with no more values than this is not binned
_QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class Groups:
    """With no column, every row is in one group. The last label is that of missing values."""

    name: Name | None
    labels: list[Any]
    edges: Array | None = None  # each bin includes its lower edge

    @classmethod
    def of(cls, model: Workings, by: Name | None, rows: Split) -> "Groups":
        """Bins are those of the training rows, so that both splits have the same."""
        if by is None:
            return cls(None, [None])
        if not isinstance(by, Hashable):
            raise SettingError("by is the name of one column, and not its values or a list.")
        choose("column for by", by, rows.names)
        has_levels = by in model.features and model.feature(by).levels is not None
        if rows.preview.table.is_numeric(by) and not has_levels:
            source = model.train if by in model.train.names else rows
            if not _has_few_values(source, by):
                return cls._binned(by, source)
        tally = rows.tally(by)
        present = {level for level, n in zip(tally.levels, tally.rows, strict=True) if n} - {None}
        if len(present) > MAX_GROUPS:
            raise SettingError(
                f"by={by!r} would make {len(present):,} groups, and the limit is {MAX_GROUPS}. "
                "Choose a column with fewer levels, or merge some."
            )
        return cls(by, [*ordered_levels(rows.preview.table.dtypes[by], present), None])

    @classmethod
    def _binned(cls, name: Name, rows: Split) -> "Groups":
        values = rows.sampled[0].table.numbers(name)
        values = values[~np.isnan(values)]
        if len(values) == 0 or values.min() == values.max():  # the sample missed the others
            values = rows.preview.table.numbers(name)
            values = values[~np.isnan(values)]
        lowest, above = values.min(), values[values > values.min()]
        quartiles = np.quantile(values, _QUARTILES, method="higher")
        quartiles = np.unique(np.maximum(quartiles, above.min()))
        # Round, so that a label is exact, but by far less than any bin is wide.
        decimals = 1 - magnitude(np.diff(np.r_[lowest, quartiles]).min())
        edges = np.round(quartiles, decimals) + 0.0
        marks = [f"{edge:.15g}" for edge in edges]
        if rows.preview.table.is_date(name):
            edges = np.round(quartiles) if decimals <= 0 else whole_seconds(quartiles)
            marks = [str(Day(edge)) for edge in edges]
        between = [f"{low} to < {high}" for low, high in pairwise(marks)]
        return cls(name, [f"< {marks[0]}", *between, f"≥ {marks[-1]}", MISSING], edges)

    def codes(self, table: Table) -> Array:
        """Each row's position in `labels`."""
        if self.name is None:
            return np.zeros(len(table), int)
        if self.edges is not None:
            values = table.numbers(self.name)
            bins = np.searchsorted(self.edges, values, side="right")
            return np.where(np.isnan(values), len(self.labels) - 1, bins)
        codes, levels = table.codes(self.name)
        place = {label: at for at, label in enumerate(self.labels)}
        return np.array([place.get(level, -1) for level in [*levels, None]])[codes]


def _has_few_values(rows: Split, name: Name) -> bool:
    values = rows.preview.table.numbers(name)
    if len(pd.unique(values[~np.isnan(values)])) > _FEW_VALUES:
        return False
    return int(np.count_nonzero(rows.tally(name).rows[1:])) <= _FEW_VALUES
