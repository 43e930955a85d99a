"""Sums over the model's own columns and some candidates' together, and Newton's steps on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.summaries import added
from glmwidgets.data.table import Array
from glmwidgets.explanation.suggestions.residuals import Move, Residuals
from glmwidgets.explanation.suggestions.score_tests import Noise, PartSums, Sums, class_share
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.matrix import Matrix, as_matrix

_MOST_STEPS = 6
_MOST_LEVERAGE = 0.999
_SMALL_STEP = 0.01  # of the fall in deviance so far; a smaller step would hide nothing


class Summed(NamedTuple):
    """The sums at one position of the linear predictors."""

    by_predictor: list[Sums]  # of columns that are scaled to a length of 1
    scales: Array  # that each predictor's columns were multiplied by
    noise: Noise
    taken: Array  # the scores that moves have used up: X'W (eta - eta at the start)


class Step(NamedTuple):
    """One of Newton's steps."""

    move: Move
    drop: float  # in deviance, that it promises
    by_chance: float  # what it would promise if there were nothing to find


class Settled(NamedTuple):
    """Where some steps ended."""

    residuals: Residuals
    summed: Summed
    fall: float  # in deviance
    next_step: Step


@dataclass(frozen=True, eq=False)
class Joint:
    """A design of the model's ``own`` blocks and then of some candidates' blocks."""

    split: Split
    own: Sequence[Block]
    candidates: Sequence[Sequence[Block]] = ()

    @cached_property
    def design(self) -> Design:
        """All the blocks, with an intercept."""
        return Design([*self.own, *(block for blocks in self.candidates for block in blocks)])

    @cached_property
    def columns(self) -> list[Array]:
        """Positions among the sums: the model's own columns, and then each candidate's."""
        widths = [sum(int(b.free.sum()) for b in blocks) for blocks in (self.own, *self.candidates)]
        ends = 1 + np.cumsum(widths)
        return np.split(np.arange(ends[-1]), ends[:-1])

    @cached_property
    def _matrix(self) -> Matrix:
        return as_matrix(self.design, self.split.preview.table)

    def summed(
        self, residuals: Residuals, start: Residuals | None = None, plain: Summed | None = None
    ) -> Summed:
        """The sums at ``residuals``. With a ``start``, the candidates count as fitted since then.

        Given the ``plain`` sums at the same place, variances allow for each row's leverage, as HC3.
        """
        design, to_design, positions = self.design, self._matrix.to_design, self._matrix.positions
        ready, roots = self._matrix if self.split.in_memory else None, None
        if plain is not None:
            both = zip(plain.by_predictor, plain.scales, strict=True)
            roots = [sums.root() * scales[:, None] for sums, scales in both]

        def of(rows: MemorySplit) -> tuple[list[PartSums], Array]:
            matrix = ready or as_matrix(design, rows.table).rebased(to_design, positions)
            return _part_sums(matrix, rows, residuals, start or residuals, roots)

        parts, taken = self.split.reduce(of, _merged)
        sums, scales = zip(*(part.finished().normalised() for part in parts), strict=True)
        fitted = np.arange(len(positions)) if start else self.columns[0]
        noise, shrinkage = residuals.noise(self.split, sums[0].rank(fitted))
        return Summed(
            [each if roots else each._replace(variance=each.variance / shrinkage) for each in sums],
            np.array(scales),
            noise._replace(is_after_fit=start is not None),
            taken * scales,
        )

    def step(self, summed: Summed, candidates: Iterable[int] = ()) -> Step:
        """On the model's own columns, and on those of the candidates at some positions."""
        fitted = np.concatenate([self.columns[0], *(self.columns[at + 1] for at in candidates)])
        steps, drop = np.zeros(summed.scales.shape), 0.0
        for sums, step in zip(summed.by_predictor, steps, strict=True):
            step[fitted] = sums.solved(fitted, sums.score[fitted])
            drop += sums.score @ step
        move = Move(self.design, self._matrix.to_design @ (steps * summed.scales).T)
        share = class_share(len(steps))
        return Step(move, drop * share, summed.noise.dispersion * len(fitted) * len(steps) * share)

    def settled(self, start: Residuals, step: Step) -> Settled:
        """Take a step, and then more on all the columns for as long as they are more than noise."""
        residuals, fall = start, 0.0
        for _ in range(_MOST_STEPS):
            residuals, more = residuals.moved(self.split, step.move)
            fall += more
            summed = self.summed(residuals, start)
            step = self.step(summed, range(len(self.candidates)))
            # Steps on the model's own columns are cheap, and every later test rests on them.
            small = _SMALL_STEP * fall if self.candidates else 0
            if min(more, step.drop) <= max(step.by_chance / 2, small):
                break
        return Settled(residuals, summed, fall, step)


def _part_sums(
    matrix: Matrix,
    rows: MemorySplit,
    residuals: Residuals,
    start: Residuals,
    roots: list[Array] | None,
) -> tuple[list[PartSums], Array]:
    found, clusters = residuals(rows), residuals.clusters(rows)
    count, squares = len(found.scores), found.squares
    if roots is not None:
        stored = [matrix.mapping @ root for root in roots]
        lengths = np.hstack([list(map(chunk.squared_lengths, stored)) for chunk in matrix.chunks()])
        squares = squares / (1 - np.minimum(found.weights * lengths, _MOST_LEVERAGE)) ** 2
    shifts = (found.eta - start(rows).eta).T[:count]
    vectors = np.vstack([found.scores, found.weights * shifts])
    gram_weights = found.weights if clusters else np.vstack([found.weights, squares])
    products = np.zeros((len(vectors), matrix.mapping.shape[0]))
    grams = [matrix.empty_gram() for _ in gram_weights]
    for chunk in matrix.chunks():
        products += [chunk.transpose_dot(vector[chunk.rows]) for vector in vectors]
        for weights, gram in zip(gram_weights, grams, strict=True):
            chunk.add_gram(weights[chunk.rows], gram)
    products = products @ matrix.mapping
    grams = list(map(matrix.finish_gram, grams))
    variances: list[Any] = grams[count:]
    if clusters:
        variances = [_by_cluster(matrix, scores, *clusters) for scores in found.scores]
    return list(map(PartSums, products[:count], grams[:count], variances)), products[count:]


def _by_cluster(matrix: Matrix, scores: Array, members: Any, labels: pd.Index) -> pd.DataFrame:
    """Each cluster's sum of scores times columns."""
    weighted = sparse.csc_array(members.multiply(scores))
    total = np.zeros((len(labels), matrix.mapping.shape[0]))
    for chunk in matrix.chunks():
        own, dense = weighted[:, chunk.rows], len(chunk.dense)
        total[:, :dense] += own @ chunk.dense.T
        if (flags := chunk.flags(np.ones(own.shape[1]))) is not None:
            total[:, dense:] += (own @ flags).toarray()
    return pd.DataFrame(total @ matrix.mapping, labels)


def _merged(parts: Sequence[tuple[list[PartSums], Array]]) -> tuple[list[PartSums], Array]:
    sums, taken = zip(*parts, strict=True)
    return [PartSums.merged(each) for each in zip(*sums, strict=True)], added(taken)
