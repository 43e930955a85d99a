"""Why this prediction: one row's contributions, as bars or as a waterfall."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from glmwidgets.charts.frames import GREY, Axis, Bar, BarFrame, round_up, sign_color, span
from glmwidgets.charts.model import class_coefficients, comparable_unit
from glmwidgets.charts.text import capital, cell, level, number, probability, ratio
from glmwidgets.data.table import Name
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation
from glmwidgets.fitting.design import joined
from glmwidgets.manager import Selection


def contribution_frame(
    selection: Selection, waterfall: bool = False, markers: dict[Any, float] | None = None
) -> BarFrame:
    """The row's contributions, which with the baseline add up to its link total.

    ``markers`` are the coefficients to draw beside the bars, from `coefficient_markers`.
    """
    explanation, local = selection.explanation, selection.local
    bars, output = _term_bars(selection, markers or {}), explanation.output
    slots = min(len(local.terms), selection.top_k + 1) + len(explanation.adapter.offset.columns[:1])
    centred = selection.centered or not explanation.adapter.is_linear
    effects = local.link - local.baseline
    subtitle = (
        f"Baseline {number(local.baseline, 4)} ({'average' if centred else 'intercept'}) "
        f"{'+' if effects >= 0 else '−'} {number(abs(effects), 4)} = {number(local.link, 4)}"
    )
    if output.link_name != output.response_name:
        subtitle += f", which predicts {predicted(explanation, local.prediction)}"
    if not selection.original_scale:
        subtitle += f" · values in {comparable_unit(explanation)}s"

    if waterfall:
        bars, slots = _waterfall(selection, bars), slots + 2
        low, high = span([end for bar in bars for end in (bar.start, bar.start + bar.value)])
    else:
        ends = [abs(end) for bar in bars for end in (bar.value, bar.outline, bar.marker) if end]
        ranking = selection.ranking
        # Leave room for a typical row, so that the axis seldom moves between rows.
        typical = (
            1.5 * math.sqrt(ranking.total_variance * ranking.shares.max(initial=0))
            if centred and ends
            else 0
        )
        high = round_up(max([*ends, typical * (ranking.rows == ranking.planned)]))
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
    title += f"; ◆ coefficient per {comparable_unit(explanation)}" if markers else ""
    axis = Axis(title, low, high)
    return BarFrame("Contributions", subtitle, bars, axis, slots, 22, labels, sides)


def _widest_value(explanation: Explanation, name: Name) -> str:
    return explanation.feature(name).longest_level or "−0.0000"


def predicted(explanation: Explanation, value: float) -> str:
    """A prediction as text."""
    return probability(value) if explanation.classes else number(value, 4)


def _term_bars(selection: Selection, markers: dict[Any, float]) -> list[Bar]:
    local, before, k = selection.local, selection.unedited, selection.top_k
    effects = local.effects
    old = effects if before is None else before.effects
    order = np.argsort(-np.maximum(np.abs(effects), np.abs(old)), kind="stable")

    def bar(label: str, value: float, was: float, values: list[Any], **more: Any) -> Bar:
        side = ", ".join(cell(v) for v in values)
        exact = ", ".join(cell(v, 8) for v in values)
        tip = f"{label}{' = ' * bool(values)}{exact}: {number(value, 6, sign=True)}"
        moved = abs(value - was) > 1e-12 * (abs(value) + abs(was))
        tip += f" (was {number(was, 6, sign=True)})" if moved else ""
        settings: dict[str, Any] = {
            "color": sign_color(value),
            "outline": was if moved else None,
        } | more
        return Bar(label, float(value), side, tip, text=number(value, sign=True), **settings)

    bars = []
    for at in order[:k]:
        term = local.terms[at]
        values = local.values(list(term))
        marker = (
            markers.get((term, None), markers.get((term, level(values[0])))) if markers else None
        )
        bars.append(
            bar(
                str(joined(list(term))),
                effects[at],
                old[at],
                values,
                feature=term[0],
                marker=marker,
            )
        )
    if len(rest := order[k:]):
        bars.append(
            bar(counted(len(rest), "other"), effects[rest].sum(), old[rest].sum(), [], color=GREY)
        )
    if columns := selection.explanation.adapter.offset.columns:
        was = local.offset if before is None else before.offset
        bars.append(
            bar(" + ".join(map(str, columns)), local.offset, was, local.values(columns), color=GREY)
        )
    return bars


def _waterfall(selection: Selection, bars: list[Bar]) -> list[Bar]:
    """The bars end to end, between a mark for the baseline and one for the total."""
    explanation, local = selection.explanation, selection.local
    multiplies = explanation.output.adapter.family.link_name == "log"

    def landmark(label: str, at: float, side: str) -> Bar:
        text = number(math.exp(min(at, 700)) if multiplies else at, 4)
        return Bar(label, 0, side, f"{label}: {number(at, 6)}", GREY, at, text, marker=at)

    steps, reached = [landmark("Baseline", local.baseline, "")], local.baseline
    for bar in bars:
        text = f"×{ratio(math.exp(min(bar.value, 700)))}" if multiplies else bar.text
        steps.append(replace(bar, start=reached, text=text, outline=None, marker=None))
        reached += bar.value
    return [*steps, landmark("Total", local.link, f"→ {predicted(explanation, local.prediction)}")]


def coefficient_markers(explanation: Explanation) -> dict[Any, float]:
    """Comparable coefficients by (term, level); the level is None for a straight line."""
    table = class_coefficients(explanation, False)
    columns = table[["features", "name", "per_unit", "estimate"]][table["note"] != "separated"]
    return {
        (features, None if per_unit else name): estimate
        for features, name, per_unit, estimate in columns.dropna().to_numpy()
    }
