"""LightGBM and XGBoost, which compute SHAP values themselves."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse, special

from glmwidgets.adapters.trees.ensemble import Ensemble
from glmwidgets.data.table import Array
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.families import as_family

_OBJECTIVES = {
    "gaussian": "regression regression_l1 huber fair quantile mape reg:squarederror "
    "reg:absoluteerror reg:pseudohubererror reg:quantileerror reg:squaredlogerror",
    "binomial": "binary cross_entropy binary:logistic reg:logistic",
    "multinomial": "multiclass multi:softprob multi:softmax",
    "poisson": "poisson count:poisson",
    "gamma": "gamma reg:gamma",
    "tweedie": "tweedie reg:tweedie",
}
_LIGHTGBM_INFINITY = 1e300  # as its text format writes it
_XGBOOST_DEFAULT_BASE = 0.5  # the base score where no built-in objective has estimated one
_CUSTOM_OBJECTIVE = (
    "This model was fitted with a custom objective, so we cannot know the link from its score to "
    "the mean. Fit it with one of the library's own objectives."
)


class _Booster(Ensemble):
    kind = "gradient boosting"
    takes_offset = True
    rounds: int

    def _describe(self, model: Any, objective: str, power: float, count: int) -> None:
        name = next(
            (name for name, known in _OBJECTIVES.items() if objective in known.split()), None
        )
        if name is None:
            raise UnsupportedModelError(f"The objective {objective!r} has no link that we know.")
        self.family = as_family(name, power=power if name == "tweedie" else None)
        labelled = name == "multinomial" or objective.startswith("binary")
        self.classes = list(range(max(count, 2))) if labelled else None
        if labelled and hasattr(model, "classes_"):
            self.classes = model.classes_.tolist()
        if name == "multinomial" and count == 2:
            raise UnsupportedModelError(
                "A multiclass objective with two classes; use the binary one."
            )

    def _predict(self, columns: Any, rounds: int, contributions: bool) -> Any:
        raise NotImplementedError

    def own_means(self, columns: Any) -> Array:
        """The booster's own prediction, for one that has no scikit-learn wrapper."""
        raise NotImplementedError

    def raw(self, columns: Any, rounds: int | None = None) -> Array:
        return (
            self._predict(columns, rounds or self.rounds, False)
            .reshape(columns.shape[0], -1)
            .astype(float)
        )

    def shap(self, columns: Any) -> Array:
        values = self._predict(columns, self.rounds, True)
        values = sparse.hstack(values) if isinstance(values, list) else values
        values = values.toarray() if sparse.issparse(values) else values
        by_class = values.reshape(columns.shape[0], -1, columns.shape[1] + 1)
        return by_class[:, :, :-1].swapaxes(1, 2).astype(float)

    def stages(self, columns: Any) -> Iterator[tuple[int, Array]]:
        counts = np.unique(np.geomspace(1, self.rounds, 25).round().astype(int)).tolist()
        return ((count, self.raw(columns, count)) for count in counts)


class LightGBM(_Booster):
    """A LightGBM estimator or Booster."""

    def __init__(self, model: Any) -> None:
        self.booster = getattr(model, "booster_", model)
        summary = self.booster.dump_model(num_iteration=1)
        objective, *settings = summary.get("objective", "custom").split()
        if objective == "custom":
            raise UnsupportedModelError(_CUSTOM_OBJECTIVE)
        options = dict(setting.partition(":")[::2] for setting in settings)
        if summary["average_output"] or self.booster.params.get("linear_tree") or "sqrt" in options:
            raise UnsupportedModelError(
                "LightGBM's rf mode, linear trees and reg_sqrt are not sums of SHAP values."
            )
        power = float(self.booster.params.get("tweedie_variance_power", 1.5))
        self._describe(model, objective, power, summary["num_class"])
        self.times = float(options.get("sigmoid", 1))
        self.rounds = max(self.booster.best_iteration, 0) or self.booster.current_iteration()
        leaves = max(tree["num_leaves"] for tree in summary["tree_info"])
        self.work = self.booster.num_trees() * leaves * (2 * np.log2(leaves + 1)) ** 2

    def _predict(self, columns: Any, rounds: int, contributions: bool) -> Any:
        output = self.booster.predict(
            columns, 0, rounds, not contributions, pred_contrib=contributions
        )
        return output if self.times == 1 else output * self.times

    def own_means(self, columns: Any) -> Array:
        return self.booster.predict(columns)

    def splits(self) -> tuple[Array, Array]:
        text = self.booster.model_to_string(self.rounds)

        def of_all_trees(field: str) -> Array:
            lines = re.findall(f"^{field}=(.*)$", text, re.MULTILINE)
            return np.array(" ".join(lines).split(), float)

        thresholds = of_all_trees("threshold")
        is_categorical = of_all_trees("decision_type") % 2 == 1  # its lowest bit
        kept = ~is_categorical & (np.abs(thresholds) < _LIGHTGBM_INFINITY)
        return of_all_trees("split_feature")[kept].astype(int), thresholds[kept]


