import ipywidgets
import numpy as np
import pytest
from sklearn import linear_model as lm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, scale
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, UnavailableError
from glmwidgets.models import GBMRegressor, GLMClassifier, GLMRegressor
from glmwidgets.widgets.tune.controls import TunePanel

FOLDS = KFold(5, shuffle=True, random_state=0)
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


def tuner_for(model, family="gaussian"):
    X, eta, random = mixed()
    y = response(family, eta + np.sin(X.age.to_numpy() / 8), random)
    poisoned = (X, y[::-1])  # nothing may depend on the test rows
    return gw.Tuner(gw.explain(model, X, y, test=poisoned)), X, y


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("model", "family"),
    [
        (GLMRegressor(), "gaussian"),
        (GLMRegressor(family="gamma"), "gamma"),
        (GLMClassifier(), "binomial"),
        (GLMClassifier(), "multinomial"),
    ],
)
def test_the_path_equals_separate_fits(model, family, share):
    tuner, X, y = tuner_for(model, family)
    path = tuner.path(share)
    assert len(path) == 50
    assert (path.iloc[-1] == 0).all() == (share > 0) or np.abs(path.iloc[-1]).max() < 0.02 * np.abs(
        path.iloc[0]
    ).max()
    for strength, coefficients in path[::7].iterrows():
        tuner.penalise(strength, share)
        table = gw.explain(clone(tuner.model), X, y).coefficients(original_scale=False)
        table = table.query("term != 'Intercept' and note != 'reference'")
        np.testing.assert_allclose(coefficients, table["estimate"][-len(coefficients) :], atol=1e-6)


def test_the_lasso_path_equals_scikit_learns():
    X, eta, random = mixed()
    X, y = scale(dummies(X)), response("gaussian", eta, random)
    path = gw.Tuner(gw.explain(GLMRegressor(scale=None), X, y)).path(1)
    expected = lm.lasso_path(X, y - y.mean(), alphas=path.index.to_numpy(), tol=1e-12)[1]
    np.testing.assert_allclose(path, expected.T[::-1], atol=1e-6)


def test_cross_validation_fits_preprocessing_inside_each_fold():
    tuner, X, y = tuner_for(
        GLMRegressor(scale="standard", transforms={"age": "target", "income": "bins"})
    )
    scores = tuner.cross_validation(1)
    for strength in scores.index[[5, 40]]:
        model = clone(tuner.model).set_params(l1_regularization=strength)
        expected = -cross_val_score(model, X, y, cv=FOLDS, scoring="neg_mean_squared_error").mean()
        assert scores["loss"][strength] == pytest.approx(expected, 1e-6)


def test_a_search_equals_grid_search_and_leaves_the_original():
    tuner, X, y = tuner_for(GLMRegressor())
    grid = {
        "transforms__age": [None, "spline"],
        "transforms__city": ["onehot", "target"],
        "l2_regularization": [0, 3],
    }
    expected = GridSearchCV(GLMRegressor(), grid, cv=FOLDS, scoring="neg_mean_squared_error").fit(
        X, y
    )
    table = tuner.search(grid)
    np.testing.assert_allclose(table["loss"], np.sort(-expected.cv_results_["mean_test_score"]))
    np.testing.assert_allclose(tuner.model.predict(X), expected.predict(X))
    assert tuner.original.adapter.estimator.transforms is None
    assert len(tuner.search(grid, "randomized", n_runs=3)) == 3
    assert "not defined" in tuner.search({"transforms__score": ["log", None]})["error"][1]


@pytest.mark.parametrize(
    "model",
    [
        GLMRegressor(
            family="tweedie", power=1.2, interactions=[("age", "member"), ("city", "score")]
        ),
        GLMRegressor(
            transforms={"age": SplineTransformer(n_knots=3), "income": FunctionTransformer(np.log)}
        ),
        GBMRegressor(10, subsample=0.5),
    ],
)
def test_the_code_rebuilds_the_draft(model):
    X, eta, random = mixed()
    X, y = X.assign(**{'it\'s "odd"\n': X.age % 7}), response("gamma", eta, random)
    weights = random.uniform(1, 2, len(X))
    tuner = gw.Tuner(gw.explain(model, X, y, sample_weight=weights))
    tuner.change(exclude=["member", 'it\'s "odd"\n'])
    if tuner.is_glm:
        tuner.penalise(0.01, 0.3)
    scope = {"X": X, "y": y, "weights": weights}
    exec(tuner.code(), scope)
    np.testing.assert_allclose(scope["model"].predict(X), tuner.explanation().predict(X), 1e-7)
    assert "member" not in tuner.explanation().features


def test_a_failed_change_keeps_the_last_good_model():
    tuner, X, y = tuner_for(GLMRegressor())
    good = tuner.model
    with pytest.raises(DataError):
        tuner.change(transforms={"score": "log"})
    assert tuner.model is good
    with pytest.raises(UnavailableError, match="glmwidgets.models"):
        gw.Tuner(gw.explain(lm.Ridge(), X[["age"]], y))


def test_an_interrupted_fit_leaves_the_last_good_model_on_screen(monkeypatch):
    tuner, _, _ = tuner_for(GLMRegressor())
    ui = gw.explore(tuner.original).show("Tune")
    panel = next(panel for panel in ui.screen.panels if isinstance(panel, TunePanel))
    panel.strength.value = 30
    good = panel.tuner.model

    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(panel.tuner.refitter, "fit", interrupted)
    panel.strength.value = 40
    assert (panel.tuner.model, panel.strength.value) == (good, 30)
    assert "KeyboardInterrupt" in panel.caption.error


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the only way to count widgets
def test_closing_frees_every_page():
    tuner, _, _ = tuner_for(GLMRegressor())
    before = len(ipywidgets.Widget.widgets)
    gw.explore(tuner.original).show("Diagnose").show("Compare").show("Tune").close()
    assert len(ipywidgets.Widget.widgets) == before


def test_a_search_on_a_sample_tries_the_penalty_that_all_the_rows_will_get(monkeypatch):
    X, eta, random = mixed(8000)
    ex, grid = (
        gw.explain(GLMRegressor(), X, response("gaussian", eta, random)),
        {"l2_regularization": [0, 300]},
    )
    whole = np.ptp(gw.Tuner(ex).search(grid).loss)
    monkeypatch.setattr("glmwidgets.tuning.tuner.SAMPLE", 1600)
    assert np.ptp(gw.Tuner(ex).search(grid).loss) == pytest.approx(whole, rel=0.3)
