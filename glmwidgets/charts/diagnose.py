"""Frames that show where a model goes wrong."""

from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.charts.effect import value_axis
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
    within_unit,
)
from glmwidgets.charts.limits import all_separated, separated_frame
from glmwidgets.charts.row import offset_roles
from glmwidgets.charts.text import capital, cell, condition, level, number, p_value
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import counted
from glmwidgets.explanation.rows import label_text
from glmwidgets.manager import Selection

_DOTS, _WORST, _LEVELS = 600, 20, 30
_SUMMARY_NAMES = {
    "n": "rows",
    "rank": "coefficients",
    "d2": "D2",
    "df_null": "null df",
    "df_residual": "residual df",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}
_SLOW = "This is slow for so large a model. Call {}() on the explanation."
# Beyond these, a card would take more than a second or two. Each term's test is a fit of its own.
_MOST_READ_FOR_TESTS, _MOST_SOLVED_FOR_TESTS = 1e8, 3e9
_COLD_START_COST, _MOST_COLD_TESTS = 20, 1500  # where those cannot start from the whole model's fit
_MOST_FOR_VIF, _MOST_FOR_INFLUENCE = 1000, 2e10


def _coefficient_count(selection: Selection) -> int:
    return len(selection.explanation.output.linear("coefficients").coef)


def _rows(selection: Selection) -> str:
    explanation = selection.explanation
    count = len(explanation.split(selection.use_test).sampled[0])
    rows = counted(count, "sampled row" if count < selection.n_rows else "row")
    return f"{explanation.split_name(selection.use_test)}: {rows}"


def _prediction_title(selection: Selection) -> str:
    output = selection.explanation.output
    return (
        capital(output.response_name, output.target)
        if output.classes
        else f"Predicted {output.response_name}"
    )


def _prediction_span(selection: Selection, values: Array) -> tuple[float, float]:
    return within_unit(span(values), values) if selection.explanation.classes else span(values)


def accuracy_frame(selection: Selection) -> TableFrame:
    """The accuracy table."""
    return TableFrame(
        "Accuracy", "", selection.explanation.accuracy().T.rename_axis("").reset_index()
    )


def _residuals(selection: Selection) -> tuple[pd.DataFrame, Array, str]:
    """The table of residuals, the kind of residual that suits the family, and its name."""
    table = selection.explanation.residuals(selection.use_test)
    if selection.explanation.info.family.is_squared_error:
        return table, table["residual"].to_numpy(), "Actual − predicted"
    output, name = selection.explanation.output, "Deviance residual"
    if output.is_multiclass:
        name += f", {output.label} or not"
    return table, table["deviance_residual"].to_numpy(), name


def _largest(residuals: Array) -> Array:
    """The rows with the largest finite residuals, largest first."""
    ids = np.flatnonzero(np.isfinite(residuals))
    if len(ids) > _WORST:
        ids = ids[np.argpartition(-np.abs(residuals[ids]), _WORST)[:_WORST]]
    return ids[np.argsort(-np.abs(residuals[ids]), kind="stable")]


def _values(selection: Selection, name: Name, ids: Array) -> list[Any]:
    rows = selection.explanation.split(selection.use_test).sampled[0].table.take(ids)
    feature = selection.explanation.feature(name)
    return [feature.value_in(rows, at) for at in range(len(ids))]


def _shown_levels(selection: Selection, name: Name) -> list[Any]:
    """The levels that both charts show: those with the largest residuals, then the commonest."""
    table = selection.explanation.bins(name, selection.use_test)
    present = list(table["value"])
    if len(present) <= _LEVELS:
        return present
    worst = _values(selection, name, _largest(_residuals(selection)[1]))
    commonest = table.sort_values("rows", ascending=False, kind="stable")["value"]
    chosen = list(dict.fromkeys([*worst, *commonest]))[:_LEVELS]
    return [value for value in present if value in chosen]


def _unless_text(selection: Selection, name: Name | None) -> Name | None:
    """Texts have no order and no groups, so the prediction takes their place on an axis."""
    return None if name is None or selection.explanation.feature(name).is_text else name


