"""Classes in order: a cumulative link model, as R's ``ordinal::clm`` has it.

``P(y <= k) = F(threshold_k - score)``. There is a linear predictor for each threshold, which is the
score less that threshold, so all of them have the same coefficients but for the intercept.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.split import target_name
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError, listing
from glmwidgets.fitting.families import tails
from glmwidgets.fitting.families.base import EPSILON
from glmwidgets.fitting.families.binomial import Binomial
from glmwidgets.fitting.families.multinomial import Multinomial


class Between(NamedTuple):
    """The probability of falling between two bounds, and the density at each as a share of it."""

    log_probability: Array
    upper_density: Array
    lower_density: Array


@dataclass(frozen=True)
class Ordinal(Multinomial):
    """The target is each row's position among the classes, the lowest first."""

    name = "ordinal"
    links = tails.LINKS
    takes_offset = True
    needs_intercept = True  # which the thresholds take the place of
    separated_outcome = "every row is in the lowest class, or every row in the highest"

    def check_classes(self, y: pd.Series, classes: list[Any]) -> None:
        if isinstance(y.dtype, pd.CategoricalDtype) and y.dtype.ordered:
            return
        if not all(isinstance(label, Real) and label % 1 == 0 for label in classes):
            raise DataError(
                f"An ordinal target is integers or an ordered category, but {target_name(y)!r} has "
                f"{listing(classes, 4)}. Give their order, the lowest first, with "
                "pd.Categorical(values, categories=[...], ordered=True)."
            )
        if classes != sorted(classes):
            raise DataError(
                f"The target {target_name(y)!r} is a category of numbers that are out of order. "
                "Make it integers, or an ordered category."
            )

    def bounds(self, y: Array, scores: Array) -> tuple[Array, Array]:
        """The thresholds above and below each row's class, less its score; infinite at the ends."""
        padded = np.pad(-scores, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        rows = np.arange(len(y))
        return padded[rows, y + 1], padded[rows, y]

    @np.errstate(all="ignore")
    def between(self, upper: Array, lower: Array) -> Between:
        """``F(upper) - F(lower)``, from whichever tail keeps its digits. NaN if they have crossed."""
        has_upper, has_lower = np.isfinite(upper), np.isfinite(lower)
        top = tails.at(self.link_name, np.where(has_upper, upper, 0))
        bottom = tails.at(self.link_name, np.where(has_lower, lower, 0))
        below_top = np.where(has_upper, top.log_win, 0)
        above_top = np.where(has_upper, top.log_loss, -np.inf)
        below_bottom = np.where(has_lower, bottom.log_win, -np.inf)
        above_bottom = np.where(has_lower, bottom.log_loss, 0)
        log_probability = np.where(
            (lower > 0) | ~has_upper,
            above_bottom + np.log(-np.expm1(above_top - above_bottom)),
            below_top + np.log(-np.expm1(below_bottom - below_top)),
        )
        return Between(
            log_probability,
            np.where(has_upper, top.win_slope * np.exp(below_top - log_probability), 0),
            np.where(has_lower, bottom.loss_slope * np.exp(above_bottom - log_probability), 0),
        )

    def predict(self, scores: Array) -> Array:
        return np.exp(self.log_probabilities(scores))

    def log_probabilities(self, scores: Array) -> Array:
        """Rows by classes."""
        classes = (np.full(len(scores), k) for k in range(scores.shape[1] + 1))
        logs = [self.between(*self.bounds(y, scores)).log_probability for y in classes]
        return np.array(logs).T

    def row_deviances(self, y: Array, scores: Array) -> Array:
        return -2 * self.between(*self.bounds(y, scores)).log_probability

    def row_scores(self, y: Array, scores: Array) -> Array:
        _, upper_density, lower_density = self.between(*self.bounds(y, scores))
        padded, rows = np.zeros((len(y), scores.shape[1] + 2)), np.arange(len(y))
        padded[rows, y + 1], padded[rows, y] = -upper_density, lower_density
        return padded[:, 1:-1]

    @property
    def curvature_decay(self) -> float:
        return 2 * Binomial(self.link_name).curvature_decay

    def bound_limits(self, share: float = EPSILON) -> tuple[float, float]:
        """How far up an upper bound, and how far down a lower one, leaves only ``share`` beyond it."""
        return self.link.forward(1 - share), -self.link.forward(share)
