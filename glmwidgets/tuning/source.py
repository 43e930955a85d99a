"""Values as Python expressions."""

import datetime
import inspect
import math
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.errors import UnavailableError, plain

_UFUNC_MODULES = ["numpy", "scipy.special"]  # a ufunc may not know which module it is from


class Source:
    """Writes expressions, and collects the imports that they need. Text is always quoted.

    No import takes the name of one of the ``variables``.
    """

    def __init__(self, variables: Iterable[str] = ()) -> None:
        self.imports: set[str] = set()
        self._named: dict[str, Any] = dict.fromkeys(variables)

    def of(self, value: Any) -> str:
        """An expression that makes ``value`` again."""
        if isinstance(value, np.datetime64 | datetime.datetime):
            value = pd.Timestamp(value)
        if isinstance(value, np.timedelta64 | datetime.timedelta):
            return self._call(pd.Timedelta, str(pd.Timedelta(value)))
        value = plain(value)
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or isinstance(value, str | int | float | range):
            return repr(value)
        if isinstance(value, Mapping):
            pairs = (f"{self.of(key)}: {self.of(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, tuple):
            items = ", ".join(map(self.of, value))
            return f"({items},)" if len(value) == 1 else f"({items})"
        if isinstance(value, set | frozenset):
            return f"set([{', '.join(sorted(map(self.of, value)))}])"
        if isinstance(value, list | np.ndarray | pd.Index | pd.Series):
            return f"[{', '.join(map(self.of, value))}]"
        if isinstance(value, type):
            return self._name(value)
        return self._object(value)

    def _object(self, value: Any) -> str:
        kind = type(value)
        if hasattr(value, "get_params"):
            return self._call(kind, **_changed_keywords(value))
        if kind.__module__.startswith("statsmodels.genmod.families"):
            return self._call(kind, **_statsmodels_keywords(value))
        if isinstance(value, partial):
            return self._call(partial, value.func, *value.args, **value.keywords)
        if isinstance(value, pd.Interval):
            return self._call(pd.Interval, value.left, value.right, value.closed)
        if isinstance(value, pd.Timestamp):
            return self._call(pd.Timestamp, value.isoformat())
        if kind is datetime.date:
            return self._call(kind, value.year, value.month, value.day)
        return self._name(value)

    def _call(self, function: Any, /, *arguments: Any, **keywords: Any) -> str:
        parts = [*map(self.of, arguments)]
        parts += [f"{name}={self.of(value)}" for name, value in keywords.items()]
        return f"{self._name(function)}({', '.join(parts)})"

    def _name(self, thing: Any) -> str:
        """The name of a class or function, imported from the shortest module that has it."""
        name, parts = getattr(thing, "__name__", ""), getattr(thing, "__module__", "").split(".")
        parents = [".".join(parts[: end + 1]) for end in range(len(parts))]
        for module in [*parents, *_UFUNC_MODULES]:
            if getattr(sys.modules.get(module), name, None) is not thing:
                continue
            if self._named.setdefault(name, thing) is not thing:  # as NumPy's exp and the user's
                self.imports.add(f"import {module}")
                return f"{module}.{name}"
            if module != "__main__":
                self.imports.add(f"from {module} import {name}")
            return name
        raise UnavailableError(
            f"{thing!r} cannot be written as code. Define a function with def at the top level, "
            "and give a seed as a number."
        )


def _changed_keywords(estimator: Any) -> dict[str, Any]:
    """An estimator's keywords, without those that have their default."""
    parameters = inspect.signature(type(estimator)).parameters
    changed = {}
    for name, value in estimator.get_params(deep=False).items():
        default = parameters[name].default if name in parameters else None
        both_zero = isinstance(value, float) and value == 0 and default == 0
        if repr(value) != repr(default) and not both_zero:
            changed[name] = value
    return changed


def _statsmodels_keywords(thing: Any) -> dict[str, Any]:
    """What we read of a statsmodels family or link."""
    parameters = inspect.signature(type(thing)).parameters
    names = ("link", "var_power", "alpha", "power")
    return {name: getattr(thing, name) for name in names if name in parameters}
