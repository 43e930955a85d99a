"""The one number that is explained: the mean response, or one class's probability."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.protocols import LinearModel, TreeModel
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import UnavailableError, choose
from glmwidgets.explanation.robust import ErrorOptions, RobustErrors
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.inference.undetermined import Separation, Undetermined

_LINK_UNITS = {
    "identity": "{}",
    "log": "log of {}",
    "logit": "log-odds of {}",
    "probit": "probit of {}",
    "cloglog": "cloglog of {}",
    "inverse": "1 / {}",
    "inverse_squared": "1 / {}²",
    "sqrt": "square root of {}",
}
_ONLY = {
    "path": "Only a single tree has a decision path",
    "members": "Only a forest has members",
    "stages": "Only boosting has a learning curve",
}


class Doubts(NamedTuple):
    """For each row, whether the training rows leave its numbers open."""

    link_separated: Array  # its link total has no finite estimate
    separated: Array  # its prediction is only the limit of one that has none
    aliased: Array  # it would change if another aliased column were dropped, as in an empty cell


@dataclass(frozen=True, eq=False)
class Output:
    """A model of one score, with a class chosen if it has two, and the words for what it predicts."""

    adapter: Adapter
    target: Name
    position: int = -1  # in the adapter's classes
    options: ErrorOptions = field(default=ErrorOptions(), kw_only=True)
    robust: RobustErrors | None = field(default=None, kw_only=True)

    is_multiclass: ClassVar[bool] = False  # whether the model gives a probability for each class
    coefficients_by_class: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False

    # The kind of model

    def linear(self, what: str) -> LinearModel:
        """The model, or an error that says that only linear ones have ``what``."""
        if not isinstance(self.adapter, LinearModel):
            kind = self.adapter.kind
            raise UnavailableError(f"Only linear models have {what}, and this is a {kind}.")
        return self.adapter

    def trees(self, details: str) -> TreeModel:
        """The model, or an error if it is not the kind of trees that has these ``details``."""
        if not isinstance(self.adapter, TreeModel) or self.adapter.details != details:
            raise UnavailableError(f"{_ONLY[details]}, and this is a {self.adapter.kind}.")
        return self.adapter

    @property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance of the coefficients, if there is a valid one."""
        if not isinstance(self.adapter, LinearModel):
            return None
        found = (self.robust or self.adapter).uncertainty
        return found and replace(found, level=self.options.conf_level)

    @property
    def confidence(self) -> str:
        """The level of the intervals, as in ``95%``."""
        return f"{100 * self.options.conf_level:.10g}%"

    @property
    def has_wald_tests(self) -> bool:
        """Whether terms are tested by the covariance, where a likelihood ratio would not do."""
        if self.options.is_robust:
            return True
        model = self.linear("tests of terms")
        return model.is_bias_reduced or model.own_method is not None

    @property
    def separation(self) -> Separation | None:
        """The part of the coefficients that has no finite estimate, if any has none."""
        return self.adapter.separation if isinstance(self.adapter, LinearModel) else None

    @property
    def aliasing(self) -> Undetermined | None:
        """The directions of the coefficients that move no training row, if there are any."""
        return self.adapter.aliasing if isinstance(self.adapter, LinearModel) else None

    # The class

    def for_class(self, label: Any) -> Self:
        """The output for another class."""
        classes, link = self.adapter.classes, self.adapter.family.link_name
        if classes is None:
            raise UnavailableError("This model predicts a number, so it has no classes.")
        choose("class", label, classes)
        if label not in self.classes:
            raise UnavailableError(
                f"The {link} link is not symmetric, so this model is a sum only for the class "
                f"{classes[-1]!r}. To explain {label!r}, fit again with the classes reversed."
            )
        return replace(self, position=classes.index(label))

    @property
    def classes(self) -> list[Any]:
        """The classes that can be explained."""
        classes = self.adapter.classes or []
        symmetric = self.adapter.family.link_name in ("logit", "probit", "identity")
        return classes if symmetric or self.is_multiclass else classes[-1:]

    @property
    def label(self) -> Any:
        """The explained class, or None."""
        return self.adapter.classes[self.position] if self.adapter.classes else None

    @property
    def is_flipped(self) -> bool:
        """Whether this is the first class of a binary model."""
        return self.position == 0 and not self.is_multiclass

    # From scores to what is explained

    @property
    def constant(self) -> float:
        """What `weights` leave out of the link: ``1 - p`` is not just ``-p``."""
        return float(self.is_flipped and self.adapter.family.link_name == "identity")

    @cached_property
    def weights(self) -> Array:
        """The combination of the model's scores that is explained."""
        return np.array([-1.0 if self.is_flipped else 1.0])

    def scores(self, table: Table) -> Array:
        """The model's link-scale predictions: one column, or several for classes."""
        return self.adapter.scores(table)

    def link(self, scores: Array) -> Array:
        """The total that the contributions add up to."""
        if len(self.weights) == 1:  # for which a matrix product is several times as slow
            return scores[..., 0] * self.weights[0] + self.constant
        return scores @ self.weights + self.constant

    def mean(self, scores: Array) -> Array:
        """The prediction."""
        if self.is_multiclass:
            return self.adapter.means(scores)[:, self.position]
        return self.adapter.means(self.link(scores)[:, None])[:, 0]

    def offset(self, table: Table) -> Array:
        """Each row's offset on the explained link."""
        offset = self.adapter.offset(table)
        return np.zeros(len(table)) if offset is None else offset * self.weights.sum()

    def table_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of the coefficient table, from one for each of the model's columns."""
        return rows

    def table_values(self, reported: Array) -> Array:
        """An entry for each of `table_rows`, from those columns by linear predictors."""
        return reported[:, 0] * self.weights[0]

    @property
    def intercept_constant(self) -> float:
        """What the table's intercept has beyond `table_values`."""
        return self.constant

    # Intervals

    @property
    def has_doubts(self) -> bool:
        """Whether the training rows leave any prediction open."""
        return self.separation is not None or self.aliasing is not None

    def doubts(self, table: Table, scores: Array) -> Doubts:
        """Which rows have numbers that the training rows do not determine."""
        if not self.has_doubts:
            return Doubts(*np.zeros((3, len(table)), bool))
        separated = None if self.separation is None else self.separation.undetermined
        prediction = self._combined(table, self._prediction_scale(scores)[1])

        def moved(directions: Undetermined | None, of: Callable[[Array], Array]) -> Array:
            return np.zeros(len(table), bool) if directions is None else directions.moves(of)

        return Doubts(
            moved(separated, self._link_of(table, scores)),
            moved(separated, prediction),
            moved(self.aliasing, prediction),
        )

    def _link_of(self, table: Table, scores: Array) -> Callable[[Array], Array]:
        """Each row's link total, as a function of the coefficients."""
        return self._combined(table, self._link_slopes(scores))

    def _link_slopes(self, scores: Array) -> Array:
        return np.broadcast_to(self.weights, scores.shape)

    def _prediction_scale(self, scores: Array) -> tuple[Array, Array]:
        """The prediction on the scale where its interval is made, and its slope in each score."""
        return self.link(scores), self._link_slopes(scores)

    def interval_slopes(self, scores: Array) -> Array:
        """The slope in each score of the link or, among several classes, of this one's log-odds."""
        return self._prediction_scale(scores)[1]

    def _combined(self, table: Table, slopes: Array) -> Callable[[Array], Array]:
        """Each row's combination of its scores, as a function of the coefficients."""
        model = self.linear("intervals")
        return lambda coef: np.einsum("nk,nkr->nr", slopes, model.scores_of(table, coef))

    def intervals(self, table: Table, scores: Array) -> tuple[Array, Array]:
        """Wald intervals, as rows of (low, high): for the link total, and for the prediction."""
        uncertainty = self.uncertainty
        if uncertainty is None:
            return np.full((len(table), 2), np.nan), np.full((len(table), 2), np.nan)
        doubts = self.doubts(table, scores)

        def around(centre: Array, of: Callable[[Array], Array], is_open: Array) -> Array:
            errors = np.where(is_open, np.nan, uncertainty.errors(of))
            return centre[:, None] + np.outer(errors, [-1, 1]) * uncertainty.critical

        link_is_open = doubts.link_separated | doubts.aliased
        link = around(self.link(scores), self._link_of(table, scores), link_is_open)
        if self.is_multiclass:  # by the delta method, on the class's log-odds against the rest
            is_open = doubts.separated | doubts.aliased
            odds, slopes = self._prediction_scale(scores)
            return link, special.expit(around(odds, self._combined(table, slopes), is_open))
        ends = self.adapter.means(link.reshape(-1, 1)).reshape(-1, 2)
        if self.adapter.family.link_name in ("inverse", "inverse_squared", "sqrt"):
            ends[link[:, 0] * link[:, 1] <= 0] = np.nan  # the link cannot be undone across zero
        low, high = self.adapter.family.mean_range
        means = self.mean(scores)[:, None]  # which can itself be out of range, beyond the data
        return link, np.clip(np.sort(ends, axis=1), np.fmin(low, means), np.fmax(high, means))

    # Words

    @property
    def event(self) -> str:
        """The target, with the explained class if there is one."""
        return f"{self.target} = {self.label}" if self.adapter.classes else str(self.target)

    @property
    def response_name(self) -> str:
        """What the prediction is."""
        if self.adapter.classes:
            return f"probability of {self.event}"
        return self.event if self.adapter.backward is None else f"{self.event}, back-transformed"

    @property
    def link_name(self) -> str:
        """What the contributions are measured in."""
        link = self.adapter.family.link_name
        if self.adapter.backward is not None:
            return f"transformed {self.target}"
        subject = self.event if link in ("logit", "probit", "cloglog") else self.response_name
        return _LINK_UNITS[link].format(subject)

    @property
    def loss_name(self) -> str:
        """What the model's mean loss is called."""
        if self.adapter.classes:
            return "Log loss"
        return "Mean squared error" if self.adapter.family.is_squared_error else "Mean deviance"

    @property
    def ratio_name(self) -> str | None:
        """What ``exp(coefficient)`` is called, if it means anything."""
        return self.adapter.family.ratio_name

    @property
    def compared(self) -> tuple[Array, str]:
        """The combination of scores that a coefficient is of, and whose odds that is."""
        return self.weights, self.event
