"""Iteratively reweighted least squares, for every family, link and penalty."""

from dataclasses import dataclass

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.errors import DataError
from glmwidgets.fitting.families import as_family
from glmwidgets.fitting.problems import Problem
from glmwidgets.fitting.steps import Penalty, Step, corrected, newton_step

MAX_ITERATIONS = 200
TOLERANCE = 1e-19  # of the deviance still to be gained, relative to the deviance


@dataclass(frozen=True)
class Solution:
    """Where the solver stopped."""

    coef: Array
    deviance: float
    iterations: int
    converged: bool
    drift: Array | None = None  # the direction in which the fit improves for ever, if there is one
    information: Array | None = None  # as last computed, which will do for a nearby fit


@np.errstate(all="ignore")  # a step may leave the family's range; it is then halved
def solve(
    problem: Problem,
    penalty: Penalty,
    coef: Array,
    guide: Array | Step,
    tolerance: float = TOLERANCE,
) -> Solution:
    """Minimise half the deviance plus the penalty, starting at ``coef``.

    ``guide`` is roughly the information matrix, or else a function that takes the steps. That
    matrix is the costly part, so it is computed again only when it stops giving fast progress.
    """
    information = None if callable(guide) else guide
    step = guide if callable(guide) else newton_step(guide, penalty)
    deviance, score = problem.evaluate(coef)
    first, last_gain, crawling = deviance + penalty(coef), np.inf, 0
    # For a wide model, a dozen more steps cost less than one more information matrix.
    patience = min(len(problem.matrix.dense) // 60, 25) * (not penalty and not problem.parts)
    moves: list[tuple[Array, Array]] = []
    for iteration in range(1, MAX_ITERATIONS + 1):
        target = corrected(step, moves)(coef, score)
        gain = penalty.gain(coef, target, score, at=coef)  # Newton's decrement, squared
        objective, rate = deviance / 2 + penalty(coef), gain / last_gain
        rounding = (rate > 0.9 and gain < 1e-13 * first) or np.allclose(target, coef, 1e-15, 0)
        shrinking = min(rate, 1) if rate else 1
        close = gain * shrinking <= tolerance * objective
        if close and tolerance == TOLERANCE:  # the deviance hardly depends on a rare level
            left = np.abs(target - coef) * np.sqrt(abs(shrinking))
            close = (left <= 2e-9 * np.maximum(np.abs(coef), 1)).all() or rate > 0.5
        if close or rounding:
            valid = problem.family.is_unbounded or np.isfinite(problem.evaluate(target)[0])
            return Solution(target if valid else coef, deviance, iteration, True, None, information)
        # Under separation the gain dwindles while some rows' predictors keep on moving.
        crawling = crawling + 1 if rate > 0.1 and gain < 1e-10 * first else 0
        if crawling == 3 and not penalty and _drifts(problem, target - coef):
            return Solution(coef, deviance, iteration, converged=False, drift=target - coef)

        # Near the end the deviance hardly moves, so only the slope is checked for an overshoot.
        far = gain > 1e-7 * objective
        for halvings in range(40):
            trial = coef + (target - coef) / 2**halvings if halvings else target
            new_deviance, new_score = problem.evaluate(trial, exact=far)
            new_deviance = new_deviance if far else deviance
            lower = not far or new_deviance / 2 + penalty(trial) <= objective + 1e-12 * first
            slope = penalty.gain(coef, trial, new_score, at=trial) * 2**halvings
            if lower and slope >= -0.8 * gain:
                break
        else:
            return Solution(coef, deviance, iteration, converged=gain < 1e-12 * first)
        if patience and (trial - coef) @ (score - new_score) > 0:
            moves.append((trial - coef, score - new_score))
        coef, deviance, score, last_gain = trial, new_deviance, new_score, gain
        # A pass over partitions brings the information anyway.
        slow = halvings or rate > 0.03 or gain > 0.02 * objective or problem.parts
        if (
            slow
            and information is not None
            and not problem.family.is_linear
            and not 0 < len(moves) < patience
        ):
            moves.clear()
            information = problem.information(coef)
            step = newton_step(information, penalty)
    return Solution(coef, deviance, MAX_ITERATIONS, converged=False)


def _drifts(problem: Problem, direction: Array) -> bool:
    if problem.family.is_linear or (problem.family.power or 0) >= 2:
        return False  # only a target that can sit where the link is infinite can be separated
    columns = problem.per_class(direction).T
    return problem.reduce(
        lambda rows: np.abs([rows.matrix.dot(c) for c in columns]).max() > 0.01, any
    )


@np.errstate(all="ignore")
def starting_point(problem: Problem, penalty: Penalty) -> tuple[Array, Array]:
    """Coefficients that give every row a valid mean, and roughly the information there."""
    family, rows = problem.family, problem.n_rows
    sample = max(3000, 30 * len(problem.penalised), min(rows // 8, 100_000))
    always_valid = family.is_unbounded and not family.is_linear
    if family.is_unbounded if problem.parts else always_valid and rows >= 4 * sample:
        return _start_from_sample(problem, penalty, sample)
    guess = problem.null_coef()
    if not family.is_linear and not (always_valid and family.power in (None, 1)):
        guesses = [guess, _fit_to_responses(problem, penalty)]
        objectives = np.array([problem.evaluate(g)[0] / 2 + penalty(g) for g in guesses])
        if not np.isfinite(objectives).any():
            raise DataError(
                f"No coefficients were found that give every row a valid mean under the "
                f"{family.name} family with the {family.link_name} link. Keep the intercept, or "
                "use the default link."
            )
        guess = guesses[int(np.nanargmin(objectives))]
    return guess, problem.information(guess)


def _start_from_sample(problem: Problem, penalty: Penalty, size: int) -> tuple[Array, Array]:
    matrix = problem.matrix
    small = problem.take(
        np.flatnonzero(np.random.default_rng(0).random(matrix.n_rows) < size / matrix.n_rows)
    )
    size, share = small.n_rows, small.n_rows / problem.n_rows
    coef = small.null_coef()
    information = small.information(coef)
    # The weight of a few rows keeps a level that is rare in the sample from running off.
    is_flag = np.resize(~matrix.is_dense[::-1], len(coef))[::-1]  # once for each class
    ridge = np.where(is_flag, 2 * information[0, 0], np.diag(information)) / size
    shrunk = Penalty(penalty.l1 * share, penalty.l2 * share + ridge * problem.penalised)
    coef = solve(small, shrunk, coef, information, tolerance=1e-4).coef
    # The sample's information will do for the whole, if it has many rows of every level.
    rarest = np.diag(information)[is_flag].min(initial=np.inf) / information[0, 0] * size
    plenty = rarest >= 100 and size >= 300 * len(coef) and not problem.parts
    return coef, small.information(coef) / share if plenty else problem.information(coef)


def _fit_to_responses(problem: Problem, penalty: Penalty) -> Array:
    """R's start: one weighted least-squares fit, taking each mean to be near its response."""
    floor, start = 0.1 * np.abs(problem.y).mean(), np.zeros(problem.matrix.width)

    def sums(rows: Problem) -> tuple[Array, Array]:
        family, y, weights = rows.family, rows.y, rows.weights
        binomial = family.name == "binomial"
        mu = (weights * y + 0.5) / (weights + 1) if binomial else np.where(y > 0, y, floor)
        eta = family.link.forward(mu)
        score, curvature = family.working(y, eta, mu)
        working = eta + score / curvature - (0 if rows.offset is None else rows.offset)
        linear = Problem(rows.matrix, as_family("gaussian"), working, weights * curvature)
        return linear.information(start), linear.evaluate(start)[1]

    information, score = problem.reduce(sums)
    return newton_step(information, penalty)(start, score)
