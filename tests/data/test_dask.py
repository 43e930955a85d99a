"""Rows in partitions give what the same rows give in memory, which other tests hold to R."""

import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from notes import note
from partitioned import FEATURES, assert_same, assert_same_explanation, both, partitioned, table
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

import glmwidgets as gw
from glmwidgets.data import cluster, progress, survey
from glmwidgets.errors import DataError, UnavailableError, UnsupportedModelError
from glmwidgets.explanation import rows
from glmwidgets.models import GBMRegressor, GLMClassifier, GLMRegressor


@pytest.fixture(autouse=True)
def tiny_sample(monkeypatch):
    """So that any number that leaned on the sample would be far off. Tasks go as to a cluster."""
    monkeypatch.setattr(survey, "MOST_SAMPLED", 60)
    monkeypatch.setattr(cluster, "_sends_away", lambda: True)


@pytest.fixture
def passes():
    """One entry for each pass over all the partitions."""
    found = []
    with progress.reporting_to(lambda text: text or found.append(text)):
        yield found


@pytest.mark.parametrize(
    ("family", "model"),
    [
        ("gaussian", GLMRegressor()),
        ("gaussian", GLMRegressor(0.002, 0.001)),
        ("gaussian", GLMRegressor(0, 3, scale="standard", fit_intercept=False)),
        ("binomial", GLMClassifier()),
        ("binomial", GLMClassifier(2, link="probit")),
        ("multinomial", GLMClassifier()),
        ("multinomial", GLMClassifier(0, 1)),
        ("poisson", GLMRegressor(family="poisson", link="sqrt", scale=None)),
        ("gamma", GLMRegressor(family="gamma", link="inverse")),
        ("inverse_gaussian", GLMRegressor(family="inverse_gaussian")),
        (
            "tweedie",
            GLMRegressor(family="tweedie", interactions=[("age", "city"), ("age", "score")]),
        ),
        ("negative_binomial", GLMRegressor(family="negative_binomial")),
        (
            "gaussian",
            GLMRegressor(transforms={"age": "spline", "income": "log", "city": "ordinal"}),
        ),
        (
            "gaussian",
            GLMRegressor(
                categorical=["age"], reference={"city": "Oslo"}, transforms={"score": "poly"}
            ),
        ),
    ],
    ids=str,
)
def test_every_kind_of_fit(family, model):
    assert_same_explanation(*both(model, table(family)))


def test_weights_exposure_gaps_and_test_rows():
    frame = table("poisson")
    frame.iloc[-30:-20, 1], frame.iloc[5:9, 2], frame.iloc[270:315, 6] = np.nan, None, 0
    test, columns = frame[:300].assign(city="Bern"), [*FEATURES, "w", "time"]
    ours, theirs = (
        gw.explain(GLMRegressor(family="poisson"), a[columns], a.y, (b[columns], b.y), "w", "time")
        for a, b in [(partitioned(frame), partitioned(test)), (frame, test)]
    )
    assert_same_explanation(ours, theirs)
    assert_same(ours.importance(use_test=True), theirs.importance(use_test=True))
    assert_same(ours.anova(), theirs.anova())
    assert_same(
        ours.effect("age", 7, edits={"income": None}),
        theirs.effect("age", 7, edits={"income": None}),
    )
    for kind in ("highest", "lowest", "largest error"):
        assert rows.notable(ours, kind) == rows.notable(theirs, kind)
    assert rows.labelled(ours.train, "row 850").positions == [850]
    sampled = ours.residuals()
    assert_same(sampled, theirs.residuals().iloc[sampled.sample_id].reset_index(drop=True))


