"""Ticks, labels and margins, which the live and the static drawing of a frame share."""

from typing import NamedTuple

import numpy as np

from glmwidgets.charts.frames import Axis, BarFrame, PlotFrame
from glmwidgets.charts.text import cell, pixels, shorten

_LONGEST_SIDE = 18  # characters
_SLOT, _BOTTOM, _TOP = 19, 40, 4
HEIGHT = 11 * _SLOT + _BOTTOM + _TOP
SLANT = 35  # degrees, for names that would collide


class Ruler(NamedTuple):
    """An axis as it is drawn."""

    title: str
    low: float
    high: float
    ticks: dict[float, str]


class BarLayout(NamedTuple):
    """Where the parts of a bar chart go."""

    margin: dict[str, int]
    height: int
    slots: int
    labels: list[str]
    sides: list[str]
    x: Ruler


class PlotLayout(NamedTuple):
    """Where the parts of a plot go."""

    margin: dict[str, int]
    slanted: bool
    x: Ruler
    y: Ruler


def bar_layout(frame: BarFrame, height: int) -> BarLayout:
    """The layout of a bar chart, which is taller than ``height`` if its bars need that."""
    bars, axis = frame.bars, frame.axis
    slots = max(frame.slots, len(bars), 7)
    labels = shorten([bar.label for bar in bars], frame.longest_label)
    sides = shorten([bar.side for bar in bars], _LONGEST_SIDE)
    left = pixels(labels + [label[: frame.longest_label] for label in frame.other_labels])
    right = pixels(sides + [side[:_LONGEST_SIDE] for side in frame.other_sides])
    margin = {"top": _TOP, "bottom": _BOTTOM, "left": left + 14, "right": right + 14}
    room = 0.3 * (axis.high - axis.low) * any(bar.text for bar in bars)
    x = _ruler(axis, 3 if axis.format == "~%" else 5 if room else 4, 70)
    height = max(height, slots * 16 + _BOTTOM + _TOP)
    return BarLayout(margin, height, slots, labels, sides, x._replace(high=x.high + room))


def plot_layout(frame: PlotFrame) -> PlotLayout:
    """The layout of a plot."""
    x, y, names = _ruler(frame.x, 6, 44), _ruler(frame.y, 6, 34), list(frame.x.ticks.values())
    slanted = sum(len(name) + 1 for name in names) > 38 and max(map(len, names)) > 2
    below = _BOTTOM + round(0.52 * pixels(names)) * slanted
    left = 30 + pixels(["0.00", *y.ticks.values()])
    left = max(left, round(0.82 * pixels(names[:1]) - 8) * slanted)
    return PlotLayout({"top": _TOP + 4, "bottom": below, "left": left, "right": 14}, slanted, x, y)


def _ruler(axis: Axis, most_ticks: int, most_letters: int) -> Ruler:
    title = shorten([axis.title], most_letters)[0]
    return Ruler(title, float(axis.low), float(axis.high), ticks(axis, most_ticks))


def ticks(axis: Axis, most: int) -> dict[float, str]:
    """Up to ``most`` round positions on an axis, with their text."""
    if axis.ticks:
        return axis.ticks
    rough = (axis.high - axis.low) / (most - 1)
    power = 10.0 ** np.floor(np.log10(rough))
    step = next(power * m for m in (1, 2, 2.5, 5, 10) if power * m >= 0.85 * rough)
    steps = np.arange(np.ceil(axis.low / step - 1e-9), np.floor(axis.high / step + 1e-9) + 1)
    values = [float(f"{value:.12g}") + 0.0 for value in steps * step]
    if axis.format == "~%":
        return {value: f"{value * 100:g}%" for value in values}
    years = axis.low > 1000 and axis.high < 3000
    return {v: f"{v:g}" if years else _compact(v) for v in values}


def _compact(value: float) -> str:
    for size, suffix in [(1e9, "B"), (1e6, "M"), (1e4, "k")]:
        if size <= abs(value) < 1e12:
            return cell(value / (1e3 if suffix == "k" else size), 6) + suffix
    return cell(value, 7)
