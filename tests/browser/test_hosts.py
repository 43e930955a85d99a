"""The explorer outside JupyterLab, each host started by its own command."""

import re
import sys

import pytest
from lab import Notebook, jupyterlab, write_notebook
from playwright.sync_api import expect
from screen import KNOWN, assert_bars

pytestmark = pytest.mark.browser


def use_the_explorer(notebook):
    page = notebook.page
    assert_bars(page, "contributions", ["age", "g"], [-50, -40])
    notebook.errors.clear()  # the host's own, from starting up
    expect(page.locator(".gw-explorer:visible, .gw-saved:visible")).to_have_class(
        [re.compile("gw-explorer")]
    )
    page.get_by_label("Next row").click()
    assert_bars(page, "contributions", ["age", "g"], [-30, -10])
    slider = page.get_by_role("slider", name="age", exact=True)
    slider.hover()
    page.mouse.down()
    page.mouse.move(slider.bounding_box()["x"] + 2000, slider.bounding_box()["y"], steps=8)
    page.mouse.up()
    assert_bars(page, "contributions", ["age", "g"], [50, -10])
    page.get_by_label("Centred").uncheck()
    assert_bars(page, "contributions", ["age", "g"], [100, 30])
    page.get_by_role("button", name="Diagnose").click()
    expect(page.get_by_role("heading", name="Residuals")).to_be_visible()
    assert notebook.errors == []


def test_notebook_7(chromium, tmp_path):
    with jupyterlab(tmp_path, [sys.executable, "-m", "notebook"]) as server:
        use_the_explorer(server.open(KNOWN, route="notebooks"))


def test_voila(chromium, tmp_path):
    write_notebook(tmp_path / "app.ipynb", KNOWN)
    with jupyterlab(tmp_path, [sys.executable, "-m", "voila", "app.ipynb"]) as server:
        notebook = Notebook(server.page())
        notebook.page.goto(server.url)
        use_the_explorer(notebook)
