"""What a linear model, and what a model of trees, has beyond being a sum of terms."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import Adapter
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.inference.sandwich import Bread
from glmwidgets.fitting.inference.undetermined import Separation, Undetermined
from glmwidgets.fitting.training import Target


@dataclass(frozen=True)
class Coefficients:
    """A linear model's coefficients as a reader should see them."""

    # Columns: term, name, label, note; features (none for the intercept); per_unit, for a slope in
    # the user's units; in_curve, for a piece of a spline or polynomial, which means little alone.
    rows: pd.DataFrame
    # Linear: from the model's own coefficients, with any further axes, to one entry per row.
    report: Callable[[Array], Array]


class LinearModel(Adapter):
    """A model whose scores are linear in its coefficients."""

    kind = "linear model"
    is_linear = True
    coef: Array  # the model's own, by linear predictors
    family_name: str  # as the user asked for it, which is "huber" for Huber's loss
    is_bias_reduced = False  # by Firth's method, so that it is not the likelihood's maximum
    own_method: str | None = None  # as GEE, whose errors and tests only its library can give
    won_a_search = False  # if it is one of ours, and the target chose it among several
    chosen_terms: frozenset[Name] = frozenset()  # whose form the target decided: no p-values
    smooth_terms: frozenset[Name] = frozenset()  # that are smooth or shrunk
    own_clusters: Array | None = None  # of the rows that its library fitted, if it clusters errors
    counts_rows_its_own_way = False  # as with another library's frequency weights

    @property
    def description(self) -> str:
        if self.backward is not None:
            return "Linear model of the transformed target"
        if self.family_name != self.family.name:
            return f"{self.family_name.capitalize()}, identity link"
        if self.own_method is not None:
            return f"{self.family.description}, {self.own_method}"
        if self.is_bias_reduced:
            return f"{self.family.description}, Firth's fit"
        return self.family.description

    @abstractmethod
    def scores_of(self, table: Table, coef: Array) -> Array:
        """The link-scale predictions, without offset, under other values of `coef`."""

    @abstractmethod
    def coefficients(self, train: Split, original_scale: bool) -> Coefficients:
        """The rows of the coefficient table."""

    @abstractmethod
    def statistics(self) -> dict[str, Any]:
        """Deviance, AIC and the like."""

    @abstractmethod
    def anova(self, sequential: bool) -> pd.DataFrame:
        """One test per term."""

    @property
    def refits_quickly(self) -> bool:
        """Whether `anova`'s fits can start from this one, which makes them many times faster."""
        return self.separation is None and self.aliasing is None

    @property
    @abstractmethod
    def uncertainty(self) -> Uncertainty | None:
        """The covariance of `coef`, if it has a valid one."""

    @property
    @abstractmethod
    def information_root(self) -> Array | None:
        """A root of the inverse of the information, if `coef` maximises a likelihood."""

    @property
    def bread(self) -> Bread | None:
        """What robust errors need of the fit, if it can have them."""
        return None if self.information_root is None else Bread(self.information_root)

    @property
    @abstractmethod
    def separation(self) -> Separation | None:
        """The part of `coef` that has no finite estimate, if any has none."""

    @property
    @abstractmethod
    def aliasing(self) -> Undetermined | None:
        """The directions of `coef` that move no training row, if there are any."""

    @abstractmethod
    def unseparated(self, split: Split) -> Split | None:
        """The rows that are not separated, or None if there are none."""

    def response(self, rows: MemorySplit) -> Array:
        """The target as the numbers that are modelled."""
        return Target(self.family, self.classes)(rows)

    def term_factors(self) -> dict[Name, Any]:
        """The set of factors in each term, where they are not just its columns."""
        return {}

    def is_separated(self, table: Table) -> Array:
        """Which rows have a score with no finite estimate."""
        if self.separation is None:
            return np.zeros(len(table), bool)
        return self.separation.undetermined.rows(self.scores_of, table)


class Node(NamedTuple):
    """A node on a row's way down a tree, and the split that led to it; the root has none."""

    scores: Array
    share: float  # of the training rows
    name: str = ""  # of the column that was split, after any preprocessing
    threshold: float = 0.0
    above: bool = False
    feature: Name | None = None  # the user's column behind it, if there is only one
    # For other rows: negative if they go the other way.
    margin: Callable[[Table], Array] | None = None


class TreeModel(Adapter):
    """A tree, a forest or a booster. Each has one of the three methods, which ``details`` names."""

    @abstractmethod
    def path(self, row: Table) -> list[Node]:
        """A single tree's nodes for one row."""

    @abstractmethod
    def members(self, row: Table) -> Array:
        """The scores of each of a forest's trees for one row."""

    @abstractmethod
    def stages(self, table: Table) -> Iterator[tuple[int, Array]]:
        """A booster's scores after each number of trees."""
