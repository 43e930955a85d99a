"""Whether a model has a slope in a number that is worth averaging."""

from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.dates import SECOND
from glmwidgets.data.table import Array
from glmwidgets.explanation.averages.columns import readers_of
from glmwidgets.explanation.averages.scenarios import Slope, edited
from glmwidgets.explanation.features import Feature
from glmwidgets.fitting.bases import Basis, Numbers

_ZOOM, _MOST_ZOOMS = 64, 6  # in the search for a jump
_FEW_VALUES = 50
_BESIDE, _LEAST_SPIKE = 1e-3, 0.1  # shares of the gap between values, and of a column's range
_STEADY_ROWS, _LONGER_STEP, _STEADY = 2000, 100, 0.02


def values_that_a_step_misses(feature: Feature) -> list[Any] | None:
    """A number's few values, to compare as levels where a slope would be 0 whatever the model does.

    Trees do not feel a step that stays short of the next value, nor ``x == 6`` one that passes 6.
    """
    table = feature.train.preview.table
    if _is_straight(feature) or len(pd.unique(table.numbers(feature.name))) > _FEW_VALUES:
        return None
    found, rows, _ = feature.train.tally(feature.name)
    values = sorted(value for value, count in zip(found[1:], rows[1:], strict=True) if count)
    if not 1 < len(values) <= _FEW_VALUES:
        return None
    if any(_has_spikes(basis, feature, values) for basis in _curves(feature)):
        return values
    return values if feature.moments[1] < np.diff(values).min() and not has_slope(feature) else None


def _curves(feature: Feature) -> list[Basis]:
    """The bases of a linear model that read a number, apart from straight lines."""
    model, name = feature.adapter, feature.name
    if not isinstance(model, DesignAdapter):
        return []
    readers = readers_of(model.design, frozenset([name]))
    bases = {basis for reader in readers for basis in reader.block.factors}
    return [basis for basis in bases if name in basis.columns and not isinstance(basis, Numbers)]


def _is_straight(feature: Feature) -> bool:
    return isinstance(feature.adapter, DesignAdapter) and not _curves(feature)


def has_slope(feature: Feature) -> bool:
    """Trees and bins have none that means anything: it is zero, but for the jumps."""
    return isinstance(feature.adapter, DesignAdapter) and all(
        _is_smooth(basis, feature) and _has_steady_slope(basis, feature)
        for basis in _curves(feature)
    )


def _columns_at(basis: Basis, feature: Feature, values: Array) -> Array:
    rows = feature.train.preview.table.take([0] * len(values))
    return basis.encode(edited(rows, {feature.name: values})).dense()


def _has_spikes(basis: Basis, feature: Feature, values: list[Any]) -> bool:
    """Whether a column is the same on both sides of one of the values, and another at it."""
    at, beside = np.array(values, float), _BESIDE * np.diff(values).min()
    if feature.is_date:
        beside = max(beside, SECOND)
    sides = [at - beside, at + beside]
    sides[0][0], sides[1][-1] = sides[1][0] + beside, sides[0][-1] - beside  # within the range
    below, own, above = (_columns_at(basis, feature, x) for x in (sides[0], at, sides[1]))
    jumps = np.abs(own - below) > _LEAST_SPIKE * np.ptp(own, axis=0)
    return bool(((below == above) & jumps).any())


def _has_steady_slope(basis: Basis, feature: Feature) -> bool:
    """Whether the rows' mean slope is the same over a longer step, as a quantile transform's is not."""
    rows = feature.train.sample(_STEADY_ROWS).table
    at = rows.numbers(feature.name)
    ends = np.array(slope_of(feature).ends(rows))[:, ~np.isnan(at)]
    at = at[~np.isnan(at)]
    slopes = []
    for times in (1, _LONGER_STEP):
        low, high = np.clip(at + times * (ends - at), *feature.range)
        rise = _columns_at(basis, feature, high) - _columns_at(basis, feature, low)
        slopes.append(rise / (high - low)[:, None])
    gaps = np.abs((slopes[0] - slopes[1]).sum(axis=0))
    return bool((gaps <= _STEADY * np.abs(slopes[1]).sum(axis=0).max()).all())


def slope_of(feature: Feature) -> Slope:
    least_step = SECOND if feature.is_date else 0  # a transform gets its dates rounded
    return Slope(feature.name, feature.range, least_step)


def _is_smooth(basis: Basis, feature: Feature) -> bool:
    """Zoom in on the steepest place. Unless it jumps or is vertical, its rise shrinks in step."""
    low, high = feature.range
    sizes, before = None, np.inf
    for zoom in range(_MOST_ZOOMS):
        values = np.linspace(low, high, _ZOOM + 1)
        columns = _columns_at(basis, feature, values)
        if sizes is None:
            sizes = np.where(np.ptp(columns, axis=0) > 0, np.ptp(columns, axis=0), np.inf)
        rises = (np.abs(np.diff(columns, axis=0)) / sizes).max(axis=1)
        steepest = rises.argmax()
        if zoom > 0 and rises[steepest] <= 2 * before / _ZOOM:
            return True
        low, high, before = values[steepest], values[steepest + 1], rises[steepest]
    return False
