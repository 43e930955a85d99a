"""Frames that set models side by side. Predictions meet only on the response scale."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glmwidgets.charts.diagnose import level_axis
from glmwidgets.charts.effect import value_axis
from glmwidgets.charts.frames import (
    PALETTE,
    Axis,
    BarFrame,
    Layer,
    PlotFrame,
    TableFrame,
    span,
    within_unit,
)
from glmwidgets.charts.limits import all_separated, limit_text, limits, separated_frame
from glmwidgets.charts.row import contribution_frame, predicted, row_prediction
from glmwidgets.charts.text import capital
from glmwidgets.data.dates import inward
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.manager import Selection
from glmwidgets.manager.comparison import (
    effects,
    importances,
    leaderboard,
    shown_models,
    under_model,
)

_COLORS = [*PALETTE, "#8c5a3c", "#4cb8e8", "#6f7a86", "#5d9c2f"]
_MAX_LEVELS = 24
_LOSS_WORDS = {"MSE": "MSE", "LogLoss": "log loss", "Deviance": "mean deviance"}


def leaderboard_frame(selection: Selection) -> TableFrame:
    """Every model's accuracy, with the loss that ranks them first."""
    table = leaderboard(selection.models, selection.target_class)
    ranked_by = list(dict.fromkeys(table.attrs["ranked_by"]))
    if len(table) == 1:
        subtitle = "Add a model, or keep one from Tune, to compare"
    elif not ranked_by:
        subtitle = "Pass y to score the models"
    else:
        losses = [
            f"{split.lower()} {_LOSS_WORDS[loss]}" for split, loss in map(str.split, ranked_by)
        ]
        order = " or ".join(loss.removeprefix("data ") for loss in losses)
        subtitle = " · ".join([f"Best first, by {order}", *table.attrs["notes"]])
    first = list(table.columns.intersection(["target", "rank"]))
    scores = [
        name for name in table if name not in first and not name.endswith(("F1", "Brier", "MAE"))
    ]
    shown = table[first + _in_pairs(scores, ranked_by)].reset_index()
    marked = list(table.index).index(selection.model) if len(table) > 1 else None
    return TableFrame("Leaderboard", subtitle, shown, marked=marked)


def _in_pairs(columns: list[str], ranked_by: list[str]) -> list[str]:
    """Each metric's splits side by side. The metric and the split that rank come first."""
    names = [name.split(" ", 1) for name in dict.fromkeys([*ranked_by, *columns])]
    splits, metrics = [split for split, _ in names], [metric for _, metric in names]
    names.sort(key=lambda name: (metrics.index(name[1]), splits.index(name[0])))
    return [" ".join(name) for name in names]


def importances_frame(selection: Selection) -> TableFrame:
    """Each model's shares of its own variance."""
    table = importances(selection, wait=False)
    separated = table.attrs["separated"]
    if len(separated) == len(selection.models):
        return separated_frame("Importance", "any importance")
    table = table[: selection.top_k].rename(index=str)
    subtitle = "Each model's share of its own variance"
    if any(not each.info.is_linear for each in selection.models.values()):
        subtitle += "; sampled for trees"
    if separated:
        subtitle += f" · {', '.join(separated)}: {NO_ESTIMATE}, as every row is separated"
    return TableFrame("Importance", subtitle, table.reset_index(allow_duplicates=True), shares=True)


def curves_frame(selection: Selection) -> PlotFrame | TableFrame:
    """The row's prediction under each model, as the shown feature changes."""
    name, output = selection.shown_feature, selection.explanation.output
    curves = dict(list(effects(selection).groupby("model", sort=False)))
    heading = f"This row as {name} changes"
    blank = {model for model in curves if all_separated(selection.models[model])}
    if curves and len(blank) == len(curves):
        return separated_frame(heading, "this effect")
    drawn = shown_models(list(curves), selection.model, len(_COLORS))
    levels = None if name is None else selection.explanation.feature(name).levels
    if name is not None and selection.explanation.feature(name).is_text:
        levels = [selection.row.value(name)]
    shown = (levels or [])[:_MAX_LEVELS]
    layers, legend = {}, {}
    for at, (model, color) in enumerate(zip(drawn, _COLORS, strict=False)):
        curve = curves[model]
        curve["value"] = pd.Series(list(map(inward, curve["value"])), curve.index, object)
        values, separated = curve["prediction"].to_numpy(), curve["separated"].to_numpy()
        predictions = [
            limit_text(values[own])
            if separated[own]
            else predicted(selection.explanation, values[own])
            for own in np.flatnonzero(curve["own"])
        ]
        bounds = limits(selection.explanation, values, separated)
        curve = curve.assign(prediction=np.where(separated, np.nan, values), bound=bounds)
        own = curve[curve["own"]]
        legend[" ".join([model, *predictions])] = color
        if levels is None:
            layers[f"curve {at}"] = Layer("line", curve["value"], curve["prediction"], color, 2.2)
            layers[f"row {at}"] = Layer(
                "dots", own["value"], np.fmax(own["prediction"], own["bound"]), color, 70
            )
        else:
            curve = curve[[value in shown for value in curve["value"]]]
            sideways = 0.5 * ((at + 0.5) / len(drawn) - 0.5)
            x = np.array([shown.index(value) for value in curve["value"]]) + sideways
            layers[f"row {at}"] = Layer("dots", x, curve["prediction"], color, 70)
            layers[f"limit {at}"] = Layer("dots", x, curve["bound"], color, 70, opacity=0.3)
    xs, ys = (
        np.concatenate(
            [[], *(np.asarray(getattr(layer, side), float) for layer in layers.values())]
        )
        for side in "xy"
    )
    if name is not None and levels is None:
        x_axis = value_axis(selection.explanation.feature(name), *span(xs, 0))
    else:
        x_axis = level_axis(str(name), list(shown))
    notes = []
    if unlike := len(selection.models) - len(curves):
        notes.append(f"{unlike} left out: another target, row or feature")
    if len(drawn) < len(curves):
        notes.append(f"{len(drawn)} of {len(curves)} drawn; pick a model to see it")
    if len(shown) < len(levels or []):
        notes.append(f"first {len(shown)} of {len(levels or []):,} levels")
    if any(curves[model]["separated"].any() for model in drawn):
        notes.append(f"{'blank' if levels is None else 'faint or blank'}: {NO_ESTIMATE}")
    subtitle = " · ".join(notes)
    ends = within_unit(span(ys), ys) if selection.explanation.classes else span(ys)
    title = capital(
        output.response_name if output.classes else f"predicted {output.response_name}",
        output.target,
    )
    return PlotFrame(
        heading,
        subtitle,
        x_axis,
        Axis(title, *ends),
        layers,
        legend=legend,
    )


def model_row_frame(selection: Selection, name: str) -> BarFrame | TableFrame:
    """One model's contributions for the row, on an axis of its own."""
    other = under_model(selection, name)
    if other is None:
        return TableFrame(name, "It lacks this row, or predicts something else")
    return replace(
        contribution_frame(other),
        title=f"{name}: {row_prediction(other.explanation, other.local)}",
    )
