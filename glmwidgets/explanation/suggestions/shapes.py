"""The shapes that a column's effect could take, as functions of its cells, the smoothest first."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from glmwidgets.data.distribution import Distribution, distribution
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.bases import Basis, Curve, Encoded
from glmwidgets.fitting.grids import MOST_CELLS, Grid, commonest_levels, grid_of

_FINE_CELLS = 32
_MOST_DEGREE = 12  # of the polynomials, unless each value has a cell
_ROWS_PER_DEGREE = 15
_MOST_LEVELS = 200  # of a column that the model leaves out
_SMOOTH_DEGREES = (1, 3)  # which are tested on their own
_TAIL = 0.001  # the share of values at each end that cannot stretch the scale


@dataclass(frozen=True, eq=False)
class Shapes:
    """Functions of a column. With a constant, they span what a term for it could do."""

    grid: Grid
    values: Array  # cells by functions
    tiers: Array  # of each function: 0 for a trend or a level, 1 for a bend, 2 for any other

    @cached_property
    def basis(self) -> Basis:
        """The functions as design columns."""
        return cell_basis(self.grid, self.values)


def cell_basis(grid: Grid, values: Array) -> Basis:
    """Design columns with these values in each cell."""
    names = list(range(values.shape[1]))
    return Curve(grid.name, (grid.name,), names, partial(_looked_up, grid, values), measured=False)


def _looked_up(grid: Grid, values: Array, table: Table) -> Encoded:
    return Encoded(values, grid.cells_of(table))


def fine_shapes(split: Split, name: Name) -> Shapes:
    """For a column on its own."""

    def compute() -> Shapes:
        if not split.preview.table.is_numeric(name):
            return _flags(Grid(name, levels=commonest_levels(split, name, _MOST_LEVELS)))
        spread = distribution(split, name)
        if len(spread.values) <= MOST_CELLS:
            return coarse_shapes(split, name)
        cells = np.minimum(_positions(spread) * _FINE_CELLS, _FINE_CELLS - 1).astype(int)
        return _polynomials(split, Grid(name, spread.values[1:][np.diff(cells) > 0]), _MOST_DEGREE)

    return split.remember((fine_shapes, name), compute)


def coarse_shapes(split: Split, name: Name) -> Shapes:
    """For a column as one of a pair."""

    def compute() -> Shapes:
        grid = grid_of(split, name)
        return _flags(grid) if grid.edges is None else _polynomials(split, grid, MOST_CELLS)

    return split.remember((coarse_shapes, name), compute)


def usual_range(spread: Distribution) -> Array:
    """The least and the greatest value, but for the farthest few."""
    return spread.quantiles([_TAIL, 1 - _TAIL])


def _positions(spread: Distribution) -> Array:
    """Each value from 0 to 1, halfway between its rank and its size: both tails get their detail."""
    ranks = (np.cumsum(spread.weights) - spread.weights / 2) / spread.weights.sum()
    low, high = usual_range(spread)
    sizes = ((spread.values - low) / (high - low or 1)).clip(0, 1)
    return (ranks + sizes) / 2


def _polynomials(split: Split, grid: Grid, most_degree: int) -> Shapes:
    """Orthogonal polynomials in the cells' mean positions, and a flag for any missing values."""
    assert grid.edges is not None
    spread = distribution(split, grid.name)
    if len(spread.values) == 0:
        return Shapes(grid, np.zeros((grid.size, 0)), np.zeros(0, int))
    cells = np.searchsorted(grid.edges, spread.values, side="right")
    means = np.bincount(cells, _positions(spread) * spread.weights) / np.bincount(
        cells, spread.weights
    )
    affordable = max(len(split) // _ROWS_PER_DEGREE, _SMOOTH_DEGREES[-1])
    degree = min(most_degree, len(means) - 1, affordable)
    values = np.zeros((grid.size, degree + 1))
    values[:-1, :-1] = np.linalg.qr(np.polynomial.chebyshev.chebvander(2 * means - 1, degree))[0][
        :, 1:
    ]
    values[-1, -1] = 1
    tiers = np.r_[np.searchsorted(_SMOOTH_DEGREES, np.arange(1, degree + 1)), 2]
    kept = degree + bool(split.spread(grid.name).gaps)
    return Shapes(grid, values[:, :kept], tiers[:kept])


def _flags(grid: Grid) -> Shapes:
    """A flag for each cell but the commonest."""
    return Shapes(grid, np.eye(grid.size)[:, 1:], np.zeros(grid.size - 1, int))


def sizes_of(tiers: Array) -> list[int]:
    """How many functions there are up to the end of each tier."""
    return np.searchsorted(tiers, np.unique(tiers), side="right").tolist()
