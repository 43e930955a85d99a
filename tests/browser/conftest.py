import pytest
from lab import CHROMIUM, jupyterlab
from paint import check_after_actions
from playwright.sync_api import expect

expect.set_options(timeout=20_000)  # a busy machine is slow, not wrong


@pytest.fixture(scope="session")
def chromium(unavailable):
    if CHROMIUM is None:
        unavailable("No Chromium or Chrome is on PATH, so the browser tests cannot run.")


@pytest.fixture(scope="module")  # only one Playwright can run at a time, and the demo has its own
def lab(chromium, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture(autouse=True)
def paint_is_checked(monkeypatch):
    """In every test, what the charts paint must be what their frames hold."""
    check_after_actions(monkeypatch)


@pytest.fixture
def open_notebook(lab, paint_is_checked):
    """Opens notebooks, and fails the test if the browser logged an error."""
    opened = []

    def open_one(*cells, **size):
        opened.append(lab.open(*cells, **size))
        return opened[-1]

    yield open_one
    for notebook in opened:
        errors = list(notebook.errors)
        notebook.close()
        assert errors == []
