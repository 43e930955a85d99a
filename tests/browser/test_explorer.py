import numpy as np
import pytest
from playwright.sync_api import expect
from screen import KNOWN, assert_bars, assert_row_is_the_kernels, eventually, painted

pytestmark = pytest.mark.browser

DIABETES = """
import glmwidgets as gw
data = gw.load("Diabetes")
ui = gw.explore(gw.models.GLMRegressor(family="gamma"), data[["age", "sex", "bmi", "glucose"]], data.progression)
ui"""


def trait(notebook, name, expected):
    def check():
        assert notebook.value(f"ui.manager.{name}") == expected

    eventually(check)


def test_every_control_in_both_directions(open_notebook):
    nb = open_notebook(KNOWN)
    page, row = nb.page, nb.page.get_by_label("Row", exact=True)
    assert_bars(page, "importance", ["g", "age"], [1400 / 2566.7, 1166.7 / 2566.7])
    assert_bars(page, "coefficients", ["age", "g = c", "g = b"], [100, 90, 30])
    assert_bars(page, "contributions", ["age", "g"], [-50, -40])
    assert painted(page, "contributions")["values"] == ["20", "a"]
    expect(page.locator(".gw-contributions .gw-subtitle")).to_contain_text("Baseline 130.0")

    page.locator(".gw-importance rect.bar").first.hover()
    expect(page.locator(".gw-importance rect.bar title")).to_have_text(
        "g: 54.5455% of the variance"
    )
    page.locator(".gw-importance rect.bar").first.click()
    trait(nb, "feature", "g")
    assert_bars(page, "coefficients", ["a", "b", "c"], [0, 30, 90])
    page.keyboard.press("ArrowRight")
    trait(nb, "sample_id", 1)
    page.get_by_label("Feature", exact=True).select_option("age")
    trait(nb, "feature", "age")
    row.fill("2")
    row.press("Enter")
    assert_bars(page, "contributions", ["g", "age"], [50, -10])
    expect(page.locator(".gw-readout")).to_contain_text("Predicted 170.0")
    page.get_by_label("Centred").uncheck()
    assert_bars(page, "contributions", ["g", "age"], [90, 40])
    page.get_by_label("Original scale").uncheck()
    expect(page.locator(".gw-contributions .tick text", has_text="0.4")).to_have_count(1)
    page.get_by_label("Coefficients").check()
    expect(page.locator(".gw-contributions .dot")).to_have_count(2)
    page.get_by_role("button", name="Test").click()
    assert_bars(page, "importance", ["age", "g"], [1, 0])
    page.get_by_label("Previous row").click()
    page.get_by_label("Model").select_option("log")
    state = "model", "feature", "sample_id", "centered", "original_scale", "use_test"
    for name, expected in zip(state, ["log", "age", 0, False, False, True], strict=True):
        trait(nb, name, expected)

    nb.run(
        "ui.manager.update(model='line', feature='g', sample_id=5, centered=True, original_scale=True, use_test=False)"
    )
    expect(page.get_by_label("Model")).to_have_value("line")
    expect(page.get_by_label("Feature", exact=True)).to_have_value("g")
    expect(row).to_have_value("5")
    expect(page.get_by_label("Index")).to_have_value("u")
    expect(page.get_by_label("Centred")).to_be_checked()
    expect(page.get_by_label("Original scale")).to_be_checked()
    expect(page.locator(".gw-toolbar .mod-active").first).to_have_text("Train")
    page.get_by_label("Jump to").select_option("lowest")
    trait(nb, "sample_id", 0)
    page.get_by_role("button", name="Waterfall").click()

    def waterfall():
        chart = painted(page, "contributions")
        assert chart["labels"] == ["Baseline", "age", "g", "Total"]
        np.testing.assert_allclose(
            chart["bars"][1:3], [[80, 130], [40, 80]], atol=chart["tolerance"]
        )

    eventually(waterfall)


