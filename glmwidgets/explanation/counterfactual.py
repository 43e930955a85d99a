"""The smallest change to one column at which a row's prediction reaches a target."""

from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.dates import SECOND, outward
from glmwidgets.data.table import Array, Table
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output

_SCAN_POINTS, _NARROWING_POINTS = 257, 33
_FEATURES_AT_ONCE = 16
_DATE_RESOLUTION = 1.5 * SECOND  # the values tried are whole seconds
_LEVEL_DISTANCE = 2.0  # what a change of level counts as, in standard deviations


def counterfactuals(
    output: Output, row: Table, features: list[Feature], target: float
) -> pd.DataFrame:
    """For each feature, the nearest value in its observed range at which the target is reached."""
    scores = output.adapter.scores(row)
    now = float(output.mean(scores)[0])
    searches = [_Search(feature, feature.value_in(row), now, target) for feature in features]
    for start in range(0, len(searches), _FEATURES_AT_ONCE):
        while group := [s for s in searches[start : start + _FEATURES_AT_ONCE] if s.trying]:
            tries = _scores_of_tries(output, row, scores, group)
            for search, tried in zip(group, tries, strict=True):
                search.update(_known_predictions(output, row, search, tried))
    searches.sort(key=lambda search: search.distance)
    return pd.DataFrame(
        {
            "feature": [search.feature.name for search in searches],
            "current": pd.Series([outward(search.current) for search in searches], dtype=object),
            "value": pd.Series([outward(search.value) for search in searches], dtype=object),
            "prediction": [search.prediction for search in searches],
        }
    )


def _known_predictions(output: Output, row: Table, search: "_Search", scores: Array) -> Array:
    """The predictions for what a search is trying; NaN, which reaches nothing, if it has none."""
    predictions = output.mean(scores)
    if not output.has_doubts:
        return predictions
    tried = row.take([0] * len(scores), {search.feature.name: search.trying})
    doubts = output.doubts(tried, scores)
    return np.where(doubts.separated | doubts.aliased, np.nan, predictions)


def _scores_of_tries(
    output: Output, row: Table, scores: Array, group: list["_Search"]
) -> list[Array]:
    """A round of each search. A linear model works out one column; any other gets one call."""
    if output.adapter.is_linear:
        return [
            output.adapter.rescored(
                row, scores, np.zeros(len(s.trying), int), {s.feature.name: s.trying}
            )
            for s in group
        ]
    ends, edits = np.cumsum([len(search.trying) for search in group]), {}
    for search, end in zip(group, ends, strict=True):
        before, after = (
            [search.current] * (end - len(search.trying)),
            [search.current] * (ends[-1] - end),
        )
        edits[search.feature.name] = before + search.trying + after
    return np.split(output.adapter.scores(row.take(np.zeros(ends[-1], int), edits)), ends[:-1])


class _Search:
    """Scan a feature's range, then narrow in on the nearest crossing on each side."""

    def __init__(self, feature: Feature, current: Any, now: float, target: float) -> None:
        self.feature, self.current, self.target = feature, current, target
        self.sign = np.sign(target - now)
        self.value: Any = current if now == target else np.nan
        self.prediction, self.distance = (now, 0.0) if now == target else (np.nan, np.inf)
        self.trying: list[Any] = []
        if now != target and not feature.is_text:
            self.trying = list(feature.levels or feature.scan(_SCAN_POINTS))

    def _between(self, low: float, high: float) -> list[Any]:
        return self.feature.as_values(np.linspace(low, high, _NARROWING_POINTS))

    def update(self, predictions: Array) -> None:
        """Take the predictions for `trying`, and choose what to try next."""
        tried, self.trying = self.trying, []
        reached = np.flatnonzero(self.sign * (predictions - self.target) >= 0)
        if self.feature.levels is not None:
            if len(reached):  # levels have no distance, so take the one that overshoots least
                best = reached[np.abs(predictions[reached] - self.target).argmin()]
                self.value, self.prediction = tried[best], predictions[best]
                self.distance = _LEVEL_DISTANCE
            return
        mean, deviation = self.feature.moments
        origin, values = mean if self.current is None else self.current, np.array(tried, float)
        low, high = self.feature.range
        for side in (-1, 1):
            away = side * (values - origin)
            hits = reached[away[reached] >= 0]
            if len(hits) == 0:
                continue
            best = hits[away[hits].argmin()]
            if away[best] / (deviation or 1) <= self.distance:
                self.value, self.prediction = tried[best], predictions[best]
                self.distance = away[best] / (deviation or 1)
            nearer = away[(away >= 0) & (away < away[best])].max(initial=0)
            edge = float(np.clip(origin + side * nearer, low, high))
            resolution = 1 if self.feature.is_integer else 1e-10 * (high - low) + 1e-14 * abs(edge)
            if self.feature.is_date and not self.feature.is_integer:
                resolution = _DATE_RESOLUTION
            if abs(values[best] - edge) > resolution:
                self.trying += self._between(min(edge, values[best]), max(edge, values[best]))
