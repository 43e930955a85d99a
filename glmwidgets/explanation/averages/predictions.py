"""Some rows' predictions under a scenario. With an exposure, they are per unit of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.explanation.averages import derivatives
from glmwidgets.explanation.averages.columns import EditedColumns, readers_of
from glmwidgets.explanation.averages.scenarios import Scenario, Set, Slope, columns_of, edited
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.inference.undetermined import Undetermined

AT_LIMIT = 1e-6  # how near to a bound, or to each other, separated predictions are
_STACKED_ROWS = 30_000  # that trees are given in one call, to spare them its overhead


def averaging_weights(output: Output, rows: MemorySplit) -> Array:
    """Each row's weight, times its exposure."""
    exposure = output.adapter.offset.exposure
    return rows.row_weights * (1 if exposure is None else rows.table.numbers(exposure))


class Predicted(NamedTuple):
    """A number for each row and, for a linear model, what its gradient is made from.

    The gradient of a weighted sum of the numbers is ``X' @ (weights * slopes)``, with the edited
    columns in X, plus ``Z' @ (weights * each)`` for any further columns Z in ``more``.
    """

    values: Array
    slopes: Array | None = None  # in each of the row's scores
    columns: EditedColumns | None = None
    more: Sequence[tuple[EditedColumns, Array]] = ()


def predictor(output: Output, table: Table, with_slopes: bool = False) -> "LinearRows | OtherRows":
    """What predicts these rows under any scenario."""
    if isinstance(output.adapter, DesignAdapter):
        return LinearRows(output, output.adapter, table, with_slopes)
    return OtherRows(output, table)


