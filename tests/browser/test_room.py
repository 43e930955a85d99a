"""Charts in the room that they have: a narrow window, a projector, a phone, the dark theme."""

import re
from functools import partial

import pytest
from long_names import long_names
from playwright.sync_api import expect
from screen import KNOWN, eventually, painted

import glmwidgets as gw

pytestmark = pytest.mark.browser
LESSONS = [name for name in gw.lessons.__all__ if name.islower()]
# Texts that leave their chart or run into each other. Slanted names' boxes overlap harmlessly.
_FAULTS = """(charts) => charts.flatMap((chart) => {
  const edge = chart.getBoundingClientRect();
  const texts = [...chart.querySelectorAll("text")].filter((text) => text.textContent.trim() && text.getBBox().width)
    .map((node) => ({ text: node.textContent, box: node.getBoundingClientRect(), m: node.getCTM() }));
  const level = texts.filter(({ m }) => Math.abs(m.a * m.b) < 0.01);
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2.5 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2.5;
  const outside = ({ box }) => box.left < edge.left - 2 || box.right > edge.right + 1 ||
    box.top < edge.top - 2 || box.bottom > edge.bottom + 2;
  return [
    ...texts.filter(outside).map(({ text }) => `clipped: ${text}`),
    ...level.flatMap((a, at) => level.slice(0, at).filter((b) => meet(a.box, b.box))
      .map((b) => `overprinted: ${a.text} and ${b.text}`)),
  ];
})"""
_OVERFLOWING = """(all) => all.filter((node) =>
  node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1
).map((node) => node.textContent)"""


def assert_legible(charts):
    def check():
        assert charts.evaluate_all(_FAULTS) == []

    expect(charts.last.locator(".tick").first).to_be_attached()
    eventually(check)


def card(page, title):
    return page.locator(".gw-card").filter(has=page.locator(".gw-title", has_text=title))


def test_long_names_in_a_narrow_window_and_a_wide_one(lab, open_notebook):
    X, y = long_names()
    X.assign(y=y).to_csv(lab.folder / "long.csv", index=False)
    cell = """
import pandas as pd, glmwidgets as gw
X = pd.read_csv("long.csv"); y = X.pop("y")
(ui := gw.explore(gw.models.GLMRegressor(family="poisson"), X, y))"""
    nb = open_notebook(cell, width=720, height=4000)
    page, charts = nb.page, nb.page.locator(".gw-panel > .bqplot")
    expect(page.locator("#filebrowser")).to_be_visible()
    expect(charts).to_have_count(4)

    def names_are_whole_and_bars_have_room():
        for panel in ("importance", "contributions"):
            assert set(painted(page, panel)["labels"]) == set(X)
            assert page.locator(f".gw-{panel} .plotarea_events").bounding_box()["width"] > 200

    eventually(names_are_whole_and_bars_have_room)
    assert_legible(charts)
    assert page.locator(".gw-title, .gw-subtitle").evaluate_all(_OVERFLOWING) == []

    region = X.columns[-1]
    page.get_by_label("Feature", exact=True).select_option(region)
    expect(page.locator(".gw-coefficients .gw-title")).to_contain_text(region)
    assert_legible(charts)
    page.get_by_role("button", name="Diagnose").click()
    expect(charts).to_have_count(4)
    expect(card(page, "Summary")).to_contain_text("AIC")
    assert_legible(charts)
    assert card(page, "Summary").locator(".widget-html-content").evaluate_all(_OVERFLOWING) == []

    page.set_viewport_size({"width": 1440, "height": 4000})
    for title in ("Residuals", "Actual and predicted"):
        levels = card(page, title).locator(".axis[text-anchor=middle] .tick")
        expect(levels).to_have_text([f"R{at:02}" for at in range(30)])
    assert_legible(charts)
    dots = card(page, "Residuals").locator(".dot")
    heights = dots.evaluate_all("dots => dots.map((dot) => dot.getBoundingClientRect().y)")
    dots.nth(heights.index(min(heights))).hover()
    tip = card(page, "Residuals").locator(".bqplot")
    expect(tip).to_have_attribute("title", re.compile(f"{region} = R27"))

    # A page that was last laid out for a wide window comes back in a narrow one.
    page.get_by_role("button", name="Interpret").click()
    expect(page.locator(".gw-contributions .tick").first).to_be_attached()
    page.get_by_role("button", name="Diagnose").click()
    page.set_viewport_size({"width": 720, "height": 4000})
    page.get_by_role("button", name="Interpret").click()
    expect(page.locator(".gw-contributions .tick").first).to_be_attached()
    eventually(names_are_whole_and_bars_have_room)


