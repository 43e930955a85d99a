"""Two classes, or a share of some trials."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special, stats

from glmwidgets.data.table import Array
from glmwidgets.fitting.families import tails
from glmwidgets.fitting.families.base import (
    AT_THE_EDGE,
    EPSILON,
    Family,
    is_fractional,
    y_log_ratio,
)

_FAST_DECAY = 10  # it has no bound in the far tails, but a row there no longer counts


@dataclass(frozen=True)
class Binomial(Family):
    """The target is a share of successes, and the weights are the trials."""

    name = "binomial"
    links: ClassVar[tuple[str, ...]] = ("logit", "probit", "cloglog", "log", "identity")
    estimates_dispersion = False
    deviance_rounding = 1e-14  # since a proportion's deviance is a difference of logarithms
    takes_firth = True
    most_classes: ClassVar[float] = 2
    separated_outcome = "every row has the same outcome"

    @property
    def ratio_name(self) -> str | None:
        return {"logit": "odds ratio", "log": "risk ratio"}.get(self.link_name)

    def fractions(self, y: Array, weights: Array) -> Array:
        return is_fractional(weights * y)

    def fraction_note(self, has_proportions: bool) -> str:
        if has_proportions:
            return (
                "The target times the weights is not a whole number of successes, so the standard "
                "errors rest on a wrong number of trials. Pass each row's trials as the weights, "
                "or use family='quasibinomial'."
            )
        return (
            f"The weights are not whole numbers, but the {self.name} family counts each as that "
            "many rows, so the standard errors depend on their scale. They are not survey errors."
        )

    def overdispersion_advice(self, has_proportions: bool) -> str | None:
        return "Try family='quasibinomial'." if has_proportions else None

    @property
    def mean_range(self) -> tuple[float, float]:
        return 0, 1

    def outside_range(self, y: Array) -> tuple[Array, str, str]:
        fix = "Give successes / trials as the target, with the trials as weights."
        return (y < 0) | (y > 1), "between 0 and 1", fix

    @np.errstate(all="ignore")
    def mean(self, eta: Array) -> Array:
        mu = self.link.inverse(eta)
        if self.is_unbounded:
            return np.clip(mu, EPSILON, 1 - EPSILON)
        return np.where(mu < 1, super().mean(eta), np.nan)

    @property
    def is_unbounded(self) -> bool:
        return self.link_name in tails.LINKS

    def touches_edge(self, eta: Array) -> bool:
        mu = self.link.inverse(eta)
        at_zero = self.link_name == "identity" and mu.min() < AT_THE_EDGE
        return bool(at_zero or mu.max() > 1 - AT_THE_EDGE)

    def moved_inside(self, y: Array, move: float) -> Array:
        return np.clip(y, 0 if self.link_name == "log" else move, 1 - move)

    @property
    def is_canonical(self) -> bool:
        return self.link_name == "logit"

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def variance_slope(self, mu: Array) -> Array:
        return 1 - 2 * mu

    def deviances(self, y: Array, mu: Array) -> Array:
        return 2 * (y_log_ratio(y, mu) + y_log_ratio(1 - y, 1 - mu))

    def deviances_at(self, y: Array, eta: Array, mu: Array) -> Array:
        result = super().deviances_at(y, eta, mu)
        if self.is_unbounded and (far := tails.far_rows(mu)) is not None:
            result[far] = tails.deviances(self.link_name, y[far], eta[far])
        return result

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        return self.log_likelihoods(y, mu, weights).sum()

    @staticmethod
    def log_likelihoods(y: Array, mu: Array, trials: Array) -> Array:
        """Each row's."""
        wins, losses = trials * y, trials * (1 - y)
        ways = -np.log1p(trials) - special.betaln(wins + 1, losses + 1)
        return ways + special.xlogy(wins, mu) + special.xlog1py(losses, -mu)

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return stats.bernoulli(mu)

    def working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        score, curvature = super().working(y, eta, mu)
        if self.is_unbounded and (far := tails.far_rows(mu)) is not None:
            score[far], curvature[far] = tails.working(self.link_name, y[far], eta[far])
        return score, curvature

    def observed_curvature(self, y: Array, eta: Array, mu: Array) -> Array:
        if not self.is_unbounded:
            return super().observed_curvature(y, eta, mu)
        return tails.observed_curvature(self.link_name, y, eta, self.link.bend(eta, mu))

    @property
    def starts_well_at_the_mean(self) -> bool:
        return self.is_unbounded

    def first_means(self, y: Array, weights: Array, typical: float) -> Array:
        return (weights * y + 0.5) / (weights + 1)

    def null_mean(self, mean: float) -> float:
        return mean if 0 < mean < 1 else 0.5

    @property
    def has_log_scale(self) -> bool:
        return self.link_name != "identity"

    @property
    def curvature_decay(self) -> float:
        return 1 if self.is_canonical else _FAST_DECAY

    def outcome_sides(self, y: Array) -> Array:
        return super().outcome_sides(y) + ((y >= 1) & self.is_unbounded)

    @property
    def limits(self) -> tuple[float, float]:
        return self.link.forward(EPSILON), self.link.forward(1 - EPSILON)


@dataclass(frozen=True)
class QuasiBinomial(Binomial):
    """Binomial's coefficients, with a dispersion estimated from the residuals."""

    name = "quasibinomial"
    estimates_dispersion = True
    takes_firth = False

    @property
    def deviance_name(self) -> str:
        return Binomial.name

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        return np.nan

    def distribution(self, mu: Any, dispersion: float) -> Any:
        return None
