"""Other people's scikit-learn models."""

import pickle
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import statsmodels.formula.api as smf
from notes import note
from pipelines import PIPELINES, Poly, awkward, chain, function, on, onehot
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC
from statsmodels.genmod.families import Poisson
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, UnavailableError, UnsupportedModelError

# These saw the target, or have only redundant columns.
NO_ERRORS = ("target", "sum coding", "selected", "splines", "bins", "crossed levels")


def known(kind, **keywords):
    """An estimator with those of the keywords that this version of scikit-learn has."""
    return kind(**{name: value for name, value in keywords.items() if name in kind().get_params()})


OLS = known(lm.LinearRegression, tol=1e-14)


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("last", [lm.Ridge(), OLS], ids=["ridge", "ols"])
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_terms_sums_and_slopes(name, last):
    steps, terms, straight = PIPELINES[name]
    X, y = awkward()
    model = chain(clone(steps), clone(last)).fit(X, y)
    ex, expected = gw.explain(model, X, y), model.predict(X)
    for centered in (True, False):
        parts = ex.contributions(X, centered)
        assert list(parts) == terms.split()
        np.testing.assert_allclose(parts.sum(axis=1) + ex.baseline(centered), expected, 0, 1e-9)
    assert ex.baseline(centered=False) == pytest.approx(
        model[-1].intercept_
        + (
            model[-1].coef_[0]
            if name in ("polynomial", "crossed levels", "pca then squares")
            else 0
        )
    )

    table = ex.labelled_coefficients()
    slopes = table[table["per_unit"]].set_index("term")["estimate"]
    assert list(slopes.index) == straight.split()
    row = X[X.gap.notna() & (X.x < 6) & (X.year < 2020)].iloc[[0]]
    for column, slope in slopes.items():
        moved = model.predict(row.assign(**{column: row[column] + 1})) - model.predict(row)
        assert slope == pytest.approx(moved[0], abs=1e-9)

    edits = {
        k: v
        for k, v in {"x": 30.0, "year": 2030, "g": "rare", "h": "odd"}.items()
        if k in ex.features
    }
    edited = X.iloc[[3]].assign(**edits).astype(X.dtypes)
    assert ex.local(3, edits=edits).prediction == pytest.approx(model.predict(edited)[0], abs=1e-7)
    if isinstance(last, lm.LinearRegression) and name not in NO_ERRORS:
        assert table["std_error"].notna().any(), ex.notes
    assert ex.coefficients(original_scale=False)["estimate"].notna().all()
    ui = gw.explore(ex, feature=ex.features[-1])
    assert [panel.caption.error for panel in ui.screen.panels if panel.caption.error] == []
    ui.close()


def test_transformed_columns_are_scaled_by_every_row():
    X = pd.DataFrame(np.random.default_rng(0).lognormal(size=(40_000, 2)), columns=["x", "z"])
    model = chain(Poly(2, include_bias=False), lm.Ridge()).fit(X, np.sqrt(X.x * X.z))
    table = gw.explain(model, X).coefficients(original_scale=False)
    expected = model[-1].coef_ * model[:-1].transform(X).std(axis=0)
    np.testing.assert_allclose(np.sort(table["estimate"][1:]), np.sort(expected), rtol=1e-9)


def test_uncentred_contributions_are_the_models_own_columns_times_coefficients():
    X, y = awkward()
    model = chain(on((pre.StandardScaler(), "x z")), Poly(2, include_bias=False), lm.Ridge()).fit(
        X, y
    )
    each = model[:-1].transform(X) * model[-1].coef_
    expected = np.c_[each[:, 0] + each[:, 2], each[:, 1] + each[:, 4], each[:, 3]]
    ex = gw.explain(model, X)
    np.testing.assert_allclose(ex.contributions(X, centered=False), expected, atol=1e-10)
    table = ex.coefficients().set_index("name")["estimate"]
    np.testing.assert_allclose(table[["x", "z", "x^2", "x z", "z^2"]], model[-1].coef_)


def test_centred_products_ignore_units():
    X, y = awkward()
    model = chain(
        on(("passthrough", "x"), (onehot(drop="first"), "a")),
        Poly(2),
        OLS,
    )
    kelvin = X.assign(x=X.x + 273)
    first, second = gw.explain(model, X, y), gw.explain(model, kelvin, y)
    pd.testing.assert_frame_equal(first.contributions(X), second.contributions(kelvin), atol=1e-6)


