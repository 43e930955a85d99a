"""The quasibinomial family, against R's glm."""

import pytest
from r_cases import (
    ROUTES,
    assert_coefficients,
    assert_covariance,
    assert_every_page_opens_and_saves,
    assert_influence,
    assert_predictions,
    assert_summary,
    assert_tests,
    assert_vif,
    cases,
    named,
)

import glmwidgets as gw
from glmwidgets.errors import GLMWidgetsError

TOLERANCE = 1e-5
CASES = cases("quasibinomial")
FOR_ESTIMATORS = named(
    "quasibinomial", "trials probit", "fractions", "two classes", "interaction", "offset"
)
FOR_EXPLORER = named("quasibinomial", "trials logit", "two classes")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_coefficients_agree_with_r(case):
    assert_coefficients(case.fit(), case, TOLERANCE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_covariance_agrees_with_r(case):
    assert_covariance(case.fit(), case, TOLERANCE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_summary_agrees_with_r(case):
    assert_summary(case.fit(), case, TOLERANCE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_predictions_and_their_intervals_agree_with_r(case):
    assert_predictions(case.fit(), case, TOLERANCE)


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


@pytest.mark.parametrize("kind", [1, 2])
@pytest.mark.parametrize("case", cases("quasibinomial", having="type_1"), ids=str)
def test_anova_agrees_with_r(case, kind):
    assert_tests(case.fit().anova(kind), case.results[f"type_{kind}"], TOLERANCE)


def test_anova_on_dask_agrees_with_r():
    (case,) = named("quasibinomial", "interaction")
    assert_tests(case.explain("dask").anova(), case.results["type_2"], TOLERANCE)


@pytest.mark.parametrize("case", cases("quasibinomial", having="vif"), ids=str)
def test_vif_agrees_with_r(case):
    assert_vif(case.fit(), case, TOLERANCE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_leverage_and_cooks_distance_agree_with_r(case):
    assert_influence(case.fit(), case, TOLERANCE)


def test_a_target_above_one_is_refused():
    (case,) = named("quasibinomial", "fractions")
    case.fit()
    with pytest.raises(GLMWidgetsError):
        case.fit(formula="amount ~ x")
