"""scikit-learn's trees, handed to shap as plain arrays.

shap's own readers are silently wrong on native categoricals and refuse multiclass boosting.
"""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from glmwidgets.adapters.trees.ensemble import Ensemble, Turn
from glmwidgets.data.table import Array
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.families import FAMILIES, as_family
from glmwidgets.models.threads import threads_for

_SINGLE = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier)
_FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
_BOOSTERS = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
_HISTOGRAMS = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)


def read(model: Any) -> Ensemble | None:
    """The model as an ensemble, or None if it is no tree model of scikit-learn's."""
    if getattr(model, "n_outputs_", 1) > 1 and isinstance(model, _SINGLE + _FORESTS):
        raise UnsupportedModelError(f"This {type(model).__name__} predicts several targets.")
    for kinds, reader in [
        (_SINGLE + _FORESTS, Average),
        (_BOOSTERS, Boosted),
        (_HISTOGRAMS, Histogram),
    ]:
        if isinstance(model, kinds):
            return reader(model)
    return None


def _arrays(nodes: Any, values: Array) -> dict[str, Array]:
    """A scikit-learn tree in the form that shap documents for custom models."""
    return {
        "children_left": nodes.children_left,
        "children_right": nodes.children_right,
        "children_default": np.where(
            nodes.missing_go_to_left, nodes.children_left, nodes.children_right
        ),
        "features": nodes.feature,
        "thresholds": nodes.threshold,
        "values": np.array(values, float),  # a copy: shap writes to it
        "node_sample_weight": nodes.weighted_n_node_samples.copy(),
    }


def _as_float32(columns: Any) -> Array:
    """The columns as these trees compare them."""
    return np.asarray(columns.toarray() if sparse.issparse(columns) else columns, np.float32)


def _work(nodes: Any) -> float:
    return float((nodes.compute_node_depths()[nodes.children_left < 0] ** 2).sum())


def _splits(members: Iterable[Any]) -> tuple[Array, Array]:
    columns, thresholds = [], []
    for member in members:
        nodes = member.tree_
        is_split = nodes.children_left >= 0
        columns.append(nodes.feature[is_split])
        thresholds.append(nodes.threshold[is_split])
    return np.concatenate(columns), np.concatenate(thresholds)


class _Scikit(Ensemble):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.classes = model.classes_.tolist() if is_classifier(model) else None

    def _trees(self) -> list[list[dict[str, Array]]]:
        """The trees, in one group for each run of scores that they add to."""
        raise NotImplementedError

    @cached_property
    def _explainers(self) -> list[Any]:
        try:
            import shap
        except ImportError:
            raise ImportError("Explaining trees needs shap: pip install shap") from None
        return [shap.TreeExplainer({"trees": trees}) for trees in self._trees()]

    def _shap(self, matrix: Array) -> Array:
        parts = [
            e.shap_values(matrix.astype(float), check_additivity=False) for e in self._explainers
        ]
        return np.concatenate([np.reshape(part, (*matrix.shape, -1)) for part in parts], axis=2)

    def shap(self, columns: Any) -> Array:
        return self._shap(_as_float32(columns))


