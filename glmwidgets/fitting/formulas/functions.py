"""The functions and constants that every formula has: formulaic's, and R's commonest."""

from collections.abc import Callable
from functools import partial, reduce
from operator import and_, or_
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform
from pandas.api import types
from scipy import special

from glmwidgets.data.table import Array
from glmwidgets.fitting.formulas import curves, factors, times
from glmwidgets.fitting.formulas.values import (
    Categories,
    as_among,
    cells,
    floats,
    holds_numbers,
    shaped_like,
    unwrapped,
)

_SEQ_ROUNDING = 1e-10  # R's, so that seq(0, 0.3, by=0.1) reaches its end

# Logic. As in R, a missing value leaves the answer missing only if the answer depends on it.


def _flags(value: Any) -> Any:
    column = cells(value)
    if types.is_bool_dtype(column.dtype) and not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.array(column, "boolean")
    numbers = floats(value)
    return pd.arrays.BooleanArray(numbers != 0, np.isnan(numbers))


def _flags_like(flags: Any, *arguments: Any) -> Any:
    return shaped_like(flags if flags.isna().any() else flags.to_numpy(bool), *arguments)


def _combined(operator: Callable[[Any, Any], Any], *values: Any) -> Any:
    flags = list(map(_flags, values))
    rows = max(map(len, flags))
    return _flags_like(reduce(operator, (f.repeat(rows // len(f)) for f in flags)), *values)


def negated(value: Any) -> Any:
    """``!x``."""
    return _flags_like(~_flags(value), value)


def is_in(x: Any, values: Any) -> Any:
    """``x %in% values``, which is false where ``x`` is missing."""
    _require_constants(values, "%in%")
    column = cells(x)
    if column.dtype.kind in "mM":
        return shaped_like(np.isin(floats(column), floats(values)), x)
    wanted = as_among(cells(values), column.dropna().unique())
    return shaped_like(column.isin(wanted).to_numpy(bool), x)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """``yes`` in the rows where ``test`` holds, and ``no`` in the others."""
    flags, choices = _flags(test), [cells(yes), cells(no)]
    choices = [times.as_days(each) if holds_numbers(each) else each for each in choices]
    is_number = [holds_numbers(each) or types.is_bool_dtype(each.dtype) for each in choices]
    kind = float if all(is_number) else object
    chosen = np.where(
        flags.to_numpy(bool, na_value=False), *(c.to_numpy(kind, na_value=np.nan) for c in choices)
    )
    result = np.where(flags.isna(), np.nan, chosen)
    if all(types.is_bool_dtype(each.dtype) for each in choices):
        return _flags_like(_flags(result), test, yes, no)
    return shaped_like(result, test, yes, no)


def comparable(value: Any, other: Any) -> Any:
    """A value that is to be compared with a constant. To R, the number 4 equals "4"."""
    if not isinstance(other, str):
        return unwrapped(value)
    column = cells(value)
    known = column.dtype.categories if hasattr(column.dtype, "categories") else column.dropna()
    first = next(iter(known), None)
    if holds_numbers(column) or types.is_number(first) or types.is_bool(first):
        return shaped_like(pd.array(factors.as_character(column), "string"), value)
    return unwrapped(value)


# Arithmetic


def as_number(value: Any) -> Any:
    """Flags as 0 and 1. A factor is refused: as a tuple, it would be repeated or joined."""
    if isinstance(value, Categories):
        raise ValueError("a factor takes no arithmetic; as.numeric() gives its levels' numbers")
    return value * 1.0 if types.is_bool_dtype(getattr(value, "dtype", None)) else value


def _of_numbers(function: Callable[..., Any], x: Any, *arguments: Any, **keywords: Any) -> Any:
    """NumPy would take the logarithm of a flag in half precision. Text is refused."""
    x = as_number(x)
    if isinstance(x, pd.Series) and not types.is_numeric_dtype(x.dtype):
        x = shaped_like(floats(x), x)
    return function(x, *arguments, **keywords)


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _round(x: Any, digits: int = 0) -> Any:
    return np.round(x, int(digits))


def _parallel(keeping_gaps: Any, skipping_gaps: Any, *values: Any, na_rm: bool = False) -> Any:
    """``pmin`` or ``pmax``."""
    return shaped_like(
        reduce(skipping_gaps if na_rm else keeping_gaps, map(floats, values)), *values
    )


def cbind(*columns: Any, **named: Any) -> pd.DataFrame:
    """Numeric columns side by side."""
    every = dict(enumerate(columns, start=1)) | named
    return pd.DataFrame({str(key): floats(column) for key, column in every.items()})


# Constants


def _require_constants(value: Any, function: str) -> None:
    if isinstance(value, pd.Series | Categories):
        raise ValueError(f"{function} takes fixed values, and not a column")


def c(*values: Any) -> Array:
    """Values, and lists of them, as one array."""
    for value in values:
        _require_constants(value, "c()")
    joined = [cell for value in values for cell in cells(value).tolist()]
    return np.array(joined, object if any(isinstance(cell, str) for cell in joined) else None)


def seq(
    from_: float,
    to: float,
    by: float | None = None,
    length_out: int | None = None,
    *,
    length: int | None = None,  # R lets an argument's name be cut short, and the books do
) -> Array:
    """Evenly spaced numbers, both ends included. ``1:3`` is ``seq(1, 3)``."""
    _require_constants(from_, "a sequence")
    _require_constants(to, "a sequence")
    if count := length_out or length:
        return np.linspace(from_, to, int(count))
    if by is None:
        by = 1 if to >= from_ else -1
    return from_ + by * np.arange(int((to - from_) / by + _SEQ_ROUNDING) + 1)


def _summary(name: str, statistic: Callable[..., Any]) -> Any:
    """A statistic of the training rows, which new rows do not change. Gaps are always left out."""

    @stateful_transform
    def remembered(
        x: Any, *arguments: Any, na_rm: bool = True, _state: Any = None, **keywords: Any
    ) -> Any:
        if arguments and name in ("min", "max") and all(map(types.is_scalar, (x, *arguments))):
            return statistic([x, *arguments])
        if arguments and name != "quantile":
            instead = f"; p{name}() compares row by row" if name in ("min", "max") else ""
            raise ValueError(f"{name}() takes one column{instead}")
        if not _state:
            numbers = floats(x)
            _state[name] = statistic(numbers[~np.isnan(numbers)], *arguments, **keywords)
        return _state[name]

    return remembered


def _quantile(x: Array, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> Any:
    return np.quantile(x, probs)


_SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": partial(np.std, ddof=1),
    "var": partial(np.var, ddof=1),
    "min": np.min,
    "max": np.max,
    "quantile": _quantile,
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("abs", "sign", "sqrt", "floor", "trunc")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "tanh")},
    "log": _log,
    "exp10": partial(np.power, 10.0),  # formulaic's is x to the 10th
    "ceiling": np.ceil,
    "round": _round,
    "lgamma": special.gammaln,
    "logit": special.logit,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
}
# Whose first argument is read as levels. A dot in one of R's names is an underscore here.
FACTOR_MAKERS: dict[str, Any] = {
    "C": factors.C,
    "factor": factors.factor,
    "as_factor": factors.factor,
    "droplevels": factors.factor,
    "ordered": factors.ordered,
    "as_ordered": factors.ordered,
    "relevel": factors.relevel,
}
# formulaic's, which know nothing of dates.
NEED_NUMBERS = {"center", "scale", "standardize", "cc", "cr", "cs"}
FUNCTIONS: dict[str, Any] = {
    **{name: value for name, value in TRANSFORMS.items() if name not in ("np", "contr")},
    **{name: partial(_of_numbers, function) for name, function in _ELEMENTWISE.items()},
    **{name: _summary(name, statistic) for name, statistic in _SUMMARIES.items()},
    **FACTOR_MAKERS,
    "cut": factors.cut,
    "interaction": factors.interaction,
    "as_numeric": factors.as_numeric,
    "unclass": factors.as_numeric,
    "as_integer": factors.as_integer,
    "as_character": factors.as_character,
    "paste": factors.paste,
    "paste0": partial(factors.paste, sep=""),
    "as_Date": times.as_date,
    "format": times.formatted,
    "months": times.months,
    "weekdays": times.weekdays,
    "as_logical": partial(_combined, and_),
    "is_na": lambda x: shaped_like(cells(x).isna().to_numpy(), x),
    "ifelse": ifelse,
    "pmin": partial(_parallel, np.minimum, np.fmin),
    "pmax": partial(_parallel, np.maximum, np.fmax),
    "bs": curves.bs,
    "ns": curves.ns,
    "poly": curves.poly,
    "polym": curves.poly,
    "cbind": cbind,
    "c": c,
    "seq": seq,
}
# What `translation` and `binding` make of operators.
OPERATORS: dict[str, Any] = {
    "all_of": partial(_combined, and_),
    "any_of": partial(_combined, or_),
    "negated": negated,
    "is_in": is_in,
    "modulo": partial(_of_numbers, np.mod),
    "quotient": partial(_of_numbers, np.floor_divide),
    "as_number": as_number,
    "as_days": times.as_days,
    "elapsed": times.elapsed,
    "comparable": comparable,
}
CONSTANTS: dict[str, Any] = {
    "TRUE": True,
    "FALSE": False,
    "T": True,
    "F": False,
    "NULL": None,
    "NA": np.nan,
    "Inf": np.inf,
    "pi": np.pi,
    "contr": TRANSFORMS["contr"],
    "np": np,
    "pd": pd,
}
