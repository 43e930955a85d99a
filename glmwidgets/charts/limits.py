"""What is shown in place of a number that has no finite estimate."""

import numpy as np

from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.text import cell
from glmwidgets.data.table import Array
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.local import NO_ESTIMATE

_DECIMALS = 3  # further digits of a separated prediction say only when the solver stopped


def all_separated(explanation: Explanation) -> bool:
    """Whether every training row is separated, so that no effect has a size."""
    return explanation.output.separation is not None and explanation.ranking().is_separated


def separated_frame(title: str, what: str) -> TableFrame:
    """The message that stands in for a chart of ``what``."""
    message = f"There is {NO_ESTIMATE} of {what}."
    return TableFrame(title, "Every row is separated", message=message)


def limit_text(prediction: float) -> str:
    """A prediction with no finite estimate, as the value that it tends to."""
    return f"≈ {cell(round(float(prediction), _DECIMALS))}"


def limits(explanation: Explanation, predictions: Array, separated: Array) -> Array:
    """0 or 1 for each separated prediction that tends to that bound, and NaN for all others."""
    rounded = np.round(predictions, _DECIMALS)
    bounds = [0, 1] if explanation.classes else [0]
    return np.where(separated & np.isin(rounded, bounds), rounded, np.nan)
