"""Thresholds, recursive elimination and calibration around a model."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from notes import note
from opening import assert_adds_up, report_of
from scipy.special import expit
from sklearn import ensemble as en
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import glmwidgets as gw
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.models import GBMClassifier, GLMClassifier
from glmwidgets.versions import CALIBRATES_LOG_ODDS

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(400, 4)), columns=list("abcd"))
Y = (random.random(400) < expit(1.5 * X.a - X.b - 1)) * 1
FOREST = en.RandomForestClassifier(10, max_samples=0.2, random_state=0)  # with many ties
EXPONENTIAL = en.GradientBoostingClassifier(loss="exponential", n_estimators=20)


@pytest.mark.parametrize(
    "model",
    [
        Fixed(LogisticRegression(), threshold=0.2),
        Fixed(LogisticRegression()),
        Fixed(LogisticRegression(), threshold=0.8, pos_label="no"),
        Fixed(LogisticRegression(), threshold=-1, response_method="decision_function"),
        Fixed(EXPONENTIAL, threshold=0.4, response_method="decision_function", pos_label="no"),
        Fixed(FOREST, threshold=0.3),
        Fixed(FOREST, threshold=0.1, pos_label="no"),
        Fixed(GLMClassifier(), threshold=0.2),
        make_pipeline(StandardScaler(), Tuned(LogisticRegression(), cv=2)),
        Tuned(LogisticRegression(), scoring=make_scorer(f1_score, pos_label="no"), cv=2),
        Tuned(GBMClassifier(5, 2), cv=2),
    ],
)
def test_accuracy_counts_the_predictions_at_the_models_threshold(model):
    y = Y.map({0: "no", 1: "yes"})
    model = clone(model).fit(X, y)
    ex = gw.explain(model, X, y)
    np.testing.assert_allclose(ex.predict(X), model.predict_proba(X)[:, 1])
    scores = ex.accuracy().iloc[0]
    assert scores["ACC"] == pytest.approx(model.score(X, y))
    assert scores["F1"] == pytest.approx(f1_score(y, model.predict(X), pos_label="yes"))


def test_the_threshold_is_stated(tmp_path):
    model = Tuned(LogisticRegression(), cv=2).fit(X, Y)
    ex = gw.explain(model, X, Y)
    said = f"predicts 1 when its probability is {model.best_threshold_:.4g} or more"
    assert said in note(ex, "threshold")
    assert said in report_of(ex, tmp_path)


def test_a_threshold_around_a_fitted_model_does_not_fit_it_again():
    inner = LogisticRegression().fit(X[:50], Y[:50])
    ex = gw.explain(Fixed(inner, threshold=0.3), X, Y)
    assert ex.accuracy()["ACC"].iloc[0] == np.mean((inner.predict_proba(X)[:, 1] >= 0.3) == Y)


@pytest.mark.parametrize(
    ("model", "link"),
    [
        (RFE(LinearRegression(), n_features_to_select=2), "identity"),
        (make_pipeline(StandardScaler(), RFECV(LogisticRegression(), cv=2)), "logit"),
        (RFE(xgb.XGBClassifier(n_estimators=5, max_depth=2), n_features_to_select=2), "logit"),
    ],
)
def test_recursive_elimination(model, link, tmp_path):
    model = clone(model).fit(X, Y)
    ex = gw.explain(model, X, Y)
    assert_adds_up(ex, X, model.predict_proba(X)[:, 1] if ex.classes else model.predict(X), link)
    selector = model[-1] if hasattr(model, "steps") else model
    assert ex.features == list(X.columns[selector.support_])
    assert "Importance" in report_of(ex, tmp_path)


def test_eliminating_by_the_target_withholds_p_values():
    model = RFE(LinearRegression(), n_features_to_select=2).fit(X, Y)
    ex = gw.explain(model, X, Y)
    np.testing.assert_allclose(ex.coefficients()["estimate"][1:], model.estimator_.coef_)
    assert ex.coefficients()["p_value"].isna().all()
    assert "selection" in note(ex, "saw_target")


@pytest.mark.parametrize(
    "trees",
    [
        en.HistGradientBoostingClassifier(max_iter=10),
        EXPONENTIAL,
        lgb.LGBMClassifier(n_estimators=10, verbose=-1, sigmoid=0.7),
        xgb.XGBClassifier(n_estimators=10, max_depth=3),
        make_pipeline(StandardScaler(), xgb.XGBClassifier(n_estimators=10, max_depth=3)),
        GBMClassifier(10, 2),
        FOREST,
        DecisionTreeClassifier(max_depth=2),
    ],
)
def test_a_sigmoid_calibration_of_trees(trees, tmp_path):
    model = CalibratedClassifierCV(trees, cv=2, ensemble=False).fit(X, Y)
    ex = gw.explain(model, X, Y)
    shares = model.predict_proba(X)
    assert_adds_up(ex, X, shares[:, 1], "logit")
    assert_adds_up(ex.for_class(0), X, shares[:, 0], "logit")
    np.testing.assert_allclose(ex.contributions(X).mean().sum(), 0, atol=1e-3)
    assert "Calibrated" in report_of(ex, tmp_path)


def test_calibrating_a_score_multiplies_its_shap_values_by_the_slope():
    booster = en.GradientBoostingClassifier(n_estimators=10).fit(X[:200], Y[:200])
    model = CalibratedClassifierCV(FrozenEstimator(booster)).fit(X[200:], Y[200:])
    odds = np.log(np.divide(*model.predict_proba(X).T[::-1]))
    slope = np.polyfit(booster.decision_function(X), odds, 1)[0]
    plain, calibrated = (gw.explain(each, X, Y) for each in (booster, model))
    np.testing.assert_allclose(calibrated.contributions(X), slope * plain.contributions(X), 0, 1e-9)
    assert "rescaled_shap" not in [each.code for each in calibrated.notes]


def test_a_calibration_that_bends_says_that_it_rescales():
    trees = FOREST if CALIBRATES_LOG_ODDS else xgb.XGBClassifier(n_estimators=3)
    model = CalibratedClassifierCV(trees, cv=2, ensemble=False)
    assert "one factor" in note(gw.explain(model, X, Y), "rescaled_shap")
    with pytest.raises(UnsupportedModelError, match="ensemble=False"):
        gw.explain(model.set_params(ensemble=True), X, Y)
