"""Exposure and monotone constraints in our boosted trees."""

import numpy as np
import pandas as pd
import pytest
from opening import assert_adds_up, report_of
from sklearn.ensemble import HistGradientBoostingRegressor
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError
from glmwidgets.models import GBMClassifier, GBMRegressor

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


@pytest.fixture
def claims():
    X, eta, random = mixed()
    X["years"] = random.uniform(0.2, 5, len(X))
    return X, random.poisson(X.years * np.exp(eta))


@pytest.mark.parametrize(("loss", "rates"), [(None, [7 / 4, 6]), ("gamma", [5 / 2, 6])])
def test_the_rates_are_those_of_the_glm(loss, rates):
    X = pd.DataFrame({"g": list("aabb") * 10, "years": [1, 3, 2, 2] * 10})
    model = GBMRegressor(200, loss=loss, exposure="years").fit(X, [4, 3, 8, 16] * 10)
    np.testing.assert_allclose(model.predict(X[:4]), np.repeat(rates, 2) * [1, 3, 2, 2], 1e-4)
    assert model.features_ == ["g"]


def test_weights_and_exposure_together(claims, tmp_path):
    X, y = claims[0][["age", "score", "years"]], claims[1]
    weights = 1.0 + X.age % 3
    ex = gw.explain(GBMRegressor(10), X, y, sample_weight=weights, exposure="years")
    theirs = HistGradientBoostingRegressor(
        loss="poisson", max_iter=10, max_depth=5, min_samples_leaf=5, max_leaf_nodes=None
    ).fit(X[["age", "score"]], y / X.years, weights * X.years)
    expected = theirs.predict(X[["age", "score"]]) * X.years
    assert_adds_up(ex, X, expected, "log", np.log(X.years))
    assert "per unit of years" in report_of(ex, tmp_path)


def test_many_levels_are_encoded_by_their_rates():
    shop = np.arange(800) % 20
    X = pd.DataFrame({"shop": [f"s{at}" for at in shop], "years": 1.0 + shop})
    rates = np.where(shop % 2, 1, 3)
    model = GBMRegressor(100, 1, exposure="years").fit(X, rates * X.years)
    np.testing.assert_allclose(model.predict(X.assign(years=1)), rates, 0.01)


@pytest.mark.parametrize("kind", [GBMRegressor, GBMClassifier])
def test_monotone_holds_against_the_data(kind):
    X, eta, random = mixed()
    X.loc[::7, "income"] = np.nan
    y = response("binomial", eta, random)

    def steps(model, name):
        ex = gw.explain(model, X, y)
        return np.concatenate([np.diff(ex.effect(name, row)["prediction"]) for row in range(1, 6)])

    model = kind(20, monotone={"score": 1, "income": -1}).fit(X, y)
    assert steps(model, "score").min() >= 0 < steps(model, "score").max()
    assert steps(model, "income").max() <= 0
    assert steps(model, "age").min() < 0 < steps(model, "age").max()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GBMRegressor(exposure="years", loss="squared_error"), "loss='poisson'"),
        (GBMRegressor(exposure=np.ones(300)), "name of a column"),
        (GBMClassifier(exposure="years"), "cloglog"),
        (GBMRegressor(monotone={"agee": 1}), "Did you mean 'age'"),
        (GBMRegressor(monotone={"age": "up"}), "direction of 'age'"),
        (GBMRegressor(monotone=["age"]), "must be a dict"),
        (GBMRegressor(monotone={"city": 1}), "read as categories"),
        (GBMRegressor(monotone={"age": 1}, subsample=0.5), "subsample=1"),
        (GBMRegressor(monotone={"age": 1}, loss="absolute_error"), "loss=None"),
        (GBMClassifier(monotone={"age": 1}), "two classes"),
    ],
)
def test_what_cannot_be_kept_is_refused(claims, model, message):
    with pytest.raises(SettingError, match=message):
        model.fit(claims[0], claims[1] % 3)


def test_prediction_needs_the_exposure(claims):
    model = GBMRegressor(2, exposure="years").fit(*claims)
    with pytest.raises(DataError, match="'years'"):
        model.predict(claims[0].drop(columns="years"))


def test_a_draft_keeps_the_exposure_and_the_constraints(claims):
    X, y = claims
    original = GBMRegressor(5, exposure="years", monotone={"age": 1, "score": 1})
    tuner = gw.Tuner(gw.explain(original, X, y))
    tuner.change(exclude=["age"])
    assert tuner.search({"max_depth": [1, 2]})["loss"].notna().all()
    assert tuner.model.monotone == {"score": 1}
    assert "years" not in tuner.model.features_
    exec(tuner.code(), names := {"X": X, "y": y})
    np.testing.assert_allclose(names["model"].predict(X), tuner.explanation().predict(X))
