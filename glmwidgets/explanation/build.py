"""From a model and its rows to an Explanation."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from glmwidgets.adapters import adapt
from glmwidgets.adapters.base import RATE_LINKS, Adapter
from glmwidgets.adapters.columns.forms import documents_framed, takes_documents
from glmwidgets.data.checks import blaming_columns
from glmwidgets.data.given import as_split
from glmwidgets.data.inputs import as_table
from glmwidgets.data.notes import Note
from glmwidgets.data.split import WEIGHTS_LEFT_OUT, MemorySplit, Split, is_column_name
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, listing
from glmwidgets.explanation.accuracy import observed
from glmwidgets.explanation.classes import output_of
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.output import Output
from glmwidgets.explanation.robust import ErrorOptions
from glmwidgets.explanation.unfitted import fitted_copy, is_unfitted
from glmwidgets.fitting.design import Offset
from glmwidgets.models.base import TableEstimator
from glmwidgets.models.glm import GLM

_TEST_UNWEIGHTED = Note(
    "test_unweighted",
    "They have no weights, unlike the training rows, so their scores are unweighted. Name a column "
    "of weights that both have.",
)


def explain(
    model: Any,
    X: Any = None,
    y: Any = None,
    test: Any = None,
    sample_weight: Any = None,
    exposure: Name | None = None,
    offset: Name | None = None,
    *,
    cov_type: str | None = None,
    cluster: Any = None,
    conf_level: float = 0.95,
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
        A column's name, which then serves the test rows too, or one weight per training row. By
        default, the column that one of our estimators was fitted with, if ``X`` has it.
    exposure, offset
        Names of the columns that the model takes as exposure or offset. For a booster, the offset
        is its ``base_margin`` or ``init_score``, and the exposure is what that is the logarithm of.
    cov_type
        ``"HC0"`` to ``"HC3"`` for robust standard errors.
    cluster
        A column's name, or a value per training row, for clustered standard errors.
    conf_level
        The level of every interval.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> ex = gw.explain(gw.models.GLMRegressor(), X[["age", "bmi"]], y)
    >>> ex.importance()["term"].tolist()
    ['bmi', 'age']
    """
    offsets, options = Offset(exposure, offset), ErrorOptions(cov_type, cluster, conf_level)
    _require_names(offsets)
    if takes_documents(model):
        X = documents_framed(X)
    remembered = sample_weight is None
    if remembered:
        sample_weight = _own_weights(model, X)
    train = None if X is None else as_split(X, y, sample_weight)
    reserved = [sample_weight] if is_column_name(sample_weight) else []
    unfitted = train is not None and is_unfitted(model)
    if train is not None and unfitted:
        spare = [name for name in options.columns if name not in reserved + offsets.columns]
        model = fitted_copy(model, _without(train, spare), reserved, offsets, _is_polars(X))
        if isinstance(model, GLM):
            model.fit_.warn()
    with nullcontext() if train is None else blaming_columns(train.preview.table):
        names = [] if train is None else train.names
        adapter, train = adapt(model, train, offsets, reserved + options.columns)
    if isinstance(train, MemorySplit) and cluster is not None:
        options = _clusters_lined_up(options, X, train)
    elif cluster is not None and not options.columns:
        raise SettingError("With a Dask DataFrame, cluster must be the name of one of its columns.")
    if sample_weight is not None and not train.has_weights:
        train = train.whole("Weighting a result's own rows")
        train = replace(train, weights=as_split(train.table, None, sample_weight).preview.weights)
    is_ours_to_apply = unfitted or adapter.forgets_offset
    if is_ours_to_apply and exposure is not None and adapter.family.link_name not in RATE_LINKS:
        raise SettingError(
            f"Exposure multiplies the mean, which needs the log link, not "
            f"{adapter.family.link_name!r}. Give the model that link, or pass the column as offset."
        )
    if exposure not in (None, adapter.offset.exposure) or offset not in (
        None,
        adapter.offset.offset,
    ):
        raise _lacks_offset(adapter, offsets)
    held_out = None
    if test is not None:
        has_parts = isinstance(test, tuple | list) and not any(isinstance(p, str) for p in test[:1])
        rows, target, weights = (*test, None, None)[:3] if has_parts else (test, None, None)
        if adapter.document_column is not None:
            rows = documents_framed(rows, adapter.document_column)
        by_name = weights is None and is_column_name(sample_weight)
        if remembered and not _has_column(rows, sample_weight):
            by_name = False
        held_out = as_split(rows, target, sample_weight if by_name else weights)
        own = held_out.names
        if not adapter.named and own != names and set(own) == set(names):  # it goes by position
            held_out = held_out.with_columns(names)
        held_out = _conformed(held_out, adapter)
    train = _conformed(train, adapter)
    if isinstance(train, MemorySplit) and adapter.estimator is not None:
        if (dated := adapter.estimator.with_dates(train.table)) is not train.table:
            train = train.with_table(dated)
    if not train.has_weights and adapter.estimator is not None and adapter.estimator.weighted_:
        train = replace(train, notes=[*train.notes, WEIGHTS_LEFT_OUT])
    if isinstance(held_out, MemorySplit):
        held_out = held_out.with_table(adapter.like_training(held_out.table, train.preview.table))
    return explained(adapter, train, held_out, options)


