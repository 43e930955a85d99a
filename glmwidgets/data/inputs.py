"""From whatever the user passes as X to a Table."""

import inspect
from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, TypeVar

import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from glmwidgets.data.table import HEADER_HINT, Name, SparseTable, Table
from glmwidgets.errors import DataError, NoRowsError, listing, needs_memory
from glmwidgets.versions import unshared

T = TypeVar("T")


def is_dask(data: Any) -> bool:
    """Whether this is a Dask collection, which can be told without importing Dask."""
    return hasattr(type(data), "__dask_graph__")


def by_partition(method: Callable[..., T]) -> Callable[..., T]:
    """Let a method that works row by row take a Dask DataFrame, and give a lazy result for it."""

    @wraps(method)
    def either(self: Any, *arguments: Any, **keywords: Any) -> T:
        given = (
            inspect.signature(method).bind(self, *arguments, **keywords).args
            if keywords
            else (self, *arguments)
        )
        if len(given) < 2 or not is_dask(given[1]):
            return method(self, *arguments, **keywords)
        from glmwidgets.data.cluster import row_by_row

        rest, name = given[2:], method.__name__
        frozen = copy(self)  # the result may be computed after the model is fitted again
        return row_by_row(lambda rows: getattr(frozen, name)(rows, *rest), given[1])

    return either


def as_table(data: Any) -> Table:
    """Wrap a pandas or Polars frame, an array or a sparse matrix."""
    if isinstance(data, Table):
        return data
    if is_dask(data):
        raise needs_memory(
            "A formula, an Experiment or score()",
            "Use the estimators' fit, and explain(...).accuracy().",
        )
    if sparse.issparse(data):
        matrix = sparse.csr_array(check_array(data, accept_sparse="csr", dtype=float, copy=True))
        return SparseTable(matrix, _numbered(matrix.shape[1]), named=False)
    data = data.to_pandas() if hasattr(data, "to_pandas") else data
    if isinstance(data, pd.Series):
        raise DataError(
            "X is a Series. Pass a table: X.to_frame(), or frame.iloc[[row]] for a row."
        )
    if not isinstance(data, pd.DataFrame):
        dtype = object if isinstance(data, list) else None  # a list of mixed rows is not all text
        array = check_array(data, dtype=dtype, ensure_all_finite=False)
        frame = pd.DataFrame(array, columns=_numbered(array.shape[1]))
        return Table(frame.infer_objects(), named=False)
    if len(data) == 0:
        raise NoRowsError("The data has no rows. Check the filter or the file that it came from.")
    _check_reading(data)
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(f"Duplicate column names: {listing(repeated)}. Rename or drop the copies.")
    return Table(unshared(data))


def _check_reading(frame: pd.DataFrame) -> None:
    """Refuse what pd.read_csv makes of a file with another separator, or with a title."""
    name = str(frame.columns[-1]) if frame.shape[1] else ""
    for separator in ";\t|,":
        if (
            frame.shape[1] == 1
            and separator in name
            and separator in f"{frame.index[0]}{frame.iat[0, 0]}"
        ):
            raise DataError(
                f"The table has one column, {name[:60]!r}, so its file was read with the wrong "
                f"separator. Pass sep={separator!r} to pd.read_csv, and decimal=',' if it needs that."
            )
    if (
        name.startswith("Unnamed: ")
        and frame.shape[1] > 1
        and frame.iloc[:9, -1].map(type).eq(str).any()
    ):
        if frame.columns[1:].astype(str).str.startswith("Unnamed: ").mean() > 0.5:
            raise DataError(f"Most columns have no name, as with {name!r}. {HEADER_HINT}")


def _numbered(count: int) -> list[Name]:
    return [f"x{at}" for at in range(count)]
