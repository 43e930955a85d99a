"""Cross-validation on the training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

from glmwidgets.data.split import MemorySplit, class_codes, classes_of
from glmwidgets.data.table import Name, as_numbers
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.base import log_losses
from glmwidgets.models.glm import GLM

FOLDS = 5
SAMPLE = 50_000  # rows for paths, cross-validation and previews; the draft itself uses them all


@dataclass(frozen=True, eq=False)
class Folds:
    """Seeded (training, held-out) pairs."""

    pairs: list[tuple[MemorySplit, MemorySplit]]
    share: float  # of the training rows' weight, if these are a sample of them

    def __sizeof__(self) -> int:
        # From this, joblib knows to send them to a cluster once, not with every task.
        return 8 * sum(len(rows) * len(rows.table.dtypes) for rows in self.pairs[0])


def folds(rows: MemorySplit, count: int, stratified: bool, share: float) -> Folds:
    """Folds that keep each class's share, if ``stratified`` and there are enough of each."""
    assert rows.y is not None
    codes = (
        class_codes(rows.y, classes_of(rows.y), rows.table)
        if stratified
        else np.zeros(len(rows), int)
    )
    kind = StratifiedKFold if stratified and np.bincount(codes).min() >= count else KFold
    splitter = kind(min(count, len(rows)), shuffle=True, random_state=0)
    masks = (np.isin(np.arange(len(rows)), held) for _, held in splitter.split(codes, codes))
    return Folds([(rows.keep(~mask), rows.keep(mask)) for mask in masks], share)


@np.errstate(all="ignore")
def loss(model: Any, rows: MemorySplit, family: Family) -> float:
    """Mean log loss, or mean deviance under one ``family`` so that every candidate compares."""
    assert rows.y is not None
    if not hasattr(model, "classes_"):
        return float(
            rows.mean(family.deviances(as_numbers(rows.y, "y"), model.predict(rows.table)))
        )
    own = rows.y.to_numpy(object)[:, None] == model.classes_.astype(object)
    shares = (model.predict_proba(rows.table) * own).sum(axis=1)
    return float(rows.mean(log_losses(shares)))


def summarise_losses(losses: list[tuple[float, float]]) -> pd.DataFrame:
    """The mean loss at each strength over the folds, and its standard error.

    A strength that has no loss in some fold has no mean, or it would be judged on easier rows.
    """
    table = pd.DataFrame(losses, columns=["strength", "loss"]).groupby("strength")["loss"]
    return table.agg(loss="mean", std_error="sem").where(table.count() == table.size(), axis=0)


def offset_columns(model: Any) -> list[Name]:
    """An estimator's exposure and offset. Some have only the first, or neither."""
    return Offset(getattr(model, "exposure", None), getattr(model, "offset", None)).columns


def trial(model: Any, folds: Folds, features: list[Name], family: Family) -> dict[str, Any]:
    """One candidate's held-out loss over the folds, or its error."""
    try:
        losses = pd.Series(
            [
                loss(
                    fitted_on_fold(clone(model), training, features, folds.share), held_out, family
                )
                for training, held_out in folds.pairs
            ]
        )
    except ValueError as error:
        return {"loss": np.nan, "std_error": np.nan, "error": str(error)}
    if losses.hasnans:
        reason = f"It predicts values that the draft's {family.name} family cannot score."
        return {"loss": np.nan, "std_error": np.nan, "error": reason}
    return {"loss": losses.mean(), "std_error": losses.sem(), "error": ""}


def fitted_on_fold(model: Any, rows: MemorySplit, features: list[Name], share: float) -> Any:
    """Some penalty keywords weigh less the more rows there are, so a sample counts as them all."""
    # The draft's exposure is no feature, even for a candidate that does without it.
    reserved = list(set(rows.names).difference(features))
    if not isinstance(model, GLM):
        return model.fit_rows(rows, reserved)
    prepared = model.prepare(rows, reserved)
    return model.finish(
        prepared._replace(units=prepared.units._replace(n=prepared.units.n / share))
    )
