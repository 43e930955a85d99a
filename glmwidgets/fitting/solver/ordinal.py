"""The problem of classes in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.matrix import Chunk
from glmwidgets.fitting.solver.problem import NEAR_LIMIT, Problem

_TOWARDS_LIMIT = np.array(
    [[1.0], [-1.0]]
)  # an upper bound improves as it rises, a lower as it falls


@dataclass(frozen=True, eq=False)
class OrdinalProblem(Problem):
    """The solver's vector is an intercept for each threshold (minus its value), then the slopes.

    Each row has two outcomes: the bound above its class, and the bound below.
    """

    has_one_predictor = False
    family: Ordinal

    @property
    def _count(self) -> int:
        """The number of thresholds."""
        return self.n_classes - 1

    @property
    def penalised(self) -> Array:
        return np.arange(self._count + self.matrix.width - 1) >= self._count

    @cached_property
    def reach(self) -> Array:
        return np.r_[np.ones(self._count), self.matrix.reach[1:]]

    def per_class(self, coef: Array) -> Array:
        slopes = np.repeat(coef[self._count :, None], self._count, axis=1)
        return np.concatenate([coef[None, : self._count], slopes])

    def places(self) -> Array:
        return super().places()[-1:]  # the thresholds share their slopes

    def null_coef(self) -> Array:
        counts = self.reduce(lambda rows: np.bincount(rows.y, rows.weights, rows.n_classes)) + 1e-9
        thresholds = self.family.link.forward(np.cumsum(counts)[:-1] / counts.sum())
        return np.r_[-thresholds, np.zeros(self.matrix.width - 1)]

    def log_likelihood(self, coef: Array, deviance: float) -> float:
        return -deviance / 2

    def _bounds(self, coef: Array, chunk: Chunk, with_offset: bool = True) -> Array:
        """Each row's upper and lower bound; infinite where its class has none."""
        score = chunk.dot(self.matrix.mapping @ np.r_[0, coef[self._count :]])
        if with_offset and self.offset is not None:
            score += self.offset[chunk.rows]
        thresholds, y = np.r_[-np.inf, -coef[: self._count], np.inf], self.y[chunk.rows]
        return np.array([thresholds[y + 1], thresholds[y]]) - score

    def _kept_bounds(self, coef: Array) -> Iterator[tuple[Chunk, Array]]:
        for chunk in self.matrix.chunks():
            bounds = self._bounds(coef, chunk)
            if self.excluded is not None:
                bounds = np.where(self.excluded[:, chunk.rows], _TOWARDS_LIMIT * np.inf, bounds)
            yield chunk, bounds

    def _by_threshold(self, chunk: Chunk, of_upper: Array, of_lower: Array) -> Array:
        """For each threshold, the sum of what belongs to the rows that it bounds."""
        y = self.y[chunk.rows]
        above = np.bincount(y, of_upper, self.n_classes)[:-1]
        return above + np.bincount(y, of_lower, self.n_classes)[1:]

    def own_pearson(self, coef: Array) -> float:
        return np.nan

    def own_deviance_and_score(self, coef: Array, exact: bool) -> tuple[float, Array]:
        deviance, intercepts = 0.0, np.zeros(self._count)
        slopes = np.zeros(self.matrix.mapping.shape[0])
        for chunk, bounds in self._kept_bounds(coef):
            weights, (logs, upper, lower) = self.weights[chunk.rows], self.family.between(*bounds)
            deviance -= 2 * weights @ logs
            intercepts += self._by_threshold(chunk, -weights * upper, weights * lower)
            slopes += chunk.transpose_dot(weights * (lower - upper))
        return deviance, np.r_[intercepts, (slopes @ self.matrix.mapping)[1:]]

    def own_information(self, coef: Array) -> Array:
        """The observed information, as R's ``clm`` uses."""

        def curvatures() -> Iterator[tuple[Chunk, Array, Array, Array]]:
            for chunk, bounds in self._kept_bounds(coef):
                _, upper, lower = self.family.between(*bounds)
                finite = np.where(np.isfinite(bounds), bounds, 0)
                bend = self.family.link.bend(finite, self.family.link.inverse(finite))
                yield chunk, upper * (upper - bend[0]), lower * (lower + bend[1]), -upper * lower

        return self._assembled(curvatures())

    own_observed_information = own_information

    def _assembled(self, curvatures: Iterator[tuple[Chunk, Array, Array, Array]]) -> Array:
        """The matrix, from each row's curvature in its upper bound, its lower bound, and both."""
        count, gram = self._count, self.matrix.empty_gram()
        own, neighbours, cross = np.zeros(count), np.zeros(count - 1), np.zeros((count, len(gram)))
        for chunk, *parts in curvatures:
            y = self.y[chunk.rows]
            upper, lower, both = self.weights[chunk.rows] * np.array(parts)
            own += self._by_threshold(chunk, upper, lower)
            neighbours += np.bincount(y, both, self.n_classes)[1:-1]
            for k in range(count):
                cross[k] += chunk.transpose_dot(
                    (y == k) * (upper + both) + (y == k + 1) * (lower + both)
                )
            chunk.add_gram(np.maximum(upper + lower + 2 * both, 0), gram)
        corner = np.diag(own) + np.diag(neighbours, 1) + np.diag(neighbours, -1)
        cross = (cross @ self.matrix.mapping)[:, 1:]
        return np.block([[corner, cross], [cross.T, self.matrix.finish_gram(gram)[1:, 1:]]])

    # Separation

    def _towards_limit(self, coef: Array, with_offset: bool) -> Array:
        chunks = self.matrix.chunks()
        return _TOWARDS_LIMIT * np.hstack([self._bounds(coef, c, with_offset) for c in chunks])

    def moves(self, direction: Array) -> Array:
        return np.nan_to_num(self._towards_limit(direction, with_offset=False), posinf=0)

    def margins(self, direction: Array) -> Array:
        return self.moves(direction)

    def margin_rows(self, outcomes: Array) -> Array:
        is_lower, rows = np.divmod(outcomes, len(self.y))
        flags = np.eye(self._count)[self.y[rows] - is_lower]
        return np.c_[flags, self._design_rows(rows)[:, 1:]] * -_TOWARDS_LIMIT[is_lower]

    def is_near_limit(self, coef: Array) -> Array:
        near = np.array(self.family.bound_limits(NEAR_LIMIT))[:, None]
        return self._towards_limit(coef, with_offset=True) > near

    def distance_to_limit(self, coef: Array) -> Array:
        limits = np.array(self.family.bound_limits())[:, None]
        return limits - self._towards_limit(coef, with_offset=True)

    def outcome_gram(self) -> Array:
        def of(rows: OrdinalProblem) -> Array:
            bounds = rows._kept_bounds(np.zeros(len(rows.penalised)))
            flags = ((chunk, np.isfinite(each)) for chunk, each in bounds)
            kept = ((chunk, upper, lower, np.zeros(len(upper))) for chunk, (upper, lower) in flags)
            return rows._assembled(kept)

        return self.reduce(of)

    def _weights_without(self, excluded: Array) -> Array:
        return self.weights  # a row still has its other bound
