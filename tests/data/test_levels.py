"""Text as people type it: spellings, names of single rows, and numbers among words."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from notes import note
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import glmwidgets as gw
from glmwidgets.data import survey
from glmwidgets.errors import DataError, UnseenLevelWarning
from glmwidgets.explanation.rows import labelled
from glmwidgets.models import GLMRegressor, TreeRegressor
from glmwidgets.tuning import Tuner

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
random = np.random.default_rng(1)
CITIES = pd.Series(["Lyon", "Malmö", "7"] * 40)
y = pd.Series(random.normal(size=120) + np.arange(120) % 3, name="y")
MEANS = y.groupby(CITIES).mean()
X = pd.DataFrame({"city": CITIES, "z": random.normal(size=120)})
NAMES = [f"Person no. {at}" for at in range(120)]
MODELS = pytest.mark.parametrize("kind", [GLMRegressor, TreeRegressor])


@MODELS
def test_another_spelling_is_predicted_as_the_level(kind):
    model = kind().fit(X[["city"]], y)
    new = pd.DataFrame({"city": ["LYON\u00a0", "malmo\u0308", 7, 7.0, "7.0"]})
    assert_allclose(model.predict(new), MEANS[["Lyon", "Malmö", "7", "7", "7"]])


def test_spaces_and_unicode_forms_are_one_level_in_a_fit():
    typed = CITIES.where(X.index % 2 == 0, " " + CITIES.str.normalize("NFD"))
    clean = gw.explain(GLMRegressor(), X, y)
    for rows in (X.assign(city=typed), X.assign(city=typed.astype("category"))):
        ex = gw.explain(GLMRegressor(), rows, y)
        assert_allclose(ex.predict(rows), clean.predict(X))
        assert set(ex.coefficients().name) == set(clean.coefficients().name)
        assert sorted(ex.binned("city").rows) == [40, 40, 40]
        assert ex.counterfactual(1, 5).set_index("feature").current["city"] == "Malmö"
        assert ex.notes == []


def test_another_librarys_model_keeps_spellings_apart():
    rows = X[["city"]].assign(city=CITIES.where(X.index % 2 == 0, CITIES + " "))
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit(rows, y)
    effect = gw.explain(model, rows, y).effect("city").set_index("value").prediction
    assert effect.to_dict() == pytest.approx(y.groupby(rows.city).mean().to_dict())


@pytest.mark.filterwarnings("ignore:Column 'city' has levels that differ")
def test_a_value_that_matches_two_levels_is_neither():
    rows = pd.DataFrame({"city": ["ab", "Ab", "cd"] * 40})
    model = GLMRegressor().fit(rows, y)
    with pytest.warns(UnseenLevelWarning, match="'city' is 'AB', 'ef' in 2 rows") as caught:
        found = model.predict(pd.DataFrame({"city": ["AB", "ef", " Ab"]}))
    assert len(caught) == 1
    assert_allclose(found, [y.mean(), y.mean(), y[1::3].mean()])


@pytest.mark.parametrize(("types", "nearest"), [({}, True), ({"rooms": "categorical"}, False)])
def test_an_unseen_number_takes_the_nearest_level_if_experiment_made_the_levels(types, nearest):
    experiment = gw.Experiment()
    experiment.data_loader(pd.DataFrame({"rooms": X.index % 3, "y": y}), silent=True)
    experiment.data_summary(feature_type=types, silent=True)
    experiment.data_prepare(test_ratio=0, silent=True)
    experiment.model_train(GLMRegressor(), "m")
    model, new = experiment.get_model("m"), pd.DataFrame({"rooms": [9, -1, 1.2]})
    if nearest:
        assert_allclose(model.predict(new), [y[at::3].mean() for at in (2, 0, 1)])
    else:
        with pytest.warns(UnseenLevelWarning):
            assert_allclose(model.predict(new), y.mean())


@MODELS
def test_a_column_of_names_is_set_aside(kind):
    ex = gw.explain(kind(), X.assign(who=NAMES), y)
    assert_allclose(ex.predict(X), kind().fit(X, y).predict(X))
    assert "'who'" in note(ex, "set_aside")
    assert Tuner(ex).features == ["city", "z"]
    assert labelled(ex.train, "person no. 11", "who").positions == [11]
    assert labelled(ex.train, "no. 119", "who").positions == [119]


@pytest.mark.parametrize(("alone", "aside"), [(60, []), (62, ["who"])])
def test_names_are_set_aside_once_most_rows_have_their_own(alone, aside):
    who = NAMES[:alone] + ["nobody"] * (120 - alone)
    assert GLMRegressor(0, 1).fit(X.assign(who=who), y).set_aside_ == aside


def test_what_the_user_declares_is_never_set_aside():
    rows = X.assign(who=NAMES)
    assert "who" in GLMRegressor(0, 1, categorical=["who"]).fit(rows, y).features_
    assert "who" in GLMRegressor(transforms={"who": "target"}).fit(rows, y).features_
    assert "who" in GLMRegressor(0, 1).fit(rows.astype({"who": "category"}), y).features_
    with pytest.raises(DataError, match="nothing to fit on but 'who'"):
        GLMRegressor().fit(rows[["who"]], y)


def test_weights_are_still_found_beside_names():
    model = GLMRegressor().fit(X.assign(who=NAMES, w=1 + X.index % 2), y, sample_weight="w")
    assert model.weights_column_ == "w"


def test_a_level_that_is_alone_only_in_the_sample_is_kept(monkeypatch):
    monkeypatch.setattr(survey, "MOST_SAMPLED", 30)
    frame = dd.from_pandas(X.assign(pair=NAMES[:60] * 2, who=NAMES, y=y), npartitions=2)
    assert GLMRegressor(0, 1).fit(frame[["z", "pair", "who"]], frame.y).set_aside_ == ["who"]


def test_four_numbers_among_text_are_levels_and_five_are_named():
    counts = pd.Series(["0", "1", "2", "3", "4+", "?"]).repeat(20).to_numpy()
    assert gw.explain(GLMRegressor(), X.assign(kids=counts), y).notes == []
    with pytest.raises(DataError, match=r"'kids' holds numbers as text, such as '\?'"):
        GLMRegressor().fit(X.assign(kids=np.where(counts == "4+", "4", counts)), y)


def test_many_notes_of_one_kind_become_one():
    ex = gw.explain(GLMRegressor(), X.assign(a="same", b="same", c="same"), y)
    [merged] = ex.notes
    assert merged.terms == ("a", "b", "c")
    assert "'b', 'c'" in merged


def test_later_changes_to_the_frame_reach_nothing():
    rows, target = X.copy(), y.copy()
    ex = gw.explain(GLMRegressor(), rows, target)
    rows.loc[:50, "z"], target.iloc[:50] = 0.0, 0.0
    expected = gw.explain(GLMRegressor(), X, y)
    assert_allclose(ex.coefficients().std_error, expected.coefficients().std_error)
    assert_allclose(ex.residuals(), expected.residuals())


@pytest.mark.parametrize("term", ['ifelse(city == "Lyon", 1, 0)', 'city + I(city == "Lyon"):z'])
def test_a_comparison_in_a_formula_matches_spellings(term):
    typed = X.assign(city=CITIES.where(X.index % 2 == 0, CITIES + " "), y=y)
    expected = gw.glm(f"y ~ {term}", X.assign(y=y)).predict(X)
    assert_allclose(
        gw.glm(f"y ~ {term}", typed).predict(X.assign(city=CITIES.str.upper())), expected
    )


def test_a_comparison_in_a_formula_reads_a_number_held_as_text():
    ex = gw.glm("y ~ I(k == 1)", pd.DataFrame({"k": X.index % 3, "y": y}))
    assert_allclose(ex.predict(pd.DataFrame({"k": ["1"]})), y[1::3].mean())


@pytest.mark.parametrize(
    "write",
    [
        "${:,.2f}".format,
        "{:.2f}%".format,
        "{:.2f} kg".format,
        lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")),
    ],
)
def test_the_advice_for_numbers_as_text_gives_the_numbers(write):
    amounts = (1000 * X.z).round(2)
    column = amounts.map(write)
    with pytest.raises(DataError, match="'amount' holds numbers") as error:
        GLMRegressor().fit(X.assign(amount=column), y)
    code = re.search(r"with (pd.to_numeric\(.*\))(, or read|\. If)", str(error.value))[1]
    assert_allclose(eval(code, {"pd": pd, "column": column}), amounts)


def test_a_draft_keeps_the_names():
    tuner = Tuner(gw.explain(GLMRegressor(), X.assign(who=NAMES), y))
    tuner.change(exclude=["city"])
    assert tuner.explanation().set_aside == ["who"]
