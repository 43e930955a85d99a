"""The kernel's side of a slider that is played in the browser; see ``js/src/filmstrip.js``.

When a slider is approached, the kernel sends the screen's trait values for each of its positions.
The browser plays them during a drag, and the kernel commits on release.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.errors import log_handled
from glmwidgets.manager import Selection
from glmwidgets.widgets.screen import Panel, Screen, differs

_MAX_SECONDS = 0.008  # for a row; beyond that, a hundred would keep the kernel too busy


class Filmstrip:
    """Answers one widget's requests for frames, and applies its sliders' moves.

    ``previews(slider)`` gives the first position and the selection at each from there;
    ``move(slider, position)`` makes one of them the manager's.
    """

    def __init__(
        self,
        panel: Panel,
        widget: Any,
        previews: Callable[[Any], tuple[int, list[Selection]]],
        move: Callable[[Any, int], object],
    ) -> None:
        self.panel, self.screen, self.widget = panel, panel.screen, widget
        self._previews, self._move = previews, move
        self._slider: Any = None  # whose frames the browser holds
        self._epoch = -1
        self._played: dict[Any, set[str]] = {}
        widget.on_msg(self._receive)

    def state(self) -> dict[str, int]:
        """The widget's ``frames_key`` trait."""
        return {"epoch": self.screen.epoch}

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        with self.panel.manager.lock:
            if message["type"] == "film":
                self._send_frames(message["slider"])
            elif message["type"] == "move":
                self._commit(message["slider"], message["position"], message["played"])

    def _send_frames(self, slider: Any) -> None:
        if not can_play(self.screen):
            return
        try:
            first, selections = self._previews(slider)
            frames = [self._states(selection) for selection in selections]
        except Exception:  # the drag then goes through the kernel, which shows the error
            log_handled("A slider's frames could not be made")
            return
        varying = varying_traits(frames)
        early = {
            widget.model_id
            for panel in self.screen.shown[:2]
            for widget in panel.states(selections[0])
        }
        tracks = [
            track | {"late": track["model"] not in early} for track in tracks_of(frames, varying)
        ]
        self._slider, self._epoch = slider, self.screen.epoch
        for widget, names in varying.items():
            self._played.setdefault(widget, set()).update(names)
        film = {"slider": slider, "first": first, "count": len(frames), "tracks": tracks}
        self.widget.send({"type": "film", **film, **self.state()})

    def _states(self, selection: Selection) -> States:
        return {
            w: traits
            for panel in self.screen.shown
            for w, traits in panel.states(selection).items()
        }

    def _commit(self, slider: Any, position: int, played: bool) -> None:
        # A slider's own moves leave its frames valid.
        self.screen.dragging = slider == self._slider and self._epoch == self.screen.epoch
        try:
            self.panel.act(lambda: self._move(slider, position))
        finally:
            self.screen.dragging = False
        if played:  # the browser has changed traits that the kernel may think it need not send
            for widget, names in self._played.items():
                widget.send_state(names)
        self.widget.send({"type": "moved"})


def can_play(screen: Screen) -> bool:
    """Whether frames are cheap enough to make before they are needed."""
    is_slow = screen.manager.explanation.info.row_seconds > _MAX_SECONDS
    is_slow |= screen.manager.everyone  # each frame would be a pass over all the rows
    return not is_slow and all(panel.is_quick for panel in screen.shown)


def varying_traits(frames: list[States]) -> dict[Any, set[str]]:
    """The synced traits that differ, in any frame, from what their widget has now."""
    varying: dict[Any, set[str]] = {}
    for widget, traits in frames[0].items():
        for name in traits.keys() & set(widget.keys):
            now = getattr(widget, name)
            if any(differs(now, frame[widget][name]) for frame in frames):
                varying.setdefault(widget, set()).add(name)
    return varying


def tracks_of(frames: list[States], varying: dict[Any, set[str]]) -> list[dict[str, Any]]:
    """Those traits through all the frames, as the browser plays them."""
    return [
        _track(widget, name, [frame[widget][name] for frame in frames])
        for widget, names in varying.items()
        for name in sorted(names)
    ]


def _track(widget: Any, name: str, values: list[Any]) -> dict[str, Any]:
    """One trait through all the frames. A value that repeats the one before is sent once."""
    distinct, picks = [], []
    for at, value in enumerate(values):
        if at == 0 or differs(value, values[at - 1]):
            distinct.append(value.tolist() if isinstance(value, np.ndarray) else value)
        picks.append(len(distinct) - 1)
    numeric = isinstance(values[0], np.ndarray)
    return {
        "model": widget.model_id,
        "name": name,
        "numeric": numeric,
        "values": distinct,
        "picks": picks,
    }
