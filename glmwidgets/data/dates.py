"""A date is a number of days since 1970, by the clock of its own time zone."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from glmwidgets.data.rounding import round_below
from glmwidgets.errors import log_handled

SECOND, MINUTE, HOUR = 1 / 86_400, 1 / 1440, 1 / 24  # in days
_SECONDS, _MILLISECONDS = 86_400, 86_400_000  # in a day
_ROUND_STEPS = [
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 5, 15, 30)),
    *(count * HOUR for count in (1, 3, 6, 12)),
    *(1, 2, 5),
]
_EPOCH, _ONE_DAY = np.datetime64(0, "D"), np.timedelta64(1, "D")
_ISO = re.compile(
    # Without a day, only a likely year tells a month from a code such as 1001-01.
    r"\s*(?P<clock>\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?|(1[6-9]|2[01])\d\d-\d\d)"
    r"(?P<zone>(?<=:\d\d) ?(Z|UTC|[-+]\d\d(:?\d\d)?)|(?<=\d\d\d)(Z|[-+]\d\d:?\d\d))?\s*"
)
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")


class Day(float):
    """A number of days that is written as its date."""

    def __str__(self) -> str:
        text = str(moments(np.array(float(self)))).replace("T", " ")
        return text.removesuffix(".000").removesuffix(":00").removesuffix(" 00:00")

    def __repr__(self) -> str:
        return repr(str(self))


class Dates(NamedTuple):
    """A column of dates."""

    days: NDArray[Any]
    zone: Any = None


def moments(days: NDArray[Any]) -> NDArray[Any]:
    """Days as NumPy's dates, to the millisecond. A float holds no more than microseconds."""
    return np.round(days * _MILLISECONDS).astype("datetime64[ms]")


def whole_seconds(days: NDArray[Any]) -> NDArray[Any]:
    """Days rounded to the second."""
    return np.round(days * _SECONDS) / _SECONDS


def round_days(days: float) -> float:
    """The longest round stretch of time that is no longer than this, or a second."""
    if days >= 2 * _ROUND_STEPS[-1]:
        return round_below(days, (1, 2, 5))
    return max((step for step in _ROUND_STEPS if step <= days), default=SECOND)


def outward(value: Any) -> Any:
    """A value as the user's tables have it: a `Day` as a Timestamp, and anything else as it is."""
    return pd.Timestamp(str(value)) if isinstance(value, Day) else value


def inward(value: Any) -> Any:
    """The reverse of `outward`."""
    return as_day(value) if isinstance(value, pd.Timestamp) else value


def as_day(value: Any) -> Day | None:
    """A date of any type, or ISO text, as a `Day`; None for anything else."""
    if isinstance(value, Day):
        return value
    if isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, datetime.date | np.datetime64):
        value = pd.Timestamp(value).tz_localize(None).isoformat()
    if not isinstance(value, str) or not (iso := _ISO.fullmatch(value)):
        return None
    try:
        return Day(_days(np.datetime64(iso["clock"], "us")))
    except ValueError:  # such as 30 February
        return None


def read_dates(column: pd.Series) -> Dates | None:
    """A column's dates, or None unless every value is one. The category dtype holds none."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        column = pd.to_datetime(column) if isinstance(column.dtype, pd.ArrowDtype) else column
        zone = getattr(column.dtype, "tz", None) or _arrow_zone(column.dtype)
        clock = column if zone is None else column.dt.tz_localize(None)
        return Dates(_days(clock.astype("datetime64[us]").to_numpy()), zone)
    if not may_hold_dates(column.dtype) or as_day(_first_value(column)) is None:
        return None
    codes, values = pd.factorize(column)
    if all(getattr(value, "tzinfo", None) for value in values):  # pandas has mixed zones as objects
        return read_dates(pd.to_datetime(column, utc=True).dt.tz_convert(values[0].tzinfo))
    days = _read_values(values.tolist())
    return None if days is None else Dates(np.r_[days, np.nan][codes])


def holds_durations(column: pd.Series) -> bool:
    """Whether a column holds lengths of time, of any type."""
    if column.dtype == object and isinstance(_first_value(column), datetime.timedelta):
        return types.infer_dtype(column) == "timedelta"
    return column.dtype.kind == "m"


def may_hold_dates(dtype: Any) -> bool:
    """Whether a column of this dtype needs a look at its values."""
    return dtype.kind in "MOU" and not isinstance(dtype, pd.CategoricalDtype)


def are_seasons(texts: Sequence[Any]) -> bool:
    """Whether texts are all like 2010-11, which is then a season and not November."""
    seasons = (_SEASON.fullmatch(str(text)) for text in texts)
    return all(season and (int(season[1]) + 1) % 100 == int(season[2]) for season in seasons)


def written_like(column: pd.Series, days: NDArray[Any]) -> pd.Series:
    """Days in the type that a column of dates or durations has, for a model that reads that type."""
    dtype, clock = column.dtype, pd.Series(moments(days), name=column.name)
    if holds_durations(column):
        return pd.to_timedelta(pd.Series(days, name=column.name), unit="D")
    if isinstance(dtype, pd.PeriodDtype):
        return clock.dt.to_period(dtype.freq)
    if dtype.kind == "M":
        return _in_zone(clock, getattr(dtype, "tz", None) or _arrow_zone(dtype)).astype(dtype)
    example = _first_value(column)
    if example is None:
        return clock.dt.strftime("%Y-%m-%d")
    if isinstance(example, str):
        return _texts_like(example, clock).astype(dtype)
    if not isinstance(example, datetime.datetime):
        return clock.dt.date
    return _in_zone(clock, example.tzinfo).astype(object)


def _in_zone(clock: pd.Series, zone: Any) -> pd.Series:
    """A time that the clocks skip moves forward, and one that they repeat is the first."""
    return clock.dt.tz_localize(zone, np.ones(len(clock), bool), "shift_forward") if zone else clock


def _texts_like(example: str, clock: pd.Series) -> pd.Series:
    iso = _ISO.fullmatch(example)
    assert iso is not None
    texts = clock.dt.strftime(f"%Y-%m-%d{'T' if 'T' in iso['clock'] else ' '}%H:%M:%S.%f")
    return texts.str[: len(iso["clock"])] + (iso["zone"] or "")


def _arrow_zone(dtype: Any) -> Any:
    return getattr(getattr(dtype, "pyarrow_dtype", None), "tz", None)


def _days(clock: Any) -> Any:
    return (clock - _EPOCH) / _ONE_DAY


def _first_value(column: pd.Series) -> Any:
    first = column.array[0] if len(column) else None
    if types.is_scalar(first) and pd.isna(first):
        return next(iter(column.dropna().iloc[:1]), None)
    return first


def _read_values(values: list[Any]) -> NDArray[Any] | None:
    if not all(isinstance(value, str) for value in values):
        days = [as_day(value) for value in values]
        return None if None in days else np.array(days)
    clocks = [iso["clock"] for iso in map(_ISO.fullmatch, values) if iso]
    if len(clocks) < len(values) or (len(values) > 1 and are_seasons(values)):
        return None
    try:
        return _days(np.array(clocks, "datetime64[us]"))
    except ValueError:
        log_handled("Text in the form of a date is no date")
        return None
