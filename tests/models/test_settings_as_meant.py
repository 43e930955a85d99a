"""An estimator's keywords, weights and exposure all reach the fit."""

from copy import copy
from itertools import combinations

import category_encoders
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from lightgbm import LGBMRegressor
from notes import note
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import LinearRegression, OrthogonalMatchingPursuit, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.data.given import as_split
from glmwidgets.errors import SettingError
from glmwidgets.fitting.design_notes import design_notes
from glmwidgets.models import GBMRegressor, GLMClassifier, GLMRegressor, TreeRegressor
from glmwidgets.versions import quantile_bins


@pytest.fixture
def data():
    X, eta, random = mixed()
    return X, response("gaussian", eta, random)


@pytest.fixture
def claims():
    random = np.random.default_rng(1)
    g = np.tile([0, 1, 2], 400)
    X = pd.DataFrame({"g": np.array(list("abc"))[g], "e": random.uniform(1, 2, 1200) * 4.0**g})
    return X, random.poisson(X.e / 2.0**g)


def encoding(model):
    design = model.design_ if hasattr(model, "design_") else model.fit_.design
    return design.bases[0].coding


# Keywords


@pytest.mark.parametrize(
    "pairs",
    [
        lambda names: combinations(names, 2),
        lambda names: (iter(pair) for pair in combinations(names, 2)),
        lambda names: [map(str, pair) for pair in combinations(names, 2)],
        lambda names: dict.fromkeys(combinations(names, 2)).keys(),
        lambda names: np.array(list(combinations(names, 2)), object),
    ],
)
def test_interactions_from_any_iterable_last(data, pairs):
    X, y = data[0][["age", "income", "score"]], data[1]
    products = pre.PolynomialFeatures(interaction_only=True).fit_transform(pre.scale(X))
    expected = LinearRegression().fit(products, y).predict(products)
    model = GLMRegressor(interactions=pairs(list(X)))
    for each in (gw.explain(model, X, y), model.fit(X, y), clone(model).fit(X, y), model.fit(X, y)):
        np.testing.assert_allclose(each.predict(X), expected)


@pytest.mark.parametrize("estimator", [GLMRegressor, TreeRegressor])
def test_categorical_from_a_generator_lasts(S, estimator):
    model = estimator().set_params(categorical=(name for name in ["age"]))
    model.fit(S[["age"]], S.y)
    assert clone(model).fit(S[["age"]], S.y).levels_ == {"age": [20, 30, 40, 50]}


@pytest.mark.parametrize(("column", "transform"), [("age", "log"), ("city", "target")])
def test_a_transformed_columns_reference_is_checked(data, column, transform):
    with pytest.raises(SettingError, match="reference"):
        GLMRegressor(transforms={column: transform}, reference={column: "Rome"}).fit(*data)


def test_a_category_has_no_logarithm(data):
    with pytest.raises(SettingError, match="out of categorical"):
        GLMRegressor(categorical=["age"], transforms={"age": "log"}).fit(*data)


def test_an_encoders_dropped_level_is_the_reference(G):
    model = GLMRegressor(transforms={"g": pre.OneHotEncoder(drop=["b"])}).fit(G[["g"]], G.y)
    assert model.coef_ == pytest.approx([-3, 6])


def test_a_lazy_prediction_keeps_its_fit(B):
    model = GLMClassifier().fit(B[["x"]], B.y)
    parts = dd.from_pandas(B[["x"]], npartitions=2)
    labels, shares = model.predict(parts), model.predict_proba(parts)
    model.fit(B[["x"]], 1 - B.y)
    assert list(labels.compute()) == list(B.x)
    assert list(shares.compute()[1]) == pytest.approx(0.25 + B.x / 2)


def test_a_copy_keeps_its_keywords():
    transforms = {"age": pre.PolynomialFeatures(2)}
    twin = copy(GLMRegressor(transforms=transforms))
    transforms["age"].degree = 5
    assert twin.transforms["age"].degree == 2


