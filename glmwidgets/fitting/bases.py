"""What a column becomes in a linear model: straight lines, levels, or a curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from glmwidgets.data.dates import Day, as_day
from glmwidgets.data.notes import Note
from glmwidgets.data.spellings import Speller, tidy, usual_spellings
from glmwidgets.data.split import MemorySplit, Split, ordered_levels
from glmwidgets.data.summaries import Moments, Tally
from glmwidgets.data.table import Array, Codes, Name, SparseTable, Table
from glmwidgets.errors import DataError, SettingError, counted, listing, unknown

MISSING = "missing"
# The name of a category dtype's categories, if they are quantities that merely have few values.
FEW_NUMBERS = "few numbers"
_MOST_GAPS_LISTED = 8


class Gap(NamedTuple):
    """A column's missing values, and what the model does about them."""

    column: Name
    rows: int
    remedy: str
    general_remedy: str  # the same, for a sentence about many columns


def gap_notes(gaps: Sequence[Gap]) -> list[Note]:
    """One note on all the missing values, or none."""
    gaps = sorted(dict.fromkeys(gaps), key=lambda gap: -gap.rows)
    columns = [gap.column for gap in gaps]
    if not gaps:
        return []
    if len(gaps) == 1:
        (gap,) = gaps
        text = f"Column {gap.column!r} is missing in {counted(gap.rows, 'row')}; {gap.remedy}."
        return [Note("missing_values", text, columns)]
    shown = ", ".join(
        f"{gap.column!r} ({counted(gap.rows, 'row')})" for gap in gaps[:_MOST_GAPS_LISTED]
    )
    if len(gaps) > _MOST_GAPS_LISTED:
        shown += f" and {len(gaps) - _MOST_GAPS_LISTED:,} more"
    remedies = " ".join(dict.fromkeys(gap.general_remedy for gap in gaps))
    return [
        Note(
            "missing_values",
            f"{len(gaps):,} columns have missing values: {shown}. {remedies}",
            columns,
        )
    ]


class Encoded(NamedTuple):
    """Design columns for some rows: ``values[codes]``, or ``values`` itself if there are no codes.

    Keeping the codes apart is what spares us the one-hot matrix.
    """

    values: Any
    codes: Array | None = None

    def dense(self) -> Array:
        """One row per row of the data."""
        rows = self.values if self.codes is None else self.values[self.codes]
        return rows.toarray() if sparse.issparse(rows) else rows

    def moments(self, split: MemorySplit) -> tuple[Array, Array]:
        """Each column's weighted mean and variance."""
        if self.codes is None:
            return split.moments(self.values)
        shares = split.counts(self.codes, self.values.shape[0])
        return MemorySplit(split.table, weights=shares).moments(self.values)


