"""Penalised fits with too many coefficients for their whole information matrix."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from glmwidgets.data.table import Array
from glmwidgets.errors import needs_memory
from glmwidgets.fitting.limits import MAX_COEFFICIENTS
from glmwidgets.fitting.solver.multinomial import MultinomialProblem
from glmwidgets.fitting.solver.newton import DEVIANCE_ONLY, Solution, solve
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import Quadratic, Strength, sums_of_squares, wide_quadratic
from glmwidgets.versions import penalised_logistic

WIDE = 3000  # coefficients; with a penalty, more are fitted without their whole information matrix
LEAST_WIDE = 500  # and so are more than this, if there are fewer rows
LEAST_ENTERING = 500
_SCIKIT_GAIN = 1e-7  # the share of the objective that scikit-learn's solvers may leave


def fit_wide(problem: Problem, strength: Strength, near: Solution | None) -> Solution | None:
    """The fit of a wide problem; None if it is not one, or is to be solved as any other."""
    size = len(problem.penalised)
    if not problem.rows.in_one_place:
        if size > WIDE:
            raise needs_memory(f"A model of {size:,} coefficients, or any above {WIDE:,},")
        return None
    if not strength.total or size <= min(WIDE, max(problem.n_rows, LEAST_WIDE)):
        return None
    if isinstance(problem, MultinomialProblem):
        return _fit_wide_multinomial(problem, strength)
    return _fit_by_turns(problem, strength, near) if problem.has_one_predictor else None


@np.errstate(all="ignore")
def _fit_by_turns(problem: Problem, strength: Strength, near: Solution | None) -> Solution:
    """Fit without the numeric columns that an L1 penalty keeps at zero, letting them in by turns."""
    l1 = strength.penalty(problem).l1
    coef = problem.null_coef() if near is None else near.coef.copy()
    most = MAX_COEFFICIENTS if l1.any() else min(MAX_COEFFICIENTS, problem.n_rows)
    used = (coef != 0) | (l1 == 0) | ~problem.matrix.is_dense
    used[0] = True  # so that there is something to fit
    used[_entering(problem, l1, coef, used)] = True
    while True:
        fewer = replace(problem, matrix=problem.matrix.narrowed(np.flatnonzero(used)))
        penalty = strength.penalty(fewer)
        too_many = used.sum() > most or np.count_nonzero(~fewer.matrix.is_dense) > WIDE
        if too_many:
            quadratic = wide_quadratic(fewer, penalty, coef[used])
        else:
            quadratic = Quadratic.of(fewer.information(coef[used]), penalty, coef[used])
        solution = solve(fewer, penalty, coef[used], quadratic, DEVIANCE_ONLY)
        coef[used] = solution.coef
        entering = _entering(problem, l1, coef, used)
        if len(entering) == 0:
            return replace(solution, coef=coef, information=None)
        used[entering] = True


def _entering(problem: Problem, l1: Array, coef: Array, used: Array) -> Array:
    """The steepest of the unused columns whose slope beats the penalty."""
    if used.all():
        return np.zeros(0, int)
    excess = np.where(used, 0, np.abs(problem.evaluate(coef, exact=False)[1]) - l1)
    steepest = np.argsort(-excess)[: max(2 * np.count_nonzero(coef), LEAST_ENTERING)]
    return steepest[excess[steepest] > 0]


def fit_with(model: Any, problem: Problem, y: Array) -> bool:
    """Fit a scikit-learn model on the problem's columns; returns whether it converged."""
    first = int(problem.has_intercept)
    columns = problem.matrix.select(np.arange(first, problem.matrix.width)).build()
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as log:
        model.set_params(fit_intercept=bool(first)).fit(columns, y, problem.weights)
    return not any(entry.category is ConvergenceWarning for entry in log or [])


def _fit_wide_multinomial(problem: MultinomialProblem, strength: Strength) -> Solution:
    model = penalised_logistic(
        strength.total * problem.total_weight,
        strength.l1_share,
        solver="saga" if strength.l1_share else "newton-cg",
        tol=1e-5 if strength.l1_share else 1e-9,
        max_iter=2000,
        random_state=0,
    )
    converged, first = fit_with(model, problem, problem.y), int(problem.has_intercept)
    cells = np.c_[model.intercept_ - model.intercept_[0], model.coef_][:, 1 - first :]
    coef, penalty = cells.ravel()[first:], strength.penalty(problem)
    deviance, score = problem.evaluate(coef)
    # A class's curvature is at most a quarter of a column's sum of squares.
    squares = sums_of_squares(problem.matrix.build(), problem.weights / 4)
    gain = penalty.coordinate_gain(coef, score, np.tile(squares, problem.n_classes)[first:])
    converged &= gain <= _SCIKIT_GAIN * (deviance / 2 + penalty(coef))
    return Solution(coef, deviance, int(model.n_iter_[0]), converged)
