"""Trees under a sigmoid calibration, as a sum on the scale of the calibrated log-odds."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

from glmwidgets.adapters.trees.ensemble import Ensemble, Turn
from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array
from glmwidgets.fitting.families import as_family
from glmwidgets.versions import CALIBRATES_LOG_ODDS

_NO_DISTANCE = 1e-6  # between two raw outputs, below which a secant is taken to be the tangent
_RESCALED = Note(
    "rescaled_shap",
    "The calibration bends the trees' output, so each row's SHAP values are multiplied by one "
    "factor that makes them add up to its calibrated log-odds.",
)


def _log_odds(probabilities: Array) -> Array:
    """Kept finite as scikit-learn keeps them."""
    tiny = np.finfo(float).eps
    return special.logit(np.clip(probabilities, tiny, 1 - tiny))


class Calibrated(Ensemble):
    """``log-odds = slope * response + intercept``, with the trees' response as scikit-learn takes it.

    Before scikit-learn 1.10, that is their ``decision_function`` if they have one, and otherwise
    their probability. From 1.10 it is the probability's log-odds. Where the response is not in
    proportion to the raw output, SHAP values are scaled by the secant from the expected output to
    the row's: the rescale rule of DeepLIFT (Shrikumar, Greenside and Kundaje, 2017).
    """

    def __init__(self, trees: Ensemble, calibration: Any) -> None:
        (fitted,) = calibration.calibrated_classifiers_
        (sigmoid,) = fitted.calibrators
        self._trees, self._slope, self._intercept = trees, -float(sigmoid.a_), -float(sigmoid.b_)
        is_log_odds = trees.family.link_name == "logit"
        self._bend: Callable[[Array], Array] | None
        if CALIBRATES_LOG_ODDS:
            self._bend = None if is_log_odds else _log_odds
        elif hasattr(fitted.estimator, "decision_function"):
            self._bend = None
            self._slope /= trees.times
        else:
            self._bend = special.expit if is_log_odds else None
        self._expected: Array | None = None
        self.kind, self.family = f"calibrated {trees.kind}", as_family("binomial")
        self.classes, self.details, self.work = trees.classes, trees.details, trees.work
        self.tolerance, self.rounding = trees.tolerance, trees.rounding
        self.terms, self.categorical = trees.terms, trees.categorical
        self.remark = None if self._bend is None else _RESCALED

    def _calibrated(self, raw: Array) -> Array:
        return self._slope * (raw if self._bend is None else self._bend(raw)) + self._intercept

    def raw(self, columns: Any) -> Array:
        return self._calibrated(self._trees.raw(columns))

    def shap(self, columns: Any) -> Array:
        values = self._trees.shap(columns)
        if self._bend is None:
            return self._slope * values
        raw = self._trees.raw(columns)
        if self._expected is None:
            self._expected = raw[0] - values[0].sum(axis=0)
        distance = raw - self._expected
        distance = np.where(np.abs(distance) > _NO_DISTANCE, distance, _NO_DISTANCE)
        secants = (self._bend(self._expected + distance) - self._bend(self._expected)) / distance
        return self._slope * secants[:, None] * values

    def splits(self) -> tuple[Array, Array]:
        return self._trees.splits()

    def stages(self, columns: Any) -> Iterator[tuple[int, Array]]:
        return ((count, self._calibrated(raw)) for count, raw in self._trees.stages(columns))

    def members(self, columns: Any) -> Array:
        return self._calibrated(self._trees.members(columns))

    def path(self, columns: Any) -> list[Turn]:
        turns = self._trees.path(columns)
        return [turn._replace(scores=self._calibrated(turn.scores)) for turn in turns]
