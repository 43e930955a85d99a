"""One row with one column changed: effect curves, slopes, and the size of one change."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.dates import SECOND
from glmwidgets.data.table import Array, Table
from glmwidgets.errors import DataError, log_handled
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output


class EffectCurve(NamedTuple):
    """One row with a feature swept. Arrays have an entry per value; bands a (low, high) pair."""

    values: list[Any]
    link: Array
    link_band: Array
    prediction: Array
    band: Array
    current: int | None  # where the row's own value is, if it can be placed
    link_separated: Array  # where the link total is only a stand-in
    separated: Array  # and where the prediction is
    means: Array  # values by classes, for a model that has a probability for each


def curves(
    output: Output, rows: Table, feature: Feature, whole_range: bool = False
) -> list[EffectCurve]:
    """Each row's curve, over the feature's `sweep` and the row's own value."""
    own = [feature.value_in(rows, at) for at in range(len(rows))]
    grids = [feature.sweep_with(value, whole_range) for value in own]
    sizes = [len(grid) for grid in grids]
    table = rows.take(np.repeat(range(len(rows)), sizes), {feature.name: list(chain(*grids))})
    scores = output.adapter.scores(table)
    link_band, band = output.intervals(table, scores)
    doubts = output.doubts(table, scores)
    columns = output.link(scores), link_band, output.mean(scores), band
    means, ends, found = output.adapter.means(scores), np.cumsum(sizes), []
    for grid, value, end in zip(grids, own, ends, strict=True):
        at, current = slice(end - len(grid), end), grid.index(value) if value in grid else None
        link, link_ends, prediction, prediction_ends = (column[at] for column in columns)
        separated = doubts.link_separated[at], doubts.separated[at]
        found.append(
            EffectCurve(
                grid, link, link_ends, prediction, prediction_ends, current, *separated, means[at]
            )
        )
    return found


def slopes(output: Output, rows: Table, feature: Feature) -> Array:
    """Each row's change per unit in (link, prediction); NaN at a jump or a corner."""
    result = np.full((len(rows), 2), np.nan)
    if feature.levels is not None or feature.part or not output.adapter.is_linear:
        return result
    known = np.flatnonzero(~np.isnan(rows.numbers(feature.name)))
    at, (low, high) = rows.numbers(feature.name)[known], feature.range
    width = high - low or 1
    step = np.clip(1e-6 * np.abs(at), 1e-9 * width, 1e-6 * width)
    if feature.is_date:  # a transform that reads dates gets them rounded
        step = np.maximum(step, SECOND)
    # The model may not be defined past either end of the data.
    x = np.array([np.where(at == low, at, at - step), at, np.where(at == high, at, at + step)])
    if len(known) == 0:
        return result
    nearby = rows.take(np.tile(known, 3), {feature.name: pd.Series(x.ravel())})
    try:
        scores = output.adapter.scores(nearby)
    except DataError:
        log_handled("The model refused a value next to the row")
        return result
    link, mean = output.link(scores).reshape(3, -1), output.mean(scores).reshape(3, -1)
    left, right = np.diff(link, axis=0)
    uneven = np.abs(left - right) > 0.01 * np.abs(left + right) + 1e-10 * np.abs(link[1])
    smooth = ~(uneven & (x[0] < x[1]) & (x[1] < x[2])) & (x[0] < x[2])
    if output.has_doubts:
        smooth &= ~output.doubts(nearby, scores).separated.reshape(3, -1).any(axis=0)
    result[known[smooth]] = (
        np.array([link[2] - link[0], mean[2] - mean[0]]).T[smooth] / (x[2] - x[0])[smooth, None]
    )
    return result


class Change(NamedTuple):
    """What giving a row another value does to a combination of its scores."""

    size: float
    low: float  # the interval is NaN where there is none
    high: float
    is_separated: bool
    is_aliased: bool


def change(output: Output, weights: Array, pair: Table) -> Change:
    """From the first of two rows to the second, in ``scores @ weights``."""
    adapter = output.linear("coefficients")

    def of(coef: Array) -> Array:
        before, after = adapter.scores_of(pair, coef)
        return weights[None] @ (after - before)

    size = float(np.diff(adapter.scores(pair) @ weights)[0])
    separation, aliasing, uncertainty = adapter.separation, adapter.aliasing, output.uncertainty
    separated = separation is not None and bool(separation.undetermined.moves(of)[0])
    aliased = aliasing is not None and bool(aliasing.moves(of)[0])
    margin = np.nan
    if uncertainty is not None and not (separated or aliased):
        margin = uncertainty.critical * float(uncertainty.errors(of)[0])
    return Change(size, size - margin, size + margin, separated, aliased)
