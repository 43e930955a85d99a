"""A column through a scikit-learn transformer, as one basis."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.model_selection import KFold

from glmwidgets.data.dates import moments
from glmwidgets.data.spellings import Speller
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, SettingError, choose, listing, log_handled, needs_memory
from glmwidgets.fitting.bands import Binned  # which older pickles look for here
from glmwidgets.fitting.bases import MISSING, Basis, Coded, Curve, Encoded, Levels, Numbers
from glmwidgets.fitting.bins import bin_names, date_bin_names, inner_edges
from glmwidgets.fitting.choosing import CHOSEN_FORMS
from glmwidgets.fitting.date_parts import PARTS
from glmwidgets.fitting.row_by_row import depends_on_other_rows
from glmwidgets.fitting.smoothing import LINE, SMOOTH_FORMS
from glmwidgets.fitting.supervision import needs_target, sees_target
from glmwidgets.fitting.target_encoding import Outcome, fitted
from glmwidgets.versions import quantile_bins

_FUNCTIONS = {"log": np.log, "sqrt": np.sqrt, "exp": np.exp}
_TRANSFORMERS = {
    **{name: preprocessing.FunctionTransformer(f) for name, f in _FUNCTIONS.items()},
    "poly": preprocessing.PolynomialFeatures(degree=2, include_bias=False),
    "spline": preprocessing.SplineTransformer(
        n_knots=6, include_bias=False, extrapolation="linear"
    ),
    "bins": quantile_bins(5, subsample=None),
    "onehot": preprocessing.OneHotEncoder(),
    "ordinal": preprocessing.OrdinalEncoder(),
    "target": preprocessing.TargetEncoder(),
}
SHORT_NAMES = [*_TRANSFORMERS, *PARTS, *SMOOTH_FORMS, LINE, *CHOSEN_FORMS]
_FOLDS = 5


def as_transformer(value: Any) -> Any:
    """An unfitted transformer, from a short name or a transformer."""
    if not hasattr(value, "transform"):
        choose("transform", value, SHORT_NAMES)
        if value not in _TRANSFORMERS:
            raise SettingError(f"The transform {value!r} has no settings.")
        value = _TRANSFORMERS[value]
    return deepcopy(clone(value))  # a frozen one is its own clone


def _needs_only_extremes(transformer: Any) -> bool:
    """Whether a transformer learns the same from a column's least and greatest values as from all."""
    if type(transformer) is preprocessing.SplineTransformer:
        return not (isinstance(transformer.knots, str) and transformer.knots == "quantile")
    return type(transformer) in (
        preprocessing.FunctionTransformer,
        preprocessing.PolynomialFeatures,
    )


def _encodes_levels(transformer: Any) -> bool:
    first = transformer.steps[0][1] if hasattr(transformer, "steps") else transformer
    return type(first).__name__.endswith("Encoder")


@dataclass
class _Transformed:
    """A fitted transformer of one numeric column; repeated values are transformed once."""

    source: Numbers
    transformer: Any
    keep: Any = None
    takes_dates: bool = False

    def __call__(self, table: Table) -> Encoded:
        values, codes = self.source.column(table, self.source.label), None
        if len(values) > 2000 and len(pd.unique(values[:2000])) < 500:
            codes, values = pd.factorize(values)
        values = moments(values) if self.takes_dates else values
        output = _dense(self.transformer.transform(_as_frame(self.source.label, values)))
        return Encoded(output if self.keep is None else output[:, self.keep], codes)


def _as_frame(name: Name, values: Any) -> pd.DataFrame:
    return pd.DataFrame({str(name): values})


def _dense(output: Any) -> Array:
    array = np.asarray(output.toarray() if sparse.issparse(output) else output, dtype=float)
    return array.reshape(len(array), -1)


