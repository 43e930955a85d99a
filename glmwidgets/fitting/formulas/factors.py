"""R's functions that make and change factors. Those with a ``_state`` remember the training rows."""

from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import ContrastsRegistry, stateful_transform

from glmwidgets.data.dates import Day, whole_seconds
from glmwidgets.data.spellings import Speller, usual_spellings
from glmwidgets.data.split import classes_of
from glmwidgets.data.table import Array
from glmwidgets.errors import listing, unknown
from glmwidgets.fitting.formulas.values import (
    Categories,
    as_among,
    as_label,
    as_text,
    cells,
    floats,
    holds_numbers,
    holds_times,
    shaped_like,
)

_CUT_MARGIN = 0.001  # the share of the range by which R's cut widens its outer bins
_DIGITS_AS_TYPED = 6  # a break with no more than these is shown whole


def as_categories(x: Any, levels: Any = None) -> Categories:
    """Any values as a factor, with any ``levels`` as those values have them."""
    value = x if isinstance(x, Categories) else Categories(_times_as_labels(x))
    return value if levels is None else value._replace(levels=as_among(levels, _levels_of(value)))


def _times_as_labels(x: Any) -> Any:
    """Dates as text, and durations as days."""
    kind = cells(x).dtype.kind
    if kind == "m":
        return shaped_like(floats(x), x)
    return as_character(x) if kind == "M" else x


@stateful_transform
def C(
    x: Any, contrasts: Any = None, *, levels: Any = None, base: Any = None, _state: Any = None
) -> Categories:
    """formulaic's own encodes at once, and makes the reference of any label it cannot place."""
    value = as_categories(x, levels)
    if base is not None:
        if contrasts not in (None, ContrastsRegistry.treatment):
            raise ValueError("only treatment contrasts have a base")
        return relevel(value, base, _state=_state)
    return value if contrasts is None else value._replace(contrasts=contrasts)


@stateful_transform
def factor(
    x: Any, levels: Any = None, labels: Any = None, ordered: bool = False, _state: Any = None
) -> Categories:
    """The values as levels: those given, in that order, under any other ``labels``."""
    value = as_categories(x, levels)
    value = value._replace(ordered=value.ordered or bool(ordered))
    if labels is None:
        return value
    old = _remembered_levels(value, _state)
    if isinstance(labels, str):
        labels = [labels] if len(old) == 1 else [f"{labels}{at + 1}" for at in range(len(old))]
    labels = [as_text(label) for label in labels]
    if len(labels) != len(old):
        raise ValueError(f"it has {len(labels)} labels for the {len(old)} levels {listing(old)}")
    new = list(dict.fromkeys(labels))  # as in R, levels with one label are merged
    codes = np.array([*map(new.index, labels), -1])[level_positions(value, old)]
    return Categories(_factor_like(codes, new, x), None, new, value.ordered)


@stateful_transform
def ordered(x: Any, levels: Any = None, labels: Any = None, _state: Any = None) -> Categories:
    """A factor whose levels have an order, and so polynomial contrasts."""
    return factor(x, levels, labels, ordered=True, _state=_state)


@stateful_transform
def relevel(x: Any, ref: Any, _state: Any = None) -> Categories:
    """A factor with another reference. As in R, a number counts the levels, from 1."""
    value = as_categories(x)
    levels = _remembered_levels(value, _state)
    if not isinstance(ref, str | bool) and ref in range(1, len(levels) + 1):
        ref = levels[int(ref) - 1]
    (ref,) = as_among([ref], levels)
    if ref not in levels:
        raise ValueError(unknown("reference level", ref, levels))
    return value._replace(contrasts=ContrastsRegistry.treatment(ref))


@stateful_transform
def interaction(*factors: Any, sep: str = ".", drop: bool = True, _state: Any = None) -> Categories:
    """A level for each combination, the first factor's varying fastest. Empty ones always go."""
    levels = [
        _remembered_levels(as_categories(each), _state.setdefault(at, {}))
        for at, each in enumerate(factors)
    ]
    positions = np.array([level_positions(*pair) for pair in zip(factors, levels, strict=True)])
    codes = np.ravel_multi_index(tuple(positions), list(map(len, levels)), "clip", order="F")
    names = [sep.join(map(as_text, reversed(cell))) for cell in product(*reversed(levels))]
    return Categories(
        _factor_like(np.where((positions < 0).any(axis=0), -1, codes), names, *factors)
    )


@stateful_transform
def as_numeric(x: Any, _state: Any = None) -> Any:
    """A factor's levels as 1, 2, 3 and so on. So too for text, unless it is numbers."""
    column = cells(x)
    if not isinstance(x, Categories) and holds_times(column):
        return shaped_like(floats(x), x)
    if not _state:
        is_factor = isinstance(x, Categories) or isinstance(column.dtype, pd.CategoricalDtype)
        _state["counts_levels"] = is_factor or bool(np.isnan(_parsed(column)).all())
    if not _state["counts_levels"]:
        return shaped_like(_parsed(column), x)
    positions = level_positions(x, _remembered_levels(as_categories(x), _state, unused=True))
    return shaped_like(np.where(positions < 0, np.nan, positions + 1), x)


@stateful_transform
def as_integer(x: Any, _state: Any = None) -> Any:
    """`as_numeric`, without the fractions."""
    return np.trunc(as_numeric(x, _state=_state))


def as_character(x: Any) -> Any:
    """Each value as text."""
    return shaped_like(cells(x).astype(object).map(as_text, "ignore").to_numpy(object), x)


