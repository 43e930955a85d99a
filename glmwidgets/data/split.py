"""Rows with their target and weights, lined up and checked."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.data.inputs import as_table, is_dask
from glmwidgets.data.notes import Note
from glmwidgets.data.spellings import tidy
from glmwidgets.data.summaries import Merge, Moments, Spread, Tally, added
from glmwidgets.data.table import (
    Array,
    Codes,
    Edits,
    Name,
    SparseTable,
    Table,
    as_codes,
    as_numbers,
)
from glmwidgets.errors import DataError, NoRowsError, counted, listing, needs_memory, plain
from glmwidgets.versions import unshared

WEIGHTS_LEFT_OUT = Note(
    "weights_left_out",
    "The model was fitted with weights, but these rows have none, so the baseline, importances and "
    "accuracy are unweighted. Pass sample_weight to weight them.",
)


@dataclass(frozen=True, eq=False)
class Split(ABC):
    """The training rows or the test rows: a `MemorySplit` or a `PartitionedSplit`.

    What they share is sums over every row, single rows, and samples that say that they are.
    """

    in_memory: ClassVar[bool]
    holds_rows: ClassVar[bool] = True
    notes: list[Note] = field(default_factory=list, kw_only=True)
    _known: dict[Any, Any] = field(default_factory=dict, init=False)

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def total_weight(self) -> float:
        """The number of rows, or the sum of their weights."""

    @property
    def names(self) -> list[Name]:
        """The columns."""
        return self.preview.table.names

    @property
    def has_target(self) -> bool:
        """Whether a target was given."""
        return self.preview.y is not None

    @property
    def has_weights(self) -> bool:
        """Whether weights were given."""
        return self.preview.weights is not None

    # Samples, and single rows

    @property
    @abstractmethod
    def preview(self) -> "MemorySplit":
        """Rows that show every column's type, levels, gaps and extremes. They are not for sums."""

    @property
    @abstractmethod
    def sampled(self) -> tuple["MemorySplit", Array]:
        """A uniform sample, and its rows' positions: all of them, if they are in memory."""

    @abstractmethod
    def sample(self, size: int) -> "MemorySplit":
        """At most ``size`` rows, the same ones every time."""

    @abstractmethod
    def rows(self, ids: Sequence[int], edits: Edits | None = None) -> Table:
        """Rows by position."""

    @abstractmethod
    def targets(self, ids: Sequence[int]) -> list[Any]:
        """Those rows' targets, or None for each."""

    def whole(self, purpose: str, instead: str = "") -> "MemorySplit":
        """All the rows, or an error that says that ``purpose`` needs them in memory."""
        if not isinstance(self, MemorySplit):
            raise needs_memory(purpose, instead)
        return self

    # Other rows, made from these

    @abstractmethod
    def weighted(self) -> Self:
        """Only the rows that carry weight."""

    @abstractmethod
    def where(self, wanted: Callable[["MemorySplit"], Array]) -> Self:
        """Only the rows that a function of any part of them marks."""

    @abstractmethod
    def changed(self, change: Callable[["MemorySplit"], "MemorySplit"]) -> Self:
        """The same rows with another target, or other columns."""

    @abstractmethod
    def with_table(self, table: Table) -> Self:
        """The same rows, with the preview's table under a model's names for its columns."""

    def with_columns(self, names: Sequence[Name]) -> Self:
        """The same rows with only these columns, in this order."""
        return self.changed(partial(_only, names))

    # Sums over every row

    @abstractmethod
    def reduce(self, compute: Callable[["MemorySplit"], Any], merge: Merge = added) -> Any:
        """``compute`` on each partition, merged. A result of None is left out."""

    @abstractmethod
    def spread(self, name: Name) -> Spread:
        """The summary of a numeric column."""

    @abstractmethod
    def tally(self, name: Name) -> Tally:
        """The summary of a column's levels. Some may have no rows."""

    def average(self, means: Callable[["MemorySplit"], Array]) -> Array:
        """The weighted mean over all rows, from the ``means`` over each partition's."""
        return self.pooled(lambda part: (means(part), 0))[0]

    def pooled(self, moments: Callable[["MemorySplit"], tuple[Any, Any]]) -> tuple[Any, Any]:
        """The weighted mean and variance over all rows, from the ``moments`` of each partition's."""

        def of(part: MemorySplit) -> Moments | None:
            weight = part.total_weight
            return Moments(weight, *np.broadcast_arrays(*moments(part))) if weight else None

        return self.reduce(of, Moments.merged)[1:]

    def moments_in_pieces(self, compute: Callable[[Table], Array]) -> tuple[Array, Array]:
        """`moments` of the columns of ``compute(table)``, a run of rows at a time."""

        def of(part: MemorySplit) -> tuple[Any, Any]:
            found = []
            for rows, table in part.table.pieces():
                piece = MemorySplit(
                    table, weights=None if part.weights is None else part.weights[rows]
                )
                if piece.total_weight > 0:
                    found.append(Moments(piece.total_weight, *piece.moments(compute(table))))
            return Moments.merged(found)[1:]

        return self.pooled(of)

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        """``compute()``, kept with these rows."""
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]


