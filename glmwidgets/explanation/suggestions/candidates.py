"""The terms that compete to explain the residuals: curves, left-out columns, products, a link."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.distribution import distribution
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.explanation.suggestions.residuals import Residuals
from glmwidgets.explanation.suggestions.scope import Scope
from glmwidgets.explanation.suggestions.shapes import (
    coarse_shapes,
    fine_shapes,
    sizes_of,
    usual_range,
)
from glmwidgets.fitting.bases import Curve, Encoded, Numbers
from glmwidgets.fitting.design import Block

Kind = Literal["curve", "banded", "left out", "product", "link"]

MOST_COLUMNS = 40  # that are tested together; from more, a quick look at each picks these
_MOST_PRODUCTS, _MOST_MULTIPLIED = 6, 300
_LEAST_PRODUCT_SQUARE = 9.0  # of a product's z at a quick look; a smaller one would fail its test
_MOST_OWN_COLUMNS = 400


@dataclass(frozen=True, eq=False)
class Candidate:
    """Some design columns that the model lacks, the smoothest first."""

    kind: Kind
    columns: tuple[Name, ...]
    blocks: list[Block]
    sizes: list[int]  # the numbers of design columns that are tested


def own_blocks(model: DesignAdapter, split: Split, tested: Sequence[Name]) -> list[Block]:
    """The model's blocks that the tests allow for: all, or in a large model the narrow ones.

    Passing over a block only makes the tests more cautious, since the fit has used up its scores.
    """
    blocks, room = [], min(_MOST_OWN_COLUMNS, len(split) // 2)
    for block in sorted(model.design.blocks, key=lambda block: block.free.size):
        if block.free.size <= room:
            blocks.append(Block(block.factors, block.full))
            room -= block.free.size
        elif block.is_lines:
            if names := [name for name in tested if name in block.factors[0].columns]:
                blocks.append(Block((Numbers.filled(split, names),)))
    return blocks


def single_columns(split: Split, scope: Scope, residuals: Residuals) -> list[Candidate]:
    """A candidate for each column in the scope or, if they are very many, for the likeliest."""
    kinds: dict[Name, Kind] = dict.fromkeys(scope.curves, "curve")
    kinds |= dict.fromkeys(scope.banded, "banded")
    kinds |= dict.fromkeys(scope.left_out, "left out")
    names = list(kinds)
    if len(names) > MOST_COLUMNS:
        names = by_promise(split, names, residuals)[:MOST_COLUMNS]
    found = (_single_column(split, name, kinds[name]) for name in names)
    return [candidate for candidate in found if candidate.sizes]


def _single_column(split: Split, name: Name, kind: Kind) -> Candidate:
    shapes = fine_shapes(split, name)
    blocks, tiers = [Block((shapes.basis,))], shapes.tiers
    if shapes.grid.edges is not None and len(tiers):
        tiers = np.maximum(tiers, 1)  # the trend in ranks is a bend in the values
        if kind == "left out":
            blocks.insert(0, Block((Numbers.filled(split, [name]),)))
            tiers = np.r_[0, tiers]
    return Candidate(kind, (name,), blocks, sizes_of(tiers))


def by_promise(split: Split, names: list[Name], residuals: Residuals) -> list[Name]:
    """Columns in order of how far the scores differ between their cells, beyond chance."""
    grids = [coarse_shapes(split, name).grid for name in names]

    def of(rows: MemorySplit) -> tuple[Array, ...]:
        found = residuals(rows)
        summed = [*found.scores, *found.squares]
        return tuple(
            np.array([np.bincount(g.cells(rows), x, g.size) for x in summed]) for g in grids
        )

    promise = {}
    for name, sums in zip(names, split.reduce(of), strict=True):
        scores, squares = sums.reshape(2, -1)
        chi_squares = scores[squares > 0] ** 2 / squares[squares > 0]
        promise[name] = (chi_squares - 1).sum() / np.sqrt(len(chi_squares) or 1)
    return sorted(names, key=lambda name: -promise[name])


def products(split: Split, scope: Scope, residuals: Residuals) -> list[Candidate]:
    """The few products of two numbers that go most with the scores.

    A product of correlated columns looks much like a curve in each, so it must compete with those.
    """
    table = split.preview.table
    numbers = [name for name in scope.pairable if table.is_numeric(name)][:_MOST_MULTIPLIED]
    lines = {n: _line(split, n) for n in numbers if len(distribution(split, n).values) > 1}
    if len(lines) < 2:
        return []

    def of(rows: MemorySplit) -> tuple[Array, Array]:
        found = residuals(rows)
        scores, variances = np.zeros((2, len(found.scores), len(lines), len(lines)))
        for at, piece in rows.table.pieces():
            values = np.array([line(piece) for line in lines.values()])
            squared = values**2
            scores += [(values * each[at]) @ values.T for each in found.scores]
            variances += [(squared * each[at]) @ squared.T for each in found.squares]
        return scores, variances

    scores, variances = split.reduce(of)
    squares = np.triu((scores**2 / np.where(variances > 0, variances, np.inf)).max(axis=0), 1)
    names, found = list(lines), []
    for at in np.argsort(-squares, axis=None)[: (squares > _LEAST_PRODUCT_SQUARE).sum()]:
        pair = tuple(names[position] for position in divmod(at, len(names)))
        if frozenset(pair) not in scope.paired and len(found) < _MOST_PRODUCTS:
            product = partial(_product, [lines[name] for name in pair])
            found.append(Candidate("product", pair, [_one_column(pair, product)], [1]))
    return found


def _line(split: Split, name: Name) -> Callable[[Table], Array]:
    """A column about its mean, kept within its usual range, and zero where it is missing."""
    low, high = usual_range(distribution(split, name))
    mean = split.spread(name).present.mean
    return lambda table: (
        np.nan_to_num(table.numbers(name).clip(low, high) - mean, copy=False) / (high - low or 1)
    )


def _product(lines: list[Callable[[Table], Array]], table: Table) -> Array:
    return lines[0](table) * lines[1](table)


def log_link(model: DesignAdapter, mean: float) -> Candidate:
    """Pregibon's test of the link. If the log link is right, this column's coefficient is about 1."""

    def bend(table: Table) -> Array:
        return (model.scores(table)[:, 0] - mean) ** 2 / (2 * mean)

    return Candidate("link", (), [_one_column(tuple(model.features), bend)], [1])


def _one_column(names: tuple[Name, ...], values: Callable[[Table], Array]) -> Block:
    return Block((Curve(names, names, [names], lambda table: Encoded(values(table)[:, None])),))
