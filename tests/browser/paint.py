"""The check that every browser test gets: painted ticks, labels and bars are those of the frames."""

import json
import time
from pathlib import Path

import numpy as np
from lab import Notebook
from playwright.sync_api import Locator, Mouse
from screen import eventually

_ACTIONS = ["click", "dblclick", "check", "uncheck", "select_option", "fill", "press"]
_BURST = 0.005  # seconds; a test that acts again so soon means to outrun the kernel
_TOLERANCE = 2.5  # pixels, since bqplot rounds
_FRAMES = f"__import__('runpy').run_path({str(Path(__file__).with_name('frames_shown.py'))!r})"
_CAN_ASK = """() => !window.roundTrip && document.querySelector(".gw-panel > .bqplot") !== null &&
  window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle" """
# Places are in pixels from the plot's left or bottom edge.
_PAINTED = """async () => {
  const box = (node) => node.getBoundingClientRect();
  // The bottom axis, the left, the right, and the right one that is turned inwards.
  const rank = (axis) => ["middle", "end", "start"].indexOf(axis.getAttribute("text-anchor")) +
    Number(Boolean(axis.querySelector(".tick text")?.style.fill));
  const inView = (node) => new Promise((resolve) => {
    const observer = new IntersectionObserver(([seen]) => (observer.disconnect(), resolve(seen.isIntersecting)));
    observer.observe(node);
  });
  const read = async (figure) => {
    const placed = await inView(figure); // bqplot lays out only what is in view
    const plot = box(figure.querySelector(".plotarea_events") ?? figure);
    const axes = [...figure.querySelectorAll(".axis")].sort((a, b) => rank(a) - rank(b)).map((axis) => ({
      title: axis.querySelector(".axislabel").textContent,
      ticks: [...axis.querySelectorAll(".tick")].sort((a, b) => a.__data__ - b.__data__).map((tick) => {
        const { e, f } = tick.getScreenCTM();
        return [tick.querySelector("text").textContent.trim(), e - plot.left, plot.bottom - f];
      }),
    }));
    const bars = [...figure.querySelectorAll("rect.bar")]
      .filter((bar) => bar.style.opacity !== "0" && bar.style.fill !== "none")
      .map(box).sort((a, b) => a.y - b.y)
      .map((bar) => [bar.left - plot.left, bar.right - plot.left, plot.bottom - bar.y - bar.height / 2]);
    const title = figure.parentNode.querySelector(".gw-title")?.textContent;
    return { title, axes, bars, placed, width: plot.width, height: plot.height };
  };
  const figures = [...document.querySelectorAll(".gw-panel:not(.gw-stale) > .bqplot")];
  return Promise.all(figures.filter((figure) => box(figure).width > 0).map(read));
}"""


def assert_paint_is_the_frames(notebook):
    """Wait until every chart on the page shows a frame that the kernel has for it."""

    def check():
        frames = json.loads(notebook.run(f"{_FRAMES}['report']()"))
        if not frames:  # the kernel was restarted, and what is left on the page is not live
            return
        for chart in notebook.page.evaluate(_PAINTED):
            namesakes = [frame for frame in frames if frame["title"] == chart["title"]]
            faults = [_fault(chart, frame) for frame in namesakes or frames]
            assert None in faults, f"{chart['title']}: {faults}"

    eventually(check, seconds=20)


def _fault(chart, frame):
    try:
        (_compare_bars if "bars" in frame else _compare_plot)(chart, frame)
    except AssertionError as fault:
        return str(fault)
    return None


def _compare_plot(chart, frame):
    assert len(chart["axes"]) == 2, "it has not the axes of a plot"
    _compare_axis(chart, chart["axes"][0], frame["x"], upright=False)
    _compare_axis(chart, chart["axes"][1], frame["y"], upright=True)


def _compare_bars(chart, frame):
    assert len(chart["axes"]) == 4, "it has not the axes of a bar chart"
    bottom, *columns = chart["axes"]
    _compare_axis(chart, bottom, frame["x"], upright=False)
    count = len(frame["bars"])
    assert len(chart["bars"]) == count, f"{len(chart['bars'])} bars for {count}"
    for column, texts in zip(columns, frame["columns"], strict=True):
        painted = [text for text, _, _ in column["ticks"]]
        expected = [text.strip() for text in texts] + [""] * (len(painted) - count)
        assert painted == expected, f"{painted} for {expected}"
        heights = [up for _, _, up in column["ticks"][:count]]
        _compare_places(chart, heights, [middle for _, _, middle in chart["bars"]], "rows")
    ends = np.clip(_shares(frame["bars"], frame["x"]), 0, 1) * chart["width"]
    _compare_places(
        chart, np.clip([bar[:2] for bar in chart["bars"]], 0, chart["width"]), ends, "bars"
    )


def _compare_axis(chart, axis, ruler, upright):
    painted = [axis["title"], *(text for text, _, _ in axis["ticks"])]
    expected = [ruler["title"], *(text.strip() for _, text in ruler["ticks"])]
    assert painted == expected, f"{painted} for {expected}"
    places = [up if upright else across for _, across, up in axis["ticks"]]
    shares = _shares([value for value, _ in ruler["ticks"]], ruler)
    _compare_places(chart, places, shares * chart["height" if upright else "width"], "ticks")


def _shares(values, ruler):
    return (np.array(values, float) - ruler["low"]) / (ruler["high"] - ruler["low"])


def _compare_places(chart, painted, expected, what):
    if chart["placed"]:
        close = np.allclose(painted, expected, rtol=0, atol=_TOLERANCE)
        assert close, f"{what} at {np.round(painted)} for {np.round(expected)}"


def check_after_actions(monkeypatch):
    """Check each action's outcome before the next action, and before the notebook closes.

    Checking then, and not at once, lets a test watch the screen settle. Nor is there a check
    while the kernel is busy, the network is slowed or the mouse is down, or within a burst.
    """
    notebooks, state = {}, {"acted": 0.0, "dragging": False}

    def check(page):
        if page in notebooks and not state["dragging"] and page.evaluate(_CAN_ASK):
            assert_paint_is_the_frames(notebooks[page])

    def wrap(owner, name, before=None, after=None):
        original = getattr(owner, name)

        def wrapped(self, *args, **keywords):
            if before:
                before(self)
            result = original(self, *args, **keywords)
            if after:
                after(self)
            return result

        monkeypatch.setattr(owner, name, wrapped)

    def before_action(locator):
        if time.monotonic() - state["acted"] > _BURST:
            check(locator.page)

    for name in _ACTIONS:
        wrap(Locator, name, before_action, lambda _: state.update(acted=time.monotonic()))
    wrap(Mouse, "down", after=lambda _: state.update(dragging=True))
    wrap(Mouse, "up", after=lambda _: state.update(dragging=False))
    wrap(Notebook, "__init__", after=lambda notebook: notebooks.update({notebook.page: notebook}))

    close = Notebook.close

    def checked_close(notebook):
        try:
            check(notebook.page)
        finally:
            close(notebook)

    monkeypatch.setattr(Notebook, "close", checked_close)
