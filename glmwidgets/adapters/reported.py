"""The covariance that another library reports, and how it compares with our own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmwidgets.data.table import Array

# A covariance loses as many digits as its condition number has, of float64's sixteen.
_MAX_CONDITION = 1e13
_HARMLESS_CONDITION = 1e8
_MAX_ROUNDING = 0.01  # of a variance in any direction
_SAME = 1e-3  # variances this close differ only in where a solver stopped
_FIXED = 1e-12  # of its variance without constraints, left to a coefficient that they fix


@dataclass(frozen=True, eq=False)
class Reported:
    """A covariance of the model's coefficients, taken row by row."""

    covariance: Array
    df: float | None = None  # of the library's t distribution, infinite for z; None for R's rule
    assumes: str | None = None  # what sets it apart from any that we can compute
    is_observed: bool = False  # whether it inverts the observed information, not the expected
    allows_aliasing: bool = False  # whether it comes from a pseudo-inverse
    miscounts_rows: bool = False  # whether it takes no heed of zero or frequency weights

    @cached_property
    def root(self) -> Array | None:
        """A matrix whose product with its transpose is the covariance; None if it is not one."""
        variances = np.diag(self.covariance)
        if not np.isfinite(self.covariance).all():
            return None
        sizes = np.sqrt(np.where(variances == 0, 1, np.abs(variances)))
        correlations = self.covariance / sizes / sizes[:, None]
        values, vectors = np.linalg.eigh((correlations + correlations.T) / 2)
        if values[0] < -_SAME:
            return None
        root = sizes[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        root[variances == 0] = 0
        return root


class Comparison:
    """A reported covariance beside ours, which keeps its digits however the columns are scaled."""

    def __init__(self, reported: Reported, our_root: Array) -> None:
        self.reported = reported
        flat = our_root.reshape(-1, our_root.shape[-1])
        sizes = np.linalg.norm(flat, axis=1)
        fitted = sizes > 0
        # Both are scaled by our standard errors.
        self._ours = flat[fitted] / sizes[fitted, None]
        self._theirs = reported.covariance[np.ix_(fitted, fitted)]
        self._theirs = self._theirs / sizes[fitted] / sizes[fitted, None]
        self._is_aliased = bool(np.diag(reported.covariance)[~fitted].any())
        self._is_exact_fit = not fitted.any()

    @cached_property
    def _condition(self) -> float:
        return float(np.linalg.cond(self._ours) ** 2)

    @cached_property
    def _whitened(self) -> Array:
        """Their covariance, in coordinates where ours is the identity."""
        return np.linalg.solve(self._ours, np.linalg.solve(self._ours, self._theirs).T)

    @property
    def is_imprecise(self) -> bool:
        """Whether dependent or nearly dependent columns have cost it its digits."""
        if self._is_exact_fit:
            return False
        if self._condition > _MAX_CONDITION:
            return True
        if self._is_aliased:
            return not self.reported.allows_aliasing
        # Only rounding makes a covariance asymmetric, so the asymmetry measures the rounding.
        asymmetry = np.abs(self._whitened - self._whitened.T).max()
        return bool(asymmetry > _MAX_ROUNDING * np.abs(self._whitened).max())

    @property
    def is_sound(self) -> bool:
        """Whether it can be shown."""
        reported = self.reported
        return reported.root is not None and not reported.miscounts_rows and not self.is_imprecise

    @property
    def agrees(self) -> bool:
        """Whether it is sound, and the same as ours in every direction."""
        if not self.is_sound or self._is_aliased or self._is_exact_fit:
            return False
        gap = np.abs(self._whitened - np.eye(len(self._whitened))).max()
        return bool(self._condition < _HARMLESS_CONDITION and gap < _SAME)

    @property
    def fixes_a_coefficient(self) -> bool:
        """Whether it leaves some coefficient no variance, so that there is nothing to test."""
        return bool((np.diag(self._theirs) < _FIXED).any())
