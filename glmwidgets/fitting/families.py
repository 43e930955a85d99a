"""Links and response distributions, with R's definitions of deviance and likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from glmwidgets.data.split import target_name
from glmwidgets.data.table import Array, Table, as_numbers
from glmwidgets.errors import DataError, SettingError, choose, listing
from glmwidgets.fitting import tails

_EPS, _TINY = np.finfo(float).eps, np.finfo(float).tiny
_LEAST_LOG_MEAN = -230.0  # of 1e-100, whose powers are still finite


@dataclass(frozen=True)
class Link:
    """``forward`` takes a mean to the link scale. ``slope(eta, mu)`` is d mu / d eta, and
    ``bend(eta, mu)`` is the second derivative over the first.
    """

    name: str
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any, Any], Any]
    bend: Callable[[Any, Any], Any]


LINKS = {
    link.name: link
    for link in [
        Link(
            "identity",
            lambda mu: mu,
            lambda eta: eta,
            lambda eta, mu: np.ones_like(eta),
            lambda eta, mu: 0,
        ),
        Link("log", np.log, np.exp, lambda eta, mu: mu, lambda eta, mu: 1),
        Link(
            "logit",
            special.logit,
            lambda eta: 1 / (1 + np.exp(-eta)),
            lambda eta, mu: mu * (1 - mu),
            lambda eta, mu: 1 - 2 * mu,
        ),
        Link(
            "probit",
            special.ndtri,
            special.ndtr,
            lambda eta, mu: _normal_density(eta),
            lambda eta, mu: -eta,
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: -np.expm1(-np.exp(eta)),
            lambda eta, mu: np.exp(eta - np.exp(eta)),
            lambda eta, mu: 1 - np.exp(np.minimum(eta, 300)),
        ),
        Link(
            "inverse",
            lambda mu: 1 / mu,
            lambda eta: 1 / eta,
            lambda eta, mu: -(mu**2),
            lambda eta, mu: -2 * mu,
        ),
        Link(
            "inverse_squared",
            lambda mu: mu**-2,
            lambda eta: eta**-0.5,
            lambda eta, mu: -(mu**3) / 2,
            lambda eta, mu: -1.5 * mu**2,
        ),
        Link("sqrt", np.sqrt, np.square, lambda eta, mu: 2 * eta, lambda eta, mu: 1 / eta),
    ]
}


def _normal_density(z: Array) -> Array:
    return np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)


_POSITIVE = ["log", "identity", "inverse", "inverse_squared", "sqrt"]
# Each family's links, the default first.
FAMILY_LINKS = {
    "gaussian": ["identity", "log", "inverse", "inverse_squared", "sqrt"],
    "binomial": ["logit", "probit", "cloglog", "log", "identity"],
    "poisson": _POSITIVE,
    "quasipoisson": _POSITIVE,
    "gamma": _POSITIVE,
    "inverse_gaussian": _POSITIVE,
    "tweedie": _POSITIVE,
    "negative_binomial": _POSITIVE,
    "multinomial": ["logit"],
    "huber": ["identity"],
}
# The families whose variance is a power of the mean.
_POWERS = {
    "gaussian": 0, "huber": 0, "poisson": 1, "quasipoisson": 1, "gamma": 2, "inverse_gaussian": 3,
}  # fmt: skip
_CANONICAL: dict[float | None, str] = {0: "identity", 1: "log"}


@dataclass(frozen=True)
class Family:
    """A response distribution with its link.

    The variance is ``mu ** power``, or ``mu + mu ** 2 / theta`` for the negative binomial.
    """

    name: str
    link_name: str
    power: float | None = None
    theta: float | None = None

    @property
    def link(self) -> Link:
        """The link's functions."""
        return LINKS[self.link_name]

    @property
    def is_linear(self) -> bool:
        """Whether the fit is least squares."""
        return self.power == 0 and self.link_name == "identity"

    @property
    def is_unbounded(self) -> bool:
        """Whether every value of the linear predictor gives a valid mean."""
        if self.link_name == "log":
            return self.name != "binomial"
        return self.is_linear or self.link_name in tails.LINKS

    @property
    def has_log_scale(self) -> bool:
        """Whether the linear predictor has no units, and a mean of 0 is infinitely far along it."""
        return self.link_name == "log" or self.link_name in tails.LINKS

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information is the expected one."""
        return self.link_name in ("logit", _CANONICAL.get(self.power))

    @property
    def curvature_decay(self) -> float:
        """On a log scale, how fast the logarithm of a row's curvature can change with eta."""
        if self.link_name == "logit":
            return 2 if self.name == "multinomial" else 1
        if self.link_name == "log" and self.name != "binomial":
            return 1 if self.power is None else max(abs(2 - self.power), 1)
        return 10  # without bound in the far tails, where a row no longer counts

    @property
    def can_separate(self) -> bool:
        """Whether the target can sit where the link is infinite."""
        return self.has_log_scale and (self.power or 0) < 2

    def outcome_sides(self, y: Array) -> Array:
        """-1 or 1 where a row's fit improves without end as eta falls or rises, and otherwise 0."""
        at_top = (y >= 1) & (self.link_name in tails.LINKS)
        return at_top * 1.0 - (y <= 0)

    @property
    def limits(self) -> tuple[float, float]:
        """The linear predictors beyond which the lowest and the highest outcome fit to rounding."""
        if self.link_name == "log":
            return max(np.log(_EPS) / min(2 - (self.power or 1), 1), _LEAST_LOG_MEAN), np.inf
        return self.link.forward(_EPS), self.link.forward(1 - _EPS)

    @property
    def mean_range(self) -> tuple[float, float]:
        """The least and the greatest mean."""
        if self.power == 0:
            return -np.inf, np.inf
        return 0, 1 if self.name in ("binomial", "multinomial") else np.inf

    def touches_edge(self, eta: Array) -> bool:
        """Whether a row's mean is at a bound that the link does not keep it from."""
        if self.name == "binomial":
            return bool(
                self.link.inverse(eta).max() > 1 - 1e-6
                or (self.link_name == "identity" and eta.min() < 1e-6)
            )
        return any(x.min() < 1e-6 * x.mean() for x in np.abs([eta, self.link.inverse(eta)]))

    @property
    def estimates_dispersion(self) -> bool:
        """Whether tests are t and F, rather than z and chi-square."""
        return self.name not in ("binomial", "poisson", "negative_binomial", "multinomial")

    def variance(self, mu: Array) -> Array:
        """The variance at a mean, up to the dispersion."""
        if self.theta is not None:
            return mu + mu * mu / self.theta
        return mu * (1 - mu) if self.power is None else mu**self.power

    @np.errstate(all="ignore")
    def predict(self, scores: Array) -> Array:
        """The mean response or, from one score per class, each class's probability."""
        shares = scores.shape[1] > 1 and self.link_name == "logit"
        return special.softmax(scores, axis=1) if shares else self.link.inverse(scores)

    @np.errstate(all="ignore")
    def mean(self, eta: Array) -> Array:
        """The mean for fitting: NaN where the family cannot have it, and never exactly 0 or 1."""
        mu = self.link.inverse(eta)
        if self.link_name in tails.LINKS:
            return np.clip(mu, _EPS, 1 - _EPS)
        if self.power == 0 and self.link_name != "sqrt":
            return mu
        if self.link_name == "log" and self.name != "binomial":
            return np.maximum(mu, np.exp(_LEAST_LOG_MEAN))
        valid = (eta > 0) if self.link_name == "sqrt" else (mu > 0)
        return np.where(valid & (mu < 1) if self.name == "binomial" else valid, mu, np.nan)

    def working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        """Each row's score, d loglik / d eta, and its expected information."""
        score, curvature = self._working(y, eta, mu)
        if self.link_name in tails.LINKS and (far := tails.far_rows(mu)) is not None:
            score[far], curvature[far] = tails.working(self.link_name, y[far], eta[far])
        return score, curvature

    def _working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        if self.is_canonical:
            return y - mu, self.variance(mu)
        if self.link_name == "log" and self.power is not None:  # exp is far cheaper than a power
            gain = np.exp((1 - self.power) * np.maximum(eta, _LEAST_LOG_MEAN))
            return (y - mu) * gain, mu * gain
        slope = self.link.slope(eta, mu)
        gain = slope / self.variance(mu)
        return (y - mu) * gain, slope * gain

    def observed_curvature(self, y: Array, eta: Array, mu: Array) -> Array:
        """Minus the slope of each row's score, which can be negative."""
        bend = self.link.bend(eta, mu)
        if self.link_name in tails.LINKS:
            return tails.observed_curvature(self.link_name, y, eta, bend)
        if self.theta is not None:
            variance_slope = 1 + 2 * mu / self.theta
        else:
            variance_slope = (
                1 - 2 * mu if self.power is None else self.power * mu ** (self.power - 1)
            )
        score, expected = self.working(y, eta, mu)
        slope = self.link.slope(eta, mu)
        return expected - score * (bend - slope * variance_slope / self.variance(mu))

    def deviances_at(self, y: Array, eta: Array, mu: Array) -> Array:
        """`deviances`, exact also for the rows whose `mean` is held away from its bound."""
        result = self.deviances(y, mu)
        if self.link_name in tails.LINKS and (far := tails.far_rows(mu)) is not None:
            result[far] = tails.deviances(self.link_name, y[far], eta[far])
        elif self.link_name == "log" and eta.min() < _LEAST_LOG_MEAN:
            result += 2 * self.working(y, eta, mu)[0] * np.maximum(_LEAST_LOG_MEAN - eta, 0)
        return result

    def deviances(self, y: Array, mu: Array) -> Array:
        """Each row's deviance."""
        power, theta = self.power, self.theta
        if theta is not None:
            return 2 * (_y_log(y, mu) - (y + theta) * np.log1p((y - mu) / (mu + theta)))
        if power is None:
            return 2 * (_y_log(y, mu) + _y_log(1 - y, 1 - mu))
        if power == 0:
            return (y - mu) ** 2
        if power == 1:
            return 2 * (_y_log(y, mu) - y + mu)
        ratio = y / mu
        if power == 2:
            return 2 * (ratio - 1 - np.log(ratio))
        a, b = 1 - power, 2 - power
        return 2 * (y**b / (a * b) + mu**b * (1 / b - ratio / a))

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        """The log-likelihood behind R's AIC, or NaN where R has none."""
        if self.name in ("gaussian", "transformed"):
            return (np.log(weights).sum() - len(y) * (np.log(2 * np.pi * dispersion) + 1)) / 2
        if self.name == "inverse_gaussian":
            return -weights @ (1 + np.log(2 * np.pi * dispersion) + 3 * np.log(y)) / 2
        if self.name == "gamma":
            return weights @ stats.gamma.logpdf(y, 1 / dispersion, scale=mu * dispersion)
        if self.name == "binomial":
            wins, losses = weights * y, weights * (1 - y)
            ways = -np.log1p(weights) - special.betaln(wins + 1, losses + 1)
            return (ways + special.xlogy(wins, mu) + special.xlog1py(losses, -mu)).sum()
        if self.name == "poisson":
            return weights @ (special.xlogy(y, mu) - mu - special.gammaln(y + 1))
        if self.theta is not None:
            ways = -np.log(y + self.theta) - special.betaln(y + 1, self.theta)
            odds = special.xlogy(y, mu / (mu + self.theta))
            return weights @ (ways + odds - self.theta * np.log1p(mu / self.theta))
        return np.nan

    def response(self, y: pd.Series, table: Table) -> Array:
        """The target as numbers, or an error that names the rows outside the family's range."""
        values = as_numbers(y, f"The target {target_name(y)!r}")
        if self.power == 0:
            return values
        if self.name == "binomial":
            wrong, allowed = (values < 0) | (values > 1), "between 0 and 1"
            fix = "Give successes / trials as the target, with the trials as weights."
        elif self.power is not None and self.power >= 2:
            wrong, allowed = values <= 0, "above 0"
            fix = "Drop those rows or, if zeros are real, use family='tweedie' with power=1.5."
        else:
            wrong, allowed, fix = values < 0, "0 or more", "Drop those rows, or change the family."
        if wrong.any():
            raise DataError(
                f"The {self.name} family needs a target {allowed}, but {target_name(y)!r} is "
                f"{listing(pd.unique(values[wrong]), 3)} in {table.describe(wrong)}. {fix}"
            )
        return values


