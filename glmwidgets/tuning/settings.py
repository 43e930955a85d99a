"""An estimator's keywords: without some columns, and against another estimator's."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import clone

from glmwidgets.data.split import as_names
from glmwidgets.data.table import Name
from glmwidgets.errors import UnavailableError, plain
from glmwidgets.tuning.source import Source

_BY_COLUMN = ("transforms", "reference", "monotone")
PENALTIES = ("l1_regularization", "l2_regularization")


class Setting(NamedTuple):
    """A keyword or, in a keyword that is a dict, one column's entry."""

    keyword: str
    column: Name | None = None


def without_columns(estimator: Any, excluded: Collection[Name]) -> Any:
    """An unfitted copy whose keywords do not mention the ``excluded`` columns."""
    model = clone(estimator)
    if not excluded:
        return model
    for keyword in _BY_COLUMN:
        if entries := getattr(model, keyword, None):
            kept = {name: value for name, value in entries.items() if name not in excluded}
            setattr(model, keyword, kept or None)
    declared = [name for name in as_names(model.categorical) if name not in excluded]
    model.categorical = declared or None
    groups = getattr(model, "interactions", None)
    if groups is not None and not isinstance(groups, Integral):
        # To a GAM, an empty list is no pairs.
        model.interactions = _products_without(groups, excluded) or (
            [] if hasattr(model, "monotone") else None
        )
    return model


def pairs_of(settings: Any, model: Any) -> list[Any]:
    """The interactions that some settings list or, if they give a number, that their fit found."""
    if isinstance(settings.interactions, Integral):
        return list(model.interactions_)
    return as_names(settings.interactions)


def _products_without(groups: Any, excluded: Collection[Name]) -> list[Any]:
    """A product of three columns implies their pairs, so one pair outlives the third column."""
    products = []
    for group in groups:
        rest = tuple(name for name in as_names(group) if name not in excluded)
        if len(rest) == len(as_names(group)):
            products.append(group)
        elif len(rest) > 1:
            products.append(rest)
    return products


def spelt_out(estimator: Any) -> dict[Setting, str]:
    """Each setting that is not None, as text that is equal where the values are."""
    found: dict[Setting, str] = {}
    for keyword, value in estimator.get_params(deep=False).items():
        if keyword in _BY_COLUMN and isinstance(value, Mapping):
            found |= {Setting(keyword, name): _spelt(entry) for name, entry in value.items()}
        elif value is not None:
            found[Setting(keyword)] = _spelt(value)
    return found


def _spelt(value: Any) -> str:
    value = plain(value)
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.10g}"
    try:
        return Source().of(value)
    except UnavailableError:
        return repr(value)


def differing(*spellings: Mapping[Setting, str]) -> list[Setting]:
    """The settings on which some estimators disagree."""
    settings = dict.fromkeys(setting for spelling in spellings for setting in spelling)
    return [key for key in settings if len({spelling.get(key) for spelling in spellings}) > 1]
