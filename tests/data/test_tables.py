"""Tables as people have them."""

import io
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import polars
import pytest
from notes import note
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, SettingError
from glmwidgets.models import GLMClassifier, GLMRegressor, TreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
X, eta, random = mixed(80)
X = X.assign(income=X.income.round(), score=(X.score * 8).round() / 8)  # exact in float32
y = pd.Series(response("binomial", eta, random), name="bought")


def indexed(index):
    return X.set_axis(index), y.set_axis(index)


def with_empty_rows():
    return X.reindex(range(-1, 82)), y.reindex(range(-1, 82))


SAME = {
    "nullable": (X.convert_dtypes(), y.convert_dtypes()),
    "arrow": (X.convert_dtypes(dtype_backend="pyarrow"), y.convert_dtypes(dtype_backend="pyarrow")),
    "objects": (X.astype(object), y.astype(object)),
    "float32": (X.astype({"income": "float32", "score": "float32"}), y),
    "integer names": (X.set_axis(range(5), axis=1), y),
    "other scripts": (X.set_axis(["年齢", "доход", "città", "a b", "$x$"], axis=1), y),
    "duplicated index": indexed([7] * 80),
    "shuffled index": indexed(random.permutation(80)),
    "two-level index": indexed(pd.MultiIndex.from_product([range(40), list("ab")])),
    "unused levels": (
        X.astype({"city": pd.CategoricalDtype(["Bern", "Lyon", "Oslo", "Quito"])}),
        y,
    ),
    "empty rows": with_empty_rows(),
    "polars": (polars.from_pandas(X), polars.from_pandas(y)),
    "list target": (X, y.tolist()),
    "frame target": (X, y.to_frame()),
    "boolean target": (X, y == 1),
    "word target": (X, y.map({0: "no", 1: "yes"})),
}


@pytest.mark.parametrize("kind", SAME)
def test_the_same_result_as_a_clean_table(kind):
    clean, ex = gw.explain(GLMClassifier(), X, y), gw.explain(GLMClassifier(), *SAME[kind])
    for key in ("estimate", "std_error"):
        np.testing.assert_allclose(ex.coefficients()[key], clean.coefficients()[key], 1e-7)
    np.testing.assert_allclose(ex.accuracy(), clean.accuracy(), 1e-7)
    ui = gw.explore(ex, sample_id=5, edits=dict(zip(ex.features, [30, 1e4, "Oslo"], strict=False)))
    expected = clean.local(5, edits={"age": 30, "income": 1e4, "city": "Oslo"})
    assert ui.manager.local.prediction == pytest.approx(expected.prediction)
    assert [panel.caption.error for panel in ui.screen.panels if panel.caption.error] == []
    ui.close()


def through_experiment(rows, target, model=None, **settings):
    frame = pd.DataFrame(rows.to_pandas() if hasattr(rows, "to_pandas") else rows).copy()
    frame.insert(frame.shape[1], "bought", np.ravel(np.asarray(target, object)), True)
    experiment = gw.Experiment()
    experiment.data_loader(frame, silent=True)
    experiment.data_prepare(test_ratio=0, silent=True, **settings)
    experiment.model_train(model or GLMClassifier())
    return experiment.explore().manager.explanation


def pipeline():
    text = make_column_selector(dtype_exclude="number")
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text), remainder=StandardScaler()
    )
    return make_pipeline(columns, LogisticRegression())


DOORS = {
    "explain": lambda rows, target: gw.explain(GLMClassifier(), rows, target),
    "fit": lambda rows, target: gw.explain(GLMClassifier().fit(rows, target), rows, target),
    "trees": lambda rows, target: gw.explain(TreeClassifier(2), rows, target),
    "experiment": through_experiment,
}


@pytest.mark.parametrize("kind", SAME)
def test_the_same_result_through_an_experiment(kind):
    clean, ex = gw.explain(GLMClassifier(), X, y), through_experiment(*SAME[kind])
    np.testing.assert_allclose(ex.coefficients().estimate, clean.coefficients().estimate, 1e-7)


@pytest.mark.parametrize(
    "model", [GLMClassifier(), TreeClassifier(3), LogisticRegression()], ids=str
)
@pytest.mark.parametrize("fitted_on", [lambda rows: rows, np.asarray])
def test_test_columns_in_another_order(model, fitted_on):
    rows = X[["age", "score"]]
    ex = gw.explain(clone(model).fit(fitted_on(rows), y), rows, y, test=(rows[["score", "age"]], y))
    assert (ex.accuracy().loc["Gap"] == 0).all()


@pytest.mark.parametrize("dtype", ["int8", "UInt8", "float32", object])
def test_a_formula_computes_in_double_precision(dtype):
    frame = pd.DataFrame({"age": X.age.astype(dtype), "y": 5 + X.age**5 + 0.0})
    assert gw.glm("y ~ I(age**5)", frame).coefficients().estimate[1] == pytest.approx(1, 1e-12)


