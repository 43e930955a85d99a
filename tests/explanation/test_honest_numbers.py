"""Numbers that would look plausible if they were wrong: in bins, sentences, curves and reports."""

import copy
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from notes import note
from numpy.testing import assert_allclose
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts.effect import effect_frame
from glmwidgets.charts.sentence import Shape, effect_sentence, row_sentence
from glmwidgets.models import GLMClassifier, GLMRegressor, TreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


def sentence(ex, feature, **traits):
    selection = gw.ModelManager(ex, feature=feature, **traits).selection
    return effect_sentence(selection, Shape.of(selection.explanation, feature))


@pytest.mark.parametrize("terms", ["age + I(age**2)", "np.log(age) + age", "bs(age, df=4)"])
def test_a_sentence_about_a_curve_gives_the_models_own_ratio(terms):
    X, eta, random = mixed()
    data = X.assign(y=response("binomial", eta + ((X.age - 40) / 20) ** 2, random))
    ex = gw.glm(f"y ~ {terms}", data, "binomial")
    pattern = r"curved. With age at (\d+) instead of (\d+), .* multiplied by ([\d.]+) "
    end, start, said = map(float, re.search(pattern, sentence(ex, "age")).groups())
    odds = np.exp(special.logit(ex.predict(pd.DataFrame({"age": [start, end]}))))
    assert said == pytest.approx(odds[1] / odds[0], rel=5e-3)


def test_a_sentence_counts_a_column_that_is_also_the_exposure(P):
    ex = gw.glm("count ~ exposure", P, "poisson", exposure="exposure")
    assert "multiplied by 6.00" in sentence(ex, "exposure")  # from a mean of 2 to one of 12


def test_the_first_class_has_a_sentence_on_odds():
    data = pd.DataFrame({"x": [0] * 4 + [1] * 6, "y": list("aabc" + "abbbcc")})
    text = sentence(gw.glm("y ~ x", data, "multinomial"), "x", target_class="a")
    assert "odds of y = a against b are multiplied by 0.167" in text


def test_a_flat_effect_does_not_rise_by_zero(S):
    ex = gw.explain(GLMRegressor(100, family="poisson"), S[["age"]], S.y)
    assert sentence(ex, "age") == "With age higher by 10, the model's prediction does not change."


@pytest.mark.parametrize("dtype", [int, float])
def test_a_flag_is_drawn_as_two_points(B, dtype):
    ex = gw.glm("y ~ x", B.astype({"x": dtype}), "binomial")
    layers = effect_frame(gw.ModelManager(ex).selection).layers
    assert_allclose(layers["levels"].y, [0.25, 0.75])
    assert len(layers["tangent"].x) == 0
    assert ex.counterfactual(0, 0.5)["value"].item() == 1


def test_a_narrow_step_of_a_tree_is_found_on_a_skewed_column():
    x = np.r_[np.arange(1000.0), 1e7]
    y = ((x >= 500) & (x < 502)) * 1.0
    ex = gw.explain(TreeRegressor(), pd.DataFrame({"x": x}), y)
    assert ex.effect("x")["prediction"].max() == 1
    assert ex.counterfactual(0, 0.9)["value"].item() == pytest.approx(499.5, abs=0.01)


def test_a_curve_passes_through_the_data_of_a_skewed_column():
    x = np.random.default_rng(0).lognormal(0, 2.5, 2000)
    ex = gw.glm("y ~ np.log(x) + I(np.log(x)**2)", pd.DataFrame({"x": x, "y": -(np.log(x) ** 2)}))
    assert ex.effect("x", int(x.argmax()))["prediction"].max() == pytest.approx(0, abs=0.05)
    assert ex.counterfactual(int(x.argmax()), -1)["value"].item() == pytest.approx(np.e)


def test_bins_are_per_unit_of_exposure(P):
    table = gw.glm("count ~ g", P, "poisson", exposure="exposure").binned("g")
    assert_allclose(table[["actual", "prediction"]], [[2, 2], [6, 6]])


