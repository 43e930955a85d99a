"""Jupyter widgets that show what a model learned, and why it made one prediction."""

from glmwidgets.data.datasets import load
from glmwidgets.explanation import Explanation, explain, glm

__all__ = ["Explanation", "explain", "glm", "load"]
