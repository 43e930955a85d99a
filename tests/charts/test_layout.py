"""Ticks, names and margins for a given size, and frames that must not hide or garble anything."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from long_names import long_names

import glmwidgets as gw
from glmwidgets.charts.diagnose import binned_frame, calibration_frame, level_axis, residual_frame
from glmwidgets.charts.frames import BLUE, Axis, Bar, BarFrame, PlotFrame, span
from glmwidgets.charts.layout import Room, bar_layout, plot_layout
from glmwidgets.charts.row import contribution_frame
from glmwidgets.charts.text import condition, fitted, pixels
from glmwidgets.models import GLMRegressor

NAMES = list(long_names()[0])


def selection(model, X, y, **traits):
    return gw.ModelManager(gw.explain(model, X, y), **traits).selection


@given(
    middle=st.sampled_from([0, 1, -3e-7, 2020, 1.7e9, -4e15]),
    reach=st.floats(1e-6, 1e9),
    width=st.integers(120, 1500),
)
def test_ticks_are_true_apart_and_inside_the_chart(middle, reach, width):
    axis = Axis("x", *span([middle - reach, middle + reach]))
    margin, x, _ = plot_layout(PlotFrame("", "", axis, Axis("y", 0, 1), {}), Room(width, 200))
    length, ends = width - margin["left"] - margin["right"], [0]
    for value, text in x.ticks.items():
        number = text.replace("−", "-").replace(",", "")
        for suffix, power in {"k": "e3", "M": "e6", "B": "e9"}.items():
            number = number.replace(suffix, power)
        assert float(number) == pytest.approx(value, abs=1e-3 * (x.high - x.low))
        place = margin["left"] + (value - x.low) / (x.high - x.low) * length
        ends += [place - pixels([text]) / 2, place + pixels([text]) / 2]
    assert len(x.ticks) >= (2 if width > 400 else 1)
    if len(x.ticks) > 1:
        assert all(a <= b + 1e-6 for a, b in pairwise([*ends, width]))


@pytest.mark.parametrize(
    ("width", "above", "whole"), [(700, False, True), (340, True, True), (200, True, False)]
)
def test_names_take_the_room_there_is_and_numbers_are_never_cut(width, above, whole):
    bars = [Bar(name, 1, "−1,234,567 ×1.000123", "", BLUE) for name in NAMES]
    layout = bar_layout(BarFrame("", "", bars, Axis("", 0, 1)), Room(width, 250))
    assert (layout.names_above, layout.labels == NAMES) == (above, whole)
    assert layout.sides == [bar.side for bar in bars]
    assert len(set(layout.labels)) == len(NAMES)


def test_levels_are_slanted_as_far_as_keeps_them_whole():
    names = ["strong Democrat", "weak Democrat", "independent", "weak Republican", "other"]
    frame = PlotFrame("", "", level_axis("party", names), Axis("y", 0, 1), {})
    for width, slant in [(700, 0), (300, 55)]:
        x = plot_layout(frame, Room(width, 253)).x
        assert (list(x.ticks.values()), x.slant) == (names, slant)


def test_the_height_asked_for_does_not_follow_the_height_given():
    frame = BarFrame("", "", [Bar(name, 1, "1", "", BLUE) for name in NAMES * 3], Axis("", 0, 1))
    free, squeezed = (bar_layout(frame, Room(250, 250, most)) for most in (np.inf, 300))
    assert (free.names_above, squeezed.names_above) == (True, False)
    assert free.height == squeezed.height


def test_a_name_is_cut_once_unless_only_its_middle_tells_it_apart():
    assert fitted(NAMES[:2], 150) == ["amount_of_…ptember1", "amount_of_…ugust_usd"]
    twins = [f"{NAMES[0]}_{middle}_{NAMES[1]}" for middle in ("low", "high")]
    assert [text[:5] for text in fitted(twins, 100)] == ["…low_", "…high"]
    assert fitted(twins[:1], 100, others=twins) == fitted(twins, 100)[:1]


def test_conditions_read_as_words():
    assert [condition("x", v) for v in ("a", "≥ 61", "missing", "x is missing")] == [
        "x = a",
        "x ≥ 61",
        "x is missing",
        "x is missing",
    ]


def test_no_residual_vanishes_with_its_level_and_both_charts_name_the_same():
    X = pd.DataFrame({"region": [f"R{at % 49:02}" for at in range(490)] + ["R49"] * 2})
    y = np.r_[np.random.default_rng(0).normal(size=490), 0, 100]
    shown = selection(GLMRegressor(), X, y, feature="region")
    residuals, binned = residual_frame(shown), binned_frame(shown)
    assert len(residuals.rows) == len(X)
    dots = residuals.layers["rows"]
    assert residuals.x.ticks[round(dots.x[dots.y.argmax()])] == "R49"
    assert list(residuals.x.ticks.values()) == [*binned.x.ticks.values(), "(others)"]
    assert "30 of 50 levels" in binned.subtitle
    # Each level's two means are equal here, so the prediction is a stroke on top of the dot.
    assert [layer.kind for layer in binned.layers.values()] == ["dots", "line"]


def test_rounding_errors_read_as_zero():
    X = pd.DataFrame({"x": [0.1, 0.2, 0.3, 0.7, -0.3]})
    shown = selection(GLMRegressor(), X, 3 * X.x - 0.6, sample_id=1)
    assert (shown.local.baseline, shown.local.effects[0]) != (0, 0)
    frame = contribution_frame(shown, waterfall=True)
    assert frame.subtitle == "Baseline 0 (average) + 0 = 0"
    assert [bar.text for bar in frame.bars] == ["0", "0", "0"]


def test_small_effects_on_a_large_baseline_are_kept():
    X = pd.DataFrame({"x": [0.0, 1, 2]})
    assert contribution_frame(selection(GLMRegressor(), X, 1e9 + X.x)).bars[0].text == "−1.00"


@pytest.mark.parametrize(("age", "sides"), [(120, ["120 !"]), (50, [])])
def test_an_edit_out_of_range_is_marked(age, sides):
    frame = contribution_frame(selection(GLMRegressor(), *long_names(), edits={NAMES[2]: age}))
    assert [bar.side for bar in frame.bars if "!" in bar.side] == sides
    assert ("! outside the training range" in frame.subtitle) == bool(sides)


@pytest.fixture
def separated():
    """No row of level c has the event."""
    X = pd.DataFrame({"x": np.arange(24.0) % 5, "g": list("abc") * 8})
    return X.assign(y=np.where(X.g == "c", 0, np.arange(24) // 3 % 2))


@pytest.mark.parametrize("waterfall", [False, True])
def test_a_separated_effect_takes_no_bar_and_no_room(separated, waterfall):
    manager = gw.ModelManager(gw.glm("y ~ x + g", separated, "binomial"), sample_id=2)
    frame = contribution_frame(manager.selection, waterfall)
    bars = {bar.label: bar for bar in frame.bars}
    assert (bars["g"].text, bars["g"].value) == ("no finite estimate", 0)
    assert "no finite estimate" in frame.subtitle
    assert np.abs(manager.local.effects).max() > 10 > max(-frame.axis.low, frame.axis.high)
    if waterfall:
        assert (bars["Total"].text, bars["Total"].marker) == ("no finite estimate", None)

    manager.edits = {"g": "a"}
    frame = contribution_frame(manager.selection, waterfall)
    [bar] = [bar for bar in frame.bars if bar.label == "g"]
    assert (bar.outline, bar.tip.endswith("(was no finite estimate)")) == (None, True)
    assert "no finite estimate" not in frame.subtitle


def test_nothing_is_drawn_where_every_row_is_separated(separated):
    ex = gw.glm("y ~ x", separated.assign(y=separated.x > 2), "binomial")
    frame = contribution_frame(gw.ModelManager(ex, centered=False).selection, waterfall=True)
    assert "no finite estimate" in frame.message


def test_binned_means_say_that_they_are_per_exposure(P):
    shown = gw.ModelManager(gw.glm("count ~ g", P, "poisson", exposure="exposure")).selection
    axes = [binned_frame(shown).y, calibration_frame(shown).x, calibration_frame(shown).y]
    assert [axis.title for axis in axes] == [
        f"{start} count per unit of exposure" for start in ("Mean", "Predicted", "Mean")
    ]


# Every change that an explorer and a lesson send, with widgets numbered as they first appear.
_MESSAGES = """
import json, re, ipywidgets, glmwidgets as gw
sent = []
ipywidgets.Widget._send = lambda self, message, buffers=None: sent.append(
    [self.comm and self.model_id, message.get("state"), sorted(bytes(each).hex() for each in buffers or [])]
)
X = gw.load("Vote1996"); y = X.pop("vote")
ui = gw.explore(gw.models.GLMClassifier(), X, y)
ui.manager.update(feature="party", edits={"age": 150, "tv_news_days": 30})
ui.show("Diagnose").show("Compare")
gw.lessons.glm_parts().update(family="binomial")
ids = {}
print(re.sub("[0-9a-f]{32}", lambda found: str(ids.setdefault(found[0], len(ids))), json.dumps(sent, sort_keys=True)))
"""


def test_what_is_sent_does_not_depend_on_the_hash_seed():
    first, second = (
        json.loads(
            subprocess.check_output(
                [sys.executable, "-c", _MESSAGES], env=os.environ | {"PYTHONHASHSEED": seed}
            )
        )
        for seed in "12"
    )
    assert len(first) > 100
    assert first == second
