"""The terms that compete to explain the residuals: curves, left-out columns, products, a link."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.explanation.suggestions.residuals import Residuals
from glmwidgets.explanation.suggestions.scope import Scope
from glmwidgets.explanation.suggestions.score_tests import Sums, Verdict, verdict
from glmwidgets.explanation.suggestions.shapes import (
    Shapes,
    fine_shapes,
    sizes_of,
)
from glmwidgets.fitting.bases import Curve, Encoded, Numbers
from glmwidgets.fitting.design import Block

Kind = Literal["curve", "banded", "left out", "product", "link"]

_MOST_COLUMNS = 40  # that are tested together
_WORTH_A_TEST = 0.2  # a p-value at a quick look; to be suggested takes one a hundred times smaller
_MOST_OWN_COLUMNS = 400


@dataclass(frozen=True, eq=False)
class Candidate:
    """Some design columns that the model lacks, the smoothest first."""

    kind: Kind
    columns: tuple[Name, ...]
    blocks: list[Block]
    sizes: list[int]  # the numbers of design columns that are tested


def own_blocks(model: DesignAdapter, split: Split) -> list[Block]:
    """The model's blocks that the tests allow for: all, or in a large model the narrow ones.

    Passing over a block only makes the tests more cautious, since the fit has used up its scores.
    """
    blocks, room = [], min(_MOST_OWN_COLUMNS, len(split) // 2)
    for block in sorted(model.design.blocks, key=lambda block: block.free.size):
        if block.free.size <= room:
            blocks.append(Block(block.factors, block.full))
            room -= block.free.size
    return blocks


def missed_lines(
    model: DesignAdapter, split: Split, own: list[Block], tested: Sequence[Candidate]
) -> list[Block]:
    """The lines of the tested columns, if they were passed over. A curve is what a line misses."""
    in_model, allowed_for = (
        {name for block in blocks if block.is_lines for name in block.factors[0].columns}
        for blocks in (model.design.blocks, own)
    )
    names = [each.columns[0] for each in tested if each.columns[0] in in_model - allowed_for]
    return [Block((Numbers.filled(split, names),))] if names else []


def single_columns(split: Split, scope: Scope, residuals: Residuals) -> list[Candidate]:
    """A candidate for each column in the scope that a quick look does not rule out."""
    kinds: dict[Name, Kind] = dict.fromkeys(scope.curves, "curve")
    kinds |= dict.fromkeys(scope.banded, "banded")
    kinds |= dict.fromkeys(scope.left_out, "left out")
    shapes = [each for name in kinds if len((each := fine_shapes(split, name)).tiers)]
    looks = _quick_looks(split, shapes, residuals)
    # The look understates a left-out column that goes with the model's own.
    names = [n for n in looks if kinds[n] == "left out" or looks[n].plain_p_value < _WORTH_A_TEST]
    likeliest = sorted(names, key=lambda name: -looks[name].gain)[:_MOST_COLUMNS]
    return [_single_column(split, name, kinds[name]) for name in likeliest]


def _single_column(split: Split, name: Name, kind: Kind) -> Candidate:
    shapes = fine_shapes(split, name)
    blocks, tiers = [Block((shapes.basis,))], shapes.tiers
    if shapes.grid.edges is not None:
        tiers = np.maximum(tiers, 1)  # the trend in ranks is a bend in the values
        if kind == "left out":
            blocks.insert(0, Block((Numbers.filled(split, [name]),)))
            tiers = np.r_[0, tiers]
    return Candidate(kind, (name,), blocks, sizes_of(tiers))


def _quick_looks(split: Split, shapes: list[Shapes], residuals: Residuals) -> dict[Name, Verdict]:
    """Each column's test with only the intercept allowed for, which needs only sums by cell."""

    def of(rows: MemorySplit) -> tuple[Array, ...]:
        found, grids = residuals(rows), [each.grid for each in shapes]
        summed = [*found.scores, *found.weights, *found.squares]
        return tuple(
            np.array([np.bincount(g.cells(rows), x, g.size) for x in summed]) for g in grids
        )

    noise, looks = residuals.noise(split, 1)[0], {}
    for each, by_cell in zip(shapes, split.reduce(of), strict=True):
        by_predictor = []
        for scores, weights, squares in by_cell.reshape(3, -1, each.grid.size).swapaxes(0, 1):
            centred = each.values - weights @ each.values / (weights.sum() or 1)
            sums = Sums(scores, np.diag(weights), np.diag(squares)).combined(centred)
            by_predictor.append(sums.normalised()[0])
        looks[each.grid.name] = verdict(by_predictor, sizes_of(each.tiers), noise)
    return looks


def log_link(model: DesignAdapter, mean: float) -> Candidate:
    """Pregibon's test of the link. If the log link is right, this column's coefficient is about 1."""

    def bend(table: Table) -> Encoded:
        return Encoded((model.scores(table) - mean) ** 2 / (2 * mean))

    return Candidate(
        "link", (), [Block((Curve("link", tuple(model.features), ["link"], bend),))], [1]
    )
