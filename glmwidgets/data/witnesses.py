"""A few rows that show everything that a table's columns can do."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from glmwidgets.data.table import Array, Name, Table

_MAX_LEVELS = 1000


def first_rows(codes: Array, count: int) -> Array:
    """The first row with each code that occurs, of ``count`` possible."""
    head = np.unique(codes[:4000], return_index=True)[1]
    if len(codes) <= 4000 or len(head) >= count + (codes.min() < 0):
        return head
    first = np.full(count + 1, -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[first >= 0]


def witness_rows(
    table: Table, categorical: Iterable[Name], numeric: Iterable[Name] = (), random: int = 100
) -> Array:
    """Random rows, with every level of some columns, and the extremes and a gap of others."""
    found: list[Any] = [np.random.default_rng(0).choice(len(table), min(len(table), random), False)]
    for name in categorical:
        codes, levels = table.codes(name)
        found.append(first_rows(codes, len(levels))[:_MAX_LEVELS])
    for name in numeric:
        values = table.numbers(name)
        found.append([values.argmin(), values.argmax()])  # a gap wins both
        if table.has_gaps(name) and not np.isnan(values).all():
            found.append([np.nanargmin(values), np.nanargmax(values)])
    return np.unique(np.concatenate(found))
