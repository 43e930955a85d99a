"""Axes as they are drawn: as many ticks, and as much of each name, as there is room for."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from glmwidgets.charts.date_ticks import date_ticks
from glmwidgets.charts.frames import DATES, Axis
from glmwidgets.charts.text import cell, fitted, is_number, pixels
from glmwidgets.data.rounding import round_numbers

LINE = 13  # pixels that a line of text needs across
_MOST_STEPS = 5
_NUMBER_GAP, _NAME_GAP = 14, 6  # pixels between neighbours
_SHORTEST_CUT = 80  # pixels; a name that would be cut shorter is slanted instead
_SLANTS = (35, 55, 90)  # degrees


class Extent(NamedTuple):
    """An axis's length in pixels, and how far text may reach past its low and its high end."""

    length: float
    before: float
    after: float
    upright: bool = False


class Ruler(NamedTuple):
    """An axis as it is drawn."""

    title: str
    low: float
    high: float
    ticks: dict[float, str]
    anchor: Literal["start", "middle", "end"] = "middle"  # where the title is along the axis
    slant: int = 0  # of the ticks' text, in degrees


def ruler(axis: Axis, extent: Extent, deepest: float = 0, spare: float = 0) -> Ruler:
    """Fit an axis's ticks and title to its extent.

    Slanted names may hang ``deepest`` pixels below it. Its last ``spare`` pixels stay empty.
    """
    low, high = float(axis.low), float(axis.high)
    used = extent._replace(length=max(extent.length - spare, 1), after=extent.after + spare)
    slant = 0
    if not axis.ticks:
        ticks = _round_ticks(low, high, axis.format, used)
    elif extent.upright or all(map(is_number, axis.ticks.values())):
        ticks = _thinned(axis.ticks, low, high, used)
    else:
        ticks, slant = _names(axis, used, deepest)
    title, anchor = _title(axis.title, extent)
    return Ruler(title, low, high + (high - low) * spare / used.length, ticks, anchor, slant)


def _title(title: str, extent: Extent) -> tuple[str, Literal["start", "middle", "end"]]:
    """A title is centred if it fits so, and otherwise runs into the wider margin."""
    if pixels([title]) <= extent.length + 2 * min(extent.before, extent.after):
        return title, "middle"
    [short] = fitted([title], extent.length + max(extent.before, extent.after))
    return short, "end" if extent.before > extent.after else "start"


@lru_cache(maxsize=512)
def _round_ticks(low: float, high: float, form: str, extent: Extent) -> dict[float, str]:
    """The finest round steps whose numbers stay apart."""
    finest = 0.85 * (high - low) / _MOST_STEPS
    if form == DATES:
        spacings = date_ticks(low, high, finest)
    else:
        steps = [s for s in round_numbers(finest, (1, 2, 2.5, 5, 10, 20, 25, 50)) if s >= finest]
        spacings = [_multiples(step, low, high, form) for step in steps]
    choices = [_unclipped(ticks, low, high, extent) for ticks in spacings]
    for ticks in choices:
        if len(ticks) > 1 and _apart(ticks, low, high, extent, _NUMBER_GAP):
            return ticks
    return _thinned(choices[0], low, high, extent)


def _multiples(step: float, low: float, high: float, form: str) -> dict[float, str]:
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    values = [float(f"{count * step:.12g}") for count in counts]
    if form == "~%":
        return {value: f"{value * 100:g}%" for value in values}
    if low > 1000 and high < 3000:  # which may be years
        return {value: f"{value:.12g}" for value in values}
    # Enough digits to tell a tick from the next, however far both are from zero.
    digits = 3 + math.ceil(math.log10(max(abs(low), abs(high), step) / step))
    return {value: _compact(value, digits) for value in values}


def _compact(value: float, digits: int) -> str:
    for least, unit, suffix in [(1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k")]:
        if least <= abs(value) < 1e12:
            return cell(value / unit, digits) + suffix
    # `cell` would write some of these as years.
    return f"{value:,.12g}" if 1e3 <= value < 1e4 else cell(value, digits)


def _spans(
    ticks: dict[float, str], low: float, high: float, extent: Extent
) -> list[tuple[float, float]]:
    """Where each tick's text starts and ends, in pixels along the axis."""
    spans = []
    for value, text in ticks.items():
        middle = (value - low) / (high - low) * extent.length
        half = (LINE if extent.upright else pixels([text])) / 2
        spans.append((middle - half, middle + half))
    return spans


def _apart(ticks: dict[float, str], low: float, high: float, extent: Extent, gap: int) -> bool:
    spans = sorted(_spans(ticks, low, high, extent))
    return all(start - end >= gap for (_, end), (start, _) in pairwise(spans))


def _unclipped(
    ticks: dict[float, str], low: float, high: float, extent: Extent
) -> dict[float, str]:
    spans = _spans(ticks, low, high, extent)
    return {
        value: text
        for (value, text), (start, end) in zip(ticks.items(), spans, strict=True)
        if start >= -extent.before and end <= extent.length + extent.after
    }


def _thinned(ticks: dict[float, str], low: float, high: float, extent: Extent) -> dict[float, str]:
    """Every tick, or every second one, and so on."""
    whole = list(_unclipped(ticks, low, high, extent).items())
    for every in range(1, len(whole)):
        if _apart(kept := dict(whole[::every]), low, high, extent, _NAME_GAP):
            return kept
    # bqplot makes up ticks of its own for an axis that is given none.
    return dict(whole[:1] or list(ticks.items())[:1])


def _names(axis: Axis, extent: Extent, deepest: float) -> tuple[dict[float, str], int]:
    """Evenly spaced names, level or at the slant that cuts them least, and that slant."""
    places, names = list(axis.ticks), list(axis.ticks.values())
    pitch = extent.length / len(names)
    if pitch - _NAME_GAP >= min(pixels(names), _SHORTEST_CUT):
        return dict(zip(places, fitted(names, pitch - _NAME_GAP), strict=True)), 0

    def room(slant: int) -> float:
        """For the first name, which leans into the margin."""
        angle, across = math.radians(slant), extent.before + pitch / 2 - _NAME_GAP
        return min(pixels(names), deepest / math.sin(angle), across / math.cos(angle))

    apart = [slant for slant in _SLANTS if pitch * math.sin(math.radians(slant)) >= LINE]
    slant = max(apart, key=room, default=90)
    ticks = list(zip(places, fitted(names, room(slant)), strict=True))
    return dict(ticks[:: math.ceil((LINE - 1) / pitch)]), slant
