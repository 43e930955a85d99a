"""interpret's explainable boosting machine."""

import numpy as np
import pytest
from opening import assert_adds_up, report_of
from sklearn.compose import make_column_transformer
from sklearn.metrics import d2_tweedie_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts.inside import model_frame

glassbox = pytest.importorskip("interpret.glassbox")
pytestmark = pytest.mark.filterwarnings("ignore:Missing values detected")
QUICK = {"outer_bags": 1, "max_rounds": 30, "learning_rate": 0.2, "n_jobs": 1, "max_bins": 16}


def regressor(**keywords):
    return glassbox.ExplainableBoostingRegressor(**{"interactions": [(0, 2)], **QUICK, **keywords})


def data(family):
    X, eta, random = mixed()
    X.loc[::9, "score"] = np.nan
    return X, response(family, eta, random)


def test_its_terms_are_the_librarys(tmp_path):
    X, y = data("gaussian")
    model = regressor().fit(X, y)
    ex = gw.explain(model, X, y)
    assert_adds_up(ex, X, model.predict(X), "identity", tolerance=1e-9)
    table = ex.contributions(X)
    assert list(table) == [*X, "age:city"]
    np.testing.assert_allclose(table, model.eval_terms(X), atol=1e-9)
    assert ex.baseline() == pytest.approx(model.intercept_)
    assert "Range of each term" in report_of(ex, tmp_path)
    bars = {bar.label: bar for bar in model_frame(gw.ModelManager({"m": ex}).selection).bars}
    assert bars["age"].value == pytest.approx(np.ptp(model.eval_terms(X)[:, 0]))


def test_a_curve_has_every_step():
    X, y = data("gaussian")
    model = regressor().fit(X, y)
    curve = gw.explain(model, X, y).effect("income")
    swept = X.iloc[[0] * len(curve)].assign(income=curve["value"].to_numpy())
    np.testing.assert_allclose(curve["prediction"], model.predict(swept))
    assert curve["prediction"].round(9).nunique() == len(set(model.eval_terms(X)[:, 1].round(9)))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_classifiers(family, tmp_path):
    X, y = data(family)
    model = glassbox.ExplainableBoostingClassifier(interactions=0, **QUICK)
    ex = gw.explain(model, X, y)
    for label, shares in zip(model.fit(X, y).classes_, model.predict_proba(X).T, strict=True):
        np.testing.assert_allclose(ex.for_class(label).predict(X), shares)
    assert "Explainable boosting machine" in report_of(ex, tmp_path)


@pytest.mark.parametrize(
    ("objective", "power"), [("poisson_deviance", 1), ("tweedie_deviance:variance_power=1.3", 1.3)]
)
def test_the_objective_gives_the_family(objective, power):
    X, y = data("poisson")
    model = regressor(objective=objective).fit(X, y)
    found = gw.explain(model, X, y).accuracy()["D2"].iloc[0]
    assert found == pytest.approx(d2_tweedie_score(y, model.predict(X), power=power))


def test_an_init_score_is_an_offset():
    X, y = data("poisson")
    years = np.linspace(1, 3, len(X))
    model = regressor(objective="poisson_deviance").fit(X, y, init_score=np.log(years))
    rows = X.assign(years=years)
    ex = gw.explain(model, rows, y, exposure="years")
    assert_adds_up(ex, rows, model.predict(X, np.log(years)), "log", np.log(years))


def test_numbers_that_it_reads_as_levels_are_levels():
    X, y = data("gaussian")
    X = X[["age", "income"]].assign(zone=X.age % 3)
    model = regressor(feature_types=["continuous", "continuous", "nominal"]).fit(X, y)
    assert gw.explain(model, X, y).effect("zone")["value"].tolist() == [0, 1, 2]


def test_arrays_and_pipelines():
    X, y = data("gaussian")
    numbers = X[["age", "income", "score"]]
    model = regressor().fit(numbers.to_numpy(), y)
    np.testing.assert_allclose(
        gw.explain(model, numbers).predict(numbers), model.predict(numbers.values)
    )
    columns = make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), ["age"]))
    model = make_pipeline(columns, regressor(interactions=[(0, 3)])).fit(X, y)
    ex = gw.explain(model, X, y)
    assert_adds_up(ex, X, model.predict(X), "identity")
    assert list(ex.contributions(X)) == ["age", "city", "age:city"]