def test_what_if(open_notebook):
    nb = open_notebook(KNOWN)
    page, age = nb.page, nb.page.get_by_label("age, typed")
    age.fill("100")
    age.press("Enter")
    page.get_by_label("g", exact=True).select_option("b")
    trait(nb, "edits", {"age": 100, "g": "b"})
    assert_bars(page, "contributions", ["age", "g"], [110, -10])
    chart = painted(page, "contributions")
    np.testing.assert_allclose(chart["outlines"].sum(axis=1), [-50, -40], atol=chart["tolerance"])
    expect(page.locator(".gw-readout")).to_contain_text("was 40.00")
    expect(page.get_by_label("Outside the training range, 20 to 70")).to_be_visible()
    page.get_by_label("Reset age to 20").click()
    trait(nb, "edits", {"g": "b"})
    page.get_by_role("button", name="Reset", exact=True).click()
    trait(nb, "edits", {})

    page.get_by_label("Reach").fill("99")
    page.keyboard.press("Enter")
    page.get_by_label("Set age to 50").dblclick(delay=150)
    expect(page.locator(".gw-whatif .gw-subtitle")).to_contain_text("Change a value")
    expect(page.locator(".gw-whatif .gw-error")).to_be_hidden()
    trait(nb, "edits", {"age": 50})
    page.locator(".gw-effect rect.bar").nth(2).click()
    trait(nb, "edits", {"age": 50, "g": "c"})

    page.get_by_label("Model").select_option("log")
    for typed, message in [("0", "cannot take 0 for 'age'"), ("1,5", "no decimal comma")]:
        age.fill(typed)
        age.press("Enter")
        expect(page.locator(".gw-whatif .gw-error")).to_contain_text(message)
        expect(page.locator(".gw-readout")).to_have_css("opacity", "1")
        expect(age).to_have_value("50")
    page.get_by_label("Next row").click()
    expect(page.locator(".gw-whatif .gw-error")).to_be_hidden()


def hold(page, slider):
    """Put the mouse down on a slider; returns a function that moves it to a share of the way."""
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()

    def move(share, steps=1):
        page.mouse.move(
            box["x"] + 7 + share * (box["width"] - 14), box["y"] + box["height"] / 2, steps=steps
        )

    move(0.5)
    page.mouse.down()
    return move


def play(notebook, move):
    """Drag until the browser is showing a position that the kernel has not been told of."""

    def ahead():
        before = notebook.value("ui.manager.local.prediction")
        move(next(shares))
        notebook.page.wait_for_timeout(250)
        assert notebook.value("ui.manager.local.prediction") == before
        assert float(notebook.page.locator(".gw-readout b").first.inner_text()) != pytest.approx(
            before, 1e-3
        )

    shares = iter([0.9, 0.1] * 100)
    eventually(ahead)


def test_after_any_drag_the_screen_is_the_kernels(open_notebook):
    nb = open_notebook(DIABETES)
    page = nb.page
    age, rows = page.get_by_label("age", exact=True), page.get_by_label("Drag through the rows")
    for delay in (0, 100):
        nb.delay(delay)
        for slider in (age, rows):
            move = hold(page, slider)  # released before any frames arrive
            move(0.2, steps=3)
            page.mouse.up()
            assert_row_is_the_kernels(nb)
            move = hold(page, slider)
            play(nb, move)
            move(0.7, steps=5)
            page.mouse.up()
            assert_row_is_the_kernels(nb)

    # Away and back to where the kernel is: it has nothing new to send, yet the screen must follow.
    nb.delay(0)
    move = hold(page, age)
    play(nb, move)
    move(0.5)
    page.mouse.up()
    assert_row_is_the_kernels(nb)
    start = nb.value("ui.manager.sample_id")
    for _ in range(20):
        page.get_by_label("Next row").click()
    trait(nb, "sample_id", start + 20)
    assert_row_is_the_kernels(nb)

    nb.command("docmanager:save")
    play(nb, hold(page, age))
    page.reload()
    nb.wait_for_kernel()
    page.locator(".gw-contributions rect.bar").first.wait_for(state="attached")
    assert_row_is_the_kernels(nb)
    nb.errors.clear()  # JupyterLab's own, from reloading


def test_a_stale_filmstrip_is_never_played(open_notebook):
    nb = open_notebook(DIABETES)
    page = nb.page
    move = hold(page, page.get_by_label("age", exact=True))
    play(nb, move)
    nb.run("ui.manager.sample_id = 200")
    expect(page.get_by_label("Row", exact=True)).to_have_value("200")
    bmi = f"{nb.value('float(data.bmi[200])'):g}"
    for share in np.linspace(0, 1, 15):
        move(share)
        assert page.get_by_label("bmi, typed").input_value() == bmi
        assert bmi in painted(page, "contributions")["values"]
    page.mouse.up()
    assert_row_is_the_kernels(nb)
    trait(nb, "edits", {"age": 79})


