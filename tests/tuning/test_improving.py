"""Applying suggestions, the history, and improving a draft."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, train_test_split

import glmwidgets as gw
from glmwidgets.errors import SettingError
from glmwidgets.models import GAMRegressor, GLMClassifier, GLMRegressor


def planted(n=600):
    """A curve in ``a``, and a pair of ``b`` and ``c``."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n, 4)), columns=list("abcd"))
    return X, X.a**2 + 0.7 * X.b * X.c + 0.5 * X.d + random.normal(size=n)


def tuner_of(model=None):
    return gw.Tuner(gw.explain(model or GLMRegressor(), *planted()))


def test_five_suggestions_take_bike_sharing_past_nine_tenths(downloads):
    X = gw.load("BikeSharing").sample(3000, random_state=0)
    X, X_test, y, y_test = train_test_split(X.drop(columns="cnt"), X.cnt, random_state=0)
    tuner = gw.Tuner(gw.explain(GLMRegressor(family="poisson"), X, y, test=(X_test, y_test)))
    before, first = tuner.explanation().accuracy()["D2"], tuner.suggestions().iloc[0]
    tuner.apply(first)
    rise = tuner.explanation().accuracy()["D2"] - before
    assert first["change"] == "A curve in hr"
    assert first["gain"] == pytest.approx(rise["Train"], rel=0.1)
    for _ in range(4):
        tuner.apply(tuner.suggestions().iloc[0])
    assert tuner.explanation().accuracy()["D2"]["Test"] > 0.9


@pytest.mark.parametrize(
    "row",
    [lambda t: t.iloc[1], lambda t: list(t.itertuples())[1], lambda t: t.to_dict("records")[1]],
)
def test_any_kind_of_row_applies(row):
    tuner = tuner_of()
    tuner.apply(row(tuner.suggestions()))
    assert [set(pair) for pair in tuner.model.interactions] == [{"b", "c"}]
    assert tuner.model.transforms == {"b": "smooth", "c": "smooth"}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("A curve in a", "one row of suggestions"),
        ({"change": "A curve in z", "columns": ("z",)}, "'z'"),
        ({"change": "Something else", "columns": ("a",)}, "no suggestion"),
    ],
)
def test_a_wrong_suggestion_changes_nothing(wrong, message):
    tuner = tuner_of()
    with pytest.raises(SettingError, match=message):
        tuner.apply(wrong)
    assert len(tuner.history(scored=False)) == 1


def test_an_excluded_column_is_suggested_back():
    tuner = tuner_of()
    tuner.change(exclude=["a"])
    tuner.apply(tuner.suggestions().iloc[0])
    assert (tuner.excluded, tuner.model.transforms) == ([], {"a": "smooth"})


def test_a_lasso_gets_a_spline():
    tuner = tuner_of(GLMRegressor(l1_regularization=1e-4))
    tuner.apply(tuner.suggestions().iloc[0])
    assert tuner.model.transforms == {"a": "spline"}


def test_a_gam_keeps_the_pairs_that_it_found():
    tuner = tuner_of(GAMRegressor(interactions=1))
    tuner.apply({"change": "An interaction of a and d", "columns": ("a", "d")})
    assert list(map(set, tuner.model.interactions_)) == [{"b", "c"}, {"a", "d"}]
    tuner.undo()
    tuner.change(exclude=["d"])
    assert tuner.model.interactions == 1


def test_a_suggested_term_has_an_interval_and_no_p_value_in_the_code_too():
    tuner, (X, y) = tuner_of(), planted()
    tuner.change(exclude=["d"])
    tuner.apply({"change": "Add d", "columns": ("d",)})
    names = {"X": X, "y": y}
    exec(tuner.code(), names)
    for explanation in (tuner.explanation(), gw.explain(names["model"], X, y)):
        table = explanation.coefficients().set_index("term")
        assert table.index[table["p_value"].isna()].tolist() == ["d"]
        assert table["conf_low"].notna().all()


def test_scores_are_cross_validated_d2():
    X, y = planted()
    predicted = cross_val_predict(
        LinearRegression(), X, y, cv=KFold(5, shuffle=True, random_state=0)
    )
    assert tuner_of().history()["score"][0] == pytest.approx(r2_score(y, predicted))
    folds, peer = (
        StratifiedKFold(5, shuffle=True, random_state=0),
        LogisticRegression(C=1e9, tol=1e-9),
    )
    shares = cross_val_predict(peer, X, y > 1, cv=folds, method="predict_proba")
    score = gw.Tuner(gw.explain(GLMClassifier(), X, y > 1)).history()["score"][0]
    assert score == pytest.approx(d2_log_loss_score(y > 1, shares), abs=1e-6)


def test_scores_stay_on_the_original_s_scale_under_another_family():
    X, y = planted()
    y = np.exp(y / 4)
    tuner = gw.Tuner(gw.explain(GLMRegressor(), X, y))
    tuner.apply({"change": "The gamma family", "columns": ()})
    folds = KFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(GLMRegressor(family="gamma"), X, y, cv=folds)
    assert tuner.history()["score"][1] == pytest.approx(r2_score(y, predicted))


def test_a_drag_is_one_step_and_scores_wait_to_be_asked_for():
    tuner = tuner_of()
    tuner.change(exclude=["d"])
    for strength in (0.1, 0.2, 0.3):
        tuner.penalise(strength, 0)
    history = tuner.history(scored=False)
    assert history["change"].tolist() == ["The original", "Leave out d", "Another penalty"]
    assert history["score"].isna().all()
    next(tuner.scoring_steps())
    assert len(list(tuner.scoring_steps())) == 3 * 5 - 1
    tuner.undo()
    assert (tuner.penalty.total, tuner.excluded) == (0, ["d"])
    assert list(tuner.scoring_steps()) == []
    tuner.undo()
    tuner.undo()
    assert tuner.changes().empty


def test_improve_adds_what_was_planted_and_stops():
    tuner = tuner_of()
    history = tuner.improve()
    assert history["change"][1:].tolist() == [
        "A curve in a",
        "An interaction of b and c, with a curve in b and a curve in c",
    ]
    assert history["score"].is_monotonic_increasing


def test_improving_ends_when_the_user_changes_the_draft():
    tuner = tuner_of()
    steps = tuner.improvement_steps()
    while not next(steps).startswith("Trying"):
        pass
    tuner.change(exclude=["d"])
    assert list(steps) == []
    assert tuner.changes()["setting"].tolist() == ["exclude"]


def test_a_reset_can_be_undone_and_a_pair_says_what_else_it_changes():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 2)), columns=["a", "b"])
    tuner = gw.Tuner(gw.explain(GLMRegressor(), X, X.a * X.b + random.normal(size=300)))
    tuner.apply(tuner.suggestions().iloc[0])
    step = tuner.history(scored=False)["change"].iloc[-1]
    assert step == "An interaction of a and b, with a curve in a and a curve in b"
    tuner.reset()
    assert tuner.model.interactions is None
    tuner.undo()
    assert tuner.model.interactions == [("a", "b")]
