"""Ratios and average effects, each with its interval beside it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.charts.averages import words
from glmwidgets.charts.frames import RATIOS, Axis, Bar, BarFrame, TableFrame, sign_color, span
from glmwidgets.charts.limits import all_separated, separated_frame
from glmwidgets.charts.model import MAX_LEVELS, reference_frame
from glmwidgets.charts.text import (
    capital,
    cell,
    condition,
    level,
    number,
    p_value,
    plain_relation,
    ratio,
)
from glmwidgets.data.table import Name
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.averages import overview
from glmwidgets.explanation.averages.comparisons import (
    SLOPE,
    WITHIN_RANGE,
    compared_levels,
    level_name,
    reference_level,
)
from glmwidgets.explanation.averages.estimates import SEPARATED
from glmwidgets.explanation.averages.tables import MAX_PAIRED_LEVELS
from glmwidgets.explanation.ratios import ratio_table, stepped
from glmwidgets.manager import Selection

_ENDS = ["estimate", "conf_low", "conf_high"]
_FEATURES_PER_BAR = 3  # how many of the most important features are averaged, to fill the bars
_FURTHEST_LOG = 700  # a ratio beyond this is no float


def _shown(selection: Selection, table: pd.DataFrame, sizes: Any) -> tuple[pd.DataFrame, str]:
    """The picked feature's rows if it has several; or else the largest, and the picked one's.

    Also what a title says of any that are left out.
    """
    own = np.array([selection.feature in names for names in table["features"]], bool)
    sizes = np.nan_to_num(np.abs(np.asarray(sizes, float)), nan=-1)
    is_reference = (table.get("note", pd.Series("", table.index)) == "reference").to_numpy()
    if own.sum() > 1:
        wanted, most, sizes = own, MAX_LEVELS, np.where(is_reference, np.inf, sizes)
    else:
        wanted, most = ~is_reference, selection.top_k
    ranked = np.flatnonzero(wanted)[np.argsort(-sizes[wanted], kind="stable")]
    rows = np.r_[ranked[:most], np.setdiff1d(np.flatnonzero(own & (own.sum() == 1)), ranked[:most])]
    if selection.model_order or own.sum() > 1:
        rows = np.sort(rows)
    left_out = f" (largest {most} of {len(ranked):,})" if len(rows) < len(ranked) else ""
    return table.iloc[rows], left_out


def _is_faded(selection: Selection, row: Any) -> bool:
    return selection.feature is not None and selection.feature not in row["features"]


def _subject(selection: Selection, table: pd.DataFrame, sizes: Any) -> Any:
    """The row that a sentence is about: the picked feature's largest, or the largest of all."""
    own = np.array([selection.feature in names for names in table["features"]], bool)
    sizes = np.nan_to_num(np.abs(np.asarray(sizes, float)), nan=-1)
    return table.iloc[int(np.argmax(np.where(own | ~own.any(), sizes, -2)))]


# Ratios


def ratios(selection: Selection) -> pd.DataFrame:
    """The ratios, with what each compares in words."""
    explanation = selection.explanation
    table = ratio_table(explanation)

    def label(row: Any) -> str:
        if math.isnan(row["step"]):
            return plain_relation(str(row["label"]))
        steps = [words.step_text(each) for each in stepped(explanation, row["features"])]
        return f"{row['label']} {', '.join(steps)}"

    return table.assign(label=[label(row) for row in table.to_dict("records")])


def _against(table: pd.DataFrame) -> dict[tuple[Name, ...], str]:
    """For each column that has a reference level, the words that name it."""
    references = table.loc[table["note"] == "reference", ["features", "label"]].to_numpy()
    return {
        names: " vs " + label.removeprefix(str(names[0])).removeprefix(" =").strip()
        for names, label in references
        if len(names) == 1 and label.startswith(f"{names[0]} ")
    }


def _log(value: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.clip(np.log(value), -_FURTHEST_LOG, _FURTHEST_LOG))


def ratio_bar(label: str, size: float, low: float, high: float, **more: Any) -> Bar:
    """One line of a forest plot: a mark on a logarithmic axis, and its interval."""
    side = words.with_interval(size, low, high, ratio)
    exact = words.with_interval(size, low, high, lambda value: number(value, 6))
    interval = None if math.isnan(low) else (_log(low), _log(high))
    color = sign_color(size - 1)
    return Bar(
        label, 0, side, f"{label}: {exact}", color, interval=interval, marker=_log(size), **more
    )


def ratio_axis(title: str, logs: list[float]) -> Axis:
    """A logarithmic axis that holds 1 and these logarithms."""
    low, high = min([0, *logs]), max([0, *logs])
    margin = 0.08 * (high - low) or 0.1
    return Axis(f"{title}, log scale", low - margin, high + margin, format=RATIOS)


