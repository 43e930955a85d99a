"""R's results for 27 classic GLMs."""

import json

import numpy as np
import pandas as pd
import pytest

import glmwidgets as gw
from glmwidgets.models import GLMClassifier, GLMRegressor

PLAIN = """aliased_mtcars ancova_whiteside anova_genotype binomial_menarche cloglog_infert
gamma_inverse_clotting gamma_log_clotting gaussian_longley invgauss_clotting invgauss_log_trees
logit_birthwt loglinear_haireye missing_airquality multinomial_chile multinomial_housing negbin_quine
offset_insurance poisson_warpbreaks poly_cars93 probit_cowles quasipoisson_insects tweedie_fgl
tweedie_weighted_insurance"""


def read(shared, name):
    folder = shared / "reference" / "r"
    case = json.loads((folder / f"{name}.json").read_text())
    levels = {k: v["levels"] for k, v in case["columns"].items() if v["levels"]}
    data = pd.read_csv(
        folder / case["csv"],
        dtype=dict.fromkeys(levels, str),
        keep_default_na=False,
        na_values=[""],
    )
    for column, order in levels.items():
        data[column] = pd.Categorical(data[column], categories=order)
    return case, data


def fit(case, data):
    link = None if case["family"] == "multinomial" else case["link"]
    keywords = {
        "weights": case["weights"],
        "exposure": case["exposure"],
        "power": case["var_power"],
    }
    return gw.glm(case["formula_py"], data, case["family"], link, **keywords)


def column(rows, key):
    return np.array([row[key] for row in rows], dtype=float)


@pytest.mark.parametrize("name", PLAIN.split())
def test_fit_equals_r(shared, name):
    case, data = read(shared, name)
    ex = fit(case, data)
    tolerance = 1e-5 if case["family"] == "multinomial" else 1e-6

    def same(ours, theirs, atol=1e-12):
        np.testing.assert_allclose(np.asarray(ours, float), theirs, rtol=tolerance, atol=atol)

    table, expected = ex.coefficients().query("note != 'reference'"), case["coefficients"]
    assert list(table["note"] == "aliased") == [row["aliased"] for row in expected]
    same(table["estimate"], column(expected, "estimate"))
    same(table["std_error"], column(expected, "se"))
    same(table["statistic"], column(expected, "statistic"))
    same(table["p_value"], column(expected, "p"), atol=tolerance)
    intervals = [row["ci_wald"] or [None, None] for row in expected]
    same(table[["conf_low", "conf_high"]], np.array(intervals, float), atol=tolerance / 10)

    summary = ex.summary()
    assert summary["n"] == case["n_used"]
    for key in ("rank", "deviance", "null_deviance", "dispersion", "aic", "df_residual"):
        same(summary[key], np.array(case["fit"][key], float))
    if case["fit"]["bic"] is not None:
        same(summary["bic"], case["fit"]["bic"])
    if case["theta"]:
        same(summary["theta"], case["theta"])
    assert any("Dropped" in note for note in ex.notes) == bool(case["dropped_rows"])

    rows = data.iloc[[row["row"] for row in case["rows"]]]
    if case["family"] == "multinomial":
        for label in ex.classes:
            shares = [row["probabilities"][label] for row in case["rows"]]
            same(ex.for_class(label).predict(rows), shares)
        return
    same(ex.predict(rows), column(case["rows"], "mean"))
    link = ex.output.intervals(*(lambda t: (t, ex.output.adapter.scores(t)))(ex._table(rows)))[0]
    same(
        np.diff(link)[:, 0] / 2 / ex.output.adapter.uncertainty.critical,
        column(case["rows"], "eta_se"),
    )
    if case["vif"]:
        same(ex.vif()["vif"], column(case["vif"], "gvif"))
    for kind, key in [(1, "anova_sequential"), (2, "anova_type2")]:
        if case[key]:
            tests = ex.anova(kind)
            assert list(tests["df"]) == [row["df"] for row in case[key]]
            same(tests["deviance"], column(case[key], "deviance"), atol=1e-9)
            same(tests["p_value"], column(case[key], "p"), atol=tolerance)
            if case["statistic_kind"] == "t":
                same(tests["statistic"], column(case[key], "f"))


@pytest.mark.parametrize("name", ["lasso_swiss", "enet_logit_pima"])
def test_penalised_fit_equals_glmnet(shared, name):
    case, data = read(shared, name)
    y, penalty = data.pop(case["response"]), case["penalty"]
    X = data[[row["term"] for row in case["coefficients"][1:]]]
    estimator, n = (GLMRegressor, 1) if case["family"] == "gaussian" else (GLMClassifier, len(y))
    total, share = penalty["lambda"] * n, penalty["l1_ratio"]
    ex = gw.explain(estimator(total * share, total * (1 - share), scale=None), X, y)
    table = ex.coefficients()
    np.testing.assert_allclose(table["estimate"], column(case["coefficients"], "estimate"), 1e-6)
    np.testing.assert_allclose(ex.summary()["deviance"], case["fit"]["deviance"], 1e-6)
    assert table["std_error"].isna().all()


@pytest.mark.parametrize(
    ("name", "kind", "term", "valid"),
    [
        ("separation_iris", "Complete separation", "Petal_Length", 0),
        ("quasiseparation_mtcars", "Quasi-complete separation", "cyl", 2),
    ],
)
def test_separation_is_named(shared, name, kind, term, valid):
    ex = fit(*read(shared, name))
    assert any(note.startswith(kind) and term in note for note in ex.notes)
    assert ex.coefficients()["conf_low"].notna().sum() == valid
