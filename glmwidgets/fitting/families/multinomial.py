"""Several classes in no order."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.base import is_fractional
from glmwidgets.fitting.families.binomial import Binomial


@dataclass(frozen=True)
class Multinomial(Binomial):
    """A score per class. The target is each row's position among the classes.

    A forest's scores are the probabilities themselves, which is the identity link.
    """

    name = "multinomial"
    links: ClassVar[tuple[str, ...]] = ("logit",)
    needs_classes = True
    most_classes = np.inf
    weights_are_frequencies = True
    takes_offset = False
    takes_firth = False
    separated_outcome = "a class never occurs"

    def fractions(self, y: Array, weights: Array) -> Array:
        return is_fractional(weights)

    def predict(self, scores: Array) -> Array:
        return special.softmax(scores, axis=1) if self.link_name == "logit" else scores

    def row_deviances(self, y: Array, scores: Array) -> Array:
        return -2 * special.log_softmax(scores, axis=1)[np.arange(len(y)), y]

    def row_scores(self, y: Array, scores: Array) -> Array:
        return np.eye(scores.shape[1])[y] - self.predict(scores)

    @property
    def curvature_decay(self) -> float:
        return 2
