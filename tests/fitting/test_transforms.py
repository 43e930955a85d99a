import category_encoders
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from notes import note
from sklearn import preprocessing as pre
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError
from glmwidgets.models import GLMClassifier, GLMRegressor
from glmwidgets.versions import quantile_bins


@pytest.fixture
def data():
    X, eta, random = mixed()
    return X, response("gaussian", eta + np.sin(X.age.to_numpy() / 8), random)


@pytest.mark.parametrize(
    ("column", "transform", "reference"),
    [
        ("income", "log", np.log),
        ("income", "sqrt", np.sqrt),
        ("score", "exp", np.exp),
        ("age", "poly", lambda x: np.c_[x, x**2]),
        ("age", pre.PolynomialFeatures(3), lambda x: np.c_[x, x**2, x**3 / 100]),
        ("age", "spline", pre.SplineTransformer(n_knots=6).fit_transform),
        (
            "age",
            "bins",
            quantile_bins(5, encode="onehot-dense").fit_transform,
        ),
        ("age", "onehot", pre.OneHotEncoder(sparse_output=False).fit_transform),
        ("city", "ordinal", pre.OrdinalEncoder().fit_transform),
        (
            "city",
            pre.OrdinalEncoder(categories=[["Oslo", "Lyon", "Quito"]]),
            lambda x: x.replace({"Oslo": "0", "Lyon": "1", "Quito": "2"}).astype(int),
        ),
        ("city", category_encoders.CountEncoder(), lambda x: x.groupby("city").transform("size")),
        ("city", category_encoders.BinaryEncoder(), lambda x: pd.get_dummies(x)),
    ],
)
def test_a_transformed_column_is_one_term_with_the_right_fit(data, column, transform, reference):
    X, y = data
    ex = gw.explain(GLMRegressor(transforms={column: transform}), X, y)
    Z = pre.scale(np.c_[dummies(X.drop(columns=column)), reference(X[[column]])])
    np.testing.assert_allclose(ex.predict(X), LinearRegression().fit(Z, y).predict(Z), 1e-8)
    assert list(ex.contributions(X)) == list(X)
    assert set(ex.anova()["term"]) == set(X)
    assert ex.notes == []
    assert ex.local(3).prediction == pytest.approx(ex.predict(X)[3])


def test_settings_inside_transforms_can_be_searched(data):
    model = GLMRegressor(transforms={"age": "poly"})
    grid = [
        {"transforms__age__degree": [1, 5], "reference__city": ["Oslo"]},
        {
            "transforms__age": ["bins"],
            "transforms__age__n_bins": [2],
            "transforms__age__strategy": ["uniform"],
        },
    ]
    search = GridSearchCV(model, grid, cv=3, error_score="raise").fit(*data)
    assert search.best_estimator_.transforms["age"].degree == 5
    table = gw.explain(search.best_estimator_, *data).coefficients()
    assert list(table.query("term == 'city' and note == 'reference'")["name"]) == ["Oslo"]
    assert "choose among models" in note(gw.explain(search, *data), "searched")
    assert model.transforms == {"age": "poly"}


@pytest.mark.parametrize("encoder", ["target", category_encoders.TargetEncoder(min_samples_leaf=1)])
@pytest.mark.parametrize("estimator", [GLMRegressor, GLMClassifier])
def test_target_encoding_is_cross_fitted(encoder, estimator):
    random = np.random.default_rng(0)
    X, noise = pd.DataFrame({"zip": random.integers(0, 1000, 3000)}), random.integers(0, 2, 3000)
    ex = gw.explain(estimator(transforms={"zip": encoder}), X, noise)
    assert ex.predict(X).std() < 0.04  # fitted on its own rows, the encoding would give about 0.28
    assert ex.coefficients()["p_value"].isna().all()
    assert "target was used" in note(ex, "saw_target")


def test_interactions_have_rs_coefficients(data):
    X, y = data
    ex = gw.explain(GLMRegressor(interactions=[("age", "city", "score")]), X, y)
    expected = smf.ols("y ~ age * city * score + income + member", X.assign(y=y)).fit()
    table = ex.coefficients().query("note != 'reference'")
    np.testing.assert_allclose(np.sort(table["estimate"]), np.sort(expected.params), 1e-7)
    np.testing.assert_allclose(np.sort(table["std_error"]), np.sort(expected.bse), 1e-7)
    row = table.set_index("name").loc["age:city=Oslo:score"]
    assert row["estimate"] == pytest.approx(expected.params["age:city[T.Oslo]:score"])


