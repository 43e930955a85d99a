"""What a model is said to lack, where the truth is planted."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from partitioned import partitioned
from scipy import sparse, special
from sklearn.linear_model import PoissonRegressor, Ridge
from statsmodels.genmod.families import Poisson

import glmwidgets as gw
from glmwidgets.data.split import lined_up
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.grids import grid_of, ranked_pairs
from glmwidgets.models import GAMRegressor, GLMClassifier, GLMRegressor, TreeRegressor


def table(n=3000, seed=0):
    """``near`` goes with ``a``. Also a straight-line predictor, and the generator."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 4)), columns=["a", "near", "b", "c"])
    X["near"] = 0.8 * X.a + 0.6 * X.near
    X["g"] = random.choice(list("pqr"), n)
    return X, (0.4 * X.a - 0.3 * X.b + 0.3 * (X.g == "q")).to_numpy(), random


def explained(kind, X, eta, random):
    n = len(X)
    model, y = {
        "gaussian": (GLMRegressor(), eta + random.normal(size=n)),
        "unequal spread": (GLMRegressor(), eta + random.standard_t(5, n) * np.exp(X.a / 2) / 2),
        "logistic": (GLMClassifier(), random.random(n) < special.expit(2 * eta)),
        "rare": (GLMClassifier(), random.random(n) < special.expit(eta - 4)),
        "overdispersed": (
            GLMRegressor(family="quasipoisson"),
            random.poisson(np.exp(eta + 1) * random.gamma(2, 0.5, n)),
        ),
        "multinomial": (
            GLMClassifier(),
            (np.outer(eta, [0, 2, -1]) + random.gumbel(size=(n, 3))).argmax(axis=1),
        ),
        "ordinal": (
            GLMClassifier(ordinal=True),
            np.digitize(2 * eta + random.logistic(size=n), [-1, 1]),
        ),
    }[kind]
    return gw.explain(model, X, y)


def found(explanation):
    return [set(columns) for columns in explanation.suggestions()["columns"]]


