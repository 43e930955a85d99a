import pickle

import numpy as np
import pandas as pd
import pytest
from glum import GeneralizedLinearRegressor
from notes import note
from scipy import sparse
from sklearn import linear_model as lm
from sklearn.preprocessing import MaxAbsScaler, minmax_scale, scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError, UnavailableError
from glmwidgets.models import GLMClassifier, GLMRegressor

TIGHT = {"tol": 1e-13, "max_iter": 200_000}


@parametrize_with_checks([GLMRegressor(), GLMClassifier(), GLMClassifier(0.1, 0.1)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("l1", "l2", "reference"),
    [
        (0, 0, lm.LinearRegression()),
        (0.004, 0, lm.Lasso(0.004, **TIGHT)),
        (0.003, 0.006, lm.ElasticNet(0.009, l1_ratio=1 / 3, **TIGHT)),
        (0, 5, lm.Ridge(5)),
    ],
)
def test_gaussian_penalties(l1, l2, reference, weighted):
    X, eta, random = mixed()
    y, weights = (
        response("gaussian", eta, random),
        random.uniform(0.2, 3, len(X)) if weighted else None,
    )
    Z = minmax_scale(dummies(X))
    reference.fit(Z, minmax_scale(y), weights)
    model = GLMRegressor(l1, l2).fit(X, y, weights)
    np.testing.assert_allclose(model.predict(X), y.min() + np.ptp(y) * reference.predict(Z), 1e-8)
    scaled = gw.explain(model, X).coefficients(False).query("note != 'reference'")["estimate"][1:]
    np.testing.assert_allclose(scaled / np.ptp(y), reference.coef_, atol=1e-8)
    assert list(scaled == 0) == list(reference.coef_ == 0)


def logistic_regression(l1_ratio, **keywords):
    """Before scikit-learn 1.8, l1_ratio counts only if the penalty is named too."""
    if lm.LogisticRegression().l1_ratio is not None:
        keywords["l1_ratio"] = l1_ratio
    elif l1_ratio:
        keywords |= {"penalty": "elasticnet", "l1_ratio": l1_ratio}
    return lm.LogisticRegression(**keywords)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (3, 0), (0, 3), (1, 2)])
def test_classifier_penalties(family, l1, l2):
    X, eta, random = mixed()
    y, Z = response(family, eta, random), minmax_scale(dummies(X))
    reference = logistic_regression(
        C=1 / (l1 + l2) if l1 + l2 else np.inf,
        l1_ratio=l1 / (l1 + l2) if l1 else 0,
        solver="saga" if l1 else "newton-cholesky",
        random_state=0,
        **TIGHT,
    ).fit(Z, y)
    model = GLMClassifier(l1, l2).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(Z), atol=1e-7)
    assert list(model.predict(X)) == list(reference.predict(Z))


@pytest.mark.parametrize(("l1", "l2"), [(0.02, 0), (0, 0.1), (0.01, 0.03)])
@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie", "inverse_gaussian"])
@pytest.mark.filterwarnings("ignore:Line search failed")  # glum's, at the last digits
def test_other_families_penalties(family, l1, l2):
    X, eta, random = mixed()
    y, weights = response(family, eta, random), random.uniform(0.5, 2, len(X))
    Z = dummies(X)
    numeric = ["age", "income", "score"]
    Z[numeric] -= np.average(Z[numeric], 0, weights)
    Z[numeric] /= np.sqrt(np.average(Z[numeric] ** 2, 0, weights))
    reference = GeneralizedLinearRegressor(
        family={"tweedie": "tweedie (1.5)", "inverse_gaussian": "inverse.gaussian"}.get(
            family, family
        ),
        link="log",
        alpha=l1 + l2,
        l1_ratio=l1 / (l1 + l2),
        gradient_tol=1e-9,
    ).fit(Z.to_numpy(), y, weights)
    model = GLMRegressor(l1, l2, family=family, scale="standard").fit(X, y, weights)
    np.testing.assert_allclose(model.predict(X), reference.predict(Z.to_numpy()), 1e-6)


