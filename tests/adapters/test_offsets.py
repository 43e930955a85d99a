"""Boosters that were fitted with an offset, and the note on predictions that miss the total."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from notes import note
from opening import assert_adds_up, report_of
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glmwidgets as gw
from glmwidgets.errors import SettingError

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
FEATURES = ["a", "b"]


@pytest.fixture(scope="module")
def d():
    random = np.random.default_rng(0)
    d = pd.DataFrame(random.normal(size=(1000, 2)), columns=FEATURES)
    d["years"] = random.uniform(1, 6, len(d))
    d["shift"] = np.log(d.years)
    return d.assign(
        claims=random.poisson(d.years * np.exp(0.4 * d.a - 0.2 * d.b)),
        lapsed=(random.random(len(d)) < expit(d.a + d["shift"] - 3)) * 1,
        size=d.a + 3 * d["shift"] + random.normal(size=len(d)),
    )


def xgboost_estimator(X, y, offset, objective):
    model = xgb.XGBRegressor(objective=objective, n_estimators=30, max_depth=2)
    return model.fit(X, y, base_margin=offset), model.predict(X, base_margin=offset)


def xgboost_booster(X, y, offset, objective):
    rows = xgb.DMatrix(X, y, base_margin=offset)
    model = xgb.train({"objective": objective, "max_depth": 2}, rows, 30)
    return model, model.predict(rows)


def lightgbm_booster(X, y, offset, objective):
    settings = {"objective": objective, "verbose": -1, "num_leaves": 4, "learning_rate": 0.3}
    model = lgb.train(settings, lgb.Dataset(X, y, init_score=offset), 30)
    undo = {"poisson": np.exp, "binary": expit}.get(objective, np.asarray)
    return model, undo(model.predict(X, raw_score=True) + offset)


@pytest.mark.parametrize(
    ("fit", "objective", "target", "link", "keywords"),
    [
        (xgboost_estimator, "count:poisson", "claims", "log", {"exposure": "years"}),
        (xgboost_estimator, "reg:tweedie", "claims", "log", {"offset": "shift"}),
        (xgboost_booster, "binary:logistic", "lapsed", "logit", {"offset": "shift"}),
        (xgboost_booster, "reg:squarederror", "size", "identity", {"offset": "shift"}),
        (lightgbm_booster, "poisson", "claims", "log", {"exposure": "years"}),
        (lightgbm_booster, "binary", "lapsed", "logit", {"offset": "shift"}),
    ],
)
def test_a_booster_is_explained_with_its_offset(
    d, tmp_path, fit, objective, target, link, keywords
):
    model, expected = fit(d[FEATURES], d[target], d["shift"], objective)
    ex = gw.explain(model, d, d[target], **keywords)
    assert_adds_up(ex, d, expected, link, d["shift"])
    assert ex.features == FEATURES
    assert ex.notes == []
    np.testing.assert_allclose(ex.contributions(d).mean().sum(), 0, atol=1e-3)
    assert next(iter(keywords.values())) in report_of(ex, tmp_path)


def test_the_exposure_reaches_edits_and_the_learning_curve(d):
    model, expected = xgboost_estimator(d[FEATURES], d.claims, d["shift"], "count:poisson")
    ex = gw.explain(model, d, d.claims, exposure="years")
    doubled = ex.local(0, edits={"years": 2 * d.years[0]})
    assert doubled.prediction == pytest.approx(2 * expected[0], 1e-5)
    last = ex.learning_curve()["Data"].iloc[-1]
    assert last == pytest.approx(mean_poisson_deviance(d.claims, expected), 1e-5)


def test_an_unfitted_booster_is_fitted_with_the_exposure(d):
    booster = lgb.LGBMRegressor(objective="poisson", n_estimators=10, verbose=-1)
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), booster)
    ex = gw.explain(model, d[[*FEATURES, "years"]], d.claims, exposure="years")
    model.fit(d[FEATURES], d.claims, lgbmregressor__init_score=d["shift"])
    np.testing.assert_allclose(ex.predict(d), model.predict(d[FEATURES]) * d.years)


def test_an_exposure_needs_the_log_link_and_a_library_that_has_offsets(d):
    model, _ = xgboost_estimator(d[FEATURES], d["size"], d["shift"], "reg:squarederror")
    with pytest.raises(SettingError, match="pass the column as offset"):
        gw.explain(model, d, exposure="years")
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=2).fit(d[FEATURES], d.claims)
    with pytest.raises(SettingError, match="target divided by it"):
        gw.explain(model, d, exposure="years")


def test_values_in_place_of_a_name_get_advice_that_works(d):
    model, expected = xgboost_estimator(d[FEATURES], d.claims, d["shift"], "count:poisson")
    with pytest.raises(SettingError, match=r"X.assign\(exposure=values\)"):
        gw.explain(model, d[FEATURES], exposure=d.years)
    X = d[FEATURES].assign(exposure=d.years)
    np.testing.assert_allclose(gw.explain(model, X, exposure="exposure").predict(X), expected, 1e-5)


def test_a_lost_offset_is_named(d):
    model, _ = lightgbm_booster(d[FEATURES], d["size"], 3 * d["shift"], "regression")
    text = note(gw.explain(model, d, d["size"]), "lost_exposure")
    assert f"average {model.predict(d[FEATURES]).mean():.3g}" in text
    assert "with offset=." in text
    assert "too few rounds" in text


def test_an_exposure_that_the_fit_never_had_is_named(d):
    model = xgb.XGBRegressor(objective="count:poisson", n_estimators=5)
    ex = gw.explain(model.fit(d[FEATURES], 5 * d.claims), d, 5 * d.claims, exposure="years")
    assert "without this exposure" in note(ex, "total_differs")


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight="balanced"),
        RandomForestClassifier(5, max_depth=2, class_weight="balanced", random_state=0),
        xgb.XGBClassifier(n_estimators=20, max_depth=2, scale_pos_weight=5),
        lgb.LGBMClassifier(n_estimators=20, num_leaves=3, is_unbalance=True, verbose=-1),
    ],
)
def test_class_weights_are_named(d, model):
    text = note(gw.explain(model, d[FEATURES], d.lapsed), "total_differs")
    assert f"share of the rows is {d.lapsed.mean():.3g}" in text
    assert "it was fitted with class weights" in text


def test_resampling_is_suspected_and_a_plain_fit_is_not(d):
    even = d.groupby("lapsed").head(d.lapsed.sum())
    model = LogisticRegression().fit(even[FEATURES], even.lapsed)
    assert "resampled" in note(gw.explain(model, d, d.lapsed), "total_differs")
    codes = [each.code for each in gw.explain(model, even, even.lapsed).notes]
    assert "total_differs" not in codes


def test_a_model_of_another_centre_is_not_blamed_on_an_offset(d):
    y = np.exp(d.a + np.random.default_rng(1).normal(size=len(d)))
    logged = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)
    assert "transform" in note(gw.explain(logged, d[FEATURES], y), "total_differs")
    median = lgb.LGBMRegressor(objective="regression_l1", n_estimators=10, verbose=-1)
    assert "another centre" in note(gw.explain(median, d[FEATURES], y), "total_differs")


def test_a_long_table_is_judged_on_a_sample(d):
    long = pd.concat([d] * 25, ignore_index=True)
    model, _ = lightgbm_booster(d[FEATURES], d.claims, d["shift"], "poisson")
    assert "exposure=" in note(gw.explain(model, long, long.claims), "lost_exposure")
    assert gw.explain(model, long, long.claims, exposure="years").notes == []
