"""A slow browser: the script loads once, and nothing is lost however late that is."""

import pytest
from playwright.sync_api import expect
from screen import KNOWN, assert_bars

pytestmark = pytest.mark.browser

# Counts the scripts that anywidget loads, and makes each miss its limit of two seconds.
SLOW_SCRIPTS = """() => {
  window.scripts = 0;
  window.Blob = class extends Blob {
    constructor(parts, options) {
      const isScript = options?.type === "text/javascript";
      const wait = "await new Promise((resolve) => setTimeout(resolve, 2500));";
      super(isScript ? [wait, ...parts] : parts, options);
      window.scripts += isScript;
    }
  };
}"""
TUNING = """
data = gw.load("Diabetes")
tuning = gw.explore(GLMRegressor(), data[["age", "bmi"]], data.progression).show("Tune")
tuning"""


def test_a_late_script_is_loaded_once_and_everything_works(open_notebook):
    nb = open_notebook(KNOWN, TUNING, "gw.lessons.boosting()", before=SLOW_SCRIPTS)
    page, first = nb.page, nb.page.locator(".gw-explorer").first
    first.get_by_label("Next row").click()
    assert_bars(page, "contributions", ["age", "g"], [-30, -10])
    expect(first.get_by_label("age, typed")).to_have_value("30")
    first.get_by_label("Feature", exact=True).select_option("age")
    expect(first.locator(".gw-effect .gw-title")).to_have_text("Effect of age")
    page.get_by_role("button", name="Penalty, family").click()
    expect(page.get_by_text("5 folds of the training rows")).to_be_attached(timeout=60_000)
    assert page.evaluate("scripts") == 1

    nb.run("ui.close()")  # the others share its script
    expect(page.locator(".gw-explorer")).to_have_count(2)
    first.get_by_role("button", name="Interpret").click()
    expect(first.locator(".gw-whatif .gw-title")).to_have_text("What if")
