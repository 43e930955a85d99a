import pytest
from playwright.sync_api import expect
from screen import eventually

pytestmark = pytest.mark.browser
CURVED = """
import numpy as np, pandas as pd, glmwidgets as gw
random = np.random.default_rng(0)
X = pd.DataFrame({"age": random.integers(20, 61, 400), "city": random.choice(list("abcd"), 400)})
y = (X.age - 40) ** 2 / 50 + (X.city == "d") + random.normal(0, 0.3, 400)
ui = gw.explore(gw.models.GLMRegressor(), X, y).show("Tune")
tuner = next(panel for panel in ui.screen.panels if hasattr(panel, "keep")).tuner
ui"""


def test_suggestions_bands_and_groups(open_notebook):
    nb = open_notebook(CURVED)
    page = nb.page
    steps = page.locator(".gw-history li")

    def assert_transform(name, expected):
        def check():
            assert nb.value(f"(tuner.model.transforms or {{}}).get({name!r})") == expected

        eventually(check)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)

    page.get_by_role("button", name="A curve in age").click()
    expect(page.get_by_label("Form of age")).to_have_value("curve")
    expect(steps.last.locator("b")).to_contain_text("0.9")
    expect(page.locator(".gw-explorer:focus-within")).to_have_count(1)
    page.get_by_role("button", name="Undo").click()
    expect(steps).to_have_count(1)

    page.get_by_label("Open age").click()
    chart = page.locator(".gw-bands")
    size = chart.bounding_box()
    chart.click(position={"x": size["width"] / 4, "y": 50})
    assert_transform("age", [30])
    edge = page.get_by_label("Edge 1 of age")
    edge.hover()
    page.mouse.down()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=5)
    page.mouse.up()
    assert_transform("age", [50])
    edge.press("ArrowLeft")
    assert_transform("age", [49])
    expect(edge).to_be_focused()
    page.get_by_label("Edges of age").fill("25, 49")
    page.get_by_label("Edges of age").press("Enter")
    assert_transform("age", [25, 49])
    page.get_by_label("Edge 2 of age").press("Delete")
    assert_transform("age", [25])
    expect(page.locator(".gw-terms :focus")).to_have_count(1)
    edge.press("Delete")  # the last edge cannot go, and comes back
    expect(page.locator(".gw-terms .gw-error")).to_contain_text("at least one edge")
    expect(edge).to_be_visible()

    page.get_by_label("Open city").click()
    page.get_by_label("a", exact=True).check()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Space")
    page.get_by_role("button", name="Group 2 levels").click()
    assert_transform("city", {"a": "a + b", "b": "a + b"})

    # The arrows pass over forms without fitting them, until Enter.
    count, form = steps.count(), page.get_by_label("Form of city")
    for key in ("Home", "ArrowDown", "Enter"):
        form.press(key)
    assert_transform("city", "shrink")
    expect(steps).to_have_count(count + 1)
    expect(page.locator(".jp-Cell")).to_have_count(1)
