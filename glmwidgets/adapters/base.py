"""The one form that every model is turned into: a sum of terms on its link scale."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from glmwidgets.data.date_checks import dated_like
from glmwidgets.data.notes import Note
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.fitting.design import Design, Offset
from glmwidgets.fitting.families import Family

RATE_LINKS = ("log", "cloglog")  # under which an exposure multiplies a rate


class Decomposition(ABC):
    """``link = baseline + offset + one contribution per term``, for one output of a model."""

    terms: list[tuple[Name, ...]]  # the user's columns that each term depends on
    baseline: float

    @abstractmethod
    def values(self, table: Table) -> Array:
        """The contributions, rows by terms."""

    def finite(self, table: Table) -> Array:
        """Which contributions have an estimate, rows by terms. Only separation leaves any without."""
        return np.ones((len(table), len(self.terms)), bool)

    @abstractmethod
    def variances(self, split: Split) -> Iterator["Variances"]:
        """Each term's variance. A slow model yields better and better estimates."""


class Variances(NamedTuple):
    """Variances of the terms over ``rows`` rows, of the ``planned`` that the last estimate uses."""

    values: Array
    rows: int
    planned: int


class Threshold(NamedTuple):
    """A binary classifier chooses one of its classes when that has at least this probability."""

    position: int  # in its classes
    probability: float

    def chosen(self, shares: Array) -> Array:
        """The position of each row's class, from rows by the two classes' probabilities."""
        # The first class's is 1 - p, whose rounding would break a forest's many exact ties.
        own = shares[:, 1] if self.position else shares[:, 0].round(15)
        return np.where(own >= self.probability, self.position, 1 - self.position)


class Adapter(ABC):
    """A fitted model, seen through the user's columns."""

    kind: str  # as in "logistic regression"
    family: Family
    classes: list[Any] | None = None  # a binary model is of the last
    features: list[Name]
    offset = Offset()
    columns: list[Name]  # the table that the model expects, if it goes by position
    named = True
    estimator: Any = None  # if the model is one of ours, which can be tuned
    backward: Callable[[Array], Array] | None = None  # undoes a transformed target
    details = "coefficients"  # or what trees have instead: "path", "members", "stages" or "terms"
    scale: str | None = None  # "minmax" or "standard", if the model scales its columns itself
    is_foreign = True  # whether another library fitted it, without our checks of the columns
    is_linear = False  # whether it is a `LinearModel`
    texts: frozenset[Name] = frozenset()  # the columns that it reads as text, not as levels
    document_column: Name | None = None  # if it takes a list of texts in place of a table
    threshold: Threshold | None = None  # if it does not just choose the most probable class
    log_odds_per_score: float = 1  # of its library's decision_function
    forgets_offset = False  # whether its library can fit with an offset, and keeps no record of one
    imbalance: str | None = None  # what in its settings keeps predictions from matching the total

    @abstractmethod
    def scores(self, table: Table) -> Array:
        """The link-scale predictions, offset included: one column, or one per class."""

    @abstractmethod
    def decompose(self, train: Split, output: Array, centered: bool) -> Decomposition:
        """The terms of ``scores @ output``."""

    def rescored(self, table: Table, scores: Array, rows: Array, edits: Edits) -> Array:
        """The scores of ``table.take(rows, edits)``, for edits to one column, given the table's."""
        return self.scores(table.take(rows, edits))

    def conform(self, table: Table) -> Table:
        """A table under the model's column names, or an error if it lacks one."""
        table = table.conformed(self.columns, self.named, "the model")
        table.require(self.features)
        return table

    def like_training(self, table: Table, train: Table) -> Table:
        """New rows with the training rows' types, or an error if their dates cannot be read."""
        table = table.typed_like(train)
        if self.estimator is not None:
            return self.estimator.with_dates(table)
        if self.is_foreign or not (train.zones or table.zones):
            return table
        quantities = {name for name in self.features if self.levels(name) is None}
        return dated_like(table, train.zones, quantities)

    @property
    def row_seconds(self) -> float:
        """Roughly what explaining one more row of a batch costs."""
        return 1e-6 * len(self.features)

    def with_target(self, split: Split) -> Split:
        """Rows with the target that the model predicts, if that is a function of the user's."""
        return split

    def means(self, scores: Array) -> Array:
        """The mean response, or each class's probability."""
        if self.backward is None:
            return self.family.predict(scores)
        known = np.isfinite(scores)  # the user's function may refuse the NaN of a missing interval
        return np.where(known, self.backward(np.where(known, scores, 0)), np.nan)

    @property
    def own_design(self) -> Design | None:
        """How the model reads the columns, if it is one of ours."""
        return None if self.estimator is None else self.estimator.fitted_design()

    def levels(self, feature: Name) -> list[Any] | None:
        """The levels of a column that the model treats as categories, if it knows them."""
        return None

    def takes_missing(self, feature: Name) -> bool:
        """Whether the model can predict with this column missing."""
        return False

    def units(self, feature: Name) -> tuple[float, float] | None:
        """The shift and scale that the model's own ``scale`` gave a column."""
        return None

    def thresholds(self, feature: Name) -> Array:
        """The values of a numeric column at which the prediction is known to jump, in order."""
        return np.zeros(0)

    def notes(self, train: Split, test: Split | None) -> list[Note]:
        """What a reader must know about the model and these rows."""
        return []

    @property
    def description(self) -> str:
        """The kind of model, in a few words."""
        return self.kind.capitalize()