@dataclass(eq=False)
class Basis:
    """Design columns made from the user's ``columns``, each ``(raw - shift) / scale``."""

    label: Name
    columns: tuple[Name, ...]
    names: list[Any]
    shift: Any = field(default=0.0, kw_only=True)
    scale: Any = field(default=1.0, kw_only=True)
    # Whether the columns are quantities, which have units, rather than 0/1 flags.
    measured: bool = field(default=True, kw_only=True)
    is_chosen: bool = field(default=False, kw_only=True)  # whether the target decided its form
    is_coded: ClassVar[bool] = False  # whether rows are always looked up by a code

    @property
    def origin(self) -> "Basis":
        """What reads the user's column: the basis that feeds this one, or else itself."""
        source = getattr(self, "source", None)
        return self if source is None else source.origin

    @property
    def width(self) -> int:
        """The number of design columns."""
        return len(self.names)

    @property
    def parts(self) -> list[Name]:
        """What this basis is the product of, for tests of terms."""
        return [self.label]

    def raw(self, table: Table) -> Encoded:
        """The columns before scaling."""
        raise NotImplementedError

    def encode(self, table: Table) -> Encoded:
        """The design columns."""
        return table.remember(self, self._scaled)

    def _scaled(self, table: Table) -> Encoded:
        values, codes = self.raw(table)
        if sparse.issparse(values):  # never shifted
            return Encoded(
                values.multiply(1 / self.scale).tocsr() if self.measured else values, codes
            )
        shifted = np.subtract(values, self.shift, dtype=float)
        return Encoded(np.divide(shifted, self.scale, out=shifted), codes)

    def moments(self, split: Split) -> tuple[Array, Array]:
        """The weighted mean and variance of each column before scaling."""
        if self.is_coded:
            return split.pooled(lambda part: self.raw(part.table).moments(part))
        return split.moments_in_pieces(lambda table: self.raw(table).dense())

    def extremes(self, split: Split) -> tuple[Array, Array]:
        """The least and greatest value of each column before scaling."""

        def of(part: MemorySplit) -> tuple[Array, Array]:
            values, codes = self.raw(part.table)
            if codes is not None:
                values = values[np.flatnonzero(np.bincount(codes))]
            low, high = values.min(axis=0), values.max(axis=0)
            return (low.toarray(), high.toarray()) if sparse.issparse(low) else (low, high)

        return split.reduce(of, lambda ends: (np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))))

    def gaps(self, split: Split) -> list[Gap]:
        """The missing values in these rows."""
        source = getattr(self, "source", None)
        return [] if source is None else source.gaps(split)

    def level_notes(self, split: Split) -> list[Note]:
        """What a reader should know about the levels in these rows."""
        source = getattr(self, "source", None)
        return [] if source is None else source.level_notes(split)


@dataclass(eq=False)
class Numbers(Basis):
    """Numeric columns as they are. Many can share one basis, so that wide data stays vectorised."""

    # What stands in for a missing value in each column; None if the model takes none.
    fill: dict[Name, float] | None = None

    @classmethod
    def of(cls, columns: Sequence[Name], **settings: Any) -> "Numbers":
        """A basis named after its columns."""
        return cls(columns[0], tuple(columns), list(columns), **settings)

    @classmethod
    def filled(cls, split: Split, columns: Sequence[Name]) -> "Numbers":
        """A basis in which a missing value is its column's mean over these rows."""
        fill = {name: float(split.spread(name).present.mean) for name in columns}
        dates = {name: Day(fill[name]) for name in split.preview.table.zones if name in fill}
        return cls.of(columns, fill=fill | dates)

    @cached_property
    def position(self) -> dict[Name, int]:
        """Where each of the user's columns is."""
        return {name: at for at, name in enumerate(self.columns)}

    def column(self, table: Table, name: Name) -> Array:
        """One column before scaling; no copy unless values are missing."""
        values = table.numbers(name)
        if not table.has_gaps(name):
            return values
        if self.fill is None:
            raise DataError(
                f"Column {name!r} is missing in {table.describe(np.isnan(values))}, and this model "
                "takes no missing values. Fill or drop them."
            )
        return np.where(np.isnan(values), self.fill[name], values)

    def raw(self, table: Table) -> Encoded:
        if isinstance(table, SparseTable):
            matrix = table.matrix(self.columns)
            return Encoded(matrix.toarray() if np.any(self.shift) or self.width == 1 else matrix)
        return Encoded(np.array([self.column(table, name) for name in self.columns]).T)

    def moments(self, split: Split) -> tuple[Array, Array]:
        if isinstance(split.preview.table, SparseTable):
            return split.pooled(lambda part: part.moments(part.table.matrix(self.columns)))
        found = []
        for name in self.columns:
            present, gaps = split.spread(name)
            if gaps:
                self.column(split.preview.table, name)  # which refuses them, if there is no fill
                filled = Moments(split.total_weight - present.weight, (self.fill or {})[name], 0)
                present = Moments.merged([present, filled])
            found.append(present)
        return np.array(found).T[1], np.array(found).T[2]

    def extremes(self, split: Split) -> tuple[Array, Array]:
        if isinstance(split.preview.table, SparseTable):
            return super().extremes(split)
        columns = [self.column(split.preview.table, name) for name in self.columns]
        return np.array([c.min() for c in columns]), np.array([c.max() for c in columns])

    def gaps(self, split: Split) -> list[Gap]:
        if self.fill is None or isinstance(split.preview.table, SparseTable):
            return []
        return [
            Gap(
                name,
                split.spread(name).gaps,
                f"the training mean, {_written(self.fill[name])}, stands in for it",
                "The training mean stands in for a missing number.",
            )
            for name in self.columns
            if split.preview.table.has_gaps(name)
        ]