class XGBoost(_Booster):
    """An XGBoost estimator or Booster."""

    tolerance = 1e-4  # it sums in float32
    rounding = 1e-6
    _has_offset = False

    def __init__(self, model: Any) -> None:
        self.booster = model.get_booster() if hasattr(model, "get_booster") else model
        self._missing = getattr(model, "missing", np.nan)
        learner = json.loads(self.booster.save_config())["learner"]
        if (
            learner["gradient_booster"]["name"] == "gblinear"
            or learner["learner_model_param"]["num_target"] != "1"
        ):
            raise UnsupportedModelError(
                "XGBoost's gblinear and multi-target models are not supported."
            )
        if int(self._trees(1)[0]["tree_param"].get("size_leaf_vector", 1)) > 1:
            raise UnsupportedModelError(
                "XGBoost has no SHAP values for multi_strategy='multi_output_tree'. Fit it with the "
                "default, 'one_output_per_tree'."
            )
        objective = learner["objective"]
        self._predicts_labels = objective["name"] == "multi:softmax"
        power = float(
            objective.get("tweedie_regression_param", {}).get("tweedie_variance_power", 1.5)
        )
        self._describe(
            model, objective["name"], power, int(learner["learner_model_param"]["num_class"])
        )
        best = self.booster.attr("best_iteration") if model is not self.booster else None
        self.rounds = self.booster.num_boosted_rounds() if best is None else int(best) + 1
        if callable(getattr(model, "objective", None)) or self._hides_its_objective(learner):
            raise UnsupportedModelError(_CUSTOM_OBJECTIVE)
        dump = self.booster[: self.rounds].get_dump()
        self.work = float(
            sum(
                line.count("\t") ** 2
                for tree in dump
                for line in tree.splitlines()
                if "leaf" in line
            )
            + 1
        )

    def _trees(self, rounds: int) -> list[dict[str, Any]]:
        """The first rounds' trees, in XGBoost's documented JSON schema."""
        saved = json.loads(self.booster[:rounds].save_raw("json"))
        booster = saved["learner"]["gradient_booster"]
        return booster.get("gbtree", booster)["model"]["trees"]  # dart wraps a gbtree

    def _hides_its_objective(self, learner: dict[str, Any]) -> bool:
        """Whether a booster that claims squared error was trained with ``obj=``.

        XGBoost keeps no record of that. But it then leaves the base score at its default, and
        under squared error the curvature at every root would be the total weight of the rows.
        """
        base = learner["learner_model_param"]["base_score"].strip("[]")
        if learner["objective"]["name"] != "reg:squarederror":
            return False
        if float(base) != _XGBOOST_DEFAULT_BASE:
            return False
        booster = learner["gradient_booster"]
        if float(booster.get("gbtree", booster)["tree_train_param"]["subsample"]) < 1:
            return False
        curvatures = np.array([tree["sum_hessian"][0] for tree in self._trees(self.rounds)])
        are_row_counts = (curvatures % 1 == 0).all()
        # Training that went on with other rows changes the total too, but only now and then.
        return not are_row_counts and len(set(curvatures)) > max(len(curvatures) / 2, 1)

    def splits(self) -> tuple[Array, Array]:
        trees = self._trees(self.rounds)

        def of_all_trees(field: str) -> Array:
            return np.concatenate([tree[field] for tree in trees])

        kept = (of_all_trees("left_children") >= 0) & (of_all_trees("split_type") == 0)
        return of_all_trees("split_indices")[kept], of_all_trees("split_conditions")[kept]

    def start_from_offset(self) -> None:
        self._has_offset = True

    def _matrix(self, columns: Any) -> Any:
        import xgboost

        # A base_margin takes the place of the base score, where LightGBM's init_score is added.
        margin = np.zeros(columns.shape[0]) if self._has_offset else None
        return xgboost.DMatrix(
            columns, base_margin=margin, missing=self._missing, enable_categorical=True
        )

    def _predict(self, columns: Any, rounds: int, contributions: bool) -> Any:
        return self.booster.predict(
            self._matrix(columns), output_margin=not contributions, pred_contribs=contributions,
            iteration_range=(0, rounds), validate_features=False,
        )  # fmt: skip

    def own_means(self, columns: Any) -> Array:
        if self._predicts_labels:
            return special.softmax(self._predict(columns, self.rounds, False), axis=1)
        return self.booster.predict(self._matrix(columns), validate_features=False)
