"""What the screen shows where a number is missing, refused, or needs a word of explanation."""

import numpy as np
import pandas as pd
import pytest

import glmwidgets as gw
from glmwidgets.charts import compare, diagnose
from glmwidgets.charts.diagnose import influence_frame
from glmwidgets.charts.effect import effect_frame
from glmwidgets.charts.frames import BLUE, Axis, Bar, BarFrame, TableFrame, span
from glmwidgets.charts.inside import model_frame
from glmwidgets.charts.layout import Room, bar_layout
from glmwidgets.charts.model import coefficient_frame, importance_frame
from glmwidgets.charts.row import contribution_frame
from glmwidgets.charts.sentence import model_sentence
from glmwidgets.charts.svg import svg
from glmwidgets.charts.tables import table_html
from glmwidgets.charts.tune import path_frame
from glmwidgets.models import GLMClassifier, GLMRegressor, TreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap

LINE = pd.DataFrame({"x": np.arange(12.0), "y": [0] * 6 + [1] * 6})


def selection(models, **traits):
    return gw.ModelManager(models, **traits).selection


def type_into(ui, name, text):
    ui.whatif._receive(None, {"type": "typed", "key": repr(name), "text": text}, [])


@pytest.fixture
def partly():
    """No row of level a has the event."""
    X = pd.DataFrame({"x": np.arange(24.0) % 5, "g": list("abc") * 8})
    y = np.where(X.g == "a", 0, np.arange(24) // 3 % 2)
    return gw.explain(GLMClassifier(reference={"g": "b"}), X, y)


@pytest.mark.parametrize(
    "draw",
    [
        importance_frame,
        model_frame,
        effect_frame,
        contribution_frame,
        compare.importances_frame,
        compare.curves_frame,
        diagnose.tests_frame,
        diagnose.influence_frame,
    ],
)
def test_a_card_is_one_message_where_every_row_is_separated(draw):
    frame = draw(selection(gw.glm("y ~ x", LINE, "binomial")))
    assert isinstance(frame, TableFrame)
    assert "no finite estimate" in frame.message


def test_a_separated_model_has_no_numbers_beside_one_that_has():
    models = {"free": GLMClassifier(), "ridge": GLMClassifier(0, 1)}
    shown = selection({name: gw.explain(m, LINE[["x"]], LINE.y) for name, m in models.items()})
    shares, curves = compare.importances_frame(shown), compare.curves_frame(shown)
    assert shares.table["free"].isna().all()
    assert "free: no finite estimate" in shares.subtitle
    assert len(curves.layers["curve 0"].points()[0]) == 0
    assert len(curves.layers["curve 1"].points()[0]) > 0
    assert "free ≈ 0" in curves.legend


def test_a_separated_level_is_no_ordinary_dot_on_compare(partly):
    frame = compare.curves_frame(selection(partly, feature="g"))
    assert frame.layers["row 0"].points()[0].tolist() == [1, 2]
    assert frame.layers["limit 0"].points()[1].tolist() == [0]


def test_a_separated_row_is_shown_at_its_limit(partly):
    ui = gw.explore(partly, feature="g")
    shown = ui.manager.selection
    assert "<b>≈ 0</b>" in ui.row.readout.value
    assert effect_frame(shown).layers["row"].points()[1].tolist() == [0]
    assert [bar.label for bar in coefficient_frame(shown).bars] == ["a", "b", "c"]
    steps = contribution_frame(shown, waterfall=True).bars
    assert [bar.label for bar in steps] == ["Baseline", "x", "g", "Total"]
    assert steps[-1].side == "→ ≈ 0"


@pytest.mark.parametrize("text", ["0", "-1"])
def test_a_refused_exposure_leaves_the_charts_current(P, text):
    ui = gw.explore(gw.glm("count ~ g", P, "poisson", exposure="exposure"))
    type_into(ui, "exposure", text)
    assert ui.whatif.caption.error == f"The exposure 'exposure' must be above 0; got {text}."
    assert "gw-stale" not in ui.contributions._dom_classes


def test_a_value_that_a_transform_refuses_does_not_blame_the_data(S):
    ui = gw.explore(GLMRegressor(transforms={"age": "log"}), S[["age"]], S.y)
    type_into(ui, "age", "-3")
    assert ui.whatif.caption.error.startswith("This model cannot take -3 for 'age'.")


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_an_exposure_or_offset_is_called_one(P, role):
    data = P.rename(columns={"exposure": "time"})
    ui = gw.explore(gw.glm("count ~ g", data, "poisson", **{role: "time"}))
    shown = ui.manager.selection
    assert role in model_sentence(shown.explanation)
    assert contribution_frame(shown).bars[-1].label == f"time ({role})"
    assert "time" in contribution_frame(shown).subtitle
    assert ui.whatif.form.fields[-1]["label"] == f"time ({role})"
    assert [role, "time"] in diagnose.summary_frame(shown).table.to_numpy().tolist()


def test_the_reference_class_has_a_message_and_no_chart():
    X, y = pd.DataFrame({"x": np.arange(12.0)}), list("abc") * 4
    ui = gw.explore(GLMClassifier(), X, y, target_class="a").show("Tune")
    next(panel for panel in ui.screen.panels if hasattr(panel, "more")).more.click()
    titles = ("Coefficients", "Coefficient path")
    frames = [p.frame(ui.manager.selection) for p in ui.screen.shown if p.caption.title in titles]
    assert ["reference class" in frame.message for frame in frames] == [True, True]


def test_no_axis_of_probability_passes_one():
    ex = gw.explain(TreeClassifier(), LINE[["x"]].assign(z=np.arange(12) % 3), LINE.y)
    shown = selection(ex, sample_id=11, feature="z")
    assert effect_frame(shown).y.high == 1
    assert compare.curves_frame(shown).y.high == 1
    assert diagnose.binned_frame(selection(ex)).y.high == 1
    assert diagnose.residual_frame(selection(ex)).x.high == 1


def test_the_path_names_the_coefficients_that_last():
    lines = {f"piece {at}": [100.0, 0, 0] for at in range(6)} | {"last": [1, 0.5, 0]}
    assert next(iter(path_frame(pd.DataFrame(lines, [0.1, 1, 10]), 1, "").legend)) == "last"


def test_a_coefficient_that_is_a_rounding_error_reads_as_zero():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))
    bars = coefficient_frame(selection(gw.explain(GLMRegressor(), X, 3 * X.a + 0.1))).bars
    assert [bar.side for bar in bars] == ["3.00", "0", "0"]


