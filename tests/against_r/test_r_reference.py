"""Fits agree with the results that r/reference.R stored. Running these needs no R."""

import pytest
from r_cases import (
    ROUTES,
    assert_coefficients,
    assert_influence,
    assert_predictions,
    assert_summary,
    assert_tests,
    assert_vif,
    cases,
    named,
)


def tolerance(case):
    # nnet::multinom is a quasi-Newton method, which stops with fewer digits than glm.
    return 1e-5 if case.arguments["family"] == "multinomial" else 1e-6


@pytest.mark.parametrize("case", cases("glm"), ids=str)
def test_estimates_errors_p_values_and_intervals(case):
    assert_coefficients(case.fit(), case, tolerance(case))


@pytest.mark.parametrize("case", cases("glm"), ids=str)
def test_deviances_aic_and_dispersion(case):
    assert_summary(case.fit(), case, tolerance(case))


@pytest.mark.parametrize("case", cases("glm"), ids=str)
def test_predictions_and_their_intervals(case):
    assert_predictions(case.fit(), case, tolerance(case))


@pytest.mark.parametrize("case", cases("glm", having="vif"), ids=str)
def test_vif(case):
    assert_vif(case.fit(), case, tolerance(case))


@pytest.mark.parametrize("kind", [1, 2])
@pytest.mark.parametrize("case", cases("glm", having="type_1"), ids=str)
def test_anova(case, kind):
    assert_tests(case.fit().anova(kind), case.results[f"type_{kind}"], tolerance(case))


@pytest.mark.parametrize("case", cases("glm", having="influence"), ids=str)
def test_leverage_and_cooks_distance(case):
    assert_influence(case.fit(), case, tolerance(case))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "case",
    named(
        "glm",
        "binomial interaction",
        "binomial trials logit",
        "gaussian offset",
        "tweedie weights",
        "multinomial weights",
    ),
    ids=str,
)
def test_estimators_agree_too(case, route):
    ex = case.explain(route)
    assert_coefficients(ex, case, tolerance(case))
    assert_predictions(ex, case, tolerance(case))
