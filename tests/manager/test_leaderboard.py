"""Models side by side: the leaderboard, and the rest of the Compare page."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts import compare
from glmwidgets.manager import comparison
from glmwidgets.models import GLMClassifier, GLMRegressor


def table(family="gaussian"):
    X, eta, random = mixed(400)
    return X.assign(y=response(family, eta, random))


def explained(model, data, columns=("age", "score"), **keywords):
    X, y = data[list(columns)], data["y"]
    return gw.explain(model, X[:300], y[:300], test=(X[300:], y[300:]), **keywords)


def board_of(**models):
    return gw.ModelManager(models).leaderboard


@pytest.mark.parametrize("labels", ["unique", "repeated"])
def test_models_are_scored_on_the_rows_that_they_share(labels):
    data = table()
    data["gappy"] = data.income.where((data.y - 10).abs() < 1)  # present only in the easy rows
    data.index = data.index if labels == "unique" else data.index % 7
    models = {f: gw.glm(f, data[:300], test=data[300:]) for f in ("y ~ gappy", "y ~ score")}
    board = gw.ModelManager(models).leaderboard
    for split, rows in [("Train", data[:300].dropna()), ("Test", data[300:].dropna())]:
        for name, model in models.items():
            expected = metrics.mean_squared_error(rows.y, model.predict(rows))
            assert board.loc[name, f"{split} MSE"] == pytest.approx(expected)
        assert f"{split}: the {len(rows)} rows that all the models have" in board.attrs["notes"]


def test_targets_are_told_apart_by_their_values():
    data = table("gamma")
    X, y = data[["age", "score"]], data.y.to_numpy()
    board = board_of(
        weak=gw.explain(GLMRegressor(), X[["age"]], y),
        logged=gw.explain(GLMRegressor(), X, np.log(y)),
        unscored=gw.explain(GLMRegressor().fit(X, y), X),
        strong=gw.explain(GLMRegressor(), X, pd.Series(y, name="cost")),
    )
    assert list(board.index) == ["strong", "weak", "logged", "unscored"]
    assert list(board["rank"][:3]) == [1, 2, 1]
    assert list(board["target"][:3]) == ["y", "y", "y (2)"]


def test_models_of_one_family_are_ranked_by_its_deviance():
    data = table("poisson").assign(years=np.linspace(0.5, 2, 400))
    models = {
        "exposure": explained(
            GLMRegressor(family="poisson", exposure="years"), data, ["age", "score", "years"]
        ),
        "quasi": explained(GLMRegressor(family="quasipoisson"), data),
    }
    expected = {
        name: metrics.mean_poisson_deviance(data.y[300:], model.predict(data[300:]))
        for name, model in models.items()
    }
    board = board_of(**models)
    assert board.attrs["ranked_by"] == ["Test Deviance"]
    assert board["Test Deviance"].to_dict() == pytest.approx(expected)
    assert list(board.index) == sorted(expected, key=expected.get)


def test_every_model_is_scored_with_the_same_weights():
    data = table()
    X, y, weights = data[["age", "score"]], data.y, data.income
    plain = gw.explain(GLMRegressor(), X, y)
    weighted = gw.explain(GLMRegressor(), X, y, sample_weight=weights)
    expected = metrics.mean_squared_error(y, plain.predict(X), sample_weight=weights)
    assert board_of(a=plain, b=weighted)["Data MSE"]["a"] == pytest.approx(expected)
    other = gw.explain(GLMRegressor(), X, y, sample_weight=1 / weights)
    expected = metrics.mean_squared_error(y, weighted.predict(X))
    assert board_of(b=weighted, c=other)["Data MSE"]["b"] == pytest.approx(expected)


def test_models_trained_on_other_rows_meet_on_the_test_rows():
    data = table()
    X, y = data[["age", "score"]].to_numpy(), data.y.to_numpy()
    test = X[300:], y[300:]
    board = board_of(
        small=gw.explain(GLMRegressor(), X[:4], y[:4], test=test),
        large=gw.explain(GLMRegressor(), X[4:300], y[4:300], test=test),
    )
    assert list(board.index) == ["large", "small"]
    assert board.attrs["notes"] == ["Train scores are on each model's own rows"]


def test_partitioned_rows_are_ranked_as_rows_in_memory_are():
    dd = pytest.importorskip("dask.dataframe")
    data = table("poisson")[["age", "score", "y"]]

    def board(frame):
        model = GLMRegressor(family="poisson")
        return board_of(
            **{name: gw.explain(model, frame[[name]], frame.y) for name in ("age", "score")}
        )

    pd.testing.assert_frame_equal(board(dd.from_pandas(data, 3)), board(data))
    lazy = dd.from_pandas(data, 3)
    plain = gw.explain(GLMRegressor(), lazy[["age"]], lazy.y)
    weighted = gw.explain(GLMRegressor(), lazy[["age"]], lazy.y, sample_weight=lazy.age)
    assert list(board_of(plain=plain, weighted=weighted)["rank"]) == [1, 1]


def test_a_classifier_meets_a_regression_of_its_zeros_and_ones():
    data = table("binomial")
    logistic = explained(GLMClassifier(), data)
    board = board_of(line=explained(GLMRegressor(), data, ["age"]), logistic=logistic)
    expected = metrics.mean_squared_error(data.y[300:], logistic.predict(data[300:]))
    assert board["Test MSE"]["logistic"] == pytest.approx(expected)
    assert list(board.index) == ["logistic", "line"]


def test_the_leaderboard_follows_the_chosen_class():
    data = table("binomial")
    manager = gw.ModelManager(explained(GLMClassifier(), data), target_class=0)
    is_zero = manager.explanation.predict(data[300:]) > 0.5
    expected = metrics.f1_score(data.y[300:] == 0, is_zero)
    assert manager.leaderboard["Test F1"].item() == pytest.approx(expected)


def test_importances_follow_the_chosen_class():
    model = explained(GLMClassifier(), table("multinomial"))
    selection = gw.ModelManager(model, target_class="b").selection
    variances = model.for_class("b").contributions(model.train.table.data).var()
    shares = comparison.importances(selection)["Model"]
    assert shares.to_dict() == pytest.approx((variances / variances.sum()).to_dict())


@pytest.mark.parametrize(
    ("count", "note"), [(7, ""), (12, "10 of 12 drawn; pick a model to see it")]
)
def test_the_chosen_models_curve_is_always_drawn(count, note):
    models = {f"m{at}": explained(GLMRegressor(0, at), table()) for at in range(count)}
    frame = compare.curves_frame(gw.ModelManager(models, model=f"m{count - 1}").selection)
    assert list(frame.legend)[-1].startswith(f"m{count - 1} ")
    assert len(set(frame.legend.values())) == min(count, 10)
    assert frame.subtitle == note


def test_curves_of_two_nameless_targets_do_not_meet():
    data = table("gamma")
    X, y = data[["age"]], data.y.to_numpy()
    models = {
        "y": gw.explain(GLMRegressor(), X, y),
        "log": gw.explain(GLMRegressor(), X, np.log(y)),
    }
    assert set(comparison.effects(gw.ModelManager(models).selection)["model"]) == {"y"}


def test_a_model_of_arrays_is_ranked_with_a_model_of_the_shuffled_frame():
    data = table().sample(frac=1, random_state=0)
    X, y = data[["age", "score"]].to_numpy(), data["y"].to_numpy()
    arrays = gw.explain(GLMRegressor(), X[:300], y[:300], test=(X[300:], y[300:]))
    gappy = data.assign(age=data.age.where(data.score > 0))
    fewer = gw.glm("y ~ age", gappy[:300], test=gappy[300:])
    board = board_of(arrays=arrays, frame=explained(GLMRegressor(), data), fewer=fewer)
    kept = gappy.age.notna().to_numpy()[300:]
    expected = metrics.mean_squared_error(y[300:][kept], arrays.predict(X[300:][kept]))
    assert board.attrs["ranked_by"] == ["Test MSE"]
    assert board.loc[["arrays", "frame"], "Test MSE"].tolist() == pytest.approx([expected] * 2)


def test_weights_in_other_units_are_the_same_weights():
    data, weights = table(), 1 + np.arange(400) % 5
    counts = gw.glm("y ~ age", data, weights=weights)
    board = board_of(counts=counts, shares=gw.glm("y ~ age", data, weights=weights / weights.sum()))
    expected = metrics.mean_squared_error(data.y, counts.predict(data), sample_weight=weights)
    assert board["Data MSE"].tolist() == pytest.approx([expected] * 2)
    assert board.attrs["notes"] == []
