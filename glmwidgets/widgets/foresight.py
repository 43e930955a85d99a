"""The kernel's side of ``js/src/foresight.js``: a frame for a control's next value, sent ahead."""

import json
from typing import Any

import traitlets

from glmwidgets.errors import log_handled
from glmwidgets.manager.rules import changed
from glmwidgets.widgets.filmstrip import can_play, tracks_of, varying_traits
from glmwidgets.widgets.modules import Module
from glmwidgets.widgets.screen import Screen


def foreseen(control: Any, trait: str) -> Any:
    """Mark a checkbox or number box whose value is that of one of the manager's traits."""
    return control.add_class(f"gw-sets-{trait}")


class Foresight(Module):
    """Answers the browser's requests for what the screen's leading chart would show."""

    frames_key = traitlets.Dict().tag(sync=True)

    def __init__(self, screen: Screen) -> None:
        super().__init__("foresight")
        self._screen = screen
        self._sent: dict[Any, set[str]] = {}  # the traits that the browser may have changed
        self.on_msg(self._receive)

    def state(self) -> dict[str, int]:
        """The `frames_key` trait. Any redraw outdates a frame."""
        return {"epoch": self._screen.draws}

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        with self._screen.manager.lock:
            if message["type"] == "film":
                self._send_frame(message["slider"])
            elif message["type"] == "played":
                for widget, names in self._sent.items():
                    widget.send_state(names)

    def _send_frame(self, name: str) -> None:
        screen, selection = self._screen, self._screen.manager.selection
        in_memory = selection.explanation.split(selection.use_test).in_memory
        if screen.lead is None or screen.lead in screen.hidden:
            return
        if not (in_memory and can_play(screen)):
            return
        try:
            frames = [screen.lead.states(changed(selection, json.loads(name)))]
        except Exception:  # such as a row that is not there; the change itself will say so
            log_handled("A frame could not be made ahead")
            return
        varying = varying_traits(frames)
        for widget, names in varying.items():
            self._sent.setdefault(widget, set()).update(names)
        film = {"slider": name, "first": 0, "count": 1, "tracks": tracks_of(frames, varying)}
        self.send({"type": "film", **film, **self.state()})