# Bins and gaps


def test_gaps_have_a_bin_and_move_no_edge():
    X = pd.DataFrame({"x": [1, 2, 3, 100, None, None, None]})
    bins = quantile_bins(2)
    ex = gw.explain(GLMRegressor(transforms={"x": bins}), X, [0, 2, 4, 6, 9, 10, 11])
    assert list(ex.coefficients()["name"]) == ["Intercept", "< 2.5", "≥ 2.5", "missing"]
    assert list(ex.coefficients()["estimate"]) == pytest.approx([1, 0, 4, 9])
    assert "its own bin" in note(ex, "missing_values")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_very_common_value_takes_one_bin(sign):
    x = sign * np.r_[np.zeros(180), 1:21]
    model = GLMRegressor(transforms={"x0": "bins"}).fit(x[:, None], x)
    means = np.unique(np.abs(model.predict(x[:, None])).round(6))
    assert means == pytest.approx([0, 3, 8, 13, 18])


def test_all_the_gaps_share_one_note(data):
    X, y = data
    X = X.astype({"member": object}).mask(np.arange(len(X))[:, None] % 60 == np.arange(5))
    (note,) = design_notes(GLMRegressor().fit(X, y).fit_.design, as_split(X), None)
    assert note.startswith("5 columns have missing values: 'age' (5 rows), 'income' (5 rows)")


# Target encoding


def test_a_target_encoding_is_of_the_rate(claims):
    X, y = claims
    model = GLMRegressor(family="poisson", exposure="e", transforms={"g": "target"})
    model.set_params(transforms__g__smooth=0).fit(X, y)
    totals = X.assign(y=y).groupby("g").sum()
    np.testing.assert_allclose(encoding(model)[:3, 0], totals.y / totals.e)


def test_another_librarys_encoder_gets_the_rate(claims):
    encoder = category_encoders.MEstimateEncoder(m=0)
    model = GLMRegressor(family="poisson", exposure="e", transforms={"g": encoder}).fit(*claims)
    totals = claims[0].assign(y=claims[1]).groupby("g").sum()
    np.testing.assert_allclose(encoding(model)[:3, 0], totals.y / totals.e, rtol=0.02)


def test_a_target_encoding_leaves_out_a_logistic_offset():
    random, g = np.random.default_rng(2), np.tile([0, 1, 2], 2000)
    X = pd.DataFrame({"g": g, "known": 1.5 * (g - 1)})
    y = random.logistic(X.known - 0.6 * (g - 1)) > 0
    model = GLMClassifier(offset="known", transforms={"g": "target"}).fit(X, y)
    assert list(np.argsort(encoding(model)[:3, 0])) == [2, 1, 0]


@pytest.mark.parametrize("model", [GLMRegressor(transforms={"g": "target"}), GBMRegressor(1)])
def test_weights_in_a_target_encoding_are_like_repeated_rows(model):
    random = np.random.default_rng(0)
    X, y = pd.DataFrame({"g": [f"g{at % 20:02}" for at in range(200)]}), random.normal(size=200)
    repeats = np.r_[np.ones(160, int), np.full(40, 6)]  # their mean is 2
    model = clone(model).fit(X, y, sample_weight=repeats)
    means = pd.Series(y * repeats).groupby(X.g).sum() / 20
    spreads = pd.Series(repeats * (y - X.g.map(means)) ** 2).groupby(X.g).sum() / 20
    everything = np.repeat(y, repeats)
    trust = 10 / (10 + spreads / everything.var())
    expected = trust * means + (1 - trust) * everything.mean()
    np.testing.assert_allclose(encoding(model)[:20, 0], expected)


def test_unused_categories_do_not_count_for_a_tree(G):
    X = G[["g"]].astype(pd.CategoricalDtype(list("abcdefghijklmnopqrstuvwxyz")))
    assert TreeRegressor().fit(X, G.y).predict(X) == pytest.approx([1, 1, 4, 4, 10, 10])


# Steps that could have read the target


