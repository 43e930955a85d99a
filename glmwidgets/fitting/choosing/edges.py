"""Choosing the edges of bands, among round numbers that are spread through a column's rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import optimize

from glmwidgets.data.dates import HOUR, MINUTE, SECOND, Day, as_day, moments
from glmwidgets.data.distribution import Distribution, distribution
from glmwidgets.data.rounding import magnitude
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.fitting.bands import Bands, band_codes
from glmwidgets.fitting.choosing.runs import Cells, best_cuts

_CANDIDATES = 100  # edges, with about as many rows between each two
_LEAST_PART = 0.005  # of what bands can gain in all, for one more to be worth reading
_DIGITS = 17  # of a float
_CALENDAR = {"Y": 365, "3M": 91, "M": 30, "D": 1, "h": HOUR, "m": MINUTE, "s": SECOND}  # in days


@dataclass(frozen=True)
class EdgeChoice:
    """A numeric column, in the cells between all the edges that it might be given."""

    name: Name
    candidates: Array
    digits: Array  # how many more each has than the roundest
    are_days: bool
    slope: int  # 1 or -1, if the linear predictor may only rise or only fall

    @classmethod
    def of(cls, split: Split, name: Name, slope: int) -> "EdgeChoice":
        """Find the candidates."""
        are_days = split.preview.table.is_date(name)
        bounds = _bounds(distribution(split, name)).tolist()
        found = [_roundest(low, high, are_days) for low, high in pairwise(bounds)]
        edges, steps = np.reshape(found, (-1, 2)).T
        return cls(name, edges, np.log10(steps.max(initial=0) / steps), are_days, slope)

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self.candidates) + 1

    def cells(self, table: Table) -> Array:
        """Each row's cell; one past the last if it is missing."""
        return band_codes(self.candidates, table.numbers(self.name))

    def owners(self, bands: Bands) -> Array:
        """The band that each cell is in."""
        return np.r_[0, np.searchsorted(bands.edges, self.candidates, side="right")]

    def best(self, cells: Cells) -> list[Any]:
        """The edges to use."""
        starts = np.r_[0, np.flatnonzero(cells.weights)[1:]]
        if self.slope:  # any runs of an isotonic regression's blocks are in order too
            pooled = cells.pooled(starts)
            weights = np.maximum(pooled.information[:, 0, 0], np.finfo(float).tiny)
            effects = self.slope * pooled.effects[:, 0]
            starts = starts[optimize.isotonic_regression(effects, weights=weights).blocks[:-1]]
        cuts = best_cuts(cells.pooled(starts), _LEAST_PART, np.r_[0, self.digits][starts])
        edges = self.candidates[starts[cuts] - 1].tolist()
        return list(map(Day, edges)) if self.are_days else edges


def _bounds(spread: Distribution) -> Array:
    """Quantiles, and the value after each common one, so that a value such as 0 can stand alone."""
    if len(spread.values) <= _CANDIDATES:
        return spread.values
    is_common = spread.weights >= spread.weights.sum() / _CANDIDATES
    quantiles = spread.quantiles(np.arange(_CANDIDATES) / _CANDIDATES)
    return np.union1d(quantiles, spread.values[1:][is_common[:-1]])


def _roundest(low: float, high: float, are_days: bool) -> tuple[float, float]:
    """The roundest value above ``low`` and up to ``high``, and the step that it is a multiple of."""
    power = magnitude(max(abs(low), abs(high)))
    floors = _calendar_floors(high) if are_days else _decimal_floors(high, power)
    return next(((edge, step) for edge, step in floors if edge > low), (high, high - low))


def _decimal_floors(value: float, power: int) -> Iterator[tuple[float, float]]:
    """A value rounded down to ever smaller steps: 500, 100, 50, 10 and so on."""
    for exponent in range(power, power - _DIGITS, -1):
        for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
            yield float(math.floor(Decimal(repr(value)) / step) * step), float(step)


def _calendar_floors(day: float) -> Iterator[tuple[float, float]]:
    """The start of a day's year, then of its quarter, and so on."""
    moment = moments(np.array([day]))
    for unit, length in _CALENDAR.items():
        start = as_day(moment.astype(f"datetime64[{unit}]").astype("datetime64[s]")[0])
        if start is not None:
            yield start, length
