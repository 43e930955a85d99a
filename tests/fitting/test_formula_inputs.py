"""What surrounds a formula: the caller's names, families, offsets as values, dates and labels."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from notes import note, note_codes
from numpy.testing import assert_allclose

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError


@pytest.fixture(scope="module")
def data():
    at = np.arange(48)
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(at * 37 % 400, "D")
    return pd.DataFrame(
        {
            "x": 1.0 + at * 7 % 20,
            "k": np.array([1, 2, 10])[at % 3],
            "g": np.array(["p", "q"])[at // 5 % 2],
            "time": 1 + at % 5 / 2,
            "day": day,
            "start": day - pd.to_timedelta(1 + at % 9, "D"),
            "wave": pd.to_datetime(["2020-03-01", "2020-09-01"])[at % 2],
            "y": 1 + at * at % 11,
        }
    )


def least_squares(data, *columns):
    matrix = np.column_stack([np.ones(len(data)), *columns]).astype(float)
    return np.linalg.lstsq(matrix, data.y.to_numpy(float))[0]


def estimates(explanation):
    return explanation.coefficients().query("note != 'reference'")["estimate"]


# Names


def test_other_things_with_a_functions_name_are_not_in_its_way(data):
    from math import log  # noqa: F401

    from sklearn.preprocessing import scale  # noqa: F401

    poly, c, T = object(), 3, 0  # noqa: F841
    ex = gw.glm("y ~ poly(x, 2, raw = T) + scale(time) + log(k) + I(k %in% c(2))", data)
    z = (data.time - data.time.mean()) / data.time.std()
    expected = least_squares(data, data.x, data.x**2, z, np.log(data.k), data.k == 2)
    assert_allclose(estimates(ex), expected)


def test_a_function_that_the_user_wrote_comes_first_and_is_pickled(data):
    def logit(values):
        return np.log(values / (21 - values))

    opened = pickle.loads(pickle.dumps(gw.glm("y ~ logit(x)", data)))
    intercept, slope = least_squares(data, logit(data.x))
    assert_allclose(opened.predict(data), intercept + slope * logit(data.x))


def test_a_formula_may_be_copied_from_a_typeset_page(data):
    ex = gw.glm("y ∼ I(xˆ2 − 1) +\n    I(g == “q”)", data)
    assert_allclose(estimates(ex), least_squares(data, data.x**2 - 1, data.g == "q"))


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ x + (1 | g)", "factor(group)"),
        ("y ~ x | g", "factor(group)"),
        ("y ~ data$x", "write x in place"),
        ("y ~ sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ log(tim)", "Did you mean 'time'"),
        ("y ~ relevel(factor(g), 'Q')", "'q'"),
        ("y ~ max(x, 3)", "pmax()"),
        ("y ~ log(g)", "needs numbers"),
        ("y ~ I(factor(k) + 1)", "as.numeric()"),
        ("y ~ factor(k, labels = c('a', 'b'))", "2 labels for the 3 levels"),
        ("y ~ x * offset(time)", "cannot be in an interaction"),
        ("y ~ cut(day, 'month')", "months(x)"),
        ("y ~ months(x)", "needs dates"),
        ("cbind(y, k) ~ x", "family='binomial'"),
        ("y ~ log(x +)", "Cannot read"),
    ],
)
def test_a_refusal_says_what_to_write(data, formula, advice):
    with pytest.raises((DataError, SettingError), match=re.escape(advice)):
        gw.glm(formula, data)


# Families


@pytest.mark.parametrize(
    ("family", "reference"),
    [
        ("Poisson", sm.families.Poisson()),
        ("POISSON(link = 'sqrt')", sm.families.Poisson(sm.families.links.Sqrt())),
        ("Gamma(link=inverse)", sm.families.Gamma()),
        ("InverseGaussian(log)", sm.families.InverseGaussian(sm.families.links.Log())),
    ],
)
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
def test_a_family_in_any_spelling_and_on_either_side_of_the_data(data, family, reference):
    expected = sm.GLM(data.y, sm.add_constant(data.x), reference).fit(tol=1e-12).params
    assert_allclose(estimates(gw.glm("y ~ x", data, family)), expected, 1e-5)
    assert_allclose(estimates(gw.glm("y ~ x", family, data)), expected, 1e-5)


def test_a_family_spelt_as_in_r_is_told_of_another_default_link(data):
    assert "link='inverse'" in note(gw.glm("y ~ x", data, "Gamma"), "default_link")
    assert "default_link" not in note_codes(gw.glm("y ~ x", data, "Gamma", "inverse"))
    assert "default_link" not in note_codes(gw.glm("y ~ x", data, "gamma"))


# Exposure and offset as values


@pytest.mark.parametrize(
    "given",
    [
        lambda time: {"exposure": time},
        lambda time: {"exposure": time.tolist()},
        lambda time: {"offset": np.log(time.to_numpy())},
    ],
)
def test_values_that_come_from_a_column_follow_it(data, given):
    ex = gw.glm("y ~ 1", data, "poisson", **given(data.time))
    rate = data.y.sum() / data.time.sum()
    assert_allclose(ex.predict(data[:2].assign(time=[10, 20])), [10 * rate, 20 * rate])


def test_other_values_are_asked_for_in_new_rows(data):
    exposure = data.time * data.x
    ex = gw.glm("y ~ 1", data, "poisson", exposure=exposure)
    rate = data.y.sum() / exposure.sum()
    assert_allclose(ex.predict(data), rate * exposure)
    with pytest.raises(DataError, match="'exposure'.*Add them to the frame"):
        ex.predict(data[:2])
    assert_allclose(ex.predict(data[:2].assign(exposure=3)), 3 * rate)


# Dates

HOLDERS = {
    "datetime": lambda dates: dates,
    "zoned": lambda dates: dates.dt.tz_localize("Asia/Tokyo"),
    "text": lambda dates: dates.dt.strftime("%Y-%m-%d"),
    "date": lambda dates: dates.dt.date,
    "period": lambda dates: dates.dt.to_period("D"),
}


def days(dates):
    return (dates - pd.Timestamp("1970-01-01")).dt.days


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("day", lambda d: days(d.day)),
        ("np.log(day - start)", lambda d: np.log(days(d.day) - days(d.start))),
        ("I((day - start).dt.days)", lambda d: days(d.day) - days(d.start)),
        ("I(day.dt.month)", lambda d: d.day.dt.month),
        ("I(day > '2021-06-01')", lambda d: d.day > "2021-06-01"),
        ("I(day - pd.Timestamp('2021-06-01'))", lambda d: days(d.day) - 18779),
        ("(day %in% c('2021-02-07', '2021-01-01'))", lambda d: days(d.day).isin([18628, 18665])),
    ],
)
def test_dates_are_days_whatever_holds_them(data, holder, term, values):
    held = data.assign(day=HOLDERS[holder](data.day), start=HOLDERS[holder](data.start))
    ex = gw.glm(f"y ~ {term}", held)
    intercept, slope = least_squares(data, values(data))
    assert_allclose(estimates(ex), [intercept, slope], 1e-6)
    edited = values(data[:1].assign(day=pd.Timestamp("2021-08-15"))).iloc[0]
    local = ex.local(0, edits={"day": "2021-08-15"})
    assert local.prediction == pytest.approx(intercept + slope * edited)


def test_a_duration_is_days_on_either_side(data):
    lengths = days(data.day) - days(data.start)
    frame = data.assign(stay=data.day - data.start)
    assert_allclose(estimates(gw.glm("y ~ sqrt(stay)", frame)), least_squares(data, lengths**0.5))
    assert_allclose(estimates(gw.glm("stay ~ 1", frame)), lengths.mean())


@pytest.mark.parametrize("term", ["I(day > '2021-06-01')", "ifelse(day > '2021-06-01', 1, 0)"])
def test_a_missing_date_is_not_before_any_other(data, term):
    ex = gw.glm(f"y ~ {term}", data.assign(day=data.day.mask(data.index < 5)))
    assert_allclose(estimates(ex), least_squares(data[5:], data.day[5:] > "2021-06-01"))


# Levels


@pytest.mark.parametrize(
    ("term", "labels", "reference"),
    [
        ("factor(k)", ["1", "2", "10"], "1"),
        ("factor(k / 10)", ["0.1", "0.2", "1"], "0.1"),
        ("relevel(factor(k), ref = '10')", ["1", "2", "10"], "10"),
        ("factor(g, labels = c('old', 'new'))", ["old", "new"], "old"),
        ("(x > 5)", ["False", "True"], "False"),
        ("ifelse(x > 5, 'high', 'low')", ["high", "low"], "high"),
        ("cut(x * 1000, c(0, 12500, Inf))", ["(0,12500]", "(12500,Inf]"], "(0,12500]"),
        ("pd.cut(x, [0, 5, 20])", ["(0, 5]", "(5, 20]"], "(0, 5]"),
        ("relevel(factor(wave), '2020-09-01')", ["2020-03-01", "2020-09-01"], "2020-09-01"),
        ("months(wave)", ["March", "September"], "March"),
        ("cut(wave, 2)", ["[2020-03-01,2020-06-01)", "[2020-06-01,2020-09-02)"], None),
    ],
)
def test_levels_have_plain_labels_and_a_reference_row(data, term, labels, reference):
    table = gw.glm(f"y ~ {term}", data).coefficients()[1:]
    shown = table["name"]
    assert shown.tolist() == labels
    assert shown[table["note"] == "reference"].tolist() == [reference or labels[0]]


@pytest.mark.parametrize("term", ["factor(g, c('q', 'p'))", "factor(g, labels = c('a', 'b'))"])
def test_a_factor_takes_other_spellings_of_its_levels(data, term):
    ex = gw.glm(f"y ~ {term}", data.assign(g=data.g.mask(data.index < 8, data.g + " ")))
    means = data.groupby("g").y.mean()
    assert_allclose(ex.predict(pd.DataFrame({"g": ["P", " q"]})), means)


@pytest.mark.parametrize("dtype", [object, "category", "string", "Int64"])
def test_a_level_is_compared_with_text_whatever_holds_it(data, dtype):
    held = data.k.astype(str) if dtype is object else data.k
    ex = gw.glm("y ~ I(k == '2')", data.assign(k=held.astype(dtype).mask(data.index < 4)))
    assert_allclose(estimates(ex), least_squares(data[4:], data.k[4:] == 2))


# On screen


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ ns(day, 3) + cut(x, 3) * g + offset(log(time / 12))", "poisson"),
        ("cbind(y, k) ~ bs(x, 4) + months(wave) + I(day - start > 4)", "binomial"),
        ("log(y) ~ factor(k, labels = 'k') + poly(x, time, degree = 2) + factor(wave)", "gaussian"),
    ],
)
def test_every_page_draws_every_feature(data, formula, family):
    ex = gw.glm(formula, data, family)
    ui = gw.explore(ex)
    for page in ("Interpret", "Diagnose"):
        ui.show(page)
        for feature in ex.features:
            ui.manager.feature = feature
            assert ui.manager.selection.feature == feature
            errors = [panel.caption.error for panel in ui.screen.shown]
            assert not any(errors), errors
    ui.close()
