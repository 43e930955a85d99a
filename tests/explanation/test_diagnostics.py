import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import metrics
from sklearn.calibration import calibration_curve
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.errors import UnavailableError
from glmwidgets.manager import comparison
from glmwidgets.models import GLMClassifier, GLMRegressor, TreeRegressor

F = sm.families
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


@pytest.mark.parametrize(
    ("kind", "family"),
    [("gaussian", F.Gaussian()), ("poisson", F.Poisson()), ("binomial", F.Binomial())],
)
def test_residuals_and_influence_equal_statsmodels(kind, family):
    X, eta, random = mixed()
    y, weights = response(kind, eta, random), random.integers(1, 4, len(X))
    model = GLMClassifier() if kind == "binomial" else GLMRegressor(family=kind)
    ex = gw.explain(model, X, y, sample_weight=weights)
    fit = sm.GLM(y, sm.add_constant(dummies(X)), family, var_weights=weights).fit(tol=1e-12)
    np.testing.assert_allclose(ex.residuals()["deviance_residual"], fit.resid_deviance, 1e-6)
    np.testing.assert_allclose(ex.residuals()["residual"], y - fit.mu, 1e-6)
    table, leverage = ex.influence(), fit.get_hat_matrix_diag()
    assert table["cooks_distance"].is_monotonic_decreasing
    table = table.sort_values("sample_id")
    np.testing.assert_allclose(table["leverage"], leverage, 1e-6)
    np.testing.assert_allclose(table["cooks_distance"], fit.get_influence().cooks_distance[0], 1e-6)
    with pytest.raises(UnavailableError, match="rows that the model was fitted on"):
        gw.explain(ex.output.adapter.estimator, X[:100], y[:100]).influence()


def test_roc_and_calibration_equal_scikit_learn():
    X, eta, random = mixed(500)
    y = response("binomial", eta, random)
    ex = gw.explain(GLMClassifier(), X, y)
    curve = ex.roc()
    area = np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"])
    assert area == pytest.approx(metrics.roc_auc_score(y, ex.predict(X)))
    expected = calibration_curve(y, ex.predict(X), n_bins=10, strategy="quantile")
    np.testing.assert_allclose(ex.binned(bins=10)[["actual", "prediction"]].T, expected)


@pytest.mark.parametrize("feature", ["city", "decade", "score"])
def test_bins_equal_pandas(feature):
    X, eta, random = mixed()
    X, y = X.assign(decade=X.age // 10), response("gaussian", eta, random)
    ex = gw.explain(GLMRegressor(), X, y)
    groups = pd.qcut(X.score, 20) if feature == "score" else X[feature]
    expected = (
        pd.DataFrame({"actual": y, "prediction": ex.predict(X)})
        .groupby(groups, observed=True)
        .mean()
    )
    np.testing.assert_allclose(ex.binned(feature)[["actual", "prediction"]], expected)
    top = ex.correlations().iloc[0]
    assert {top["first"], top["second"]} == {"age", "decade"}
    assert top["correlation"] == pytest.approx(np.corrcoef(X.age, X.decade)[0, 1])


@pytest.fixture
def several():
    X, eta, random = mixed()
    y = response("gamma", eta, random)
    models = {
        "tree": TreeRegressor(8),
        "poisson": GLMRegressor(family="poisson"),
        "gamma": GLMRegressor(family="gamma", transforms={"age": "spline"}),
    }
    fitted = {name: model.fit(X[:200], y[:200]) for name, model in models.items()}
    ui = gw.explore(fitted, X[:200], y[:200], test=(X[200:], y[200:]))
    yield ui, fitted, X, y
    ui.close()


def test_the_leaderboard_ranks_on_test_error_and_keeps_d2_apart(several):
    ui, models, X, y = several
    errors = pd.Series(
        {k: metrics.mean_squared_error(y[200:], m.predict(X[200:])) for k, m in models.items()}
    )
    board = ui.manager.leaderboard
    pd.testing.assert_series_equal(board["Test MSE"], errors.sort_values(), check_names=False)
    assert board.filter(like="Test D2").notna().sum().to_dict() == {
        "Test D2 (poisson)": 1,
        "Test D2 (gamma)": 1,
    }


def test_curves_are_compared_on_the_response_scale(several):
    ui, models, X, _ = several
    ui.manager.update(feature="score", sample_id=9, edits={"age": 30})
    for name, curve in comparison.effects(ui.manager.selection).groupby("model"):
        rows = X.iloc[[9] * len(curve)].assign(age=30, score=curve["value"].to_numpy(float))
        np.testing.assert_allclose(curve["prediction"], models[name].predict(rows))
    np.testing.assert_allclose(comparison.importances(ui.manager.selection).sum(), 1)


def drawing_errors(ui):
    return [panel.caption.error for panel in ui.screen.shown if panel.caption.error]


@pytest.mark.parametrize("page", ["Diagnose", "Compare", "Tune"])
def test_every_page_draws_for_every_kind_of_model(several, page):
    ui, _, X, y = several
    labels = pd.Series(np.digitize(y, [2, 3.5]), name="band")
    gappy = X.assign(score=X.score.where(X.age > 25), city=X.city.where(X.age < 70))
    ui.manager.add("classes", gw.explain(GLMClassifier(0, 1), gappy, labels))
    ui.manager.add("two classes", gw.explain(GLMClassifier(), X, labels > 0))
    ui.manager.add("formula", gw.glm("y ~ city * age + score", X.assign(y=y), "negative_binomial"))
    ui.manager.add(
        "no target", gw.explain(ui.manager.models["poisson"].output.adapter.estimator, X)
    )
    ui.show(page)
    for model in ui.manager.models:
        for feature in (None, "city", "score"):
            ui.manager.update(model=model, feature=feature)
            assert drawing_errors(ui) == [], (model, feature)


def test_a_wide_dense_fit_and_its_tests_of_terms():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(2500, 200)) + random.normal(size=(2500, 1))).add_prefix(
        "x"
    )
    y = random.random(2500) < 1 / (1 + np.exp(-X.x0 + X.x1 - 0.1 * X.x2))
    ex, theirs = gw.explain(GLMClassifier(), X, y), sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    np.testing.assert_allclose(ex.coefficients().estimate, theirs.params, atol=1e-7)
    without = [
        sm.Logit(y, sm.add_constant(X.drop(columns=n))).fit(disp=0).llf for n in ("x0", "x2")
    ]
    np.testing.assert_allclose(
        ex.anova().deviance[[0, 2]], 2 * (theirs.llf - np.array(without)), 1e-6
    )
