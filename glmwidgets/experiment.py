"""PiML's GLM workflow. It only delegates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import train_test_split

from glmwidgets.charts.model import numeric_rows
from glmwidgets.data.datasets import load
from glmwidgets.data.split import as_names, as_split, is_column_name
from glmwidgets.data.table import Name, Table, as_numbers, as_table
from glmwidgets.errors import DataError, SettingError, choose, counted, listing
from glmwidgets.explanation import Explanation, explain
from glmwidgets.explanation.build import fitted_copy
from glmwidgets.manager import ModelManager
from glmwidgets.models.base import TableEstimator
from glmwidgets.widgets import (
    ContributionPanel,
    Explorer,
    ImportancePanel,
    RowPanel,
)
from glmwidgets.widgets.charts import NumericCoefficientPanel
from glmwidgets.widgets.explorer import Stack

_CHARTS: dict[str, list[Any]] = {
    "glm_coef_plot": [NumericCoefficientPanel],
    "glm_coef_table": [],
    "global_fi": [ImportancePanel],
    "local_fi": [RowPanel, ContributionPanel],
}
_FEW_VALUES = 5


@dataclass(frozen=True)
class Result:
    """What ``return_data=True`` returns: a table, and the live chart if there is one."""

    data: pd.DataFrame
    figure: Any = None

    def _ipython_display_(self) -> None:
        """The call has already displayed it."""


class Experiment:
    """Load, prepare, train, interpret: PiML's calls, in that order."""

    def __init__(self) -> None:
        self._data: Table | None = None
        self._excluded: list[Name] = []
        self._types: dict[Name, str] = {}
        self._forget_split()

    def _forget_split(self) -> None:
        self._split: tuple[pd.DataFrame, pd.Series, Any, Any, Any] | None = None
        self._models: dict[str, tuple[Any, Explanation]] = {}
        self._manager: ModelManager | None = None
        self._notes: list[str] = []

    @property
    def _table(self) -> Table:
        if self._data is None:
            raise SettingError(_order("data_loader"))
        return self._data

    def data_loader(self, data: Any = "BikeSharing", silent: bool = False) -> None:
        """Start from a dataset's name or a DataFrame. Earlier choices and models are dropped."""
        table = as_table(load(data) if isinstance(data, str) else data)
        self._data, self._excluded, self._types = table, [], {}
        self._forget_split()
        if not silent:
            display(table.data)

    def data_summary(
        self,
        feature_exclude: Sequence[Name] | None = None,
        feature_type: Mapping[Name, str] | None = None,
        silent: bool = False,
    ) -> None:
        """Leave columns out, and say which are ``"categorical"`` or ``"numerical"``.

        By default a column is categorical if it is not numeric or has fewer than 5 values.
        """
        names = self._table.names
        excluded, types = as_names(feature_exclude), dict(feature_type or {})
        for name in [*excluded, *types]:
            choose("column", name, names)
        for kind in types.values():
            choose("feature type", kind, ["categorical", "numerical"])
        if (excluded, types) != (self._excluded, self._types):
            self._excluded, self._types = excluded, types
            self._forget_split()
        if not silent:
            frame = self._table.data.drop(columns=excluded)
            kinds = ["categorical" if self._is_categorical(name) else "numerical" for name in frame]
            facts = pd.DataFrame(
                {"type": kinds, "missing": frame.isna().sum(), "distinct": frame.nunique()}
            )
            numbers = frame.loc[:, facts["type"] == "numerical"].select_dtypes("number")
            display(
                facts.join(numbers.agg(["mean", "std", "min", "max"]).T)
                if numbers.shape[1]
                else facts
            )

    def _is_categorical(self, name: Name) -> bool:
        if name in self._types:
            return self._types[name] == "categorical"
        column = self._table.series(name)
        few = column.iloc[:1000].nunique() < _FEW_VALUES and column.nunique() < _FEW_VALUES
        return few or not self._table.is_numeric(name)

    def data_prepare(
        self,
        target: Name | None = None,
        task_type: str | None = None,
        test_ratio: float = 0.2,
        random_state: int | None = 0,
        train_idx: Any = None,
        test_idx: Any = None,
        sample_weight: Any = None,
        silent: bool = False,
    ) -> None:
        """Choose the target (by default the last column) and split the rows.

        ``train_idx`` and ``test_idx`` are positions; either alone leaves the other rows to the other.
        Models trained on an earlier split are dropped.
        """
        table = self._table
        kept = [name for name in table.names if name not in self._excluded]
        target = kept[-1] if target is None else target
        choose("target", target, kept)
        task = task_type or ("classification" if self._is_categorical(target) else "regression")
        choose("task_type", task := str(task).lower(), ["regression", "classification"])
        weights = as_split(table, None, sample_weight).weights
        reserved = [target, sample_weight] if is_column_name(sample_weight) else [target]
        X, y = table.data[[name for name in kept if name not in reserved]], table.series(target)
        if X.shape[1] == 0:
            raise DataError(
                f"There is no column but {target!r}. If it came from a file, check pd.read_csv's sep=."
            )

        known = np.flatnonzero(y.notna())
        train, test = _split_rows(len(y), known, test_ratio, random_state, train_idx, test_idx)
        self._forget_split()
        self._split, self._task = (X, y, weights, train, test), task
        if lost := len(y) - len(known):
            self._notes = [f"Dropped {counted(lost, 'row')} with no value for {target!r}."]
        if not silent:
            facts = {
                "target": target,
                "task": task,
                "features": X.shape[1],
                "train rows": len(train),
                "test rows": len(test),
                "rows without a target": lost,
            }
            display(pd.Series(facts, name="").to_frame())

    def _rows(self, ours: bool) -> dict[str, Any]:
        """The arguments of `explain`. Only our estimators read feature types from dtypes."""
        if self._split is None:
            raise SettingError(_order("data_prepare"))
        X, y, weights, train, test = self._split
        X = X.copy(deep=False)
        for name in X.columns:
            if self._types.get(name) == "numerical":
                X[name] = as_numbers(X[name], f"Column {name!r}")
            elif (
                ours
                and self._is_categorical(name)
                and (name in self._types or self._table.is_numeric(name))
            ):
                X[name] = X[name].astype("category")

        def part(rows: Any) -> tuple[Any, Any, Any]:
            return X.take(rows), y.take(rows), None if weights is None else weights[rows]

        return dict(zip(["X", "y", "sample_weight"], part(train), strict=True)) | {
            "test": part(test) if len(test) else None
        }

    def model_train(self, model: Any, name: str | None = None) -> None:
        """Fit a copy of an estimator on the training rows. A name used before is replaced."""
        rows = self._rows(isinstance(model, TableEstimator))
        if is_regressor(model) if self._task == "classification" else is_classifier(model):
            raise SettingError(
                f"{type(model).__name__} does not do {self._task}. Use another estimator, or "
                "another task_type in data_prepare."
            )
        self.register(fitted_copy(model, rows["X"], rows["y"], rows["sample_weight"]), name)

    def register(self, model: Any, name: str | None = None) -> None:
        """Add a model that is already fitted."""
        name = type(model).__name__ if name is None else name
        explanation = explain(model, **self._rows(isinstance(model, TableEstimator)))
        explanation.train.notes.extend(self._notes)
        if self._manager is not None:
            self._manager.update(models={**self._manager.models, name: explanation})
        self._models[name] = model, explanation

    def _entry(self, name: str | None) -> tuple[str, Any, Explanation]:
        if not self._models:
            raise SettingError(_order("model_train"))
        name = list(self._models)[-1] if name is None else name
        choose("model", name, self._models)
        return name, *self._models[name]

    def get_model(self, model: str) -> Any:
        """A fitted estimator."""
        return self._entry(model)[1]

    def get_model_list(self) -> list[str]:
        """The models' names."""
        return list(self._models)

    def model_diagnose(
        self, model: str | None = None, show: str = "accuracy_table", return_data: bool = False
    ) -> Result | None:
        """Show the accuracy on the training and test rows."""
        explanation = self._entry(model)[2]
        choose("show", show, ["accuracy_table"])
        display((table := explanation.accuracy()).round(4))
        return Result(table) if return_data else None

    def explore(self, model: str | None = None, **traits: Any) -> Explorer:
        """The explorer, on every model. Models trained later join it."""
        name = self._entry(model)[0]
        if self._manager is None:
            self._manager = ModelManager({key: entry[1] for key, entry in self._models.items()})
        self._manager.update(model=name, **traits)
        return Explorer(self._manager)

    def model_interpret(
        self,
        model: str | None = None,
        show: str | None = None,
        uni_feature: Name | None = None,
        sample_id: int = 0,
        centered: bool = True,
        use_test: bool = False,
        original_scale: bool = False,
        return_data: bool = False,
        figsize: tuple[float, float] | None = None,
    ) -> Result | None:
        """Show a live chart or a table; with no ``show``, the explorer.

        Parameters
        ----------
        show
            ``"glm_coef_plot"``, ``"glm_coef_table"``, ``"global_fi"`` or ``"local_fi"``.
        uni_feature
            The feature whose coefficients are shown; by default, all the numeric ones.
        figsize
            The chart's width and height in inches.
        """
        name, _, explanation = self._entry(model)
        traits = {
            "feature": uni_feature,
            "sample_id": sample_id,
            "centered": centered,
            "use_test": use_test,
            "original_scale": original_scale,
        }
        if show is None:
            display(explorer := self.explore(name, **traits))
            return Result(explorer.manager.importance, explorer) if return_data else None
        choose("show", show, _CHARTS)
        manager = ModelManager({name: explanation}, **traits)
        table = _piml_table(manager, show) if return_data or not _CHARTS[show] else None
        chart = Stack(manager, _CHARTS[show], figsize) if _CHARTS[show] else None
        display(table if chart is None else chart)
        return Result(table, chart) if return_data else None


