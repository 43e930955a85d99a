import pytest
from playwright.sync_api import expect
from screen import eventually

pytestmark = pytest.mark.browser
VOTE = """
import glmwidgets as gw
from glmwidgets.models import *
X = gw.load("Vote1996"); y = X.pop("vote")
ui = gw.explore({"GLM": GLMClassifier(), "GBM": GBMClassifier(10)}, X[:700], y[:700], test=(X[700:], y[700:]))
ui"""


def card(page, title):
    return page.locator(".gw-card").filter(has=page.locator(".gw-title", has_text=title))


def test_diagnose_and_compare(open_notebook):
    nb = open_notebook(VOTE)
    page = nb.page
    page.get_by_role("button", name="Diagnose").click()
    auc = nb.value("ui.manager.explanation.accuracy().AUC.Train")
    expect(card(page, "ROC")).to_contain_text(f"area {auc:.3f}")
    expect(card(page, "Accuracy")).to_contain_text(f"{auc:.4f}")
    expect(card(page, "Tests of terms").locator("tbody tr")).to_have_count(9)
    dots = card(page, "Residuals").locator(".dot")
    dots.first.wait_for()
    lowest = dots.evaluate_all("dots => dots.map((dot) => dot.getBoundingClientRect().y)")
    dots.nth(lowest.index(max(lowest))).click()
    worst = nb.value("int(ui.manager.explanation.residuals().deviance_residual.idxmin())")
    expect(page.locator(".gw-contributions")).to_be_visible()
    expect(page.get_by_label("Row", exact=True)).to_have_value(str(worst))
    page.get_by_role("button", name="Diagnose").click()
    card(page, "Most influential").locator("rect.bar").first.click()
    first = nb.value("int(ui.manager.explanation.influence().sample_id[0])")
    expect(page.get_by_label("Row", exact=True)).to_have_value(str(first))

    page.get_by_role("button", name="Compare").click()
    names = card(page, "Leaderboard").locator("tbody td:first-child")
    expect(names).to_have_text(nb.value("list(ui.manager.leaderboard.index)"), timeout=30_000)
    page.get_by_label("Feature", exact=True).select_option("age")
    expect(card(page, "as age changes").locator(".gw-key")).to_have_count(2)
    expect(card(page, "GBM: ").locator("rect.bar")).to_have_count(9)


