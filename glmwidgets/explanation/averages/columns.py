"""Products with a design's columns, which are never built, before and after an edit.

An edit changes only the columns that read it, so it costs those alone.
"""

from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.explanation.averages.scenarios import edited
from glmwidgets.fitting.bases import Numbers
from glmwidgets.fitting.design import Block, Design, Factors, contract


def transposed(factors: Factors, table: Table, values: Array) -> Array:
    """``X' @ values`` for one block's columns X, as cells by the columns of ``values``."""
    encoded = [factor.encode(table) for factor in factors]
    if len(factors) == 1 and encoded[0].codes is None:
        return encoded[0].values.T @ values
    coded = [axis for axis, each in enumerate(encoded) if each.codes is not None]
    plain = [axis for axis, each in enumerate(encoded) if each.codes is None]
    products = np.ones((len(table), 1))
    for axis in plain:
        products = (products[:, :, None] * encoded[axis].dense()[:, None]).reshape(len(table), -1)
    # Sum the rows of each combination of codes, and only then look the codes up.
    sizes, width = [encoded[axis].values.shape[0] for axis in coded], products.shape[1]
    if coded:
        combination = np.ravel_multi_index(
            tuple(np.asarray(encoded[a].codes) for a in coded), sizes
        )
        places = combination[:, None] * width + np.arange(width)
        starts = np.arange(len(table) + 1) * width
        shape = prod(sizes) * width, len(table)
        sums = sparse.csc_array((products.ravel(), places.ravel(), starts), shape) @ values
    else:
        sums = products.T @ values
    sums = sums.reshape(*sizes, *(factors[axis].width for axis in plain), -1)
    for at, axis in enumerate(coded):
        moved = np.moveaxis(sums, at, 0)
        looked_up = encoded[axis].values.T @ moved.reshape(len(moved), -1)
        sums = np.moveaxis(looked_up.reshape(-1, *moved.shape[1:]), 0, at)
    in_order = sums.transpose(*np.argsort(coded + plain), len(factors))
    return in_order.reshape(-1, values.shape[1], order="F")


def design_transposed(design: Design, table: Table, values: Array) -> Array:
    """``X' @ values`` for the whole design."""
    parts = [transposed(block.factors, table, values) for block in design.blocks]
    return np.concatenate([values.sum(axis=0, keepdims=True), *parts])


class Reader(NamedTuple):
    """Design columns that read an edited column: a block, or one straight line among many."""

    block: Block
    cells: slice
    line: Name | None = None

    @property
    def names(self) -> set[Name]:
        """The user's columns that they read."""
        if self.line is not None:
            return {self.line}
        return {name for factor in self.block.factors for name in factor.columns}


def readers_of(design: Design, names: frozenset[Name]) -> list[Reader]:
    """The design's columns that read any of these."""
    found = []
    for block, cells in zip(design.blocks, design.slices, strict=True):
        basis = block.factors[0]
        if isinstance(basis, Numbers) and block.is_lines:
            for name in filter(basis.position.__contains__, names):
                at = cells.start + basis.position[name]
                found.append(Reader(block, slice(at, at + 1), name))
        elif not names.isdisjoint(Reader(block, cells).names):
            found.append(Reader(block, cells))
    return sorted(found, key=lambda reader: reader.cells.start)


class EditedColumns:
    """Some `Reader` columns, for rows with edits. Coefficients are the design's."""

    def __init__(
        self, readers: list[Reader], table: Table, values: Edits, one_row: Table | None = None
    ) -> None:
        """``one_row`` is any row that already has the edits."""
        self.readers, self._table, self._values, self._given = readers, table, values, one_row
        self._constants = {n: v for n, v in values.items() if not isinstance(v, np.ndarray)}

    @cached_property
    def _all_rows(self) -> Table:
        return edited(self._table, self._values)

    @cached_property
    def _one_row(self) -> Table:
        return self._given or self._table.take([0], self._constants)

    def _rows(self, reader: Reader) -> Table:
        """One row stands for all, where they have the same value of everything that is read."""
        return self._one_row if reader.names <= self._constants.keys() else self._all_rows

    def _line(self, reader: Reader) -> Array:
        basis, name = reader.block.factors[0], reader.line
        assert isinstance(basis, Numbers)
        values = self._values.get(name)
        if not isinstance(values, np.ndarray) or self._table.has_gaps(name):
            values = basis.column(self._rows(reader), name)
        shift, scale = (np.broadcast_to(each, basis.width) for each in (basis.shift, basis.scale))
        return (values - shift[basis.position[name]]) / scale[basis.position[name]]

    def times(self, coef: Array) -> Array:
        """Their part of ``X @ coef``. It has one row if that is the same for all."""
        total = np.zeros((1, *coef.shape[1:]))
        for reader in self.readers:
            if reader.line is not None:
                total = total + np.multiply.outer(self._line(reader), coef[reader.cells.start])
            else:
                shape = (*reader.block.shape, *coef.shape[1:])
                tensor = coef[reader.cells].reshape(shape, order="F")
                total = total + contract(reader.block.factors, tensor, self._rows(reader))
        return total

    def transposed(self, reader: Reader, values: Array) -> Array:
        """One reader's cells of ``X' @ values``."""
        if reader.names <= self._constants.keys():
            values = values.sum(axis=0, keepdims=True)
        if reader.line is not None:
            return self._line(reader)[None] @ values
        return transposed(reader.block.factors, self._rows(reader), values)
