"""Where trees split a column, in the user's own units."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, preprocessing
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import glmwidgets as gw
from glmwidgets import models

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap

HISTOGRAM = ensemble.HistGradientBoostingRegressor(max_iter=3, max_depth=3)
LIGHTGBM = lgb.LGBMRegressor(n_estimators=3, max_depth=3, verbose=-1)
XGBOOST = xgb.XGBRegressor(n_estimators=3, max_depth=3, enable_categorical=True)
TREE = DecisionTreeRegressor(max_depth=4)


def skewed():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"flat": 1.0, "x": random.lognormal(3, 1, 400)})
    return X, np.sin(2 * np.log(X.x)) + 0.1 * random.normal(size=400)


def require_the_jumps(model, X, y):
    """The prediction is flat between the thresholds, and changes at each."""
    thresholds = gw.explain(model, X, y).output.adapter.thresholds("x")
    assert len(thresholds) > 3
    edges = np.r_[X.x.min() * 0.99, thresholds, X.x.max() * 1.01]
    starts, ends = (
        model.predict(X.iloc[[1] * len(x)].assign(x=x))
        for x in (edges[:-1] * (1 + 1e-5), edges[1:] * (1 - 1e-5))
    )
    np.testing.assert_array_equal(starts, ends)
    assert (starts[1:] != ends[:-1]).all()


@pytest.mark.parametrize(
    "model",
    [
        models.GBMRegressor(3, 3),
        models.DRFRegressor(3, 3),
        TREE,
        ensemble.GradientBoostingRegressor(n_estimators=3),
        HISTOGRAM,
        LIGHTGBM,
        XGBOOST,
        xgb.XGBRegressor(n_estimators=3, max_depth=3, booster="dart"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_thresholds_are_where_the_prediction_jumps(model):
    X, y = skewed()
    require_the_jumps(clone(model).fit(X, y), X, y)


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(),
        preprocessing.QuantileTransformer(n_quantiles=50),
        preprocessing.FunctionTransformer(np.log),
        preprocessing.FunctionTransformer(lambda rows: 1 / rows),
        preprocessing.FunctionTransformer(lambda rows: (rows - 20) ** 2),
    ],
)
@pytest.mark.parametrize("last", [TREE, XGBOOST], ids=["tree", "xgboost"])
def test_thresholds_behind_a_step(step, last):
    X, y = skewed()
    require_the_jumps(clone(make_pipeline(step, last)).fit(X, y), X, y)


@pytest.mark.parametrize("model", [HISTOGRAM, LIGHTGBM, XGBOOST])
def test_splits_on_categories_and_gaps_are_not_thresholds(model):
    X, y = skewed()
    X["g"] = pd.Categorical(["b"] * 200 + ["a"] * 200)
    X.loc[::10, "x"] = np.nan
    y = y + 2 * (X.g == "a") + 3 * X.x.isna()
    adapter = gw.explain(model, X, y).output.adapter
    assert len(adapter.thresholds("x")) > 3
    assert adapter.thresholds("x").max() < 3 * X.x.max()  # XGBoost's split on gaps is at twice that
    assert len(adapter.thresholds("g")) == 0
    assert len(adapter.thresholds("flat")) == 0


def test_thresholds_of_a_timestamp_and_behind_an_imputer():
    X = pd.DataFrame({"x": 1.7e9 + np.array([0, 10, 20, 30, np.nan])})
    ours = gw.explain(models.TreeRegressor(), X[:4], [0, 0, 1, 1]).output.adapter
    assert ours.thresholds("x") - 1.7e9 == pytest.approx([15], abs=1e-3)
    imputed = make_pipeline(SimpleImputer(strategy="constant", add_indicator=True), TREE)
    theirs = gw.explain(imputed, X - 1.7e9, [0, 0, 1, 1, 9]).output.adapter
    assert theirs.thresholds("x").tolist() == [15]


def test_a_mixture_of_columns_has_no_thresholds():
    X, y = skewed()
    ex = gw.explain(make_pipeline(PCA(), TREE), X.assign(flat=y**2), y)
    assert len(ex.output.adapter.thresholds("x")) == 0
