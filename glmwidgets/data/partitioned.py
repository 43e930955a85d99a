"""Rows that stay in their partitions. Sums come from all of them, and single rows are fetched."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from glmwidgets.data.cluster import Partitions
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split, is_column_name, lined_up
from glmwidgets.data.summaries import Merge, Spread, Tally, added
from glmwidgets.data.survey import Survey, stacked
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.errors import DataError, NoRowsError, counted, plain

T = TypeVar("T")
Change = Callable[[Any], MemorySplit]
MAX_LEVELS = 100_000
_BLOCK, _BLOCKS_KEPT = 256, 64  # rows are fetched with their neighbours


@dataclass(frozen=True, eq=False)
class PartitionedSplit(Split):
    """The rows of a Dask DataFrame."""

    in_memory = False
    surveyed_rows: MemorySplit  # the sample and the witness rows
    partitions: Partitions
    steps: tuple[Change, ...]  # from what a partition holds to a MemorySplit
    survey: Survey
    _blocks: dict[tuple[int, int], tuple[Any, Any]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> "PartitionedSplit":
        """Survey a Dask DataFrame."""
        name, column = (weights, None) if is_column_name(weights) else (None, weights)
        return cls._surveyed(Partitions(X, y, column), (partial(_line_up, name),))

    @classmethod
    def _surveyed(cls, partitions: Partitions, steps: tuple[Change, ...]) -> "PartitionedSplit":
        def survey_one(at: int, frames: list[Any]) -> tuple[Survey | None, int]:
            return _on_part(steps, partial(Survey.of, at, _fingerprint(frames)), at, frames), len(
                frames[0]
            )

        def merge(results: Sequence[tuple[Survey | None, int]]) -> tuple[Survey | None, int]:
            surveys, counts = zip(*results, strict=True)
            return _of_present(Survey.merged)(surveys), sum(counts)

        survey, count = partitions.reduce(survey_one, merge)
        if survey is None:
            raise NoRowsError(
                "The data has no rows. Check the filter or the files that it came from."
            )
        table, kept = Table(survey.X), sum(survey.lengths.values())
        table.is_sample = len(table) < kept
        notes = []
        if kept < count:
            notes.append(
                Note(
                    "dropped_rows", f"Dropped {counted(count - kept, 'row')} with no values at all."
                )
            )
        return cls(
            MemorySplit(table, survey.y, survey.weights), partitions, steps, survey, notes=notes
        )

    def __post_init__(self) -> None:
        if not set(self.preview.table.names) <= set(self.survey.X.columns):
            raise DataError(
                "The model knows its columns by other names. Give the Dask DataFrame the names "
                f"{self.preview.table.names[:5]} and so on, or fit the model on a DataFrame."
            )

    @cached_property
    def _starts(self) -> Array:
        """Each partition's first position, and then the number of rows."""
        lengths = [self.survey.lengths.get(at, 0) for at in range(len(self.partitions))]
        return np.cumsum([0, *lengths])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def total_weight(self) -> float:
        return self.survey.total_weight

    # All the rows

    def _runner(self, compute: Callable[[MemorySplit], T]) -> Callable[[int, Any], Any]:
        steps, starts, fingerprints = self.steps, self._starts, self.survey.fingerprints

        def run(at: int, frames: Any) -> T | None:
            def placed(part: MemorySplit) -> T:
                if _fingerprint(frames) != fingerprints.get(at):
                    raise DataError(
                        "It has other rows, or another order, than when it was first read. After a "
                        "join, shuffle or sample, call persist() on the frame, or write it to Parquet."
                    )
                return compute(replace(part, start=int(starts[at])))

            return _on_part(steps, placed, at, frames)

        return run

    def reduce(self, compute: Callable[[MemorySplit], Any], merge: Merge = added) -> Any:
        return self.partitions.reduce(self._runner(compute), _of_present(merge))

    def changed(self, change: Callable[[MemorySplit], MemorySplit]) -> Self:
        return replace(self, surveyed_rows=change(self.preview), steps=(*self.steps, change))

    def with_table(self, table: Table) -> Self:
        return replace(self, surveyed_rows=self.preview.with_table(table))

    def weighted(self) -> "PartitionedSplit":
        if not self.survey.weightless:
            return self
        return replace(
            self._surveyed(self.partitions, (*self.steps, MemorySplit.weighted)), notes=self.notes
        )

    def where(self, wanted: Callable[[MemorySplit], Array]) -> "PartitionedSplit":
        return self._surveyed(self.partitions, (*self.steps, lambda part: part.where(wanted)))

    def spread(self, name: Name) -> Spread:
        if name not in self.survey.spreads:
            self.survey.spreads[name] = self.reduce(lambda part: part.spread(name), Spread.merged)
        return self.survey.spreads[name]

    def tally(self, name: Name) -> Tally:
        def merge(parts: Sequence[Tally]) -> Tally:
            return few(Tally.merged(parts))

        def few(tally: Tally) -> Tally:
            if len(tally.levels) > MAX_LEVELS:
                raise DataError(
                    f"Column {name!r} has over {MAX_LEVELS:,} levels. Group them, or drop it."
                )
            return tally

        if name not in self.survey.tallies:
            self.survey.tallies[name] = self.reduce(lambda part: few(part.tally(name)), merge)
        return self.survey.tallies[name]

    # The rows in memory

    @property
    def preview(self) -> MemorySplit:
        return self.surveyed_rows

    @cached_property
    def sampled(self) -> tuple[MemorySplit, Array]:
        chosen = np.isin(np.arange(len(self.preview.table)), self.survey.sampled)
        partitions, rows = self.survey.places[chosen].T
        return self.preview.keep(chosen), self._starts[partitions] + rows

    def sample(self, size: int) -> MemorySplit:
        return self.sampled[0].sample(size)

    # Single rows

    def _fetch(self, position: int) -> tuple[Any, Any, int]:
        """The block that holds a row, its target, and where the row is in them."""
        at = int(np.searchsorted(self._starts, position, side="right")) - 1
        block, row = divmod(int(position - self._starts[at]), _BLOCK)
        if (at, block) not in self._blocks:
            if len(self._blocks) >= _BLOCKS_KEPT:
                del self._blocks[next(iter(self._blocks))]
            self._blocks[at, block] = self.partitions.one(at, self._runner(partial(_block, block)))
        return *self._blocks[at, block], row

    def rows(self, ids: Sequence[int], edits: Edits | None = None) -> Table:
        # The sample goes first to give the columns their types: a block may hold only gaps.
        pieces = [frame.iloc[[row]] for frame, _, row in map(self._fetch, ids)]
        table = Table(stacked([self.preview.table.data.iloc[:1], *pieces]))
        return table.take(range(1, len(ids) + 1), edits)

    def targets(self, ids: Sequence[int]) -> list[Any]:
        return [None if y is None else plain(y.iat[row]) for _, y, row in map(self._fetch, ids)]


