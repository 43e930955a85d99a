"""Following the user's columns through scikit-learn's transformers."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import decomposition, impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import text
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from glmwidgets.adapters.columns.algebra import (
    ONE,
    Atoms,
    Column,
    Line,
    Run,
    combination,
    remembered,
    sources_of,
)
from glmwidgets.adapters.columns.forms import VECTORIZERS, Form, in_form
from glmwidgets.adapters.columns.probing import probe
from glmwidgets.data.checks import column_fault
from glmwidgets.data.free_text import is_free_text
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Name, Table
from glmwidgets.errors import listing, log_handled
from glmwidgets.fitting.supervision import sees_target
from glmwidgets.versions import branch_columns

# Exact types only: a subclass may do anything, so it is probed.
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
_COLUMN_BY_COLUMN = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.SplineTransformer,
    preprocessing.TargetEncoder,
)
_LINEAR_MIXES = (decomposition.PCA, decomposition.IncrementalPCA, decomposition.TruncatedSVD)
_READ_ONE_TEXT = (
    text.CountVectorizer,
    text.HashingVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
)
_MAX_PARTS = 3_000_000  # of all the columns' polynomials together


class Flow(NamedTuple):
    """The data at some point of a pipeline: how to compute it, and what its columns are."""

    run: Run
    columns: list[Column]
    names: list[Name] | None = None  # set while it is still just some of the user's columns


class Lineage:
    """The columns that reach the last step of a pipeline."""

    def __init__(
        self, steps: Sequence[tuple[str, Any]], table: Table, names: list[Name], form: Form
    ):
        self.table, self.atoms = table, Atoms(table)
        self.notes: list[Note] = []
        self.saw_target: str | None = None
        self._form = form
        self.source = self._user_columns(names, [self.atoms.raw(name) for name in names])
        self._probed: set[Name] = set()
        self._encoded: set[Name] = set()
        self.run, self.columns, _ = self._chain(steps, self.source)
        # An unknown step, such as one that counts letters, may read text too.
        rows = MemorySplit(table)
        texts = (name for name in self._probed - self._encoded if is_free_text(rows, name))
        # A step that reads dates or numbers from text takes no other text.
        self.atoms.texts |= {name for name in texts if not column_fault(self.table, name)}

    def _user_columns(self, names: list[Name], columns: list[Column]) -> Flow:
        return Flow(partial(in_form, self._form, names), columns, names)

    def _chain(self, steps: Sequence[tuple[str, Any]], flow: Flow) -> Flow:
        for name, step in steps:
            flow = self._through(name, step, flow)
        return flow

    def _through(self, name: str, step: Any, flow: Flow) -> Flow:
        step = step.estimator if isinstance(step, FrozenEstimator) else step
        kind = type(step)
        idle = kind is preprocessing.FunctionTransformer and step.func is None
        if step is None or step == "passthrough" or idle or hasattr(step, "fit_resample"):
            return flow
        if isinstance(step, Pipeline):
            return self._chain(step.steps, flow)

        def transform(table: Table) -> Any:
            data = flow.run(table)  # a step may work in place, and others share its input
            return step.transform(
                data.copy(deep=False) if hasattr(data, "iloc") else deepcopy(data)
            )

        run = remembered(transform)
        if kind in (ColumnTransformer, FeatureUnion):
            return Flow(run, self._side_by_side(step, flow))
        selects = isinstance(step, SelectorMixin)
        if selects and kind is not VarianceThreshold:
            self.saw_target = f"the selection by the step {name!r}"
        elif sees_target(step):
            self.saw_target = f"fitting the step {name!r}, which may have learned from it"
        if selects:
            return Flow(run, [flow.columns[at] for at in step.get_support(indices=True)])
        columns = self._exactly(step, flow.columns) or self._opaque(name, step, flow, run)
        if kind.__module__.startswith("sklearn.impute") and kind is not impute.MissingIndicator:
            self._note_empty_columns(name, step, flow.columns)
        return Flow(run, columns)

    def _note_empty_columns(self, name: str, imputer: Any, inputs: list[Column]) -> None:
        """scikit-learn's imputers drop a column that had no values when they were fitted."""
        kept = set(_kept_by(imputer, len(inputs)))
        dropped = [column.name for at, column in enumerate(inputs) if at not in kept]
        if dropped:
            self.notes.append(
                Note(
                    "empty_when_fitted",
                    f"The step {name!r} drops {listing(dropped, 5)}, which had no values when the "
                    "model was fitted. Any values there now have no effect.",
                    dropped,
                )
            )

    def _side_by_side(self, step: Any, flow: Flow) -> list[Column]:
        columns, weights = [], step.transformer_weights or {}
        union = isinstance(step, FeatureUnion)
        members = step.transformer_list if union else step.transformers_
        for name, part, *key in members:
            if part == "drop" or (
                not union and (span := step.output_indices_[name]).start == span.stop
            ):
                continue
            branch = self._through(name, part, self._select(step, flow, key[0]) if key else flow)
            columns += [c.affine(weights[name]) if name in weights else c for c in branch.columns]
        return columns

    def _select(self, step: Any, flow: Flow, key: Any) -> Flow:
        """The input of one branch of a ColumnTransformer."""
        key = branch_columns(key)
        key = key.to_numpy() if isinstance(key, pd.Series) else key  # its index plays no part
        places = pd.Series(range(len(flow.columns)), getattr(step, "feature_names_in_", None))
        labels = (
            [key.start, key.stop] if isinstance(key, slice) else np.ravel(np.array(key, object))
        )
        at = (places.loc if any(isinstance(label, str) for label in labels) else places.iloc)[key]
        at = at.tolist()
        columns = [flow.columns[each] for each in np.ravel(at)]
        if flow.names is not None and isinstance(at, list) and self._form in ("pandas", "polars"):
            return self._user_columns([flow.names[each] for each in at], columns)

        def run(table: Table) -> Any:
            data = flow.run(table)
            return data.iloc[:, at] if hasattr(data, "iloc") else data[:, at]

        return Flow(run, columns)

    def _exactly(self, step: Any, columns: list[Column]) -> list[Column] | None:
        """The outputs of a step that is a polynomial in its inputs; None for any other."""
        kind, size = type(step), sum(len(column.parts) for column in columns)
        if (affine := _affine(step)) is not None:
            return [
                c.affine(a, b)
                for c, a, b in zip(
                    columns, *np.broadcast_arrays(*affine, np.zeros(len(columns)))[:2], strict=True
                )
            ]
        # A mixture of one text's words has nothing to be taken apart into.
        is_one_text = len(read := sources_of(columns)) == 1 and read <= self.atoms.texts
        if kind in _LINEAR_MIXES and not is_one_text and size * len(step.components_) <= _MAX_PARTS:
            weights = step.components_.astype(float)
            if getattr(step, "whiten", False):
                weights = weights / np.sqrt(step.explained_variance_)[:, None]
            means = getattr(step, "mean_", np.zeros(len(columns)))
            centred = [c.affine(1, -float(mean)) for c, mean in zip(columns, means, strict=True)]
            names = step.get_feature_names_out()
            return [
                combination(n, centred, w) for n, w in zip(names, weights.tolist(), strict=True)
            ]
        if kind is preprocessing.PolynomialFeatures:
            sizes = np.log([len(column.parts) for column in columns])
            if np.exp(step.powers_ @ sizes).sum() <= _MAX_PARTS:
                return [_power_product(columns, powers) for powers in step.powers_]
        return None

    def _opaque(self, name: str, step: Any, flow: Flow, run: Run) -> list[Column]:
        """The outputs of a step as new atoms."""
        inputs, kind = _input_of_each_output(step, len(flow.columns)), type(step)
        encodes = kind in _ENCODERS or kind.__module__.startswith("category_encoders")
        plain = {column.sources for column in flow.columns if column.plain}
        read = sources_of(flow.columns)
        if isinstance(step, VECTORIZERS):
            self.atoms.texts |= {column for column in read if not self.table.is_numeric(column)}
        if encodes:
            self._encoded |= read
        if inputs is not None:
            found = [flow.columns[at].sources for at in inputs]
        elif kind in _READ_ONE_TEXT and len(read) == 1:
            found = [read] * run(self.table.take([0])).shape[1]
        else:
            self._probed |= read
            sources = [column for column in self.table.names if column in read]
            found, separated = probe(run, self.table, sources, f"{name!r} ({kind.__name__})")
            if not separated:
                self.notes.append(
                    Note(
                        "opaque_step",
                        f"The step {name!r} could not be taken apart, so {listing(sources, 5)} are one term.",
                        sources,
                    )
                )
            # category_encoders passes the columns that it does not encode straight through.
            plain = {s for s in plain if s <= set(getattr(step, "cols", None) or s)}
        names = self._names(step, flow, found)
        columns = [
            self.atoms.output(run, at, names[at], sources, coded=encodes and sources in plain)
            for at, sources in enumerate(found)
        ]
        if kind is impute.SimpleImputer and inputs is not None:
            for at in range(
                len(inputs) - (len(step.indicator_.features_) if step.indicator_ else 0)
            ):
                columns[at] = self._imputed(step, inputs[at], flow.columns[inputs[at]], columns[at])
        return columns

    def _imputed(self, step: Any, at: int, before: Column, after: Column) -> Column:
        """A raw numeric column stays a straight line when its gaps are filled."""
        if not before.plain:
            return after
        atom, fill = self.atoms[max(atoms for _, atoms in before.parts)[0]], step.statistics_[at]
        if isinstance(atom, Line) and pd.isna(step.missing_values) and not isinstance(fill, str):
            return before if atom.fill is not None else self.atoms.raw(atom.name, float(fill))
        return replace(after, name=before.name, plain=True)

    def _names(self, step: Any, flow: Flow, found: list[Any]) -> list[str]:
        given = [column.name for column in flow.columns]
        try:
            own = step.get_feature_names_out(None if hasattr(step, "feature_names_in_") else given)
        except (AttributeError, ValueError, TypeError):
            log_handled("A step did not name its outputs")
            own = []
        names = [str(name) for name in own] if len(own) == len(found) else [""] * len(found)
        # A word that is also a column's name is still that word.
        taken = set() if isinstance(step, _READ_ONE_TEXT) else set(given)
        made_up = [at for at, name in enumerate(names) if not name or name in taken]
        for at in made_up:
            names[at] = f"transformed {', '.join(sorted(map(str, found[at]))[:3])}"
        repeated = pd.Index(names).duplicated(keep=False)
        return [f"{name} [{at}]" if repeated[at] else name for at, name in enumerate(names)]


