"""Quasibinomial, ordinal and Firth's fits, and robust errors, against R and by every route."""

import pytest
from r_cases import (
    ROUTES,
    assert_coefficients,
    assert_covariance,
    assert_every_page_opens_and_saves,
    assert_predictions,
    assert_summary,
    cases,
    named,
)

import glmwidgets as gw

TOLERANCE = 1e-5
CASES = [
    case
    for group in ("quasibinomial", "ordinal", "firth", "robust", "conf_level")
    for case in cases(group)
]
FOR_ESTIMATORS = [
    *named("quasibinomial", "trials probit", "fractions", "two classes", "interaction", "offset"),
    *named("ordinal", "cloglog", "two classes probit", "weights", "offset", "interaction"),
    *named(
        "firth",
        "interaction",
        "separated level probit",
        "all separated logit",
        "separated trials cloglog",
        "poisson weights",
        "poisson separated",
    ),
    *named(
        "robust",
        "logit HC2",
        "poisson exposure HC3",
        "poisson exposure cluster",
        "gamma weights HC1",
        "gaussian interaction cluster",
        "probit trials HC3",
        "negative binomial HC0",
        "ordinal probit HC0",
        "ordinal logit cluster",
        "multinomial HC0",
        "multinomial cluster",
    ),
    *cases("conf_level"),
]
FOR_EXPLORER = [
    *named("quasibinomial", "trials logit", "two classes"),
    *named("ordinal", "interaction", "two classes logit"),
    *named("firth", "all separated logit", "poisson separated"),
    *named("robust", "logit HC3", "poisson exposure cluster", "multinomial cluster"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_formula_agrees_with_r(case):
    ex = case.fit()
    assert_coefficients(ex, case, TOLERANCE)
    assert_covariance(ex, case, TOLERANCE)
    assert_summary(ex, case, TOLERANCE)
    assert_predictions(ex, case, TOLERANCE)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("case", FOR_ESTIMATORS, ids=str)
def test_an_estimator_agrees_with_r(case, route):
    ex = case.explain(route)
    assert_coefficients(ex, case, TOLERANCE)
    assert_covariance(ex, case, TOLERANCE)
    assert_predictions(ex, case, TOLERANCE)


@pytest.mark.parametrize("route", ["formula", "fitted", "dask"])
@pytest.mark.parametrize("case", FOR_EXPLORER, ids=str)
def test_the_explorer_opens_every_page_and_saves(case, route, tmp_path):
    ex = case.fit() if route == "formula" else case.explain(route)
    assert_every_page_opens_and_saves(gw.explore(ex), tmp_path)
