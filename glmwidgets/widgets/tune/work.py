"""The Tune page's slow work. It is done a step at a time, and can be stopped and taken up again."""

import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

from glmwidgets.errors import counted
from glmwidgets.tuning import Tuner
from glmwidgets.tuning.forms import has_smooth_terms
from glmwidgets.tuning.paths import STEPS, path_table
from glmwidgets.tuning.tuner import FOLDS
from glmwidgets.tuning.validation import summarise_losses

STOPPED = "Stopped; the draft is unchanged"
_STEP_SECONDS = 0.3
_USUAL_STEPS = 2 * FOLDS


class Job:
    """Work in short steps, so that controls get their turn. An interrupt only stops it."""

    def __init__(self) -> None:
        self.finished, self.error = False, ""
        self._steps: Iterator[None] | None = self._remaining()

    def _remaining(self) -> Iterator[None]:
        """Do whatever is not yet done, yielding after each fit."""
        raise NotImplementedError

    def _share_done(self) -> float:
        raise NotImplementedError

    @property
    def running(self) -> bool:
        """Whether it wants more steps."""
        return self._steps is not None

    @property
    def stopped(self) -> bool:
        """Whether it can be told to `go_on`."""
        return not (self.running or self.finished or self.error)

    @property
    def progress(self) -> float:
        """Below 1 for as long as it is running."""
        return self._share_done() if self.running else 1.0

    def stop(self) -> None:
        """Ask for no more steps."""
        self._steps = None

    def go_on(self) -> None:
        """Take the work up where it was stopped."""
        self._steps = self._remaining()

    def advance(self) -> None:
        """Do a short stretch of the work."""
        steps, end = self._steps, time.monotonic() + _STEP_SECONDS
        if steps is None:
            return
        self._steps = None  # a generator that raises cannot be resumed
        try:
            for _ in steps:
                if time.monotonic() > end:
                    self._steps = steps
                    return
            self.finished = True
        except ValueError as error:
            self.error = str(error)
        except KeyboardInterrupt:
            return


class Sweep(Job):
    """The path along the penalty, and then its cross-validation."""

    def __init__(self, tuner: Tuner, share: float) -> None:
        self.key = tuner.refitter, share
        self._tuner, self._share = tuner, share
        self._fits: dict[float, Any] = {}
        self._paths: dict[Any, pd.DataFrame] = {}
        self._losses: list[tuple[float, float]] = []
        super().__init__()
        self.waits = has_smooth_terms(tuner)  # to be asked, since it is slow and seldom pays
        if self.waits:
            self.stop()

    def _remaining(self) -> Iterator[None]:
        if len(self._fits) < STEPS:
            self._fits.clear()
            for strength, model in self._tuner.path_steps(self._share):
                self._fits[strength] = model
                yield
        del self._losses[self.folds_done * STEPS :]
        for loss in self._tuner.validation_steps(self._share, self.folds_done):
            self._losses.append(loss)
            yield

    def _share_done(self) -> float:
        return (len(self._fits) + len(self._losses)) / (STEPS * (FOLDS + 1) + 1)

    def path(self, target_class: Any) -> pd.DataFrame | None:
        """One class's coefficients at every strength, once they are all known."""
        if len(self._fits) == STEPS and target_class not in self._paths:
            self._paths[target_class] = path_table(self._fits, target_class)
        return self._paths.get(target_class)

    @property
    def folds_done(self) -> int:
        """How many folds have a loss at every strength."""
        return len(self._losses) // STEPS

    @property
    def scores(self) -> pd.DataFrame:
        """The loss at each strength, over the folds that are done."""
        return summarise_losses(self._losses[: self.folds_done * STEPS])

    @property
    def best(self) -> float | None:
        """The strength with the least loss, once every fold has had its say."""
        if not self.finished:
            return None
        losses = self.scores["loss"].dropna()
        return float(losses.idxmin()) if len(losses) else None

    @property
    def status(self) -> str:
        """Why a chart is not there, or not complete."""
        if self.stopped and self.waits and not self._fits:
            return "Curves and shrunk levels have their own penalties. Go on to try one more."
        return "Working…" if self.running else self.error or STOPPED


class OpenEnded(Job):
    """Work whose number of steps is not known."""

    def __init__(self, tuner: Tuner) -> None:
        self._tuner, self._done = tuner, 0
        self.draft = tuner.draft  # the one that it is about
        super().__init__()

    def _share_done(self) -> float:
        # The browser asks for another step whenever this has changed.
        return self._done / (self._done + _USUAL_STEPS)


class Suggesting(OpenEnded):
    """The search for what one draft lacks."""

    table: pd.DataFrame | None = None

    def _remaining(self) -> Iterator[None]:
        self.table = self._tuner.suggestions()
        yield from ()


class Scoring(OpenEnded):
    """The cross-validation of the steps that led to one draft."""

    def _remaining(self) -> Iterator[None]:
        for _ in self._tuner.scoring_steps():
            self._done += 1
            yield


class Improvement(OpenEnded):
    """Suggestions, applied for as long as they pay."""

    def __init__(self, tuner: Tuner) -> None:
        self.doing, self._first_step = "Starting", len(tuner.steps)
        super().__init__(tuner)
        self._done = 1  # so that its progress is never that of the `Suggesting` that follows it

    def _remaining(self) -> Iterator[None]:
        try:
            for doing in self._tuner.improvement_steps():
                self.doing = doing
                self._done, self.draft = self._done + 1, self._tuner.draft
                yield
        except (ValueError, KeyboardInterrupt):
            self.draft = self._tuner.draft
            raise
        self.draft = self._tuner.draft

    @property
    def status(self) -> str:
        """What it is doing, or how it ended."""
        if self.running or self.error:
            return self.error or f"{self.doing}…"
        taken = counted(len(self._tuner.steps) - self._first_step, "step")
        return (
            f"Took {taken}; no other suggestion pays" if self.finished else f"Stopped after {taken}"
        )


class Search(Job):
    """Some candidates, tried on one draft. The best becomes the next draft."""

    def __init__(self, tuner: Tuner, candidates: list[dict[str, Any]], request: Any) -> None:
        self.candidates, self.request = candidates, request
        self.draft = tuner.draft  # the one that the scores belong to
        self.trials: list[dict[str, Any]] = []
        self._tuner = tuner
        super().__init__()

    def _remaining(self) -> Iterator[None]:
        for trial in self._tuner.trials(self.candidates[len(self.trials) :]):
            self.trials.append(trial)
            yield
        self._tuner.adopt(self.trials)
        self.draft = self._tuner.draft

    def _share_done(self) -> float:
        return len(self.trials) / (len(self.candidates) + 1)

    @property
    def status(self) -> str:
        """How far it has come."""
        if self.finished:
            return "The best became the draft"
        tried = f"{len(self.trials)} of {len(self.candidates)} tried"
        return tried if self.running else self.error or f"{STOPPED} · {tried}"
