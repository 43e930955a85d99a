"""What is shown depends on the state alone, not on how it was reached.

A seeded walk uses the controls of every page. After each step, every trait of every visible widget
is compared with those of a fresh explorer that was put straight into the same state.
"""

import random
import re
from dataclasses import replace
from functools import partial
from operator import attrgetter

import ipywidgets
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from tables import mixed, response
from workbench import finish_work

import glmwidgets as gw
from glmwidgets.charts.frames import BarFrame, PlotFrame
from glmwidgets.models import GBMRegressor, GLMClassifier, GLMRegressor, TreeRegressor
from glmwidgets.tuning import paths
from glmwidgets.widgets.charts import ChartPanel
from glmwidgets.widgets.modules import Form, RowSlider, Script, Workbench
from glmwidgets.widgets.tune import controls, work
from glmwidgets.widgets.tune.controls import TunePanel
from glmwidgets.widgets.tune.terms import TermsPanel

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap

SEED, STEPS = 0, 60
TEXTS = {
    "Reach": ["0.3", "0.6", "2.5", "4", "50%", "soon", ""],
    "Index": ["3", "70", "nobody", ""],
    "Keep as": ["first", "second", "third", ""],
    "Search the features": ["", "", "age", "extra1", "zzz"],
    "Search the terms": ["", "", "sco", "extra1", "zzz"],
    "Search the columns": ["", "", "sco", "extra1", "zzz"],
}
CHOICES = [
    "toolbar.search", "whatif.search", "effect.scale", "contributions.view", "contributions.markers",
]  # fmt: skip
WORKBENCH = ["leave out", "suggestion", "Undo", "Improve", "group", "ungroup", "pair", "edges"]
# A count of redraws, and the refusal of the last action: both are about the past.
NOT_COMPARED = {"frames_key", "error"}


def models():
    X, eta, generator = mixed(80)
    counts, labels = (response(family, eta, generator) for family in ("poisson", "multinomial"))
    wide = X.assign(**{f"extra{at}": generator.normal(size=80) for at in range(28)})

    def explain(model, X, y):
        return gw.explain(model, X[:60], y[:60], test=(X[60:], y[60:]))

    paired = GLMRegressor(family="poisson", interactions=[("age", "city")])
    return {
        "counts": explain(paired, X[["age", "city", "score"]], counts),
        "classes": explain(GLMClassifier(0, 1), X[["city", "score"]], labels),
        "boosted": explain(GBMRegressor(5), X, counts),
        "tree": explain(TreeRegressor(), X, counts),
        "wide": gw.explain(LinearRegression(), wide.drop(columns="city"), counts),
    }


def is_visible(widget):
    return widget.layout.display != "none" and not isinstance(widget, Script)


def visible(widget):
    if is_visible(widget):
        yield widget
        for child in getattr(widget, "children", []):
            yield from visible(child)


def shown(value, path="ui"):
    """Every synced trait of a widget and of those that it refers to, by its path."""
    if isinstance(value, ipywidgets.DOMWidget) and not is_visible(value):
        return {path: "hidden"}
    if isinstance(value, ipywidgets.Widget):
        parts = {name: getattr(value, name) for name in set(value.keys) - NOT_COMPARED}
        classes = parts.pop("_dom_classes", [])
        parts["classes"] = {
            c for c in classes if not c.startswith(("gw-model-", "gw-figure-", "gw-stale"))
        }
        return shown(parts, f"{path}:{type(value).__name__}")
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return {
            k: v for key, part in value.items() for k, v in shown(part, f"{path}.{key}").items()
        }
    return {path: value.tolist() if isinstance(value, np.ndarray) else value}


def moves(ui, generator):
    """Something that the user could do with each control on the page, by the control's name."""
    for widget in visible(ui):
        name = getattr(widget, "description", "")
        if getattr(widget, "disabled", False):
            continue
        if isinstance(widget, ipywidgets.Button):
            yield name, widget.click
        elif isinstance(widget, Form) and widget.fields:
            yield from form_moves(widget, generator)
        elif isinstance(widget, Workbench):
            yield from workbench_moves(widget, generator)
        elif isinstance(widget, RowSlider):
            yield "rows", drag(widget, "row", generator.randrange(widget.stops))
        elif isinstance(widget, ChartPanel):
            yield from chart_moves(widget, generator)
        elif hasattr(widget, "options"):
            name = name or widget.options[-1]
            yield name, partial(setattr, widget, "index", generator.randrange(len(widget.options)))
        elif (value := typed_value(widget, generator)) is not None:
            yield name, partial(setattr, widget, "value", value)


def typed_value(widget, generator):
    if isinstance(widget, ipywidgets.Checkbox):
        return not widget.value
    if isinstance(widget, ipywidgets.Text):
        return generator.choice(TEXTS[widget.description])
    if isinstance(widget, ipywidgets.IntText):
        return generator.randrange(-2, 70)
    if isinstance(widget, ipywidgets.IntSlider | ipywidgets.FloatSlider):
        return widget.step * generator.randint(0, round(widget.max / widget.step))
    return None


def message(widget, **content):
    """What happens when the browser sends a module a message."""
    return partial(widget._handle_custom_msg, content, [])


def drag(widget, slider, position):
    def move():
        message(widget, type="film", slider=slider)()
        message(widget, type="move", slider=slider, position=position, played=True)()

    return move


def form_moves(form, generator):
    field = generator.choice(form.fields)
    key, position = field["key"], generator.randrange(field["stops"])
    if "levels" in field:
        yield "level", message(form, type="level", key=key, position=position)
    else:
        yield "slider", drag(form, key, position)
        text = generator.choice(["1", "40", "-3.5", "", "many"])
        yield "typed", message(form, type="typed", key=key, text=text)
    for field, cell in zip(form.fields, form.cells, strict=True):
        if cell["was"] is not None:
            yield "undo", message(form, type="reset", key=field["key"])
        if cell["offer"] is not None:
            yield "offer", message(form, type="offer", key=field["key"])