def ratios_frame(selection: Selection) -> BarFrame | TableFrame:
    """A forest plot of the odds or rate ratios."""
    explanation, output = selection.explanation, selection.explanation.output
    name = str(output.ratio_name).capitalize()
    if all_separated(explanation):
        return separated_frame(f"{name}s", "any ratio")
    if message := reference_frame(explanation, f"{name}s"):
        return message
    table = ratios(selection)
    shown, left_out = _shown(selection, table, table["ratio"].map(_log))
    bars, has_marks = [], False
    against = {} if (shown["note"] == "reference").any() else _against(table)
    partnered = {(name,) for names in table["features"] if len(names) > 1 for name in names}
    for row in shown.to_dict("records"):
        label, feature = row["label"] + against.get(row["features"], ""), row["features"][0]
        if row["features"] in partnered and not math.isnan(row["ratio"]):
            label, has_marks = f"{label} *", True
        if row["note"] == "reference" or math.isnan(row["ratio"]):
            side, at = words.note_text(row), 0.0 if row["note"] == "reference" else None
            tip = f"{label}: {side}"
            bars.append(Bar(label, 0, side, tip, sign_color(0), marker=at, feature=feature))
        else:
            ends = row["ratio"], row["ratio_low"], row["ratio_high"]
            bars.append(ratio_bar(label, *ends, feature=feature))
    parts = ["Per the step shown"] if shown["step"].notna().any() else []
    products = shown[shown["features"].map(len) > 1]
    if any(stepped(explanation, names) for names in products["features"][products["step"].isna()]):
        parts.append("Products with no step are per unit")
    if has_marks:
        parts.append("* Varies with another feature")
    if output.coefficients_by_class:
        parts.append(f"odds of {output.compared[1]}")
    if any(bar.interval for bar in bars):
        parts.append(f"{output.confidence} intervals")
    logs = [end for bar in bars for end in (bar.marker or 0, *(bar.interval or ()))]
    return BarFrame(f"{name}s{left_out}", " · ".join(parts), bars, ratio_axis(name, logs))


def ratios_sentence(selection: Selection) -> str:
    """The picked or the largest ratio."""
    table, output = ratios(selection), selection.explanation.output
    against, table = _against(table), table[table["note"] != "reference"]
    if table.empty or all_separated(selection.explanation):
        return ""
    row = _subject(selection, table, table["ratio"].map(_log))
    if math.isnan(row["ratio"]):
        return f"For {row['label']}, there is no one {output.ratio_name}: {words.note_text(row)}."
    label = row["label"] + against.get(row["features"], "")
    text = f"For {label}, the model's {output.ratio_name} is {ratio(row['ratio'])}"
    if not math.isnan(row["ratio_low"]):
        low, high = ratio(row["ratio_low"]), ratio(row["ratio_high"])
        text += f" ({output.confidence} interval {low} to {high})"
    own = set(row["features"])
    if partners := [
        n for names in table["features"] if own < set(names) for n in names if n not in own
    ]:
        where = " and ".join(map(str, dict.fromkeys(partners)))
        return f"{text}. That holds only at zero, or the reference level, of {where}."
    if len(own) > 1:
        size = "unit" if math.isnan(row["step"]) else "step"
        return f"{text}. That is what one {size} or level of each adds to the other's ratio, as a factor."
    if output.ratio_name == "odds ratio":
        return f"{text}. That multiplies the odds, and not the probability."
    return f"{text}."


# Average effects


def _without_limits(table: pd.DataFrame) -> pd.DataFrame:
    """A difference from a separated level is only a limit, so it takes no bar, and comes last."""
    if "note" not in table:
        return table
    return table.assign(estimate=table["estimate"].where(table["note"] != SEPARATED))


def _described(explanation: Explanation, name: Name, contrast: str) -> tuple[str, str, float]:
    """An effect's label, the start of its sentence, and the step that it is shown for."""
    feature = explanation.feature(name)
    levels = compared_levels(feature)
    if levels is None and contrast == SLOPE:
        label = f"{name} {words.step_text(feature)}"
        return label, f"With {label}, going by its slope", feature.step
    if levels is None and contrast.startswith(SLOPE):  # which holds for that one step alone
        width = feature.moments[1]
        half = cell(width / 2, 2) + (" days" if feature.is_date else "")
        lead = f"From {half} below each row's {name} to {half} above"
        if WITHIN_RANGE in contrast:
            lead += WITHIN_RANGE
        return f"{name} ±{half}", lead, width
    reference = contrast.rpartition(" - ")[2]  # of a number's few values
    if levels is not None:
        reference = level_name(feature, reference_level(explanation, feature, levels))
    own = condition(name, contrast.removesuffix(f" - {reference}"))
    return f"{own} vs {reference}", f"With {own} instead of {reference}", 1


def _in_steps(selection: Selection) -> pd.DataFrame:
    """The effects of the features that matter most, with a slope times its round step."""
    table = _without_limits(effects(selection))
    described = [
        _described(selection.explanation, name, contrast)
        for name, contrast in zip(table["feature"], table["contrast"], strict=True)
    ]
    labels, leads, steps = ([each[at] for each in described] for at in range(3))
    scaled = {name: table[name] * steps for name in _ENDS}
    features = [(name,) for name in table["feature"]]
    return table.assign(label=labels, lead=leads, features=features, **scaled)


