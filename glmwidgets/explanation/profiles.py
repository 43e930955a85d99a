"""Each term's effect along its column, and where the residuals would move it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from glmwidgets.data.rounding import magnitude, round_below
from glmwidgets.data.table import Array, Name
from glmwidgets.explanation.accuracy import observed
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.features import Feature

MOST_LEVELS = 30
_BINS = 24
_LEAST_SHARE = 0.005  # of the rows, for each value to have its own bin
_PAIR_POINTS = 24
_STOPS = 70
_TAILS = 100  # quantiles, the outer two of which bound a column that has far outliers
_TREE_ROWS = 25  # that a tree model's effect is averaged over
_JUMP = 1e-9  # of the range: how far below an edge the lower band is read
_LEAST_RATIO = 0.05  # of actual to predicted; a bin with no events has no logarithm


class Course(NamedTuple):
    """The values of a column that a picture runs through, and the rows' bins along them."""

    feature: Feature
    values: list[Any]  # round numbers, or the commonest levels
    codes: Array  # each row's bin; one past the last for a row that is not pictured
    centres: Array  # of the bins: numbers, or positions among the levels
    shares: Array  # of the rows in each bin

    @property
    def is_levels(self) -> bool:
        """Whether the values have nothing between them."""
        return _levels_of(self.feature) is not None or self.feature.part is not None


class Profile(NamedTuple):
    """A column's centred effect on the link at ``x``, and what each bin's rows ask for."""

    course: Course
    x: Array
    effect: Array
    wanted: Array  # the effect in each bin, plus the shift that would fit its rows best
    errors: Array  # the standard errors of those shifts


class PairProfile(NamedTuple):
    """A pair's centred effect on the link, the first column's values by the second's."""

    first: list[Any]
    second: list[Any]
    effect: Array
    shifts: Array  # that would fit the rows nearest to each cell best
    errors: Array


def _levels_of(feature: Feature) -> list[Any] | None:
    return [0, 1] if feature.is_flag else feature.levels


def _round_values(feature: Feature) -> list[Any]:
    """The feature's grid or, where outliers would take most of it, one over the other rows."""
    low, *_, high = feature.quantiles(_TAILS)
    if feature.is_date or not 0 < high - low < np.ptp(feature.range) / 2:
        return feature.grid
    step = round_below((high - low) / _STOPS, (1, 2, 5))
    values = np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step
    return feature.as_values(values.round(max(0, -magnitude(step))))


def course_of(feature: Feature) -> Course:
    """A column's course over the training rows that are in memory."""
    name, rows = feature.name, feature.train.sampled[0]
    weights = rows.row_weights / rows.total_weight
    if feature.part is not None:
        days = feature.part.examples(feature.range[1])
        codes = np.minimum(feature.part.positions(rows.table), len(days))
        shares = np.bincount(codes, weights, len(days) + 1)[:-1]
        return Course(feature, list(days), codes, np.arange(len(days)), shares)
    if (levels := _levels_of(feature)) is not None:
        row_codes, seen = rows.table.codes(name)
        place = {level: at for at, level in enumerate(levels)}
        places = [place.get(feature.as_model_reads(value), len(levels)) for value in [*seen, None]]
        codes = np.array(places)[row_codes]
        shares = np.bincount(codes, weights, len(levels) + 1)[:-1]
        shown = np.sort(np.argsort(-shares, kind="stable")[:MOST_LEVELS])
        among_shown = np.full(len(levels) + 1, len(shown))
        among_shown[shown] = range(len(shown))
        values = [levels[at] for at in shown]
        return Course(feature, values, among_shown[codes], np.arange(len(shown)), shares[shown])
    values, numbers = _round_values(feature), rows.table.numbers(name)
    inside = (numbers >= values[0]) & (numbers <= values[-1])
    distinct, counts = np.unique(numbers[inside], return_counts=True)
    # A rare value's own bin would show only noise.
    if len(distinct) > 1.5 * _BINS or (counts < _LEAST_SHARE * counts.sum()).any():
        distinct = np.unique(np.quantile(numbers[inside], np.arange(_BINS) / _BINS, method="lower"))
    codes = np.where(inside, np.searchsorted(distinct, numbers, "right") - 1, len(distinct))
    shares = np.bincount(codes, weights, len(distinct) + 1)[:-1]
    sums = np.bincount(codes, weights * np.where(inside, numbers, 0), len(distinct) + 1)[:-1]
    centres = np.divide(sums, shares, out=distinct.astype(float), where=shares > 0)
    return Course(feature, values, codes, centres, shares)


