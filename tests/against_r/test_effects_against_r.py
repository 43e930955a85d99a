"""Effects for everyone, against what ``tests/r/effects.R`` stored from R's marginaleffects."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmwidgets as gw

FOLDER = Path(__file__).parents[1] / "r"
CASES = json.loads((FOLDER / "effects.json").read_text())["cases"]
ROWS = pd.read_csv(FOLDER / "mixed.csv").eval("flag = 1 * (z > 1.5)")


def logs(table):
    """R has the log of a ratio, and the error of that."""
    ratio = table["estimate"]
    return table.assign(estimate=np.log(ratio), std_error=table["std_error"] / ratio)


TABLES = {
    "effects": lambda ex: ex.average_effects(
        [n for n in ("x", "g", "h", "flag") if n in ex.features]
    ),
    "effects_by_h": lambda ex: ex.average_effects(["x", "g"], by="h"),
    "log_ratios": lambda ex: logs(ex.average_effects("g", scale="ratio")),
    "log_ratio_of_x": lambda ex: logs(ex.average_effects("x", scale="ratio")),
    "log_odds_ratios": lambda ex: logs(ex.average_effects("g", scale="odds_ratio")),
    "predictions": lambda ex: ex.average_predictions("x", [1.5, 3, 4.5]),
    "predictions_by_h": lambda ex: ex.average_predictions("g", by="h"),
    "contrast": lambda ex: ex.contrast({"x": 2, "g": "a"}, {"x": 4, "g": "c"}),
    "pairwise": lambda ex: ex.pairwise("g"),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_estimates_and_errors_are_those_of_marginaleffects(case):
    spec = dict(case["spec"])
    label = spec.pop("class", None)
    ex = gw.glm(data=ROWS, **spec)
    if label is not None:
        ex = ex.for_class(int(label) if label.isdigit() else label)
    for name, theirs in case["results"].items():
        ours = TABLES[name](ex).rename(columns={"prediction": "estimate"})
        np.testing.assert_allclose(ours["estimate"], theirs["estimate"], 1e-4, err_msg=name)
        np.testing.assert_allclose(ours["std_error"], theirs["std.error"], 1e-3, err_msg=name)
