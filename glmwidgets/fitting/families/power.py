"""The families whose variance is a power of the mean."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special, stats

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.base import LEAST_LOG_MEAN, Family, is_fractional, y_log_ratio

_CANONICAL_LINKS = {0.0: "identity", 1.0: "log"}
_SAME_DEVIANCE = {0.0: "gaussian", 1.0: "poisson", 2.0: "gamma", 3.0: "inverse_gaussian"}


@dataclass(frozen=True)
class PowerVariance(Family):
    """The variance is ``mu ** power``."""

    power: float

    @property
    def ratio_name(self) -> str | None:
        if self.link_name != "log":
            return None
        return "rate ratio" if self.power == 1 else "ratio"

    @property
    def mean_range(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.power == 0 else super().mean_range

    def outside_range(self, y: Array) -> tuple[Array, str, str]:
        if self.power == 0:
            return np.zeros(len(y), bool), "", ""
        if self.power < 2:
            return super().outside_range(y)
        fix = "Drop those rows or, if zeros are real, use family='tweedie' with power=1.5."
        return y <= 0, "above 0", fix

    def mean(self, eta: Array) -> Array:
        if self.power == 0 and self.link_name != "sqrt":
            return self.predict(eta)
        return super().mean(eta)

    @property
    def is_unbounded(self) -> bool:
        return self.is_linear or super().is_unbounded

    @property
    def is_squared_error(self) -> bool:
        return self.power == 0

    @property
    def is_canonical(self) -> bool:
        return self.link_name == _CANONICAL_LINKS.get(self.power)

    @property
    def starts_well_at_the_mean(self) -> bool:
        return self.is_canonical

    @property
    def variance_power(self) -> float:
        return self.power

    def variance(self, mu: Array) -> Array:
        return mu**self.power

    def variance_slope(self, mu: Array) -> Array:
        return self.power * mu ** (self.power - 1)

    def pearson_residuals(self, y: Array, mu: Array) -> Array:
        return (y - mu) / mu ** (self.power / 2)  # the variance of an outlier can overflow

    def deviances(self, y: Array, mu: Array) -> Array:
        if self.power == 0:
            return (y - mu) ** 2
        if self.power == 1:
            return 2 * (y_log_ratio(y, mu) - y + mu)
        ratio = y / mu
        if self.power == 2:
            return 2 * (ratio - 1 - np.log(ratio))
        a, b = 1 - self.power, 2 - self.power
        return 2 * (y**b / (a * b) + mu**b * (1 / b - ratio / a))

    def working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        if self.is_canonical or self.link_name != "log":
            return super().working(y, eta, mu)
        # An exponential is far cheaper than a power.
        factor = np.exp((1 - self.power) * np.maximum(eta, LEAST_LOG_MEAN))
        return (y - mu) * factor, mu * factor

    def observed_curvature(self, y: Array, eta: Array, mu: Array) -> Array:
        if self.link_name != "log":
            return super().observed_curvature(y, eta, mu)
        score, expected = self.working(y, eta, mu)  # the variance of an outlier can overflow
        return expected - score * (1 - self.power)


@dataclass(frozen=True)
class Gaussian(PowerVariance):
    """Any number, with the same variance everywhere."""

    power: float = 0
    name = "gaussian"
    links = ("identity", "log", "inverse", "inverse_squared", "sqrt")

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        return (np.log(weights).sum() - len(y) * (np.log(2 * np.pi * dispersion) + 1)) / 2

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return stats.norm(mu, np.sqrt(dispersion))


@dataclass(frozen=True)
class QuasiPoisson(PowerVariance):
    """Poisson's coefficients, with a dispersion estimated from the residuals."""

    power: float = 1
    name = "quasipoisson"

    @property
    def deviance_name(self) -> str:
        return "poisson"


@dataclass(frozen=True)
class Poisson(PowerVariance):
    """Counts."""

    power: float = 1
    name = "poisson"
    takes_firth = True
    estimates_dispersion = False

    def fractions(self, y: Array, weights: Array) -> Array:
        return is_fractional(y) & is_fractional(weights * y)  # a rate times its exposure counts

    def fraction_note(self, has_proportions: bool) -> str:
        return (
            "The target is not a whole number, but the poisson family takes it for a count, so "
            "the standard errors depend on its units. Use family='quasipoisson' or, for a rate, "
            "the count with exposure."
        )

    def overdispersion_advice(self, has_proportions: bool) -> str | None:
        return "Try family='quasipoisson' or 'negative_binomial'."

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        return weights @ (special.xlogy(y, mu) - mu - special.gammaln(y + 1))

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return stats.poisson(mu)


@dataclass(frozen=True)
class Gamma(PowerVariance):
    """Positive amounts, whose standard deviation grows with the mean."""

    power: float = 2
    name = "gamma"

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        return weights @ self.distribution(mu, dispersion).logpdf(y)

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return stats.gamma(1 / dispersion, scale=mu * dispersion)


@dataclass(frozen=True)
class InverseGaussian(PowerVariance):
    """Positive amounts with a long tail."""

    power: float = 3
    name = "inverse_gaussian"

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        return -weights @ (1 + np.log(2 * np.pi * dispersion) + 3 * np.log(y)) / 2

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return stats.invgauss(mu * dispersion, scale=1 / dispersion)


@dataclass(frozen=True)
class Tweedie(PowerVariance):
    """Any power. Between 1 and 2, it suits amounts that are often exactly zero."""

    # Whether the fit estimates the power. Until it has, ``power`` is where the search starts.
    is_estimated: bool = field(default=False, compare=False)
    name = "tweedie"

    @property
    def description(self) -> str:
        if not self.is_estimated:
            return super().description
        return f"{super().description}, estimated power {self.power:g}"

    @property
    def parameters(self) -> dict[str, float]:
        return {"power": self.power}

    @property
    def deviance_name(self) -> str:
        return _SAME_DEVIANCE.get(self.power, f"tweedie {self.power:g}")
