"""Cross-validation on the training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from glmwidgets.data.split import Split, class_codes, classes_of
from glmwidgets.data.table import as_numbers
from glmwidgets.fitting.families import Family


def folds(rows: Split, count: int, stratified: bool) -> Iterator[tuple[Split, Split]]:
    """Seeded (training, held-out) pairs."""
    assert rows.y is not None
    codes = (
        class_codes(rows.y, classes_of(rows.y), rows.table)
        if stratified
        else np.zeros(len(rows), int)
    )
    kind = StratifiedKFold if stratified and np.bincount(codes).min() >= count else KFold
    for _, held_out in kind(min(count, len(rows)), shuffle=True, random_state=0).split(
        codes, codes
    ):
        mask = np.isin(np.arange(len(rows)), held_out)
        yield rows.keep(~mask), rows.keep(mask)


@np.errstate(all="ignore")
def loss(model: Any, rows: Split, family: Family) -> float:
    """Mean log loss, or mean deviance under one ``family`` so that every candidate compares."""
    assert rows.y is not None
    if not hasattr(model, "classes_"):
        return float(
            rows.mean(family.deviances(as_numbers(rows.y, "y"), model.predict(rows.table)))
        )
    own = rows.y.to_numpy(object)[:, None] == model.classes_.astype(object)
    shares = (model.predict_proba(rows.table) * own).sum(axis=1)
    return float(rows.mean(-np.log(np.maximum(shares, np.finfo(float).eps))))
