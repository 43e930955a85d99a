"""The Tune page's terms, suggestions and history, driven in the kernel."""

import json

import numpy as np
import pandas as pd
import pytest
from workbench import ask, finish_work, row_of, send

import glmwidgets as gw
from glmwidgets.charts.inside import model_frame
from glmwidgets.explanation.profiles import Profiler, course_of
from glmwidgets.models import GAMRegressor, GLMClassifier, GLMRegressor
from glmwidgets.widgets.tune import work
from glmwidgets.widgets.tune.terms import TermsPanel

ROWS = 300
_random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": _random.integers(20, 40, ROWS),
        "city": _random.choice(np.array(["Bern", "Lima", "Oslo", None]), ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(_random.integers(0, 300, ROWS), "D"),
    }
)
Y = ((X.age - 30) ** 2 / 20 + (X.city == "Oslo") + _random.normal(0, 0.3, ROWS)).rename("y")


class Bench:
    def __init__(self, model, X=X, y=Y):
        self.ui = gw.explore(model, X, y).show("Tune")
        panels = self.ui.screen.panels
        at = next(at for at, panel in enumerate(panels) if isinstance(panel, TermsPanel))
        self.terms, self.suggestions, self.history, self.draft = panels[at : at + 4]
        self.tuner = self.draft.tuner

    def ask(self, term, /, **request):
        ask(self.terms, term, **request)

    def forms(self, term):
        return set(row_of(self.terms, term)["forms"])

    @property
    def editor(self):
        return self.terms.list.shown["editor"]

    @property
    def steps(self):
        return [row["change"] for row in self.history.list.shown["rows"]]


@pytest.fixture
def bench():
    opened = []

    def open_one(*arguments):
        opened.append(Bench(*arguments))
        return opened[-1]

    yield open_one
    for each in opened:
        assert [panel.caption.error for panel in each.ui.screen.shown if panel.caption.error] == []
        json.dumps(each.terms.list.shown, allow_nan=False)
        each.ui.close()


def test_the_residuals_pull_a_line_to_each_values_mean():
    explanation = gw.explain(GLMRegressor(), X[["age"]], Y)
    course = course_of(explanation.feature("age"))
    [profile] = Profiler(explanation).profiles([course], [np.zeros(0)])
    slope = np.polyfit(X.age, Y, 1)[0]
    np.testing.assert_allclose(profile.effect, slope * (profile.x - X.age.mean()), atol=1e-9)
    np.testing.assert_allclose(profile.wanted, Y.groupby(X.age).mean() - Y.mean(), atol=1e-9)


def test_with_exposure_they_pull_to_each_values_rate():
    rows = pd.DataFrame({"x": [0, 0, 1, 1, 2, 2], "time": [1, 3, 2, 2, 1, 4.0]})
    explanation = gw.explain(
        GLMRegressor(family="poisson", exposure="time"), rows, [1, 3, 9, 7, 4, 6]
    )
    [profile] = Profiler(explanation).profiles([course_of(explanation.feature("x"))], [np.zeros(0)])
    np.testing.assert_allclose(np.exp(profile.wanted + explanation.baseline()), [1, 4, 2])


def test_a_suggestion_is_applied_once_scored_and_undone(bench):
    page = bench(GLMRegressor())
    assert page.suggestions.list.shown["waiting"]
    finish_work(page.ui)
    assert page.suggestions.list.shown["rows"][0]["change"] == "A curve in age"
    for _ in range(2):  # a double click
        send(page.suggestions.list, change="A curve in age")
    assert page.steps == ["The original", "A curve in age"]
    assert row_of(page.terms, "age")["form"] == "curve"
    finish_work(page.ui)
    scores = [float(row["score"]) for row in page.history.list.shown["rows"]]
    assert scores == pytest.approx(page.tuner.history()["score"].tolist(), abs=5e-4)
    page.history.undo.click()
    assert row_of(page.terms, "age")["form"] == "line"
    assert page.history.undo.disabled


