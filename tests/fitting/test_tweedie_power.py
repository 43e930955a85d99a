"""Tweedie's power, estimated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from notes import note
from partitioned import partitioned
from scipy import special, stats

import glmwidgets as gw
from glmwidgets.data import survey
from glmwidgets.errors import DataError, SettingError
from glmwidgets.fitting.families.tweedie_density import log_density
from glmwidgets.models import GAMRegressor, GLMRegressor

# On claims(), mgcv's gam(y ~ x + offset(log(time)), family = tw(), method = "ML"), and with s(x).
MGCV_POWER, MGCV_COEFFICIENTS, MGCV_SMOOTH_POWER = 1.28978, [2.51745, 2.23914], 1.28787


def claims(n=1000, power=1.3, weights=1):
    random = np.random.default_rng(0)
    x, time = random.uniform(0, 1, n), random.uniform(0.5, 2, n)
    mu, dispersion = time * np.exp(3 + 2 * x**2), 20 / weights
    counts = random.poisson(mu ** (2 - power) / (dispersion * (2 - power)))
    y = random.gamma(
        counts * (2 - power) / (power - 1), dispersion * (power - 1) * mu ** (power - 1)
    )
    return pd.DataFrame({"x": x, "time": time, "y": y})


def estimator(kind=GLMRegressor):
    return kind(family="tweedie", power="estimate", exposure="time")


@pytest.mark.parametrize("power", [1.02, 1.5, 1.98])
@pytest.mark.parametrize("dispersion", [0.003, 1, 50])
def test_the_density_is_a_poisson_mixture_of_gammas(power, dispersion):
    y, mu, counts = np.array([0, 0.01, 1.9, 7]), 2.0, np.arange(1, 40_000)[:, None]
    rate = mu ** (2 - power) / (dispersion * (2 - power))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mu ** (power - 1)
    terms = stats.poisson.logpmf(counts, rate) + stats.gamma.logpdf(y[1:], counts * shape, 0, scale)
    ours = log_density(y, np.full(4, mu), np.full(4, dispersion), power)
    np.testing.assert_allclose(ours, [-rate, *special.logsumexp(terms, axis=0)], rtol=1e-8)


def test_the_estimate_is_mgcvs():
    ex = gw.glm("y ~ x", claims(), family="tweedie", power="estimate", exposure="time")
    assert ex.summary()["power"] == pytest.approx(MGCV_POWER, abs=0.002)
    assert ex.coefficients()["estimate"].tolist() == pytest.approx(MGCV_COEFFICIENTS, abs=1e-3)
    assert f"estimated power {ex.summary()['power']}" in ex.description


def test_with_a_smooth_term():
    rows = claims()
    model = estimator(GAMRegressor).fit(rows[["x", "time"]], rows.y)
    assert model.power_ == pytest.approx(MGCV_SMOOTH_POWER, abs=0.003)


def test_units_and_partitions_change_nothing(monkeypatch):
    monkeypatch.setattr(survey, "MOST_SAMPLED", 60)
    rows = partitioned(claims(), [0.4])
    model = pickle.loads(pickle.dumps(estimator().fit(rows[["x", "time"]], rows.y * 1e6)))
    assert model.power_ == pytest.approx(MGCV_POWER, abs=0.002)
    assert model.power == "estimate"


def test_weights_are_precisions():
    weights = np.tile([0.2, 10], 1500)
    rows = claims(3000, 1.7, weights)
    model = estimator().fit(rows[["x", "time"]].assign(x=rows.x**2), rows.y, weights)
    assert model.power_ == pytest.approx(1.7, abs=0.02)


def test_an_estimate_at_the_end_of_the_range_says_so():
    rows = claims().assign(y=np.random.default_rng(0).poisson(2, 1000))
    ex = gw.glm("y ~ x", rows, family="tweedie", power="estimate")
    assert "family='poisson'" in note(ex, "power_at_bound")


def test_refusals():
    rows = claims(50)
    with pytest.raises(SettingError, match="only to family='tweedie'"):
        gw.glm("y ~ x", rows, family="gamma", power="estimate")
    with pytest.raises(SettingError, match="or 'estimate'; got 'auto'"):
        gw.glm("y ~ x", rows, family="tweedie", power="auto")
    with pytest.raises(DataError, match="no spread"):
        gw.glm("y ~ x", rows.assign(y=np.exp(rows.x)), family="tweedie", power="estimate")
