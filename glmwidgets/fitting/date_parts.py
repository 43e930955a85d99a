"""The month, weekday or hour of a date, as levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.dates import HOUR, Day, inward, moments
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.summaries import Tally
from glmwidgets.data.table import Array, Codes, Name, Table
from glmwidgets.errors import SettingError
from glmwidgets.fitting.bases import Basis, Levels, Numbers

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
PARTS = {
    "month": _MONTHS.split(),
    "weekday": _WEEKDAYS.split(),
    "hour": [f"{hour:02}:00" for hour in range(24)],
}
_FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday
_A_YEAR = 366


def part_codes(part: str, days: Array) -> Array:
    """Each day's position among the part's names; -1 where it is missing."""
    unit = {"month": "M", "weekday": "D", "hour": "h"}[part]
    count = moments(days).astype(f"datetime64[{unit}]").astype(np.int64)
    count += _FIRST_WEEKDAY if part == "weekday" else 0
    return np.where(np.isnan(days), -1, count % len(PARTS[part]))


@dataclass(eq=False)
class DatePart(Levels):
    """A column of dates, of which only one part is read."""

    part: str = "month"

    @classmethod
    def of(cls, split: Split, name: Name, part: str, reference: Any) -> "DatePart":
        """The parts that occur in a column, in the calendar's order."""
        if not split.preview.table.is_date(name):
            raise SettingError(
                f"The transform {part!r} needs dates, which column {name!r} does not hold. Convert "
                "it with pd.to_datetime, or use the 'onehot' transform."
            )
        found = Levels.of_tally(name, _tally(split, name, part), PARTS[part], reference)
        return cls(**vars(found), part=part)

    @property
    def origin(self) -> Basis:
        return Numbers.of(self.columns, fill={} if None in self.levels else None)

    def codes(self, table: Table) -> Codes:
        return Codes(part_codes(self.part, table.numbers(self.columns[0])), PARTS[self.part])

    def tally(self, split: Split) -> Tally:
        return _tally(split, self.columns[0], self.part)

    def name_of(self, day: float) -> str:
        """The part of one date."""
        return PARTS[self.part][part_codes(self.part, np.array([day]))[0]]

    def examples(self, last: float) -> list[Day]:
        """For each level, the latest whole day or hour up to ``last`` that has it."""
        step = HOUR if self.part == "hour" else 1
        days = (np.floor(last / step) - np.arange(_A_YEAR))[::-1] * step
        latest = dict(zip(part_codes(self.part, days).tolist(), days.tolist(), strict=True))
        return [Day(latest[PARTS[self.part].index(v)]) for v in self.levels if v is not None]

    def examples_around(self, day: float) -> list[Day]:
        """For each level, this date with only that part changed."""
        names, moment = PARTS[self.part], pd.Timestamp(str(Day(day)))
        own = names.index(self.name_of(day))
        unit = {"month": "months", "weekday": "days", "hour": "hours"}[self.part]
        steps = (names.index(level) - own for level in self.levels if level is not None)
        return [inward(moment + pd.DateOffset(**{unit: n})) if n else Day(day) for n in steps]


def _tally(split: Split, name: Name, part: str) -> Tally:
    def of(rows: MemorySplit) -> Tally:
        return rows.tally_of(Codes(part_codes(part, rows.table.numbers(name)), PARTS[part]))

    return split.reduce(of, Tally.merged)
