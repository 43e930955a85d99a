"""Several models side by side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.explanation import Explanation
from glmwidgets.fitting.design import joined
from glmwidgets.manager.rules import changed
from glmwidgets.manager.selection import Selection


def leaderboard(models: Mapping[str, Explanation], target_class: Any = None) -> pd.DataFrame:
    """Every model's metrics on each split, best first by MSE or log loss.

    D2 has a column for each family, because deviances of different families do not compare.
    """
    rows: dict[str, dict[str, float]] = {}
    for name, explanation in models.items():
        if target_class in explanation.output.classes:
            explanation = explanation.for_class(target_class)
        family, rows[name] = explanation.adapter.family, {}
        kind = family.name.replace("quasi", "") + (
            f" {family.power:g}" if family.name == "tweedie" else ""
        )
        kind += "" if family.theta is None else f" {family.theta:.3g}"
        for use_test in explanation.labelled_splits if explanation.train.y is not None else []:
            for metric, value in explanation.metrics(use_test).items():
                label = f"D2 ({kind})" if metric == "D2" else metric
                rows[name][f"{explanation.split_name(use_test)} {label}"] = value
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"))
    losses = [
        f"{split} {loss}" for split in ("Test", "Train", "Data") for loss in ("LogLoss", "MSE")
    ]
    shared = [column for column in losses if column in table and table[column].notna().all()]
    same_target = len({explanation.output.target for explanation in models.values()}) == 1
    return table.sort_values(shared[0], kind="stable") if shared and same_target else table


def under_model(selection: Selection, name: str) -> Selection | None:
    """The selection under another model, if that has its split and row and predicts the same thing."""
    other = selection if name == selection.model else changed(selection, {"model": name})
    if other.use_test != selection.use_test or other.edits != selection.edits:
        return None
    label, own = (each.row.index[0] for each in (other, selection))
    same_event = other.explanation.output.event == selection.explanation.output.event
    return other if same_event and (label == own or label is own) else None


def importances(selection: Selection, wait: bool = True) -> pd.DataFrame:
    """Terms by models: each model's shares of its own variance, NaN for a term that it lacks."""
    columns = {}
    for name, explanation in selection.models.items():
        ranking = explanation.ranking(selection.use_test and explanation.test is not None, wait)
        columns[name] = {
            joined(list(term)): share
            for term, share in zip(ranking.terms, ranking.shares, strict=True)
        }
    table = pd.DataFrame(columns).rename_axis("term")
    return table.iloc[(-table.max(axis=1)).argsort(kind="stable")]


def effects(selection: Selection) -> pd.DataFrame:
    """``model, value, prediction, own``: the row under each model, as the shown feature changes."""
    name, tables = selection.shown_feature, []
    for model in selection.models:
        if (other := under_model(selection, model)) and other.explanation.can_edit(name):
            curve = replace(other, feature=name).curve[0]
            values, own = (
                pd.Series(curve.values, dtype=object),
                np.arange(len(curve.values)) == curve.current,
            )
            tables.append(
                pd.DataFrame(
                    {"model": model, "value": values, "prediction": curve.prediction, "own": own}
                )
            )
    return (
        pd.concat(tables, ignore_index=True)
        if tables
        else pd.DataFrame(columns=["model", "value", "prediction", "own"])
    )
