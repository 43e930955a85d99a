"""Another library's errors are checked, replaced, or withheld for a reason that is true."""

import glum
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from notes import note
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model as lm
from sklearn import svm
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glmwidgets as gw

pytestmark = pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.ModelWarning",
    "ignore::statsmodels.tools.sm_exceptions.SpecificationWarning",
)
F = sm.families
NUMBERS = ["estimate", "std_error", "p_value", "conf_low"]


@pytest.fixture
def d():
    random, n = np.random.default_rng(3), 60
    d = pd.DataFrame({"a": random.uniform(1, 3, n), "b": random.uniform(0.3, 2, n)})
    return d.assign(
        year=random.integers(1995, 2015, n) * 1.0,
        firm=np.arange(n) % 12,
        times=random.integers(0, 5, n),
        precision=random.integers(1, 4, n),
        y=random.gamma(8, (2 * d.a + d.b) / 8),
        count=random.poisson(2 * d.a + d.b),
        event=random.binomial(1, d.a / 4),
        wins=random.binomial(6, d.a / 4),
    )


def require_withheld(ex, reason):
    assert ex.coefficients()["std_error"].isna().all()
    assert any(reason in each for each in ex.notes)


@pytest.mark.parametrize(
    ("target", "family", "keywords"),
    [
        ("y", F.Gaussian(), {}),
        ("y", F.Gaussian(), {"var_weights": "precision"}),
        ("y", F.Gamma(F.links.Log()), {}),
        ("y", F.InverseGaussian(F.links.Log()), {}),
        ("count", F.Poisson(), {}),
        ("event", F.Binomial(), {}),
        ("wins + I(6 - wins)", F.Binomial(), {}),
    ],
)
def test_frequency_weights_equal_repeated_rows(d, target, family, keywords):
    def fit(rows, **more):
        columns = {key: rows[name] for key, name in (keywords | more).items()}
        return smf.glm(f"{target} ~ a + b", rows, family=family, **columns).fit(tol=1e-13)

    repeated = fit(d.loc[d.index.repeat(d.times)].reset_index(drop=True))
    ours, expected = gw.explain(fit(d, freq_weights="times")), gw.explain(repeated)
    assert_allclose(ours.coefficients()["std_error"], repeated.bse, 1e-5)
    assert ours.summary()["df_residual"] == repeated.df_resid
    assert_allclose(ours.coefficients()[NUMBERS], expected.coefficients()[NUMBERS], 1e-4)
    assert_allclose(ours.anova()["p_value"], expected.anova()["p_value"], 1e-6)
    assert ours.notes == expected.notes
    for name in ("n", "df_null", "dispersion", "deviance", "log_likelihood", "aic", "bic"):
        assert ours.summary()[name] == pytest.approx(expected.summary()[name]), name


