"""Why the model made one prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import Decomposition
from glmwidgets.data.dates import outward
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.explanation.output import Doubts, Output
from glmwidgets.fitting.design import joined

NO_ESTIMATE = "no finite estimate"
UNDETERMINED = "not determined by the data"


class Batch:
    """Rows explained together, which costs little more than one."""

    def __init__(self, output: Output, terms: Decomposition, table: Table) -> None:
        self.output, self.terms, self.table = output, terms, table
        self.scores = output.adapter.scores(table)
        self.links, self.predictions = output.link(self.scores), output.mean(self.scores)
        self.offsets = output.offset(table)
        self.effects = terms.values(table)

    @cached_property
    def intervals(self) -> Array:
        """The predictions' intervals."""
        return self.output.intervals(self.table, self.scores)[1]

    @cached_property
    def finite(self) -> Array:
        """Which effects have an estimate."""
        return self.terms.finite(self.table)

    @cached_property
    def doubts(self) -> Doubts:
        """Which predictions the training rows leave open."""
        return self.output.doubts(self.table, self.scores)


@dataclass(frozen=True, eq=False, repr=False)
class Local:
    """One prediction as a sum: ``link = baseline + offset + table["effect"].sum()``.

    Attributes
    ----------
    actual
        The row's target, or None if there is none.
    """

    _batch: Batch
    _row: int
    actual: Any
    _scaled: Callable[[Name, Any], Any] | None = None

    @property
    def baseline(self) -> float:
        """What the effects are added to."""
        return self._batch.terms.baseline + self._batch.output.constant

    @property
    def offset(self) -> float:
        """The row's offset and log exposure; 0 if the model has none."""
        return float(self._batch.offsets[self._row])

    @property
    def link(self) -> float:
        """The total on the link scale."""
        return float(self._batch.links[self._row])

    @property
    def prediction(self) -> float:
        """The mean response, or the probability of the explained class."""
        return float(self._batch.predictions[self._row])

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval of the prediction; NaN where there is none."""
        low, high = self._batch.intervals[self._row]
        return float(low), float(high)

    @property
    def note(self) -> str:
        """Why the training rows do not determine this prediction; empty if they do."""
        doubts = self._batch.doubts
        if doubts.separated[self._row]:
            return NO_ESTIMATE
        return UNDETERMINED if doubts.aliased[self._row] else ""

    @property
    def probabilities(self) -> dict[Any, float]:
        """Each class's probability, for a model of more than two."""
        output = self._batch.output
        if not output.is_multiclass:
            return {}
        shares = output.adapter.means(self._batch.scores[[self._row]])[0].tolist()
        return dict(zip(output.adapter.classes or [], shares, strict=True))

    @property
    def label(self) -> Any:
        """The row's index label."""
        return self._batch.table.index[self._row]

    @property
    def terms(self) -> list[tuple[Name, ...]]:
        """The columns of each term, in the order of `effects`."""
        return self._batch.terms.terms

    @property
    def effects(self) -> Array:
        """Each term's contribution, in the model's order."""
        return self._batch.effects[self._row]

    @property
    def finite(self) -> Array:
        """Which `effects` have an estimate. A separated one is only a stand-in that keeps the sum."""
        return self._batch.finite[self._row]

    def values(self, names: list[Name]) -> list[Any]:
        """The row's values, edits included, on the scale asked for."""
        values = self._batch.table.values(names, self._row)
        return values if self._scaled is None else list(map(self._scaled, names, values))

    @cached_property
    def table(self) -> pd.DataFrame:
        """``term, value, effect``, largest absolute effect first. An interaction's value is a tuple.

        Effects with no finite estimate come last, and the table then has a ``note`` that says so.
        """
        order = np.argsort(np.where(self.finite, -np.abs(self.effects), 1), kind="stable")
        terms = [self.terms[at] for at in order]
        names = list(dict.fromkeys(name for term in terms for name in term))
        value = dict(zip(names, map(outward, self.values(names)), strict=True))
        cells = [value[t[0]] if len(t) == 1 else tuple(value[name] for name in t) for t in terms]
        table = pd.DataFrame(
            {
                "term": [joined(list(term)) for term in terms],
                "value": pd.Series(
                    cells, dtype=None if all(type(c) is float for c in cells) else object
                ),
                "effect": self.effects[order],
            }
        )
        if not self.finite.all():
            table["note"] = np.where(self.finite[order], "", NO_ESTIMATE)
        return table

    def __repr__(self) -> str:
        note = f" ({self.note})" if self.note else ""
        return (
            f"Row {self.label}: prediction {self.prediction:.4g}{note}, actual {self.actual}, baseline "
            f"{self.baseline:.4g}, offset {self.offset:.4g}\n{self.table}"
        )
