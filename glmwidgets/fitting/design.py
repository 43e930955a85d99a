"""A linear model's columns, as blocks that are each a product of bases.

Coefficients are arrays whose first axis runs over the design's columns: the intercept, then each
block's cells with its first factor varying fastest, as in R. Reference cells are kept, at zero.
Further axes (classes, or the columns of a covariance factor) are carried along.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, pairwise, product
from math import prod
from typing import Any, TypeAlias

import numpy as np

from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError
from glmwidgets.fitting.bases import MISSING, Basis, Levels, Numbers
from glmwidgets.fitting.date_parts import DatePart
from glmwidgets.fitting.roughness import Roughness

Factors: TypeAlias = tuple[Basis, ...]
INTERCEPT = "Intercept"


@dataclass(eq=False)
class Block:
    """The products of one design column from each factor."""

    factors: Factors
    full: frozenset[Basis] = frozenset()  # factors whose reference level has a coefficient too
    roughness: Roughness | None = None  # if the block is penalised, by an amount to be estimated

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of columns of each factor."""
        return tuple(factor.width for factor in self.factors)

    @property
    def is_lines(self) -> bool:
        """Whether each design column is one of the user's columns, and so a term of its own."""
        return len(self.factors) == 1 and isinstance(self.factors[0], Numbers)

    @property
    def is_monotone(self) -> bool:
        """Whether the block is a curve that may only rise, or only fall."""
        return self.roughness is not None and self.roughness.monotone != 0

    @property
    def free(self) -> Array:
        """Which cells have a coefficient to fit."""
        masks = [
            np.arange(f.width)
            != (f.reference if isinstance(f, Levels) and f not in self.full else -1)
            for f in self.factors
        ]
        return reduce(np.logical_and.outer, masks).ravel(order="F")

    @property
    def terms(self) -> list[Name]:
        """Each cell's term, as R would group them."""
        if self.is_lines:
            return list(self.factors[0].columns)
        return [joined([factor.label for factor in self.factors])] * prod(self.shape)

    @property
    def names(self) -> list[Any]:
        """Each cell's name: ``age``, a bare level, or ``age:sex=male``."""
        if len(self.factors) == 1:
            return list(self.factors[0].names)
        parts = [
            [f"{f.label}={name}" for name in f.names] if isinstance(f, Levels) else f.names
            for f in reversed(self.factors)
        ]
        return [joined(list(reversed(cell))) for cell in product(*parts)]

    @property
    def is_levels(self) -> bool:
        """Whether the cells are the levels of one column."""
        return len(self.factors) == 1 and isinstance(self.factors[0], Levels)

    @property
    def labels(self) -> list[str]:
        """Each cell's name, readable on its own."""
        if not self.is_levels:
            return [str(name) for name in self.names]
        label = self.factors[0].label
        if getattr(self.factors[0], "edges", None) is None:
            return [f"{label} = {name}" for name in self.names]
        # A bin's name brings its own relation, as in "≥ 61".
        return [f"{label} is {MISSING}" if n == MISSING else f"{label} {n}" for n in self.names]


def joined(labels: list[Any]) -> Any:
    """The label of an interaction; a single label stays what it is."""
    return labels[0] if len(labels) == 1 else ":".join(map(str, labels))


@dataclass(frozen=True)
class Offset:
    """Columns added to the link scale with no coefficient; exposure as its logarithm."""

    exposure: Name | None = None
    offset: Name | None = None

    @property
    def columns(self) -> list[Name]:
        """The columns read."""
        return [name for name in (self.exposure, self.offset) if name is not None]

    def __call__(self, table: Table) -> Array | None:
        """Each row's offset, or None if the model has none."""
        table.require(self.columns, "exposure or offset column")
        parts = []
        for name, logged in [(self.exposure, True), (self.offset, False)]:
            if name is None:
                continue
            values = table.numbers(name)
            wrong = ~(values > 0) if logged else np.isnan(values)
            if wrong.any():
                fault = (
                    "exposure {!r} is missing, zero or negative"
                    if logged
                    else "offset {!r} is missing"
                )
                raise DataError(
                    f"The {fault.format(name)} in {table.describe(wrong)}. Correct or drop the rows."
                )
            parts.append(np.log(values) if logged else values)
        return reduce(np.add, parts) if parts else None


