"""Estimating Tweedie's power by maximum likelihood, around whole fits.

A fit at one power gives the means. The power and dispersion of greatest likelihood at those means
give the next fit. The means hardly depend on the power, so this reaches the top of the profile
likelihood in about three fits. Weights are precisions: a row's dispersion is divided by its weight.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize

from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families.power import Tweedie
from glmwidgets.fitting.families.tweedie_density import log_density
from glmwidgets.fitting.fit import Fit, Method, fit_glm
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.training import Target, Training

LEAST_POWER, MOST_POWER = 1.01, 1.99
_DIGITS = 3  # of the estimate, whose standard error is over 0.001 in all but the longest tables
_MOST_FITS = 8
_STEP = 1e-4  # of the differences that give the likelihood's slopes
_FURTHEST = 20  # that the log of the dispersion is searched for from its first guess
_EXACT = 1e-9  # a mean deviance, in units of the mean, that is only rounding


class _Rows(NamedTuple):
    """What the likelihood needs."""

    y: Array
    mu: Array
    weights: Array


def fit_with_power(
    design: Design, training: Training, method: Method, near: Solution | None = None
) -> Fit:
    """`fit_glm`, with the power of greatest likelihood if the family's is to be estimated."""
    fit, family = fit_glm(design, training, method, near), training.target.family
    if not (isinstance(family, Tweedie) and family.is_estimated):
        return fit
    tried = [family.power]
    while len(tried) < _MOST_FITS and (power := _best_power(fit, training)) not in tried:
        tried.append(power)
        family = replace(family, power=power)
        training = training._replace(
            target=replace(training.target, family=family),
            problem=replace(training.problem, family=family),
        )
        fit = fit_glm(design, training, method)
    fit.notes += _notes(family.power)
    return fit


def _best_power(fit: Fit, training: Training) -> float:
    """The power of greatest likelihood at a fit's means."""
    split, family, own = training.split, fit.family, training.design.blocks
    # The blocks that were trained on, which may be cross-fitted, and any that the fit added.
    design = replace(training.design, blocks=[*own, *fit.design.blocks[len(own) :]])
    read = partial(_read, design, fit.coef, training.target)
    held = read(split.preview) if split.in_memory else None

    def sums(part: MemorySplit) -> Array:
        y, mu, weights = held or read(part)
        return np.array([weights @ y, weights @ family.deviances(y, mu)])

    total, deviance = split.reduce(sums)
    # In units of the mean, the best dispersion changes little with the power.
    unit = total / split.total_weight
    scale = unit ** (2 - family.variance_power)
    if not deviance > _EXACT * scale * split.total_weight or not unit > 0:
        raise DataError(
            "The model fits every row exactly, so there is no spread to estimate Tweedie's power "
            "from. Give a power, such as power=1.5."
        )
    guess = np.log(deviance / scale / len(split))

    def loss_and_slopes(point: Array) -> tuple[float, Array]:
        points = point + _STEP * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        found = split.reduce(lambda part: _log_likelihoods(held or read(part), unit, points))
        losses = -found / len(split)
        return losses.mean(), (losses[:2] - losses[2:]) / (2 * _STEP)

    best = optimize.minimize(
        loss_and_slopes,
        [family.variance_power, guess],
        jac=True,
        method="L-BFGS-B",
        bounds=[(LEAST_POWER, MOST_POWER), (guess - _FURTHEST, guess + _FURTHEST)],
        options={"ftol": 1e-11, "gtol": 1e-6},
    )
    return round(float(best.x[0]), _DIGITS)


def _read(design: Design, coef: Array, target: Target, rows: MemorySplit) -> _Rows:
    means = target.family.mean(design.scores(rows.table, coef)[:, 0])
    return _Rows(target(rows), means, rows.row_weights)


def _log_likelihoods(rows: _Rows, unit: float, points: Array) -> Array:
    """At each pair of a power and a log dispersion."""
    y, mu = rows.y / unit, rows.mu / unit
    return np.array(
        [
            log_density(y, mu, np.exp(log_dispersion) / rows.weights, power).sum()
            for power, log_dispersion in points
        ]
    )


def _notes(power: float) -> list[Note]:
    advice = {
        LEAST_POWER: "For counts, use family='poisson', 'quasipoisson' or 'negative_binomial'.",
        MOST_POWER: "For a target that is never zero, try family='gamma' or 'inverse_gaussian'.",
    }
    if power not in advice:
        return []
    text = (
        f"Tweedie's power was searched for between {LEAST_POWER} and {MOST_POWER}, and the "
        f"likelihood is greatest at the end, {power}. {advice[power]}"
    )
    return [Note("power_at_bound", text)]
