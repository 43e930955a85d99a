"""Why this prediction: one row's contributions, as bars or as a waterfall."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from glmwidgets.charts.frames import (
    GREY,
    PALETTE,
    Axis,
    Bar,
    BarFrame,
    TableFrame,
    round_up,
    sign_color,
    span,
)
from glmwidgets.charts.limits import all_separated, limit_text, separated_frame
from glmwidgets.charts.model import class_coefficients, comparable_unit
from glmwidgets.charts.text import capital, cell, condition, level, number, probability, ratio
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation, Local
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.fitting.design import joined
from glmwidgets.manager import Selection

_OUTSIDE = "outside the training range"
_OFFSET_COLOR = PALETTE[2]
_EXPONENT_FROM = 1e7  # a whole number this large keeps all its digits only as an int
_ROUNDING = 1e-12  # a number this small beside those that it was summed with is zero


class _Sum(NamedTuple):
    """A row's prediction as it is drawn. A number with no finite estimate is NaN."""

    baseline: float
    effects: Array
    offset: float
    link: float
    noise: float  # the size of its rounding errors

    @classmethod
    def of(cls, local: Local, selection: Selection) -> "_Sum":
        effects = np.where(local.finite, local.effects, np.nan)
        ranking = selection.ranking
        baseline = math.nan if ranking.is_separated and not local.finite.any() else local.baseline
        # A row at the average has only noise for effects, so typical effects set the size too.
        sizes = np.r_[effects, baseline, math.sqrt(ranking.total_variance)]
        noise = _ROUNDING * np.abs(sizes[np.isfinite(sizes)]).max(initial=0)
        link = math.nan if np.isnan(effects).any() else local.link
        numbers = np.r_[baseline, local.offset, link, effects]
        numbers[np.abs(numbers) <= noise] = 0
        baseline, offset, link = numbers[:3].tolist()
        return cls(baseline, numbers[3:], offset, link, noise)

    def rounded(self, value: float) -> float:
        """A sum of some of the numbers, or zero if it is only their rounding errors."""
        return 0.0 if abs(value) <= self.noise else float(value)


def contribution_frame(
    selection: Selection, waterfall: bool = False, markers: dict[Any, float] | None = None
) -> BarFrame | TableFrame:
    """The row's contributions, which with the baseline add up to its link total.

    ``markers`` are the coefficients to draw beside the bars, from `coefficient_markers`.
    """
    explanation, local = selection.explanation, selection.local
    if all_separated(explanation):
        return separated_frame("Contributions", "the baseline or of any contribution")
    total, output = _Sum.of(local, selection), explanation.output
    outside = _outside_range(selection)
    bars = _term_bars(selection, total, markers or {}, outside)
    slots = min(len(local.terms), selection.top_k + 1) + bool(offset_roles(explanation))
    centred = selection.centered or not explanation.info.is_linear
    notes = [_arithmetic(selection, total, centred)]
    if not selection.original_scale:
        notes.append(f"values in {comparable_unit(explanation)}s")
    if outside:
        notes.append(f"! {_OUTSIDE}")

    if waterfall:
        bars, slots = _waterfall(selection, total, bars), slots + 2
        low, high = span([end for bar in bars for end in (bar.start, bar.start + bar.value)])
    else:
        ends = [abs(end) for bar in bars for end in (bar.value, bar.outline, bar.marker) if end]
        high = round_up(max([*ends, _typical_effect(selection) if centred and ends else 0]))
        low = -high
    # Margins fit any row's likely labels, so that they too stay put.
    top = selection.ranking.terms[:50]
    labels = [str(joined(list(term))) for term in top]
    sides = [", ".join(_widest_value(explanation, name) for name in term) for term in top]
    title = (
        capital(output.link_name, output.target)
        if waterfall
        else f"Contribution to {output.link_name}"
    )
    if markers:
        title += f"; ◆ coefficient per {comparable_unit(explanation)}"
    axis = Axis(title, low, high)
    return BarFrame(
        "Contributions",
        " · ".join(notes),
        bars,
        axis,
        slots,
        other_labels=labels,
        other_sides=sides,
    )


