"""What all our estimators do with their input."""

import warnings
from collections.abc import Iterator, Mapping, MappingView, Sequence
from copy import deepcopy
from types import MappingProxyType
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from glmwidgets.data.checks import check_target_absent
from glmwidgets.data.date_checks import dated_like
from glmwidgets.data.given import as_split
from glmwidgets.data.identifiers import identifiers
from glmwidgets.data.inputs import as_table, by_partition
from glmwidgets.data.spellings import near_duplicates
from glmwidgets.data.split import Split, as_names, classes_of, is_column_name, lined_up, target_name
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, listing
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.design_notes import warn_of_unseen
from glmwidgets.fitting.limits import MAX_CLASSES

_LISTS = ("categorical", "interactions")
_DICTS = ("reference", "transforms", "monotone")
_FLEETING: Any = (Iterator, MappingView)  # which cannot be read twice, or cannot be cloned


def _lasting(value: Any) -> Any:
    """A list in place of an iterator. Anything else is returned itself, as `clone` requires."""
    has_fleeting = isinstance(value, list | tuple) and any(isinstance(v, _FLEETING) for v in value)
    if isinstance(value, _FLEETING) or has_fleeting:
        return [tuple(item) if isinstance(item, _FLEETING) else item for item in value]
    return value


def _is_text(table: Table, name: Name) -> bool:
    """Of the columns that are no features, weights and exposure are numbers or flags."""
    return not table.is_numeric(name) and table.dtypes[name].kind != "b"


Rows = TypeVar("Rows", bound=Split)


class TableEstimator(BaseEstimator):
    """An estimator that finds its columns by name, or by position in an array."""

    features_: list[Name]
    weighted_ = False  # whether it was fitted with weights
    set_aside_: Sequence[Name] = ()  # the columns of names, IDs or free text
    zones_: Mapping[Name, Any] = MappingProxyType(
        {}
    )  # the time zone of each feature that has dates

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _LISTS:
            value = _lasting(value)
        elif name in _DICTS and isinstance(value, _FLEETING):
            value = dict(value)
        super().__setattr__(name, value)

    def __copy__(self) -> Self:
        """The model as it is now, whatever is done to this one's fit or keywords later."""
        twin: Any = object.__new__(type(self))
        twin.__dict__.update(vars(self))  # a new fit replaces these, and changes none
        for name in vars(self).keys() & {*_LISTS, *_DICTS}:
            setattr(twin, name, deepcopy(getattr(self, name)))
        return twin

    @property
    def weights_column_(self) -> Name | None:
        """The column that held the weights in `fit`, if one did."""
        used = {*self.features_, *self.set_aside_, *self._offset_columns()}
        spare = [name for name in self.columns_ if name not in used]
        weighted = vars(self).get("weighted_", True)  # an older pickle does not say
        return spare[0] if weighted and len(spare) == 1 else None

    def fitted_design(self) -> Design:
        """How the fitted model reads the columns."""
        raise NotImplementedError

    def _named_columns(self) -> set[Name]:
        """The columns that the keywords name, which the user therefore means to use."""
        named = set(as_names(getattr(self, "categorical", None)))
        for keyword in _DICTS:
            if isinstance(entries := getattr(self, keyword, None), Mapping):
                named.update(entries)
        for group in self._listed_interactions():
            named.update(as_names(group))
        return named

    def _listed_interactions(self) -> list[Any]:
        return as_names(getattr(self, "interactions", None))

    def _offset_columns(self) -> list[Name]:
        return []

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a DataFrame or an array. Weights may be a column's name."""
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        reserved = [sample_weight] if is_column_name(sample_weight) else []
        self.fit_rows(as_split(X, y, sample_weight), reserved)
        for name, levels in self.levels_.items():
            if twins := near_duplicates(f"Column {name!r}", filter(None, levels)):
                warnings.warn(twins, stacklevel=2)
        if hasattr(self, "fit_"):  # trees have none
            self.fit_.warn()
        return self

    def fit_rows(self, split: Split, reserved: Sequence[Name] = ()) -> Self:
        """`fit` for rows that are already checked. The ``reserved`` columns are not features."""
        raise NotImplementedError

    def _training_rows(self, split: Rows, reserved: Sequence[Name]) -> tuple[Rows, list[Name]]:
        """The rows that carry weight, and the columns that are features."""
        split = split.weighted()
        features = [name for name in split.names if name not in reserved]
        assert split.preview.y is not None
        check_target_absent(split.preview.table, features, split.preview.y)
        aside = set(identifiers(split, features)) - self._named_columns()
        if aside and len(aside) == len(features):
            raise DataError(
                f"There is nothing to fit on but {listing(features)}, which is different in most "
                "rows, like an ID or free text. If it really is a set of categories, give it the "
                "category dtype."
            )
        return split, [name for name in features if name not in aside]

    def _remember_columns(self, split: Split, features: list[Name], design: Design) -> None:
        table, self.weighted_ = split.preview.table, split.has_weights
        self.features_, self.columns_, self.named_ = features, table.names, table.named
        self.n_features_in_, self.levels_ = len(self.columns_), design.levels
        used = set(features)
        self.set_aside_ = [n for n in table.names if n not in used and _is_text(table, n)]
        self.zones_ = {name: zone for name, zone in table.zones.items() if name in used}
        self.__dict__.pop("feature_names_in_", None)
        if table.named and all(isinstance(name, str) for name in self.columns_):
            self.feature_names_in_ = np.array(self.columns_, dtype=object)

    def table_for(self, X: Any) -> Table:
        """``X`` under the column names that the model was fitted with."""
        check_is_fitted(self)
        table = as_table(X).conformed(self.columns_, self.named_, type(self).__name__)
        table.require(self.features_)
        if not isinstance(X, Table):  # which an Explanation has, with checks and notes of its own
            table = self.with_dates(table)
            warn_of_unseen(self.fitted_design(), table)
        return table

    def with_dates(self, table: Table) -> Table:
        """A table with dates where the model had them, and in the same time zones."""
        if not self.zones_ and not table.zones:
            return table
        return dated_like(table, self.zones_, set(self.features_) - set(self.levels_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Regressor(RegressorMixin):
    """One of our regressors."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, on rows that are checked as for `fit`."""
        rows = lined_up(X, y, sample_weight)
        return super().score(rows.table, rows.y, rows.weights)


class Classifier(ClassifierMixin):
    """One of our classifiers."""

    @by_partition
    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share predicted rightly, on rows that are checked as for `fit`."""
        rows = lined_up(X, y, sample_weight)
        return super().score(rows.table, rows.y, rows.weights)


def class_array(classes: list[Any]) -> Any:
    """Classes as ``classes_``; NumPy would turn a mixture of types into text."""
    return np.array(classes, dtype=object if len(set(map(type, classes))) > 1 else None)


def require_labels(split: Split) -> list[Any]:
    """The target's classes, or an error if it looks like a quantity."""
    assert split.preview.y is not None
    classes = classes_of(split.preview.y)
    fractions = any(isinstance(label, float) and label % 1 > 0 for label in classes)
    if fractions or len(classes) > MAX_CLASSES:
        raise DataError(
            f"Unknown label type: the target {target_name(split.preview.y)!r} has continuous or very many "
            f"values ({listing(classes, 3)}). Use a regressor or, for proportions, "
            "GLMRegressor(family='binomial')."
        )
    return classes
