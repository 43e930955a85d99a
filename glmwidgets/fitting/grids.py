"""A coarse grid on each column, and the pairs of columns whose cells a model misses most."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glmwidgets.data.distribution import distribution
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table

Working: TypeAlias = Callable[[MemorySplit], tuple[Array, Array]]

QUANTILE_CELLS = 8
MOST_CELLS = 24  # a column with no more values or levels than this has a cell for each
MOST_PAIRS = 1000  # which is every pair of 45 columns
_RIDGE = 1e-9  # the two margins share a constant, so their equations are singular without it


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells of one column. The last is for missing values."""

    name: Name
    edges: Array | None = None  # of a number: the least value of each cell but the first
    levels: Sequence[Any] = ()  # of a category: those with a cell each; the rest share the next

    @property
    def size(self) -> int:
        """The number of cells, some of which may be empty."""
        return 2 + len(self.levels if self.edges is None else self.edges)

    def cells(self, rows: MemorySplit) -> Array:
        """Each row's cell. They are kept with the rows, so asking again costs nothing."""
        return rows.remember(self, partial(self.cells_of, rows.table))

    def cells_of(self, table: Table) -> Array:
        """`cells` for a table, with which they are kept only if it is short."""
        return table.remember(self, self._cells)

    def _cells(self, table: Table) -> Array:
        missing = self.size - 1
        if self.edges is None:
            codes, levels = table.codes(self.name)
            place = {level: at for at, level in enumerate(self.levels)}
            cell_of_code = [place.get(level, len(place)) for level in levels]
            cells = np.array([*cell_of_code, missing])[codes]
        else:
            values = table.numbers(self.name)
            cells = np.searchsorted(self.edges, values, side="right")
            cells[np.isnan(values)] = missing
        return cells.astype(np.min_scalar_type(missing))


def grid_of(split: Split, name: Name) -> Grid:
    """A column's grid, which depends neither on the rows' order nor on their partitions."""

    def compute() -> Grid:
        if split.preview.table.is_numeric(name):
            return Grid(name, edges=_edges(split, name))
        return Grid(name, levels=commonest_levels(split, name, MOST_CELLS))

    return split.remember((Grid, name), compute)


def _edges(split: Split, name: Name) -> Array:
    spread = distribution(split, name)
    values = spread.values
    if len(values) <= MOST_CELLS:
        return values[1:]
    # A value with several cells' worth of rows, such as 0, counts for one cell.
    capped = np.minimum(spread.weights, spread.weights.sum() / QUANTILE_CELLS)
    shares = np.arange(1, QUANTILE_CELLS) / QUANTILE_CELLS
    tops = np.unique(spread._replace(weights=capped).quantiles(shares))
    return values[np.searchsorted(values, tops[tops < values[-1]]) + 1]


def commonest_levels(split: Split, name: Name, most: int) -> list[Any]:
    """The levels with the most weight, most first. Missing is not one of them."""
    tally = split.tally(name)
    weights = dict(zip(tally.levels[1:], tally.weights[1:], strict=True))
    present = [level for level, weight in weights.items() if weight > 0]
    return sorted(present, key=lambda level: (-weights[level], str(level)))[:most]


class RankedPair(NamedTuple):
    """Two columns, and how far the residuals in their cells are from a sum of two margins."""

    first: Name
    second: Name
    chi_square: float
    df: float  # the chi-square's mean, if the model lacks nothing


