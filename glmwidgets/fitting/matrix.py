"""The design matrix as the solver needs it: products with it, a block of rows at a time.

It is never built. Numeric columns stay in the user's frame and categories stay integer codes; one
small sparse ``mapping`` turns these *stored* columns into the design's. That mapping does the
scaling, drops reference levels, applies contrasts and selects columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from glmwidgets.data.table import Array, SparseTable, Table
from glmwidgets.fitting.bases import Encoded, Numbers
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.interpolation import Interpolated

BLOCK_ROWS = 8192  # small enough that a block's vectors stay in the processor's cache
_LARGE_GRAM, _FEW_ENTRIES = 500, 0.05  # columns, and the share of entries that are not zero
_COLUMNS_PER_ENTRY = 9  # stored columns for each that a row uses, up to which they are well filled
_FILLED_MAPPING = 12  # entries for each stored column, as curves and surfaces have
_JOINT_LEVELS = 160  # several small categories share one code, up to this many combinations


class Indicators(NamedTuple):
    """``size`` stored columns, of which each row uses one: ``codes`` says which.

    A row of a curve or a surface uses a few. ``codes`` and ``values`` are then corners by rows.
    """

    codes: Array
    values: Array | None  # None for ones
    size: int

    def times(self, vector: Array) -> Array:
        """``vector`` times the rows' values."""
        return vector if self.values is None else vector * self.values

    def sums(self, vector: Array) -> Array:
        """X' @ vector."""
        return np.bincount(self.codes.ravel(), self.times(vector).ravel(), self.size)

    def table_with(self, other: "Indicators", weights: Array) -> Array:
        """X'WZ, for X these columns and Z the other's."""
        starts = (self.codes * other.size).reshape(-1, len(weights))
        own = self.times(weights).reshape(starts.shape)
        tables = [
            np.bincount(
                (start + other.codes).ravel(), other.times(values).ravel(), self.size * other.size
            )
            for start, values in zip(starts, own, strict=True)
        ]
        return sum(tables[1:], tables[0]).reshape(self.size, other.size)


