"""Each lesson's numbers, against statsmodels, scikit-learn, NumPy or arithmetic."""

import gc

import ipywidgets
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import HuberRegressor, Lasso, Ridge

import glmwidgets as gw
from glmwidgets import lessons
from glmwidgets.errors import DataError, SettingError, UnavailableError
from glmwidgets.lessons.lesson import stops_of

ALL = [getattr(lessons, name) for name in lessons.__all__ if name.islower()]
random = np.random.default_rng(5)
x = pd.Series(random.uniform(1, 9, 80), name="dose")
counts, amounts = random.poisson(np.exp(0.3 * x)), random.gamma(8, np.exp(0.2 * x) / 8)
flags = (random.random(80) < x / 10) * 1
links = sm.families.links


@pytest.mark.parametrize(
    ("y", "family", "link", "theirs"),
    [
        (counts, "poisson", "log", sm.families.Poisson()),
        (flags, "binomial", "probit", sm.families.Binomial(links.Probit())),
        (amounts, "gaussian", "identity", sm.families.Gaussian()),
        (amounts, "gamma", "log", sm.families.Gamma(links.Log())),
        (amounts, "inverse_gaussian", "log", sm.families.InverseGaussian(links.Log())),
    ],
)
def test_the_parts_of_a_glm(y, family, link, theirs):
    numbers = lessons.glm_parts(x, y).update(family=family, link=link, at=6).numbers
    fit = sm.GLM(np.asarray(y), sm.add_constant(x), theirs).fit(tol=1e-13)
    mean = fit.predict([1, 6])
    expected = [*fit.params, *mean, *np.sqrt(fit.scale * theirs.variance(mean))]
    np.testing.assert_allclose(list(numbers.values()), expected, 1e-5)


def test_only_possible_families_are_offered_and_the_canonical_link_is_marked():
    assert lessons.glm_parts(x, flags).controls["family"].options == ("binomial", "gaussian")
    lesson = lessons.glm_parts().update(family="gamma")
    assert ("inverse (canonical)", "inverse") in lesson.controls["link"].options
    assert lesson.settings["link"] == "log"


def test_a_step_multiplies_the_odds():
    lesson = lessons.logistic(x, flags.map({0: "no", 1: "yes"}).rename("cured")).update(start=3)
    fit = sm.Logit(flags, sm.add_constant(x)).fit(disp=0)
    np.testing.assert_allclose(lesson.numbers["probabilities"], fit.predict([[1, 3], [1, 4]]))
    assert lesson.charts[2].frame.y.title == "Probability of cured = yes"
    before, after = lesson.update(coefficient=-0.5).numbers["odds"]
    assert after / before == pytest.approx(np.exp(-0.5))
    starts = stops_of(lesson.controls["start"])[::4]
    slopes = [lesson.update(start=start).numbers["slope"] for start in starts]
    assert min(slopes) == pytest.approx(-0.5 / 4, rel=0.005)
    straight = lesson.charts[2].frame.layers["straight"]
    np.testing.assert_allclose(straight.y, np.polyval(np.polyfit(x, flags, 1), straight.x))


def test_crabs_and_wells(downloads):
    crabs, wells = gw.load("Crabs"), gw.load("Wells")
    weight = lessons.logistic(crabs.weight, crabs.y).settings["coefficient"]
    assert weight == pytest.approx(1.8151, abs=1e-4)  # Agresti's figure
    distance = lessons.logistic(wells.distance, wells.switch)
    assert distance.settings["coefficient"] == pytest.approx(-0.0062, abs=1e-4)  # Gelman and Hill's
    assert distance.numbers["step"] == 50


def test_only_the_story_from_zero_depends_on_where_zero_is():
    X = pd.DataFrame({"celsius": [10.0, 20, 30, 40] * 2, "wind": [0, 0, 0, 0, 2, 2, 2, 2]})
    lesson = lessons.centring(X, 5 + 3 * X.celsius - X.wind).update(row=7)
    for shift in (0, -100):
        zero, average = lesson.update(shift=shift).numbers.values()
        np.testing.assert_allclose(
            [zero.baseline, *zero.effects], [5 + 3 * shift, 120 - 3 * shift, -2]
        )
        np.testing.assert_allclose([average.baseline, *average.effects], [79, 45, -1])


