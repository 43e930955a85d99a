"""One model's draft, with the slow work that is under way for it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from glmwidgets.manager import Selection
from glmwidgets.tuning import Tuner
from glmwidgets.tuning.paths import STEPS, path_table
from glmwidgets.tuning.tuner import FOLDS

_STEP_SECONDS = 0.3


class Sweep:
    """The path and then its cross-validation, a few fits at a time, so that controls get their turn."""

    def __init__(self, tuner: Tuner, share: float) -> None:
        self.key = tuner.refitter, share
        self.path: pd.DataFrame | None = None
        self.losses: list[tuple[float, float]] = []
        self.progress = 0.0
        self._fits = self._run(tuner.path_steps(share), tuner.validation_steps(share))

    def _run(
        self, path: Iterator[tuple[float, Any]], folds: Iterator[tuple[float, float]]
    ) -> Iterator[None]:
        fits, each = {}, 1 / (STEPS * (FOLDS + 1) + 1)
        for strength, model in path:
            fits[strength] = model
            self.progress += each
            yield
        self.path = path_table(fits)
        fits.clear()
        for loss in folds:
            self.losses.append(loss)
            self.progress += each
            yield

    def advance(self) -> None:
        """Do a short stretch of the work. After an error or an interrupt, none is left."""
        end = time.monotonic() + _STEP_SECONDS
        for _ in self._fits:
            if time.monotonic() > end:
                return
        self.progress = 1.0

    @property
    def waiting(self) -> str:
        """What stands in for a chart that is not there."""
        return "Working…" if self.progress < 1 else "Stopped. Change a setting to start again."


@dataclass
class Bench:
    """A draft, its sweep along the penalty, and any search."""

    tuner: Tuner
    share: float = 1.0  # remembered while the strength is zero
    code: str = ""
    trials: list[dict[str, Any]] = field(default_factory=list)
    planned: int = 0
    searching: Iterator[dict[str, Any]] | None = None
    _preview: tuple[Any, Selection] | None = None
    _sweep: Sweep | None = None

    def __post_init__(self) -> None:
        self.follow_share()

    def follow_share(self) -> None:
        """Take the L1 share from the draft, where the draft decides it."""
        tuner = self.tuner
        if tuner.is_glm and (tuner.penalty.total or tuner.model.fit_.family.name == "huber"):
            self.share = tuner.penalty.l1_share

    @property
    def preview(self) -> Selection:
        """The draft, as the other pages would show it."""
        if self._preview is None or self._preview[0] is not self.tuner.model:
            draft = Selection({"draft": self.tuner.explanation(sampled=True)}, "draft")
            self._preview = self.tuner.model, draft
        return self._preview[1]

    @property
    def sweep(self) -> Sweep:
        """The sweep for the draft's settings. A small model's path is ready at once."""
        if self._sweep is None or self._sweep.key != (self.tuner.refitter, self.share):
            self._sweep = Sweep(self.tuner, self.share)
            self._sweep.advance()
        return self._sweep
