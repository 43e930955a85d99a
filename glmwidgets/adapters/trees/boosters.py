"""LightGBM and XGBoost, which compute SHAP values themselves."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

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


class _Booster(Ensemble):
    kind = "gradient boosting"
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
        options = dict(setting.partition(":")[::2] for setting in settings)
        if summary["average_output"] or self.booster.params.get("linear_tree") or "sqrt" in options:
            raise UnsupportedModelError(
                "LightGBM's rf mode, linear trees and reg_sqrt are not sums of SHAP values."
            )
        power = float(self.booster.params.get("tweedie_variance_power", 1.5))
        self._describe(model, objective, power, summary["num_class"])
        self._times = float(options.get("sigmoid", 1))
        self.rounds = max(self.booster.best_iteration, 0) or self.booster.current_iteration()
        leaves = max(tree["num_leaves"] for tree in summary["tree_info"])
        self.work = self.booster.num_trees() * leaves * (2 * np.log2(leaves + 1)) ** 2

    def _predict(self, columns: Any, rounds: int, contributions: bool) -> Any:
        output = self.booster.predict(
            columns, 0, rounds, not contributions, pred_contrib=contributions
        )
        return output if self._times == 1 else output * self._times

    def own_means(self, columns: Any) -> Array:
        return self.booster.predict(columns)


class XGBoost(_Booster):
    """An XGBoost estimator or Booster."""

    tolerance = 1e-4  # it sums in float32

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
        objective = learner["objective"]
        power = float(
            objective.get("tweedie_regression_param", {}).get("tweedie_variance_power", 1.5)
        )
        self._describe(
            model, objective["name"], power, int(learner["learner_model_param"]["num_class"])
        )
        best = self.booster.attr("best_iteration") if model is not self.booster else None
        self.rounds = self.booster.num_boosted_rounds() if best is None else int(best) + 1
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

    def _matrix(self, columns: Any) -> Any:
        import xgboost

        return xgboost.DMatrix(columns, missing=self._missing, enable_categorical=True)

    def _predict(self, columns: Any, rounds: int, contributions: bool) -> Any:
        return self.booster.predict(
            self._matrix(columns), output_margin=not contributions, pred_contribs=contributions,
            iteration_range=(0, rounds), validate_features=False,
        )  # fmt: skip

    def own_means(self, columns: Any) -> Array:
        return self.booster.predict(self._matrix(columns), validate_features=False)