def test_tune(open_notebook):
    nb = open_notebook(VOTE)
    page = nb.page
    page.get_by_role("button", name="Tune").click()
    draft = card(page, "Draft of")
    draft.get_by_role("button", name="Penalty, family").click()
    expect(card(page, "Cross-validated loss")).to_contain_text(
        "5 folds of the training rows", timeout=30_000
    )
    nb.run(
        "panel = next(p for p in ui.screen.panels if hasattr(p, 'strength')); fits = []\n"
        "panel.strength.observe(lambda change: (fits.append(change.new), __import__('time').sleep(0.2)), 'value')"
    )
    handle = draft.locator(".noUi-handle").first
    handle.hover()
    page.mouse.down()
    page.mouse.move(handle.bounding_box()["x"] + 130, handle.bounding_box()["y"] + 5, steps=60)
    page.mouse.up()
    expect(draft).to_contain_text("0 of 19 coefficients kept")
    assert len(nb.value("fits")) < 25  # of 50 positions: stale ones are skipped, not queued

    best = nb.value("gw.Tuner(ui.manager.explanation).cross_validation().loss.idxmin()")
    losses = card(page, "Cross-validated loss")
    losses.scroll_into_view_if_needed()

    def laid_out():  # bqplot fits a figure to its box only once that is in view
        dot, frame = losses.locator(".dot").bounding_box(), losses.bounding_box()
        assert dot["y"] + dot["height"] < frame["y"] + frame["height"]
        return dot

    dot = eventually(laid_out)
    page.mouse.click(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
    expect(draft).to_contain_text(f"strength {best:.3g}")
    expect(card(page, "Cross-validated loss")).to_contain_text(f"at strength {best:.3g}")

    page.get_by_label("Feature", exact=True).select_option("age")
    expect(page.get_by_label("Form of age")).to_contain_text("log")  # which age allows
    page.get_by_label("Form of age").select_option("spline")
    expect(draft.get_by_role("listitem").last).to_have_text("age: none → spline")
    expect(draft).to_contain_text("of 25 coefficients")
    draft.get_by_role("button", name="Run").click()
    expect(card(page, "Search")).to_contain_text("The best became the draft", timeout=30_000)
    draft.get_by_label("Keep as").fill("GLM")
    draft.get_by_role("button", name="Keep").click()
    expect(draft.locator(".gw-error")).to_contain_text("already a model named 'GLM'")
    draft.get_by_label("Keep as").fill("tuned")
    draft.get_by_role("button", name="Keep").click()
    expect(page.get_by_label("Model").locator("option")).to_have_text(["GLM", "GBM", "tuned"])
    code = draft.locator("pre").inner_text()
    nb.run(f"scope = dict(X=X[:700], y=y[:700]); exec({code!r}, scope)")
    assert (
        nb.value(
            "abs(scope['model'].predict_proba(X)[:, 1] - ui.manager.models['tuned'].predict(X)).max()"
        )
        < 1e-6
    )

    draft.get_by_role("button", name="Reset").click()
    expect(draft).to_contain_text("Nothing is changed")
    expect(draft.locator("pre")).to_have_count(0)
    expect(card(page, "Search")).to_be_hidden()

    page.get_by_label("Model").select_option("GBM")
    expect(card(page, "Loss by number of trees")).to_be_visible(timeout=30_000)
    draft.locator(".noUi-handle:visible").first.press("ArrowRight")

    def refitted():
        assert nb.value("panel.tuner.model.n_estimators") == 25

    eventually(refitted)


def test_an_experiments_views(open_notebook):
    nb = open_notebook(
        """
import time, glmwidgets as gw
from glmwidgets.tuning.paths import Refitter
study = gw.Experiment()
study.data_loader("Diabetes", silent=True)
study.data_prepare(silent=True)
for name in [*"abcdef", "a model with a very long name indeed"]:
    study.model_train(gw.models.GLMRegressor(), name)
study.model_diagnose("a", "influence")""",
        "study.model_compare()",
    )
    page = nb.page
    card(page, "Most influential").locator("rect.bar").first.click()
    first = nb.value("int(study.explore('a').manager.explanation.influence().sample_id[0])")
    expect(page.get_by_label("Row", exact=True).first).to_have_value(str(first))
    expect(page.locator(".gw-contributions")).to_be_visible()

    expect(card(page, "This row as").locator(".gw-key")).to_have_count(7)
    bars = card(page, "Importance").locator("tbody tr").first.locator("i")
    widths = bars.evaluate_all("bars => bars.map((bar) => bar.getBoundingClientRect().width)")
    assert widths == pytest.approx([widths[0]] * 7, abs=1)  # the seven models are the same

    nb.run("fit = Refitter.fit; Refitter.fit = lambda *given: time.sleep(0.5) or fit(*given)")
    page.get_by_role("button", name="Tune").click()
    page.get_by_role("button", name="Penalty, family").click()
    losses = card(page, "Cross-validated loss")
    losses.get_by_role("button", name="Stop").click()
    expect(losses).to_contain_text("Stopped; the draft is unchanged")
    nb.run("Refitter.fit = fit")
    losses.get_by_role("button", name="Go on").click()
    losses.get_by_role("button", name="Use best").click()
    draft = card(page, "Draft of")
    draft.get_by_label("Keep as").fill("lasso")
    draft.get_by_role("button", name="Keep").click()
    nb.run(draft.locator("pre").inner_text())
    assert nb.value("abs(model.coef_ - study.get_model('lasso').coef_).max()") < 1e-6


def test_a_pass_over_partitions_shows_its_progress(open_notebook):
    nb = open_notebook("""
import time, dask.dataframe as dd, glmwidgets as gw
pause, data = [0], gw.load("Diabetes")
frame = dd.from_map(lambda at: time.sleep(pause[0]) or data[at::8], range(8))
(ui := gw.explore(gw.models.GLMRegressor(), frame.drop(columns="progression"), frame.progression))""")
    expect(nb.page.locator(".gw-about")).to_contain_text("The rows are in partitions")
    nb.run("pause[0] = 0.3")
    nb.page.get_by_label("Jump to").select_option("highest")
    status = nb.page.locator(".gw-row .gw-status")
    expect(status).to_contain_text("of 8")
    expect(status).to_be_visible()
    expect(status).to_be_hidden()
    highest = nb.value("ui.manager.explanation.predict(data).max()")
    expect(nb.page.locator(".gw-readout")).to_contain_text(f"Predicted {highest:.1f}")
