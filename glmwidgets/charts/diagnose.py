"""Frames that show where a model goes wrong."""

import numpy as np
import pandas as pd

from glmwidgets.charts.frames import (
    BLUE,
    GREY,
    ORANGE,
    Axis,
    Bar,
    BarFrame,
    Layer,
    PlotFrame,
    TableFrame,
    span,
)
from glmwidgets.charts.text import capital, level, number, p_value, shorten
from glmwidgets.errors import counted
from glmwidgets.manager import Selection

_DOTS, _WORST, _LEVELS = 600, 20, 24
_SLOW = "This is slow for so large a model. Call {}() on the explanation."


def _rows(selection: Selection) -> str:
    explanation = selection.explanation
    count = len(explanation.split(selection.use_test).at_hand[0])
    rows = counted(count, "sampled row" if count < selection.n_rows else "row")
    return f"{explanation.split_name(selection.use_test)}: {rows}"


def _prediction_title(selection: Selection) -> str:
    output = selection.explanation.output
    return (
        capital(output.response_name, output.target)
        if output.adapter.classes
        else f"Predicted {output.response_name}"
    )


def accuracy_frame(selection: Selection) -> TableFrame:
    """The accuracy table."""
    return TableFrame(
        "Accuracy", "", selection.explanation.accuracy().T.rename_axis("").reset_index()
    )


def residual_frame(selection: Selection) -> PlotFrame:
    """Residuals against the picked feature, or else the prediction. Each dot opens its row."""
    explanation, name = selection.explanation, selection.feature
    table, subtitle = explanation.residuals(selection.use_test), _rows(selection)
    plain = explanation.adapter.family.power == 0
    y = table["residual" if plain else "deviance_residual"].to_numpy()
    ids, random = np.flatnonzero(np.isfinite(y)), np.random.default_rng(0)
    if len(ids) > _DOTS:
        worst = ids[np.argpartition(-np.abs(y[ids]), _WORST)[:_WORST]]
        ids = np.union1d(random.choice(ids, _DOTS, replace=False), worst)
        subtitle = f"{_DOTS} sampled + {_WORST} large{'st' * (len(y) == selection.n_rows)}"
    x, x_axis = table["prediction"].to_numpy()[ids], None
    if name is not None:
        rows, levels = (
            explanation.split(selection.use_test).at_hand[0].table.take(ids),
            explanation.feature(name).levels,
        )
        if levels is None:
            x = rows.numbers(name)
        else:
            values = [rows.value(name, at) for at in range(len(ids))]
            shown = [each for each in levels if each in values][:_LEVELS]
            x = np.array(
                [shown.index(v) if v in shown else np.nan for v in values]
            ) + random.uniform(-0.25, 0.25, len(ids))
            x_axis = level_axis(str(name), shown)
    ids, x = ids[np.isfinite(x)], x[np.isfinite(x)]
    x_axis = x_axis or Axis(_prediction_title(selection) if name is None else str(name), *span(x))
    layers = {
        "zero": Layer("line", [x_axis.low, x_axis.high], [0, 0], GREY, 1),
        "rows": Layer("dots", x, y[ids], size=26, opacity=0.55),
    }
    y_axis = Axis("Actual − predicted" if plain else "Deviance residual", *span(np.r_[y[ids], 0]))
    return PlotFrame(
        "Residuals",
        f"{subtitle} · click to open",
        x_axis,
        y_axis,
        layers,
        rows=table["sample_id"].to_numpy()[ids].tolist(),
    )


def level_axis(title: str, levels: list[object]) -> Axis:
    """An axis with a tick for each level."""
    labels = shorten(list(map(level, levels)), 16)
    return Axis(
        title, -0.5, max(len(levels), 1) - 0.5, {float(at): text for at, text in enumerate(labels)}
    )


def binned_frame(selection: Selection) -> PlotFrame:
    """Mean actual and predicted along the shown feature: they part where the model is too simple."""
    explanation, name = selection.explanation, selection.shown_feature
    table = explanation.binned(name, selection.use_test)
    if name is not None and explanation.feature(name).levels is not None:
        table = table.nlargest(_LEVELS, "rows").sort_index()
        x, axis = np.arange(len(table)), level_axis(str(name), list(table["value"]))
        predicted = Layer("dots", x, table["prediction"], size=70)
    else:
        table = table.dropna()
        x, axis = table["value"], Axis(str(name or "Prediction"), *span(table["value"]))
        predicted = Layer("line", x, table["prediction"], size=2.5)
    layers = {
        f"predicted {predicted.kind}": predicted,
        "actual": Layer("dots", x, table["actual"], ORANGE, 40),
    }
    output, ends = explanation.output, table[["actual", "prediction"]].to_numpy().ravel()
    y_axis = Axis(
        f"Share of {output.event}" if explanation.classes else f"Mean {output.event}", *span(ends)
    )
    legend = {"actual": ORANGE, "predicted": BLUE}
    return PlotFrame(
        f"Actual and predicted by {name}", _rows(selection), axis, y_axis, layers, legend=legend
    )


