"""Fits whose best means lie on a bound that the link does not keep them from.

Under the identity link a Poisson mean can reach 0, and under the log link a probability can reach 1.
Newton's method jams against such a bound, short of the optimum. Moving each target that is on the
bound a little inside adds a logarithmic barrier to the likelihood, and the fits with a smaller and
smaller move lead to the true one.
"""

from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.families import Family

MOVES = np.logspace(-1, -10, 10)


def needs_barrier(family: Family) -> bool:
    """Whether the likelihood stays finite on such a bound."""
    if family.is_unbounded or family.is_squared_error:
        return False
    return family.variance_power < 2 or _bound_is_infinity(family)


def _bound_is_infinity(family: Family) -> bool:
    """Above a power of 2, an infinite mean has a finite deviance; the inverse link has it at 0."""
    return family.variance_power > 2 and family.link_name == "inverse"


class Barrier(NamedTuple):
    """A family's likelihood, with a target on a bound taken to be ``move`` inside it."""

    family: Family
    move: float

    def deviances_at(self, y: Array, eta: Array, mu: Array) -> Array:
        """As the family's."""
        deviances = self.family.deviances_at(self.family.moved_inside(y, self.move), eta, mu)
        if not _bound_is_infinity(self.family):
            return deviances
        return deviances + 2 * self._steepness(y) * (y / mu - 1 - np.log(y / mu))

    def working(self, y: Array, eta: Array, mu: Array) -> tuple[Array, Array]:
        """As the family's."""
        score, curvature = self.family.working(self.family.moved_inside(y, self.move), eta, mu)
        if not _bound_is_infinity(self.family):
            return score, curvature
        return score + self._steepness(y) * (mu - y), curvature + self._steepness(y) * mu**2

    def observed_curvature(self, y: Array, eta: Array, mu: Array) -> Array:
        """As the family's."""
        if _bound_is_infinity(self.family):
            return self.working(y, eta, mu)[1]
        return self.family.observed_curvature(self.family.moved_inside(y, self.move), eta, mu)

    def _steepness(self, y: Array) -> Array:
        """No target can move to an infinite mean, so this much of the gamma deviance is the barrier."""
        return self.move * y ** (2 - self.family.variance_power)
