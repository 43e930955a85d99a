"""Long-lived bqplot figures, and the trait values that make them show a frame."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias
from zlib import crc32

import bqplot
import ipywidgets
import numpy as np

from glmwidgets.charts.frames import GRID, INK, MUTED, PAPER, BarFrame, Layer, PlotFrame
from glmwidgets.charts.layout import GAP, INDENT, LIFT, BarLayout, Room, bar_layout, plot_layout
from glmwidgets.charts.rulers import LINE, Ruler
from glmwidgets.data.table import Array
from glmwidgets.versions import without_toolbar

# What each widget's traits should be. Python applies this; the filmstrip sends it to the browser.
States: TypeAlias = dict[Any, dict[str, Any]]
_RULED_GAP = 3  # pixels between a tick's text and the plot, on an axis with grid lines


def _figure(marks: list[Any], axes: list[Any]) -> Any:
    figure = bqplot.Figure(
        marks=marks,
        axes=axes,
        padding_y=0,
        **without_toolbar(bqplot.Figure),
        min_aspect_ratio=0.01,
        max_aspect_ratio=100,
        background_style={"fill": "transparent"},
        layout=ipywidgets.Layout(width="100%"),
    )
    return figure.add_class(f"gw-figure-{figure.model_id}")


def _axis(scale: Any, side: str, grid: bool = False, **more: Any) -> Any:
    return bqplot.Axis(
        scale=scale,
        side=side,
        grid_lines="solid" if grid else "none",
        grid_color=GRID if grid else "transparent",
        **more,
    )


def _labelled(labels: dict[str, str], redraw_for: object) -> dict[str, Any]:
    """The traits that give an axis these texts, in whichever order the browser reads them.

    bqplot redraws an axis a frame after a change of its ticks or scale, with the texts that it had
    at the change, and so undoes texts that arrive in between. A new ``offset`` asks for one more
    redraw once the whole message is read; with no "value" it moves nothing. That takes time, so it
    is new only when ``redraw_for`` is. After a change of size, ``js/src/texts.js`` sees to it.
    """
    return {"tick_labels": labels, "offset": {"redraw": crc32(ascii(redraw_for).encode())}}


def _axis_states(scale: Any, widget: Any, ruler: Ruler) -> States:
    # bqplot looks a tick's text up under JavaScript's spelling of its value.
    labels = {
        np.format_float_positional(v, trim="-")
        if v == 0 or 1e-6 <= abs(v) < 1e21
        else np.format_float_scientific(v, trim="-", exp_digits=1): t
        for v, t in ruler.ticks.items()
    }
    axis: dict[str, Any] = {"label": ruler.title, "label_location": ruler.anchor}
    axis |= {"tick_values": _floats(list(ruler.ticks)), **_labelled(labels, redraw_for=ruler)}
    return {scale: {"min": ruler.low, "max": ruler.high}, widget: axis}


def _name_style(layout: BarLayout) -> dict[str, str]:
    """Names end beside their bars, or start above them."""
    if not layout.names_above:
        return {"text-anchor": "end", "translate": "0px"}
    return {"text-anchor": "start", "translate": f"{_RULED_GAP + INDENT}px {-LIFT}px"}


def _slant_style(slant: int) -> dict[str, str]:
    """bqplot turns a text about its tick, a line above it; this puts its end back under the tick."""
    if not slant:
        return {"text-anchor": "middle", "translate": "0px"}
    angle = math.radians(slant)
    across, down = -LINE * math.sin(angle), GAP - LINE * math.cos(angle)
    return {"text-anchor": "end", "translate": f"{across:.0f}px {down:.0f}px"}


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
        self.slots = bqplot.OrdinalScale(domain=[0], allow_padding=False)
        self.values = bqplot.LinearScale(min=0, max=1, allow_padding=False)
        upright, flat = {"x": self.slots, "y": self.values}, {"x": self.values, "y": self.slots}
        style = {"scales": upright, "orientation": "horizontal", "color_mode": "group"}
        self.bars = bqplot.Bars(**style, stroke_width=0)
        self.outlines = bqplot.Bars(
            **style, fill=False, stroke=INK, stroke_width=1.2, enable_hover=False
        )
        self.intervals = bqplot.Lines(scales=flat, colors=[INK], stroke_width=1.4)
        self.markers = bqplot.Scatter(
            scales=flat, colors=[INK], marker="diamond", default_size=34, stroke=INK
        )
        # The numbers are the ticks of a further axis, turned inwards.
        inwards = {"text-anchor": "end", "translate": f"{-GAP}px", "fill": MUTED}
        self.texts = _axis(self.slots, "right", tick_style=inwards)
        self.left, self.right = _axis(self.slots, "left"), _axis(self.slots, "right")
        self.bottom = _axis(self.values, "bottom", grid=True, label_offset="31px")
        marks = [self.bars, self.outlines, self.intervals, self.markers]
        self.figure = _figure(marks, [self.left, self.right, self.texts, self.bottom])
        self.figure.add_class("gw-bars")
        self._classes = list(self.figure.get_state("_dom_classes")["_dom_classes"])
        self.bars.on_element_click(lambda _, event: on_click(event["data"]["index"]))

    def states(self, frame: BarFrame, room: Room) -> States:
        """The trait values that draw ``frame``."""
        bars, axis, layout = frame.bars, frame.axis, bar_layout(frame, room)
        slots, at = layout.slots, np.arange(len(bars), dtype=float)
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
            labels = {str(slot): text or " " for slot, text in enumerate(padded)}
            return _labelled(labels, redraw_for=slots)

        rows, intervals = having("interval")
        padding = {"padding": 1 - layout.thickness}
        size = {"height": f"{layout.height}px", "min_height": f"{layout.least_height}px"}
        # bqplot fails where the margins exceed the width, as they may until that is measured.
        size["min_width"] = f"{layout.margin['left'] + layout.margin['right'] + GAP}px"
        # The style sheet moves these rules from behind the bars to between the rows.
        rules = {"grid_lines": "solid" if layout.names_above else "none"}
        rules["grid_color"] = GRID if layout.names_above else "transparent"
        classes = [*self._classes, "gw-names-above"] if layout.names_above else self._classes
        states = _axis_states(self.values, self.bottom, layout.x)
        states[self.bottom]["grid_color"] = "transparent" if layout.names_above else GRID
        states |= {
            self.bars: {"x": at, "colors": [bar.color for bar in bars] or [INK], **drawn} | padding,
            self.left: named(layout.labels) | {"tick_style": _name_style(layout), **rules},
            self.right: named(layout.sides),
            self.texts: named([bar.text for bar in bars]),
            self.outlines: dict(zip("xy", having("outline"), strict=True)) | padding,
            self.markers: dict(zip("yx", having("marker"), strict=True)),
            self.intervals: _line_state(intervals, np.c_[rows, rows]),
            self.figure.layout: size,
            self.figure: {"fig_margin": layout.margin, "_dom_classes": classes},
        }
        # No mark may name a slot that is not there, so slots are added first and removed last.
        domain = {self.slots: {"domain": list(range(slots))[::-1]}}
        return states | domain if slots < len(self.slots.domain) else domain | states


def _look(layer: Layer) -> dict[str, Any]:
    """A mark's traits, but for its points. Layers of one name must be of one kind."""
    if layer.kind == "dots":
        return {
            "colors": [layer.color],
            "default_size": int(layer.size),
            "opacities": [layer.opacity],
            "stroke": PAPER,
            "stroke_width": 1.5 if layer.edge == PAPER else 0.0,
        }
    if layer.kind == "area":
        return {
            "colors": [layer.color],
            "fill": "inside",
            "stroke_width": 0,
            "fill_colors": [layer.color] * layer.count,  # bqplot does not repeat these
            "fill_opacities": [layer.opacity] * layer.count,
        }
    return {
        "colors": [layer.color],
        "stroke_width": layer.size,
        "line_style": "dashed" if layer.dashed else "solid",
        "opacities": [layer.opacity] * layer.count,
    }


