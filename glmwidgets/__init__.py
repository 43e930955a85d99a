"""Jupyter widgets that show what a model learned, and why it made one prediction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glmwidgets import adapters, models
from glmwidgets.data.datasets import load
from glmwidgets.explanation import Explanation, explain, glm
from glmwidgets.manager import ModelManager
from glmwidgets.tuning import Tuner

if TYPE_CHECKING:
    from glmwidgets import lessons
    from glmwidgets.experiment import Experiment
    from glmwidgets.widgets import Explorer, explore

__all__ = [
    "Experiment",
    "Explanation",
    "Explorer",
    "ModelManager",
    "Tuner",
    "adapters",
    "explain",
    "explore",
    "glm",
    "lessons",
    "load",
    "models",
]
# A script that only fits and explains never imports a widget library.
_LAZY = {"Experiment": "experiment", "Explorer": "widgets", "explore": "widgets"}


def __getattr__(name: str) -> Any:
    if name == "lessons":
        return import_module("glmwidgets.lessons")
    if name not in _LAZY:
        raise AttributeError(f"module 'glmwidgets' has no attribute {name!r}")
    return getattr(import_module(f"glmwidgets.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