class OtherRows:
    """Rows of a model that can only be run again, such as trees."""

    def __init__(self, output: Output, table: Table) -> None:
        self.output, self.table = output, table

    def under(self, scenarios: Sequence[Scenario]) -> Iterator[Predicted]:
        """The predictions under each scenario in turn."""
        table, at_once = self.table, max(1, _STACKED_ROWS // len(self.table))
        edits = (columns_of(table, each.values(table)) for each in scenarios)  # type: ignore[union-attr]
        for types, run in groupby(edits, lambda each: [(n, c.dtype) for n, c in each.items()]):
            alike = list(run)
            for start in range(0, len(alike), at_once):
                batch, stacked = alike[start : start + at_once], table
                if types or len(batch) > 1:
                    columns = {name: pd.concat([each[name] for each in batch]) for name, _ in types}
                    stacked = table.take(np.tile(np.arange(len(table)), len(batch)), columns)
                means = self.output.mean(self.output.scores(stacked))
                yield from map(Predicted, means.reshape(len(batch), -1))


class LinearRows:
    """Rows of a linear model, for which an edit costs only its own terms."""

    def __init__(
        self, output: Output, model: DesignAdapter, table: Table, with_slopes: bool
    ) -> None:
        self.output, self.model, self.table, self.with_slopes = output, model, table, with_slopes
        self._scores = model.design.evaluate(table, model.design_coef)
        self._offset = replace(model.offset, exposure=None)
        if self._offset.columns:
            self._scores += self._offset_with({})
        self._means = output.mean(self._scores)
        self._without: tuple[frozenset[Name], Array] = frozenset(), self._scores

    def under(self, scenarios: Sequence[Scenario]) -> Iterator[Predicted]:
        """The predictions, or their slopes, under each scenario in turn."""
        examples = dict(self._examples(scenarios))
        for scenario in scenarios:
            if isinstance(scenario, Slope):
                yield self._slope(scenario)
                continue
            columns, scores = self._edited(scenario.values(self.table), examples.get(scenario))
            means = self.output.mean(scores)
            slopes = derivatives.first(self.output, scores, means) if self.with_slopes else None
            yield Predicted(means, slopes, columns)

    def _examples(self, scenarios: Sequence[Scenario]) -> Iterator[tuple[Scenario, Table]]:
        """A row with each `Set`'s edits. Giving a column its type is slow, so a run shares that."""
        edits = [each for each in scenarios if isinstance(each, Set)]
        for names, run in groupby(edits, lambda each: list(each.edits)):
            alike = list(run)
            columns = {name: [each.edits[name] for each in alike] for name in names}
            rows = self.table.take([0] * len(alike), columns)
            yield from ((each, rows.take([at])) for at, each in enumerate(alike))

    def _columns(
        self, names: Edits | frozenset[Name], values: Edits, example: Table | None = None
    ) -> EditedColumns:
        readers = readers_of(self.model.design, frozenset(names))
        return EditedColumns(readers, self.table, values, example)

    def _edited(self, values: Edits, example: Table | None = None) -> tuple[EditedColumns, Array]:
        """The columns that edits change, and the scores that follow."""
        names, coef = frozenset(values), self.model.design_coef
        if names != self._without[0]:  # scenarios of one column come one after another
            self._without = names, self._scores - self._columns(names, {}).times(coef)
        columns = self._columns(names, values, example)
        scores = self._without[1] + columns.times(coef)
        if not names.isdisjoint(self._offset.columns):
            scores += self._offset_with(values) - self._offset_with({})
        return columns, scores

    def _offset_with(self, values: Edits) -> Array:
        return np.reshape(self._offset(edited(self.table, values)), (-1, 1))  # type: ignore[arg-type]

    @cached_property
    def _first(self) -> Array:
        return derivatives.first(self.output, self._scores, self._means)

    def _slope(self, slope: Slope) -> Predicted:
        """By the chain rule, so that only the terms are differenced and not the whole prediction."""
        coef, ends = self.model.design_coef, slope.ends(self.table)
        below, above = (self._columns({slope.name: end}, {slope.name: end}) for end in ends)
        step = np.nan_to_num(ends[1] - ends[0], nan=1)[:, None]
        direction = (above.times(coef) - below.times(coef)) / step
        if slope.name in self._offset.columns:
            low, high = (self._offset_with({slope.name: end}) for end in ends)
            direction += (high - low) / step
        values = (self._first * direction).sum(axis=1)
        if not self.with_slopes:
            return Predicted(values)
        bend = derivatives.second(self.output, self._scores, self._means, direction)
        per_step = self._first / step
        return Predicted(values, bend, None, [(above, per_step), (below, -per_step)])

    # Separation

    @cached_property
    def _undetermined(self) -> Undetermined:
        assert self.output.separation is not None
        return self.output.separation.undetermined

    @cached_property
    def _directions(self) -> Array:
        return self.model.in_design(self._undetermined.both)

    @cached_property
    def _own_moves(self) -> Array:
        """How far the unedited rows' scores move along the `_directions`."""
        return self.model.design.evaluate(self.table, self._directions)

    @cached_property
    def _was_separated(self) -> Array:
        return self._is_moved(self._scores, self._own_moves)

    def separated(self, scenario: Scenario) -> tuple[Array, Array]:
        """Which rows have only a limit for a prediction, and which of those the edit has put there.

        A row that was at that limit anyway is no loss. A slope is lost if any value in the
        column's range would move the row to a limit.
        """
        if isinstance(scenario, Slope):
            low, high = (self.separated(Set({scenario.name: end}))[1] for end in scenario.range)
            return self._was_separated, low | high
        values = scenario.values(self.table)
        (after, scores), before = self._edited(values), self._columns(values, {})
        change = after.times(self._directions) - before.times(self._directions)
        now = self._is_moved(scores, self._own_moves + change)
        stays = self._was_separated & (np.abs(self.output.mean(scores) - self._means) < AT_LIMIT)
        return now, now & ~stays

    def _is_moved(self, scores: Array, moves: Array) -> Array:
        along = np.einsum("nk,nkr->nr", self.output.interval_slopes(scores), moves)
        return self._undetermined.moves(lambda _: along)
