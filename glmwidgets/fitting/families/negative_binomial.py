"""Counts that are more spread out than Poisson's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.base import Family, is_fractional, y_log_ratio

MAX_THETA = 1e7  # as good as Poisson


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """The variance is ``mu + mu ** 2 / theta``. A theta of NaN is still to be estimated."""

    theta: float = np.nan
    name = "negative_binomial"
    estimates_dispersion = False

    @property
    def parameters(self) -> dict[str, float]:
        return {"theta": self.theta}

    @property
    def deviance_name(self) -> str:
        return f"negative_binomial {self.theta:.3g}"

    @property
    def ratio_name(self) -> str | None:
        return "rate ratio" if self.link_name == "log" else None

    def fractions(self, y: Array, weights: Array) -> Array:
        return is_fractional(y)

    def fraction_note(self, has_proportions: bool) -> str:
        return (
            "The target is not a whole number, but the negative binomial family takes it for a "
            "count. Use family='tweedie' or, for a rate, the count with exposure."
        )

    @property
    def starts_well_at_the_mean(self) -> bool:
        return self.is_unbounded

    def variance(self, mu: Array) -> Array:
        return mu + mu * mu / self.theta

    def variance_slope(self, mu: Array) -> Array:
        return 1 + 2 * mu / self.theta

    def deviances(self, y: Array, mu: Array) -> Array:
        return 2 * (y_log_ratio(y, mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta)))

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        ways = -np.log(y + self.theta) - special.betaln(y + 1, self.theta)
        odds = special.xlogy(y, mu / (mu + self.theta))
        return weights @ (ways + odds - self.theta * np.log1p(mu / self.theta))

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return stats.nbinom(self.theta, self.theta / (self.theta + mu))


def lacks_theta(family: Family) -> bool:
    """Whether this is a negative binomial whose theta the fit must find."""
    return isinstance(family, NegativeBinomial) and bool(np.isnan(family.theta))
