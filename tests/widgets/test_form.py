"""The what-if form, Reach and the Index box, driven in the kernel."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import glmwidgets as gw
from glmwidgets.models import GBMRegressor, GLMClassifier, GLMRegressor
from glmwidgets.widgets.fields import read_number, write_number


def send(ui, kind, name, **more):
    ui.whatif._receive(None, {"type": kind, "key": repr(name), **more}, [])


def offers(ui):
    form = ui.whatif.form
    pairs = zip(form.fields, form.cells, strict=True)
    return {field["name"]: cell["offer"] for field, cell in pairs if cell["offer"]}


def errors(ui):
    return [panel.caption.error for panel in ui.screen.panels if panel.caption.error]


@pytest.mark.parametrize("model", [GBMRegressor(), GLMRegressor()], ids=["trees", "line"])
@pytest.mark.parametrize("change", [-15, 10])
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
def test_a_suggestion_reaches_the_target_as_it_is_shown(model, change):
    X = gw.load("Diabetes").drop(columns="sex")
    y = X.pop("progression")
    ui = gw.explore(model, X, y)
    target = round(ui.manager.local.prediction + change)
    ui.whatif.target.value = str(target)
    assert offers(ui)
    for name, text in offers(ui).items():
        assert len(text) <= 7
        ui.manager.edits = {}
        send(ui, "typed", name, text=text)
        assert np.sign(change) * (ui.manager.local.prediction - target) > -1e-6


def test_suggestions_are_used_once_and_do_not_come_back(S):
    ui = gw.explore(GLMRegressor(), S[["age"]], S.y)
    ui.whatif.target.value = "70"
    assert offers(ui) == {"age": "30"}
    send(ui, "offer", "age")
    send(ui, "offer", "age")
    assert (list(ui.manager.edits), errors(ui)) == (["age"], [])
    ui.whatif.reset.click()
    assert (offers(ui), ui.whatif.target.value) == ({}, "")
    ui.whatif.target.value = "70"
    ui.whatif.target.value = "70%"
    assert offers(ui) == {}
    assert "The target must be a number" in errors(ui)[0]


def test_reach_follows_the_search_box_and_takes_a_percentage():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(400, 22))).add_prefix("x")
    ui = gw.explore(GLMClassifier(), X, X.x0 + random.logistic(size=400) / 2 > 0)
    ui.whatif.search.value = "x21"
    ui.whatif.target.value = "95%"
    assert ui.whatif.caption.subtitle == "No single change to the 1 column shown reaches 95%"
    ui.whatif.search.value = ""
    send(ui, "typed", "x0", text=offers(ui)["x0"])
    assert ui.manager.local.prediction == pytest.approx(0.95, abs=1e-3)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2107536.25, "2,107,536"),
        (-123456789.0, "-123,456,789"),
        (2024, "2024"),
        (-0.01234567, "-0.0123457"),
        (1.5e-9, "1.5e-9"),
        (0.0, "0"),
    ],
)
def test_a_number_in_a_box_is_whole_and_can_be_read_back(value, text):
    assert write_number(value, 6) == text
    assert read_number(text, "x") == pytest.approx(value, 1e-5)
    assert read_number(write_number(value), "x") == value


@pytest.mark.parametrize("foreign", [False, True])
def test_errors_speak_of_what_is_on_the_screen(S, foreign):
    model = LinearRegression() if foreign else gw.glm("y ~ age", S)
    ui = gw.explore(model, S[["age"]], S.y)
    send(ui, "typed", "age", text="")
    assert errors(ui) == ["This model needs a value for 'age', so its box cannot be left empty."]
    ui.row.sample_id.value = 9
    assert errors(ui) == ["There is no row 9. Rows run from 0 to 3."]
    ui.row.label.value = ""
    assert (errors(ui), ui.row.label.value) == ([], "0")


def test_an_interrupted_redraw_says_so_and_is_not_started_again(S, monkeypatch):
    ui, calls = gw.explore(GLMRegressor(), S[["age"]], S.y), []

    def interrupted(selection):
        calls.append(selection)
        raise KeyboardInterrupt

    monkeypatch.setattr(ui.effect, "states", interrupted)
    ui.row.sample_id.value = 1
    assert errors(ui) == ["Stopped before it was done. Use any control to go on."]
    assert len(calls) == 1
    with pytest.raises(KeyboardInterrupt):
        ui.manager.sample_id = 2


DAYS = pd.date_range("2024-03-03", periods=4)


@pytest.mark.parametrize("index", [DAYS, DAYS.tz_localize("Europe/Oslo"), pd.Index(DAYS.date)])
def test_index_finds_a_date(S, index):
    ui = gw.explore(GLMRegressor(), S[["age"]].set_axis(index), S.y.to_numpy())
    ui.row.label.value = "2024-03-05"
    assert (ui.manager.sample_id, ui.row.label.value) == (2, "2024-03-05")
    ui.row.label.value = "soon"
    assert errors(ui) == ["No row has the index label 'soon'. Labels look like 2024-03-03."]


def test_index_says_when_rows_share_a_label(S):
    ui = gw.explore(GLMRegressor(), S[["age"]].set_axis(list("abcb")), S.y.to_numpy())
    ui.row.label.value = "b"
    assert ui.manager.sample_id == 1
    assert "2 rows have the index label" in ui.notes.about.value
    assert "into Row: 3" in ui.notes.about.value
    ui.row.label.value = "c"
    assert "rows have" not in ui.notes.about.value
