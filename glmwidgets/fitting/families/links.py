"""The functions that take a mean to the scale on which a model is a sum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from glmwidgets.data.table import Array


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

    @property
    def direction(self) -> int:
        """1 if the mean rises with the linear predictor, and -1 if it falls."""
        return -1 if self.name in ("inverse", "inverse_squared") else 1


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
