import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from notes import note
from sklearn import metrics
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.models import GLMClassifier, GLMRegressor

RICH = {
    "transforms": {"age": "spline", "income": "bins"},
    "interactions": [("age", "member"), ("city", "income")],
}


@given(
    family=st.sampled_from(["gaussian", "poisson", "binomial", "multinomial"]),
    rich=st.booleans(),
    centered=st.booleans(),
    scale=st.sampled_from(["minmax", "standard", None]),
    seed=st.integers(0, 1000),
)
def test_contributions_add_up_to_the_models_prediction(family, rich, centered, scale, seed):
    X, eta, random = mixed(150, seed)
    X.loc[:5, ["score", "city"]] = None
    y, weights = response(family, eta, random), random.uniform(0.5, 2, 100)
    keywords = {"scale": scale, "l2_regularization": 0.01, **(RICH if rich else {})}
    classify = family.endswith("nomial")
    model = GLMClassifier(**keywords) if classify else GLMRegressor(family=family, **keywords)
    model.fit(X[:100], y[:100], weights)
    ex = gw.explain(model, X[:100], y[:100], test=(X[100:], y[100:]), sample_weight=weights)
    if classify:
        logs = np.log(model.predict_proba(X))
        link = logs[:, -1] - (logs[:, 0] if family == "binomial" else logs.mean(axis=1))
    else:
        link = model.predict(X) if family == "gaussian" else np.log(model.predict(X))
    parts = ex.contributions(X, centered)
    np.testing.assert_allclose(parts.sum(axis=1) + ex.baseline(centered), link, atol=1e-9)
    for original_scale in (True, False):
        local = ex.local(3, centered, True, original_scale)
        effects = local.table.set_index("term")["effect"]
        np.testing.assert_allclose(effects[parts.columns], parts.iloc[103], atol=1e-12)
        assert effects.abs().is_monotonic_decreasing
    if centered:
        np.testing.assert_allclose(weights @ parts[:100], 0, atol=1e-9)
        variances = pd.Series(weights @ parts[:100] ** 2, parts.columns)
        shares = ex.importance().set_index("term")["importance"]
        np.testing.assert_allclose(shares[parts.columns], variances / variances.sum(), atol=1e-10)
        variances = parts[100:].var()
        shares = ex.importance(use_test=True).set_index("term")["importance"]
        np.testing.assert_allclose(shares[parts.columns], variances / variances.sum(), atol=1e-10)


def test_dummies_are_one_term(G):
    ex = gw.explain(GLMRegressor(), G[["g"]], G.y)
    assert ex.contributions(G)["g"].tolist() == pytest.approx([-4, -4, -1, -1, 5, 5])
    table = ex.coefficients()
    assert table["name"].tolist() == ["Intercept", "a", "b", "c"]
    assert table["estimate"].tolist() == pytest.approx([1, 0, 3, 9])
    assert table["note"].tolist() == ["", "reference", "", ""]


@pytest.mark.parametrize(
    ("scale", "intercept", "slope", "value"),
    [
        ("minmax", 50, 60, 0),
        ("standard", 80, 500**0.5, -15 / 125**0.5),
        (None, 80, 500**0.5, -15 / 125**0.5),
    ],
)
def test_the_scale_flag_changes_units_but_no_effect(S, scale, intercept, slope, value):
    ex = gw.explain(GLMRegressor(scale=scale), S[["age"]], S.y)
    assert ex.coefficients()["estimate"].tolist() == pytest.approx([10, 2])
    assert ex.coefficients(False)["estimate"].tolist() == pytest.approx([intercept, slope])
    assert ex.local(0).table.iloc[0].tolist() == ["age", 20, pytest.approx(-30)]
    assert ex.local(0, original_scale=False).table.iloc[0, 1:].tolist() == pytest.approx(
        [value, -30]
    )
    assert ex.baseline() == pytest.approx(80)


def test_the_baseline_uses_every_row():
    X = pd.DataFrame({"x": range(101)})
    assert gw.explain(GLMRegressor(), X, 2 * X.x.to_numpy()).baseline() == pytest.approx(100, 1e-13)