@pytest.mark.parametrize("drop", ["first", None])
def test_dummies_fold_into_one_term_with_every_level(G, drop):
    ex = gw.explain(chain(onehot(drop=drop), lm.LinearRegression()), G[["g"]], G.y)
    assert ex.contributions(G)["g"].tolist() == pytest.approx([-4, -4, -1, -1, 5, 5])
    assert ex.feature("g").levels == ["a", "b", "c"]
    assert ex.local(5, edits={"g": "a"}).prediction == pytest.approx(1)
    table = ex.coefficients()
    assert table["estimate"].tolist() == pytest.approx([1, 0, 3, 9])
    assert table["std_error"][2:].tolist() == pytest.approx([2**0.5] * 2)
    assert ex.anova()["statistic"].tolist() == pytest.approx([21])


def test_names_are_never_parsed():
    X = pd.DataFrame({"a": ["b_c", "z", "b_c", "z"], "a_b": ["c", "c", "z", "z"]})
    ex = gw.explain(chain(onehot(drop=["z", "z"]), lm.LinearRegression()), X, [11, 10, 1, 0])
    table = ex.coefficients().set_index(["term", "name"])["estimate"]
    assert [table["a", "b_c"], table["a_b", "c"]] == pytest.approx([1, 10])


def test_a_nameless_step():
    X = pd.DataFrame({"x": [1, 2, 4, 8]})
    ex = gw.explain(chain(function(np.log), lm.LinearRegression()), X, [0, 1, 2, 3])
    row = ex.coefficients().iloc[1]
    assert [row["term"], row["name"], row["estimate"]] == [
        "x",
        "transformed x",
        pytest.approx(1.4427, 1e-4),
    ]
    with pytest.raises(DataError, match="not defined where 'x' is 0"):
        ex.local(0, edits={"x": 0})


@pytest.mark.parametrize("searched", [False, True])
def test_scaled_units_are_undone(S, searched):
    model = chain(pre.StandardScaler(), lm.LinearRegression())
    model = (
        GridSearchCV(model, {"linearregression__fit_intercept": [True]}, cv=2)
        if searched
        else model
    )
    ex = gw.explain(model.fit(S[["age"]], S.y), S[["age"]], S.y)
    assert ex.coefficients()["estimate"].tolist() == pytest.approx([10, 2])
    assert ex.coefficients(False)["estimate"].tolist() == pytest.approx([80, 500**0.5])
    assert [*ex.local(0).table.iloc[0, 1:], ex.baseline()] == pytest.approx([20, -30, 80])


@pytest.mark.parametrize(
    ("last", "family", "reference"),
    [
        (lm.LinearRegression(), "gaussian", smf.ols),
        (lm.LogisticRegression(C=np.inf), "binomial", smf.logit),
        (lm.PoissonRegressor(alpha=0), "poisson", partial(smf.glm, family=Poisson())),
    ],
)
def test_intervals_in_original_units_equal_statsmodels(last, family, reference):
    X, eta, random = mixed()
    y = response(family, eta, random)
    model = chain(on((pre.StandardScaler(), "age income score"), (onehot(), "city")), last)
    fit = reference("y ~ age + income + city + score", X.assign(y=y)).fit(disp=False)
    table = gw.explain(model, X, y).coefficients().query("note != 'reference'")
    names = ["Intercept", "age", "income", "city[T.Oslo]", "city[T.Quito]", "score"]
    np.testing.assert_allclose(table["std_error"], fit.bse[names], 1e-6)
    np.testing.assert_allclose(
        (table["estimate"] - fit.params[names].values) / table["std_error"], 0, atol=0.1
    )


