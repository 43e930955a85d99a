from itertools import combinations
from math import comb

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import logit
from sklearn import ensemble as en
from sklearn import metrics, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import mixed, response

import glmwidgets as gw
from glmwidgets import models as m
from glmwidgets.errors import SettingError, UnavailableError, UnsupportedModelError

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


def data(family):
    X, eta, random = mixed(400)
    X["shop id"] = pd.Categorical(random.choice(list("abcdefghijklmnopqrst"), len(X)))
    y = response(family, eta + (X["shop id"].cat.codes % 3 == 0).to_numpy(), random)
    X.loc[::7, "score"], X.loc[::11, "city"] = np.nan, None
    return X.astype({"city": "category"}), pd.factorize(y, sort=True)[
        0
    ] if family == "multinomial" else y


def encoded(model, impute=False):
    numbers = (
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
        if impute
        else StandardScaler()
    )
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["city", "shop id"]), remainder=numbers
    )
    return make_pipeline(steps, model)


FEW = {"n_estimators": 8}
QUIET = {"verbose": -1, **FEW}
CATEGORIES = {"enable_categorical": True, **FEW}
MODELS = [
    (m.GBMRegressor(8), "gaussian"),
    (m.GBMRegressor(8, subsample=0.7, loss="huber"), "gaussian"),
    (m.GBMRegressor(8, loss="poisson"), "poisson"),
    (m.GBMClassifier(8), "binomial"),
    (m.GBMClassifier(8, subsample=0.7), "multinomial"),
    (m.GBMClassifier(8, loss="exponential"), "binomial"),
    (m.DRFRegressor(8), "gaussian"),
    (m.DRFClassifier(8), "binomial"),
    (m.DRFClassifier(8), "multinomial"),
    (m.TreeRegressor(), "gaussian"),
    (m.TreeClassifier(), "multinomial"),
    (encoded(tree.DecisionTreeClassifier()), "binomial"),
    (encoded(en.RandomForestRegressor(**FEW)), "gaussian"),
    (encoded(en.ExtraTreesClassifier(**FEW)), "multinomial"),
    (encoded(en.GradientBoostingClassifier(**FEW), impute=True), "multinomial"),
    (en.HistGradientBoostingRegressor(max_iter=8), "gaussian"),
    (en.HistGradientBoostingRegressor(max_iter=8, loss="gamma"), "gamma"),
    (en.HistGradientBoostingClassifier(max_iter=8), "binomial"),
    (en.HistGradientBoostingClassifier(max_iter=8), "multinomial"),
    (lgb.LGBMRegressor(objective="tweedie", **QUIET), "tweedie"),
    (lgb.LGBMClassifier(sigmoid=2, **QUIET), "binomial"),
    (lgb.LGBMClassifier(**QUIET), "multinomial"),
    (xgb.XGBRegressor(objective="count:poisson", **CATEGORIES), "poisson"),
    (xgb.XGBClassifier(**CATEGORIES), "multinomial"),
    (encoded(xgb.XGBClassifier(**FEW)), "binomial"),
]


@pytest.mark.parametrize(
    ("model", "family"), MODELS, ids=lambda v: v if isinstance(v, str) else type(v).__name__
)
def test_contributions_add_up_to_the_raw_output(model, family):
    X, y = data(family)
    model = clone(model).fit(X[:300], y[:300])
    ex = gw.explain(model, X[:300], y[:300], test=(X[300:], y[300:]))
    own = model.predict_proba(X) if is_classifier(model) else model.predict(X)[:, None]
    own, link = own.astype(float), ex.output.adapter.family.link_name
    if link == "identity":
        raw = own[:, -1]
    elif family == "multinomial":
        raw = np.log(own[:, -1]) - np.log(own).mean(axis=1)
    else:
        raw = (logit if link == "logit" else np.log)(own[:, -1])
    tolerance = 1e-4 if "XGB" in str(model) else 1e-6
    parts = ex.contributions(X)
    assert list(parts) == list(X)
    np.testing.assert_allclose(parts.sum(axis=1) + ex.baseline(), raw, atol=tolerance)
    np.testing.assert_allclose(ex.predict(X), own[:, -1], atol=tolerance)
    variances = parts[:300].var().sort_values(ascending=False)
    np.testing.assert_allclose(
        ex.importance()["importance"], variances / variances.sum(), atol=1e-6
    )

    edits = {"age": 30, "city": None, "score": None, "shop id": "c", "member": True}
    edited = X[:1].assign(**edits).astype(X.dtypes)
    expected = (
        model.predict_proba(edited)[0, -1] if is_classifier(model) else model.predict(edited)[0]
    )
    ui = gw.explore(ex, edits=edits, feature="age")
    assert ui.manager.local.prediction == pytest.approx(expected, abs=tolerance)
    assert [panel.caption.error for panel in ui.screen.panels if panel.caption.error] == []
    assert ui.toolbar.centered.disabled
    assert ex.effect("age")["slope"].isna().all()
    ui.close()


