"""Robust and clustered errors, against R's sandwich and car; and the level of intervals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from notes import note
from r_cases import (
    ROUTES,
    assert_close,
    assert_coefficients,
    assert_influence,
    assert_tests,
    assert_vif,
    cases,
    named,
)
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import glmwidgets as gw
from glmwidgets.errors import GLMWidgetsError
from glmwidgets.models import TreeClassifier

TOLERANCE = 1e-5


@pytest.mark.parametrize("case", cases("robust", having="wald_tests"), ids=str)
def test_terms_get_wald_tests_that_agree_with_car(case):
    assert_tests(case.fit().anova(), case.results["wald_tests"], TOLERANCE)


@pytest.mark.parametrize("route", ["unfitted", "fitted", "dask"])
def test_an_estimator_gets_the_same_wald_tests(route):
    (case,) = named("robust", "gaussian interaction cluster")
    assert_tests(case.explain(route).anova(), case.results["wald_tests"], TOLERANCE)


@pytest.mark.parametrize("case", named("robust", "logit HC3", "gamma weights cluster"), ids=str)
def test_vif_and_influence_ignore_the_kind_of_covariance(case):
    ex = case.fit()
    assert_vif(ex, case, TOLERANCE)
    assert_influence(ex, case, TOLERANCE)


@pytest.mark.parametrize(
    "case",
    named(
        "robust",
        "gaussian HC1",
        "logit HC3",
        "logit cluster",
        "poisson exposure HC2",
        "poisson exposure cluster",
    ),
    ids=str,
)
def test_a_statsmodels_fit_agrees_with_r(case):
    data = case.data()
    families = {
        "gaussian": sm.families.Gaussian,
        "binomial": sm.families.Binomial,
        "poisson": sm.families.Poisson,
    }
    family = families[case.arguments["family"]]()
    exposure = data["time"] if "exposure" in case.arguments else None
    result = smf.glm(case.arguments["formula"], data, family=family, exposure=exposure).fit(
        tol=1e-12
    )
    X, y = case.inputs(*case.keywords("cluster").values())
    ex = gw.explain(result, X, y, **case.keywords("exposure", "cov_type", "cluster"))
    assert_coefficients_in_any_order(ex, case)


def assert_coefficients_in_any_order(ex, case):
    """Other libraries order the terms their own way, so pair the rows by their estimates."""
    ours = ex.coefficients().query("note != 'reference'").sort_values("estimate")
    theirs = pd.DataFrame(case.results["coefficients"]).sort_values("estimate")
    for column in ("estimate", "std_error", "p_value", "conf_low", "conf_high"):
        assert_close(ours[column], theirs[column], TOLERANCE, column)


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize(
    "case",
    named("robust", "gaussian HC3", "gaussian cluster", "logit HC1", "logit cluster"),
    ids=str,
)
def test_an_unpenalised_pipeline_agrees_with_r(case, on_dask):
    if case.arguments["family"] == "gaussian":
        final = LinearRegression()
    else:
        final = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    columns = make_column_transformer(
        (StandardScaler(), ["x"]), (OneHotEncoder(drop="first"), ["g", "h"])
    )
    pipeline = make_pipeline(columns, final).fit(*case.inputs())
    X, y = case.inputs(*case.keywords("cluster").values(), on_dask=on_dask)
    ex = gw.explain(pipeline, X, y, **case.keywords("cov_type", "cluster"))
    assert_coefficients_in_any_order(ex, case)


@pytest.mark.parametrize("case", named("robust", "logit cluster", "missing cluster"), ids=str)
def test_clusters_can_be_given_as_values(case):
    assert_coefficients(case.fit(cluster=case.data()["site"].to_numpy()), case, TOLERANCE)


@pytest.mark.parametrize("route", ROUTES)
def test_the_cluster_is_never_a_feature(route):
    (case,) = named("robust", "logit cluster")
    assert list(case.explain(route).features) == ["x", "g", "h"]


@pytest.mark.parametrize(
    "case", named("robust", "gamma weights HC1", "gamma weights cluster"), ids=str
)
def test_rows_and_clusters_of_zero_weight_are_not_counted(case):
    data = case.data()
    weightless = data.head(20).assign(w=0, site="empty")
    padded = pd.concat([data, weightless], ignore_index=True)
    assert_coefficients(case.fit(data=padded), case, TOLERANCE)


@pytest.mark.parametrize(
    "case", named("robust", "logit HC3") + named("conf_level", "cluster"), ids=str
)
def test_explore_takes_the_same_keywords(case):
    X, y = case.inputs(*case.keywords("cluster").values())
    ui = gw.explore(case.estimator(), X, y, **case.keywords("cov_type", "cluster", "conf_level"))
    assert_coefficients(ui.manager.explanation, case, TOLERANCE)
    ui.close()


def test_the_report_names_the_confidence_level(tmp_path):
    (case,) = named("conf_level", "logit")
    ui = gw.explore(case.fit())
    ui.save(tmp_path / "report.html")
    ui.close()
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "99% " in report
    assert "95% " not in report


@pytest.mark.parametrize("cov_type", ["HC1", "HC2", "HC3"])
@pytest.mark.parametrize("case", named("robust", "ordinal logit HC0", "multinomial HC0"), ids=str)
def test_several_classes_take_only_hc0(case, cov_type):
    with pytest.raises(GLMWidgetsError, match="HC0"):
        case.fit(cov_type=cov_type)


def test_trees_can_be_compared_with_a_model_that_has_clustered_errors():
    (case,) = named("robust", "logit cluster")
    models = {"glm": case.estimator(), "tree": TreeClassifier()}
    ui = gw.explore(models, *case.inputs("site"), cluster="site")
    assert_coefficients(ui.manager.models["glm"], case, TOLERANCE)
    assert "site" not in ui.manager.models["tree"].features
    assert "no_errors" in [note.code for note in ui.manager.models["tree"].notes]
    ui.close()


@pytest.mark.parametrize("firth", [False, True])
@pytest.mark.parametrize("change", ["no weights", "another target"])
def test_errors_are_withheld_on_rows_that_are_not_those_of_the_fit(change, firth):
    (case,) = named("robust", "logit HC3")
    X, y = case.inputs()
    weights = np.full(len(X), 10.0)
    model = case.estimator().set_params(firth=firth).fit(X, y, sample_weight=weights)
    assert gw.explain(model, X, y, sample_weight=weights, cov_type="HC0").covariance().size
    y, weights = (y, None) if change == "no weights" else (1 - y, weights)
    ex = gw.explain(model, X, y, sample_weight=weights, cov_type="HC0")
    assert ex.coefficients()["std_error"].isna().all()
    assert note(ex, "other_rows")


def test_cluster_values_follow_the_rows_that_statsmodels_dropped():
    data = named("robust", "gaussian cluster")[0].data()
    data.loc[[0, 7], "x"] = np.nan
    result = smf.ols("amount ~ x", data).fit()
    by_name = gw.explain(result, cluster="site").covariance()
    for values in (data["site"], data["site"].to_numpy()):
        pd.testing.assert_frame_equal(gw.explain(result, cluster=values).covariance(), by_name)


def test_terms_that_are_the_clusters_get_no_errors():
    data = named("robust", "gaussian cluster")[0].data()
    ex = gw.glm("amount ~ C(site)", data, cluster="site")
    assert ex.coefficients()["std_error"].isna().all()
    assert note(ex, "clusters_cancel")
