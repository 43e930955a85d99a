"""Where to cut a numeric column into bins, and what to call them."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np

from glmwidgets.data.dates import Day
from glmwidgets.data.table import Array
from glmwidgets.versions import fit_bins


def inner_edges(discretizer: Any, values: Array, weights: Array) -> Array:
    """The edges between the bins of a KBinsDiscretizer, none of which is left empty."""
    if len(values) < 2:
        return np.empty(0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of merged bins
        fit_bins(discretizer, values[:, None], weights if np.ptp(weights) > 0 else None)
    edges = discretizer.bin_edges_[0][1:-1]
    counts = np.bincount(np.searchsorted(edges, values, side="right"))
    edges = edges[np.flatnonzero(counts)[1:] - 1]  # an empty bin joins the one below
    wanted = int(np.ravel(discretizer.n_bins)[0])
    if discretizer.strategy == "quantile" and len(edges) + 1 < wanted:
        return _edges_around_ties(values, weights, wanted)
    return edges


def _edges_around_ties(values: Array, weights: Array, wanted: int) -> Array:
    """Quantile edges where one value, such as 0, has several bins' worth of rows.

    Such a value counts for one bin, and the other rows share the remaining bins.
    """
    distinct, positions = np.unique(values, return_inverse=True)
    counts = np.bincount(positions, weights)
    if len(distinct) <= wanted:
        return distinct[1:]
    largest = np.sort(counts)[::-1]
    for heavy in range(wanted):
        per_bin = largest[heavy:].sum() / (wanted - heavy)
        if largest[heavy] <= per_bin:
            break
    below = np.cumsum(np.minimum(counts, per_bin))[:-1]  # each possible edge
    nearest = [np.abs(below - per_bin * bins).argmin() for bins in range(1, wanted)]
    return distinct[1:][np.unique(nearest)]


def bin_names(edges: Array) -> list[str]:
    """Each bin's range, with as few digits as tell the edges apart."""
    if len(edges) == 0:
        return ["all"]
    return _ranges(told_apart(edges))


def told_apart(numbers: Array) -> list[str]:
    """Some different numbers, with as few digits as keep them different."""
    digits = next(d for d in range(4, 18) if len({f"{n:.{d}g}" for n in numbers}) == len(numbers))
    return [f"{number:.{digits}g}" for number in numbers]


def exact_bin_names(edges: Array) -> list[str]:
    """Each bin's range, with every digit of edges that someone chose."""
    if len(edges) == 0:
        return ["all"]
    marks = [f"{edge:.15g}" for edge in edges]  # so that 0.1 + 0.2 is 0.3
    return _ranges(marks if len(set(marks)) == len(marks) else list(map(repr, edges.tolist())))


def date_bin_names(edges: Array) -> list[str]:
    """Each bin's range, for edges that are days."""
    return _ranges([str(Day(edge)) for edge in edges]) if len(edges) else ["all"]


def _ranges(marks: list[str]) -> list[str]:
    between = [f"{low} to < {high}" for low, high in pairwise(marks)]
    return [f"< {marks[0]}", *between, f"≥ {marks[-1]}"]