def expectation(nodes, row, known, at=0):
    """The tree's output with only some columns known: elsewhere, both ways by their share of rows."""
    left, right = nodes.children_left[at], nodes.children_right[at]
    if left < 0:
        return nodes.value[at, 0, -1]
    if nodes.feature[at] in known:
        return expectation(
            nodes, row, known, left if row[nodes.feature[at]] <= nodes.threshold[at] else right
        )
    weights = nodes.weighted_n_node_samples
    return (
        sum(weights[to] * expectation(nodes, row, known, to) for to in (left, right)) / weights[at]
    )


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(max_depth=5),
        en.RandomForestClassifier(3, max_depth=4),
        en.GradientBoostingRegressor(n_estimators=3, learning_rate=1 / 3),
    ],
)
def test_contributions_are_shapley_values(model):
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (200, 4)).astype(float)
    y = (X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=200) > 18) * 1
    ex = gw.explain(model.fit(X, y), X, y)
    trees = [member.tree_ for member in np.ravel(getattr(model, "estimators_", [model]))]
    for row, ours in zip(X[:5], ex.contributions(X[:5]).to_numpy(), strict=True):
        for column in range(4):
            others = [each for each in range(4) if each != column]
            gains = [
                (expectation(nodes, row, {*known, column}) - expectation(nodes, row, known))
                / (4 * comb(3, size))
                for nodes in trees
                for size in range(4)
                for known in combinations(others, size)
            ]
            assert ours[column] == pytest.approx(sum(gains) / len(trees), abs=1e-10)


def test_native_categories():
    X = pd.DataFrame({"noise": 0.0, "g": pd.Categorical(list("abc") * 40)})
    model = en.HistGradientBoostingRegressor(max_iter=1, learning_rate=1, max_leaf_nodes=2)
    ex = gw.explain(model, X, 9.0 * (X.g == "b").to_numpy())
    assert ex.baseline() == pytest.approx(3)
    assert ex.contributions(X[:3]).to_dict("list") == {
        "noise": [0, 0, 0],
        "g": pytest.approx([-3, 6, -3]),
    }


def test_boosters_without_their_wrappers():
    X, y = data("binomial")
    light = lgb.train({"objective": "binary", "verbose": -1}, lgb.Dataset(X, y), 5)
    matrix = xgb.DMatrix(X, y, enable_categorical=True)
    extreme = xgb.train({"objective": "binary:logistic"}, matrix, 5)
    for booster, expected in [(light, light.predict(X)), (extreme, extreme.predict(matrix))]:
        assert gw.explain(booster, X, y).local(9).prediction == pytest.approx(expected[9], 1e-5)


def test_a_transformed_target():
    X, y = data("gamma")
    model = TransformedTargetRegressor(
        en.HistGradientBoostingRegressor(max_iter=5), func=np.log, inverse_func=np.exp
    )
    local = gw.explain(model.fit(X, y), X, y).local(2)
    assert np.exp(local.baseline + local.table["effect"].sum()) == pytest.approx(
        model.predict(X)[2]
    )


def poisson_loss(y, score):
    return np.exp(score) - y, np.exp(score)


