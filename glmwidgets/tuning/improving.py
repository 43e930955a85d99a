"""Applying suggestions for as long as they pay in cross-validation."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from glmwidgets.errors import UnavailableError
from glmwidgets.tuning.history import Score

if TYPE_CHECKING:
    from glmwidgets.tuning.tuner import Tuner

MOST_STEPS = 20
_MOST_FAILURES = 3  # in a row
_LEAST_RISE = 1e-4  # of the deviance that is left


def improvement_steps(tuner: "Tuner") -> Iterator[str]:
    """Yields what it is doing, after each fit. It ends if anyone else changes the draft."""
    for doing in _steps(tuner):
        draft = tuner.draft
        yield doing
        if tuner.draft is not draft:
            return


def _steps(tuner: "Tuner") -> Iterator[str]:
    tuner.suggestions()  # which refuses a model that has none, before any slow work
    yield "Looking for suggestions"
    failed: set[str] = set()
    for _ in range(MOST_STEPS):
        present = tuner.steps[-1]
        for _ in tuner.scoring(present.draft.settings, present.draft.excluded, present.score):
            yield "Scoring the draft"
        assert present.score.value is not None
        if np.isnan(present.score.value):
            raise UnavailableError(
                "The draft cannot be cross-validated, because a fold lacks something rare that it "
                "needs, or gets predictions that the original's family cannot score. Apply "
                "suggestions one at a time."
            )
        rows = [row for row in tuner.suggestions().itertuples() if row.change not in failed]
        yield "Looking for suggestions"
        for row in rows[:_MOST_FAILURES]:
            if (yield from _tried(tuner, row, present.score.value)):
                break
            failed.add(row.change)
        else:
            return


def _tried(tuner: "Tuner", suggestion: Any, to_beat: float) -> Generator[str, None, bool]:
    """Apply a suggestion if it pays. Returns whether it did."""
    change, score = tuner.change_for(suggestion), Score()
    for _ in tuner.scoring(tuner.settings_with(change.keywords), change.excluded, score):
        yield f"Trying: {change.words}"
    if score.value is None or not score.value > to_beat + _LEAST_RISE * abs(1 - to_beat):
        return False
    tuner.make(change, score)
    yield f"Applied: {change.words}"
    return True
