"""Every fit of an awkward table is the optimum, whichever shortcuts the solver took."""

from contextlib import ExitStack
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from awkward import FAMILIES, TROUBLES, awkward, dense, imbalance, row_scores, separated_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from partitioned import partitioned
from scipy import optimize, stats

import glmwidgets as gw
from glmwidgets.fitting import matrix
from glmwidgets.fitting.solver import newton, routes, starts, wide
from glmwidgets.models import GLMClassifier, GLMRegressor

# Each threshold of size, lowered so that the rows and columns below fall on both sides of it.
LOWERED = {
    starts: {
        "LEAST_SAMPLE": 40,
        "MOST_SAMPLE": 150,
        "ROWS_PER_COEFFICIENT": 3,
        "PLENTY_PER_COEFFICIENT": 10,
        "PLENTY_PER_COLUMN": 0.5,
    },
    wide: {"WIDE": 30, "LEAST_WIDE": 15, "LEAST_ENTERING": 2, "MAX_COEFFICIENTS": 25},
    newton: {"_COLUMNS_PER_CORRECTION": 6},
    matrix: {"BLOCK_ROWS": 256, "_JOINT_LEVELS": 4},
}
seeds, troubles = st.integers(0, 10**6), st.sets(st.sampled_from(TROUBLES), min_size=1)


def fitted(model, X, y):
    with ExitStack() as stack:
        for module, values in LOWERED.items():
            stack.enter_context(mock.patch.multiple(module, **values))
        return model.fit(X, y)


def estimator(family, **keywords):
    if family in ("logit", "probit", "cloglog", "multinomial"):
        return GLMClassifier(link=None if family == "multinomial" else family, **keywords)
    return GLMRegressor(family=family, **keywords)


def linear_predictors(model, X):
    columns = np.delete(dense(X), list(pd.get_dummies(X)).index(f"g_{reference(model)}") + 1, 1)
    numbers = [name for name in X if name != "g"]
    coef = pd.DataFrame(np.atleast_2d(model.coef_).T, free_names(model, X))
    coef = coef.loc[numbers + [name for name in coef.index if name not in numbers]]
    return columns[:, 1:] @ coef.to_numpy() + model.intercept_


def reference(model):
    (levels,) = (basis for basis in model.fit_.design.bases if basis.label == "g")
    return levels.levels[levels.reference]


def free_names(model, X):
    others = [level for level in sorted(set(X.g)) if level != reference(model)]
    return [each for name in X for each in (others if name == "g" else [name])]


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=40)
@given(
    seed=seeds,
    troubles=troubles,
    rows=st.sampled_from([60, 159, 160, 700, 2000]),
    columns=st.sampled_from([2, 2, 14]),
    scale=st.sampled_from([None, "minmax"]),
)
def test_the_score_is_zero_on_all_the_rows(family, seed, troubles, rows, columns, scale):
    X, y = awkward(seed, rows, family, troubles, columns)
    eta = linear_predictors(fitted(estimator(family, scale=scale), X, y), X)
    centred = dense(X) - np.r_[0, np.median(dense(X)[:, 1:], axis=0)]
    assert imbalance(centred, row_scores(family, y, eta)).max() < 1e-4


def test_a_mean_whose_square_overflows():
    X, y = awkward(7, 2000, "gamma", {"outlier", "rare flag"}, 2)
    model = estimator("gamma").fit(X, y)
    mu = model.predict(X)
    assert mu.max() > 1e200
    assert imbalance(dense(X), (y / mu - 1)[:, None]).max() < 1e-4
    dispersion = ((y / mu - 1) ** 2).sum() / (len(y) - 6)
    assert gw.explain(model, X, y).summary()["dispersion"] == pytest.approx(dispersion)


@pytest.mark.parametrize("family", ["gaussian", "logit", "poisson", "gamma"])
@settings(max_examples=30)
@given(
    seed=seeds,
    troubles=troubles,
    shape=st.sampled_from([(18, 16), (60, 2), (60, 40), (700, 2), (700, 14), (300, 40)]),
    l1=st.sampled_from([0, 1e-3, 0.05]),
    l2=st.sampled_from([1e-4, 0.1]),
)
def test_a_penalised_fit_meets_its_conditions(family, seed, troubles, shape, l1, l2):
    X, y = awkward(seed, shape[0], family, troubles, shape[1])
    # The keywords weigh the summed loss or the mean loss, as the manual's table of penalties says.
    each = len(y) if family == "logit" or (family == "gaussian" and not l1) else 1
    keywords = {"l1_regularization": l1 * each, "l2_regularization": l2 * each}
    model = fitted(estimator(family, scale="standard", **keywords), X, y)

    scores = row_scores(family, y, linear_predictors(model, X))[:, 0]
    columns = pd.get_dummies(X, prefix="", prefix_sep="", dtype=float)[free_names(model, X)]
    sizes = np.where(columns.columns.isin(X), columns.std(ddof=0), 1)
    slope = ((columns - columns.mean()) / sizes).T.to_numpy() @ scores / len(y)
    coef = np.ravel(model.coef_) * sizes
    pull = np.where(coef != 0, l1 * np.sign(coef), np.clip(slope, -l1, l1)) + l2 * coef
    tolerance = 1e-5 * np.abs(scores).mean() + 1e-7  # the floor is for a fit that is almost exact
    assert abs(scores.mean()) < tolerance
    assert np.abs(slope - pull).max() < tolerance


