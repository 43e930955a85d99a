"""The averages that the explorer shows. They must follow a hand, so a long table is sampled."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.explanation.averages.comparisons import compared_levels
from glmwidgets.explanation.averages.groups import Groups
from glmwidgets.explanation.averages.pairs import side
from glmwidgets.explanation.averages.predictions import averaging_weights, predictor
from glmwidgets.explanation.averages.scenarios import Set, edited
from glmwidgets.explanation.averages.tables import Everyone
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.workings import Workings

LINEAR_ROWS, TREE_ROWS = 50_000, 2_000
MOST_LEVELS = 24
SPREAD = (0.05, 0.95)  # the quantiles of the rows' own changes
_SINGLE_ROWS, _MOST_POINTS = 12, 50
# The contributions of as many rows are averaged as this time and this number of cells allow.
_TERMS_SECONDS, _TERMS_CELLS, _LEAST_TERMS_ROWS = 0.025, 2_000_000, 10


def everyone(model: Workings, use_test: bool) -> Everyone:
    """The rows that the screen averages over, which are in memory."""
    return Everyone.of(model, use_test, LINEAR_ROWS if model.info.is_linear else TREE_ROWS)


def _rows(model: Workings, use_test: bool) -> MemorySplit:
    return everyone(model, use_test).rows.sampled[0]


def effects(model: Workings, use_test: bool, names: tuple[Name, ...]) -> pd.DataFrame:
    """Some features' average effects."""
    return model.remember(
        ("average effects", use_test, names),
        lambda: everyone(model, use_test).effects(list(names), None, "difference"),
    )


def pairwise(model: Workings, use_test: bool, name: Name) -> pd.DataFrame:
    """A category's pairwise differences."""
    return model.remember(
        ("pairwise", use_test, name), lambda: everyone(model, use_test).pairwise(name, "difference")
    )


def curve_values(feature: Feature) -> list[Any]:
    """Where the average curve is computed: along the range, or at the commonest levels."""
    if feature.levels is not None:
        commonest = np.argsort(-feature.distribution[1], kind="stable")[:MOST_LEVELS]
        return [feature.levels[at] for at in np.sort(commonest)]
    if feature.adapter.is_linear and compared_levels(feature) is None:
        every = -(-len(feature.grid) // _MOST_POINTS)
        return feature.grid[:-1:every] + feature.grid[-1:]
    return side(feature)


def curve(model: Workings, use_test: bool, name: Name, by: Name | None) -> pd.DataFrame:
    """The average predictions at the `curve_values`."""
    values = curve_values(model.feature(name))
    return model.remember(
        ("average curve", use_test, name, by),
        lambda: everyone(model, use_test).predictions(name, values, by),
    )


def group_sizes(model: Workings, use_test: bool, by: Name) -> Array:
    """The number of rows in each of the `curve`'s groups."""

    def count() -> Array:
        rows = _rows(model, use_test)
        codes = Groups.of(model, by, rows).codes(rows.table)
        sizes = np.bincount(codes[averaging_weights(model.output, rows) > 0])
        return sizes[sizes > 0]

    return model.remember(("group sizes", use_test, by), count)


def single_curves(model: Workings, use_test: bool, name: Name) -> Array:
    """The predictions of a few seeded rows, by the `curve_values`."""

    def compute() -> Array:
        rows = predictor(model.output, _rows(model, use_test).sample(_SINGLE_ROWS).table)
        scenarios = [Set({name: value}) for value in curve_values(model.feature(name))]
        return np.array([each.values for each in rows.under(scenarios)]).T

    return model.remember(("single curves", use_test, name), compute)


class Change(NamedTuple):
    """What some edits do to all the rows."""

    edits: Edits  # without any to the exposure, which predictions are per unit of
    before: float
    after: float
    contrast: pd.DataFrame
    spread: Array  # the `SPREAD` of the rows' own changes
    terms: list[tuple[Name, ...]]
    contributions: Array  # each term's mean change; NaN if it has no finite estimate
    contribution_rows: int  # how many rows that mean is over


def change(model: Workings, use_test: bool, edits: Edits) -> Change:
    """From the rows as they are to the rows with these edits."""
    edits = {name: v for name, v in edits.items() if model.feature(name).role != "exposure"}
    rows = _rows(model, use_test)
    runner = model.remember(("runner", use_test), lambda: predictor(model.output, rows.table))
    before = model.remember(("as they are", use_test), lambda: next(runner.under([Set()])).values)
    after = next(runner.under([Set(edits)])).values if edits else before
    weights = averaging_weights(model.output, rows)
    spread = np.quantile(after - before, SPREAD, weights=weights, method="inverted_cdf")

    few = model.remember(("rows for terms", use_test), lambda: _rows_for_terms(model, rows))
    own = model.remember(("mean terms", use_test), lambda: _mean_terms(model, few, few.table))
    moved = np.zeros(len(own[0]))
    if edits:
        means, has_estimate = _mean_terms(model, few, edited(few.table, edits))
        moved = np.where((has_estimate & own[1]) | (means == own[0]), means - own[0], np.nan)
    return Change(
        edits,
        float(np.average(before, weights=weights)),
        float(np.average(after, weights=weights)),
        everyone(model, use_test).contrast({}, edits, None, "difference"),
        spread,
        model.centred_terms.terms,
        moved,
        len(few),
    )


def _rows_for_terms(model: Workings, rows: MemorySplit) -> MemorySplit:
    most = _TERMS_CELLS / max(len(model.centred_terms.terms), 1)
    if not model.info.is_linear:
        most = min(most, _TERMS_SECONDS / model.info.row_seconds)
    return rows.sample(max(int(most), _LEAST_TERMS_ROWS))


def _mean_terms(model: Workings, rows: MemorySplit, table: Table) -> tuple[Array, Array]:
    """Each term's mean contribution, and whether it has an estimate in every row."""
    terms, weights = model.centred_terms, averaging_weights(model.output, rows)
    has_estimate = np.asarray(terms.finite(table).all(axis=0))
    return weights @ terms.values(table) / (weights.sum() or 1), has_estimate