@given(
    shift=st.floats(-300, 300),
    factor=st.floats(0.01, 100),
    reference=st.sampled_from(["Oslo", "Quito"]),
)
def test_centred_interactions_ignore_units_and_reference_levels(shift, factor, reference):
    X, eta, random = mixed(120)
    y = response("gaussian", eta * X.score.to_numpy(), random)
    keywords = {"interactions": [("score", "city", "member"), ("age", "score")], "scale": None}
    other = X.assign(score=X.score * factor + shift)
    first = gw.explain(GLMRegressor(**keywords), X, y)
    second = gw.explain(GLMRegressor(**keywords, reference={"city": reference}), other, y)
    pd.testing.assert_frame_equal(first.contributions(X), second.contributions(other), atol=1e-7)


def test_a_centred_product_follows_its_definition():
    X = pd.DataFrame({"u": [1.0, 2, 4, 9, 3], "v": [5.0, 1, 2, 2, 7]})
    parts = gw.explain(GLMRegressor(interactions=[("u", "v")]), X, X.u * X.v).contributions(X)
    u, v = X.u - X.u.mean(), X.v - X.v.mean()
    expected = {"u": X.v.mean() * u, "v": X.u.mean() * v, "u:v": u * v - (u * v).mean()}
    pd.testing.assert_frame_equal(parts, pd.DataFrame(expected))


def test_a_missing_number_is_imputed_with_a_flag():
    X = pd.DataFrame({"x": [1, 2, 3, None, None]})
    ex = gw.explain(GLMRegressor(), X, [2, 4, 6, 10, 12])
    np.testing.assert_allclose(ex.predict(X), [2, 4, 6, 11, 11])
    assert list(ex.coefficients()["name"]) == ["Intercept", "x", "x is missing"]
    assert list(ex.contributions(X)) == ["x"]
    assert "'x' is missing in 2 rows" in note(ex, "missing_values")


def test_a_missing_category_is_a_level(G):
    X = G[["g"]].replace("c", None)
    ex = gw.explain(GLMRegressor(), X, G.y)
    assert ex.local(0, edits={"g": "missing"}).prediction == pytest.approx(10)
    assert "its own level" in note(ex, "missing_values")


@pytest.mark.parametrize("transforms", [None, {"g": "ordinal"}])
def test_an_unseen_level_contributes_the_average(G, transforms):
    new = pd.DataFrame({"g": ["z"]})
    ex = gw.explain(GLMRegressor(transforms=transforms), G[["g"]], G.y, test=(new, [0]))
    with pytest.warns(UserWarning, match="'g' is 'z' in 1 row"):
        assert ex.predict(new) == pytest.approx([G.y.mean()])
    assert ex.local(0, use_test=True).table["effect"][0] == pytest.approx(0)
    assert "not seen in training ('z')" in note(ex, "unseen_levels")


def test_no_intercept_goes_through_the_origin(S, G):
    model = GLMRegressor(fit_intercept=False).fit(S[["age"]], S.y)
    assert model.coef_ == pytest.approx([S.age @ S.y / (S.age @ S.age)])
    assert model.fit(G[["g"]], G.y).coef_ == pytest.approx([1, 4, 10])


def test_bad_level_settings(G):
    X, y = G[["g"]], G.y
    with pytest.raises(SettingError, match="reference level of 'g'.*'a', 'b', 'c'"):
        GLMRegressor(reference={"g": "q"}).fit(X, y)
    with pytest.raises(DataError, match="leaves out 'c'"):
        GLMRegressor(transforms={"g": pre.OrdinalEncoder(categories=[["b", "a"]])}).fit(X, y)
    with pytest.raises(SettingError, match="holds categories"):
        GLMRegressor(transforms={"g": "log"}).fit(X, y)


def test_a_transform_that_depends_on_the_other_rows_is_refused(S):
    centre = pre.FunctionTransformer(lambda column: column - column.mean())
    with pytest.raises(SettingError, match="'age' gives a row one value alone"):
        GLMRegressor(transforms={"age": centre}).fit(S[["age"]], S.y)
