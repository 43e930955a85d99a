"""The first half of PiML's workflow: load, choose columns, and split."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from IPython.display import display
from sklearn.model_selection import train_test_split

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.datasets import load
from glmwidgets.data.given import as_split
from glmwidgets.data.identifiers import identifiers
from glmwidgets.data.inputs import as_table
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, as_column, as_names, is_column_name
from glmwidgets.data.table import HEADER_HINT, Name, Table, as_numbers
from glmwidgets.errors import DataError, SettingError, choose, counted, listing
from glmwidgets.explanation import Explanation
from glmwidgets.fitting.bases import FEW_NUMBERS
from glmwidgets.manager import ModelManager

_FEW_VALUES = 5


class Rows(NamedTuple):
    """The training or the test rows."""

    X: pd.DataFrame
    y: pd.Series
    sample_weight: pd.Series | None


class DataSteps:
    """The calls of `Experiment` that come before any model."""

    def __init__(self) -> None:
        self._data: Table | None = None
        self._excluded: list[Name] = []
        self._types: dict[Name, str] = {}
        self._forget_split()

    def _forget_split(self) -> None:
        self._split: tuple[pd.DataFrame, pd.Series, Any, Any, Any] | None = None
        self._models: dict[str, tuple[Any, Explanation]] = {}
        self._manager: ModelManager | None = None
        self._notes: list[Note] = []

    @property
    def _table(self) -> Table:
        if self._data is None:
            raise SettingError(order("data_loader"))
        return self._data

    def data_loader(self, data: Any = "BikeSharing", silent: bool = False) -> None:
        """Start from a dataset's name or a DataFrame. Earlier choices and models are dropped."""
        table = as_table(load(data) if isinstance(data, str) else data)
        self._data, self._excluded, self._types = table, [], {}
        self._forget_split()
        if not silent:
            display(table.data)

    @np.errstate(invalid="ignore")  # an infinity is shown as it is, and refused if it is used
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
        if not self._table.is_numeric(name):
            return True
        if self._table.is_time(name):
            return False
        few = len(set(column.array[:20].dropna())) < _FEW_VALUES and column.nunique() < _FEW_VALUES
        return few and not column.isin([np.inf, -np.inf]).any()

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
        if len(table.names) == 1:
            raise DataError(f"There is no column but {table.names[0]!r}. {HEADER_HINT}")
        choose("target", target, kept)
        reserved = [target, sample_weight] if is_column_name(sample_weight) else [target]
        X, y = table.data[[name for name in kept if name not in reserved]], table.series(target)
        if X.shape[1] == 0:
            raise DataError(f"There is no column left but {target!r}. Exclude fewer.")
        if target not in self._types:
            check_categorical(table, target, "The target")
            if table.is_time(target) or identifiers(MemorySplit(table), [target]):
                kind = "dates or times" if table.is_time(target) else "names, IDs or free text"
                raise DataError(
                    f"The target {target!r} holds {kind}. Choose another with target=, or make "
                    "numbers of it."
                )
        if y.iloc[:1000].nunique() < 2 and y.nunique() < 2:
            found = (
                f"only one class or value, {listing(y.dropna()[:1])}" if y.count() else "no values"
            )
            raise DataError(f"The target {target!r} has {found}. Choose another with target=.")
        task = task_type or ("classification" if self._is_categorical(target) else "regression")
        choose("task_type", task := str(task).lower(), ["regression", "classification"])
        if is_column_name(sample_weight):
            table.require([sample_weight], "weights column")
            sample_weight = table.series(sample_weight)
        weights = (
            None if sample_weight is None else as_column(sample_weight, table, "sample_weight")
        )

        known = np.flatnonzero(y.notna())
        train, test = _split_rows(len(y), known, test_ratio, random_state, train_idx, test_idx)
        if weights is not None:
            as_split(
                X.take(known), None, weights.take(known)
            )  # so that a bad weight is reported now
        self._forget_split()
        self._split, self._task = (X, y, weights, train, test), task
        if lost := len(y) - len(known):
            self._notes = [
                Note(
                    "dropped_rows",
                    f"Dropped {counted(lost, 'row')} with no value for {target!r}.",
                    [target],
                )
            ]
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

    def get_rows(self, use_test: bool = False) -> Rows:
        """``X, y, sample_weight`` of the training or test rows, as our estimators are given them."""
        rows = self._rows(ours=True)
        if not use_test:
            return Rows(rows["X"], rows["y"], rows["sample_weight"])
        if rows["test"] is None:
            raise SettingError("There are no test rows. Give data_prepare a test_ratio above 0.")
        return Rows(*rows["test"])

    def _rows(self, ours: bool) -> dict[str, Any]:
        """The arguments of `explain`. Only our estimators read feature types from dtypes."""
        if self._split is None:
            raise SettingError(order("data_prepare"))
        X, y, weights, train, test = self._split
        X = X.copy(deep=False)
        for name in X.columns:
            if self._types.get(name) == "numerical":
                if not self._table.is_time(name):
                    X[name] = as_numbers(X[name], f"Column {name!r}")
            elif ours and name in self._types:
                X[name] = X[name].astype("category")
            elif ours and self._table.is_numeric(name) and self._is_categorical(name):
                column = X[name].astype("category")
                X[name] = column.cat.rename_categories(column.cat.categories.rename(FEW_NUMBERS))

        def part(rows: Any) -> tuple[Any, Any, Any]:
            return X.take(rows), y.take(rows), None if weights is None else weights.take(rows)

        return dict(zip(["X", "y", "sample_weight"], part(train), strict=True)) | {
            "test": part(test) if len(test) else None
        }


def order(step: str) -> str:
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
