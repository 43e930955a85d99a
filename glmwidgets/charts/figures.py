"""Long-lived bqplot figures, and the trait values that make them show a frame."""

from collections.abc import Callable
from typing import Any, TypeAlias

import bqplot
import ipywidgets
import numpy as np

from glmwidgets.charts.frames import INK, MUTED, Axis, BarFrame, Layer, PlotFrame
from glmwidgets.charts.text import cell, pixels, shorten
from glmwidgets.data.table import Array

# What each widget's traits should be. Python applies this; the filmstrip sends it to the browser.
States: TypeAlias = dict[Any, dict[str, Any]]

_LONGEST_SIDE = 18  # characters
_SLOT, _BOTTOM, _TOP = 19, 40, 4
HEIGHT = 11 * _SLOT + _BOTTOM + _TOP
_GRID = "var(--jp-border-color2, #e4e4e4)"


def _figure(marks: list[Any], axes: list[Any]) -> Any:
    return bqplot.Figure(
        marks=marks,
        axes=axes,
        padding_y=0,
        display_toolbar=False,
        min_aspect_ratio=0.01,
        max_aspect_ratio=100,
        background_style={"fill": "transparent"},
        layout=ipywidgets.Layout(width="100%", height=f"{HEIGHT}px"),
    )


def _axis(scale: Any, side: str, grid: bool = False, **more: Any) -> Any:
    lines, upright = "solid" if grid else "none", "vertical" if side != "bottom" else "horizontal"
    return bqplot.Axis(
        scale=scale,
        side=side,
        orientation=upright,
        grid_lines=lines,
        grid_color=_GRID if grid else "transparent",
        **more,
    )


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


def _axis_states(scale: Any, widget: Any, axis: Axis, most: int, room: int) -> States:
    marks = ticks(axis, most)
    # bqplot looks a tick's text up under JavaScript's spelling of its value.
    labels = {
        np.format_float_positional(v, trim="-")
        if v == 0 or 1e-6 <= abs(v) < 1e21
        else np.format_float_scientific(v, trim="-", exp_digits=1): t
        for v, t in marks.items()
    }
    return {
        scale: {"min": float(axis.low), "max": float(axis.high)},
        widget: {
            "label": shorten([axis.title], room)[0],
            "tick_values": _floats(list(marks)),
            "tick_labels": labels,
        },
    }


def _floats(values: Any) -> Array:
    return np.asarray(values, dtype=float)


def _line_state(x: Array, y: Array) -> dict[str, Any]:
    """An empty line would log errors in the browser, so it is a hidden one of no length."""
    return (
        {"x": x, "y": y, "visible": True}
        if x.size
        else {"x": np.zeros(2), "y": np.zeros(2), "visible": False}
    )


class BarFigure:
    """Horizontal bars in numbered slots, so that equal names do not merge."""

    def __init__(self, on_click: Callable[[int], None]) -> None:
        self.height = HEIGHT
        self.slots = bqplot.OrdinalScale(domain=[0])
        self.values = bqplot.LinearScale(min=0, max=1, allow_padding=False)
        upright, flat = {"x": self.slots, "y": self.values}, {"x": self.values, "y": self.slots}
        style = {
            "scales": upright,
            "orientation": "horizontal",
            "padding": 0.28,
            "color_mode": "group",
        }
        self.bars = bqplot.Bars(**style, stroke_width=0)
        self.outlines = bqplot.Bars(
            **style, fill=False, stroke=INK, stroke_width=1.2, enable_hover=False
        )
        self.intervals = bqplot.Lines(scales=flat, colors=[INK], stroke_width=1.4)
        self.markers = bqplot.Scatter(
            scales=flat, colors=[INK], marker="diamond", default_size=34, stroke=INK
        )
        # The numbers are the ticks of a further axis, turned inwards.
        inwards = {"text-anchor": "end", "translate": "-10px", "fill": MUTED}
        self.texts = _axis(self.slots, "right", tick_style=inwards)
        self.left, self.right = _axis(self.slots, "left"), _axis(self.slots, "right")
        self.bottom = _axis(self.values, "bottom", grid=True, label_offset="33px")
        marks = [self.bars, self.outlines, self.intervals, self.markers]
        self.figure = _figure(marks, [self.left, self.right, self.texts, self.bottom])
        self.figure.add_class("gw-bars")
        self.bars.on_element_click(lambda _, event: on_click(event["data"]["index"]))

    def states(self, frame: BarFrame) -> States:
        """The trait values that draw ``frame``."""
        bars, axis = frame.bars, frame.axis
        slots, at = max(frame.slots, len(bars), 7), np.arange(len(bars), dtype=float)
        starts, values = _floats([b.start for b in bars]), _floats([b.value for b in bars])
        drawn: dict[str, Any] = {"base": 0.0, "y": values, "opacity_mode": "group"}
        drawn["opacities"] = [0.35 if bar.faded else 1.0 for bar in bars] or [1.0]
        if starts.any():
            # bqplot has no base per bar: stack each on a clear one that starts at the axis's end.
            low = np.minimum(starts, starts + values)
            stack = np.array([low, axis.low + np.abs(values)])
            drawn = {
                "base": float(axis.low),
                "y": stack,
                "opacity_mode": "element",
                "opacities": [0.0, 1.0],
            }

        def having(name: str) -> tuple[Array, Array]:
            found = [
                (slot, value)
                for slot, bar in enumerate(bars)
                if (value := getattr(bar, name)) is not None
            ]
            return _floats([slot for slot, _ in found]), _floats([value for _, value in found])

        def named(texts: list[str]) -> dict[str, Any]:
            padded = texts + [" "] * (slots - len(texts))
            return {"tick_labels": {str(slot): text or " " for slot, text in enumerate(padded)}}

        rows, intervals = having("interval")
        labels = shorten([bar.label for bar in bars], frame.longest_label)
        sides = shorten([bar.side for bar in bars], _LONGEST_SIDE)
        left = pixels(labels + [label[: frame.longest_label] for label in frame.other_labels])
        right = pixels(sides + [side[:_LONGEST_SIDE] for side in frame.other_sides])
        margin = {"top": _TOP, "bottom": _BOTTOM, "left": left + 14, "right": right + 14}
        room = 0.3 * (axis.high - axis.low) * any(bar.text for bar in bars)
        most = 3 if axis.format == "~%" else 5 if room else 4
        states = _axis_states(self.values, self.bottom, axis, most, 70)
        states[self.values]["max"] += room
        states |= {
            self.bars: {"x": at, "colors": [bar.color for bar in bars] or [INK], **drawn},
            self.left: named(labels),
            self.right: named(sides),
            self.texts: named([bar.text for bar in bars]),
            self.outlines: dict(zip("xy", having("outline"), strict=True)),
            self.markers: dict(zip("yx", having("marker"), strict=True)),
            self.intervals: _line_state(intervals, np.c_[rows, rows]),
            self.figure.layout: {"height": f"{max(self.height, slots * 16 + _BOTTOM + _TOP)}px"},
            self.figure: {"fig_margin": margin},
        }
        # No mark may name a slot that is not there, so slots are added first and removed last.
        domain = {self.slots: {"domain": list(range(slots))[::-1]}}
        return states | domain if slots < len(self.slots.domain) else domain | states