def _arithmetic(selection: Selection, total: _Sum, centred: bool) -> str:
    """How the baseline and the bars make the prediction."""
    explanation, output = selection.explanation, selection.explanation.output
    prediction = row_prediction(explanation, selection.local)
    if math.isnan(total.baseline):
        return f"The baseline and the effects have {NO_ESTIMATE}; the model predicts {prediction}"
    kind = "average" if centred else "intercept"
    for name, role in offset_roles(explanation).items():
        kind += f", per unit of {name}" if role == "exposure" else f", without {name}"
    text = f"Baseline {number(total.baseline, 4)} ({kind})"
    if math.isnan(total.link):
        return f"{text} + an effect with {NO_ESTIMATE}, which predicts {prediction}"
    moved = total.rounded(total.link - total.baseline)
    text += f" {'+' if moved >= 0 else '−'} {number(abs(moved), 4)} = {number(total.link, 4)}"
    if output.link_name != output.response_name:
        text += f", which predicts {prediction}"
    return text


def _typical_effect(selection: Selection) -> float:
    """Room for most rows' largest effect, so that the axis seldom moves between rows."""
    ranking = selection.ranking
    if ranking.rows < ranking.planned:
        return 0.0
    return 1.5 * math.sqrt(ranking.total_variance * ranking.shares.max(initial=0))


def _outside_range(selection: Selection) -> set[Name]:
    """The columns that are edited to a number beyond any in the training rows."""
    names = set()
    for name, value in selection.active_edits.items():
        feature = selection.explanation.feature(name)
        if feature.levels is None and value is not None:
            low, high = feature.range
            if not low <= value <= high:
                names.add(name)
    return names


def _widest_value(explanation: Explanation, name: Name) -> str:
    feature = explanation.feature(name)
    if feature.levels is not None:
        return feature.longest_level
    return _widest_number(*feature.range)


@lru_cache(maxsize=256)
def _widest_number(low: float, high: float) -> str:
    return max("−0.0000", cell(low), cell(high), key=len)


def predicted(explanation: Explanation, value: float) -> str:
    """A prediction as text."""
    return probability(value) if explanation.classes else number(value, 4)


def row_prediction(explanation: Explanation, local: Local) -> str:
    """A row's prediction as text; for a separated row, what it tends to."""
    if local.note == NO_ESTIMATE:
        return limit_text(local.prediction)
    return predicted(explanation, local.prediction)


def offset_roles(explanation: Explanation) -> dict[Name, str]:
    """The model's exposure and offset columns, each with the word for which it is."""
    return {name: explanation.feature(name).role for name in explanation.info.offset.columns}


def _shown_values(selection: Selection, names: list[Name]) -> list[Any]:
    """The row's values. A whole number that is no level is written like any other number."""
    values = selection.local.values(names)
    for at, (name, value) in enumerate(zip(names, values, strict=True)):
        is_whole = type(value) is int and abs(value) < _EXPONENT_FROM
        if is_whole and selection.explanation.feature(name).levels is None:
            values[at] = float(value)
    return values


