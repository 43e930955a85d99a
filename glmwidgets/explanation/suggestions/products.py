"""The simplest form of a pair: a line or levels times a line or levels.

A product of correlated columns looks much like a curve in each, and any product looks a little like
another link. So the likeliest products compete with those, before pairs are tested on their cells.
"""

from functools import partial
from itertools import islice

import numpy as np

from glmwidgets.data.distribution import distribution
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.explanation.suggestions.candidates import Candidate
from glmwidgets.explanation.suggestions.residuals import Residuals
from glmwidgets.explanation.suggestions.scope import Scope
from glmwidgets.explanation.suggestions.shapes import cell_basis, usual_range
from glmwidgets.fitting.bases import Basis, Curve, Encoded
from glmwidgets.fitting.design import Block
from glmwidgets.fitting.grids import grid_of

_MOST_PRODUCTS = 6
_MOST_LEVELS = 6  # of a category, the commonest
_MOST_MULTIPLIED = 300  # design columns
_LEAST_SQUARE = 4.0  # of a product's z at a quick look; a smaller one would fail its test


def likeliest_products(split: Split, scope: Scope, residuals: Residuals) -> list[Candidate]:
    """The few products that go most with the scores."""
    found = (_factor(split, name) for name in scope.pairable)
    factors = list(islice(filter(None, found), _MOST_MULTIPLIED))
    while sum(factor.width for factor in factors) > _MOST_MULTIPLIED:
        factors.pop()
    if len(factors) < 2:
        return []
    scores, variances = split.reduce(partial(_product_sums, factors, residuals))
    squares = (scores**2 / np.where(variances > 0, variances, np.inf)).max(axis=0)
    starts = np.cumsum([0, *(factor.width for factor in factors[:-1])])
    for axis in (0, 1):  # each pair's best level
        squares = np.maximum.reduceat(squares, starts, axis)
    squares = np.triu(squares, 1)

    products: list[Candidate] = []
    for at in np.argsort(-squares, axis=None)[: (squares > _LEAST_SQUARE).sum()]:
        first, second = (factors[position] for position in divmod(at, len(factors)))
        pair, sizes = (first.label, second.label), [first.width * second.width]
        if frozenset(pair) not in scope.paired:
            products.append(Candidate("product", pair, [Block((first, second))], sizes))
        if len(products) == _MOST_PRODUCTS:
            break
    return products


def _factor(split: Split, name: Name) -> Basis | None:
    """A line or a few flags, about their means; None for a column that has one value."""
    grid = grid_of(split, name)
    if grid.edges is not None:
        if len(grid.edges) == 0:
            return None
        low, high = usual_range(distribution(split, name))
        mean = split.spread(name).present.mean
        return Curve(name, (name,), [name], partial(_line, name, low, high, mean))
    if len(grid.levels) < 2:
        return None
    tally = split.tally(name)
    weights = dict(zip(tally.levels, tally.weights, strict=True))
    flagged = grid.levels[: min(len(grid.levels) - 1, _MOST_LEVELS)]
    shares = np.array([weights[level] for level in flagged]) / split.total_weight
    return cell_basis(grid, np.eye(grid.size, len(flagged)) - shares)


def _line(name: Name, low: float, high: float, mean: float, table: Table) -> Encoded:
    """A column about its mean, kept within its usual range, and zero where it is missing."""
    values = (table.numbers(name).clip(low, high) - mean) / (high - low or 1)
    return Encoded(np.where(np.isnan(values), 0, values)[:, None])


def _product_sums(
    factors: list[Basis], residuals: Residuals, rows: MemorySplit
) -> tuple[Array, Array]:
    """The score of each product of two design columns, and its variance, by linear predictor."""
    found, width = residuals(rows), sum(factor.width for factor in factors)
    scores, variances = np.zeros((2, len(found.scores), width, width))
    for at, piece in rows.table.pieces():
        values = np.vstack([factor.raw(piece).dense().T for factor in factors])
        squared = values**2
        scores += [(values * each[at]) @ values.T for each in found.scores]
        variances += [(squared * each[at]) @ squared.T for each in found.squares]
    return scores, variances
