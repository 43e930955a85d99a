"""The one form that every model is turned into: a sum of terms on its link scale."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.undetermined import Separation, Undetermined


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


class Step(NamedTuple):
    """A node on a row's way down a tree, and the split that led to it; the root has none."""

    scores: Array
    share: float  # of the training rows
    name: str = ""  # of the column that was split, after any preprocessing
    threshold: float = 0.0
    above: bool = False
    feature: Name | None = None  # the user's column behind it, if there is only one
    margin: Callable[[Table], Array] | None = (
        None  # for other rows: negative if they go the other way
    )


@dataclass(frozen=True)
class Coefficients:
    """A linear model's coefficients as a reader should see them."""

    # Columns: term, name, label, note; features (none for the intercept); per_unit, for a slope in
    # the user's units; in_curve, for a piece of a spline or polynomial, which means little alone.
    rows: pd.DataFrame
    # Linear: from the model's own coefficients, with any further axes, to one entry per row.
    report: Callable[[Array], Array]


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
    details = "coefficients"  # or which of `path`, `members` and `stages` it has instead
    scale: str | None = None  # "minmax" or "standard", if the model scales its columns itself
    is_foreign = True  # whether another library fitted it, without our checks of the columns
    is_linear = False  # only then are there coefficients, slopes and uncentred contributions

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

    def notes(self, train: Split, test: Split | None) -> list[str]:
        """What a reader must know about the model and these rows."""
        return []

    def path(self, row: Table) -> list[Step]:
        """A single tree's nodes for one row."""
        raise UnavailableError(
            f"Only a single tree has a decision path, and this is a {self.kind}."
        )

    def members(self, row: Table) -> Array:
        """The scores of each of a forest's trees for one row."""
        raise UnavailableError(f"Only a forest has members, and this is a {self.kind}.")

    def stages(self, table: Table) -> Iterator[tuple[int, Array]]:
        """A booster's scores after each number of trees."""
        raise UnavailableError(f"Only boosting has a learning curve, and this is a {self.kind}.")

    # The rest exists only for linear models.

    @property
    def coef(self) -> Array:
        """The model's own coefficients, by linear predictors."""
        raise self._not_linear("coefficients")

    @property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance of `coef`, if it has a valid one."""
        return None

    @property
    def information_root(self) -> Array | None:
        """A root of the inverse of the information, if `coef` maximises a likelihood."""
        return None

    @property
    def separation(self) -> Separation | None:
        """The part of `coef` that has no finite estimate, if any has none."""
        return None

    @property
    def aliasing(self) -> Undetermined | None:
        """The directions of `coef` that move no training row, if there are any."""
        return None

    def is_separated(self, table: Table) -> Array:
        """Which rows have a score with no finite estimate."""
        if self.separation is None:
            return np.zeros(len(table), bool)
        return self.separation.undetermined.rows(self.scores_of, table)

    def unseparated(self, split: Split) -> Split | None:
        """The rows that are not separated, or None if there are none."""
        return split

    def scores_of(self, table: Table, coef: Array) -> Array:
        """The link-scale predictions, without offset, under other values of `coef`."""
        raise self._not_linear("coefficients")

    def coefficients(self, train: Split, original_scale: bool) -> Coefficients:
        """The rows of the coefficient table."""
        raise self._not_linear("coefficients")

    def statistics(self) -> dict[str, Any]:
        """Deviance, AIC and the like."""
        raise self._not_linear("a deviance summary")

    def anova(self, sequential: bool) -> pd.DataFrame:
        """One test per term."""
        raise self._not_linear("tests of terms")

    def _not_linear(self, what: str) -> UnavailableError:
        return UnavailableError(f"Only linear models have {what}, and this is a {self.kind}.")
