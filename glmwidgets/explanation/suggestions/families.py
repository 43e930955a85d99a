"""Whether another family would suit the target better.

A family's variance does not change what the mean can be, only how well it is estimated. So its gain
in D2 is small, unless its link is better too.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from glmwidgets.adapters.protocols import LinearModel
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array
from glmwidgets.explanation.suggestions import words
from glmwidgets.explanation.suggestions.residuals import Residuals
from glmwidgets.explanation.suggestions.score_tests import KINDS, LEVEL
from glmwidgets.explanation.suggestions.words import Suggestion
from glmwidgets.fitting.families.base import is_fractional

_LEAST_EXCESS = 0.05  # of a count's variance over Poisson's, that is worth another family
_LEFT_BEHIND = 0.2  # the share of the other suggestions' gain that may still be in the residuals
_LEAST_MEAN = 0.1  # of the target's mean; a straight line can predict less, or below zero
_POWERS = np.array([0, 1, 2])  # of the mean, that the variance may go with


class Amounts(NamedTuple):
    """A target that is never negative."""

    mean: float
    has_zeros: bool
    is_whole: bool


def amounts_of(model: LinearModel, split: Split) -> Amounts | None:
    """The target of a plain Gaussian or Poisson model, if a family with the log link could take it."""
    plain = model.family_name == model.family.name and model.own_method is None
    is_gaussian = model.family.name == "gaussian" and model.family.is_linear
    is_poisson = model.family.name == "poisson" and model.family.link_name == "log"
    if not plain or not (is_poisson or (is_gaussian and not model.offset.columns)):
        return None

    def of(rows: MemorySplit) -> Array:
        y = model.response(rows)
        counts = [y < 0, y == 0, y == 1, is_fractional(y)]
        return np.array([rows.row_weights @ y, *map(np.sum, counts)])

    total, negatives, zeros, ones, fractions = split.reduce(of)
    if negatives or zeros + ones == len(split):
        return None
    return Amounts(total / split.total_weight, zeros > 0, fractions == 0)


def for_poisson(
    split: Split, residuals: Residuals, amounts: Amounts, others_gain: float
) -> Suggestion | None:
    """The negative binomial, if counts vary too much: Cameron and Trivedi's test."""
    if not amounts.is_whole:
        return None

    def means(rows: MemorySplit) -> Array:
        return np.exp(residuals(rows).eta[:, 0])

    def of(rows: MemorySplit) -> Array:
        y, mu, weights = residuals(rows).y, means(rows), rows.row_weights
        excess = weights * ((y - mu) ** 2 - y)
        return np.array([excess.sum(), excess @ excess, weights @ mu, weights @ mu**2])

    excess, squares, total, total_squares = split.reduce(of)
    p_value = KINDS * _upper_tail(excess, squares)
    worthwhile = _LEAST_EXCESS * total + _LEFT_BEHIND * others_gain * total / split.total_weight
    if p_value >= LEVEL or excess < worthwhile:
        return None
    alpha = excess / total_squares
    inverse = split.reduce(
        lambda rows: rows.row_weights @ (means(rows) / (1 + alpha * means(rows)))
    )
    gain = _efficiency_gain(split, residuals, 1 + excess / total, total / inverse)
    return Suggestion(words.family("negative_binomial"), (), gain, p_value)


def for_gaussian(
    split: Split, residuals: Residuals, amounts: Amounts, link: Suggestion | None, link_gain: float
) -> Suggestion | None:
    """A family with the log link, if the ``link`` has passed its test or the errors call for one.

    They do if they are skewed and grow with the mean. Growth alone is common in a right model.
    """

    def parts(rows: MemorySplit) -> tuple[Array, Array]:
        """Errors and means, as shares of the target's mean."""
        y, eta = residuals(rows)[:2]
        return (y - eta[:, 0]) / amounts.mean, np.maximum(eta[:, 0] / amounts.mean, _LEAST_MEAN)

    def moments(rows: MemorySplit) -> Array:
        errors, mu = parts(rows)
        powers = mu[:, None] ** _POWERS
        return rows.mean(
            np.c_[errors[:, None] ** 2 / powers, 1 / powers, powers, np.log(mu), np.abs(errors)]
        )

    *by_power, log_mean, mean_size = split.average(moments)
    dispersions, inverse_means, means = np.reshape(by_power, (3, -1))
    if not dispersions.all():
        return None
    power = int(np.argmin(np.log(dispersions) + _POWERS * log_mean))  # the normal likelihood's best
    change = words.family(_family_for(power, amounts))
    if link is not None:
        return link._replace(change=change)

    def tests(rows: MemorySplit) -> Array:
        errors, mu = parts(rows)
        # Sizes and signs, which one huge error cannot swamp as it would squares and cubes.
        growth = (np.abs(errors) - mean_size) * (np.log(mu) - log_mean)
        skew = -np.sign(errors)
        both = np.array([growth, skew]) * rows.row_weights
        return np.array([both.sum(axis=1), np.square(both).sum(axis=1)]).T

    p_value = 2 * KINDS * max(_upper_tail(*sums) for sums in split.reduce(tests))
    unit = dispersions[power] * amounts.mean**2
    gain = _efficiency_gain(split, residuals, unit * means[power], unit / inverse_means[power])
    if power == 0 or p_value >= LEVEL or gain + link_gain <= 0:
        return None
    return Suggestion(change, (), gain + link_gain, p_value)


def _family_for(power: int, amounts: Amounts) -> str:
    if power == 0:
        return "gaussian"
    if power == 2 and not amounts.has_zeros:
        return "gamma"
    if amounts.is_whole:
        return "poisson" if power == 1 else "negative_binomial"
    return "tweedie" if amounts.has_zeros else "gamma"


def _upper_tail(total: float, squares: float) -> float:
    """The chance of so large a sum, if its terms have a mean of zero."""
    return float(special.ndtr(-total / np.sqrt(squares))) if squares > 0 else 1.0


def _efficiency_gain(split: Split, residuals: Residuals, mean: float, harmonic: float) -> float:
    """What weighing rows by their true variance takes off the deviance of new rows.

    Each coefficient costs the mean of the rows' dispersions now, and then their harmonic mean.
    """
    weight = split.total_weight / len(split)
    return float(len(residuals.model.coef) * max(mean - harmonic, 0) * weight)
