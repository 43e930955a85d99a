"""Ticks for an axis of days, on the calendar's own marks."""

from itertools import islice

import numpy as np

from glmwidgets.data.dates import HOUR, MINUTE, SECOND, Day, moments

# NumPy's name for each unit, roughly its length in days, and its round multiples.
_UNITS = [
    ("s", SECOND, (1, 5, 15, 30)),
    ("m", MINUTE, (1, 5, 15, 30)),
    ("h", HOUR, (1, 3, 6, 12)),
    ("D", 1, (1, 2, 7, 14)),
    ("M", 30.4, (1, 2, 3, 6)),
    ("Y", 365.25, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)),
]
_SPACINGS = 4


def date_ticks(low: float, high: float, finest: float) -> list[dict[float, str]]:
    """A few sets of ticks at least ``finest`` days apart, the closest first."""
    steps = ((unit, n) for unit, days, counts in _UNITS for n in counts if n * days >= finest)
    return [_ticks(low, high, unit, count) for unit, count in islice(steps, _SPACINGS)]


def _ticks(low: float, high: float, unit: str, count: int) -> dict[float, str]:
    first, last = moments(np.array([low, high])).astype(f"datetime64[{unit}]").astype(np.int64)
    phase = -1970 if unit == "Y" else 0  # so that centuries are round
    marks = np.arange(first - (first - phase) % count, last + 1, count).astype(
        f"datetime64[{unit}]"
    )
    days = (marks - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return {
        day: str(mark) if unit in "YMD" else _time(day, high - low)
        for mark, day in zip(marks, days.tolist(), strict=True)
        if low <= day <= high
    }


def _time(day: float, days_shown: float) -> str:
    """Midnight is named by its date. Other times need none, unless no midnight may be shown."""
    date, _, time = str(Day(day)).partition(" ")
    return (time or date) if days_shown >= 1 else str(Day(day))