@pytest.mark.parametrize(
    ("model", "rows", "reason"),
    [
        (lm.LogisticRegression(), 300, "penalised"),
        (
            known(
                lm.LogisticRegressionCV,
                l1_ratios=[0],
                use_legacy_attributes=False,
                scoring="accuracy",
            ),
            300,
            "penalised",
        ),
        (lm.LogisticRegression(C=np.inf, class_weight="balanced"), 300, "class weights"),
        (lm.LogisticRegression(C=np.inf), 250, "other data"),
        (chain(SelectKBest(k=1), lm.LogisticRegression(C=np.inf)), 300, "selection"),
        (
            GridSearchCV(lm.LogisticRegression(C=np.inf), {"fit_intercept": [True, False]}),
            300,
            "selection",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:l1_ratios parameter is only used")  # until scikit-learn 1.8
def test_no_intervals_and_why(model, rows, reason):
    X, eta, random = mixed()
    X, y = X[["age", "score"]], response("binomial", eta, random)
    ex = gw.explain(model.fit(X, y), X[:rows], y[:rows])
    assert ex.coefficients()[["std_error", "p_value", "conf_low"]].isna().all(axis=None)
    assert any(reason in each for each in ex.notes)
    with pytest.raises(UnavailableError, match=reason):
        ex.anova()


def test_the_default_penalty_is_not_hidden(B):
    ex = gw.explain(lm.LogisticRegression().fit(B[["x"]], B.y), B[["x"]], B.y)
    assert ex.coefficients()["estimate"][1] == pytest.approx(0.669, abs=1e-3)
    assert "penalised" in note(ex, "penalised")


def test_a_redundant_column_has_no_interval(B):
    X = B[["x"]].assign(copy=B.x, other=[1, 5, 2, 4, 3, 1, 2, 9])
    table = gw.explain(lm.LinearRegression(), X, B.y).coefficients().set_index("term")
    assert table["std_error"].isna().to_dict() == {
        "Intercept": False,
        "x": True,
        "copy": True,
        "other": False,
    }


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (lm.Lasso(0.01), "gaussian"),
        (lm.ElasticNetCV(), "gaussian"),
        (lm.RidgeCV(), "gaussian"),
        (lm.BayesianRidge(), "gaussian"),
        (lm.HuberRegressor(), "gaussian"),
        (lm.SGDRegressor(), "gaussian"),
        (lm.RANSACRegressor(random_state=0), "gaussian"),
        (lm.LinearRegression(fit_intercept=False), "gaussian"),
        (lm.GammaRegressor(), "gamma"),
        (lm.TweedieRegressor(power=1.5), "tweedie"),
        (lm.TweedieRegressor(power=0, link="log"), "gamma"),
        (TransformedTargetRegressor(func=np.log, inverse_func=np.exp), "gamma"),
        (TransformedTargetRegressor(lm.Ridge(), transformer=pre.PowerTransformer()), "gamma"),
        (lm.SGDClassifier(loss="log_loss"), "binomial"),
        (lm.LogisticRegression(), "multinomial"),
        (lm.LogisticRegression(C=np.inf), "multinomial"),
        (CalibratedClassifierCV(LinearSVC(), ensemble=False), "binomial"),
        (
            CalibratedClassifierCV(
                chain(pre.MaxAbsScaler(), lm.LogisticRegression()), ensemble=False
            ),
            "binomial",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray, sparse.csr_matrix, np.float32])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimators_and_containers(model, family, container):
    X, eta, random = mixed()
    X, y = (
        container(pd.DataFrame({"age": X.age / 50, "score": X.score})),
        response(family, eta, random),
    )
    if sparse.issparse(X) and isinstance(model, lm.BayesianRidge):
        X = X.toarray()
    model = clone(model).fit(X, y)
    before = pickle.dumps(deepcopy(model))
    ex = gw.explain(model, X, y)
    expected = model.predict_proba(X)[:, -1] if family.endswith("nomial") else model.predict(X)
    np.testing.assert_allclose(ex.predict(X), expected, 2e-5 if container is np.float32 else 1e-9)
    local = ex.local(4)
    assert local.baseline + local.table["effect"].sum() == pytest.approx(local.link)
    assert len(ex.effect(ex.features[0])) > 10
    assert ex.summary()["deviance"] > 0
    assert pickle.dumps(deepcopy(model)) == before
    assert ("back-transformed" in ex.output.response_name) == hasattr(model, "regressor_")


def test_multinomial_intervals_equal_statsmodels():
    X, eta, random = mixed()
    X, y = X[["score"]], pd.factorize(response("multinomial", eta, random), sort=True)[0]
    table = gw.explain(lm.LogisticRegression(C=np.inf), X, y).coefficients()
    expected = smf.mnlogit("y ~ score", X.assign(y=y)).fit(disp=False)
    np.testing.assert_allclose(table["std_error"], expected.bse.to_numpy().ravel("F"), 1e-6)


class Surprising(lm.LinearRegression):
    def predict(self, X):
        return super().predict(X).round()


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (KNeighborsRegressor(2), "KNeighborsRegressor is not a sum"),
        (CalibratedClassifierCV(lm.LogisticRegression(), cv=2), "ensemble=False"),
        (
            CalibratedClassifierCV(
                lm.LogisticRegression(), cv=2, ensemble=False, method="isotonic"
            ),
            "isotonic",
        ),
        (LinearSVC(), "no logistic probabilities"),
        (
            chain(function(lambda d: d - d.mean()), lm.Ridge()),
            "'functiontransformer'.*alone and among",
        ),
        (Surprising(), "own predictions differ"),
        (GridSearchCV(lm.Ridge(), {}, refit=False, cv=2), "refit=True"),
    ],
)
def test_refusals_give_the_reason_and_what_is_supported(B, model, reason):
    with pytest.raises(UnsupportedModelError, match=f"{reason}.*Supported: "):
        gw.explain(model.fit(B[["x"]], B.y), B[["x"]], B.y)


