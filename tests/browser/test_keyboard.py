"""Keys stay in our controls, the focus is never dropped, and typing survives a redraw."""

import pytest
from playwright.sync_api import expect
from screen import KNOWN, eventually

pytestmark = pytest.mark.browser

CELLS = """() => {
  const { content, model } = jupyterapp.shell.currentWidget;
  return [content.activeCellIndex, [...model.cells].map((c) => [c.id, c.type, c.executionCount])];
}"""
FOCUS_IS_OURS = "Boolean(document.activeElement.closest('.gw-explorer'))"
CONTROLS = ":is(button, select, input, .noUi-handle):visible:not(:disabled)"


def state(notebook, expression, expected):
    def check():
        assert notebook.value(expression) == expected

    eventually(check)


def test_no_key_in_any_control_edits_the_notebook(open_notebook):
    nb = open_notebook(
        KNOWN,
        "gw.explore(GLMRegressor(), X, y).show('Tune')",
        "gw.lessons.glm_parts()",
        "gw.widgets.Toolbar(gw.ModelManager(ui.manager.models))",
    )
    page = nb.page
    expect(page.locator(".gw-toolbar")).to_have_count(3)
    expect(page.get_by_label("age, typed")).to_be_visible()
    before = page.evaluate(CELLS)[1]
    # One control of each kind in each output: "m" makes Markdown, "x" cuts and "b" inserts.
    kinds = ["select", "button", "[type=checkbox]", "[type=range]", "[type=number]", ".noUi-handle"]
    pressed = 0
    for output in page.locator(".jp-Cell-outputArea").all():
        for kind in kinds:
            for control in output.locator(f"{kind}{CONTROLS}").all()[:1]:
                control.focus()
                active = page.evaluate(CELLS)[0]
                for key in ("m", "x", "b", "ArrowDown", "Shift+Enter", "Escape"):
                    page.keyboard.press(key)
                assert page.evaluate(CELLS) == [active, before], kind
                pressed += 1
    assert pressed >= 15
    page.locator(".gw-lesson .bqplot").first.click()
    page.keyboard.press("x")
    page.wait_for_timeout(1500)  # for the pictures, whose last change would undo the save
    page.keyboard.press("Control+s")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    assert page.evaluate(CELLS)[1] == before


def test_the_explorer_works_by_keyboard_and_keeps_the_focus(open_notebook):
    nb = open_notebook(KNOWN)
    page, keys = nb.page, nb.page.keyboard

    def tab_to(control, key="Tab"):
        control.wait_for()
        for _ in range(40):
            if control.evaluate("(node) => node === document.activeElement"):
                return
            keys.press(key)
            assert page.evaluate(FOCUS_IS_OURS)
        raise AssertionError("The control is not in the tab order.")

    def edit_age():
        tab_to(age := page.get_by_label("age, typed"))
        keys.press("Control+a")
        keys.type("33\n")
        state(nb, "ui.manager.edits", {"age": 33})
        return age

    page.get_by_label("Model").focus()
    tab_to(page.get_by_label("Feature", exact=True))
    keys.press("a")  # from All to age
    state(nb, "ui.manager.feature", "age")
    tab_to(page.get_by_label("Next row"))
    keys.press("ArrowRight")
    state(nb, "ui.manager.sample_id", 1)
    age = edit_age()
    tab_to(page.get_by_label("Reset age to 30"))
    keys.press("Enter")
    state(nb, "ui.manager.edits", {})
    expect(age).to_be_focused()

    edit_age()
    tab_to(row := page.get_by_label("Row", exact=True), "Shift+Tab")
    row.clear()
    keys.press("Enter")
    expect(row).to_have_value("1")
    tab_to(page.get_by_role("button", name="Train"), "Shift+Tab")
    keys.press("ArrowRight")
    expect(page.get_by_role("button", name="Test")).to_be_focused()
    assert nb.value("[ui.manager.sample_id, ui.manager.edits]") == [1, {"age": 33}]

    tab_to(reset := page.get_by_role("button", name="Reset", exact=True))
    keys.press("Enter")
    expect(reset).to_be_disabled()
    expect(page.locator(".gw-field :focus")).to_have_count(1)
    tab_to(page.get_by_label("Reach"), "Shift+Tab")
    keys.type("99\n")
    tab_to(page.get_by_label("Set age to 35"))
    keys.press("Enter")
    state(nb, "ui.manager.edits", {"age": 35})
    expect(age).to_be_focused()

    nb.run("ui.show('Diagnose')")  # which takes the focused control off the page
    expect(page.get_by_role("heading", name="Residuals")).to_be_visible()
    page.wait_for_function(FOCUS_IS_OURS)


def test_typing_goes_on_when_the_form_is_laid_out_again(open_notebook):
    nb = open_notebook(KNOWN)
    page, age = nb.page, nb.page.get_by_label("age, typed")
    expect(page.locator(".gw-name")).to_have_text(["g", "age"])
    age.clear()
    page.keyboard.type("4")
    nb.run("ui.manager.use_test = True")  # a new ranking, as when a forest's is done
    expect(page.locator(".gw-name")).to_have_text(["age", "g"])
    assert nb.value("ui.manager.edits") == {}
    page.keyboard.type("2\n")
    state(nb, "ui.manager.edits", {"age": 42})


def test_keys_change_nothing_until_they_make_a_valid_choice(open_notebook):
    nb = open_notebook(KNOWN)
    page, error = nb.page, nb.page.locator(".gw-row .gw-error")
    age, row = page.get_by_label("age, typed"), page.get_by_label("Row", exact=True)
    expect(age).to_be_visible()
    nb.run("ui.manager.update(sample_id=1, edits={'age': 33})")
    expect(age).to_have_value("33")
    age.fill("44")
    age.press("Escape")
    expect(age).to_have_value("33")

    row.select_text()
    page.keyboard.type("0.2\n")
    expect(error).to_contain_text("There is no row 0.2.")
    row.fill("")
    row.press("Enter")
    expect(error).to_be_hidden()

    jump = page.get_by_label("Jump to")
    jump.press("ArrowDown")
    jump.press("ArrowDown")
    expect(jump).to_have_value("lowest")
    assert nb.value("[ui.manager.sample_id, ui.manager.edits]") == [1, {"age": 33}]
    jump.press("Enter")
    state(nb, "ui.manager.sample_id", 0)
    expect(jump).to_have_value("…")
