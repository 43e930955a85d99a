"""Tables as people have them."""

import io

import numpy as np
import pandas as pd
import polars
import pytest
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError
from glmwidgets.models import GLMClassifier, GLMRegressor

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


def test_test_columns_in_another_order():
    ex = gw.explain(GLMClassifier(), X, y, test=(X[X.columns[::-1]], y))
    assert (ex.accuracy().loc["Gap"] == 0).all()


def saved(**options):
    """Written by a spreadsheet, and read by a plain read_csv."""
    return pd.read_csv(io.StringIO(X.to_csv(index=False, **options)))


@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (saved(decimal=","), y, "'income' holds numbers as text.*decimal="),
        (X.assign(income=X.income.map("${:,.0f}".format)), y, "'income' holds numbers as text"),
        (
            X.assign(age=["unknown", *map(str, X.age[1:])]),
            y,
            "'age' holds numbers as text.*'unknown'",
        ),
        (X.assign(key=[f"c{at}x" for at in range(80)]), y, "'key'.*ID or free text"),
        (X.assign(day=pd.date_range("2020", periods=80)), y, "'day' holds dates"),
        (
            X.assign(day=pd.date_range("2020", periods=8).repeat(10).strftime("%d/%m/%Y")),
            y,
            "'day' holds dates",
        ),
        (X.assign(score=[np.inf, *X.score[1:]]), y, r"'score' is infinite.*index 0"),
        (X.set_axis(list("abcaa"), axis=1), y, "Duplicate column names: 'a'"),
        (X, y.where(y.index != 3), "'bought' is missing.*index 3"),
        (X, y * 0, "only one class"),
        (X.assign(bought=y), y, "'bought' is among the features"),
        (X, y[:79], "80 rows but y has 79"),
        (X, y[::-1], "different indexes"),
        (X[:0], y[:0], "no rows"),
    ],
)
def test_faults_are_named(rows, target, message):
    with pytest.raises(DataError, match=message):
        gw.explain(GLMClassifier(), rows, target)


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"city": ["oslo ", *X.city[1:]]}, "'city' has levels that differ only in case or spaces"),
        ({"flat": 0.1}, "Aliased.*'flat'"),
        ({"empty": np.nan}, "Aliased.*'empty'"),
        ({"kind": "same"}, "'kind' has only one value"),
    ],
)
def test_oddities_get_a_note(changes, note):
    ex = gw.explain(GLMRegressor(), X.assign(**changes), y)
    assert pd.Series(ex.notes).str.contains(note).any()
