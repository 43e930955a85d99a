"""What the model learned: importance and coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.charts.frames import (
    BLUE,
    GREY,
    Axis,
    Bar,
    BarFrame,
    TableFrame,
    round_up,
    sign_color,
    span,
)
from glmwidgets.charts.limits import all_separated, separated_frame
from glmwidgets.charts.text import capital, number, percent, plain_relation, ratio
from glmwidgets.data.table import Array
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.knots import knot_rows
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.design import joined
from glmwidgets.manager import Selection

MAX_LEVELS = 24
# A coefficient is a rounding error below these shares of the largest one, and of the baseline.
_ROUNDING, _BASELINE_ROUNDING = 1e-12, 1e-14
_LISTED_THRESHOLDS = 4
_LEAST_RATIO_GAP = 1e-4  # a ratio nearer to 1 is a row of nines or zeros, and is left to the tip


def importance_frame(selection: Selection) -> BarFrame | TableFrame:
    """Each term's share of the variance of the contributions."""
    ranking, k, picked = selection.ranking, selection.top_k, selection.feature
    if ranking.is_separated:
        return separated_frame("Importance", "any importance")
    bars = []
    for term, share in zip(ranking.terms[:k], ranking.shares[:k], strict=True):
        label, faded = str(joined(list(term))), picked is not None and picked not in term
        tip = f"{label}: {share:.4%} of the variance"
        bar = Bar(label, share, percent(share), tip, BLUE, faded=faded, feature=term[0])
        bars.append(replace(bar, partner=term[1]) if len(term) == 2 else bar)
    if rest := len(ranking.terms) - len(bars):
        share = float(ranking.shares[k:].sum())
        label = counted(rest, "other")
        bars.append(Bar(label, share, percent(share), f"{label}: {share:.4%} together", GREY))

    name = {"Data": "", "Train": "training ", "Test": "test "}[
        selection.explanation.split_name(selection.use_test)
    ]
    subtitle = f"Over {counted(ranking.rows, f'{name}row')}"
    if ranking.rows < ranking.planned:
        subtitle, bars = (
            f"Working: {ranking.rows:,} of {ranking.planned:,} sampled rows",
            bars if ranking.rows > 4 else [],
        )
    elif selection.explanation.output.separation is not None:
        subtitle += ", without the separated ones" if ranking.rows < selection.n_rows else ""
    elif ranking.rows < selection.n_rows:
        subtitle = f"Over a sample of {counted(ranking.rows, f'{name}row')}"
    high = min(1, round_up(max([bar.value for bar in bars], default=0)))
    axis = Axis("Share of variance", 0, high, format="~%")
    return BarFrame("Importance", subtitle, bars, axis)


def comparable_unit(explanation: Explanation) -> str:
    """The unit of coefficients that are not on the original scale."""
    return "range" if explanation.info.scale == "minmax" else "SD"


def class_coefficients(explanation: Explanation, original_scale: bool) -> pd.DataFrame:
    """The coefficients of the explained class, without the intercept."""
    table = explanation.labelled_coefficients(original_scale)
    mine = table["class"] == explanation.target_class if "class" in table else True
    return table[(table["features"].map(len) > 0) & mine]


def numeric_rows(explanation: Explanation, table: pd.DataFrame) -> Array:
    """Which coefficients belong to numeric features; all of them, if none does."""
    levels = explanation.info.levels
    numeric = np.array([any(levels(n) is None for n in names) for names in table["features"]], bool)
    return numeric if numeric.any() else ~numeric


def free_text_rows(explanation: Explanation, table: pd.DataFrame, words: bool = True) -> Array:
    """Which coefficients are named after free text or, with ``words``, after pieces of it."""
    table_of_rows = explanation.train.preview.table
    texts = {
        name
        for name in explanation.features
        if not table_of_rows.is_numeric(name) and explanation.feature(name).is_free_text
    }
    texts = {name for name in texts if words or not explanation.feature(name).is_text}
    return np.array([not texts.isdisjoint(names) for names in table["features"]], bool)


def reference_frame(explanation: Explanation, title: str) -> TableFrame | None:
    """The message for the class that the others are measured against, if that is explained."""
    output = explanation.output
    if not (output.coefficients_by_class and output.position == 0):
        return None
    message = f"{output.label} is the reference class, so it has no coefficients. Pick another."
    return TableFrame(title, "", message=message)


def coefficients_or_message(
    selection: Selection, numeric_only: bool = False, hide_words: bool = False
) -> BarFrame | TableFrame:
    """`coefficient_frame`, or why it would have no bars."""
    if all_separated(selection.explanation):
        return separated_frame("Coefficients", "any coefficient")
    reference = reference_frame(selection.explanation, "Coefficients")
    return reference or coefficient_frame(selection, numeric_only, hide_words)


def _without_noise(table: pd.DataFrame, lengths: pd.DataFrame, baseline: float) -> pd.DataFrame:
    """The table with zero for each number that, on the comparable scale, is a rounding error."""
    noise = np.fmax(_ROUNDING * lengths["estimate"].abs().max(), _BASELINE_ROUNDING * abs(baseline))
    columns = ["estimate", "conf_low", "conf_high"]
    return table.assign(
        **{name: np.where(lengths[name].abs() <= noise, 0.0, table[name]) for name in columns}
    )


