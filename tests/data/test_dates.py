"""Dates are days, whatever type holds them."""

import datetime
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import glmwidgets as gw
from glmwidgets.charts.date_ticks import date_ticks
from glmwidgets.charts.effect import effect_frame
from glmwidgets.charts.inside import model_frame
from glmwidgets.charts.sentence import Shape, effect_sentence
from glmwidgets.data.dates import as_day
from glmwidgets.errors import DataError, SettingError
from glmwidgets.manager import comparison
from glmwidgets.models import GBMRegressor, GLMRegressor, TreeRegressor
from glmwidgets.widgets.fields import field_cell, read_value

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
random = np.random.default_rng(0)
DAYS = np.sort(random.integers(0, 700, 200))
DATES = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(DAYS, unit="D"))
X = pd.DataFrame({"day": DATES, "z": random.normal(size=200)})
y = pd.Series(0.02 * DAYS + X.z + 3 * (DATES.dt.month == 3) + random.normal(size=200), name="y")
BY_DAYS = LinearRegression().fit(np.c_[DAYS, X.z], y)
HELD_AS = {
    "nanoseconds": DATES.astype("datetime64[ns]"),
    "seconds": DATES.astype("datetime64[s]"),
    "zoned": DATES.dt.tz_localize("Europe/Oslo"),
    "arrow": DATES.astype("timestamp[us][pyarrow]"),
    "arrow dates": DATES.astype("date32[pyarrow]"),
    "periods": DATES.dt.to_period("D"),
    "date objects": DATES.dt.date,
    "text": DATES.dt.strftime("%Y-%m-%d"),
    "text with a clock": DATES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "padded text": DATES.dt.strftime(" %Y-%m-%d "),
}


@pytest.mark.parametrize("kind", HELD_AS)
@pytest.mark.parametrize("by_formula", [False, True])
def test_every_type_of_date_gives_the_fit_on_days(kind, by_formula):
    rows = X.assign(day=HELD_AS[kind])
    ex = (
        gw.glm("y ~ day + z", rows.assign(y=y))
        if by_formula
        else gw.explain(GLMRegressor(), rows, y)
    )
    assert_allclose(ex.coefficients().estimate[1:], BY_DAYS.coef_)
    expected = BY_DAYS.predict([[59, X.z[0]]])[0]
    for value in ["2023-03-01", pd.Timestamp("2023-03-01"), datetime.date(2023, 3, 1)]:
        assert ex.local(0, edits={"day": value}).prediction == pytest.approx(expected)
    assert_allclose(ex.predict(X), BY_DAYS.predict(np.c_[DAYS, X.z]))
    assert ex.notes == []


def test_polars_dask_and_a_pickle():
    text = X.assign(day=HELD_AS["text"], y=y)
    parts = dd.from_pandas(text, npartitions=3)
    for rows, target in [(polars.from_pandas(X), y.to_numpy()), (parts[["day", "z"]], parts.y)]:
        model = pickle.loads(pickle.dumps(GLMRegressor().fit(rows, target)))
        assert_allclose(model.coef_, BY_DAYS.coef_)


def test_a_duration_is_days_too():
    ex = gw.explain(GLMRegressor(), X.assign(day=DATES - DATES[0]), y)
    assert_allclose(ex.coefficients().estimate[1:], BY_DAYS.coef_)
    late = ex.local(0, edits={"day": pd.Timedelta(hours=36)})
    assert late.prediction == pytest.approx(BY_DAYS.predict([[DAYS[0] + 1.5, X.z[0]]])[0])


def test_a_missing_date_is_a_missing_number():
    known = X.index % 7 > 0
    ours = GLMRegressor().fit(X.assign(day=HELD_AS["text"].where(known)), y)
    assert_allclose(
        ours.coef_, GLMRegressor().fit(X.assign(day=np.where(known, DAYS, np.nan)), y).coef_
    )


def test_tables_give_dates():
    ex = gw.explain(GLMRegressor(), X.assign(day=HELD_AS["text"]), y)
    assert ex.local(3).table.set_index("term").value["day"] == DATES[3]
    assert ex.effect("day").value.iloc[[0, -1]].tolist() == [DATES.min(), DATES.max()]
    assert ex.binned("day").value.between(DATES.min(), DATES.max()).all()
    found = ex.counterfactual(0, ex.local(0).prediction + 2).set_index("feature")
    assert found.value["day"] == DATES[0] + pd.Timedelta(days=np.ceil(2 / BY_DAYS.coef_[0]))
    tree = gw.explain(TreeRegressor(1), X[["day"]], (DATES > "2023-06-01") * 1.0)
    edge = tree.decision_path(0).value[1]
    assert (edge >= DATES).equals(DATES <= "2023-06-01")


