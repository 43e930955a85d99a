"""A pair of columns as a penalised surface, which holds only what their own terms cannot."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy import linalg

from glmwidgets.data.distribution import distribution
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.bases import Basis, Levels
from glmwidgets.fitting.design import Block, joined
from glmwidgets.fitting.interpolation import Corners, Interpolated
from glmwidgets.fitting.roughness import Roughness
from glmwidgets.fitting.smoothing.curves import Knots, knots_for

MOST_POINTS = 144  # of a surface's grid
_MOST_KNOTS, _MOST_LEVELS = 24, 32  # along one side
_DEPENDENT = 1e-9  # of the largest singular value; a smaller one repeats other constraints
_UNEVEN = 1.37  # any weight that keeps two directions from being equally rough by symmetry


@dataclass(eq=False)
class LevelCells(Interpolated):
    """A category along one side of a surface. Its rarest levels may share a cell."""

    source: Levels
    cells: Array  # of each level

    @classmethod
    def of(cls, levels: Levels, most: int) -> "LevelCells":
        """A cell for each of the commonest levels, and one for any others."""
        count = levels.width if levels.width <= most else most - 1
        own = np.sort(np.argsort(-levels.shares.round(12), kind="stable")[:count])
        cells = np.full(levels.width, count)
        cells[own] = np.arange(count)
        names = [f"{levels.label}={levels.names[at]}" for at in own]
        if count < levels.width:
            names.append(f"{levels.label}=(others)")
        return cls(levels.label, levels.columns, names, levels, cells, measured=False)

    def corners(self, table: Table) -> Corners:
        positions = self.source.positions(table)
        is_known = positions < self.source.width  # an unseen level has no share of any cell
        return Corners(np.r_[self.cells, 0].take(positions)[None], is_known[None] * 1.0)


@dataclass(eq=False)
class Surface(Interpolated):
    """Heights on the grid of two sides, the first varying fastest."""

    first: Interpolated
    second: Interpolated

    @property
    def parts(self) -> list[Name]:
        return [self.first.label, self.second.label]

    def corners(self, table: Table) -> Corners:
        first, second = self.first.corners(table), self.second.corners(table)
        codes = first.codes + self.first.width * second.codes[:, None].astype(np.int16)
        shares = first.shares * second.shares[:, None]
        return Corners(codes.reshape(-1, len(table)), shares.reshape(-1, len(table)))


def surface_block(
    split: Split, first: Basis, second: Basis, points: int = MOST_POINTS, is_chosen: bool = False
) -> Block:
    """The term for a pair of columns, whose own terms have these bases."""
    sides = _sides(split, first, second, points)
    names = [joined([a, b]) for b, a in product(sides[1].names, sides[0].names)]
    label, columns = joined([first.label, second.label]), (*first.columns, *second.columns)
    surface = Surface(label, columns, names, *sides, measured=False, is_chosen=is_chosen)
    return Block((surface,), roughness=_roughness(split, surface))


def _sides(split: Split, first: Basis, second: Basis, points: int) -> list[Interpolated]:
    """The two sides. One that needs few of the points leaves the other more."""
    even = int(np.sqrt(points))
    widths = [_side(split, basis, even).width for basis in (first, second)]
    return [_side(split, first, points // widths[1]), _side(split, second, points // widths[0])]


def _side(split: Split, basis: Basis, most: int) -> Interpolated:
    source = basis if isinstance(basis, Levels) else basis.origin
    if isinstance(source, Levels):
        return LevelCells.of(source, min(most, _MOST_LEVELS))
    name = source.label
    knots = knots_for(distribution(split, name), min(most, _MOST_KNOTS))
    return Knots.at(source, knots if len(knots) else np.zeros(1), split.preview.table.is_date(name))


def _roughness(split: Split, surface: Surface) -> Roughness:
    """Penalties on the heights, on the rises along each side, and on the twist of each cell.

    The surface is kept uncorrelated, over the training rows, with every function of either side.
    """
    span = linalg.null_space(split.reduce(partial(_side_sums, surface)), _DEPENDENT)
    sides = surface.second, surface.first
    second, first = (_squared_rises(side) for side in sides)
    along_first = np.kron(np.eye(len(second)), first)
    along_second = np.kron(second, np.eye(len(first)))
    directions = span @ np.linalg.eigh(span.T @ (along_first + _UNEVEN * along_second) @ span)[1]
    matrices = [m for m in (along_first, along_second, np.kron(second, first)) if m.any()]
    penalties = [np.einsum("cd,cd->d", matrix @ directions, directions) for matrix in matrices]
    return Roughness(np.array([np.ones(span.shape[1]), *penalties]).clip(min=0), directions)


def _side_sums(surface: Surface, rows: MemorySplit) -> Array:
    """X'WZ, for X the columns of both sides and Z those of the surface."""
    own, sums = surface.corners(rows.table), []
    weighted = own.shares * rows.row_weights
    for side in (surface.first, surface.second):
        corners, total = side.corners(rows.table), np.zeros(side.width * surface.width)
        for codes, shares in zip(*corners, strict=True):
            cells = codes.astype(np.intp) * surface.width + own.codes
            total += np.bincount(cells.ravel(), (weighted * shares).ravel(), len(total))
        sums.append(total.reshape(side.width, surface.width))
    return np.vstack(sums)


def _squared_rises(side: Interpolated) -> Array:
    """The penalty on the steps from knot to knot. Levels, and two knots, have only their heights."""
    if not isinstance(side, Knots) or side.width < 3:
        return np.zeros((side.width, side.width))
    rises = np.diff(np.eye(side.width), axis=0)
    return rises.T @ rises