class Blind(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.centre_ = np.mean(X.to_numpy())
        return self

    def transform(self, X):
        return np.abs(X.to_numpy() - self.centre_)


class PassesItOn(Blind):
    def fit(self, X, y=None):
        return super().fit(X, y)


class Peeks(Blind):
    def fit(self, X, y=None):
        self.centre_ = 0 if y is None else X.to_numpy()[np.argmax(y), 0]
        return self


@pytest.mark.parametrize(("step", "valid"), [(Blind, True), (PassesItOn, True), (Peeks, False)])
def test_a_users_transform_has_errors_only_if_it_ignored_the_target(data, step, valid):
    ex = gw.explain(GLMRegressor(transforms={"age": step()}), *data)
    assert ex.coefficients()["std_error"].notna().any() == valid


@pytest.mark.parametrize(("step", "valid"), [(Blind, True), (Peeks, False)])
def test_a_users_pipeline_has_errors_only_if_it_ignored_the_target(data, step, valid):
    ex = gw.explain(make_pipeline(step(), LinearRegression()), data[0][["age"]], data[1])
    assert ex.coefficients()["std_error"].notna().any() == valid


# Models that explain fits


@pytest.mark.parametrize(
    "model",
    [
        GeneralizedLinearRegressor(family="poisson", gradient_tol=1e-10),
        GridSearchCV(GLMRegressor(family="poisson"), {"scale": [None]}, cv=2),
    ],
)
def test_an_unfitted_model_gets_its_exposure(claims, model):
    X, y = claims[0].assign(g=np.tile([0.0, 1, 2], 400)), claims[1]
    expected = sm.GLM(y, sm.add_constant(X.g), sm.families.Poisson(), exposure=X.e).fit()
    np.testing.assert_allclose(gw.explain(model, X, y, exposure="e").predict(X), expected.mu, 1e-6)


@pytest.mark.parametrize(
    ("model", "keyword", "message"),
    [
        (PoissonRegressor(), "exposure", "divided by the exposure"),
        (GBMRegressor(), "offset", "less the offset"),
        (GeneralizedLinearRegressor(), "exposure", "needs the log link"),
        (OrthogonalMatchingPursuit(), "sample_weight", "cannot be fitted with weights"),
    ],
)
def test_an_unfitted_model_that_cannot_take_them_is_refused(data, model, keyword, message):
    with pytest.raises(SettingError, match=message):
        gw.explain(model, data[0][["score", "age"]], data[1], **{keyword: "age"})


def test_weights_reach_a_pipeline_inside_a_search(data):
    X, y, weights = data[0][["score"]], data[1], data[0].age
    search = GridSearchCV(make_pipeline(LinearRegression()), {}, cv=2)
    expected = LinearRegression().fit(X, y, weights).predict(X)
    np.testing.assert_allclose(gw.explain(search, X, y, sample_weight=weights).predict(X), expected)


def test_explain_finds_the_column_of_weights(data):
    X, y = data
    model = GLMRegressor().fit(X, y, sample_weight="age")
    ex = gw.explain(model, X, y, test=(X.drop(columns="age"), y))
    assert ex.baseline() == pytest.approx(np.average(y, weights=X.age))


@pytest.mark.parametrize(
    ("form", "noted"),
    [(np.log, True), (np.square, True), (lambda y: 3 - y, True), (lambda y: y + np.sin(y), False)],
)
def test_only_the_target_in_another_form_is_noted(form, noted):
    y = np.arange(1.0, 41)
    notes = gw.explain(GLMRegressor(), pd.DataFrame({"x": form(y)}), y).notes
    assert any("follows the target" in note for note in notes) == noted


def linear_bins(count):
    """With the kind of quantile that takes no weights, where scikit-learn has a choice."""
    bins = pre.KBinsDiscretizer(count)
    return bins.set_params(**{k: "linear" for k in bins.get_params() if k == "quantile_method"})


@pytest.mark.parametrize("floor", [0, 50])  # at 50, one value has several bins' worth of rows
@pytest.mark.parametrize("bins", ["bins", linear_bins(4)])
def test_weighted_rows_are_binned_as_repeated_rows_are(data, floor, bins):
    X, y = data[0][["age"]].round().clip(lower=floor), data[1]
    weights = np.where(X.age > 60, 4, 1)
    repeated = np.repeat(np.arange(len(X)), weights)
    model = GLMRegressor(transforms={"age": bins})
    expected = GLMRegressor(transforms={"age": quantile_bins(5 if bins == "bins" else 4)})
    expected.fit(X.iloc[repeated], np.asarray(y)[repeated])
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), expected.predict(X))