def test_a_bare_booster_with_a_custom_objective_is_refused():
    X, y = data("poisson")
    X, weights = X[["age", "score"]], np.linspace(0.5, 2, len(y))
    matrix = xgb.DMatrix(X, y, weight=weights)
    custom = xgb.train({}, matrix, 5, obj=lambda score, _: poisson_loss(y, score))
    with pytest.raises(UnsupportedModelError, match="custom objective"):
        gw.explain(custom, X, y)
    for settings in ({}, {"subsample": 0.5}):
        plain = xgb.train({"base_score": 0.5, **settings}, matrix, 5)
        np.testing.assert_allclose(gw.explain(plain, X).predict(X), plain.predict(matrix))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (en.AdaBoostRegressor(n_estimators=2), "AdaBoostRegressor"),
        (en.GradientBoostingRegressor(init=LinearRegression(), **FEW), "besides adding up"),
        (lgb.LGBMRegressor(linear_tree=True, **QUIET), "linear trees"),
        (xgb.XGBRegressor(booster="gblinear"), "gblinear"),
        (xgb.XGBRegressor(objective=poisson_loss, **FEW), "custom objective"),
        (lgb.LGBMRegressor(objective=poisson_loss, **QUIET), "custom objective"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*gblinear. is deprecated")
def test_refusals(model, reason):
    X, y = data("gaussian")
    with pytest.raises(UnsupportedModelError, match=reason):
        gw.explain(model, X[["age", "income"]], y)


def test_importance_is_refined_in_steps_over_a_seeded_sample():
    X, eta, random = mixed(3000)
    X, y = X[["age", "income", "score"]], response("gaussian", eta, random)
    model = en.RandomForestRegressor(10, random_state=0).fit(X, y)
    ex = gw.explain(model, X, y)
    early = ex.ranking(wait=False)
    assert early.rows < early.planned < len(X)
    table = ex.importance()
    assert table.attrs["rows"] == early.planned
    assert table["term"][0] == ex.importance(method="permutation")["term"][0] == "score"
    with pytest.raises(UnavailableError, match="random forest"):
        ex.coefficients()


def test_the_decision_path_is_in_the_users_units():
    X = pd.DataFrame({"age": [20, 30, 40, 50] * 3, "g": list("aaaabbbbcccc")})
    y = 10 * (X.age > 35) + (X.g == "b")
    for model in (
        m.TreeRegressor(),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["g"]), remainder=StandardScaler()),
            tree.DecisionTreeRegressor(),
        ),
    ):
        path = gw.explain(model, X, y).decision_path(2)
        assert path.iloc[1:, :3].to_numpy().tolist() == [
            ["age", ">", pytest.approx(35)],
            ["g", "≠", ["b"]],
        ]
        assert path["prediction"].tolist() == pytest.approx([5 + 1 / 3, 10 + 1 / 3, 10])
        assert path["share"].tolist() == pytest.approx([1, 1 / 2, 1 / 3])


@pytest.mark.parametrize(
    "model", [m.GBMClassifier(8), lgb.LGBMClassifier(**QUIET), xgb.XGBClassifier(**CATEGORIES)]
)
def test_the_learning_curve_equals_shorter_fits(model):
    X, y = data("binomial")
    curve = (
        gw.explain(model, X[:300], y[:300], test=(X[300:], y[300:]))
        .learning_curve()
        .set_index("trees")
    )
    shorter = clone(model).set_params(n_estimators=3).fit(X[:300], y[:300])
    assert curve.loc[3, "Test"] == pytest.approx(
        metrics.log_loss(y[300:], shorter.predict_proba(X[300:])), 1e-5
    )


@pytest.mark.parametrize("subsample", [1, 0.8])
def test_validation_chooses_the_number_of_trees(subsample):
    X, y = data("gaussian")
    assert (
        m.GBMRegressor(500, subsample=subsample, early_stopping=True).fit(X, y).n_estimators_ < 100
    )
    with pytest.raises(SettingError, match="subsample=1"):
        m.GBMRegressor(loss="poisson", subsample=0.5).fit(X, y)


@parametrize_with_checks(
    [m.TreeClassifier(), m.GBMRegressor(30), m.DRFRegressor(3)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "as in scikit-learn",
        "check_sample_weight_equivalence_on_sparse_data": "1.6.0 ignores the tag that says dense",
    },
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)
