"""What the solver minimises: half the deviance, with its gradient and information, over rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from glmwidgets.data.table import Array
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.matrix import Chunk, Matrix


@dataclass(frozen=True, eq=False)
class Problem:
    """A GLM with one linear predictor."""

    matrix: Matrix
    family: Family
    y: Array
    weights: Array
    offset: Array | None = None

    @property
    def has_intercept(self) -> bool:
        """Whether the first column is the intercept."""
        return bool(self.matrix.width and self.matrix.positions[0] == 0)

    @property
    def penalised(self) -> Array:
        """Which coefficients a penalty acts on: all but the intercept."""
        return self.matrix.positions != 0

    def take(self, rows: Array) -> Self:
        """The same problem on some rows."""
        offset = None if self.offset is None else self.offset[rows]
        matrix, y, weights = self.matrix.take(rows), self.y[rows], self.weights[rows]
        return replace(self, matrix=matrix, y=y, weights=weights, offset=offset)

    def per_class(self, coef: Array) -> Array:
        """The solver's vector as a matrix with a column per linear predictor."""
        return coef[:, None]

    def null_coef(self) -> Array:
        """A first guess: every row at the mean."""
        coef = np.zeros(self.matrix.width)
        mean = np.average(self.y, weights=self.weights)
        if self.family.name == "binomial" and not 0 < mean < 1:
            mean = 0.5
        if self.offset is not None and self.family.link_name == "log":
            guess = np.log(mean / np.average(np.exp(self.offset), weights=self.weights))
        else:
            shift = 0 if self.offset is None else np.average(self.offset, weights=self.weights)
            guess = self.family.link.forward(mean) - shift
        if self.has_intercept and np.isfinite(guess):
            coef[0] = guess
        return coef

    def _means(self, coef: Array) -> Iterator[tuple[Chunk, Array, Array]]:
        stored = self.matrix.mapping @ coef
        for chunk in self.matrix.chunks():
            eta = chunk.dot(stored)
            if self.offset is not None:
                eta += self.offset[chunk.rows]
            yield chunk, eta, self.family.mean(eta)

    def fitted(self, coef: Array) -> tuple[Array, Array]:
        """Every row's linear predictor and mean."""
        eta = self.matrix.dot(coef) + (0 if self.offset is None else self.offset)
        return eta, self.family.mean(eta)

    def evaluate(self, coef: Array, exact: bool = True) -> tuple[float, Array]:
        """The deviance (if ``exact``), and the score X'W(y - mu) that points downhill."""
        deviance, score = 0.0, np.zeros(self.matrix.mapping.shape[0])
        for chunk, eta, mu in self._means(coef):
            y, weights = self.y[chunk.rows], self.weights[chunk.rows]
            deviance += weights @ self.family.deviances(y, mu) if exact else 0
            score += chunk.transpose_dot(weights * self.family.working(y, eta, mu)[0])
        return deviance, score @ self.matrix.mapping

    def information(self, coef: Array) -> Array:
        """The expected information, X'WX."""
        gram = self.matrix.empty_gram()
        for chunk, eta, mu in self._means(coef):
            curvature = self.family.working(self.y[chunk.rows], eta, mu)[1]
            chunk.add_gram(self.weights[chunk.rows] * curvature, gram)
        return self.matrix.finish_gram(gram)


@dataclass(frozen=True, eq=False)
class MultinomialProblem(Problem):
    """The multinomial logit; ``y`` holds class codes.

    Without a penalty the first class is the reference. With one, every class has coefficients, as
    in scikit-learn, so that the fit does not depend on which class comes first.
    """

    n_classes: int = 3
    symmetric: bool = False

    @property
    def _free(self) -> Array:
        """Classes by columns: which cells the solver's vector holds."""
        free = np.ones((self.n_classes, self.matrix.width), bool)
        free[0] = self.symmetric & (self.matrix.positions != 0)
        return free

    @property
    def penalised(self) -> Array:
        return np.tile(self.matrix.positions != 0, (self.n_classes, 1))[self._free]

    def per_class(self, coef: Array) -> Array:
        cells = np.zeros((self.n_classes, self.matrix.width, *coef.shape[1:]))
        cells[self._free] = coef
        return cells.swapaxes(0, 1)

    def null_coef(self) -> Array:
        cells = np.zeros(self._free.shape)
        if self.has_intercept:
            counts = np.bincount(self.y, self.weights, self.n_classes) + 1e-9
            cells[:, 0] = np.log(counts / counts[0])
        return cells[self._free]

    def _log_shares(self, coef: Array) -> Iterator[tuple[Chunk, Any]]:
        stored = (self.matrix.mapping @ self.per_class(coef)).T
        for chunk in self.matrix.chunks():
            yield chunk, special.log_softmax([chunk.dot(row) for row in stored], axis=0)

    def evaluate(self, coef: Array, exact: bool = True) -> tuple[float, Array]:
        deviance, score = 0.0, np.zeros((self.n_classes, self.matrix.mapping.shape[0]))
        for chunk, logs in self._log_shares(coef):
            y, weights = self.y[chunk.rows], self.weights[chunk.rows]
            deviance -= 2 * weights @ logs[y, np.arange(len(y))]
            for k in range(not self.symmetric, self.n_classes):
                score[k] += chunk.transpose_dot(weights * ((y == k) - np.exp(logs[k])))
        return deviance, (score @ self.matrix.mapping)[self._free]

    def information(self, coef: Array) -> Array:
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