def _term_bars(
    selection: Selection, total: _Sum, markers: dict[Any, float], outside: set[Name]
) -> list[Bar]:
    """The largest effects, then the others together, then the offset."""
    local, top_k = selection.local, selection.top_k
    before = total if selection.unedited is None else _Sum.of(selection.unedited, selection)
    # An effect with no finite estimate comes first, as the largest.
    sizes = np.nan_to_num(np.maximum(np.abs(total.effects), np.abs(before.effects)), nan=np.inf)
    order = np.argsort(-sizes, kind="stable")

    bars, marked = [], []
    for at in order[:top_k]:
        term = local.terms[at]
        values = _shown_values(selection, list(term))
        bar = _bar(str(joined(list(term))), values, total.effects[at], before.effects[at])
        marker = markers.get((term, None), markers.get((term, level(values[0]))))
        partner = term[1] if len(term) == 2 else None
        bars.append(replace(bar, feature=term[0], partner=partner, marker=marker))
        marked.append(not outside.isdisjoint(term))
    if len(rest := order[top_k:]):
        now, was = (each.rounded(each.effects[rest].sum()) for each in (total, before))
        bars.append(replace(_bar(counted(len(rest), "other"), [], now, was), color=GREY))
        marked.append(bool(outside) and any(outside.intersection(local.terms[at]) for at in rest))
    if roles := offset_roles(selection.explanation):
        label = " + ".join(f"{name} ({role})" for name, role in roles.items())
        bar = _bar(label, _shown_values(selection, list(roles)), total.offset, before.offset)
        bars.append(replace(bar, color=_OFFSET_COLOR))
        marked.append(not outside.isdisjoint(roles))
    return [_marked(bar) if mark else bar for bar, mark in zip(bars, marked, strict=True)]


def _bar(label: str, values: list[Any], effect: float, was: float) -> Bar:
    """One effect, with an outline where an edit has moved it."""
    exact = ", ".join(cell(value, 8) for value in values)
    tip = f"{condition(label, exact) if values else label}: {_effect_text(effect, 6)}"
    moved = not (math.isclose(effect, was, rel_tol=_ROUNDING) or np.isnan([effect, was]).all())
    if moved:
        tip += f" (was {_effect_text(was, 6)})"
    return Bar(
        label,
        0.0 if math.isnan(effect) else float(effect),
        ", ".join(map(cell, values)),
        tip,
        sign_color(effect),
        text=_effect_text(effect, 3),
        outline=float(was) if moved and not math.isnan(was) else None,
    )


def _effect_text(effect: float, digits: int) -> str:
    return NO_ESTIMATE if math.isnan(effect) else number(effect, digits, sign=True)


def _marked(bar: Bar) -> Bar:
    return replace(bar, side=f"{bar.side} !".lstrip(), tip=f"{bar.tip}; {_OUTSIDE}")


def _waterfall(selection: Selection, total: _Sum, bars: list[Bar]) -> list[Bar]:
    """The bars end to end, between a mark for the baseline and one for the total."""
    explanation = selection.explanation
    multiplies = explanation.info.family.link_name == "log"

    reached = 0.0 if math.isnan(total.baseline) else total.baseline

    def landmark(label: str, at: float, side: str) -> Bar:
        if math.isnan(at):
            return Bar(label, 0, side, f"{label}: {NO_ESTIMATE}", GREY, reached, NO_ESTIMATE)
        text = number(math.exp(min(at, 700)) if multiplies else at, 4)
        return Bar(label, 0, side, f"{label}: {number(at, 6)}", GREY, at, text, marker=at)

    steps = [landmark("Baseline", total.baseline, "")]
    # No step can start where one with no finite estimate ends, so those come last.
    for bar in sorted(bars, key=lambda bar: bar.text == NO_ESTIMATE):
        text = bar.text
        if multiplies and text != NO_ESTIMATE:
            text = f"×{ratio(math.exp(min(bar.value, 700)))}"
        steps.append(replace(bar, start=reached, text=text, outline=None, marker=None))
        reached += bar.value
    side = f"→ {row_prediction(explanation, selection.local)}"
    return [*steps, landmark("Total", total.link, side)]


def coefficient_markers(explanation: Explanation) -> dict[Any, float]:
    """Comparable coefficients by (term, level); the level is None for a straight line."""
    table = class_coefficients(explanation, False)
    columns = table[["features", "name", "per_unit", "estimate"]][table["note"] != "separated"]
    return {
        (features, None if per_unit else name): estimate
        for features, name, per_unit, estimate in columns.dropna().to_numpy()
    }