def test_a_whole_row_takes_the_click_and_a_change_of_row_no_measuring(open_notebook):
    nb = open_notebook(KNOWN.replace("test=(test, [0, 0])", "test=(test, [0, 0]), use_test=True"))
    page, chart = nb.page, nb.page.locator(".gw-importance .bqplot")
    name = chart.locator(".tick text").get_by_text("g", exact=True)  # whose bar has no length
    expect(name).to_be_attached()
    page.wait_for_timeout(1000)
    box, row = chart.bounding_box(), name.bounding_box()
    for across, picked in [(3, "g"), (box["width"] / 2, "All"), (box["width"] - 3, "g")]:
        chart.click(position={"x": across, "y": row["y"] - box["y"] + 12})
        expect(page.get_by_label("Feature", exact=True)).to_have_value(picked)
    expect(chart).to_have_attribute("title", "g: 0.0000% of the variance")

    page.wait_for_timeout(500)
    nb.run(
        "heard = []\nfor panel in ui.screen.panels:\n"
        "    panel.caption.on_msg(lambda _, message, buffers: heard.append(message['type']))"
    )
    page.get_by_label("Next row").click()
    expect(page.get_by_label("Row", exact=True)).to_have_value("1")
    page.wait_for_timeout(500)
    assert "size" not in nb.value("heard")
    page.set_viewport_size({"width": 1300, "height": 900})

    def measured():
        assert "size" in nb.value("heard")

    eventually(measured)
    actual, edge = (page.locator(c).last.bounding_box() for c in (".gw-readout b", ".gw-explorer"))
    assert actual["x"] + actual["width"] < edge["x"] + edge["width"] - 4


def test_each_lesson_fits_a_projector(open_notebook):
    cells = [f"({name} := gw.lessons.{name}())" for name in LESSONS]
    nb = open_notebook("import glmwidgets as gw", *cells, width=853, height=480)  # 1280 x 720, 150%
    area = nb.page.locator(".jp-WindowedPanel-outer")
    expect(nb.page.locator(".gw-lesson")).to_have_count(len(LESSONS))

    def fits(name, lesson):
        lesson.evaluate("(node) => node.scrollIntoView({ block: 'center' })")
        # Until the kernel has heard of the room, the charts are those of another width.
        widths = [chart.bounding_box()["width"] for chart in lesson.locator(".bqplot").all()]
        heard = nb.value(f"[chart.canvas.room.width for chart in {name}.charts]")
        assert heard == pytest.approx(widths, abs=5)
        room = area.bounding_box()
        for part in lesson.locator(".gw-controls, .bqplot, .gw-sentence").all():
            box = part.bounding_box()
            for start, size in [("x", "width"), ("y", "height")]:
                assert room[start] <= box[start]
                assert box[start] + box[size] <= room[start] + room[size]
        assert (
            lesson.locator("xpath=. | .//*[contains(@class, 'gw-card')]").evaluate_all(_OVERFLOWING)
            == []
        )
        for plot in lesson.locator(".plotarea_events").all():
            assert min(plot.bounding_box()["width"], plot.bounding_box()["height"]) > 50

    for _ in ("with the file browser", "without"):
        for name, lesson in zip(LESSONS, nb.page.locator(".gw-lesson").all(), strict=True):
            eventually(partial(fits, name, lesson))
            assert_legible(lesson.locator(".bqplot"))
        nb.command("application:toggle-left-area")


def test_a_lists_arrow_follows_the_theme(open_notebook):
    nb = open_notebook(KNOWN)
    arrow = nb.page.get_by_label("Model")
    expect(arrow).to_have_css("background-image", re.compile(r"rgba?\(0, 0, 0, 0\.\d"))
    try:
        nb.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(arrow).to_have_css("background-image", re.compile(r"rgba?\(255, 255, 255"))
    finally:
        nb.command("apputils:change-theme", theme="JupyterLab Light")


def test_the_report_on_a_phone(lab, tmp_path):
    X, y = long_names()
    ui = gw.explore(gw.models.GLMRegressor(family="poisson"), X, y, edits={X.columns[2]: 120})
    ui.save(path := tmp_path / "report.html")
    page = lab.browser.new_context(viewport={"width": 360, "height": 740}).new_page()
    page.goto(path.as_uri())
    scales = page.locator("svg text").evaluate_all(
        "(all) => all.map((text) => text.getScreenCTM()).map(({ a, b }) => Math.hypot(a, b))"
    )
    assert 12 * min(scales) >= 11
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".gw-still > svg").evaluate_all(_FAULTS) == []
    assert "120 !" in page.locator("svg text").all_text_contents()
    page.context.close()