def test_empty_rows_go_before_their_weights_are_read():
    frame = X.assign(w=1.5, bought=y).reindex(range(83))
    assert len(gw.glm("bought ~ age", frame, weights=frame.w).train) == 80
    assert len(through_experiment(frame.iloc[:, :-1], frame.bought, sample_weight="w").train) == 80
    assert len(gw.explain(pipeline(), *with_empty_rows()).train) == 80


def saved(title="", **options):
    """Written by a spreadsheet, and read by a plain read_csv."""
    return pd.read_csv(io.StringIO(title + X.assign(bought=y).to_csv(**{"index": False} | options)))


def with_cells(name, *values):
    return X.assign(**{name: [*values, *X[name][len(values) :]]})


DAYS = pd.date_range("2020", periods=8, freq="40D").repeat(10)
MISREAD = [
    (saved(decimal=",").iloc[:, :-1], "'income' holds numbers as text.*decimal="),
    (X.assign(income=X.income.map("${:,.0f}".format)), "'income' holds numbers as text"),
    (with_cells("age", "unknown").astype({"age": str}), "'age' holds numbers as text.*'unknown'"),
    (X.assign(kids=["n/a", "?", "-", *map(str, X.age[3:] % 5)]), "'kids' holds numbers as text"),
    (
        X.assign(kilos=X.age.astype(str).where(X.index % 5 < 2, "?")),
        "'kilos' holds numbers as text",
    ),
    (X.assign(day=["soon", *DAYS[1:].strftime("%Y-%m-%d")]), "'day' holds dates.*'soon'"),
    *(
        (X.assign(day=DAYS.strftime(form)), "'day' holds dates")
        for form in ["%d/%m/%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m"]
    ),
]
WRONG = [
    (with_cells("score", np.inf), y, r"'score' is infinite.*index 0"),
    (X.assign(member=[np.inf, *X.member[1:] * 1.0]), y, "'member' is infinite"),
    (X.set_axis(list("abcaa"), axis=1), y, "Duplicate column names: 'a'"),
    (X, y * 0, "only one class"),
    (
        X,
        y.map({0: "no", 1: "yes"}).mask(y.index < 9, "Yes "),
        "'bought' has levels that differ only",
    ),
    (X.assign(copy=y), y, "among the features, as 'copy'"),
    (X[:0], y[:0], "no rows"),
]


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(("rows", "target", "message"), [(r, y, m) for r, m in MISREAD] + WRONG)
def test_faults_are_named(door, rows, target, message):
    with pytest.raises(DataError, match=message):
        DOORS[door](rows, target)


@pytest.mark.parametrize(("rows", "message"), MISREAD)
def test_a_pipeline_gets_the_same_findings_as_notes(rows, message):
    assert pd.Series(gw.explain(pipeline(), rows, y).notes).str.contains(message).any()


@pytest.mark.parametrize("model", [GLMClassifier(), pipeline()])
@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (X, y.where(y.index != 3), "'bought' is missing.*index 3"),
        (X, y.astype("Int64").where(y.index != 0), "'bought' is missing.*index 0"),
        (X.assign(one=y[0]), y.astype("Int64").where(y.index != 1), "'bought' is missing.*index 1"),
        (X, y[:79], "80 rows but y has 79"),
        (X, y[::-1], "different indexes"),
        (with_cells("score", np.inf), y, "'score' is infinite"),
        (with_cells("age", "n/a"), y, "'age' holds numbers as text"),
    ],
)
def test_faults_in_lining_up_and_fitting_are_named(model, rows, target, message):
    with pytest.raises(DataError, match=message):
        gw.explain(model, rows, target)


def test_a_score_checks_the_indexes_too():
    with pytest.raises(DataError, match="different indexes"):
        GLMClassifier().fit(X, y).score(X[::-1], y)


def load_and_fit(frame):
    experiment = gw.Experiment()
    experiment.data_loader(frame, silent=True)
    experiment.data_prepare(silent=True)
    experiment.model_train(GLMClassifier())


@pytest.mark.parametrize("door", [load_and_fit, lambda frame: gw.glm("bought ~ age", frame)])
@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (saved(sep=";"), "sep=';'"),
        (saved(sep=";", decimal=","), "sep=';'"),
        (saved(sep="\t"), r"sep='\\t'"),
        (saved("Survey,,,,,\n"), "skiprows="),
        (saved("Survey of 2020\n"), "skiprows="),
    ],
)
def test_a_misread_file_is_named(door, frame, message):
    with pytest.raises(DataError, match=message):
        door(frame)


