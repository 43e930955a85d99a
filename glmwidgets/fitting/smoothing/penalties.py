"""A design's penalties, laid out over the solver's coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from glmwidgets.data.table import Array, Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.roughness import Roughness
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import Penalty


class Term(NamedTuple):
    """A penalised block of the design."""

    name: Name
    cells: slice
    roughness: Roughness

    @property
    def positions(self) -> Array:
        """The design's columns that stand for its directions, in a problem's ``positions``."""
        return self.cells.start + np.arange(self.roughness.penalties.shape[1])


def terms_of(design: Design) -> list[Term]:
    """The design's penalised blocks."""
    blocks = zip(design.blocks, design.slices, strict=True)
    return [
        Term(design.terms[cells.start], cells, block.roughness)
        for block, cells in blocks
        if block.roughness is not None
    ]


def in_directions(design: Design, problem: Problem) -> Problem:
    """The problem whose coefficients are the amounts of each penalised term's directions."""
    matrix = problem.matrix
    maps, positions, done = [], [], 0
    for term in terms_of(design):
        if term.roughness.directions is not None:
            start = int(np.searchsorted(matrix.positions, term.cells.start))
            maps += [sparse.eye_array(start - done), sparse.coo_array(term.roughness.directions)]
            positions += [matrix.positions[done:start], term.positions]
            done = start + len(term.roughness.directions)
    maps.append(sparse.eye_array(matrix.width - done))
    positions.append(matrix.positions[done:])
    combined = matrix.combined(sparse.block_diag(maps, "csc"), np.concatenate(positions))
    return replace(problem, matrix=combined)


@dataclass(frozen=True, eq=False)
class Penalties:
    """All the penalties, as one table of penalties by directions.

    With several classes, each direction has a coefficient for each, and what is penalised is their
    spread. So the fit does not depend on which class is the reference.
    """

    terms: list[Term]
    table: sparse.csr_array
    places: Array  # of the solver's coefficients, as classes by directions
    size: int  # the number of the solver's coefficients

    @classmethod
    def of(cls, design: Design, problem: Problem) -> "Penalties":
        """For a problem that is `in_directions`."""
        terms, size = terms_of(design), len(problem.penalised)
        table = sparse.block_diag([sparse.coo_array(t.roughness.penalties) for t in terms], "csr")
        positions = np.concatenate([term.positions for term in terms])
        places = problem.places()[:, np.searchsorted(problem.matrix.positions, positions)]
        return cls(terms, table, places[places[:, 0] >= 0], size)

    @cached_property
    def coupling(self) -> Array:
        """The penalty on one direction's coefficients: 1 if there is one, or else their spread."""
        classes = len(self.places)
        return 2 * (np.eye(classes) - 1 / (classes + 1))

    @cached_property
    def names(self) -> list[tuple[Name, int]]:
        """Each penalty's term, and its number within that."""
        names: list[tuple[Name, int]] = []
        for term in self.terms:
            before = sum(name == term.name for name, _ in names)
            names += [(term.name, before + at) for at in range(len(term.roughness.penalties))]
        return names

    @property
    def places_by_term(self) -> list[Array]:
        """`places`, for each of the terms."""
        ends = np.cumsum([len(term.positions) for term in self.terms])
        return np.split(self.places, ends[:-1], axis=1)

    @cached_property
    def shape(self) -> Array:
        """The diagonal of the penalties' sum, with no weights."""
        return self.matrix(np.ones(self.table.shape[0])).diagonal()

    def matrix(self, weights: Array) -> sparse.coo_array:
        """The weighted sum of the penalties."""
        values = self.coupling[:, :, None] * (weights @ self.table)
        rows, columns = np.broadcast_arrays(self.places[:, None], self.places[None])
        cells = rows.ravel(), columns.ravel()
        return sparse.coo_array((values.ravel(), cells), (self.size, self.size))

    def added_to(self, penalty: Penalty, weights: Array) -> Penalty:
        """Another penalty, with these too."""
        return replace(penalty, matrix=self.matrix(weights).tocsr())

    def squares(self, own: Array) -> Array:
        """Each direction's penalty, summed over some vectors: ``own`` is classes by directions by those."""
        coupled = own if len(own) == 1 else np.tensordot(self.coupling, own, 1)
        return np.einsum("kdr,kdr->d", own, coupled)

    def rises(self, problem: Problem) -> Array | None:
        """The combinations of the coefficients that monotone terms keep from being negative."""
        found = []
        for term in self.terms:
            if not term.roughness.monotone:
                continue
            if len(self.places) > 1:
                raise SettingError(
                    f"With more than two classes, {term.name!r} has no one effect to keep monotone. "
                    "Leave it free or, if the classes have an order, set ordinal=True."
                )
            directions = term.roughness.directions
            own = np.ones((1, 1)) if directions is None else np.diff(directions, axis=0)
            rows = np.zeros((len(own), self.size))
            columns = np.searchsorted(problem.matrix.positions, term.positions)
            sign = term.roughness.monotone * problem.family.link.direction
            rows[:, problem.places()[-1, columns]] = sign * own
            found.append(rows)
        return np.vstack(found) if found else None
