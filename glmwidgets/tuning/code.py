"""The program that fits a draft again."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from glmwidgets.data.split import Split
from glmwidgets.data.table import Name, SparseTable
from glmwidgets.tuning.draft import Terms
from glmwidgets.tuning.source import Source

_LISTED_COLUMNS = 12  # with more, the code names the columns that are left out
_FETCHERS: WeakKeyDictionary[Split, str] = WeakKeyDictionary()


def fetch_with(train: Split, expression: str) -> None:
    """Have code get these rows from an expression that has ``X``, ``y`` and ``sample_weight``."""
    _FETCHERS[train] = expression


def program(
    model: Any, train: Split, by_position: bool, searched: bool, suggested: Terms = ()
) -> str:
    """Source that fits ``model`` on ``train``, of which it may use only some columns.

    ``by_position`` says that the user's columns may lack the names that they have here.
    """
    fetcher = _FETCHERS.get(train)
    source = Source([] if fetcher is None else [fetcher.partition(".")[0]])
    prefix = "" if fetcher is None else "training_rows."
    table = f"{prefix}X"
    has_all_columns = model.columns_ == train.names
    if by_position and (train.preview.table.named or not has_all_columns):
        source.imports.add("import pandas as pd")
        count = len(train.names)
        table = f"pd.DataFrame({table}).set_axis([f'x{{at}}' for at in range({count})], axis=1)"

    arguments = [table, f"{prefix}y"]
    given = "X and y are the training rows and their target"
    if not has_all_columns:
        arguments[0] = _selected(table, model.columns_, train.names, source)
    if train.has_weights:
        column = _weights_column(train, model.features_)
        if fetcher is not None:
            arguments.append(f"sample_weight={prefix}sample_weight")
        elif column is not None:
            arguments.append(f"sample_weight={table}[{source.of(column)}]")
        else:
            arguments.append("sample_weight=weights")
            given = "X, y and weights are the training rows, their target and their weights"

    lines = [
        f"# {given}." if fetcher is None else f"training_rows = {fetcher}",
        f"model = {source.of(model)}",
        f"model.fit({', '.join(arguments)})",
    ]
    if searched:
        lines.append("model.fit_ = model.fit_.after_search()  # which withholds the p-values")
    if suggested:
        lines.append("# The target chose these terms, so they get no p-values.")
        lines.append(f"model.fit_ = model.fit_.after_choosing({source.of(list(suggested))})")
    return "\n".join([*sorted(source.imports), "", *lines])


def _selected(table: str, wanted: list[Name], names: list[Name], source: Source) -> str:
    """Some columns of a frame, in a way that pandas, Polars and Dask all read."""
    kept = set(wanted)
    in_order = wanted == [name for name in names if name in kept]
    if len(wanted) <= _LISTED_COLUMNS or not in_order:
        return f"{table}[{source.of(wanted)}]"
    others = source.of([name for name in names if name not in kept])
    return f"{table}[[name for name in {table}.columns if name not in {others}]]"


def _weights_column(train: Split, features: list[Name]) -> Name | None:
    """The column that holds the weights, if one does."""
    table, weights, used = train.preview.table, train.preview.weights, set(features)
    if isinstance(table, SparseTable) or weights is None:
        return None
    for name in table.names:
        if name not in used and table.dtypes[name].kind in "fiu":
            values = table.series(name).to_numpy(float, na_value=np.nan)
            if np.array_equal(values, weights):
                return name
    return None
