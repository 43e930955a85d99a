"""How each of scikit-learn's linear models comes by its coefficients."""

import re
from numbers import Real
from typing import Any

import numpy as np
from sklearn import cross_decomposition, linear_model, svm

from glmwidgets.fitting.inference.validity import Circumstances

_NO_LIKELIHOOD = (
    cross_decomposition.PLSRegression,
    linear_model.HuberRegressor,
    linear_model.QuantileRegressor,
    linear_model.RANSACRegressor,
    linear_model.TheilSenRegressor,
    svm.LinearSVR,
    svm.NuSVR,
    svm.SVR,
)
_HUGE_C = 1e5  # the usual way to ask for no penalty; a refit then shows whether that worked
_OTHER_LOSSES = ("huber", "epsilon_insensitive", "squared_epsilon_insensitive")
_NOT_THE_MEAN = re.compile(
    "absolute|huber|quantile|insensitive|l1|mae|mape|fair|squaredlog|rmse_log"
)
_WITH_A_PRIOR = (linear_model.ARDRegression, linear_model.BayesianRidge)
_STEPWISE = (linear_model.Lars, linear_model.OrthogonalMatchingPursuit)
_TUNE_THEMSELVES = (
    linear_model.ElasticNetCV,
    linear_model.LarsCV,
    linear_model.LassoCV,
    linear_model.LassoLarsIC,
    linear_model.OrthogonalMatchingPursuitCV,
    linear_model.RidgeCV,
)


def method_of(model: Any) -> Circumstances:
    """What a fitted estimator's class and settings say. Of any other class, nothing is assumed."""
    name = type(model).__name__
    if isinstance(model, _NO_LIKELIHOOD):
        return Circumstances(no_likelihood=name)
    if getattr(model, "loss", None) in _OTHER_LOSSES:
        return Circumstances(no_likelihood=f"{name} with the {model.loss} loss")
    left_some_out = isinstance(model, _STEPWISE) and not np.all(model.coef_)
    return Circumstances(
        penalised=_is_penalised(model),
        class_weights=getattr(model, "class_weight", None) is not None,
        saw_target=f"{name}'s selection of columns" if left_some_out else None,
        searched=isinstance(model, _TUNE_THEMSELVES),
        constrained=getattr(model, "positive", False) is True,
    )


def _is_penalised(model: Any) -> bool:
    if isinstance(model, _WITH_A_PRIOR):
        return True
    if getattr(model, "penalty", "l2") is None:
        return False
    # scikit-learn 1.10 gives LogisticRegression an alpha, and its C is then text unless it was set.
    if isinstance(inverse := getattr(model, "C", None), Real):
        return float(inverse) < _HUGE_C
    if isinstance(model, linear_model.LogisticRegressionCV):
        return True
    strength = getattr(model, "alpha_", getattr(model, "alpha", 0))
    return not np.all(np.asarray(strength, object) == 0)


def imbalance_of(model: Any) -> str | None:
    """The setting of a fitted estimator that keeps its predictions from adding up to the target."""
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    if isinstance(getattr(model, "params", None), dict):  # a LightGBM Booster
        settings = model.params
    weighs_classes = settings.get("scale_pos_weight") not in (None, 1)
    if weighs_classes or settings.get("class_weight") is not None or settings.get("is_unbalance"):
        return "it was fitted with class weights, which move every probability"
    losses = [settings.get(key) for key in ("loss", "criterion", "objective", "family")]
    named = [loss for loss in losses if isinstance(loss, str) and _NOT_THE_MEAN.search(loss)]
    if named or isinstance(model, _NO_LIKELIHOOD):
        return f"{named[0] if named else type(model).__name__} aims at another centre than the mean"
    if settings.get("fit_intercept") is False:
        return "it has no intercept"
    return None
