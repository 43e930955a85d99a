"""What a saved notebook keeps of a widget: a still picture, in an output of its own.

A trusted notebook prefers a widget to any picture in the same output, even with no kernel to show
it. So the picture is a second output, which follows the widget's changes, and
``js/src/saved.css`` shows whichever of the two can be seen.
"""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import anywidget
import ipywidgets
from IPython.display import display

from glmwidgets.assets import SCRIPTS
from glmwidgets.charts.still import Still, still_html
from glmwidgets.errors import log_handled

# A picture is redrawn once its widget has rested this long, or has changed for that long.
_REST_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 5.0
_STYLE = (SCRIPTS / "saved.css").read_text("utf-8")
_NOT_LIVE = "These charts are as they were last saved. Run this cell to make them live."


class Displayed(ipywidgets.VBox):
    """A widget that leaves a still picture of itself in the notebook, for readers with no kernel."""

    def picture(self) -> list[Still]:
        """What is shown now."""
        return [part for child in self.children for part in _picture(child)]

    def _repr_mimebundle_(self, **keywords: Any) -> Any:
        html, metadata = still_html(self.picture(), as_images=True), self._host_metadata()
        bundle = super()._repr_mimebundle_(**keywords) | {"text/html": html}
        return (bundle, metadata) if metadata else bundle

    def _host_metadata(self) -> dict[str, Any]:
        """What anywidget tells the host about its widgets, without which Colab draws none."""
        parts = (part for part in _descendants(self) if isinstance(part, anywidget.AnyWidget))
        bundle = next((part._repr_mimebundle_() for part in parts), None)
        return {} if bundle is None else bundle[1]

    def _ipython_display_(self) -> None:
        if self.comm is None:
            display({"text/plain": f"{type(self).__name__}, closed"}, raw=True)
            return
        # An untrusted notebook shows the empty HTML in place of the widget's name.
        bundle = super()._repr_mimebundle_() | {"text/html": "<span></span>"}
        display(bundle, raw=True, metadata=self._host_metadata())
        _pictures.append(Picture(self))


def _picture(widget: Any) -> list[Still]:
    if isinstance(widget, Displayed):
        return widget.picture()
    return [part for child in getattr(widget, "children", []) for part in _picture(child)]


def _descendants(widget: Any) -> Iterator[Any]:
    yield widget
    for child in getattr(widget, "children", []):
        yield from _descendants(child)


class Picture:
    """One output that holds a widget's picture."""

    def __init__(self, widget: Displayed) -> None:
        self.widget = widget
        self._shown = self._bundle()
        self._output = display(self._shown, raw=True, display_id=True)

    def _bundle(self) -> dict[str, str]:
        charts = still_html(self.widget.picture(), as_images=True)
        inside = f"<style>{_STYLE}</style><p><em>{_NOT_LIVE}</em></p>{charts}"
        return {"text/html": f"<div class='gw-saved'>{inside}</div>"}

    def refresh(self) -> None:
        """Show the widget as it is now."""
        bundle = self._bundle()
        if bundle != self._shown and self._output is not None:
            self._shown = bundle
            self._output.update(bundle, raw=True)


class _Changes:
    """The widgets that have been redrawn since the pictures were."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # a kernel can have a thread for cells and one for widgets
        self._widgets: set[Any] = set()
        self._first = 0.0
        self._count = 0

    def note(self, widgets: Iterable[Any]) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # on a thread of the user's; the next change in the kernel's will do
            loop = None
        with self._lock:
            if not self._widgets:
                self._first = time.monotonic()
            self._widgets.update(widgets)
            if loop is not None:
                self._count += 1
                loop.call_later(_REST_SECONDS, self._refresh_pictures, self._count)

    def _refresh_pictures(self, count: int) -> None:
        with self._lock:
            at_rest = count == self._count
            if not at_rest and time.monotonic() - self._first < _LONGEST_WAIT_SECONDS:
                return
            changed, self._widgets = self._widgets, set()
        for picture in list(_pictures):
            if picture.widget.comm is None:
                _pictures.remove(picture)
            elif not changed.isdisjoint(_descendants(picture.widget)):
                try:
                    picture.refresh()
                except Exception:  # which the live widget shows
                    log_handled("A picture was not redrawn")


_pictures: list[Picture] = []
_changes = _Changes()


def note_redrawn(widgets: Iterable[Any]) -> None:
    """Have the pictures that hold any of these widgets redrawn, when the user's hand rests."""
    if _pictures:
        _changes.note(widgets)