def test_overfitting():
    lesson = lessons.overfitting()
    train, test, errors = lesson.numbers["train"], lesson.numbers["test"], []

    def assert_errors(predict):
        for points, key in [(train, "train_error"), (test, "test_error")]:
            expected = np.sqrt(np.mean((predict(points.x) - points.y) ** 2))
            assert lesson.numbers[key] == pytest.approx(expected, rel=1e-6)

    for degree in range(1, 13):
        errors.append(lesson.update(size=degree).numbers["test_error"])
        assert_errors(np.polynomial.Polynomial.fit(train.x, train.y, degree))
    assert min(errors) < 0.7 * errors[0] < errors[-1]
    assert "overfits" in lesson.sentence.value
    lesson.update(shape="Bins", size=1)
    low = train.x < np.median(train.x)
    assert_errors(
        lambda v: np.where(v < np.median(train.x), train.y[low].mean(), train.y[~low].mean())
    )
    lesson.update(shape="Logarithm")
    assert_errors(lambda v: np.polyval(np.polyfit(np.log(train.x), train.y, 1), np.log(v)))


def test_smoothness_marks_the_estimators_fit_where_the_score_is_least():
    lesson = lessons.smoothness()
    train, chosen = lesson.numbers["train"], lesson.numbers["reml_smoothness"]
    model = gw.models.GLMRegressor(transforms={"x": "smooth"})
    ex = gw.explain(model, pd.DataFrame({"x": train.x}), train.y)
    drawn = lesson.charts[0].frame.layers["REML"]
    np.testing.assert_allclose(drawn.y, ex.predict(pd.DataFrame({"x": drawn.x})), atol=1e-4)
    assert lesson.numbers["reml_freedom"] == pytest.approx(ex.summary()["edf"] - 1, abs=1e-3)

    stops = stops_of(lesson.controls["smoothness"])
    table = pd.DataFrame([lesson.update(smoothness=stop).numbers for stop in stops], stops)
    assert table["score"].idxmin() == pytest.approx(chosen, abs=0.25)
    assert table["train_error"].is_monotonic_increasing
    assert table["test_error"][table["score"].idxmin()] < 1.03 * table["test_error"].min()


def test_ridge_and_lasso():
    X = gw.load("Diabetes").drop(columns="sex")
    y = X.pop("progression")
    numbers = lessons.ridge_and_lasso(X, y).update(strength=0.1).numbers
    scaled, target = (X - X.mean()) / X.std(ddof=0), y / y.std(ddof=0)
    for name, model in {"ridge": Ridge(0.1 * len(y)), "lasso": Lasso(0.1, tol=1e-12)}.items():
        expected = model.fit(scaled, target).coef_
        np.testing.assert_allclose(numbers[name][X.columns], expected, atol=1e-6)
    ridge, lasso = lessons.ridge_and_lasso().numbers.values()
    assert lasso["twin B"] == 0 < 0.8 * ridge["twin A"] < ridge["twin B"]


def test_outliers():
    numbers = lessons.outliers(x[:15], amounts[:15]).update(x=8, y=-3).numbers
    across, up = np.r_[x[:15], 8], np.r_[amounts[:15], -3]
    assert numbers["least squares"][1] == pytest.approx(np.polyfit(across, up, 1)[0])
    huber = HuberRegressor(alpha=0, tol=1e-10, max_iter=1000).fit(across[:, None], up)
    assert numbers["Huber"][1] == pytest.approx(huber.coef_[0], rel=1e-4)
    assert numbers["least squares"][0] == pytest.approx(np.polyfit(x[:15], amounts[:15], 1)[0])
    squares, huber = lessons.outliers().numbers.values()
    assert np.ptp(huber) < 0.1 * np.ptp(squares)


