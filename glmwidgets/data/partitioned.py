"""Rows that stay in their partitions. Sums come from all of them, and single rows are fetched."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from glmwidgets.data.cluster import Partitions
from glmwidgets.data.split import Split, is_column_name, lined_up
from glmwidgets.data.summaries import Merge, Spread, Tally, added
from glmwidgets.data.survey import Survey, stacked
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.errors import DataError, NoRowsError, counted, plain

T = TypeVar("T")
Step = Callable[[Any], Split]
MAX_LEVELS = 100_000
_BLOCK, _BLOCKS_KEPT = 256, 64  # rows are fetched with their neighbours


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedSplit(Split):
    """``table``, ``y`` and ``weights`` hold a sample, with every column's levels and extremes."""

    in_memory = False
    partitions: Partitions
    steps: tuple[Step, ...]  # from what a partition holds to a Split
    survey: Survey
    _blocks: dict[tuple[int, int], tuple[Any, Any]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> "PartitionedSplit":
        """Survey a Dask DataFrame."""
        name, column = (weights, None) if is_column_name(weights) else (None, weights)
        return cls._surveyed(Partitions(X, y, column), (partial(_line_up, name),))

    @classmethod
    def _surveyed(cls, partitions: Partitions, steps: tuple[Step, ...]) -> "PartitionedSplit":
        def survey_one(at: int, held: list[Any]) -> tuple[Survey | None, int]:
            return _on_part(steps, partial(Survey.of, at, _fingerprint(held)), at, held), len(
                held[0]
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
        notes = [f"Dropped {counted(count - kept, 'row')} with no values at all."] * (kept < count)
        return cls(
            table,
            survey.y,
            survey.weights,
            None,
            notes,
            partitions=partitions,
            steps=steps,
            survey=survey,
        )

    def __post_init__(self) -> None:
        if not set(self.table.names) <= set(self.survey.X.columns):
            raise DataError(
                "The model knows its columns by other names. Give the Dask DataFrame the names "
                f"{self.table.names[:5]} and so on, or fit the model on a DataFrame."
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

    def _runner(self, compute: Callable[[Split], T]) -> Callable[[int, Any], Any]:
        steps, starts, fingerprints = self.steps, self._starts, self.survey.fingerprints

        def run(at: int, held: Any) -> T | None:
            def placed(part: Split) -> T:
                if _fingerprint(held) != fingerprints.get(at):
                    raise DataError(
                        "It has other rows, or another order, than when it was first read. After a "
                        "join, shuffle or sample, call persist() on the frame, or write it to Parquet."
                    )
                return compute(replace(part, start=int(starts[at])))

            return _on_part(steps, placed, at, held)

        return run

    def reduce(self, compute: Callable[[Split], Any], merge: Merge = added) -> Any:
        return self.partitions.reduce(self._runner(compute), _of_present(merge))

    def changed(self, change: Callable[[Split], Split]) -> Split:
        held = change(self.held)
        return replace(self, table=held.table, y=held.y, steps=(*self.steps, change))

    def weighted(self) -> Split:
        if not self.survey.weightless:
            return self
        return replace(
            self._surveyed(self.partitions, (*self.steps, Split.weighted)), notes=self.notes
        )

    def where(self, wanted: Callable[[Split], Array]) -> Split:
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

    def _no_rows_here(self, *arguments: Any) -> Any:
        raise TypeError(
            "These rows are in partitions, so a sum over them must go through reduce()."
        )

    keep = mean = moments = counts = _no_rows_here  # type: ignore[assignment]

    # The rows in memory

    @cached_property
    def held(self) -> Split:
        return Split(self.table, self.y, self.weights)

    @cached_property
    def at_hand(self) -> tuple[Split, Array]:
        chosen = np.isin(np.arange(len(self.table)), self.survey.sampled)
        partitions, rows = self.survey.places[chosen].T
        return self.held.keep(chosen), self._starts[partitions] + rows

    def sample(self, size: int) -> Split:
        return self.at_hand[0].sample(size)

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
        table = Table(stacked([self.table.data.iloc[:1], *pieces]))
        return table.take(range(1, len(ids) + 1), edits)

    def targets(self, ids: Sequence[int]) -> list[Any]:
        return [None if y is None else plain(y.iat[row]) for _, y, row in map(self._fetch, ids)]


def _line_up(weights_name: Name | None, held: list[Any]) -> Split:
    return lined_up(held[0], held[1], held[2] if weights_name is None else weights_name)


def _fingerprint(held: list[Any]) -> tuple[int, ...]:
    """A partition's length, and a hash of a few of its rows."""
    every = len(held[0]) // 32 + 1
    some = (pd.DataFrame(each.iloc[::every]).iloc[:, :8] for each in held[:2] if each is not None)
    return len(held[0]), *(zlib.crc32(rows.to_csv(index=False).encode()) for rows in some)


def _block(block: int, part: Split) -> tuple[Any, Any]:
    rows = np.arange(block * _BLOCK, min(len(part), (block + 1) * _BLOCK))
    return part.table.take(rows).data, None if part.y is None else part.y.take(rows)


def _on_part(steps: Sequence[Step], compute: Callable[[Split], T], at: int, part: Any) -> T | None:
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
