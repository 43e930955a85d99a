"""The Python side of the browser modules in ``js/src``.

anywidget loads a script for each of its widgets, and one whose script takes over two seconds never
hears from the kernel again. So there is a single anywidget, `Script`, which has nothing to hear.
Each `Module` is an ordinary box that holds its own state, and the script draws in that box.
"""

import re
from collections.abc import Callable
from typing import Any, ClassVar

import anywidget
import ipywidgets
import traitlets

from glmwidgets.assets import SCRIPTS

_IMPORT = re.compile(r'^import [^;]* from "\./(.+)";$', re.MULTILINE)
_STYLE_SHEETS = ["modules.css", "style.css", "form.css", "pages.css", "tune.css", "terms.css"]


def _bundle(name: str, pasted: set[str]) -> str:
    """A module with each import pasted in once, since anywidget cannot resolve relative ones."""
    if name in pasted:
        return ""
    pasted.add(name)
    source = (SCRIPTS / name).read_text("utf-8")
    return _IMPORT.sub(lambda found: _bundle(found[1], pasted), source)


class Script(anywidget.AnyWidget):
    """All of our JavaScript and CSS. The open modules share one, so a page loads it once."""

    _esm = _bundle("main.js", set())
    _css = "".join((SCRIPTS / name).read_text("utf-8") for name in _STYLE_SHEETS)
    _shared: ClassVar["Script | None"] = None

    def __init__(self) -> None:
        super().__init__()
        self.users: set[Module] = set()

    @classmethod
    def shared(cls) -> "Script":
        """The script that is open, or else a new one."""
        if cls._shared is None or cls._shared.comm is None:
            cls._shared = cls()
        return cls._shared

    def release(self, user: "Module") -> None:
        """Close, once the last module has."""
        self.users.discard(user)
        if not self.users:
            self.layout.close()
            self.close()


class Module(ipywidgets.Box):
    """A box that ``js/src/main.js`` fills, with the function that ``kind`` names."""

    kind = traitlets.Unicode().tag(sync=True)

    def __init__(self, kind: str, **traits: Any) -> None:
        script = Script.shared()
        super().__init__([script], kind=kind, **traits)
        script.users.add(self)
        self.observe(lambda _: script.release(self), "comm")  # which changes only on closing
        with self.hold_sync():
            self.add_class("gw-module").add_class(f"gw-model-{self.model_id}")

    def on_request(self, kind: str, answer: Callable[[], object]) -> None:
        """Call ``answer`` whenever the browser asks for ``kind``."""

        def receive(_: Any, message: dict[str, Any], buffers: Any) -> None:
            if message["type"] == kind:
                answer()

        self.on_msg(receive)


class Caption(Module):
    """A panel's heading and messages. It also gives the panel's chart its tooltips."""

    title = traitlets.Unicode().tag(sync=True)
    subtitle = traitlets.Unicode().tag(sync=True)
    error = traitlets.Unicode().tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)  # what the kernel is busy with
    progress = traitlets.Float(1).tag(sync=True)  # below 1, the browser asks for more work
    legend = traitlets.Dict().tag(sync=True)
    tips: traitlets.List[str] = traitlets.List().tag(sync=True)
    savable = traitlets.Bool().tag(sync=True)  # whether there is a chart to download

    def __init__(self, **traits: Any) -> None:
        super().__init__("caption", **traits)


class RowSlider(Module):
    """The slider over rows. It also steps through them on the arrow keys."""

    stops = traitlets.Int(1).tag(sync=True)
    row = traitlets.Int().tag(sync=True)
    rows = traitlets.Int(1).tag(sync=True)
    frames_key = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__("rows")


class Workbench(Module):
    """A list on the Tune page: terms, suggestions or steps. ``shown`` is all that it draws."""

    shown = traitlets.Dict().tag(sync=True)

    def on_action(self, answer: Callable[[dict[str, Any]], object]) -> None:
        """Pass on each message, and tell the browser when it has been dealt with."""

        def receive(_: Any, message: dict[str, Any], buffers: Any) -> None:
            try:
                answer(message)
            finally:
                self.send({"type": "answered"})

        self.on_msg(receive)


class Form(Module):
    """The what-if controls as one widget, so that a change of row is one message."""

    fields: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)
    cells: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)
    frames_key = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__("form")