def test_boosting():
    lesson = lessons.boosting().update(trees=7, learning_rate=0.5, depth=3)
    train, test = lesson.numbers["train"], lesson.numbers["test"]
    model = GradientBoostingRegressor(n_estimators=7, learning_rate=0.5, max_depth=3)
    errors = model.fit(train.x[:, None], train.y).predict(test.x[:, None]) - test.y
    assert lesson.numbers["test_error"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    layers = lesson.update(subsample=0.3).charts[1].frame.layers
    assert (len(layers["seen"].x), len(layers["unseen"].x)) == (24, 56)


def test_forest():
    lesson = lessons.forest().update(depth=4)
    train, test, one = (lesson.numbers[key] for key in ("train", "test", "variance"))
    numbers = lesson.update(trees=20).numbers
    model = RandomForestRegressor(20, max_depth=4, random_state=0).fit(train.x[:, None], train.y)
    errors = model.predict(test.x[:, None]) - test.y
    assert numbers["test_error"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert numbers["variance"] == pytest.approx(one / 20, rel=0.25)
    assert numbers["times_drawn"].sum() == len(train.x)
    assert np.mean(numbers["times_drawn"] == 0) == pytest.approx(1 / np.e, abs=0.1)


@pytest.mark.parametrize("make", ALL)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the only way to count widgets
def test_every_control_reaches_both_ends_and_nothing_is_left_behind(make):
    gc.collect()
    before, lesson = len(ipywidgets.Widget.widgets), make()
    for control in lesson.controls.values():
        if hasattr(control, "options"):
            settings = [("index", 0), ("index", len(control.options) - 1)]
        else:
            settings = [("value", getattr(control, end, end == "max")) for end in ("min", "max")]
        for trait, value in settings:
            setattr(control, trait, value)
            assert lesson.caption.error == ""
    assert lesson._repr_mimebundle_()["text/html"].count("<img") == len(lesson.charts)
    lesson.close()
    assert len(ipywidgets.Widget.widgets) == before


def test_a_refused_setting_changes_nothing():
    lesson = lessons.glm_parts()
    before = lesson.settings
    for settings, message in [
        ({"family": "gamma", "at": 11}, "at runs from 0 to 10"),
        ({"link": "logit"}, "Unknown link"),
        ({"famly": "gamma"}, "Did you mean 'family'"),
    ]:
        with pytest.raises(SettingError, match=message):
            lesson.update(**settings)
        assert lesson.settings == before


def test_the_teachers_data_is_checked():
    gappy = lessons.outliers(x.where(x.index > 1), list(amounts))
    assert gappy.caption.subtitle == "Dropped 2 rows with a missing value."
    for make, data, message in [
        (lessons.logistic, (x, counts), "must have two values"),
        (lessons.centring, (x.to_frame(), x > 5), "separates"),
        (lessons.logistic, (x, list("abcd") * 20), "y == 'd'"),
        (lessons.logistic, (x, x > 5), "separates"),
        (lessons.forest, (x.map("${:.2f}".format), amounts), "'dose' must hold numbers"),
        (lessons.boosting, (x, amounts[1:]), "80 rows but y has 79"),
        (lessons.overfitting, (x[:4], amounts[:4]), "at least 8"),
        (lessons.glm_parts, (pd.DataFrame({"a": x, "b": x}), amounts), "one feature"),
    ]:
        with pytest.raises(DataError, match=message):
            make(*data)


def test_awkward_data_is_drawn_truthfully():
    pairs = lessons.logistic(np.repeat(np.arange(300), 2), np.tile([1, 2], 300))
    assert np.mean(pairs.charts[2].frame.layers["points"].y) == pytest.approx(0.5, abs=0.1)
    steep = lessons.logistic(np.r_[x, 500], np.r_[flags, 1]).update(start=400)
    assert np.ptp(np.diff(steep.charts[0].frame.layers["curve"].y)) < 1e-9
    plain, seconds = (lessons.boosting(v, amounts).update(trees=9) for v in (x, x + 1.7e9))
    assert seconds.numbers["train_error"] == pytest.approx(plain.numbers["train_error"])
    with pytest.raises(DataError, match="never above 0"):
        lessons.glm_parts(x, -amounts).update(link="log")
    engel = sm.datasets.engel.load_pandas().data
    with pytest.raises(UnavailableError, match="crosses zero"):
        lessons.glm_parts(engel.income, engel.foodexp).update(link="inverse")


def test_an_error_off_the_scale_gets_an_arrow_and_its_number():
    data = gw.load("Diabetes")
    lesson = lessons.overfitting(data.bmi, data.progression)
    assert lesson.caption.subtitle == ""  # each half is drawn whole
    for size, title, dots, corners in [
        (9, "Error", 1, 0),
        (12, "Error: test 458 ↑ off the scale", 0, 3),
    ]:
        frame = lesson.update(size=size).charts[1].frame
        assert frame.title == title
        assert [len(frame.layers[name].x) for name in ("test now", "test beyond")] == [
            dots,
            corners,
        ]
    assert "about 300 dots" in lessons.outliers(data.bmi, data.progression).caption.subtitle


def test_adjusting_reverses_an_effect_and_an_odds_ratio_is_no_risk_ratio():
    lesson = lessons.adjusting().update(severe_treated=0.9, recovery=0.5, odds_ratio=2)
    odds = np.array([[3, 1 / 3], [6, 2 / 3]])  # untreated and treated, by mild and severe
    chances = odds / (1 + odds)
    seen = chances[0] @ [0.9, 0.1], chances[1] @ [0.1, 0.9]
    everyone = chances.mean(axis=1)
    expected = {
        "unadjusted_odds_ratio": seen[1] / (1 - seen[1]) / (seen[0] / (1 - seen[0])),
        "adjusted_odds_ratio": 2,
        "average_odds_ratio": everyone[1] / (1 - everyone[1]) / (everyone[0] / (1 - everyone[0])),
        "risk_ratio": everyone[1] / everyone[0],
    }
    assert lesson.numbers == pytest.approx(expected)
    assert "Simpson" in lesson.sentence.value
    balanced = lesson.update(severe_treated=0.5).numbers
    assert balanced["unadjusted_odds_ratio"] == pytest.approx(expected["average_odds_ratio"])
    assert "Simpson" not in lesson.sentence.value