def workbench_moves(module, generator):
    if module.kind == "history" or not module.shown["rows"]:
        return
    row = generator.choice(module.shown["rows"])
    if module.kind == "suggestions":
        yield "suggestion", message(module, change=row["change"])
        return
    yield "open", message(module, type="open", key=row["key"])
    if "left out" in (first := module.shown["rows"][0])["forms"]:  # to have a suggestion
        yield "leave out", message(module, type="form", key=first["key"], form="left out")
    for turn in range(2):  # there are many forms to try
        form = generator.choice(row["forms"])
        yield f"form {turn}", message(module, type="form", key=row["key"], form=form)
    editor = module.shown["editor"] or {}
    ask = partial(message, module, key=editor.get("key"))
    if "stops" in editor:
        edges = [stop["value"] for stop in generator.sample(editor["stops"], 2)]
        yield "edges", ask(type="edges", edges=edges)
        yield "typed edges", ask(type="typed edges", text=generator.choice(["0, 40", "", "soon"]))
    if "levels" in editor:
        ticked = generator.sample(range(len(editor["levels"])), 2)
        yield "group", ask(type="group", levels=ticked, name=generator.choice(["", "mine"]))
        yield "ungroup", ask(type="ungroup", levels=ticked, name="")
    if editor.get("partners"):
        yield "pair", ask(type="pair", partner=generator.choice(editor["partners"])[0])


def chart_moves(panel, generator):
    frame, count = panel.frame(panel.manager.selection), 0
    if isinstance(frame, BarFrame):
        count = len(frame.bars)
    elif isinstance(frame, PlotFrame):
        count = len(frame.rows) or len(frame.targets)
    if count:
        yield f"click {type(panel).__name__}", partial(panel._click, generator.randrange(count))


def tune_panel(ui, kind=TunePanel):
    return next(panel for panel in ui.screen.panels if isinstance(panel, kind))


def fresh_copy(ui):
    """A new explorer with the same traits, page, choices and draft."""
    manager = gw.ModelManager(ui.manager.models)
    manager._commit(replace(ui.manager.selection))  # a copy, which has computed nothing yet
    fresh = gw.widgets.Explorer(manager).show(ui.pages.value)
    fresh.screen.drawing = True  # so that the choices are copied, and not acted on
    for name in CHOICES:
        copy_choice(ui, fresh, name)
    fresh.screen.drawing = False
    if ui.pages.value == "Interpret":
        fresh.whatif.target.value = ui.whatif.target.value
    if ui.pages.value == "Tune" and tune_panel(ui).has_draft(manager.selection):
        copy_draft(tune_panel(ui), tune_panel(fresh))
        copy_choice(tune_panel(ui, TermsPanel), tune_panel(fresh, TermsPanel), "search")
    fresh.screen.draw()
    finish_work(fresh)
    return fresh


def copy_choice(source, target, name):
    attrgetter(name)(target).value = attrgetter(name)(source).value


def copy_draft(old, new):
    before, after = (panel.draft_state(panel.manager.selection) for panel in (old, new))
    after.tuner._history.steps, after.tuner._refitter = before.tuner.steps, None
    after.tuner._suggestions = before.tuner._suggestions  # which belong to a draft, and are slow
    after.shows_settings, after._improvement = before.shows_settings, before.improvement
    after.idle_share, after.search = before.idle_share, before.search
    after._explanations = before._explanations  # by which a kept draft is known
    if before._sweep is not None and before._sweep.waits and not before._sweep.stopped:
        if before._sweep.key[0] is before.tuner._refitter:
            after.sweep.go_on()
    new.screen.draw()
    for name in ("over", "method", "name") if before.shows_settings else ("name",):
        copy_choice(old, new, name)


@pytest.mark.parametrize(
    ("page", "traits"),
    [
        *((page, {}) for page in ["Interpret", "Diagnose", "Compare"]),
        ("Tune", {"feature": "city"}),
        ("Interpret", {"everyone": True, "by": "city", "model_view": "average_effects"}),
    ],
)
def test_every_step_shows_what_a_fresh_explorer_would(page, traits, monkeypatch):
    for module in (paths, work, controls):  # each fresh explorer sweeps the penalty again
        monkeypatch.setattr(module, "STEPS", 4)
    generator, ui = random.Random(f"{page} {SEED}"), gw.explore(models(), **traits).show(page)
    taken = []
    for _ in range(STEPS):
        possible = dict(moves(ui, generator))
        if ui.pages.value != page and generator.random() < 0.5:
            possible = {"back": partial(ui.show, page)}
        # A control that has not been used yet is the likeliest.
        weights = [1 / (1 + taken.count(name)) ** 2 for name in possible]
        # These are on show only for some terms, so they are taken when they are.
        due = [name for name in WORKBENCH if page == "Tune" and name in possible.keys() - taken]
        taken += due[:1] or generator.choices(list(possible), weights)
        possible[taken[-1]]()
        finish_work(ui)
        fresh = fresh_copy(ui)
        ours, theirs = shown(ui), shown(fresh)
        fresh.close()
        differing = {key for key in ours | theirs if ours.get(key) != theirs.get(key)}
        assert [(key, ours.get(key), theirs.get(key)) for key in sorted(differing)] == [], taken
        for panel in ui.screen.shown:
            assert not re.match(r"\w+Error", panel.caption.error), taken
    assert page != "Tune" or set(WORKBENCH) <= set(taken)
    ui.close()
