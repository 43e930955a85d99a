"""One pass over the rows: each scenario's weighted sum in each group, and that sum's gradient."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Table
from glmwidgets.explanation.averages.columns import design_transposed
from glmwidgets.explanation.averages.groups import Groups
from glmwidgets.explanation.averages.predictions import (
    LinearRows,
    Predicted,
    averaging_weights,
    predictor,
)
from glmwidgets.explanation.averages.scenarios import Scenario, Set
from glmwidgets.explanation.output import Output
from glmwidgets.models.threads import one_thread_for_algebra

_WIDE = 500  # design columns, from which the products are large enough to share among threads
_BATCH_CELLS = 2**20  # rows times scores times scenarios, held at once


class Sums(NamedTuple):
    """Each is scenarios by groups."""

    weights: Array
    totals: Array
    gradients: Array  # and by the design's columns and the scores; none if they are not needed
    finite_rows: Array  # how many are not separated
    lost_rows: Array  # how many the scenario itself has moved to a limit


def sum_over(output: Output, rows: Split, scenarios: Sequence[Scenario], groups: Groups) -> Sums:
    """The sums over all the rows, a few thousand at a time."""
    model, shape = output.adapter, (0, 0)
    needs_gradients = output.uncertainty is not None or output.aliasing is not None
    if isinstance(model, DesignAdapter) and needs_gradients:
        shape = model.design_coef.shape
    is_separated = output.separation is not None  # found here, since a cluster's workers cannot
    with one_thread_for_algebra() if shape[0] < _WIDE else nullcontext():
        return Sums(*rows.reduce(_Pass(output, scenarios, groups, shape, is_separated)))


@dataclass(frozen=True)
class _Pass:
    """What is run on each partition."""

    output: Output
    scenarios: Sequence[Scenario]
    groups: Groups
    gradient_shape: tuple[int, ...]
    is_separated: bool

    def __call__(self, part: MemorySplit) -> tuple[Array, ...]:
        shape = len(self.scenarios), len(self.groups.labels)
        weights, totals, finite, lost = np.zeros((4, *shape))
        sums = Sums(weights, totals, np.zeros(shape + self.gradient_shape), finite, lost)
        for group, table, row_weights in self._runs(part):
            self._add(Sums(*(each[:, group] for each in sums)), table, row_weights)
        return tuple(sums)

    def _runs(self, part: MemorySplit) -> Iterator[tuple[int, Table, Array]]:
        """Rows of one group that carry weight, few enough to work on at once."""
        for rows, piece in part.table.pieces():
            given = None if part.weights is None else part.weights[rows]
            weights = averaging_weights(self.output, MemorySplit(piece, weights=given))
            codes = np.where(weights > 0, self.groups.codes(piece), -1)
            for group in np.flatnonzero(np.bincount(codes + 1)[1:]).tolist():
                own = np.flatnonzero(codes == group)
                yield group, piece if len(own) == len(piece) else piece.take(own), weights[own]

    def _add(self, sums: Sums, table: Table, weights: Array) -> None:
        rows = predictor(self.output, table, with_slopes=sums.gradients.size > 0)
        at_once = max(1, _BATCH_CELLS // (len(table) * (self.gradient_shape[1] or 1)))
        for start in range(0, len(self.scenarios), at_once):
            batch, found = self.scenarios[start : start + at_once], []
            for at, predicted in enumerate(rows.under(batch), start):
                scenario, own = self.scenarios[at], weights
                if not isinstance(scenario, Set) and table.has_gaps(scenario.name):
                    own = np.where(np.isnan(table.numbers(scenario.name)), 0, weights)
                sums.weights[at] += own.sum()
                sums.totals[at] += own @ predicted.values
                if isinstance(rows, LinearRows) and self.is_separated:
                    is_separated, is_lost = rows.separated(scenario)
                    sums.finite_rows[at] += np.count_nonzero(own[~is_separated])
                    sums.lost_rows[at] += np.count_nonzero(own[is_lost])
                else:
                    sums.finite_rows[at] += len(own)
                found.append((predicted, own[:, None]))
            if isinstance(rows, LinearRows) and rows.with_slopes:
                sums.gradients[start : start + at_once] += _gradients(rows, found)


def _gradients(rows: LinearRows, found: list[tuple[Predicted, Array]]) -> Array:
    """One product with the design serves all the scenarios; then each mends its own columns."""
    weighted = [weights * predicted.slopes for predicted, weights in found]
    together = design_transposed(rows.model.design, rows.table, np.hstack(weighted))
    gradients = together.reshape(len(together), len(found), -1).swapaxes(0, 1)
    for gradient, values, (predicted, weights) in zip(gradients, weighted, found, strict=True):
        if predicted.columns is not None:
            for reader in predicted.columns.readers:
                gradient[reader.cells] = predicted.columns.transposed(reader, values)
        for columns, each in predicted.more:
            for reader in columns.readers:
                gradient[reader.cells] += columns.transposed(reader, weights * each)
    return gradients
