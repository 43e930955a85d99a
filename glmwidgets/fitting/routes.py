"""Fit a design to rows: choose the route, run the solver, and say what went wrong."""

import warnings
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import HuberRegressor, LogisticRegression

from glmwidgets.data.table import Array
from glmwidgets.errors import needs_memory
from glmwidgets.fitting.limits import MAX_COEFFICIENTS, check_coefficients
from glmwidgets.fitting.problems import MultinomialProblem, Problem
from glmwidgets.fitting.rank import independent_columns, is_well_conditioned
from glmwidgets.fitting.solver import TOLERANCE, Solution, solve, starting_point
from glmwidgets.fitting.steps import Penalty, wide_step

_WIDE = 3000
MAX_THETA = 1e7


@dataclass(frozen=True)
class Strength:
    """The penalty on ``deviance / (2n)``: ``total * (l1_share * sum|b| + (1 - l1_share) / 2 * sum(b^2))``."""

    total: float = 0.0
    l1_share: float = 0.0

    def penalty(self, problem: Problem) -> Penalty:
        """The same penalty on half the deviance."""
        each = self.total * problem.total_weight * problem.penalised
        return Penalty(each * self.l1_share, each * (1 - self.l1_share))


def fit_problem(
    problem: Problem, strength: Strength, near: Solution | None = None
) -> tuple[Problem, Solution]:
    """Fit, from a ``near`` solution if any. The problem returned has no aliased columns, and its theta."""
    if problem.family.name == "negative_binomial" and problem.family.theta is None:
        return _fit_negative_binomial(problem, strength)
    penalty = strength.penalty(problem)
    size = len(penalty.l1)
    if problem.parts and size > _WIDE:
        raise needs_memory(f"A model of {size:,} coefficients, or any above {_WIDE:,},")
    if penalty and not problem.parts and (size > _WIDE or size > max(problem.n_rows, 500)):
        if isinstance(problem, MultinomialProblem):
            return problem, _fit_wide_multinomial(problem, strength)
        return problem, _fit_wide(problem, strength, near)
    check_coefficients(size)
    if near is None or near.information is None:
        start, information = starting_point(problem, penalty)
    else:
        start, information = near.coef, near.information
    if not penalty and not is_well_conditioned(information):
        matrix = independent_columns(problem)
        if matrix is not problem.matrix:
            problem = replace(problem, matrix=matrix)
            penalty = strength.penalty(problem)
            start, information = starting_point(problem, penalty)
    # Along a path, where there are no standard errors to be small against, seven digits will do.
    tolerance = 1e-16 if penalty and near is not None else TOLERANCE
    return problem, solve(problem, penalty, start, information, tolerance)


@np.errstate(all="ignore")
def _fit_wide(problem: Problem, strength: Strength, near: Solution | None) -> Solution:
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
        too_many = used.sum() > most or np.count_nonzero(~fewer.matrix.is_dense) > _WIDE
        guide = wide_step(fewer, penalty) if too_many else fewer.information(coef[used])
        solution = solve(fewer, penalty, coef[used], guide, tolerance=1e-13)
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
    steepest = np.argsort(-excess)[: max(2 * np.count_nonzero(coef), 500)]
    return steepest[excess[steepest] > 0]


def _fit_negative_binomial(problem: Problem, strength: Strength) -> tuple[Problem, Solution]:
    """Alternate between the coefficients and theta, as MASS::glm.nb does."""
    theta, near = MAX_THETA, None
    for _ in range(100):
        problem = replace(problem, family=replace(problem.family, theta=theta))
        problem, solution = fit_problem(problem, strength, near)
        previous, theta = theta, _best_theta(problem, solution.coef)
        if abs(np.log(theta / previous)) < 1e-10 * max(1, theta):
            return problem, solution
        near = solution
    return problem, replace(solution, converged=False)