def _order(step: str) -> str:
    return (
        f"Call {step}() first. The order is data_loader, data_summary (optional), data_prepare, "
        "model_train, and then model_diagnose, model_interpret or explore."
    )


def _split_rows(
    count: int, known: Any, ratio: float, seed: int | None, train: Any, test: Any
) -> tuple[Any, Any]:
    """The positions of the training and test rows, among those with a ``known`` target."""
    if train is None and test is None:
        if not isinstance(ratio, Real) or not 0 <= ratio < 1:
            raise SettingError(f"test_ratio must be at least 0 and below 1; got {ratio!r}.")
        return (
            tuple(train_test_split(known, test_size=ratio, random_state=seed))
            if ratio
            else (known, known[:0])
        )
    given: list[Any] = [None if rows is None else np.asarray(rows) for rows in (train, test)]
    for rows in (rows for rows in given if rows is not None and len(rows)):
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count:
            raise SettingError(f"train_idx and test_idx are row positions, from 0 to {count - 1}.")
    train = np.setdiff1d(known, given[1]) if train is None else given[0]
    test = np.setdiff1d(known, train) if test is None else given[1]
    if len(both := np.intersect1d(train, test)):
        raise SettingError(f"Rows {listing(both, 5)} are in both train_idx and test_idx.")
    return train[np.isin(train, known)], test[np.isin(test, known)].astype(int)


def _piml_table(manager: ModelManager, show: str) -> pd.DataFrame:
    """The numbers behind a ``show``, under PiML's column names."""
    if show == "global_fi":
        return manager.importance.set_axis(["Feature Name", "Importance"], axis=1)
    if show == "local_fi":
        return manager.local.table.set_axis(["Feature Name", "Feature Value", "Effect"], axis=1)
    table = manager.explanation.labelled_coefficients(manager.original_scale)
    table = table[table["features"].map(len) > 0]
    if manager.feature is not None:
        table = table[[manager.feature in features for features in table["features"]]]
    elif show == "glm_coef_plot":
        table = table[numeric_rows(manager.explanation, table)]
    names = {"class": "Class", "label": "Feature Name", "estimate": "Coefficient"}
    return table.filter(list(names)).rename(columns=names).reset_index(drop=True)
