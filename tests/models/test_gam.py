"""The GAM estimators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from notes import note
from partitioned import partitioned
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import glmwidgets as gw
from glmwidgets.errors import SettingError, UnseenLevelWarning
from glmwidgets.models import GAMClassifier, GAMRegressor


def table(n=2000, seed=0):
    """A curve in x, a pair of z and g, and nothing in u."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((n, 3)), columns=["x", "z", "u"])
    X["g"] = random.choice(list("abc"), n)
    return X, np.sin(6 * X.x) + 3 * (X.z - 0.5) * (X.g == "a"), random


NOT_SPARSE = {
    "check_sample_weight_equivalence_on_sparse_data": "scikit-learn 1.6.0 ignores the sparse tag"
}


@parametrize_with_checks(
    [GAMRegressor(), GAMClassifier()], expected_failed_checks=lambda _: NOT_SPARSE
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_planted_pair_is_found_once_and_gets_no_p_value():
    X, eta, random = table()
    X["z again"] = 2 * X.z
    y = eta + random.normal(0, 0.3, len(X))
    model = GAMRegressor().fit(X, y)
    assert model.interactions_ in ([("z", "g")], [("g", "z again")])
    assert np.std(model.predict(X) - eta) < 0.06
    explanation = gw.explain(model, X, y)
    p_values = explanation.anova().set_index("term")["p_value"]
    assert np.isnan(p_values.iloc[-1])
    assert p_values["x"] < 1e-9
    assert "choice as given" in note(explanation, "chosen_terms")


def test_a_sum_of_curves_gets_no_pair():
    X, _, random = table()
    y = np.sin(6 * X.x) + X.z + random.normal(0, 0.3, len(X))
    assert GAMRegressor().fit(X, y).interactions_ == []


def test_interactions_are_a_limit_or_a_list():
    X, eta, _ = table(500)
    y = eta + 4 * X.x * X.u
    assert len(GAMRegressor(interactions=1).fit(X, y).interactions_) == 1
    assert GAMRegressor(interactions=0).fit(X, y).interactions_ == []
    assert GAMRegressor(interactions=[("u", "g")]).fit(X, y).interactions_ == [("u", "g")]
    for wrong in (-1, 2.5, True):
        with pytest.raises(SettingError, match="interactions is a list of pairs"):
            GAMRegressor(interactions=wrong).fit(X, y)


def test_a_monotone_column_joins_no_pair():
    X, eta, _ = table()
    model = GAMRegressor(monotone={"z": 1}).fit(X, eta)
    assert not any("z" in pair for pair in model.interactions_)
    sweep = X.iloc[[0] * 100].assign(z=np.linspace(-1, 2, 100))
    assert np.diff(model.predict(sweep)).min() > -1e-9
    for monotone, words in [({"g": 1}, "holds categories"), ({"z": 2}, "direction of 'z'")]:
        with pytest.raises(SettingError, match=words):
            GAMRegressor(monotone=monotone).fit(X, eta)


def test_no_class_is_favoured_as_the_reference():
    X, eta, random = table(1200)
    shares = softmax(np.c_[eta, -eta, 2 * X.u - 1], axis=1)
    y = (random.random((len(X), 1)) > shares.cumsum(axis=1)).sum(axis=1)
    found = GAMClassifier().fit(X, y).predict_proba(X)
    assert np.abs(found - shares).mean() < 0.055
    reversed_ = GAMClassifier().fit(X, 2 - y).predict_proba(X)[:, ::-1]
    np.testing.assert_allclose(reversed_, found, atol=0.03)
    with pytest.raises(SettingError, match="ordinal=True"):
        GAMClassifier(monotone={"x": 1}).fit(X, y)


def test_ordered_classes_share_their_curves():
    X, eta, random = table()
    y = np.digitize(eta + random.logistic(size=len(X)), [-1, 1])
    explanation = gw.explain(GAMClassifier(ordinal=True), X, y)
    assert np.std(explanation.contributions(X).sum(axis=1) - eta) < 0.2


def test_partitions_give_the_fit_of_memory():
    X, eta, random = table(1500)
    X.loc[:30, "u"] = np.nan
    frame = X.assign(time=random.uniform(1, 3, len(X)), w=random.integers(0, 3, len(X)))
    y = pd.Series(random.poisson(frame.time * np.exp(eta)), name="y")
    model = GAMRegressor(family="poisson", exposure="time", monotone={"u": 1})
    expected = model.fit(frame, y, "w").predict(frame)
    assert model.interactions_ == [("z", "g")]
    parts = partitioned(frame.assign(y=y))
    np.testing.assert_allclose(
        model.fit(parts[list(frame)], parts.y, "w").predict(frame), expected, rtol=1e-4
    )


def test_an_unseen_level_contributes_the_average():
    X, eta, _ = table(500)
    explanation = gw.explain(GAMRegressor(), X, eta)
    with pytest.warns(UnseenLevelWarning):
        parts = explanation.contributions(X[:3].assign(g="new"))
    np.testing.assert_allclose(parts[["g", "z:g"]], 0, atol=1e-9)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(3, 300), st.booleans())
def test_contributions_add_up_on_awkward_columns(seed, n, centered):
    X, eta, random = table(n, seed)
    X["z"] = X.z.mask(random.random(n) < 0.2)
    X = X.assign(one=1.0, flag=X.u > 0.5, two=(X.u > 0.7) * 5, skewed=np.exp(30 * X.u))
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 900, n), "D")
    model = GAMRegressor(interactions=[("z", "g"), ("day", "two"), ("one", "flag")]).fit(X, eta)
    explanation = gw.explain(model, X, eta)
    total = explanation.baseline(centered) + explanation.contributions(X, centered).sum(axis=1)
    np.testing.assert_allclose(total, model.predict(X), atol=1e-9)


def test_an_experiment_trains_one():
    X, eta, _ = table(600)
    experiment = gw.Experiment()
    experiment.data_loader(X.assign(y=eta))
    experiment.data_prepare(target="y")
    experiment.model_train(GAMRegressor(), "GAM")
    assert experiment.get_model("GAM").interactions_ == [("z", "g")]
