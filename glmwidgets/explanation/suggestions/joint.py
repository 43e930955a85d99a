"""Sums over the model's own columns and some candidates' together, and Newton's steps on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.summaries import added
from glmwidgets.data.table import Array
from glmwidgets.explanation.suggestions.residuals import Residuals
from glmwidgets.explanation.suggestions.score_tests import Noise, PartSums, Sums, class_share
from glmwidgets.fitting.design import Block, Design
from glmwidgets.fitting.matrix import Matrix, as_matrix

_MOST_STEPS = 5
_SMALL_STEP = 0.01  # of the fall in deviance so far; a smaller step would hide nothing


class Summed(NamedTuple):
    """The sums at one position of the linear predictors."""

    by_predictor: list[Sums]  # of columns that are scaled to a length of 1
    noise: Noise
    step: Array  # Newton's, as coefficients of the design
    drop: float  # in deviance that the step promises
    scales: Array  # that each predictor's columns were multiplied by
    taken: Array  # the scores that moves have used up: X'W (eta - eta at the start)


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

    def summed(self, residuals: Residuals, start: Residuals | None = None) -> Summed:
        """The sums at ``residuals``. With a ``start``, the candidates count as fitted since then."""
        design, to_design, positions = self.design, self._matrix.to_design, self._matrix.positions
        ready = self._matrix if self.split.in_memory else None

        def of(rows: MemorySplit) -> tuple[list[PartSums], Array]:
            matrix = ready or as_matrix(design, rows.table).rebased(to_design, positions)
            return _part_sums(matrix, rows, residuals, start)

        parts, taken = self.split.reduce(of, _merged)
        sums, scales = zip(*(part.finished().normalised() for part in parts), strict=True)
        fitted = np.arange(len(positions)) if start else self.columns[0]
        noise, shrinkage = residuals.noise(self.split, sums[0].rank(fitted))
        steps = np.zeros((len(sums), len(positions)))
        steps[:, fitted] = [each.solved(fitted, each.score[fitted]) for each in sums]
        drop = sum(each.score @ step for each, step in zip(sums, steps, strict=True))
        return Summed(
            [each._replace(variance=each.variance / shrinkage) for each in sums],
            noise,
            to_design @ (steps * scales).T,
            drop * class_share(len(sums)),
            np.array(scales),
            taken * scales,
        )

    def settled(self, start: Residuals, first: Summed) -> tuple[Residuals, Summed, float]:
        """Step on all the columns, from the sums at ``start``, while a step is more than noise.

        Returns the residuals and the sums at the end, and how far the deviance has fallen.
        """
        residuals, summed, fall = start, first, 0.0
        for _ in range(_MOST_STEPS):
            by_chance = summed.noise.dispersion * len(self.columns[0]) * summed.step.shape[1]
            if summed.drop <= max(by_chance, _SMALL_STEP * fall):
                break
            moved, more = residuals.moved(self.split, self.design, summed.step)
            if more <= 0:
                break
            residuals, summed, fall = moved, self.summed(moved, start), fall + more
        return residuals, summed, fall


def _part_sums(
    matrix: Matrix, rows: MemorySplit, residuals: Residuals, start: Residuals | None
) -> tuple[list[PartSums], Array]:
    found, clusters = residuals(rows), residuals.clusters(rows)
    count = len(found.scores)
    shifts = (found.eta - (start or residuals)(rows).eta).T[:count]
    vectors = np.vstack([found.scores, found.weights * shifts])
    gram_weights = found.weights if clusters else np.vstack([found.weights, found.squares])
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