@pytest.mark.parametrize("l2", [0, 2.0])
def test_huber_has_scikit_learns_objective(l2):
    X, eta, random = mixed()
    y = response("gaussian", eta, random) + 50 * (random.random(len(X)) < 0.05)
    Z = minmax_scale(dummies(X))
    reference = lm.HuberRegressor(epsilon=1.5, alpha=l2, max_iter=5000, tol=1e-10).fit(Z, y)
    ex = gw.explain(GLMRegressor(0, l2, family="huber", huber_threshold=1.5), X, y)
    np.testing.assert_allclose(ex.predict(X), reference.predict(Z), atol=2e-3)
    assert ex.coefficients()["std_error"].isna().all()
    assert "Huber" in note(ex, "no_likelihood")


def test_more_columns_than_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 700))
    y = X[:, :3] @ [3, -2, 1] + random.normal(size=60)
    for model, reference in [
        (GLMRegressor(0.2, scale="standard"), lm.Lasso(0.2, **TIGHT)),
        (GLMRegressor(0, 10, scale="standard"), lm.Ridge(10)),
    ]:
        expected = reference.fit(scale(X), y).predict(scale(X))
        np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize(("rows", "l1"), [(400, 0.1), (1500, 0.02), (400, 50)])
def test_a_wide_lasso_lets_in_every_column_that_it_should(rows, l1):
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(rows, 1600)) + random.normal(size=(rows, 1)))
    X = X.add_prefix("x").assign(g=random.choice(list("abc"), rows))
    y = X.iloc[:, :1600] @ random.normal(0, 0.1, 1600) + (X.g == "b") + random.normal(size=rows)
    model = GLMRegressor(l1, l1, scale=None).fit(X, y)
    coef, residuals = np.ravel(model.coef_), (y - model.predict(X)).to_numpy()
    slope = residuals @ dummies(X).to_numpy() / rows - l1 * coef
    np.testing.assert_allclose(slope[coef != 0], l1 * np.sign(coef[coef != 0]), 1e-7)
    assert np.abs(slope).max() <= l1 * (1 + 1e-7)
    assert residuals.mean() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sparse_lasso_with_100_000_columns_meets_its_optimality_conditions(family):
    random = np.random.default_rng(0)
    X = sparse.hstack(
        [
            sparse.random_array((3000, 5), density=0.3, rng=1),
            sparse.random_array((3000, 99_995), density=2e-4, rng=2),
        ]
    ).tocsr()
    y = response(family, X[:, :5] @ np.array([3.0, -3, 2, -2, 0]), random)
    estimator, l1 = (GLMRegressor, 0.002) if family == "gaussian" else (GLMClassifier, 1.0)
    model = estimator(l1, scale=None).fit(X, y)
    ex = gw.explain(model, X, y)
    score = (y - ex.predict(X)) @ X / (len(y) if family == "gaussian" else 1)
    coef = np.ravel(model.coef_)
    np.testing.assert_allclose(score[coef != 0], l1 * np.sign(coef[coef != 0]), 1e-4)
    assert np.abs(score).max() <= l1 * 1.0001
    assert set(ex.importance()["term"][:2]) == {"x0", "x1"}
    local = ex.local(5)
    assert local.baseline + local.table["effect"].sum() == pytest.approx(local.link)


def test_sparse_equals_dense():
    X = sparse.random_array((200, 8), density=0.3, rng=0).tocsr()
    y = X @ np.arange(8.0) + np.random.default_rng(0).normal(size=200)
    ours = gw.explain(GLMRegressor(0, 1), X, y)
    Z = MaxAbsScaler().fit_transform(X.toarray())
    np.testing.assert_allclose(ours.predict(X), lm.Ridge(1).fit(Z, y).predict(Z))
    dense = gw.explain(GLMRegressor(0, 1), X.toarray(), y)
    pd.testing.assert_frame_equal(ours.importance(), dense.importance())


