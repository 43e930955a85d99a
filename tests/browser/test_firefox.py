"""The main test of the explorer, with the form and the keys, in Firefox."""

import pytest
from firefox import FIREFOX, firefox
from lab import Notebook, jupyter_server, write_notebook
from screen import KNOWN, assert_bars, eventually

pytestmark = pytest.mark.browser


@pytest.fixture
def nb(unavailable, tmp_path):
    if FIREFOX is None:
        unavailable("No Firefox is on PATH.")
    write_notebook(tmp_path / "known.ipynb", KNOWN)
    with jupyter_server(tmp_path) as (url, token), firefox(tmp_path / "profile") as page:
        notebook = Notebook(page)
        page.goto(f"{url}/lab/tree/known.ipynb?token={token}")
        notebook.wait_for_kernel()
        notebook.errors.clear()  # JupyterLab's own, from starting up
        notebook.run_all()
        yield notebook
        assert notebook.errors == []


def test_every_control_in_both_directions(nb):
    page, find = nb.page, nb.page.locator

    def trait(name, expected):
        def check():
            assert nb.value(f"ui.manager.{name}") == expected

        eventually(check)

    def fill(selector, text):
        find(selector).click(clicks=3)
        page.type(*text, "Enter")

    assert_bars(page, "importance", ["g", "age"], [1400 / 2566.7, 1166.7 / 2566.7])
    assert_bars(page, "coefficients", ["age", "g = c", "g = b"], [100, 90, 30])
    assert_bars(page, "contributions", ["age", "g"], [-50, -40])
    find(".gw-importance rect.bar").click()
    trait("feature", "g")
    page.type("ArrowRight")
    trait("sample_id", 1)
    find(".gw-toolbar select").nth(2).evaluate("(node) => node.focus()")
    page.type("ArrowDown", "x", "m")
    trait("feature", "age")
    fill(".gw-row [type=number]", "2")
    assert_bars(page, "contributions", ["g", "age"], [50, -10])
    find(".gw-toolbar [type=checkbox]").click()
    assert_bars(page, "contributions", ["g", "age"], [90, 40])

    find("[data-name=age] [type=range]").drag(0.4, 1)
    trait("edits", {"age": 70})
    assert_bars(page, "contributions", ["age", "g"], [100, 90])
    fill("[data-name=age] [type=text]", "30")
    assert_bars(page, "contributions", ["g", "age"], [90, 20])
    fill(".gw-whatif [placeholder=target]", "200")
    find("[aria-label='Set age to 55']").click()
    trait("edits", {"age": 55})
    find(".gw-whatif .widget-button").click()
    trait("edits", {})
    page.wait_for_function("document.activeElement.matches('.gw-field *')")
    find(".gw-toolbar .gw-switch button").nth(1).click()
    trait("use_test", True)

    nb.run("ui.manager.update(sample_id=4, centered=True, use_test=False)")
    assert_bars(page, "contributions", ["age", "g"], [30, -10])
    assert find(".gw-index input").evaluate("(node) => node.value") == "t"
    assert not find(".gw-saved").evaluate("(node) => node.checkVisibility()")
    assert len(find(".jp-CodeCell").all_inner_texts()) == 1
