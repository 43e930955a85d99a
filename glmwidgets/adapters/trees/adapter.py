"""Any tree model as a sum of one SHAP value per original column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from glmwidgets.adapters.base import Decomposition, Variances
from glmwidgets.adapters.columns.algebra import Run, Sources
from glmwidgets.adapters.protocols import Node, TreeModel
from glmwidgets.adapters.trees.centring import term_shifts
from glmwidgets.adapters.trees.ensemble import WORK_PER_SECOND, Ensemble
from glmwidgets.adapters.trees.thresholds import column_of, in_own_units
from glmwidgets.data.notes import Note
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, GLMWidgetsError, UnsupportedModelError
from glmwidgets.fitting.bases import Levels

_WORK_FOR_IMPORTANCE, _WORK_PER_STEP = 4 * WORK_PER_SECOND, 0.15 * WORK_PER_SECOND
_FEWEST_ROWS, _MOST_ROWS = 50, 2000
_MOST_CELLS = 1_000_000  # rows times columns, in one call for SHAP values


@dataclass
class TreeInput:
    """How the user's rows become the columns that the trees split on."""

    run: Run
    sources: list[Sources]
    names: list[str]
    levels: dict[Name, list[Any]] = field(default_factory=dict)
    notes: Callable[[Split, Split | None], list[Note]] = lambda train, test: []