@dataclass(frozen=True, eq=False)
class MemorySplit(Split):
    """Rows in memory: all of them, a sample, or one partition."""

    in_memory = True
    table: Table
    y: pd.Series | None = None
    weights: Array | None = None
    origin: Array | None = None  # positions in the user's table, if some rows were dropped
    start: int = 0  # the first row's position, if this is one partition of many

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def row_weights(self) -> Array:
        """Each row's weight; ones if none were given."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def keep(self, mask: Array, reason: str | None = None) -> "MemorySplit":
        """Only the rows in ``mask``, with a note if ``reason`` says why the rest went."""
        rows = np.flatnonzero(mask)
        if len(rows) == len(self):
            return self
        if len(rows) == 0:
            raise NoRowsError(
                f"No rows are left after dropping those with {reason or 'zero weight'}."
            )
        dropped = Note(
            "dropped_rows", f"Dropped {counted(len(self) - len(rows), 'row')} with {reason}."
        )
        return replace(
            self,
            table=self.table.take(rows),
            y=None if self.y is None else self.y.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            origin=rows if self.origin is None else self.origin[rows],
            notes=[*self.notes, dropped] if reason else self.notes,
        )

    def weighted(self) -> "MemorySplit":
        return self if self.weights is None else self.keep(self.weights > 0)

    def where(self, wanted: Callable[["MemorySplit"], Array]) -> "MemorySplit":
        return self.keep(wanted(self))

    def changed(self, change: Callable[["MemorySplit"], "MemorySplit"]) -> "MemorySplit":
        return change(self)

    def with_table(self, table: Table) -> "MemorySplit":
        return replace(self, table=table)

    def rows(self, ids: Sequence[int], edits: Edits | None = None) -> Table:
        return self.table.take(ids, edits)

    def targets(self, ids: Sequence[int]) -> list[Any]:
        return [None if self.y is None else plain(self.y.iat[at]) for at in ids]

    @property
    def preview(self) -> "MemorySplit":
        return self

    @property
    def sampled(self) -> tuple["MemorySplit", Array]:
        return self, np.arange(len(self))

    def sample(self, size: int) -> "MemorySplit":
        if len(self) <= size:
            return self
        chosen = np.zeros(len(self), bool)
        chosen[np.random.default_rng(0).choice(len(self), size, replace=False)] = True
        return self.keep(chosen)

    def mean(self, values: Any) -> Any:
        """The weighted mean over rows of a vector, or of each column of a matrix."""
        total = values.sum(axis=0) if self.weights is None else self.weights @ values
        return total / self.total_weight

    def moments(self, values: Any) -> tuple[Any, Any]:
        """The weighted mean and variance over rows."""
        mean = self.mean(values)
        if sparse.issparse(values):
            return mean, np.maximum(self.mean(values.power(2)) - mean**2, 0)
        if self.weights is None and values.ndim == 1:
            square = values @ values / len(self)
            if mean**2 < 0.9999 * square:  # else the subtraction would lose too many digits
                return mean, square - mean**2
        centred = values - mean
        return mean, self.mean(np.square(centred, out=centred))

    def counts(self, codes: Array, size: int) -> Array:
        """The share of the weight that falls on each code."""
        return np.bincount(codes, self.weights, size) / self.total_weight

    def reduce(self, compute: Callable[["MemorySplit"], Any], merge: Merge = added) -> Any:
        return compute(self)

    def spread(self, name: Name) -> Spread:
        if (Spread, name) not in self._known:
            values, rows = self.table.numbers(name), self
            gaps = np.isnan(values) if self.table.has_gaps(name) else None
            if gaps is not None:
                values, rows = (
                    np.where(gaps, 0, values),
                    MemorySplit(self.table, weights=self.row_weights * ~gaps),
                )
            moments = rows.moments(values) if rows.total_weight else (0.0, 0.0)
            count = 0 if gaps is None else int(gaps.sum())
            self._known[Spread, name] = Spread(Moments(rows.total_weight, *moments), count)
        return self._known[Spread, name]

    def tally(self, name: Name) -> Tally:
        if (Tally, name) not in self._known:
            self._known[Tally, name] = self.tally_of(self.table.codes(name))
        return self._known[Tally, name]

    def tally_of(self, column: Codes) -> Tally:
        """The summary of levels that were made from these rows."""
        codes, levels = column
        rows = np.bincount(codes + 1, minlength=len(levels) + 1)
        weights = rows if self.weights is None else np.bincount(codes + 1, self.weights, len(rows))
        return Tally([None, *levels], rows, weights)


def _only(names: Sequence[Name], split: MemorySplit) -> MemorySplit:
    return replace(split, table=Table(split.table.frame(names)))


def lined_up(X: Any, y: Any = None, weights: Any = None) -> MemorySplit:
    """The user's features, target and weights in memory, checked. All may be weightless."""
    table = as_table(X)
    target = None if y is None else as_column(y, table, "y")
    split = MemorySplit(table, target)
    if target is not None and target.hasnans and not isinstance(table, SparseTable):
        blank = target.isna().to_numpy() & table.data.isna().all(axis=1).to_numpy()
        split = split.keep(~blank, "no values at all")
    if weights is None:
        return split
    if is_column_name(weights):
        table.require([weights], "weights column")
        weights = table.series(weights)
    values = as_numbers(as_column(weights, table, "sample_weight"), "sample_weight")
    values = values if split.origin is None else values[split.origin]
    wrong = ~(np.isfinite(values) & (values >= 0))
    if wrong.any():
        raise DataError(
            f"Weights are missing, infinite or negative in {split.table.describe(wrong)}. "
            "Correct them, or drop the rows."
        )
    return replace(split, weights=values.copy())


