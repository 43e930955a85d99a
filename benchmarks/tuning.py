"""Refitting an L1 logistic model as its penalty changes, against glum; and the time for suggestions."""

import sys
import warnings

import glum
import numpy as np
from common import SIZES, duration, header, row, seconds, table, target

import glmwidgets as gw
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.tuning.paths import Refitter


def compare(size):
    X, eta, random = table(*SIZES[size])
    y, numeric = target("logistic", eta, random), list(X.select_dtypes("number"))
    X[numeric] = (X[numeric] - X[numeric].mean()) / X[numeric].std(ddof=0)
    ex = gw.explain(gw.models.GLMClassifier(scale=None), X, y)
    tuner = gw.Tuner(ex)
    strengths = tuner.refitter.strengths(1)[::-1]
    settings = {"family": "binomial", "l1_ratio": 1, "drop_first": True}
    peer = glum.GeneralizedLinearRegressor(alpha=strengths[19], warm_start=True, **settings).fit(
        X, y
    )
    tuner.penalise(strengths[19], 1)
    mine, theirs = iter(strengths[20:]), iter(strengths[20:])  # a new position every time
    time = seconds(lambda: tuner.penalise(next(mine), 1))[0]
    other = seconds(lambda: peer.set_params(alpha=next(theirs)).fit(X, y), budget=6)[0]
    row(size, "One step of the slider", duration(time), duration(other), f"{other / time:.1f}x")

    def path():  # on every row, though the page draws it from at most 50,000
        refitter = Refitter(tuner.model, ex.train)
        return [refitter.fit(Strength(total, 1)).coef_[0] for total in strengths]

    time, ours = seconds(path)
    peer = glum.GeneralizedLinearRegressor(alpha=strengths.tolist(), alpha_search=True, **settings)
    other = seconds(lambda: peer.fit(X, y))[0]
    gap = np.abs(peer.coef_path_ - ours).max()
    row(
        size,
        f"50-step path (they agree to {gap:.0e})",
        duration(time),
        duration(other),
        f"{other / time:.1f}x",
    )


def suggesting():
    """At 30,000 rows and 30 columns. Each run has new rows, so nothing is remembered."""
    X, eta, random = table(30_000, 22, 8)
    z = (X.iloc[:, :4] - X.iloc[:, :4].mean()) / X.iloc[:, :4].std()
    planted = (0.3 * z.x0**2 + 0.4 * np.sin(2 * z.x1) + 0.3 * z.x2 * z.x3).to_numpy()
    for lacks, truth in {"Nothing": eta, "Two curves and a pair": eta + planted}.items():
        y = target("logistic", truth, random)
        model = gw.models.GLMClassifier().fit(X, y)
        time, found = seconds(
            lambda model=model, y=y: gw.explain(model, X, y).suggestions(), budget=4
        )
        row(lacks, duration(time), "; ".join(found["change"]) or "None")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Rows", "Task", "glmwidgets", "glum", "Ratio")
    for size in sys.argv[1:] or SIZES:
        compare(size)
    header("A logistic model of 30k rows and 30 columns lacks", "`suggestions`", "Suggested")
    suggesting()