def test_aliased_nearly_aliased_and_separated_columns():
    frame = table("binomial").assign(year=lambda d: 1950.0 + d.age, twin=lambda d: 2 * d.score)
    frame = frame.assign(squared=frame.year**2, cubed=frame.year**3)
    ours, theirs = both(GLMClassifier(), frame, ["year", "squared", "cubed", "score", "twin"])
    for key in ("estimate", "std_error"):
        np.testing.assert_allclose(ours.coefficients()[key], theirs.coefficients()[key], 1e-7)
    ours, theirs = both(GLMClassifier(), frame.assign(y=frame.y * (frame.city != "Oslo")))
    assert list(ours.coefficients().note) == list(theirs.coefficients().note)
    assert note(ours, "separation").startswith(
        "Quasi-complete separation: at some values of 'city'"
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_that_differ_between_partitions(ordered):
    """Each file has only some levels, or none, and the first has only the last class."""
    frame = table("binomial").sort_values("y", ascending=False).reset_index(drop=True)
    frame = frame.assign(
        y=frame.y.map({0: "no", 1: "yes"}),
        city=frame.city.mask((frame.index // 45 == 6) | (frame.index % 7 == 0)),
    )

    def categories(rows):
        return rows.assign(**{n: pd.Categorical(rows[n], ordered=ordered) for n in ("y", "city")})

    lazy = partitioned(frame).map_partitions(categories)
    assert_same_explanation(
        *(gw.explain(GLMClassifier(), f[FEATURES], f.y) for f in (lazy, categories(frame)))
    )


def test_a_blank_partition_many_levels_and_an_imputer():
    frame = table("gaussian").assign(postcode=[f"P{at % 150}x" for at in range(900)])
    frame.iloc[400:420, 2] = np.nan
    steps = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    pipeline = make_pipeline(make_column_transformer((steps, ["city"])), Ridge())
    assert_same_explanation(*both(pipeline.fit(frame[FEATURES], frame.y), frame))
    frame = frame[["score", "postcode", "y"]]
    frame.iloc[270:315] = np.nan
    ours, theirs = both(GLMRegressor(0, 1), frame, ["score", "postcode"])
    assert_same_explanation(pickle.loads(pickle.dumps(ours)), theirs)


@pytest.mark.parametrize(
    ("family", "step", "final"),
    [
        ("gaussian", PolynomialFeatures(include_bias=False), LinearRegression()),
        ("binomial", SplineTransformer(), LogisticRegression(max_iter=500)),
        (
            "poisson",
            FunctionTransformer(lambda v: np.abs(v) ** 0.5),
            PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12),
        ),
    ],
)
def test_the_users_pipelines(family, step, final):
    frame = table(family)
    numbers = make_pipeline(StandardScaler(), step)
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["city"]), (numbers, ["age", "score"])
    )
    pipeline = make_pipeline(columns, final).fit(frame[FEATURES], frame.y)
    assert_same_explanation(*both(pipeline, frame))


def test_a_statsmodels_result_on_more_rows_than_it_was_fitted_on(monkeypatch):
    frame = table("gamma")
    result = smf.ols("np.log(y) ~ age + city", frame[::3]).fit()
    with pytest.raises(UnsupportedModelError, match="cannot be sent"):  # patsy forbids it
        both(result, frame, ["age", "city", "y"])[0].importance()
    monkeypatch.setattr(cluster, "_sends_away", lambda: False)
    assert_same_explanation(*both(result, frame, ["age", "city", "y"]))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
def test_trees_are_scored_on_every_row_and_ranked_on_a_sample():
    frame = table("gaussian")
    ours, theirs = both(GBMRegressor(10).fit(frame[FEATURES], frame.y), frame)
    assert_same(ours.accuracy(), theirs.accuracy())
    assert_same(ours.local(800).table, theirs.local(800).table)
    assert gw.explore(ours).importance.caption.subtitle == "Over a sample of 60 rows"


