"""The lessons, and what is left of a chart without a kernel."""

import re
from xml.etree import ElementTree

import nbformat
import pytest
from lab import write_notebook
from playwright.sync_api import expect
from screen import eventually
from tables import mixed

import glmwidgets as gw

pytestmark = pytest.mark.browser
NAMES = ["<b>a</b>", "$x$", 'a & "b"']
# A slider of each lesson, the key pressed on it, and what the sentence must then say.
STEPS = {
    "glm_parts": ("at", "At x = 7.1 "),
    "logistic": ("coefficient", "exp(β) = 2.27"),
    "centring": ("row", "Both predict 76.20"),  # as LinearRegression does
    "overfitting": ("size", "Degree 2"),
    "ridge_and_lasso": ("strength", "At strength 0.13"),
    "smoothness": ("smoothness", "With 28.4 degrees"),
    "boosting": ("trees", "With 1 tree,"),
    "forest": ("trees", "Tree 2 never saw"),
}


def test_each_lesson_follows_its_slider(open_notebook):
    cells = [f"({name} := gw.lessons.{name}())" for name in STEPS]
    nb = open_notebook("import glmwidgets as gw", *cells)
    for at, (name, (control, words)) in enumerate(STEPS.items()):
        lesson, label = (
            nb.page.locator(".gw-lesson").nth(at),
            nb.value(f"{name}.controls['{control}'].description"),
        )
        marks = lesson.locator(".bqplot .svg-figure")
        expect(marks.last.locator("path, rect.bar").first).to_be_attached(timeout=30_000)
        before = [mark.inner_html() for mark in marks.all()]
        lesson.locator(".widget-slider", has_text=label).get_by_role("slider").press("ArrowRight")
        expect(lesson.locator(".gw-sentence")).to_contain_text(words)
        assert [mark.inner_html() for mark in marks.all()] != before
        expect(lesson.get_by_role("slider", name=label)).to_be_focused()
    nb.page.get_by_label("Family").select_option("binomial")
    expect(nb.page.get_by_label("Link")).to_have_value("logit (canonical)")
    expect(nb.page.locator(".gw-lesson").first).to_contain_text("Log-odds of y")


def test_dragging_the_outlier(open_notebook):
    nb = open_notebook("import glmwidgets as gw\n(lesson := gw.lessons.outliers())")
    page, start = nb.page, nb.value("lesson.numbers")
    handle = page.locator(".gw-lesson .dot").last
    expect(page.locator(".gw-lesson .dot")).to_have_count(17)
    nb.delay(60)
    handle.hover()
    box = handle.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] - 20, box["y"] - 190, steps=20)

    def least_squares_has_followed():
        numbers = nb.value("lesson.numbers")
        assert numbers["least squares"][1] > start["least squares"][0] + 0.1
        assert numbers["Huber"] == pytest.approx(start["Huber"], abs=0.08)

    eventually(least_squares_has_followed)  # before the release
    page.mouse.up()
    page.wait_for_timeout(500)
    end = handle.bounding_box()
    assert end["x"] + end["width"] / 2 == pytest.approx(box["x"] - 20, abs=6)
    assert end["y"] + end["height"] / 2 == pytest.approx(box["y"] - 190, abs=6)

    with page.expect_download() as download:
        page.get_by_label("Save this chart as SVG").last.click()
    assert download.value.suggested_filename == "Drag-the-large-point.svg"
    assert len(ElementTree.parse(download.value.path()).findall(".//{*}g/{*}g/{*}circle")) == 17


@pytest.fixture
def ui():
    X, eta, _ = mixed(100)
    X = X[["score", "age", "city"]].set_axis(NAMES, axis=1)
    return gw.explore(gw.models.GLMRegressor(), X, eta, feature="$x$", edits={"$x$": 30})


def test_an_untrusted_notebook_shows_the_charts(lab, ui):
    cell = nbformat.v4.new_code_cell("ui")
    cell.outputs = [nbformat.v4.new_output("display_data", ui._repr_mimebundle_())]
    write_notebook(lab.folder / "saved.ipynb", cell)
    nb = lab.visit("lab/workspaces/saved/tree/saved.ipynb")
    images = nb.page.locator(".jp-OutputArea img")
    expect(images).to_have_count(4)
    assert images.evaluate_all("all => all.map((image) => image.naturalWidth)") == [390] * 4
    expect(nb.page.locator(".jp-OutputArea")).to_contain_text("what if $x$ were 30")
    nb.close()


def test_the_report_opens_offline_and_prints(lab, ui, tmp_path):
    ui.save(path := tmp_path / "report.html", samples=[0, 1])
    page, requests = lab.browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("b, script").count() == 0
    drawn, cells = (page.locator(kind).all_text_contents() for kind in ("svg text", "td"))
    assert {*NAMES, *(f"Effect of {name}" for name in NAMES)} <= set(drawn)
    assert {*NAMES[:2], 'a & "b" = Oslo'} <= set(cells)
    spills = """(all) => all.filter((text) => {
      const [own, chart] = [text, text.closest("svg")].map((node) => node.getBoundingClientRect());
      return own.left < chart.left || own.right > chart.right || own.bottom > chart.bottom;
    }).map((text) => text.textContent)"""
    assert page.locator("svg text").evaluate_all(spills) == []
    assert 1 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4
