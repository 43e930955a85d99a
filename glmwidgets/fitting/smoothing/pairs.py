"""Finding the pairs of columns that a sum of single terms lacks most."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.fitting.bands import monotone_bands
from glmwidgets.fitting.bases import Basis
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.grids import Grid, RankedPair, Working, grid_of, ranked_pairs
from glmwidgets.fitting.limits import MAX_COEFFICIENTS
from glmwidgets.fitting.noise import noise_of
from glmwidgets.fitting.smoothing.fit import Search
from glmwidgets.fitting.smoothing.surfaces import surface_block
from glmwidgets.fitting.training import Target, Training

_LEAST_EXCESS = 4  # of a pair's chi-square over its mean, in standard deviations
_CANDIDATES = 4  # that are tried again after each choice, for each pair that is wanted
# A stronger pair gets a finer grid: this many points for each unit of the root of its excess.
_POINTS_PER_ROOT, _POINTS, _LEAST_POINTS = 8, (81, 256), 16


def best_surfaces(training: Training, done: Search, most: int) -> list[Block]:
    """Up to ``most`` surfaces for what a fit of the training design leaves in its residuals."""
    design, target = training.design, replace(training.target, family=done.problem.family)
    coef, bases = done.problem.in_design(done.found.coef), _pairable(design)
    noise = noise_of(done.others, done.found.coef).dispersion(done.found.freedom)
    scores = _Kept(partial(_scores, design, target, coef, max(noise, done.found.dispersion)))
    scratch = training.split.changed(replace)  # a copy, so that the scores are not kept for good
    surfaces, size = [], done.penalties.size
    for pair in _lacking(scratch, list(bases), scores, most):
        points = np.clip(_POINTS_PER_ROOT * np.sqrt(_excess(pair)), *_POINTS)
        points = max(int(points) // target.n_effects, _LEAST_POINTS)
        size += points * target.n_effects
        if size <= MAX_COEFFICIENTS:
            first, second = bases[pair.first], bases[pair.second]
            surfaces.append(surface_block(training.split, first, second, points, is_chosen=True))
    return surfaces


def _pairable(design: Design) -> dict[Name, Basis]:
    """The basis of each column that may join a pair."""
    bases: dict[Name, Basis] = {}
    for block in design.blocks:
        bases.setdefault(block.factors[0].label, block.factors[0])  # a flag for gaps comes second
    monotone = {block.factors[0].label for block in design.blocks if block.is_monotone}
    monotone.update(bands.label for bands in monotone_bands(design).values())
    return {name: basis for name, basis in bases.items() if name not in monotone}


def _lacking(split: Split, names: list[Name], working: Working, most: int) -> list[RankedPair]:
    """The pairs whose cells are missed by more than chance, each after those before it.

    Without that, two columns that repeat each other would fill the list with one pattern. A choice
    can only lower the others' chi-squares, so one is tried again only when it reaches the top.
    """
    waiting = list(filter(_is_clear, ranked_pairs(split, names, working)))[: _CANDIDATES * most]
    found: list[RankedPair] = []
    up_to_date = set(waiting)
    while waiting and len(found) < most:
        best = waiting.pop(0)
        if best in up_to_date:
            found.append(best)
            working, up_to_date = _without(split, best, working), set()
        else:
            again = list(filter(_is_clear, ranked_pairs(split, [best.first, best.second], working)))
            up_to_date.update(again)
            waiting = sorted(again + waiting, key=_excess, reverse=True)
    return found


def _excess(pair: RankedPair) -> float:
    return pair.chi_square - pair.df


def _is_clear(pair: RankedPair) -> bool:
    return _excess(pair) > _LEAST_EXCESS * np.sqrt(2 * pair.df + 1)


@dataclass(frozen=True, eq=False)
class _Kept:
    """Rows' scores and variances, which are computed once."""

    compute: Working

    def __call__(self, rows: MemorySplit) -> tuple[Array, Array]:
        return rows.remember(self, partial(self.compute, rows))


def _without(split: Split, pair: RankedPair, working: Working) -> Working:
    """The scores that are left once a pair's cells are fitted, less the share that is noise."""
    grids = grid_of(split, pair.first), grid_of(split, pair.second)

    def sums(rows: MemorySplit) -> Array:
        cells, count = _cells(*grids, rows), grids[0].size * grids[1].size
        return np.array(
            [[np.bincount(cells, row, count) for row in each] for each in working(rows)]
        )

    totals, weights = split.reduce(sums)
    effects = totals / np.where(weights > 0, weights, np.inf) * _excess(pair) / pair.chi_square

    def left(rows: MemorySplit) -> tuple[Array, Array]:
        scores, variances = working(rows)
        return scores - variances * effects[:, _cells(*grids, rows)], variances

    return _Kept(left)


def _cells(first: Grid, second: Grid, rows: MemorySplit) -> Array:
    return first.cells(rows).astype(np.intp) * second.size + second.cells(rows)


def _scores(
    design: Design, target: Target, coef: Array, dispersion: float, rows: MemorySplit
) -> tuple[Array, Array]:
    """The slope of each row's log-likelihood, and its variance: linear predictors by rows."""
    family, y, etas = target.family, target(rows), design.scores(rows.table, coef)
    if isinstance(family, Ordinal):
        slopes = family.row_scores(y, etas).sum(axis=1)[None]
        variances = slopes**2
    elif family.needs_classes:
        shares = family.predict(etas).T
        slopes, variances = family.row_scores(y, etas).T, shares * (1 - shares)
    else:
        slopes, variances = np.atleast_2d(*family.working(y, etas[:, 0], family.mean(etas[:, 0])))
    return slopes * rows.row_weights / dispersion, variances * rows.row_weights / dispersion
