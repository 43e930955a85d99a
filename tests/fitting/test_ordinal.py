"""The ordinal family, against R's ordinal::clm."""

import numpy as np
import pandas as pd
import pytest
from r_cases import (
    ROWS,
    assert_close,
    assert_coefficients,
    assert_predictions,
    assert_tests,
    cases,
    named,
)
from scipy import special

import glmwidgets as gw
from glmwidgets.charts.effect import effect_frame
from glmwidgets.errors import DataError, SettingError

TOLERANCE = 1e-5
FOR_ESTIMATORS = named(
    "ordinal", "cloglog", "two classes probit", "weights", "offset", "interaction"
)


@pytest.mark.parametrize("kind", [1, 2])
@pytest.mark.parametrize("case", cases("ordinal", having="type_1"), ids=str)
def test_anova_agrees_with_r(case, kind):
    assert_tests(case.fit().anova(kind), case.results[f"type_{kind}"], TOLERANCE)


def test_anova_on_dask_agrees_with_r():
    (case,) = named("ordinal", "interaction")
    assert_tests(case.explain("dask").anova(), case.results["type_2"], TOLERANCE)


@pytest.mark.parametrize("case", named("ordinal", "logit", "two classes logit"), ids=str)
def test_thresholds_come_first_and_there_is_no_intercept(case):
    terms = list(case.fit().coefficients()["term"])
    n_thresholds = len(case.results["classes"]) - 1
    assert terms[: n_thresholds + 1] == [*["Threshold"] * n_thresholds, "x"]
    assert "Intercept" not in terms


def test_predict_gives_the_highest_class_by_default():
    (case,) = named("ordinal", "logit")
    predicted = case.fit().predict(case.data().iloc[ROWS])
    assert_close(predicted, case.results["classes"]["4"]["mean"], TOLERANCE, "prediction")


@pytest.mark.parametrize("case", FOR_ESTIMATORS, ids=str)
def test_predict_proba_agrees_with_r(case):
    X, y = case.inputs()
    model = case.estimator().fit(X, y, sample_weight=case.arguments.get("weights"))
    expected = np.transpose([each["mean"] for each in case.results["classes"].values()])
    assert_close(model.predict_proba(X.iloc[ROWS]), expected, TOLERANCE, "probabilities")


@pytest.mark.parametrize("route", ["formula", "estimator"])
def test_an_ordered_category_keeps_its_order(route):
    (case,) = named("ordinal", "cloglog")
    labels = ["poor", "fair", "good", "excellent"]
    data = case.data()
    data["grade"] = pd.Categorical.from_codes(data["grade"] - 1, labels, ordered=True)
    if route == "formula":
        ex = case.fit(data=data)
    else:
        ex = gw.explain(case.estimator(), data[["x", "g", "h"]], data["grade"])
    assert list(ex.classes) == labels
    assert_coefficients(ex, case, TOLERANCE)
    assert_predictions(ex, case, TOLERANCE)


def test_integers_are_ordered_as_numbers_and_may_have_gaps():
    (case,) = named("ordinal", "logit")
    data = case.data()
    data["grade"] = data["grade"].map({1: -1, 2: 2, 3: 10, 4: 100})
    assert_coefficients(case.fit(data=data), case, TOLERANCE)


@pytest.mark.parametrize("route", ["formula", "fitted"])
def test_contributions_add_up_to_the_score(route):
    (case,) = named("ordinal", "logit")
    ex, data = case.fit() if route == "formula" else case.explain(route), case.data()
    first_threshold = ex.coefficients()["estimate"][0]
    score = first_threshold - special.logit(ex.for_class(1).predict(data))
    for centered in (True, False):
        total = ex.baseline(centered) + ex.contributions(data, centered).sum(axis=1)
        np.testing.assert_allclose(total, score, atol=1e-9)


@pytest.mark.parametrize("feature", ["x", "g"])
def test_the_effect_chart_draws_every_class(feature):
    (case,) = named("ordinal", "logit")
    frame = effect_frame(gw.ModelManager({"m": case.fit()}, feature=feature).selection)
    own = frame.layers["curve" if feature == "x" else "levels"].y
    classes = [layer for name, layer in frame.layers.items() if name.startswith("class ")]
    others = [layer.y for layer in classes if len(layer.y)]
    assert list(frame.legend) == ["1", "2", "3", "4"]
    np.testing.assert_allclose(own + np.sum(others, axis=0), 1)


def test_a_level_that_has_only_the_highest_class_leaves_the_others_as_they_were():
    (case,) = named("ordinal", "logit")
    data = case.data()
    padded = pd.concat([data, data.head(5).assign(g="z", grade=4)], ignore_index=True)
    table = case.fit(data=padded).coefficients()
    separated = table["note"] == "separated"
    assert list(table["name"][separated]) == ["z"]
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(table[~separated][columns], case.fit().coefficients()[columns], 1e-6)


def test_text_has_no_order_and_is_refused():
    (case,) = named("ordinal", "logit")
    with pytest.raises(DataError, match="ordered=True"):
        case.fit(formula="g ~ x")


def test_the_thresholds_need_the_intercept():
    (case,) = named("ordinal", "logit")
    with pytest.raises(SettingError, match="intercept"):
        case.fit(formula="grade ~ x - 1")


def test_weights_count_as_rows_in_the_bic():
    (case,) = named("ordinal", "logit")
    data = case.data()
    twice = case.fit(data=pd.concat([data, data], ignore_index=True)).summary()["bic"]
    assert case.fit(weights=np.full(len(data), 2)).summary()["bic"] == pytest.approx(twice)


def test_a_formula_can_give_the_order():
    (case,) = named("ordinal", "logit")
    data = case.data()
    data["grade"] = data["grade"].map({1: "poor", 2: "fair", 3: "good", 4: "best"})
    formula = "C(grade, levels=['poor', 'fair', 'good', 'best']) ~ x + g + h"
    assert_coefficients(case.fit(formula=formula, data=data), case, TOLERANCE)


def test_each_of_many_classes_keeps_a_colour_of_its_own():
    rng = np.random.default_rng(0)
    x = rng.normal(size=900)
    data = pd.DataFrame({"x": x, "y": np.clip(5 + 2 * x + rng.logistic(size=900), 0, 10).round()})
    ui = gw.explore(gw.glm("y ~ x", data.astype({"y": int}), family="ordinal"))

    def colours():
        layers = effect_frame(ui.manager.selection).layers
        return {name: layer.color for name, layer in layers.items() if "class dots" in name}

    before = colours()
    ui.manager.target_class = 3
    after = colours()
    assert len(set(before.values())) == 10
    assert all(after[name] == before[name] for name in before.keys() & after.keys())
    assert list(effect_frame(ui.manager.selection).legend) == ["3", "others, from 0", "to 10"]
    ui.close()
