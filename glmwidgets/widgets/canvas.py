"""Showing any frame under a caption, and saving it."""

import math
import re
from collections.abc import Callable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import ipywidgets

from glmwidgets.charts.figures import BarFigure, PlotFigure, States
from glmwidgets.charts.frames import BarFrame, Frame, PlotFrame, TableFrame
from glmwidgets.charts.layout import HEIGHT, Room
from glmwidgets.charts.svg import WIDTH, svg
from glmwidgets.charts.tables import table_html
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.widgets.modules import Caption

_LIKELY_WIDTH = 360  # until the browser has measured the chart
_LEAST_WIDTH, _LEAST_HEIGHT = 120, 80


class Canvas:
    """The widgets that draw frames. Each kind is made when a frame first needs it."""

    def __init__(
        self,
        caption: Caption,
        current: Callable[[], Frame],
        on_click: Callable[[int], None],
        on_resize: Callable[[], object],
    ) -> None:
        self.caption, self.current, self.height = caption, current, HEIGHT
        self._on_click, self._on_resize = on_click, on_resize
        self._width, self._most_height = _LIKELY_WIDTH, math.inf
        caption.on_request("svg", self._download)
        caption.on_msg(self._receive)

    @property
    def room(self) -> Room:
        """The size that frames are laid out for."""
        return Room(self._width, self.height, self._most_height)

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        """Take the size that ``js/src/size.js`` has measured."""
        if message["type"] != "size":
            return
        before = self.room
        self._width = max(message["width"], _LEAST_WIDTH)
        self._most_height = max(message["most_height"] or math.inf, _LEAST_HEIGHT)
        if self.room != before:
            self._on_resize()

    @cached_property
    def bar_figure(self) -> BarFigure:
        """The bar chart."""
        return BarFigure(self._on_click)

    @cached_property
    def plot_figure(self) -> PlotFigure:
        """The chart of lines and dots."""
        return PlotFigure(self._on_click)

    @cached_property
    def table(self) -> Any:
        """The table."""
        return ipywidgets.HTML().add_class("gw-table")

    @property
    def widgets(self) -> list[Any]:
        """Everything made so far, on show or not."""
        made = self.__dict__
        figures = [made[kind].figure for kind in ("bar_figure", "plot_figure") if kind in made]
        marks = self.plot_figure.marks.values() if "plot_figure" in made else []
        return [*figures, *marks, *([self.table] if "table" in made else [])]

    def states(self, frame: Frame, room: Room | None = None) -> tuple[States, Any]:
        """The trait values that draw ``frame``, and the widget that then shows it."""
        room = room or self.room
        if isinstance(frame, BarFrame):
            states, child = self.bar_figure.states(frame, room), self.bar_figure.figure
        elif isinstance(frame, PlotFrame):
            states, child = self.plot_figure.states(frame, room), self.plot_figure.figure
        else:
            states, child = {self.table: {"value": table_html(frame)}}, self.table
        states[self.caption] = {
            "title": frame.title,
            "subtitle": frame.subtitle,
            "tips": list(getattr(frame, "tips", [])),
            "legend": getattr(frame, "legend", {}),
            "savable": not isinstance(frame, TableFrame),
        }
        return states, child

    def _svg(self, width: int = WIDTH, height: int | None = None) -> str:
        frame, height = self.current(), height or self.height
        if isinstance(frame, TableFrame):
            raise UnavailableError(f"{frame.title!r} is not a chart, so it has no SVG.")
        if not (width >= 400 and height >= 150):
            raise SettingError(
                f"A chart needs at least 400 by 150 pixels; got {width} by {height}."
            )
        return svg(frame, width, height)

    def save(self, path: str | PathLike[str], width: int, height: int | None) -> None:
        """Write the current frame to an SVG file."""
        if Path(path).suffix.lower() != ".svg":
            raise SettingError(f"A chart is saved as SVG, so end the name in .svg; got '{path}'.")
        Path(path).write_text(self._svg(width, height), "utf-8")

    def _download(self) -> None:
        name = re.sub(r"\W+", "-", self.current().title).strip("-")[:80] or "chart"
        self.caption.send({"name": f"{name}.svg", "svg": self._svg()})
