"""statsmodels, glum, and a library that we have never heard of."""

import glum
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula as formula_options
import statsmodels.formula.api as smf
from notes import note
from tables import dummies, mixed, response

import glmwidgets as gw
from glmwidgets.errors import DataError, UnavailableError, UnsupportedModelError

F = sm.families


def data_for(family):
    X, eta, random = mixed()
    y = response(family, eta, random)
    y = pd.factorize(y, sort=True)[0] if family == "multinomial" else y
    return X.assign(y=y, years=random.uniform(0.5, 2, len(X)), income=X.income / 1e4)


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    if hasattr(formula_options, "options"):
        monkeypatch.setattr(formula_options.options, "formula_engine", request.param)
    elif request.param != "patsy":
        pytest.skip("This statsmodels has only patsy.")


MODELS = {
    "ols": ("gaussian", lambda f, d: smf.ols(f, d).fit()),
    "robust": ("gaussian", lambda f, d: smf.ols(f, d).fit(cov_type="HC3")),
    "wls": ("gaussian", lambda f, d: smf.wls(f, d, weights=d.years).fit()),
    "logit": ("binomial", lambda f, d: smf.logit(f, d).fit(disp=False)),
    "probit": ("binomial", lambda f, d: smf.probit(f, d).fit(disp=False)),
    "poisson": ("poisson", lambda f, d: smf.poisson(f, d, exposure=d.years).fit(disp=False)),
    "logged offset": (
        "poisson",
        lambda f, d: smf.glm(f, d, family=F.Poisson(), offset=np.log(d.years)).fit(
            scale="X2", use_t=True
        ),
    ),
    "frequencies": (
        "gamma",
        lambda f, d: smf.glm(f, d, family=F.Gamma(F.links.Log()), freq_weights=d.age // 18).fit(
            use_t=True
        ),
    ),
    "negative binomial": (
        "negative_binomial",
        lambda f, d: smf.negativebinomial(f, d).fit(method="newton", disp=False),
    ),
    "mnlogit": ("multinomial", lambda f, d: smf.mnlogit(f, d).fit(disp=False)),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ age + city + np.log(income)", "age income city"),
        (
            "y ~ city * score + member * city + I(score**2) + C(age > 40)",
            "age city score member city:score city:member",
        ),
    ],
)
def test_formula_results(engine, name, formula, terms):
    family, fit = MODELS[name]
    data = data_for(family)
    result = fit(formula, data)
    ex = gw.explain(result)
    assert list(ex.contributions(data)) == terms.split()
    fitted = np.asarray(result.predict()).reshape(len(data), -1)[:, -1]
    np.testing.assert_allclose(ex.predict(data), fitted, 1e-9)
    table = ex.coefficients().query("note != 'reference'")
    for ours, theirs in [
        ("estimate", result.params),
        ("std_error", result.bse),
        ("p_value", result.pvalues),
    ]:
        expected = theirs.drop("alpha", errors="ignore").to_numpy().ravel()
        np.testing.assert_allclose(np.sort(table[ours]), np.sort(expected), 1e-7, 1e-12)


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_results_from_arrays(container):
    data = data_for("binomial")
    X = container(dummies(data[["age", "city"]]))
    result = sm.Logit(data.y.to_numpy(), sm.add_constant(X)).fit(disp=False)
    for ex in (gw.explain(result), gw.explain(result, X, data.y.to_numpy())):
        np.testing.assert_allclose(ex.coefficients()["std_error"], result.bse)
        assert ex.local(3).prediction == pytest.approx(result.predict()[3])
        assert len(ex.features) == 3


def test_exposure_is_never_dropped(P):
    ex = gw.explain(smf.glm("count ~ g", P, family=F.Poisson(), exposure=P.exposure).fit())
    assert ex.predict(P) == pytest.approx([2, 2, 12, 12])
    assert ex.coefficients()["ratio"].iloc[-1] == pytest.approx(3)
    assert ex.local(2).offset == pytest.approx(np.log(2))
    with pytest.raises(DataError, match="'exposure'"):
        ex.predict(P[["g"]])


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"]])
def test_a_formula_models_the_first_level_and_we_say_so(B, labels):
    ex = gw.explain(smf.glm("y ~ x", B.assign(y=np.array(labels)[B.y]), family=F.Binomial()).fit())
    assert ex.target_class == labels[0]
    assert f"models the first level of 'y', {labels[0]!r}" in note(ex, "first_level_modelled")
    assert ex.coefficients()["ratio"][1] == pytest.approx(1 / 9)
    assert ex.for_class(labels[1]).coefficients()["ratio"][1] == pytest.approx(9)
    assert gw.explain(smf.logit("y ~ x", B).fit(disp=False)).notes == []


