"""Frames and widgets, as the kernel has them."""

import gc

import ipywidgets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts import text
from glmwidgets.charts.model import coefficient_frame, importance_frame
from glmwidgets.charts.row import contribution_frame
from glmwidgets.charts.sentence import Shape, effect_sentence
from glmwidgets.models import GLMClassifier, GLMRegressor
from glmwidgets.widgets import ContributionPanel, WhatIfPanel


def selection(ex, **traits):
    return gw.ModelManager(ex, **traits).selection


@given(top_k=st.integers(1, 7), centered=st.booleans(), row=st.integers(0, 49), edit=st.booleans())
def test_what_is_drawn_adds_up(top_k, centered, row, edit):
    X, eta, random = mixed(50)
    X["years"] = random.uniform(1, 3, 50)
    ex = gw.explain(
        GLMRegressor(family="poisson"), X, response("poisson", eta, random), exposure="years"
    )
    shown = selection(
        ex, top_k=top_k, centered=centered, sample_id=row, edits={"age": 99} if edit else {}
    )
    total, frame = np.log(shown.local.prediction), contribution_frame(shown)
    assert shown.local.baseline + sum(bar.value for bar in frame.bars) == pytest.approx(total)
    assert all(frame.axis.low <= bar.value <= frame.axis.high for bar in frame.bars)
    before = sum(bar.value if bar.outline is None else bar.outline for bar in frame.bars)
    assert shown.local.baseline + before == pytest.approx(np.log(ex.predict(X)[row]))
    steps = contribution_frame(shown, waterfall=True).bars
    assert [bar.start + bar.value for bar in steps[:-1]] == pytest.approx(
        [bar.start for bar in steps[1:]]
    )
    assert sum(bar.value for bar in importance_frame(shown).bars) == pytest.approx(1)


def test_levels_are_shown_with_the_reference_at_zero(G):
    bars = coefficient_frame(selection(gw.glm("y ~ g", G), feature="g")).bars
    assert [(bar.label, bar.value, bar.side) for bar in bars] == [
        ("a", 0, "reference"), ("b", pytest.approx(3), "3.00"), ("c", pytest.approx(9), "9.00"),
    ]  # fmt: skip
    assert bars[1].interval == pytest.approx(3 + np.array([-1, 1]) * 3.182446 * 2**0.5)


def test_bars_stay_comparable_while_numbers_follow_the_flag(S):
    ex = gw.explain(GLMRegressor(), S[["age"]], S.y)
    bars = [coefficient_frame(selection(ex, original_scale=flag)).bars[0] for flag in (True, False)]
    assert [(bar.value, bar.side) for bar in bars] == [
        (pytest.approx(60), "2.00"),
        (pytest.approx(60), "60.0"),
    ]


def test_no_meaningless_interval_is_drawn(B):
    ex = gw.glm("y ~ x + copy", B.assign(y=[1, 0, 1, 0, 1, 1, 1, 1], copy=B.x), "binomial")
    bars = coefficient_frame(selection(ex)).bars
    assert [(bar.side, bar.interval, bar.value) for bar in bars] == [
        ("aliased", None, 0),
        ("no finite estimate", None, 0),
    ]


def sentence(ex, feature, **traits):
    return effect_sentence(selection(ex, feature=feature, **traits), Shape.of(ex, feature))


def test_sentences(B, P, S):
    assert sentence(gw.glm("y ~ x", B, "binomial"), "x") == (
        "With x = 1 instead of 0, the model's odds of y = 1 are multiplied by 9.00 (95% interval "
        "0.367 to 221)."
    )
    counts = gw.glm("count ~ g", P, "poisson", exposure="exposure")
    assert "With g = b instead of a, the model's expected count is multiplied by 3.00" in sentence(
        counts, "g"
    )
    falling = gw.explain(GLMRegressor(0, 1e-12), S[["age"]], -S.y)
    assert (
        sentence(falling, "age") == "With age higher by 10, the model's predicted y falls by 20.0."
    )
    assert "is curved" in sentence(gw.glm("y ~ np.log(age)", S), "age")
    assert "depends on z" in sentence(gw.glm("y ~ x * z", B.assign(z=range(8))), "x")


