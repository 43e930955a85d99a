"""The trees' split points, taken back through the preprocessing to the user's own units."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.adapters.columns.algebra import Run
from glmwidgets.data.table import Array, Name, Table

_GRID_POINTS = 500  # between two neighbours, a step is taken to be monotone
_MAX_HALVINGS = 60
_PRECISION = 1e-10  # of a threshold, relative to its size; far finer than the trees' float32
_STRAIGHT = 1e-12  # the most that rounding bends a line, relative to its values


def column_of(data: Any, position: int) -> Array:
    """One column of what a pipeline hands to the trees, as numbers."""
    if sparse.issparse(data):
        return sparse.csc_array(data)[:, [position]].toarray()[:, 0].astype(float)
    if isinstance(data, pd.DataFrame):
        return data.iloc[:, position].to_numpy(float, na_value=np.nan)
    return np.asarray(data)[:, position].astype(float)


def in_own_units(run: Run, table: Table, feature: Name, position: int, splits: Array) -> Array:
    """The values of ``feature`` at which column ``position`` of ``run`` crosses one of ``splits``.

    That column must depend on no other feature, and ``splits`` must be sorted.
    """

    def transform(values: Array) -> Array:
        rows = table.take(np.zeros(len(values), int), {feature: pd.Series(values)})
        return np.concatenate([column_of(run(piece), position) for _, piece in rows.pieces()])

    grid = _grid(table.numbers(feature))
    if len(grid) == 0:
        return grid
    outputs = transform(grid)
    if np.array_equal(outputs, grid):
        return splits
    if _is_straight(grid, outputs):
        slope = (outputs[-1] - outputs[0]) / (grid[-1] - grid[0])
        return grid[0] + (splits - outputs[0]) / slope
    return _crossings(transform, grid, outputs, splits)


def _grid(values: Array) -> Array:
    """Sorted points that follow the data, with even ones to fill its gaps."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) == 0:
        return distinct
    ranks = np.linspace(0, len(distinct) - 1, _GRID_POINTS).astype(int)
    return np.union1d(distinct[ranks], np.linspace(distinct[0], distinct[-1], _GRID_POINTS))


def _is_straight(grid: Array, outputs: Array) -> bool:
    if outputs[0] == outputs[-1]:
        return False
    line = np.interp(grid, grid[[0, -1]], outputs[[0, -1]])
    return bool(np.abs(outputs - line).max() <= _STRAIGHT * np.abs(outputs).max())


def _crossings(
    transform: Callable[[Array], Array], grid: Array, outputs: Array, splits: Array
) -> Array:
    """Bracket each crossing between two points of the grid, and bisect all the brackets at once."""
    defined = ~np.isnan(outputs)
    grid, outputs = grid[defined], outputs[defined]
    # A split that equals the greatest output is XGBoost's, which sends that very value right.
    greatest = outputs.max(initial=-np.inf)
    at_the_top = splits.astype(np.float32) == np.float32(greatest)
    splits = np.where(at_the_top, np.nextafter(greatest, -np.inf), splits)
    passed = np.searchsorted(splits, outputs)  # how many splits lie below each output
    counts = np.abs(np.diff(passed))
    if not counts.any():
        return np.zeros(0)
    firsts = np.minimum(passed[:-1], passed[1:])
    crossed = np.concatenate(
        [splits[first : first + count] for first, count in zip(firsts, counts, strict=True)]
    )
    low, high = np.repeat(grid[:-1], counts), np.repeat(grid[1:], counts)
    starts_above = np.repeat(outputs[:-1], counts) > crossed
    for _ in range(_MAX_HALVINGS):
        middle = (low + high) / 2
        not_yet = (transform(middle) > crossed) == starts_above
        low = np.where(not_yet, middle, low)
        high = np.where(not_yet, high, middle)
        if (high - low <= _PRECISION * np.abs(middle)).all():
            break
    return low
