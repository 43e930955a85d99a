import sys
from pathlib import Path

import pytest
from lab import jupyterlab
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_demo_command_opens_the_tour(chromium, tmp_path):
    with jupyterlab(
        tmp_path, [Path(sys.executable).with_name("glmwidgets"), "demo", "mine"]
    ) as lab:
        notebook = lab.visit("")
        notebook.run_all()
        expect(
            notebook.page.locator(".gw-contributions").first.locator("rect.bar").first
        ).to_be_attached()
        expect(notebook.page.locator(".gw-explorer")).to_have_count(1)
    assert (tmp_path / "mine" / "01_tour.ipynb").exists()
