"""The problem of several classes in no order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from glmwidgets.data.table import Array
from glmwidgets.fitting.matrix import Chunk
from glmwidgets.fitting.solver.problem import NEAR_LIMIT, Problem


@dataclass(frozen=True, eq=False)
class MultinomialProblem(Problem):
    """The multinomial logit; ``y`` holds class codes.

    Without a penalty the first class is the reference. With one, every class has coefficients, as
    in scikit-learn, so that the fit does not depend on which class comes first.
    """

    has_one_predictor = False
    settings = (*Problem.settings, "symmetric")
    symmetric: bool = False

    def for_penalty(self, penalised: bool) -> Self:
        return replace(self, symmetric=penalised)

    @property
    def _free(self) -> Array:
        """Classes by columns: which cells the solver's vector holds."""
        free = np.ones((self.n_classes, self.matrix.width), bool)
        free[0] = self.symmetric & (self.matrix.positions != 0)
        return free

    @property
    def penalised(self) -> Array:
        return np.tile(self.matrix.positions != 0, (self.n_classes, 1))[self._free]

    @cached_property
    def reach(self) -> Array:
        return np.tile(self.matrix.reach, (self.n_classes, 1))[self._free]

    def per_class(self, coef: Array) -> Array:
        cells = np.zeros((self.n_classes, self.matrix.width, *coef.shape[1:]))
        cells[self._free] = coef
        return cells.swapaxes(0, 1)

    def from_cells(self, cells: Array) -> Array:
        return (cells if self.symmetric else cells - cells[:, :1]).T[self._free]

    def log_likelihood(self, coef: Array, deviance: float) -> float:
        return -deviance / 2

    def null_coef(self) -> Array:
        cells = np.zeros(self._free.shape)
        if self.has_intercept:
            counts = (
                self.reduce(lambda rows: np.bincount(rows.y, rows.weights, rows.n_classes)) + 1e-9
            )
            cells[:, 0] = np.log(counts / counts[0])
        return cells[self._free]

    def _log_shares(self, coef: Array) -> Iterator[tuple[Chunk, Any]]:
        stored = (self.matrix.mapping @ self.per_class(coef)).T
        for chunk in self.matrix.chunks():
            scores = np.array([chunk.dot(row) for row in stored])
            if self.excluded is not None:
                scores[self.excluded[:, chunk.rows]] = -np.inf
            yield chunk, special.log_softmax(scores, axis=0)

    def own_pearson(self, coef: Array) -> float:
        return np.nan

    def own_deviance_and_score(self, coef: Array, exact: bool) -> tuple[float, Array]:
        deviance, score = 0.0, np.zeros((self.n_classes, self.matrix.mapping.shape[0]))
        for chunk, logs in self._log_shares(coef):
            y, weights = self.y[chunk.rows], self.weights[chunk.rows]
            deviance -= 2 * weights @ logs[y, np.arange(len(y))]
            for k in range(not self.symmetric, self.n_classes):
                score[k] += chunk.transpose_dot(weights * ((y == k) - np.exp(logs[k])))
        return deviance, (score @ self.matrix.mapping)[self._free]

    def own_information(self, coef: Array) -> Array:
        classes, width = range(not self.symmetric, self.n_classes), self.matrix.width
        grams = {(j, k): self.matrix.empty_gram() for j in classes for k in classes if k <= j}
        for chunk, logs in self._log_shares(coef):
            shares = np.exp(logs)
            for (j, k), gram in grams.items():
                other = -np.expm1(logs[j]) if j == k else shares[k]
                chunk.add_gram(self.weights[chunk.rows] * shares[j] * other, gram)
        cells = np.zeros((self.n_classes, width) * 2)
        for (j, k), gram in grams.items():
            cells[j, :, k] = cells[k, :, j] = self.matrix.finish_gram(gram) * (1 if j == k else -1)
        return cells[self._free][:, self._free]

    def moves(self, direction: Array) -> Array:
        scores = np.array([self.matrix.dot(column) for column in self.per_class(direction).T])
        return scores[self.y, np.arange(len(self.y))] - scores

    def margins(self, direction: Array) -> Array:
        return self.moves(direction)

    def margin_rows(self, outcomes: Array) -> Array:
        others, rows = np.divmod(outcomes, len(self.y))
        classes = np.eye(self.n_classes)
        sides = classes[self.y[rows]] - classes[others]
        return (sides[:, :, None] * self._design_rows(rows)[:, None])[:, self._free]

    def is_near_limit(self, coef: Array) -> Array:
        return self.moves(coef) > -np.log(NEAR_LIMIT)

    def distance_to_limit(self, coef: Array) -> Array:
        distance = self.family.limits[1] - self.moves(coef)
        distance[self.y, np.arange(len(self.y))] = np.inf
        return distance

    def outcome_gram(self) -> Array:
        return self.information(np.zeros(len(self.penalised)))

    def _weights_without(self, excluded: Array) -> Array:
        return self.weights  # a row still chooses among the classes that are left
