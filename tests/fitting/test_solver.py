"""The solver against statsmodels and exact arithmetic."""

import tracemalloc
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from notes import note
from sklearn.exceptions import ConvergenceWarning
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.fitting.solver import newton
from glmwidgets.models import GLMClassifier, GLMRegressor

F, L = sm.families, sm.families.links
with warnings.catch_warnings(action="ignore"):
    FAMILIES = [
        ("gaussian", F.Gaussian()),
        ("gaussian", F.Gaussian(L.Log())),
        ("gaussian", F.Gaussian(L.InversePower())),
        ("binomial", F.Binomial()),
        ("binomial", F.Binomial(L.Probit())),
        ("binomial", F.Binomial(L.CLogLog())),
        ("poisson", F.Poisson()),
        ("poisson", F.Poisson(L.Sqrt())),
        ("gamma", F.Gamma(L.Log())),
        ("gamma", F.Gamma(L.Identity())),
        ("gamma", F.Gamma()),
        ("inverse_gaussian", F.InverseGaussian(L.Log())),
        ("tweedie", F.Tweedie(var_power=1.3)),
        ("negative_binomial", F.NegativeBinomial(alpha=0.5)),
    ]


def assert_equals_statsmodels(X, y, family, weights=None, offset=None):
    frame = X if offset is None else X.assign(shift=offset)
    model = GLMRegressor(family=family, offset=None if offset is None else "shift")
    ex = gw.explain(model, frame, y, sample_weight=weights)
    table = ex.coefficients().query("note != 'reference'")
    with warnings.catch_warnings(action="ignore"):
        reference = sm.GLM(y, sm.add_constant(dummies(X)), family, offset, var_weights=weights)
        start = table["estimate"].to_numpy() * 1.01  # from its own, it can leave the valid range
        expected = reference.fit(start, tol=1e-12, tol_criterion="params", maxiter=300)
    np.testing.assert_allclose(
        (table["estimate"] - expected.params.values) / table["std_error"], 0, atol=1e-7
    )
    np.testing.assert_allclose(table["std_error"], expected.bse, 1e-6)
    np.testing.assert_allclose(ex.summary()["deviance"], expected.deviance, 1e-9)


@pytest.mark.parametrize(("kind", "family"), FAMILIES)
@given(seed=st.integers(0, 10**6), weighted=st.booleans(), shifted=st.booleans())
def test_random_designs(kind, family, seed, weighted, shifted):
    X, eta, random = mixed(200, seed)
    X = X[random.permutation(X.columns)[: random.integers(1, 6)]]
    weights = random.integers(1, 4, len(X)) * 1.0 if weighted else None
    offset = random.uniform(0, 0.02, len(X)) if shifted else None
    assert_equals_statsmodels(X, response(kind, eta / 2, random), family, weights, offset)


@pytest.mark.parametrize(("kind", "family"), [FAMILIES[at] for at in (0, 3, 4, 6, 8, 12)])
def test_long_tables_start_from_a_sample_and_span_blocks(kind, family):
    X, eta, random = mixed(40_000)
    X["shop"] = random.choice(
        [f"s{at}" for at in range(12)], len(X), p=np.r_[[0.998 / 11] * 11, 0.002]
    )
    assert_equals_statsmodels(
        X, response(kind, eta, random), family, random.uniform(0.5, 2, len(X))
    )


def exact_least_squares(columns, y):
    """Coefficients and standard errors by Gauss-Jordan elimination in rational arithmetic."""
    X = np.array([[Fraction(v) for v in column] for column in [np.ones(len(y)), *columns]]).T
    y, p = np.array([Fraction(v) for v in y]), X.shape[1]
    work = np.c_[X.T @ X, X.T @ y, np.eye(p, dtype=int).astype(object)]
    for at in range(p):
        work[at] /= work[at, at]
        for other in set(range(p)) - {at}:
            work[other] -= work[at] * work[other, at]
    variance = ((y - X @ work[:, p]) ** 2).sum() / (len(y) - p)
    return work[:, p].astype(float), np.sqrt((variance * work[:, p + 1 :].diagonal()).astype(float))


