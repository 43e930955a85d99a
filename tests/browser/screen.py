"""Reading what is painted."""

import time

import numpy as np

# y = 2 age + (0, 30, 90)[g] exactly, so every bar is known by arithmetic.
KNOWN = """
import pandas as pd, glmwidgets as gw
from glmwidgets.models import *
X = pd.DataFrame({"age": [20, 30, 40, 50, 60, 70], "g": list("abcabc")}, index=list("pqrstu"))
y = 2 * X.age + X.g.map({"a": 0, "b": 30, "c": 90})
test = pd.DataFrame({"age": [25, 65], "g": ["b", "b"]})
ui = gw.explore({"line": GLMRegressor(), "log": GLMRegressor(transforms={"age": "log"})}, X, y, test=(test, [0, 0]))
ui"""
_CHART = """(panel) => {
  const box = (node) => node.getBoundingClientRect();
  const axes = [...panel.querySelectorAll(".axis")].map((axis) => [...axis.querySelectorAll(".tick")]);
  const flat = (ticks) => ticks.length > 1 && box(ticks[0].firstChild).x !== box(ticks[1].firstChild).x;
  const texts = (ticks = []) => ticks.sort((a, b) => box(a).y - box(b).y)
    .map((t) => t.textContent.trim()).filter(Boolean);
  const upright = axes.filter((ticks) => !flat(ticks));
  const inward = (ticks) => ticks[0]?.lastChild.style.fill;
  const [labels, values] = upright.filter((ticks) => !inward(ticks)).sort((a, b) => box(a[0]).x - box(b[0]).x);
  const bars = [...panel.querySelectorAll("rect.bar")].filter((bar) => bar.style.opacity !== "0");
  const ends = (filled) => bars.filter((bar) => (bar.style.fill !== "none") === filled)
    .sort((a, b) => box(a).y - box(b).y).map((bar) => [box(bar).left, box(bar).right]);
  return {
    labels: texts(labels), values: texts(values), bars: ends(true), outlines: ends(false),
    ticks: (axes.find(flat) ?? []).map((tick) => [tick.textContent, box(tick.firstChild).x]),
  };
}"""


def eventually(check, seconds=15):
    """Repeat a check until its assertions hold."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def painted(page, panel, at=0):
    """A bar chart's labels, and its bars' ends measured in pixels against the painted ticks."""
    chart = page.locator(f".gw-{panel}").nth(at).evaluate(_CHART)
    ticks = chart.pop("ticks")
    # While an axis is redrawn, its ticks exist before their text does.
    assert len(ticks) > 1, "the axis has no ticks yet"
    assert all(text for text, _ in ticks), "the ticks have no text yet"
    texts, pixels = zip(*ticks, strict=True)
    numbers = [float(t.replace("−", "-").replace(",", "").replace("%", "e-2")) for t in texts]
    per_pixel, origin = np.polyfit(pixels, numbers, 1)
    for key in ("bars", "outlines"):
        chart[key] = np.reshape(chart[key], (-1, 2)) * per_pixel + origin
    return chart | {"tolerance": 2.5 * per_pixel}


def assert_bars(page, panel, labels, values, at=0):
    def check():
        page.locator(f".gw-{panel} .tick").first.wait_for(state="attached")
        chart = painted(page, panel, at)
        assert chart["labels"] == labels
        np.testing.assert_allclose(chart["bars"].sum(axis=1), values, atol=chart["tolerance"])

    eventually(check)


def assert_row_is_the_kernels(notebook):
    """The bars, the prediction and the form all show the manager's row."""

    def check():
        page, local = notebook.page, "ui.manager.local"
        expected = notebook.value(f"dict(zip({local}.table.term, {local}.table.effect))")
        chart = painted(page, "contributions")
        assert sorted(chart["labels"]) == sorted(expected)
        effects = [expected[label] for label in chart["labels"]]
        np.testing.assert_allclose(chart["bars"].sum(axis=1), effects, atol=chart["tolerance"])
        shown = float(
            page.locator(".gw-readout b").first.inner_text().replace(",", "").replace("−", "-")
        )
        np.testing.assert_allclose(shown, notebook.value(f"{local}.prediction"), rtol=5e-3)
        assert page.get_by_label("Row", exact=True).input_value() == str(
            notebook.value("ui.manager.sample_id")
        )
        edited = page.locator(".gw-edited .gw-name").all_inner_texts()
        assert sorted(edited) == sorted(notebook.value("ui.manager.edits"))
        age = float(page.get_by_label("age, typed").input_value())
        assert [age] == notebook.value(f"{local}.values(['age'])")

    eventually(check)
