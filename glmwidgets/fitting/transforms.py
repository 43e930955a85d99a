"""A column through a scikit-learn transformer, as one basis."""

import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils import get_tags

from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, SettingError, choose, listing, needs_memory
from glmwidgets.fitting.bases import Basis, Coded, Curve, Encoded, Gap, Levels, Numbers

_FUNCTIONS = {"log": np.log, "sqrt": np.sqrt, "exp": np.exp}
_TRANSFORMERS = {
    **{name: preprocessing.FunctionTransformer(f) for name, f in _FUNCTIONS.items()},
    "poly": preprocessing.PolynomialFeatures(degree=2, include_bias=False),
    "spline": preprocessing.SplineTransformer(
        n_knots=6, include_bias=False, extrapolation="linear"
    ),
    "bins": preprocessing.KBinsDiscretizer(
        5, quantile_method="averaged_inverted_cdf", subsample=None
    ),
    "onehot": preprocessing.OneHotEncoder(),
    "ordinal": preprocessing.OrdinalEncoder(),
    "target": preprocessing.TargetEncoder(),
}
SHORT_NAMES = list(_TRANSFORMERS)


def as_transformer(value: Any) -> Any:
    """An unfitted transformer, from a short name or a transformer."""
    if not hasattr(value, "transform"):
        choose("transform", value, SHORT_NAMES)
        value = _TRANSFORMERS[value]
    return clone(value)


def sees_target(transformer: Any) -> bool:
    """Whether a transformer, or any step inside it, is fitted with the target."""
    parts = [transformer, *transformer.get_params().values()]
    steps = [part for part in parts if hasattr(part, "transform") and hasattr(part, "get_params")]
    return any(hasattr(s, "__sklearn_tags__") and get_tags(s).target_tags.required for s in steps)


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


@dataclass(eq=False)
class Binned(Levels):
    """A numeric column cut into intervals, which are then levels."""

    source: Numbers | None = None
    edges: Any = None

    def positions(self, table: Table) -> Array:
        assert self.source is not None
        return np.searchsorted(self.edges, self.source.column(table, self.label), side="right")

    def gaps(self, split: Split) -> list[Gap]:
        return self.source.gaps(split) if self.source else []

    def level_notes(self, split: Split) -> list[str]:
        return []


@dataclass
class _Transformed:
    """A fitted transformer of one numeric column; repeated values are transformed once."""

    source: Numbers
    transformer: Any
    keep: Any = None

    def __call__(self, table: Table) -> Encoded:
        values, codes = self.source.column(table, self.source.label), None
        if len(values) > 2000 and len(pd.unique(values[:2000])) < 500:
            codes, values = pd.factorize(values)
        output = _dense(self.transformer.transform(_as_frame(self.source.label, values)))
        return Encoded(output if self.keep is None else output[:, self.keep], codes)


def _as_frame(name: Name, values: Any) -> pd.DataFrame:
    return pd.DataFrame({str(name): values})


def _dense(output: Any) -> Array:
    return np.asarray(output.toarray() if sparse.issparse(output) else output, dtype=float)


def _output_names(transformer: Any, name: Name, width: int) -> list[str]:
    if isinstance(transformer, preprocessing.FunctionTransformer) and width == 1:
        function = getattr(transformer.func, "__name__", "<")
        return [f"transformed {name}" if function.startswith("<") else f"{function}({name})"]
    try:
        names = [str(output) for output in transformer.get_feature_names_out()]
    except (AttributeError, ValueError):
        names = [f"{name}[{at}]" for at in range(width)]
    return [f"transformed {name}"] if names == [str(name)] else names


