"""What a smooth or shrunk term is penalised for."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from glmwidgets.data.table import Array

_UNPENALISED = 1e-12  # of a penalty's largest eigenvalue; less is rounding


class Roughness(NamedTuple):
    """A term's penalties, each of which gets a weight of its own.

    The solver fits the amounts of some directions of the term's coefficients, chosen so that every
    penalty is a weighted sum of their squares. What the directions cannot reach is held at zero.
    """

    penalties: Array  # penalties by directions
    directions: Array | None = None  # coefficients by directions; None for the coefficients alone
    monotone: int = 0  # 1 if each coefficient is at least the one before it, and -1 if at most

    @classmethod
    def ridge(cls, width: int) -> "Roughness":
        """The sum of the squared coefficients, as for a random effect."""
        return cls(np.ones((1, width)))

    @classmethod
    def of(
        cls, penalty: Array, base: Array | None = None, span: Array | None = None
    ) -> "Roughness":
        """From a penalty matrix, and perhaps a second that leaves no direction in ``span`` free."""
        span = np.eye(len(penalty)) if span is None else span
        metric = None if base is None else span.T @ base @ span
        values, vectors = linalg.eigh(span.T @ penalty @ span, metric)
        values[values < _UNPENALISED * values.max()] = 0
        penalties = [values] if base is None else [np.ones(len(values)), values]
        return cls(np.array([each for each in penalties if each.any()]), span @ vectors)
