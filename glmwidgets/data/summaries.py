"""Summaries of some rows that can be merged into the summary of them all."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glmwidgets.data.table import Array

Merge: TypeAlias = Callable[[Sequence[Any]], Any]


def added(values: Sequence[Any]) -> Any:
    """The sum of numbers or arrays, or of each entry of tuples of them."""
    if isinstance(values[0], tuple):
        return tuple(map(added, zip(*values, strict=True)))
    return sum(values[1:], values[0])


class Moments(NamedTuple):
    """The total weight of some rows, and the weighted mean and variance of one or more columns."""

    weight: float
    mean: Any
    variance: Any

    @classmethod
    def merged(cls, parts: Sequence["Moments"]) -> "Moments":
        """By the law of total variance."""
        if len(parts := [part for part in parts if part.weight > 0] or parts[:1]) == 1:
            return parts[0]
        weights, means, variances = map(np.array, zip(*parts, strict=True))
        shares = weights / weights.sum()
        mean = shares @ means
        return cls(weights.sum(), mean, shares @ (variances + (means - mean) ** 2))


class Spread(NamedTuple):
    """A numeric column: the moments of the values that it has, and how many rows have none."""

    present: Moments
    gaps: int

    @classmethod
    def merged(cls, parts: Sequence["Spread"]) -> "Spread":
        """Of all the parts' rows."""
        return cls(Moments.merged([part.present for part in parts]), sum(p.gaps for p in parts))


class Tally(NamedTuple):
    """A column's levels, with None first for missing, and the rows and weight that each has."""

    levels: list[Any]
    rows: Array
    weights: Array

    @classmethod
    def merged(cls, parts: Sequence["Tally"]) -> "Tally":
        """Of all the parts' rows, with the levels in order of appearance."""
        levels = list(dict.fromkeys(level for part in parts for level in part.levels))
        place = {level: at for at, level in enumerate(levels)}
        codes = [place[level] for part in parts for level in part.levels]
        rows = np.bincount(codes, np.concatenate([part.rows for part in parts])).astype(int)
        return cls(levels, rows, np.bincount(codes, np.concatenate([p.weights for p in parts])))
