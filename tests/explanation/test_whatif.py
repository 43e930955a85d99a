from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from tables import mixed, response

import glmwidgets as gw
from glmwidgets.errors import SettingError
from glmwidgets.models import DRFRegressor, GLMRegressor

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # from importing shap


@cache
def fitted(kind):
    X, eta, random = mixed()
    X, y = X.astype({"city": "category"}), response("poisson", eta, random)
    columns = make_column_transformer(
        (OneHotEncoder(), ["city", "member"]),
        (make_pipeline(FunctionTransformer(np.log), StandardScaler()), ["income"]),
        remainder=StandardScaler(),
    )
    model = {
        "glm": GLMRegressor(family="poisson"),
        "interactions": GLMRegressor(
            transforms={"age": "spline", "income": "bins"},
            interactions=[("age", "city"), ("score", "member")],
        ),
        "pipeline": make_pipeline(columns, PolynomialFeatures(2), PoissonRegressor()),
        "forest": DRFRegressor(5),
        "boosting": HistGradientBoostingRegressor(max_iter=5),
    }[kind].fit(X, y)
    return model, X, gw.explain(model, X, y)


EDITS = st.fixed_dictionaries(
    {},
    optional={
        "age": st.integers(0, 120) | st.just(33.5),
        "income": st.floats(1, 1e6),
        "score": st.floats(-6, 6),
        "city": st.sampled_from(["Lyon", "Oslo", "Quito"]),
        "member": st.booleans(),
    },
)


@pytest.mark.parametrize("kind", ["glm", "interactions", "pipeline", "forest", "boosting"])
@given(row=st.integers(0, 299), edits=EDITS, centered=st.booleans())
def test_any_edit_gives_the_models_own_prediction(kind, row, edits, centered):
    model, X, ex = fitted(kind)
    edited = X.iloc[[row]].assign(**edits).astype({"city": X.city.dtype})
    local = ex.local(row, centered, edits=edits)
    assert local.prediction == pytest.approx(model.predict(edited)[0], 1e-9)
    assert local.baseline + local.table["effect"].sum() == pytest.approx(local.link, abs=1e-9)


@pytest.mark.parametrize("kind", ["interactions", "pipeline", "forest"])
@pytest.mark.parametrize("feature", ["age", "city"])
def test_the_curve_is_the_models_own_and_passes_through_the_rows_effect(kind, feature):
    model, X, ex = fitted(kind)
    curve = ex.effect(feature, 4, edits={"score": 1.0})
    rows = X.iloc[[4] * len(curve)].assign(score=1.0, **{feature: curve["value"].to_numpy()})
    np.testing.assert_allclose(curve["prediction"], model.predict(rows), 1e-9)
    bars = ex.local(4, edits={"score": 1.0}).table
    own = bars["effect"][[feature in term.split(":") for term in bars["term"]]].sum()
    assert curve["effect"][curve["value"] == X[feature][4]].item() == pytest.approx(own)


def test_values_reach_the_model_in_the_columns_own_dtype():
    X = pd.DataFrame(
        {
            "n": np.int8([1, 2, 4]),
            "f": np.float32([1, 3, 2]),
            "c": pd.Categorical([1, 2, 1]),
            "b": [True, False, False],
        }
    )
    ex = gw.explain(GLMRegressor(0, 1), X, [1, 2, 3])
    assert ex.row(0, edits={"n": 7.0, "f": 2.5, "c": "2", "b": False}).data.dtypes.equals(X.dtypes)
    assert [ex.row(0, edits={"n": value}).value("n") for value in (2.5, 300)] == [2.5, 300]


def test_crabs(downloads):
    curve = gw.glm("y ~ weight", gw.load("Crabs"), "binomial").effect(
        "weight", edits={"weight": 1.5}
    )
    assert curve.set_index("value").loc[1.5, ["prediction", "slope"]].tolist() == pytest.approx(
        [0.2745, 0.3615], abs=5e-5
    )


def test_slope_and_band_of_a_logit(B):
    curve = gw.glm("y ~ x", B.astype({"x": float}), "binomial").effect("x")
    mu = curve["prediction"]
    np.testing.assert_allclose(curve["slope"], np.log(9) * mu * (1 - mu), 1e-5)
    error = 1.959964 * (1 / 3 + 1) ** 0.5  # at x = 1: three successes and one failure
    assert curve.iloc[-1][["conf_low", "conf_high"]].tolist() == pytest.approx(
        expit(logit(0.75) + np.array([-error, error]))
    )


def test_no_slope_at_a_jump():
    X = pd.DataFrame({"x": np.arange(11.0)})
    binned = GLMRegressor(transforms={"x": KBinsDiscretizer(2, strategy="uniform")})
    slopes = gw.explain(binned, X, X.x.to_numpy() ** 2).effect("x").set_index("value")["slope"]
    assert np.isnan(slopes[5.0])
    assert (slopes[abs(slopes.index - 5) > 1e-4] == 0).all()  # the sweep has a point on each side


def test_counterfactuals_by_arithmetic():
    X = pd.DataFrame(
        {
            "x": np.linspace(-4, 4, 12),
            "n": [0, 3, 9, 5] * 3,
            "g": list("abc") * 4,
            "tiny": np.sin(range(12)),
        }
    )
    y = X.x**2 + 2 * X.n + X.g.map({"a": 0, "b": 30, "c": 8}) + 0.01 * X.tiny
    ex = gw.explain(GLMRegressor(transforms={"x": "poly"}), X, y)
    edits = {"x": -0.5, "n": 1, "g": "a", "tiny": 0}
    table = ex.counterfactual(0, 7.25, edits=edits).set_index("feature")
    assert table["value"][["x", "n", "g"]].tolist() == [pytest.approx(-(5.25**0.5)), 4, "c"]
    assert table["prediction"][["x", "n", "g"]].tolist() == pytest.approx([7.25, 8.25, 10.25])
    assert table["current"].to_dict() == edits
    assert table.index[-1] == "tiny"
    assert table.loc["tiny", ["value", "prediction"]].isna().all()


@pytest.mark.parametrize("kind", ["glm", "pipeline", "boosting"])
@pytest.mark.parametrize("factor", [0.95, 1.05])
def test_every_counterfactual_reaches_the_target(kind, factor):
    _, _, ex = fitted(kind)
    now = ex.local(1).prediction
    found = ex.counterfactual(1, now * factor).dropna()
    assert len(found)
    for feature, value in zip(found["feature"], found["value"], strict=True):
        assert (
            np.sign(factor - 1) * (ex.local(1, edits={feature: value}).prediction - now * factor)
            > -1e-12
        )


def test_a_target_probability_must_be_one(B):
    with pytest.raises(SettingError, match="from 0 to 1"):
        gw.glm("y ~ x", B, "binomial").counterfactual(0, 80)
