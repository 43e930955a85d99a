"""Several models side by side."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmwidgets.data.dates import outward
from glmwidgets.explanation.whatif import curves
from glmwidgets.fitting.design import joined
from glmwidgets.manager.leaderboard import for_class, leaderboard
from glmwidgets.manager.rules import changed
from glmwidgets.manager.selection import Selection

__all__ = ["effects", "importances", "leaderboard", "shown_models", "under_model"]


def under_model(selection: Selection, name: str) -> Selection | None:
    """The selection under another model, if that has its split and row and predicts the same thing."""
    other = selection if name == selection.model else changed(selection, {"model": name})
    if other.use_test != selection.use_test or other.edits != selection.edits:
        return None
    label, own = (each.row.index[0] for each in (other, selection))
    same_event = other.explanation.output.event == selection.explanation.output.event
    same_row = (label == own or label is own) and _same_actual(other, selection)
    return other if same_event and same_row else None


def _same_actual(first: Selection, second: Selection) -> bool:
    """Targets that have no name of their own are all "y", so only their values tell them apart."""
    one, other = (
        each.explanation.split(each.use_test).targets([each.sample_id])[0]
        for each in (first, second)
    )
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6)
    return one is None or other is None or bool(one == other)


def shown_models(names: Sequence[str], chosen: str, most: int) -> list[str]:
    """The first few of some models, with the ``chosen`` one in the last place if it is not there."""
    first = list(names[:most])
    return [*first[:-1], chosen] if chosen in names and chosen not in first else first


def importances(selection: Selection, wait: bool = True) -> pd.DataFrame:
    """Terms by models: each model's shares of its own variance, NaN for a term that it lacks.

    A model whose rows are all separated has only NaN, and is listed in ``attrs["separated"]``.
    """
    columns, separated = {}, []
    for name, model in selection.models.items():
        explanation = for_class(model, selection.target_class)
        ranking = explanation.ranking(selection.use_test and explanation.test is not None, wait)
        if ranking.is_separated:
            separated.append(name)
        columns[name] = {
            joined(list(term)): math.nan if ranking.is_separated else share
            for term, share in zip(ranking.terms, ranking.shares, strict=True)
        }
    table = pd.DataFrame(columns).rename_axis("term")
    table.attrs["separated"] = separated
    return table.iloc[np.argsort(-table.max(axis=1).to_numpy(), kind="stable")]


def effects(selection: Selection) -> pd.DataFrame:
    """The row under each model, as the shown feature changes.

    The columns are ``model, value, prediction``; ``own``, for the row's own value; and
    ``separated``, where the prediction has no finite estimate.
    """
    name, tables = selection.shown_feature, []
    for model in selection.models:
        if (other := under_model(selection, model)) and other.explanation.can_edit(name):
            explanation = other.explanation
            [curve] = curves(
                explanation.output, other.row, explanation.feature(name), whole_range=True
            )
            values, own = (
                pd.Series(list(map(outward, curve.values)), dtype=object),
                np.arange(len(curve.values)) == curve.current,
            )
            tables.append(
                pd.DataFrame(
                    {
                        "model": model,
                        "value": values,
                        "prediction": curve.prediction,
                        "own": own,
                        "separated": curve.separated,
                    }
                )
            )
    return (
        pd.concat(tables, ignore_index=True)
        if tables
        else pd.DataFrame(columns=["model", "value", "prediction", "own", "separated"])
    )
