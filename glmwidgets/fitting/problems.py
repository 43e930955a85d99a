"""What the solver minimises: half the deviance, with its gradient and information, over rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from scipy import sparse, special

from glmwidgets.data.summaries import added
from glmwidgets.data.table import Array
from glmwidgets.fitting.families import Family, as_family
from glmwidgets.fitting.matrix import Chunk, Matrix

if TYPE_CHECKING:
    from glmwidgets.fitting.fit import Source
    from glmwidgets.fitting.parts import Parts

_NEAR_LIMIT = 1e-5  # a mean this near 0, or a probability this near 1
T = TypeVar("T")
# Marks some outcomes of the rows that are in memory: an array of linear predictors by rows.
Rule: TypeAlias = Callable[["Problem"], Array]


@dataclass(frozen=True, eq=False)
class Problem:
    """A GLM with one linear predictor.

    With ``parts``, the rows are in partitions and those here are a sample. Whatever needs every row
    goes through `reduce`.
    """

    holds_rows: ClassVar[bool] = True
    matrix: Matrix
    family: Family
    y: Array
    weights: Array
    offset: Array | None = None
    parts: "Parts | None" = field(default=None, kw_only=True)
    source: "Source | None" = field(default=None, kw_only=True)  # what it was built from
    # Under separation: the outcomes that are left out, and the coefficients that stay as they are.
    excluded: Array | None = field(default=None, kw_only=True)
    fixed: Array | None = field(default=None, kw_only=True)

    def reduce(self, compute: Callable[[Self], T], merge: Callable[[Sequence[T]], T] = added) -> T:
        """``compute`` on each partition's rows, merged."""
        return compute(self) if self.parts is None else self.parts.reduce(self, compute, merge)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.y if self.parts is None else self.parts.split)

    @property
    def total_weight(self) -> float:
        """The sum of their weights."""
        return self.weights.sum() if self.parts is None else self.parts.split.total_weight

    @property
    def has_intercept(self) -> bool:
        """Whether the first column is the intercept."""
        return bool(self.matrix.width and self.matrix.positions[0] == 0)

    @property
    def penalised(self) -> Array:
        """Which coefficients a penalty acts on: all but the intercept."""
        return self.matrix.positions != 0

    @property
    def reach(self) -> Array:
        """The furthest that a unit of each coefficient moves any row."""
        return self.matrix.reach

    def take(self, rows: Array) -> Self:
        """The same problem on some of the rows that are here, if none is excluded."""
        offset = None if self.offset is None else self.offset[rows]
        matrix, y, weights = self.matrix.take(rows), self.y[rows], self.weights[rows]
        return replace(self, matrix=matrix, y=y, weights=weights, offset=offset, parts=None)

    def per_class(self, coef: Array) -> Array:
        """The solver's vector as a matrix with a column per linear predictor."""
        return coef[:, None]

    def in_design(self, coef: Array) -> Array:
        """The solver's vector as design columns by linear predictors, with any further axes."""
        cells = self.per_class(coef)
        mapped = self.matrix.to_design @ cells.reshape(len(cells), -1)
        return mapped.reshape(len(mapped), *cells.shape[1:])

    def null_coef(self) -> Array:
        """A first guess: every row at the mean."""
        coef, multiplies = np.zeros(self.matrix.width), self.family.link_name == "log"

        def sums(rows: Problem) -> Array:
            if rows.offset is None:
                return np.array([rows.weights @ rows.y, multiplies * rows.weights.sum()])
            offset = np.exp(rows.offset) if multiplies else rows.offset
            return np.array([rows.weights @ rows.y, rows.weights @ offset])

        mean, offset = self.reduce(sums) / self.total_weight
        if self.family.name == "binomial" and not 0 < mean < 1:
            mean = 0.5
        with np.errstate(all="ignore"):
            guess = np.log(mean / offset) if multiplies else self.family.link.forward(mean) - offset
        if self.has_intercept and np.isfinite(guess):
            coef[0] = guess
        return coef

    def _means(self, coef: Array) -> Iterator[tuple[Chunk, Array, Array]]:
        stored = self.matrix.mapping @ coef
        for chunk in self.matrix.chunks():
            eta = chunk.dot(stored)
            yield chunk, *self._with_mean(eta, chunk.rows)

    def _with_mean(self, eta: Array, rows: slice) -> tuple[Array, Array]:
        if self.offset is not None:
            eta += self.offset[rows]
        if self.excluded is not None:  # these rows have no weight, but must not overflow
            eta[self.excluded[0, rows]] = -1
        return eta, self.family.mean(eta)

    def fitted(self, coef: Array) -> tuple[Array, Array]:
        """The linear predictor and mean of each row that is here."""
        return self._with_mean(self.matrix.dot(coef), slice(None))

    def touches_edge(self, coef: Array) -> bool:
        """Whether any row's mean is at a bound that the link does not keep it from."""
        if self.family.is_unbounded:
            return False
        return self.reduce(lambda rows: rows.family.touches_edge(rows.fitted(coef)[0]), any)

    def evaluate(self, coef: Array, exact: bool = True) -> tuple[float, Array]:
        """The deviance (if ``exact``), and the score X'W(y - mu) that points downhill."""
        if self.parts is None:
            deviance, score = self._evaluate(coef, exact)
        else:
            deviance, score = self.parts.sums(self, coef)[:2]
        if self.fixed is not None:
            score = score.copy()
            score[self.fixed] = 0
        return deviance, score

    def information(self, coef: Array) -> Array:
        """The expected information, X'WX."""
        if self.parts is None:
            return self._holding_fixed(self._information(coef))
        return self._holding_fixed(self.parts.sums(self, coef)[2])

    def observed_information(self, coef: Array) -> Array:
        """Minus the second derivative of the log-likelihood. It need not be positive definite."""
        return self._holding_fixed(self.reduce(lambda rows: rows._observed_information(coef)))

    def _holding_fixed(self, information: Array) -> Array:
        """The matrix under which a step leaves the fixed coefficients alone."""
        if self.fixed is None:
            return information
        information = information.copy()
        information[self.fixed] = information[:, self.fixed] = 0
        information[self.fixed, self.fixed] = self.reach[self.fixed] ** 2
        return information

    def pearson(self, coef: Array) -> float:
        """Pearson's chi-square."""
        return self._pearson(coef) if self.parts is None else self.parts.sums(self, coef)[3]

    def gram(self) -> Array:
        """X'WX with the rows' own weights."""

        def of(rows: Problem) -> Array:
            squares = Problem(rows.matrix, as_family("gaussian"), rows.y, rows.weights)
            return squares.information(np.zeros(rows.matrix.width))

        return self.reduce(of)

    def _pearson(self, coef: Array) -> float:
        mu = self.fitted(coef)[1]
        return float(self.weights @ ((self.y - mu) ** 2 / self.family.variance(mu)))

    def _evaluate(self, coef: Array, exact: bool) -> tuple[float, Array]:
        deviance, score = 0.0, np.zeros(self.matrix.mapping.shape[0])
        for chunk, eta, mu in self._means(coef):
            y, weights = self.y[chunk.rows], self.weights[chunk.rows]
            deviance += weights @ self.family.deviances_at(y, eta, mu) if exact else 0
            score += chunk.transpose_dot(weights * self.family.working(y, eta, mu)[0])
        return deviance, score @ self.matrix.mapping

    def _information(self, coef: Array) -> Array:
        gram = self.matrix.empty_gram()
        for chunk, eta, mu in self._means(coef):
            curvature = self.family.working(self.y[chunk.rows], eta, mu)[1]
            chunk.add_gram(self.weights[chunk.rows] * curvature, gram)
        return self.matrix.finish_gram(gram)

    def _observed_information(self, coef: Array) -> Array:
        rising, falling = self.matrix.empty_gram(), self.matrix.empty_gram()
        for chunk, eta, mu in self._means(coef):
            curvature = self.family.observed_curvature(self.y[chunk.rows], eta, mu)
            curvature = self.weights[chunk.rows] * curvature
            chunk.add_gram(np.maximum(curvature, 0), rising)
            if curvature.min() < 0:
                chunk.add_gram(np.maximum(-curvature, 0), falling)
        return self.matrix.finish_gram(rising - falling)

    # What a direction of the coefficients does to each outcome; see `separation`.

    def largest_move(self, direction: Array) -> float:
        """The furthest that any outcome moves."""
        return self.reduce(lambda rows: np.abs(rows.moves(direction)).max(), max)

    def moves(self, direction: Array) -> Array:
        """How far each outcome that is here moves."""
        return self.matrix.dot(direction)[None]

    def margins(self, direction: Array) -> Array:
        """`moves`, positive towards a perfect fit, and zero where that is at a finite place."""
        return self.moves(direction) * self.family.outcome_sides(self.y)

    def margin_rows(self, outcomes: Array) -> Array:
        """The matrix that takes a direction to these entries of ``margins.ravel()``."""
        return self._design_rows(outcomes) * self.family.outcome_sides(self.y[outcomes])[:, None]

    def _design_rows(self, rows: Array) -> Array:
        built = self.matrix.take(rows).build()
        return built.toarray() if sparse.issparse(built) else built

    def is_near_limit(self, coef: Array) -> Array:
        """Which outcomes fit almost perfectly, and could still improve without end."""
        mu, sides = self.fitted(coef)[1], self.family.outcome_sides(self.y)
        return (((sides < 0) & (mu < _NEAR_LIMIT)) | ((sides > 0) & (mu > 1 - _NEAR_LIMIT)))[None]

    def distance_to_limit(self, coef: Array) -> Array:
        """The margin that each outcome lacks to be fitted to rounding; infinite if none will do."""
        eta, sides = self.fitted(coef)[0], self.family.outcome_sides(self.y)
        low, high = self.family.limits
        return np.select([sides < 0, sides > 0], [eta - low, high - eta], np.inf)[None]

    def outcome_gram(self) -> Array:
        """A matrix whose null space is the directions that move no outcome but excluded ones."""
        return self.gram()

    def excluding(self, rule: Rule, fixed: Array | None = None) -> Self:
        """The problem without the outcomes that ``rule`` marks."""
        excluded, parts = rule(self), self.parts and self.parts.excluding(rule)
        weights = self._weights_without(excluded)
        return replace(self, weights=weights, excluded=excluded, fixed=fixed, parts=parts)

    def _weights_without(self, excluded: Array) -> Array:
        return np.where(excluded[0], 0, self.weights)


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

    @cached_property
    def reach(self) -> Array:
        return np.tile(self.matrix.reach, (self.n_classes, 1))[self._free]

    def per_class(self, coef: Array) -> Array:
        cells = np.zeros((self.n_classes, self.matrix.width, *coef.shape[1:]))
        cells[self._free] = coef
        return cells.swapaxes(0, 1)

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

    def _pearson(self, coef: Array) -> float:
        return np.nan

    def _evaluate(self, coef: Array, exact: bool) -> tuple[float, Array]:
        deviance, score = 0.0, np.zeros((self.n_classes, self.matrix.mapping.shape[0]))
        for chunk, logs in self._log_shares(coef):
            y, weights = self.y[chunk.rows], self.weights[chunk.rows]
            deviance -= 2 * weights @ logs[y, np.arange(len(y))]
            for k in range(not self.symmetric, self.n_classes):
                score[k] += chunk.transpose_dot(weights * ((y == k) - np.exp(logs[k])))
        return deviance, (score @ self.matrix.mapping)[self._free]

    def _information(self, coef: Array) -> Array:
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
        return self.moves(coef) > -np.log(_NEAR_LIMIT)

    def distance_to_limit(self, coef: Array) -> Array:
        distance = self.family.limits[1] - self.moves(coef)
        distance[self.y, np.arange(len(self.y))] = np.inf
        return distance

    def outcome_gram(self) -> Array:
        return self.information(np.zeros(len(self.penalised)))

    def _weights_without(self, excluded: Array) -> Array:
        return self.weights  # a row still chooses among the classes that are left
