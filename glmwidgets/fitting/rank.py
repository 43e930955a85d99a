"""Aliased columns, and designs too ill-conditioned for X'WX."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from glmwidgets.data.table import Array
from glmwidgets.fitting.families import as_family
from glmwidgets.fitting.matrix import Matrix
from glmwidgets.fitting.problems import Problem
from glmwidgets.fitting.steps import try_cholesky

_SUSPECT = 1e-4  # share of a column's sum of squares that the earlier ones leave unexplained
_ALIASED = 1e-11  # the same as a share of its length: the tolerance of R's glm


def is_well_conditioned(gram: Array) -> bool:
    """Whether every column adds enough to the earlier ones for X'WX to be solved accurately."""
    lower = try_cholesky(gram)
    return lower is not None and bool((np.diag(lower) ** 2 > _SUSPECT * np.diag(gram)).all())


def independent_columns(matrix: Matrix, weights: Array) -> Matrix:
    """Drop each column that the earlier ones determine, and make the rest well conditioned.

    X'WX squares the condition number, so it cannot tell a nearly dependent column from a dependent
    one. Each suspect is therefore replaced by its residual on the earlier columns, computed from
    the rows; the matrix's maps keep the coefficients those of the original columns.
    """
    squares = Problem(matrix, as_family("gaussian"), np.zeros(matrix.n_rows), weights)
    gram = squares.information(np.zeros(matrix.width))
    # Lengths are measured before centring, as in R: a constant column is aliased, not tiny.
    centred_by = matrix.to_design[[0]].toarray().ravel() * (matrix.positions != 0)
    floors = _ALIASED**2 * (np.diag(gram) + weights.sum() * centred_by**2)
    for _ in range(8):
        suspects, recipes = _suspects(gram, floors)
        if len(suspects) == 0:
            break
        kept, residuals = np.zeros(len(suspects), bool), []
        for at, column in enumerate(suspects):
            if gram[column, column] > floors[column]:
                residual = matrix.dot(recipes[:, at])
                kept[at] = weights @ residual**2 > floors[column]
                residuals += [residual] * int(kept[at])
        remaining = np.setdiff1d(np.arange(matrix.width), suspects[~kept])
        if kept.any():
            matrix = matrix.substitute(suspects[kept], recipes[:, kept], residuals)
        matrix, floors = matrix.select(remaining), floors[remaining]
        if not kept.any():
            break
        gram = replace(squares, matrix=matrix).information(np.zeros(matrix.width))
    return matrix


def _suspects(gram: Array, floors: Array) -> tuple[Array, Array]:
    """Cholesky in column order, skipping small pivots. Returns those columns and their residuals."""
    width = len(gram)
    lower, good = np.zeros((width, width)), np.zeros(width, bool)
    rank = 0
    for j in range(width):
        pivot = gram[j, j] - lower[j, :rank] @ lower[j, :rank]
        if pivot > max(_SUSPECT * gram[j, j], floors[j]):
            lower[j:, rank] = (gram[j:, j] - lower[j:, :rank] @ lower[j, :rank]) / np.sqrt(pivot)
            good[j], rank = True, rank + 1
    suspects = np.flatnonzero(~good)
    recipes = np.zeros((width, len(suspects)))
    recipes[suspects, np.arange(len(suspects))] = 1
    recipes[good] = -linalg.solve_triangular(
        lower[good, :rank], lower[suspects, :rank].T, lower=True, trans="T"
    )
    return suspects, recipes