def test_too_many_coefficients_are_refused():
    X = sparse.random_array((50, 9000), density=0.01, rng=0)
    with pytest.raises(SettingError, match="9,001 coefficients"):
        GLMRegressor().fit(X, np.arange(50))


def test_a_pickle_holds_the_inference_but_no_rows():
    X, eta, random = mixed(5000)
    y = response("poisson", eta, random)
    model = GLMRegressor(family="poisson", transforms={"age": "spline", "income": "log"}).fit(X, y)
    saved = pickle.dumps(model)
    assert len(saved) < 20_000
    before, after = gw.explain(model, X, y), gw.explain(pickle.loads(saved), X[:9], y[:9])
    pd.testing.assert_frame_equal(before.coefficients(), after.coefficients())
    pd.testing.assert_series_equal(before.summary(), after.summary())
    with pytest.raises(UnavailableError, match="training rows"):
        after.anova()


def test_inference_comes_from_the_fit_even_if_the_frame_changes_later():
    X, eta, random = mixed()
    y = pd.Series(response("gaussian", eta, random))
    expected = gw.explain(GLMRegressor(), X, y).coefficients()
    model = GLMRegressor().fit(X, y)
    X.loc[:100, "score"], y.iloc[:100] = 0.0, 0.0
    pd.testing.assert_frame_equal(gw.explain(model, X[:20]).coefficients(), expected)


@pytest.mark.parametrize(
    ("keywords", "y", "message"),
    [
        ({"family": "poisson"}, [1, -2, 3, 4], r"0 or more.*-2.*index 1"),
        ({"family": "gamma"}, [1, 2, 0, 4], r"above 0.*index 2"),
        ({"family": "binomial"}, [0, 1, 0, 7], r"between 0 and 1.*index 3"),
        ({"family": "poison"}, [1, 2, 3, 4], "Did you mean 'poisson'"),
        ({"family": "poisson", "link": "logit"}, [1, 2, 3, 4], "link for the poisson"),
        ({"family": "tweedie", "power": 0.5}, [1, 2, 3, 4], "power must be"),
        ({"family": "huber", "l1_regularization": 1}, [1, 2, 3, 4], "only an L2"),
        ({"l2_regularization": -1}, [1, 2, 3, 4], "0 or more"),
        ({"exposure": "e"}, [1, 2, 3, 4], "needs the log link"),
        ({"family": "poisson", "exposure": "years"}, [1, 2, 3, 4], "'years'"),
        ({"transforms": {"z": "log"}}, [1, 2, 3, 4], "Unknown column in transforms"),
        ({"transforms": {"x": "log"}}, [1, 2, 3, 4], r"log\(x\).*where 'x' is 0"),
        ({"interactions": ["x", "e"]}, [1, 2, 3, 4], "two or more different"),
        ({}, [1, None, 3, 4], "missing.*index 1"),
        ({}, [1, "two", 3, 4], "'two'"),
    ],
)
def test_bad_input_is_named(keywords, y, message):
    with pytest.raises((DataError, SettingError), match=message):
        GLMRegressor(**keywords).fit(pd.DataFrame({"x": [0, 1, 2, 3], "e": [1, 2, 1, 2]}), y)


def test_a_wide_multinomial_meets_its_optimality_conditions():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 300)), np.arange(60) % 3
    model = GLMClassifier(0, 5, scale=None).fit(X, y)
    residuals = np.eye(3)[y] - model.predict_proba(X)
    np.testing.assert_allclose(residuals.T @ X, 5 * model.coef_, atol=1e-5)
    np.testing.assert_allclose(residuals.sum(axis=0), 0, atol=1e-5)


def test_a_wide_multinomial_lasso_meets_its_optimality_conditions():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 300)), np.arange(60) % 3
    model = GLMClassifier(5, 0, scale=None).fit(X, y)
    slopes, kept = (np.eye(3)[y] - model.predict_proba(X)).T @ X, model.coef_ != 0
    assert 0 < kept.sum() < 100
    np.testing.assert_allclose(slopes[kept], 5 * np.sign(model.coef_[kept]), atol=0.01)
    assert np.abs(slopes).max() < 5.01
