"""Dates and durations in an expression. As in R, arithmetic and comparisons take them as days."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.dates import moments
from glmwidgets.fitting.formulas.values import Categories, cells, floats, holds_times, shaped_like

_ONE_TIME = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64 | str


def as_days(value: Any) -> Any:
    """Dates and durations as days, and anything else as it is."""
    if isinstance(value, _ONE_TIME | pd.Series) and holds_times(cells(value)):
        return shaped_like(floats(value), value)
    return value


def elapsed(end: Any, start: Any) -> Any:
    """``end - start`` in days. Between two times with zones, that is not what their clocks differ by."""
    if all(getattr(getattr(each, "dt", each), "tz", None) for each in (end, start)):
        return as_days(end - start)
    return as_days(end) - as_days(start)


def formatted(x: Any, format: str = "%Y-%m-%d") -> Any:
    """Each date as text, as in ``format(day, "%m")``."""
    _dates(x)  # which refuses anything else
    return shaped_like(pd.to_datetime(moments(floats(x))).strftime(format).to_numpy(object), x)


def as_date(x: Any, format: str = "ISO8601") -> Any:
    """Dates without their time of day, from dates, from text or from days since 1970."""
    column = cells(x)
    if not (holds_times(column) or pd.api.types.is_numeric_dtype(column)) or format != "ISO8601":
        try:
            column = pd.to_datetime(column.astype(object), format=format)
        except ValueError as error:
            reason = str(error).partition(". You might")[0]
            raise ValueError(f"{reason}. Give the dates' form, as in format='%d/%m/%Y'") from None
    return shaped_like(pd.to_datetime(moments(np.floor(floats(column)))), x)


def months(x: Any) -> Any:
    """Each date's month, by name."""
    return _dates(x).dt.month_name()


def weekdays(x: Any) -> Any:
    """Each date's day of the week, by name."""
    return _dates(x).dt.day_name()


def _dates(x: Any) -> pd.Series:
    if isinstance(x, Categories) or not holds_times(cells(x)):
        raise ValueError("it needs dates, which as.Date() makes")
    return cells(as_date(x))