def test_the_default_target_of_an_experiment_is_checked():
    for last, message in [
        (np.nan, "'last' has no values"),
        (["?", *X.age[1:]], "'last' holds numbers"),
    ]:
        with pytest.raises(DataError, match=message):
            load_and_fit(X.assign(last=last))
    with pytest.raises(DataError, match=r"rename\(columns=str\)"):
        gw.glm("bought ~ .", X.assign(bought=y).rename(columns={"age": 2020}))


@pytest.mark.parametrize("door", [*DOORS.values(), lambda rows, y: gw.explain(pipeline(), rows, y)])
@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"city": ["oslo ", *X.city[1:]]}, "'city' has levels that differ only in case or spaces"),
        ({"flat": 0.1}, "Constant or empty.*'flat'|'flat' has only one value"),
        ({"kind": "same"}, "'kind' has only one value"),
        ({"room": [*"12345" * 3, *"abcdefghijklm" * 5]}, "'room' holds numbers as text"),
        ({"stay": [f"{at % 9} yrs" for at in range(80)]}, "'stay' looks like numbers with a unit"),
        ({"Unnamed: 0": range(80)}, "'Unnamed: 0' is different in every row"),
        ({"customer_id": np.arange(80) * 77}, "'customer_id' is different in every row"),
        ({"spent": 30 * y}, "'spent' follows the target exactly"),
        ({"status": y.map({0: "lost", 1: "won"})}, "'status' follows the target exactly"),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'city' has levels that differ")  # fit's own; see below
def test_oddities_get_a_note(door, changes, note):
    assert pd.Series(door(X.assign(**changes), y).notes).str.contains(note).any()


@pytest.mark.parametrize("door", DOORS.values())
def test_a_file_without_a_header_gets_a_note(door):
    rows = saved(header=False)
    assert "header=None" in note(door(rows.iloc[:, :-1], rows.iloc[:, -1]), "missing_header")
    for names in (["0", "1"], ["2019", "2020"]):
        assert door(X[["age", "score"]].set_axis(names, axis=1), y).notes == []


def test_an_empty_column_gets_a_note_and_a_clean_table_none():
    assert "Aliased, and left out of the fit: 'empty'" in note(
        gw.explain(GLMRegressor(), X.assign(empty=np.nan), y), "aliased"
    )
    unused = X.astype({"city": pd.CategoricalDtype(["Lyon", "OSLO", "Oslo", "Quito"])})
    assert gw.explain(GLMClassifier(), unused, y).notes == []
    new = gw.explain(pipeline(), X, y, test=(X.assign(city=X.city.str.upper()), y))
    assert "'city' has levels that the training rows lack" in note(new, "unseen_levels")


@pytest.mark.parametrize("model", [GLMClassifier(), TreeClassifier(2)])
def test_an_estimator_warns_of_levels_that_differ_only_in_case(model):
    with pytest.warns(UserWarning, match="'city' has levels that differ only in case or spaces"):
        clone(model).fit(X.assign(city=["oslo ", *X.city[1:]]), y)


@pytest.mark.parametrize("model", [GLMClassifier, TreeClassifier, pipeline])
def test_a_text_column_that_is_empty_in_the_test_rows_is_still_text(model):
    train = X.assign(city=X.city.mask(X.index < 9))
    clean = train[:9]
    read = pd.read_csv(io.StringIO(clean.to_csv(index=False)))
    assert read.city.dtype == float
    ours, theirs = (gw.explain(model(), train, y, test=(rows, y[:9])) for rows in (read, clean))
    np.testing.assert_allclose(ours.accuracy(), theirs.accuracy())
    np.testing.assert_allclose(ours.predict(read), theirs.predict(clean))
    edited = ours.local(0, use_test=True, edits={"city": "Oslo"})
    assert edited.prediction == pytest.approx(theirs.predict(clean.assign(city="Oslo"))[0])


WIDE = pd.DataFrame(random.normal(size=(300, 200))).add_prefix("x")


@pytest.mark.parametrize(
    ("attempt", "size"),
    [
        (lambda: gw.glm("x0 ~ .**6", WIDE), f"{sum(comb(199, k) for k in range(1, 7)):,}"[:6]),
        (lambda: gw.glm(f"x0 ~ {'*'.join(WIDE.columns[1:31])}", WIDE), f"{2**30 - 1:,}"[:5]),
        (lambda: GLMRegressor(interactions=[tuple(WIDE)]).fit(WIDE, WIDE.x0 + 1), "1e60"),
        (
            lambda: GLMRegressor(interactions=list(combinations(WIDE, 2))).fit(WIDE, WIDE.x0 + 1),
            "20,101",
        ),
        (
            lambda: gw.explain(
                make_pipeline(StandardScaler(), PolynomialFeatures(6), Ridge()), WIDE, WIDE.x0
            ),
            f"{comb(206, 6) - 1:,}",
        ),
    ],
)
def test_a_design_too_large_to_build_is_refused_with_its_size(attempt, size):
    with pytest.raises(SettingError, match=size):
        attempt()
