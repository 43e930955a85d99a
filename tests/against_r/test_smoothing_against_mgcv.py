"""Given mgcv's own bases and penalties, our smoothing is that of gam(method="REML")."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from glmwidgets.data.given import as_split
from glmwidgets.fitting.bases import Curve, Encoded, Numbers
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.families import as_family
from glmwidgets.fitting.fit import Method, fit_glm
from glmwidgets.fitting.roughness import Roughness
from glmwidgets.fitting.smoothing.fit import search
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.fitting.training import Target, Training

MGCV = json.loads((Path(__file__).parents[1] / "r" / "smooth.json").read_text())
X = pd.DataFrame(MGCV["X"]).add_prefix("c")


def mgcvs_design():
    blocks = [Block((Numbers.of(["c1"]),))]
    for first, penalty in zip(MGCV["first"], MGCV["S"], strict=True):
        names = list(X.columns[first - 1 :][: len(penalty)])

        def columns(table, names=names):
            return Encoded(table.frame(names).to_numpy())

        basis = Curve(f"s({first})", tuple(names), names, columns)
        blocks.append(Block((basis,), roughness=Roughness.of(np.array(penalty))))
    return Design(blocks)


@pytest.mark.parametrize(
    ("family", "for_weights", "for_the_rest"),
    [("gaussian", 0.002, 0.001), ("binomial", 0.05, 0.01), ("poisson", 0.05, 0.01)],
)
def test_smoothing_parameters_freedom_and_errors(family, for_weights, for_the_rest):
    expected, design = MGCV["fits"][family], mgcvs_design()
    split = as_split(X, expected["y"], expected["weights"])
    training = Training.of(design, Target(as_family(family)), split)

    weights = search(design, training.problem, Strength(), is_rough=False).found.weights
    np.testing.assert_allclose(weights, expected["sp"], rtol=for_weights)

    fit = fit_glm(design, training, Method())
    errors = fit.inference.uncertainty.errors(lambda coef: coef[:, 0])
    np.testing.assert_allclose(errors, expected["se"], rtol=for_the_rest * 3)
    np.testing.assert_allclose(fit.coef[:, 0] / errors, expected["coef"] / errors, atol=0.02)
    freedom = fit.inference.anova(sequential=False)["df"]
    np.testing.assert_allclose(freedom, [1, *expected["edf"]], rtol=for_the_rest)
    assert fit.inference.spread["dispersion"] == pytest.approx(expected["dispersion"], rel=1e-3)
