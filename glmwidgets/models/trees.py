"""Boosted trees, random forests and single trees: scikit-learn's, on raw DataFrames."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.inputs import by_partition
from glmwidgets.data.split import Split, as_names, is_column_name
from glmwidgets.data.table import Array, Name, SparseTable, Table
from glmwidgets.errors import DataError, SettingError, choose
from glmwidgets.fitting.bases import Levels, Numbers
from glmwidgets.fitting.design import Design, Offset
from glmwidgets.fitting.families import as_family
from glmwidgets.fitting.recipe import Recipe
from glmwidgets.fitting.training import Target
from glmwidgets.models.base import (
    Classifier,
    Regressor,
    TableEstimator,
    class_array,
    require_labels,
)
from glmwidgets.models.threads import threads_for

_MOST_FLAGS = 16  # a column with more levels is target-encoded


def tree_columns(design: Design, table: Table) -> Array:
    """The design as numbers. A level not seen in training has no flag set."""
    parts = []
    for basis in design.bases:
        values = basis.encode(table).dense()
        parts.append(values == 1 if isinstance(basis, Levels) else values)
    return np.hstack(parts, dtype=float)


def _keep_digits(basis: Numbers, split: Split) -> None:
    """Rescale columns, such as timestamps, whose values scikit-learn's float32 would merge."""
    low, high = basis.extremes(split)
    narrow = (high > low) & (high - low < 1e-3 * np.maximum(np.abs(low), 10))
    basis.shift, basis.scale = np.where(narrow, low, 0), np.where(narrow, (high - low) / 1000, 1)


class TreeEstimator(TableEstimator):
    """Encodes the columns, and leaves the rest to ``estimator_``."""

    categorical: Sequence[Name] | None

    def _estimator(self) -> Any:
        raise NotImplementedError

    @property
    def _offset(self) -> Offset:
        return Offset()

    def _offset_columns(self) -> list[Name]:
        return self.design_.offset.columns

    def _constrain(self, estimator: Any, design: Design, target: Target) -> None:
        """Give the estimator any settings that depend on the design."""

    def fit_rows(self, split: Split, reserved: Sequence[Name] = ()) -> Self:
        split = split.whole(f"Fitting a {type(self).__name__}")
        estimator, offset = self._estimator(), self._offset
        split, features = self._training_rows(split, [*reserved, *offset.columns])
        table, declared = split.table, as_names(self.categorical)
        if isinstance(table, SparseTable):
            raise DataError(
                "Sparse input is not supported here. Use X.toarray(), or scikit-learn's trees."
            )
        if classify := isinstance(self, Classifier):
            require_labels(split)
        family = {"poisson": "poisson", "gamma": "gamma"}.get(getattr(estimator, "loss", ""))
        target = Target.learn(split, as_family(family or "gaussian", family and "log"), classify)
        y, weights = target(split), split.weights
        if (logs := offset(table)) is not None:
            # Up to a constant, the deviance of the totals is that of the rates with these weights.
            y = y / np.exp(logs)
            weights = split.row_weights * np.exp(logs) if family == "poisson" else weights
        many = []
        for name in (name for name in features if name in declared or not table.is_numeric(name)):
            if name not in declared:
                check_categorical(table, name)
            if np.count_nonzero(split.tally(name).rows[1:]) > _MOST_FLAGS:
                many.append(name)
        recipe = Recipe(None, declared, {}, dict.fromkeys(many, "target"), [], True, offset)
        design, training = recipe.learn(split, features, target)
        for basis in design.bases:
            if isinstance(basis, Numbers):
                _keep_digits(basis, split)
        self._constrain(estimator, design, target)
        with threads_for(estimator, len(table), fitting=True):
            estimator.fit(tree_columns(training, table), y, weights)
        self.design_, self.estimator_ = design, estimator
        self._remember_columns(split, features, design)
        if target.classes is not None:
            self.classes_ = class_array(target.classes)
        return self

    def fitted_design(self) -> Design:
        return self.design_

    def _call(self, method: str, X: Any) -> Array:
        table = self.table_for(X)
        with threads_for(self.estimator_, len(table)):
            call = getattr(self.estimator_, method)
            return np.concatenate(
                [call(tree_columns(self.design_, piece)) for _, piece in table.pieces()]
            )


