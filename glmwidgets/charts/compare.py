"""Frames that set models side by side. Predictions meet only on the response scale."""

from dataclasses import replace

import numpy as np

from glmwidgets.charts.diagnose import level_axis
from glmwidgets.charts.frames import PALETTE, Axis, BarFrame, Layer, PlotFrame, TableFrame, span
from glmwidgets.charts.row import contribution_frame, predicted
from glmwidgets.charts.text import capital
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
    first = [*table.columns.intersection(["target", "rank"]), *ranked_by]
    rest = [
        name for name in table if name not in first and not name.endswith(("F1", "Brier", "MAE"))
    ]
    return TableFrame("Leaderboard", subtitle, table[first + rest].reset_index())


def importances_frame(selection: Selection) -> TableFrame:
    """Each model's shares of its own variance."""
    table = importances(selection, wait=False)[: selection.top_k].rename(index=str)
    subtitle = "Each model's share of its own variance"
    if any(not each.adapter.is_linear for each in selection.models.values()):
        subtitle += "; sampled for trees"
    return TableFrame("Importance", subtitle, table.reset_index(allow_duplicates=True), shares=True)


def curves_frame(selection: Selection) -> PlotFrame:
    """The row's prediction under each model, as the shown feature changes."""
    name, output = selection.shown_feature, selection.explanation.output
    curves = dict(list(effects(selection).groupby("model", sort=False)))
    drawn = shown_models(list(curves), selection.model, len(_COLORS))
    levels = None if name is None else selection.explanation.feature(name).levels
    shown = (levels or [])[:_MAX_LEVELS]
    layers, legend = {}, {}
    for at, (model, color) in enumerate(zip(drawn, _COLORS, strict=False)):
        curve = curves[model]
        own = curve[curve["own"]]
        predictions = [predicted(selection.explanation, value) for value in own["prediction"]]
        legend[" ".join([model, *predictions])] = color
        if levels is None:
            layers[f"curve {at}"] = Layer("line", curve["value"], curve["prediction"], color, 2.2)
            layers[f"row {at}"] = Layer("dots", own["value"], own["prediction"], color, 70)
        else:
            curve = curve[[value in shown for value in curve["value"]]]
            sideways = 0.5 * ((at + 0.5) / len(drawn) - 0.5)
            x = np.array([shown.index(value) for value in curve["value"]]) + sideways
            layers[f"row {at}"] = Layer("dots", x, curve["prediction"], color, 70)
    xs, ys = (
        np.concatenate(
            [[], *(np.asarray(getattr(layer, side), float) for layer in layers.values())]
        )
        for side in "xy"
    )
    x_axis = Axis(str(name), *span(xs, 0)) if levels is None else level_axis(str(name), list(shown))
    notes = []
    if unlike := len(selection.models) - len(curves):
        notes.append(f"{unlike} left out: another target, row or feature")
    if len(drawn) < len(curves):
        notes.append(f"{len(drawn)} of {len(curves)} drawn; pick a model to see it")
    if len(shown) < len(levels or []):
        notes.append(f"first {len(shown)} of {len(levels or []):,} levels")
    subtitle = " · ".join(notes)
    title = capital(
        output.response_name if output.adapter.classes else f"predicted {output.response_name}",
        output.target,
    )
    return PlotFrame(
        f"This row as {name} changes",
        subtitle,
        x_axis,
        Axis(title, *span(ys)),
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
        title=f"{name}: {predicted(other.explanation, other.local.prediction)}",
    )
