"""Panels, and the screen that draws a group of them whenever the selection changes."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.still import Still
from glmwidgets.data.progress import reporting_to
from glmwidgets.errors import GLMWidgetsError
from glmwidgets.manager import ModelManager, Selection
from glmwidgets.widgets.modules import Caption, Script
from glmwidgets.widgets.saved import Displayed, note_redrawn

# After a control is used, the first chart gets this long to be painted before the rest is sent.
_HEAD_START = 0.02
_log = logging.getLogger("glmwidgets")


class Panel(Displayed):
    """A part of the explorer. It is a function from a selection to its widgets' trait values."""

    css_class = ""
    is_quick = True  # whether a hundred of its states can be computed at once, for a filmstrip

    def __init__(self, manager: ModelManager, screen: "Screen | None" = None) -> None:
        super().__init__()
        self.manager, self.screen, self.caption = manager, screen or Screen(manager), Caption()
        self._owns_screen = screen is None
        self.add_class("gw-panel").add_class(self.css_class)
        self.children = self.build()
        self.caption.on_request("more", lambda: self.screen.carry_on(self, self.work))
        self.screen.panels.append(self)
        if self._owns_screen:
            self.screen.open()

    def build(self) -> list[Any]:
        """Make the child widgets."""
        raise NotImplementedError

    def states(self, selection: Selection) -> States:
        """The trait values that show ``selection``. Changes nothing."""
        raise NotImplementedError

    def stills(self, selection: Selection) -> list[Still]:
        """The frames and sentences that show ``selection``."""
        return []

    def picture(self) -> list[Still]:
        with self.manager.lock:
            return (
                [self.caption.error] if self.caption.error else self.stills(self.manager.selection)
            )

    def progress(self, selection: Selection) -> float:
        """How much of its slow work is done. Below 1 the browser keeps asking for `work`."""
        return 1.0

    def work(self) -> None:
        """One short step of slow work; controls get their turn between steps."""

    def show_status(self, text: str) -> None:
        """Say what the kernel is busy with, or nothing."""
        self.caption.status = text

    def heading(self, *controls: Any) -> Any:
        """The caption, with controls beside it."""
        return box("gw-heading", self.caption, *controls)

    def act(self, action: Callable[[], object]) -> None:
        """Do what the user asked, showing any error in this panel."""
        self.screen.act(self, action)

    def on(self, control: Any, action: Callable[[Any], object] | None = None) -> Any:
        """Call ``action`` when the user changes a control, then redraw. Returns the control."""

        def handle(change: Any) -> None:
            with self.manager.lock:
                if not self.screen.drawing:
                    self.act(lambda: action(change.new) if action else None)

        control.observe(handle, "value")
        return control

    def button(self, text: str, tip: str, action: Callable[[], object], **more: Any) -> Any:
        """A button that acts."""
        button = ipywidgets.Button(description=text, tooltip=tip, **more)
        button.on_click(lambda _: self.act(action))
        return button

    def hidden(self) -> list[Any]:
        """Widgets that may not be among the children, but must be closed too."""
        return []

    def close(self) -> None:
        """Close this panel and every widget in it."""
        if self.comm is not None:
            self.screen.remove(self)
            for widget in [self, *self.hidden()]:
                close_tree(widget)


def box(css_class: str, *children: Any) -> Any:
    """A row of widgets, laid out by the style sheet."""
    return ipywidgets.Box(children).add_class(css_class)


def close_tree(widget: Any) -> None:
    """Close a widget and all that it refers to: children, marks, scales, layouts and styles."""

    def inside(value: Any) -> Iterator[Any]:
        if isinstance(value, ipywidgets.Widget):
            yield value
        elif isinstance(value, dict):
            yield from inside(list(value.values()))
        elif isinstance(value, list | tuple):
            for item in value:
                yield from inside(item)

    parts = [part for name in widget.keys for part in inside(getattr(widget, name))]
    ipywidgets.Widget.close(widget)
    for part in parts:
        if isinstance(part, Panel):
            part.close()
        elif part.comm is not None and not isinstance(part, Script):  # which others share
            close_tree(part)