def test_a_flag_and_a_typed_row_are_painted_before_the_kernel_answers(open_notebook, tmp_path):
    nb = open_notebook(KNOWN)
    page, row = nb.page, nb.page.get_by_label("Row", exact=True)
    # The kernel notes each frame that it sends, and answers no change while `held` exists.
    nb.run(f"""
import os, time
frames, send = [], ui.toolbar.foresight.send
ui.toolbar.foresight.send = lambda film: (send(film), frames.append(film["slider"]))
def wait(change):
    while os.path.exists({str(held := tmp_path / "held")!r}):
        time.sleep(0.02)
ui.manager.unobserve(ui.screen.draw, "selection")
ui.manager.observe(wait, "selection")
ui.manager.observe(ui.screen.draw, "selection")""")

    def foresee(frame):
        def check():
            assert nb.value("frames[-1:]") == [frame]

        eventually(check)

    row.fill("2")
    foresee('{"sample_id":2}')
    held.touch()
    row.press("Enter")
    assert_bars(page, "contributions", ["g", "age"], [50, -10])
    held.unlink()
    assert_row_is_the_kernels(nb)
    page.get_by_label("Centred").hover()
    foresee('{"centered":false}')
    held.touch()
    page.get_by_label("Centred").click()
    assert_bars(page, "contributions", ["g", "age"], [90, 40])
    held.unlink()
    assert_row_is_the_kernels(nb)

    # The kernel goes to another row first, which makes the frame that is played a wrong one.
    foresee('{"centered":true}')
    nb.delay(400)
    page.get_by_label("Next row").dispatch_event("click")
    page.get_by_label("Centred").click()
    trait(nb, "sample_id", 3)
    nb.delay(0)
    assert_row_is_the_kernels(nb)


def test_two_explorers_hostile_names_and_classes(open_notebook):
    names = ["<b>a</b>", "$x$", 'a & "b"']
    nb = open_notebook(
        KNOWN,
        f"""
wine = gw.load("Wine")
X = wine.iloc[:, :3].set_axis({names!r}, axis=1)
other = gw.explore({{"<i>m</i>": GLMClassifier()}}, X, wine.cultivar.map(lambda c: f"<u>{{c[-1]}}$"))
other""",
    )
    second = nb.page.locator(".gw-explorer").nth(1)
    second.get_by_label("Class").select_option("<u>2$")
    expect(second.locator(".gw-readout")).to_contain_text("P(<u>2$)")
    second.get_by_label("Next row").click()
    expect(second.get_by_label("Row", exact=True)).to_have_value("1")
    assert sorted(second.locator(".gw-name").all_inner_texts()) == sorted(names)
    assert sorted(painted(nb.page, "contributions", 1)["labels"]) == sorted(names)
    assert second.locator("u, i:not(.gw-histogram i, .fa, button i), mjx-container").count() == 0
    assert nb.value("[other.manager.target_class, ui.manager.sample_id]") == ["<u>2$", 0]
    assert_bars(nb.page, "contributions", ["age", "g"], [-50, -40])


def test_glm_gbm_and_forest_keep_the_row_and_the_feature(downloads, shared, open_notebook):
    nb = open_notebook(
        f"""
import os, glmwidgets as gw
from glmwidgets.models import *
os.environ["GLMWIDGETS_DATA"] = {str(shared / "data")!r}
X = gw.load("BikeSharing"); y = X.pop("cnt")
models = {{"GLM": GLMRegressor(), "GBM": GBMRegressor(30), "DRF": DRFRegressor(20), "Tree": TreeRegressor()}}
ui = gw.explore(models, X, y, sample_id=42, feature="temp", top_k=12)
ui"""
    )
    page = nb.page
    titles = {
        "GBM": "Loss by number",
        "DRF": "each tree",
        "Tree": "decision path",
        "GLM": "Coefficients",
    }
    for name, title in titles.items():
        page.get_by_label("Model").select_option(name)
        expect(page.locator(".gw-coefficients .gw-title")).to_contain_text(title, timeout=30_000)
        expect(page.get_by_label("Centred")).to_be_enabled(enabled=name == "GLM")
        subtitle = "17,379 rows" if name == "GLM" else "sample of 2,000 rows"
        expect(page.locator(".gw-importance .gw-subtitle")).to_contain_text(
            subtitle, timeout=30_000
        )
        expect(page.locator(".gw-effect .gw-title")).to_have_text("Effect of temp")
        expect(page.get_by_label("Row", exact=True)).to_have_value("42")
        table = nb.value("ui.manager.local.table[['term', 'effect']].to_dict('list')")
        assert_bars(page, "contributions", table["term"], table["effect"])
