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
from glmwidgets.fitting.barrier import MOVES, WithBarrier, needs_barrier
from glmwidgets.fitting.limits import MAX_COEFFICIENTS, check_coefficients
from glmwidgets.fitting.problems import MultinomialProblem, Problem
from glmwidgets.fitting.rank import independent_columns, is_well_conditioned
from glmwidgets.fitting.separation import Limit, find_limit
from glmwidgets.fitting.solver import ALONG_A_PATH, DEVIANCE_ONLY, EXACT, Precision, Solution, solve
from glmwidgets.fitting.starts import Start, safe_start, sample_start
from glmwidgets.fitting.steps import Penalty, Quadratic, sums_of_squares, wide_quadratic

WIDE = 3000  # coefficients; with a penalty, more are fitted without their whole information matrix
LEAST_WIDE = 500  # and so are more than this, if there are fewer rows
LEAST_ENTERING = 500
WARM_ITERATIONS = 30  # a start that needs more was no shortcut
# The solver asks about separation when a step gains less than each of these, in rows' weights.
_DRIFT_GAINS = (1e-2, 1e-7)
# Rows that ran off before it could ask leave less than this of a column's or a row's information.
_LOST_INFORMATION = 1e-9
_NO_INFORMATION = 1e-12  # and with less than this, the solver cannot see where to go
_DRIFTING = 1e-3  # how far a step moves a suspect, once the other rows have settled
_SCIKIT_GAIN = 1e-7  # the share of the objective that scikit-learn's solvers may leave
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
    if problem.parts and size > WIDE:
        raise needs_memory(f"A model of {size:,} coefficients, or any above {WIDE:,},")
    if penalty and not problem.parts and (size > WIDE or size > max(problem.n_rows, LEAST_WIDE)):
        if isinstance(problem, MultinomialProblem):
            return problem, _fit_wide_multinomial(problem, strength)
        return problem, _fit_wide(problem, strength, near)
    check_coefficients(size)

    precision, limit = EXACT, None
    if near is None or near.information is None or near.measured_at is None:
        shortcut = sample_start(problem, penalty)
    else:
        shortcut, limit = Start(near.coef, near.information, near.measured_at), near.limit
        precision = ALONG_A_PATH if penalty else EXACT
    start = shortcut or safe_start(problem, penalty)
    if not penalty and near is None and not is_well_conditioned(start.information):
        matrix = independent_columns(problem)
        if matrix is not problem.matrix:
            problem = replace(problem, matrix=matrix)
            penalty = strength.penalty(problem)
            shortcut = sample_start(problem, penalty)
            start = shortcut or safe_start(problem, penalty)

    if near is not None and needs_barrier(problem.family) and problem.touches_edge(near.coef):
        return problem, _solve_with_barrier(problem, penalty)
    most_iterations = None if shortcut is None else WARM_ITERATIONS
    solution = _solve_from(problem, penalty, start, precision, most_iterations, limit)
    if shortcut is not None and not solution.converged:
        solution = _solve_from(problem, penalty, safe_start(problem, penalty), precision)
    if needs_barrier(problem.family):
        if not solution.converged or solution.rows_of(problem).touches_edge(solution.coef):
            solution = _solve_with_barrier(problem, penalty)
    return problem, solution


@np.errstate(all="ignore")
def _solve_with_barrier(problem: Problem, penalty: Penalty) -> Solution:
    coef, limit, iterations = safe_start(problem, penalty).coef, None, 0
    for move in MOVES:
        inside = replace(problem, family=WithBarrier.of(problem.family, move))
        others = inside if limit is None else limit.others(inside)
        start = Start(coef, others.information(coef), coef)
        solution = _solve_from(inside, penalty, start, DEVIANCE_ONLY, limit=limit)
        coef, limit, iterations = solution.coef, solution.limit, iterations + solution.iterations
    return replace(solution, iterations=iterations)