def differs(first: Any, second: Any) -> bool:
    """Whether two trait values differ, arrays included."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return not np.array_equal(first, second)
    return list(first) != list(second) if isinstance(first, tuple) else bool(first != second)


class Screen:
    """Draws its panels once per action, sending only what changed."""

    def __init__(self, manager: ModelManager) -> None:
        self.manager = manager
        self.panels: list[Panel] = []
        self.drawing = False
        self.hidden: set[Panel] = set()  # those on pages that are not open
        self.on_open_row: Callable[[], object] = lambda: None
        # Counts changes to what is shown, so that the browser can tell a stale filmstrip.
        self.epoch, self.dragging = 0, False
        self.draws = 0
        self.lead: Panel | None = None  # the chart that is painted ahead of the kernel's answer
        self._acting = False

    @property
    def shown(self) -> list[Panel]:
        """The panels that are drawn, in order."""
        return [panel for panel in self.panels if panel not in self.hidden]

    def open_row(self, sample_id: int, use_test: bool) -> None:
        """Go to a row, on the page that explains it."""
        self.manager.update(sample_id=sample_id, use_test=use_test)
        self.on_open_row()

    def open(self) -> None:
        """Draw, and follow the manager from now on."""
        self.manager.observe(self.draw, "selection")
        self.draw()

    def remove(self, panel: Panel) -> None:
        """Stop drawing a panel."""
        self.panels.remove(panel)
        if not self.panels:
            self.manager.unobserve(self.draw, "selection")

    def act(self, panel: Panel, action: Callable[[], object]) -> None:
        """Run a user's action. If it fails, say why; the charts still show the selection."""
        with self.manager.lock, reporting_to(panel.show_status):
            draws, self._acting = self.draws, True
            try:
                action()
            except (Exception, KeyboardInterrupt) as error:
                self.draw()  # which puts the controls back
                panel.caption.error = error_text(error)
            else:
                if draws == self.draws:
                    self.draw()
            finally:
                self._acting = False

    def carry_on(self, panel: Panel, work: Callable[[], object]) -> None:
        """Do a step of work that no user waits for, and redraw; an error on show stays there."""
        with self.manager.lock, reporting_to(panel.show_status):
            errors = {each: each.caption.error for each in self.panels if each.caption.error}
            try:
                work()
            except (Exception, KeyboardInterrupt) as error:
                self.draw()
                panel.caption.error = error_text(error)
                return
            self.draw()
            for each, message in errors.items():
                each.caption.error = message

    def _report(self, panel: Panel, error: BaseException) -> None:
        """Say why a panel could not be drawn, and mark the prediction as not current."""
        panel.caption.error = error_text(error)
        for each in self.panels:
            each.add_class("gw-stale")

    def draw(self, _: Any = None) -> None:
        """Bring every panel up to date, the first before the next is computed."""
        with self.manager.lock:
            selection, panels, failures = self.manager.selection, self.shown, []
            self.drawing = True
            self.draws += 1
            self.epoch += not self.dragging
            try:
                for panel in panels:
                    try:
                        states, progress = panel.states(selection), panel.progress(selection)
                    except (Exception, KeyboardInterrupt) as error:
                        if isinstance(error, KeyboardInterrupt) and not self._acting:
                            raise  # to stop the user's cell
                        failures.append((panel, error))
                        continue
                    states.setdefault(panel.caption, {}).update(error="", progress=progress)
                    sent = apply(states)
                    panel.remove_class("gw-stale")
                    if sent and self._acting and panel is panels[0] and len(panels) > 1:
                        time.sleep(_HEAD_START)
            finally:
                self.drawing = False
            for panel, failure in failures:
                self._report(panel, failure)


def error_text(error: BaseException) -> str:
    """What a reader is told of an error. Its traceback goes to the log."""
    _log.debug("An action failed", exc_info=error)
    if isinstance(error, KeyboardInterrupt):
        return "Stopped before it was done. Use any control to go on."
    if isinstance(error, GLMWidgetsError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def apply(states: States) -> bool:
    """Set the traits that differ, with one message per widget. Returns whether any did."""
    note_redrawn(states)
    sent = False
    for widget, traits in states.items():
        if any(differs(getattr(widget, name), value) for name, value in traits.items()):
            sent = True
            with widget.hold_sync():
                for name, value in traits.items():
                    if differs(getattr(widget, name), value):  # options may have moved the value
                        setattr(widget, name, value)
    return sent