@dataclass
class Chunk:
    """The stored columns of a few rows: dense ones first, then indicators or a sparse matrix."""

    rows: slice
    dense: Array  # one row per column
    indicators: list[Indicators]
    extra: Any
    scratch: Array  # as large as `dense`; fresh memory for each block would cost more than the sums

    def _spans(self) -> Iterator[tuple[Indicators, slice]]:
        start = len(self.dense)
        for group in self.indicators:
            yield group, slice(start, start + group.size)
            start += group.size

    def dot(self, coef: Array) -> Array:
        """X @ coef."""
        total = coef[: len(self.dense)] @ self.dense
        for group, span in self._spans():
            parts = group.times(coef[span].take(group.codes))
            total += parts if parts.ndim == 1 else parts.sum(axis=0)
        return total if self.extra is None else total + self.extra @ coef[len(self.dense) :]

    def transpose_dot(self, vector: Array) -> Array:
        """X' @ vector."""
        parts = [group.sums(vector) for group in self.indicators]
        parts += [] if self.extra is None else [vector @ self.extra]
        return np.concatenate([self.dense @ vector, *parts])

    def flags(self, times: Array) -> Any:
        """Everything but the dense columns, as a sparse matrix with each row multiplied."""
        if not self.indicators:
            return None if self.extra is None else sparse.diags_array(times) @ self.extra
        spans, count = list(self._spans()), len(times)
        ends = np.cumsum([group.codes.size // count for group in self.indicators])
        columns, values = np.empty((count, ends[-1]), np.int32), np.empty((count, ends[-1]))
        for end, (group, span) in zip(ends, spans, strict=True):
            at = slice(end - group.codes.size // count, end)
            columns.T[at] = group.codes + (span.start - len(self.dense))
            values.T[at] = group.times(times)
        starts = np.arange(0, columns.size + 1, ends[-1], dtype=np.int32)
        shape = (count, spans[-1][1].stop - len(self.dense))
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape)

    def squared_lengths(self, root: Array) -> Array:
        """The squared length of each row of X @ root."""
        product = self.dense.T @ root[: len(self.dense)]
        if (flags := self.flags(np.ones(len(product)))) is not None:
            product += flags @ root[len(self.dense) :]
        return np.einsum("nr,nr->n", product, product)

    @property
    def _is_filled(self) -> bool:
        """Whether there are curves, with so few knots that multiplying beats counting."""
        entries = sum(group.codes.size for group in self.indicators) / self.dense.shape[1]
        columns = sum(group.size for group in self.indicators)
        return len(self.indicators) < entries and columns <= _COLUMNS_PER_ENTRY * entries

    def add_gram(self, weights: Array, gram: Array) -> None:
        """Add X'WX to the lower triangle of ``gram``."""
        k, roots = len(self.dense), np.sqrt(weights)
        rooted = np.multiply(self.dense, roots, out=self.scratch.reshape(self.dense.shape))
        gram[:k, :k] += rooted @ rooted.T  # NumPy sees the symmetry and does half the work
        if k == 1 and self.indicators:  # beside the intercept alone, a few sums are quicker
            gram[1:, 0] += self.transpose_dot(weights)[1:]
        elif (flags := self.flags(roots)) is not None:
            gram[k:, :k] += flags.T @ rooted.T
        if self.extra is not None:
            gram[k:, k:] += (flags.T @ flags).toarray()
        if self._is_filled:
            built = self.flags(roots).toarray()
            gram[k:, k:] += built.T @ built
            return
        spans = list(self._spans())
        for at, (group, span) in enumerate(spans):
            if group.codes.ndim == 1:
                diagonal = np.arange(span.start, span.stop)
                gram[diagonal, diagonal] += group.sums(group.times(weights))
            else:
                gram[span, span] += group.table_with(group, weights)
            for other, columns in spans[:at]:
                gram[span, columns] += group.table_with(other, weights)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Stored columns, and the linear maps from the solver's coefficients."""

    holds_rows: ClassVar[bool] = True
    n_rows: int
    dense: list[Array]  # after a leading column of ones
    centres: list[float]  # subtracted from each, which keeps X'WX well conditioned
    indicators: list[Indicators]
    extra: Any  # the user's sparse matrix, if that is what the table is
    mapping: Any  # solver's coefficients -> coefficients of the stored columns
    to_design: Any  # solver's coefficients -> coefficients of the design's columns
    positions: Array  # each of the solver's columns in the design
    # `dense` are views of this table. While it lives, pandas copies before the user can change them.
    source: Table
    substituted: tuple[int, ...] = ()  # the positions of columns that were computed from the rows
    # Design columns by directions that move no row, one for each aliased column that was dropped.
    redundant: Array | None = None

    @property
    def width(self) -> int:
        """The number of coefficients to fit."""
        return len(self.positions)

    @property
    def is_dense(self) -> Array:
        """Which of the solver's columns are stored as numbers, the intercept included."""
        return abs(self.mapping[: len(self.dense) + 1]).sum(axis=0) > 0

    def chunks(self) -> Iterator[Chunk]:
        """The rows in blocks. Each block reuses the memory of the one before."""
        # Each block also pays for the tables of pairs of levels, so large ones need long blocks.
        size = BLOCK_ROWS * (
            8 if any(group.size > 2 * _JOINT_LEVELS for group in self.indicators) else 1
        )
        size = min(size, max(2048, 2**23 // (len(self.dense) + 1)))
        size = self.n_rows if self.extra is not None else -(-self.n_rows // -(-self.n_rows // size))
        buffer = np.empty((len(self.dense) + 1, size))
        buffer[0], scratch = 1, np.empty(buffer.size)
        for start in range(0, self.n_rows, size):
            rows = slice(start, start + size)
            dense = buffer[:, : min(size, self.n_rows - start)]
            for column, centre, out in zip(self.dense, self.centres, dense[1:], strict=True):
                np.subtract(column[rows], centre, out=out)
            indicators = [_at_rows(group, rows, np.intp) for group in self.indicators]
            yield Chunk(rows, dense, indicators, self.extra, scratch[: dense.size])

    def dot(self, coef: Array) -> Array:
        """X @ coef."""
        stored = self.mapping @ coef
        return np.concatenate([chunk.dot(stored) for chunk in self.chunks()])

    @cached_property
    def reach(self) -> Array:
        """How far each of the solver's columns gets from zero: 1 for a flag, or if it never does."""
        stored = [1.0]
        for column, centre in zip(self.dense, self.centres, strict=True):
            stored.append(max(column.max() - centre, centre - column.min()))
        for group in self.indicators:
            if group.values is None:
                stored += [1.0] * group.size
            else:
                largest = np.zeros(group.size)
                np.maximum.at(largest, group.codes.ravel(), np.abs(group.values).ravel())
                stored += largest.tolist()
        if self.extra is not None:
            stored += abs(self.extra).max(axis=0).toarray().tolist()
        entries = sparse.coo_array(self.mapping)
        reach = np.zeros(self.width)
        np.maximum.at(reach, entries.col, np.abs(entries.data) * np.array(stored)[entries.row])
        return np.where(reach > 0, reach, 1)

    def empty_gram(self) -> Array:
        """Zeros for chunks to add to."""
        return np.zeros((self.mapping.shape[0],) * 2)

    def finish_gram(self, lower: Array) -> Array:
        """X'WX of the solver's columns, from what the chunks added up."""
        if (
            len(lower) > _LARGE_GRAM
            and np.count_nonzero(filled := lower != 0) < _FEW_ENTRIES * lower.size
        ):
            cells = np.divmod(np.flatnonzero(filled), len(lower))  # few, as a large category has
            half = sparse.tril(sparse.coo_array((lower[cells], cells), lower.shape))
            return (self.mapping.T @ (half + sparse.tril(half, -1).T) @ self.mapping).toarray("C")
        if self.mapping.nnz > _FILLED_MAPPING * len(lower):
            return self._gram_by_parts(lower)
        gram = np.where(np.tri(len(lower), dtype=bool), lower, lower.T)
        return (self.mapping.T @ gram) @ self.mapping

    def _gram_by_parts(self, lower: Array) -> Array:
        """With the stored X'WX as L + L', this is A + A' for A = mapping' L mapping."""
        left, half = np.zeros((self.width, len(lower))), np.zeros((self.width, self.width))
        for rows, columns, part in self._mapping_parts:
            own = np.tril(lower[rows, rows]) - np.diag(np.diag(lower)[rows]) / 2
            left[columns, : rows.start] += part.T @ lower[rows, : rows.start]
            left[columns, rows] += part.T @ own
        for rows, columns, part in self._mapping_parts:
            half[columns] += part.T @ left[:, rows].T
        return half + half.T

    @cached_property
    def _mapping_parts(self) -> list[tuple[slice, Array, Any]]:
        """For the dense columns and for each group of indicators, its rows and their used columns."""
        ends = np.cumsum([0, len(self.dense) + 1, *(group.size for group in self.indicators)])
        by_rows, parts = self.mapping.tocsr(), []
        for start, end in pairwise(ends):
            own = by_rows[start:end]
            columns = np.unique(own.indices)
            is_filled = own.nnz > _FEW_ENTRIES * (end - start) * len(columns)
            part = own.toarray()[:, columns] if is_filled else own[:, columns]
            parts.append((slice(start, end), columns, part))
        return parts

    def take(self, rows: Array) -> "Matrix":
        """Only some rows."""
        return replace(
            self,
            n_rows=len(rows),
            dense=[column[rows] for column in self.dense],
            indicators=[_at_rows(group, rows, group.codes.dtype) for group in self.indicators],
            extra=None if self.extra is None else self.extra[rows],
        )

    def select(self, columns: Array) -> "Matrix":
        """Only some of the solver's columns."""
        return replace(
            self,
            mapping=self.mapping[:, columns],
            to_design=self.to_design[:, columns],
            positions=self.positions[columns],
        )

    def combined(self, combinations: Any, positions: Array) -> "Matrix":
        """Combinations of the solver's columns, each of which stands at one of the ``positions``."""
        mapping, to_design = (
            sparse.csc_array(m @ combinations) for m in (self.mapping, self.to_design)
        )
        return replace(self, mapping=mapping, to_design=to_design, positions=positions)

    def narrowed(self, columns: Array) -> "Matrix":
        """As `select`, without the stored dense columns that the others needed."""
        matrix, k = self.select(columns), len(self.dense) + 1
        kept = np.flatnonzero(abs(matrix.mapping[1:k]).sum(axis=1))
        return replace(
            matrix,
            dense=[self.dense[at] for at in kept],
            centres=[self.centres[at] for at in kept],
            mapping=matrix.mapping[np.r_[0, kept + 1, k : matrix.mapping.shape[0]]],
        )

    def rebased(self, to_design: Any, positions: Array) -> "Matrix":
        """The same rows for other coefficients, which ``to_design`` turns into the design's."""
        own = self.to_design[self.positions]  # it only moves the intercept, so this is its inverse:
        from_design = 2 * sparse.eye_array(self.width) - own
        mapping = (self.mapping @ (from_design @ to_design[self.positions])).tocsc()
        return replace(self, mapping=mapping, to_design=to_design, positions=positions)

    def substitute(self, columns: Array, recipes: Array) -> "Matrix":
        """Put combinations of columns, computed from the rows, in place of ``columns``."""
        k, count, values = len(self.dense) + 1, len(columns), [self.dot(r) for r in recipes.T]
        others = sparse.diags_array(np.isin(np.arange(self.width), columns, invert=True) * 1.0)
        pick = sparse.csr_array((np.ones(count), (np.arange(count), columns)), (count, self.width))
        kept = (self.mapping @ others).tocsr()
        return replace(
            self,
            dense=[*self.dense, *values],
            centres=[*self.centres, *[0.0] * count],
            mapping=sparse.vstack([kept[:k], pick, kept[k:]], format="csc"),
            to_design=(self.to_design @ (others + sparse.csr_array(recipes) @ pick)).tocsc(),
            substituted=(*self.substituted, *self.positions[columns]),
        )

    def build(self) -> Any:
        """The solver's columns as a real matrix, for scikit-learn; sparse unless mostly filled."""
        blocks = []
        for chunk in self.chunks():
            k, flags = len(chunk.dense), chunk.flags(np.ones(chunk.dense.shape[1]))
            if flags is None or (
                4 * (k + len(chunk.indicators)) > self.width and self.extra is None
            ):
                rest = 0 if flags is None else (flags @ self.mapping[k:]).toarray()
                blocks.append(chunk.dense.T @ self.mapping[:k] + rest)
            else:
                blocks.append(
                    sparse.hstack([sparse.csr_array(chunk.dense.T), flags]) @ self.mapping
                )
        if not sparse.issparse(blocks[0]):
            return np.asfortranarray(np.vstack(blocks))
        built = sparse.vstack(blocks, format="csc")
        built.indices, built.indptr = sparse.safely_cast_index_arrays(
            built
        )  # as scikit-learn needs
        return built


def _at_rows(group: Indicators, rows: Any, dtype: Any) -> Indicators:
    values = None if group.values is None else group.values[..., rows]
    return Indicators(group.codes[..., rows].astype(dtype), values, group.size)


class _Entries(NamedTuple):
    """Non-zero entries of a mapping, from stored columns to the design's."""

    stored: Array
    design: Array
    values: Array


def as_matrix(design: Design, table: Table) -> Matrix:
    """The design's free columns over the rows of ``table``."""
    dense: list[Array] = []
    coded: list[tuple[Indicators, _Entries]] = []
    at, gains, shifts = [[0]], [[1.0]], [[0.0]]  # of each dense column, starting with the ones
    extra = None
    for block, cells in zip(design.blocks, design.slices, strict=True):
        columns, basis = np.arange(cells.start, cells.stop), block.factors[0]
        if block.is_lines:
            assert isinstance(basis, Numbers)
            at.append(columns.tolist())
            gains.append(np.broadcast_to(1 / basis.scale, basis.width).tolist())
            shifts.append(np.broadcast_to(basis.shift, basis.width).tolist())
            if isinstance(table, SparseTable):
                extra = table.matrix(basis.columns)
            else:
                dense += [basis.column(table, name) for name in basis.columns]
            continue
        if isinstance(basis, Interpolated):
            entries = _Entries(np.arange(basis.width), columns, np.ones(basis.width))
            coded.append((_interpolating(basis, table), entries))
            continue
        for values, lookup, cell_columns in _products(block, table, columns):
            if lookup is None:
                dense.append(values)
                at.append([cell_columns[0]])
                gains.append([1.0])
                shifts.append([0.0])
                continue
            coding = sparse.coo_array(lookup.values)
            entries = _Entries(coding.row, cell_columns[coding.col], coding.data)
            coded.append((Indicators(lookup.codes, values, coding.shape[0]), entries))

    centres = [_typical(column) if design.intercept else 0.0 for column in dense]
    position, gain, shift = (np.concatenate(parts) for parts in (at, gains, shifts))
    parts, indicators = [_Entries(np.arange(len(position)), position, gain)], []
    start = len(position)
    for group, entries in _share_codes(coded):
        indicators.append(group)
        parts.append(entries._replace(stored=entries.stored + start))
        start += group.size
    stored, columns, values = (np.concatenate(part) for part in zip(*parts, strict=True))
    mapping = sparse.csc_array((values, (stored, columns)), (start, design.width))

    # The solver's columns are centred and the design's are shifted; the intercept makes up for it.
    lift = (shift[1 : len(centres) + 1] - centres) * gain[1 : len(centres) + 1]
    diagonal = np.arange(design.width)
    cells_ = np.r_[diagonal, np.zeros(len(lift), int)], np.r_[diagonal, position[1 : len(lift) + 1]]
    to_design = sparse.csc_array((np.r_[np.ones(design.width), lift], cells_))
    matrix = Matrix(
        len(table), dense, centres, indicators, extra, mapping, to_design, diagonal, table
    )
    return matrix.select(np.flatnonzero(design.free))


def _interpolating(basis: Interpolated, table: Table) -> Indicators:
    codes, shares = basis.corners(table)
    if len(codes) == 1:  # every row is on a point
        return Indicators(codes[0], None if shares.all() else shares[0], basis.width)
    return Indicators(codes, shares, basis.width)


def _typical(column: Array) -> float:
    """Roughly the median. The mean could follow an outlier that has no weight in the fit."""
    some = np.sort(column[:: len(column) // 255 + 1])
    return float(some[len(some) // 2])


def _products(block: Block, table: Table, columns: Array) -> Iterator[tuple[Any, Any, Array]]:
    """A block as (product of its dense factors, joint look-up of its coded ones, design columns)."""
    encoded = [factor.encode(table) for factor in block.factors]
    # A look-up pays only while it has about as many rows as columns.
    encoded = [
        e
        if e.codes is not None and e.values.shape[0] <= 4 * e.values.shape[1] + 64
        else Encoded(e.dense())
        for e in encoded
    ]
    coded = [axis for axis, e in enumerate(encoded) if e.codes is not None]
    plain = [axis for axis in range(len(encoded)) if axis not in coded]
    lookup = reduce(_cross, [encoded[axis] for axis in coded]) if coded else None
    cells = columns.reshape(block.shape, order="F").transpose(*plain, *coded)
    for choice in np.ndindex(*cells.shape[: len(plain)]):
        picked = [encoded[axis].values[:, j] for axis, j in zip(plain, choice, strict=True)]
        values = np.ascontiguousarray(reduce(np.multiply, picked)) if picked else None
        yield values, lookup, np.ravel(cells[choice])


def _cross(first: Encoded, second: Encoded) -> Encoded:
    assert first.codes is not None
    codes = first.codes.astype(np.int32) * second.values.shape[0] + second.codes
    return Encoded(sparse.kron(sparse.coo_array(first.values), second.values, format="coo"), codes)


def _share_codes(coded: list[tuple[Indicators, _Entries]]) -> list[tuple[Indicators, _Entries]]:
    """Merge small indicators of ones: the work on X'WX grows with the square of their number."""
    merged = [pair for pair in coded if pair[0].values is not None]
    waiting = []
    for group, entries in (pair for pair in coded if pair[0].values is None):
        size = int(group.codes.max()) + 1  # drops the row for unseen levels
        used = entries.stored < size
        waiting.append((group._replace(size=size), _Entries(*(part[used] for part in entries))))
    waiting.sort(key=lambda pair: pair[0].size)
    while waiting:
        big, entries = waiting.pop()
        while waiting and big.size * waiting[0][0].size <= _JOINT_LEVELS:
            small, more = waiting.pop(0)
            outer = entries.stored[:, None] * small.size + np.arange(small.size)
            inner = more.stored[:, None] + small.size * np.arange(big.size)
            entries = _Entries(
                np.r_[outer.ravel(), inner.ravel()],
                np.r_[entries.design.repeat(small.size), more.design.repeat(big.size)],
                np.r_[entries.values.repeat(small.size), more.values.repeat(big.size)],
            )
            codes = big.codes.astype(np.uint8) * small.size + small.codes.astype(np.uint8)
            big = Indicators(codes, None, big.size * small.size)
        merged.append((big, entries))
    return merged