def test_a_step_that_rejects_mixed_rows_makes_one_term_and_says_so():
    def span(d):
        if (d.end < d.start).any():
            raise ValueError("end before start")
        return d.end.to_frame() - d.start.to_numpy()[:, None]

    X = pd.DataFrame({"start": np.arange(50.0), "end": np.arange(50.0) * 1.1})
    ex = gw.explain(chain(function(span), lm.Ridge()), X, X.end.to_numpy())
    assert list(ex.contributions(X)) == ["start:end"]
    assert "could not be taken apart" in note(ex, "opaque_step")


def test_an_unseen_level_gets_the_models_own_answer(G):
    new = pd.DataFrame({"g": ["z", "b"]})
    lenient = chain(onehot(handle_unknown="ignore"), lm.Ridge()).fit(G[["g"]], G.y)
    np.testing.assert_allclose(gw.explain(lenient, G).predict(new), lenient.predict(new))
    with pytest.raises(DataError, match="cannot transform 'g'"):
        gw.explain(chain(onehot(), lm.Ridge()), G[["g"]], G.y).predict(new)


def test_long_tables_are_done_in_pieces():
    X, y = awkward(70_000)
    model = chain(
        on((pre.SplineTransformer(), "x"), (Poly(2), "z year"), (onehot(), "g")),
        lm.Ridge(solver="svd"),
    ).fit(X, y)
    weights = np.linspace(0, 1, len(X))
    ex = gw.explain(model, X, y, sample_weight=weights)
    parts = ex.contributions(X)
    np.testing.assert_allclose(parts.sum(axis=1) + ex.baseline(), model.predict(X), atol=1e-8)
    variances = pd.Series(weights @ parts**2, parts.columns).sort_values(ascending=False)
    np.testing.assert_allclose(ex.importance()["importance"], variances / variances.sum(), 1e-7)


@pytest.mark.skipif(
    sklearn.__version__.startswith("1.6.") and not hasattr(pl.DataFrame, "__dataframe__"),
    reason="This scikit-learn cannot fit it, since it knows Polars only by __dataframe__.",
)
def test_polars_output_and_weights_through_nested_pipelines():
    X, y = awkward()
    steps = on((onehot(), "g"), (pre.StandardScaler(), "x")).set_output(transform="polars")
    model, weights = chain(steps, chain(pre.MaxAbsScaler(), lm.Ridge())), X.code.to_numpy()
    ex = gw.explain(model, X[["g", "x"]], y, sample_weight=weights)
    model.fit(X[["g", "x"]], y, pipeline__ridge__sample_weight=weights)
    np.testing.assert_allclose(ex.predict(X), model.predict(X[["g", "x"]]))


def test_vif_after_one_hot_but_not_after_pca():
    X, y = awkward()
    ex = gw.explain(chain(on((onehot(), "g"), ("passthrough", "x")), lm.LinearRegression()), X, y)
    np.testing.assert_allclose(ex.vif()["vif"], gw.glm("y ~ x + g", X.assign(y=y)).vif()["vif"])
    with pytest.raises(UnavailableError, match="PCA"):
        gw.explain(chain(PCA(2), lm.LinearRegression()), X[["x", "z", "year"]], y).vif()
