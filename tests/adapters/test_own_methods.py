"""statsmodels' GEE and NegativeBinomialP, against their own results."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from notes import note
from opening import assert_adds_up, report_of
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError, UnavailableError, UnsupportedModelError

FORMULA = "y ~ age + city + score"


def clustered(family):
    X, eta, random = mixed()
    ward = np.arange(len(X)) % 40
    y = response(family, eta + 0.5 * random.normal(size=40)[ward], random)
    return X.assign(y=y, ward=ward, years=random.uniform(0.5, 2, len(X)))


def gee(data, family, **keywords):
    structure = sm.cov_struct.Exchangeable()
    return smf.gee(FORMULA, "ward", data, family=family, cov_struct=structure, **keywords)


def assert_same_table(ex, result):
    table = ex.coefficients().query("note != 'reference'")
    for ours, theirs in [("estimate", "params"), ("std_error", "bse"), ("p_value", "pvalues")]:
        expected = getattr(result, theirs).drop("alpha", errors="ignore")
        np.testing.assert_allclose(np.sort(table[ours]), np.sort(expected), 1e-6, 1e-12)


@pytest.mark.parametrize("cov_type", ["robust", "naive", "bias_reduced"])
@pytest.mark.parametrize(
    ("name", "family", "link"),
    [
        ("gaussian", sm.families.Gaussian, "identity"),
        ("binomial", sm.families.Binomial, "logit"),
        ("poisson", sm.families.Poisson, "log"),
    ],
)
def test_a_gee_keeps_its_own_errors(name, family, link, cov_type):
    data = clustered(name)
    result = gee(data, family()).fit(cov_type=cov_type)
    ex = gw.explain(result)
    assert_adds_up(ex, data, result.predict(data), link)
    assert_same_table(ex, result)
    assert f"{cov_type} covariance over 40 groups, exchangeable" in note(ex, "own_covariance")


def test_a_gee_with_exposure_and_weights(tmp_path):
    data = clustered("poisson")
    result = gee(data, sm.families.Poisson(), exposure=data.years, weights=1 + data.ward % 2).fit()
    ex = gw.explain(result)
    assert_adds_up(ex, data, result.fittedvalues, "log", np.log(data.years))
    assert_same_table(ex, result)
    assert np.average(ex.contributions(data)["age"], weights=1 + data.ward % 2) == pytest.approx(0)
    assert "GEE" in report_of(ex, tmp_path)


def test_a_gee_that_dropped_rows():
    data = clustered("gaussian")
    data.loc[::11, "score"] = np.nan
    result = gee(data, sm.families.Gaussian()).fit()
    ex = gw.explain(result)
    assert_same_table(ex, result)
    assert "dropped 28 rows" in note(ex, "dropped_rows")
    with pytest.raises(DataError, match="reset_index"):
        gw.explain(gee(data.set_axis(data.index // 2), sm.families.Gaussian()).fit())


def test_a_gee_has_wald_tests_and_no_likelihood():
    result = gee(clustered("binomial"), sm.families.Binomial()).fit()
    ex = gw.explain(result)
    expected = result.wald_test_terms(scalar=True).table["pvalue"].astype(float)
    table = ex.anova().set_index("term")
    np.testing.assert_allclose(table["p_value"], expected[table.index], 1e-8)
    assert np.isnan(ex.summary()["aic"])
    with pytest.raises(UnavailableError):
        ex.influence()
    with pytest.raises(SettingError, match="Only statsmodels"):
        gw.explain(result, cluster="ward")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_gee_that_is_unfinished_or_penalised_has_no_errors():
    model = gee(clustered("binomial"), sm.families.Binomial())
    for code, result in [
        ("unconverged", model.fit(maxiter=2)),
        ("penalised", model.fit_regularized(0.01)),
    ]:
        ex = gw.explain(result)
        assert ex.coefficients()["std_error"].isna().all()
        assert note(ex, code)


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        (sm.NegativeBinomialP, {"p": 2}),
        (sm.NegativeBinomialP, {"p": 1}),
        (sm.NegativeBinomial, {"loglike_method": "nb1"}),
    ],
)
def test_negative_binomials(kind, keywords, tmp_path):
    data = clustered("negative_binomial")
    model = kind.from_formula(FORMULA, data, exposure=data.years, **keywords)
    result = model.fit(model.fit(maxiter=200, disp=False).params, method="newton", disp=False)
    ex = gw.explain(result)
    assert_adds_up(ex, data, result.predict(), "log", np.log(data.years))
    assert_same_table(ex, result)
    assert ex.summary()["aic"] == pytest.approx(result.aic)
    assert "All coefficients" in report_of(ex, tmp_path)


def test_other_powers_are_refused():
    model = sm.NegativeBinomialP.from_formula(FORMULA, clustered("negative_binomial"), p=1.5)
    with pytest.raises(UnsupportedModelError, match="Use p=1 or p=2"):
        gw.explain(model.fit(maxiter=200, disp=False))
