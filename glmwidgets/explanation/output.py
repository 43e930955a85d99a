"""The one number that is explained: the mean response, or one class's probability."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from glmwidgets.adapters.base import Adapter
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import UnavailableError, choose
from glmwidgets.fitting.undetermined import Undetermined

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


class Doubts(NamedTuple):
    """For each row, whether the training rows leave its numbers open."""

    link_separated: Array  # its link total has no finite estimate
    separated: Array  # its prediction is only the limit of one that has none
    aliased: Array  # it would change if another aliased column were dropped, as in an empty cell


@dataclass(frozen=True, eq=False)
class Output:
    """An adapter with a class chosen, and the words for what it predicts."""

    adapter: Adapter
    target: Name
    position: int = -1  # in the adapter's classes

    def for_class(self, label: Any) -> "Output":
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
        return Output(self.adapter, self.target, classes.index(label))

    @property
    def classes(self) -> list[Any]:
        """The classes that can be explained."""
        classes = self.adapter.classes or []
        symmetric = self.adapter.family.link_name in ("logit", "probit", "identity")
        return classes if symmetric else classes[-1:]

    @property
    def label(self) -> Any:
        """The explained class, or None."""
        return self.adapter.classes[self.position] if self.adapter.classes else None

    @property
    def is_multiclass(self) -> bool:
        """Whether the model has a score for each of more than two classes."""
        return len(self.adapter.classes or []) > 2

    @property
    def is_flipped(self) -> bool:
        """Whether this is the first class of a binary model."""
        return self.position == 0 and not self.is_multiclass

    @property
    def constant(self) -> float:
        """What `weights` leave out of the link: ``1 - p`` is not just ``-p``."""
        return float(self.is_flipped and self.adapter.family.link_name == "identity")

    @cached_property
    def weights(self) -> Array:
        """The combination of the model's scores that is explained."""
        if not self.is_multiclass:
            return np.array([-1.0 if self.is_flipped else 1.0])
        count = len(self.adapter.classes or [])
        own = np.eye(count)[self.position]
        return own if self.adapter.family.link_name == "identity" else own - 1 / count

    def link(self, scores: Array) -> Array:
        """The total that the contributions add up to."""
        return scores @ self.weights + self.constant

    def mean(self, scores: Array) -> Array:
        """The prediction."""
        if self.is_multiclass:
            return self.adapter.means(scores)[:, self.position]
        return self.adapter.means(self.link(scores)[:, None])[:, 0]

    def offset(self, table: Table) -> Array:
        """Each row's offset on the explained link."""
        offset = self.adapter.offset(table)
        return np.zeros(len(table)) if offset is None else offset * self.weights[0]

    @property
    def has_doubts(self) -> bool:
        """Whether the training rows leave any prediction open."""
        return self.adapter.separation is not None or self.adapter.aliasing is not None

    def doubts(self, table: Table, scores: Array) -> Doubts:
        """Which rows have numbers that the training rows do not determine."""
        if not self.has_doubts:
            return Doubts(*np.zeros((3, len(table)), bool))
        separation = self.adapter.separation
        separated = None if separation is None else separation.undetermined
        link, prediction = self._link_slopes(scores), self._prediction_slopes(scores)
        return Doubts(
            self._moved(separated, table, link),
            self._moved(separated, table, prediction),
            self._moved(self.adapter.aliasing, table, prediction),
        )

    def _link_slopes(self, scores: Array) -> Array:
        return np.broadcast_to(self.weights, scores.shape)

    def _prediction_slopes(self, scores: Array) -> Array:
        """How each score moves the prediction; with several classes, its log-odds against the rest."""
        if not self.is_multiclass:
            return self._link_slopes(scores)
        own = np.arange(scores.shape[1]) == self.position % scores.shape[1]
        return own - special.softmax(np.where(own, -np.inf, scores), axis=1)

    def _combined(self, table: Table, slopes: Array) -> Callable[[Array], Array]:
        """Each row's combination of its scores, as a function of the coefficients."""
        return lambda coef: np.einsum("nk,nkr->nr", slopes, self.adapter.scores_of(table, coef))

    def _moved(self, directions: Undetermined | None, table: Table, slopes: Array) -> Array:
        if directions is None:
            return np.zeros(len(table), bool)
        return directions.moves(self._combined(table, slopes))

    def intervals(self, table: Table, scores: Array) -> tuple[Array, Array]:
        """95% Wald intervals, as rows of (low, high): for the link total, and for the prediction."""
        uncertainty = self.adapter.uncertainty
        if uncertainty is None:
            return np.full((len(table), 2), np.nan), np.full((len(table), 2), np.nan)
        doubts = self.doubts(table, scores)

        def around(centre: Array, slopes: Array, is_open: Array) -> Array:
            errors = np.where(is_open, np.nan, uncertainty.errors(self._combined(table, slopes)))
            return centre[:, None] + np.outer(errors, [-1, 1]) * uncertainty.critical

        link_is_open = doubts.link_separated | doubts.aliased
        link = around(self.link(scores), self._link_slopes(scores), link_is_open)
        if self.is_multiclass:  # by the delta method
            rest = np.delete(scores, self.position, axis=1)
            odds = scores[:, self.position] - special.logsumexp(rest, axis=1)
            is_open = doubts.separated | doubts.aliased
            return link, special.expit(around(odds, self._prediction_slopes(scores), is_open))
        ends = self.adapter.means(link.reshape(-1, 1)).reshape(-1, 2)
        if self.adapter.family.link_name in ("inverse", "inverse_squared", "sqrt"):
            ends[link[:, 0] * link[:, 1] <= 0] = np.nan  # the link cannot be undone across zero
        low, high = self.adapter.family.mean_range
        means = self.mean(scores)[:, None]  # which can itself be out of range, beyond the data
        return link, np.clip(np.sort(ends, axis=1), np.fmin(low, means), np.fmax(high, means))

    @property
    def event(self) -> str:
        """The target, with the explained class if there is one."""
        return f"{self.target} = {self.label}" if self.adapter.classes else str(self.target)

    @property
    def response_name(self) -> str:
        """What the prediction is."""
        if self.adapter.classes:
            return f"probability of {self.event}"
        back = self.adapter.family.name == "transformed"
        return f"{self.event}, back-transformed" if back else self.event

    @property
    def link_name(self) -> str:
        """What the contributions are measured in."""
        link = self.adapter.family.link_name
        if self.adapter.family.name == "transformed":
            return f"transformed {self.target}"
        if self.is_multiclass and link == "logit":
            return f"score of {self.label} against the mean class"
        subject = self.event if link in ("logit", "probit", "cloglog") else self.response_name
        return _LINK_UNITS[link].format(subject)

    @property
    def loss_name(self) -> str:
        """What the model's mean loss is called."""
        if self.adapter.classes:
            return "Log loss"
        return "Mean squared error" if self.adapter.family.power == 0 else "Mean deviance"

    @property
    def ratio_name(self) -> str | None:
        """What ``exp(coefficient)`` is called, if it means anything."""
        family = self.adapter.family
        if family.link_name == "log":
            counts = family.power == 1 or family.theta is not None
            return (
                "risk ratio" if family.name == "binomial" else "rate ratio" if counts else "ratio"
            )
        return "odds ratio" if family.link_name == "logit" else None
