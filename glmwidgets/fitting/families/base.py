"""What every family has, and what follows from its link and variance alone."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glmwidgets.data.split import target_name
from glmwidgets.data.table import Array, Table, as_numbers
from glmwidgets.errors import DataError, listing
from glmwidgets.fitting.families.links import LINKS, Link

EPSILON = np.finfo(float).eps
LEAST_LOG_MEAN = -230.0  # of 1e-100, whose powers are still finite
AT_THE_EDGE = 1e-6  # how near its bound a mean must be to count as on it
_WHOLE = 0.001  # how near a whole number a count must be, as in R


@dataclass(frozen=True)
class Family:
    """A response distribution with its link. The defaults suit one whose means are positive.

    Throughout, ``eta`` is the linear predictor and ``mu`` the mean.
    """

    link_name: str

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]] = ("log", "identity", "inverse", "inverse_squared", "sqrt")
    estimates_dispersion: ClassVar[bool] = True  # so that tests are t and F, not z and chi-square
    deviance_rounding = 0.0  # what a row of weight 1 may have of deviance though it fits exactly
    needs_classes: ClassVar[bool] = False  # whether the target is always a label
    most_classes: ClassVar[float] = 0  # that the target may have instead of being a number
    weights_are_frequencies: ClassVar[bool] = False
    takes_offset: ClassVar[bool] = True
    takes_firth: ClassVar[bool] = False  # whether Firth's bias reduction is offered
    needs_intercept: ClassVar[bool] = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "name" in state:  # format 1 had one class for all the families, and Huber among them
            kinds = {kind.name: kind for kind in _named_subclasses(Family)}
            object.__setattr__(self, "__class__", kinds.get(state["name"], kinds["gaussian"]))
        vars(self).update(
            {field.name: state.get(field.name, field.default) for field in fields(self)}
        )

    @property
    def link(self) -> Link:
        """The link's functions."""
        return LINKS[self.link_name]

    # Wording

    separated_outcome: ClassVar[str] = "every row has a target of zero"

    @property
    def title(self) -> str:
        """The name at the start of a sentence."""
        return self.name.replace("_", " ").capitalize().replace("gaussian", "Gaussian")

    @property
    def parameters(self) -> dict[str, float]:
        """What sets this member of the family apart, for a summary."""
        return {}

    @property
    def description(self) -> str:
        """The family and its link, in a few words."""
        return f"{self.title}, {self.link_name.replace('_', ' ')} link"

    @property
    def deviance_name(self) -> str:
        """The same for two families exactly if their deviances can be compared."""
        return self.name

    @property
    def ratio_name(self) -> str | None:
        """What ``exp(coefficient)`` is called, if it means anything."""
        return "ratio" if self.link_name == "log" else None

    def fractions(self, y: Array, weights: Array) -> Array:
        """Which rows amount to no whole count, in a family that needs one."""
        return np.zeros(len(y), bool)

    def fraction_note(self, has_proportions: bool) -> str:
        """What `fractions` do to the standard errors, and what to do instead."""
        raise NotImplementedError

    def overdispersion_advice(self, has_proportions: bool) -> str | None:
        """What to do about too much variance; None if that cannot be told from the residuals."""
        return None

    # Range

    @property
    def mean_range(self) -> tuple[float, float]:
        """The least and the greatest mean."""
        return 0, np.inf

    def outside_range(self, y: Array) -> tuple[Array, str, str]:
        """Which targets the family cannot have, what it can have, and what to do about them."""
        return y < 0, "0 or more", "Drop those rows, or change the family."

    def check_classes(self, y: pd.Series, classes: list[Any]) -> None:
        """Refuse a target of labels that the family cannot model."""

    def response(self, y: pd.Series, table: Table) -> Array:
        """The target as numbers, or an error that names the rows outside the family's range."""
        values = as_numbers(y, f"The target {target_name(y)!r}")
        wrong, allowed, fix = self.outside_range(values)
        if wrong.any():
            raise DataError(
                f"The {self.name} family needs a target {allowed}, but {target_name(y)!r} is "
                f"{listing(pd.unique(values[wrong]), 3)} in {table.describe(wrong)}. {fix}"
            )
        return values

    @np.errstate(all="ignore")
    def predict(self, scores: Array) -> Array:
        """The mean response or, from several scores, each class's probability."""
        return self.link.inverse(scores)

    @np.errstate(all="ignore")
    def mean(self, eta: Array) -> Array:
        """The mean for fitting: NaN where the family cannot have it, and never exactly on a bound."""
        mu = self.link.inverse(eta)
        if self.link_name == "log":
            return np.maximum(mu, np.exp(LEAST_LOG_MEAN))
        return np.where((eta > 0) & (mu > 0), mu, np.nan)

    @property
    def is_unbounded(self) -> bool:
        """Whether every value of the linear predictor gives a valid mean."""
        return self.link_name == "log"

    def touches_edge(self, eta: Array) -> bool:
        """Whether a row's mean is at a bound that the link does not keep it from."""
        return any(x.min() < AT_THE_EDGE * x.mean() for x in np.abs([eta, self.link.inverse(eta)]))

    def moved_inside(self, y: Array, move: float) -> Array:
        """The target, with any value that is on such a bound moved a little inside it."""
        return np.where(y == 0, move, y)

    # Variance and likelihood

    @property
    def is_squared_error(self) -> bool:
        """Whether the deviance is the sum of squared residuals."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether the fit is least squares."""
        return self.is_squared_error and self.link_name == "identity"

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information is the expected one."""
        return False

    @property
    def variance_power(self) -> float:
        """The power of a small mean that its variance goes with."""
        return 1

    def variance(self, mu: Array) -> Array:
        """The variance at a mean, up to the dispersion."""
        raise NotImplementedError

    def variance_slope(self, mu: Array) -> Array:
        """d variance / d mu."""
        raise NotImplementedError

    def deviances(self, y: Array, mu: Array) -> Array:
        """Each row's deviance."""
        raise NotImplementedError

    def deviances_at(self, y: Array, eta: Array, mu: Array) -> Array:
        """`deviances`, exact also for the rows whose `mean` is held away from its bound."""
        result = self.deviances(y, mu)
        if self.link_name == "log" and eta.min() < LEAST_LOG_MEAN:
            result += 2 * self.working(y, eta, mu)[0] * np.maximum(LEAST_LOG_MEAN - eta, 0)
        return result

    def log_likelihood(self, y: Array, mu: Array, weights: Array, dispersion: float) -> float:
        """The log-likelihood behind R's AIC, or NaN where R has none."""
        return np.nan

    def distribution(self, mu: Any, dispersion: float) -> Any:
        """The response's distribution, as SciPy's; None if the family gives only its variance."""
        return None

    def working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        """Each row's score, d loglik / d eta, and its expected information."""
        if self.is_canonical:
            return y - mu, self.variance(mu)
        slope = self.link.slope(eta, mu)
        factor = slope / self.variance(mu)
        return (y - mu) * factor, slope * factor

    def pearson_residuals(self, y: Array, mu: Array) -> Array:
        """Each row's error in standard deviations, at a dispersion of 1."""
        return (y - mu) / np.sqrt(self.variance(mu))

    def row_deviances(self, y: Array, scores: Array) -> Array:
        """Each row's deviance, from its linear predictors."""
        eta = scores[:, 0]
        return self.deviances_at(y, eta, self.mean(eta))

    def row_scores(self, y: Array, scores: Array) -> Array:
        """Each row's d loglik / d eta, for each of its linear predictors."""
        eta = scores[:, 0]
        return self.working(y, eta, self.mean(eta))[0][:, None]

    def observed_curvature(self, y: Array, eta: Array, mu: Array) -> Array:
        """Minus the slope of each row's score, which can be negative."""
        score, expected = self.working(y, eta, mu)
        spreading = self.link.slope(eta, mu) * self.variance_slope(mu) / self.variance(mu)
        return expected - score * (self.link.bend(eta, mu) - spreading)

    # Where the solver starts, and how far it may trust a step

    @property
    def starts_well_at_the_mean(self) -> bool:
        """Whether the solver needs no better start than every row at the mean."""
        return False

    def first_means(self, y: Array, weights: Array, typical: float) -> Array:
        """R's start: valid means near the targets, whose size is about ``typical``."""
        return np.where(y > 0, y, 0.1 * typical)

    def null_mean(self, mean: float) -> float:
        """The mean to give every row at the start, if the targets' mean is this."""
        return mean

    @property
    def has_log_scale(self) -> bool:
        """Whether the linear predictor has no units, and a mean of 0 is infinitely far along it."""
        return self.link_name == "log"

    @property
    def curvature_decay(self) -> float:
        """On a log scale, how fast the logarithm of a row's curvature can change with eta."""
        return max(abs(2 - self.variance_power), 1)

    # Separation

    @property
    def can_separate(self) -> bool:
        """Whether the target can sit where the link is infinite."""
        return self.has_log_scale and self.variance_power < 2

    def outcome_sides(self, y: Array) -> Array:
        """-1 or 1 where a row's fit improves without end as eta falls or rises, and otherwise 0."""
        return np.where(y <= 0, -1.0, 0.0)

    @property
    def limits(self) -> tuple[float, float]:
        """The linear predictors beyond which the lowest and the highest outcome fit to rounding."""
        low = np.log(EPSILON) / min(2 - self.variance_power, 1)
        return max(low, LEAST_LOG_MEAN), np.inf


def _named_subclasses(kind: type[Family]) -> list[type[Family]]:
    below = [each for child in kind.__subclasses__() for each in _named_subclasses(child)]
    return [kind, *below] if "name" in vars(kind) else below


def is_fractional(values: Array) -> Array:
    """Which values are not whole numbers."""
    return np.abs(values - np.rint(values)) > _WHOLE


def log_losses(own_probabilities: Array) -> Array:
    """Each row's log loss, from the probability of its own class. It is finite, as scikit-learn's."""
    return -np.log(np.maximum(own_probabilities, EPSILON))


def y_log_ratio(y: Array, mu: Array) -> Array:
    """y * log(y / mu), which is 0 at y = 0."""
    return y * np.log(y / mu + np.finfo(float).tiny)