def test_real_overdispersion_is_measured_on_the_repeated_rows(d):
    d["count"] *= 3
    result = smf.glm("count ~ a", d, family=F.Poisson(), freq_weights=d.times).fit()
    assert f"{result.pearson_chi2 / result.df_resid:.3g} times" in note(
        gw.explain(result), "overdispersion"
    )


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: smf.wls("y ~ a", d, weights=d.times).fit(),
        lambda d: smf.wls("y ~ a", d, weights=d.times).fit(cov_type="HC3", use_t=True),
        lambda d: smf.glm("y ~ a", d, var_weights=d.times).fit(use_t=True),
        lambda d: smf.glm("count ~ a", d, family=F.Poisson(), var_weights=d.times).fit(
            scale="dev", use_t=True, tol=1e-13
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # statsmodels divides by the weights
def test_rows_of_zero_weight_are_not_counted(d, fit):
    table, expected = gw.explain(fit(d)).coefficients(), fit(d[d.times > 0])
    assert_allclose(table["std_error"], expected.bse, 1e-5)
    assert_allclose(table["p_value"], expected.pvalues, 1e-4)


def test_tests_are_t_where_the_dispersion_is_estimated(d):
    model = smf.glm("y ~ a + b", d[:8])
    estimated, known = model.fit(), model.fit(scale=2.0)  # the model remembers only the second
    expected = smf.ols("y ~ a + b", d[:8]).fit().pvalues
    assert_allclose(gw.explain(estimated).coefficients()["p_value"], expected)
    assert_allclose(gw.explain(known).coefficients()["p_value"], known.pvalues)


@pytest.mark.parametrize("degree", [2, 3])
def test_powers_of_a_year_keep_their_intervals(d, degree):
    terms = " + ".join(f"I(year**{power})" for power in range(1, degree + 1))
    ex = gw.explain(smf.ols(f"y ~ {terms}", d).fit(method="qr"))
    centred = smf.ols(f"y ~ {terms}", d.assign(year=d.year - 2005)).fit()
    assert_allclose(ex.local(0).interval, centred.get_prediction().conf_int()[0], 1e-4)


@pytest.mark.parametrize("fit", [smf.ols, smf.glm])
@pytest.mark.parametrize("origin", [0, 1500, 1900, 1990])
def test_a_robust_interval_is_right_or_withheld_for_rounding(d, fit, origin):
    def result(origin):
        return fit("y ~ year + I(year**2)", d.assign(year=d.year - origin)).fit(cov_type="HC0")

    ex = gw.explain(result(origin))
    if origin < 1900 and np.isnan(ex.local(0).interval).all():
        require_withheld(ex, "lost to rounding")
    else:
        expected = result(2005).get_prediction().conf_int()[0]
        assert_allclose(np.ptp(ex.local(0).interval), np.ptp(expected), 0.01)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # statsmodels divides by zero
def test_a_robust_covariance_that_fails_is_not_replaced_by_the_usual_one(d):
    ex = gw.explain(smf.ols("y ~ a + lone", d.assign(lone=d.index == 0)).fit(cov_type="HC3"))
    require_withheld(ex, "undefined or negative")
    assert len(ex.notes) == 1
    cubic = smf.ols("y ~ year + I(year**2) + I(year**3)", d).fit(method="qr", cov_type="HC0")
    require_withheld(gw.explain(cubic), "lost to rounding")


def test_a_robust_covariance_that_miscounts_rows(d):
    require_withheld(
        gw.explain(smf.wls("y ~ a", d, weights=d.times).fit(cov_type="HC1")), "zero weight"
    )
    model = smf.glm("count ~ a", d, family=F.Poisson(), freq_weights=d.precision)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": d.firm})
    require_withheld(gw.explain(clustered), "frequency weights")
    repeated = smf.glm("count ~ a", d.loc[d.index.repeat(d.precision)], family=F.Poisson())
    errors = gw.explain(model.fit(cov_type="HC0")).coefficients()["std_error"]
    assert_allclose(errors, repeated.fit(cov_type="HC0").bse, 1e-6)


def test_few_clusters_and_a_redundant_column_keep_robust_errors(d):
    result = smf.ols("y ~ a + b", d).fit(cov_type="cluster", cov_kwds={"groups": d.firm % 2})
    assert_allclose(gw.explain(result).coefficients()["std_error"], result.bse)
    result = smf.ols("y ~ a + b + twice", d.assign(twice=2 * d.b)).fit(cov_type="HC1")
    assert_allclose(gw.explain(result).coefficients()["std_error"][:2], result.bse[:2])


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        (lambda d: smf.glm("count ~ a + b", d, family=F.Poisson()), {}),
        (lambda d: smf.glm("y ~ a + b", d), {}),
        (lambda d: smf.glm("y ~ a + b", d), {"cov_type": "HC0"}),
        (lambda d: smf.poisson("count ~ a + b", d), {"disp": False}),
    ],
)
def test_a_constrained_fit_keeps_its_errors(d, model, keywords):
    result = model(d).fit_constrained("a = 2 * b", **keywords)
    ex = gw.explain(result)
    assert_allclose(ex.coefficients()["std_error"], result.bse, 1e-6)
    assert ex.summary()["df_residual"] == len(d) - 2
    assert ex.summary()["aic"] == pytest.approx(
        result.results_constrained.aic + 2 * (model(d).endog_names == "y")  # R counts the variance
    )


