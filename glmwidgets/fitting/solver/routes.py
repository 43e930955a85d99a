"""Fitting a problem: where the solver starts, and what is done when it stops short."""

from dataclasses import replace

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.negative_binomial import MAX_THETA, NegativeBinomial, lacks_theta
from glmwidgets.fitting.limits import check_coefficients
from glmwidgets.fitting.solver.barrier import MOVES, needs_barrier
from glmwidgets.fitting.solver.newton import (
    ALONG_A_PATH,
    DEVIANCE_ONLY,
    EXACT,
    Precision,
    Solution,
    solve,
)
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.rank import independent_columns, is_well_conditioned
from glmwidgets.fitting.solver.separation import Limit, find_limit
from glmwidgets.fitting.solver.starts import Start, safe_start, sample_start
from glmwidgets.fitting.solver.steps import Penalty, Quadratic, Strength
from glmwidgets.fitting.solver.theta import best_theta
from glmwidgets.fitting.solver.wide import fit_wide

_MOST_THETAS = 100
_THETA_SETTLED, _THETA_SETTLED_ON_EDGE = 1e-10, 1e-3  # a fit behind a barrier is rougher
WARM_ITERATIONS = 30  # a start that needs more was no shortcut
# The solver asks about separation when a step gains less than each of these, in rows' weights.
_DRIFT_GAINS = (1e-2, 1e-7)
# Rows that ran off before it could ask leave less than this of a column's or a row's information.
_LOST_INFORMATION = 1e-9
_NO_INFORMATION = 1e-12  # and with less than this, the solver cannot see where to go
_DRIFTING = 1e-3  # how far a step moves a suspect, once the other rows have settled


def fit_problem(
    problem: Problem, strength: Strength, near: Solution | None = None, is_independent: bool = False
) -> tuple[Problem, Solution]:
    """Fit, from a ``near`` solution if any. The problem returned has no aliased columns, and its theta."""
    if lacks_theta(problem.family):
        return _fit_negative_binomial(problem, strength)
    if (wide := fit_wide(problem, strength, near)) is not None:
        return problem, wide
    penalty = strength.penalty(problem)
    check_coefficients(len(penalty.l1))

    precision, limit = EXACT, None
    if near is None or near.information is None or near.measured_at is None:
        shortcut = sample_start(problem, penalty)
    else:
        shortcut, limit = Start(near.coef, near.information, near.measured_at), near.limit
        precision = ALONG_A_PATH if penalty else EXACT
    start = shortcut or safe_start(problem, penalty)
    may_be_aliased = not (penalty or is_independent) and near is None
    if may_be_aliased and not is_well_conditioned(start.information):
        matrix = independent_columns(problem)
        if matrix is not problem.matrix:
            problem = replace(problem, matrix=matrix)
            penalty = strength.penalty(problem)
            shortcut = sample_start(problem, penalty)
            start = shortcut or safe_start(problem, penalty)

    if near is not None and needs_barrier(problem.family) and problem.touches_edge(near.coef):
        return problem, _solve_with_barrier(problem, penalty)
    return problem, solve_from_start(
        problem, penalty, start, precision, shortcut is not None, limit
    )


def solve_from_start(
    problem: Problem,
    penalty: Penalty,
    start: Start,
    precision: Precision,
    is_shortcut: bool,
    limit: Limit | None = None,
) -> Solution:
    """Solve, and try again from a safe start, or behind a barrier, where that stops short."""
    most_iterations = WARM_ITERATIONS if is_shortcut else None
    solution = _solve_from(problem, penalty, start, precision, most_iterations, limit)
    if is_shortcut and not solution.converged:
        solution = _solve_from(problem, penalty, safe_start(problem, penalty), precision)
    if needs_barrier(problem.family):
        if not solution.converged or solution.rows_of(problem).touches_edge(solution.coef):
            solution = _solve_with_barrier(problem, penalty)
    return solution


@np.errstate(all="ignore")
def _solve_with_barrier(problem: Problem, penalty: Penalty) -> Solution:
    coef, limit, iterations = safe_start(problem, penalty).coef, None, 0
    for move in MOVES:
        inside = replace(problem, barrier=move)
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
    """Whether some rows went so far that they determine nothing, yet are not proved separated."""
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


def _fit_negative_binomial(problem: Problem, strength: Strength) -> tuple[Problem, Solution]:
    """Alternate between the coefficients and theta, as MASS::glm.nb does."""
    theta, near = MAX_THETA, None
    for _ in range(_MOST_THETAS):
        problem = replace(problem, family=NegativeBinomial(problem.family.link_name, theta))
        problem, solution = fit_problem(problem, strength, near)
        previous, theta = theta, best_theta(solution.rows_of(problem), solution.coef, theta)
        on_edge = solution.rows_of(problem).touches_edge(solution.coef)
        settled = _THETA_SETTLED_ON_EDGE if on_edge else _THETA_SETTLED
        if abs(np.log(theta / previous)) < settled * max(1, theta):
            return problem, solution
        near = solution
    return problem, replace(solution, converged=False)
