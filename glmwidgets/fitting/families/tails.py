"""Binomial rows whose probability is too near 0 or 1 for ``1 - mu`` to keep its digits.

One outlier in a column can put a row there at the true fit. Clipping its probability would change
the likelihood, and with it the coefficients, so such rows are worked on the log scale.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from glmwidgets.data.table import Array

LINKS = ("logit", "probit", "cloglog")
_FAR = 1e-5  # nearer than this to 0 or 1, a probability's complement has under eleven digits
_LEAST_CURVATURE = 1e-100  # so that a working response can still be divided by it
_MOST_CLOGLOG = 300  # the exponential of anything larger would overflow when it is squared


class Tails(NamedTuple):
    """log(mu) and log(1 - mu), and how fast the first rises and the second falls with eta."""

    log_win: Array
    log_loss: Array
    win_slope: Array
    loss_slope: Array


def far_rows(mu: Array) -> Array | None:
    """The positions of the rows that are in a tail, or None if there are none."""
    if mu.min() > _FAR and mu.max() < 1 - _FAR:
        return None
    return np.flatnonzero((mu <= _FAR) | (mu >= 1 - _FAR))


@np.errstate(all="ignore")
def at(link: str, eta: Array) -> Tails:
    """Both tails at each linear predictor."""
    if link == "logit":
        log_win, log_loss = special.log_expit(eta), special.log_expit(-eta)
        return Tails(log_win, log_loss, np.exp(log_loss), np.exp(log_win))
    if link == "probit":  # the slopes are inverse Mills ratios
        win_slope = np.sqrt(2 / np.pi) / special.erfcx(-eta / np.sqrt(2))
        loss_slope = np.sqrt(2 / np.pi) / special.erfcx(eta / np.sqrt(2))
        return Tails(special.log_ndtr(eta), special.log_ndtr(-eta), win_slope, loss_slope)
    hazard = np.exp(np.minimum(eta, _MOST_CLOGLOG))
    log_win = np.where(eta < 0, eta + np.log(special.exprel(-hazard)), np.log1p(-np.exp(-hazard)))
    return Tails(log_win, -hazard, 1 / special.exprel(hazard), hazard)


def deviances(link: str, y: Array, eta: Array) -> Array:
    """Each row's deviance."""
    tails = at(link, eta)
    saturated = special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)
    return 2 * (saturated - y * tails.log_win - (1 - y) * tails.log_loss)


def working(link: str, y: Array, eta: Array) -> tuple[Array, Array]:
    """Each row's score and expected information."""
    tails = at(link, eta)
    score = y * tails.win_slope - (1 - y) * tails.loss_slope
    return score, np.maximum(tails.win_slope * tails.loss_slope, _LEAST_CURVATURE)


def observed_curvature(link: str, y: Array, eta: Array, bend: Array) -> Array:
    """Minus the slope of each row's score. ``bend`` is the link's mu'' / mu'."""
    _, _, win, loss = at(link, eta)
    of_loss = loss if link == "cloglog" else loss * (loss + bend)  # which would cancel badly
    return np.maximum(y * win * (win - bend) + (1 - y) * of_loss, _LEAST_CURVATURE)