def test_constraints_are_named_where_they_cost_the_errors(d):
    fixed = smf.glm("count ~ a + b", d, family=F.Poisson()).fit_constrained("a = 0.1")
    require_withheld(gw.explain(fixed), "constraints")
    X = d[["a", "b"]]
    require_withheld(
        gw.explain(lm.LinearRegression(positive=True), X, d.y - 3 * d.b), "constraints"
    )
    bounded = glum.GeneralizedLinearRegressor(upper_bounds=np.array([1.0, 9.0]))
    require_withheld(gw.explain(bounded, X, d.y), "constraints")
    slack = gw.explain(lm.LinearRegression(positive=True), X, d.y)
    assert_allclose(slack.coefficients()["std_error"], smf.ols("y ~ a + b", d).fit().bse)


@pytest.mark.parametrize("link", [F.links.Identity(), F.links.Log(), F.links.Sqrt()])
def test_a_model_without_an_intercept(d, link):
    result = smf.glm("count ~ 0 + a + b", d, family=F.Poisson(link)).fit(tol=1e-13)
    table = gw.explain(result).coefficients()
    assert table["term"].tolist() == ["a", "b"]
    assert_allclose(table["std_error"], result.bse, 1e-5)


def test_a_scaler_gives_an_intercept_to_a_model_without_one(d):
    X = d[["a", "b"]]
    model = make_pipeline(StandardScaler(), lm.LinearRegression(fit_intercept=False)).fit(X, d.y)
    first = gw.explain(model, X, d.y).coefficients().iloc[0]
    assert [first.term, first.estimate] == ["Intercept", pytest.approx(model.predict(0 * X)[0])]


def test_an_exact_glm_has_no_error(d):
    ex = gw.explain(smf.glm("since ~ year", d.assign(since=d.year - 2000)).fit())
    assert (ex.coefficients()["std_error"] < 1e-9).all()
    assert "dispersion" not in str(ex.notes)


def test_a_near_fit_of_exact_data_is_not_taken_for_the_best():
    X = pd.DataFrame({"x": np.arange(12.0), "square": np.arange(12.0) ** 2})
    y = 3 + 2 * X.x + 1000 * X.square
    model = lm.LinearRegression().fit(X, y)
    assert gw.explain(model, X, y).coefficients()["std_error"].notna().all()
    model.coef_[0] += 1e-4
    require_withheld(gw.explain(model, X, y), "not the maximum-likelihood fit")


@pytest.mark.parametrize("intercept", [True, False])
def test_glums_stored_covariance(d, intercept):
    X, model = d[["a", "b"]], glum.GeneralizedLinearRegressor(fit_intercept=intercept)
    model.fit(X, d.y, store_covariance_matrix=True, clusters=d.firm.to_numpy())
    formula = f"y ~ {int(intercept)} + a + b"
    expected = smf.ols(formula, d).fit(cov_type="cluster", cov_kwds={"groups": d.firm})
    table = gw.explain(model, X, d.y).coefficients()
    assert_allclose(table["std_error"], expected.bse, 1e-6)
    assert_allclose(table["p_value"], 2 * stats.norm.sf(abs(expected.tvalues)), 1e-4)

    usual = clone(model).set_params(robust=False).fit(X, d.y, store_covariance_matrix=True)
    ex = gw.explain(usual, X, d.y)
    assert_allclose(ex.coefficients()["std_error"], smf.ols(formula, d).fit().bse)
    assert "not used" in note(ex, "unused_covariance")


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lm.TheilSenRegressor(), "TheilSenRegressor has no likelihood"),
        (lm.RANSACRegressor(), "RANSACRegressor has no likelihood"),
        (PLSRegression(1), "PLSRegression has no likelihood"),
        (lm.QuantileRegressor(alpha=0), "has no likelihood"),
        (lm.SGDRegressor("huber", penalty=None), "huber loss has no likelihood"),
        (svm.SVR(kernel="linear"), "SVR has no likelihood"),
        (lm.SGDRegressor(penalty=None, random_state=0), "stopped early"),
        (lm.Lars(n_nonzero_coefs=1), "selection of columns"),
        (lm.OrthogonalMatchingPursuit(), "selection of columns"),
        (lm.LassoLars(alpha=0.1), "penalised"),
        (lm.LassoCV(), "penalised"),
        (lm.RidgeCV(), "penalised"),
        (lm.ARDRegression(), "penalised"),
        (lm.BayesianRidge(), "penalised"),
        (lm.LassoLarsIC(), "choose among models"),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_method_gets_a_true_reason(d, model, reason):
    require_withheld(gw.explain(model, d[["a", "b"]], d.y), reason)


