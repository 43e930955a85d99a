"""Frames: plain data that holds everything a chart draws."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from glmwidgets.data.rounding import round_numbers
from glmwidgets.data.table import Array, Name

BLUE, ORANGE, GREY = "#2f7fd1", "#ee8a2a", "#9aa3ad"
PALETTE = [BLUE, ORANGE, "#8e63c7", "#1aa39a", "#c4508b", "#a58a1c"]
INK = "var(--jp-ui-font-color1, #222)"
MUTED = "var(--jp-ui-font-color2, #666)"
GRID = "var(--jp-border-color2, #e4e4e4)"
PAPER = "var(--jp-layout-color0, #fff)"
_AXIS_ENDS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)


DATES, RATIOS = "dates", "ratios"


@dataclass(frozen=True)
class Axis:
    """A range, its title, and either numbers or named ticks."""

    title: str
    low: float
    high: float
    ticks: dict[float, str] = field(default_factory=dict)
    format: str = ""  # "~%" for shares, DATES for days and RATIOS for their logarithms


@dataclass(frozen=True)
class Bar:
    """One row of a bar chart. It runs from ``start`` to ``start + value``."""

    label: str
    value: float
    side: str  # the text on the right-hand axis
    tip: str
    color: str
    start: float = 0.0
    text: str = ""  # written beside the bar
    interval: tuple[float, float] | None = None
    outline: float | None = None  # the value before a what-if edit
    marker: float | None = None
    faded: bool = False
    feature: Name | None = None  # what a click picks
    partner: Name | None = None  # with the other column of an interaction
    row: int | None = None  # or the training row that it opens


@dataclass(frozen=True)
class BarFrame:
    """A horizontal bar chart. It keeps room for ``slots`` bars, and for texts that may follow."""

    title: str
    subtitle: str
    bars: list[Bar]
    axis: Axis
    slots: int = 0
    longest_label: int = 60  # characters; a longer name is cut however wide the chart is
    other_labels: Sequence[str] = ()
    other_sides: Sequence[str] = ()

    @property
    def tips(self) -> list[str]:
        """The text for hovering over each bar."""
        return [bar.tip for bar in self.bars]


@dataclass(frozen=True)
class Layer:
    """Lines or filled shapes (one row of ``x`` and ``y`` each), or dots."""

    kind: Literal["line", "area", "dots"]
    x: Any = ()
    y: Any = ()
    color: str = BLUE
    size: float = 2  # a line's width, or a dot's area
    opacity: float = 1
    dashed: bool = False
    floor: bool = False  # y is a share of the plot's height, not a value on the axis

    @property
    def count(self) -> int:
        """How many lines or shapes it has, and at least one."""
        return max(len(self.y), 1) if np.ndim(self.y) == 2 else 1

    @property
    def edge(self) -> str:
        """The colour around a dot. Faint dots have none, or a crowd would paint itself out."""
        return PAPER if self.opacity > 0.8 else "none"

    def points(self) -> tuple[Array, Array]:
        """``x`` and ``y`` without the points, or the whole lines, that are not finite."""
        x, y = np.asarray(self.x, float), np.asarray(self.y, float)
        finite = np.isfinite(y) if y.ndim == 1 else np.isfinite(y).all(axis=1)
        return x[finite], y[finite]


@dataclass(frozen=True)
class PlotFrame:
    """Layers on two axes. ``targets`` are the x positions that can be clicked, with a tip each."""

    title: str
    subtitle: str
    x: Axis
    y: Axis
    layers: dict[str, Layer]
    targets: Sequence[float] = ()
    tips: Sequence[str] = ()
    legend: dict[str, str] = field(default_factory=dict)  # text to colour
    rows: Sequence[int] = ()  # the row that each dot of the layer "rows" opens


@dataclass(frozen=True, eq=False)
class TableFrame:
    """A table, or a message in place of one."""

    title: str
    subtitle: str
    table: pd.DataFrame | None = None
    shares: bool = False  # whether its numbers are parts of a whole, to be drawn as bars
    message: str = ""
    most_rows: int = 100
    marked: int | None = None  # the position of a row to stand out


Frame: TypeAlias = BarFrame | PlotFrame | TableFrame


def outline(edges: Array, heights: Array, gap: float = 0) -> tuple[Array, Array]:
    """The corners of a histogram, with a share of each bar's width left clear on both sides."""
    inset = gap * np.diff(edges)
    corners = np.c_[edges[:-1] + inset, edges[1:] - inset].repeat(2, axis=1)
    return corners.ravel(), np.outer(heights, [0, 1, 1, 0]).ravel()


def sign_color(value: float) -> str:
    """Blue for up, orange for down."""
    return BLUE if value >= 0 else ORANGE


def round_up(size: float) -> float:
    """The next round number, so that an axis stays put while its data moves a little."""
    if not 0 < size < math.inf:
        return 1.0
    return min(each for each in round_numbers(size, _AXIS_ENDS) if each >= size)


def within_unit(ends: tuple[float, float], values: Any) -> tuple[float, float]:
    """An axis for probabilities, which stops at 0 and 1 unless ``values`` pass them."""
    array = np.round(np.asarray(values, float), 9)
    low = ends[0] if (array < 0).any() else max(ends[0], 0)
    high = ends[1] if (array > 1).any() else min(ends[1], 1)
    return low, high


def span(values: Iterable[float] | Array, pad: float = 0.05) -> tuple[float, float]:
    """A round range that holds the finite values."""
    array = np.asarray(values if isinstance(values, np.ndarray) else list(values), float)
    array = array[np.isfinite(array)]
    if len(array) == 0:
        return 0.0, 1.0
    low, high = float(array.min()), float(array.max())
    width = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
    step = round_up(width) / 10
    start = math.floor((low - pad * width) / step) * step
    start, end = max(start, 0) if low >= 0 else start, math.ceil((high + pad * width) / step) * step
    return start, end if end > start else start + width