def ranked_pairs(split: Split, names: Sequence[Name], working: Working) -> list[RankedPair]:
    """Pairs of columns, best first by chi-square less degrees of freedom.

    ``working(rows)`` gives each row's slope of the log-likelihood, and its working weight. Both
    include the row's own weight, are divided by the dispersion, and have a row for each linear
    predictor and a column for each of ``rows``. The linear predictors' chi-squares are added.

    Give ``names`` with the most important first: where there are over `MOST_PAIRS` pairs, late
    columns are tried only with early ones. A pair with no degrees of freedom is left out.
    """
    grids = [grid_of(split, name) for name in names]
    pairs = _pairs_to_try(len(grids))
    if not pairs:
        return []
    tables, squares, fourth_powers = split.reduce(partial(_cell_sums, grids, pairs, working))
    # One rare event in a nearly empty cell would have a huge chi-square. So no cell's variance is
    # taken to be less than the square of one large score: about one event, or three normal rows.
    least_variance = fourth_powers / squares if squares > 0 else 0.0
    by_shape = defaultdict(list)
    for pair, table in zip(pairs, tables, strict=True):
        by_shape[table.shape].append((pair, table))
    found = []
    for alike in by_shape.values():
        scores, weights = np.stack([table for _, table in alike], axis=1)
        statistics = _beyond_margins(scores, weights, least_variance)
        for ((first, second), _), chi_square, df in zip(alike, *statistics, strict=True):
            if df > 1e-3:
                found.append(RankedPair(names[first], names[second], float(chi_square), float(df)))
    return sorted(found, key=lambda pair: pair.df - pair.chi_square)


def _pairs_to_try(count: int) -> list[tuple[int, int]]:
    """The pairs of positions whose ranks have the least products."""
    pairs = combinations(range(min(count, MOST_PAIRS)), 2)
    return sorted(sorted(pairs, key=lambda pair: (pair[0] + 1) * (pair[1] + 1))[:MOST_PAIRS])


def _cell_sums(
    grids: list[Grid], pairs: list[tuple[int, int]], working: Working, rows: MemorySplit
) -> tuple[tuple[Array, ...], float, float]:
    """For each pair, the scores and the weights by linear predictor, first cell and second cell.

    Then the sums of the scores' squares and fourth powers.
    """
    scores, weights = (np.atleast_2d(each) for each in working(rows))
    summed = [np.ascontiguousarray(each, float) for each in (*scores, *weights)]
    stride = max(grid.size for grid in grids)
    tables = []
    joint = np.empty(len(rows), np.intp)
    shifted_column, shifted = None, joint
    for first, second in pairs:
        if first != shifted_column:
            shifted_column, shifted = first, grids[first].cells(rows).astype(np.intp) * stride
        np.add(shifted, grids[second].cells(rows), out=joint)
        height, width = grids[first].size, grids[second].size
        sums = np.array([np.bincount(joint, each, height * stride) for each in summed])
        tables.append(sums.reshape(2, len(scores), height, stride)[..., :width])
    copies = np.maximum(rows.row_weights, 1)  # a weight of two counts as two rows
    squares = (scores / copies) ** 2
    return tuple(tables), float((squares @ copies).sum()), float((squares**2 @ copies).sum())


def _beyond_margins(scores: Array, weights: Array, least_variance: float) -> tuple[Array, Array]:
    """Each pair's chi-square and its mean. Axes: pair, linear predictor, first and second cell."""
    height, width = scores.shape[-2:]
    margins = np.concatenate([weights.sum(axis=-1), weights.sum(axis=-2)], axis=-1)
    totals = np.concatenate([scores.sum(axis=-1), scores.sum(axis=-2)], axis=-1)

    # Weighted least squares of the cells on the two margins, scaled to a unit diagonal.
    scale = 1 / np.sqrt(np.where(margins > 0, margins, np.inf))
    scales = scale[..., :, None] * scale[..., None, :]
    gram = np.zeros(scales.shape)
    gram[..., :height, height:] = weights
    gram[..., height:, :height] = weights.swapaxes(-1, -2)
    inverse = np.linalg.inv(gram * scales + (1 + _RIDGE) * np.eye(height + width)) * scales
    effects = (inverse @ totals[..., None])[..., 0]
    residuals = scores - weights * (effects[..., :height, None] + effects[..., None, height:])

    own = np.diagonal(inverse, axis1=-2, axis2=-1)
    shared = inverse[..., :height, height:]
    leverages = weights * (own[..., :height, None] + own[..., None, height:] + 2 * shared)
    variances = np.where(weights > 0, np.maximum(weights, least_variance), np.inf)
    chi_squares = (residuals**2 / variances).sum(axis=(1, 2, 3))
    return chi_squares, ((1 - leverages) * weights / variances).sum(axis=(1, 2, 3))