def test_bins_of_the_prediction_sort_by_rate_and_hold_equal_exposure():
    data = pd.DataFrame({"x": range(6), "time": [9, 1, 1, 1, 1, 5], "n": [9, 2, 1, 3, 4, 30]})
    table = gw.glm("n ~ x", data, "poisson", exposure="time").binned(bins=2)
    assert table["rows"].tolist() == [1, 5]
    assert_allclose(table["actual"], [1, 40 / 9])


def test_a_rare_value_keeps_its_own_bin_in_a_long_table():
    x = np.arange(50_000) % 2 * 2
    x[7] = 1
    ex = gw.glm("y ~ x", pd.DataFrame({"x": x, "y": np.arange(len(x)) % 5}))
    assert ex.binned("x")["value"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("library", ["ours", "statsmodels"])
@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_an_empty_cell_has_no_interval_and_says_so(library):
    data = pd.DataFrame({"a": list("xxxxyy"), "b": list("ssttss"), "y": [2, 4, 3, 9, 8, 6.0]})
    formula = "y ~ a * b"
    ex = gw.glm(formula, data) if library == "ours" else gw.explain(smf.ols(formula, data).fit())
    selection = gw.ModelManager(ex, sample_id=4, edits={"b": "t"}).selection
    assert np.isnan(selection.local.interval).all()
    assert "not determined by the data" in row_sentence(selection)
    assert ex.effect("b", 4)["conf_low"].isna().tolist() == [False, True]
    assert ex.counterfactual(4, 7.5, features=["b"])["value"].isna().all()
    expected = smf.ols("y ~ a + b", data).fit().get_prediction(data[4:5]).conf_int()[0]
    assert (ex.local(4).note, ex.local(4).interval) == ("", pytest.approx(expected))


@pytest.mark.parametrize("formula", ["y ~ age + score", "y ~ 0 + age + score"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_vif_depends_only_on_the_columns(formula, cov_type):
    X, eta, random = mixed()
    data = X.assign(score=X.score + X.age / 10, y=eta + X.age * random.normal(size=len(X)))
    ex = gw.explain(smf.ols(formula, data).fit(cov_type=cov_type))
    assert_allclose(ex.vif()["vif"], 1 / (1 - data.age.corr(data.score) ** 2))
    expected = smf.ols(formula, data).fit().get_influence().cooks_distance[0]
    assert_allclose(ex.influence().sort_values("sample_id")["cooks_distance"], expected)


@pytest.mark.parametrize(
    ("family", "y", "weights", "phrase"),
    [
        ("binomial", [0.1, 0.5, 0.3, 0.8], None, "number of trials"),
        ("binomial", [0.1, 0.5, 0.3, 0.8], [10] * 4, None),
        ("binomial", [0, 1, 0, 1], [0.5, 1.5, 1, 1], "weights are not whole"),
        ("binomial", [0, 1, 0, 1], [2, 1, 3, 1], None),
        ("poisson", [0.5, 1.5, 2, 3], None, "takes it for a count"),
        ("poisson", [0.5, 1.5, 2, 3], [2, 2, 1, 1], None),
        ("quasipoisson", [0.5, 1.5, 2, 3], None, None),
    ],
)
def test_counts_that_are_not_whole_are_named(family, y, weights, phrase):
    data = pd.DataFrame({"x": range(4), "y": y})
    notes = gw.glm("y ~ x", data, family, weights=weights).notes
    assert [phrase in note for note in notes] == ([] if phrase is None else [True])


def test_copies_of_a_model_give_the_same_tables():
    X, eta, random = mixed()
    y = eta + random.normal(size=len(X))
    model = GLMRegressor().fit(X, y)
    pd.testing.assert_frame_equal(
        *(gw.explain(m, X, y).anova() for m in (model, copy.deepcopy(model)))
    )
    search = GridSearchCV(GLMRegressor(), {"scale": [None, "minmax"]}).fit(X, y)
    for each in (search, pickle.loads(pickle.dumps(search))):
        ex = gw.explain(each, X, y)
        assert ex.summary()["aic"] == pytest.approx(gw.explain(model, X, y).summary()["aic"])
        assert ex.coefficients()["p_value"].isna().all()


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_any_kind_of_gap_is_an_edit(gap):
    X = pd.DataFrame({"g": ["a", None, "b", None] * 2, "x": [1, 2, None, 4, None, 3, 3, 1]})
    model = GLMClassifier(0, 1).fit(X, [0, 1, 1, 0, 1, 1, 0, 0])
    found = gw.explain(model, X).local(0, edits={"g": gap, "x": gap}).prediction
    assert found == pytest.approx(model.predict_proba(X[1:2].assign(x=np.nan))[0, 1])


@pytest.mark.parametrize(
    "steps",
    [
        [make_column_transformer((TfidfVectorizer(), "remark")), Ridge()],
        [
            make_column_transformer(
                (TfidfVectorizer(binary=True, norm=None, use_idf=False), "remark")
            ),
            Ridge(),
        ],
        [OneHotEncoder(handle_unknown="ignore"), Ridge()],
        [OneHotEncoder(handle_unknown="ignore"), LinearRegression()],
    ],
)
def test_a_report_lists_no_free_text(steps, tmp_path):
    remarks = [f"caller{at} asked about {['fees', 'rates'][at % 2]}" for at in range(60)]
    X, y = pd.DataFrame({"remark": remarks}), np.arange(60) % 2 + np.arange(60) / 100
    ui = gw.explore(
        make_pipeline(*steps).fit(X[:50], y[:50]), X[:50], y[:50], test=(X[50:], y[50:])
    )
    ui.save(path := tmp_path / "report.html", samples=[])
    assert "caller" not in path.read_text()
    ui.save(path, samples=[7])
    assert set(re.findall(r"caller\d+", path.read_text())) == {"caller7"}


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ C(remark) * x", lambda d: d),
        ("y ~ remark + x", lambda d: d.astype({"remark": "category"})),
        ("y ~ remark + x", lambda d: d.assign(remark=d.remark.str[:8].where(d.x < 9, "none"))),
        ("y ~ remark + x", lambda d: d.assign(remark=d.remark.where(d.x >= 50, "none"))),
    ],
)
def test_no_note_or_small_column_gives_text_away(formula, change, tmp_path):
    remarks = [f"caller{at} rang twice" for at in range(60)]
    data = change(pd.DataFrame({"remark": remarks, "x": range(60), "y": np.arange(60) % 7}))
    gw.explore(gw.glm(formula, data[:50], test=data[50:])).save(tmp_path / "r.html", samples=[])
    assert "caller" not in (tmp_path / "r.html").read_text()


def test_an_empty_cell_leaves_centring_free_of_the_reference():
    X, eta, random = mixed()
    data = X.assign(y=eta + random.normal(size=len(X)))[(X.city != "Oslo") | X.member]
    fits = [gw.glm(f"y ~ {city} * member", data) for city in ("city", "C(city, Treatment('Oslo'))")]
    assert_allclose(*(ex.contributions(data) for ex in fits), atol=1e-9)
    row = fits[0].local(0, edits={"city": "Oslo", "member": False})
    assert row.baseline + row.table["effect"].sum() == pytest.approx(row.link)


def test_a_probabilitys_interval_ends_at_one(B):
    assert gw.glm("y ~ x", B, "binomial", "log").local(7).interval[1] == 1


def test_zero_counts_under_the_inverse_link_are_on_the_edge():
    data = pd.DataFrame({"g": list("aabbcc"), "y": [2, 3, 0, 0, 5, 4]})
    ex = gw.glm("y ~ g", data, "poisson", "inverse")
    assert "at the edge" in note(ex, "boundary")
    assert ex.coefficients()["std_error"].isna().all()


@pytest.mark.parametrize(
    ("terms", "shape"), [("I(age > 40)", "steps"), ("age + I(age > 40)", "curved")]
)
def test_only_a_flat_effect_comes_in_steps(terms, shape):
    X, eta, _ = mixed()
    assert shape in sentence(gw.glm(f"y ~ {terms}", X.assign(y=eta)), "age")
