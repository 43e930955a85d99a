"""The pictures of a draft's terms: plain data for the browser, and frames for a saved page."""

from typing import Any

import numpy as np

from glmwidgets.charts.date_ticks import date_ticks
from glmwidgets.charts.effect import value_axis
from glmwidgets.charts.frames import BLUE, ORANGE, Axis, Layer, PlotFrame
from glmwidgets.charts.text import cell, level, number, shorten
from glmwidgets.data.dates import Day
from glmwidgets.data.rounding import round_nearest
from glmwidgets.data.table import Array
from glmwidgets.explanation.profiles import Course, PairProfile, Profile

LEGEND = {"effect": BLUE, "where the residuals pull it": ORANGE}
_NOISE = 6  # standard errors of a bin that a picture spans at least, so that noise looks small
# A pair's cell is marked if its residuals pass this many standard errors, and share of the scale.
_CLEAR_PULL, _LEAST_PULL = 4, 0.15
_TICKS = 5
_AXIS_LETTERS, _UPRIGHT_LETTERS = 50, 9
_MARGIN = 0.08


def value_labels(course: Course, values: list[Any]) -> list[str]:
    """Some of a column's values, as text."""
    if course.feature.part is not None:
        return list(map(course.feature.part.name_of, values))
    return [level(value) if course.is_levels else cell(value, 8) for value in values]


def _effect_range(profile: Profile, spread: float) -> tuple[float, float]:
    """A range for the effect and the trend, in which a term that matters little looks flat."""
    known = np.isfinite(profile.wanted) & np.isfinite(profile.errors)
    usual_error = np.median(profile.errors[known]) if known.any() else 0
    is_sure = known & (profile.course.shares >= np.median(profile.course.shares) / 4)
    drawn = np.r_[0, profile.effect[np.isfinite(profile.effect)], profile.wanted[is_sure]]
    middle = (drawn.min() + drawn.max()) / 2
    reach = (0.5 + _MARGIN) * (max(np.ptp(drawn), spread, _NOISE * usual_error) or 1)
    return middle - reach, middle + reach


def _across(course: Course) -> tuple[float, float]:
    if course.is_levels:
        return -0.5, len(course.values) - 0.5
    low, high = float(course.values[0]), float(course.values[-1])
    return (low, high) if high > low else (low - 0.5, high + 0.5)


def _shares(values: Any, ends: tuple[float, float]) -> list[float | None]:
    """Values as shares of the way along an axis, with None for those that are not known."""
    shares = np.clip((np.asarray(values, float) - ends[0]) / (ends[1] - ends[0]), 0, 1).round(4)
    return [None if np.isnan(share) else share for share in shares.tolist()]


def _number_ticks(low: float, high: float) -> dict[float, str]:
    step = round_nearest((high - low) / _TICKS)
    marks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
    return {mark: cell(mark, 8) for mark in marks.tolist()}


def _ticks(ticks: dict[float, str], ends: tuple[float, float]) -> list[list[Any]]:
    return [list(tick) for tick in zip(_shares(list(ticks), ends), ticks.values(), strict=True)]


def _value_ticks(course: Course) -> dict[float, str]:
    if course.is_levels:
        return dict(enumerate(value_labels(course, course.values)))
    low, high = _across(course)
    if course.feature.is_date:
        return date_ticks(low, high, (high - low) / _TICKS)[0]
    return _number_ticks(low, high)


def _short(ticks: dict[float, str]) -> dict[float, str]:
    """Levels' names, cut so that they fit side by side or else upright."""
    letters = max(_UPRIGHT_LETTERS, _AXIS_LETTERS // len(ticks))
    return dict(zip(ticks, shorten(list(ticks.values()), letters), strict=True))


def picture(profile: Profile, spread: float) -> dict[str, Any]:
    """A column's effect and the residuals' trend, as shares of the picture's width and height."""
    course = profile.course
    across, up = _across(course), _effect_range(profile, spread)
    return {
        "levels": course.is_levels,
        "x": _shares(profile.x, across),
        "effect": _shares(profile.effect, up),
        "bins": _shares(course.centres, across),
        "wanted": _shares(profile.wanted, up),
        "weights": _shares(course.shares, (0, course.shares.max(initial=0) or 1)),
        "zero": _shares([0], up)[0],
        "across": _ticks(
            _short(_value_ticks(course)) if course.is_levels else _value_ticks(course), across
        ),
        "up": _ticks(_number_ticks(*up), up),
    }


def band_stops(course: Course, edges: Array) -> list[dict[str, Any]]:
    """The places along a picture that an edge can be dragged to, and which of them are edges."""
    values = np.union1d(course.values[1:], edges)
    typed = Day if course.feature.is_date else float
    return [
        {"value": value, "at": at, "label": cell(typed(value), 8), "edge": value in edges}
        for value, at in zip(values.tolist(), _shares(values, _across(course)), strict=True)
    ]


def pair_picture(
    profile: PairProfile, first: Course, second: Course, spread: float
) -> dict[str, Any]:
    """A pair's effect as cells from -1 to 1, in which a pair that matters little looks pale."""
    largest = np.abs(profile.effect[np.isfinite(profile.effect)]).max(initial=0)
    scale = max(largest, spread / 2) or 1
    least = np.maximum(_CLEAR_PULL * profile.errors, _LEAST_PULL * scale)
    pulls = np.where(np.abs(profile.shifts) > least, np.sign(profile.shifts), 0)

    def ticks(course: Course, values: list[Any]) -> list[list[Any]]:
        labels: dict[float, str] = dict(enumerate(value_labels(course, values)))
        return _ticks(labels, (-0.5, len(values) - 0.5))

    return {
        "cells": np.nan_to_num(profile.effect / scale).round(2).tolist(),
        "pulls": pulls.astype(int).tolist(),
        "largest": number(largest),
        "across": ticks(first, profile.first),
        "up": ticks(second, profile.second),
    }


def profile_frame(profile: Profile, form: str, quantity: str, spread: float) -> PlotFrame:
    """`picture` as a chart."""
    course, name = profile.course, str(profile.course.feature.name)
    low, high = _effect_range(profile, spread)
    if course.is_levels:
        x_axis = Axis(name, *_across(course), _value_ticks(course))
        effect = Layer("dots", profile.x, profile.effect, size=60)
    else:
        x_axis = value_axis(course.feature, *_across(course))
        effect = Layer("line", profile.x, profile.effect, size=2.5)
    trend = Layer("dots", course.centres, profile.wanted.clip(low, high), ORANGE, 25)
    layers = {"effect": effect, "trend": trend}
    return PlotFrame(
        f"{name}: {form}", "", x_axis, Axis(quantity, low, high), layers, legend=LEGEND
    )
