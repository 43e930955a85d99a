"""The pairs of columns that a model lacks, tested on a grid of their cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.explanation.suggestions.residuals import Move, Residuals
from glmwidgets.explanation.suggestions.scope import Scope
from glmwidgets.explanation.suggestions.score_tests import LEVEL, PartSums, Sums, Verdict, verdict
from glmwidgets.explanation.suggestions.selection import LEAST_SHARE, Selection
from glmwidgets.explanation.suggestions.shapes import Shapes, cell_basis, coarse_shapes, sizes_of
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.grids import ranked_pairs

Pair = tuple[Name, Name]

_SHORTLIST = 8  # by each of two measures
_MOST_CHOSEN = 6
_MOST_FUNCTIONS = 170  # of one surface, which is enough for the hours of a week


@dataclass(frozen=True, eq=False)
class _Surface:
    """Functions of a pair's cells, the first column's varying slowest."""

    first: Shapes
    second: Shapes

    @cached_property
    def margins(self) -> Array:
        """A flag for each cell of either column."""
        first, second = np.eye(self.first.grid.size), np.eye(self.second.grid.size)
        return np.hstack([first.repeat(len(second), axis=0), np.tile(second, (len(first), 1))])

    @cached_property
    def products(self) -> tuple[Array, list[int]]:
        """Products of the columns' shapes, the smoothest first; and the sizes to test."""
        first, second = self.first, self.second
        tiers = np.maximum.outer(first.tiers, second.tiers).ravel()
        ranks = np.multiply.outer(
            *(np.arange(1, len(s.tiers) + 1) for s in (first, second))
        ).ravel()
        order = np.lexsort((ranks, tiers))[:_MOST_FUNCTIONS]
        return np.kron(first.values, second.values)[:, order], sizes_of(tiers[order])

    @cached_property
    def design(self) -> Design:
        """A design with a column for each cell, in the same order."""
        grids = self.second.grid, self.first.grid
        return Design([Block(tuple(cell_basis(grid, np.eye(grid.size)) for grid in grids))])

    def cells(self, rows: MemorySplit) -> Array:
        """Each row's cell."""
        first, second = self.first.grid, self.second.grid
        return first.cells(rows).astype(np.intp) * second.size + second.cells(rows)


class _Search:
    """Tests of pairs, on what is left once the single columns and earlier pairs are allowed for."""

    def __init__(self, split: Split, selection: Selection) -> None:
        self.split, self.residuals = split, selection.residuals
        self._coefficients = selection.coefficients
        self._last_step: Any = selection.last_step
        if split.in_memory:  # the same rows every time
            self._last_step = partial(_constant, selection.last_step(split.preview.table))

    def shortlist(self, scope: Scope) -> list[Pair]:
        """The pairs whose cells differ most, by the size of the difference and by its certainty."""
        dispersion = self.residuals.noise(self.split, self._coefficients)[0].dispersion
        working = partial(_working, self.residuals, self._last_step, dispersion)
        ranked = ranked_pairs(self.split, scope.pairable, working)
        ranked = [pair for pair in ranked if frozenset(pair[:2]) not in scope.paired]
        surest = sorted(ranked, key=lambda pair: (pair.df - pair.chi_square) / np.sqrt(pair.df))
        return list(dict.fromkeys(p[:2] for p in ranked[:_SHORTLIST] + surest[:_SHORTLIST]))

    def verdicts(self, surfaces: Sequence[_Surface]) -> list[Verdict]:
        """Each surface's test beyond its margins. The coefficients are its height in each cell."""
        noise, shrinkage = self.residuals.noise(self.split, self._coefficients)
        summed = self.split.reduce(
            partial(_cell_sums, surfaces, self.residuals, self._last_step), _merged
        )
        found = []
        for surface, parts in zip(surfaces, summed, strict=True):
            products, sizes = surface.products
            sums, functions = zip(
                *(_beyond_margins(surface.margins, products, part) for part in parts), strict=True
            )
            sums = tuple(each._replace(variance=each.variance / shrinkage) for each in sums)
            own = verdict(sums, sizes, noise)
            heights = np.einsum("kcf,fk->ck", np.array(functions), own.coef)
            found.append(own._replace(coef=heights))
        return found

    def take(self, surface: _Surface, found: Verdict) -> float:
        """Move along a surface. Returns the fall in deviance, less the part that is chance."""
        coef = np.vstack([np.zeros_like(found.coef[:1]), found.coef])
        self.residuals, fall = self.residuals.moved(self.split, Move(surface.design, coef))
        # With shrinkage k, these rows' deviance falls by about k (2 - k) drop, and others' by k² drop.
        kept = np.sqrt(found.gain / found.drop)
        return float(fall * kept / (2 - kept))


