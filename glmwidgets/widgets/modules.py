"""The Python side of the browser modules in ``js/src``."""

import re
from collections.abc import Callable

import anywidget
import traitlets

from glmwidgets.assets import SCRIPTS

_IMPORT = re.compile(r'^import .* from "\./(.+)";$', re.MULTILINE)


def _script(name: str) -> str:
    """A module with its imports pasted in, since anywidget cannot resolve relative ones."""
    return _IMPORT.sub(lambda found: _script(found[1]), (SCRIPTS / name).read_text("utf-8"))


class Caption(anywidget.AnyWidget):
    """A panel's heading and messages. It also gives the panel's chart its tooltips."""

    _esm = _script("caption.js")
    _css = "".join(
        (SCRIPTS / f"{name}.css").read_text("utf-8") for name in ("style", "form", "pages")
    )
    title = traitlets.Unicode().tag(sync=True)
    subtitle = traitlets.Unicode().tag(sync=True)
    error = traitlets.Unicode().tag(sync=True)
    status = traitlets.Unicode().tag(sync=True)  # what the kernel is busy with
    progress = traitlets.Float(1).tag(sync=True)  # below 1, the browser asks for more work
    legend = traitlets.Dict().tag(sync=True)
    tips: traitlets.List[str] = traitlets.List().tag(sync=True)
    savable = traitlets.Bool().tag(sync=True)  # whether there is a chart to download

    def on_request(self, kind: str, answer: Callable[[], object]) -> None:
        """Call ``answer`` whenever the browser asks for ``kind``."""
        self.on_msg(lambda _, message, buffers: message["type"] == kind and answer())


class RowSlider(anywidget.AnyWidget):
    """The slider over rows. It also steps through them on the arrow keys."""

    _esm = _script("rows.js")
    stops = traitlets.Int(1).tag(sync=True)
    row = traitlets.Int().tag(sync=True)
    rows = traitlets.Int(1).tag(sync=True)
    reel = traitlets.Dict().tag(sync=True)


class Form(anywidget.AnyWidget):
    """The what-if controls as one widget, so that a change of row is one message."""

    _esm = _script("form.js")
    fields: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)
    cells: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)
    reel = traitlets.Dict().tag(sync=True)
