"""A formula is fitted as R would fit it, or is refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from notes import note
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError, UnsupportedModelError
from glmwidgets.models import GLMRegressor


@pytest.fixture(scope="module")
def data():
    at = np.arange(60)
    frame = pd.DataFrame(
        {
            "a": np.sin(at),
            "b": 1 + at * 7 % 41 / 10,
            "g": np.array(list("pqr"))[at % 3],
            "f": at % 5 < 2,
        }
    )
    y = 10 + frame.a * frame.b + (frame.g == "q") + np.cos(at**2)
    return frame.assign(y=y, m=frame.b.mask(at % 7 == 0), s=frame.g.mask(at % 11 == 0))


# Our formula, R's if it differs, and R's deviance and residual degrees of freedom.
FROM_R = [
    ("y - b ~ g", None, 352.93777, 57),
    ("y / b ~ a", None, 283.36109, 58),
    ("-log(y) ~ a", None, 0.71266583, 58),
    ("y ~ I(b > 3) / a", None, 34.798641, 56),
    ("y ~ I(b > 3):g", None, 167.0913, 54),
    ("y ~ 0 + a + I(b > 3):I(a > 0)", None, 41.738924, 55),
    ("y ~ I((b > 2) + (b > 4) + f)", None, 347.35806, 58),
    ("y ~ I(m > 3)", None, 306.9924, 49),
    ("y ~ I(s == 'p'):a", None, 55.326404, 51),
    ("y ~ a * b - b:a", None, 62.666922, 57),
    ("y ~ m.fillna(0)", "y ~ ifelse(is.na(m), 0, m)", 344.54733, 58),
    ("y ~ C(s.fillna('z'))", "y ~ addNA(s)", 320.09323, 56),
    ("y ~ np.where(m > 3, 'hi', 'lo')", "y ~ ifelse(m > 3, 'hi', 'lo')", 306.9924, 49),
    ("y ~ pd.cut(b, [2, 3, 4])", "y ~ cut(b, 2:4)", 102.30772, 27),
    ("y ~ C(g, levels=['r', 'q'])", "y ~ factor(g, c('r', 'q'))", 221.62991, 38),
    ("y ~ C(b > 3, Sum) * a", "y ~ I(b > 3) * a", 34.798641, 56),
]


@pytest.mark.parametrize(("formula", "in_r", "deviance", "df"), FROM_R)
def test_formulas_equal_rs(data, formula, in_r, deviance, df):
    summary = gw.glm(formula, data, test=data).summary()
    assert summary["deviance"] == pytest.approx(deviance, rel=1e-6)
    assert summary["df_residual"] == df


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ a + a**2", "I(a ** 2)"),
        ("y ~ log(b)^2", "I(log(b) ** 2)"),
        ("y ~ a*a", "I(a * a)"),
        ("y ~ 1/b", "I(1 / b)"),
        ("y ~ b/10", "I(b / 10)"),
        ("y ~ a - 2", "I(x - 2)"),
        ("y ~ a - b", "I(x - b)"),
        ("y ~ . - bb", "Did you mean 'b'"),
        ("y ~ a | g", "factor(group)"),
        ("y ~ (1 + a):g", "Take the 1 out"),
        ("y + b ~ a", "I(a + b)"),
        ("np.c_[y, b] ~ a", "one target"),
        ("y ~ C(g, Treatment('Q'))", "'p', 'q', 'r'"),
        ("y ~", "nothing to fit"),
    ],
)
def test_what_a_formula_would_ignore_is_refused(data, formula, advice):
    with pytest.raises(SettingError) as caught:
        gw.glm(formula, data)
    assert advice in str(caught.value)


def test_rows_outside_the_bins_are_counted_and_cannot_be_predicted(S):
    ex = gw.glm("y ~ pd.cut(age, [25, 35, 55])", S)
    assert note(ex, "dropped_rows") == "Dropped 1 row with no level in pd.cut(age, [25, 35, 55])."
    assert list(ex.coefficients()["name"]) == ["Intercept", "(25, 35]", "(35, 55]"]
    assert list(ex.coefficients()["estimate"]) == pytest.approx([70, 0, 30])
    with pytest.raises(DataError, match="no level where 'age' is 20"):
        ex.predict(S)


def test_a_function_that_would_hide_a_gap_does_not_get_it(data):
    notes = gw.glm("y ~ np.digitize(m, [2, 3])", data).notes
    assert notes[0] == "Dropped 9 rows with a missing value in 'm'."


def test_a_comparison_is_not_false_for_a_missing_value(data):
    with pytest.raises(DataError, match="'m' is missing in 9 rows"):
        gw.glm("y ~ I(m > 3)", data).predict(data)


@pytest.mark.parametrize(
    ("target", "classes"),
    [
        ("C(g, levels=['r', 'p', 'q'])", ["r", "p", "q"]),
        ("C(g, Treatment('q'))", ["q", "p", "r"]),
        ("C(g, levels=['r', 'p'])", ["r", "p"]),
        ("g.str.upper()", ["P", "Q", "R"]),
        ("pd.cut(b, [0, 2, 4, 10])", ["(0, 2]", "(2, 4]", "(4, 10]"]),
        ("b > 3", [0, 1]),
    ],
)
def test_a_computed_target_keeps_its_classes(data, target, classes):
    assert gw.glm(f"{target} ~ a", data, "multinomial").classes == classes


def test_a_formula_keeps_the_limit_on_classes():
    frame = pd.DataFrame({"y": np.arange(202) // 2, "x": np.arange(202) % 3})
    with pytest.raises(DataError, match="101 classes"):
        gw.glm("y ~ x", frame, "multinomial")


def test_a_formula_keeps_the_values_that_it_was_given(S):
    edges = [0, 35, 60]
    ex = gw.glm("y ~ np.digitize(age, edges)", S)
    edges[1] = 25
    assert ex.predict(S) == pytest.approx([60, 60, 100, 100])


ON_OTHER_ROWS = [
    "np.minimum(x, x.quantile(0.99))",
    "x.clip(lower=x.quantile(0.001))",
    "x.round().clip(upper=x.round().quantile(0.99))",  # which changes no training row
    "x.fillna(x.median())",  # nor does this
    "x.ffill()",
    "x.rank()",
    "pd.cut(x, 4, labels=False)",
    "pd.qcut(x, 4, labels=False)",
]


@pytest.fixture(scope="module")
def long():
    x = np.random.default_rng(3).uniform(0, 4, 8000)
    return pd.DataFrame({"x": x, "y": np.sqrt(x)})


def as_step(expression):
    return FunctionTransformer(lambda X: pd.DataFrame(eval(expression, globals(), {"x": X["x"]})))


@pytest.mark.parametrize("expression", ON_OTHER_ROWS)
def test_a_formula_may_not_depend_on_the_other_rows(long, expression):
    with pytest.raises(SettingError, match="one value alone"):
        gw.glm(f"y ~ I({expression})", long)


@pytest.mark.parametrize("expression", ON_OTHER_ROWS)
def test_a_pipeline_may_not_depend_on_the_other_rows(long, expression):
    with pytest.raises(UnsupportedModelError, match="alone and among"):
        gw.explain(make_pipeline(as_step(expression), LinearRegression()), long[["x"]], long.y)


@pytest.mark.parametrize("expression", [each for each in ON_OTHER_ROWS if "fill" not in each])
def test_a_transform_may_not_depend_on_the_other_rows(long, expression):
    with pytest.raises(SettingError, match="one value alone"):
        GLMRegressor(transforms={"x": as_step(expression)}).fit(long[["x"]], long.y)


def test_statsmodels_may_not_depend_on_the_other_rows(long):
    with pytest.raises(UnsupportedModelError, match="alone and among"):
        gw.explain(smf.ols(f"y ~ {ON_OTHER_ROWS[0]}", long).fit())


def test_another_librarys_levels_are_named_plainly(data):
    names = gw.explain(smf.ols("y ~ C(g) * a", data).fit()).coefficients()["name"]
    assert {"g=q:a", "g=r:a"} < set(names)
    assert not names.str.contains("[", regex=False).any()


@pytest.mark.parametrize(
    "term",
    [
        "b.apply(lambda v: v**2)",
        "b.map(lambda v: np.square(v))",
        "I([v * v for v in b])",
        "center(b.apply(lambda v: v**exponent))",
    ],
)
def test_a_lambda_or_comprehension_sees_the_formulas_names(data, term):
    exponent = 2
    expected = smf.ols("y ~ square", data.assign(square=data.b**exponent)).fit().fittedvalues
    np.testing.assert_allclose(gw.glm(f"y ~ {term}", data).predict(data), expected)


@pytest.mark.parametrize(
    "term",
    [
        "C(code.astype(str).str[-1])",
        "I(code.astype(str).str.endswith('1'))",
        "code.map(last_digit)",
    ],
)
def test_integers_made_into_text_have_no_decimal_point(data, term):
    def last_digit(value):
        return str(value)[-1]

    data = data.assign(code=100 * (np.arange(60) % 7) + data.f)
    ex, expected = gw.glm(f"y ~ {term}", data), data.groupby("f").y.transform("mean")
    np.testing.assert_allclose(ex.predict(data), expected)
    np.testing.assert_allclose(ex.predict(data.astype({"code": float})), expected)


def test_filling_one_column_does_not_hide_the_gaps_of_another(data):
    ex = gw.glm("y ~ np.where(m > 3, a.fillna(0), 0)", data)
    complete = data.dropna(subset="m")
    expected = smf.ols("y ~ np.where(m > 3, a, 0)", complete).fit()
    np.testing.assert_allclose(ex.coefficients()["estimate"], expected.params)
    assert len(gw.glm("y ~ np.where(np.isnan(m), 0, m > 3)", data).train) == len(data)


@pytest.mark.parametrize("left", ["y + b", "y + I(20 - y)", "np.log(y) + b", "y + b + a"])
def test_a_sum_on_the_left_is_refused_however_it_is_written(data, left):
    with pytest.raises(SettingError, match="needs one target"):
        gw.glm(f"{left} ~ g", data)