def is_column_name(value: Any) -> bool:
    """Whether an argument names a column, rather than holding its values."""
    return isinstance(value, str | int)


def as_names(names: Any) -> list[Name]:
    """None, one column's name or several, as a list."""
    return [] if names is None else [names] if is_column_name(names) else list(names)


def as_column(values: Any, table: Table, what: str) -> pd.Series:
    """One value per row of ``table``, on its index."""
    if is_column_name(values):
        raise DataError(f"{what} must hold a value for each row, such as frame[{values!r}].")
    if is_dask(values):
        raise DataError(f"{what} is a Dask collection but X is not. Call {what}.compute().")
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
        values.index = table.index if len(values) == len(table) else values.index
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    labelled = isinstance(values, pd.Series)
    if not labelled and not isinstance(values, pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if values.ndim == 0 or values.size != len(values):
            raise DataError(f"{what} should be a 1d array, but has shape {values.shape}.")
        values = values.ravel()
    if len(values) != len(table):
        raise DataError(
            f"X has {counted(len(table), 'row')} but {what} has {len(values):,}: inconsistent "
            "numbers of samples. Take both from the same frame."
        )
    if labelled and isinstance(table.data, pd.DataFrame) and table.named:
        if not values.index.equals(table.index):
            raise DataError(
                f"X and {what} have different indexes, so their rows may not match. Pass "
                f"{what}.loc[X.index] to match by label, or {what}.to_numpy() to match by position."
            )
    column = unshared(values) if labelled else pd.Series(values, copy=True)
    return column.infer_objects().set_axis(table.index)


def target_name(y: pd.Series | None) -> Name:
    """What to call the target in messages and on axes."""
    return "y" if y is None or y.name is None else y.name


def require_complete(y: pd.Series, table: Table) -> None:
    """Raise if the target is missing or infinite anywhere."""
    wrong = ~np.isfinite(y.to_numpy()) if y.dtype == float else y.isna().to_numpy()
    if wrong.any():
        raise DataError(
            f"The target {target_name(y)!r} is missing (NaN) or infinite in "
            f"{table.describe(wrong)}. Drop those rows."
        )


def ordered_levels(dtype: Any, present: set[Any]) -> list[Any]:
    """A category dtype's own order; anything else sorted."""
    if isinstance(dtype, pd.CategoricalDtype):
        return [level for level in dtype.categories.tolist() if level in present]
    return sorted_levels(present)


def sorted_levels(levels: Iterable[Any]) -> list[Any]:
    """Levels in order, with any text after the rest."""
    return sorted(levels, key=lambda level: (isinstance(level, str), tidy(level), level))


def classes_of(y: pd.Series) -> list[Any]:
    """The classes that occur in a target, in order."""
    codes, levels = as_codes(y)
    present = np.bincount(codes[codes >= 0], minlength=len(levels))
    return ordered_levels(y.dtype, {level for level, n in zip(levels, present, strict=True) if n})


def class_codes(y: pd.Series, classes: list[Any], table: Table) -> Array:
    """Each row's position in ``classes``."""
    codes, levels = as_codes(y)
    position = {label: at for at, label in enumerate(classes)}
    result = np.array([position.get(level, -1) for level in levels] + [-1])[codes]
    if (result < 0).any():
        raise DataError(
            f"The target {target_name(y)!r} has {listing(y[result < 0].unique(), 5)} in "
            f"{table.describe(result < 0)}, but the model's classes are {listing(classes)}. "
            "Correct those rows, or drop them."
        )
    return result
