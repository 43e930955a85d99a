"""The user's own bands and groups are the levels that pandas would make of the column."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from notes import note
from partitioned import assert_same, both, table

import glmwidgets as gw
from glmwidgets.errors import SettingError, UnseenLevelWarning
from glmwidgets.models import GLMRegressor

SIDES = {"a": "west", "b": "west", "c": "east", "d": "east"}


@pytest.fixture(scope="module")
def rows():
    random, n = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, n).astype(float),
            "town": random.choice(["a", "b", "c", "d", "e", None], n),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, n), "D"),
            "time": random.uniform(0.5, 2, n),
            "w": random.integers(1, 4, n),
        }
    )
    frame["y"] = random.poisson(frame.time * np.exp(frame.age / 50))
    frame.loc[:59, "age"] = np.nan
    return frame


def fitted(rows, name, transform, **keywords):
    return GLMRegressor(transforms={name: transform}, **keywords).fit(rows[[name]], rows.y)


def coefficients(model, rows):
    return gw.explain(model, rows[model.columns_], rows.y).coefficients().set_index("name")


def test_a_product_of_bands_and_groups_is_statsmodels_fit(rows):
    model = GLMRegressor(
        family="poisson",
        exposure="time",
        transforms={"age": [30, 50], "town": SIDES},
        interactions=[("age", "town")],
    )
    X = rows[["age", "town", "time"]]
    model.fit(X, rows.y, rows.w)
    made = rows.assign(
        band=pd.cut(rows.age, [0, 30, 50, 99], right=False, labels=False).fillna(-1),
        side=rows.town.replace(SIDES).fillna("none"),
    )
    theirs = smf.glm(
        "y ~ C(band) * side",
        made,
        family=sm.families.Poisson(),
        exposure=rows.time,
        var_weights=rows.w,
    ).fit()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), theirs.mu, rtol=1e-7)
    assert gw.explain(model, X, rows.y, sample_weight=rows.w).anova()["p_value"].notna().all()


@pytest.mark.parametrize(
    "edges", [(50, 30, 30), np.array([30.0, 50]), range(30, 60, 20), [-np.inf, 30, 50, np.inf]]
)
def test_edges_in_any_order_and_container(rows, edges):
    model = fitted(rows, "age", edges)
    assert model.bands_ == {"age": [30, 50]}
    assert list(coefficients(model, rows).index[1:]) == ["< 30", "30 to < 50", "≥ 50", "missing"]


def test_an_empty_band_joins_a_neighbour_with_a_note(rows):
    model = fitted(rows, "age", [0, 30.25, 30.5, 12345])
    assert model.bands_ == {"age": [30.5]}
    text = note(gw.explain(model, rows[["age"]], rows.y), "empty_bands")
    assert "'< 0', '30.25 to < 30.5', '≥ 12345'" in text


@pytest.mark.parametrize(
    "edge", ["2024-01-01", datetime.datetime(2024, 1, 1), np.datetime64("2024-01-01", "ns")]
)
def test_dates_as_edges(rows, edge):
    model = fitted(rows, "day", [edge])
    means = rows.y.groupby(rows.day >= "2024-01-01").transform("mean")
    np.testing.assert_allclose(model.predict(rows[["day"]]), means)
    assert model.bands_ == {"day": [pd.Timestamp("2024-01-01")]}
    scope = {"X": rows[["day"]], "y": rows.y}
    exec(gw.Tuner(gw.explain(model, **scope)).code(), scope)
    assert scope["model"].bands_ == model.bands_


def test_an_edge_in_another_time_zone_is_the_same_moment(rows):
    zoned = rows.assign(day=rows.day.dt.tz_localize("Asia/Tokyo"))
    model = fitted(zoned, "day", [pd.Timestamp("2023-12-31 15:00", tz="UTC")])
    assert model.bands_ == {"day": [pd.Timestamp("2024-01-01")]}


@pytest.mark.parametrize(
    ("name", "transform", "reference", "expected"),
    [
        ("age", [30, 50], "≥ 50", "≥ 50"),
        ("age", [30, 50], 30, "30 to < 50"),
        ("town", SIDES, "east", "east"),
        ("town", SIDES, "d", "east"),
    ],
)
def test_a_reference_is_a_name_or_a_member(rows, name, transform, reference, expected):
    found = coefficients(fitted(rows, name, transform, reference={name: reference}), rows)
    assert list(found.index[found["note"] == "reference"]) == [expected]


def test_levels_left_out_missing_absent_and_unseen(rows):
    model = fitted(rows, "town", {"B ": "a", np.nan: "rest", "e": "rest", "z": "rest"})
    expected = {"a": "a", "b": "a", "c": "c", "d": "d", "e": "rest", None: "rest", "z": "rest"}
    assert model.groups_ == {"town": expected}
    rest = rows.y[rows.town.isna() | (rows.town == "e")].mean()
    assert model.predict(pd.DataFrame({"town": ["z", None]})) == pytest.approx([rest, rest])
    with pytest.warns(UnseenLevelWarning, match="'q'"):
        assert model.predict(pd.DataFrame({"town": ["q"]})) == pytest.approx([rows.y.mean()])
    ex = gw.explain(model, rows[["town"]], rows.y)
    assert "'z'" in note(ex, "absent_levels")
    assert "group 'rest'" in note(ex, "missing_values")


def test_the_user_edits_the_original_values(rows):
    X = rows[["age", "town"]]
    model = GLMRegressor().set_params(transforms__age=[30.5], transforms__town=SIDES).fit(X, rows.y)
    ex = gw.explain(model, X, rows.y)
    edited = pd.DataFrame({"age": [31], "town": ["c"]})
    assert ex.local(0, edits={"age": 31, "town": "c"}).prediction == pytest.approx(
        model.predict(edited)[0]
    )
    assert ex.feature("town").levels == [*"abcde", None]
    assert np.isclose(ex.feature("age").sweep, 30.5, atol=1e-3).sum() >= 2  # an upright jump


@pytest.mark.parametrize(
    ("name", "transform", "message"),
    [
        ("age", [30, "old"], "for 'age' are numbers; got 'old'"),
        ("age", [np.nan], "are numbers; got nan"),
        ("day", [2024], "for 'day' are dates"),
        ("town", [1], "'town' holds categories"),
        ("town", "bands", "'town' holds categories"),
        ("time", "groups", "'time' has a different value in most rows"),
        ("town", {"west": ["a", "b"]}, "each level of 'town' to one group"),
        ("town", {"x": 1}, "'town' has none of 'x'"),
        ("town", {"a": 1, "A": 2}, "given two groups"),
        ("age", pd.Series([30]), "tolist"),
        ("age", "band", "Did you mean 'bands'"),
    ],
)
def test_refusals(rows, name, transform, message):
    with pytest.raises(SettingError, match=message):
        fitted(rows, name, transform)


def test_in_partitions():
    transforms = {"age": [30, 90], "city": {"Accra": "A", None: "A"}}
    model = GLMRegressor(family="poisson", transforms=transforms)
    ours, theirs = both(model, table("poisson"), ["age", "city"])
    assert_same(ours.coefficients(), theirs.coefficients())
