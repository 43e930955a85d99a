"""Under separation, what is shown is the fit of the other rows, and never where the solver stopped."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from notes import note
from numpy.testing import assert_allclose
from partitioned import assert_same_explanation, both
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts.effect import effect_frame
from glmwidgets.charts.model import coefficient_frame, importance_frame
from glmwidgets.charts.sentence import Shape, effect_sentence, row_sentence
from glmwidgets.errors import UnavailableError
from glmwidgets.models import GLMClassifier, GLMRegressor


def table(family, case):
    """A table with its target, and which of its rows are not separated."""
    X, eta, random = mixed(500)
    data = X.assign(y=response(family, eta, random), flag=0)
    separated = {
        "a rare level": data.index < 3,
        "the reference level": data.index < 3,
        "a flag": data.index < 3,
        "a cell": (data.city == "Quito") & data.member,
        "the reference cell": (data.city == "Lyon") & ~data.member,
    }[case]
    data.loc[separated, "y"] = 0
    if case == "a flag":
        data.loc[separated, "flag"] = 1
    elif "level" in case:
        data.loc[separated, "city"] = "Rome" if case == "a rare level" else "Accra"
    return data, ~np.asarray(separated)


CASES = ["a rare level", "the reference level", "a flag", "a cell", "the reference cell"]


def formula(case):
    more = {"a flag": " + flag"}.get(case, " + city:member" if "cell" in case else "")
    return f"y ~ score + age + city + member{more}"


def by_term(frame, column):
    return frame.set_index("term")[column].sort_index()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("library", ["ours", "statsmodels"])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_the_other_rows_are_explained_as_by_a_fit_of_them_alone(library, family, case):
    data, others = table(family, case)
    expected = gw.glm(formula(case), data[others], family)
    if library == "ours":
        ex = gw.glm(formula(case), data, family)
    else:
        kind = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
        ex = gw.explain(smf.glm(formula(case), data, family=kind).fit())
    assert f"{(~others).sum()} such rows" in " ".join(ex.notes)
    assert_allclose(*(by_term(e.importance(), "importance") for e in (ex, expected)), atol=1e-6)
    assert ex.baseline() == pytest.approx(expected.baseline(), abs=1e-6)
    ours, theirs = (e.contributions(data[others]) for e in (ex, expected))
    assert_allclose(ours[theirs.columns], theirs, atol=1e-6)
    assert_allclose(*(by_term(e.vif(), "vif")[["age", "score"]] for e in (ex, expected)), 1e-5)
    ours, theirs = (e.influence().sort_values("sample_id") for e in (ex, expected))
    assert_allclose(
        ours["cooks_distance"][others[ours["sample_id"]]], theirs["cooks_distance"], 1e-4
    )
    assert not ours["leverage"][~others[ours["sample_id"]]].any()

    row = ex.local(int(others.argmin()))
    assert (row.note, row.table["note"].iloc[-1]) == ("no finite estimate",) * 2
    assert np.isnan(row.interval).all()
    assert row.baseline + row.table["effect"].sum() == pytest.approx(row.link)
    usual = ex.local(int(others.argmax()))
    assert (usual.note, list(usual.table)) == ("", ["term", "value", "effect"])
    assert_allclose(usual.interval, expected.local(0).interval, 1e-5)


@pytest.mark.parametrize("method", ["t", "permutation"])
def test_the_other_importances_leave_out_separated_rows(method):
    data, others = table("binomial", "a rare level")
    fits = (gw.glm(formula("a level"), rows, "binomial") for rows in (data, data[others]))
    assert_allclose(*(by_term(ex.importance(method=method), "importance") for ex in fits), 1e-6)


@pytest.mark.parametrize("library", ["ours", "statsmodels"])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_separated_reference_gives_way_to_the_commonest_level(library):
    data = pd.DataFrame({"g": list("aabbbbcccccccc"), "y": [1, 1, 1, 0, 0, 0, *[1, 0] * 4]})
    if library == "ours":
        ex = gw.explain(GLMClassifier(), data[["g"]], data.y)
    else:
        ex = gw.explain(smf.glm("y ~ g", data, family=sm.families.Binomial()).fit())
    found = ex.coefficients().set_index("name")
    assert found["note"].tolist() == ["", "separated", "", "reference"]
    assert np.isnan(found["estimate"]["a"])
    assert_allclose(found.loc["b", ["ratio", "std_error"]].astype(float), [1 / 3, np.sqrt(11 / 6)])


def test_a_reference_that_the_user_named_stays():
    data, _ = table("binomial", "the reference level")
    ex = gw.explain(GLMClassifier(reference={"city": "Accra"}), data[["city"]], data.y)
    assert ex.coefficients().query("note == 'reference'")["name"].tolist() == ["Accra"]


def test_an_unseen_level_gets_the_average_of_the_other_rows():
    data, others = table("poisson", "a rare level")
    new, columns = data[:5].assign(city="Kyiv"), ["score", "city"]
    fits = (GLMRegressor(family="poisson").fit(d[columns], d.y) for d in (data, data[others]))
    with pytest.warns(UserWarning, match="'Kyiv'"):
        assert_allclose(*(model.predict(new) for model in fits))


def test_nothing_offers_or_draws_a_separated_level():
    data, _ = table("binomial", "a rare level")
    ex = gw.glm(formula("a level"), data, "binomial")
    assert ex.counterfactual(9, 1e-4, features=["city"])["value"].isna().all()
    assert ex.effect("city", 9).set_index("value")["effect"].isna().tolist()[-1]

    manager = gw.ModelManager(ex, sample_id=9, top_k=20)
    last = coefficient_frame(manager.selection).bars[-1]
    assert (last.label, last.side, last.value) == ("city = Rome", "no finite estimate", 0)
    manager.feature = "city"
    assert effect_frame(manager.selection, on_link=True).y.low > -5
    manager.sample_id = 0
    assert "no finite estimate" in effect_sentence(manager.selection, Shape.of(ex, "city"))
    assert "no finite estimate" in row_sentence(manager.selection)


def test_an_extreme_prediction_is_not_separation():
    data, _ = table("binomial", "a flag")
    data.loc[0, ["score", "y"]] = (
        1e6 * np.sign(gw.glm("y ~ score", data).coefficients().estimate[1]),
        1,
    )
    ex = gw.glm("y ~ score", data, "binomial")
    expected = gw.glm("y ~ score", data[1:], "binomial").coefficients()
    assert ex.notes == []
    assert_allclose(*(each[["estimate", "std_error"]] for each in (ex.coefficients(), expected)))


@pytest.mark.parametrize("classes", [2, 3])
def test_where_every_row_is_separated_it_says_so(classes, tmp_path):
    data = gw.load("Wine")
    y = data.pop("cultivar").cat.codes.clip(upper=classes - 1)
    ex = gw.explain(GLMClassifier(), data, y)
    assert "Every row is separated" in note(ex, "separation")
    assert ex.importance()["importance"].isna().all()
    assert ex.accuracy()["ACC"].item() == 1
    assert not ex.local(0).finite.any()
    with pytest.raises(UnavailableError):
        ex.vif()
    ui = gw.explore(ex)
    assert [panel.caption.error for panel in ui.screen.panels if panel.caption.error] == []
    assert importance_frame(ui.manager.selection).subtitle == "Every row is separated"
    ui.save(tmp_path / "report.html")

    # Between the classes, the prediction depends neither on the rows' order nor on the units.
    between = data.rolling(2).mean()[1:]
    other = GLMClassifier(scale=None).fit(data[::-1] * 7, y[::-1])
    assert_allclose(other.predict_proba(between * 7)[:, -1], ex.predict(between), atol=1e-6)


def test_a_class_that_a_level_lacks_leaves_the_other_classes_their_odds():
    counts = {"a": [4, 2, 6], "b": [3, 9, 0]}
    rows = [(g, k) for g, own in counts.items() for k, n in enumerate(own) for _ in range(n)]
    ex = gw.glm("y ~ g", pd.DataFrame(rows, columns=["g", "y"]), "multinomial")
    found = ex.coefficients().query("name == 'b'")
    assert found["note"].tolist() == ["", "separated"]
    assert_allclose(
        found[["ratio", "std_error"]].iloc[0], [6, np.sqrt(1 / 4 + 1 / 2 + 1 / 3 + 1 / 9)]
    )
    row = ex.for_class(1).local(len(rows) - 1)
    assert (row.prediction, row.note) == (pytest.approx(0.75), "")
    assert np.isfinite(row.interval).all()


@pytest.mark.parametrize("case", ["a rare level", "the reference level", "a flag"])
def test_partitions_and_pickles_give_the_same(case):
    data, _ = table("binomial", case)
    columns = ["score", "city", "flag"] if case == "a flag" else ["score", "city"]
    ours, theirs = both(GLMClassifier(), data, columns)
    assert_same_explanation(ours, theirs)
    model = pickle.loads(pickle.dumps(GLMClassifier().fit(data[columns], data.y)))
    pd.testing.assert_frame_equal(
        gw.explain(model, data[columns], data.y).importance(), theirs.importance()
    )


def test_taiwan_credit(downloads):
    X = gw.load("TaiwanCredit")
    y, others = X.pop("FlagDefault"), X.EDUCATION != 0
    ex, expected = (gw.explain(GLMClassifier(), *rows) for rows in [(X, y), (X[others], y[others])])
    assert_allclose(*(by_term(e.importance(), "importance") for e in (ex, expected)), atol=1e-9)
    bars = coefficient_frame(gw.ModelManager(ex).selection).bars
    assert len(bars) == 10
    assert all(bar.value and bar.interval for bar in bars)


@pytest.mark.parametrize("seed", range(6))
def test_the_tail_of_a_spline_can_separate(seed):
    """The last piece is tiny for a row just past its knot, so the direction that separates is huge."""
    random = np.random.default_rng(seed)
    x = np.r_[np.linspace(0, 0.79, 200), 0.803, np.linspace(0.82, 1, 10)]
    y = np.where(x > 0.8, 1, random.integers(0, 2, len(x)))
    order = random.permutation(len(x))
    ex = gw.explain(
        GLMClassifier(transforms={"x": "spline"}), pd.DataFrame({"x": x[order]}), y[order]
    )
    assert "11 such rows" in note(ex, "separation")
    assert abs(ex.baseline()) < 1


def test_separated_rows_do_not_hide_overdispersion():
    data = pd.DataFrame({"g": list("ab" * 20 + "c" * 60), "y": [1, 2, 7, 8] * 10 + [0] * 60})
    notes = [note(gw.glm("y ~ g", rows, "poisson"), "overdispersion") for rows in (data, data[:40])]
    assert notes[0] == notes[1]
    assert notes[0].startswith("Overdispersion")


def test_vif_of_nearly_dependent_columns_beside_a_separated_one():
    data, others = table("binomial", "a flag")
    data["close"] = data.score + 1e-3 * np.sin(data.index)
    fits = (gw.glm("y ~ flag + score + close", rows, "binomial") for rows in (data, data[others]))
    assert_allclose(*(ex.vif()["vif"] for ex in fits), 1e-5)
