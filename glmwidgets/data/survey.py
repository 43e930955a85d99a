"""What one pass over partitions brings home: their sizes, each column's summary, and a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.split import MemorySplit, sorted_levels
from glmwidgets.data.summaries import Spread, Tally
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.errors import DataError, passing_over
from glmwidgets.versions import concatenated

MOST_SAMPLED, _SAMPLED_CELLS = 50_000, 2_000_000
_HEAD = 2000  # rows, which tell whether a column has few enough values to be worth a tally


@dataclass(frozen=True, eq=False)
class Survey:
    """Some partitions. Of their rows it holds a uniform sample, and witnesses beside those."""

    lengths: dict[int, int]  # by partition
    fingerprints: dict[int, Any]
    total_weight: float
    weightless: int
    spreads: dict[Name, Spread]
    tallies: dict[Name, Tally]
    X: pd.DataFrame
    y: pd.Series | None
    weights: Array | None
    places: Array  # of the rows held: partition, and position there
    sort_keys: Array  # uniform from 0 to 1: the sample is the rows with the lowest

    @classmethod
    def of(cls, at: int, fingerprint: Any, part: MemorySplit) -> "Survey":
        """The survey of one partition. What is wrong with a column is told only if it is used."""
        table, count, spreads, tallies = part.table, len(part), {}, {}
        for name in table.names:
            with passing_over("A column could not be surveyed", DataError, TypeError):
                if table.is_numeric(name):
                    spreads[name] = part.spread(name)
                if _has_levels(table, name):
                    tallies[name] = part.tally(name)
        weightless = 0 if part.weights is None else int((part.weights == 0).sum())
        sums = {at: count}, {at: fingerprint}, part.total_weight, weightless, spreads, tallies
        places = np.c_[np.full(count, at), np.arange(count)]
        sort_keys = np.random.default_rng(at).random(count)
        return cls(*sums, table.data, part.y, part.weights, places, sort_keys).thinned(table)

    @classmethod
    def merged(cls, parts: Sequence["Survey"]) -> "Survey":
        """The survey of all these partitions."""

        def by_column(summaries: list[dict[Name, Any]], kind: Any) -> dict[Name, Any]:
            names = [name for name in summaries[0] if all(name in each for each in summaries)]
            return {name: kind.merged([each[name] for each in summaries]) for name in names}

        first, X = parts[0], stacked([part.X for part in parts])
        return cls(
            {at: length for part in parts for at, length in part.lengths.items()},
            {at: mark for part in parts for at, mark in part.fingerprints.items()},
            sum(part.total_weight for part in parts),
            sum(part.weightless for part in parts),
            by_column([part.spreads for part in parts], Spread),
            by_column([part.tallies for part in parts], Tally),
            X,
            None if first.y is None else stacked([part.y for part in parts]),
            None if first.weights is None else np.concatenate([part.weights for part in parts]),
            np.concatenate([part.places for part in parts]),
            np.concatenate([part.sort_keys for part in parts]),
        ).thinned(Table(X))

    @property
    def sampled(self) -> Array:
        """Which of the rows held are the uniform sample."""
        size = min(MOST_SAMPLED, max(_HEAD, _SAMPLED_CELLS // (self.X.shape[1] or 1)))
        if size >= len(self.sort_keys):
            return np.arange(len(self.sort_keys))
        return np.sort(np.argpartition(self.sort_keys, size)[:size])

    def thinned(self, table: Table) -> "Survey":
        """Only the sample, and rows with each column's levels, extremes and gaps."""
        rows = [self.sampled, _witnesses(table, set(self.tallies))]
        if self.y is not None:
            rows.append(_witnesses(Table(self.y.to_frame("y")), {"y"}))
        kept = np.unique(np.concatenate(rows))
        return replace(
            self,
            X=self.X.take(kept),
            y=None if self.y is None else self.y.take(kept),
            weights=None if self.weights is None else self.weights[kept],
            places=self.places[kept],
            sort_keys=self.sort_keys[kept],
        )


def _has_levels(table: Table, name: Name) -> bool:
    most = 200 if table.is_numeric(name) else 0.9 * _HEAD
    return table.series(name).iloc[:_HEAD].nunique() <= most


def _witnesses(table: Table, tallied: set[Name]) -> Array:
    rows = [np.zeros(0, int)]
    for name in table.names:
        with passing_over("A column could not be surveyed", DataError, TypeError):
            coded = [name] if name in tallied and _has_levels(table, name) else []
            numeric = [name] if table.is_numeric(name) else []
            rows.append(witness_rows(table, coded, numeric, 0))
    return np.concatenate(rows)


def stacked(pieces: list[Any]) -> Any:
    """Frames or Series end to end. Categories that differ between them stay categories."""
    if isinstance(pieces[0], pd.Series):
        column = stacked([piece.to_frame(0) for piece in pieces])[0]
        return column.rename(pieces[0].name)
    whole = concatenated(pieces)
    for name, dtype in pieces[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and whole[name].dtype != dtype:
            lists = [piece[name].astype("category").cat.categories.tolist() for piece in pieces]
            every, longest = set().union(*lists), max(lists, key=len)
            # The order of the files says nothing, so the order is one partition's, or else sorted.
            order = longest if len(longest) == len(every) else sorted_levels(every)
            whole[name] = pd.Categorical(whole[name].astype(object), order, dtype.ordered)
    return whole