class TreeAdapter(TreeModel):
    """An ensemble with its preprocessing."""

    def __init__(
        self, ensemble: Ensemble, given: TreeInput, train: Split, columns: list[Name], named: bool
    ):
        self.ensemble, self.input, self.train = ensemble, given, train
        self.kind, self.family, self.classes = ensemble.kind, ensemble.family, ensemble.classes
        self.columns, self.named = columns, named
        self._thresholds: dict[Name, Array] = {}
        self.details, self.log_odds_per_score = ensemble.details, ensemble.times
        place = {name: at for at, name in enumerate(columns)}
        parts = given.sources
        if ensemble.terms is not None:
            parts = [frozenset().union(*(parts[at] for at in term)) for term in ensemble.terms]
        groups = {sources: at for at, sources in enumerate(dict.fromkeys(filter(None, parts)))}
        self.terms = [tuple(sorted(sources, key=place.__getitem__)) for sources in groups]
        self.features = sorted(
            {name for term in self.terms for name in term}, key=place.__getitem__
        )
        used = [at for at, sources in enumerate(parts) if sources]
        cells = [groups[parts[at]] for at in used], used
        self._fold = sparse.csr_array((np.ones(len(used)), cells), (len(groups), len(parts)))

    @property
    def row_seconds(self) -> float:
        return self.ensemble.work / WORK_PER_SECOND

    def scores(self, table: Table) -> Array:
        return self._with_offset(self._of_trees(table), table)

    def _with_offset(self, scores: Array, table: Table) -> Array:
        offset = self.offset(table)
        return scores if offset is None else scores + offset[:, None]

    def _of_trees(self, table: Table) -> Array:
        return np.concatenate([piece.remember(self, self._raw) for _, piece in table.pieces()])

    def _raw(self, table: Table) -> Array:
        try:
            return self.ensemble.raw(self.input.run(table))
        except GLMWidgetsError:
            raise
        except ValueError as error:
            raise DataError(f"The model cannot take these values: {error}") from error

    def _shap(self, table: Table) -> Array:
        """Terms by rows by scores."""
        size = max(1, _MOST_CELLS // self._fold.shape[1])
        if len(table) > size:  # the libraries give a dense value for every word of a vocabulary
            runs = np.split(np.arange(len(table)), range(size, len(table), size))
            return np.concatenate([self._shap(table.take(rows)) for rows in runs], axis=1)
        values = self.ensemble.shap(self.input.run(table)).swapaxes(0, 1)
        return (self._fold @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    @cached_property
    def first(self) -> tuple[Array, Array]:
        """The first row's SHAP values, and the baseline of each score that they imply."""
        row = self.train.preview.table.take([0])
        values = self._shap(row)
        return values, self._of_trees(row)[0] - values.sum(axis=0)[0]

    def shap(self, table: Table) -> Array:
        """SHAP values, checked to add up to the model's own output."""
        is_first = getattr(table, "parent", None) is self.train.preview.table and len(table) == 1
        if is_first and not table.edits and table.rows[0] == 0:  # type: ignore[attr-defined]
            return self.first[0]
        values, scores = table.remember(self._shap, self._shap), self._of_trees(table)
        gap = np.abs(values.sum(axis=0) + self.first[1] - scores).max()
        if not gap <= self.ensemble.tolerance * (np.abs(values).sum(axis=0) + np.abs(scores)).max():
            raise UnsupportedModelError(
                f"The SHAP values of this {self.kind} miss its own output by {gap:.3g}, so it does "
                "something besides adding up its trees."
            )
        return values

    @cached_property
    def shifts(self) -> Array:
        """What centring takes from each term and gives to the baseline: terms by scores."""
        expected = self.first[1]
        shifts = term_shifts(self.ensemble, self.train, self._of_trees, self._shap, expected)
        return np.zeros((len(self.terms), len(expected))) if shifts is None else shifts

    def thresholds(self, feature: Name) -> Array:
        """The sorted values of a numeric column at which any tree splits it.

        There are none to give if a tree splits on a mixture of this column and others. A row at a
        threshold itself, to float32's precision, may go either way.
        """
        if feature not in self._thresholds:
            self._thresholds[feature] = self._find_thresholds(feature)
        return self._thresholds[feature]

    @cached_property
    def _splits(self) -> tuple[Array, Array]:
        columns, thresholds = self.ensemble.splits()
        finite = np.isfinite(thresholds)  # the others only part missing values from the rest
        return columns[finite], thresholds[finite]

    def _find_thresholds(self, feature: Name) -> Array:
        table, unknown = self.train.preview.table, np.zeros(0)
        if feature in self.input.levels or not table.is_numeric(feature):
            return unknown
        columns, thresholds = self._splits
        used = [at for at in np.unique(columns) if feature in self.input.sources[at]]
        if not used or any(len(self.input.sources[at]) > 1 for at in used):
            return unknown
        try:
            found = [
                in_own_units(
                    self.input.run, table, feature, at, np.unique(thresholds[columns == at])
                )
                for at in used
            ]
        except (
            ValueError,
            TypeError,
            LookupError,
        ):  # a step takes only the values that it has seen
            return unknown
        return np.unique(np.concatenate(found))

    def decompose(self, train: Split, output: Array, centered: bool) -> Decomposition:
        return _ShapSum(self, output)

    def levels(self, feature: Name) -> list[Any] | None:
        if feature not in self.input.levels:
            return None
        return self.input.levels[feature] or Levels.learn(self.train, feature, exact=True).levels

    def takes_missing(self, feature: Name) -> bool:
        return True  # only trying can tell, and the error says so

    def notes(self, train: Split, test: Split | None) -> list[Note]:
        return [*self.input.notes(train, test), *filter(None, [self.ensemble.remark])]

    def stages(self, table: Table) -> Iterator[tuple[int, Array]]:
        stages = self.ensemble.stages(self.input.run(table))
        return ((count, self._with_offset(scores, table)) for count, scores in stages)

    def members(self, row: Table) -> Array:
        return self.ensemble.members(self.input.run(row))

    def path(self, row: Table) -> list[Node]:
        nodes = []
        for column, threshold, left, scores, share in self.ensemble.path(self.input.run(row)):
            node = Node(scores, share)
            if column is not None:
                feature, *more = self.input.sources[column]
                name, margin = self.input.names[column], self._side(column, threshold, left)
                node = Node(
                    scores, share, name, threshold, not left, None if more else feature, margin
                )
            nodes.append(node)
        return nodes

    def _side(self, column: int, threshold: float, left: bool) -> Callable[[Table], Array]:
        def signed(rows: Table) -> Array:
            values = column_of(self.input.run(rows), column)
            return (values - threshold) * (-1 if left else 1)

        return signed


class _ShapSum(Decomposition):
    def __init__(self, adapter: TreeAdapter, output: Array) -> None:
        self.adapter, self.output, self.terms = adapter, output, adapter.terms
        self._shifts = adapter.shifts @ output
        self.baseline = float(adapter.first[1] @ output + self._shifts.sum())

    def values(self, table: Table) -> Array:
        pieces = [(self.adapter.shap(piece) @ self.output).T for _, piece in table.pieces()]
        return np.concatenate(pieces) - self._shifts

    def variances(self, split: Split) -> Iterator[Variances]:
        work = self.adapter.ensemble.work + 1
        sample = split.sample(int(np.clip(_WORK_FOR_IMPORTANCE / work, _FEWEST_ROWS, _MOST_ROWS)))
        order = np.random.default_rng(0).permutation(len(sample))
        step, values = max(1, int(_WORK_PER_STEP / work)), np.empty((0, len(self.terms)))
        if step < len(sample):  # something to order the terms by at once
            yield Variances((self.adapter.first[0] @ self.output)[:, 0] ** 2, 0, len(sample))
        for start in range(0, len(sample), step):
            rows = order[: start + step]
            values = np.r_[values, self.values(sample.table.take(rows[start:]))]
            weights = (
                np.ones(len(rows)) if sample.weights is None else sample.weights[rows] + 1e-300
            )
            mean = np.average(values, 0, weights) * (len(rows) > 4 or len(rows) == len(sample))
            yield Variances(np.average((values - mean) ** 2, 0, weights), len(rows), len(sample))
