"""What an expression can come to: categories or quantities."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from pandas.api import types

from glmwidgets.data.dates import Day, as_day
from glmwidgets.data.table import Array, Table
from glmwidgets.errors import plain


class Categories(NamedTuple):
    """Each row's label, with any contrasts and order of levels that the formula gives."""

    labels: Any
    contrasts: Any = None
    levels: list[Any] | None = None
    ordered: bool = False  # as by R's ordered()


class Quantities(NamedTuple):
    """Columns of numbers, and what tells them apart if there are several."""

    matrix: Array
    keys: list[Any] | None = None


def typed(value: Any, rows: int) -> Categories | Quantities:
    """As in R, text and the results of comparisons are categories."""
    if isinstance(value, Categories):
        return value._replace(labels=_labels(unwrapped(value), rows))
    keys = None
    if isinstance(value, FactorValues):
        metadata = value.__formulaic_metadata__
        if metadata.kind.value == "categorical":
            return Categories(_labels(unwrapped(value), rows))
        keys, value = metadata.column_names, unwrapped(value)
    if isinstance(value, dict):  # a spline
        value = pd.DataFrame({key: np.asarray(column) for key, column in value.items()})
    if np.ndim(value) == 2 and len(value) == rows:
        frame = pd.DataFrame(value)
        return Quantities(frame.to_numpy(float, na_value=np.nan), list(keys or frame.columns))
    column = _column(value, rows)
    if holds_numbers(column):
        return Quantities(floats(column)[:, None])
    return Categories(_labels(column, rows))


def unwrapped(value: Any) -> Any:
    """The cells alone."""
    value = value.labels if isinstance(value, Categories) else value
    return value.__wrapped__ if isinstance(value, FactorValues) else value


def _column(value: Any, rows: int) -> pd.Series:
    if np.shape(value) != (rows,):
        raise ValueError("it does not give one value for each row")
    return pd.Series(value, copy=False).infer_objects()


def _labels(value: Any, rows: int) -> pd.Series:
    column = _column(value, rows)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(list(map(as_label, column.dtype.categories)))
    if column.dtype == float and (column.dropna() % 1 == 0).all():
        return column.astype("Int64")  # whole numbers were widened on the way in
    if holds_times(column):  # text such as 2024-01, which is not to be read as days again
        return column.astype("category")
    return column


# For the functions that a formula calls


def cells(value: Any) -> pd.Series:
    """A function's argument as a Series, even if it is a single value."""
    value = unwrapped(value)
    column = pd.Series([value] if types.is_scalar(value) else value, copy=False)
    if column.dtype == object and column.isna().all():  # a gap in text is not a number
        return column
    return column.infer_objects()


def holds_numbers(column: pd.Series) -> bool:
    """Whether a Series holds quantities, as dates do. Flags, text and categories do not."""
    return types.infer_dtype(column) != "string" and _as_table(column).is_numeric("values")


def holds_times(column: pd.Series) -> bool:
    """Whether a Series holds durations or dates, even as ISO text."""
    return column.dtype.kind not in "biuf" and _as_table(column).is_time("values")


def _as_table(column: pd.Series) -> Table:
    return Table(column.to_frame("values"))


def floats(value: Any) -> Array:
    """Numbers, flags or days as float64, with NaN for missing. Text is refused, even digits."""
    column = cells(value)
    if not isinstance(value, Categories) and holds_times(column):
        return _as_table(column).numbers("values")
    is_flags = types.infer_dtype(column) == "boolean"
    if isinstance(value, Categories) or not (holds_numbers(column) or is_flags):
        if column.notna().any():
            raise ValueError(f"it needs numbers, and got {plain(column.dropna().iloc[0])!r}")
    return column.to_numpy(float, na_value=np.nan)


def shaped_like(result: Any, *arguments: Any) -> Any:
    """A function's result as its arguments were: on a Series' index, an array, or one value."""
    arguments = tuple(map(unwrapped, arguments))
    if isinstance(result, np.ndarray) and result.dtype == float and np.isnan(result).any():
        result = pd.array(result, "Float64")  # since NaN > 3 is False, where NA > 3 is NA
    for argument in arguments:
        if isinstance(argument, pd.Series):
            return pd.Series(result, argument.index)
    return result[0] if all(map(types.is_scalar, arguments)) else result


def as_label(level: Any) -> Any:
    """A level as it is shown: an interval of ``pd.cut`` as text."""
    return str(level) if isinstance(level, pd.Interval) else level


def as_text(level: Any) -> str:
    """A level as R writes it: 2 and not 2.0, 0.3 and not 0.30000000000000004, TRUE and not True."""
    if isinstance(level, Day | pd.Timestamp):
        return str(as_day(level))
    level = plain(level)
    if isinstance(level, bool):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def as_among(levels: Iterable[Any], values: Iterable[Any]) -> list[Any]:
    """Levels as some ``values`` have them. To R, the level "2" and the number 2 are one."""
    own = {as_text(value): value for value in values}
    return [own.get(as_text(level), as_label(level)) for level in levels]