def _written(value: float) -> str:
    return str(Day(np.floor(value))) if isinstance(value, Day) else f"{value:.4g}"


@dataclass(eq=False)
class Levels(Basis):
    """One flag per level, the reference included. A level of None stands for missing."""

    levels: list[Any]
    shares: Array  # of the training rows: a level not seen there is this mix of the others
    reference: int = 0
    # Whether the user named the reference, or an order that starts with it.
    chosen_reference: bool = field(default=False, kw_only=True)
    # Another library's model tells all spellings apart, where ours match them.
    exact: bool = field(default=False, kw_only=True)
    takes_nearest: bool = field(default=False, kw_only=True)  # for a number that is no level
    is_coded = True

    @classmethod
    def learn(
        cls,
        split: Split,
        name: Name,
        reference: Any = None,
        order: list[Any] | None = None,
        exact: bool = False,
    ) -> "Levels":
        """The levels that occur in a column. The reference defaults to the first."""
        tally, dtype = split.tally(name), split.preview.table.dtypes[name]
        tally = tally if exact else _in_usual_spellings(tally)
        present = {v for v, w in zip(tally.levels[1:], tally.weights[1:], strict=True) if w > 0}
        if order is None:
            levels = cls.of_tally(name, tally, ordered_levels(dtype, present), reference)
        else:
            spelt = order if exact else list(map(Speller(present).level, order))
            levels = cls.of_tally(name, tally, list(dict.fromkeys(spelt)), reference)
            levels.chosen_reference = True
        levels.exact = exact
        levels.takes_nearest = hasattr(dtype, "categories") and dtype.categories.name == FEW_NUMBERS
        return levels

    @staticmethod
    def of_tally(name: Name, tally: Tally, order: list[Any], reference: Any) -> "Levels":
        """The levels in ``order`` that have rows, and then the missing one."""
        total = tally.weights.sum()
        share = {v: w / total for v, w in zip(tally.levels, tally.weights, strict=True) if w > 0}
        levels = [level for level in [*order, None] if level in share]
        names = [str(level) for level in levels]
        if None in share:
            names[-1] = f"({MISSING})" if MISSING in levels else MISSING
        at = 0
        if reference is not None:
            if reference not in levels + names and (day := as_day(reference)) is not None:
                reference = day
            if reference not in levels + names:
                reference = {tidy(level): level for level in levels}.get(tidy(reference), reference)
            if reference not in levels + names:
                present = [level for level in levels if level is not None]
                raise SettingError(unknown(f"reference level of {name!r}", reference, present))
            at = (levels + names).index(reference) % len(levels)
        shares = np.array([share[level] for level in levels])
        chosen = reference is not None
        return Levels(
            name, (name,), names, levels, shares, at, measured=False, chosen_reference=chosen
        )

    @cached_property
    def _position(self) -> dict[Any, int]:
        return {level: at for at, level in enumerate(self.levels)}

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.levels)

    def position_of(self, value: Any) -> int:
        """The level that a value is; one past the last if it is none."""
        if (at := self._position.get(value)) is not None:
            return at
        if not self.exact:
            value = self._speller.level(value)
        if self.takes_nearest and isinstance(value, Real):
            numbers = (level for level in self.levels if level is not None)
            value = min(numbers, key=lambda level: abs(level - value), default=value)
        return self._position.get(value, self.width)

    @cached_property
    def _flags(self) -> Any:
        if self.width <= 64:
            return np.vstack([np.eye(self.width), self.shares])
        return sparse.vstack([sparse.eye_array(self.width), self.shares[None]], format="csr")

    def codes(self, table: Table) -> Codes:
        """The values that are matched to the levels."""
        return table.codes(self.columns[0])

    def tally(self, split: Split) -> Tally:
        """The summary of those values."""
        return split.tally(self.columns[0])

    def unseen(self, tally: Tally) -> dict[Any, int]:
        """The values that are no level, with their numbers of rows."""
        return {
            MISSING if value is None else value: int(rows)
            for value, rows in zip(tally.levels, tally.rows, strict=True)
            if rows and self.position_of(value) == self.width
        }

    def positions(self, table: Table) -> Array:
        """Each row's level; one past the last for a level not seen in training."""
        codes, values = self.codes(table)
        values = [*values, None]
        if len(codes) < len(values):
            return np.array([self.position_of(values[code]) for code in codes])
        lookup = list(map(self.position_of, values))
        return np.array(lookup, np.min_scalar_type(self.width)).take(codes)

    def raw(self, table: Table) -> Encoded:
        return Encoded(self._flags, self.positions(table))

    def _scaled(self, table: Table) -> Encoded:
        return self.raw(table)

    def gaps(self, split: Split) -> list[Gap]:
        if self.width == 1 or None not in self._position:
            return []
        name = self.columns[0]
        rows = int(self.tally(split).rows[0])
        if rows == 0:
            return []
        return [Gap(name, rows, "that is its own level", "A missing category is its own level.")]

    def level_notes(self, split: Split) -> list[Note]:
        name, notes = self.columns[0], []
        if self.width == 1:
            notes.append(
                Note(
                    "one_value",
                    f"Column {name!r} has only one value, so it can have no effect.",
                    [name],
                )
            )
        if unseen := self.unseen(self.tally(split)):
            notes.append(
                Note(
                    "unseen_levels",
                    f"Column {name!r} has levels not seen in training ({listing(unseen, 5)}) in "
                    f"{counted(sum(unseen.values()), 'row')}; they contribute the average.",
                    [name],
                )
            )
        return notes


