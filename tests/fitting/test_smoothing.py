"""Smooth, monotone and shrunk terms, and surfaces."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from notes import note
from partitioned import partitioned
from scipy.special import expit

import glmwidgets as gw
from glmwidgets.data.distribution import MOST_VALUES, distribution
from glmwidgets.data.given import as_split
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.fitting.noise import FEW_CELLS
from glmwidgets.fitting.smoothing import fit as smoothing
from glmwidgets.models import GLMClassifier, GLMRegressor

SMOOTH = {"x": "smooth"}


def rows(n=400, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.random(n), "z": random.random(n)})
    return X.assign(g=random.choice(list("abcd"), n)), random


def at(x):
    return pd.DataFrame({"x": x, "z": 0.5, "g": "a"})


def freedom(explanation):
    return explanation.anova().set_index("term")["df"]


@pytest.mark.parametrize("distinct", [MOST_VALUES, 3 * MOST_VALUES])
def test_a_distribution_is_the_same_in_partitions_and_with_repeated_rows(distinct):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=distinct), "w": random.integers(1, 4, distinct)})
    frame.loc[len(frame)] = [np.nan, 1]
    weighted = distribution(as_split(frame, None, "w"), "x")
    repeated = frame.loc[frame.index.repeat(frame.w)].reset_index(drop=True)
    for other in (repeated, partitioned(repeated)):
        np.testing.assert_array_equal(distribution(as_split(other, None, None), "x"), weighted)
    np.testing.assert_allclose(weighted.quantiles([0.5]), repeated.x.median(), atol=0.02)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_bands_cover_the_true_curve(family):
    covered = []
    for seed in range(20):
        X, random = rows(500, seed)
        eta = np.sin(6 * X.x) + 0.5
        mean = {"gaussian": eta, "binomial": expit(eta), "poisson": np.exp(eta)}[family]
        draws = {
            "gaussian": random.normal(eta),
            "binomial": random.random(500) < mean,
            "poisson": random.poisson(np.abs(mean)),
        }
        model = GLMRegressor(family=family, transforms=SMOOTH)
        curve = gw.explain(model, X[["x"]], draws[family] * 1.0).effect("x")
        truth = np.interp(curve["value"], *np.array(sorted(zip(X.x, mean, strict=True))).T)
        covered.append(((curve["conf_low"] <= truth) & (truth <= curve["conf_high"])).mean())
    assert 0.92 < np.mean(covered) < 0.995


def test_a_curve_shrinks_to_a_line_or_to_nothing():
    X, random = rows(2000)
    X["x"] = np.exp(2 * X.x)  # uneven knots must not bend a line
    y = 3 * X.x + random.normal(size=2000)
    found = freedom(gw.explain(GLMRegressor(transforms={"x": "smooth", "z": "smooth"}), X, y))
    assert found["x"] == pytest.approx(1, abs=0.3)
    assert found["z"] < 0.7
    assert found["g"] == pytest.approx(3)


def test_a_line_goes_on_a_little_way_beyond_the_data():
    X = pd.DataFrame({"x": np.arange(201) / 2})
    y = 2 * X.x + np.random.default_rng(0).normal(size=len(X))
    model = GLMRegressor(transforms=SMOOTH).fit(X, y)
    new = pd.DataFrame({"x": [-1e9, -10, 33.3, 110, 1e9]})
    np.testing.assert_allclose(model.predict(new), [-80, -20, 66.6, 220, 280], atol=2)
    np.testing.assert_allclose(model.fit(X, 2 * X.x).predict(X), 2 * X.x, atol=1e-4)


def test_a_term_that_shrinks_to_nothing_keeps_an_interval():
    X, random = rows()
    X["flag"] = np.arange(len(X)) % 2
    y = np.repeat(random.normal(size=len(X) // 2), 2)  # the same at both values
    shrunk, plain = (
        gw.explain(GLMRegressor(transforms=each), X[["flag"]], y).average_effects().iloc[0]
        for each in ({"flag": "smooth"}, None)
    )
    assert shrunk["estimate"] == 0
    assert shrunk["std_error"] == pytest.approx(plain["std_error"], rel=0.15)


@pytest.mark.parametrize("outlier", [-1e9, 5, 999])
def test_one_outlier_does_not_bend_a_curve(outlier):
    X, random = rows()
    y = np.sin(5 * X.x) + random.normal(0, 0.2, len(X))
    grid = at(np.linspace(0.02, 0.98, 50))
    clean = GLMRegressor(transforms=SMOOTH).fit(X, y).predict(grid)
    X.loc[0, "x"] = outlier
    spoilt = GLMRegressor(transforms=SMOOTH).fit(X, y).predict(grid)
    np.testing.assert_allclose(spoilt, clean, atol=0.06)


def test_a_far_value_that_is_on_the_line_leaves_it_straight():
    X = pd.DataFrame({"x": np.r_[np.linspace(0, 10, 200), 30, 100]})
    y = X.x + np.random.default_rng(0).normal(size=len(X))
    new = pd.DataFrame({"x": [5, 10, 12, 20, 100]})
    np.testing.assert_allclose(
        GLMRegressor(transforms=SMOOTH).fit(X, y).predict(new), new.x, rtol=0.08
    )


def test_values_that_differ_by_rounding_share_a_knot():
    random = np.random.default_rng(1)
    x = random.normal(5, 0.4, 500).round(1) - random.normal(3, 0.4, 500).round(1)
    y, model = np.sin(2 * x) + random.normal(0, 0.5, 500), GLMRegressor(transforms=SMOOTH)
    rough, clean = (model.fit(at(v), y).predict(at(v)) for v in (x, x.round(6)))
    np.testing.assert_allclose(rough, clean, atol=1e-3)
    assert np.isfinite(model.fit(at(10.0 ** (30 * x)), y).predict(at(x))).all()


@pytest.mark.parametrize("weight", [0.001, 3000])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_surveys_weights_are_no_evidence(family, weight):
    X, random = rows()
    y = (random.random(len(X)) < expit(2 * np.sin(6 * X.x))) * random.integers(
        1, 2 if family == "binomial" else 9, len(X)
    )
    model = GLMRegressor(family=family, transforms={"x": "smooth", "z": "bands", "g": "shrink"})
    expected = model.fit(X, y).predict(X)
    assert model.bands_ == {"z": []}  # though the counts are overdispersed
    np.testing.assert_allclose(
        model.fit(X, y, np.full(len(X), weight)).predict(X), expected, rtol=1e-3
    )


@pytest.mark.parametrize("cells", [FEW_CELLS // 2, FEW_CELLS // 2 + 1])
def test_the_weights_of_a_table_of_counts_are_its_rows(cells):
    random = np.random.default_rng(0)
    x = np.linspace(0, 1, cells)
    successes = random.binomial(12, expit(np.sin(6 * x))) + 2
    X, y, counts = at(np.r_[x, x]), np.repeat([1, 0], cells), np.r_[successes, 16 - successes]
    counts[0] = 2 if 2 * cells <= FEW_CELLS else 1
    model, repeated = GLMClassifier(transforms=SMOOTH), X.index.repeat(counts)
    expected = model.fit(X.loc[repeated], y[repeated]).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, y, counts).predict_proba(X), expected, atol=1e-4)


def test_small_rates_are_smoothed_as_quasi_poisson():
    X, random = rows(1000)
    mean = 0.01 * np.exp(np.sin(6 * X.x))
    model = GLMRegressor(family="poisson", transforms=SMOOTH).fit(
        X, mean * random.gamma(5, 0.2, 1000)
    )
    assert np.abs(model.predict(X) / mean - 1).mean() < 0.06


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1, -1]), st.sampled_from(["gaussian", "poisson"]))
def test_a_monotone_curve_is_monotone_everywhere(seed, sign, family):
    X, random = rows(150, seed)
    y = random.poisson(np.exp(np.sin(random.uniform(1, 12) * X.x) + X.z))
    form = "increasing" if sign > 0 else "decreasing"
    model = GLMRegressor(family=family, transforms={"x": form, "z": "smooth"}).fit(X, y)
    assert (sign * np.diff(model.predict(at(np.linspace(-2, 3, 500)))) > -1e-9).all()


def test_it_is_the_prediction_that_rises_under_a_falling_link():
    X, random = rows()
    y = random.gamma(20, (1 + X.x) / 20)
    model = GLMRegressor(family="gamma", link="inverse", transforms={"x": "increasing"})
    np.testing.assert_allclose(model.fit(X, y).predict(at([0.1, 0.9])), [1.1, 1.9], rtol=0.08)


def test_a_monotone_curve_keeps_the_rise_and_flattens_the_fall():
    X, random = rows(2000)
    y = 4 * np.abs(X.x - 0.25) + random.normal(0, 0.05, 2000)
    model = GLMRegressor(transforms={"x": "increasing"}).fit(X, y)
    # The best rising fit is level at the mean of the first stretch, up to where it meets the rise.
    level = np.sqrt(2) - 1
    np.testing.assert_allclose(
        model.predict(at([0, 0.2, 0.6, 0.9])), [level, level, 1.4, 2.6], atol=0.05
    )


def test_shrunk_levels_are_a_random_effects():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": random.integers(0, 25, 200), "x": random.random(200)})
    frame["y"] = random.normal(size=25)[frame.g] + frame.x + random.normal(size=200)
    mixed = smf.mixedlm("y ~ x", frame, groups="g").fit(reml=True)
    model = GLMRegressor(transforms={"g": "shrink"}).fit(frame[["g", "x"]], frame.y)
    np.testing.assert_allclose(model.predict(frame[["g", "x"]]), mixed.fittedvalues, atol=2e-3)
    formula = gw.glm("y ~ x + s(factor(g), bs='re')", frame)
    np.testing.assert_allclose(formula.predict(frame), mixed.fittedvalues, atol=2e-3)


def test_a_rare_level_separates_unless_it_is_shrunk():
    X, random = rows()
    y = random.random(len(X)) < expit(2 * np.sin(6 * X.x))
    X.loc[:4, "g"], y[:5] = "rare", True
    shrunk = gw.explain(GLMClassifier(transforms={"x": "smooth", "g": "shrink"}), X, y)
    assert np.isfinite(shrunk.coefficients()["std_error"]).all()

    plain = gw.explain(GLMClassifier(transforms=SMOOTH), X, y)
    assert "5 such rows" in note(plain, "separation")
    others = gw.explain(GLMClassifier(transforms=SMOOTH), X[5:], y[5:])
    np.testing.assert_allclose(plain.predict(X[5:]), others.predict(X[5:]), atol=0.02)


def test_a_curve_that_decides_the_outcome_stays_finite():
    X, _ = rows()
    model = GLMClassifier(transforms=SMOOTH).fit(X[["x"]], X.x > 0.5)
    assert model.score(X[["x"]], X.x > 0.5) > 0.98
    assert np.abs(model.decision_function(X[["x"]])).max() < 200


def test_a_plain_column_that_repeats_another_is_aliased():
    X, random = rows()
    y = np.sin(6 * X.x) + X.z + random.normal(0, 0.3, len(X))
    twice = gw.explain(GLMRegressor(transforms=SMOOTH), X.assign(again=2 * X.z), y)
    assert "'again'" in note(twice, "aliased")
    once = GLMRegressor(transforms=SMOOTH).fit(X, y)
    np.testing.assert_allclose(twice.predict(X.assign(again=2 * X.z)), once.predict(X), atol=1e-6)


def test_units_and_the_size_of_weights_change_nothing():
    X, random = rows()
    y, weights = np.sin(6 * X.x) + random.normal(0, 0.3, len(X)), random.uniform(1, 3, len(X))
    model = GLMRegressor(transforms=SMOOTH)
    expected = model.fit(X, y, weights).predict(X)
    other = X.assign(x=1e6 * X.x + 5)
    found = model.fit(other, 1e-6 * y, 1000 * weights).predict(other)
    np.testing.assert_allclose(1e6 * found, expected, atol=0.02)


def test_a_pair_holds_only_what_its_columns_cannot():
    X, random = rows(1500)
    X["z"] = X.z + X.x
    y = np.sin(4 * X.x) + X.z**2 + 3 * X.x * X.z + random.normal(0, 0.2, 1500)
    model = GLMRegressor(transforms={"x": "smooth", "z": "smooth"}, interactions=[("x", "z")])
    explanation = gw.explain(model, X, y)
    pair = explanation.contributions(X)["x:z"]
    assert pair.std() > 0.05
    singles = smf.ols("pair ~ bs(x, 5) + bs(z, 5)", X.assign(pair=pair)).fit()
    assert singles.rsquared < 0.01
    assert explanation.anova().set_index("term")["p_value"]["x:z"] < 1e-6


def test_tests_of_terms_hold_their_level():
    p_values = []
    for seed in range(25):
        X, random = rows(150, seed)
        y = np.sin(5 * X.z) + random.normal(0, 0.5, 150)
        model = GLMRegressor(transforms={"x": "smooth", "z": "smooth", "g": "shrink"})
        p_values.append(gw.explain(model, X, y).anova()["p_value"])
    of_x, of_z, of_g = np.transpose(p_values)
    assert of_z.max() < 1e-6
    assert 0.38 < np.mean([of_x, of_g]) < 0.62
    assert np.mean(np.r_[of_x, of_g] < 0.05) <= 0.1


def test_the_summary_counts_effective_degrees_of_freedom():
    X, random = rows()
    frame = X.assign(y=np.sin(6 * X.x) + random.normal(0, 0.3, len(X)))
    explanation = gw.glm("y ~ s(x) + z", frame)
    summary = explanation.summary()
    assert summary["edf"] == pytest.approx(1 + freedom(explanation).sum())
    assert summary["df_residual"] == pytest.approx(len(X) - summary["edf"])
    assert "Bayesian" in note(explanation, "bayesian_intervals")
    assert explanation.coefficients().query("term == 's(x)'")["p_value"].isna().all()
    with pytest.raises(UnavailableError, match="type=2"):
        explanation.anova(1)


def test_clustered_errors_grow_when_rows_are_repeated():
    X, random = rows(300)
    frame = X.assign(y=np.sin(6 * X.x) + random.normal(0, 0.3, 300), person=range(300))

    def error(data, **options):
        table = gw.glm("y ~ s(x) + z", data, **options).coefficients()
        return table.set_index("term")["std_error"]["z"]

    repeated = pd.concat([frame] * 4, ignore_index=True)
    assert error(frame, cov_type="HC0") == pytest.approx(error(frame), rel=0.1)
    assert error(repeated, cluster="person") == pytest.approx(2 * error(repeated), rel=0.12)


def test_a_long_tables_start_changes_nothing(monkeypatch):
    X, random = rows(3000)
    y = random.poisson(np.exp(np.sin(6 * X.x)))
    model = GLMRegressor(family="poisson", transforms={"x": "smooth", "g": "shrink"})
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(smoothing, "LEAST_TO_SAMPLE", 3000)
    monkeypatch.setattr(smoothing, "SAMPLE", 100)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, rtol=5e-3)
    monkeypatch.setattr(smoothing, "MOST_FOR_PRECISION", 0)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, rtol=0.06)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("quasipoisson", None),
        ("negative_binomial", None),
        ("tweedie", None),
        ("gamma", "inverse"),
        ("inverse_gaussian", None),
        ("poisson", "identity"),
        ("gaussian", "log"),
    ],
)
def test_every_family_finds_the_curve(family, link):
    X, random = rows(1500)
    mean = 10 * np.exp(np.sin(6 * X.x) / 2)
    y = np.maximum(random.poisson(mean * random.gamma(20, 1 / 20, 1500)), 1)
    model = GLMRegressor(family=family, link=link, transforms=SMOOTH).fit(X[["x"]], y)
    assert np.abs(model.predict(X[["x"]]) / mean - 1).mean() < 0.035
    if family == "negative_binomial":
        assert model.fit_.family.parameters["theta"] == pytest.approx(20, rel=0.25)


def test_a_saved_fit_keeps_its_intervals():
    X, random = rows()
    y = np.sin(6 * X.x) + random.normal(0, 0.3, len(X))
    model = GLMRegressor(transforms={"x": "smooth", "g": "shrink"}, interactions=[("x", "g")])
    saved = pickle.loads(pickle.dumps(model.fit(X, y)))
    pd.testing.assert_frame_equal(*(gw.explain(m, X, y).effect("x") for m in (model, saved)))
    assert "fit it again" in note(gw.explain(saved, X, y, cov_type="HC0"), "saved_smooth")


def test_a_formula_and_an_estimator_agree():
    X, random = rows()
    y = np.sin(6 * X.x) * (X.g == "a") + random.normal(0, 0.3, len(X))
    model = GLMRegressor(transforms=SMOOTH, interactions=[("x", "g")]).fit(X, y)
    formula = gw.glm("y ~ s(x) * g + z", X.assign(y=y))
    np.testing.assert_allclose(formula.predict(X), model.predict(X), atol=1e-3)


def test_a_formulas_own_s_is_kept():
    X, _ = rows()
    s = np.square  # noqa: F841
    table = gw.glm("y ~ s(x)", X.assign(y=3 * X.x**2)).coefficients()
    assert table["estimate"].tolist() == pytest.approx([0, 3], abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("s(x, by=g)", r"s\(x\) \* g"),
        ("s(x, z)", r"s\(x\) \* s\(z\)"),
        ("s(x):g", "beside the terms of both"),
        ("s(x, k=1)", "from 3 to 200"),
        ("s(x, bs='re')", "factor"),
        ("s(poly(x, 2))", "one number"),
        ("s(x) - 1", "Keep the intercept"),
    ],
)
def test_a_formula_that_cannot_be_smoothed_is_refused(formula, advice):
    X, random = rows()
    with pytest.raises(SettingError, match=advice):
        gw.glm(f"y ~ {formula}", X.assign(y=random.random(len(X))))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"transforms": {"g": "smooth"}}, "'g' holds categories"),
        ({"transforms": {"g": "line"}}, "'g' holds categories"),
        ({"transforms": SMOOTH, "reference": {"x": 1}}, "no reference level"),
        ({"transforms": SMOOTH, "l1_regularization": 0.1}, "l1_regularization=0"),
        ({"transforms": SMOOTH, "family": "huber"}, "Huber"),
        ({"transforms": SMOOTH, "family": "poisson", "firth": True}, "Firth"),
        ({"transforms": SMOOTH, "interactions": [("x", "z", "g")]}, "List the pairs"),
        ({"transforms": {"x": "increasing"}, "interactions": [("x", "z")]}, "'x' is monotone"),
    ],
)
def test_settings_that_clash_are_refused(keywords, words):
    X, random = rows()
    with pytest.raises(SettingError, match=words):
        GLMRegressor(**keywords).fit(X, random.poisson(2, len(X)))
