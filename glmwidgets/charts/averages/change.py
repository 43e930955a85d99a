"""What the edits do to everyone; and one row's contributions as factors."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from glmwidgets.charts.averages import words
from glmwidgets.charts.averages.forest import ratio_axis
from glmwidgets.charts.frames import GREY, Axis, Bar, BarFrame, TableFrame, round_up, sign_color
from glmwidgets.charts.limits import all_separated, separated_frame
from glmwidgets.charts.row import contribution_frame, row_prediction
from glmwidgets.charts.text import cell, number, ratio
from glmwidgets.errors import counted
from glmwidgets.explanation.averages.overview import SPREAD
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.fitting.design import joined
from glmwidgets.manager import Selection

_TITLE = "Mean change in contributions"
_LEAST_SLOTS = 4


def change_table(selection: Selection) -> pd.DataFrame:
    """The contrast from the rows as they are to the edited rows, with both averages."""
    change = selection.change
    return change.contrast.assign(before=change.before, after=change.after)


def change_frame(selection: Selection) -> BarFrame | TableFrame:
    """How far the edits move each term's contribution, on average."""
    if all_separated(selection.explanation):
        return separated_frame(_TITLE, "any contribution")
    change, output = selection.change, selection.explanation.output
    moved = change.contributions
    sizes = np.nan_to_num(np.abs(moved), nan=np.inf)
    is_edited = np.array([not change.edits.keys().isdisjoint(term) for term in change.terms], bool)
    # A linear model's other terms stay as they are; SHAP shares a change among all of them.
    wanted = is_edited if selection.explanation.info.is_linear else is_edited | (sizes > 0)
    order = np.flatnonzero(wanted)[np.argsort(-sizes[wanted], kind="stable")]
    bars = []
    for at in order[: selection.top_k]:
        term = change.terms[at]
        side = ", ".join(cell(change.edits[name]) for name in term if name in change.edits)
        bar = _bar(str(joined(list(term))), moved[at], f"→ {side}" if side else "")
        bars.append(replace(bar, feature=term[0], partner=term[1] if len(term) == 2 else None))
    if len(rest := order[selection.top_k :]):
        bars.append(replace(_bar(counted(len(rest), "other"), moved[rest].sum(), ""), color=GREY))
    subtitle = f"Over {words.over_rows(selection)}"
    if change.contribution_rows < change.contrast.attrs["rows"]:
        subtitle = f"Bars over a sample of {counted(change.contribution_rows, 'row')}"
    high = round_up(max([_typical_change(selection), *(abs(bar.value) for bar in bars)]))
    axis = Axis(f"Mean change in {output.link_name}", -high, high)
    return BarFrame(_TITLE, subtitle, bars, axis, _LEAST_SLOTS)


def _typical_change(selection: Selection) -> float:
    """Room for most values of the edited columns, so that the axis seldom moves in a drag."""
    ranking, edited = selection.ranking, selection.change.edits.keys()
    share = ranking.shares[[not edited.isdisjoint(term) for term in ranking.terms]].max(initial=0)
    return 2 * math.sqrt(ranking.total_variance * share)


def _bar(label: str, size: float, side: str) -> Bar:
    if math.isnan(size):
        return Bar(label, 0, side, f"{label}: {NO_ESTIMATE}", GREY, text=NO_ESTIMATE)
    tip = f"{label}: {number(size, 6, sign=True)} on average"
    return Bar(label, float(size), side, tip, sign_color(size), text=number(size, sign=True))


def change_sentence(selection: Selection) -> str:
    """The average before and after, with the interval of the change and the rows' own spread."""
    explanation, change = selection.explanation, selection.change
    subject = f"The average {words.quantity(explanation)}"
    before, after = (words.average_text(explanation, v) for v in (change.before, change.after))
    if not change.edits:
        return f"{subject} is {before}. Change a value to give it to every row."
    row = change.contrast.iloc[0]
    if math.isnan(row["estimate"]):
        return f"{subject} is {before}. With these values: {words.note_text(row)}."
    low, high = (number(words.change_scale(explanation) * end, sign=True) for end in change.spread)
    text = f"{subject} goes from {before} to {after} ({words.change_text(explanation, row)})."
    spread = f"between {low} and {high}{' points' if explanation.classes else ''}"
    text += f" The middle {SPREAD[1] - SPREAD[0]:.0%} of rows change by {spread}."
    if change.contrast.attrs["rows"] < selection.n_rows:
        text += f" Over {words.over_rows(selection)}."
    return text


# Factors


def multiplies(selection: Selection) -> bool:
    """Whether contributions multiply the prediction, as they do under a log link."""
    output = selection.explanation.output
    return selection.explanation.info.family.link_name == "log" and not output.is_flipped


def _factor(log: float) -> float:
    return math.exp(min(log, 700))


def factors_table(selection: Selection) -> pd.DataFrame:
    """The row's contributions, each with what it multiplies the baseline by."""
    table = selection.local.table
    return table.assign(factor=table["effect"].map(_factor))


def factors_frame(selection: Selection) -> BarFrame | TableFrame:
    """The row's contributions on a logarithmic axis of factors."""
    frame = contribution_frame(selection)
    if isinstance(frame, TableFrame):
        return frame
    bars = []
    for bar in frame.bars:
        if bar.text != NO_ESTIMATE:
            tip = f"{bar.tip}; a factor of {number(_factor(bar.value), 6)}"
            bars.append(replace(bar, text=f"×{ratio(_factor(bar.value))}", tip=tip))
        else:
            bars.append(bar)
    axis = ratio_axis("Factor", [frame.axis.low, frame.axis.high])
    return replace(frame, subtitle=factors_sentence(selection), bars=bars, axis=axis)


def factors_sentence(selection: Selection) -> str:
    """The baseline, times all the factors, is the prediction."""
    local, prediction = selection.local, row_prediction(selection.explanation, selection.local)
    if not local.finite.all():
        return f"A factor has {NO_ESTIMATE}; the model predicts {prediction}"
    together = ratio(_factor(local.link - local.baseline))
    return f"Baseline {number(_factor(local.baseline), 4)} × {together} (all the factors) = {prediction}"
