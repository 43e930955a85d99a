"""The user's X, y and weights as rows, in memory or in partitions."""

from typing import Any

from glmwidgets.data.inputs import is_dask
from glmwidgets.data.split import Split, lined_up
from glmwidgets.errors import DataError


def as_split(X: Any, y: Any = None, weights: Any = None) -> Split:
    """The user's features, target and weights as checked rows. Weights may be a column's name."""
    split: Split
    if is_dask(X):
        from glmwidgets.data.partitioned import PartitionedSplit  # which imports Dask

        split = PartitionedSplit.of(X, y, weights)
    else:
        split = lined_up(X, y, weights)
    if not split.total_weight:
        raise DataError("All weights are zero. At least one row needs a non-zero weight.")
    return split
