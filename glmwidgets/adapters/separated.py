"""The sum of terms of a fit with separated rows or empty cells."""

from collections.abc import Iterator

import numpy as np

from glmwidgets.adapters.base import Decomposition, Variances
from glmwidgets.adapters.protocols import LinearModel
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.inference.undetermined import Undetermined


class SeparatedSum(Decomposition):
    """The contributions on the rows that determine them, plus ``remainders`` for any other row.

    Each remainder is some columns with coefficients that add nothing on those rows. The remainders
    keep the sum equal to the model's own prediction, and `finite` says where one is a stand-in.
    """

    def __init__(
        self,
        adapter: LinearModel,
        others: Decomposition,
        output: Array,
        remainders: list[tuple[frozenset[Name], Array]],
    ) -> None:
        self._adapter, self._others, self._output = adapter, others, output
        self.terms, self.baseline = others.terms, others.baseline
        self._remainders: dict[int, Array] = {}
        for columns, coef in remainders:
            place = self._place(columns)
            self._remainders[place] = self._remainders.get(place, 0) + coef

    def _place(self, columns: frozenset[Name]) -> int:
        """The term of just these columns or, if a step mixed them with others, the nearest."""
        shared = [(len(columns.intersection(term)), -len(term)) for term in self.terms]
        return shared.index(max(shared))

    def _moved(self, directions: Undetermined, table: Table) -> Array:
        def of(coef: Array) -> Array:
            return np.einsum("nkr,k->nr", self._adapter.scores_of(table, coef), self._output)

        return directions.moves(of)

    def finite(self, table: Table) -> Array:
        result, separation = super().finite(table), self._adapter.separation
        if separation is not None and self._moved(separation.undetermined, table).any():
            for at, columns in enumerate(separation.terms):
                result[:, self._place(columns)] &= ~self._moved(separation.of_term(at), table)
        return result

    def values(self, table: Table) -> Array:
        values, remainders = self._others.values(table), np.array(list(self._remainders.values()))
        values[:, list(self._remainders)] += self._adapter.scores_of(table, remainders.T)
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
