"""`Tuner.code` rebuilds the draft, whatever the rows came as and whatever was done to it."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from tables import mixed

import glmwidgets as gw
from glmwidgets.errors import UnavailableError
from glmwidgets.models import GBMRegressor, GLMClassifier, GLMRegressor, TreeRegressor
from glmwidgets.tuning.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap
ODD = 'it\'s "odd"\n'
# Each takes the names of: a positive number, another, a column of four codes, and an exposure.
MODELS = {
    "plain": lambda a, b, code, years: GLMRegressor(),
    "shaped": lambda a, b, code, years: GLMRegressor(
        categorical=[code],
        reference={code: 2},
        transforms={a: SplineTransformer(n_knots=3), b: FunctionTransformer(np.log)},
        interactions=[(b, code)],
    ),
    "exposure": lambda a, b, code, years: GLMRegressor(family="tweedie", power=1.2, exposure=years),
    "statsmodels": lambda a, b, code, years: GLMRegressor(
        family=sm.families.NegativeBinomial(sm.families.links.Log(), alpha=0.3), offset=years
    ),
    "classifier": lambda a, b, code, years: GLMClassifier(0, 0.5, transforms={code: "target"}),
    "tree": lambda a, b, code, years: TreeRegressor(3, categorical=[code]),
    "boosting": lambda a, b, code, years: GBMRegressor(3, subsample=0.5),
}
STEPS = ["exclude one", "exclude two", "include", "penalise", "transform", "search", "reset"]


def explained(kind, holder, weighting):
    """An explanation, its columns' names, and the variables that its user would have."""
    X, eta, random = mixed(120)
    code, years = random.integers(0, 4, len(X)), random.uniform(0.5, 2, len(X))
    X = pd.DataFrame({"age": X.age, ODD: X.income / 1e4, "code": code, "years": years})
    y = random.poisson(np.exp(eta + 1) * years)
    y = np.where(y > 3, "many", "few") if kind == "classifier" else y
    weights = None if weighting == "none" else random.choice([0.0, 1, 2, 9], len(X))
    if weighting == "column":
        X["w"] = weights
    X = {"array": X.to_numpy(), "numbered": X.set_axis(range(X.shape[1]), axis=1)}.get(holder, X)
    names = [f"x{at}" for at in range(X.shape[1])] if holder == "array" else list(X)
    model, given = MODELS[kind](*names[:4]), names[-1] if weighting == "column" else weights
    if holder == "experiment":
        exp = gw.Experiment()
        exp.data_loader(X.assign(y=y), silent=True)
        task = "classification" if kind == "classifier" else "regression"
        exp.data_prepare("y", task, sample_weight=given, silent=True)
        exp.model_train(model)
        ui = exp.explore()
        ui.close()
        return ui.manager.explanation, names, {"exp": exp}
    scope = {"X": X, "y": y}
    if weighting == "values":
        scope["weights"] = weights
    return gw.explain(model, X, y, sample_weight=given), names, scope


def take(step, tuner, names):
    if step == "reset":
        tuner.reset()
    elif step in ("exclude one", "exclude two", "include"):
        tuner.change({"exclude one": names[:1], "exclude two": names[1:3], "include": []}[step])
    elif not tuner.is_glm:
        tuner.search({"max_depth": [1, 2]})
    elif step == "penalise":
        tuner.penalise(0.003, 0.3)
    elif step == "transform":
        tuner.change(transforms={names[1]: "poly"})
    else:
        tuner.search({"transforms": [None, {names[0]: "log"}]})


def assert_rebuilds(tuner, scope):
    scope = dict(scope)
    exec(tuner.code(), scope)
    draft, rebuilt = tuner.explanation(), scope["model"]
    rows = tuner.original.train.table.frame(rebuilt.columns_)
    predicted = rebuilt.predict_proba(rows)[:, -1] if draft.classes else rebuilt.predict(rows)
    np.testing.assert_allclose(predicted, draft.predict(rows), rtol=1e-5, atol=1e-7)
    assert rebuilt.features_ == tuner.model.features_
    if tuner.is_glm:
        assert rebuilt.fit_.inference.withheld == tuner.model.fit_.inference.withheld


@pytest.mark.parametrize("holder", ["frame", "numbered", "array", "experiment"])
@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(list(MODELS)),
    weighting=st.sampled_from(["none", "values", "column"]),
    steps=st.lists(st.sampled_from(STEPS), max_size=4),
)
def test_the_code_rebuilds_the_draft(holder, kind, weighting, steps):
    explanation, names, scope = explained(kind, holder, weighting)
    tuner = gw.Tuner(explanation)
    for step in steps:
        take(step, tuner, names)
    assert_rebuilds(tuner, scope)
    assert_rebuilds(gw.Tuner(tuner.explanation()), scope)  # a kept draft can be tuned in turn


@pytest.mark.parametrize("holder", ["wide", "sparse", "polars", "frame for a model of an array"])
def test_the_code_reads_other_kinds_of_table(holder):
    random = np.random.default_rng(0)
    values, y = random.normal(size=(60, 20)), random.normal(size=60)
    X, model = pd.DataFrame(values).add_prefix("c"), GLMRegressor()
    if holder == "sparse":
        X = sparse.csr_array(values)
    elif holder == "polars":
        X = pytest.importorskip("polars").from_pandas(X)
    elif holder != "wide":
        model.fit(values, y)
    tuner = gw.Tuner(gw.explain(model, X, y))
    tuner.change([] if holder == "sparse" else tuner.features[3:4], l2_regularization=1)
    assert_rebuilds(tuner, {"X": X, "y": y})


def test_numpys_exp_does_not_replace_the_experiment():
    explanation, _, scope = explained("plain", "experiment", "none")
    tuner = gw.Tuner(explanation)
    tuner.change(transforms={"years": FunctionTransformer(np.exp)})
    assert_rebuilds(tuner, scope)


@pytest.mark.parametrize(
    "value",
    [
        [np.log, math.log, special.expit, np.float32],
        {pd.Interval(0, 1.5): pd.Timestamp("2024-03-05"), ("a",): {2, 1}, ODD: -math.inf},
        [range(3), pd.Timestamp("2024-03-05").date()],
    ],
)
def test_values_are_written_as_they_are(value):
    source, scope = Source(), {}
    expression = source.of(value)
    exec("\n".join([*source.imports, f"value = {expression}"]), scope)
    assert scope["value"] == value


def test_a_partial_is_written_and_a_lambda_is_refused():
    assert Source().of(partial(np.clip, a_min=0, a_max=1)) == "partial(clip, a_min=0, a_max=1)"
    with pytest.raises(UnavailableError, match="def at the top level"):
        Source().of(lambda x: x)
