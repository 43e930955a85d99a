"""One row with two features swept: the grid of an interaction."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import Decomposition
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Table
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.explanation.averages.comparisons import compared_levels, level_name
from glmwidgets.explanation.averages.tables import label_column
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output

_MOST_NUMBERS = 25  # along one side
_MOST_CELLS = 250_000


def side(feature: Feature) -> list[Any]:
    """The levels, or evenly spaced round values from one end of the range to the other."""
    levels, grid = compared_levels(feature), feature.grid
    if levels is not None:
        return levels
    if len(grid) <= _MOST_NUMBERS:
        return grid
    every = -(-len(grid) // (_MOST_NUMBERS - 1))
    return [grid[0], *grid[every : len(grid) - 1 - every // 2 : every], grid[-1]]


def places(feature: Feature, table: Table) -> Array:
    """The nearest of a feature's `side` to each row's value; -1 if there is none."""
    values = side(feature)
    if feature.part is not None:
        codes, names = feature.part.codes(table)
        place = {level_name(feature, value): at for at, value in enumerate(values)}
        return np.array([*(place.get(name, -1) for name in names), -1])[codes]
    if feature.levels is None:
        numbers, edges = table.numbers(feature.name), np.add(values[1:], values[:-1]) / 2
        return np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers))
    codes, levels = table.codes(feature.name)
    place = {level: at for at, level in enumerate(values)}
    return np.array([place.get(feature.as_model_reads(v), -1) for v in [*levels, None]])[codes]


def _tallies(first: Feature, second: Feature, rows: Split) -> Array:
    """The rows nearest to each cell, and then their weight."""
    shape = len(side(first)), len(side(second))  # which a cluster's workers then have, too

    def of(part: MemorySplit) -> Array:
        across, up = places(first, part.table), places(second, part.table)
        known = (across >= 0) & (up >= 0)
        cells = (across * shape[1] + up)[known]
        weights = [None, part.row_weights[known]]
        return np.array([np.bincount(cells, each, shape[0] * shape[1]) for each in weights])

    key = _tallies, first.name, second.name, tuple(side(first)), tuple(side(second))
    return rows.remember(key, lambda: rows.reduce(of)).reshape(2, *shape)


def interaction(
    output: Output, terms: Decomposition, row: Table, rows: Split, first: Feature, second: Feature
) -> pd.DataFrame:
    """See `Explanation.interaction`."""
    if first.name == second.name:
        raise SettingError(f"An interaction is of two features; got {first.name!r} twice.")
    shape = len(side(first)), len(side(second))
    if shape[0] * shape[1] > _MOST_CELLS:
        raise UnavailableError(
            f"{first.name!r} and {second.name!r} make {shape[0] * shape[1]:,} cells, and the limit "
            f"is {_MOST_CELLS:,}. Merge some levels, or compare a few with contrast."
        )
    across, up = map(list, zip(*product(side(first), side(second)), strict=True))
    grid = row.take([0] * len(across), {first.name: across, second.name: up})
    scores = output.scores(grid)
    if output.adapter.is_linear:
        own = [set(term) == {first.name, second.name} for term in terms.terms]
        effect = terms.values(grid)[:, own].sum(axis=1)
        effect[~terms.finite(grid)[:, own].all(axis=1)] = np.nan
        effect[output.doubts(grid, scores).aliased & any(own)] = np.nan
    else:
        weights = _tallies(first, second, first.train)[1]
        effect = _double_centred(output.link(scores).reshape(shape), weights).ravel()
    return pd.DataFrame(
        {
            "first": label_column(across),
            "second": label_column(up),
            "effect": effect,
            "prediction": output.mean(scores),
            "rows": _tallies(first, second, rows)[0].ravel().astype(int),
        }
    )


def _double_centred(links: Array, weights: Array) -> Array:
    """What is left once each feature's own part is taken out, as centring does for a product."""
    weights = weights if weights.any() else np.ones_like(weights)
    links = links - np.average(links, 0, weights.sum(axis=1))
    return links - np.average(links, 1, weights.sum(axis=0))[:, None]
