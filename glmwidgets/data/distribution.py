"""Where a numeric column's values lie, closely enough to place knots and edges.

The answer depends neither on the order of the rows nor on how they are partitioned, and a weight
of two counts as two rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name

MOST_VALUES = 1024  # with more distinct values, a random choice of about this many is kept
_EXTREMES = 8  # at each end, which are always kept


class Distribution(NamedTuple):
    """Some of a column's values in order, each with the weight of the rows from it up to the next."""

    values: Array  # all the distinct ones, if they are few; none, if every row is missing
    weights: Array

    def quantiles(self, shares: Sequence[float] | Array) -> Array:
        """For each share, the least of the values that has that much weight at or below it."""
        cumulative = np.cumsum(self.weights) / self.weights.sum()
        return self.values[np.searchsorted(cumulative, np.subtract(shares, 1e-9))]


def distribution(split: Split, name: Name) -> Distribution:
    """The distribution of a column's values, without the missing ones."""

    def compute() -> Distribution:
        values = split.reduce(partial(_own_values, name), _merged)
        return Distribution(values, split.reduce(partial(_weights_from, values, name)))

    return split.remember((Distribution, name), compute)


def _own_values(name: Name, rows: MemorySplit) -> Array:
    values = np.unique(rows.table.numbers(name))
    return _thinned(values[~np.isnan(values)] + 0.0)  # which turns -0.0 into 0.0


def _merged(parts: Sequence[Array]) -> Array:
    return _thinned(np.unique(np.concatenate(parts)))


def _thinned(values: Array) -> Array:
    """The values with the least hashes, which any part of the rows would also keep."""
    if len(values) <= MOST_VALUES:
        return values
    kept = np.zeros(len(values), bool)
    kept[np.argpartition(pd.util.hash_array(values), MOST_VALUES)[:MOST_VALUES]] = True
    kept[:_EXTREMES] = kept[-_EXTREMES:] = True
    return values[kept]


def _weights_from(values: Array, name: Name, rows: MemorySplit) -> Array:
    column = rows.table.numbers(name)
    if rows.weights is None:  # sorting is quicker than a search for each row
        return np.diff(np.searchsorted(np.sort(column), np.r_[values, np.nan])).astype(float)
    present = ~np.isnan(column)
    cells = np.searchsorted(values, column[present], side="right") - 1
    return np.bincount(cells, rows.weights[present], len(values))
