"""What a model learned and why it made a prediction, as tables."""

from glmwidgets.explanation.build import explain
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.from_formula import glm
from glmwidgets.explanation.local import Local

__all__ = ["Explanation", "Local", "explain", "glm"]
