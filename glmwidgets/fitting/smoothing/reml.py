"""The penalties' weights, by restricted maximum likelihood.

Newton's steps for the coefficients alternate with updates of the weights, which treat the quadratic
at hand as the likelihood. That is exact for least squares, and otherwise is what mgcv's ``bam``
does. An update (Wood and Fasiolo, 2017) needs only the information and the score, and no rows.
"""

from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.noise import noise_of, observations
from glmwidgets.fitting.smoothing.penalties import Penalties
from glmwidgets.fitting.solver.newton import longest_share
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import Penalty, inverse_root


class Tolerance(NamedTuple):
    """When the search may stop."""

    gain: float  # that an update is expected to bring, in restricted log-likelihood per penalty
    move: float  # of the rows' linear predictors since the information was summed, on a log scale
    faint: float  # a direction whose information is under this share of its penalty is taken alone


PRECISE = Tolerance(1e-7, 1e-3, 0)
ROUGH = Tolerance(0.03, 0.25, 0.1)

_MOST_ROUNDS, _MOST_UPDATES = 40, 200
_MOST_WORK = 1e11  # of multiplications in a round's updates, beyond the first
_LONGEST_UPDATE = 100  # the factor by which a weight may change at once
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-9, 1e7  # as shares of the information
_LEAST_ON_A_LOG_SCALE = 0.02  # else a curve that separates the rows would steepen without end
_SMOOTH_START = np.array([0.1, 10])  # for the weights on a term's rises and on its bends
_STEP_SHARES = 0.5 ** np.arange(30)


class Estimate(NamedTuple):
    """Where the search stands."""

    weights: Array  # of the penalties; NaN for one that has none yet
    coef: Array
    information: Array
    measured_at: Array
    dispersion: float = 1.0  # that the weights go with
    freedom: float = 0.0  # the effective degrees of freedom


@np.errstate(all="ignore")
def estimate(
    problem: Problem, penalties: Penalties, fixed: Penalty, start: Estimate, tolerance: Tolerance
) -> Estimate:
    """The weights, and coefficients that are close to their fit. ``fixed`` is any other penalty."""
    now = start
    deviance, score = problem.evaluate(now.coef)
    for round_ in range(_MOST_ROUNDS):
        model = _WorkingModel(problem, penalties, fixed, now, score)
        # Until the coefficients are near their fit, the weights for them are not worth finding.
        is_near = problem.family.is_linear or round_ > 0
        now, target, is_settled = model.update(tolerance, _MOST_UPDATES if is_near else 1)
        penalty = penalties.added_to(fixed, now.weights)
        coef, deviance, score = _downhill(problem, penalty, now.coef, target, deviance, score)
        now = now._replace(coef=coef)
        if _is_stale(problem, now, tolerance.move):
            now = now._replace(information=problem.information(coef), measured_at=coef)
        elif is_settled:
            break
    return now


def _downhill(
    problem: Problem, penalty: Penalty, coef: Array, target: Array, deviance: float, score: Array
) -> tuple[Array, float, Array]:
    """The furthest point towards ``target`` that is no worse, with its deviance and score."""
    step, before = target - coef, deviance / 2 + penalty(coef)
    for share in longest_share(problem, coef, step) * _STEP_SHARES:
        trial = coef + share * step
        found = problem.evaluate(trial)
        if found[0] / 2 + penalty(trial) <= before * (1 + 1e-12):
            return trial, *found
    return coef, deviance, score


def _is_stale(problem: Problem, now: Estimate, most_move: float) -> bool:
    """Whether the rows have moved, in root mean square, too far for the information to hold."""
    if problem.family.is_linear:
        return False
    moved = now.coef - now.measured_at
    size = now.information[0, 0]
    if not problem.family.has_log_scale:
        size = now.coef @ now.information @ now.coef / 100
    return bool(moved @ now.information @ moved > most_move**2 * size)


