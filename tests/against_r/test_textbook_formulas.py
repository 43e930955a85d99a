"""Formulas copied from R, unchanged, agree with the results that r/textbook/textbook.R stored."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmwidgets as gw

FOLDER = Path(__file__).parents[1] / "r" / "textbook"
CASES = json.loads((FOLDER / "results.json").read_text())
NEW = 4  # the rows at the end of each table that are not fitted
each_case = pytest.mark.parametrize("at", range(len(CASES)), ids=[c["formula"] for c in CASES])


@cache
def fitted(at):
    """A case, its fit, and its new rows."""
    case = CASES[at]
    table = pd.read_csv(FOLDER / f"{case['table']}.csv")
    ex = gw.glm(case["formula"], table[:-NEW], case["family"], weights=case["weights"])
    return case, ex, table[-NEW:].iloc[case["new"]]


@each_case
def test_the_fit(at):
    case, ex, _ = fitted(at)
    table, summary = ex.coefficients().query("note != 'reference'"), ex.summary()
    assert_allclose(table["estimate"], list(case["coefficients"].values()), 1e-6, 1e-10)
    if "negative" not in case["family"]:  # for which R's glm() estimates a dispersion
        assert_allclose(table["std_error"], case["errors"], 1e-5)
    assert summary["deviance"] == pytest.approx(case["deviance"], 1e-7)
    assert summary["null_deviance"] == pytest.approx(case["null_deviance"], 1e-7)
    assert summary["df_residual"] == case["df"]


@each_case
def test_new_rows_together_alone_and_after_pickling(at):
    case, ex, rows = fitted(at)
    assert_allclose(ex.predict(rows), case["predictions"], 1e-6)
    opened = pickle.loads(pickle.dumps(ex))
    alone = [opened.predict(rows.iloc[[row]])[0] for row in range(len(rows))]
    assert_allclose(alone, case["predictions"], 1e-6)


@each_case
def test_a_row_edited_into_a_new_one(at):
    case, ex, rows = fitted(at)
    complete = np.flatnonzero(rows.notna().all(axis=1))
    for row in complete:
        edits = {name: rows[name].iloc[row] for name in rows if ex.can_edit(name)}
        local = ex.local(0, edits=edits)
        assert local.prediction == pytest.approx(case["predictions"][row], 1e-6)
        total = local.baseline + local.offset + local.table["effect"].sum()
        assert total == pytest.approx(local.link)
    assert len(complete)
