"""What the what-if form's controls show, and how what is typed in them is read.

`field` and `field_cell` make the ``Field`` and ``Cell`` of ``js/src/form.js``.
"""

import math
import re
from bisect import bisect_left
from typing import Any

import numpy as np

from glmwidgets.charts.text import cell, level
from glmwidgets.data.dates import Day
from glmwidgets.data.rounding import magnitude
from glmwidgets.errors import SettingError
from glmwidgets.explanation.features import Feature
from glmwidgets.fitting.bases import MISSING

_AS_IT_IS = "as it is"
_DIGITS = 6  # significant, of a row's own value
_TYPED_DIGITS = 12  # an edit of no more digits than this is shown as it was typed
_ALL_DIGITS = 17
_GROUPED_FROM = 10_000  # a smaller number may be a year
_PLAIN_FROM, _PLAIN_BELOW = 1e-5, 1e15  # beyond these, a number has an exponent
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def read_number(text: str, what: str) -> float | None:
    """A typed number, or None for nothing."""
    text = text.strip().replace("−", "-")
    if text.casefold() in ("", MISSING):
        return None
    try:
        return float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    except ValueError:
        raise SettingError(
            f"{what} must be a number such as 1200.5, with no decimal comma or units; got {text!r}."
        ) from None


def read_value(feature: Feature, text: str) -> Any:
    """What was typed for a column of numbers, dates or text, or None for no number or date."""
    if feature.is_text:
        return text
    if feature.is_date and text.strip().casefold() not in ("", MISSING):
        return feature.accept(text)
    value = read_number(text, repr(feature.name))
    return None if value is None else feature.accept(value)


def write_number(value: float, digits: int = _ALL_DIGITS) -> str:
    """A number that `read_number` can read, with every digit that comes before its point."""
    if isinstance(value, Day):
        return str(value)
    if value != 0 and not _PLAIN_FROM <= abs(value) < _PLAIN_BELOW:
        return np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
    decimals = max(0, digits - 1 - magnitude(abs(value) or 1))
    rounded = round(float(value), decimals) + 0.0
    whole, point, fraction = np.format_float_positional(rounded, trim="-").partition(".")
    if abs(value) >= _GROUPED_FROM:
        whole = f"{int(whole):,}"
    return whole + point + fraction


def _value_text(feature: Feature, value: Any, edited: bool = False) -> str:
    if feature.is_text:
        return "" if value is None else str(value)
    if feature.levels is not None or value is None:
        return level(value)
    if isinstance(value, int) and abs(value) >= _PLAIN_BELOW:
        return str(value)
    if edited and float(f"{value:.{_TYPED_DIGITS}g}") == value:
        return write_number(value)
    # A column that varies little beside its size needs more digits to tell its values apart.
    low, high = feature.range
    spare = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return write_number(value, _DIGITS + max(0, math.floor(spare)))


def _is_list(feature: Feature) -> bool:
    """Whether a column's control lists its values. A flag with gaps needs a box to empty."""
    if feature.levels is not None:
        return True
    return feature.is_flag and not feature.train.preview.table.has_gaps(feature.name)


def field(feature: Feature, label: str) -> dict[str, Any]:
    """What a control looks like."""
    common = {
        "key": repr(feature.name),
        "name": str(feature.name),
        "label": label,
        "stops": len(feature.grid),
    }
    if feature.is_text:
        return common | {"text": True}
    if _is_list(feature):
        return common | {"levels": list(map(level, feature.grid))}
    heights, grid = feature.distribution[1], feature.grid
    # The box is as wide as its slider's values need, so that the slider keeps still in a drag.
    ends = [*grid[:3], *grid[-3:]]
    return common | {
        "dates": feature.is_date,
        "histogram": np.round(heights / (heights.max() or 1), 2).tolist(),
        "digits": max(len(_value_text(feature, value, edited=True)) for value in ends),
    }


def field_cell(
    feature: Feature, own: Any, edits: dict[Any, Any], offers: dict[Any, Any]
) -> dict[str, Any]:
    """What a control shows for a row whose unedited value is ``own``."""
    name, grid, warning = feature.name, feature.grid, ""
    own = feature.as_model_reads(own)
    value = edits.get(name, own)
    if feature.is_text:
        position = 0
    elif _is_list(feature):
        position = grid.index(value) if value in grid else -1
        if position < 0:
            warning = "Not seen in training"
    elif value is None:
        position = len(grid) // 2
    else:
        position = _nearest_stop(feature.stops_for(own), value)
        if feature.part is None and not grid[0] <= value <= grid[-1]:
            warning = f"Outside the training range, {cell(grid[0])} to {cell(grid[-1])}"
    return {
        "position": position,
        "text": _value_text(feature, value, name in edits),
        "was": _value_text(feature, own) if name in edits else None,
        "warning": warning,
        "offer": _offer_text(feature, offers[name]) if name in offers else None,
    }


def cell_for_everyone(feature: Feature, cell: dict[str, Any]) -> dict[str, Any]:
    """A `field_cell` where an edit is of all the rows. Until then, each keeps its own value."""
    if cell["was"] is None:
        position = -1 if _is_list(feature) else cell["position"]
        return cell | {"text": _AS_IT_IS, "position": position, "warning": ""}
    warning = "Averages are per unit of exposure" if feature.role == "exposure" else cell["warning"]
    return cell | {"was": "each row's own", "warning": warning}


def _offer_text(feature: Feature, value: Any) -> str:
    """A suggestion is shown in full, since a rounded one might miss the target."""
    if feature.levels is None and not feature.is_integer:
        return write_number(value)
    return _value_text(feature, value)


def _nearest_stop(grid: list[Any], value: float) -> int:
    above = min(bisect_left(grid, value), len(grid) - 1)
    if above > 0 and value - grid[above - 1] < grid[above] - value:
        return above - 1
    return above
