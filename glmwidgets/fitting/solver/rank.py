"""Aliased columns, and designs too ill-conditioned for X'WX."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from glmwidgets.data.table import Array
from glmwidgets.fitting.matrix import Matrix
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import try_cholesky

_SUSPECT = 1e-4  # share of a column's sum of squares that the earlier ones leave unexplained
_ALIASED = 1e-11  # the same as a share of its length: the tolerance of R's glm
_DEPENDENT = 1e-10  # as `_SUSPECT`, among columns that are well conditioned on all the rows
_ROUNDING = 1e-9  # of a direction's largest part
_PANEL = 64  # columns that are eliminated together


def is_well_conditioned(gram: Array, share: float = _SUSPECT) -> bool:
    """Whether every column adds enough to the earlier ones for X'WX to be solved accurately."""
    lower = try_cholesky(gram)
    return lower is not None and bool((np.diag(lower) ** 2 > share * np.diag(gram)).all())


def independent_columns(problem: Problem, among: Array | None = None) -> Matrix:
    """Drop each column that the earlier ones determine, and make the rest well conditioned.

    X'WX squares the condition number, so it cannot tell a nearly dependent column from a dependent
    one. Each suspect is therefore replaced by its residual on the earlier columns, computed from
    the rows; the matrix's maps keep the coefficients those of the original columns. Any that are
    not ``among`` those marked are left as they are.
    """
    matrix = problem.matrix
    spared = np.zeros(0, int) if among is None else matrix.positions[~among]
    gram = _gram_sparing(problem, spared)
    # Lengths are measured before centring, as in R: a constant column is aliased, not tiny.
    centred_by = matrix.to_design[[0]].toarray().ravel() * (matrix.positions != 0)
    centred_by[np.isin(matrix.positions, spared)] = 0
    floors = _ALIASED**2 * (np.diag(gram) + problem.total_weight * centred_by**2)
    redundant = []
    for _ in range(8):
        suspects, recipes = _suspects(gram, floors, _SUSPECT)
        if len(suspects) == 0:
            break
        kept = np.diag(gram)[suspects] > floors[suspects]
        if kept.any():
            lengths = replace(problem, matrix=matrix).reduce(partial(_lengths, recipes[:, kept]))
            kept[kept] = lengths > floors[suspects[kept]]
        if not kept.all():
            dropped = _cleaned(recipes[:, ~kept], matrix.reach)
            redundant.append(matrix.to_design @ unit_directions(dropped, matrix.reach))
        remaining = np.setdiff1d(np.arange(matrix.width), suspects[~kept])
        if kept.any():
            matrix = matrix.substitute(suspects[kept], recipes[:, kept])
        matrix, floors = matrix.select(remaining), floors[remaining]
        if not kept.any():
            break
        gram = _gram_sparing(replace(problem, matrix=matrix), spared)
    return replace(matrix, redundant=np.hstack(redundant)) if redundant else matrix


def _gram_sparing(problem: Problem, spared: Array) -> Array:
    """X'WX, as if the columns at some positions were independent of all others."""
    is_spared = np.isin(problem.matrix.positions, spared)
    if not is_spared.any():
        return problem.gram()
    others, gram = np.flatnonzero(~is_spared), np.diag(is_spared * problem.total_weight)
    gram[np.ix_(others, others)] = replace(problem, matrix=problem.matrix.narrowed(others)).gram()
    return gram


def null_directions(gram: Array, reach: Array) -> tuple[Array, Array]:
    """The columns that earlier ones determine, and for each the direction that moves no row."""
    dependent, directions = _suspects(gram, np.zeros(len(gram)), _DEPENDENT)
    return dependent, _cleaned(directions, reach)


def unit_directions(directions: Array, reach: Array) -> Array:
    """The directions at a size where the largest part of each moves some row by 1."""
    return directions / np.abs(directions * reach[:, None]).max(axis=0)


def _cleaned(directions: Array, reach: Array) -> Array:
    """The directions with exact zeros for the parts that are only rounding."""
    parts = np.abs(directions * reach[:, None])
    return np.where(parts > _ROUNDING * parts.max(axis=0, initial=0), directions, 0)


def _lengths(recipes: Array, rows: Problem) -> Array:
    """The weighted sum of squares of each combination of columns."""
    return np.array([rows.weights @ rows.matrix.dot(recipe) ** 2 for recipe in recipes.T])


def _suspects(gram: Array, floors: Array, share: float) -> tuple[Array, Array]:
    """Cholesky in column order, skipping small pivots. Returns those columns and their residuals."""
    width = len(gram)
    lower, good = np.zeros((width, width)), np.zeros(width, bool)
    rank = 0
    for start in range(0, width, _PANEL):
        # What the earlier panels leave of this one's columns, in one product of matrices.
        end, first = min(start + _PANEL, width), rank
        left = gram[start:, start:end] - lower[start:, :first] @ lower[start:end, :first].T
        for j in range(start, end):
            column = left[j - start :, j - start] - lower[j:, first:rank] @ lower[j, first:rank]
            if column[0] > max(share * gram[j, j], floors[j]):
                lower[j:, rank] = column / np.sqrt(column[0])
                good[j], rank = True, rank + 1
    suspects = np.flatnonzero(~good)
    recipes = np.zeros((width, len(suspects)))
    recipes[suspects, np.arange(len(suspects))] = 1
    recipes[good] = -linalg.solve_triangular(
        lower[good, :rank], lower[suspects, :rank].T, lower=True, trans="T"
    )
    return suspects, recipes