def _clusters_lined_up(options: ErrorOptions, X: Any, train: MemorySplit) -> ErrorOptions:
    if X is not None:
        return options.lined_up(as_table(X), train.origin)
    # A result's own rows lack those that its library dropped, which the values may still have.
    if not options.columns and train.origin is not None:
        if len(options.cluster) > max(len(train), train.origin[-1]):
            options = replace(options, cluster=np.take(options.cluster, train.origin, axis=0))
    return options.lined_up(train.table, None)


def _without(rows: Split, columns: list[Name]) -> Split:
    rows.preview.table.require(columns, "cluster column")
    if not columns:
        return rows
    return rows.with_columns([name for name in rows.names if name not in columns])


def output_for(model: Any, own_columns: Split, like: Explanation) -> Output:
    """What is explained of one of our estimators, with the rows and the errors of another model."""
    adapter, _ = adapt(model, own_columns, Offset(), [])
    return output_of(adapter, like.train, like.output.options)


def _require_names(offsets: Offset) -> None:
    for keyword, given in vars(offsets).items():
        if np.ndim(given) > 0 and not isinstance(given, tuple):  # a tuple can name a column
            raise SettingError(
                f"Here {keyword} is the name of a column, so that every row brings its own. Pass "
                f"X.assign({keyword}=values) as X, and {keyword}={keyword!r}."
            )


def _lacks_offset(adapter: Adapter, offsets: Offset) -> SettingError:
    columns = listing(offsets.columns)
    if hasattr(adapter.estimator, "exposure"):
        return SettingError(
            f"The model was not fitted with {columns} as its exposure or offset. Give the keyword "
            "to the estimator, and fit it again."
        )
    return SettingError(
        f"This model cannot be explained with {columns} as its exposure or offset. For exposure, "
        "pass the target divided by it as y, and the exposure as sample_weight."
    )


def _own_weights(model: Any, X: Any) -> Name | None:
    """The column of weights that one of our estimators was fitted with, if ``X`` has it."""
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, TableEstimator) or is_unfitted(model):
        return None
    return model.weights_column_ if _has_column(X, model.weights_column_) else None


def _is_polars(rows: Any) -> bool:
    return type(rows).__module__.startswith("polars.")


def _has_column(rows: Any, name: Name | None) -> bool:
    return name in list(getattr(rows, "columns", []))


def _conformed(split: Split, adapter: Adapter) -> Split:
    split, table = adapter.with_target(split), adapter.conform(split.preview.table)
    adapter.offset(table)
    return split if table is split.preview.table else split.with_table(table)


def explained(
    adapter: Adapter, train: Split, test: Split | None, options: ErrorOptions
) -> Explanation:
    """The explanation of rows that already have the model's columns."""
    output = output_of(adapter, train, options)
    for split in (train, test):
        if split is not None and split.has_target:
            observed(output, split.preview)  # so that a wrong target is reported now
    if test is not None and test.has_target and not test.has_weights and train.has_weights:
        test = replace(test, notes=[*test.notes, _TEST_UNWEIGHTED])
    return Explanation(output, train, test)
