"""Bands and groups that are chosen from the target."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from notes import note
from partitioned import partitioned

import glmwidgets as gw
from glmwidgets.data import survey
from glmwidgets.errors import SettingError
from glmwidgets.fitting.choosing.runs import Cells, best_cuts
from glmwidgets.models import GAMRegressor, GLMClassifier, GLMRegressor

FORMS = {"x": "bands", "g": "groups"}


def planted(n=3000):
    """Steps at 37 and 70, three groups, and a line in a column that goes with the steps' own."""
    random = np.random.default_rng(1)
    x, level = random.uniform(0, 100, n), random.integers(0, 9, n)
    X = pd.DataFrame({"x": x, "g": np.array([*"abcdefghi"])[level]})
    X["near"] = x / 30 + random.normal(size=n)
    eta = 1.5 * (x >= 37) - 2.0 * (x >= 70) + 1.2 * (level % 3 - 1) + 0.5 * X["near"] - 1
    return X, eta.to_numpy(), random


def members(model, name="g"):
    groups = pd.Series(model.groups_[name])
    return sorted("".join(levels) for levels in groups.groupby(groups).groups.values())


@pytest.mark.parametrize(
    "kind", ["gaussian", "gamma", "negative_binomial", "binomial", "multinomial", "ordinal"]
)
def test_planted_bands_and_groups_are_found(kind):
    X, eta, random = planted()
    if kind in ("binomial", "ordinal"):
        cuts = [0] if kind == "binomial" else [-1, 0.5, 2]
        y = np.digitize(eta + random.logistic(size=len(X)), cuts)
        model = GLMClassifier(ordinal=kind == "ordinal")
    elif kind == "multinomial":
        y = (np.c_[0 * eta, eta, -eta] + random.gumbel(size=(len(X), 3))).argmax(axis=1)
        model = GLMClassifier()
    else:
        spread = np.exp(eta) * random.gamma(4, 1 / 4, len(X))
        targets = {"gaussian": eta + random.normal(size=len(X)), "gamma": spread}
        y, model = targets.get(kind, random.poisson(spread)), GLMRegressor(family=kind)
    model.set_params(transforms=FORMS).fit(X, y)
    assert model.bands_["x"] == pytest.approx([37, 70], abs=2 if kind == "binomial" else 1)
    assert members(model) == ["adg", "beh", "cfi"]


def test_exposure_and_weights_in_memory_and_in_partitions(monkeypatch):
    monkeypatch.setattr(survey, "MOST_SAMPLED", 60)
    X, eta, random = planted(1500)
    X["time"] = np.where(X.x > 15, 5, 1) * random.uniform(1, 2, len(X))
    X["w"] = random.integers(0, 3, len(X))
    frame = X.assign(y=np.where(X.w > 0, random.poisson(X.time * np.exp(eta)), 1000 * (X.x > 90)))
    model = GLMRegressor(family="poisson", exposure="time", transforms=FORMS)
    for rows in (frame, partitioned(frame, [0.4])):
        model.fit(rows[list(X)], rows.y, "w")
        assert model.bands_ == {"x": [37, 70]}
        assert members(model) == ["adg", "beh", "cfi"]


def test_the_choice_can_be_given_back_and_only_then_has_p_values():
    X, eta, random = planted(600)
    y = eta + random.normal(size=len(X))
    chosen = GLMRegressor(transforms=FORMS).fit(X, y)
    given = GLMRegressor(transforms=chosen.bands_ | chosen.groups_).fit(X, y)
    ours, theirs = (gw.explain(model, X, y).coefficients() for model in (chosen, given))
    pd.testing.assert_frame_equal(ours[["name", "conf_low"]], theirs[["name", "conf_low"]])
    assert set(ours.dropna(subset="p_value")["term"]) == {"Intercept", "near"}
    assert set(theirs.dropna(subset="p_value")["term"]) == {"Intercept", "near", "x", "g"}


def test_noise_gets_one_band_and_one_group():
    X, _, random = planted(1000)
    X["g"] = random.integers(0, 100, len(X))
    y = random.normal(size=len(X))
    ex = gw.explain(GLMRegressor(transforms=FORMS), X, y)
    assert "'x'" in note(ex, "one_band")
    assert "'g'" in note(ex, "one_group")


