"""Every public call and control, on tables of each shape. Controls are timed in the kernel."""

import gc
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import ipywidgets
from common import SHAPES, duration, header, megabytes, row, seconds, table, target
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import glmwidgets as gw
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.models import GBMClassifier, GLMClassifier

FOLDER = Path(tempfile.mkdtemp())


def waits(rows, numeric, categorical):
    """Yields (name, action) in the order of a user's session, so that each is timed cold."""
    X, eta, random = table(rows, numeric, categorical, seed=7)
    y, wide = target("logistic", eta, random), numeric > 1000
    test, got = (X[: rows // 4], y[: rows // 4]), {}

    def keep(name, make):
        return lambda: got.update({name: make()})

    yield "`fit`", keep("model", lambda: GLMClassifier().fit(X, y))
    yield "`fit`, L1", lambda: GLMClassifier(10).fit(X, y)
    yield "`predict_proba`", lambda: got["model"].predict_proba(X)
    yield "`glm`, a formula", lambda: gw.glm("y ~ .", X.assign(y=y), "binomial")
    yield "`explain`, `importance`", lambda: gw.explain(got["model"], X, y).importance()
    ex = gw.explain(got["model"], X, y, test)
    ex.importance()
    for name, arguments in {
        "coefficients": [], "local": [5], "effect": ["x1"], "contributions": [X], "accuracy": [],
        "summary": [], "vif": [], "residuals": [], "binned": ["x1"], "roc": [], "correlations": [],
        "influence": [],
    }.items():  # fmt: skip
        yield f"`{name}`", lambda name=name, arguments=arguments: getattr(ex, name)(*arguments)
    yield "`counterfactual`", lambda: ex.counterfactual(0, 0.5, features=ex.features[:1000])
    yield "`importance`, t", lambda: ex.importance(method="t")
    yield "`importance`, permutation", lambda: ex.importance(method="permutation")
    yield "`anova`", ex.anova

    yield "`explore`", keep("ui", lambda: gw.explore(got["model"], X, y, test))
    ui = got["ui"]
    yield "Its still picture", ui._repr_mimebundle_
    for name, (control, value) in {
        "Row": (ui.row.sample_id, 123),
        "Index": (ui.row.label, "400"),
        "Jump to": (ui.row.jump, "largest error"),
        "Centred": (ui.toolbar.centered, False),
        "Original scale": (ui.toolbar.original_scale, False),
        "Waterfall": (ui.contributions.view, "Waterfall"),
        "Reach": (ui.whatif.target, "0.5"),
        "Test": (ui.toolbar.split, "Test"),
    }.items():
        yield (
            f"Control: {name}",
            lambda control=control, value=value: setattr(control, "value", value),
        )
    yield "Control: Feature", lambda: ui.manager.update(feature="c1")
    yield "Control: What if", lambda: ui.manager.update(edits={"x1": 3.0})
    yield "Control: a slider's frames", lambda: ui.row.film._send_frames("row")
    yield "`save`", lambda: ui.save(FOLDER / "report.html")
    for page in ("Diagnose", "Compare", "Tune"):
        yield f"Control: {page} page", lambda page=page: ui.show(page)
    tune = ui.children[3]
    tune.more.click()
    yield "Control: Penalty", lambda: setattr(tune.strength, "value", 45)
    assert not [panel.caption.error for panel in ui.screen.panels if panel.caption.error]
    ui.close()

    def experiment():
        exp = gw.Experiment()
        exp.data_loader(X.assign(y=y), silent=True)
        exp.data_prepare(silent=True)
        exp.model_train(GLMClassifier())
        got["exp"] = exp

    yield "`Experiment`, to `model_train`", experiment
    yield "`model_interpret`", lambda: got["exp"].model_interpret(show="local_fi")
    columns = make_column_transformer(
        (OneHotEncoder(), X.columns[numeric:]), remainder=StandardScaler()
    )
    pipeline = make_pipeline(columns, LogisticRegression(tol=0.1)).fit(X[:5000], y[:5000])
    yield "`explore`, a pipeline", lambda: gw.explore(pipeline, X, y).close()
    trees = GBMClassifier(5 if wide else 100).fit(X[:5000], y[:5000])
    yield "`explore`, boosted trees", lambda: gw.explore(trees, X, y).close()


def once(action):
    gc.collect()
    start = time.perf_counter()
    try:
        with redirect_stdout(StringIO()):
            action()
    except (SettingError, UnavailableError):
        return "refused"
    return duration(time.perf_counter() - start)


def every_wait(names):
    for _, action in waits(500, 3, 2):  # so that no import is timed
        once(action)
    columns = [{name: once(action) for name, action in waits(*SHAPES[shape])} for shape in names]
    header("Wait", *names)
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def lessons():
    header("Lesson", "Opening", "One step of its first slider")
    for name in filter(str.islower, gw.lessons.__all__):
        opening, lesson = seconds(getattr(gw.lessons, name))
        slider = next(c for c in lesson.controls.values() if "Slider" in type(c).__name__)
        trait = "index" if hasattr(slider, "index") else "value"
        row(
            f"`{name}`",
            duration(opening),
            once(partial(setattr, slider, trait, getattr(slider, trait) + 1)),
        )


def growth():
    header("Rows", "`fit` and `explore`", "Peak MB")
    for rows in (30_000, 300_000, 3_000_000):
        X, eta, random = table(rows, 14, 6, seed=7)
        y = target("logistic", eta, random)

        def both(X=X, y=y):
            gw.explore(GLMClassifier(), X, y).close()

        row(f"{rows:,}", duration(seconds(both)[0]), f"{megabytes(both):.0f}")


def imports():
    def best(code):
        return seconds(lambda: subprocess.check_call([sys.executable, "-c", code]), 20)[0]

    header("Import", "Time", "Ratio")
    theirs = best("import sklearn.linear_model, pandas, bqplot")
    row("scikit-learn's linear models, pandas and bqplot", duration(theirs), "")
    for code in ("import glmwidgets", "from glmwidgets import explore"):
        row(f"`{code}`", duration(ours := best(code)), f"{ours / theirs:.2f}x")


def leaks():
    X, eta, random = table(30_000, 14, 6, seed=7)
    ex = gw.explain(GLMClassifier(), X, target("logistic", eta, random))
    ui = gw.explore(ex)

    def change(at):
        ui.manager.update(
            sample_id=at, feature=ex.features[at % 20], centered=at % 3 > 0, edits={"x1": at / 50}
        )

    def reopen(at):
        gw.explore(ex).show("Diagnose").close()

    def held():
        gc.collect()
        return sum(
            isinstance(each, ipywidgets.Widget) for each in gc.get_objects()
        ), tracemalloc.get_traced_memory()[0] / 1e6

    header("After", "More widgets", "More MB")
    for name, action, count in [
        ("1,000 changes", change, 1000),
        ("30 explorers opened and closed", reopen, 30),
    ]:
        tracemalloc.start()
        for at in range(count // 10):
            action(at)
        before = held()
        for at in range(count):
            action(count + at)
        after = held()
        tracemalloc.stop()
        row(name, after[0] - before[0], f"{after[1] - before[1]:.1f}")


if __name__ == "__main__":
    every_wait(sys.argv[1:] or list(SHAPES))
    if not sys.argv[1:]:
        lessons()
        growth()
        imports()
        leaks()