@dataclass(eq=False)
class Profiler:
    """The profiles of one model, on the training rows that it has in memory."""

    explanation: Explanation

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the terms' sum, against which an effect is large or small."""
        output, rows = self.explanation.output, self.explanation.train.sampled[0]
        if output.separation is not None:  # whose stand-ins are huge
            return 1.0
        return float(np.std(output.link(self.explanation.scores()) - output.offset(rows.table)))

    @cached_property
    @np.errstate(all="ignore")
    def _working(self) -> tuple[Array, Array]:
        """Each row's weighted score along the explained link, and its information."""
        output, rows = self.explanation.output, self.explanation.train.sampled[0]
        family, scores = self.explanation.info.family, self.explanation.scores()
        y, classes = observed(output, rows), self.explanation.classes or []
        if output.is_ordered:
            score = family.row_scores(y, scores).sum(axis=1)
            information = score**2
        elif output.is_multiclass or (classes and family.link_name == "identity"):
            share = output.mean(scores)
            score = (y == output.position % len(classes)) - share
            if family.link_name == "identity":
                information = np.ones(len(y))
            else:  # a class's score against the mean class moves less than its log-odds
                information = share * (1 - share) * len(classes) / (len(classes) - 1)
        else:
            score, information = family.working(y * 1.0, scores[:, 0], family.mean(scores[:, 0]))
            score = score * output.weights[0]
        known = np.isfinite(score) & np.isfinite(information)
        weights = rows.row_weights
        return np.where(known, score, 0) * weights, np.where(known, information, 0) * weights

    @np.errstate(all="ignore")
    def _shifts(self, codes: Array, bins: int) -> tuple[Array, Array]:
        """One step of Fisher scoring for each bin's own intercept, and its standard error."""
        score, information = self._working
        total, curvature, squares = (
            np.bincount(codes, each, bins + 1)[:-1] for each in (score, information, score**2)
        )
        shifts = total / curvature
        if self.explanation.info.family.link_name == "log":  # the step is the ratio less 1
            shifts = np.log(np.maximum(1 + shifts, _LEAST_RATIO))
        return shifts, np.sqrt(squares) / curvature

    def profiles(self, courses: Sequence[Course], edges: Sequence[Array]) -> list[Profile]:
        """A profile for each course. Its effect jumps at its ``edges``."""
        points = [_points(course, jumps) for course, jumps in zip(courses, edges, strict=True)]
        sweeps = {
            course.feature.name: course.values if course.is_levels else x.tolist()
            for course, x in zip(courses, points, strict=True)
        }
        used = {name: sweeps[name] for name in self.explanation.features if name in sweeps}
        effects = self._effects(used) if self.explanation.info.is_linear else self._averages(used)
        found = []
        for course, x in zip(courses, points, strict=True):
            effect = effects.get(course.feature.name, np.zeros(len(x)))
            in_bins = _in_bins(course, x, effect)
            if not self.explanation.info.is_linear:
                centre = course.shares @ in_bins / (course.shares.sum() or 1)
                effect, in_bins = effect - centre, in_bins - centre
            shifts, errors = self._shifts(course.codes, len(course.centres))
            found.append(Profile(course, x, effect, in_bins + shifts, errors))
        return found

    def _term_values(self, edits: dict[Name, list[Any]]) -> dict[frozenset[Name], Array]:
        """Each centred term at some values of the columns; NaN where it has no estimate."""
        terms, count = self.explanation.centred_terms, len(next(iter(edits.values())))
        table = self.explanation.train.sampled[0].table.take([0] * count, edits)
        values = np.where(terms.finite(table), terms.values(table), np.nan)
        return dict(zip(map(frozenset, terms.terms), values.T, strict=True))

    def _effects(self, sweeps: dict[Name, list[Any]]) -> dict[Name, Array]:
        """A column's own term depends on no other column, so one table sweeps them all."""
        if not sweeps:
            return {}
        longest = max(map(len, sweeps.values()))
        padded = {name: [*x, *[x[-1]] * (longest - len(x))] for name, x in sweeps.items()}
        values = self._term_values(padded)
        return {name: values[frozenset([name])][: len(x)] for name, x in sweeps.items()}

    def _averages(self, sweeps: dict[Name, list[Any]]) -> dict[Name, Array]:
        """The partial dependence of a tree model's link, over a few rows."""
        output, rows = self.explanation.output, self.explanation.train.sample(_TREE_ROWS).table
        found = {}
        for name, values in sweeps.items():
            positions = np.repeat(np.arange(len(rows)), len(values))
            scores = output.scores(rows.take(positions, {name: values * len(rows)}))
            found[name] = output.link(scores).reshape(len(rows), -1).mean(axis=0)
        return found

    def pair(self, first: Course, second: Course) -> PairProfile:
        """What a pair adds to its two columns' own terms."""
        across, up = _pair_values(first), _pair_values(second)
        edits = {
            first.feature.name: [value for value in across for _ in up],
            second.feature.name: up * len(across),
        }
        cells = len(across) * len(up)
        effect = np.zeros(cells)
        if set(edits) in map(set, self.explanation.centred_terms.terms):
            effect = self._term_values(edits)[frozenset(edits)]
        columns, rows = _nearest(first, across), _nearest(second, up)
        codes = np.where(
            (columns < len(across)) & (rows < len(up)), columns * len(up) + rows, cells
        )
        grids = (each.reshape(len(across), -1) for each in (effect, *self._shifts(codes, cells)))
        return PairProfile(across, up, *grids)


