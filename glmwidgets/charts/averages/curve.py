"""The average prediction as one feature changes, for everyone or by a second column."""

from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.charts.averages import words
from glmwidgets.charts.effect import value_axis
from glmwidgets.charts.frames import (
    GREY,
    ORANGE,
    PALETTE,
    Axis,
    Layer,
    PlotFrame,
    TableFrame,
    outline,
    span,
    within_unit,
)
from glmwidgets.charts.limits import all_separated, separated_frame
from glmwidgets.charts.text import capital, cell, condition
from glmwidgets.data.table import Array
from glmwidgets.explanation.averages import overview
from glmwidgets.explanation.averages.comparisons import compared_levels, level_name
from glmwidgets.explanation.averages.estimates import SEPARATED
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.manager import Selection

_DODGE = 0.5  # the share of a level's width over which its groups are spread
_NUMBERS = ["prediction", "conf_low", "conf_high"]


def curve_table(selection: Selection) -> pd.DataFrame:
    """The average predictions that are drawn."""
    s = selection
    return overview.curve(s.explanation, s.use_test, s.shown_feature, s.shown_by)


def curve_targets(selection: Selection) -> list[Any]:
    """The what-if value that each of the frame's targets stands for."""
    feature = selection.explanation.feature(selection.shown_feature)
    return feature.grid if compared_levels(feature) is None else overview.curve_values(feature)


def _groups(selection: Selection, count: int) -> tuple[list[str], Array]:
    """The groups' names, and their predictions and intervals: 3 by groups by ``count`` values.

    Of many groups, the largest. A separated average is only a limit, and is left blank.
    """
    table = curve_table(selection)
    is_limit = table.get("note", pd.Series("", table.index)) == SEPARATED
    numbers = table[_NUMBERS].mask(is_limit, axis=0).to_numpy().reshape(count, -1, len(_NUMBERS)).T
    if selection.shown_by is None:
        return [""], numbers
    sizes = overview.group_sizes(selection.explanation, selection.use_test, selection.shown_by)
    largest = np.sort(np.argsort(-sizes, kind="stable")[: len(PALETTE)])
    return [cell(label) for label in table.iloc[largest, 1].tolist()], numbers[:, largest]


def position_axis(feature: Feature, values: list[Any]) -> tuple[Axis, Array]:
    """An axis for some of a feature's values, and where each is along it."""
    if compared_levels(feature) is None:
        x = np.array(values, float)
        margin = 0.02 * (x[-1] - x[0]) or max(0.5, 1e-6 * abs(x[0]))
        return value_axis(feature, x[0] - margin, x[-1] + margin), x
    title = str(feature.name)
    if len(values) < len(feature.levels or []):
        title += f" (the {len(values)} commonest)"
    ticks = {float(at): level_name(feature, value) for at, value in enumerate(values)}
    return Axis(title, -0.5, len(values) - 0.5, ticks), np.array(list(ticks))


def _group_layers(at: int, x: Array, numbers: Array, is_discrete: bool) -> dict[str, Layer]:
    (y, low, high), color = numbers, PALETTE[at]
    known = np.isfinite(low)
    if is_discrete:
        return {
            f"ends {at}": Layer("line", np.c_[x, x][known], np.c_[low, high][known], color, 2),
            f"means {at}": Layer("dots", x, y, color, 45),
        }
    around = np.r_[x[known], x[known][::-1]], np.r_[low[known], high[known][::-1]]
    return {
        f"band {at}": Layer("area", *around, color, opacity=0.18),
        f"mean {at}": Layer("line", x, y, color, 2.5),
    }


