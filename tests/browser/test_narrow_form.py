"""The what-if form in a narrow window."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

HOUSES = """
import numpy as np, pandas as pd, glmwidgets as gw
random = np.random.default_rng(0)
X = pd.DataFrame({
    "amount_of_previous_payment_in_the_month_1": np.r_[2107536.25, random.uniform(1e6, 3e7, 59)],
    "region": ["north-east", "south-west", "centre"] * 20,
})
y = X.iloc[:, 0] / 7e5 + 30 * (X.region == "south-west")
gw.explore(gw.models.GLMRegressor(), X, y)"""
CLIPPED = """(form) => [...form.querySelectorAll("input, select, .gw-offer")].filter((node) =>
  node.scrollWidth > node.clientWidth + 1 ||
  node.getBoundingClientRect().right > form.getBoundingClientRect().right
).map((node) => node.ariaLabel)"""


def test_values_and_suggestions_can_be_read_whole(open_notebook):
    page = open_notebook(HOUSES, width=720).page
    form = page.locator(".gw-form")
    expect(form.locator("[type=text]")).to_have_value("2,107,536")
    page.get_by_label("Reach").fill("20.123")
    page.keyboard.press("Enter")
    expect(form.locator(".gw-offer:visible")).to_have_text(["→ south-west", "→ 14,090,000"])
    assert form.evaluate(CLIPPED) == []
    assert form.locator("[type=range]").bounding_box()["width"] >= 50
    assert form.locator("select").bounding_box()["width"] >= 100