def lacking_pairs(
    split: Split, scope: Scope, selection: Selection, rivals: float
) -> tuple[dict[Pair, tuple[float, float]], Residuals]:
    """Each pair's gain and p-value, and the residuals with all of them allowed for."""
    search = _Search(split, selection)
    begun = [c.columns for c in selection.verdicts if c.kind == "product"]
    pairs: list[Any] = list(dict.fromkeys(begun + search.shortlist(scope)))
    surfaces = {pair: _Surface(*(coarse_shapes(split, name) for name in pair)) for pair in pairs}
    chosen: dict[Pair, tuple[float, float]] = {}
    best_gain = max((each.gain for each in selection.verdicts.values()), default=0.0)

    def passes(found: Verdict) -> bool:
        return found.p_value * rivals < LEVEL and found.gain > LEAST_SHARE * best_gain

    tested = dict(zip(pairs, search.verdicts(list(surfaces.values())), strict=True))
    waiting, fresh = {pair: each for pair, each in tested.items() if passes(each)}, set(pairs)
    while waiting and len(chosen) < _MOST_CHOSEN:
        pair = max(waiting, key=lambda pair: waiting[pair].gain)
        found = waiting.pop(pair)
        if pair in fresh:
            chosen[pair] = search.take(surfaces[pair], found), found.p_value * rivals
            best_gain, fresh = max(best_gain, chosen[pair][0]), set()
        elif passes(found := search.verdicts([surfaces[pair]])[0]):  # an earlier pair may cover it
            waiting[pair] = found
            fresh.add(pair)
    return chosen, search.residuals


def _constant(value: Array, table: Any) -> Array:
    return value


def _working(
    residuals: Residuals, last_step: Move, dispersion: float, rows: MemorySplit
) -> tuple[Array, Array]:
    """The scores as they would be after the last step, and the weights."""
    found = residuals(rows)
    scores = found.scores - found.weights * last_step(rows.table).T
    return scores / dispersion, found.weights / dispersion


def _cell_sums(
    surfaces: Sequence[_Surface], residuals: Residuals, last_step: Move, rows: MemorySplit
) -> list[list[PartSums]]:
    """For each surface and linear predictor, sums by cell. The matrices are diagonal, so are vectors."""
    scores, weights = _working(residuals, last_step, 1.0, rows)
    squares, clusters = residuals(rows).squares, residuals.clusters(rows)
    found = []
    for surface in surfaces:
        cells, size = surface.cells(rows), len(surface.margins)
        totals = partial(np.bincount, cells, minlength=size)
        variances: list[Any] = list(map(totals, squares))
        if clusters is not None:
            members, labels = clusters
            spread = (
                sparse.csr_array((s, (np.arange(len(rows)), cells)), (len(rows), size))
                for s in scores
            )
            variances = [pd.DataFrame((members @ each).toarray(), labels) for each in spread]
        found.append(list(map(PartSums, map(totals, scores), map(totals, weights), variances)))
    return found


def _merged(parts: Sequence[list[list[PartSums]]]) -> list[list[PartSums]]:
    return [
        [PartSums.merged(each) for each in zip(*surface, strict=True)]
        for surface in zip(*parts, strict=True)
    ]


def _beyond_margins(margins: Array, products: Array, cells: PartSums) -> tuple[Sums, Array]:
    """The sums for what the margins leave of some functions of the cells, and what they leave."""
    roots = np.sqrt(cells.information)[:, None]
    lengths = np.linalg.norm(products * roots, axis=0)
    functions = products / np.where(lengths > 0, lengths, np.inf)
    functions -= margins @ np.linalg.lstsq(margins * roots, functions * roots, rcond=1e-9)[0]
    functions[cells.information == 0] = 0
    if isinstance(cells.variance, pd.DataFrame):
        spread = cells.variance.to_numpy() @ functions
    else:
        spread = functions * np.sqrt(cells.variance)[:, None]
    rooted = functions * roots
    return Sums(cells.score @ functions, rooted.T @ rooted, spread.T @ spread), functions