def _points(course: Course, edges: Array) -> Array:
    """Where an effect is read: at the course's values and bins, and on both sides of each edge."""
    if course.is_levels:
        return course.centres * 1.0
    low, high = course.values[0], course.values[-1]
    edges = edges[(edges > low) & (edges <= high)]
    # Dates are read to the second.
    below = edges - max(_JUMP * (high - low), 1e-4 * course.feature.is_date)
    return np.unique(np.r_[course.values, course.centres, below, edges].clip(low, high))


def _in_bins(course: Course, x: Array, effect: Array) -> Array:
    """The mean effect of each bin's rows, which may lie on both sides of an edge."""
    if course.is_levels:
        return effect
    rows = course.feature.train.sampled[0]
    of_rows = np.interp(np.nan_to_num(rows.table.numbers(course.feature.name)), x, effect)
    sums = np.bincount(course.codes, rows.row_weights * of_rows, len(course.centres) + 1)[:-1]
    return sums / np.where(course.shares > 0, course.shares * rows.total_weight, 1)


def _nearest(course: Course, values: list[Any]) -> Array:
    """Which of some values each row is nearest to; one past the last if it is not pictured."""
    if course.is_levels:
        return course.codes.astype(int)
    numbers = course.feature.train.sampled[0].table.numbers(course.feature.name)
    points = np.array(values, float)
    nearest = np.searchsorted((points[1:] + points[:-1]) / 2, numbers)
    return np.where(course.codes < len(course.centres), nearest, len(values))


def _pair_values(course: Course) -> list[Any]:
    if course.is_levels or len(course.values) <= _PAIR_POINTS:
        return course.values
    places = np.linspace(0, len(course.values) - 1, _PAIR_POINTS).round().astype(int)
    return [course.values[at] for at in places]