class _Regressor(Regressor, TreeEstimator):
    @by_partition
    def predict(self, X: Any) -> Array:
        """The predicted target, which with an exposure is the rate times that."""
        table = self.table_for(X)
        means, logs = self._call("predict", table), self.design_.offset(table)
        return means if logs is None else means * np.exp(logs)


class _Classifier(Classifier, TreeEstimator):
    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of ``classes_``."""
        return self._call("predict_proba", X)


def _scikit(module: str, name: str, model: TreeEstimator, **settings: Any) -> Any:
    """scikit-learn's regressor or classifier of this name, imported only now."""
    suffix = "Classifier" if isinstance(model, Classifier) else "Regressor"
    return getattr(import_module(f"sklearn.{module}"), name + suffix)(**settings)


class _GBM(TreeEstimator):
    """Gradient-boosted trees.

    Parameters
    ----------
    n_estimators
        The number of trees or, with ``early_stopping``, the most.
    max_depth, learning_rate, min_samples_leaf, random_state
        As in scikit-learn.
    subsample
        The share of rows that each tree sees. Below 1, the slower GradientBoosting does the work
        instead of HistGradientBoosting.
    loss
        For regression ``"squared_error"`` (the default), ``"absolute_error"``, ``"huber"``,
        ``"poisson"`` or ``"gamma"``; for classification ``"log_loss"`` or ``"exponential"``.
    exposure
        For regression, the name of a column that multiplies the mean. The trees then fit the rate,
        and the loss is ``"poisson"`` (the default) or ``"gamma"``.
    monotone
        ``{"age": 1, "income": -1}``: numeric columns with which the prediction never falls, or never
        rises, while the others are held fixed.
    early_stopping
        Whether to hold out a tenth of the rows, and stop when ten more trees do not help there.
    categorical
        Numeric columns to treat as categories.
    """

    # What a pickle from before these keywords has.
    exposure: Name | None = None
    monotone: Mapping[Name, int] | None = None

    def __init__(
        self,
        n_estimators: int = 100,
        max_depth: int = 5,
        learning_rate: float = 0.1,
        subsample: float = 1.0,
        *,
        loss: str | None = None,
        exposure: Name | None = None,
        monotone: Mapping[Name, int] | None = None,
        early_stopping: bool = False,
        min_samples_leaf: int = 5,
        categorical: Sequence[Name] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.subsample = subsample
        self.loss = loss
        self.exposure = exposure
        self.monotone = monotone
        self.early_stopping = early_stopping
        self.min_samples_leaf = min_samples_leaf
        self.categorical = categorical
        self.random_state = random_state

    @property
    def _offset(self) -> Offset:
        return Offset(self.exposure)

    def _loss(self) -> str:
        losses = ["squared_error", "absolute_error", "huber", "poisson", "gamma"]
        losses = ["log_loss", "exponential"] if isinstance(self, Classifier) else losses
        choose("loss", self.loss or losses[0], losses)
        if self.exposure is None:
            return self.loss or losses[0]
        if not is_column_name(self.exposure):
            raise SettingError(
                "exposure is the name of a column. Add the values to X, and name it."
            )
        if isinstance(self, Classifier):
            raise SettingError(
                "A class has no rate for an exposure to multiply. Use GBMRegressor on the counts, "
                "or GLMClassifier(link='cloglog', exposure=...)."
            )
        if self.loss not in (None, "poisson", "gamma"):
            raise SettingError(
                f"Exposure multiplies the mean, which needs loss='poisson' or 'gamma', not "
                f"{self.loss!r}."
            )
        return self.loss or "poisson"

    def _constrain(self, estimator: Any, design: Design, target: Target) -> None:
        if not (directions := self._directions(design)):
            return
        if len(target.classes or []) > 2:
            raise SettingError(
                "monotone needs a number or two classes, since with more no one probability is "
                "meant. Leave it out, or merge classes."
            )
        # The absolute error's leaves are replaced by medians afterwards, whatever the constraints.
        if self.subsample != 1 or estimator.loss in ("absolute_error", "huber", "exponential"):
            raise SettingError(
                f"monotone cannot be kept with subsample={self.subsample} and "
                f"loss={estimator.loss!r}. Set subsample=1 and loss=None."
            )
        estimator.monotonic_cst = [
            directions.get(name, 0) if isinstance(basis, Numbers) else 0
            for basis in design.bases
            for name in basis.names
        ]

    def _directions(self, design: Design) -> dict[Name, int]:
        """The entries of ``monotone`` that constrain a column, checked."""
        entries = {} if self.monotone is None else self.monotone
        if not isinstance(entries, Mapping):
            raise SettingError(f"monotone must be a dict, as in {{'age': 1}}; got {entries!r}.")
        lines = {n for basis in design.bases if isinstance(basis, Numbers) for n in basis.columns}
        for name, direction in entries.items():
            choose("column in monotone:", name, design.columns)
            choose(f"direction of {name!r} in monotone:", direction, [1, -1, 0])
            if direction and name not in lines:
                raise SettingError(
                    f"Column {name!r} is read as categories, so it cannot be monotone. Give it as "
                    "numbers in the order that you mean, and leave it out of categorical."
                )
        return {name: int(direction) for name, direction in entries.items() if direction}

    def _estimator(self) -> Any:
        loss = self._loss()
        shared = ("max_depth", "learning_rate", "min_samples_leaf", "random_state")
        settings = {
            "loss": loss,
            "max_leaf_nodes": None,
            **{key: getattr(self, key) for key in shared},
        }
        if self.subsample == 1 and loss not in ("huber", "exponential"):
            settings |= {"max_iter": self.n_estimators, "early_stopping": self.early_stopping}
            return _scikit("ensemble", "HistGradientBoosting", self, **settings)
        if loss in ("poisson", "gamma"):
            raise SettingError(
                f"The {loss} loss cannot be combined with subsampling; set subsample=1."
            )
        settings |= {"n_estimators": self.n_estimators, "subsample": self.subsample}
        patience = 10 if self.early_stopping else None
        return _scikit("ensemble", "GradientBoosting", self, n_iter_no_change=patience, **settings)

    @property
    def n_estimators_(self) -> int:
        """The number of trees that were fitted."""
        return getattr(self.estimator_, "n_iter_", None) or self.estimator_.n_estimators_


class _DRF(TreeEstimator):
    """A random forest, fitted on all cores.

    Parameters
    ----------
    max_leaf_nodes
        The default keeps a row's explanation to milliseconds; None grows full trees.
    max_features
        By default half of the columns for regression, and the square root for classification.
    subsample
        The size of each tree's bootstrap sample, as a share of the rows.
    n_estimators, max_depth, min_samples_leaf, random_state
        As in scikit-learn.
    categorical
        Numeric columns to treat as categories.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_depth: int | None = None,
        *,
        max_leaf_nodes: int | None = 256,
        min_samples_leaf: int = 1,
        max_features: float | str | None = None,
        subsample: float = 1.0,
        categorical: Sequence[Name] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.subsample = subsample
        self.categorical = categorical
        self.random_state = random_state

    def _estimator(self) -> Any:
        settings = self.get_params()
        del settings["categorical"]
        share = float(settings.pop("subsample"))
        settings["max_samples"] = None if share == 1 else share
        settings["max_features"] = self.max_features or (
            "sqrt" if isinstance(self, Classifier) else 0.5
        )
        return _scikit("ensemble", "RandomForest", self, **settings)


class _Tree(TreeEstimator):
    """A single decision tree.

    Parameters
    ----------
    max_depth, min_samples_leaf, random_state
        As in scikit-learn.
    categorical
        Numeric columns to treat as categories.
    """

    def __init__(
        self,
        max_depth: int | None = 5,
        *,
        min_samples_leaf: int = 1,
        categorical: Sequence[Name] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.categorical = categorical
        self.random_state = random_state

    def _estimator(self) -> Any:
        settings = {key: value for key, value in self.get_params().items() if key != "categorical"}
        return _scikit("tree", "DecisionTree", self, **settings)


class GBMRegressor(_Regressor, _GBM):
    __doc__ = _GBM.__doc__


class GBMClassifier(_Classifier, _GBM):
    __doc__ = _GBM.__doc__


class DRFRegressor(_Regressor, _DRF):
    __doc__ = _DRF.__doc__


class DRFClassifier(_Classifier, _DRF):
    __doc__ = _DRF.__doc__


class TreeRegressor(_Regressor, _Tree):
    __doc__ = _Tree.__doc__


class TreeClassifier(_Classifier, _Tree):
    __doc__ = _Tree.__doc__
