"""The Tune page, driven in the kernel."""

from html import unescape

import ipywidgets
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures
from tables import mixed, response
from workbench import ask

import glmwidgets as gw
from glmwidgets.models import DRFRegressor, GLMClassifier, GLMRegressor, TreeRegressor
from glmwidgets.tuning import paths
from glmwidgets.widgets.tune import work
from glmwidgets.widgets.tune.controls import TunePanel

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


class Page:
    def __init__(self, model, family="poisson", **traits):
        self.X, eta, random = mixed(150)
        self.y = response(family, eta, random)
        self.ui = gw.explore({"first": model}, self.X, self.y, **traits).show("Tune")
        panels = self.ui.screen.panels
        at = next(at for at, panel in enumerate(panels) if isinstance(panel, TunePanel))
        self.terms, self.suggestions, self.history = panels[at - 3 : at]
        self.panel, self.inside, self.path, self.validation, _, self.search = panels[at : at + 6]
        if not self.panel.draft_state(self.ui.manager.selection).shows_settings:
            self.panel.more.click()

    def set_form(self, name, form):
        ask(self.terms, name, type="form", form=form)

    def step(self, panel):
        self.ui.screen.carry_on(panel, panel.work)

    def finish(self, panel):
        while panel.caption.progress < 1:
            panel.work()
            self.ui.screen.draw()

    def frame(self, card):
        return card.frame(self.ui.manager.selection)

    def keep(self, name):
        self.panel.name.value = name
        self.panel.keep.click()

    @property
    def code(self):
        return unescape(self.panel.code.value.removeprefix("<pre>").removesuffix("</pre>"))

    @property
    def errors(self):
        return [panel.caption.error for panel in self.ui.screen.shown if panel.caption.error]


@pytest.fixture
def open_page():
    pages = []

    def open_one(*arguments, **keywords):
        pages.append(Page(*arguments, **keywords))
        return pages[-1]

    yield open_one
    for page in pages:
        errors = page.errors
        page.ui.close()
        assert errors == []


@pytest.fixture
def one_fit_a_step(monkeypatch):
    monkeypatch.setattr(work, "_STEP_SECONDS", -1)


def interrupt(*arguments):
    raise KeyboardInterrupt


def test_the_code_on_show_is_always_the_drafts(open_page):
    page = open_page(GLMRegressor())
    page.set_form("age", "spline")
    page.keep("curved")
    assert "GLMRegressor(transforms={'age': 'spline'})" in page.code
    page.panel.family.value = "poisson"
    assert page.code == ""
    page.keep("counts\nimport os")
    exec(page.code, scope := {"X": page.X, "y": page.y})
    assert scope["model"].family == "poisson"
    assert "os" not in scope
    page.ui.manager.remove("counts\nimport os")
    assert page.code == ""


def test_a_change_during_a_search_stays(open_page, one_fit_a_step):
    page = open_page(GLMRegressor())
    page.panel.over.value = "transforms"
    page.panel.run.click()
    page.step(page.panel)
    assert page.search.caption.subtitle.startswith("1 of ")
    page.panel.column.value = ("score",)
    page.set_form("score", "parabola")
    page.finish(page.panel)
    page.step(page.panel)  # a request that was already on its way
    assert page.panel.tuner.model.transforms == {"score": "poly"}
    assert page.panel.run.description == "Run"
    assert page.search.layout.display == "none"


def test_another_family_keeps_the_strength_and_drops_the_scores(open_page):
    page = open_page(GLMRegressor())
    page.panel.run.click()
    page.finish(page.panel)
    assert page.search.caption.subtitle.endswith("held-out mean squared error")
    page.panel.strength.value = 30
    before = page.panel.tuner.penalty.total
    page.panel.family.value = "poisson"
    assert page.search.layout.display == "none"
    assert page.panel.tuner.model.l1_regularization == pytest.approx(before)  # Poisson's own units
    page.panel.share.value = 0.5
    assert page.panel.tuner.penalty.total == pytest.approx(before)


def test_a_stopped_search_goes_on_to_the_same_result(open_page, one_fit_a_step):
    whole, page = open_page(GLMRegressor()), open_page(GLMRegressor())
    first = page.panel.tuner.draft
    for each in (whole, page):
        each.panel.run.click()
        each.step(each.panel)
    page.panel.run.click()
    assert page.search.caption.subtitle.startswith("Stopped; the draft is unchanged · 1 of 11")
    assert (page.panel.tuner.draft, page.panel.run.description) == (first, "Go on")
    page.panel.run.click()
    assert page.search.caption.subtitle.startswith("1 of 11 tried")
    for each in (whole, page):
        each.finish(each.panel)
    assert page.frame(page.search).table.equals(whole.frame(whole.search).table)


