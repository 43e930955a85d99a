"""A tree model's baseline is the weighted mean score of its training rows."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import logit
from sklearn import ensemble
from sklearn.base import clone

import glmwidgets as gw
from glmwidgets import models
from glmwidgets.adapters.trees import centring

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap

LIGHTGBM = lgb.LGBMRegressor(n_estimators=20, verbose=-1)


def weighted(n=600):
    random = np.random.default_rng(1)
    X = pd.DataFrame({"a": random.normal(size=n), "b": random.normal(size=n), "unused": 0.0})
    return X, X.a + X.b + random.normal(size=n), np.where(X.a > 0.8, 15.0, 1.0) * (X.b > -2)


@pytest.mark.parametrize(
    "model",
    [
        models.GBMRegressor(20),
        models.GBMRegressor(20, subsample=0.5),
        models.TreeRegressor(),
        ensemble.HistGradientBoostingRegressor(max_iter=20),
        LIGHTGBM,
        xgb.XGBRegressor(n_estimators=20),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_baseline_is_weighted(model):
    X, y, weights = weighted()
    model = clone(model).fit(X, y, sample_weight=weights)
    ex, scores = gw.explain(model, X, y, sample_weight=weights), model.predict(X)
    assert ex.baseline() == pytest.approx(np.average(scores, weights=weights), abs=1e-5)
    np.testing.assert_allclose(ex.contributions(X).sum(axis=1) + ex.baseline(), scores, atol=1e-5)


def test_xgboosts_values_are_only_shifted():
    X, y, _ = weighted()
    model = xgb.XGBClassifier(n_estimators=30).fit(X, y > 2)
    own = model.get_booster().predict(xgb.DMatrix(X), pred_contribs=True)[:, :-1]
    ex = gw.explain(model, X, y > 2)
    np.testing.assert_allclose(ex.contributions(X), own - own.mean(axis=0), atol=1e-5)
    mean = logit(model.predict_proba(X)[:, 1].astype(float)).mean()
    assert ex.baseline() == pytest.approx(mean, abs=1e-4)
    assert ex.for_class(False).baseline() == pytest.approx(-mean, abs=1e-4)


def test_each_class_has_its_own_mean_score():
    X, y, _ = weighted()
    labels = np.digitize(y, [0, 2.5])
    model = xgb.XGBClassifier(n_estimators=10).fit(X, labels)
    means, ex = model.predict(X, output_margin=True).mean(axis=0), gw.explain(model, X, labels)
    baselines = [ex.for_class(label).baseline() for label in range(3)]
    assert baselines == pytest.approx(means - means.mean(), abs=1e-5)


@pytest.mark.parametrize("scored_rows", [50_000, 300])
def test_values_whose_expectation_is_right_are_left_alone(monkeypatch, scored_rows):
    monkeypatch.setattr(centring, "_SCORED_ROWS", scored_rows)
    X, y, _ = weighted()
    model = clone(LIGHTGBM).fit(X, y)
    own = model.predict(X, pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(gw.explain(model, X, y).contributions(X), own, atol=1e-12)


def test_a_forest_with_class_weights_is_centred_on_its_rows():
    X, y, _ = weighted()
    model = ensemble.RandomForestClassifier(10, max_depth=3, class_weight="balanced").fit(X, y > 2)
    assert gw.explain(model, X).baseline() == pytest.approx(model.predict_proba(X)[:, 1].mean())


@pytest.mark.parametrize(("most_rows", "miss"), [(400, 0.05), (20, 0.5)])
def test_a_sample_centres_the_terms_and_leaves_the_baseline_exact(monkeypatch, most_rows, miss):
    monkeypatch.setattr(centring, "_MOST_ROWS", most_rows)
    X, y, weights = weighted(3000)
    model = clone(LIGHTGBM).fit(X, y, sample_weight=weights)
    ex = gw.explain(model, X, y, sample_weight=weights)
    assert ex.baseline() == pytest.approx(np.average(model.predict(X), weights=weights))
    parts = ex.contributions(X)
    assert np.abs(np.average(parts, axis=0, weights=weights)).max() < miss
    assert not parts["unused"].any()


def test_a_weighted_forest_is_centred_on_its_rows():
    X, y, weights = weighted()
    model = ensemble.RandomForestRegressor(10, max_depth=3, random_state=0).fit(X, y, weights)
    baseline = gw.explain(model, X, y, sample_weight=weights).baseline()
    assert baseline == pytest.approx(np.average(model.predict(X), weights=weights))
