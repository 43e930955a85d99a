"""The sum of terms of a separated fit."""

from collections.abc import Iterator

import numpy as np

from glmwidgets.adapters.base import Adapter, Decomposition, Variances
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.undetermined import Undetermined


class SeparatedSum(Decomposition):
    """The contributions of a fit of the other rows, plus a stand-in where there is no estimate.

    The stand-ins keep the sum equal to the model's own prediction, and `finite` says where they are.
    """

    def __init__(self, adapter: Adapter, others: Decomposition, output: Array) -> None:
        assert adapter.separation is not None
        self._adapter, self._others, self._output = adapter, others, output
        self._separation = adapter.separation
        self.terms, self.baseline = others.terms, others.baseline
        self._places = [self._place(columns) for columns in self._separation.terms]

    def _place(self, columns: frozenset[Name]) -> int:
        """The term of just these columns or, if a step mixed them with others, the nearest."""
        shared = [(len(columns.intersection(term)), -len(term)) for term in self.terms]
        return shared.index(max(shared))

    def _moved(self, directions: Undetermined, table: Table) -> Array:
        def of(coef: Array) -> Array:
            return np.einsum("nkr,k->nr", self._adapter.scores_of(table, coef), self._output)

        return directions.moves(of)

    def finite(self, table: Table) -> Array:
        result = super().finite(table)
        if self._moved(self._separation.undetermined, table).any():
            for at, place in enumerate(self._places):
                result[:, place] &= ~self._moved(self._separation.of_term(at), table)
        return result

    def values(self, table: Table) -> Array:
        values = self._others.values(table)
        stand_ins = np.einsum("pkt,k->pt", self._separation.stand_ins, self._output)
        for place, added in zip(
            self._places, self._adapter.scores_of(table, stand_ins).T, strict=True
        ):
            values[:, place] += added
        return values

    def variances(self, split: Split) -> Iterator[Variances]:
        others = self._adapter.unseparated(split)
        if others is None:
            return _no_variances(self, split)
        return self._others.variances(others)


class NothingFinite(Decomposition):
    """The sum of a fit in which every row is separated. All of it is a stand-in."""

    def __init__(self, whole: Decomposition) -> None:
        self._whole, self.terms, self.baseline = whole, whole.terms, whole.baseline

    def finite(self, table: Table) -> Array:
        return ~super().finite(table)

    def values(self, table: Table) -> Array:
        return self._whole.values(table)

    def variances(self, split: Split) -> Iterator[Variances]:
        return _no_variances(self, split)


def _no_variances(terms: Decomposition, split: Split) -> Iterator[Variances]:
    yield Variances(np.full(len(terms.terms), np.nan), len(split), len(split))