@pytest.mark.parametrize("levels", [["a", "b", "c"], [1, 2, 3]])
def test_a_function_of_labels_can_transform_a_category(levels):
    X, y = pd.DataFrame({"g": levels * 2}), [1, 5, 3, 1, 7, 3]
    flag = pre.FunctionTransformer(lambda column: column == levels[1])
    model = GLMRegressor(categorical=["g"], transforms={"g": flag}).fit(X, y)
    assert model.predict(X[:3]) == pytest.approx([2, 6, 2])


def test_an_encoder_need_not_be_the_first_step_of_a_transform():
    X, y = pd.DataFrame({"g": list("abc") * 2}), [1, 5, 3, 1, 7, 3]
    merge = pre.FunctionTransformer(lambda column: column.astype(str).replace("c", "a"))
    steps = make_pipeline(merge, pre.OneHotEncoder(drop="first"))
    assert GLMRegressor(transforms={"g": steps}).fit(X, y).predict(X[:3]) == pytest.approx(
        [2, 6, 2]
    )


def test_fit_intercept_is_true_or_false(data):
    X, y = data[0][["age"]], data[1]
    assert gw.explain(GLMRegressor(fit_intercept=0), X, y).coefficients()["name"].tolist() == [
        "age"
    ]
    with pytest.raises(SettingError, match="fit_intercept"):
        GLMRegressor(fit_intercept="no").fit(X, y)


@pytest.mark.parametrize("model", [GLMRegressor(), TreeRegressor()])
def test_a_note_says_when_the_weights_of_the_fit_are_left_out(claims, model):
    X, y = claims
    model = clone(model).fit(X[["g"]], y / X.e, X.e)
    assert "unweighted" in note(gw.explain(model, X[["g"]], y / X.e), "weights_left_out")
    assert gw.explain(model, X[["g"]], y / X.e, sample_weight=X.e).notes == []


def test_a_booster_that_was_fitted_with_an_offset_is_not_explained_in_silence(claims):
    X, y = claims
    codes = pd.get_dummies(X[["g"]], dtype=float)
    model = LGBMRegressor(objective="poisson", verbose=-1).fit(codes, y, init_score=np.log(X.e))
    start = (
        f"The predictions average {model.predict(codes).mean():.3g}, and the target {y.mean():.3g}."
    )
    assert note(gw.explain(model, codes, y), "lost_exposure").startswith(start)
    assert gw.explain(model, codes, y / X.e, sample_weight=X.e).notes == []
    assert gw.explain(model, codes.assign(e=X.e), y, exposure="e").notes == []


def test_a_note_says_when_only_the_training_rows_have_weights(claims):
    rates = claims[0].assign(rate=claims[1] / claims[0].e)
    assert "unweighted" in note(
        gw.glm("rate ~ g", rates, weights=rates.e, test=rates), "test_unweighted"
    )
    assert gw.glm("rate ~ g", rates, weights="e", test=rates).notes == []


def test_naming_the_exposure_of_a_model_that_also_has_an_offset(claims):
    X, y = claims[0].assign(shift=0.5), claims[1]
    model = GLMRegressor(family="poisson", exposure="e", offset="shift").fit(X, y)
    np.testing.assert_allclose(gw.explain(model, X, y, exposure="e").predict(X), model.predict(X))
