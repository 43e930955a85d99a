"""The widget of every lesson: a few controls, and the charts and sentence that follow from them."""

import threading
from collections.abc import Callable, Iterable
from html import escape
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import Frame, TableFrame
from glmwidgets.charts.still import Still
from glmwidgets.charts.svg import WIDTH
from glmwidgets.charts.text import cell
from glmwidgets.data.rounding import magnitude
from glmwidgets.errors import SettingError, choose
from glmwidgets.widgets.canvas import Canvas
from glmwidgets.widgets.modules import Caption
from glmwidgets.widgets.saved import Displayed
from glmwidgets.widgets.screen import apply, box, close_tree, error_text

_HEIGHT = 290


class Scene(NamedTuple):
    """What a lesson shows for one setting of its controls."""

    frames: list[Frame]
    sentence: str
    numbers: dict[str, Any]


class Chart(Displayed):
    """One of a lesson's charts."""

    def __init__(self) -> None:
        super().__init__()
        self.frame: Frame = TableFrame("", "")
        self.canvas = Canvas(
            Caption(),
            current=lambda: self.frame,
            on_click=lambda at: None,
            on_resize=lambda: self.draw(self.frame),
        )
        self.canvas.height = _HEIGHT
        self.dragged: Any = None  # a mark in the user's hand, which a late answer must not move
        self._heading = box("gw-heading", self.canvas.caption)
        self.add_class("gw-panel").add_class("gw-card")

    def draw(self, frame: Frame) -> None:
        """Show another frame."""
        self.frame = frame
        states, child = self.canvas.states(frame)
        states.pop(self.dragged, None)
        apply(states | {self: {"children": [self._heading, child]}})

    def picture(self) -> list[Still]:
        return [self.frame]

    def save(
        self, path: str | PathLike[str], width: int = WIDTH, height: int | None = None
    ) -> None:
        """Write the chart as it is now to an SVG file. Sizes are in pixels."""
        self.canvas.save(path, width, height)


class Lesson(Displayed):
    """One idea, with a control or two.

    Attributes
    ----------
    controls : dict
        The controls, by the names that `update` takes.
    charts : list
        The charts; each has ``save("name.svg")``.
    numbers : dict
        The figures behind what is shown now.
    """

    def __init__(
        self,
        title: str,
        controls: dict[str, Any],
        scene: Callable[..., Scene],
        note: str = "",
        adjust: Callable[[], States] = dict,
    ) -> None:
        """``scene`` takes the controls' values. ``adjust`` first fits the controls to each other."""
        super().__init__()
        self.charts: list[Chart] = []
        self.title, self.controls, self._scene, self._adjust = title, controls, scene, adjust
        self._lock, self._busy = threading.RLock(), False
        apply(adjust())
        self._shown, first = self.settings, scene(**self.settings)
        self.charts = [Chart() for _ in first.frames]
        self.caption = Caption(title=title, subtitle=note)
        self.sentence = ipywidgets.HTML().add_class("gw-sentence")
        top = [box("gw-heading", self.caption), box("gw-controls", *controls.values())]
        self.children = [
            ipywidgets.VBox(top).add_class("gw-panel"),
            box("gw-panels", *self.charts),
            self.sentence,
        ]
        self.add_class("gw-explorer").add_class("gw-lesson")
        self._show(first)
        for control in controls.values():
            control.observe(lambda _: self.act(), "value")

    @property
    def settings(self) -> dict[str, Any]:
        """The controls' values."""
        return {name: control.value for name, control in self.controls.items()}

    def update(self, **settings: Any) -> "Lesson":
        """Set some controls; a slider goes to its nearest stop. If that fails, nothing changes."""
        for name in settings:
            choose("control", name, self.controls)
        with self._lock:
            self._busy = True
            try:
                for name in filter(settings.__contains__, self.controls):
                    self._set(name, settings[name])
                apply(self._adjust())
                self._show(self._scene(**self.settings))
            except BaseException:
                for name, value in self._shown.items():
                    self._set(name, value)
                raise
            finally:
                self._busy = False
        return self

    def _set(self, name: str, value: Any) -> None:
        control = self.controls[name]
        if isinstance(control, ipywidgets.SelectionSlider | ipywidgets.IntSlider):
            stops = stops_of(control)
            if not isinstance(value, Real) or not stops[0] <= value <= stops[-1]:
                raise SettingError(
                    f"{name} runs from {stops[0]:g} to {stops[-1]:g}; got {value!r}."
                )
            value = _nearest(stops, float(value))
        else:
            options = getattr(control, "options", [True, False])
            choose(name, value, [each[1] if isinstance(each, tuple) else each for each in options])
        control.value = value
        apply(self._adjust())

    def act(self, **settings: Any) -> None:
        """`update` on behalf of the user, showing any error in the widget."""
        with self._lock:
            if not self._busy:
                try:
                    self.update(**settings)
                except (Exception, KeyboardInterrupt) as error:
                    self.caption.error = error_text(error)

    def _show(self, scene: Scene) -> None:
        for chart, frame in zip(self.charts, scene.frames, strict=True):
            chart.draw(frame)
        self.sentence.value, self.caption.error = escape(scene.sentence), ""
        self._words, self.numbers, self._shown = scene.sentence, scene.numbers, self.settings

    def picture(self) -> list[Still]:
        return [self.title, self.caption.subtitle, *super().picture(), self._words]

    def close(self) -> None:
        """Close every widget inside."""
        if self.comm is not None:
            for widget in [self, *(w for chart in self.charts for w in chart.canvas.widgets)]:
                close_tree(widget)

    def __repr__(self) -> str:
        return f"Lesson: {self.title}"


def slider(label: str, values: Iterable[float], value: float, **more: Any) -> Any:
    """A slider that stops at ``values``, starting at the nearest to ``value``.

    A FloatSlider would round in the browser, and lose a very small step altogether.
    """
    stops = [float(each) for each in values]
    options = [(cell(stop, 4 if abs(stop) < 100 else 7), stop) for stop in stops]
    start = _nearest(stops, value)
    return ipywidgets.SelectionSlider(options=options, value=start, description=label, **more)


def round_stops(low: float, high: float) -> list[float]:
    """Between 50 and 500 round values from about ``low`` to about ``high``."""
    step = 10.0 ** magnitude((high - low) / 50)
    counts = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)
    return [float(f"{value:.12g}") + 0.0 for value in counts * step]


def stops_of(control: Any) -> list[Any]:
    """The values that a slider can have."""
    if isinstance(control, ipywidgets.IntSlider):
        return list(range(control.min, control.max + 1))
    return [value for _, value in control.options]


def _nearest(stops: list[float], value: float) -> float:
    return min(stops, key=lambda stop: abs(stop - value))
