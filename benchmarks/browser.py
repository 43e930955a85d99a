"""From a control's event to the painted chart, against ipywidgets.interact with matplotlib."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import SHAPES, SIZES, header, row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
from lab import jupyterlab

SETUP = """
import sys; sys.path.insert(0, {folder!r})
import common, glmwidgets as gw
X, eta, random = common.table(*{size!r})
ex = gw.explain(gw.models.GLMClassifier(), X, common.target("logistic", eta, random))
"""
# The baseline gets its numbers for nothing: they are computed before the clock starts.
BASELINE = """
import ipywidgets, matplotlib.pyplot as plt
top = ex.importance()["term"][0]
rows = [(ex.local(at).table[:11], ex.effect(top, at)) for at in range(101)]
@ipywidgets.interact(at=(0, 100))
def draw(at=0):
    bars, curve = rows[at]
    _, axes = plt.subplots(1, {panels}, figsize=(5.3 * {panels}, 2.6), dpi=96, squeeze=False)
    axes[0, 0].barh(bars["term"], bars["effect"])
    for axis in axes[0, 1:]:
        axis.plot(curve["value"], curve["prediction"])
        axis.fill_between(curve["value"], curve["conf_low"], curve["conf_high"], alpha=0.2)
    plt.show()
"""
FOREST = """
import sys; sys.path.insert(0, {folder!r})
import common, glmwidgets as gw
from sklearn.ensemble import RandomForestClassifier
X, eta, random = common.table(30_000, 23, 0)
y = common.target("logistic", eta, random)
gw.explore(RandomForestClassifier(n_jobs=-1, random_state=0).fit(X, y), X, y)
"""
HELPERS = """
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
// A new ResizeObserver fires after a frame's animation callbacks, just before it is painted.
const frame = () => new Promise((resolve) => {
  const observer = new ResizeObserver(() => resolve(observer.disconnect()));
  observer.observe(document.body);
});
const all = (selector) => [...document.querySelectorAll(selector)];
const looks = {
  bars: () => all(".gw-contributions rect.bar").map((bar) => bar.getAttribute("width")).join(),
  labels: () => all(".gw-contributions .tick text").map((text) => text.textContent).join(),
  curve: () => all(".gw-effect svg").map((svg) => svg.innerHTML).join(),
  image: () => all(".jp-OutputArea img").filter((image) => image.complete).map((image) => image.src).join(),
};
const rowBox = () => all(".gw-row input[type=number]")[0];
const flag = () => all(".gw-toolbar input[type=checkbox]")[0];
const farRow = (at) => (at * 137) % 499;
// What a hand does before the timed event: it types the digits, or comes to the flag.
const leadUp = {
  async enter(at) {
    rowBox().value = farRow(at);
    rowBox().dispatchEvent(new InputEvent("input", { bubbles: true }));
    await sleep(100);
  },
  toggle: () => flag().focus(),
  toggleUnforeseen: () => flag().blur(),
};
const enter = () => rowBox().dispatchEvent(new Event("change", { bubbles: true }));
const type = (at) => {
  rowBox().value = at;
  enter();
};
const step = () => all(".gw-steps button")[1].click();
const toggle = () => flag().click();
const drag = (at) => {
  const input = all(".gw-row-slider input")[0];
  input.value = at;
  input.dispatchEvent(new Event("input"));
};
const slide = (at) => all(".noUi-target")[0].noUiSlider.set(at);
"""
LATENCY = """async ([watched, control, count]) => { HELPERS
  const times = [];
  for (let at = 1; at <= count; at++) {
    await sleep(200 + Math.random() * 17);
    await leadUp[control]?.(at);
    const before = watched.map((name) => looks[name]());
    const start = performance.now();
    ({ enter, type, step, toggle, toggleUnforeseen: toggle, drag, slide })[control](at);
    await frame();
    while (!watched.every((name, k) => ![before[k], ""].includes(looks[name]()))) {
      await sleep(0);
      await frame();
      if (performance.now() - start > 5000) throw new Error(`${watched} did not change`);
    }
    await sleep(0);  // the frame that holds the change has now been painted
    times.push(performance.now() - start);
  }
  return times.slice(5);
}""".replace("HELPERS", HELPERS)
COUNT = """(name) => { HELPERS
  window.painted = new Set();
  (async () => { for (;;) { await sleep(0); await frame(); painted.add(looks[name]()); } })();
}""".replace("HELPERS", HELPERS)


SLIDERS = {"what-if slider": ".gw-track input", "row slider": ".gw-row-slider input"}
CONTROLS = {
    "row slider": "drag",
    "next-row button": "step",
    "typed row": "enter",
    "Centred box": "toggle",
    "typed row, through the kernel": "type",
    "Centred box, through the kernel": "toggleUnforeseen",
}


def latency(notebook, watched, control):
    notebook.page.wait_for_timeout(1500)
    return np.percentile(notebook.page.evaluate(LATENCY, [watched, control, 35]), [50, 95])


def steps_painted(notebook, slider, look):
    """Drag across a slider in 100 steps, 30 a second, with 100 ms of round-trip delay."""
    page = notebook.page
    page.locator(slider).first.scroll_into_view_if_needed()
    notebook.delay(100)
    box = page.locator(slider).first.bounding_box()
    left, middle = box["x"] + 7, box["y"] + box["height"] / 2
    page.mouse.move(left, middle)
    page.wait_for_timeout(400)  # a hand rests on a slider for about this long before it drags
    page.evaluate(COUNT, look)
    page.mouse.down()
    start = page.evaluate("performance.now()")
    for step in range(1, 101):
        page.mouse.move(left + (box["width"] - 14) * step / 100, middle)
        page.evaluate(
            "(t) => new Promise((r) => setTimeout(r, t - performance.now()))",
            start + step * 1000 / 30,
        )
    count = page.evaluate("painted.delete(''), painted.size - 1")
    took = page.evaluate("performance.now()") - start
    page.mouse.up()
    notebook.delay(0)
    return f"{count} in {took / 1000:.1f} s"


def forest(lab):
    """A slow model: the first row comes before importance, and controls get their turn meanwhile."""
    notebook = lab.open(FOREST.format(folder=str(Path(__file__).parent)))
    page, working = notebook.page, notebook.page.locator(".gw-importance progress")
    page.locator(".gw-contributions rect.bar").first.wait_for(state="attached")
    start, early = time.perf_counter(), working.is_visible()
    waits = page.evaluate(LATENCY, [["labels"], "type", 13])
    during = working.is_visible()
    working.wait_for(state="hidden", timeout=120_000)
    header("Default RandomForestClassifier, 30k rows", "")
    row("Progress shows when the first row is painted", early)
    row(f"Typed row, median ms (importance still working: {during})", round(np.median(waits)))
    row("Until importance is done, with those rows between, s", round(time.perf_counter() - start))
    notebook.close()


def main(quick):
    """``quick`` times only the controls, on one table."""
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder)) as lab:

        def notebook(size, cell):
            return lab.open(
                SETUP.format(folder=str(Path(__file__).parent), size=(SHAPES | SIZES)[size]), cell
            )

        header("Control", "Table", "Median ms", "95th percentile ms")
        drags = {}
        for panels in [1] if quick else [1, 2]:
            page = notebook("30k", BASELINE.format(panels=panels))
            name = f"interact + matplotlib, {panels} chart{'s' * (panels - 1)}"
            row(name, "30k", *latency(page, ["image"], "slide").round())
            if panels == 2:
                page.page.evaluate("document.querySelector('.noUi-target').noUiSlider.set(0)")
                drags[name] = steps_painted(page, ".noUi-target", "image")
            page.close()
        for size in ["30k"] if quick else ["500 rows", "30k", "1M", "300 columns", "5,000 columns"]:
            page = notebook(size, "gw.explore(ex)")
            for name, control in CONTROLS.items():
                row(f"Explorer, {name}", size, *latency(page, ["bars", "labels"], control).round())
                page.page.locator(".gw-row-slider input").dispatch_event("change")
            if size in SIZES and not quick:
                for name, slider in SLIDERS.items():
                    drags[f"Explorer, {name}, {size}"] = steps_painted(page, slider, "bars")
            page.close()
        if quick:
            return
        header("100-step drag, 100 ms round trip", "Steps painted")
        for name, count in drags.items():
            row(name, count)
        forest(lab)


if __name__ == "__main__":
    main(quick="--quick" in sys.argv)