def _output_names(transformer: Any, name: Name, width: int) -> list[str]:
    if isinstance(transformer, preprocessing.FunctionTransformer) and width == 1:
        function = getattr(transformer.func, "__name__", "<")
        return [f"transformed {name}" if function.startswith("<") else f"{function}({name})"]
    try:
        names = [str(output) for output in transformer.get_feature_names_out()]
    except (AttributeError, ValueError):
        log_handled("A transform did not name its outputs")
        names = [f"{name}[{at}]" for at in range(width)]
    return [f"transformed {name}"] if names == [str(name)] else names


class Learned(NamedTuple):
    """A column's basis. If that saw the target, also how, and a cross-fitted one to train on."""

    basis: Basis
    stand_in: Basis | None = None
    saw_target: str | None = None


def transformed(
    split: Split,
    name: Name,
    transformer: Any,
    outcome: Callable[[], Outcome],
    reference: Any,
    categorical: bool,
) -> Learned:
    """The basis for a transformed column."""
    if isinstance(transformer, preprocessing.OneHotEncoder | preprocessing.OrdinalEncoder):
        if transformer.min_frequency is None and transformer.max_categories is None:
            return Learned(_ordered(split, name, transformer, reference))
    if not split.in_memory and (categorical or not _needs_only_extremes(transformer)):
        raise needs_memory(
            f"The transform {type(transformer).__name__} of {name!r}",
            "Use 'log', 'sqrt', 'exp', 'poly', 'spline', 'onehot' or 'ordinal', or add the "
            "transformed column to the frame.",
        )
    source: Levels | Numbers
    if categorical or _encodes_levels(transformer):
        source = Levels.learn(split, name, reference)
        _check_takes_levels(split.preview.table, source, transformer)
        column = _as_frame(name, _labels(source).take(source.positions(split.preview.table)))
        if isinstance(transformer, preprocessing.OneHotEncoder) and reference is not None:
            transformer.set_params(drop=[_labels(source)[source.reference]])
    else:
        source = Numbers.filled(split, [name])
        is_bins = isinstance(transformer, preprocessing.KBinsDiscretizer)
        if is_bins and transformer.encode != "ordinal":
            return Learned(_binned(split.whole("Binning"), source, transformer, reference))
        if reference is not None:
            raise SettingError(
                f"Column {name!r} is transformed into a curve, so it has no reference level. Take "
                "it out of reference, or use the 'bins' or 'onehot' transform."
            )
        values = source.column(split.preview.table, name)
        if split.preview.table.is_date(name) and _takes_dates(transformer, name, values):
            values = moments(values)
        column = _as_frame(name, values)

    def basis_of(step: Any) -> Basis:
        _require_row_by_row(name, step, column)
        return (
            _encoded(source, step) if isinstance(source, Levels) else _curved(source, step, column)
        )

    with np.errstate(all="ignore"):
        if not sees_target(transformer):
            return Learned(basis_of(transformer.fit(column, None)))
        target = outcome()
        if (
            isinstance(transformer, preprocessing.TargetEncoder)
            and transformer.target_type == "auto"
        ):
            is_label = target.values.dtype != float
            transformer.set_params(target_type="multiclass" if is_label else "continuous")
        try:
            step = fitted(transformer, column, target)
        except ValueError as error:
            raise SettingError(
                f"The transform of {name!r} cannot be fitted: {error} With an exposure or offset, "
                "it is given a rate in place of classes or counts. 'target' takes any of them."
            ) from error
        if needs_target(transformer):
            how = f"the encoding of {name!r}"
        elif (blind := _fitted_blind(transformer, step, column)) is not None:
            return Learned(basis_of(blind))
        else:
            how = f"fitting the transform of {name!r}, which may have learned from it"
        basis = basis_of(step)
        held_out = _cross_fitted(transformer, column, target, basis)
    return Learned(basis, Curve(name, (name,), basis.names, lambda table: Encoded(held_out)), how)