def test_predictions_are_lazy_and_a_saved_model_carries_no_rows():
    frame = table("binomial")
    lazy = partitioned(frame)
    ours, theirs = both(GLMClassifier(), frame)
    model = pickle.loads(pickle.dumps(ours.output.adapter.estimator))
    np.testing.assert_allclose(model.predict_proba(lazy).compute()[1], theirs.predict(frame))
    assert (
        lazy.assign(p=model.predict(X=lazy[FEATURES])).p.compute().tolist()
        == model.predict(frame).tolist()
    )
    np.testing.assert_allclose(
        ours.contributions(lazy).compute(), theirs.contributions(frame), atol=1e-9
    )
    assert len(pickle.dumps(model)) < 10_000


READ = []


def read_piece(at, frame):
    READ.append(at)
    return frame.iloc[300 * at : 300 * at + 300]


def test_a_row_reads_its_own_partition_and_what_if_reads_none(passes, tmp_path):
    lazy = dd.from_map(read_piece, range(3), frame=table("binomial"))
    ui = gw.explore(GLMClassifier(), lazy[FEATURES], lazy.y)
    assert len(passes) <= 12
    READ.clear()
    ui.manager.sample_id = 450
    assert READ == [1]
    ui.manager.update(sample_id=451, feature="city", edits={"age": 30, "city": "Accra"})
    ui.whatif.target.value = "0.5"
    ui.manager.original_scale = False
    assert READ == [1]
    ui.save(tmp_path / "report.html", samples=[451])
    for page in ("Diagnose", "Compare", "Tune"):
        ui.show(page)
        assert [panel.caption.error for panel in ui.screen.panels if panel.caption.error] == []


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (GLMRegressor(family="huber"), "Huber regression"),
        (GLMRegressor(transforms={"age": "bins"}), "KBinsDiscretizer of 'age'"),
        (GLMRegressor(transforms={"city": "target"}), "TargetEncoder of 'city'"),
        (
            GLMRegressor(transforms={"age": SplineTransformer(knots="quantile")}),
            "SplineTransformer",
        ),
        (GBMRegressor(), "Fitting a GBMRegressor"),
        (LinearRegression(), "Fitting a LinearRegression"),
    ],
)
def test_what_needs_the_rows_in_one_place_is_refused_by_name(model, name):
    with pytest.raises(UnavailableError, match=f"{name}.* needs all the rows in one place"):
        both(model, table("gaussian"))


def test_faults_in_any_partition_are_named():
    frame = table("gaussian")
    lazy, odd = partitioned(frame), frame.index == "row 500"
    for X, y, message in [
        (
            partitioned(frame.assign(score=frame.score.mask(odd, np.inf))),
            None,
            "partition 3: .*'score' is inf.*row 500",
        ),
        (partitioned(frame.assign(y=frame.y.mask(odd))), None, "'y' is missing.*row 500"),
        (lazy, frame.y, "y must be a Dask Series"),
        (lazy, lazy.y.repartition(npartitions=2), "same partitions"),
        (lazy, lazy.y[lazy.age > 30], "inconsistent numbers"),
        (frame, lazy.y, "y is a Dask collection"),
        (lazy[lazy.age > 200], None, "no rows"),
    ]:
        with pytest.raises(DataError, match=message):
            GLMRegressor().fit(X[FEATURES], X.y if y is None else y)


def test_files_that_change_are_noticed(tmp_path):
    frame = table("gaussian")
    frame.to_pickle(path := tmp_path / "rows.pickle")
    lazy = dd.from_map(pd.read_pickle, [path])
    ex = gw.explain(GLMRegressor(), lazy[FEATURES], lazy.y)
    frame[::-1].to_pickle(path)
    with pytest.raises(DataError, match="other rows, or another order"):
        ex.local(3)


def test_pandas_users_never_import_dask():
    code = """if True:
        import sys, glmwidgets as gw
        X = gw.load("Diabetes"); y = X.pop("progression")
        gw.Tuner(gw.explore(gw.models.GLMRegressor(), X, y).manager.explanation).search({"l2_regularization": [1]})
        assert not {"dask", "distributed", "tqdm"} & set(sys.modules)"""
    subprocess.check_call([sys.executable, "-c", code])
