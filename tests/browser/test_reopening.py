"""A notebook on the day after: no kernel holds its widgets."""

import base64

import nbformat
import pytest
from playwright.sync_api import expect
from screen import KNOWN, assert_bars

pytestmark = pytest.mark.browser

IN_A_BOX = """
import ipywidgets
ipywidgets.VBox([gw.widgets.ImportancePanel(gw.ModelManager(ui.manager.models))])"""
NOT_LIVE = "Run this cell to make them live"


def test_the_charts_are_as_last_saved(lab):
    nb = lab.open(KNOWN, "(lesson := gw.lessons.boosting())", IN_A_BOX)
    page, pictures = nb.page, nb.page.locator(".gw-saved")
    page.get_by_label("Next row").click()
    page.get_by_label("age, typed").fill("70")
    page.keyboard.press("Enter")
    assert_bars(page, "contributions", ["age", "g"], [50, -10])
    page.locator(".gw-lesson").get_by_role("slider").first.press("ArrowRight")
    said = ["what if age were 70, not 30", "With 1 tree,"]
    expect(pictures).to_contain_text(said)
    expect(page.locator(".gw-saved:visible")).to_have_count(0)
    expect(page.locator(".gw-importance:visible")).to_have_count(2)
    nb.command("docmanager:save")
    path = lab.folder / page.url.split("?")[0].rpartition("/")[2]
    assert nb.errors == []
    nb.close()

    # Any change to the file makes it one that this user has not signed.
    document = nbformat.read(path, 4)
    document.cells[0].source += " "
    nbformat.write(document, lab.folder / "untrusted.ipynb")
    for name, trusted in [("untrusted.ipynb", False), (path.name, True)]:
        nb = lab.visit(f"lab/workspaces/reopened{trusted}/tree/{name}")
        assert (
            nb.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(0).trusted") == trusted
        )
        for at, words in enumerate(said):
            output = nb.page.locator(".jp-Cell-outputArea").nth(at)
            expect(output.get_by_text(words)).to_be_visible()
            expect(output.get_by_text(NOT_LIVE)).to_be_visible()
            expect(output.locator("img").first).to_be_visible()
            assert "widget" not in output.inner_text()
        chart = nb.page.get_by_alt_text("Contributions").get_attribute("src").partition(",")[2]
        assert ">+50.0<" in base64.b64decode(chart).decode()
        if trusted:
            nb.run_all()
            assert_bars(nb.page, "contributions", ["age", "g"], [-50, -40])
            expect(nb.page.locator(".gw-saved:visible")).to_have_count(0)
        nb.close()