def test_a_flag_is_chosen_from_a_list(B):
    ui = gw.explore(gw.glm("y ~ x", B, "binomial"))
    assert ui.whatif.form.fields[0]["levels"] == ["0", "1"]
    ui.whatif._receive(None, {"type": "level", "key": "'x'", "position": 1}, [])
    assert ui.manager.edits == {"x": 1}


def test_a_name_that_nearly_fits_is_kept_whole():
    names = ["party = strong Republican", "party = leans Republican"] * 5
    bars = [Bar(name, 1, "−0.172 ×0.842", "", BLUE) for name in names]
    layout = bar_layout(BarFrame("", "", bars, Axis("", 0, 1)), Room(360, 253))
    assert layout.labels == names


def test_a_narrow_chart_keeps_no_width_in_reserve():
    bars = [Bar("log_triglycerides", 300, "", "", BLUE, text="+244")] * 6
    frame = BarFrame("", "", bars, Axis("", -400, 400))
    assert bar_layout(frame, Room(198, 170, 170)).margin["left"] > 80


def test_names_above_have_a_rule_for_each_row_and_no_line_through_them():
    bars = [Bar("a long name " * 4 + str(at), 1, "1", "", BLUE) for at in range(3)]
    assert svg(BarFrame("", "", bars, Axis("", -1, 1))).count("<path") == len(bars)


def test_the_leaderboard_pairs_its_columns_and_marks_the_chosen_model():
    X, y = LINE[["x"]], np.arange(12) % 2
    models = {"one": GLMClassifier(), "two": GLMClassifier(0, 1)}
    ui = gw.explore(models, X, y, test=(X, y), model="two")
    frame = compare.leaderboard_frame(ui.manager.selection)
    assert list(frame.table)[1:5] == ["Test LogLoss", "Train LogLoss", "Test ACC", "Train ACC"]
    assert "<tr class='gw-marked'><td class='gw-text'>two<" in table_html(frame)


def test_diagnose_writes_dates_and_explains_an_empty_table():
    data = LINE.set_axis(pd.date_range("2024-01-01", periods=12))
    shown = selection(gw.glm("y ~ x", data))
    assert len(diagnose.influence_frame(shown).bars[0].label) == len("index 2024-01-01")
    assert diagnose.correlation_frame(shown).message


def test_enter_keeps_the_draft(S):
    ui = gw.explore(GLMRegressor(), S[["age"]], S.y).show("Tune")
    [panel] = [panel for panel in ui.screen.panels if hasattr(panel, "keep")]
    panel.name.value = "mine"
    panel.name._handle_custom_msg({"event": "submit"}, [])
    assert "mine" in ui.manager.models


def test_bins_have_no_unit_and_no_tangent():
    X = pd.DataFrame({"x": np.arange(60.0)})
    ex = gw.explain(GLMRegressor(transforms={"x": "bins"}), X, np.sin(X.x))
    shown = selection(ex, feature="x", sample_id=2)
    assert "per " not in coefficient_frame(shown).subtitle + coefficient_frame(shown).axis.title
    assert len(effect_frame(shown).layers["tangent"].x) == 0


def test_bounds_whole_numbers_and_ratios_read_plainly():
    X = pd.DataFrame({"size": ["<1l", ">2l"] * 4, "limit": np.arange(1, 9) * 20_000})
    X["late"] = [-1, 0, 1, 1, 0, 2, 0, 1]
    shown = selection(gw.explain(GLMRegressor(family="poisson"), X, [1, 3, 2, 5, 2, 4, 3, 6]))
    sides = {bar.label: bar.side for bar in coefficient_frame(shown).bars}
    assert "size >2l" in sides
    assert "×" not in sides["limit"]
    assert {bar.side for bar in contribution_frame(shown).bars} == {"<1l", "20,000", "−1"}


def test_a_model_with_a_coefficient_for_every_row_has_no_influence(S):
    ui = gw.explore(gw.glm("y ~ factor(age)", S))
    assert "fits every row exactly" in influence_frame(ui.manager.selection).message
    assert span([0], 0) == (0, 1)
    ui.close()
