"""What is explained of a model that gives a probability for each class, in order or not."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.linear import LinearAdapter
from glmwidgets.data.split import Split, target_name
from glmwidgets.data.table import Array, Table
from glmwidgets.explanation.output import Output
from glmwidgets.explanation.robust import ErrorOptions, RobustErrors
from glmwidgets.fitting.families.ordinal import Ordinal


class ClassScores(Output):
    """A model with a score for each of more than two classes."""

    is_multiclass = True
    coefficients_by_class = True

    @cached_property
    def weights(self) -> Array:
        count = len(self.classes)
        own = np.eye(count)[self.position]
        return own if self.adapter.family.link_name == "identity" else own - 1 / count

    def table_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([rows.assign(**{"class": label}) for label in self.classes[1:]])

    def table_values(self, reported: Array) -> Array:
        return np.concatenate((reported[:, 1:] - reported[:, :1]).swapaxes(0, 1))

    def _prediction_scale(self, scores: Array) -> tuple[Array, Array]:
        own = np.arange(scores.shape[1]) == self.position % scores.shape[1]
        rest = np.where(own, -np.inf, scores)
        odds = scores[:, self.position] - special.logsumexp(rest, axis=1)
        return odds, own - special.softmax(rest, axis=1)

    @property
    def link_name(self) -> str:
        if self.adapter.family.link_name == "identity":
            return self.response_name
        return f"score of {self.label} against the mean class"

    @property
    def compared(self) -> tuple[Array, str]:
        own, flags = self.position % len(self.classes), np.eye(len(self.classes))
        other = 1 if own == 0 else 0
        return flags[own] - flags[other], f"{self.event} against {self.classes[other]}"


class OrderedClasses(Output):
    """An ordinal model. The sum is its one score, whichever class's probability is explained.

    Each linear predictor is that score less a threshold, so the first threshold is added back.
    """

    is_multiclass = True
    is_ordered = True

    @cached_property
    def weights(self) -> Array:
        return np.eye(len(self.classes) - 1)[0]

    def _first_threshold(self, coef: Array) -> Array:
        assert isinstance(self.adapter, LinearAdapter)
        design = self.adapter.design
        return -design.rescale(coef, dict.fromkeys(design.bases, (0.0, 1.0)))[0, 0]

    @cached_property
    def constant(self) -> float:
        return float(self._first_threshold(self.linear("thresholds").coef))

    @property
    def intercept_constant(self) -> float:
        return 0.0

    def table_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        names = [f"{low}|{high}" for low, high in pairwise(self.classes)]
        thresholds = rows.iloc[[0] * len(names)].assign(
            term="Threshold", name=names, label=[f"Threshold {name}" for name in names]
        )
        return pd.concat([thresholds, rows.iloc[1:]])

    def table_values(self, reported: Array) -> Array:
        return np.concatenate([-reported[0], reported[1:, 0]])

    def _link_of(self, table: Table, scores: Array) -> Callable[[Array], Array]:
        first_predictor = super()._link_of(table, scores)
        return lambda coef: first_predictor(coef) + self._first_threshold(coef)

    def intervals(self, table: Table, scores: Array) -> tuple[Array, Array]:
        """The score has none: it would depend on where each column's zero happens to be."""
        link, prediction = super().intervals(table, scores)
        return np.full_like(link, np.nan), prediction

    @np.errstate(all="ignore")
    def _prediction_scale(self, scores: Array) -> tuple[Array, Array]:
        family, own = self.adapter.family, self.position % len(self.classes)
        assert isinstance(family, Ordinal)
        logs = family.log_probabilities(scores)
        rest = special.logsumexp(np.delete(logs, own, axis=1), axis=1)
        slopes = family.row_scores(np.full(len(scores), own), scores)  # of the log probability
        return logs[:, own] - rest, slopes / np.exp(rest)[:, None]

    @property
    def link_name(self) -> str:
        return f"score of {self.target}"

    @property
    def compared(self) -> tuple[Array, str]:
        return self.weights, f"a higher class of {self.target}"


def output_of(adapter: Adapter, rows: Split, options: ErrorOptions) -> Output:
    """What is explained of a model at first: its mean, or the probability of its last class."""
    kind = ClassScores if len(adapter.classes or []) > 2 else Output
    if isinstance(adapter.family, Ordinal):
        kind = OrderedClasses
    robust = RobustErrors.of(adapter, rows, options)
    return kind(adapter, target_name(rows.preview.y), options=options, robust=robust)