def _takes_dates(transformer: Any, name: Name, days: Array) -> bool:
    """Whether the user's function works on dates, as one that reads ``.dt`` does."""
    if not isinstance(transformer, preprocessing.FunctionTransformer):
        return False
    try:
        _dense(clone(transformer).fit_transform(_as_frame(name, moments(days[:2]))))
    except (TypeError, ValueError, AttributeError):
        log_handled("A transform refused dates")
        return False
    return transformer.func is not None


def _check_takes_levels(table: Table, levels: Levels, transformer: Any) -> None:
    name = levels.label
    if not table.is_numeric(name):
        if not _takes_labels(transformer, levels):
            raise SettingError(
                f"Column {name!r} holds categories, so it needs 'onehot', 'ordinal', 'target' or an "
                "encoder. If it is a quantity, convert it to numbers or, in an Experiment, pass "
                f"feature_type={{{name!r}: 'numerical'}} to data_summary."
            )
    elif isinstance(transformer, preprocessing.FunctionTransformer):
        if not _takes_labels(transformer, levels):
            raise SettingError(
                f"Column {name!r} is in categorical, but its transform is a function of numbers. "
                "Take it out of categorical, or out of transforms."
            )


def _takes_labels(transformer: Any, levels: Levels) -> bool:
    """scikit-learn's transformers take numbers, encoders apart; the user's own may take anything."""
    if isinstance(transformer, preprocessing.FunctionTransformer):
        try:
            _dense(clone(transformer).fit_transform(_as_frame(levels.label, _labels(levels))))
        except (TypeError, ValueError, AttributeError):
            log_handled("A transform refused the levels")
            return False
        return True
    steps = [step for _, step in getattr(transformer, "steps", [("", transformer)])]
    is_scikit_learns = type(transformer).__module__.startswith("sklearn.")
    return not is_scikit_learns or any(map(_encodes_levels, steps))


def _fitted_blind(transformer: Any, informed: Any, column: pd.DataFrame) -> Any:
    """A fit that was never given the target, if it is the same as the ``informed`` one."""
    try:
        blind = clone(transformer).fit(column, object())  # unlike None, never taken for "no target"
        output, expected = (_dense(each.transform(column)) for each in (blind, informed))
    except Exception:  # the user's own step, trying to use the target
        log_handled("A transform could not be fitted without the target")
        return None
    return blind if np.array_equal(output, expected, equal_nan=True) else None


def _cross_fitted(transformer: Any, column: pd.DataFrame, target: Outcome, basis: Basis) -> Array:
    """Each row encoded by a fit that did not see it, or the model would learn the noise."""
    held_out = np.empty((len(column), basis.width))
    folds = KFold(min(_FOLDS, len(column)), shuffle=True, random_state=0)
    for train, test in folds.split(column):
        fold = fitted(transformer, column.iloc[train].reset_index(drop=True), target.take(train))
        output = _dense(fold.transform(column.iloc[test]))
        if output.shape[1] != basis.width:
            raise SettingError(
                f"The transform of {basis.label!r} learns from the target, so it is fitted again on "
                f"parts of the rows, where it gives {output.shape[1]} columns in place of "
                f"{basis.width}. Make it give a fixed number, or merge rare levels and classes."
            )
        held_out[test] = output
    return _unknown_as_average(held_out)


def _unknown_as_average(encoded: Array) -> Array:
    """A hand-written encoder may give NaN for a level that it did not meet."""
    unknown = np.isnan(encoded)
    if not unknown.any() or unknown.all(axis=0).any():
        return encoded
    return np.where(unknown, np.nanmean(encoded, axis=0), encoded)


def _require_row_by_row(name: Name, step: Any, column: pd.DataFrame) -> None:
    def run(rows: Table) -> Any:
        if rows.series(str(name)).hasnans:
            raise DataError("A gap is filled, or named, before it reaches the transformer.")
        return step.transform(rows.frame([str(name)]).reset_index(drop=True))

    if depends_on_other_rows(run, Table(column), [str(name)]):
        raise SettingError(
            f"The transform of {name!r} gives a row one value alone and another among other rows, "
            "so it cannot predict. Learn what it needs in fit, or add the column to the frame first."
        )


