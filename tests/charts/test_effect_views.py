"""The views of effects for everyone: what is drawn and said, against arithmetic and statsmodels."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from partitioned import FEATURES, both, table
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts.averages.curve import curve_frame, curve_sentence
from glmwidgets.charts.averages.forest import (
    effects_frame,
    pairs_frame,
    pairs_sentence,
    ratio_axis,
    ratios_frame,
)
from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.rulers import Extent, ruler
from glmwidgets.charts.svg import svg
from glmwidgets.charts.views import EFFECTS
from glmwidgets.explanation.averages import overview
from glmwidgets.manager.manager import InvalidTraitError
from glmwidgets.models import GBMClassifier, GLMClassifier, GLMRegressor

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
X, ETA, RANDOM = mixed()
ROWS = X.assign(y=response("binomial", ETA, RANDOM), count=response("poisson", ETA, RANDOM))


@pytest.fixture
def explore():
    opened = []

    def open_one(*arguments, **traits):
        opened.append(gw.explore(*arguments, **traits))
        return opened[-1]

    yield open_one
    for ui in opened:
        ui.close()


def logistic(formula="y ~ age + score + city"):
    return gw.glm(formula, ROWS, family="binomial")


def frame(panel):
    return panel.canvas.current()


def test_a_forest_plot_has_statsmodels_ratios_per_the_step_that_it_states(explore):
    ui, fit = (
        explore(logistic(), model_view="ratios"),
        smf.logit("y ~ age + score + city", ROWS).fit(disp=0),
    )
    bars = {bar.label: bar for bar in frame(ui.coefficients).bars}
    label = next(label for label in bars if label.startswith("age +"))
    logs = float(label.removeprefix("age +")) * np.r_[fit.params["age"], fit.conf_int().loc["age"]]
    np.testing.assert_allclose([bars[label].marker, *bars[label].interval], logs, 1e-6)
    written = re.fullmatch(r"(\S+) \((\S+) to (\S+)\)", bars[label].side).groups()
    np.testing.assert_allclose(np.array(written, float), np.exp(logs), 5e-3)
    assert bars["city = Oslo vs Lyon"].marker == pytest.approx(fit.params["city[T.Oslo]"])


@pytest.mark.parametrize("view", ["ratios", "average_effects"])
def test_a_list_keeps_the_picked_feature_and_can_take_the_models_order(explore, view):
    ui = explore(logistic("y ~ income + age + score"), model_view=view)

    def listed():
        return [bar.feature for bar in frame(ui.coefficients).bars]

    by_size = listed()
    ui.coefficients.order.value = True
    assert listed() == ["income", "age", "score"] != by_size
    ui.manager.update(model_order=False, top_k=1, feature=by_size[-1])
    assert listed() == [by_size[0], by_size[-1]]


def test_a_curve_has_one_ratio_between_two_values_and_a_main_effect_says_where_it_holds(explore):
    ex = logistic("y ~ bs(age, df=4) + score * city")
    ui = explore(ex, model_view="ratios", feature="age")
    [bar] = [bar for bar in frame(ui.coefficients).bars if bar.feature == "age"]
    ends = [float(each) for each in re.fullmatch(r"age: (\S+) vs (\S+)", bar.label).groups()]
    after, before = ex.predict(X.iloc[[0, 0]].assign(age=ends))
    assert bar.marker == pytest.approx(math.log(after / (1 - after) * (1 - before) / before))
    ui.manager.feature = "score"
    assert re.search(
        "only at zero, or the reference|adds to the other", ui.coefficients.sentence.value
    )


@pytest.mark.parametrize("ends", [(-1e-5, 3e-5), (-0.3, 0.25), (0, 2), (-6, 1), (-700, 700)])
@pytest.mark.parametrize("length", [90, 400])
def test_a_ratio_axis_has_1_and_each_tick_is_where_its_number_is(ends, length):
    ticks = ruler(ratio_axis("", ends), Extent(length, 50, 50)).ticks
    assert ticks[0] == "1"
    assert len(ticks) > 1 or length < 100
    for at, text in ticks.items():
        assert math.log(float(text.replace("−", "-").replace(",", ""))) == pytest.approx(at)


def test_everyone_gets_the_edits(explore):
    ex = logistic()
    ui = explore(ex, edits={"score": 1.0})
    ui.whatif.whose.value = "Everyone"
    assert ui.effect.whose.value == "Everyone"
    before, after = ex.predict(X), ex.predict(X.assign(score=1.0))
    low, high = 100 * np.quantile(after - before, [0.05, 0.95], method="inverted_cdf")
    said = ui.contributions.sentence.value.replace("−", "-")
    assert f"from {before.mean():.1%} to {after.mean():.1%}" in said
    spread = re.search(r"rows change by between (\S+) and (\S+) points\.$", said).groups()
    np.testing.assert_allclose(np.array(spread, float), [low, high], 5e-3)
    [bar] = frame(ui.contributions).bars
    slope = ex.coefficients().set_index("name")["estimate"]["score"]
    assert bar.value == pytest.approx(slope * (1 - X["score"].mean()))
    assert ui.contributions.table()["estimate"][0] == pytest.approx((after - before).mean())


def test_everyones_edits_outlast_the_row_and_may_be_its_own_value(explore):
    ui = explore(logistic(), everyone=True)
    ui.manager.edits = ui.manager.selection.edited("city", X["city"][0])
    ui.manager.sample_id = 5
    assert ui.manager.edits == {"city": X["city"][0]}
    assert sorted(cell["text"] for cell in ui.whatif.form.cells) == [
        X["city"][0],
        "as it is",
        "as it is",
    ]


def test_the_average_curve_is_split_by_a_second_column(explore):
    ex = logistic("y ~ score * city")
    ui = explore(ex, everyone=True, feature="score")
    line = frame(ui.effect).layers["mean 0"]
    assert line.y[3] == pytest.approx(ex.predict(X.assign(score=line.x[3])).mean())
    ui.effect.by.value = ("city",)
    assert list(frame(ui.effect).legend) == ["Lyon", "Oslo", "Quito"]
    line = frame(ui.effect).layers["mean 1"]
    np.testing.assert_allclose(line.y, ex.predict(pd.DataFrame({"score": line.x, "city": "Oslo"})))


def test_an_interactions_bar_opens_a_heat_map_that_fades_where_there_are_no_rows(explore):
    ui = explore(logistic("y ~ age * score"))
    at = [bar.label for bar in frame(ui.importance).bars].index("age:score")
    ui.importance._click(at)
    layers = frame(ui.effect).layers.values()
    solid = [
        (x, y) for each in layers if each.opacity == 1 for x, y in zip(each.x, each.y, strict=True)
    ]
    inside = [(X["age"].between(x[0], x[1]) & X["score"].between(y[0], y[2])) for x, y in solid]
    assert np.any(inside, axis=0).all()
    assert np.any(inside, axis=1).all()
    assert sum(len(each.x) for each in layers) == len(ui.effect.table()) > len(solid)
    ui.importance._click(at)
    assert ui.manager.by is None


def test_a_picked_category_shows_its_pairs(explore):
    ex = logistic()
    ui = explore(ex, model_view="average_effects", feature="city")
    bars = {bar.label: bar.value for bar in frame(ui.coefficients).bars}
    oslo, quito = (ex.predict(X.assign(city=city)).mean() for city in ("Oslo", "Quito"))
    assert len(bars) == 3
    assert bars["Quito vs Oslo"] == pytest.approx(100 * (quito - oslo))


def test_factors_multiply_the_baseline_to_the_prediction(explore):
    ui = explore(gw.glm("count ~ age + city", ROWS, family="poisson"), factors=True)
    drawn = frame(ui.contributions)
    factors = [float(bar.text.removeprefix("×")) for bar in drawn.bars]
    baseline = float(drawn.subtitle.split()[1])
    assert baseline * np.prod(factors) == pytest.approx(ui.manager.local.prediction, rel=0.01)
    assert explore(logistic(), factors=True).contributions.factors.layout.display == "none"


def test_the_screen_says_when_it_samples(explore, monkeypatch):
    monkeypatch.setattr(overview, "LINEAR_ROWS", 100)
    ui = explore(logistic(), everyone=True, model_view="average_effects", edits={"age": 30})
    for panel in (ui.coefficients, ui.effect, ui.contributions):
        assert "a sample of 100 rows" in frame(panel).subtitle


@pytest.mark.parametrize("traits", [{"by": "town"}, {"model_view": "odds"}, {"everyone": 1}])
def test_a_wrong_trait_is_refused(traits):
    with pytest.raises(InvalidTraitError):
        gw.ModelManager(logistic(), **traits)


def test_the_report_holds_the_views(explore, tmp_path):
    ui = explore(logistic("y ~ age * score + city"), everyone=True, edits={"score": 1})
    ui.save(tmp_path / "report.html")
    titles = set(re.findall("<title>(.*?)</title>", (tmp_path / "report.html").read_text("utf-8")))
    assert titles >= {
        "Odds ratios", "Average effects", "Pairs of city", "age with score",
        "Mean change in contributions",
    }  # fmt: skip


def awkward_models():
    gaps = X.assign(score=X["score"].mask(X.index % 5 == 0), city=X["city"].mask(X.index % 7 == 0))
    days = X.assign(score=pd.Timestamp("2023-01-01") + pd.to_timedelta(X.index * 7 % 365, "D"))
    encoder = make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), ["score"]))
    pair, y, counts = [("score", "city")], ROWS["y"], ROWS["count"]
    rates = GLMRegressor(family="poisson", exposure="age", interactions=pair)
    return {
        "gaps": lambda: gw.explain(GLMClassifier(interactions=pair), gaps, y),
        "dates": lambda: gw.explain(GLMClassifier(interactions=pair), days, y),
        "months": lambda: gw.explain(GLMClassifier(transforms={"score": "month"}), days, y),
        "separated": lambda: gw.explain(
            GLMClassifier(interactions=pair), X, y * (X.city != "Oslo")
        ),
        "all separated": lambda: gw.explain(GLMClassifier(), X, X["score"] > 0),
        "constant": lambda: gw.explain(GLMClassifier(), X.assign(score=1.0), y),
        "markup": lambda: gw.explain(GLMClassifier(), X.assign(city="<b>" + X["city"]), y),
        "exposure": lambda: gw.explain(rates, X, counts),
        "classes": lambda: gw.explain(GLMClassifier(), X, counts.clip(0, 2)),
        "ordinal": lambda: gw.explain(
            GLMClassifier(ordinal=True), X, counts.clip(0, 2).astype(int)
        ),
        "pipeline": lambda: gw.explain(make_pipeline(encoder, LogisticRegression()), X, y),
        "statsmodels": lambda: gw.explain(smf.logit("y ~ score * city", ROWS).fit(disp=0)),
        "trees": lambda: gw.explain(GBMClassifier(5), gaps, y),
        "dask": lambda: both(GLMClassifier(), table("binomial"), FEATURES)[0],
    }


@pytest.mark.filterwarnings("ignore:.*separat")
@pytest.mark.parametrize("name", awkward_models())
def test_every_view_has_a_chart_a_table_and_a_sentence(name):
    ex = awkward_models()[name]()
    edits = {each: ex.feature(each).grid[-1] for each in ["score", "city", *ex.info.offset.columns]}
    for feature, by in [("score", "city"), ("city", "score"), ("score", None)]:
        selection = gw.ModelManager(ex, feature=feature, by=by, edits=edits).selection
        for view in (view for view in EFFECTS.values() if view.applies(selection)):
            drawn, said = view.frame(selection), view.sentence(selection)
            assert isinstance(view.table(selection), pd.DataFrame)
            if not isinstance(drawn, TableFrame):
                text = " ".join(ElementTree.fromstring(svg(drawn)).itertext())
                assert said
                assert not re.search(r"\b(nan|None|NaT)\b|<b>.*</b>| –", f"{text} {said}")


def test_groups_are_the_largest_and_a_separated_level_leads_nothing():
    random = np.random.default_rng(0)
    grade = np.repeat(np.arange(8), [200, 6, 150, 300, 20, 100, 90, 80])
    data = pd.DataFrame({"grade": grade, "x": random.normal(size=len(grade))})
    data["y"] = (random.random(len(grade)) < 0.7) * (grade != 1)
    ex = gw.glm("y ~ x + factor(grade)", data, "binomial")
    ui = gw.explore(ex, everyone=True, feature="x", by="grade")
    assert list(curve_frame(ui.manager.selection).legend) == list("023567")
    ui.manager.update(feature="grade", by=None)
    selection = ui.manager.selection
    assert all("1" not in bar.label for bar in pairs_frame(selection).bars)
    assert re.search(r"grade = [02-7] instead of [02-7] ", pairs_sentence(selection))
    assert " 0%" not in curve_sentence(selection)
    ui.close()


def test_a_trees_bar_is_the_change_over_the_step_that_it_names():
    x = np.random.default_rng(0).lognormal(size=400)
    rows = pd.DataFrame({"x": x})
    ui = gw.explore(gw.models.TreeRegressor(), rows, np.log(x))
    [bar] = effects_frame(ui.manager.selection).bars
    half, predict = x.std() / 2, ui.manager.explanation.predict
    assert bar.value == pytest.approx((predict(rows + half) - predict(rows - half)).mean())
    assert float(bar.label.removeprefix("x ±")) == pytest.approx(half, 0.05)
    ui.close()


def test_a_products_ratio_is_per_its_features_steps():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.normal(0, 10, 300), "b": random.normal(0, 0.2, 300)})
    ex = gw.glm("y ~ a * b", data.assign(y=random.poisson(3, 300)), "poisson")
    ui = gw.explore(ex)
    bars = {bar.label: bar.marker for bar in ratios_frame(ui.manager.selection).bars}
    assert bars["a:b +10, +0.2"] == pytest.approx(2 * ex.coefficients().estimate[3])
    assert "a +10 *" in bars
    ui.close()


def test_a_product_with_no_step_says_that_it_is_per_unit():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.uniform(1, 9, 300), "b": random.normal(size=300)})
    ui = gw.explore(gw.glm("y ~ log(a) * b", data.assign(y=random.poisson(3, 300)), "poisson"))
    assert "per unit" in ratios_frame(ui.manager.selection).subtitle
    ui.close()