def transformed(
    split: Split, name: Name, transformer: Any, target: Array, reference: Any, categorical: bool
) -> tuple[Basis, Basis | None]:
    """The basis for a transformed column and, if it saw the target, a cross-fitted one to train on."""
    if isinstance(transformer, preprocessing.OneHotEncoder | preprocessing.OrdinalEncoder):
        if transformer.min_frequency is None and transformer.max_categories is None:
            return _ordered(split, name, transformer, reference), None
    if not split.in_memory and (categorical or not _needs_only_extremes(transformer)):
        raise needs_memory(
            f"The transform {type(transformer).__name__} of {name!r}",
            "Use 'log', 'sqrt', 'exp', 'poly', 'spline', 'onehot' or 'ordinal', or add the "
            "transformed column to the frame.",
        )
    if isinstance(transformer, preprocessing.TargetEncoder) and transformer.target_type == "auto":
        transformer.set_params(target_type="multiclass" if target.dtype != float else "continuous")
    if _encodes_levels(transformer) or categorical:
        if not _encodes_levels(transformer) and not split.table.is_numeric(name):
            raise SettingError(
                f"Column {name!r} holds categories, so it needs 'onehot', 'ordinal', 'target' or an "
                "encoder. If it is a quantity, convert it to numbers or, in an Experiment, pass "
                f"feature_type={{{name!r}: 'numerical'}} to data_summary."
            )
        basis, column = _encoded(split, name, transformer, target)
    else:
        basis, column = _curved(split, name, transformer, target, reference)
    if not sees_target(transformer):
        return basis, None
    # Each row is encoded by a fit that did not see it, or the model would learn the noise.
    held_out = np.empty((len(column), basis.width))
    for train, test in KFold(min(5, len(column)), shuffle=True, random_state=0).split(column):
        fold = clone(transformer).fit(column.iloc[train].reset_index(drop=True), target[train])
        held_out[test] = _dense(fold.transform(column.iloc[test]))
    return basis, Curve(name, (name,), basis.names, lambda table: Encoded(held_out))


def _ordered(split: Split, name: Name, encoder: Any, reference: Any) -> Basis:
    """One-hot flags or ranks, in the encoder's order of levels if it has one."""
    levels, order = Levels.learn(split, name, reference), None
    if not isinstance(encoder.categories, str):
        order = list(encoder.categories[0])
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


def _encoded(split: Split, name: Name, encoder: Any, target: Array) -> tuple[Basis, pd.DataFrame]:
    levels = Levels.learn(split, name)
    labels = pd.Categorical(levels.names, categories=pd.unique(np.array(levels.names)))
    column = _as_frame(name, labels.take(levels.positions(split.table)))
    coding = _dense(encoder.fit(column, target).transform(_as_frame(name, labels)))
    return Coded(
        name, (name,), _output_names(encoder, name, coding.shape[1]), levels, coding
    ), column


def _curved(
    split: Split, name: Name, transformer: Any, target: Array, reference: Any
) -> tuple[Basis, pd.DataFrame]:
    source = Numbers.filled(split, [name])
    values = source.column(split.table, name)
    column = _as_frame(name, values)
    if isinstance(transformer, preprocessing.KBinsDiscretizer) and transformer.encode != "ordinal":
        return _binned(split, source, transformer, reference), column
    with np.errstate(all="ignore"):
        transformer.fit(column, target)
        probe = _as_frame(name, np.quantile(values[:10_000], np.linspace(0, 1, 9)))
        output = _dense(transformer.transform(probe))
        alone = np.vstack([_dense(transformer.transform(probe.iloc[[at]])) for at in (0, -1)])
    if not np.allclose(
        alone, output[[0, -1]], 1e-5, 1e-9 * np.abs(np.nan_to_num(output)).max(), True
    ):
        raise SettingError(
            f"The transform of {name!r} gives a row one value alone and another among other rows, "
            "so it cannot predict. Learn what it needs in fit, or add the column to the frame first."
        )
    names = _output_names(transformer, name, output.shape[1])
    keep = np.array([label != "1" for label in names])  # a polynomial's own intercept
    if not keep.any():
        raise SettingError(f"The transform of {name!r} gives only a constant. Use a higher degree.")
    function = _Transformed(source, transformer, None if keep.all() else keep)
    return Curve(name, (name,), [n for n in names if n != "1"], function, source), column


def _binned(split: Split, source: Numbers, discretizer: Any, reference: Any) -> Binned:
    name, values = source.label, source.column(split.table, source.label)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        edges = discretizer.fit(values[:, None]).bin_edges_[0][1:-1]  # warns of merged bins
    shares = split.counts(np.searchsorted(edges, values, side="right"), len(edges) + 1)
    edges = edges[np.flatnonzero(shares)[1:] - 1]  # an empty bin joins the one below
    digits = next(d for d in range(4, 18) if len({f"{e:.{d}g}" for e in edges}) == len(edges))
    marks = [f"{edge:.{digits}g}" for edge in edges]
    names = [f"{low} to < {high}" for low, high in itertools.pairwise(marks)]
    names = [f"< {marks[0]}", *names, f"≥ {marks[-1]}"] if marks else ["all"]
    if reference is not None:
        choose(f"reference bin of {name!r}", reference, names)
    at = 0 if reference is None else names.index(reference)
    bins = Binned(
        name, (name,), names, names, shares[shares > 0], at, source, edges, measured=False
    )
    bins.chosen_reference = reference is not None
    return bins