KINDS = ["gaussian", "unequal spread", "logistic", "overdispersed", "multinomial", "ordinal"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_curve_is_found_in_its_own_column_alone(kind):
    X, eta, random = table()
    assert found(explained(kind, X, eta - 0.4 * X.a**2, random)) == [{"a"}]


@pytest.mark.parametrize("kind", ["gaussian", "logistic"])
def test_a_product_of_correlated_columns_is_not_taken_for_curves(kind):
    X, eta, random = table(6000)
    assert found(explained(kind, X, eta - 0.5 * X.a * X.near, random)) == [{"a", "near"}]


def test_a_pair_with_no_trend_is_found_on_its_cells():
    X, eta, random = table()
    bump = (X.c.abs() < 0.7) * ((X.g == "r") - 1 / 3)
    assert found(explained("gaussian", X, eta + 1.5 * bump, random)) == [{"c", "g"}]


def test_right_models_seldom_get_any():
    runs = [(kind, seed) for kind in [*KINDS, "rare"] for seed in range(3)]
    assert sum(bool(found(explained(kind, *table(800, seed)))) for kind, seed in runs) <= 2


def test_an_empty_table_has_its_columns():
    X, eta, _ = table(100)
    suggestions = gw.explain(GLMRegressor(), X, eta).suggestions()
    assert suggestions.to_dict("list") == {"change": [], "columns": [], "gain": [], "p_value": []}


def test_a_plain_curve_is_found_in_few_rows():
    X, eta, random = table(60)
    y = eta + X.b**2 + 0.3 * random.normal(size=60)
    assert found(gw.explain(GLMRegressor(), X, y)) == [{"b"}]


def test_the_gain_is_near_that_of_the_true_term():
    X, eta, random = table()
    X["y"] = random.poisson(np.exp(eta + 1 + 0.5 * np.sin(2 * X.c)))
    before, after = (
        smf.glm(f"y ~ a + b + c + g{more}", X, family=Poisson()).fit()
        for more in ("", " + np.sin(2 * c)")
    )
    expected = (before.deviance - after.deviance) / before.null_deviance
    assert gw.explain(before).suggestions()["gain"][0] == pytest.approx(expected, rel=0.1)


def test_a_strong_penalty_is_not_taken_for_curves():
    X, eta, random = table(10_000)
    X = pd.get_dummies(X, dtype=float)
    assert not any(
        found(gw.explain(PoissonRegressor(alpha=10), X, random.poisson(np.exp(2 * eta))))
    )


def test_left_out_columns_are_offered_but_never_the_target():
    X, eta, random = table()
    X["y"] = np.exp(eta + 0.5 * X.c**2 + random.normal(size=len(X)))
    X["y in cents"], X["id"] = 100 * X.y, [f"row {at}" for at in range(len(X))]
    changes = gw.glm("log(y) ~ a + g", X).suggestions()["change"]
    assert changes.tolist() == ["Add c, as a curve", "Add b"]


def test_what_the_model_has_or_rules_out_is_not_suggested():
    X, eta, random = table()
    y = eta + X.a**2 + X.b * X.c + random.normal(size=len(X))
    for model in (
        GLMRegressor(transforms={"a": "smooth"}, interactions=[("c", "b")]),
        GLMRegressor(transforms={"a": [-1, 1]}, interactions=[("c", "b")]),
        GAMRegressor(interactions=0, monotone={"b": -1}),
    ):
        assert found(gw.explain(model, X, y)) == []


def test_other_families():
    X, eta, random = table()
    counts = random.poisson(np.exp(eta + 1) * random.gamma(2, 0.5, len(X)))
    amounts = np.exp(eta) * random.gamma(4, 1, len(X))
    for family, y, change in [
        ("poisson", counts, "The negative binomial family"),
        ("gaussian", amounts, "The gamma family"),
        ("gaussian", random.poisson(np.exp(eta + 1)), "The Poisson family"),
    ]:
        suggestions = gw.explain(GLMRegressor(family=family), X, y).suggestions()
        assert suggestions["change"].tolist() == [change]


def test_clusters_are_followed():
    X, eta, random = table()
    X["school"] = school = random.integers(0, 40, len(X))
    X["c"] = random.normal(size=40)[school]
    X["y"] = eta + random.normal(size=40)[school] + random.normal(size=len(X))
    formula, rows = "y ~ a + b + c + g", X.drop(columns="school")
    assert {"c"} in found(gw.glm(formula, rows))
    assert found(gw.glm(formula, X, cluster="school")) == []
    theirs = smf.ols(formula, rows).fit(cov_type="cluster", cov_kwds={"groups": school})
    assert found(gw.explain(theirs)) == []


def test_survey_weights_are_no_evidence_but_a_table_of_counts_is():
    X, eta, random = table()
    y, weights = random.random(len(X)) < special.expit(eta), random.integers(1, 500, len(X))
    assert found(gw.explain(GLMClassifier(), X, y, sample_weight=weights)) == []
    cells = pd.DataFrame({"s": list("aaaabbbb"), "t": list("ccddccdd")})
    counts = [80, 20, 20, 80, 20, 80, 80, 20]
    assert found(gw.explain(GLMClassifier(), cells, [0, 1] * 4, sample_weight=counts)) == [
        {"s", "t"}
    ]


def test_partitions_give_the_same_table():
    X, eta, random = table(900)
    y = eta + 0.6 * X.a**2 + X.b * (X.g == "r") + random.normal(size=len(X))
    frame = X[["a", "b", "g"]].assign(
        y=y, w=random.integers(0, 3, len(X)), school=random.integers(0, 200, len(X))
    )
    ours, theirs = (
        gw.explain(
            GLMRegressor(), rows.drop(columns="y"), rows.y, sample_weight="w", cluster="school"
        ).suggestions()
        for rows in (partitioned(frame, [0.4]), frame)
    )
    assert len(theirs) == 2
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, atol=0)


def test_what_has_no_suggestions_says_why():
    X, y, _ = table(100)
    X = X.drop(columns="g")
    for explanation, reason in [
        (gw.explain(TreeRegressor(), X, y), "Only linear models"),
        (gw.explain(GLMRegressor().fit(X, y), X), "Pass y"),
        (gw.explain(Ridge(), sparse.csr_array(X.to_numpy()), y), "sparse"),
    ]:
        with pytest.raises(UnavailableError, match=reason):
            explanation.suggestions()


def test_the_chi_square_of_a_pair_is_that_of_a_two_way_anova():
    X, _, random = table()
    X["y"] = X.b * (X.g == "q") + random.normal(size=len(X))
    rows = lined_up(X, X.y)
    best = ranked_pairs(
        rows, ["a", "b", "g"], lambda r: (r.y.to_numpy()[None], np.ones((1, len(r))))
    )[0]
    X["cell"] = grid_of(rows, "b").cells(rows)
    added, crossed = (smf.ols(f"y ~ C(cell) {sign} g", X).fit() for sign in "+*")
    assert best[:2] == ("b", "g")
    assert best[2:] == pytest.approx((added.ssr - crossed.ssr, 14))
