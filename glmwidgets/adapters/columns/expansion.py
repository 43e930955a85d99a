"""Someone else's design columns, restated as one of our designs so that all else is shared."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from glmwidgets.adapters.columns.algebra import Atoms, Column, Line, Sources, StepOutput
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.data.witnesses import first_rows
from glmwidgets.errors import DataError, GLMWidgetsError
from glmwidgets.fitting.bases import Basis, Curve, Encoded, Numbers
from glmwidgets.fitting.design import Block, Design, Offset, joined

Product = tuple[int, ...]  # of atoms that share their sources
_WIDEST_DENSE = 200


def _numbers(atoms: Sequence[Line]) -> Numbers:
    """Lines as one basis. They all have a fill, or none has."""
    fill = None if atoms[0].fill is None else {atom.name: atom.fill for atom in atoms}
    shift, scale = np.array([(atom.shift, atom.scale) for atom in atoms]).T
    return Numbers.of([atom.name for atom in atoms], shift=shift, scale=scale, fill=fill)


@dataclass
class _Products:
    """Products of atoms, for each row; sparse if they are many columns of sparse outputs."""

    atoms: list[list[Line | StepOutput]]

    def _output(self, atom: StepOutput, table: Table) -> Any:
        try:
            return atom.run(table)
        except GLMWidgetsError:
            raise
        except Exception as error:  # from the user's own step, which may raise anything
            what = ", ".join(sorted(map(repr, atom.sources)))
            raise DataError(f"The model cannot transform {what} here: {error}") from error

    def _columns(self, atom: StepOutput, at: Any, table: Table) -> Any:
        """Some columns of the output that an atom is one of."""
        data = self._output(atom, table)
        if sparse.issparse(data):
            return sparse.csr_array(data)[:, at].astype(float)
        if hasattr(data, "iloc"):
            return data.iloc[:, at].to_numpy(float, na_value=np.nan)
        return np.asarray(data).reshape(len(table), -1)[:, at].astype(float)

    @cached_property
    def _runs(self) -> list[tuple[StepOutput, Array]] | None:
        """Each run of columns from one output: its first atom, and the positions. None for products."""
        singles = [p[0] for p in self.atoms if len(p) == 1 and isinstance(p[0], StepOutput)]
        if len(singles) < len(self.atoms):
            return None
        runs = [list(run) for _, run in groupby(singles, lambda atom: atom.run)]
        return [(run[0], np.array([atom.position for atom in run])) for run in runs]

    def __call__(self, table: Table) -> Encoded:
        if self._runs is not None:
            parts = [self._columns(atom, at, table) for atom, at in self._runs]
            if len(self.atoms) > _WIDEST_DENSE and any(map(sparse.issparse, parts)):
                return Encoded(sparse.hstack([sparse.csr_array(p) for p in parts], format="csr"))
            return Encoded(np.hstack([Encoded(part).dense() for part in parts]))
        known = {
            atom: Encoded(self._columns(atom, [atom.position], table)).dense()[:, 0]
            if isinstance(atom, StepOutput)
            else _numbers([atom]).raw(table).values[:, 0] / atom.scale - atom.shift / atom.scale
            for atom in {atom for product in self.atoms for atom in product}
        }
        return Encoded(
            np.array(
                [np.prod([known[atom] for atom in product], axis=0) for product in self.atoms]
            ).T
        )


@dataclass(eq=False)
class Lookup(Basis):
    """A function of one categorical column, run once for each level that is met."""

    function: Curve
    known: dict[Any, int] = field(default_factory=dict)
    rows: Any = None
    is_coded = True
    _learning = threading.Lock()

    def learn(self, table: Table) -> None:
        """Run the function on a small table, and keep its results for new levels."""
        codes, levels = table.codes(self.columns[0])
        levels = [*levels, None]
        with self._learning:
            new = [
                at
                for at in first_rows(codes, len(levels) - 1)
                if levels[codes[at]] not in self.known
            ]
            values = self.function.raw(table).values[new]
            stack = sparse.vstack if sparse.issparse(values) else np.vstack
            self.rows = values if self.rows is None else stack([self.rows, values])
            self.known = self.known | {
                levels[codes[at]]: len(self.known) + k for k, at in enumerate(new)
            }

    def raw(self, table: Table) -> Encoded:
        codes, levels = table.codes(self.columns[0])
        levels = [*levels, None]
        for _ in range(2):
            if len(codes) < len(levels):
                positions = np.array([self.known.get(levels[code], -1) for code in codes])
            else:
                lookup = [self.known.get(level, -1) for level in levels]
                positions = np.array(lookup, np.min_scalar_type(-len(self.known) - 1)).take(codes)
            if positions.min() >= 0:
                break
            unknown = np.flatnonzero(positions < 0)
            self.learn(table.take(unknown[first_rows(codes[unknown], len(levels) - 1)]))
        return Encoded(self.rows, positions)

    def _scaled(self, table: Table) -> Encoded:
        return self.raw(table)


@dataclass(eq=False)
class Text(Basis):
    """A function of one column of text, such as its words. Each row is its own level."""

    function: Curve
    is_coded = True  # so that the values, which are mostly sparse, are never made dense

    def raw(self, table: Table) -> Encoded:
        return Encoded(self.function.raw(table).values, np.arange(len(table)))

    def _scaled(self, table: Table) -> Encoded:
        return self.raw(table)


class Expansion:
    """A design whose columns span the model's, and the map between their coefficients.

    Attributes
    ----------
    to_design
        Sparse: the model's coefficients, intercept first, to the design's.
    entries
        That map before it is summed: design column, model's column, uncentred term, value.
    """

    def __init__(self, atoms: Atoms, columns: list[Column], order: list[Name], offset: Offset):
        self._atoms, self._place = atoms, {name: at for at, name in enumerate(order)}
        self._bases: dict[tuple[Product, ...], Basis] = {}
        monomials = dict.fromkeys(m for column in columns for _, m in column.parts if m)
        factored = {monomial: self._factors(monomial) for monomial in monomials}
        groups: dict[tuple[Sources, ...], list[Product]] = defaultdict(list)
        for monomial, factors in factored.items():
            groups[tuple(factors)].append(monomial)

        # Lines that are a whole term share one basis, which keeps wide models vectorised.
        uses: dict[Name, int] = defaultdict(int)
        for key, members in groups.items():
            for name in frozenset().union(*key):
                uses[name] += len(members)
        lines: dict[bool, list[int]] = defaultdict(list)
        for key, (first, *_) in list(groups.items()):
            atom = atoms[first[0]]
            if len(first) == 1 and isinstance(atom, Line) and uses[atom.name] == 1:
                lines[atom.fill is None].append(first[0])
                del groups[key]
        blocks = []
        cell: dict[Product, int] = {(): 0}
        for ids in lines.values():
            blocks.append(Block((_numbers([atoms[at] for at in ids]),)))  # type: ignore[misc]
            cell |= {(at,): len(cell) + k for k, at in enumerate(ids)}
        start = len(cell)
        for key, members in groups.items():
            axes = [
                {p: at for at, p in enumerate(dict.fromkeys(factored[m][s] for m in members))}
                for s in key
            ]
            block = Block(
                tuple(self._basis(s, tuple(axis)) for s, axis in zip(key, axes, strict=True))
            )
            strides = np.cumprod([1, *block.shape]).tolist()
            for monomial in members:
                places = (
                    axis[product]
                    for axis, product in zip(axes, factored[monomial].values(), strict=True)
                )
                cell[monomial] = start + sum(
                    at * stride for at, stride in zip(places, strides, strict=False)
                )
            blocks.append(block)
            start += strides[-1]
        self.design = Design(blocks, True, offset)

        self.terms: dict[Sources, int] = {frozenset(): 0}
        entries = [(0, 0, 0, 1.0)] + [
            (cell[monomial], at, self.terms.setdefault(term, len(self.terms)), value)
            for at, column in enumerate(columns, start=1)
            for (term, monomial), value in column.parts.items()
        ]
        table = np.array(entries).T
        self.entries = *table[:3].astype(int), table[3]
        shape = self.design.width, len(columns) + 1
        self.to_design = sparse.csr_array((self.entries[3], self.entries[:2]), shape)

    def ordered(self, sources: Sources) -> tuple[Name, ...]:
        """Sources in the order of the user's table."""
        return tuple(sorted(sources, key=self._place.__getitem__))

    def _factors(self, monomial: Product) -> dict[Sources, Product]:
        factors: dict[Sources, Product] = {}
        for at in monomial:
            atom = self._atoms[at]
            sources = frozenset([atom.name]) if isinstance(atom, Line) else atom.sources
            factors[sources] = (*factors.get(sources, ()), at)
        if len(factors) == 1:
            return factors
        return dict(
            sorted(factors.items(), key=lambda item: sorted(map(self._place.__getitem__, item[0])))
        )

    def _basis(self, sources: Sources, products: tuple[Product, ...]) -> Basis:
        if products not in self._bases:
            atoms = [[self._atoms[at] for at in product] for product in products]
            columns, first = self.ordered(sources), atoms[0][0]
            names = [" ".join(str(atom.name) for atom in product) for product in atoms]
            basis: Basis = Curve(joined(list(columns)), columns, names, _Products(atoms))
            if len(atoms) == 1 and len(atoms[0]) == 1 and isinstance(first, Line):
                basis = _numbers([first])
            elif all(
                isinstance(atom, StepOutput) and atom.coded for product in atoms for atom in product
            ):
                kind = Text if sources <= self._atoms.texts else Lookup
                basis = kind(basis.label, columns, names, basis, measured=False)  # type: ignore[arg-type]
            self._bases[products] = basis
        return self._bases[products]

    def coef(self, own: Array) -> Array:
        """The design's coefficients, from the model's. Further axes are carried along."""
        return (self.to_design @ own.reshape(len(own), -1)).reshape(-1, *own.shape[1:])
