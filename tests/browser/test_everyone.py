import pytest
from playwright.sync_api import expect
from screen import assert_bars

pytestmark = pytest.mark.browser
# y = age * (1, 2, 3)[g] exactly. The mean age is 45, and the mean of y is 90.
PRODUCT = """
import pandas as pd, glmwidgets as gw
X = pd.DataFrame({"age": [20, 30, 40, 70, 60, 50], "g": list("abcabc")})
X["y"] = X.age * X.g.map({"a": 1, "b": 2, "c": 3})
ui = gw.explore(gw.glm("y ~ age * g", X), feature="age")
ui"""


def test_everyone_by_keyboard(open_notebook):
    nb = open_notebook(PRODUCT)
    page, form = nb.page, nb.page.locator(".gw-whatif")
    form.get_by_role("button", name="This row").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_label("age, typed")).to_have_value("as it is")
    page.get_by_label("age, typed").fill("60")
    page.keyboard.press("Enter")
    expect(page.locator(".gw-contributions")).to_contain_text("goes from 90.00 to 120.0")
    assert_bars(page, "contributions", ["age", "age:g"], [30, 0])
    form.locator("input[type=range]").focus()
    page.keyboard.press("End")
    expect(page.locator(".gw-contributions")).to_contain_text("goes from 90.00 to 140.0")

    page.get_by_label("By", exact=True).select_option("g")
    expect(page.locator(".gw-effect .gw-key")).to_have_text(["a", "b", "c"])
    page.get_by_role("button", name="Average effects").press("Enter")
    assert_bars(page, "coefficients", ["g = c vs a", "g = b vs a", "age +20"], [90, 45, 40])


def test_an_interactions_bar_opens_a_heat_map_with_every_cell_filled(open_notebook):
    nb = open_notebook(PRODUCT)
    nb.page.locator(".gw-importance rect.bar").last.click()
    expect(nb.page.locator(".gw-effect .gw-title")).to_have_text("age with g")
    filled = nb.page.locator(".gw-effect .curve path.line[style*='fill: rgb']:visible")
    expect(filled).to_have_count(nb.value("len(ui.effect.table())"))
