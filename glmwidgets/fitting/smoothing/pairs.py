"""Finding the pairs of columns that a sum of single terms lacks most."""

from dataclasses import replace
from functools import partial

import numpy as np

from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Array, Name
from glmwidgets.fitting.bands import monotone_bands
from glmwidgets.fitting.bases import Basis
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.grids import RankedPair, ranked_pairs
from glmwidgets.fitting.smoothing.fit import Search, search
from glmwidgets.fitting.smoothing.surfaces import surface_block
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.fitting.training import Target, Training

_ROUNDS = 2  # the second sees what the pairs of the first have left
_LEAST_EXCESS = 3  # of a pair's chi-square over its mean, in standard deviations


def with_pairs(
    training: Training, strength: Strength, most: int
) -> tuple[Training, Search, list[Block]]:
    """The training rows with up to ``most`` more surfaces, a start for their fit, and the surfaces."""
    bases, done = _pairable(training.design), None
    surfaces: list[Block] = []
    for rounds_left in range(_ROUNDS, 0, -1):
        done = search(training.design, training.problem, strength, True, done)
        wanted = -(-(most - len(surfaces)) // rounds_left)
        pairs = _lacking(training, done, list(bases))[:wanted]
        new = [
            surface_block(training.split, bases[pair.first], bases[pair.second], is_chosen=True)
            for pair in pairs
        ]
        if new:
            surfaces += new
            design = replace(training.design, blocks=[*training.design.blocks, *new])
            training = Training.of(design, training.target, training.split)
        if len(new) < wanted or len(surfaces) == most:
            break
    assert done is not None
    return training, done, surfaces


def _pairable(design: Design) -> dict[Name, Basis]:
    """The basis of each column that may join a pair."""
    bases: dict[Name, Basis] = {}
    for block in reversed(design.blocks):  # so that a column's curve replaces its flag for gaps
        bases[block.factors[0].label] = block.factors[0]
    monotone = {block.factors[0].label for block in design.blocks if block.is_monotone}
    monotone.update(bands.label for bands in monotone_bands(design).values())
    return {name: bases[name] for name in design.columns if name not in monotone}


def _lacking(training: Training, done: Search, names: list[Name]) -> list[RankedPair]:
    """The pairs whose cells the fit misses by more than chance, worst first."""
    design, target = training.design, replace(training.target, family=done.problem.family)
    coef = done.problem.in_design(done.found.coef)
    working = partial(_working, design, target, coef, done.found.dispersion)
    taken = {frozenset(basis.columns) for basis in design.bases}
    return [
        pair
        for pair in ranked_pairs(training.split, names, working)
        if frozenset([pair.first, pair.second]) not in taken
        and pair.chi_square > pair.df + _LEAST_EXCESS * np.sqrt(2 * pair.df + 1)
    ]


def _working(
    design: Design, target: Target, coef: Array, dispersion: float, rows: MemorySplit
) -> tuple[Array, Array]:
    """Each row's score and its variance."""
    family, y, scores = target.family, target(rows), design.scores(rows.table, coef)
    if isinstance(family, Ordinal):
        slopes = family.row_scores(y, scores).sum(axis=1)
        variances = slopes**2
    elif family.needs_classes:
        shares = family.predict(scores).T
        slopes, variances = family.row_scores(y, scores).T, shares * (1 - shares)
    else:
        slopes, variances = family.working(y, scores[:, 0], family.mean(scores[:, 0]))
    return slopes * rows.row_weights / dispersion, variances * rows.row_weights / dispersion
