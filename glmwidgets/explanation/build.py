"""The two ways to an Explanation: from a model, and from a formula."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from glmwidgets.adapters import adapt
from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.linear import LinearAdapter
from glmwidgets.data.checks import blaming_columns
from glmwidgets.data.inputs import as_table
from glmwidgets.data.split import (
    Split,
    as_split,
    classes_of,
    is_column_name,
    require_complete,
    target_name,
)
from glmwidgets.data.table import Name, SparseTable
from glmwidgets.errors import DataError, SettingError, listing, needs_memory
from glmwidgets.explanation.accuracy import observed
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import as_family
from glmwidgets.fitting.fit import Target, as_problem, fit_glm
from glmwidgets.fitting.limits import check_classes, check_pipeline
from glmwidgets.models.base import TableEstimator
from glmwidgets.models.glm import GLM


def explain(
    model: Any,
    X: Any = None,
    y: Any = None,
    test: Any = None,
    sample_weight: Any = None,
    exposure: Name | None = None,
    offset: Name | None = None,
) -> Explanation:
    """Explain a model in the user's own columns. Neither the model nor the data is changed.

    Parameters
    ----------
    model
        A fitted model. An unfitted estimator is cloned and fitted to ``X`` and ``y``.
    X, y
        The training rows and, optionally, their target. A statsmodels result brings its own.
    test
        ``(X_test, y_test)``, optionally with test weights as a third entry, or ``X_test`` alone.
    sample_weight
        A column's name, which then serves the test rows too, or one weight per training row.
    exposure, offset
        Names of the columns that the model takes as exposure or offset.
    """
    offsets = Offset(exposure, offset)
    train = None if X is None else as_split(X, y, sample_weight)
    reserved = [sample_weight] * is_column_name(sample_weight)
    if train is not None and _is_unfitted(model):
        model = fitted_copy(model, train, reserved, offsets)
        if isinstance(model, GLM):
            model.fit_.warn()
    with nullcontext() if train is None else blaming_columns(train.table):
        names = [] if train is None else train.table.names
        adapter, train = adapt(model, train, offsets, reserved)
    if offsets.columns and adapter.offset != offsets:
        raise SettingError(
            f"The model was not fitted with {listing(offsets.columns)} as its exposure or offset. "
            "Give the keyword to the estimator, and fit it again."
        )
    held_out = None
    if test is not None:
        rows, target, weights = (
            (*test, None, None)[:3] if isinstance(test, tuple | list) else (test, None, None)
        )
        by_name = weights is None and is_column_name(sample_weight)
        held_out = as_split(rows, target, sample_weight if by_name else weights)
        own = held_out.table.names
        if not adapter.named and own != names and set(own) == set(names):  # it goes by position
            held_out = held_out.with_columns(names)
        held_out = _conformed(held_out, adapter)
    train = _conformed(train, adapter)
    if held_out is not None and held_out.in_memory:
        held_out = replace(held_out, table=held_out.table.typed_like(train.table))
    return _explanation(adapter, train, held_out)


def explanation_of(model: Any, train: Split, test: Split | None) -> Explanation:
    """One of our fitted estimators, on rows that are already checked."""
    adapter, train = adapt(model, train, Offset(), [])
    return Explanation(Output(adapter, target_name(train.y)), train, test)


def _is_unfitted(model: Any) -> bool:
    if isinstance(model, type):
        raise SettingError(f"Pass a model, not its class: {model.__name__}().")
    if not hasattr(model, "__sklearn_tags__") or not hasattr(model, "fit"):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


def fitted_copy(model: Any, rows: Split, reserved: list[Name], offset: Offset) -> Any:
    """A clone of an estimator, fitted. The ``reserved`` columns are not features."""
    if rows.y is None:
        raise SettingError(f"This {type(model).__name__} is not fitted. Fit it, or pass y.")
    model, table = clone(model), rows.table
    if isinstance(model, GLM):
        model.set_params(**{key: name for key, name in vars(offset).items() if name is not None})
    if isinstance(model, TableEstimator):
        return model.fit_rows(rows, reserved)
    if not rows.in_memory:
        raise needs_memory(f"Fitting a {type(model).__name__}", "Pass one that is already fitted.")
    require_complete(rows.y, table)
    X = table.frame([name for name in table.names if name not in reserved])
    if not isinstance(table, SparseTable):
        check_pipeline(model, *X.shape)
        X = X if table.named else X.to_numpy()
    step, last = "", model
    while hasattr(last, "steps"):
        step, last = f"{step}{last.steps[-1][0]}__", last.steps[-1][1]
    weights = {} if rows.weights is None else {f"{step}sample_weight": rows.weights}
    with blaming_columns(table):
        return model.fit(X, rows.y, **weights)


def _conformed(split: Split, adapter: Adapter) -> Split:
    split, table = adapter.with_target(split), adapter.conform(split.table)
    adapter.offset(table)
    return split if table is split.table else replace(split, table=table)


def _explanation(adapter: Adapter, train: Split, test: Split | None) -> Explanation:
    output = Output(adapter, target_name(train.y))
    for split in (train, test):
        if split is not None and split.y is not None:
            observed(output, split)  # so that a wrong target is reported now
    return Explanation(output, train, test)


def glm(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    link: str | None = None,
    weights: Any = None,
    exposure: Name | None = None,
    offset: Name | None = None,
    power: float | None = None,
    test: Any = None,
) -> Explanation:
    """Fit a GLM from a formula, as R's ``glm`` does, and explain it.

    Parameters
    ----------
    formula
        Such as ``"y ~ a * C(b) + np.log(c)"``. Rows with a missing value are dropped.
    data, test
        DataFrames that hold the target too.
    family, link, power, exposure, offset
        As for `GLMRegressor`. The family may also be ``"multinomial"``.
    weights
        A column's name or an array: trials for binomial, frequencies for multinomial, and
        otherwise precisions.
    """
    from glmwidgets.fitting.formula import Formula

    distribution, offsets = as_family(family, link, power), Offset(exposure, offset)
    table, caller = as_table(data), sys._getframe(1)
    extra = offsets.columns + [weights] * is_column_name(weights)
    table.require(extra)
    parsed = Formula(formula, table, caller.f_globals | caller.f_locals, extra)

    train = parsed.training_rows(table, weights)
    assert train.y is not None
    labels = not as_table(train.y.to_frame()).is_numeric(train.y.name)
    if distribution.name == "binomial" and not labels:
        labels = set(classes_of(train.y.iloc[:1000])) <= {0, 1} and classes_of(train.y) == [0, 1]
    elif labels and distribution.name not in ("binomial", "multinomial") and train.y.dtype != bool:
        raise DataError(
            f"The target {train.y.name!r} is not numeric. Convert it with pd.to_numeric or, if it "
            "holds classes, use family='binomial' or 'multinomial'."
        )
    classify = distribution.name == "multinomial" or (distribution.name == "binomial" and labels)
    if classify:
        check_classes(train.y)
    target = Target.learn(train, distribution, classify)
    if len(target.classes or []) == 2 and distribution.name == "multinomial":
        target = replace(target, family=as_family("binomial"))
    design = parsed.design(train, offsets)
    fit = fit_glm(design, as_problem(design, target, train), target.classes)
    fit.warn()
    held_out = None
    if test is not None:
        held_out = parsed.test_rows(as_table(test), weights if is_column_name(weights) else None)
    return _explanation(LinearAdapter(fit), train, held_out)