def curve_frame(selection: Selection, with_singles: bool = True) -> PlotFrame | TableFrame:
    """The average curve with its band, over a few rows' own curves; or one for each group."""
    explanation, name, by = selection.explanation, selection.shown_feature, selection.shown_by
    feature, title = explanation.feature(name), f"Average effect of {name}"
    if all_separated(explanation):
        return separated_frame(title, "this effect")
    if any(explanation.feature(each).is_free_text for each in (name, by) if each is not None):
        return TableFrame(
            title, "", message="Free text belongs to single rows, so it is not averaged."
        )
    values, is_discrete = overview.curve_values(feature), compared_levels(feature) is not None
    (x_axis, x), (names, numbers) = position_axis(feature, values), _groups(selection, len(values))
    parts, layers = [f"Over {words.over_rows(selection)}"], {}
    if (groups := len(curve_table(selection)) // len(values)) > len(names):
        parts.append(f"the {len(names)} largest of {groups} groups")
    drawn = numbers.ravel()
    if not is_discrete:
        edges, heights = feature.distribution
        shape = outline(
            np.clip(edges, x_axis.low, x_axis.high), 0.1 * heights / (heights.max() or 1)
        )
        layers["data"] = Layer("area", *shape, GREY, opacity=0.35, floor=True)
        if by is None and with_singles:
            singles = overview.single_curves(explanation, selection.use_test, name)
            layers["singles"] = Layer("line", np.tile(x, (len(singles), 1)), singles, GREY, 1, 0.45)
            parts.append("a few in grey")
            drawn = np.r_[drawn, singles.ravel()]
    for at in range(len(names)):
        shift = _DODGE * ((at + 0.5) / len(names) - 0.5) if is_discrete else 0
        layers |= _group_layers(at, x + shift, numbers[:, at], is_discrete)
    edit = _edited_position(selection, values)
    layers["edit"] = Layer(
        "line", edit * 2, [0, 1] if edit else [], ORANGE, 1.5, dashed=True, floor=True
    )

    if np.isnan(numbers[0]).any():
        parts.append(f"blank: {NO_ESTIMATE}")
    elif np.isfinite(numbers[1]).any():
        parts.append(f"{explanation.output.confidence} interval")
    low, high = span(drawn, 0.04)
    low -= 0.1 * (high - low)  # room for the distribution
    if explanation.classes:
        low, high = within_unit((low, high), drawn)
    elif np.nanmin(drawn, initial=0) >= 0:
        low = max(low, 0)
    y_axis = Axis(capital(words.quantity(explanation), explanation.output.target), low, high)
    targets = curve_targets(selection)
    return PlotFrame(
        title if by is None else f"{title} by {by}",
        " · ".join(parts),
        x_axis,
        y_axis,
        layers,
        x.tolist() if is_discrete else targets,
        [f"Set every row's {name} to {cell(value, 6)}" for value in targets],
        {} if by is None else dict(zip(names, PALETTE, strict=False)),
    )


def _edited_position(selection: Selection, values: list[Any]) -> list[float]:
    """Where the shown feature's edit is along the axis, if it has one there."""
    name, edits = selection.shown_feature, selection.active_edits
    if name not in edits:
        return []
    if compared_levels(selection.explanation.feature(name)) is None:
        return [] if edits[name] is None else [float(edits[name])]
    return [float(values.index(edits[name]))] if edits[name] in values else []


def curve_sentence(selection: Selection) -> str:
    """From one end of the curve to the other; between levels, from the lowest to the highest."""
    explanation, name, by = selection.explanation, selection.shown_feature, selection.shown_by
    if isinstance(curve_frame(selection), TableFrame):
        return ""
    feature = explanation.feature(name)
    values = overview.curve_values(feature)
    names, (means, *_) = _groups(selection, len(values))
    drawn = np.flatnonzero(np.isfinite(means).any(axis=1))
    names, means = [names[at] for at in drawn], means[drawn]
    known = np.flatnonzero(np.isfinite(means).all(axis=0))
    if len(known) == 0 or len(drawn) == 0:
        return f"The average {words.quantity(explanation)} has {NO_ESTIMATE} as {name} changes."
    ends = known[[0, -1]]
    if compared_levels(feature) is None:
        start, end = (cell(values[at]) for at in ends)
    else:
        ends = known[means[:, known].mean(axis=0).argsort(kind="stable")[[0, -1]]]
        start, end = (level_name(feature, values[at]) for at in ends)

    def course(group: int) -> str:
        before, after = (words.average_text(explanation, each) for each in means[group, ends])
        where = "" if by is None else f" where {condition(by, names[group])}"
        return f"from {before} to {after}{where}"

    order = np.argsort(np.abs(means[:, ends[1]] - means[:, ends[0]]), kind="stable")
    courses = ", and ".join(map(course, dict.fromkeys(order[[-1, 0]].tolist())))
    return (
        f"With every row's {name} at {end} instead of {start}, the model's average "
        f"{words.quantity(explanation)} goes {courses}."
    )