def residual_frame(selection: Selection) -> PlotFrame:
    """Residuals against the picked feature, or else the prediction. Each dot opens its row."""
    explanation, name = selection.explanation, _unless_text(selection, selection.feature)
    (table, y, y_title), subtitle = _residuals(selection), _rows(selection)
    ids, random = np.flatnonzero(np.isfinite(y)), np.random.default_rng(0)
    if len(ids) > _DOTS:
        ids = np.union1d(random.choice(ids, _DOTS, replace=False), _largest(y))
        subtitle = (
            f"{_DOTS} sampled + {_WORST} {'largest' if len(y) == selection.n_rows else 'large'}"
        )

    title = _prediction_title(selection) if name is None else str(name)
    values = (
        table["prediction"].iloc[ids].tolist() if name is None else _values(selection, name, ids)
    )
    if name is None:
        x = np.array(values, float)
        x_axis = Axis(title, *_prediction_span(selection, x))
    elif explanation.feature(name).levels is None:
        x = np.array(values, float)
        x_axis = value_axis(explanation.feature(name), *span(x))
    else:
        shown = _shown_levels(selection, name)
        places = [shown.index(value) if value in shown else len(shown) for value in values]
        x = places + random.uniform(-0.25, 0.25, len(ids))
        x_axis = level_axis(title, [*shown, "(others)"] if len(shown) in places else shown)
    drawn = np.flatnonzero(np.isfinite(x))
    if len(drawn) < len(ids):
        subtitle += f" · {len(ids) - len(drawn)} lack a value"
    x, y, rows = x[drawn], y[ids[drawn]], table["sample_id"].iloc[ids[drawn]].tolist()
    tips = [
        f"Row {row}, {condition(title, cell(values[at]))}: {number(residual, 4, sign=True)}"
        for row, at, residual in zip(rows, drawn, y, strict=True)
    ]
    layers = {
        "zero": Layer("line", [x_axis.low, x_axis.high], [0, 0], GREY, 1),
        "rows": Layer("dots", x, y, size=26, opacity=0.55),
    }
    y_axis = Axis(y_title, *span(np.r_[y, 0]))
    subtitle += " · click to open"
    return PlotFrame("Residuals", subtitle, x_axis, y_axis, layers, tips=tips, rows=rows)


def level_axis(title: str, levels: list[Any]) -> Axis:
    """An axis with a tick for each level."""
    ticks = {float(at): level(value) for at, value in enumerate(levels)}
    return Axis(title, -0.5, max(len(levels), 1) - 0.5, ticks)


def _mean_title(selection: Selection) -> str:
    """What `Explanation.binned` averages."""
    output = selection.explanation.output
    if output.classes:
        return f"Share of {output.event}"
    return _per_exposure(selection, f"Mean {output.event}")


def _per_exposure(selection: Selection, title: str) -> str:
    exposure = selection.explanation.info.offset.exposure
    return title if exposure is None else f"{title} per unit of {exposure}"


def binned_frame(selection: Selection) -> PlotFrame:
    """Mean actual and predicted along the shown feature: they part where the model is too simple."""
    explanation, name = selection.explanation, _unless_text(selection, selection.shown_feature)
    table, subtitle = explanation.bins(name, selection.use_test), _rows(selection)
    if name is not None and explanation.feature(name).levels is not None:
        shown = _shown_levels(selection, name)
        if len(shown) < len(table):
            subtitle += f" · {len(shown)} of {len(table):,} levels"
        table = table[[value in shown for value in table["value"]]]
        x, axis = np.arange(len(table)), level_axis(str(name), shown)
        # A stroke wider than the dot, since a fitted level's two means are often the same.
        predicted = Layer("line", np.c_[x - 0.45, x + 0.45], table[["prediction"] * 2], size=2.5)
    else:
        table = table.dropna()
        x = table["value"]
        axis = Axis("Prediction", *span(x))
        if name is not None:
            axis = value_axis(explanation.feature(name), *span(x))
        predicted = Layer("line", x, table["prediction"], size=2.5)
    layers = {"actual": Layer("dots", x, table["actual"], ORANGE, 70), "predicted": predicted}
    means = table[["actual", "prediction"]].to_numpy().ravel()
    y_axis = Axis(_mean_title(selection), *_prediction_span(selection, means))
    legend = {"actual": ORANGE, "predicted": BLUE}
    return PlotFrame(
        f"Actual and predicted by {'prediction' if name is None else name}",
        subtitle,
        axis,
        y_axis,
        layers,
        legend=legend,
    )


