"""Effects for everyone, against the model's own predictions, arithmetic and a simulation."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from partitioned import FEATURES, assert_same, both, table
from scipy import sparse, special, stats
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    OneHotEncoder,
    PolynomialFeatures,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)
from statsmodels.stats.multitest import multipletests
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.charts.averages.forest import effects_frame
from glmwidgets.data import cluster, survey
from glmwidgets.data.table import Table
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.explanation.averages import sums, tables
from glmwidgets.models import GBMClassifier, GLMClassifier, GLMRegressor

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
X, ETA, RANDOM = mixed()
EVENTS, AMOUNTS, COUNTS = (response(f, ETA, RANDOM) for f in ("binomial", "gamma", "poisson"))
WEIGHTS = RANDOM.integers(0, 4, len(X))
NUMBERS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]


def encoded(*steps, numbers=None):
    columns = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), ["city", "member"]),
        (numbers or StandardScaler(), ["age", "income", "score"]),
    )
    return make_pipeline(columns, *steps)


def change_over(predict, rows, name, step):
    above, below = (rows.assign(**{name: rows[name] + way * step / 2}) for way in (1, -1))
    return predict(above) - predict(below)


def test_a_linear_models_effects_are_its_coefficients_however_large_the_target():
    ex = gw.explain(GLMRegressor(reference={"city": "Oslo"}), X, 1e7 + AMOUNTS, conf_level=0.9)
    effects, coefficients = ex.average_effects(), ex.coefficients()[1:].query("note == ''")
    assert list(effects) == ["feature", "contrast", *NUMBERS]
    assert list(effects["contrast"]) == [
        "slope", "slope", "Lyon - Oslo", "Quito - Oslo", "slope", "True - False",
    ]  # fmt: skip
    effects, coefficients = effects.sort_values("estimate"), coefficients.sort_values("estimate")
    np.testing.assert_allclose(effects[NUMBERS], coefficients[NUMBERS], rtol=1e-5)


def test_a_statsmodels_result_has_its_own_margins():
    result = smf.logit("y ~ age + score + city", X.assign(y=EVENTS)).fit(disp=0, cov_type="HC0")
    theirs = result.get_margeff().summary_frame().loc[["age", "score"]]
    ours = gw.explain(result).average_effects(["age", "score"])
    np.testing.assert_allclose(ours[NUMBERS], theirs, rtol=1e-5)


def test_a_pipelines_errors_are_the_delta_methods():
    squares = PolynomialFeatures(2, interaction_only=True, include_bias=False)
    model = encoded(squares, LinearRegression()).fit(X, AMOUNTS)
    fit = sm.OLS(AMOUNTS, sm.add_constant(model[:-1].transform(X))).fit
    gradient = np.r_[0, change_over(model[:-1].transform, X, "age", 1).mean(axis=0)]
    with warnings.catch_warnings(action="ignore"):  # the product of two cities is all zero
        theirs = fit().t_test(gradient)
    ours = gw.explain(model, X, AMOUNTS).average_effects("age")
    np.testing.assert_allclose(
        ours.loc[0, ["estimate", "std_error"]].tolist(), [theirs.effect[0], theirs.sd[0, 0]], 1e-6
    )


def test_a_penalised_pipeline_has_estimates_and_no_intervals():
    model = encoded(LogisticRegression(), numbers=SplineTransformer(extrapolation="continue"))
    ex = gw.explain(model, X, EVENTS)
    effect = ex.average_effects("score").iloc[0]
    assert effect["estimate"] == pytest.approx(
        change_over(ex.predict, X, "score", 1e-5).mean() / 1e-5
    )
    assert effect[NUMBERS[1:]].isna().all()


def test_the_first_class_has_the_opposite_effects():
    ex = gw.explain(GLMClassifier(), X, EVENTS)
    ours, opposite = ex.average_effects(), ex.for_class(0).average_effects()
    np.testing.assert_allclose(opposite[NUMBERS[:2]], ours[NUMBERS[:2]] * [-1, 1])


def test_a_transformed_target_is_averaged_once_transformed_back():
    logged = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)
    rows = X[["age", "score"]]
    ours = gw.explain(logged, rows, AMOUNTS).average_effects("score")
    fit, design = sm.OLS(np.log(AMOUNTS), sm.add_constant(rows)).fit(), sm.add_constant(rows)
    means, slope = np.exp(fit.fittedvalues), fit.params["score"]
    gradient = slope * design.T @ means / len(rows) + [0, 0, means.mean()]
    expected = slope * means.mean(), np.sqrt(gradient @ fit.cov_params() @ gradient)
    np.testing.assert_allclose(ours.loc[0, NUMBERS[:2]].tolist(), expected, 1e-5)
    assert "back-transformed" in ours.attrs["notes"][0]


def test_a_sparse_table_gives_what_a_dense_one_does():
    values = (X[["age", "score"]].to_numpy() * (RANDOM.random((len(X), 2)) < 0.5)).round(2)
    model = LinearRegression().fit(values, AMOUNTS)
    ours, dense = (gw.explain(model, each, AMOUNTS) for each in (sparse.csr_array(values), values))
    for scale in ("difference", "ratio"):
        assert_same(ours.average_effects(scale=scale), dense.average_effects(scale=scale))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (GBMClassifier(20), EVENTS),
        (encoded(HistGradientBoostingClassifier(max_iter=10)), EVENTS),
        (encoded(RandomForestRegressor(5, random_state=0)), AMOUNTS),
        (GLMRegressor(transforms={"age": "bins"}), AMOUNTS),
        (encoded(LinearRegression(), numbers=KBinsDiscretizer(strategy="uniform")), AMOUNTS),
    ],
)
def test_trees_and_bins_give_the_average_of_their_own_predictions(model, y):
    model = model.fit(X, y)
    ex = gw.explain(model, X, y, sample_weight=WEIGHTS)

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if ex.classes else model.predict(rows)

    def mean(**edits):
        return np.average(predict(X.assign(**edits)), weights=WEIGHTS)

    step = np.sqrt(np.cov(X["age"], aweights=WEIGHTS, ddof=0))
    below, above = mean(age=X["age"] - step / 2), mean(age=X["age"] + step / 2)
    effects = ex.average_effects(["age", "member"])
    np.testing.assert_allclose(
        effects["estimate"], [(above - below) / step, mean(member=True) - mean(member=False)]
    )
    assert effects.attrs["rows"] == len(X)
    assert ex.average_effects("age", scale="ratio")["estimate"][0] == pytest.approx(above / below)
    curve = ex.average_predictions("age", [20, 44.5, 70])
    np.testing.assert_allclose(curve["prediction"], [mean(age=age) for age in (20, 44.5, 70)])
    contrast = ex.contrast({}, {"city": "Oslo", "score": 1})
    assert contrast["estimate"][0] == pytest.approx(mean(city="Oslo", score=1) - mean())


def test_a_long_table_is_sampled_for_trees_alone_and_the_table_says_so(monkeypatch):
    monkeypatch.setattr(tables, "TREE_ROWS", 100)
    trees = gw.explain(GBMClassifier(5), X, EVENTS).average_effects("age")
    assert trees.attrs == {"rows": 100, "notes": ["Over a seeded sample of 100 of 300 rows."]}
    assert gw.explain(GLMClassifier(), X, EVENTS).average_effects("age").attrs["rows"] == 300


def test_a_step_that_would_leave_a_logarithms_domain_stays_within_the_range():
    rows = pd.DataFrame({"x": np.exp(3 * X["score"]), "y": COUNTS})
    ex = gw.glm("y ~ log(x)", rows, family="poisson")
    slope = ex.coefficients()["estimate"][1] * ex.predict(rows) / rows["x"]
    assert ex.average_effects()["estimate"][0] == pytest.approx(slope.mean(), rel=1e-3)
    ratio, step = ex.average_effects(scale="ratio").iloc[0], rows["x"].std(ddof=0)
    start = np.clip(rows["x"] - step / 2, rows["x"].min(), rows["x"].max() - step)
    before, after = (ex.predict(rows.assign(x=x)).mean() for x in (start, start + step))
    assert ratio["estimate"] == pytest.approx(after / before)
    assert "kept within the range" in ratio["contrast"]


def test_a_root_of_zero_has_no_slope_so_it_takes_a_step():
    ex = gw.glm("y ~ np.sqrt(x)", pd.DataFrame({"x": COUNTS, "y": AMOUNTS}))
    assert ex.average_effects()["contrast"][0].startswith("slope over")


def test_rows_with_no_value_have_no_slope_and_are_a_group_of_their_own():
    rows = X.assign(score=X["score"].mask(X.index % 5 == 0), city=X["city"].mask(X.index % 7 == 0))
    ex = gw.explain(GLMRegressor(), rows, AMOUNTS)
    effects, own = ex.average_effects(), ex.coefficients().set_index("name")
    score = effects.set_index("feature").loc["score", NUMBERS]
    np.testing.assert_allclose(score.tolist(), own.loc["score", NUMBERS].tolist(), 1e-6)
    assert "missing - Lyon" in list(effects["contrast"])
    assert "rows that have a value" in effects.attrs["notes"][0]
    by_score = ex.average_effects("score", by="score").iloc[-1]
    assert by_score[["score", "note"]].tolist() == ["missing", "no row has a value"]
    gaps = ex.average_predictions("score", [None], by="city")
    assert list(gaps["city"]) == ["Lyon", "Oslo", "Quito", None]
    expected = ex.predict(rows[rows["city"].isna()].assign(score=np.nan)).mean()
    assert gaps["prediction"][3] == pytest.approx(expected)


def test_a_number_is_split_at_its_quartiles_and_test_rows_keep_those():
    ex = gw.explain(GLMClassifier(), X[:200], EVENTS[:200], test=X[200:])
    found = ex.contrast({}, {"score": 1}, by="age", use_test=True)
    edges = np.quantile(X["age"][:200], [0.25, 0.5, 0.75], method="higher")
    assert list(found["age"][[0, 1, 3]]) == [
        f"< {edges[0]}",
        f"{edges[0]} to < {edges[1]}",
        f"≥ {edges[2]}",
    ]
    changes = pd.Series(ex.predict(X[200:].assign(score=1)) - ex.predict(X[200:]))
    expected = changes.groupby(np.digitize(X["age"][200:], edges)).mean()
    np.testing.assert_allclose(found["estimate"], expected)


def test_groups_come_in_level_order_and_their_name_replaces_no_column():
    rows = X.assign(value=pd.Categorical(X["city"], ["Quito", "Lyon", "Oslo"]), y=AMOUNTS)
    found = gw.glm("y ~ age + value", rows).average_predictions("age", 30, by="value")
    assert list(found["by value"]) == ["Quito", "Lyon", "Oslo"]
    assert list(found["value"]) == [30] * 3


def test_exposure_weights_the_rates_and_an_offset_can_be_edited(P):
    ex = gw.glm("count ~ g", P, family="poisson", exposure="exposure")
    np.testing.assert_allclose(ex.average_predictions("g")["prediction"], [2, 6])
    assert ex.contrast({}, {"g": "b"})["estimate"][0] == pytest.approx(6 - 28 / 6)
    with pytest.raises(SettingError, match="per unit of the exposure"):
        ex.contrast({}, {"exposure": 2})
    ex = gw.glm("count ~ g", P.assign(o=np.log(P["exposure"])), family="poisson", offset="o")
    assert ex.contrast({}, {"o": 0})["estimate"][0] == pytest.approx(4 - 7)


def test_a_ratios_interval_is_made_on_the_log_scale(B):
    ex = gw.glm("y ~ x", B, family="binomial")
    odds, risk = (ex.average_effects(scale=scale).iloc[0] for scale in ("odds_ratio", "ratio"))
    own = ex.coefficients().loc[1, ["ratio", "ratio_low", "ratio_high", "p_value"]].tolist()
    np.testing.assert_allclose(odds[["estimate", "conf_low", "conf_high", "p_value"]].tolist(), own)
    error = np.sqrt(1 / 3 - 1 / 4 + 1 / 1 - 1 / 4)  # Katz's, for 3 of 4 against 1 of 4
    ends = 3 * np.exp(stats.norm.ppf([0.025, 0.975]) * error)
    np.testing.assert_allclose(risk[["conf_low", "conf_high"]].tolist(), ends, 1e-6)
    assert risk["contrast"] == "1 / 0"


def test_pairs_have_holms_p_values():
    ex = gw.explain(GLMClassifier(), X, EVENTS)
    pairs = ex.pairwise("city")
    alone = pd.concat(ex.contrast({"city": a}, {"city": b}) for a, b in pairs.to_numpy()[:, :2])
    np.testing.assert_allclose(pairs["estimate"], alone["estimate"])
    np.testing.assert_allclose(pairs["p_value"], multipletests(alone["p_value"], method="holm")[1])


@pytest.mark.filterwarnings("ignore:.*separat")
@pytest.mark.parametrize("formula", ["y ~ score + city", "y ~ score * city"])
def test_a_separated_level_has_no_interval_and_the_others_keep_theirs(formula):
    rows = X.assign(y=EVENTS * (X["city"] != "Quito"))
    ex, kept = gw.glm(formula, rows, family="binomial"), rows["city"] != "Quito"
    without = gw.glm(formula, rows[kept], family="binomial")
    levels = ex.average_predictions("city")
    assert levels.loc[2, ["prediction", "note"]].tolist() == [0, "separated"]
    assert list(levels["std_error"].isna()) == [False, False, True]
    assert list(ex.average_effects("city")["p_value"].isna()) == [False, True]
    assert np.isnan(ex.average_effects("city", scale="ratio")["estimate"][1])
    slopes = ex.average_effects("score", by="city")
    assert_same(slopes[NUMBERS][:2], without.average_effects("score", by="city")[NUMBERS])
    assert slopes.loc[2, NUMBERS].isna().all()
    overall = without.average_effects("score")["estimate"][0] * kept.mean()
    assert ex.average_effects("score")["estimate"][0] == pytest.approx(overall)


@pytest.mark.filterwarnings("ignore:.*separat")
@pytest.mark.parametrize("ties", [[], [0, 1]])
def test_a_number_that_separates_has_no_effect(ties):
    rows = pd.DataFrame({"x": [1, 2, 5, 6, *[3] * len(ties)], "y": [0, 0, 1, 1, *ties]})
    effect = gw.glm("y ~ x", rows, family="binomial").average_effects().iloc[0]
    assert effect[NUMBERS].isna().all()
    assert effect["note"] == "separated"


def test_an_effect_that_needs_an_empty_cell_is_not_determined():
    rows = X.assign(y=AMOUNTS)[~((X["city"] == "Quito") & X["member"])]
    effects = gw.glm("y ~ age + city * member", rows).average_effects().set_index("contrast")
    open_ones = effects.index[effects["estimate"].isna()]
    assert list(open_ones) == ["Quito - Lyon", "True - False"]
    assert set(effects["note"][open_ones]) == {"not determined by the data"}


def test_a_constant_column_is_named_and_an_average_below_zero_has_no_ratio():
    ex = gw.explain(GLMRegressor(), X[["age"]].assign(same=2.0), -AMOUNTS)
    assert "'same' has only one value" in ex.average_effects().attrs["notes"][0]
    assert ex.average_effects("same").empty
    assert ex.average_effects(scale="ratio")["note"][0].startswith("no ratio")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ex: ex.average_effects("aeg"), SettingError, "Did you mean 'age'"),
        (lambda ex: ex.average_effects(by="town"), SettingError, "Unknown column for by"),
        (lambda ex: ex.average_effects(scale="log"), SettingError, "Unknown scale"),
        (lambda ex: ex.average_effects(scale="odds_ratio"), UnavailableError, "Only a probability"),
        (lambda ex: ex.average_predictions("city", ["Rome"]), SettingError, "Unknown level"),
        (lambda ex: ex.contrast(None, {}), SettingError, "dict of column to value"),
        (lambda ex: ex.pairwise("age"), UnavailableError, "no levels to pair"),
        (lambda ex: ex.interaction("age", "age"), SettingError, "two features"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(gw.explain(GLMRegressor(), X, AMOUNTS))


def test_an_interaction_is_the_product_of_the_centred_columns():
    ex = gw.glm("y ~ age * score + city", X.assign(y=AMOUNTS))
    grid = ex.interaction("age", "score", 3, edits={"city": "Oslo"})
    product = (grid["first"] - X["age"].mean()) * (grid["second"] - X["score"].mean())
    slope = ex.coefficients().set_index("name")["estimate"]["age:score"]
    centred = slope * (product - X["age"].cov(X["score"], ddof=0))
    np.testing.assert_allclose(grid["effect"], centred, atol=1e-12)
    rows = pd.DataFrame({"age": grid["first"], "score": grid["second"], "city": "Oslo"})
    np.testing.assert_allclose(grid["prediction"], ex.predict(rows))
    assert grid["rows"].sum() == len(X)
    assert not ex.interaction("age", "city")["effect"].any()


def test_trees_have_an_interaction_only_where_they_are_deep_enough():
    y = (X["member"] * (X["city"] == "Oslo")).astype(float)
    deep, stumps = (
        gw.explain(gw.models.GBMRegressor(30, depth, 0.5), X, y).interaction("city", "member")
        for depth in (2, 1)
    )
    assert list(deep["rows"]) == list(X.groupby(["city", "member"]).size())
    in_oslo = (deep["first"] == "Oslo") - (X["city"] == "Oslo").mean()
    np.testing.assert_allclose(
        deep["effect"], in_oslo * (deep["second"] - X["member"].mean()), atol=1e-3
    )
    np.testing.assert_allclose(stumps["effect"], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (
            GLMRegressor(family="poisson", exposure="time", interactions=[("age", "city")]),
            "poisson",
        ),
        (GLMClassifier(), "multinomial"),
        (encoded(LinearRegression()), "gaussian"),
        (GBMClassifier(5), "binomial"),
    ],
)
def test_partitions_give_what_memory_does(model, family, monkeypatch):
    monkeypatch.setattr(survey, "MOST_SAMPLED", 60)
    monkeypatch.setattr(cluster, "_sends_away", lambda: True)
    frame, columns = table(family), FEATURES + ["time"] * (family == "poisson")
    model.fit(frame[columns], frame["y"])
    robust = {"cov_type": "HC0"} if family == "poisson" else {}
    ours, theirs = both(model, frame, columns, **robust)
    for call in [
        lambda ex: ex.average_effects(by="member"),
        lambda ex: ex.average_predictions("age", [30, 60], by="city"),
        lambda ex: ex.contrast({}, {"score": 1}, scale="ratio"),
        lambda ex: ex.pairwise("city"),
        lambda ex: ex.interaction("age", "city"),
    ]:
        assert_same(call(ours), call(theirs))


def test_pieces_and_batches_change_no_number(monkeypatch):
    ex = gw.glm("y ~ age * city + score", X.assign(y=EVENTS), family="binomial")
    whole = ex.average_effects(by="member")
    monkeypatch.setattr(sums, "_BATCH_CELLS", 100)
    monkeypatch.setattr(sums, "_WIDE", 1)
    monkeypatch.setattr(Table, "_piece_rows", 70)
    assert_same(ex.average_effects(by="member"), whole)


def test_memory_does_not_grow_with_the_rows():
    def peak(rows):
        frame, eta, random = mixed(rows)
        ex = gw.explain(GLMClassifier(), frame, response("binomial", eta, random))
        ex.average_effects()
        tracemalloc.start()
        ex.average_effects()
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(280_000) < 1.2 * peak(70_000)


def test_intervals_cover_the_truth_19_times_in_20():
    random, size, runs = np.random.default_rng(0), 400, 400
    rows = pd.DataFrame({"x": random.normal(size=size), "g": random.choice(["a", "b"], size)})

    def chance(x, in_b):
        return special.expit(-0.5 + 0.8 * x + 0.6 * in_b - 0.5 * x * in_b)

    x, in_b = rows["x"], rows["g"] == "b"
    own, all_a, all_b = chance(x, in_b), chance(x, 0).mean(), chance(x, 1).mean()
    slope = (own * (1 - own) * (0.8 - 0.5 * in_b)).mean()
    truth = np.array([slope, all_b - all_a, all_b / all_a, chance(1, in_b).mean()])
    covered = []
    for _ in range(runs):
        ex = gw.glm("y ~ x * g", rows.assign(y=1 * (random.random(size) < own)), family="binomial")
        found = [ex.average_effects(), ex.pairwise("g", "ratio"), ex.average_predictions("x", 1)]
        low, high = pd.concat(found)[["conf_low", "conf_high"]].to_numpy().T
        covered.append((low <= truth) & (truth <= high))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)


DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(RANDOM.integers(0, 365, len(X)), "D")


@pytest.mark.parametrize("model", [GLMRegressor(), gw.models.GBMRegressor(5)])
def test_dates_go_in_and_come_out_as_dates(model):
    rows, day = X[["age"]].assign(day=DAYS), pd.Timestamp("2023-06-01")
    ex = gw.explain(model, rows, AMOUNTS + DAYS.day_of_year / 50)
    curve = ex.average_predictions("day", ["2023-06-01"], by="day")
    assert list(curve["value"]) == [day] * 4
    edge = curve["day"][0].removeprefix("< ")
    early = rows[rows["day"] < pd.Timestamp(edge)]
    assert curve["prediction"][0] == pytest.approx(ex.predict(early.assign(day=day)).mean())
    assert ex.interaction("day", "age")["first"].iloc[[0, -1]].tolist() == [DAYS.min(), DAYS.max()]
    assert ex.average_effects("day")["estimate"][0] == pytest.approx(1 / 50, rel=0.8)


def test_a_dates_weekday_is_compared_as_levels():
    ex = gw.explain(
        GLMRegressor(transforms={"day": "weekday"}), X[["age"]].assign(day=DAYS), AMOUNTS
    )
    own = ex.coefficients().query("term == 'day' and note == ''")
    effects = ex.average_effects("day")
    assert list(effects["contrast"]) == [f"{name} - Monday" for name in own["name"]]
    np.testing.assert_allclose(effects[NUMBERS], own[NUMBERS])
    assert ex.pairwise("day").loc[0, ["first", "second"]].tolist() == ["Monday", "Tuesday"]
    counts = ex.interaction("day", "age").groupby("first", sort=False)["rows"].sum()
    assert list(counts) == list(np.bincount(DAYS.day_of_week))


@pytest.mark.parametrize(
    "terms", ["age + score + offset(0.4 * score)", "age + offset(0.4 * score)"]
)
def test_a_computed_offset_is_part_of_every_average(terms):
    ex = gw.glm(f"y ~ {terms}", X.assign(y=EVENTS), "binomial")
    for name in ("age", "score"):
        above, below = (ex.predict(X.assign(**{name: X[name] + h})).mean() for h in (1e-4, -1e-4))
        assert ex.average_effects(name).estimate[0] == pytest.approx((above - below) / 2e-4, 1e-5)
        expected = ex.predict(X.assign(**{name: 1})).mean()
        assert ex.average_predictions(name, [1]).prediction[0] == pytest.approx(expected)


def test_codes_that_a_step_would_miss_are_compared_as_levels(tmp_path):
    rows = X[["age"]].assign(grade=1 + np.arange(len(X)) % 3, hour=np.arange(len(X)) % 24)
    y = AMOUNTS + 5 * (rows.grade == 2) + 9 * (rows.hour == 7)
    forest = gw.explain(RandomForestRegressor(5, random_state=0), rows, y)
    formula = gw.glm("y ~ age + I(hour == 7)", rows.assign(y=y))
    for ex, name, start, end in [(forest, "grade", 1, 2), (formula, "hour", 0, 7)]:
        change = ex.predict(rows.assign(**{name: end})) - ex.predict(rows.assign(**{name: start}))
        found = ex.average_effects(name).set_index("contrast").estimate[f"{end} - {start}"]
        assert found == pytest.approx(change.mean())
        assert found > 3
        ui = gw.explore(ex, model_view="average_effects")
        bars = {bar.label: bar.value for bar in effects_frame(ui.manager.selection).bars}
        assert bars[f"{name} = {end} vs {start}"] == pytest.approx(found)
        ui.save(tmp_path / "report.html")
        ui.close()


def test_a_rough_transform_is_compared_over_a_step():
    rows = X[["age"]].round(1)
    model = make_pipeline(QuantileTransformer(n_quantiles=len(X)), LinearRegression())
    ex = gw.explain(model, rows, AMOUNTS)
    assert "1 SD" in ex.average_effects().contrast[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ex: ex.average_effects("age", by=X.city), "by is the name"),
        (lambda ex: ex.contrast({}, {"city": ["Oslo"]}), "one value"),
        (lambda ex: ex.interaction("age", "city", edits=[1]), "edits is a dict"),
    ],
)
def test_values_in_place_of_a_name_are_refused(call, message):
    with pytest.raises(SettingError, match=message):
        call(gw.glm("y ~ age * city", X.assign(y=AMOUNTS)))