@pytest.mark.parametrize(
    ("part", "names"),
    [("month", "%B"), ("weekday", "%A"), ("hour", "%H:00")],
)
def test_a_part_of_a_date_is_its_levels(part, names):
    times = DATES + pd.to_timedelta(np.arange(200) * 67, unit="min")
    rows, labels = pd.DataFrame({"day": times}), times.dt.strftime(names)
    ex = gw.explain(GLMRegressor(transforms={"day": part}), rows, y)
    assert_allclose(ex.predict(rows), y.groupby(labels).transform("mean"))
    assert set(ex.coefficients().name[1:]) == set(labels)
    selection = gw.explore(ex, feature="day").manager.selection
    frame = effect_frame(selection)
    drawn = dict(zip(frame.x.ticks.values(), frame.layers["levels"].y, strict=True))
    assert drawn == pytest.approx(y.groupby(labels).mean().to_dict())
    assert labels[0] in effect_sentence(selection, Shape.of(ex, "day"))


def test_a_part_needs_dates():
    with pytest.raises(SettingError, match="'month' needs dates.*'z'"):
        GLMRegressor(transforms={"z": "month"}).fit(X, y)


def test_bins_are_named_by_dates():
    ex = gw.explain(GLMRegressor(transforms={"day": "bins"}), X[["day"]], y)
    first = ex.coefficients().name[1].removeprefix("< ")
    assert ex.coefficients().estimate[0] == pytest.approx(y[first > DATES].mean())


def test_a_function_may_read_dates():
    march = FunctionTransformer(lambda rows: (rows.day.dt.month == 3).to_frame() * 1.0)
    expected = y.groupby(DATES.dt.month == 3).transform("mean")
    ours = GLMRegressor(transforms={"day": march}).fit(X[["day"]], y)
    theirs = make_pipeline(march, LinearRegression()).fit(X[["day"]], y)
    for model in (ours, theirs):
        ex = gw.explain(model, X[["day"]], y)
        assert_allclose(ex.predict(X[["day"]]), expected)
        assert ex.local(0, edits={"day": "2024-03-09"}).prediction == pytest.approx(expected.max())


@pytest.mark.parametrize("kind", ["text", "nanoseconds", "date objects"])
def test_other_libraries_may_take_dates_as_levels(kind):
    rows = X.assign(day=HELD_AS[kind].iloc[np.arange(200) % 4 * 50].to_numpy())
    flags = make_column_transformer((OneHotEncoder(drop="first"), ["day"]), remainder="passthrough")
    pipeline = make_pipeline(flags, LinearRegression()).fit(rows, y)
    for model in (pipeline, smf.ols("y ~ C(day) + z", rows.assign(y=y)).fit()):
        ex = gw.explain(model, rows, y)
        expected = np.asarray(model.predict(rows.assign(day=rows.day[1])))[0]
        assert ex.local(0, edits={"day": rows.day[1]}).prediction == pytest.approx(expected)
        assert len(ex.effect("day")) == 4


@pytest.mark.parametrize("model", [GLMRegressor(), GBMRegressor(5)], ids=str)
def test_new_rows_must_hold_dates_where_the_training_rows_did(model):
    model.fit(X, y)
    for wrong in (DAYS, DATES.dt.strftime("%d/%m/%Y")):
        with pytest.raises(DataError, match="'day' held dates"):
            model.predict(X.assign(day=wrong))
        with pytest.raises(DataError, match="'day' held dates"):
            gw.explain(model, X, y, test=X.assign(day=wrong))
    with pytest.raises(DataError, match="'z' holds dates"):
        model.predict(X.assign(z=DATES))


def test_the_same_moment_in_another_zone_is_the_same():
    rows = X.assign(day=HELD_AS["zoned"])
    model = GLMRegressor().fit(rows, y)
    assert_allclose(
        model.predict(rows.assign(day=rows.day.dt.tz_convert("UTC"))), model.predict(rows)
    )


def test_seasons_and_the_category_dtype_are_levels():
    seasons = [f"{2003 + at % 12}-{4 + at % 12:02}" for at in range(200)]
    for column in (
        seasons,
        seasons[:7] * 28 + seasons[:4],
        pd.Categorical(DATES[X.index % 3 * 50]),
    ):
        ex = gw.explain(GLMRegressor(), X.assign(day=column), y)
        assert len(ex.effect("day")) == len(set(column))


def test_the_form_shows_and_reads_dates():
    feature = gw.explain(GLMRegressor(), X, y).feature("day")
    typed = read_value(feature, " 2030-01-02 ")
    shown = field_cell(feature, feature.range[0], {"day": typed}, {})
    assert (shown["text"], shown["was"]) == ("2030-01-02", str(DATES.min().date()))
    assert str(DATES.max().date()) in shown["warning"]
    for text in ("01/02/2023", "2023", "2023-02-30"):
        with pytest.raises(SettingError, match="must be a date such as"):
            read_value(feature, text)


@given(st.floats(-40_000, 40_000), st.floats(-3, 4.7))
def test_a_tick_is_at_the_date_that_it_names(low, exponent):
    span = 10**exponent
    spacings = date_ticks(low, low + span, span / 6)
    assert len(spacings[0]) >= 1
    for day, text in spacings[0].items():
        full = str(pd.Timestamp(0) + pd.to_timedelta(round(day * 86_400), unit="s"))
        assert low <= day <= low + span
        assert full.startswith(text) or full[11:].startswith(text)
        assert as_day(full) == pytest.approx(day, abs=1e-9)