def test_numbers_and_names():
    assert [text.number(v) for v in (1234567.8, -0.012345, 999.96, 2e-9, 0)] == [
        "1,234,568",
        "−0.0123",
        "1,000",
        "2.00e−9",
        "0",
    ]
    assert [text.cell(v) for v in (100.0, 0.25, 2e-9, None, 2020)] == [
        "100",
        "0.25",
        "2e−9",
        "missing",
        "2020",
    ]
    assert [text.ratio(v) for v in (1.00042, 0.99958, 1.5)] == ["1.0004", "0.9996", "1.50"]
    for names in (
        ["n" * 59 + end for end in "ab"],
        [f"{'n' * 30}{middle}{'n' * 30}" for middle in "ab"],
    ):
        short = text.shorten(names, 18)
        assert len(set(short)) == 2
        assert max(map(len, short)) <= 18


def errors(ui):
    return [panel.caption.error for panel in ui.screen.panels if panel.caption.error]


def test_any_row_by_its_label():
    X, eta, _ = mixed(20_000)
    X.index = np.random.default_rng(0).permutation([f"id{at}" for at in range(len(X))])
    ui = gw.explore(GLMRegressor(), X[:15_000], eta[:15_000], test=(X[15_000:], eta[15_000:]))
    ui.row.label.value = X.index[17_123]
    assert (ui.manager.use_test, ui.manager.sample_id) == (True, 2123)
    ui.row.label.value = "nobody"
    assert "No row has the index label 'nobody'" in errors(ui)[0]
    assert ui.row.label.value == X.index[17_123]
    ui.row.jump.value = "highest"
    assert (ui.manager.sample_id, errors(ui)) == (eta[15_000:].argmax(), [])


def test_a_wide_sparse_model_is_searchable():
    X = sparse.random_array((500, 100_000), density=2e-4, rng=0).tocsr()
    ui = gw.explore(GLMClassifier(0.05), X, np.arange(500) % 2)
    assert len(ui.toolbar.feature.options) <= 201
    ui.toolbar.search.value = "x98765"
    ui.whatif.search.value = "x9876"
    ui.manager.edits = {"x98765": 2}
    assert (
        len(ui.importance.canvas.bar_figure.bars.y)
        == len(ui.importance.canvas.bar_figure.slots.domain)
        == 11
    )
    assert (ui.manager.feature, len(ui.whatif.form.fields), errors(ui)) == ("x98765", 11, [])


def test_panels_work_alone_on_a_shared_manager(G):
    manager = gw.ModelManager(gw.glm("y ~ g", G))
    bars, form = ContributionPanel(manager), WhatIfPanel(manager)
    manager.sample_id = 5
    assert (bars.canvas.bar_figure.bars.y.tolist(), form.form.cells[0]["text"]) == (
        [pytest.approx(5)],
        "c",
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the only way to count widgets
def test_nothing_is_left_behind(G):
    ex = gw.glm("y ~ g", G)
    before = len(ipywidgets.Widget.widgets)
    ui = gw.explore(ex)
    opened = len(ipywidgets.Widget.widgets)
    for at in range(30):
        ui.manager.update(sample_id=at % 6, feature=[None, "g"][at % 2])
    assert len(ipywidgets.Widget.widgets) == opened
    ui.close()
    gc.collect()
    assert len(ipywidgets.Widget.widgets) == before
    ui.manager.sample_id = 1


def test_columns_that_are_not_named_by_text():
    X = pd.DataFrame({0: [1.0, 2, 4, 3], 1: list("abab"), 7: [5, 3, 1, 1]})
    ui = gw.explore(GLMRegressor(0, 1), X, [1, 2, 3, 5], feature=0, edits={0: 9, 1: "b"})
    assert (ui.toolbar.feature.label, errors(ui)) == ("0", [])


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("I(count / 20) ~ g", {"family": "binomial", "weights": np.full(4, 20)}),
        ("count ~ g", {"family": "poisson", "exposure": "exposure"}),
        ("count ~ 1", {"family": "poisson", "exposure": "exposure"}),
        ("count ~ exposure", {"offset": "exposure"}),
        ("count ~ huge", {}),
    ],
)
@pytest.mark.parametrize("original_scale", [True, False])
def test_unusual_models_draw(P, formula, keywords, original_scale):
    ex = gw.glm(formula, P.assign(huge=10**17 + np.arange(4)), **keywords)
    assert errors(gw.explore(ex, original_scale=original_scale)) == []
    assert len(ex.anova()) == len(ex.features)
