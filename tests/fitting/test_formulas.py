import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from notes import note
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError


def row(ex, name):
    return ex.coefficients().set_index("name").loc[name]


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["no", "yes"]])
def test_logit_models_the_last_level(B, labels):
    ex = gw.glm("y ~ x", B.assign(y=np.array(labels)[B.y]), family="binomial")
    x = row(ex, "x")
    expected = [2.1972, 1.6330, 0.1785, 9, 0.3666, 220.93]
    assert list(
        x[["estimate", "std_error", "p_value", "ratio", "ratio_low", "ratio_high"]]
    ) == pytest.approx(expected, 3e-4)
    assert ex.target_class == labels[1]
    assert ex.output.link_name == f"log-odds of y = {labels[1]}"
    local = ex.local(4)
    assert [local.baseline, local.table["effect"][0], local.prediction] == pytest.approx(
        [0, np.log(3), 0.75]
    )


def test_exposure(P):
    ex = gw.glm("count ~ g", P, "poisson", exposure="exposure")
    assert ex.predict(P) == pytest.approx([2, 2, 12, 12])
    assert row(ex, "b")["ratio"] == pytest.approx(3)
    assert ex.local(2).offset == pytest.approx(np.log(2))
    local = ex.local(2, edits={"exposure": 1})
    factors = np.exp([local.baseline, local.table["effect"][0]])
    assert [local.prediction, *factors] == pytest.approx([6, 12**0.5, 3**0.5])
    assert ex.features == ["g"]
    with pytest.raises(DataError, match="'exposure'"):
        ex.predict(P[["g"]])


def test_multinomial_odds_ratios_are_against_the_first_class(B):
    ex = gw.glm("y ~ x", B.assign(y=list("aabcabcc")), "multinomial")
    table = ex.coefficients().query("term == 'x'")
    assert dict(zip(table["class"], table["ratio"], strict=True)) == pytest.approx({"b": 2, "c": 4})
    local = ex.for_class("b").local(7)
    assert local.probabilities == pytest.approx({"a": 0.25, "b": 0.25, "c": 0.5})
    logs = np.log([0.25, 0.25, 0.5])
    assert local.baseline + local.table["effect"].sum() == pytest.approx(logs[1] - logs.mean())


def test_gaussian_uses_t():
    x = row(gw.glm("y ~ x", pd.DataFrame({"x": range(5), "y": [0, 1, 1, 4, 9]})), "x")
    assert list(x[["estimate", "std_error", "p_value"]]) == pytest.approx(
        [2.1, 0.5745, 0.0354], 2e-3
    )


def test_one_test_per_column(G):
    ex = gw.glm("y ~ g", G)
    assert ex.anova().iloc[0, 1:].tolist() == pytest.approx([2, 84, 21, 0.01721], 1e-3)
    assert ex.importance(method="t")["importance"][0] == pytest.approx(42**0.5)


def test_a_copy_is_aliased(B):
    ex = gw.glm("y ~ x + copy", B.assign(copy=B.x), "binomial")
    assert row(ex, "x")["estimate"] == pytest.approx(2.1972, 1e-4)
    assert row(ex, "copy")["note"] == "aliased"
    assert np.isnan(row(ex, "copy")["estimate"])
    assert "'copy'" in note(ex, "aliased")


def test_separation(B):
    ex = gw.glm("y ~ x", B.assign(y=[1, 0, 1, 0, 1, 1, 1, 1]), "binomial")
    assert "separation" in note(ex, "separation")
    assert "'x'" in note(ex, "separation")
    assert row(ex, "x")[["std_error", "p_value", "conf_low", "ratio_high"]].isna().all()
    assert np.isnan(ex.local(7).interval).all()


def test_crabs(downloads):
    crabs = gw.load("Crabs")
    table = gw.glm("y ~ weight", crabs, "binomial").coefficients()
    assert list(table["estimate"]) == pytest.approx([-3.6947, 1.8151], abs=5e-5)
    assert table["ratio"][1] == pytest.approx(6.14, abs=5e-3)
    assert list(gw.glm("y ~ weight", crabs).coefficients()["estimate"]) == pytest.approx(
        [-0.14, 0.32], abs=5e-3
    )


def doubled(x):
    return 2 * x


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + age + city",
        "y ~ 0 + city + member",
        "y ~ city / age",
        "y ~ age:city",
        "y ~ C(city, Treatment('Oslo')) * score",
        "y ~ C(city, Sum) + I(age * score)",
        "y ~ C(age > 40) * score",
        "np.log(y) ~ doubled(age) + center(score)",
        "y ~ bs(age, df=4) * member",
    ],
)
def test_formulas_equal_statsmodels(formula):
    X, eta, random = mixed()
    data = X.assign(y=response("gaussian", eta, random))
    ex, expected = gw.glm(formula, data), smf.ols(formula, data).fit()
    table = ex.coefficients().query("note != 'reference'")
    np.testing.assert_allclose(np.sort(table["estimate"]), np.sort(expected.params), 1e-7)
    np.testing.assert_allclose(np.sort(table["std_error"]), np.sort(expected.bse), 1e-7)
    total = ex.contributions(data).sum(axis=1) + ex.baseline()
    np.testing.assert_allclose(total, expected.predict())
    assert ex.local(7).prediction == pytest.approx(expected.predict()[7])


def test_a_dot_means_the_other_columns_but_not_weights_or_exposure(P):
    data = P.rename(columns={"g": "my group"}).assign(w=1)
    ex = gw.glm("count ~ .", data, "poisson", exposure="exposure", weights="w")
    assert ex.features == ["my group"]


def test_rows_with_missing_values_are_dropped_and_counted(S):
    data = pd.concat([S, pd.DataFrame({"age": [None, 1], "y": [5, None]})], ignore_index=True)
    ex = gw.glm("y ~ age", data.assign(unused=None), weights=np.ones(6))
    assert note(ex, "dropped_rows") == "Dropped 2 rows with a missing value in 'y', 'age'."
    assert row(ex, "age")["estimate"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ agee", "Did you mean 'age'"),
        ("y ~ np.log(agee)", "Did you mean 'age'"),
        ("age", "needs one target"),
        ("y ~ age + y", "also on the right"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ (age", "Cannot read"),
        ("y ~ I(age - age.mean())", "cannot predict for new rows"),
        ("y ~ np.log(age - 20)", "not defined where 'age' is 20"),
        ("y ~ I(offset(age))", "a term of its own"),
    ],
)
def test_bad_formulas(S, formula, message):
    with pytest.raises((DataError, SettingError), match=message):
        gw.glm(formula, S)