def test_improve_can_be_stopped_and_ends_by_itself(bench, monkeypatch):
    monkeypatch.setattr(work, "_STEP_SECONDS", -1)
    page = bench(GLMRegressor())
    page.suggestions.improve.click()
    send(page.suggestions.caption, type="more")
    assert page.suggestions.improve.description == "Stop"
    page.suggestions.improve.click()
    finish_work(page.ui)
    assert page.steps == ["The original"]
    page.suggestions.improve.click()
    finish_work(page.ui)
    assert page.steps == ["The original", "A curve in age"]
    assert page.suggestions.caption.subtitle.startswith("Took 1 step")


def test_edges_are_dragged_or_typed(bench):
    page = bench(GLMRegressor())
    page.ask("age", type="open")
    page.ask("age", type="edges", edges=[35.0, 25.0])
    assert [stop["label"] for stop in page.editor["stops"] if stop["edge"]] == ["25", "35"]
    page.ask("day", type="typed edges", text="2024-03-01, soon")
    assert "'soon' is no edge for 'day'" in page.terms.caption.error
    page.ask("day", type="typed edges", text="2024-03-01")
    assert page.tuner.model.transforms == {"age": [25, 35], "day": [pd.Timestamp("2024-03-01")]}


def test_ticked_levels_share_a_coefficient_and_the_code_says_so(bench):
    page = bench(GLMRegressor(), X[["city"]])
    page.ask("city", type="open")
    page.ask("city", type="group", levels=[0, 3], name="")
    assert [group for *_, group in page.editor["levels"]] == [
        "Bern + missing",
        "",
        "",
        "Bern + missing",
    ]
    exec(page.tuner.code(), scope := {"X": X[["city"]], "y": Y})
    expected = Y.groupby(X.city.fillna("Bern")).transform("mean")
    np.testing.assert_allclose(scope["model"].predict(X[["city"]]), expected)
    page.ask("city", type="ungroup", levels=[0, 3], name="")
    assert page.tuner.model.transforms is None


def test_edited_bands_that_the_target_chose_get_no_p_values(bench):
    page = bench(GLMRegressor(), X[["age"]])
    page.ask("age", type="form", form="bands")
    page.ask("age", type="edges", edges=[25, 35])
    assert page.tuner.explanation().coefficients()["p_value"][1:].isna().all()
    assert "too high" in page.history.list.shown["message"]


def test_what_would_fail_is_not_offered(bench):
    assert "curve" not in bench(GLMRegressor(0.01)).forms("age")
    assert "rising" not in bench(GLMClassifier(), X, np.arange(ROWS) % 3).forms("age")
    page = bench(GLMRegressor())
    assert {"curve", "rising"} <= page.forms("age")
    page.ask("age", type="pair", partner=row_of(page.terms, "city")["key"])
    assert "rising" not in page.forms("age")
    page.ask("age", type="form", form="curve")
    page.draft.more.click()
    assert page.draft.share.disabled
    assert "huber" not in page.draft.family.options


def test_a_gams_curve_and_pair_have_a_way_back(bench):
    model = GAMRegressor(monotone={"day": 1}, interactions=[("age", "city")])
    page = bench(model)
    for term, form in [("day", "line"), ("age × city", "left out")]:
        page.ask(term, type="form", form=form)
    assert page.tuner.model.interactions_ == []
    for term, form in [("day", "rising"), ("age × city", "pair")]:
        page.ask(term, type="form", form=form)
    assert page.tuner.changes().empty


def test_a_gams_knots_are_never_bars():
    explanation = gw.explain(GAMRegressor(interactions=[("age", "city")]), X, Y)
    manager = gw.ModelManager({"GAM": explanation}, feature="age")
    labels = {bar.label for bar in model_frame(manager.selection).bars}
    assert labels == {"age", "city", "day", "age:city"}
    manager.feature = "city"
    labels = {bar.label for bar in model_frame(manager.selection).bars}
    assert labels == {"Bern", "Lima", "Oslo", "missing"}


def test_many_terms_are_searched_and_a_changed_one_stays_listed(bench):
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(ROWS, 60))).add_prefix("x")
    page = bench(GLMRegressor(), wide)
    assert page.terms.list.shown["note"] == "20 more terms: search by name"
    hidden = min(set(wide) - {row["name"] for row in page.terms.list.shown["rows"]})
    page.terms.search.value = hidden
    page.ask(hidden, type="form", form="left out")
    page.terms.search.value = ""
    assert row_of(page.terms, hidden)["was"] == "was line"
