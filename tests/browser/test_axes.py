"""A widget's changes are sent in the order of a set, which follows the hash seed."""

import subprocess
import sys

import pytest
from lab import jupyterlab
from paint import assert_paint_is_the_frames
from playwright.sync_api import expect
from screen import eventually

pytestmark = pytest.mark.browser
# Counts which of an axis's two traits comes first in each message that holds both.
CELL = """
import bqplot, numpy as np, pandas as pd, glmwidgets as gw
firsts, get_state = [], bqplot.Axis.get_state
def watched(self, key=None, **more):
    if isinstance(key, set) and {"tick_labels", "tick_values"} <= key:
        firsts.append(next(name for name in key if name in ("tick_labels", "tick_values")))
    return get_state(self, key, **more)
bqplot.Axis.get_state = watched
X = pd.DataFrame({"temp": np.linspace(0.02, 1, 40), "season": list("1234") * 10, "sky": list("abcd") * 10})
ui = gw.explore(gw.models.GLMRegressor(0, 0.01), X, 300 * X.temp + X.season.astype(int), feature="season")
ui"""
# Lays a chart out and gives it a new name in the same frame, which the kernel does only by chance.
RACE = """async ([figure, axis, name]) => {
  const views = jupyterapp.shell.currentWidget.content.rendermime;
  const manager = await views.createRenderer("application/vnd.jupyter.widget-view+json")._manager.promise;
  [figure, axis] = await Promise.all([figure, axis].map((id) => manager.get_model(id)));
  figure.set_state({ padding_x: figure.get("padding_x") + 0.001 });
  axis.set_state({ tick_labels: { ...axis.get("tick_labels"), 0: name } });
}"""


def seed_that_puts_first(name):
    """A hash seed that gives the trait the lower slot in a set of any small size."""
    other = ({"tick_labels", "tick_values"} - {name}).pop()
    code = f"print(all(hash({name!r}) % n + 3 < hash({other!r}) % n for n in (8, 32)))"
    for seed in map(str, range(1, 500)):
        answer = subprocess.check_output(
            [sys.executable, "-Sc", code], env={"PYTHONHASHSEED": seed}
        )
        if answer.strip() == b"True":
            return seed
    raise AssertionError(f"No seed puts {name} first.")


@pytest.mark.parametrize("first", ["tick_labels", "tick_values"])
def test_axes_are_right_in_either_order(chromium, tmp_path, monkeypatch, first):
    monkeypatch.setenv("PYTHONHASHSEED", seed_that_puts_first(first))
    with jupyterlab(tmp_path) as lab:
        nb = lab.open(CELL)
        ticks = nb.page.locator(".gw-effect .axis").first.locator(".tick")
        expect(ticks).to_have_text(list("1234"))
        # With the chart's margins settled, no later redraw puts a wrong text right.
        nb.page.wait_for_timeout(1000)
        for feature, texts in [
            ("temp", ["0.2", "0.4", "0.6", "0.8", "1"]),
            ("season", list("1234")),
            ("sky", list("abcd")),
        ]:
            nb.page.get_by_label("Feature", exact=True).select_option(feature)
            expect(nb.page.locator(".gw-effect .gw-title")).to_contain_text(feature)
            assert_paint_is_the_frames(nb)
            expect(ticks).to_have_text(texts)
        assert first in nb.value("firsts")

        nb.run("chart = ui.importance.canvas.bar_figure")
        ids = nb.value("[chart.figure.model_id, chart.left.model_id]")
        nb.page.evaluate(RACE, [*ids, "renamed"])
        nb.page.wait_for_timeout(500)
        expect(nb.page.locator(".gw-importance .bqplot")).to_contain_text("renamed")

        # The kernel knows of no such name, and the check says so.
        monkeypatch.setattr("paint.eventually", lambda check, seconds: eventually(check, 0))
        with pytest.raises(AssertionError, match="Importance.*renamed"):
            assert_paint_is_the_frames(nb)
