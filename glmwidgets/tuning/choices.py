"""The settings that the Tune page offers."""

from typing import Any

from glmwidgets.data.table import Name, SparseTable
from glmwidgets.fitting.routes import Strength
from glmwidgets.tuning.tuner import Tuner

AS_IS = "it is"
TREE_SIZES: dict[str, tuple[str, list[Any]]] = {
    "n_estimators": ("Trees", [10, 25, 50, 100, 200, 400]),
    "max_depth": ("Depth", [1, 2, 3, 4, 5, 6, 8, 10, 12]),
    "learning_rate": ("Learning rate", [0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0]),
    "subsample": ("Subsample", [0.3, 0.5, 0.7, 0.9, 1.0]),
}
_TREE_GRID: dict[str, list[Any]] = {
    "max_depth": [2, 3, 5, 8],
    "learning_rate": [0.03, 0.1, 0.3],
    "min_samples_leaf": [1, 20],
}


def transforms(tuner: Tuner, name: Name) -> list[str]:
    """The forms that a column can take."""
    feature = tuner.original.feature(name)
    if not tuner.is_glm or isinstance(feature.train.table, SparseTable):
        return [AS_IS]
    in_memory = feature.train.in_memory
    if not feature.train.table.is_numeric(name):
        return [AS_IS, "ordinal", *["target"] * in_memory]
    low, few = feature.range[0], len(feature.train.sample(5000).table.series(name).unique()) <= 60
    return [
        AS_IS,
        *["log"] * (low > 0),
        *["sqrt"] * (low >= 0),
        "poly",
        "spline",
        *["bins"] * in_memory,
        *["onehot"] * few,
    ]


def grids(tuner: Tuner, name: Name) -> dict[str, list[dict[str, list[Any]]]]:
    """Searches by label: over penalties, the forms of one column, or both; or over trees' sizes."""
    if not tuner.is_glm:
        return {"tree sizes": [{k: v for k, v in _TREE_GRID.items() if hasattr(tuner.model, k)}]}
    refitter, huber = tuner.refitter, tuner.model.fit_.family.name == "huber"
    strengths = [
        Strength(total, share)
        for share in [0, 1][: 2 - huber]
        for total in refitter.strengths(share)[:40:8]
    ]
    penalties: list[dict[str, list[Any]]] = [
        {"l1_regularization": [float(f"{l1:.2g}")], "l2_regularization": [float(f"{l2:.2g}")]}
        for l1, l2 in map(refitter.keywords, [Strength(), *strengths])
    ]
    forms = transforms(tuner, name)
    if len(forms) == 1 or name in tuner.excluded:
        return {"penalties": penalties}
    others = {key: value for key, value in (tuner.model.transforms or {}).items() if key != name}
    options: dict[str, list[Any]] = {
        "transforms": [others | ({} if form == AS_IS else {name: form}) or None for form in forms]
    }
    return {
        "penalties": penalties,
        f"forms of {name}": [options],
        "both": [each | options for each in penalties],
    }
