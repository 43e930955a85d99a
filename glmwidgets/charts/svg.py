"""The static drawing of a chart: SVG that needs no kernel, script, font file or style sheet."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np

from glmwidgets.charts.frames import GREY, GRID, INK, MUTED, PAPER, BarFrame, Layer, PlotFrame
from glmwidgets.charts.layout import (
    DROP,
    GAP,
    HEIGHT,
    INDENT,
    LIFT,
    BarLayout,
    Room,
    bar_layout,
    plot_layout,
)
from glmwidgets.charts.rulers import Ruler
from glmwidgets.charts.text import fitted, pixels

WIDTH = 480
_PAGE_WIDTH = 390  # of a chart in a page, which a phone must show without shrinking its text much
_PAD, _LINE = 8, 16
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def svg(frame: BarFrame | PlotFrame, width: int = _PAGE_WIDTH, height: int = HEIGHT) -> str:
    """A chart under its heading, dark on white. ``height`` leaves the heading out.

    A bar chart grows taller where its rows need that.
    """
    room = Room(width - 2 * _PAD, height)
    heading, top = _heading(frame, room.width)
    if isinstance(frame, BarFrame):
        frame = replace(frame, other_labels=(), other_sides=())  # no other row will follow
        layout = bar_layout(frame, room)
        parts, height = _bars(frame, layout, room.width), layout.height
    else:
        parts = _plot(frame, room)
    height += top + _PAD
    return _tag(
        "svg",
        _tag("title", _escaped(frame.title)),
        _tag("rect", width="100%", height="100%", fill=PAPER),
        _tag("g", *heading, transform=f"translate({_PAD})"),
        _tag("g", *parts, transform=f"translate({_PAD} {top})"),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family="system-ui, Helvetica, Arial, sans-serif",
        font_size=12,
        fill=INK,
    )


def _tag(name: str, *children: str, **attributes: Any) -> str:
    def value(given: Any) -> str:
        # Programs other than browsers know no theme variables, so a colour is its fallback.
        text = f"{given:.1f}" if isinstance(given, float) else str(given)
        return text.rpartition(" ")[2][:-1] if text.startswith("var(") else text

    pairs = "".join(f' {key.replace("_", "-")}="{value(v)}"' for key, v in attributes.items())
    return f"<{name}{pairs}>{''.join(children)}</{name}>"


def _escaped(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))


def _text(text: str, x: float, y: float, anchor: str = "start", turn: int = 0, **more: Any) -> str:
    """Text whose middle is at the height ``y``."""
    if not text:
        return ""
    place = f"translate({x:.1f} {y:.1f})"
    if turn:
        place += f" rotate({-turn})"
    return _tag("text", _escaped(text), y=4, transform=place, text_anchor=anchor, **more)


def _along(ruler: Ruler, start: float, end: float) -> float:
    """Where an axis's title is anchored."""
    return {"start": start, "middle": (start + end) / 2, "end": end}[ruler.anchor]


def _path(x: Any, y: Any, **look: Any) -> str:
    """A line through each row of points."""
    rows = zip(np.atleast_2d(x).tolist(), np.atleast_2d(y).tolist(), strict=True)
    lines = (" ".join(f"{a:.1f},{b:.1f}" for a, b in zip(*row, strict=True)) for row in rows)
    return _tag("path", d="".join(f"M{line}" for line in lines if line), **{"fill": "none"} | look)


def _wrapped(text: str, width: float) -> list[str]:
    lines: list[str] = []
    for word in fitted(text.split(), width):
        if lines and pixels([f"{lines[-1]} {word}"]) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _heading(frame: BarFrame | PlotFrame, width: int) -> tuple[list[str], int]:
    """The title, subtitle and legend, and the height that they take."""
    parts, y = [], 0
    for line in _wrapped(frame.title, width / 1.2):
        parts.append(_text(line, 0, y := y + _LINE + 2, font_size=14, font_weight=600))
    for line in _wrapped(frame.subtitle, width):
        parts.append(_text(line, 0, y := y + _LINE, fill=MUTED))
    x = width
    for name, color in getattr(frame, "legend", {}).items():
        if x + (length := pixels([name]) + 22) > width:
            x, y = 0, y + _LINE
        parts += [_tag("circle", cx=x + 5, cy=y, r=4.5, fill=color), _text(name, x + 13, y)]
        x += length
    return parts, y + _LINE


def _scale(ruler: Ruler, start: float, end: float) -> Callable[[Any], Any]:
    """From values to pixels."""
    per_unit = (end - start) / (ruler.high - ruler.low)
    return lambda values: start + (np.asarray(values, float) - ruler.low) * per_unit