def calibration_frame(selection: Selection) -> PlotFrame:
    """Mean actual against mean predicted, in tenths of the rows."""
    table, output = (
        selection.explanation.binned(None, selection.use_test, 10),
        selection.explanation.output,
    )
    ends = (0, 1) if output.classes else span(table[["actual", "prediction"]].to_numpy().ravel())
    layers = {
        "equal": Layer("line", ends, ends, GREY, 1, dashed=True),
        "bins": Layer("dots", table["prediction"], table["actual"], size=50),
    }
    y_axis = Axis(_mean_title(selection), *ends)
    return PlotFrame(
        "Calibration",
        f"{_rows(selection)}, in tenths",
        Axis(_per_exposure(selection, _prediction_title(selection)), *ends),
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
    if not selection.explanation.split(selection.use_test).in_memory:
        subtitle += " · a sample"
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
    for name, role in offset_roles(selection.explanation).items():
        summary[role] = str(name)
    names = [_SUMMARY_NAMES.get(key, key.replace("_", " ")) for key in summary.index]
    return TableFrame("Summary", "", pd.DataFrame({"": names, "value": summary.to_numpy()}))


def _tests_are_slow(selection: Selection) -> bool:
    explanation = selection.explanation
    model, train = explanation.output.linear("tests of terms"), explanation.train
    if model.information_root is None:  # `anova` then needs no fit, or says why it has no tests
        return False
    terms, coefficients = len(explanation.features), _coefficient_count(selection)
    read, solved = len(train) * terms**2, terms * coefficients**3
    if not train.in_memory or read > _MOST_READ_FOR_TESTS or solved > _MOST_SOLVED_FOR_TESTS:
        return True
    if explanation.output.has_wald_tests or model.refits_quickly:
        return False
    return _COLD_START_COST * read > _MOST_READ_FOR_TESTS or terms * coefficients > _MOST_COLD_TESTS


def tests_frame(selection: Selection) -> TableFrame:
    """A test per term."""
    explanation = selection.explanation
    if all_separated(explanation):
        return separated_frame("Tests of terms", "any term, so none is tested")
    if _tests_are_slow(selection):
        return TableFrame("Tests of terms", "", message=_SLOW.format("anova"))
    kind = "F" if explanation.info.family.estimates_dispersion else "chi-square"
    table = (
        explanation.anova()
        .drop(columns="deviance")
        .rename(columns={"statistic": kind, "p_value": "p"})
    )
    table["p"] = table["p"].map(p_value)
    method = "Wald, type II" if explanation.output.has_wald_tests else "type II"
    subtitle = f"Each after all the others ({method})"
    if "test_df" in table:
        table = table.drop(columns="test_df").rename(columns={"df": "edf"}).round({"edf": 1})
        subtitle = "Each given the others · edf: effective degrees of freedom"
    if explanation.output.separation is not None:
        subtitle += " · p is rough for a term that separates rows"
    return TableFrame("Tests of terms", subtitle, table)


def vif_frame(selection: Selection) -> TableFrame:
    """Variance inflation, largest first."""
    if _coefficient_count(selection) > _MOST_FOR_VIF:
        return TableFrame("Variance inflation", "", message=_SLOW.format("vif"))
    table = selection.explanation.vif()
    table = (
        table[["term", "df"]].assign(VIF=table["adjusted"] ** 2).sort_values("VIF", ascending=False)
    )
    return TableFrame("Variance inflation", "Per degree of freedom; above 10 is severe", table)


def correlation_frame(selection: Selection) -> TableFrame:
    """The most correlated numeric columns."""
    title, table = "Most correlated pairs", selection.explanation.correlations()[:10]
    if table.empty:
        return TableFrame(title, "", message="There are no two numeric features that vary.")
    return TableFrame(title, "", table)


def influence_frame(selection: Selection) -> BarFrame | TableFrame:
    """The training rows that move the fit most. Each bar opens its row."""
    explanation, bars = selection.explanation, []
    if all_separated(explanation):
        return separated_frame("Most influential rows", "any row's influence")
    work = len(explanation.train) * _coefficient_count(selection) ** 2
    if explanation.train.in_memory and work > _MOST_FOR_INFLUENCE:
        return TableFrame("Most influential rows", "", message=_SLOW.format("influence"))
    for at, leverage, distance in explanation.influence().dropna()[:10].itertuples(index=False):
        label = f"index {label_text(explanation.row(at).index[0])}"
        tip = (
            f"Row {at}, {label}: Cook's distance {number(distance, 6)}, leverage {number(leverage)}"
        )
        bars.append(Bar(label, distance, number(distance), tip, BLUE, row=at))
    if not bars:
        message = "The model fits every row exactly, so Cook's distance is not defined."
        return TableFrame("Most influential rows", "", message=message)
    axis = Axis("Cook's distance", *span([0, *(bar.value for bar in bars)], 0))
    return BarFrame("Most influential rows", "Click one to open it", bars, axis)