@pytest.mark.parametrize("scale", ["minmax", None])
@pytest.mark.parametrize(
    "kind", ["years cubed", "degree 8", "millions beside a flag", "timestamps"]
)
def test_ill_conditioned_designs(kind, scale):
    random = np.random.default_rng(1)
    columns = {
        "years cubed": [np.linspace(1950, 2020, 40) ** k for k in (1, 2, 3)],
        "degree 8": [np.linspace(0, 20, 40) ** k for k in range(1, 9)],
        "millions beside a flag": [random.normal(5e6, 8.7e5, 40), random.integers(0, 2, 40) * 1.0],
        "timestamps": [1.7e9 + random.integers(0, 100, 40), random.normal(size=40)],
    }[kind]
    y = random.normal(size=40) + sum(column / column.std() for column in columns)
    table = gw.explain(GLMRegressor(scale=scale), np.transpose(columns), y).coefficients()
    estimate, error = exact_least_squares(columns, y)
    np.testing.assert_allclose(table["estimate"], estimate, 1e-6)
    np.testing.assert_allclose(table["std_error"], error, 1e-6)


def test_a_category_nested_in_another_is_aliased():
    random = np.random.default_rng(0)
    shop = random.integers(0, 200, 20_000)
    X = pd.DataFrame({"shop": shop, "region": shop // 40}).astype("category")
    y = pd.Series(random.poisson(3, len(X)))
    ex = gw.explain(GLMRegressor(family="poisson"), X, y)
    assert list(ex.coefficients().query("note == 'aliased'")["term"]) == ["region"] * 4
    np.testing.assert_allclose(ex.predict(X), y.groupby(shop).transform("mean"))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("level", ["Lyon", "Quito"])
@pytest.mark.parametrize("n", [300, 30_000])
def test_quasi_separation_spares_the_other_intervals(link, level, n):
    X, eta, random = mixed(n)
    y = np.where(X.city == level, 1, response("binomial", eta, random))
    ex = gw.explain(GLMClassifier(link=link), X, y)
    assert note(ex, "separation").terms == ("city",)
    rest = (X.city != level).to_numpy()
    table, expected = ex.coefficients(), gw.explain(GLMClassifier(link=link), X[rest], y[rest])
    numeric = "term in ['age', 'income', 'score']"
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(
        table.query(numeric)[columns], expected.coefficients().query(numeric)[columns], 1e-4
    )
    assert table.query("note == 'separated'")["name"].tolist() == [level]


def test_a_level_with_only_zero_counts_is_separated_but_a_saturated_model_is_not():
    data = pd.DataFrame({"g": list("aabbcc"), "y": [2, 3, 0, 0, 5, 4]})
    assert "target of zero" in note(gw.glm("y ~ g", data, "poisson"), "separation")
    assert gw.glm("y ~ g", data.iloc[[0, 4]], "poisson").notes == []


def test_multinomial_separation():
    data = gw.load("Wine")
    ex = gw.explain(GLMClassifier(), data.iloc[:, :-1], data["cultivar"])
    assert note(ex, "separation").startswith("Complete separation")
    assert ex.coefficients()["std_error"].isna().all()


def test_non_convergence_is_named_and_gives_no_intervals(monkeypatch):
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    X, eta, random = mixed()
    y = response("binomial", eta, random)
    with pytest.warns(ConvergenceWarning, match="default link, 'logit'"):
        GLMClassifier(link="probit").fit(X, y)
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        ex = gw.explain(GLMClassifier(), X, y)
    assert "link" not in str(caught[0].message)
    assert "did not converge" in note(ex, "unconverged")
    assert ex.coefficients()["conf_low"].isna().all()


def test_overdispersion_is_named_only_where_it_is():
    X, eta, random = mixed()
    for kind, expected in [("negative_binomial", True), ("poisson", False)]:
        ex = gw.explain(GLMRegressor(family="poisson"), X, response(kind, eta, random))
        assert any("Overdispersion" in note for note in ex.notes) == expected


def test_negative_binomial_estimates_theta():
    X, eta, random = mixed(2000)
    y, Z = (
        response("negative_binomial", eta, random),
        sm.add_constant(dummies(X) / dummies(X).std()),
    )
    expected = sm.NegativeBinomial(y, Z).fit(method="newton", tol=1e-12, disp=False)
    ex = gw.explain(GLMRegressor(family="negative_binomial"), X, y)
    assert ex.summary()["theta"] == pytest.approx(1 / expected.params["alpha"], 1e-7)
    np.testing.assert_allclose(ex.predict(X), expected.predict(), 1e-7)
    narrow = gw.explain(GLMRegressor(family="negative_binomial"), X, random.integers(3, 6, len(X)))
    assert "no more spread out" in note(narrow, "not_overdispersed")


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("link", ["log", "inverse", "identity"])
def test_the_targets_units_do_not_matter(link, unit):
    X, eta, random = mixed()
    y, model = response("gamma", eta / 2, random), GLMRegressor(family="gamma", link=link)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected, 1e-7)


@pytest.mark.parametrize(
    ("x", "y", "family", "link"),
    [
        ([0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 1, 1, 1, 1], "binomial", "log"),
        ([0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 1, 1, 1, 1], "binomial", "identity"),
        (range(6), [0, 0, 1, 3, 6, 9], "poisson", "identity"),
        (range(1, 7), [1, 1.2, 2, 5, 30, 9], "inverse_gaussian", "inverse"),
    ],
)
def test_a_fit_on_the_boundary_is_valid_and_has_no_intervals(x, y, family, link):
    data = pd.DataFrame({"x": x, "y": y})
    ex = gw.glm("y ~ x", data, family, link)
    assert any("at the edge" in note for note in ex.notes)
    assert ex.coefficients()["std_error"].isna().all()
    assert np.isfinite(ex.summary()["deviance"])


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", None), ("binomial", "cloglog"), ("tweedie", None), ("gaussian", "log")],
)
def test_one_separated_row_among_many(family, link):
    X, eta, random = mixed(100_000)
    data = X.assign(y=response("binomial", eta, random))
    data.loc[0, ["city", "y"]] = "Rome", 0
    table = gw.glm("y ~ score + city", data, family, link).coefficients()
    assert list(table["name"][table["note"] == "separated"]) == ["Rome"]


@pytest.mark.parametrize("towns", [150, 600])  # the larger's X'WX is finished as a sparse matrix
def test_aliased_columns_are_found_across_many_levels(towns):
    random = np.random.default_rng(0)
    town = np.arange(1200) % towns
    X = pd.DataFrame({"town": town, "county": town // 10, "z": random.normal(size=1200)})
    y = random.normal(size=1200)
    ex = gw.explain(GLMRegressor(categorical=["town", "county"]), X, y)
    flags = np.c_[pd.get_dummies(town, dtype=float), X.z]
    hat = flags @ np.linalg.pinv(flags)
    assert ex.summary()["rank"] == towns + 1
    np.testing.assert_allclose(ex.predict(X), hat @ y, atol=1e-9)
    np.testing.assert_allclose(ex.influence().sort_values("sample_id").leverage, np.diag(hat))


def test_influence_needs_no_room_for_rows_times_levels():
    X = pd.DataFrame({"town": pd.Categorical(np.arange(30_000) % 1000)})
    ex = gw.explain(GLMRegressor(), X, np.random.default_rng(0).normal(size=30_000))
    tracemalloc.start()
    leverage = ex.influence().leverage
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(leverage, 1 / 30)
    assert peak < 30_000 * 1000 * 8