def _averaged_features(selection: Selection) -> tuple[Any, ...]:
    explanation = selection.explanation
    most = _FEATURES_PER_BAR * selection.top_k
    wanted = set(explanation.features)
    if len(wanted) > most:
        ranked = dict.fromkeys(name for term in selection.ranking.terms for name in term)
        wanted = {*list(ranked)[:most], selection.feature}
    chosen = (name for name in explanation.features if name in wanted)
    return tuple(name for name in chosen if not explanation.feature(name).is_free_text)


def effects(selection: Selection) -> pd.DataFrame:
    """The average effects that are drawn, per unit."""
    names = _averaged_features(selection)
    return overview.effects(selection.explanation, selection.use_test, names)


def _difference_frame(
    selection: Selection, shown: pd.DataFrame, title: str, parts: list[str]
) -> BarFrame:
    explanation, bars = selection.explanation, []
    for row in shown.to_dict("records"):
        size, low, high = (words.change_scale(explanation) * row[name] for name in _ENDS)
        tip = f"{row.get('lead', row['label'])}: {words.change_text(explanation, row)}"
        if not math.isnan(row["p_value"]):
            tip += f", p {p_value(row['p_value'])}"
        side = words.with_interval(size, low, high, number)
        if math.isnan(size):
            size, side = 0.0, words.note_text(row)
        bars.append(
            Bar(
                row["label"],
                size,
                side,
                tip,
                sign_color(size),
                interval=None if math.isnan(low) else (low, high),
                faded=_is_faded(selection, row),
                feature=row["features"][0],
            )
        )
    parts = [f"Over {words.over_rows(selection)}", *parts]
    if any(bar.interval for bar in bars):
        parts.append(f"{explanation.output.confidence} intervals")
    name = f"Change in {words.quantity(explanation)}"
    if explanation.classes:
        name = f"Percentage points of {explanation.output.event}"
    ends = [0, *(end for bar in bars for end in (bar.value, *(bar.interval or ())))]
    return BarFrame(title, " · ".join(parts), bars, Axis(name, *span(ends, 0.02)))


def effects_frame(selection: Selection) -> BarFrame:
    """Each feature's average effect on the prediction."""
    table = _in_steps(selection)
    shown, left_out = _shown(selection, table, table["estimate"])
    count, total = len(_averaged_features(selection)), len(selection.explanation.features)
    parts = [f"{count} of {total:,} features"] if count < total else []
    return _difference_frame(selection, shown, f"Average effects{left_out}", parts)


def effects_sentence(selection: Selection) -> str:
    """The picked or the largest average effect."""
    explanation, table = selection.explanation, _in_steps(selection)
    if table.empty:
        return ""
    row = _subject(selection, table, table["estimate"])
    subject = f"{row['lead']}, the model's average {words.quantity(explanation)}"
    if math.isnan(row["estimate"]):
        return f"{subject} changes by an amount that is not known: {words.note_text(row)}."
    size, _, aside = words.change_text(explanation, row).partition("; ")
    return f"{subject} changes by {size}" + (f" ({aside})." if aside else ".")


# Pairs of levels


def has_pairs(selection: Selection) -> bool:
    """Whether the picked feature has more levels than two, and few enough to pair."""
    if selection.feature is None:
        return False
    feature = selection.explanation.feature(selection.feature)
    count = len(compared_levels(feature) or [])
    return 2 < count <= MAX_PAIRED_LEVELS and not feature.is_free_text


def pairs(selection: Selection) -> pd.DataFrame:
    """The picked category's pairwise differences."""
    return overview.pairwise(selection.explanation, selection.use_test, selection.feature)


def pairs_frame(selection: Selection) -> BarFrame:
    """The largest of the pairwise differences."""
    table, most = _without_limits(pairs(selection)), selection.top_k
    labels = [
        f"{level(b)} vs {level(a)}" for a, b in zip(table["first"], table["second"], strict=True)
    ]
    table = table.assign(label=labels, features=[(selection.feature,)] * len(table))
    shown = table.loc[table["estimate"].abs().fillna(-1).nlargest(most).index]
    title = f"Pairs of {selection.feature}"
    if len(table) > most:
        title += f" (largest {most} of {len(table):,})"
    return _difference_frame(
        selection, shown.sort_index() if selection.model_order else shown, title, []
    )


def pairs_sentence(selection: Selection) -> str:
    """The widest gap, and how many pairs differ by more than chance."""
    explanation, table = selection.explanation, _without_limits(pairs(selection))
    row = table.astype(object).loc[table["estimate"].abs().fillna(-1).idxmax()]
    second = condition(selection.feature, level(row["second"]))
    text = (
        f"the average {words.quantity(explanation)} differs most with {second} instead of "
        f"{level(row['first'])} ({words.change_text(explanation, row)})."
    )
    if tests := table["p_value"].count():
        alpha = 1 - explanation.output.options.conf_level
        differing = (table["p_value"] < alpha).sum()
        text += f" Holm's p is below {alpha:.10g} for {differing} of {tests} pairs"
        text += "." if tests == len(table) else " that have a test."
    return capital(text, None)