class PlotFigure:
    """Lines, areas and dots on two axes. A mark is made when a frame first names its layer."""

    def __init__(self, on_click: Callable[[int], None]) -> None:
        self.x, self.y, self.floor = (
            bqplot.LinearScale(min=0, max=1, allow_padding=False) for _ in range(3)
        )
        self.bottom = _axis(self.x, "bottom", label_offset="33px")
        self.left = _axis(self.y, "left", grid=True)
        self.marks: dict[str, Any] = {}
        self._on_click = on_click
        # Clear columns over the whole height take the clicks.
        self.targets = bqplot.Bars(
            scales={"x": self.x, "y": self.floor}, padding=0, opacities=[0.0], stroke_width=0
        )
        self.targets.on_element_click(lambda _, event: on_click(event["data"]["index"]))
        self.figure = _figure([], [self.bottom, self.left])
        self.figure.add_class("gw-plot")

    def _mark(self, name: str, layer: Layer) -> Any:
        if name not in self.marks:
            scales = {"x": self.x, "y": self.floor if layer.floor else self.y}
            if layer.kind == "dots":
                look = {
                    "default_size": int(layer.size),
                    "apply_clip": False,
                    "opacities": [layer.opacity],
                    "stroke": "var(--jp-layout-color0, white)",
                }
            elif layer.kind == "area":
                look = {
                    "fill": "inside",
                    "stroke_width": 0,
                    "fill_colors": [layer.color],
                    "fill_opacities": [layer.opacity],
                }
            else:
                look = {
                    "stroke_width": layer.size,
                    "line_style": "dashed" if layer.dashed else "solid",
                }
            mark = bqplot.Scatter if layer.kind == "dots" else bqplot.Lines
            self.marks[name] = mark(scales=scales, colors=[layer.color], **look)
            if name == "rows":
                self.marks[name].on_element_click(
                    lambda _, event: self._on_click(event["data"]["index"])
                )
        return self.marks[name]

    def states(self, frame: PlotFrame) -> States:
        """The trait values that draw ``frame``."""
        layers: States = {}
        for name, layer in frame.layers.items():
            x, y = _floats(layer.x), _floats(layer.y)
            finite = np.isfinite(y) if y.ndim == 1 else np.isfinite(y).all(axis=1)
            x, y = x[finite], y[finite]
            layers[self._mark(name, layer)] = (
                {"x": x, "y": y} if layer.kind == "dots" else _line_state(x, y)
            )
        names = list(frame.x.ticks.values())
        slanted = sum(len(name) + 1 for name in names) > 38 and max(map(len, names)) > 2
        below = _BOTTOM + round(0.52 * pixels(names)) * slanted
        left = 30 + pixels(["0.00", *ticks(frame.y, 6).values()])
        left = max(left, round(0.82 * pixels(names[:1]) - 8) * slanted)
        states = _axis_states(self.x, self.bottom, frame.x, 6, 44)
        states |= _axis_states(self.y, self.left, frame.y, 6, 34)
        anchor = {"text-anchor": "end" if slanted else "middle"}
        states[self.bottom] |= {
            "tick_rotate": -35 * slanted,
            "tick_style": anchor,
            "label_offset": f"{below - 7}px",
        }
        states[self.left] |= {"label_offset": f"{left - 13}px"}
        margin = {"top": _TOP + 4, "bottom": below, "left": left, "right": 14}
        return {
            self.figure: {"fig_margin": margin, "marks": [*layers, self.targets]},
            **states,
            **layers,
            self.targets: {"x": _floats(frame.targets), "y": np.ones(len(frame.targets))},
        }