def test_a_difference_in_a_formula_is_the_time_that_passed():
    start = pd.Series(pd.date_range("2024-10-26 20:45", periods=12, freq="h", tz="Europe/London"))
    minutes = np.arange(12) * 2 + 20
    end = (start + pd.to_timedelta(minutes, "min")).dt.tz_convert("Asia/Tokyo")
    ex = gw.glm("y ~ I(end - start)", pd.DataFrame({"start": start, "end": end, "y": minutes}))
    assert_allclose(ex.coefficients().estimate, [0, 1440], atol=1e-6)


def test_format_takes_a_part_of_a_date():
    ex = gw.glm('y ~ factor(format(day, "%m"))', X.assign(y=y))
    assert_allclose(ex.predict(X), y.groupby(DATES.dt.month).transform("mean"))


def test_a_scaled_date_has_its_coefficient_per_day():
    scaled = make_column_transformer((StandardScaler(), ["day"]), remainder="passthrough")
    ex = gw.explain(make_pipeline(scaled, LinearRegression()), X, y)
    assert_allclose(ex.coefficients().estimate[1:], BY_DAYS.coef_)


def test_durations_and_zoned_times_held_as_objects():
    stay = pd.Series([datetime.timedelta(int(days)) for days in DAYS], dtype=object)
    assert_allclose(GLMRegressor().fit(X.assign(day=stay), y).coef_, BY_DAYS.coef_)
    rows = X.assign(day=HELD_AS["zoned"])
    mixed = [t.tz_convert("Asia/Tokyo" if at % 2 else "UTC") for at, t in enumerate(rows.day)]
    model = GLMRegressor().fit(rows, y)
    assert_allclose(model.predict(rows.assign(day=mixed)), model.predict(rows))


@pytest.mark.parametrize("dtype", [float, "string", object])
def test_rows_whose_dates_are_all_missing_can_be_given_one(dtype):
    empty = X.assign(day=pd.Series(np.nan, X.index).astype(dtype))
    ex = gw.explain(GLMRegressor(), X.assign(day=HELD_AS["text"]), y, test=(empty, y))
    edited = ex.local(0, use_test=True, edits={"day": "2023-03-01"})
    assert edited.prediction == pytest.approx(BY_DAYS.predict([[59, X.z[0]]])[0])
    assert pd.Timestamp("2023-03-01") in edited.table.value.tolist()
    assert_allclose(ex.effect("day", use_test=True).prediction, ex.effect("day").prediction)
    assert f"the training mean, {DATES.mean().date()}," in str(ex.notes)


def test_codes_are_not_months():
    codes = ["1001-01", "1001-02", "2040-03", "3100-11", "5000-02"] * 40
    assert len(gw.explain(GLMRegressor(), X.assign(day=codes), y).effect("day")) == 5


@pytest.mark.parametrize("form", ["%d%b%Y", "%m/%Y", "%a, %d %b %Y"])
def test_dates_in_other_forms_are_named(form):
    with pytest.raises(DataError, match="'day' holds dates"):
        GLMRegressor().fit(X.assign(day=DATES.dt.strftime(form)), y)


def test_a_pipeline_may_parse_dates_itself(tmp_path):
    rows = X[["day"]].assign(day=DATES.dt.strftime("%m/%d/%Y"))
    year = FunctionTransformer(lambda rows: pd.to_datetime(rows.day).dt.year.to_frame())
    ui = gw.explore(make_pipeline(year, LinearRegression()), rows, y)
    ui.save(tmp_path / "report.html")
    assert rows.day[0] in (tmp_path / "report.html").read_text("utf-8")


TIMES = X.assign(day=DATES + pd.to_timedelta(np.arange(200) % 24, unit="h"))


@pytest.mark.parametrize("part", ["month", "weekday", "hour"])
def test_a_slider_or_a_click_changes_no_more_of_a_date_than_it_must(part):
    ui = gw.explore(GLMRegressor(transforms={"day": part}), TIMES, y, feature="day", sample_id=110)
    selection, own = ui.manager.selection, TIMES.day[110]
    stops = pd.to_datetime(list(map(str, selection.stops("day"))))
    assert set(stops.hour) == {own.hour}
    assert stops.to_series().between(TIMES.day.min(), TIMES.day.max()).all()
    kept = {"month": "%Y %H", "weekday": "%G %V %H", "hour": "%Y %j"}[part]
    assert set(selection.explanation.effect("day", 110).value.dt.strftime(kept)) == {
        own.strftime(kept)
    }
    compared = pd.to_datetime(comparison.effects(selection).value)
    assert compared.is_monotonic_increasing
    assert compared.iloc[-1] - compared.iloc[0] > pd.Timedelta(days=680)
    ui.close()


def test_a_trees_path_is_drawn_with_dates():
    late = TIMES.day > "2023-06-01"
    ui = gw.explore(TreeRegressor(1), TIMES[["day"]], late * 1.0)
    label = model_frame(ui.manager.selection).bars[1].label
    assert (TIMES.day > label.removeprefix("day ≤ ")).equals(late)
    ui.close()
