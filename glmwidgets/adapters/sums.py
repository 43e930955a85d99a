"""A linear model's contributions, grouped by the user's columns."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from glmwidgets.adapters.base import Decomposition, Variances
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.bases import Basis, Encoded, Numbers
from glmwidgets.fitting.design import Design, Factors, contract


class LinearSum(Decomposition):
    """Contributions of a design with one vector of coefficients.

    Centring expands every product around its factors' training means and gives the one-column
    parts to their own columns, so that no result depends on units or reference levels.
    """

    def __init__(self, design: Design, coef: Array, train: Split, centered: bool) -> None:
        self._means: dict[Basis, Array] = {}
        if centered:
            self._means = {b: (b.moments(train)[0] - b.shift) / b.scale for b in design.interacting}
        pieces = design.expand(coef, self._means)
        self.baseline = float(pieces.pop(()))

        # Straight lines that are whole terms are handled as vectors; anything else term by term.
        self._lines: list[tuple[Numbers, Array]] = []
        self._others: dict[frozenset[Name], list[tuple[Factors, Array]]] = defaultdict(list)
        order: dict[frozenset[Name], tuple[Name, ...]] = {}
        for factors, tensor in pieces.items():
            if isinstance(factors[0], Numbers) and factors[0].width > 1:
                self._lines.append((factors[0], tensor))
                continue
            columns = tuple(dict.fromkeys(name for f in factors for name in f.columns))
            order.setdefault(frozenset(columns), columns)
            self._others[frozenset(columns)].append((factors, tensor))
        self.terms = [(name,) for basis, _ in self._lines for name in basis.columns]
        self.terms += order.values()

        self._centres = np.zeros(len(self.terms))
        self._known: dict[Split, Array] = {}
        if centered:
            self._centres, self._known[train] = train.pooled(self._moments)
            self.baseline += float(self._centres.sum())

    def _term(self, pieces: list[tuple[Factors, Array]], table: Table) -> Array:
        first, *rest = (contract(factors, tensor, table, self._means) for factors, tensor in pieces)
        return sum(rest, first)

    def values(self, table: Table) -> Array:
        result = np.empty((len(table), len(self.terms)), order="F")
        for rows, piece in table.pieces():
            end = 0
            for basis, slopes in self._lines:
                start, end = end, end + basis.width
                np.multiply(basis.encode(piece).dense(), slopes, out=result[rows, start:end])
            for at, pieces in enumerate(self._others.values(), end):
                result[rows, at] = self._term(pieces, piece)
        return np.subtract(result, self._centres, out=result)

    def _moments(self, split: MemorySplit) -> tuple[Array, Array]:
        moments = []
        for lines, slopes in self._lines:
            mean, variance = lines.moments(split)
            per_unit = slopes / lines.scale
            moments.append((per_unit * (mean - lines.shift), per_unit**2 * variance))
        # A look-up needs only its codes counted; the rest is evaluated for every row.
        others, slow = np.zeros((2, len(self._others))), {}
        for at, pieces in enumerate(self._others.values()):
            (basis, *more), tensor = pieces[0]
            if len(pieces) > 1 or more or not basis.is_coded or basis in self._means:
                slow[at] = pieces
            else:
                values, codes = basis.encode(split.table)
                others[:, at] = Encoded(values @ tensor, codes).moments(split)
        if slow:
            others[:, list(slow)] = split.moments_in_pieces(
                lambda table: np.array([self._term(pieces, table) for pieces in slow.values()]).T
            )
        means, variances = zip(*moments, others, strict=True)
        return np.hstack(means), np.hstack(variances)

    def variances(self, split: Split) -> Iterator[Variances]:
        if split not in self._known:
            self._known[split] = split.pooled(self._moments)[1]
        yield Variances(self._known[split], len(split), len(split))