def test_a_model_with_no_effects(S):
    ex = gw.explain(GLMRegressor(l1_regularization=10), S[["age"]], S.y)
    assert ex.importance()["importance"].tolist() == [0]
    assert "every importance is zero" in note(ex, "constant_prediction")


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial", "multinomial"])
def test_accuracy_equals_scikit_learn(family):
    X, eta, random = mixed()
    y, X["w"] = response(family, eta, random), random.uniform(0.5, 2, len(X))
    model = GLMClassifier() if family.endswith("nomial") else GLMRegressor(family=family)
    model.fit(X[:200], y[:200], "w")
    table = gw.explain(model, X[:200], y[:200], (X[200:], y[200:]), sample_weight="w").accuracy()
    actual, predicted, w = y[200:], model.predict(X[200:]), {"sample_weight": X["w"][200:]}
    if family.endswith("nomial"):
        shares = model.predict_proba(X[200:])
        squares = ((shares - np.equal.outer(np.asarray(actual), model.classes_)) ** 2).sum(axis=1)
        squares /= 2 if family == "binomial" else 1  # for two classes, only one is counted
        shares, average = (shares[:, 1], "binary") if family == "binomial" else (shares, "macro")
        expected = {
            "ACC": metrics.accuracy_score(actual, predicted, **w),
            "AUC": metrics.roc_auc_score(actual, shares, multi_class="ovr", **w),
            "F1": metrics.f1_score(actual, predicted, average=average, **w),
            "LogLoss": metrics.log_loss(actual, shares, **w),
            "Brier": np.average(squares, weights=w["sample_weight"]),
        }
    else:
        expected = {
            "MSE": metrics.mean_squared_error(actual, predicted, **w),
            "MAE": metrics.mean_absolute_error(actual, predicted, **w),
            "R2": metrics.r2_score(actual, predicted, **w),
        }
        if family == "poisson":
            expected["D2"] = metrics.d2_tweedie_score(actual, predicted, power=1, **w)
    assert table.loc["Test"].to_dict() == pytest.approx(expected)
    np.testing.assert_allclose(table.loc["Gap"], table.loc["Test"] - table.loc["Train"])


def test_without_test_rows_or_target(S):
    model = GLMRegressor().fit(S[["age"]], S.y)
    assert list(gw.explain(model, S, S.y).accuracy().index) == ["Data"]
    ex = gw.explain(model, S)
    assert ex.local().actual is None
    with pytest.raises(UnavailableError, match="Pass y"):
        ex.accuracy()
    with pytest.raises(SettingError, match="no test rows"):
        ex.local(use_test=True)
    with pytest.raises(SettingError, match="from 0 to 3; got 4"):
        ex.local(4)


def test_the_other_class_of_a_binary_model(B):
    ex = gw.explain(GLMClassifier(), B[["x"]], B.y).for_class(0)
    assert ex.local(7).prediction == pytest.approx(0.25)
    assert ex.coefficients()["ratio"][1] == pytest.approx(1 / 9)
    with pytest.raises(UnavailableError, match="not symmetric"):
        gw.explain(GLMClassifier(link="cloglog"), B[["x"]], B.y).for_class(0)


def test_an_unfitted_model_is_cloned_and_nothing_is_modified():
    X, eta, _ = mixed()
    model, before = GLMRegressor(), X.copy()
    gw.explain(model, X, eta).local(0, edits={"age": 99, "city": "Oslo"})
    assert not hasattr(model, "fit_")
    pd.testing.assert_frame_equal(X, before)


def test_permutation_importance_is_the_rise_in_loss():
    X, _, _ = mixed(4000)
    table = gw.explain(GLMRegressor(), X, 3 * X.score.to_numpy()).importance(method="permutation")
    assert table["term"][0] == "score"
    assert table["importance"][0] == pytest.approx(2 * 9 * X.score.var(), 0.05)
    assert table["importance"][1:].abs().max() < 1e-12


def test_permutation_importance_is_that_of_predicting_shuffled_rows(monkeypatch):
    X, eta, random = mixed()
    model = GLMRegressor(transforms={"age": "spline"}, interactions=[("score", "city")])
    ex = gw.explain(model, X, response("gaussian", eta, random))
    quick = ex.importance(method="permutation")
    monkeypatch.setattr(DesignAdapter, "rescored", Adapter.rescored)
    pd.testing.assert_frame_equal(quick, ex.importance(method="permutation"), rtol=1e-9)
