"""The covariance of some coefficients, which is all that their intervals need."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from glmwidgets.data.table import Array


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the coefficients, as ``root @ root.T``."""

    root: Array  # design columns, by linear predictors, by independent errors
    df: float  # of the t distribution; infinite for z
    level: float = 0.95  # of its intervals

    def errors(self, of: Callable[[Array], Array]) -> Array:
        """Standard errors of a linear function ``of`` the coefficients."""
        return np.sqrt(np.square(of(self.root)).sum(axis=-1))

    @property
    def critical(self) -> float:
        """The multiple of a standard error in an interval."""
        return float(stats.t.ppf((1 + self.level) / 2, self.df))