def _ordered(split: Split, name: Name, encoder: Any, reference: Any) -> Basis:
    """One-hot flags or ranks, in the encoder's order of levels if it has one."""
    dropped = getattr(encoder, "drop", None)
    if reference is None and not isinstance(dropped, str | None):
        reference = dropped[0]
    levels, order = Levels.learn(split, name, reference), None
    if not isinstance(encoder.categories, str):
        order = list(encoder.categories[0])
        order = list(map(Speller(levels.levels).level, order))
        if left_out := [level for level in levels.levels if level not in [*order, None]]:
            raise DataError(
                f"The order of levels given for {name!r} leaves out {listing(left_out)}."
            )
        levels = Levels.learn(split, name, reference, order)
    if isinstance(encoder, preprocessing.OneHotEncoder):
        return levels
    known = np.array([level is not None for level in levels.levels])
    ranks = np.array([(order or levels.levels).index(v) for v in levels.levels if v is not None])
    coding = np.full((levels.width, 1), np.average(ranks, weights=levels.shares[known]))
    coding[known, 0] = ranks
    if known.all():
        return Coded(name, (name,), [f"{name} (rank)"], levels, coding)
    names = [f"{name} (rank)", f"{name} is missing"]  # missing has no place in the order
    return Coded(name, (name,), names, levels, np.c_[coding, ~known])


def _labels(levels: Levels) -> pd.Categorical:
    """Each level as an encoder gets it: its value or, beside a gap or another type, its name."""
    is_plain = set(map(type, levels.levels)) in ({int}, {float})
    labels = levels.levels if is_plain else levels.names
    return pd.Categorical(labels, categories=pd.unique(np.array(labels)))


def _encoded(levels: Levels, encoder: Any) -> Basis:
    name = levels.label
    coding = _unknown_as_average(_dense(encoder.transform(_as_frame(name, _labels(levels)))))
    if not np.isfinite(coding).all():
        wrong = [levels.names[at] for at in np.flatnonzero(~np.isfinite(coding).all(axis=1))]
        raise DataError(
            f"The transform of {name!r} is not defined for {listing(wrong, 5)}. Use another."
        )
    return Coded(name, (name,), _output_names(encoder, name, coding.shape[1]), levels, coding)


def _curved(source: Numbers, transformer: Any, column: pd.DataFrame) -> Basis:
    name = source.label
    width = _dense(transformer.transform(column.iloc[:1])).shape[1]
    names = _output_names(transformer, name, width)
    keep = np.array([label != "1" for label in names])  # a polynomial's own intercept
    if not keep.any():
        raise SettingError(f"The transform of {name!r} gives only a constant. Use a higher degree.")
    takes_dates = column.dtypes.iloc[0].kind == "M"
    function = _Transformed(source, transformer, None if keep.all() else keep, takes_dates)
    return Curve(name, (name,), [n for n in names if n != "1"], function, source)


def _binned(split: MemorySplit, source: Numbers, discretizer: Any, reference: Any) -> Binned:
    name, values = source.label, split.table.numbers(source.label)
    known = ~np.isnan(values)
    edges = inner_edges(discretizer, values[known], split.row_weights[known])
    if split.table.is_date(name):  # the first date in each bin, where an edge may be at 3 a.m.
        dates = np.unique(values[known])
        edges = dates[np.searchsorted(dates, edges)]
    names = date_bin_names(edges) if split.table.is_date(name) else bin_names(edges)
    levels: list[Any] = list(names)
    if split.table.has_gaps(name):
        names.append(MISSING)
        levels.append(None)
    if reference is not None:
        choose(f"reference bin of {name!r}", reference, names)
    at = 0 if reference is None else names.index(reference)
    bins = Binned(name, (name,), names, levels, np.empty(0), at, source, edges, fills_gaps=False)
    bins.measured, bins.chosen_reference = False, reference is not None
    bins.shares = split.counts(bins.positions(split.table), bins.width)
    return bins