@pytest.mark.parametrize("family", ["logit", "probit", "cloglog", "poisson", "multinomial"])
@given(seed=seeds, troubles=troubles, rows=st.sampled_from([25, 60, 200]))
def test_the_separated_rows_are_those_of_a_linear_programme(family, seed, troubles, rows):
    X, y = awkward(seed, rows, family, troubles - {"units"})
    X["x0"] = X.x0.clip(-999, 999)  # beyond which the programme is the less accurate
    ex = gw.explain(fitted(estimator(family), X, y), X, y)
    found = ex.output.adapter.is_separated(ex.train.table)
    np.testing.assert_array_equal(found, separated_rows(family, X, y))


@pytest.mark.parametrize("trouble", ["rare flag", "outlier", "skew"])
@pytest.mark.parametrize("in_partitions", [False, True])
def test_a_long_table_at_the_real_thresholds(trouble, in_partitions):
    X, y = awkward(4, 40_000, "poisson", [trouble])
    frame = partitioned(X.assign(y=y)) if in_partitions else X.assign(y=y)
    model = GLMRegressor(family="poisson").fit(frame[list(X)], frame.y)
    scores = row_scores("poisson", y, linear_predictors(model, X))
    assert imbalance(dense(X), scores).max() < 1e-7


def test_a_misleading_start_costs_only_time(monkeypatch):
    X, y = awkward(0, 500, "poisson", [])
    expected = sm.GLM(y, dense(X)[:, [0, 1, 2, 4, 5]], sm.families.Poisson()).fit().params

    for coef, information in [(0, 1e30), (0, 1e-30), (40, 1), (-400, 1)]:

        def misleading(problem, penalty, coef=coef, information=information):
            start = np.full(5, float(coef))
            return starts.Start(start, information * np.eye(5), start + 1e3)

        monkeypatch.setattr(routes, "sample_start", misleading)
        model = GLMRegressor(family="poisson").fit(X, y)
        np.testing.assert_allclose(np.r_[model.intercept_, model.coef_], expected, atol=1e-8)


def test_gamma_on_a_skewed_column_converges_quickly():
    X, y = awkward(1, 8000, "gamma", ["skew"])
    ex = gw.explain(GLMRegressor(family="gamma"), X, y)
    assert ex.summary()["iterations"] < 25
    assert ex.coefficients().query("note == ''")["std_error"].notna().all()


def test_an_outlier_on_the_wrong_side_is_not_clipped():
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    y = (x + random.normal(size=len(x)) > 0) * 1
    x[0], y[0] = 30, 0

    def loss(coef):
        return -stats.norm.logcdf((2 * y - 1) * (coef[0] + coef[1] * x)).sum()

    best = optimize.minimize(loss, [0, 1], method="Nelder-Mead", tol=1e-9)
    ex = gw.glm("y ~ x", pd.DataFrame({"x": x, "y": y}), "binomial", "probit")
    np.testing.assert_allclose(ex.coefficients()["estimate"], best.x, atol=1e-6)
    assert ex.summary()["deviance"] == pytest.approx(2 * best.fun)
    assert ex.summary()["log_likelihood"] == pytest.approx(-best.fun)


@pytest.mark.parametrize(
    ("family", "link", "y", "bounds"),
    [
        ("poisson", "identity", [0, 0, 0, 1, 0, 6, 9, 14], (0, np.inf)),
        ("poisson", "sqrt", [0, 0, 0, 0, 0, 3, 9, 30], (0, np.inf)),
        ("binomial", "identity", [0, 0, 1, 0, 1, 1, 1, 1], (0, 1)),
        ("binomial", "log", [0, 0, 1, 0, 1, 1, 1, 1], (-np.inf, 0)),
        ("inverse_gaussian", "inverse", [1, 1.1, 1.2, 2, 5, 30, 9, 40], (0, np.inf)),
    ],
)
def test_a_fit_on_the_boundary_is_the_constrained_optimum(family, link, y, bounds):
    data = pd.DataFrame({"x": range(8), "z": [1, 0, 0, 1, 0, 1, 1, 0], "y": y})
    columns = sm.add_constant(data[["x", "z"]]).to_numpy()
    kind = {"poisson": "Poisson", "binomial": "Binomial", "inverse_gaussian": "InverseGaussian"}
    mean = {"identity": np.positive, "sqrt": np.square, "log": np.exp, "inverse": np.reciprocal}

    def deviance(coef):
        eta = np.clip(columns @ coef, bounds[0] + 1e-12, bounds[1] - 1e-12)
        return getattr(sm.families, kind[family])().deviance(data.y.to_numpy(), mean[link](eta))

    start = [-0.5 if link == "log" else 0.5, 0, 0]
    inside = optimize.LinearConstraint(columns, *bounds)
    best = optimize.minimize(deviance, start, method="SLSQP", constraints=inside, tol=1e-12)
    ex = gw.glm("y ~ x + z", data, family, link)
    assert any("at the edge" in note for note in ex.notes)
    assert ex.summary()["deviance"] == pytest.approx(best.fun, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_proportions_that_fit_exactly_converge(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"g": list("abcd") * 2, "n": random.integers(1, 500, 8)})
    data["p"] = np.tile(random.uniform(0.05, 0.95, 4), 2)
    ex = gw.glm("p ~ g", data, "quasibinomial", weights="n")  # a warning would fail the test
    np.testing.assert_allclose(ex.predict(data), data.p)
    assert 0 <= ex.summary()["deviance"] < 1e-9