def _y_log(y: Array, mu: Array) -> Array:
    """y * log(y / mu), which is 0 at y = 0."""
    return y * np.log(y / mu + _TINY)


def as_family(family: Any, link: str | None = None, power: float | None = None) -> Family:
    """A family from its name or a statsmodels family object.

    A negative binomial given by name has no ``theta`` yet: the fit estimates it.
    """
    theta = None
    if not isinstance(family, str) and hasattr(family, "link"):
        if power is not None and power != getattr(family, "var_power", power):
            raise SettingError(f"power={power!r} contradicts the family's own. Leave it out.")
        power, alpha = getattr(family, "var_power", power), getattr(family, "alpha", None)
        theta = None if alpha is None else 1 / alpha
        family, link = _snake_case(family), link or _statsmodels_link(family.link)
    choose("family", family, FAMILY_LINKS)
    link = FAMILY_LINKS[family][0] if link is None else link
    choose(f"link for the {family} family", link, FAMILY_LINKS[family])
    if family != "tweedie" and power is not None:
        raise SettingError(f"power applies only to family='tweedie', not {family!r}.")
    if family == "tweedie":
        power = 1.5 if power is None else power
        if not isinstance(power, Real) or not (power == 0 or 1 <= power < np.inf):
            raise SettingError(f"The Tweedie power must be 0, or 1 or more; got {power!r}.")
    return Family(family, link, _POWERS.get(family, power), theta)


def _snake_case(thing: Any) -> str:
    letters = type(thing).__name__
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in letters).lstrip("_")


def _statsmodels_link(link: Any) -> str:
    powers = {1: "identity", -1: "inverse", -2: "inverse_squared", 0.5: "sqrt"}
    return powers.get(getattr(link, "power", 0), type(link).__name__.lower())
