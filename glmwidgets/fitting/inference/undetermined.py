"""What the rows cannot determine about a fit's coefficients: aliased and separated directions.

Coefficients here are a design's: columns by linear predictors, with further axes carried along.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.rank import unit_directions
from glmwidgets.fitting.solver.separation import Limit

# A few random mixes stand for any number of directions. A function that the directions move is
# missed only if it is all but blind to each mix, which has a chance of about 1e-20.
MIXES = 3
_MOVED = 1e-9  # as a share of what a typical direction would do; less is rounding
_ALIASED_ROUGHLY = 0.01  # a column is dropped when it is only nearly determined by the others
_MOST_EMPTY_CELLS = 200


def mixed(directions: Array, seed: int = 0) -> Array:
    """Random mixes, along the last axis, of directions that are of about the same size."""
    return directions @ np.random.default_rng(seed).normal(size=(directions.shape[-1], MIXES))


@dataclass(frozen=True, eq=False)
class Undetermined:
    """Directions in which the coefficients could move without changing the fit."""

    mixes: Array  # of those directions
    typical: Array  # mixes of all directions, to tell a real move from rounding

    @cached_property
    def both(self) -> Array:
        """The mixes and then the typical ones, which is what `moves` gives its function."""
        return np.concatenate([self.mixes, self.typical], axis=-1)

    def moves(self, of: Callable[[Array], Array]) -> Array:
        """Which entries of a linear function ``of`` the coefficients the rows do not determine."""
        both = np.square(of(self.both))
        return both[..., :MIXES].sum(axis=-1) > _MOVED**2 * both[..., MIXES:].sum(axis=-1)

    def rows(self, evaluate: Callable[[Table, Array], Array], table: Table) -> Array:
        """Which rows have a linear predictor that is not determined."""
        found = np.zeros(len(table), bool)
        for rows, piece in table.pieces():
            found[rows] = self.moves(partial(evaluate, piece)).any(axis=1)
        return found


@dataclass(frozen=True, eq=False)
class Separation:
    """A separated fit's coefficients, as the fit of the other rows plus what is only a stand-in.

    A fit of the other rows would drop some columns. Each direction with no estimate is charged to
    the term of the column that it drops, and is zero on all those other rows.
    """

    finite: Array  # the coefficients of that fit
    terms: list[frozenset[Name]]  # as the user's columns; one empty term if every row is separated
    stand_ins: Array  # coefficients by terms: they add up to the rest of the model's own
    term_mixes: Array  # coefficients by terms by mixes
    typical: Array

    @classmethod
    def of(
        cls, problem: Problem, limit: Limit, coef: Array, sources: Sequence[Iterable[Name]]
    ) -> "Separation":
        """Split ``coef``, a design's coefficients. Each design column reads some ``sources``."""
        directions, owners = _owned_directions(problem, limit)
        terms = [frozenset(sources[column]) for column in owners[0].tolist()]
        if limit.rows == problem.n_rows:
            terms = [frozenset()] * len(terms)
        return cls.split(coef, directions, owners, terms, typical_directions(problem))

    @classmethod
    def split(
        cls,
        coef: Array,
        directions: Array,
        owners: tuple[Array, Array],
        terms: list[frozenset[Name]],
        typical: Array,
    ) -> "Separation":
        """Take from ``coef`` the amount of each direction that makes its owner's coefficient zero."""
        # Where no direction moves the first class, only the differences from it count.
        has_reference = coef.shape[1] > 1 and not directions[:, 0].any()
        against_first = coef - coef[:, :1] if has_reference else coef
        amounts = np.linalg.solve(directions[owners], against_first[owners])
        finite = coef - directions @ amounts
        finite[owners] = (coef - against_first)[owners]
        members: dict[frozenset[Name], list[int]] = {}
        for at, term in enumerate(terms):
            members.setdefault(term, []).append(at)
        stand_ins = [directions[..., own] @ amounts[own] for own in members.values()]
        mixes = [mixed(directions[..., own], seed=own[0]) for own in members.values()]
        return cls(finite, list(members), np.stack(stand_ins, 2), np.stack(mixes, 2), typical)

    @property
    def is_total(self) -> bool:
        """Whether every row is separated, so that none is left to centre on."""
        return frozenset() in self.terms

    @cached_property
    def undetermined(self) -> Undetermined:
        """All the directions with no estimate."""
        return Undetermined(self.term_mixes.sum(axis=2), self.typical)

    def of_term(self, at: int) -> Undetermined:
        """Those that are charged to one of the `terms`."""
        return Undetermined(self.term_mixes[:, :, at], self.typical)


def _owned_directions(problem: Problem, limit: Limit) -> tuple[Array, tuple[Array, Array]]:
    """A limit's directions in the design, and for each its owner's column and linear predictor."""
    numbered = problem.per_class(np.arange(1.0, len(limit.widest) + 1))
    numbers, first_cells = np.unique(numbered, return_index=True)
    columns, predictors = np.unravel_index(first_cells[numbers > 0][limit.owners], numbered.shape)
    directions = problem.in_design(unit_directions(limit.directions, problem.reach))
    return directions, (problem.matrix.positions[columns], predictors)


def without_owners(problem: Problem, limit: Limit, root: Array) -> Array:
    """A root of the covariance, as a fit that drops the owners' columns has it."""
    directions, owners = _owned_directions(problem, limit)
    root = root - directions @ np.linalg.solve(directions[owners], root[owners])
    root[owners] = 0
    return root


def typical_directions(problem: Problem) -> Array:
    """Mixes of all of a problem's directions, each of which moves some row by about 1."""
    random = np.random.default_rng(1).normal(size=(len(problem.reach), MIXES))
    return problem.in_design(random / problem.reach[:, None])


def aliasing(whole: Problem, fitted: Problem) -> Undetermined | None:
    """The directions that move no row, if ``fitted`` had to drop some of ``whole``'s columns."""
    if (redundant := fitted.matrix.redundant) is None:
        return None
    typical = typical_directions(whole)
    mixes = [mixed(redundant, seed=predictor) for predictor in range(typical.shape[1])]
    return Undetermined(np.stack(mixes, axis=1) * _ALIASED_ROUGHLY, typical)


class EmptyCells(NamedTuple):
    """The aliased or separated directions that involve an interaction, each with that term."""

    directions: Array
    terms: list[frozenset[Name]]

    @classmethod
    def of(
        cls, problem: Problem, limit: Limit | None, sources: Sequence[Iterable[Name]]
    ) -> "EmptyCells | None":
        """None if there are none, or too many to be worth settling."""
        is_product = np.array([len(set(columns)) > 1 for columns in sources])
        if not is_product.any():
            return None
        found = []
        if limit is not None:
            unit = unit_directions(limit.directions, problem.reach)
            found += list(np.moveaxis(problem.in_design(unit), 2, 0))
        if (redundant := problem.matrix.redundant) is not None:
            predictors = np.eye(problem.per_class(problem.reach).shape[1])
            found += [np.outer(each, one) for each in redundant.T for one in predictors]
        products = [np.flatnonzero(each.any(axis=1) & is_product) for each in found]
        kept = [at for at in range(len(found)) if len(products[at])]
        if not 0 < len(kept) <= _MOST_EMPTY_CELLS:
            return None
        terms = [frozenset(sources[products[at][-1]]) for at in kept]
        return cls(np.stack([found[at] for at in kept], axis=2), terms)