def calibration_frame(selection: Selection) -> PlotFrame:
    """Mean actual against mean predicted, in tenths of the rows."""
    table, output = (
        selection.explanation.binned(None, selection.use_test, 10),
        selection.explanation.output,
    )
    ends = (
        (0, 1)
        if output.adapter.classes
        else span(table[["actual", "prediction"]].to_numpy().ravel())
    )
    layers = {
        "equal": Layer("line", ends, ends, GREY, 1, dashed=True),
        "bins": Layer("dots", table["prediction"], table["actual"], size=50),
    }
    y_axis = Axis(
        f"Share of {output.event}" if output.adapter.classes else f"Mean {output.event}", *ends
    )
    return PlotFrame(
        "Calibration",
        f"{_rows(selection)}, in tenths",
        Axis(_prediction_title(selection), *ends),
        y_axis,
        layers,
    )


def roc_frame(selection: Selection) -> PlotFrame:
    """The ROC curve of the explained class."""
    table = selection.explanation.roc(selection.use_test)
    x, y = table["false_positive_rate"].to_numpy(), table["true_positive_rate"].to_numpy()
    kept = np.unique(np.linspace(0, len(x) - 1, 300).astype(int))
    layers = {
        "chance": Layer("line", [0, 1], [0, 1], GREY, 1, dashed=True),
        "roc": Layer("line", x[kept], y[kept], size=2.5),
    }
    subtitle = f"{selection.explanation.output.event} · area {np.trapezoid(y, x):.3f}"
    subtitle += " · a sample" * (not selection.explanation.split(selection.use_test).in_memory)
    return PlotFrame(
        "ROC", subtitle, Axis("False positive rate", 0, 1), Axis("True positive rate", 0, 1), layers
    )


def summary_frame(selection: Selection) -> TableFrame:
    """R's summary of the fit."""
    summary = (
        selection.explanation.summary()
        .dropna()
        .drop(["iterations", "pearson_chi2"], errors="ignore")
    )
    return TableFrame(
        "Summary",
        "",
        pd.DataFrame({"": summary.index.str.replace("_", " "), "value": summary.to_numpy()}),
    )


def tests_frame(selection: Selection) -> TableFrame:
    """A test per term."""
    explanation = selection.explanation
    work = len(explanation.train) * len(explanation.features) ** 2
    if work > 1e8 or not explanation.train.in_memory:
        return TableFrame("Tests of terms", "", message=_SLOW.format("anova"))
    kind = "F" if explanation.adapter.family.estimates_dispersion else "chi-square"
    table = (
        explanation.anova()
        .drop(columns="deviance")
        .rename(columns={"statistic": kind, "p_value": "p"})
    )
    table["p"] = table["p"].map(p_value)
    return TableFrame("Tests of terms", "Each after all the others (type II)", table)


def vif_frame(selection: Selection) -> TableFrame:
    """Variance inflation, largest first."""
    if len(selection.explanation.adapter.coef) > 2000:
        return TableFrame("Variance inflation", "", message=_SLOW.format("vif"))
    table = selection.explanation.vif()
    table = (
        table[["term", "df"]].assign(VIF=table["adjusted"] ** 2).sort_values("VIF", ascending=False)
    )
    return TableFrame("Variance inflation", "Per degree of freedom; above 10 is severe", table)


def correlation_frame(selection: Selection) -> TableFrame:
    """The most correlated numeric columns."""
    return TableFrame("Most correlated pairs", "", selection.explanation.correlations()[:10])


def influence_frame(selection: Selection) -> BarFrame | TableFrame:
    """The training rows that move the fit most. Each bar opens its row."""
    explanation, bars = selection.explanation, []
    if (
        explanation.train.in_memory
        and len(explanation.train) * len(explanation.adapter.coef) ** 2 > 2e10
    ):
        return TableFrame("Most influential rows", "", message=_SLOW.format("influence"))
    for at, leverage, distance in explanation.influence().dropna()[:10].itertuples(index=False):
        label = f"index {explanation.train.table.index[at]}"
        tip = (
            f"Row {at}, {label}: Cook's distance {number(distance, 6)}, leverage {number(leverage)}"
        )
        bars.append(Bar(label, distance, number(distance), tip, BLUE, row=at))
    axis = Axis("Cook's distance", *span([0, *(bar.value for bar in bars)], 0))
    return BarFrame("Most influential rows", "Click one to open it", bars, axis)
