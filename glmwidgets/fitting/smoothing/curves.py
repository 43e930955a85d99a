"""A number as a penalised curve: straight between its knots, and level beyond the last."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage

from glmwidgets.data.dates import Day
from glmwidgets.data.distribution import Distribution
from glmwidgets.data.table import Array, Table
from glmwidgets.fitting.bases import Basis, Numbers
from glmwidgets.fitting.bins import told_apart
from glmwidgets.fitting.interpolation import Corners, Interpolated
from glmwidgets.fitting.roughness import Roughness

MOST_KNOTS, _LEAST_KNOTS = 36, 4
_ALL_KNOTS = 1200  # that many curves share, since the time goes with the cube of their number
_RUN = 8192  # rows, whose comparisons with the knots stay in the processor's cache
_NEIGHBOURS = 5  # stretches, over which the usual gap between knots is averaged
_TAIL = 0.01  # the share of the distinct values, at each end, that may hold outliers
_FENCE = 0.5  # an outlier is further from the other values than this share of their range
# A curve goes on beyond the data for the span of this share of its knots, at that end, and for at
# most this many times its last stretch.
_RUN_ON, _MOST_RUN_ON = 0.4, 15
_FAR_KNOTS = 3  # for the outliers at each end
_SAME = 1e-6  # of the gaps nearby: values that are closer differ only by rounding
_MOST_UNEVEN = (
    50  # a stretch counts as no more than this many times the usual gap, or that share of it
)


@dataclass(eq=False)
class Knots(Interpolated):
    """One number, read between knots."""

    source: Basis
    knots: Array

    @classmethod
    def at(cls, source: Basis, knots: Array, are_days: bool = False) -> "Knots":
        """The basis with these knots, each named by its place."""
        label = source.label
        names = [f"{label} at {text}" for text in _places(knots, are_days)]
        return cls(label, source.columns, names, source, knots, measured=False)

    def corners(self, table: Table) -> Corners:
        return table.remember((self, Corners), self._corners)

    def _corners(self, table: Table) -> Corners:
        values = np.clip(numbers_in(self.source, table), self.knots[0], self.knots[-1])
        below = _knots_passed(values, self.knots[1:])
        widths = np.diff(self.knots, append=np.inf)
        share = (values - self.knots.take(below)) / widths.take(below)
        if not share.any():  # as with a few whole numbers, each of which is a knot
            return Corners(below[None], np.ones((1, len(below))))
        above = np.minimum(below + 1, self.width - 1)
        return Corners(np.array([below, above]), np.array([1 - share, share]))


def _knots_passed(values: Array, knots: Array) -> Array:
    """For each value, how many knots are at or below it. Comparing with all beats a search."""
    passed = np.empty(len(values), np.uint8)
    for start in range(0, len(values), _RUN):
        run = slice(start, start + _RUN)
        passed[run] = (values[run] >= knots[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
    return passed


def numbers_in(source: Basis, table: Table) -> Array:
    """The one column of a basis, with any gaps filled."""
    if isinstance(source, Numbers):
        return source.column(table, source.label)
    return source.raw(table).dense()[:, 0]


def _places(knots: Array, are_days: bool) -> list[str]:
    """With as few digits as tell the knots apart."""
    if are_days:
        whole = np.floor(knots)
        return [str(Day(day)) for day in (whole if np.diff(whole).all() else knots)]
    return told_apart(knots)


def knots_each(curves: int) -> int:
    """The most knots for each of so many curves."""
    return int(np.clip(_ALL_KNOTS // max(curves, 1), _LEAST_KNOTS, MOST_KNOTS))


def knots_for(spread: Distribution, most: int) -> Array:
    """Values of a column, spaced half by its rows and half by its distinct values.

    The second half keeps a commonest value, such as 0, from taking all the knots. Outliers are left out.
    """
    values, weights = _without_outliers(_without_rounding(spread))
    if len(values) <= most:
        return values
    mass = np.minimum(weights / weights.sum(), 1 / most)
    mass = mass / mass.sum() + 1 / len(values)
    places = np.cumsum(mass) - mass / 2
    wanted = np.linspace(places[0], places[-1], most)
    return values[np.unique(np.interp(wanted, places, np.arange(len(values))).round().astype(int))]


def _without_rounding(spread: Distribution) -> Distribution:
    """Values such as 0.3 and 0.1 + 0.2 as one."""
    if len(spread.values) < 3:
        return spread
    gaps = np.diff(spread.values)
    is_new = np.r_[True, gaps > _SAME * ndimage.maximum_filter1d(gaps, _NEIGHBOURS**2)]
    return Distribution(spread.values[is_new], np.bincount(np.cumsum(is_new) - 1, spread.weights))


def _without_outliers(spread: Distribution) -> Distribution:
    values, weights = spread
    tail = int(np.ceil(_TAIL * len(values)))
    if len(values) < 2 * tail + 3:
        return spread
    low, high = values[tail], values[-1 - tail]
    fence = _FENCE * (high - low)
    is_common = weights >= 2 * _TAIL * weights.sum()
    kept = ((values >= low - fence) & (values <= high + fence)) | is_common
    return Distribution(values[kept], weights[kept])


def with_run_on(knots: Array) -> Array:
    """One more knot beyond each end. The penalty carries the curve on to it, as a line."""
    inner = max(int(_RUN_ON * len(knots)), 1)
    below = min(knots[inner] - knots[0], _MOST_RUN_ON * (knots[1] - knots[0]))
    above = min(knots[-1] - knots[-1 - inner], _MOST_RUN_ON * (knots[-1] - knots[-2]))
    return np.r_[knots[0] - below, knots, knots[-1] + above]


def with_far_knots(knots: Array, spread: Distribution) -> Array:
    """A few more knots, at the outliers that are beyond these."""

    def some(far: Array) -> Array:
        places = np.linspace(0, len(far) - 1, min(len(far), _FAR_KNOTS))
        return far[places.round().astype(int)]

    values = _without_rounding(spread).values
    return np.r_[some(values[values < knots[0]]), knots, some(values[values > knots[-1]])]


def curve_roughness(knots: Array, main: Array, spread: Distribution, monotone: int) -> Roughness:
    """Penalties on a curve's rises and on its bends, so that it can shrink to a line, or to nothing.

    Over the ``main`` knots, they are the integrals of the squared slope and of the squared curvature,
    each measured against the usual gap nearby. So a curve may bend more quickly where rows are dense.
    On the way to an outlier it may bend freely, and rise by much, which keeps the rest from bending.
    """
    gaps = _usual_gaps(main)
    widths = np.clip(np.diff(main) / gaps, 1 / _MOST_UNEVEN, _MOST_UNEVEN)  # in usual gaps
    steps = np.diff(np.eye(len(knots)), axis=0)
    own = np.searchsorted(knots, main[:-1])
    slopes = steps[own] / widths[:, None]
    rises = steps / len(main)
    rises[own] = slopes * np.sqrt(np.minimum(widths, 1))[:, None]

    spans = np.pad(
        widths[1:-1], 1, mode="edge"
    )  # the two beyond the data count as their neighbours
    growth = np.sqrt(np.clip(gaps[1:] / gaps[:-1], 1 / _MOST_UNEVEN, _MOST_UNEVEN))[:, None]
    bends = (slopes[1:] / growth - slopes[:-1] * growth) / np.sqrt((spans[:-1] + spans[1:]) / 2)[
        :, None
    ]
    # The intercept holds the mean, so the heights average to zero over the rows.
    nearest = np.interp(spread.values, knots, np.arange(len(knots))).round().astype(int)
    centred = linalg.null_space(np.bincount(nearest, spread.weights, len(knots))[None])
    return Roughness.of(bends.T @ bends, rises.T @ rises, centred)._replace(monotone=monotone)


def _usual_gaps(knots: Array) -> Array:
    """For each stretch, a typical width nearby. Its own is as uneven as the rows happen to fall."""
    widths = np.diff(knots)[1:-1]
    window = np.full(_NEIGHBOURS, 1 / _NEIGHBOURS)
    logs = ndimage.convolve1d(np.log(ndimage.convolve1d(widths, window)), window)
    return np.exp(np.r_[logs[0], logs, logs[-1]])