def test_grouped_binomial():
    data = pd.DataFrame({"dose": [1, 2, 3, 4], "dead": [1, 4, 9, 13], "alive": [19, 16, 11, 2]})
    result = smf.glm("dead + alive ~ dose", data, family=F.Binomial()).fit()
    ex = gw.explain(result)
    np.testing.assert_allclose(ex.coefficients()["std_error"], result.bse)
    assert ex.summary()["aic"] == pytest.approx(result.aic)


def test_separation_that_statsmodels_misses(B):
    ex = gw.explain(
        smf.glm("y ~ x", B.assign(y=[1, 0, 1, 0, 1, 1, 1, 1]), family=F.Binomial()).fit()
    )
    assert "separation" in note(ex, "separation")
    assert np.isnan(ex.coefficients()["conf_low"][1])


def test_rows_that_statsmodels_dropped(S):
    data = pd.concat([pd.DataFrame({"age": [np.nan], "y": [1]}), S.assign(y=[50, 71, 89, 110])])
    ex = gw.explain(smf.ols("y ~ age", data).fit())
    assert ex.local(0).actual == 50
    assert "dropped 1" in note(ex, "dropped_rows")


def test_penalised_and_unsupported_results():
    data = data_for("gaussian")
    ex = gw.explain(smf.ols("y ~ age + score", data).fit_regularized(alpha=0.1))
    assert "penalised" in note(ex, "penalised")
    with pytest.raises(UnsupportedModelError, match="QuantReg.*Supported"):
        gw.explain(smf.quantreg("y ~ age", data).fit())


@pytest.mark.parametrize(
    "keywords",
    [
        {"family": "poisson", "drop_first": True},
        {"family": "tweedie (1.3)", "alpha": 0.01},
        {"family": "poisson", "drop_first": True, "formula": "age + city * score"},
    ],
)
def test_glum(keywords):
    data = data_for("poisson").astype({"city": "category"})
    X, offset = data[["age", "city", "score"]], np.log(data.years)
    model = glum.GeneralizedLinearRegressor(**keywords).fit(X, data.y, offset=offset)
    ex = gw.explain(model, data.drop(columns="y"), data.y, exposure="years")
    np.testing.assert_allclose(ex.predict(data), model.predict(X, offset=offset), 1e-9)
    errors = ex.coefficients().query("note != 'reference'")["std_error"]
    if "alpha" in keywords:
        assert errors.isna().all()
    else:
        formula = f"y ~ {keywords.get('formula', 'age + city + score')}"
        expected = smf.poisson(formula, data, exposure=data.years).fit(disp=False).bse
        np.testing.assert_allclose(np.sort(errors), np.sort(expected), 1e-6)


def test_a_registered_library(S):
    class LogModel:
        def design(self, rows):
            return np.log(rows[["age"]])

        def predict(self, rows):
            return np.exp(1 + 2 * np.log(rows["age"]))

    def read(model):
        return {
            "coef": [2],
            "intercept": 1,
            "transform": model.design,
            "predict": model.predict,
            "family": "gamma",
        }

    gw.adapters.register(LogModel, read)
    assert gw.explain(LogModel(), S[["age"]]).local(0).prediction == pytest.approx(400 * np.e)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_separation_in_a_logit_result(B):
    ex = gw.explain(smf.logit("y ~ x", B.assign(y=[1, 0, 1, 0, 1, 1, 1, 1])).fit(disp=False))
    assert ex.coefficients()["note"].tolist() == ["", "separated"]


def test_tests_of_terms_are_the_formulas_and_never_ignore_its_covariance():
    data = data_for("poisson")
    result = smf.ols("y ~ age + I(age**2) + C(city)", data).fit()
    table = gw.explain(result).anova()
    assert table["term"].tolist() == ["city", "age", "I(age ** 2)"]
    np.testing.assert_allclose(table["p_value"], sm.stats.anova_lm(result, typ=2)["PR(>F)"][:3])
    for fit in (
        smf.glm("y ~ age", data, family=F.Poisson()).fit(scale="X2"),
        result.model.fit(cov_type="HC3"),
    ):
        with pytest.raises(UnavailableError, match="wald_test_terms"):
            gw.explain(fit).anova()


def test_a_transformed_left_side_is_applied_to_other_rows():
    data = data_for("gamma")
    result = smf.ols("np.log(y) ~ score", data).fit()
    table = gw.explain(result, test=(data, data.y)).accuracy()
    assert table["R2"][:2].tolist() == pytest.approx([result.rsquared] * 2)
    with pytest.raises(DataError, match="predicts np.log"):
        gw.explain(result, test=(data[["score"]], data.y))
    with pytest.raises(UnsupportedModelError, match="pd.cut"):
        gw.explain(smf.ols("y ~ pd.cut(score, 3)", data).fit())