def test_bands_are_few_round_and_not_small():
    random = np.random.default_rng(0)
    x = random.lognormal(10, 1, 4000) * (random.random(4000) < 0.7)
    y = np.sqrt(x) + 300 * (x > 0)
    edges = GLMRegressor(transforms={"x": "bands"}).fit(pd.DataFrame({"x": x}), y).bands_["x"]
    counts = np.bincount(np.digitize(x, edges))
    assert 4 <= len(counts) <= 8
    assert counts.min() >= 200
    assert counts[0] == (x == 0).sum()
    assert all(edge % 1000 == 0 for edge in edges[1:])


def test_dates_are_cut_at_the_start_of_a_month():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", "2023-12-31")})
    y = (days.day >= "2021-05-01") + np.random.default_rng(0).normal(0, 0.1, len(days))
    model = GLMRegressor(transforms={"day": "bands"}).fit(days, y)
    assert model.bands_ == {"day": [pd.Timestamp("2021-05-01")]}


def test_a_band_that_separates_the_classes_is_kept():
    X, _, random = planted(600)
    y = (X.x >= 70) | (random.random(len(X)) < 0.3)
    assert GLMClassifier(transforms={"x": "bands"}).fit(X, y).bands_ == {"x": [70]}


def along_x(model, X):
    return model.predict(X.iloc[[0] * 101].assign(x=np.arange(101)))


@pytest.mark.parametrize(("form", "sign"), [("increasing bands", 1), ("decreasing bands", -1)])
@pytest.mark.parametrize("link", ["log", "inverse"])
def test_monotone_bands_follow_the_prediction(form, sign, link):
    X, _, random = planted(1000)
    y = (18 + 3 * np.sin(X.x / 8) + sign * X.x / 15) * random.gamma(50, 1 / 50, len(X))
    model = GLMRegressor(family="gamma", link=link, transforms={"x": form}).fit(X, y)
    rises = sign * np.diff(along_x(model, X))
    assert rises.min() >= 0
    assert rises.max() > 1


def test_monotone_bands_stay_so_under_any_penalty():
    """A lasso shrinks the small top band below its large neighbour."""
    X, _, random = planted(1000)
    y = 2.0 * (X.x >= 30) + 0.5 * (X.x >= 90) + random.normal(0, 0.3, len(X))
    tuner = gw.Tuner(gw.explain(GLMRegressor(transforms={"x": "increasing bands"}), X[["x"]], y))
    assert tuner.model.bands_ == {"x": [30, 90]}
    tuner.penalise(0.1, 1)
    assert tuner.model.bands_ == {"x": [30]}
    assert np.diff(along_x(tuner.model, X[["x"]])).min() >= 0
    assert tuner.path()["x ≥ 90"].iloc[0] == pytest.approx(2.5, abs=0.1)


def test_monotone_bands_join_no_pair():
    X, _, random = planted(600)
    y = X.x / 30 * (1 + X.near) + random.normal(size=len(X))
    transforms = {"x": "increasing bands"}
    model = GAMRegressor(transforms=transforms).fit(X[["x", "near"]], y)
    assert model.interactions_ == []
    with pytest.raises(SettingError, match="an interaction would undo"):
        GLMRegressor(transforms=transforms, interactions=[("x", "g")]).fit(X, y)
    with pytest.raises(SettingError, match="no direction"):
        GLMClassifier(transforms=transforms).fit(X[["x"]], X.g)


def test_the_cuts_are_the_best_of_all():
    random = np.random.default_rng(3)
    weights, means = random.uniform(1, 20, 10), random.normal(0, 3, 10)
    scores = (weights * means)[:, None]

    def value(cuts):
        sizes, sums = (np.add.reduceat(each, [0, *cuts]) for each in (weights, scores[:, 0]))
        is_allowed = sizes.min() >= 0.05 * weights.sum()
        return (sums**2 / sizes).sum() - 10 * len(cuts) if is_allowed else -np.inf

    best = max((cuts for n in range(8) for cuts in combinations(range(1, 10), n)), key=value)
    assert len(best) > 1
    assert tuple(best_cuts(Cells(weights, scores, weights[:, None, None], 0 * scores), 0)) == best
