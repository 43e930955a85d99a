"""One of the user's columns: its range or levels, and the values that it can be given."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from glmwidgets.adapters.base import Adapter
from glmwidgets.data.dates import SECOND, Day, as_day, outward, round_days, whole_seconds
from glmwidgets.data.free_text import is_free_text
from glmwidgets.data.rounding import magnitude, round_below, round_nearest
from glmwidgets.data.spellings import Speller
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import SettingError, plain, unknown
from glmwidgets.fitting.bases import MISSING, Levels
from glmwidgets.fitting.date_parts import DatePart

_STOPS = 70  # at least, along a slider
_QUANTILES = 40  # that a curve passes through, where the even grid steps over them
_MOST_JUMPS = 256  # of a tree model's that a curve shows
_JUMP_WIDTH = 1e-6  # relative to a threshold: wider than the rounding of the trees' float32
_QUANTILE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Feature:
    """A column as it is in the training rows. Everything is computed when first used."""

    name: Name
    adapter: Adapter
    train: Split

    @property
    def is_offset(self) -> bool:
        """Whether this is the exposure or offset column, which can be edited but is no term."""
        return self.name in self.adapter.offset.columns

    @property
    def role(self) -> str:
        """What the column is to the model: "exposure", "offset" or "feature"."""
        if not self.is_offset:
            return "feature"
        return "exposure" if self.name == self.adapter.offset.exposure else "offset"

    @cached_property
    def levels(self) -> list[Any] | None:
        """The levels, with None for missing; None for a numeric column."""
        is_only_offset = self.is_offset and self.name not in self.adapter.features
        known = None if is_only_offset else self.adapter.levels(self.name)
        if known is None and not self.train.preview.table.is_numeric(self.name):
            return Levels.learn(self.train, self.name, exact=True).levels
        return known

    @cached_property
    def matches_spellings(self) -> bool:
        """Whether the model takes another spelling of a level for that level."""
        if self.is_offset or self.adapter.own_design is None:
            return False
        return self.adapter.levels(self.name) is not None

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.levels or [])

    @cached_property
    def _level_set(self) -> set[Any]:
        return set(self.levels or [])

    def as_model_reads(self, value: Any) -> Any:
        """A row's value, in its level's spelling if the model matches it to one."""
        if self.matches_spellings and value not in self._level_set:
            return self._speller.level(value)
        return value

    def value_in(self, rows: Table, at: int = 0) -> Any:
        """The column's value in one of some rows, as the model reads it."""
        return self.as_model_reads(rows.value(self.name, at))

    @cached_property
    def is_date(self) -> bool:
        """Whether the column holds dates. Its values are then `Day` numbers."""
        return self.train.preview.table.is_date(self.name)

    @cached_property
    def is_whole_days(self) -> bool:
        """Whether the column holds dates that have no time of day."""
        return self.is_date and not (self._present(self.train.preview)[0] % 1).any()

    @cached_property
    def part(self) -> DatePart | None:
        """The month, weekday or hour, if that is all that the model reads of a date."""
        design = self.adapter.own_design
        return None if design is None else design.date_parts.get(self.name)

    def as_series(self, values: Sequence[Any]) -> pd.Series:
        """Some of the column's values, for a table that the user gets."""
        if self.is_date:
            return pd.Series([v if pd.isna(v) else outward(self._typed(v)) for v in values])
        return pd.Series(values, dtype=object if None in values else None)

    def _typed(self, value: Any) -> Any:
        return Day(value) if self.is_date and isinstance(value, Real) else value

    @cached_property
    def longest_level(self) -> str:
        """The level with the longest name; empty for a numeric column."""
        names = (MISSING if level is None else str(level) for level in self.levels or [])
        return max(names, key=len, default="")

    @cached_property
    def takes_missing(self) -> bool:
        """Whether the column can be left empty."""
        if self.levels is not None:
            return None in self.levels
        return not self.is_offset and self.adapter.takes_missing(self.name)

    def _present(self, rows: MemorySplit) -> tuple[Array, Array | None]:
        values, weights = rows.table.numbers(self.name), rows.weights
        if not rows.table.has_gaps(self.name):
            return values, weights
        known = ~np.isnan(values)
        if not known.any():
            return np.zeros(1), None
        return values[known], None if weights is None else weights[known]

    @cached_property
    def range(self) -> tuple[float, float]:
        """The least and greatest value."""
        values = self._present(self.train.preview)[0]
        return self._typed(float(values.min())), self._typed(float(values.max()))

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The weighted mean and standard deviation."""
        _, mean, variance = self.train.spread(self.name).present
        return float(mean), float(np.sqrt(variance))

    @cached_property
    def is_flag(self) -> bool:
        """Whether this is a numeric column of only 0 and 1, with nothing between them to show."""
        if self.levels is not None or self.is_date or self.range != (0, 1):
            return False
        values = self._present(self.train.preview)[0]
        return bool(((values == 0) | (values == 1)).all())

    @cached_property
    def is_free_text(self) -> bool:
        """Whether the column holds text that belongs to single rows, which is never listed."""
        return self.is_text or (self.levels is not None and is_free_text(self.train, self.name))

    @property
    def is_text(self) -> bool:
        """Whether the model reads the column's words, and so takes any text."""
        return self.name in self.adapter.texts

    @property
    def is_integer(self) -> bool:
        """Whether the column can hold only whole numbers."""
        dtype = self.train.preview.table.dtypes[self.name]
        return self.is_flag or self.is_whole_days or types.is_integer_dtype(dtype)

    @cached_property
    def step(self) -> float:
        """A round step of about one standard deviation: 1, 2 or 5 times a power of ten."""
        step = round_nearest(self.moments[1] or 1)
        return max(step, 1) if self.is_integer else step

    @cached_property
    def grid(self) -> list[Any]:
        """The levels, or about a hundred round values from one end of the range to the other."""
        if self.levels is not None:
            return self.levels
        low, high = self.range
        rough = (high - low) / _STOPS or 1
        if self.is_date:
            step = round_days(max(rough, 1) if self.is_integer else rough)
            return self.as_values(
                np.r_[low, np.arange(np.ceil(low / step), high / step) * step, high]
            )
        step = round_below(rough, (1, 2, 5) if self.is_integer else (1, 2, 2.5, 5))
        step = max(step, 1) if self.is_integer else step
        inner = np.arange(np.floor(low / step) + 1, np.ceil(high / step)) * step
        inner = np.round(inner, max(0, 1 - magnitude(step)))
        values = np.unique(np.r_[low, inner[(inner > low) & (inner < high)], high])
        return (values.astype(int) if self.is_integer else values).tolist()

    @cached_property
    def sweep(self) -> list[Any]:
        """The values that a curve passes through: the `grid`, and more where the data or jumps are."""
        if self.levels is not None:
            return self.levels
        if self.part is not None:
            return list(self.part.examples(self.range[1]))
        quantiles = np.unique(self.quantiles(_QUANTILES))
        cells = np.searchsorted(self.grid, quantiles)
        crowded = quantiles[np.bincount(cells)[cells] > 2]
        jumps = self._jumps
        if 2 * len(jumps) <= _MOST_JUMPS:
            width: Any = _JUMP_WIDTH * np.abs(jumps) + (SECOND if self.is_date else 1e-12)
            width = 0.5 if self.is_integer else width
            jumps = np.floor(jumps) + 0.5 if self.is_integer else jumps
            around = np.r_[jumps - width, jumps + width]
        else:
            around = self._between_jumps[:: len(jumps) // _MOST_JUMPS + 1]
        return self.as_values(np.r_[self.grid, crowded, around])

    def stops_for(self, value: Any) -> list[Any]:
        """The `grid` for a row that has this value. Steps of whole days keep its time of day."""
        return self._at_time_of(value, self.grid)

    def _at_time_of(self, value: Any, values: list[Any]) -> list[Any]:
        if not self.is_date or self.is_integer or self.levels is not None or value is None:
            return values
        low, high = self.range
        if (high - low) / _STOPS < 1:
            return values
        days = np.floor(values) + value % 1
        return list(map(Day, days + (days < low) - (days > high)))

    def sweep_with(self, value: Any, whole_range: bool = False) -> list[Any]:
        """The `sweep`, with a row's own value among the numbers.

        For a part of a date that is one of each level, unless the ``whole_range`` is wanted.
        """
        if self.is_text:  # other rows' texts are no values to try
            return [value]
        sweep = self.grid if self.part is not None and whole_range else self.sweep
        if self.levels is not None or value is None:
            return sweep
        if self.part is not None and not whole_range:
            return list(self.part.examples_around(value))
        if self.adapter.is_linear:  # a tree's sweep must stay on either side of its jumps
            sweep = self._at_time_of(value, sweep)
        return sorted({*sweep, value})

    @cached_property
    def middle(self) -> tuple[Any, Any]:
        """Two round values in the range, near the quartiles unless those are the same."""
        lower, upper = self.quantiles(2)
        if lower == upper:
            return self.grid[0], self.grid[-1]
        digits = -magnitude((upper - lower) / 2)
        lower, upper = self.as_values(np.round([lower, upper], digits))
        return lower, upper

    def scan(self, count: int) -> list[Any]:
        """Values that miss nothing: evenly spaced, evenly through the rows, and between all jumps."""
        even = np.linspace(*self.range, count)
        return self.as_values(np.r_[even, self.quantiles(count), self._between_jumps])

    def quantiles(self, count: int) -> Array:
        """Values of the column that divide its rows evenly."""
        values = self._present(self.train.sampled[0])[0]
        values = np.sort(values[:: (len(values) // _QUANTILE_ROWS) | 1])
        return values[((np.arange(count) + 0.5) / count * len(values)).astype(int)]

    @cached_property
    def _jumps(self) -> Array:
        jumps, (low, high) = self.adapter.thresholds(self.name), self.range
        return jumps[(jumps >= low) & (jumps <= high)]

    @property
    def _between_jumps(self) -> Array:
        return (self._jumps[1:] + self._jumps[:-1]) / 2

    def as_values(self, numbers: Array) -> list[Any]:
        """Numbers as distinct values that the column could hold within its range, in order."""
        if self.is_date:
            days = np.round(numbers) if self.is_integer else whole_seconds(numbers)
            return list(map(Day, np.unique(np.clip(days, *self.range))))
        numbers = np.clip(numbers, *self.range)
        return np.unique(numbers.round().astype(int) if self.is_integer else numbers).tolist()

    @cached_property
    def distribution(self) -> tuple[Array, Array]:
        """The edges of about 24 bins and the weight in each; for levels, each level's share."""
        if self.levels is not None:
            return np.arange(len(self.levels) + 1) - 0.5, self._shares(self.levels)
        (low, high), (values, weights) = self.range, self._present(self.train.sampled[0])
        if self.is_integer or low == high:  # as many whole numbers in every bin
            width = np.ceil((high - low + 1) / 30)
            count = int(np.ceil((high - low + 1) / width))
            low, high = low - 0.5, low - 0.5 + count * width
        else:
            count = 24
        every = max(1, len(values) // 100_000) | 1  # a picture this small needs no more rows
        weights = None if weights is None else weights[::every]
        width = high - low or 1  # zero for whole numbers too large for a float to tell apart
        heights, edges = np.histogram(values[::every] - low, count, (0, width), weights=weights)
        return edges + low, heights / (heights.sum() or 1)

    def _shares(self, levels: list[Any]) -> Array:
        values, _, weights = self.train.tally(self.name)
        totals = dict.fromkeys(levels, 0.0)
        for value, weight in zip(map(self.as_model_reads, values), weights, strict=True):
            if value in totals:
                totals[value] += weight
        return np.array(list(totals.values())) / weights.sum()

    def comparable(self, value: Any) -> Any:
        """A value on the model's own scale, or in standard deviations from the mean."""
        if self.levels is not None or value is None or self.is_offset:
            return value
        low, high = self.range if self.adapter.scale == "minmax" else (0, 0)
        own = (low, high - low) if self.adapter.scale == "minmax" else None
        shift, scale = self.adapter.units(self.name) or own or self.moments
        return (value - shift) / (scale or 1)

    def accept(self, value: Any) -> Any:
        """``value`` as this column would hold it, or an error that says what it can be."""
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else plain(value)
        if isinstance(value, timedelta) and self.train.preview.table.is_time(self.name):
            value = value / timedelta(days=1)
        if not isinstance(value, Hashable):
            raise SettingError(f"{self.name!r} takes one value for all the rows; got {value!r}.")
        missing = types.is_scalar(value) and bool(pd.isna(value))
        if self.is_text and not missing:
            if not isinstance(value, str):
                raise SettingError(f"{self.name!r} must be text; got {value!r}.")
            return value
        if self.levels is not None:
            for level in self.levels:
                if level is None if missing else level == value:
                    return level
            by_text = {MISSING if level is None else str(level): level for level in self.levels}
            if str(value) not in by_text:
                value = self._speller.level(value)
            if missing or str(value) not in by_text:
                raise SettingError(unknown(f"level of {self.name!r}", value, by_text))
            return by_text[str(value)]
        if missing and self.takes_missing:
            return None
        if self.is_date:
            return self._accept_date(value)
        if missing or not isinstance(value, Real) or not np.isfinite(float(value)):
            raise SettingError(f"{self.name!r} must be a finite number; got {value!r}.")
        if self.role == "exposure" and float(value) <= 0:
            raise SettingError(f"The exposure {self.name!r} must be above 0; got {value:g}.")
        return int(float(value)) if self.is_integer and value % 1 == 0 else float(value)

    def _accept_date(self, value: Any) -> Day:
        zone = self.train.preview.table.zones[self.name]
        if zone is not None and getattr(value, "tzinfo", None) is not None:
            value = pd.Timestamp(value).tz_convert(zone)
        if (day := as_day(value)) is None:
            raise SettingError(
                f"{self.name!r} must be a date such as {self.range[1]}, with as many digits; got {value!r}."
            )
        return day
