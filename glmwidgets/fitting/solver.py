"""Iteratively reweighted least squares, for every family, link and penalty."""

from dataclasses import dataclass, replace

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.errors import DataError
from glmwidgets.fitting.families import as_family
from glmwidgets.fitting.problems import Problem
from glmwidgets.fitting.steps import Penalty, Step, newton_step

MAX_ITERATIONS = 200
_TOLERANCE = 1e-19  # of the deviance still to be gained, relative to the deviance


@dataclass(frozen=True)
class Solution:
    """Where the solver stopped."""

    coef: Array
    deviance: float
    iterations: int
    converged: bool
    drift: Array | None = None  # the direction in which the fit improves for ever, if there is one


@np.errstate(all="ignore")  # a step may leave the family's range; it is then halved
def solve(
    problem: Problem,
    penalty: Penalty,
    coef: Array,
    step: Step | None = None,
    keep_step: bool = False,
    tolerance: float = _TOLERANCE,
) -> Solution:
    """Minimise half the deviance plus the penalty, starting at ``coef``.

    ``step`` is the first step function, if the caller has one. The information matrix is the
    costly part, so it is computed again only when the old one stops giving fast progress.
    """
    deviance, score = problem.evaluate(coef)
    first, last_gain, crawling = deviance + penalty(coef), np.inf, 0
    for iteration in range(1, MAX_ITERATIONS + 1):
        step = step or newton_step(problem.information(coef), penalty)
        target = step(coef, score)
        gain = penalty.gain(coef, target, score, at=coef)  # Newton's decrement, squared
        objective, rate = deviance / 2 + penalty(coef), gain / last_gain
        rounding = (rate > 0.9 and gain < 1e-13 * first) or np.allclose(target, coef, 1e-15, 0)
        if gain * (min(rate, 1) if rate else 1) <= tolerance * objective or rounding:
            return Solution(target, deviance, iteration, converged=True)
        # Under separation the gain dwindles while some rows' predictors keep on moving.
        crawling = crawling + 1 if rate > 0.1 and gain < 1e-10 * first else 0
        if crawling == 3 and not penalty and _drifts(problem, target - coef):
            return Solution(coef, deviance, iteration, converged=False, drift=target - coef)

        for halvings in range(40):
            trial = coef + (target - coef) / 2**halvings if halvings else target
            new_deviance, new_score = problem.evaluate(trial)
            lower = new_deviance / 2 + penalty(trial) <= objective + 1e-12 * first
            # Near the end deviances differ only by rounding, but slopes still show an overshoot.
            if (
                lower
                and penalty.gain(coef, trial, new_score, at=trial) >= -0.8 * gain / 2**halvings
            ):
                break
        else:
            return Solution(coef, deviance, iteration, converged=gain < 1e-12 * first)
        coef, deviance, score, last_gain = trial, new_deviance, new_score, gain
        if not keep_step and (halvings or rate > 0.02 or gain > 0.02 * objective):
            step = step if problem.family.is_linear else None
    return Solution(coef, deviance, MAX_ITERATIONS, converged=False)


def _drifts(problem: Problem, direction: Array) -> bool:
    if problem.family.power is not None and not 1 <= problem.family.power < 2:
        return False  # only a target that can sit on the edge of its range can be separated
    moves = [problem.matrix.dot(column) for column in problem.per_class(direction).T]
    return bool(np.abs(moves).max() > 0.01)


@np.errstate(all="ignore")
def starting_point(problem: Problem, penalty: Penalty) -> Array:
    """Coefficients that give every row a valid mean, near the optimum where that is cheap."""
    rows, family = problem.matrix.n_rows, problem.family
    guesses = [problem.null_coef()]
    if family.is_linear:
        return guesses[0]
    sample = max(3000, 25 * len(guesses[0]), min(rows // 10, 50_000))
    if rows >= 4 * sample:
        guesses.append(_fit_on_sample(problem, penalty, sample))
    elif family.power not in (None, 1) or family.link_name not in ("log", "logit"):
        guesses.append(_fit_to_responses(problem, penalty))
    if (
        family.link_name in ("log", "logit") and family.name != "binomial"
    ) or family.link_name == "logit":
        if rows >= 4 * sample or len(guesses) == 1:
            return guesses[-1]  # valid whatever the coefficients
    objectives = np.array([problem.evaluate(g)[0] / 2 + penalty(g) for g in guesses])
    if not np.isfinite(objectives).any():
        raise DataError(
            f"No coefficients were found that give every row a valid mean under the {family.name} "
            f"family with the {family.link_name} link. Keep the intercept, or use the default link."
        )
    return guesses[int(np.nanargmin(objectives))]


def _fit_on_sample(problem: Problem, penalty: Penalty, size: int) -> Array:
    rows = problem.matrix.n_rows
    small = problem.take(np.sort(np.random.default_rng(0).integers(0, rows, size)))
    shrunk = Penalty(penalty.l1 * size / rows, penalty.l2 * size / rows)
    start = starting_point(small, shrunk)
    # A little ridge keeps a level that is rare in the sample from running off to infinity.
    information = small.information(start)
    ridge = np.diag(information) * 30 / size * problem.penalised
    shrunk = replace(shrunk, l2=shrunk.l2 + np.maximum(ridge / 30, _flag_ridge(small, information)))
    return solve(small, shrunk, start, newton_step(information, shrunk), tolerance=1e-5).coef


def _flag_ridge(problem: Problem, information: Array) -> Array:
    """The information of a few typical rows, for each column that is a flag."""
    matrix = problem.matrix
    flags = abs(matrix.mapping[: len(matrix.dense) + 1]).sum(axis=0) == 0
    typical = 4 * information[0, 0] / matrix.n_rows if problem.has_intercept else 0
    return typical * np.resize(flags[::-1], len(information))[::-1] * problem.penalised


def _fit_to_responses(problem: Problem, penalty: Penalty) -> Array:
    """R's start: one weighted least-squares fit, taking each mean to be near its response."""
    family, y = problem.family, problem.y
    if family.name == "binomial":
        mu = (problem.weights * y + 0.5) / (problem.weights + 1)
    else:
        mu = np.where(y > 0, y, 0.1 * np.abs(y).mean())
    eta = family.link.forward(mu)
    score, curvature = family.working(y, eta, mu)
    working = eta + score / curvature - (0 if problem.offset is None else problem.offset)
    linear = Problem(problem.matrix, as_family("gaussian"), working, problem.weights * curvature)
    start = linear.null_coef()
    return newton_step(linear.information(start), penalty)(start, linear.evaluate(start)[1])
