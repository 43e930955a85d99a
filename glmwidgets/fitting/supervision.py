"""Whether a preprocessing step could have learned from the target. In doubt, it could."""

import dis
import inspect
from typing import Any

from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

# Libraries whose transformers say in their tags whether they learn from the target.
_TAGGED = ("sklearn", "category_encoders")
_FITTING_METHODS = ("fit", "fit_transform", "partial_fit")


def sees_target(transformer: Any) -> bool:
    """Whether a transformer, or any step inside it, could have read the target."""
    return any(_declares_it(step) or _may_read_it(step) for step in _steps(transformer))


def needs_target(transformer: Any) -> bool:
    """Whether a transformer, or any step inside it, says that it learns from the target."""
    return any(map(_declares_it, _steps(transformer)))


def _steps(transformer: Any) -> list[Any]:
    """A transformer, and all those among its settings."""
    if isinstance(transformer, FrozenEstimator):
        return _steps(transformer.estimator)
    settings = transformer.get_params() if hasattr(transformer, "get_params") else {}
    inner = [part for part in settings.values() if hasattr(part, "transform")]
    inner = [part.estimator if isinstance(part, FrozenEstimator) else part for part in inner]
    return [transformer, *(part for part in inner if hasattr(part, "fit"))]


def _declares_it(step: Any) -> bool:
    if isinstance(step, SelectorMixin) and _library(type(step)) == "sklearn":
        return not isinstance(step, VarianceThreshold)
    try:
        return get_tags(step).target_tags.required
    except AttributeError:  # it has no tags
        return False


def _may_read_it(step: Any) -> bool:
    methods = [getattr(step, name) for name in _FITTING_METHODS if hasattr(step, name)]
    return any(_library(method) not in _TAGGED and _uses_target(method) for method in methods)


def _library(thing: Any) -> str:
    return (getattr(thing, "__module__", None) or "").partition(".")[0]


def _uses_target(method: Any) -> bool:
    """Whether a method's code mentions any argument after ``self`` and ``X``.

    Most hand-written steps take ``y=None`` only because a Pipeline passes it.
    """
    function = inspect.unwrap(getattr(method, "__func__", method))
    if not inspect.isfunction(function):
        return True
    code, parameters = function.__code__, list(inspect.signature(function).parameters.values())
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    names = {p.name for at, p in enumerate(parameters) if at >= 2 or p.kind in starred}
    read = set(code.co_cellvars)  # by a nested function
    for instruction in dis.get_instructions(code):
        if "LOAD_FAST" in instruction.opname:  # from Python 3.13, of one variable or of two
            value = instruction.argval
            read.update(value if isinstance(value, tuple) else [value])
    return bool(names & read) or not {"locals", "vars"}.isdisjoint(code.co_names)