@dataclass(eq=False)
class Design:
    """Everything that turns rows into a linear predictor, except the coefficients."""

    blocks: list[Block]
    intercept: bool = True
    offset: Offset = Offset()
    # A step that saw the target makes standard errors invalid; this says which.
    saw_target: str | None = None

    @cached_property
    def slices(self) -> list[slice]:
        """Where each block's cells are among the design's columns."""
        ends = np.cumsum([1, *(prod(block.shape) for block in self.blocks)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    @property
    def width(self) -> int:
        """The number of columns, with the intercept and reference cells."""
        return self.slices[-1].stop if self.blocks else 1

    @cached_property
    def free(self) -> Array:
        """Which columns have a coefficient to fit."""
        return np.concatenate([[self.intercept], *(block.free for block in self.blocks)])

    @cached_property
    def terms(self) -> list[Name]:
        """Each column's term."""
        return [INTERCEPT, *(term for block in self.blocks for term in block.terms)]

    @cached_property
    def names(self) -> list[Any]:
        """Each column's name within its term."""
        return [INTERCEPT, *(name for block in self.blocks for name in block.names)]

    @cached_property
    def bases(self) -> list[Basis]:
        """Every basis, once."""
        return list(dict.fromkeys(factor for block in self.blocks for factor in block.factors))

    @cached_property
    def interacting(self) -> list[Basis]:
        """The bases that are multiplied by another."""
        products = (block.factors for block in self.blocks if len(block.factors) > 1)
        return list(dict.fromkeys(factor for factors in products for factor in factors))

    @cached_property
    def columns(self) -> list[Name]:
        """The user's columns that the model reads, apart from offsets."""
        return list(dict.fromkeys(name for basis in self.bases for name in basis.columns))

    @cached_property
    def levels(self) -> dict[Name, list[Any]]:
        """The levels of each column that is read as categories."""
        sources = (basis.origin for basis in self.bases)
        return {basis.columns[0]: basis.levels for basis in sources if isinstance(basis, Levels)}

    @cached_property
    def date_parts(self) -> dict[Name, DatePart]:
        """The columns of dates of which only the month, weekday or hour is read."""
        return {basis.label: basis for basis in self.bases if isinstance(basis, DatePart)}

    @cached_property
    def labels(self) -> list[str]:
        """Each column's name, with its term if the name alone is only a level."""
        return [INTERCEPT, *(label for block in self.blocks for label in block.labels)]

    @cached_property
    def sources(self) -> list[tuple[Name, ...]]:
        """The user's columns that each column reads."""
        found: list[tuple[Name, ...]] = [()]
        for block in self.blocks:
            columns = tuple(name for factor in block.factors for name in factor.columns)
            if block.is_lines:
                found += [(name,) for name in columns]
            else:
                found += [columns] * prod(block.shape)
        return found

    @cached_property
    def is_penalised(self) -> Array:
        """Which columns are penalised by an amount that the fit estimates."""
        marks = [False, *(block.roughness is not None for block in self.blocks)]
        return np.repeat(marks, [1, *(prod(block.shape) for block in self.blocks)])

    @cached_property
    def smooth_terms(self) -> frozenset[Name]:
        """The terms that have such columns: those that are smooth or shrunk."""
        return frozenset(block.terms[0] for block in self.blocks if block.roughness is not None)

    @cached_property
    def chosen(self) -> frozenset[Name]:
        """The terms whose form was chosen from the target, which no test allows for."""
        blocks = (b for b in self.blocks if any(factor.is_chosen for factor in b.factors))
        return frozenset(term for block in blocks for term in block.terms[:1])

    def with_bases(self, swaps: Mapping[Basis, Basis]) -> "Design":
        """The same design, with other bases in place of some."""
        blocks = [
            Block(
                tuple(swaps.get(factor, factor) for factor in block.factors),
                frozenset(swaps.get(factor, factor) for factor in block.full),
                block.roughness,
            )
            for block in self.blocks
        ]
        return replace(self, blocks=blocks)

    def term_columns(self) -> dict[Name, Array]:
        """The positions of each term's free columns."""
        groups: dict[Name, list[int]] = {}
        for at in range(1, self.width):
            groups.setdefault(self.terms[at], []).extend([at] if self.free[at] else [])
        return {term: np.array(positions, int) for term, positions in groups.items()}

    def term_factors(self) -> dict[Name, frozenset[Name]]:
        """What each term is the product of."""
        return {
            term: frozenset(
                [term] if block.is_lines else (p for f in block.factors for p in f.parts)
            )
            for block in self.blocks
            for term in dict.fromkeys(block.terms)
        }

    def tensors(self, coef: Array) -> Iterator[tuple[Factors, Array]]:
        """Each block's coefficients, with one axis per factor."""
        for block, cells in zip(self.blocks, self.slices, strict=True):
            yield block.factors, coef[cells].reshape(*block.shape, *coef.shape[1:], order="F")

    def evaluate(self, table: Table, coef: Array) -> Array:
        """The design's columns times ``coef``, without building them. No offset is added."""
        total = np.zeros((len(table), *coef.shape[1:])) + coef[0]
        tensors = list(self.tensors(coef))
        for rows, piece in table.pieces():
            for factors, tensor in tensors:
                total[rows] += contract(factors, tensor, piece)
        return total

    def scores(self, table: Table, coef: Array) -> Array:
        """The linear predictors, offset included."""
        scores, offset = self.evaluate(table, coef), self.offset(table)
        return scores if offset is None else scores + offset[:, None]

    def part(self, name: Name, table: Table, coef: Array) -> Array:
        """What `evaluate` gets from one of the user's columns, at the cost of that column alone."""
        total = np.zeros((len(table), *coef.shape[1:]))
        for at in self._blocks_of.get(name, []):
            block, cells, basis = self.blocks[at], coef[self.slices[at]], self.blocks[at].factors[0]
            if isinstance(basis, Numbers) and block.is_lines:
                place = basis.position[name]
                slope = cells[place] / np.broadcast_to(basis.scale, basis.width)[place]
                total += np.multiply.outer(basis.column(table, name), slope)  # less a constant
            else:
                tensor = cells.reshape(*block.shape, *coef.shape[1:], order="F")
                total += contract(block.factors, tensor, table)
        return total

    @cached_property
    def _blocks_of(self) -> dict[Name, list[int]]:
        found: dict[Name, list[int]] = {}
        for at, block in enumerate(self.blocks):
            for name in {name for factor in block.factors for name in factor.columns}:
                found.setdefault(name, []).append(at)
        return found

    def expand(self, coef: Array, constants: Mapping[Basis, Array]) -> dict[Factors, Array]:
        """Write some bases as ``u = (u - c) + c``, and multiply out every product.

        Returns the coefficients of each product of ``u - c``; the key ``()`` is the intercept.
        """
        pieces: dict[Factors, Array] = {(): coef[0]}
        for factors, tensor in self.tensors(coef):
            movable = [axis for axis, factor in enumerate(factors) if factor in constants]
            for count in range(len(movable) + 1):
                for axes in combinations(movable, count):
                    part = tensor
                    for axis in reversed(axes):
                        part = np.tensordot(constants[factors[axis]], part, (0, axis))
                    key = tuple(f for axis, f in enumerate(factors) if axis not in axes)
                    pieces[key] = pieces[key] + part if key in pieces else part
        return pieces

    def rescale(self, coef: Array, units: Mapping[Basis, tuple[Any, Any]]) -> Array:
        """The coefficients that the same model has with other ``(shift, scale)`` for some bases.

        A basis's shift may change only if the design has the lower-order blocks to absorb it.
        """
        constants = {
            basis: np.broadcast_to((shift - basis.shift) / basis.scale, basis.width)
            for basis, (shift, _) in units.items()
            if np.any(shift != basis.shift)
        }
        pieces = self.expand(coef, constants)
        parts = [pieces[()][None]]
        for block in self.blocks:
            tensor = pieces[block.factors]
            for axis, basis in enumerate(block.factors):
                if basis in units:
                    ratio = np.broadcast_to(units[basis][1] / basis.scale, basis.width)
                    tensor = tensor * ratio.reshape(-1, *[1] * (tensor.ndim - axis - 1))
            parts.append(tensor.reshape(-1, *coef.shape[1:], order="F"))
        return np.concatenate(parts)


def contract(
    factors: Factors, tensor: Array, table: Table, means: Mapping[Basis, Array] | None = None
) -> Array:
    """For each row, the sum over a block's cells of coefficient times product of factors.

    Factors in ``means`` are centred first. Coded factors become look-ups.
    """
    means = means or {}
    if len(factors) == 1:  # the common case, without the bookkeeping of axes
        values, rows = factors[0].encode(table)
        flat = tensor.reshape(len(tensor), -1)
        result = values @ flat - (means[factors[0]] @ flat if factors[0] in means else 0)
        return (result if rows is None else result.take(rows, axis=0)).reshape(
            -1, *tensor.shape[1:]
        )
    codes, coded_axes, matrices = [], [], []
    for axis, factor in enumerate(factors):
        values, rows = factor.encode(table)
        if rows is None:
            matrices.append(values - means[factor] if factor in means else values)
            continue
        moved = np.moveaxis(tensor, axis, 0)
        flat = moved.reshape(len(moved), -1)
        looked_up = values @ flat - (means[factor] @ flat if factor in means else 0)
        tensor = np.moveaxis(looked_up.reshape(-1, *moved.shape[1:]), 0, axis)
        codes.append(rows)
        coded_axes.append(axis)
    if codes:
        result = np.moveaxis(tensor, coded_axes, range(len(codes)))[tuple(codes)]
    else:
        result = (matrices.pop(0) @ tensor.reshape(len(tensor), -1)).reshape(-1, *tensor.shape[1:])
    for matrix in matrices:
        result = np.einsum("nk,nk...->n...", matrix, result)
    return result
