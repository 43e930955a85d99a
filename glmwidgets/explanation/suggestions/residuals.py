"""A model's scores and working weights, row by row, and what is left of them as terms are found.

A large missing term would show through in every other test. So once it is found, the linear
predictor is moved along it before the tests go on. The model itself is never changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.adapters.protocols import LinearModel
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Table
from glmwidgets.explanation.robust import ErrorOptions
from glmwidgets.explanation.suggestions.score_tests import Noise, class_share
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.ordinal import Ordinal

_STEP_LENGTHS = np.array([0, 0.1, 0.25, 0.5, 1, 1.5])
_LONGEST_LOG_MOVE = 3.0  # one event in a rare level asks for a move without bound
_LARGEST_LOG_RESIDUAL = 20.0  # a row that the model is sure of, and wrong about, has no curvature


class Move(NamedTuple):
    """A change to the linear predictors."""

    design: Design
    coef: Array
    limit: float = np.inf  # for any one row
    length: float = 1.0

    def __call__(self, table: Table) -> Array:
        """Rows by linear predictors."""
        return self.length * self.design.evaluate(table, self.coef).clip(-self.limit, self.limit)


class Rows(NamedTuple):
    """What the tests need of some rows. The last three are linear predictors by rows."""

    y: Array
    eta: Array  # rows by linear predictors
    scores: Array  # the slope of the log-likelihood, times the row's weight
    weights: Array  # the expected information, likewise
    squares: Array  # the row's own estimate of its score's variance


@dataclass(frozen=True, eq=False)
class Residuals:
    """A model with some moves, as a function of any part of its training rows."""

    model: LinearModel
    options: ErrorOptions
    counts_copies: bool = False  # whether a weight of two stands for two independent rows
    before: "Residuals | None" = None
    move: Move | None = None  # since `before`
    _kept: dict[MemorySplit, Rows] | None = field(default=None)  # None for rows in partitions

    @classmethod
    def of(cls, model: LinearModel, options: ErrorOptions, split: Split) -> "Residuals":
        """The model as it is."""
        counts_copies = not options.is_robust and _is_frequency_table(model, split)
        return cls(model, options, counts_copies, _kept={} if split.in_memory else None)

    def __call__(self, rows: MemorySplit) -> Rows:
        if self._kept is None:
            return self._rows(rows)
        if rows not in self._kept:
            self._kept[rows] = self._rows(rows)
        return self._kept[rows]

    def _rows(self, rows: MemorySplit) -> Rows:
        y, eta = self._position(rows)
        with np.errstate(all="ignore"):
            scores, weights = _working(self.model.family, y, eta)
        if _is_logarithmic(self.model.family):
            weights = np.maximum(weights, np.abs(scores) / _LARGEST_LOG_RESIDUAL)
        usable = np.isfinite(scores) & np.isfinite(weights)  # not so at the edge of a range
        scores, weights = (np.where(usable, x, 0) * rows.row_weights for x in (scores, weights))
        squares = scores**2 / rows.row_weights if self.counts_copies else scores**2
        return Rows(y, eta, scores, weights, squares)

    def _position(self, rows: MemorySplit) -> tuple[Array, Array]:
        """The target, and the linear predictors."""
        if self._kept and rows in self._kept:
            return self._kept[rows][:2]
        if self.before is None or self.move is None:
            return self.model.response(rows), self.model.scores(rows.table)
        y, eta = self.before._position(rows)  # noqa: SLF001
        return y, eta + self.move(rows.table)

    def moved(self, split: Split, step: Move) -> tuple["Residuals", float]:
        """After the best of a few steps along ``step``; and how far the deviance fell."""
        family = self.model.family
        move = step._replace(limit=_LONGEST_LOG_MOVE if _is_logarithmic(family) else np.inf)
        lengths = _STEP_LENGTHS * class_share(step.coef.shape[1])

        def falls(rows: MemorySplit) -> Array:
            (y, eta), change = self._position(rows), move(rows.table)
            with np.errstate(all="ignore"):
                start, *ends = (family.row_deviances(y, eta + t * change) for t in lengths)
                usable = np.isfinite(start)
                return np.array(
                    [0, *((start - e)[usable] @ rows.row_weights[usable] for e in ends)]
                )

        found = np.nan_to_num(split.reduce(falls), nan=-np.inf)
        move = move._replace(length=lengths[found.argmax()])
        kept: Any = None if self._kept is None else {}
        return replace(self, before=self, move=move, _kept=kept), float(found.max())

    def clusters(self, rows: MemorySplit) -> tuple[Any, pd.Index] | None:
        """A sparse matrix of clusters by rows, with the clusters' labels; None if there are none."""
        clusters = self.options.clusters_of(rows)
        if clusters is None:
            return None
        codes, labels = pd.factorize(clusters)
        members = sparse.csr_array((np.ones(len(rows)), (codes, np.arange(len(rows)))))
        return members, pd.Index(labels, dtype=object)

    def noise(self, split: Split, coefficients: int) -> tuple[Noise, float]:
        """The `Noise` once some coefficients are fitted, and what that shrinks a variance by."""

        def of(rows: MemorySplit) -> tuple[float, float, set[Any]]:
            found, clusters = self(rows), self.clusters(rows)
            labels = set() if clusters is None else set(clusters[1])
            return found.squares.sum(), found.weights.sum(), labels

        def merge(parts: Sequence[Any]) -> tuple[float, float, set[Any]]:
            squares, weights, labels = zip(*parts, strict=True)
            return sum(squares), sum(weights), set().union(*labels)

        squares, weights, labels = split.reduce(of, merge)
        count = split.total_weight if self.counts_copies else len(split)
        left = max(count - coefficients, 1)
        dispersion = max(
            squares / weights * count / left if weights else 0, np.finfo(float).tiny ** 0.5
        )
        return Noise(dispersion, min(len(labels) or left, left)), left / count