def _best_theta(problem: Problem, coef: Array) -> float:
    known: dict[Problem, tuple[Array, Array, Array]] = {}

    def prepared(rows: Problem) -> tuple[Array, Array, Array]:
        """The means, the distinct counts and the weight of each."""
        if rows not in known:
            counts, which = np.unique(rows.y, return_inverse=True)
            known[rows] = rows.fitted(coef)[1], counts, np.bincount(which, rows.weights)
        return known[rows]

    def own_score(theta: float, rows: Problem) -> float:
        mu, counts, frequency = prepared(rows)
        gamma = frequency @ (special.digamma(counts + theta) - special.digamma(theta))
        return gamma - rows.weights @ (np.log1p(mu / theta) + (rows.y - mu) / (mu + theta))

    @cache
    def score(log_theta: float) -> float:
        return problem.reduce(partial(own_score, np.exp(log_theta)))

    # No spread beyond Poisson's means that the likelihood rises all the way to theta = infinity.
    if (
        problem.reduce(lambda rows: rows.weights @ ((rows.y - prepared(rows)[0]) ** 2 - rows.y))
        <= 0
    ):
        return MAX_THETA
    low = high = np.log(1.0 if problem.family.theta == MAX_THETA else problem.family.theta or 1.0)
    while score(low) < 0 and low > -20:
        low, high = low - 1, low
    while score(high) > 0:
        low, high = high, high + 1
        if high > np.log(MAX_THETA):
            return MAX_THETA
    return float(np.exp(optimize.brentq(score, low, high, xtol=1e-12) if score(low) > 0 else low))


def _fit_with(model: Any, problem: Problem, y: Array) -> bool:
    """Fit a scikit-learn model on the problem's columns; returns whether it converged."""
    first = int(problem.has_intercept)
    columns = problem.matrix.select(np.arange(first, problem.matrix.width)).build()
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as log:
        model.set_params(fit_intercept=bool(first)).fit(columns, y, problem.weights)
    return not any(entry.category is ConvergenceWarning for entry in log or [])


def _fit_wide_multinomial(problem: MultinomialProblem, strength: Strength) -> Solution:
    model = LogisticRegression(
        l1_ratio=strength.l1_share,
        solver="saga" if strength.l1_share else "newton-cg",
        tol=1e-5 if strength.l1_share else 1e-9,
        max_iter=2000,
        random_state=0,
    )
    alpha = strength.total * problem.total_weight  # scikit-learn 1.10 takes this in place of C
    model.set_params(**({"alpha": alpha} if hasattr(model, "alpha") else {"C": 1 / alpha}))
    converged, first = _fit_with(model, problem, problem.y), int(problem.has_intercept)
    cells = np.c_[model.intercept_ - model.intercept_[0], model.coef_][:, 1 - first :]
    coef = cells.ravel()[first:]
    return Solution(coef, problem.evaluate(coef)[0], int(model.n_iter_[0]), converged)


def fit_huber(problem: Problem, alpha: float, threshold: float) -> tuple[Problem, Solution]:
    """Minimise scikit-learn's Huber objective, in units where its optimiser does well."""
    if problem.parts:
        raise needs_memory("Huber regression")
    problem, start = fit_problem(problem, Strength(alpha / problem.total_weight))
    y = problem.y - (0 if problem.offset is None else problem.offset)
    first = int(problem.has_intercept)
    centre = np.median(y) * first
    unit = float(np.median(np.abs(y - centre)) or np.abs(y - centre).max() or 1)
    sizes = np.ones(problem.matrix.width)
    if not alpha:  # nothing depends on the columns' units, so they can be standardised too
        sizes = np.sqrt(np.diag(problem.information(start.coef)) / problem.total_weight)
    matrix = replace(problem.matrix, mapping=problem.matrix.mapping.multiply(1 / sizes).tocsc())
    model = HuberRegressor(epsilon=threshold, alpha=alpha * unit, max_iter=2000, tol=1e-9)
    converged = _fit_with(model, replace(problem, matrix=matrix), (y - centre) / unit)
    coef = np.r_[[model.intercept_ + centre / unit][:first], model.coef_] * unit / sizes
    return problem, Solution(coef, problem.evaluate(coef)[0], model.n_iter_, converged)
