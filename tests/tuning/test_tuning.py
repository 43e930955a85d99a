import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import linear_model as lm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.preprocessing import scale
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError, UnavailableError
from glmwidgets.models import GLMClassifier, GLMRegressor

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
    for strength, coefficients in path[::7].iterrows():
        tuner.penalise(strength, share)
        table = gw.explain(clone(tuner.model), X, y).coefficients(original_scale=False)
        table = table.query("term != 'Intercept' and note != 'reference'")
        np.testing.assert_allclose(coefficients, table["estimate"][-len(coefficients) :], atol=1e-6)
    assert path.iloc[0].abs().sum() > 10 * path.iloc[-1].abs().sum()


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("family", ["gaussian", "gamma", "binomial", "multinomial"])
def test_a_path_with_l1_ends_at_zero(family, share):
    model = GLMClassifier() if family.endswith("nomial") else GLMRegressor(family=family)
    assert (tuner_for(model, family)[0].path(share).iloc[-1] == 0).all()


@pytest.mark.parametrize("family", ["gaussian", "gamma", "binomial", "multinomial"])
def test_a_ridge_path_ends_near_zero(family):
    model = GLMClassifier() if family.endswith("nomial") else GLMRegressor(family=family)
    path = tuner_for(model, family)[0].path(0).abs()
    assert path.iloc[-1].max() < 0.02 * path.iloc[0].max()


@pytest.mark.parametrize(("family", "label"), [("binomial", 0), ("multinomial", "b")])
def test_the_path_is_of_the_explained_class(family, label):
    X, eta, random = mixed()
    X, y = scale(X[["age", "score"]]), response(family, eta, random)
    path = gw.Tuner(gw.explain(GLMClassifier(scale=None), X, y).for_class(label)).path(0)
    coef = lm.LogisticRegression(C=1 / (len(y) * path.index[20]), tol=1e-10).fit(X, y).coef_
    expected = -coef[0] if family == "binomial" else coef[1] - coef[0]
    np.testing.assert_allclose(path.iloc[20], expected, atol=1e-5)


def test_the_lasso_path_equals_scikit_learns():
    X, eta, random = mixed()
    X, y = scale(dummies(X)), response("gaussian", eta, random)
    path = gw.Tuner(gw.explain(GLMRegressor(scale=None), X, y)).path(1)
    expected = lm.lasso_path(X, y - y.mean(), alphas=path.index.to_numpy(), tol=1e-12)[1]
    np.testing.assert_allclose(path, expected.T[::-1], atol=1e-6)


@pytest.mark.filterwarnings("ignore::glmwidgets.errors.UnseenLevelWarning")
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
    assert tuner.original.output.adapter.estimator.transforms is None
    assert len(tuner.search(grid, "randomized", n_runs=3)) == 3
    assert "not defined" in tuner.search({"transforms__score": ["log", None]})["error"][1]


def test_a_failed_change_keeps_the_last_good_model():
    tuner, X, y = tuner_for(GLMRegressor())
    good = tuner.model
    with pytest.raises(DataError):
        tuner.change(transforms={"score": "log"})
    assert tuner.model is good
    with pytest.raises(UnavailableError, match="glmwidgets.models"):
        gw.Tuner(gw.explain(lm.Ridge(), X[["age"]], y))


def test_a_search_on_a_sample_tries_the_penalty_that_all_the_rows_will_get(monkeypatch):
    X, eta, random = mixed(8000)
    ex, grid = (
        gw.explain(GLMRegressor(), X, response("gaussian", eta, random)),
        {"l2_regularization": [0, 300]},
    )
    whole = np.ptp(gw.Tuner(ex).search(grid).loss)
    monkeypatch.setattr("glmwidgets.tuning.tuner.SAMPLE", 1600)
    assert np.ptp(gw.Tuner(ex).search(grid).loss) == pytest.approx(whole, rel=0.3)


def has_p_values(tuner):
    return tuner.explanation().coefficients()["p_value"].notna().any()


def test_p_values_are_withheld_for_as_long_as_a_searchs_choice_stands():
    tuner, _, _ = tuner_for(GLMRegressor())
    tuner.search({"transforms__age": ["spline"]})
    assert has_p_values(tuner)  # one candidate is no choice
    tuner.search({"transforms__age": [None, "spline"]})
    assert tuner.model.transforms == {"age": "spline"}
    assert not has_p_values(tuner)
    tuner.change(exclude=["income"], transforms__score="poly")
    assert not has_p_values(tuner)
    tuner.penalise(0, 1)
    assert not has_p_values(tuner)
    assert not has_p_values(gw.Tuner(tuner.explanation()))
    tuner.change(transforms__age=None)
    assert has_p_values(tuner)
    tuner.change(transforms__age="spline")
    assert not has_p_values(tuner)
    tuner.reset()
    assert has_p_values(tuner)
    assert tuner.original.coefficients()["p_value"].notna().any()


