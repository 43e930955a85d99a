"""Firth's bias reduction, as R's ``brglm2`` has it with ``type="AS_mean"``.

The score gains ``X' (leverage / 2 * mu'' / mu')`` (Kosmidis and Firth, 2009). Under the logit link
that adds half of each row's leverage to both its successes and its failures, so every estimate is
finite. For other links the adjusted score is the slope of no objective, so its root is found directly.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from glmwidgets.data.table import Array
from glmwidgets.fitting.limits import check_coefficients
from glmwidgets.fitting.solver.newton import Solution, longest_share
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.rank import independent_columns, is_well_conditioned
from glmwidgets.fitting.solver.starts import safe_start
from glmwidgets.fitting.solver.steps import Strength, cholesky

MAX_ITERATIONS = 500
_DONE = 1e-20  # the adjusted score's squared length, in standard errors
_ROUNDING = 1e-14  # below this, a length that stops shrinking is rounding
_MOST_HALVINGS = 30
_MOST_GROWTH = 4  # of that length in one step, which need not always shorten it
_BEND_STEP = 1e-5


class _Point(NamedTuple):
    coef: Array
    score: Array  # adjusted
    lower: Array  # the Cholesky factor of its slope, with the leverages held as they are
    length: float


@np.errstate(all="ignore")
def fit_firth(problem: Problem) -> tuple[Problem, Solution]:
    """The problem without its aliased columns, and the root of its adjusted score."""
    check_coefficients(problem.matrix.width)
    if not is_well_conditioned(problem.gram()):
        problem = replace(problem, matrix=independent_columns(problem))
    point = _measured(problem, safe_start(problem, Strength().penalty(problem)).coef)
    iterations = 0
    while point.length > _DONE and iterations < MAX_ITERATIONS:
        iterations += 1
        following = _advanced(problem, point)
        if following is None or _ROUNDING > following.length >= point.length:
            break
        point = following
    deviance = problem.evaluate(point.coef)[0]
    return problem, Solution(point.coef, deviance, iterations, bool(point.length < _ROUNDING))


def _advanced(problem: Problem, point: _Point) -> _Point | None:
    step = linalg.cho_solve((point.lower, True), point.score)
    step *= longest_share(problem, point.coef, step)
    for _ in range(_MOST_HALVINGS):
        following = _measured(problem, point.coef + step)
        overshoots = following.score @ step < -0.5 * (point.score @ step)
        if following.length <= _MOST_GROWTH * point.length and not overshoots:
            return following
        step /= 2
    return None


def _measured(problem: Problem, coef: Array) -> _Point:
    information, score = problem.information(coef), problem.evaluate(coef, exact=False)[1]
    if not np.isfinite(information).all():
        return _Point(coef, score, information, np.inf)
    root = linalg.solve_triangular(cholesky(information), np.eye(len(coef)), lower=True).T

    def adjustment(rows: Problem) -> tuple[Array, Array]:
        """What the score gains, and what its slope does."""
        matrix, link = rows.matrix, rows.family.link
        gained, gram = np.zeros(matrix.mapping.shape[0]), matrix.empty_gram()
        for chunk, eta, mu in rows.means(coef):
            curvature = rows.family.working(rows.y[chunk.rows], eta, mu)[1]
            variances = chunk.squared_lengths(matrix.mapping @ root)
            half_leverage = rows.weights[chunk.rows] * curvature * variances / 2
            bend, further = link.bend(eta, mu), eta + _BEND_STEP
            falling = (bend - link.bend(further, link.inverse(further))) / _BEND_STEP
            gained += chunk.transpose_dot(half_leverage * bend)
            chunk.add_gram(half_leverage * np.maximum(falling, 0), gram)
        return gained @ matrix.mapping, matrix.finish_gram(gram)

    gained, steeper = problem.reduce(adjustment)
    score = score + gained
    return _Point(
        coef, score, cholesky(information + steeper), float(np.square(score @ root).sum())
    )
