"""The settings that the Tune page offers."""

from typing import Any

from glmwidgets.data.table import Name, SparseTable
from glmwidgets.fitting.families import FAMILY_LINKS, as_family
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.tuning.tuner import Tuner

NO_TRANSFORM, CUSTOM = "none", "custom"
TREE_SIZES: dict[str, tuple[str, list[Any]]] = {
    "n_estimators": ("Trees", [10, 25, 50, 100, 200, 400]),
    "max_depth": ("Depth", [1, 2, 3, 4, 5, 6, 8, 10, 12]),
    "min_samples_leaf": ("Rows per leaf", [1, 2, 5, 10, 20, 50, 100]),
    "learning_rate": ("Learning rate", [0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0]),
    "subsample": ("Subsample", [0.3, 0.5, 0.7, 0.9, 1.0]),
}
_TREE_GRID: dict[str, list[Any]] = {
    "max_depth": [2, 3, 5, 8],
    "learning_rate": [0.03, 0.1, 0.3],
    "min_samples_leaf": [1, 20],
}
_MAX_ONEHOT_VALUES = 60
DIRECTIONS = {"free": 0, "increasing": 1, "decreasing": -1}


def sizes(tuner: Tuner, keyword: str) -> list[Any]:
    """The values of a keyword of trees, with the original's and the draft's. None is no limit."""
    own = [getattr(model, keyword) for model in (tuner.original.info.estimator, tuner.model)]
    return sorted({*TREE_SIZES[keyword][1], *own}, key=lambda value: (value is None, value))


def transform_of(model: Any, name: Name) -> str:
    """What the list of transforms calls the one that a column has."""
    transform = (getattr(model, "transforms", None) or {}).get(name, NO_TRANSFORM)
    return transform if isinstance(transform, str) else CUSTOM


def transforms(tuner: Tuner, name: Name) -> list[str]:
    """The transforms that a column can take, with the original's and the draft's."""
    feature = tuner.original.feature(name)
    train = feature.train
    if not tuner.is_glm or isinstance(train.preview.table, SparseTable):
        offered = {}
    elif train.preview.table.is_date(name):
        offered = {"poly": True, "spline": True, "bins": train.in_memory}
        offered |= {"month": True, "weekday": True, "hour": not feature.is_integer}
    elif train.preview.table.is_numeric(name):
        lowest = feature.range[0]
        n_values = train.sample(5000).table.series(name).nunique(dropna=False)
        offered = {
            "log": lowest > 0,
            "sqrt": lowest >= 0,
            "poly": True,
            "spline": True,
            "bins": train.in_memory,
            "onehot": n_values <= _MAX_ONEHOT_VALUES,
        }
    else:
        offered = {"ordinal": True, "target": train.in_memory}
    usable = [form for form, applies in offered.items() if applies]
    own = [transform_of(m, name) for m in (tuner.original.info.estimator, tuner.draft.settings)]
    return list(dict.fromkeys([NO_TRANSFORM, *usable, *own]))


def with_transform(tuner: Tuner, name: Name, form: str) -> dict[Name, Any] | None:
    """The draft's ``transforms``, with one of `transforms` for a column."""
    entries = dict(tuner.draft.settings.transforms or {})
    if form == NO_TRANSFORM:
        entries.pop(name, None)
    elif form != CUSTOM:
        entries[name] = form
    elif transform_of(tuner.draft.settings, name) != CUSTOM:
        entries[name] = tuner.original.info.estimator.transforms[name]
    return entries or None


def direction_of(tuner: Tuner, name: Name) -> str:
    """Which of `DIRECTIONS` the draft gives a column."""
    direction = (getattr(tuner.draft.settings, "monotone", None) or {}).get(name, 0)
    return next(word for word, value in DIRECTIONS.items() if value == direction)


def with_direction(tuner: Tuner, name: Name, word: str) -> dict[Name, int] | None:
    """The draft's ``monotone``, with one of `DIRECTIONS` for a column."""
    entries = {**(tuner.draft.settings.monotone or {}), name: DIRECTIONS[word]}
    return {column: direction for column, direction in entries.items() if direction} or None


def with_family(tuner: Tuner, family: str) -> dict[str, Any]:
    """The keywords for a family. The original's family comes back with its link and power."""
    original = tuner.original.info.estimator
    firth = tuner.model.firth and as_family(family).takes_firth
    if family == original.fit_.family_keyword:
        own = {"family": original.family, "link": original.link, "power": original.power}
        return own | {"firth": firth}
    needs_log = tuner.model.exposure is not None and FAMILY_LINKS[family][0] != "log"
    return {"family": family, "link": "log" if needs_log else None, "power": None, "firth": firth}


def with_link(tuner: Tuner, link: str) -> dict[str, Any]:
    """The keyword for a link, spelt as the original spells it if it is the original's."""
    original = tuner.original.info.estimator
    own, draft = original.fit_, tuner.model.fit_
    is_own = (own.family_keyword, own.family.link_name) == (draft.family_keyword, link)
    return {"link": original.link if is_own else link}


def grids(tuner: Tuner, name: Name) -> dict[str, list[dict[str, list[Any]]]]:
    """Searches by label: over penalties, one column's transforms, or both; or over trees' sizes."""
    if not tuner.is_glm:
        return {"tree sizes": [{k: v for k, v in _TREE_GRID.items() if hasattr(tuner.model, k)}]}
    refitter = tuner.refitter
    shares = [0] if tuner.model.fit_.is_huber else [0, 1]
    strengths = [
        Strength(total, share) for share in shares for total in refitter.strengths(share)[:40:8]
    ]
    penalties: list[dict[str, list[Any]]] = [
        {"l1_regularization": [float(f"{l1:.2g}")], "l2_regularization": [float(f"{l2:.2g}")]}
        for l1, l2 in map(refitter.keywords, [Strength(), *strengths])
    ]
    if tuner.model.firth:  # which stands for no penalty, and gives way to any
        penalties[1:] = [each | {"firth": [False]} for each in penalties[1:]]
    forms = transforms(tuner, name)
    if len(forms) == 1 or name in tuner.excluded:
        return {"penalties": penalties}
    options: dict[str, list[Any]] = {
        "transforms": [with_transform(tuner, name, form) for form in forms]
    }
    return {
        "penalties": penalties,
        "transforms": [options],
        "both": [each | options for each in penalties],
    }
