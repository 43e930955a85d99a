"""Fitting a model that `explain` was given unfitted, with its weights, exposure and offset."""

from typing import Any, NamedTuple

import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from glmwidgets.adapters.columns.forms import Form, in_form, takes_documents, text_column
from glmwidgets.data.checks import blaming_columns
from glmwidgets.data.split import Split, require_complete
from glmwidgets.data.table import Name, SparseTable
from glmwidgets.errors import SettingError, listing
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.limits import check_pipeline
from glmwidgets.models.base import TableEstimator

_OFFSET_KEYWORDS = ("offset", "base_margin", "init_score")


class LastStep(NamedTuple):
    """The estimator inside all of a model's pipelines and wrappers."""

    estimator: Any
    prefix: str  # of the keywords that the whole model's fit passes on to it
    wrappers: list[Any]  # apart from pipelines

    @classmethod
    def of(cls, model: Any) -> "LastStep":
        """Look inside an unfitted model."""
        prefix = ""
        wrappers: list[Any] = []
        while True:
            is_search = hasattr(model, "refit") and hasattr(model, "estimator")
            if hasattr(model, "steps"):
                name, model = model.steps[-1]
                prefix += f"{name}__"
                continue
            if isinstance(model, TransformedTargetRegressor):
                inner = model.regressor
            elif is_search or isinstance(model, CalibratedClassifierCV):
                inner = model.estimator
            else:
                inner = None
            if inner is None:
                return cls(model, prefix, wrappers)
            wrappers.append(model)
            model = inner


def is_unfitted(model: Any) -> bool:
    """Whether this is a scikit-learn style estimator that has yet to be fitted."""
    if isinstance(model, type):
        raise SettingError(f"Pass a model, not its class: {model.__name__}().")
    if isinstance(model, FixedThresholdClassifier) and not hasattr(model, "estimator_"):
        return is_unfitted(model.estimator)  # around a fitted one, it needs no fit of its own
    if not hasattr(model, "__sklearn_tags__") or not hasattr(model, "fit"):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


def fitted_copy(
    model: Any, rows: Split, reserved: list[Name], offset: Offset, polars: bool = False
) -> Any:
    """A clone of an estimator, fitted. The ``reserved`` columns are not features."""
    if not rows.has_target:
        raise SettingError(f"This {type(model).__name__} is not fitted. Fit it, or pass y.")
    model = clone(model)
    last = LastStep.of(model)
    given = {keyword: name for keyword, name in vars(offset).items() if name is not None}
    is_ours = isinstance(last.estimator, TableEstimator)
    if is_ours and given.keys() <= last.estimator.get_params().keys():
        last.estimator.set_params(**given)  # it reads those columns itself
        offset = Offset()
    offset_keyword = _offset_keyword(last, offset) if offset.columns else None
    if isinstance(model, TableEstimator):
        return model.fit_rows(rows, reserved)
    rows = rows.whole(f"Fitting a {type(model).__name__}", "Pass one that is already fitted.")
    table = rows.table
    require_complete(rows.y, table)
    names = [name for name in table.names if name not in reserved + offset.columns]
    form: Form = "polars" if polars and not is_ours else "pandas" if table.named else "array"
    if takes_documents(model):
        form, names = "documents", [text_column(table, names)]
    X = table.frame(names) if form == "pandas" else in_form(form, names, table)
    if not isinstance(table, SparseTable):
        check_pipeline(model, len(table), len(names))
    prefix = "" if sklearn.get_config()["enable_metadata_routing"] else last.prefix
    keywords = {}
    if offset_keyword is not None:
        keywords[prefix + offset_keyword] = offset(table)
    if rows.weights is not None:
        _require_weights_keyword(last)
        keywords[f"{prefix}sample_weight"] = rows.weights
        if isinstance(model, CalibratedClassifierCV):  # for the calibration itself
            keywords["sample_weight"] = rows.weights
    with blaming_columns(table):
        return model.fit(X, rows.y, **keywords)


def _offset_keyword(last: LastStep, offset: Offset) -> str:
    """What the estimator's fit calls an offset."""
    # A wrapper would score or calibrate predictions made without the offset.
    for keyword in _OFFSET_KEYWORDS:
        if has_fit_parameter(last.estimator, keyword) and not last.wrappers:
            return keyword
    name = type([*last.wrappers, last.estimator][0]).__name__
    if offset.offset is None:
        instead = (
            "or fit this one to the target divided by the exposure, with that as sample_weight"
        )
    else:
        instead = "or, under the identity link, fit this one to the target less the offset"
    raise SettingError(
        f"{name} cannot be fitted with {listing(offset.columns)} as its exposure or offset. Use "
        f"glmwidgets.models.GLMRegressor or GLMClassifier, {instead}."
    )


def _require_weights_keyword(last: LastStep) -> None:
    is_wrapper = isinstance(last.estimator, TransformedTargetRegressor)  # of its default regressor
    if not is_wrapper and not has_fit_parameter(last.estimator, "sample_weight"):
        raise SettingError(
            f"{type(last.estimator).__name__} cannot be fitted with weights. Use a model that takes "
            "sample_weight, or fit this one first, and the weights will serve only the explanation."
        )