def test_a_search_that_keeps_the_original_has_still_chosen_it():
    tuner, _, _ = tuner_for(GLMRegressor())
    tuner.search({"l2_regularization": [0, 1e6]})
    assert tuner.model.l2_regularization == 0
    assert not has_p_values(tuner)


def test_a_draft_of_scikit_learns_search_has_no_p_values():
    tuner, _, _ = tuner_for(GridSearchCV(GLMRegressor(), {"transforms__age": [None, "poly"]}))
    tuner.change(exclude=["income"])
    assert not has_p_values(tuner)


def test_an_excluded_column_comes_back_with_its_settings():
    model = GLMRegressor(
        categorical=np.array(["age"]),
        reference={"city": "Oslo"},
        transforms={"score": "poly"},
        interactions=[("city", "score", "member")],
    )
    tuner, X, _ = tuner_for(model)
    tuner.change(exclude=["age", "city"])
    assert tuner.model.interactions == [("score", "member")]  # which the three-way product implies
    tuner.penalise(0.1, 1)
    tuner.search({"l1_regularization": [0]})
    tuner.change(exclude="score")
    tuner.change(exclude=[])
    names = tuner.original.coefficients()["name"]
    assert list(tuner.explanation().coefficients()["name"]) == list(names)
    np.testing.assert_allclose(tuner.model.predict(X), tuner.original.predict(X))
    assert tuner.changes().empty


def counts():
    X, eta, random = mixed()
    X = X[["age", "score"]].assign(years=random.uniform(0.1, 9, len(X)))
    weights = random.choice([0, 1, 20], len(X)).astype(float)
    return X, random.poisson(np.exp(eta) * X.years), weights


def test_folds_keep_exposure_and_weights():
    X, y, weights = counts()
    model = GLMRegressor(family="poisson", exposure="years")
    tuner = gw.Tuner(gw.explain(model, X.assign(w=weights), y, sample_weight="w"))
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    design, years = sm.add_constant(X[["age", "score"]]).to_numpy(), X.years.to_numpy()
    family, losses = sm.families.Poisson(), []
    for a, b in FOLDS.split(X):
        fit = sm.GLM(y[a], design[a], family, exposure=years[a], var_weights=weights[a]).fit()
        predicted = fit.predict(design[b], exposure=years[b])
        losses.append(family.deviance(y[b], predicted, weights[b]) / weights[b].sum())
    assert tuner.cross_validation(1)["loss"].iloc[0] == pytest.approx(np.mean(losses), 1e-3)
    assert tuner.search({"l2_regularization": [0]})["loss"][0] == pytest.approx(np.mean(losses))
    whole = sm.GLM(y, design, family, exposure=years, var_weights=weights).fit()
    ranges = np.ptp(design[:, 1:], axis=0)
    np.testing.assert_allclose(tuner.path(1).iloc[0], whole.params[1:] * ranges, 2e-3)


def test_an_exposure_that_is_dropped_does_not_become_a_feature():
    X, y, _ = counts()
    tuner = gw.Tuner(gw.explain(GLMRegressor(family="poisson", exposure="years"), X, y))
    found = tuner.search({"exposure": ["years", None]})
    expected = cross_val_score(
        lm.PoissonRegressor(alpha=0, solver="newton-cholesky"),
        X[["age", "score"]],
        y,
        cv=FOLDS,
        scoring="neg_mean_poisson_deviance",
    )
    assert found["loss"][1] == pytest.approx(-expected.mean(), 1e-5)
    tuner.change(exposure=None)
    assert tuner.explanation().features == ["age", "score"]


def test_unknown_weights_are_refused():
    X, y, weights = counts()
    model = GLMRegressor().fit(X, y, sample_weight=weights)
    with pytest.raises(UnavailableError, match="Pass the same sample_weight"):
        gw.Tuner(gw.explain(model, X, y))
    draft = gw.Tuner(gw.explain(model, X, y, sample_weight=weights)).model
    np.testing.assert_allclose(draft.coef_, lm.LinearRegression().fit(X, y, weights).coef_)


def test_the_first_draft_is_fitted_on_the_explanations_rows():
    X, y, _ = counts()
    draft = gw.Tuner(gw.explain(GLMRegressor().fit(X[:50], y[:50]), X, y)).model
    np.testing.assert_allclose(draft.coef_, lm.LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tuner: tuner.penalise(np.inf, 1), "got inf"),
        (lambda tuner: tuner.path(2), "from 0 to 1; got 2"),
        (lambda tuner: tuner.cross_validation("1"), "got '1'"),
        (lambda tuner: tuner.search([]), "dict of keyword to values"),
        (lambda tuner: tuner.search({"scale": [None]}, "randomized", 0), "n_runs"),
        (lambda tuner: tuner.search({"scale": ["big"]}), "No candidate could be fitted"),
        (lambda tuner: tuner.change(exclude=["agge"]), "Did you mean 'age'"),
        (lambda tuner: tuner.change(exclude=tuner.original.features), "at least one feature"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    tuner, _, _ = tuner_for(GLMRegressor())
    before = tuner.draft
    with pytest.raises(SettingError, match=message):
        call(tuner)
    assert tuner.draft is before
