"""One row with one column changed: effect curves, and the change that reaches a target."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.table import Array, Table
from glmwidgets.errors import DataError
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output

_SEARCH_POINTS = 33
_FEATURES_AT_ONCE = 16


class Curve(NamedTuple):
    """One row with a feature swept. Arrays have an entry per value; bands a (low, high) pair."""

    values: list[Any]
    link: Array
    link_band: Array
    prediction: Array
    band: Array
    current: int | None  # where the row's own value is, if it can be placed


def curves(output: Output, rows: Table, feature: Feature) -> list[Curve]:
    """Each row's curve, over the feature's grid and the row's own value."""
    own = [rows.value(feature.name, at) for at in range(len(rows))]
    grids = [
        feature.grid if feature.levels is not None or v is None else sorted({*feature.grid, v})
        for v in own
    ]
    sizes = [len(grid) for grid in grids]
    table = rows.take(np.repeat(range(len(rows)), sizes), {feature.name: list(chain(*grids))})
    scores = output.adapter.scores(table)
    link_band, band = output.intervals(table, scores)
    columns = output.link(scores), link_band, output.mean(scores), band
    parts = zip(*(np.split(column, np.cumsum(sizes)[:-1]) for column in columns), strict=True)
    return [
        Curve(grid, link, link_band, prediction, band, grid.index(value) if value in grid else None)
        for grid, value, (link, link_band, prediction, band) in zip(grids, own, parts, strict=True)
    ]


def slopes(output: Output, rows: Table, feature: Feature) -> Array:
    """Each row's change per unit in (link, prediction); NaN at a jump or a corner."""
    result = np.full((len(rows), 2), np.nan)
    if feature.levels is not None or not output.adapter.is_linear:
        return result
    known = np.flatnonzero(~np.isnan(rows.numbers(feature.name)))
    at, (low, high) = rows.numbers(feature.name)[known], feature.range
    width = high - low or 1
    step = np.clip(1e-6 * np.abs(at), 1e-9 * width, 1e-6 * width)
    # The model may not be defined past either end of the data.
    x = np.array([np.where(at == low, at, at - step), at, np.where(at == high, at, at + step)])
    try:
        scores = (
            output.adapter.scores(
                rows.take(np.tile(known, 3), {feature.name: pd.Series(x.ravel())})
            )
            if len(known)
            else None
        )
    except DataError:
        scores = None
    if scores is None:
        return result
    link, mean = output.link(scores).reshape(3, -1), output.mean(scores).reshape(3, -1)
    left, right = np.diff(link, axis=0)
    uneven = np.abs(left - right) > 0.01 * np.abs(left + right) + 1e-10 * np.abs(link[1])
    smooth = ~(uneven & (x[0] < x[1]) & (x[1] < x[2])) & (x[0] < x[2])
    result[known[smooth]] = (
        np.array([link[2] - link[0], mean[2] - mean[0]]).T[smooth] / (x[2] - x[0])[smooth, None]
    )
    return result


def counterfactuals(
    output: Output, row: Table, features: list[Feature], target: float
) -> pd.DataFrame:
    """For each feature, the nearest value in its observed range at which the target is reached."""
    scores = output.adapter.scores(row)
    now = float(output.mean(scores)[0])
    searches = [_Search(feature, row.value(feature.name), now, target) for feature in features]
    for start in range(0, len(searches), _FEATURES_AT_ONCE):
        while group := [s for s in searches[start : start + _FEATURES_AT_ONCE] if s.trying]:
            for search, tried in zip(
                group, _scores_of_tries(output, row, scores, group), strict=True
            ):
                search.update(output.mean(tried))
    searches.sort(key=lambda search: search.distance)
    return pd.DataFrame(
        {
            "feature": [search.feature.name for search in searches],
            "current": pd.Series([search.current for search in searches], dtype=object),
            "value": pd.Series([search.value for search in searches], dtype=object),
            "prediction": [search.prediction for search in searches],
        }
    )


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
        self.trying: list[Any] = (
            [] if now == target else list(feature.levels or self._between(*feature.range, 257))
        )

    def _between(self, low: float, high: float, count: int = _SEARCH_POINTS) -> list[Any]:
        values = np.linspace(low, high, count)
        return np.unique(values.round().astype(int) if self.feature.is_integer else values).tolist()

    def update(self, predictions: Array) -> None:
        """Take the predictions for `trying`, and choose what to try next."""
        tried, self.trying = self.trying, []
        reached = np.flatnonzero(self.sign * (predictions - self.target) >= 0)
        if self.feature.levels is not None:
            if len(reached):  # levels have no distance, so take the one that overshoots least
                best = reached[np.abs(predictions[reached] - self.target).argmin()]
                self.value, self.prediction, self.distance = tried[best], predictions[best], 2.0
            return
        mean, deviation = self.feature.moments
        origin, values = mean if self.current is None else self.current, np.array(tried, float)
        low, high = self.feature.range
        for side in (-1, 1):
            away = side * (values - origin)
            if not (hits := [at for at in reached if away[at] >= 0]):
                continue
            best = min(hits, key=lambda at: away[at])
            if away[best] / (deviation or 1) <= self.distance:
                self.value, self.prediction = tried[best], predictions[best]
                self.distance = away[best] / (deviation or 1)
            nearer = away[(away >= 0) & (away < away[best])].max(initial=0)
            edge = float(np.clip(origin + side * nearer, low, high))
            resolution = 1 if self.feature.is_integer else 1e-10 * (high - low) + 1e-14 * abs(edge)
            if abs(values[best] - edge) > resolution:
                self.trying += self._between(min(edge, values[best]), max(edge, values[best]))