def test_an_interrupted_cross_validation_names_no_best_and_goes_on(
    open_page, one_fit_a_step, monkeypatch
):
    page = open_page(GLMRegressor())
    for _ in range(2 * paths.STEPS + 7):
        page.validation.work()
    with monkeypatch.context() as patch:
        patch.setattr(paths.Refitter, "fit", interrupt)
        page.step(page.validation)
    assert page.validation.caption.subtitle == "Stopped; the draft is unchanged · 1 of 5 folds"
    assert page.validation.caption.legend == {}
    assert page.errors == []
    page.validation.pause.click()
    while page.panel.draft_state(page.ui.manager.selection).sweep.running:
        page.validation.work()
    expected = gw.Tuner(page.ui.manager.explanation).cross_validation()["loss"]
    np.testing.assert_allclose(page.frame(page.validation).layers["loss"].y, expected)
    page.validation.use_best.click()
    assert page.panel.tuner.penalty.total == pytest.approx(expected.idxmin())


def test_an_interrupted_fit_leaves_the_last_good_model(open_page, monkeypatch):
    page = open_page(GLMRegressor())
    page.panel.strength.value = 30
    good = page.panel.tuner.model
    monkeypatch.setattr(page.panel.tuner.refitter, "fit", interrupt)
    page.panel.strength.value = 40
    assert (page.panel.tuner.model, page.panel.strength.value) == (good, 30)
    assert page.panel.caption.subtitle == "Stopped; the draft is unchanged"


def test_the_page_follows_the_toolbars_feature_and_class(open_page):
    page = open_page(GLMClassifier(), "multinomial", feature="city", target_class="b")
    page.finish(page.validation)
    assert page.panel.column.value == ("city",)
    assert set(page.frame(page.path).legend) == {"city = Oslo", "city = Quito"}
    assert page.path.caption.subtitle == "b against a"
    assert page.frame(page.inside).bars == page.frame(page.ui.coefficients).bars
    page.panel.column.value = ("score",)
    assert page.ui.manager.feature == "score"


def test_a_trees_path_is_of_the_chosen_row(open_page):
    page = open_page(TreeRegressor(3), sample_id=7, edits={"score": 2})
    assert page.frame(page.inside).bars == page.frame(page.ui.coefficients).bars


def test_every_change_is_listed_and_has_a_way_back(open_page):
    cubic = PolynomialFeatures(3, include_bias=False)
    page = open_page(GLMRegressor(family="tweedie", power=1.2, transforms={"age": cubic}))
    panel = page.panel
    panel.family.value = "poisson"
    page.set_form("age", "log")
    page.set_form("age", "left out")
    for phrase in ("family: tweedie → poisson", "power: 1.2 → none", "→ log", "age: excluded"):
        assert phrase in panel.changes.value
    page.set_form("age", "custom")
    panel.family.value = "tweedie"
    assert "Nothing is changed" in panel.changes.value
    panel.strength.value = 20
    assert "l1_regularization: 0 → " in panel.changes.value
    panel.reset.click()
    assert panel.strength.value == 0
    np.testing.assert_allclose(
        panel.tuner.model.predict(page.X), page.ui.manager.explanation.predict(page.X)
    )


def test_a_forests_depth_can_be_any_again(open_page):
    panel = open_page(DRFRegressor(3)).panel
    panel.sizes["max_depth"].value = (2,)
    assert "max_depth: any → 2" in panel.changes.value
    panel.sizes["max_depth"].label = "any"
    assert panel.tuner.model.max_depth is None


def test_a_family_that_is_not_logged_by_default_keeps_the_exposure(open_page):
    panel = open_page(GLMRegressor(family="poisson", exposure="income")).panel
    panel.family.value = "gaussian"
    assert (panel.link.value, panel.tuner.model.exposure) == ("log", "income")


def test_a_model_without_a_draft_says_why(open_page):
    page = open_page(GLMRegressor())
    X, weights = page.X[["age"]], page.X.income
    page.ui.manager.add("ridge", gw.explain(Ridge(), X, page.y))
    page.ui.manager.add("weighted", gw.explain(GLMRegressor().fit(X, page.y, weights), X, page.y))
    for model, reason in [("ridge", "glmwidgets.models"), ("weighted", "sample_weight")]:
        page.ui.manager.model = model
        assert reason in page.panel.caption.subtitle
        assert page.path.layout.display == "none"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the only way to count widgets
def test_closing_frees_every_page():
    Page(GLMRegressor()).ui.close()  # some widgets are made once, and shared
    before = len(ipywidgets.Widget.widgets)
    Page(GLMRegressor()).ui.show("Diagnose").show("Compare").close()
    assert len(ipywidgets.Widget.widgets) == before