class _WorkingModel:
    """The likelihood as a quadratic around some coefficients."""

    def __init__(
        self, problem: Problem, penalties: Penalties, fixed: Penalty, at: Estimate, score: Array
    ) -> None:
        self.problem, self.penalties, self.fixed = problem, penalties, fixed
        self.at, self.score = at, score
        self.noise = None if problem.family.estimates_dispersion else noise_of(problem, at.coef)
        if self.noise is None:
            self.pearson, self.observations = problem.pearson(at.coef), observations(problem)

        # A weight that equals these holds a typical one of its directions as firmly as the rows do.
        information = np.diag(at.information)[penalties.places].mean(axis=0)
        table = penalties.table
        self.even = (table.sign() @ information + 1e-300) / (table.sum(axis=1) + 1e-300)
        self.least = _LEAST_WEIGHT * self.even
        if problem.family.can_separate and self.noise is not None:
            self.least = np.maximum(
                self.least, _LEAST_ON_A_LOG_SCALE * min(self.noise.dispersion(0), 1)
            )
        self.most = np.maximum(_MOST_WEIGHT * self.even, self.least)

    def _first_weights(self) -> Array:
        """REML may have a jagged optimum beside a smooth one. This start leans towards the smooth."""
        leans = [
            _SMOOTH_START
            if len(term.roughness.penalties) == 2
            else np.ones(len(term.roughness.penalties))
            for term in self.penalties.terms
        ]
        return self.even * np.concatenate(leans)

    def update(self, tolerance: Tolerance, most_updates: int) -> tuple[Estimate, Array, bool]:
        """Better weights, the quadratic's minimum under them, and whether they have settled."""
        table, classes = self.penalties.table, len(self.penalties.places)
        weights = np.where(np.isnan(self.at.weights), self._first_weights(), self.at.weights)
        weights = np.clip(weights, self.least, self.most)
        for count in range(most_updates):
            step, variances = self._minimum(weights, tolerance.faint)
            target, precision = self.at.coef + step, weights @ table
            # For each direction, the variance that the rows take away from its prior's.
            learnt = np.where(precision > 0, classes / precision - variances, 0)
            taken = len(step) - precision @ variances
            dispersion = self._dispersion(step, taken)

            # At the optimum, each penalty's part of the freedom is its part of the roughness.
            freedom = weights * (table @ learnt).clip(min=1e-300)
            squares = self.penalties.squares(target[self.penalties.places, None])
            roughness = weights * (table @ squares) / dispersion
            factors = np.clip(freedom / roughness, 1 / _LONGEST_UPDATE, _LONGEST_UPDATE)
            better = np.clip(weights * np.nan_to_num(factors, nan=1), self.least, self.most)
            gains = np.abs(freedom - roughness) * np.abs(np.log(better / weights)) / 2
            is_settled = not gains.sum() > tolerance.gain * len(weights)
            if is_settled or count == most_updates - 1 or count * len(step) ** 3 > _MOST_WORK:
                break
            weights = better
        return (
            self.at._replace(weights=weights, dispersion=dispersion, freedom=taken),
            target,
            is_settled,
        )

    def _minimum(self, weights: Array, faint: float) -> tuple[Array, Array]:
        """The step to the quadratic's minimum, and each direction's variance there.

        Most directions are all but fixed by their penalty. Taking each of those alone, after the
        others, changes little and leaves a far smaller matrix to invert.
        """
        penalties, information = self.penalties, self.at.information
        penalty, precision = penalties.added_to(self.fixed, weights), weights @ penalties.table
        slope = self.score - penalty.slope(self.at.coef)
        is_faint = np.diag(information)[penalties.places].max(axis=0) < faint * precision
        alone = penalties.places.T[is_faint]  # directions by classes
        joint = np.setdiff1d(np.arange(len(slope)), alone, assume_unique=True)

        rows, step = information[joint], np.zeros(len(slope))
        root = inverse_root(penalty.among(joint).curvature(rows[:, joint]))
        step[joint] = root @ (slope[joint] @ root)
        variances = np.empty(len(precision))
        places = np.searchsorted(joint, penalties.places[:, ~is_faint])
        variances[~is_faint] = penalties.squares(root[places])

        own = information[alone[:, :, None], alone[:, None]]
        inverses = np.linalg.inv(own + precision[is_faint, None, None] * penalties.coupling)
        step[alone] = np.einsum("djk,dk->dj", inverses, (slope - step[joint] @ rows)[alone])
        variances[is_faint] = np.einsum("djk,jk->d", inverses, penalties.coupling)
        return step, variances

    def _dispersion(self, step: Array, freedom: float) -> float:
        """Pearson's estimate after a step or, if the family fixes the dispersion, the scores' own."""
        if self.noise is not None:
            return self.noise.dispersion(freedom)
        left = self.pearson - step @ (2 * self.score - self.at.information @ step)
        left = max(left, np.finfo(float).eps * self.pearson, 1e-300)
        return left / max(self.observations - freedom, 1)