def _in_usual_spellings(tally: Tally) -> Tally:
    usual = usual_spellings(v for v, n in zip(tally.levels, tally.rows, strict=True) if n)
    levels = [usual.get(level, level) for level in tally.levels]
    return Tally.merged([tally._replace(levels=levels)])


@dataclass(eq=False)
class Coded(Basis):
    """A row of numbers per level: contrasts, ranks, target means."""

    source: Levels
    coding: Any
    is_coded = True

    def raw(self, table: Table) -> Encoded:
        flags, codes = self.source.raw(table)
        return Encoded(flags @ self.coding, codes)


@dataclass(eq=False)
class Curve(Basis):
    """Any row-by-row function of the columns: a logarithm, a spline, a fitted transformer."""

    function: Callable[[Table], Encoded]
    source: Basis | None = None  # what feeds the function, if that has notes of its own

    def raw(self, table: Table) -> Encoded:
        with np.errstate(all="ignore"):
            values, codes = encoded = self.function(table)
        if not np.isfinite(values.sum()):
            wrong = ~np.isfinite(values.sum(axis=1))
            wrong = wrong if codes is None else wrong[codes]
            if wrong.any():
                cells = table.series(self.columns[0])[wrong].unique()
                raise DataError(
                    f"{self.names[0]!r} is not defined where {self.columns[0]!r} is "
                    f"{listing(cells, 3)}, in {table.describe(wrong)}. Use other values, or "
                    "another transform."
                )
        return encoded