def _bars(frame: BarFrame, layout: BarLayout, width: int) -> Iterator[str]:
    top, bottom = layout.margin["top"], layout.height - layout.margin["bottom"]
    left, right = layout.margin["left"], width - layout.margin["right"]
    slot, scale = (bottom - top) / layout.slots, _scale(layout.x, left, right)

    def x(values: Any) -> Any:
        return np.clip(scale(values), left, right)

    def box(start: float, end: float, y: float, *children: str, **look: Any) -> str:
        low, high = sorted(x([start, end]))
        thickness = layout.thickness * slot
        place = {"x": low, "y": y - thickness / 2, "width": high - low, "height": thickness}
        return _tag("rect", *children, **place, **look)

    for value, text in layout.x.ticks.items():
        if not layout.names_above:  # a grid would run through the names
            yield _path(x([value] * 2), [top, bottom], stroke=GREY if value == 0 else GRID)
        yield _text(text, x(value), bottom + 12, "middle")
    title = layout.x
    yield _text(title.title, _along(title, left, right), bottom + 28, title.anchor, fill=MUTED)
    for at, bar in enumerate(frame.bars):
        y, tip = top + (at + 0.5) * slot, _tag("title", _escaped(bar.tip))
        faded = {"opacity": "0.35"} if bar.faded else {}
        yield box(bar.start, bar.start + bar.value, y, tip, fill=bar.color, **faded)
        if bar.outline is not None:
            yield box(0, bar.outline, y, fill="none", stroke=INK, stroke_width=1.2)
        if bar.interval is not None:
            yield _path(x(bar.interval), [y, y], stroke=INK, stroke_width=1.4)
        if bar.marker is not None:
            yield _path(
                x(bar.marker) + np.array([0, 4, 0, -4]), y + np.array([5, 0, -5, 0]), fill=INK
            )
        if layout.names_above:
            yield _text(layout.labels[at], left + INDENT, y - LIFT)
            yield _path([left, right], [y + DROP] * 2, stroke=GRID)
        else:
            yield _text(layout.labels[at], left - GAP, y, "end")
        yield _text(bar.text, right, y, "end", fill=MUTED)
        yield _text(layout.sides[at], right + GAP, y)


def _plot(frame: PlotFrame, room: Room) -> Iterator[str]:
    margin, x_ruler, y_ruler = plot_layout(frame, room)
    width, height = room.width, room.height
    top, bottom = margin["top"], height - margin["bottom"]
    left, right = margin["left"], width - margin["right"]
    x, y = _scale(x_ruler, left, right), _scale(y_ruler, bottom, top)
    floor = _scale(Ruler("", 0, 1, {}), bottom, top)
    for value, text in y_ruler.ticks.items():
        yield _path([left, right], y([value] * 2), stroke=GRID)
        yield _text(text, left - 8, y(value), "end")
    for value, text in x_ruler.ticks.items():
        if x_ruler.slant:
            yield _text(text, x(value), bottom + GAP, "end", x_ruler.slant)
        else:
            yield _text(text, x(value), bottom + 12, "middle")
    yield _text(
        x_ruler.title, _along(x_ruler, left, right), height - 10, x_ruler.anchor, fill=MUTED
    )
    yield _text(y_ruler.title, 7, _along(y_ruler, bottom, top), y_ruler.anchor, 90, fill=MUTED)
    # An inner viewport clips without an id, so that many charts can share a page.
    window = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    for layer in frame.layers.values():
        across, up = layer.points()
        if across.size:
            shape = _layer(layer, x(across), (floor if layer.floor else y)(up))
            view = " ".join(map(str, window.values()))
            yield shape if layer.kind == "dots" else _tag("svg", shape, **window, viewBox=view)


def _layer(layer: Layer, x: Any, y: Any) -> str:
    look = {"opacity": f"{layer.opacity:g}"}
    if layer.kind == "area":
        return _path(x, y, fill=layer.color, **look)
    if layer.kind == "line":
        dashes = {"stroke_dasharray": "6 5"} if layer.dashed else {}
        return _path(x, y, stroke=layer.color, stroke_width=float(layer.size), **dashes, **look)
    radius = float(np.sqrt(layer.size / np.pi))
    dots = (_tag("circle", cx=a, cy=b, r=radius) for a, b in zip(x, y, strict=True))
    return _tag("g", *dots, fill=layer.color, stroke=layer.edge, **look)
