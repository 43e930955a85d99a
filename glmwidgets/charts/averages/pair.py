"""An interaction as a heat map, which fades where there are no rows."""

import numpy as np

from glmwidgets.charts.averages.curve import position_axis
from glmwidgets.charts.frames import Axis, Layer, PlotFrame, TableFrame
from glmwidgets.charts.text import cell, condition, number
from glmwidgets.data.dates import inward
from glmwidgets.data.table import Array
from glmwidgets.explanation.averages.comparisons import level_name
from glmwidgets.explanation.averages.overview import curve_values
from glmwidgets.explanation.averages.pairs import side
from glmwidgets.explanation.features import Feature
from glmwidgets.manager import Selection

# From the most negative effect to the most positive: orange, through grey, to blue.
_COLORS = [
    "#dd6a08", "#ee8a2a", "#e3a466", "#d0b599", "#b9bec4", "#97b3cf", "#68a0d6", "#2f7fd1", "#1464bd",
]  # fmt: skip
_EMPTY_OPACITY = 0.2
_ROUNDING = 1e-9  # of the row's link total


def _side(feature: Feature) -> tuple[Axis, list[int], Array]:
    """The axis, the positions in the grid of the values that are drawn, and their cells' edges."""
    values = side(feature)
    shown = values if feature.levels is None else curve_values(feature)
    axis, at = position_axis(feature, shown)
    edges = np.r_[axis.low, (at[1:] + at[:-1]) / 2, axis.high]
    return axis, list(map(values.index, shown)), edges


def _message(selection: Selection) -> str:
    """Why there is nothing to draw, if there is not."""
    names = selection.shown_feature, selection.by
    if any(selection.explanation.feature(name).is_free_text for name in names):
        return "Free text belongs to single rows, so its values are not listed."
    sizes = selection.pair["effect"].abs()[selection.pair["rows"] > 0]
    if not sizes.max() > _ROUNDING * abs(selection.local.link):
        link = selection.explanation.output.link_name
        return f"In this model, {names[0]} and {names[1]} add no effect of their own to {link} as a pair."
    return ""


def pair_frame(selection: Selection) -> PlotFrame | TableFrame:
    """The pair's own effect on the link, in each cell of its grid."""
    explanation = selection.explanation
    first, second = map(explanation.feature, (selection.shown_feature, selection.by))
    title = f"{first.name} with {second.name}"
    if message := _message(selection):
        return TableFrame(title, "", message=message)
    (x_axis, across, x), (y_axis, up, y) = _side(first), _side(second)
    table = selection.pair
    effect, rows = (
        table[name].to_numpy().reshape(len(side(first)), -1)[np.ix_(across, up)]
        for name in ("effect", "rows")
    )
    # Empty corners of a product are far larger than any cell with rows, and would bleach those.
    largest, middle = table["effect"].abs()[table["rows"] > 0].max(), len(_COLORS) // 2
    shades = np.round(np.clip(effect / largest, -1, 1) * middle) + middle
    layers = {}
    for shade, color in enumerate(_COLORS):
        for kind, opacity, where in [("empty", _EMPTY_OPACITY, rows == 0), ("cells", 1, rows > 0)]:
            i, j = np.nonzero((shades == shade) & where)
            corners = np.c_[x[i], x[i + 1], x[i + 1], x[i]], np.c_[y[j], y[j], y[j + 1], y[j + 1]]
            layers[f"{kind} {shade}"] = Layer("area", *corners, color, opacity=opacity)
    legend = {
        number(-largest, 2): _COLORS[0],
        "0": _COLORS[middle],
        number(largest, 2, sign=True): _COLORS[-1],
    }
    subtitle = f"in {explanation.output.link_name}"
    if not explanation.info.is_linear:
        subtitle += ", for this row"
    if not rows.all():
        subtitle += " · faint: no rows"
    return PlotFrame(title, subtitle, x_axis, y_axis, layers, legend=legend)


def pair_sentence(selection: Selection) -> str:
    """Where, among the cells that have rows, the pair adds most and least."""
    if _message(selection):
        return ""
    explanation, table = selection.explanation, selection.pair
    features = [explanation.feature(name) for name in (selection.shown_feature, selection.by)]
    effects = table["effect"][table["rows"] > 0]

    def described(at: int) -> str:
        conditions = []
        for feature, column in zip(features, ("first", "second"), strict=True):
            value = inward(table[column].tolist()[at])
            text = cell(value) if feature.part is None else level_name(feature, value)
            conditions.append(condition(feature.name, text))
        return f"{number(effects[at], sign=True)} at {' and '.join(conditions)}"

    return (
        f"Beyond what each does alone, the pair's part of the model's {explanation.output.link_name} "
        f"runs from {described(effects.idxmin())} to {described(effects.idxmax())}."
    )