def paste(*values: Any, sep: str = " ") -> Any:
    """Each row's values as one text."""
    texts = np.broadcast_arrays(*(cells(as_character(each)).to_numpy(object) for each in values))
    first, *others = (pd.Series(each, dtype=object) for each in texts)
    joined = first.str.cat(others, sep) if others else first
    return shaped_like(joined.to_numpy(object), *values)


@stateful_transform
def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool | None = None,
    dig_lab: int = 3,
    ordered_result: bool = False,
    _state: Any = None,
) -> Any:
    """Bins between some ``breaks``, or that many bins of equal width."""
    numbers, are_dates = floats(x), cells(x).dtype.kind == "M"
    if right is None:
        right = not are_dates  # R's bins of dates include their first day
    if are_dates and isinstance(breaks, str):
        raise ValueError(
            "it takes dates as breaks. For parts, write months(x) or factor(x.dt.year)"
        )
    if not _state:
        edges = _breaks(numbers, floats(breaks))
        if are_dates:
            edges = _round_dates(edges, numbers, right)
            ends = [str(Day(each)) if np.isfinite(each) else "" for each in edges]
        else:
            ends = _break_texts(edges, int(dig_lab), are_typed=np.size(breaks) > 1)
        _state["breaks"] = edges
        _state["names"] = _bin_names(ends, right, include_lowest)
    breaks, names = _state["breaks"], _state["names"]
    codes = np.searchsorted(breaks, numbers, "left" if right else "right") - 1
    if include_lowest:
        codes[numbers == breaks[0 if right else -1]] = 0 if right else len(names) - 1
    codes[codes >= len(names)] = -1  # NaN sorts last, so it is among these
    if labels is False:
        return shaped_like(np.where(codes < 0, np.nan, codes + 1), x)
    bins = _factor_like(codes, names, x)
    return factor(bins, names, labels, ordered_result)


def _breaks(numbers: Array, given: Array) -> Array:
    if len(given) > 1:
        if len(np.unique(given)) < len(given):
            raise ValueError(f"its breaks are not all different: {listing(given)}")
        return np.sort(given)
    if not given[0] >= 2:
        raise ValueError("it needs two bins or more, or the breaks, as in cut(x, c(0, 10, 20))")
    finite = numbers[np.isfinite(numbers)]
    low, high = finite.min(), finite.max()
    if low == high:
        raise ValueError(f"every value is {low:g}")
    breaks = np.linspace(low, high, int(given[0]) + 1)
    breaks[[0, -1]] += _CUT_MARGIN * (high - low) * np.array([-1, 1])
    return breaks


def _round_dates(breaks: Array, days: Array, right: bool) -> Array:
    """Breaks at midnight, if the dates all are, which leaves each date in its bin."""
    if (days[~np.isnan(days)] % 1).any():
        return whole_seconds(breaks)
    return np.unique(np.floor(breaks) if right else np.ceil(breaks))


def _bin_names(ends: list[str], right: bool, include_lowest: bool) -> list[str]:
    """R's names, such as ``(25,35]``."""
    opening, closing = "(]" if right else "[)"
    names = [f"{opening}{low},{high}{closing}" for low, high in pairwise(ends)]
    if include_lowest and right:
        names[0] = f"[{names[0][1:]}"
    elif include_lowest:
        names[-1] = f"{names[-1][:-1]}]"
    return names


def _break_texts(breaks: Array, digits: int, are_typed: bool) -> list[str]:
    """With enough digits to differ. Unlike R's, 12500 is not 1.25e+04, nor a typed 18.25 cut short."""

    def text(number: float, digits: int) -> str:
        if np.isinf(number):
            return "Inf" if number > 0 else "-Inf"
        if are_typed and float(f"{number:.{_DIGITS_AS_TYPED}g}") == number:
            digits = max(digits, _DIGITS_AS_TYPED)
        digits = max(digits, len(str(int(abs(number)))))
        return np.format_float_positional(number, digits, fractional=False, trim="-")

    while len(set(texts := [text(each, digits) for each in breaks])) < len(breaks):
        digits += 1
    return texts


def _parsed(column: pd.Series) -> Array:
    numbers = column if holds_numbers(column) else pd.to_numeric(column, errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)


def _levels_of(x: Any) -> list[Any]:
    levels = [as_label(level) for level in classes_of(cells(x))]
    usual = usual_spellings(levels)
    return list(dict.fromkeys(usual[level] for level in levels))


def _remembered_levels(value: Categories, state: dict[Any, Any], unused: bool = False) -> list[Any]:
    """A factor's levels in the training rows, with a category dtype's ``unused`` ones or without."""
    if "levels" not in state:
        dtype = cells(value).dtype
        if value.levels is not None:
            state["levels"] = value.levels
        elif unused and isinstance(dtype, pd.CategoricalDtype):
            state["levels"] = list(map(as_label, dtype.categories))
        else:
            state["levels"] = _levels_of(value)
    return state["levels"]


def level_positions(x: Any, levels: list[Any]) -> Array:
    """Each row's place among some levels, in any spelling, or -1."""
    codes, values = pd.factorize(cells(as_categories(x)))
    place = {as_text(level): at for at, level in enumerate(levels)}
    texts = list(map(as_text, values))
    if not place.keys() >= set(texts):
        speller = Speller(place)
        texts = [text if text in place else speller.level(text) for text in texts]
    return np.array([*(place.get(text, -1) for text in texts), -1])[codes]


def _factor_like(codes: Array, names: list[str], *arguments: Any) -> Any:
    return shaped_like(pd.Categorical.from_codes(codes, names), *arguments)