def _is_logarithmic(family: Family) -> bool:
    """Whether the linear predictor has no units, so that a move of 3 is always a long one."""
    return family.link_name in ("log", "logit", "probit", "cloglog")


def _working(family: Family, y: Array, eta: Array) -> tuple[Array, Array]:
    """Scores and expected information. Ordered classes move together, so they have one of each."""
    if isinstance(family, Ordinal):
        shares = family.predict(eta).T
        if_each = np.array(
            [family.row_scores(np.full(len(y), k), eta).sum(axis=1) for k in range(len(shares))]
        )
        return if_each[y, np.arange(len(y))][None], np.nansum(shares * if_each**2, axis=0)[None]
    if family.needs_classes:
        shares = family.predict(eta).T
        return family.row_scores(y, eta).T, shares * (1 - shares)
    scores, weights = family.working(y, eta[:, 0], family.mean(eta[:, 0]))
    return scores[None], np.broadcast_to(weights, scores.shape)[None]


def _is_frequency_table(model: LinearModel, split: Split) -> bool:
    """Whether rows of labels are the cells of a table of counts, such as R's Titanic.

    Other weights may be a survey's, which add no evidence however large they are.
    """
    rows = split.preview
    if not model.classes or rows.weights is None or (rows.weights % 1).any():
        return False
    columns = [rows.table.codes(name).codes for name in model.features]
    cells = pd.DataFrame(np.column_stack([*columns, model.response(rows)]))
    # Most cells come with several classes. Columns that the model leaves out may split them further.
    repeats = cells.iloc[:, :-1].duplicated(keep=False).mean() if columns else 1
    others = [name for name in rows.names if name not in model.features]
    spare = [rows.table.codes(n).codes for n in others if not rows.table.is_numeric(n)]
    whole = pd.DataFrame(np.column_stack([cells, *spare]))
    return bool(repeats > 0.5 and not whole.duplicated().any())
