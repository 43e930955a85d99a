"""Boosted trees, random forests and single trees: scikit-learn's, on raw DataFrames."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.inputs import by_partition
from glmwidgets.data.split import Split, as_names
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

    def fit_rows(self, split: Split, reserved: Sequence[Name] = ()) -> Self:
        split = split.whole(f"Fitting a {type(self).__name__}")
        estimator = self._estimator()
        split, features = self._training_rows(split, reserved)
        table, declared = split.table, as_names(self.categorical)
        if isinstance(table, SparseTable):
            raise DataError(
                "Sparse input is not supported here. Use X.toarray(), or scikit-learn's trees."
            )
        if classify := isinstance(self, Classifier):
            require_labels(split)
        family = {"poisson": "poisson", "gamma": "gamma"}.get(getattr(self, "loss", ""), "gaussian")
        target = Target.learn(split, as_family(family), classify)
        many = []
        for name in (name for name in features if name in declared or not table.is_numeric(name)):
            if name not in declared:
                check_categorical(table, name)
            if np.count_nonzero(split.tally(name).rows[1:]) > _MOST_FLAGS:
                many.append(name)
        recipe = Recipe(None, declared, {}, dict.fromkeys(many, "target"), [], True, Offset())
        design, training = recipe.learn(split, features, target)
        for basis in design.bases:
            if isinstance(basis, Numbers):
                _keep_digits(basis, split)
        with threads_for(estimator, len(table), fitting=True):
            estimator.fit(tree_columns(training, table), target(split), split.weights)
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
        """The predicted target."""
        return self._call("predict", X)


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
    early_stopping
        Whether to hold out a tenth of the rows, and stop when ten more trees do not help there.
    categorical
        Numeric columns to treat as categories.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_depth: int = 5,
        learning_rate: float = 0.1,
        subsample: float = 1.0,
        *,
        loss: str | None = None,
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
        self.early_stopping = early_stopping
        self.min_samples_leaf = min_samples_leaf
        self.categorical = categorical
        self.random_state = random_state

    def _estimator(self) -> Any:
        losses = ["squared_error", "absolute_error", "huber", "poisson", "gamma"]
        losses = ["log_loss", "exponential"] if isinstance(self, Classifier) else losses
        choose("loss", loss := self.loss or losses[0], losses)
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
