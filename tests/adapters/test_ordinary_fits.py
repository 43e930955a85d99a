"""Less common, but ordinary, ways of fitting other libraries' models."""

import glum
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
import xgboost as xgb
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError, UnsupportedModelError

X, ETA, random = mixed()
Y, LABEL = response("gaussian", ETA, random), response("binomial", ETA, random)
NUMBERS = X[["age", "score"]]


def test_a_result_without_its_rows_is_refused():
    result = smf.ols("y ~ age", X.assign(y=Y)).fit()
    result.remove_data()
    with pytest.raises(DataError, match="remove_data=False"):
        gw.explain(result, X, Y)


def test_the_log_of_a_column_is_an_exposure_only_under_a_link_with_rates():
    data = X.assign(y=LABEL, years=X.age / 40)
    for link, exposure in [(sm.families.links.Logit, None), (sm.families.links.CLogLog, "years")]:
        family = sm.families.Binomial(link())
        result = smf.glm("y ~ score", data, family=family, offset=np.log(data.years)).fit()
        ex = gw.explain(result)
        assert ex.info.offset.exposure == exposure
        np.testing.assert_allclose(ex.coefficients()["std_error"], result.bse, 1e-5)


@pytest.mark.parametrize("key", [X.dtypes == "float64", pd.Series(["score", "age"], index=[5, 2])])
def test_a_series_selects_columns(key):
    model = make_pipeline(make_column_transformer((StandardScaler(), key)), LinearRegression())
    np.testing.assert_allclose(gw.explain(model.fit(X, Y), X, Y).predict(X), model.predict(X))


def test_none_can_be_an_imputers_commonest_value():
    plan = pd.Series(np.where(X.age < 60, None, "gold"), dtype=object)
    rows = pd.DataFrame({"plan": plan, "city": X.city})
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(), LinearRegression()
    model = make_pipeline(*steps).fit(rows, Y)
    np.testing.assert_allclose(gw.explain(model, rows, Y).predict(rows), model.predict(rows))


@pytest.mark.parametrize("drop_first", [True, False])
def test_glum_makes_levels_of_numbers_its_own_way(drop_first):
    data = X.assign(y=Y, zone=X.age % 3)
    model = glum.GeneralizedLinearRegressor(
        formula="y ~ score * C(zone) + bs(age, df=4)", drop_first=drop_first, alpha=0.001
    ).fit(data)
    np.testing.assert_allclose(gw.explain(model, data, Y).predict(data), model.predict(data))


@pytest.mark.skipif(not hasattr(statsmodels.formula, "options"), reason="It has only patsy.")
def test_the_users_names_in_a_formulaic_formula(monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")

    def hinge(x):
        return np.maximum(x - 40, 0)

    result = smf.ols("y ~ hinge(age)", X.assign(y=Y)).fit()
    np.testing.assert_allclose(gw.explain(result).predict(X), result.predict())
    hinge = np.sqrt  # noqa: F811
    with pytest.raises(UnsupportedModelError, match="predictions differ"):
        gw.explain(result)
    del hinge
    with pytest.raises(SettingError, match="'hinge'"):
        gw.explain(result)


@pytest.mark.parametrize("is_fitted", [True, False])
def test_a_step_written_for_polars(is_fitted):
    rows = pl.from_pandas(NUMBERS)
    ratio = FunctionTransformer(lambda frame: frame.select(pl.col("age").sqrt(), "score"))
    model = make_pipeline(ratio, LinearRegression()).fit(rows, Y)
    ex = gw.explain(model if is_fitted else clone(model), rows, Y)
    np.testing.assert_allclose(ex.predict(NUMBERS), model.predict(rows))
    assert list(ex.contributions(rows)) == ["age", "score"]


def test_a_booster_that_predicts_labels_has_probabilities():
    rows = xgb.DMatrix(NUMBERS, X.age % 3)
    booster = xgb.train({"objective": "multi:softmax", "num_class": 3}, rows, 3)
    expected = softmax(booster.predict(rows, output_margin=True), axis=1)
    np.testing.assert_allclose(gw.explain(booster, NUMBERS).predict(X), expected[:, 2], 1e-5)


def test_a_binary_objective_on_proportions_is_a_regression():
    model = xgb.XGBRegressor(objective="binary:logistic", n_estimators=3).fit(NUMBERS, X.age / 100)
    found = gw.explain(model, NUMBERS, X.age / 100).accuracy()["R2"].iloc[0]
    assert found == pytest.approx(model.score(NUMBERS, X.age / 100), 1e-5)


def test_trees_with_a_vector_in_each_leaf_are_refused():
    model = xgb.XGBClassifier(multi_strategy="multi_output_tree", n_estimators=2)
    with pytest.raises(UnsupportedModelError, match="one_output_per_tree"):
        gw.explain(model, NUMBERS, X.age % 3)
