"""A numeric column cut at given edges. A band includes its lower edge, and the outer two are open."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.dates import SECOND, Day, as_day, outward
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import SettingError, listing, plain, unknown
from glmwidgets.fitting.bases import MISSING, Gap, Levels, Numbers
from glmwidgets.fitting.bins import date_bin_names, exact_bin_names
from glmwidgets.fitting.design import Design


@dataclass(eq=False)
class Binned(Levels):
    """A numeric column cut into intervals, which are then levels."""

    source: Numbers | None = None
    edges: Any = None
    fills_gaps: bool = True  # in an estimator pickled before gaps had a bin of their own

    def positions(self, table: Table) -> Array:
        assert self.source is not None
        bins = np.searchsorted(self.edges, self.source.column(table, self.label), side="right")
        if table.has_gaps(self.label) and not self.fills_gaps:
            bins[np.isnan(table.numbers(self.label))] = len(self.edges) + 1
        return bins

    def gaps(self, split: Split) -> list[Gap]:
        assert self.source is not None
        found = self.source.gaps(split)
        if self.fills_gaps:
            return found
        if None in self.levels:
            remedy, general = "that is its own bin", "A missing number in bins has its own."
        else:
            remedy = "no training row was, so those contribute the average"
            general = "A missing number that has no bin contributes the average."
        return [gap._replace(remedy=remedy, general_remedy=general) for gap in found]

    def level_notes(self, split: Split) -> list[Note]:
        return []


@dataclass(eq=False)
class Bands(Binned):
    """Bins whose edges the user gave, or the target chose."""

    are_days: bool = False
    direction: int = 0  # 1 if the prediction may only rise from band to band, -1 if only fall
    empty: tuple[str, ...] = ()  # the bands that were asked for, but have no training rows

    def without_edge(self, at: int) -> "Bands":
        """The same bands, with the two that meet at an edge as one."""
        edges = np.delete(self.edges, at)
        shares = np.add.reduceat(self.shares, np.delete(np.arange(self.width), at + 1))
        names, levels = _names_and_levels(edges, self.are_days, None in self.levels)
        reference = self.reference - 1 if self.reference > at else self.reference
        return replace(
            self, names=names, levels=levels, shares=shares, reference=reference, edges=edges
        )

    def level_notes(self, split: Split) -> list[Note]:
        name = self.label
        if self.empty:
            text = (
                f"No training row has {name!r} in {listing(self.empty, 5)}. An empty band joins "
                "the one below it or, if there is none, the one above."
            )
            return [Note("empty_bands", text, [name])]
        if self.is_chosen and len(self.edges) == 0:
            verb = {1: "rises", -1: "falls", 0: "differs"}[self.direction]
            text = (
                f"No bands of {name!r} were found between which the target {verb} by more than "
                "chance, so its values are all one band."
            )
            return [Note("one_band", text, [name])]
        return []


def banded(split: Split, name: Name, given: Iterable[Any], reference: Any) -> Bands:
    """The basis for some edges, in any order. The reference is a band's name, or a value in it."""
    table = split.preview.table
    are_days = table.is_date(name)
    asked = _read_edges(table, name, given)
    weights = split.reduce(partial(_weights_by_band, name, asked))
    present, missing = weights[:-1], weights[-1]
    filled = np.flatnonzero(present)
    edges = asked[filled[1:] - 1]
    names, levels = _names_and_levels(edges, are_days, missing > 0)
    asked_names = _names_and_levels(asked, are_days, False)[0]
    shares = present[filled] if len(filled) else np.zeros(1)
    if missing > 0:
        shares = np.r_[shares, missing]
    return Bands(
        name,
        (name,),
        names,
        levels,
        shares / weights.sum(),
        _reference_position(table, name, reference, names, edges),
        Numbers.filled(split, [name]),
        edges,
        fills_gaps=False,
        are_days=are_days,
        empty=tuple(asked_names[at] for at in np.flatnonzero(present == 0)),
        measured=False,
        chosen_reference=reference is not None,
    )


def monotone_bands(design: Design) -> dict[int, Bands]:
    """The bands that have a direction, by the position of their block."""
    firsts = enumerate(block.factors[0] for block in design.blocks)
    return {at: basis for at, basis in firsts if isinstance(basis, Bands) and basis.direction}


def band_codes(edges: Array, values: Array) -> Array:
    """Each value's band; one past the last where it is missing."""
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))


def written_edges(edges: Array, are_days: bool) -> list[Any]:
    """Edges as a user would give them."""
    if are_days:
        return [outward(Day(edge)) for edge in edges]
    return [int(edge) if edge.is_integer() else edge for edge in edges.tolist()]


def _weights_by_band(name: Name, edges: Array, rows: MemorySplit) -> Array:
    codes = band_codes(edges, rows.table.numbers(name))
    return np.bincount(codes, rows.row_weights, len(edges) + 2)


def _names_and_levels(edges: Array, are_days: bool, has_gaps: bool) -> tuple[list[str], list[Any]]:
    names = date_bin_names(edges) if are_days else exact_bin_names(edges)
    return ([*names, MISSING], [*names, None]) if has_gaps else (names, list(names))


def _read_edges(table: Table, name: Name, given: Iterable[Any]) -> Array:
    """Distinct edges in order. Infinite ones add nothing, since the outer bands are open."""
    edges = []
    for value in given:
        if isinstance(value, float | np.floating) and np.isinf(value):
            continue
        if (edge := _as_number(table, name, value)) is None:
            kind = "dates, such as '2024-12-31'" if table.is_date(name) else "numbers"
            raise SettingError(
                f"A list in transforms gives the edges of bands, which for {name!r} are {kind}; "
                f"got {plain(value)!r}."
            )
        edges.append(edge)
    return np.unique(edges) + 0.0  # which turns -0.0 into 0.0


def _as_number(table: Table, name: Name, value: Any) -> float | None:
    """A value as `Table.numbers` has that column, or None if the column could not hold it."""
    if value is pd.NaT:
        return None
    if table.is_date(name):
        if table.zones[name] is not None and getattr(value, "tzinfo", None) is not None:
            value = pd.Timestamp(value).tz_convert(table.zones[name])
        return as_day(value)
    if isinstance(value, timedelta | np.timedelta64):
        if not table.is_time(name):
            return None
        value = pd.Timedelta(value).total_seconds() * SECOND
    return float(value) if isinstance(value, Real) and np.isfinite(float(value)) else None


def _reference_position(
    table: Table, name: Name, reference: Any, names: list[str], edges: Array
) -> int:
    if reference is None:
        return 0
    if isinstance(reference, str) and reference in names:
        return names.index(reference)
    if (value := _as_number(table, name, reference)) is None:
        message = unknown(f"reference band of {name!r}", reference, names)
        raise SettingError(f"{message} Or give a value that lies in the band.")
    return int(np.searchsorted(edges, value, side="right"))
