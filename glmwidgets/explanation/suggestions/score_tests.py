"""Score tests of whether some more columns would help a model, from sums over its rows.

The model's own columns are projected out first, as in Neyman's C(alpha) test, so the tests hold
for a penalised fit too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from glmwidgets.data.summaries import added
from glmwidgets.data.table import Array

LEVEL = 0.05  # the chance of any suggestion for a model that lacks nothing is at most about this
KINDS = 3  # which share that chance: single columns, pairs and families
# Both are shares of a column's squared length. The ridge only makes aliased columns solvable.
_RIDGE, _ALIASED = 1e-10, 1e-6


class Noise(NamedTuple):
    """How much the scores vary by chance."""

    dispersion: float
    units: float  # the number of independent clusters, or of rows less coefficients
    is_after_fit: bool = False  # whether the variances are of residuals from the tested columns too


class Sums(NamedTuple):
    """For some columns X and one linear predictor: X's, X'WX, and the variance of X's."""

    score: Array
    information: Array
    variance: Array

    def combined(self, combinations: Array) -> "Sums":
        """The sums for the columns ``X @ combinations``."""
        squares = (combinations.T @ each @ combinations for each in self[1:])
        return Sums(self.score @ combinations, *squares)

    def normalised(self) -> tuple["Sums", Array]:
        """With each column scaled to a length of 1, as the other methods need; and the scales."""
        squares = np.diag(self.information)
        scales = 1 / np.sqrt(np.where(squares > np.finfo(float).tiny ** 0.5, squares, np.inf))
        both = np.outer(scales, scales)
        return Sums(self.score * scales, self.information * both, self.variance * both), scales

    def solved(self, columns: Array, right: Array) -> Array:
        """The inverse of some columns' information, times ``right``."""
        own = self.information[np.ix_(columns, columns)] + _RIDGE * np.eye(len(columns))
        return np.linalg.solve(own, right)

    def given(self, known: Array, wanted: Array) -> "Sums":
        """The sums for what is left of the ``wanted`` columns, once the ``known`` are fitted."""
        across, own = np.ix_(known, wanted), np.ix_(wanted, wanted)
        slopes = self.solved(known, self.information[across])
        shared = slopes.T @ (
            self.variance[across] - self.variance[np.ix_(known, known)] @ slopes / 2
        )
        return Sums(
            self.score[wanted] - self.score[known] @ slopes,
            self.information[own] - slopes.T @ self.information[across],
            self.variance[own] - shared - shared.T,
        )

    def root(self) -> Array:
        """A root of the inverse of the information."""
        lengths, axes = np.linalg.eigh(self.information)
        return axes[:, lengths > _ALIASED] / np.sqrt(lengths[lengths > _ALIASED])

    def rank(self, columns: Array) -> int:
        """How many of some columns are not aliased."""
        own = self.information[np.ix_(columns, columns)]
        return int(linalg.lapack.dpstrf(own, tol=_ALIASED)[2])


class PartSums(NamedTuple):
    """`Sums` of some of the rows. A cluster may go on in other rows, so its scores are kept."""

    score: Array
    information: Array
    variance: Array | pd.DataFrame  # or the sum of each cluster's scores

    @classmethod
    def merged(cls, parts: Sequence["PartSums"]) -> "PartSums":
        """Of all the parts' rows."""
        scores, informations, variances = zip(*parts, strict=True)
        if isinstance(variances[0], pd.DataFrame):
            variance = pd.concat(variances).groupby(level=0, sort=False).sum()
        else:
            variance = added(variances)
        return cls(added(scores), added(informations), variance)

    def finished(self) -> Sums:
        """The sums, once these are all the rows."""
        if not isinstance(self.variance, pd.DataFrame):
            return Sums(*self)
        by_cluster = self.variance.to_numpy()
        return Sums(self.score, self.information, by_cluster.T @ by_cluster)


class Verdict(NamedTuple):
    """What some more columns would do."""

    p_value: float  # which allows for the sizes that were tried, and not yet for other candidates
    plain_p_value: float  # by the model's variance alone, which may be too small
    drop: float  # in the deviance of these rows, to second order
    gains: Array  # the part of that drop that new rows would share, for each size over the last
    coef: Array  # columns by linear predictors, shrunk as a penalty would shrink them

    @property
    def gain(self) -> float:
        """The expected fall in deviance, for as many new rows."""
        return float(self.gains.sum())


def verdict(by_predictor: Sequence[Sums], sizes: Sequence[int], noise: Noise) -> Verdict:
    """Test the first few columns, for each of some ``sizes``: a smooth effect needs only a few."""
    found = [_verdict(sums, sizes, noise) for sums in by_predictor]
    p_values, plain, drops, gains, coef = zip(*found, strict=True)
    share = class_share(len(found))
    return Verdict(
        min(p_values) * len(found),
        min(plain) * len(found),
        share * sum(drops),
        share * added(gains),
        np.hstack(coef),
    )


def class_share(predictors: int) -> float:
    """Each of K classes is tested against the rest, but only K - 1 of them are free to move."""
    return 1.0 if predictors == 1 else 1 - 1 / predictors


def _verdict(sums: Sums, sizes: Sequence[int], noise: Noise) -> Verdict:
    width = len(sums.score)
    directions = np.zeros((width, 0))  # orthonormal in the information
    p_values, gains, coef, drop = [], np.zeros(len(sizes)), np.zeros(width), 0.0
    for at, (start, end) in enumerate(zip([0, *sizes[:-1]], sizes, strict=True)):
        more = np.eye(width)[:, start:end] - directions @ (
            directions.T @ sums.information[:, start:end]
        )
        lengths, mixes = np.linalg.eigh(more.T @ sums.information @ more)
        more = more @ mixes[:, lengths > _ALIASED] / np.sqrt(lengths[lengths > _ALIASED])
        if not more.size:
            continue
        directions = np.hstack([directions, more])
        p_values.append(_p_values(sums.combined(directions), noise))

        # James and Stein's shrinkage: a drop of d, with c expected by chance, is worth (d - c)² / d.
        step = sums.score @ more
        own_drop, chance = step @ step, np.sum(more * (sums.variance @ more))
        drop += own_drop
        if own_drop > chance:
            kept = 1 - chance / own_drop
            gains[at] = own_drop * kept**2
            coef += kept * more @ step
    p_value, plain = np.min(p_values, axis=0) * len(p_values) if p_values else (1.0, 1.0)
    return Verdict(float(p_value), float(plain), drop, gains, coef[:, None])


def _p_values(sums: Sums, noise: Noise) -> Array:
    """The robust and the plain one, for columns that are orthonormal in the information.

    In each direction, the robust variance is the greater of the model's and the rows' own. The
    model's is too small under unequal spread, or for one rare event; the rows' is where none happened.
    """
    df = len(sums.score)
    if noise.units < df + 1:
        return np.ones(2)
    variances, axes = np.linalg.eigh(sums.variance)
    squares = (sums.score @ axes) ** 2
    robust = np.sum(squares / np.maximum(variances, noise.dispersion))
    chi_squares = np.array([robust, squares.sum() / noise.dispersion])
    # The variance is estimated too, which makes this the F or Hotelling's test.
    shares = chi_squares / (noise.units + (chi_squares if noise.is_after_fit else 0))
    return special.betaincc(
        df / 2, (noise.units - df) / 2, shares.clip(max=1 - np.finfo(float).eps)
    )
