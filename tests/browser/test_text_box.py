"""The text box of a column whose words the model reads."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

JOBS = """
import glmwidgets as gw
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
jobs, pay = ["bus driver", "shop assistant", "truck driver", "shop owner"], [31, 24, 38, 45]
ui = gw.explore(make_pipeline(CountVectorizer(), Ridge()), jobs, pay)
ui"""


def test_typed_text_is_applied_and_its_words_are_drawn(open_notebook):
    notebook = open_notebook(JOBS)
    page = notebook.page
    box = page.locator(".gw-form textarea")
    expect(box).to_have_value("bus driver")
    box.fill("truck")
    box.press("Shift+Enter")
    box.press_sequentially("owner")
    assert notebook.value("ui.manager.edits") == {}
    box.press("Enter")
    expect(page.get_by_text("owner", exact=True).first).to_be_visible()
    assert notebook.value("ui.manager.edits") == {"text": "truck\nowner"}
    box.fill("a slip")
    box.press("Escape")
    expect(box).to_have_value("truck\nowner")
