"""Frames that set models side by side. Predictions meet only on the response scale."""

from dataclasses import replace

import numpy as np

from glmwidgets.charts.diagnose import level_axis
from glmwidgets.charts.frames import PALETTE, Axis, BarFrame, Layer, PlotFrame, TableFrame, span
from glmwidgets.charts.row import contribution_frame, predicted
from glmwidgets.charts.text import capital
from glmwidgets.manager import Selection
from glmwidgets.manager.comparison import effects, importances, leaderboard, under_model


def leaderboard_frame(selection: Selection) -> TableFrame:
    """Every model's accuracy."""
    table = leaderboard(selection.models)
    table = table.drop(
        columns=[column for column in table if column.endswith(("F1", "Brier", "MAE"))]
    )
    subtitle = (
        "Best first, by MSE or log loss"
        if len(table) > 1
        else "Add a model, or keep one from Tune, to compare"
    )
    return TableFrame("Leaderboard", subtitle, table.reset_index())


def importances_frame(selection: Selection) -> TableFrame:
    """Each model's shares of its own variance."""
    table = importances(selection, wait=False)[: selection.top_k].rename(index=str).reset_index()
    sampled = any(not each.adapter.is_linear for each in selection.models.values())
    subtitle = "Each model's share of its own variance" + "; sampled for trees" * sampled
    return TableFrame("Importance", subtitle, table, shares=True)


def curves_frame(selection: Selection) -> PlotFrame:
    """The row's prediction under each model, as the shown feature changes."""
    name, output = selection.shown_feature, selection.explanation.output
    curves = list(effects(selection).groupby("model", sort=False))[: len(PALETTE)]
    levels = None if name is None else selection.explanation.feature(name).levels
    shown = (levels or [])[:24]
    layers, legend = {}, {}
    for at, (model, curve) in enumerate(curves):
        color, own = PALETTE[at], curve[curve["own"]]
        legend[
            " ".join(
                [str(model), *(predicted(selection.explanation, v) for v in own["prediction"])]
            )
        ] = color
        if levels is None:
            layers[f"curve {at}"] = Layer("line", curve["value"], curve["prediction"], color, 2.2)
            layers[f"row {at}"] = Layer("dots", own["value"], own["prediction"], color, 70)
        else:
            curve = curve[[value in shown for value in curve["value"]]]
            x = np.array([shown.index(value) for value in curve["value"]]) + 0.5 * (
                (at + 0.5) / len(curves) - 0.5
            )
            layers[f"row {at}"] = Layer("dots", x, curve["prediction"], color, 70)
    xs, ys = (
        np.concatenate(
            [[], *(np.asarray(getattr(layer, side), float) for layer in layers.values())]
        )
        for side in "xy"
    )
    x_axis = Axis(str(name), *span(xs, 0)) if levels is None else level_axis(str(name), list(shown))
    left_out = len(selection.models) - len(curves)
    subtitle = f"{left_out} left out: another target, row or feature" if left_out else ""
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