class Average(_Scikit):
    """A forest or a single tree. A classifier's raw output is its probability."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.kind = "decision tree" if isinstance(model, _SINGLE) else "random forest"
        self.details = "path" if isinstance(model, _SINGLE) else "members"
        self._members = [model] if isinstance(model, _SINGLE) else model.estimators_
        name = "multinomial" if len(self.classes or []) > 2 else "binomial"
        self.family = FAMILIES[name]("identity") if self.classes else as_family("gaussian")
        self._scores = slice(None) if len(self.classes or []) > 2 else slice(-1, None)
        self.work = sum(_work(member.tree_) for member in self._members)
        self.is_bootstrapped = getattr(model, "bootstrap", False)

    def splits(self) -> tuple[Array, Array]:
        return _splits(self._members)

    def _values(self, member: Any) -> Array:
        return member.tree_.value[:, 0, self._scores]

    def _trees(self) -> list[list[dict[str, Array]]]:
        return [[_arrays(m.tree_, self._values(m) / len(self._members)) for m in self._members]]

    def raw(self, columns: Any) -> Array:
        with threads_for(self.model, columns.shape[0]):
            output = (self.model.predict_proba if self.classes else self.model.predict)(columns)
        return output.reshape(len(output), -1)[:, self._scores]

    def members(self, columns: Any) -> Array:
        row = _as_float32(columns)
        return np.array([self._values(m)[m.tree_.apply(row)[0]] for m in self._members])

    def path(self, columns: Any) -> list[Turn]:
        nodes, values = self.model.tree_, self._values(self.model)
        way = nodes.decision_path(_as_float32(columns)).indices
        shares = nodes.weighted_n_node_samples / nodes.weighted_n_node_samples[0]
        return [Turn(None, np.nan, True, values[0], 1.0)] + [
            Turn(
                nodes.feature[at],
                nodes.threshold[at],
                to == nodes.children_left[at],
                values[to],
                shares[to],
            )
            for at, to in itertools.pairwise(way)
        ]


class Boosted(_Scikit):
    """GradientBoosting."""

    kind = "gradient boosting"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        losses = {"poisson": "poisson", "gamma": "gamma"}
        name = "multinomial" if len(self.classes or []) > 2 else "binomial"
        self.family = as_family(name if self.classes else losses.get(model.loss, "gaussian"))
        self.times = 2 if model.loss == "exponential" else 1  # its score is half the log-odds
        self.work = self._cost()

    def _cost(self) -> float:
        return sum(_work(member.tree_) for member in self.model.estimators_.flat)

    def splits(self) -> tuple[Array, Array]:
        return _splits(self.model.estimators_.flat)

    def _trees(self) -> list[list[dict[str, Array]]]:
        rate = self.model.learning_rate * self.times
        return [
            [_arrays(m.tree_, rate * m.tree_.value[:, 0]) for m in row]
            for row in self.model.estimators_.T
        ]

    def _on_link(self, output: Array) -> Array:
        scores = output * self.times if self.classes else self.family.link.forward(output)
        return scores.reshape(len(scores), -1)

    def raw(self, columns: Any) -> Array:
        with threads_for(self.model, columns.shape[0]):
            output = (self.model.decision_function if self.classes else self.model.predict)(columns)
        return self._on_link(output)

    def stages(self, columns: Any) -> Iterator[tuple[int, Array]]:
        staged = self.model.staged_decision_function if self.classes else self.model.staged_predict
        return enumerate(map(self._on_link, staged(columns)), start=1)


class Histogram(Boosted):
    """HistGradientBoosting, which shows its trees only through private attributes.

    All use of them is in this class: ``_predictors``, and ``_preprocess_X``, which codes the
    categorical columns and moves them to the front. Each split on a set of categories is restated
    on a derived 0/1 column, whose SHAP value is then given back to its own column.
    """

    def __init__(self, model: Any) -> None:
        self._rounds = model._predictors  # noqa: SLF001
        super().__init__(model)
        flags = model.is_categorical_
        self._order = (
            np.arange(model.n_features_in_) if flags is None else np.argsort(~flags, kind="stable")
        )
        self._derived: dict[tuple[int, bytes], int] = {}  # (column, categories that go left)

    def _nodes(self) -> Array:
        return np.concatenate([each.nodes for trees in self._rounds for each in trees])

    def splits(self) -> tuple[Array, Array]:
        nodes = self._nodes()
        nodes = nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] == 0)]
        return self._order[nodes["feature_idx"]], nodes["num_threshold"]

    def _cost(self) -> float:
        nodes = self._nodes()
        return float(((nodes["depth"][nodes["is_leaf"] == 1] + 1.0) ** 2).sum())

    def _trees(self) -> list[list[dict[str, Array]]]:
        return [
            [self._restated(each) for each in trees] for trees in zip(*self._rounds, strict=True)
        ]

    def _restated(self, predictor: Any) -> dict[str, Array]:
        nodes = predictor.nodes
        leaf, features = nodes["is_leaf"] == 1, nodes["feature_idx"].astype(int)
        left, right = (np.where(leaf, -1, nodes[side].astype(int)) for side in ("left", "right"))
        thresholds = nodes["num_threshold"].copy()
        for at in np.flatnonzero((nodes["is_categorical"] == 1) & ~leaf):
            key = (
                features[at],
                predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].astype("<u4").tobytes(),
            )
            features[at] = len(self._order) + self._derived.setdefault(key, len(self._derived))
            thresholds[at] = 0.5
        return {
            "children_left": left,
            "children_right": right,
            "children_default": np.where(nodes["missing_go_to_left"], left, right),
            "features": np.where(leaf, -2, features),
            "thresholds": thresholds,
            "values": nodes["value"][:, None].copy(),
            "node_sample_weight": nodes["count"].astype(float),
        }

    def shap(self, columns: Any) -> Array:
        matrix, _ = self.model._preprocess_X(columns, reset=False), self._explainers  # noqa: SLF001
        derived = np.empty((len(matrix), len(self._derived)))
        for at, (column, bits) in enumerate(self._derived):
            goes_left = np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little")
            codes = matrix[:, column]
            derived[:, at] = np.where(
                np.isnan(codes), np.nan, 1 - goes_left[np.nan_to_num(codes).astype(int)]
            )
        values = self._shap(np.c_[matrix, derived])
        owners = self._order[[*range(len(self._order)), *(column for column, _ in self._derived)]]
        return np.einsum("nds,dc->ncs", values, np.eye(len(self._order))[owners], optimize=True)
