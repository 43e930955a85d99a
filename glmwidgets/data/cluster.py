"""Running a function on each partition of a Dask DataFrame. Only this module imports Dask."""

import io
import pickle
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, TypeVar

import cloudpickle
import dask
import dask.dataframe
import distributed
import joblib
import pandas as pd

from glmwidgets.data.progress import progress
from glmwidgets.errors import DataError, UnsupportedModelError
from glmwidgets.versions import with_plain_text

T = TypeVar("T")
_FAN_IN = 4  # results are merged on the workers, a few at a time and always in the same order


class _Packer(cloudpickle.Pickler):
    """Leaves out the rows that a model refers to: each worker has its own."""

    def reducer_override(self, thing: Any) -> Any:
        if getattr(type(thing), "holds_rows", False):
            return type(None), ()
        return super().reducer_override(thing)


def _packed(function: Callable[..., Any]) -> Any:
    """A function as the workers get it."""
    if not _sends_away():
        return function
    try:
        _Packer(buffer := io.BytesIO()).dump(function)
    except (TypeError, NotImplementedError, pickle.PicklingError) as error:
        raise UnsupportedModelError(
            f"The model cannot be pickled, so it cannot be sent to the workers: {error} Without a "
            "distributed Client, Dask's local threads can use it as it is."
        ) from error
    return buffer.getvalue()


def _sends_away() -> bool:
    return dask.base.get_scheduler() not in (None, dask.threaded.get, dask.local.get_sync)


def _call(packed: Any, *arguments: Any) -> Any:
    return (packed if callable(packed) else pickle.loads(packed))(*arguments)


def _together(X: Any, *columns: Any) -> list[Any]:
    return [_as_pandas_reads(X), *columns]


def _as_pandas_reads(rows: Any) -> Any:
    """Dask marks a gap in text with pd.NA, which scikit-learn's imputers cannot take."""
    text = [name for name, dtype in rows.dtypes.items() if dtype == "string"]
    return with_plain_text(rows, text) if text else rows


def _done(result: Any) -> None:
    """A task that is cheap to keep, and tells that a partition's result is there."""


def _client() -> Any:
    with suppress(ValueError):
        return distributed.get_client() if _sends_away() else None


def search_backend() -> AbstractContextManager[Any]:
    """Where joblib runs a search: on the cluster, if there is one."""
    return nullcontext() if _client() is None else joblib.parallel_config("dask")


class Partitions:
    """A frame's partitions, each with the same rows of the target and weights, if there are any."""

    holds_rows = True

    def __init__(self, X: Any, y: Any, weights: Any) -> None:
        if not isinstance(X, dask.dataframe.DataFrame):
            raise DataError(f"X is a Dask {type(X).__name__}. Pass a Dask DataFrame.")
        for what, column in {"y": y, "sample_weight": weights}.items():
            lazy = isinstance(column, dask.dataframe.Series | dask.dataframe.DataFrame)
            if column is not None and not (lazy and column.npartitions == X.npartitions):
                raise DataError(
                    f"X is a Dask DataFrame, so {what} must be a Dask Series with the same "
                    "partitions. Take both from the same frame, and call persist() on that frame "
                    "and not on each of them."
                )
        joined = dask.dataframe.map_partitions(
            _together,
            X,
            y,
            weights,
            meta=(None, object),
            align_dataframes=False,
            enforce_metadata=False,
        )
        self._parts = joined.to_delayed()

    def __len__(self) -> int:
        return len(self._parts)

    def one(self, at: int, compute: Callable[[int, Any], T]) -> T:
        """``compute(at, [X, y, weights])``, which reads no other partition."""
        return dask.delayed(_call)(_packed(compute), at, self._parts[at]).compute()

    def reduce(self, compute: Callable[[int, Any], T], merge: Callable[[Sequence[T]], T]) -> T:
        """``compute`` on every partition, merged. Nothing is kept, so the data may be any size."""
        work, join = (
            dask.delayed(_packed(function), traverse=False) for function in (compute, merge)
        )
        level = leaves = [dask.delayed(_call)(work, *part) for part in enumerate(self._parts)]
        while len(level) > 1:
            groups = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_call)(join, group) for group in groups]
        with progress(len(leaves)) as advance:
            if (client := _client()) is None:
                keys = {leaf.key for leaf in leaves}
                after_task = None, None, None, lambda key, *_: key in keys and advance(), None
                with warnings.catch_warnings():  # libraries that set filters race in threads
                    return level[0].compute(callbacks=[after_task], optimize_graph=False)
            futures = client.compute([level[0], *map(dask.delayed(_done), leaves)])
            try:
                for _ in distributed.as_completed(futures[1:], with_results=True):
                    advance()
                return futures[0].result()
            finally:
                client.cancel(futures)  # after an error or an interrupt, the rest need not run


def row_by_row(method: Callable[[Any], Any], frame: Any) -> Any:
    """A lazy Dask Series or DataFrame of what ``method`` gives for each partition."""

    def labelled(rows: Any) -> Any:
        result = method(_as_pandas_reads(rows))
        return (pd.Series if result.ndim == 1 else pd.DataFrame)(result).set_axis(rows.index)

    heads = (
        frame.partitions[at].head(1, compute=False).compute() for at in range(frame.npartitions)
    )
    first = next((head for head in heads if len(head)), None)
    empty = labelled(frame.compute() if first is None else first)[:0]
    packed = _packed(lambda rows: labelled(rows) if len(rows) else empty)
    return frame.map_partitions(lambda rows: _call(packed, rows), meta=empty)