def _line_up(weights_name: Name | None, frames: list[Any]) -> MemorySplit:
    return lined_up(frames[0], frames[1], frames[2] if weights_name is None else weights_name)


def _fingerprint(frames: list[Any]) -> tuple[int, ...]:
    """A partition's length, and a hash of a few of its rows."""
    every = len(frames[0]) // 32 + 1
    some = (pd.DataFrame(each.iloc[::every]).iloc[:, :8] for each in frames[:2] if each is not None)
    return len(frames[0]), *(zlib.crc32(rows.to_csv(index=False).encode()) for rows in some)


def _block(block: int, part: MemorySplit) -> tuple[Any, Any]:
    rows = np.arange(block * _BLOCK, min(len(part), (block + 1) * _BLOCK))
    return part.table.take(rows).data, None if part.y is None else part.y.take(rows)


def _on_part(
    steps: Sequence[Change], compute: Callable[[MemorySplit], T], at: int, part: Any
) -> T | None:
    """``compute`` on one partition, or None if that has no rows."""
    try:
        for step in steps:
            part = step(part)
        return compute(part)
    except NoRowsError:
        return None
    except DataError as error:
        raise DataError(f"In partition {at}: {error}") from None


def _of_present(merge: Callable[[Sequence[T]], T]) -> Callable[[Sequence[Any]], Any]:
    """``merge``, for results of which some are None."""

    def merge_present(results: Sequence[T | None]) -> T | None:
        present = [result for result in results if result is not None]
        return merge(present) if present else None

    return merge_present
