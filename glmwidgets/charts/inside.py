"""What stands in for coefficients in a model that has none."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmwidgets.charts.frames import (
    BLUE,
    ORANGE,
    Axis,
    Bar,
    BarFrame,
    Frame,
    Layer,
    PlotFrame,
    outline,
    span,
)
from glmwidgets.charts.model import coefficients_or_message
from glmwidgets.charts.row import predicted
from glmwidgets.charts.text import capital, cell, condition, level, number, percent
from glmwidgets.data.table import Name
from glmwidgets.errors import counted
from glmwidgets.explanation import inside
from glmwidgets.explanation.knots import knotted_terms
from glmwidgets.fitting.design import joined
from glmwidgets.manager import Selection

_MAX_STEPS = 14


def model_frame(selection: Selection, hide_words: bool = False) -> Frame:
    """The model's coefficients, or the most telling thing that it has instead."""
    match selection.explanation.info.details:
        case "path":
            return _path(selection)
        case "members":
            return _members(selection)
        case "stages":
            return _stages(selection)
        case "terms":
            return _term_ranges(selection)
    if _is_about_curves(selection):
        return _term_ranges(selection)
    return coefficients_or_message(selection, hide_words=hide_words)


def _is_about_curves(selection: Selection) -> bool:
    """Whether a smooth curve is picked; or most features are curves, and no category is picked."""
    explanation, picked = selection.explanation, selection.feature
    curves = [term[0] for term in knotted_terms(explanation) if len(term) == 1]
    if not curves or explanation.output.separation is not None:  # whose ranges are unbounded
        return False
    if picked is not None and explanation.feature(picked).levels is not None:
        return False
    return picked in curves or 2 * len(curves) >= len(explanation.features)


def follows_row(selection: Selection) -> bool:
    """Whether `model_frame` changes with the row."""
    return selection.explanation.info.details in ("path", "members")


def _path(selection: Selection) -> BarFrame:
    explanation, bars = selection.explanation, []
    for _, step in inside.decision_path(explanation, selection.row).iterrows():
        name = step["column"]
        label = "All rows" if name is None else _split_label(name, step["relation"], step["value"])
        text = predicted(explanation, step["prediction"])
        tip = f"{label}: {percent(step['share'])} of the training rows, predicted {text}"
        feature = name if explanation.can_edit(name) else None
        bars.append(
            Bar(
                label,
                step["prediction"],
                f"{text} ({percent(step['share'])})",
                tip,
                BLUE,
                feature=feature,
            )
        )
    subtitle = "Prediction after each split (share of rows)"
    if len(bars) > _MAX_STEPS:
        subtitle = f"{len(bars) - _MAX_STEPS} middle splits left out · prediction (share of rows)"
        bars = bars[: _MAX_STEPS - 1] + bars[-1:]
    axis = Axis(
        capital(explanation.output.response_name, explanation.output.target),
        *span([0, *(bar.value for bar in bars)], 0),
    )
    return BarFrame("This row's decision path", subtitle, bars, axis)


def _split_label(name: Name, relation: str, value: Any) -> str:
    shown = ", ".join(map(level, value)) if isinstance(value, list) else cell(value)
    if relation == "=":
        return condition(name, shown)
    return f"{name} is not missing" if value == [None] else f"{name} {relation} {shown}"


def _members(selection: Selection) -> PlotFrame:
    output = selection.explanation.output
    votes = output.mean(output.trees("members").members(selection.row))
    low, high = (0, 1) if output.classes else span(votes, 0.02)
    counts, edges = np.histogram(votes, 20, (low, high))
    top = span([0, counts.max()])[1]
    layers = {
        "votes": Layer("area", *outline(edges, counts, 0.06), opacity=0.8),
        "mean": Layer("line", [selection.local.prediction] * 2, [0, top], ORANGE, 2.5),
    }
    subtitle = f"{counted(len(votes), 'tree')} on this row; the line is the forest"
    return PlotFrame(
        "What each tree predicts",
        subtitle,
        Axis(capital(output.response_name, output.target), low, high),
        Axis("Trees", 0, top),
        layers,
    )


def _stages(selection: Selection) -> PlotFrame:
    explanation = selection.explanation
    title, loss = "Loss by number of trees", explanation.output.loss_name
    if not explanation.train.has_target:
        return PlotFrame(title, "Pass y to see it", Axis("Trees", 0, 1), Axis(loss, 0, 1), {})
    table = explanation.learning_curve()
    names = list(table.columns[1:])
    layers = {
        name: Layer("line", table["trees"], table[name], color, 2.5)
        for name, color in zip(names, (BLUE, ORANGE), strict=False)
    }
    subtitle = f"{inside.SAMPLE:,} sampled rows" if len(explanation.train) > inside.SAMPLE else ""
    legend = {name.lower(): layer.color for name, layer in layers.items()}
    low, high = span(table[names].to_numpy().ravel())
    return PlotFrame(
        title,
        subtitle,
        Axis("Trees", 0, table["trees"].max()),
        Axis(loss, max(low, 0), high),
        layers,
        legend=legend,
    )


def _term_ranges(selection: Selection) -> BarFrame:
    explanation, picked, bars = selection.explanation, selection.feature, []
    ranges = sorted(explanation.term_ranges(), key=lambda each: each[1] - each[2])
    for term, low, high in ranges[: selection.top_k]:
        label, ends = str(joined(list(term))), f"{number(low)} to {number(high, sign=True)}"
        tip = f"{label}: from {number(low, 6)} to {number(high, 6, sign=True)}"
        faded = picked is not None and picked not in term
        bar = Bar(label, high - low, ends, tip, BLUE, low, faded=faded, feature=term[0])
        bars.append(replace(bar, partner=term[1]) if len(term) == 2 else bar)
    title = "Range of each term"
    if len(bars) < len(ranges):
        title += f" (widest {len(bars)} of {len(ranges):,})"
    limits = span([0, *(end for bar in bars for end in (bar.start, bar.start + bar.value))], 0.02)
    axis = Axis(f"Contribution to {explanation.output.link_name}", *limits)
    return BarFrame(title, "Least to greatest in the training rows", bars, axis)
