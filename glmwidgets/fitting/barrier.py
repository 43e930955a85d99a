"""Fits whose best means lie on a bound that the link does not keep them from.

Under the identity link a Poisson mean can reach 0, and under the log link a probability can reach 1.
Newton's method jams against such a bound, short of the optimum. Moving each target that is on the
bound a little inside adds a logarithmic barrier to the likelihood, and the fits with a smaller and
smaller move lead to the true one.
"""

from dataclasses import dataclass

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.families import Family

MOVES = np.logspace(-1, -10, 10)


def needs_barrier(family: Family) -> bool:
    """Whether the likelihood stays finite on such a bound."""
    if family.is_unbounded or family.power == 0:
        return False
    return (family.power or 1) < 2 or _bound_is_infinity(family)


def _bound_is_infinity(family: Family) -> bool:
    """Above a power of 2, an infinite mean has a finite deviance; the inverse link has it at 0."""
    return (family.power or 1) > 2 and family.link_name == "inverse"


@dataclass(frozen=True)
class WithBarrier(Family):
    """A family that takes a target on a bound to be ``move`` inside it."""

    move: float = 0.0

    @classmethod
    def of(cls, family: Family, move: float) -> "WithBarrier":
        """The same distribution and link."""
        return cls(family.name, family.link_name, family.power, family.theta, move)

    def _inside(self, y: Array) -> Array:
        if self.name == "binomial":
            y = np.minimum(y, 1 - self.move)
        return y if self.link_name == "log" else np.where(y == 0, self.move, y)

    def working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        score, curvature = super().working(self._inside(y), eta, mu)
        if not _bound_is_infinity(self):
            return score, curvature
        return score + self._steepness(y) * (mu - y), curvature + self._steepness(y) * mu**2

    def observed_curvature(self, y: Array, eta: Array, mu: Array) -> Array:
        if _bound_is_infinity(self):
            return self.working(y, eta, mu)[1]
        return super().observed_curvature(y, eta, mu)

    def deviances(self, y: Array, mu: Array) -> Array:
        deviances = super().deviances(self._inside(y), mu)
        if not _bound_is_infinity(self):
            return deviances
        return deviances + 2 * self._steepness(y) * (y / mu - 1 - np.log(y / mu))

    def _steepness(self, y: Array) -> Array:
        """No target can move to an infinite mean, so this much of the gamma deviance is the barrier."""
        return self.move * y ** (2 - (self.power or 0))
