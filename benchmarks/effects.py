"""Average effects with their errors, beside statsmodels and marginaleffects, and Everyone's drag.

``--quick`` leaves out the million rows.
"""

import sys
import warnings
from itertools import cycle

import common
import marginaleffects
import numpy as np
import statsmodels.formula.api as smf

import glmwidgets as gw


def logistic_rows(rows):
    """14 numbers and 6 categories, which make 57 coefficients and 56 effects."""
    X, eta, random = common.table(rows, 14, 6)
    return X, common.target("logistic", eta, random)


def ours(X, y):
    """A call that starts from a fitted model, and keeps nothing from the call before."""
    model = gw.models.GLMClassifier().fit(X, y)
    return lambda: gw.explain(model, X, y).average_effects()


def against_peers():
    X, y = logistic_rows(30_000)
    frame = X.assign(y=y)
    result = smf.logit("y ~ " + " + ".join(X), frame).fit(disp=0)
    own_time, own = common.seconds(ours(X, y))
    expected = own.set_index("feature").loc[["x0", "x1", "x13"], ["estimate", "std_error"]]

    def margeff():
        table = result.get_margeff(dummy=True).summary_frame()
        return table.loc[expected.index].iloc[:, :2]

    def avg_slopes():
        table = marginaleffects.avg_slopes(result).to_pandas().set_index("term")
        return table.loc[expected.index, expected.columns]

    def of_their_fit():
        table = gw.explain(result).average_effects().set_index("feature")
        return table.loc[expected.index, expected.columns]

    calls = {
        "glmwidgets, our fit": (own_time, expected),
        "glmwidgets, statsmodels' fit": common.seconds(of_their_fit),
        "statsmodels `get_margeff`": common.seconds(margeff),
        "marginaleffects `avg_slopes`": common.seconds(avg_slopes),
    }
    common.header("30,000 rows", "Time", "Times ours", "Largest gap in three slopes, and errors")
    for name, (time, table) in calls.items():
        gaps = np.abs(table.to_numpy() / expected.to_numpy() - 1).max(axis=0)
        common.row(
            name, common.duration(time), f"{time / own_time:.1f}", "{:.0e}, {:.0e}".format(*gaps)
        )


def memory(sizes):
    common.header("Rows", "Time", "Peak memory", "Rows x coefficients, as doubles")
    for rows in sizes:
        explanation = gw.explain(gw.models.GLMClassifier(), *logistic_rows(rows))
        time, _ = common.seconds(explanation.average_effects)
        peak = common.megabytes(explanation.average_effects)
        common.row(
            f"{rows:,}", common.duration(time), f"{peak:.0f} MB", f"{rows * 57 * 8e-6:.0f} MB"
        )


def drag():
    X, y = logistic_rows(30_000)
    common.header("One step of a drag on Everyone, 30,000 rows", "Time in the kernel")
    for name, model in {"GLM": gw.models.GLMClassifier(), "GBM": gw.models.GBMClassifier()}.items():
        ui = gw.explore(model, X, y, everyone=True)
        values = cycle(ui.manager.explanation.feature("x1").grid)
        ui.manager.edits = {"x1": next(values)}
        time, _ = common.seconds(lambda m=ui.manager, v=values: m.update(edits={"x1": next(v)}))
        common.row(name, common.duration(time))
        ui.close()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    against_peers()
    memory([30_000] if "--quick" in sys.argv else [30_000, 300_000, 1_000_000])
    drag()
