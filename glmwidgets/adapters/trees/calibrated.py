"""Trees under a sigmoid calibration, as a sum on the scale of the calibrated log-odds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from glmwidgets.adapters.trees.ensemble import Ensemble, Turn
from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array
from glmwidgets.fitting.families import as_family

_NO_DISTANCE = 1e-6  # between two log-odds, below which a secant is taken to be the tangent
_RESCALED = Note(
    "rescaled_shap",
    "The calibration bends the booster's log-odds, so each row's SHAP values are multiplied by one "
    "factor that makes them add up to its calibrated log-odds.",
)


class Calibrated(Ensemble):
    """``log-odds = slope * response + intercept``, with the trees' response as scikit-learn takes it.

    That is their ``decision_function`` if they have one, and otherwise their probability. Either is
    in proportion to the raw output, except for a booster's probability, as with XGBoost. Its SHAP
    values are then scaled by the secant from the expected output to the row's: the rescale rule of
    DeepLIFT (Shrikumar, Greenside and Kundaje, 2017).
    """

    def __init__(self, trees: Ensemble, calibration: Any) -> None:
        (fitted,) = calibration.calibrated_classifiers_
        (sigmoid,) = fitted.calibrators
        self._trees, self._slope, self._intercept = trees, -float(sigmoid.a_), -float(sigmoid.b_)
        has_score = hasattr(fitted.estimator, "decision_function")
        self._bends = not has_score and trees.family.link_name == "logit"
        if has_score:
            self._slope /= trees.times
        self._expected: Array | None = None
        self.kind, self.family = f"calibrated {trees.kind}", as_family("binomial")
        self.classes, self.details, self.work = trees.classes, trees.details, trees.work
        self.tolerance, self.rounding = trees.tolerance, trees.rounding
        self.terms, self.categorical = trees.terms, trees.categorical
        self.remark = _RESCALED if self._bends else None

    def _calibrated(self, raw: Array) -> Array:
        return self._slope * (special.expit(raw) if self._bends else raw) + self._intercept

    def raw(self, columns: Any) -> Array:
        return self._calibrated(self._trees.raw(columns))

    def shap(self, columns: Any) -> Array:
        values = self._trees.shap(columns)
        if not self._bends:
            return self._slope * values
        raw = self._trees.raw(columns)
        if self._expected is None:
            self._expected = raw[0] - values[0].sum(axis=0)
        start, distance = special.expit(self._expected), raw - self._expected
        secants = np.broadcast_to(start * (1 - start), raw.shape).copy()
        np.divide(special.expit(raw) - start, distance, secants, where=abs(distance) > _NO_DISTANCE)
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
