"""The quasibinomial family, against R's glm."""

import pytest
from r_cases import (
    assert_influence,
    assert_tests,
    assert_vif,
    cases,
    named,
)

from glmwidgets.errors import GLMWidgetsError

TOLERANCE = 1e-5
CASES = cases("quasibinomial")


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