@np.errstate(all="ignore")
def _solve_from(
    problem: Problem,
    penalty: Penalty,
    start: Start,
    precision: Precision,
    most_iterations: int | None = None,
    limit: Limit | None = None,
) -> Solution:
    """Solve, and leave out the separated outcomes as they come to light."""
    may_separate = problem.family.can_separate and not penalty
    row_weight = problem.total_weight / problem.n_rows
    drift_gains = [gain * row_weight for gain in _DRIFT_GAINS] if may_separate else []
    others = problem if limit is None else limit.others(problem)
    iterations = 0
    while True:
        quadratic = Quadratic.of(start.information, penalty, start.measured_at)
        drift_gain = drift_gains[0] if drift_gains else 0.0
        solution = solve(
            others, penalty, start.coef, quadratic, precision, most_iterations, drift_gain
        )
        iterations += solution.iterations
        found = _more_separation(problem, solution, limit) if may_separate else None
        if found is not None:
            limit, others = found, found.others(problem)
            finite = found.finite_part(solution.coef)
            start = Start(finite, others.information(finite), finite)
        elif solution.drift is not None:  # an outlier can look the same for a while
            assert solution.information is not None
            assert solution.measured_at is not None
            drift_gains.pop(0)
            start = Start(solution.coef, solution.information, solution.measured_at)
        else:
            converged = solution.converged and not (may_separate and _ran_off(others, solution))
            return replace(solution, iterations=iterations, limit=limit, converged=converged)


def _ran_off(problem: Problem, solution: Solution) -> bool:
    """Whether some rows went so far that they determine nothing, though they could not be proved separated."""
    assert solution.information is not None
    one_row = problem.total_weight / problem.n_rows * problem.reach**2
    is_blank = np.diag(solution.information) < _NO_INFORMATION**2 * one_row
    return bool(is_blank.any()) or not is_well_conditioned(solution.information, _NO_INFORMATION)


def _more_separation(problem: Problem, solution: Solution, known: Limit | None) -> Limit | None:
    """All the separation so far, if the way that the solver stopped shows more than is known."""
    assert solution.information is not None
    information, one_row = solution.information, problem.total_weight / problem.n_rows
    if (
        solution.converged
        and is_well_conditioned(information, _LOST_INFORMATION)
        and (np.diag(information) > _LOST_INFORMATION * one_row * problem.reach**2).all()
    ):
        return None
    coef, drift = solution.coef, solution.drift

    def suspects(rows: Problem) -> Array:
        marked = rows.is_near_limit(coef)
        if drift is not None:
            marked |= rows.margins(drift) > _DRIFTING
        return marked if known is None else marked | known.separates(rows)

    found = find_limit(problem, suspects)
    is_more = found is not None and (known is None or len(found.owners) > len(known.owners))
    return found if is_more else None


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


def _fit_negative_binomial(problem: Problem, strength: Strength) -> tuple[Problem, Solution]:
    """Alternate between the coefficients and theta, as MASS::glm.nb does."""
    theta, near = MAX_THETA, None
    for _ in range(100):
        problem = replace(problem, family=replace(problem.family, theta=theta))
        problem, solution = fit_problem(problem, strength, near)
        previous, theta = theta, _best_theta(solution.rows_of(problem), solution.coef)
        on_edge = solution.rows_of(problem).touches_edge(solution.coef)  # where fits are rougher
        if abs(np.log(theta / previous)) < (1e-3 if on_edge else 1e-10) * max(1, theta):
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
    coef, penalty = cells.ravel()[first:], strength.penalty(problem)
    deviance, score = problem.evaluate(coef)
    # A class's curvature is at most a quarter of a column's sum of squares.
    squares = sums_of_squares(problem.matrix.build(), problem.weights / 4)
    gain = penalty.coordinate_gain(coef, score, np.tile(squares, problem.n_classes)[first:])
    converged &= gain <= _SCIKIT_GAIN * (deviance / 2 + penalty(coef))
    return Solution(coef, deviance, int(model.n_iter_[0]), converged)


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
