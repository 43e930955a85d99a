"""How adjusting changes an effect, and why an odds ratio is not a risk ratio."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from glmwidgets.charts.averages.forest import ratio_axis, ratio_bar
from glmwidgets.charts.frames import BLUE, INK, ORANGE, Axis, BarFrame, Layer, PlotFrame
from glmwidgets.charts.text import ratio
from glmwidgets.explanation import glm
from glmwidgets.lessons.lesson import Lesson, Scene, slider

_SEVERITY = math.log(3)  # a mild case has three times the odds of a middling one; a severe, a third
_PATIENTS = 1000  # of each kind
_RATIOS = {
    "unadjusted_odds_ratio": "Odds, overall",
    "adjusted_odds_ratio": "Odds, adjusted",
    "average_odds_ratio": "Odds, everyone",
    "risk_ratio": "Risk, everyone",
}


def adjusting() -> Lesson:
    """Simpson's paradox, and four ratios for one treatment of mild and severe cases."""
    controls = {
        "severe_treated": slider("Severe treated", np.arange(5, 96, 5) / 100, 0.85),
        "recovery": slider("Recovery", [0.01, 0.02, *np.arange(5, 96, 5) / 100], 0.5),
        "odds_ratio": slider("Odds ratio", [0.25, 0.33, 0.5, 0.67, 1, 1.5, 2, 3, 4], 2),
    }
    note = "Made-up patients"
    return Lesson("Adjusting, odds and risk", controls, _scene, note)


def _population(severe_treated: float, recovery: float, odds_ratio: float) -> pd.DataFrame:
    """The exact share that recovers in each of four groups, so that nothing is left to chance."""
    treated, severe = np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1])
    log_odds = logit(recovery) + _SEVERITY * (1 - 2 * severe) + math.log(odds_ratio) * treated
    patients = _PATIENTS * np.where(treated == severe, severe_treated, 1 - severe_treated)
    return pd.DataFrame(
        {"treated": treated, "severe": severe, "recovered": expit(log_odds), "patients": patients}
    )


def _scene(severe_treated: float, recovery: float, odds_ratio: float) -> Scene:
    groups = _population(severe_treated, recovery, odds_ratio)
    recovered = groups["patients"] * groups["recovered"]
    outcomes = pd.concat(
        [
            groups.assign(recovered=1, patients=recovered),
            groups.assign(recovered=0, patients=groups["patients"] - recovered),
        ]
    )
    unadjusted, adjusted = (
        glm(formula, outcomes, family="binomial", weights="patients")
        for formula in ("recovered ~ treated", "recovered ~ treated + severe")
    )
    ratios = [
        unadjusted.coefficients()["ratio"][1],
        adjusted.coefficients()["ratio"][1],
        adjusted.average_effects("treated", scale="odds_ratio")["estimate"][0],
        adjusted.average_effects("treated", scale="ratio")["estimate"][0],
    ]
    numbers = dict(zip(_RATIOS, np.round(ratios, 7).tolist(), strict=True))
    together = unadjusted.average_predictions("treated")["prediction"].to_numpy()
    return Scene([_recoveries(groups, together), _forest(numbers)], _sentence(numbers), numbers)


def _recoveries(groups: pd.DataFrame, together: np.ndarray) -> PlotFrame:
    layers = {"together": Layer("line", [0, 1], together, INK, 2.5, dashed=True)}
    for severe, color in enumerate([BLUE, ORANGE]):
        own = groups[groups["severe"] == severe]
        layers[f"line {severe}"] = Layer("line", [0, 1], own["recovered"], color, 2.5)
        for treated, share, patients in own[["treated", "recovered", "patients"]].to_numpy():
            size = 30 + 500 * patients / _PATIENTS
            layers[f"group {severe} {treated:g}"] = Layer("dots", [treated], [share], color, size)
    return PlotFrame(
        "Who recovers",
        "Size: patients",
        Axis("", -0.3, 1.3, {0.0: "Untreated", 1.0: "Treated"}),
        Axis("Share that recovers", 0, 1, format="~%"),
        layers,
        legend={"mild": BLUE, "severe": ORANGE, "together": INK},
    )


def _forest(numbers: dict[str, float]) -> BarFrame:
    bars = [ratio_bar(_RATIOS[key], value, math.nan, math.nan) for key, value in numbers.items()]
    bars = [replace(bar, value=bar.marker or 0, marker=None) for bar in bars]
    axis = ratio_axis("Ratio", [-math.log(5), math.log(5), *(bar.value for bar in bars)])
    return BarFrame("Ratios, treated to not", "Everyone: all treated, or none", bars, axis)


def _sentence(numbers: dict[str, float]) -> str:
    unadjusted, adjusted, _, risk = numbers.values()
    text = f"The treated have {ratio(adjusted)} times the odds among like cases"
    text += f", and {ratio(unadjusted)} times overall"
    if (adjusted - 1) * (unadjusted - 1) < 0:
        text += ": Simpson's paradox"
    return f"{text}. Treating all multiplies recoveries by {ratio(risk)}."