def coefficient_frame(
    selection: Selection, numeric_only: bool = False, hide_words: bool = False
) -> BarFrame:
    """The largest coefficients, or those of the picked feature if it has several.

    Bars are always on the comparable scale; the numbers beside them follow the scale flag.
    """
    explanation, picked = selection.explanation, selection.feature
    lengths = class_coefficients(explanation, False)
    numbers = class_coefficients(explanation, selection.original_scale)
    numbers = _without_noise(numbers, lengths, explanation.baseline())
    lengths = _without_noise(lengths, lengths, explanation.baseline())
    own = np.array([picked in features for features in lengths["features"]], bool)
    own &= ~knot_rows(explanation, lengths)
    is_separated = (lengths["note"] == "separated").to_numpy()
    size = np.where(is_separated, -1, lengths["estimate"].abs().fillna(0))
    is_reference = (lengths["note"] == "reference").to_numpy()
    focused, curves_left_out = own.sum() > 1, False
    if focused:
        rows = np.flatnonzero(own)
        order = np.argsort(-np.where(is_reference, np.inf, size)[rows], kind="stable")
        total, rows = len(rows), rows[order[:MAX_LEVELS]]
        rows = rows if explanation.feature(picked).is_text else np.sort(rows)
        largest = len(rows)
    else:
        wanted = ~is_reference & ~free_text_rows(explanation, lengths, hide_words)
        if numeric_only:
            wanted &= numeric_rows(explanation, lengths)
        readable = wanted & ~lengths["in_curve"].to_numpy()
        curves_left_out = readable.any() and readable.sum() < wanted.sum()
        wanted = readable if curves_left_out else wanted
        ranked = np.flatnonzero(wanted)[np.argsort(-size[wanted], kind="stable")]
        total, rows = len(ranked), ranked[: selection.top_k]
        largest = len(rows)
        rows = np.r_[rows, np.setdiff1d(np.flatnonzero(own), rows)]
        rows = rows[np.argsort(is_separated[rows], kind="stable")]

    output, ratio_name = explanation.output, explanation.output.ratio_name
    bars = [
        _coefficient_bar(
            length, shown, output, focused, not focused and picked is not None and not mine
        )
        for length, shown, mine in zip(
            lengths.iloc[rows].to_dict("records"),
            numbers.iloc[rows].to_dict("records"),
            own[rows],
            strict=True,
        )
    ]
    unit = comparable_unit(explanation)
    quantity = output.link_name
    if output.coefficients_by_class:
        quantity = f"log-odds of {output.label} against {(explanation.classes or [])[0]}"
    # Bins are levels too: they have no unit, so both scales give the same numbers.
    has_unit = lengths["per_unit"].iloc[rows].any() or not np.allclose(
        lengths["estimate"].iloc[rows], numbers["estimate"].iloc[rows], atol=0, equal_nan=True
    )
    has_levels = focused and explanation.feature(picked).levels is not None
    levels_only = focused and (
        (has_levels and not explanation.feature(picked).is_text) or not has_unit
    )
    parts = (
        [] if levels_only else [_per_unit(selection) if selection.original_scale else f"Per {unit}"]
    )
    parts += [f"× {ratio_name}"] if any("×" in bar.side for bar in bars) else []
    parts += ["curves left out"] if curves_left_out else []
    parts += [f"{output.confidence} intervals"] if any(bar.interval for bar in bars) else []
    if output.is_ordered and not focused:
        parts.append(_thresholds_text(explanation, selection.original_scale))
    title = f"Coefficients of {picked}" if focused else "Coefficients"
    title += f" (largest {largest} of {total:,})" if len(rows) < total else ""
    ends = [0, *(end for bar in bars for end in (bar.value, *(bar.interval or ())))]
    axis = Axis(
        capital(quantity, output.target) + ("" if levels_only else f", per {unit}"),
        *span(ends, 0.02),
    )
    return BarFrame(title, " · ".join(parts), bars, axis)


def _thresholds_text(explanation: Explanation, original_scale: bool) -> str:
    """The scores at which an ordinal model passes from each class to the next."""
    table = explanation.labelled_coefficients(original_scale)
    values = list(map(number, table["estimate"][table["features"].map(len) == 0]))
    if len(values) > _LISTED_THRESHOLDS:
        return f"{len(values)} thresholds, {values[0]} to {values[-1]}"
    return f"thresholds {', '.join(values)}"


def _coefficient_bar(length: Any, shown: Any, output: Output, focused: bool, faded: bool) -> Bar:
    estimate, note, ratio_name = shown["estimate"], shown["note"], output.ratio_name
    side, tip = (
        number(estimate, 2 if abs(estimate) < 0.01 else 3),
        f"{shown['label']}: {number(estimate, 6)}",
    )
    if ratio_name and not shown["in_curve"]:
        if not 0 < abs(estimate) < _LEAST_RATIO_GAP:
            side += f" ×{ratio(shown['ratio'])}"
        tip += f", {ratio_name} {number(shown['ratio'], 6 if abs(estimate) >= _LEAST_RATIO_GAP else 10)}"
    interval = None
    if np.isfinite(length["conf_low"]):
        interval = length["conf_low"], length["conf_high"]
        tip += (
            f"\n{output.confidence} interval {number(shown['conf_low'], 6)} to {number(shown['conf_high'], 6)}, "
            f"p = {number(shown['p_value'])}"
        )
    value = length["estimate"]
    if note in ("reference", "aliased", "separated"):
        side = NO_ESTIMATE if note == "separated" else note
        tip, value = f"{shown['label']}: {side}", 0.0
    elif note:
        tip += f"\n{note}"
    label = str(shown["name"] if focused and len(shown["features"]) == 1 else shown["label"])
    return Bar(
        plain_relation(label),
        value,
        side,
        tip,
        sign_color(value),
        interval=interval,
        faded=faded,
        feature=shown["features"][0],
    )


def _per_unit(selection: Selection) -> str:
    has_dates = not selection.explanation.train.preview.table.zones.keys().isdisjoint(
        selection.explanation.features
    )
    return "Numbers per unit, dates per day" if has_dates else "Numbers per unit"