def _affine(step: Any) -> tuple[Any, Any] | None:
    """A scaler as ``times * column + plus``."""
    kind = type(step)
    if getattr(step, "clip", False):
        return None
    if kind is preprocessing.MinMaxScaler:
        return step.scale_.astype(float), step.min_.astype(float)
    if kind is preprocessing.MaxAbsScaler:
        centre = None
    elif kind is preprocessing.StandardScaler:
        centre = step.mean_ if step.with_mean else None
    elif kind is preprocessing.RobustScaler:
        centre = step.center_
    else:
        return None
    times = 1.0 if step.scale_ is None else 1 / step.scale_.astype(float)
    return times, 0.0 if centre is None else -centre * times


def _power_product(columns: list[Column], powers: Any) -> Column:
    used = [(columns[at], int(powers[at])) for at in np.flatnonzero(powers)]
    product = reduce(mul, [column for column, power in used for _ in range(power)], ONE)
    name = " ".join(c.name if power == 1 else f"{c.name}^{power}" for c, power in used)
    return replace(product, name=name or "1")


def _kept_by(imputer: Any, count: int) -> list[int]:
    """The positions of the columns that an imputer passes on."""
    given = getattr(imputer, "feature_names_in_", [f"x{at}" for at in range(count)])
    kept = set(imputer.get_feature_names_out())
    return [at for at, name in enumerate(given) if name in kept]


def _input_of_each_output(step: Any, count: int) -> list[int] | None:
    """For a step known to treat each column on its own, where each output comes from."""
    kind = type(step)
    if kind is impute.MissingIndicator:
        return list(step.features_)
    if kind is impute.SimpleImputer:
        flagged = list(step.indicator_.features_) if step.indicator_ else []
        return _kept_by(step, count) + flagged
    widths: Any
    if kind is preprocessing.OneHotEncoder:
        grouped = step.min_frequency is not None or step.max_categories is not None
        rare = step.infrequent_categories_ if grouped else [None] * count
        dropped = [None] * count if step.drop_idx_ is None else step.drop_idx_
        widths = [
            len(levels) - (0 if few is None else len(few) - 1) - (drop is not None)
            for levels, few, drop in zip(step.categories_, rare, dropped, strict=True)
        ]
    elif kind is preprocessing.KBinsDiscretizer:
        widths = 1 if step.encode == "ordinal" else step.n_bins_
    elif kind in _COLUMN_BY_COLUMN:
        widths = len(step.get_feature_names_out()) // count
    else:
        return None
    return np.repeat(range(count), widths).tolist()
