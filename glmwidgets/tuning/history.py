"""The drafts that a Tuner has been through, and how well each predicts rows that it has not seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glmwidgets.data.split import MemorySplit, Split, class_codes, classes_of
from glmwidgets.data.table import Name
from glmwidgets.errors import log_handled
from glmwidgets.explanation.info import ModelInfo
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.inference.submodels import null_deviance
from glmwidgets.fitting.training import Target, as_problem
from glmwidgets.tuning.draft import Draft
from glmwidgets.tuning.settings import PENALTIES, Setting, differing, spelt_out, without_columns
from glmwidgets.tuning.validation import FOLDS, SAMPLE, fitted_on_fold, folds, loss

ORIGINAL, PENALTY = "The original", "Another penalty"
_MOST_NAMED = 3  # changes in the words for one step


@dataclass(eq=False)
class Score:
    """One draft's cross-validation, as far as it has come."""

    losses: list[float] = field(default_factory=list)  # each fold's mean, times its weight
    value: float | None = None  # the D2 once it is known; NaN if a fold could not be scored


@dataclass(frozen=True, eq=False)
class Step:
    """A draft, and the change that made it."""

    draft: Draft
    change: str
    score: Score = field(default_factory=Score)


class Judge:
    """Cross-validated D2, on the same folds and by the original's deviance, so that scores compare."""

    def __init__(
        self, train: Split, original: ModelInfo, rows_for: Callable[[Any, list[Name]], Split]
    ) -> None:
        self._train, self._original, self._rows_for = train, original, rows_for

    def steps(
        self, settings: Any, excluded: list[Name], features: list[Name], score: Score
    ) -> Iterator[None]:
        """Fill in a score, yielding after each fit. Work that was stopped is taken up again."""
        if score.value is not None:
            return
        model = without_columns(settings, excluded)
        sample = self._rows_for(model, excluded).sample(SAMPLE).weighted()
        share = sample.total_weight / self._train.total_weight
        pairs = folds(sample, FOLDS, is_classifier(model), share).pairs
        used = [name for name in features if name not in excluded]
        while score.value is None:  # another generator may be at work on the same score
            training, held_out = pairs[len(score.losses)]
            try:
                fit = fitted_on_fold(clone(model), training, used, share)
                score.losses.append(
                    loss(fit, held_out, self._original.family) * held_out.total_weight
                )
            except ValueError:
                log_handled("A fold could not be fitted")
                score.losses.append(np.nan)
            total = sum(score.losses)
            if not np.isfinite(total) or not self._null_loss > 0:
                score.value = np.nan
            elif len(score.losses) == len(pairs):
                score.value = 1 - total / self._null_loss
            yield

    @cached_property
    def _null_loss(self) -> float:
        """The summed loss of a model with only an intercept, and any offset."""
        rows: MemorySplit = self._train.sample(SAMPLE).weighted()
        assert rows.y is not None
        if is_classifier(self._original.estimator) and not self._original.offset.columns:
            weights = np.bincount(class_codes(rows.y, classes_of(rows.y), rows.table), rows.weights)
            return float(-weights @ np.log(weights / weights.sum()))
        classes = classes_of(rows.y) if is_classifier(self._original.estimator) else None
        target = Target(self._original.family, classes)
        deviance = null_deviance(as_problem(Design([], True, self._original.offset), target, rows))
        return deviance / 2 if classes else deviance  # a log loss is half a deviance


class History:
    """Steps from the original to the present draft."""

    def __init__(self, first: Draft) -> None:
        self.steps = [Step(first, ORIGINAL)]

    def add(self, draft: Draft, change: str | None = None, score: Score | None = None) -> None:
        """Make a draft the present one. Changes of penalty in a row are one step."""
        last = self.steps[-1]
        found = _described(last.draft, draft)
        if found == PENALTY and last.change == PENALTY:
            self.steps.pop()
            found = _described(self.steps[-1].draft, draft)
        if found is None:
            last = self.steps[-1]
            self.steps[-1] = Step(draft, last.change, last.score)
        else:
            self.steps.append(Step(draft, change or found, score or Score()))

    def table(self) -> pd.DataFrame:
        """``step, change, score``, with NaN for a score that is not known."""
        scores = [np.nan if step.score.value is None else step.score.value for step in self.steps]
        changes = [step.change for step in self.steps]
        return pd.DataFrame({"step": range(len(changes)), "change": changes, "score": scores})


def _described(before: Draft, after: Draft) -> str | None:
    """A change in a few words; None if the two drafts are the same."""
    old, new = spelt_out(before.settings), spelt_out(after.settings)
    changed = differing(old, new)
    phrases = [f"Leave out {name}" for name in after.excluded if name not in before.excluded]
    phrases += [f"Add {name}" for name in before.excluded if name not in after.excluded]
    phrases += [
        f"{_subject(key)}: {old.get(key, 'none')} → {new.get(key, 'none')}"
        for key in changed
        if key.keyword not in PENALTIES
    ]
    if not phrases:
        return PENALTY if changed else None
    more = len(phrases) - _MOST_NAMED
    return "; ".join(phrases[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def _subject(setting: Setting) -> str:
    if setting.column is None:
        return setting.keyword
    if setting.keyword == "transforms":
        return str(setting.column)
    return f"{setting.keyword} of {setting.column}"
