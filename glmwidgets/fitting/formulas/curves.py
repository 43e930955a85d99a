"""R's splines and polynomials, column for column. Each remembers the training rows in ``_state``."""

from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.transforms import stateful_transform
from scipy.interpolate import BSpline

from glmwidgets.data.table import Array
from glmwidgets.fitting.formulas.values import floats, unwrapped

_CUBIC = 3
_SHOVE = 1 / 8  # of the way to the next knot: where R moves a knot that falls on the boundary


@stateful_transform
def bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = _CUBIC,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
    _state: Any = None,
) -> Any:
    """formulaic's B-splines, with R's arguments too. Beyond the data, the outer pieces go on."""
    x, degree, intercept = floats(x), int(degree), bool(intercept or include_intercept)
    if not _state:
        lower_bound, upper_bound = _boundary(x, Boundary_knots, lower_bound, upper_bound)
        count = 0 if df is None else int(df) - degree - intercept
        knots = _inner_knots(x, knots, count, lower_bound, upper_bound)
    return transforms.basis_spline(
        x, None, knots, degree, intercept, lower_bound, upper_bound, extrapolation, _state=_state
    )


@stateful_transform
def ns(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
    _state: Any = None,
) -> pd.DataFrame:
    """Natural cubic splines, which are straight lines beyond the boundary."""
    x = floats(x)
    if not _state:
        low, high = _state["boundary"] = _boundary(x, Boundary_knots)
        count = 0 if df is None else int(df) - 1 - bool(intercept)
        inner = _inner_knots(x, knots, count, low, high)
        if not ((inner > low) & (inner < high)).all():
            raise ValueError(f"its knots must lie between {low:g} and {high:g}")
        _state["knots"] = np.pad(np.r_[low, inner, high], _CUBIC, "edge")
        # The natural splines are the mixes of B-splines that have no curvature at either end.
        kept = np.eye(len(inner) + _CUBIC + 1)[:, 0 if intercept else 1 :]
        curvature = BSpline(_state["knots"], kept, _CUBIC)([low, high], nu=2)
        _state["mixes"] = kept @ np.linalg.qr(curvature.T, "complete")[0][:, 2:]
    splines = BSpline(_state["knots"], _state["mixes"], _CUBIC)
    inside = np.clip(x, *_state["boundary"])
    values = splines(inside)
    beyond = x != inside
    values[beyond] += splines(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return pd.DataFrame(values, columns=range(1, values.shape[1] + 1))


def _boundary(
    x: Array, given: Any, low: float | None = None, high: float | None = None
) -> tuple[float, float]:
    if given is not None:
        low, high = np.sort(floats(given))
    finite = x[np.isfinite(x)]
    low = finite.min() if low is None else low
    high = finite.max() if high is None else high
    if not low < high:
        raise ValueError("a spline needs values that differ")
    return low, high


def _inner_knots(x: Array, given: Any, count: int, low: float, high: float) -> Array:
    """Those given, or else ``count`` quantiles."""
    if given is not None:
        return np.sort(floats(given))
    shares = np.linspace(0, 1, max(count, 0) + 2)[1:-1]
    knots = np.quantile(x[(x >= low) & (x <= high)], shares)
    for end in (low, high):
        others = knots[knots != end]
        if len(others):
            nearest = others[np.abs(others - end).argmin()]
            knots[knots == end] += _SHOVE * (nearest - end)
    return knots


@stateful_transform
def poly(*columns: Any, degree: int = 1, raw: bool = False, _state: Any = None) -> pd.DataFrame:
    """Orthogonal or ``raw`` powers. Of several columns, all their products up to that degree."""
    variables = [each for each in columns if np.ndim(unwrapped(each))]
    settings = [each for each in columns if not np.ndim(unwrapped(each))]
    if len(settings) > 2:
        raise ValueError("it takes columns and a degree, as in poly(x, 2)")
    degree = settings[0] if settings else degree
    raw = settings[1] if settings[1:] else raw
    if degree < 1 or degree % 1:
        raise ValueError("the degree must be a whole number, 1 or more")
    degree = int(degree)
    powers = [
        _powers(floats(each), degree, raw, _state.setdefault(at, {}))
        for at, each in enumerate(variables)
    ]
    products = {}
    for reverse in product(range(degree + 1), repeat=len(powers)):
        degrees = reverse[::-1]  # the first varies fastest
        if 1 <= sum(degrees) <= degree:
            name = ".".join(map(str, degrees))
            products[name] = prod(each[:, k] for each, k in zip(powers, degrees, strict=True))
    return pd.DataFrame(products)


def _powers(x: Array, degree: int, raw: bool, state: dict[str, Any]) -> Array:
    """Those from 0 to ``degree``."""
    if raw:
        return np.vander(x, degree + 1, increasing=True)
    if not state and (distinct := len(pd.unique(x))) <= degree:
        raise ValueError(f"the degree must be less than the number of different values, {distinct}")
    return np.c_[np.ones(len(x)), unwrapped(transforms.poly(x, degree, _state=state))]
