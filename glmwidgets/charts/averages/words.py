"""How averages, their changes and their intervals are written."""

import math
from collections.abc import Callable
from typing import Any

from glmwidgets.charts.text import cell, number
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.averages import overview
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.manager import Selection


def quantity(explanation: Explanation) -> str:
    """What is averaged."""
    name, exposure = explanation.output.response_name, explanation.info.offset.exposure
    if explanation.classes:
        return name
    return f"predicted {name}" + ("" if exposure is None else f" per unit of {exposure}")


def average_text(explanation: Explanation, value: float) -> str:
    """An average prediction; a probability as a percentage."""
    return f"{number(100 * value)}%" if explanation.classes else number(value, 4)


def change_scale(explanation: Explanation) -> float:
    """What a change is multiplied by to be shown: a probability's is in percentage points."""
    return 100 if explanation.classes else 1


def change_text(explanation: Explanation, row: Any) -> str:
    """A row of a table of differences, as in ``+3.70 points; 95% interval 3.10 to 4.30``."""
    scale, unit = change_scale(explanation), " points" if explanation.classes else ""
    size, low, high = (scale * row[name] for name in ("estimate", "conf_low", "conf_high"))
    if math.isnan(size):
        return note_text(row)
    text = number(size, sign=True) + unit
    if math.isnan(low):
        return f"{text}; {row['note']}, so no interval" if row.get("note") else text
    return f"{text}; {explanation.output.confidence} interval {number(low)} to {number(high)}"


def note_text(row: Any) -> str:
    """Why a row of a table has no estimate."""
    note = row.get("note") or "separated"
    return NO_ESTIMATE if note == "separated" else note


def with_interval(size: float, low: float, high: float, write: Callable[[float], str]) -> str:
    """As in ``1.42 (1.10 to 1.83)``."""
    return write(size) + ("" if math.isnan(low) else f" ({write(low)} to {write(high)})")


def step_text(feature: Feature) -> str:
    """A number's round step, as in ``+10``."""
    unit = " day" if feature.step == 1 else " days"
    return f"+{cell(feature.step)}{unit if feature.is_date else ''}"


def over_rows(selection: Selection) -> str:
    """Which rows the screen's averages are over."""
    rows = overview.everyone(selection.explanation, selection.use_test).rows
    text = counted(len(rows), "test row" if selection.use_test else "row")
    return text if len(rows) == selection.n_rows else f"a sample of {text}"