class PlotFigure:
    """Lines, areas and dots on two axes. A mark is made when a frame first names its layer.

    The dots of a layer named "rows" can be clicked, and those of "handle" can be dragged.
    """

    def __init__(self, on_click: Callable[[int], None]) -> None:
        self.x, self.y, self.floor = (
            bqplot.LinearScale(min=0, max=1, allow_padding=False) for _ in range(3)
        )
        self.bottom = _axis(self.x, "bottom")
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
                self.marks[name] = bqplot.Scatter(scales=scales, apply_clip=False, **_look(layer))
            else:
                self.marks[name] = bqplot.Lines(scales=scales, **_look(layer))
            if name == "handle":
                self.marks[name].enable_move = self.marks[name].update_on_move = True
            if name == "rows":
                self.marks[name].on_element_click(
                    lambda _, event: self._on_click(event["data"]["index"])
                )
        return self.marks[name]

    def states(self, frame: PlotFrame, room: Room) -> States:
        """The trait values that draw ``frame``."""
        layers: States = {}
        for name, layer in frame.layers.items():
            x, y = layer.points()
            drawn = {"x": x, "y": y} if layer.kind == "dots" else _line_state(x, y)
            layers[self._mark(name, layer)] = drawn | _look(layer)
        margin, x_ruler, y_ruler = plot_layout(frame, room)
        states = _axis_states(self.x, self.bottom, x_ruler)
        states |= _axis_states(self.y, self.left, y_ruler)
        states[self.bottom] |= {
            "tick_rotate": -x_ruler.slant,
            "tick_style": _slant_style(x_ruler.slant),
            "label_offset": f"{margin['bottom'] - 7}px",
        }
        states[self.left] |= {"label_offset": f"{margin['left'] - LINE + 2}px"}
        return {
            self.figure.layout: {"height": f"{room.height}px"},
            self.figure: {"fig_margin": margin, "marks": [*layers, self.targets]},
            **states,
            **layers,
            self.targets: {"x": _floats(frame.targets), "y": np.ones(len(frame.targets))},
        }
