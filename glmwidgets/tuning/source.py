"""The Python source that rebuilds an estimator."""

import inspect
import sys
from typing import Any

import numpy as np

from glmwidgets.errors import UnavailableError, plain


def source(value: Any, imports: set[str]) -> str:
    """An expression for ``value``; what it needs is added to ``imports``. Text is always quoted."""
    value = plain(value)
    if value is None or isinstance(value, str | int | float):
        return (
            f"float('{value}')"
            if isinstance(value, float) and not np.isfinite(value)
            else repr(value)
        )
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{source(k, imports)}: {source(v, imports)}" for k, v in value.items())
            + "}"
        )
    if isinstance(value, list | tuple | np.ndarray):
        items = ", ".join(source(item, imports) for item in value)
        return f"({items}{',' * (len(value) == 1)})" if isinstance(value, tuple) else f"[{items}]"
    if not hasattr(value, "get_params"):
        return _imported(value, imports)
    defaults = {name: p.default for name, p in inspect.signature(type(value)).parameters.items()}
    settings = [
        f"{name}={source(setting, imports)}"
        for name, setting in value.get_params(deep=False).items()
        if repr(setting) != repr(defaults.get(name))
        and not (isinstance(setting, float) and setting == defaults.get(name) == 0)
    ]
    return f"{_imported(type(value), imports)}({', '.join(settings)})"


def _imported(thing: Any, imports: set[str]) -> str:
    """The name of a class or function, imported from the shortest module that has it."""
    name, parts = getattr(thing, "__name__", ""), getattr(thing, "__module__", "").split(".")
    for module in (".".join(parts[: end + 1]) for end in range(len(parts))):
        if getattr(sys.modules.get(module), name, None) is thing:
            imports.update([f"from {module} import {name}"] * (module != "__main__"))
            return name
    raise UnavailableError(f"{thing!r} cannot be written as code. Give it a name at the top level.")
