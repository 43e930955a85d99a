"""An explanation stays as it is, whatever the user does to the model afterwards."""

import threading

import glum
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xgboost as xgb
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import glmwidgets as gw
from glmwidgets import models

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


def data():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.lognormal(size=200), "b": random.normal(size=200)})
    return X, X.a + X.b + random.normal(size=200)


class Locked(TransformerMixin, BaseEstimator):
    """A step that cannot be deep-copied, and that refits in place."""

    def fit(self, X, y=None):
        self.lock_ = threading.Lock()
        self.__dict__.setdefault("learnt_", {})["centre"] = X.mean()
        return self

    def transform(self, X):
        return np.tanh(X - self.learnt_["centre"])


@pytest.mark.parametrize(
    ("model", "more"),
    [
        (make_pipeline(preprocessing.QuantileTransformer(n_quantiles=9), linear_model.Ridge()), {}),
        (make_pipeline(Locked(), linear_model.Ridge()), {}),
        (TransformedTargetRegressor(transformer=preprocessing.PowerTransformer()), {}),
        (glum.GeneralizedLinearRegressor(), {}),
        (make_pipeline(preprocessing.StandardScaler(), DecisionTreeRegressor()), {}),
        (ensemble.RandomForestRegressor(3, warm_start=True), {"n_estimators": 6}),
        (ensemble.GradientBoostingRegressor(n_estimators=3, warm_start=True), {"n_estimators": 6}),
        (ensemble.HistGradientBoostingRegressor(max_iter=3, warm_start=True), {"max_iter": 6}),
        (lgb.LGBMRegressor(n_estimators=3, verbose=-1), {}),
        (xgb.XGBRegressor(n_estimators=3), {}),
        (models.GBMRegressor(3), {}),
        (models.GLMRegressor(transforms={"a": "spline"}), {}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_later_fit_changes_nothing(model, more):
    X, y = data()
    model = clone(model).fit(X, y)
    expected = model.predict(X)
    ex, terms = gw.explain(model, X, y), gw.explain(model, X, y).contributions(X)
    model.set_params(**more).fit(X[:100] * 2, -y[:100])
    np.testing.assert_allclose(ex.predict(X), expected, atol=1e-6)
    pd.testing.assert_frame_equal(ex.contributions(X), terms)


def test_later_edits_change_nothing():
    X, y = data()
    ours = models.GLMRegressor(transforms={"a": "log"}).fit(X, y)
    theirs = smf.ols("y ~ a + b", X.assign(y=y)).fit()
    expected = ours.predict(X), theirs.predict(X), theirs.bse.copy()
    first, second = gw.explain(ours, X, y), gw.explain(theirs)
    ours.fit_.coef[:] = 0
    ours.transforms["a"] = "spline"
    theirs.remove_data()
    np.testing.assert_allclose(first.predict(X), expected[0])
    assert gw.Tuner(first).model.transforms == {"a": "log"}
    np.testing.assert_allclose(second.predict(X), expected[1])
    np.testing.assert_allclose(second.coefficients()["std_error"], expected[2])


def test_boosters_that_are_changed_in_place():
    X, y = data()
    light = lgb.train({"verbose": -1}, lgb.Dataset(X, y), 5, keep_training_booster=True)
    light.best_iteration = 3  # as early stopping leaves it
    matrix = xgb.DMatrix(X, y)
    extreme = xgb.train({}, matrix, 3)
    expected = light.predict(X), extreme.predict(matrix)
    first, second = gw.explain(light, X, y), gw.explain(extreme, X, y)
    light.set_leaf_output(0, 0, 99.0)
    extreme.load_model(xgb.train({}, xgb.DMatrix(X, -y), 3).save_raw())
    np.testing.assert_allclose(first.predict(X), expected[0])
    np.testing.assert_allclose(second.predict(X), expected[1])
