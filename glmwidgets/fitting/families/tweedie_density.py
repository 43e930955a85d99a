"""The Tweedie density for a power between 1 and 2: a Poisson number of gamma amounts, summed.

For a positive target it is a series over that number (Dunn and Smyth, 2005).
"""

import numpy as np
from scipy import special

from glmwidgets.data.table import Array

_WIDTH = 8  # standard deviations of the terms that are summed, on either side of the largest
_EXTRA_TERMS = 6  # for the longer upper tail of a small count
_ROWS_AT_ONCE = 4096


def log_density(y: Array, mu: Array, dispersion: Array, power: float) -> Array:
    """Each row's log density or, where the target is zero, the log of its probability."""
    result = -(mu ** (2 - power)) / ((2 - power) * dispersion)
    positive = np.flatnonzero(y > 0)
    for start in range(0, len(positive), _ROWS_AT_ONCE):
        at = positive[start : start + _ROWS_AT_ONCE]
        decay = y[at] * mu[at] ** (1 - power) / ((power - 1) * dispersion[at])
        result[at] += _log_series(y[at], dispersion[at], power) - decay - np.log(y[at])
    return result


def _log_series(y: Array, dispersion: Array, power: float) -> Array:
    """The log of the sum, over counts j from 1, of ``z^j / (j! Gamma(j * shape))``."""
    shape = (2 - power) / (power - 1)
    log_z = shape * np.log(y / (power - 1)) - (1 + shape) * np.log(dispersion) - np.log(2 - power)
    # The terms make a bell. If it is wide, every few of them give its area to rounding.
    peak = np.maximum(np.round(y ** (2 - power) / ((2 - power) * dispersion)), 1)
    deviation = np.sqrt(peak * (power - 1))
    stride = np.maximum(np.floor(deviation / 2), 1)
    reach = int(_WIDTH * (deviation / stride).max()) + _EXTRA_TERMS
    first = np.maximum(peak - reach * stride, 1)
    counts = first[:, None] + stride[:, None] * np.arange(2 * reach + 1)
    terms = counts * log_z[:, None] - _log_denominators(counts, shape)
    largest = terms.max(axis=1)
    return largest + np.log(stride * np.exp(terms - largest[:, None]).sum(axis=1))


def _log_denominators(counts: Array, shape: float) -> Array:
    """From a table, if the counts are small enough for that to be quicker."""

    def of(values: Array) -> Array:
        return special.gammaln(values + 1) + special.gammaln(values * shape)

    most = counts[:, -1].max()
    return of(np.arange(most + 1))[counts.astype(int)] if most < counts.size else of(counts)