@pytest.mark.parametrize(
    "model", [lm.Lars(), lm.OrthogonalMatchingPursuit(n_nonzero_coefs=2), lm.Ridge(0)]
)
def test_other_ways_to_least_squares_get_its_errors(d, model):
    errors = gw.explain(model, d[["a", "b"]], d.y).coefficients()["std_error"]
    assert_allclose(errors, smf.ols("y ~ a + b", d).fit().bse)


def test_a_refit_after_the_lasso_is_a_selection(d):
    result = smf.ols("y ~ a + b", d).fit_regularized(alpha=0.001, refit=True)
    require_withheld(gw.explain(result), "selection")


@pytest.mark.parametrize(
    "imputer", [SimpleImputer(), SimpleImputer(add_indicator=True), KNNImputer()]
)
@pytest.mark.parametrize("first", ["passthrough", StandardScaler()])
@pytest.mark.filterwarnings("ignore:Skipping features", "ignore::RuntimeWarning")
def test_an_empty_column_that_an_imputer_drops_is_named(d, imputer, first):
    model, X = make_pipeline(first, imputer, lm.Ridge()), d[["a", "b"]]
    assert "drops 'b'" in note(gw.explain(model, X.assign(b=np.nan), d.y), "empty_when_fitted")
    assert "drops" not in str(gw.explain(model, X, d.y).notes)


def test_a_huge_c_is_no_penalty_unless_it_moves_the_fit(d):
    model = lm.LogisticRegression(C=1e9, solver="newton-cholesky")
    errors = gw.explain(model, d[["a"]], d.event).coefficients()["std_error"]
    assert_allclose(errors, smf.logit("event ~ a", d).fit(disp=0).bse, rtol=1e-4)
    in_large_units = d[["a"]] / 1e5
    require_withheld(gw.explain(model.set_params(C=1e6), in_large_units, d.event), "with a penalty")


def test_a_results_rows_keep_their_weights_when_they_are_passed_again(d):
    design = sm.add_constant(d[["a"]]).to_numpy()
    mean = np.average(d.y, weights=d.precision)
    result = smf.wls("y ~ a", d, weights=d.precision).fit()
    assert gw.explain(result, d, d.y).baseline() == pytest.approx(mean)
    assert "unweighted" in note(gw.explain(result, d[::-1], d.y[::-1]), "weights_left_out")
    of_arrays = sm.WLS(d.y.to_numpy(), design, d.precision).fit()
    assert gw.explain(of_arrays, design, d.y).baseline() == pytest.approx(mean)


def test_weights_given_with_a_result_alone_weight_its_rows(d):
    result = smf.ols("y ~ a", d).fit()
    expected = np.average(result.fittedvalues, weights=d.precision)
    assert gw.explain(result, sample_weight="precision").baseline() == pytest.approx(expected)
