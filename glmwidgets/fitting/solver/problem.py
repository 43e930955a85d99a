"""What the solver minimises: half the deviance, with its gradient and information, over rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from glmwidgets.data.summaries import Merge, added
from glmwidgets.data.table import Array
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.power import Gaussian
from glmwidgets.fitting.matrix import Chunk, Matrix
from glmwidgets.fitting.solver.barrier import Barrier

NEAR_LIMIT = 1e-5  # a mean this near 0, or a probability this near 1
T = TypeVar("T")
# Marks some outcomes of the rows that are in memory: an array of linear predictors by rows.
Rule: TypeAlias = Callable[["Problem"], Array]


class Rows:
    """Where a problem's sums come from: here, from the rows that it holds. See `parts`."""

    in_one_place = True

    def reduce(self, problem: Any, compute: Callable[[Any], T], merge: Merge) -> T:
        """``compute`` on all the rows."""
        return compute(problem)

    def count(self, problem: "Problem") -> int:
        """The number of rows."""
        return len(problem.y)

    def total_weight(self, problem: "Problem") -> float:
        """The sum of their weights."""
        return problem.weights.sum()

    def evaluate(self, problem: "Problem", coef: Array, exact: bool) -> tuple[float, Array]:
        """The deviance and the score."""
        return problem.own_deviance_and_score(coef, exact)

    def information(self, problem: "Problem", coef: Array) -> Array:
        """The information."""
        return problem.own_information(coef)

    def pearson(self, problem: "Problem", coef: Array) -> float:
        """Pearson's chi-square."""
        return problem.own_pearson(coef)

    def excluding(self, rule: Rule) -> "Rows":
        """The same rows, without the outcomes that ``rule`` marks in any that are elsewhere."""
        return self


@dataclass(frozen=True, eq=False)
class Problem:
    """A GLM with one linear predictor.

    If ``rows`` are in partitions, those that the problem holds are only a sample. Whatever needs
    every row goes through `reduce`, and a method named ``own_`` sums only what is held.
    """

    holds_rows: ClassVar[bool] = True
    has_one_predictor: ClassVar[bool] = True  # so that each column has exactly one coefficient
    settings: ClassVar[tuple[str, ...]] = ("family", "barrier")  # that each partition must share
    matrix: Matrix
    family: Family
    y: Array
    weights: Array
    offset: Array | None = None
    n_classes: int = field(default=0, kw_only=True)  # if y holds positions among classes
    rows: Rows = field(default=Rows(), kw_only=True)
    barrier: float = field(default=0.0, kw_only=True)
    # Under separation: the outcomes that are left out, and the coefficients that stay as they are.
    excluded: Array | None = field(default=None, kw_only=True)
    fixed: Array | None = field(default=None, kw_only=True)

    def reduce(self, compute: Callable[[Self], T], merge: Merge = added) -> T:
        """``compute`` on each partition's rows, merged."""
        return self.rows.reduce(self, compute, merge)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.rows.count(self)

    @property
    def total_weight(self) -> float:
        """The sum of their weights."""
        return self.rows.total_weight(self)

    @property
    def _likelihood(self) -> Family | Barrier:
        return Barrier(self.family, self.barrier) if self.barrier else self.family

    def for_penalty(self, penalised: bool) -> Self:
        """The problem as it is posed with a penalty, or without one."""
        return self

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
        return replace(self, matrix=matrix, y=y, weights=weights, offset=offset, rows=Rows())

    def per_class(self, coef: Array) -> Array:
        """The solver's vector as a matrix with a column per linear predictor."""
        return coef[:, None]

    def places(self) -> Array:
        """Where each column's coefficient is in the solver's vector, or -1: a row for each class."""
        return self.per_class(np.arange(1, len(self.penalised) + 1)).T.astype(int) - 1

    def in_design(self, coef: Array) -> Array:
        """The solver's vector as design columns by linear predictors, with any further axes."""
        cells = self.per_class(coef)
        mapped = self.matrix.to_design @ cells.reshape(len(cells), -1)
        return mapped.reshape(len(mapped), *cells.shape[1:])

    def from_cells(self, cells: Array) -> Array:
        """The inverse of `per_class`."""
        return cells[:, 0]

    def null_coef(self) -> Array:
        """A first guess: every row at the mean."""
        coef, multiplies = np.zeros(self.matrix.width), self.family.link_name == "log"

        def sums(rows: Problem) -> Array:
            if rows.offset is None:
                return np.array([rows.weights @ rows.y, multiplies * rows.weights.sum()])
            offset = np.exp(rows.offset) if multiplies else rows.offset
            return np.array([rows.weights @ rows.y, rows.weights @ offset])

        mean, offset = self.reduce(sums) / self.total_weight
        mean = self.family.null_mean(mean)
        with np.errstate(all="ignore"):
            guess = np.log(mean / offset) if multiplies else self.family.link.forward(mean) - offset
        if self.has_intercept and np.isfinite(guess):
            coef[0] = guess
        return coef

    def means(self, coef: Array) -> Iterator[tuple[Chunk, Array, Array]]:
        """Each block of the rows that are held, with its linear predictors and means."""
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
        deviance, score = self.rows.evaluate(self, coef, exact)
        if self.fixed is not None:
            score = score.copy()
            score[self.fixed] = 0
        # Rounding can take an exact fit's deviance below zero, and with it every tolerance.
        return abs(deviance), score

    def information(self, coef: Array) -> Array:
        """The expected information, X'WX."""
        return self._holding_fixed(self.rows.information(self, coef))

    def observed_information(self, coef: Array) -> Array:
        """Minus the second derivative of the log-likelihood. It need not be positive definite."""
        return self._holding_fixed(self.reduce(lambda rows: rows.own_observed_information(coef)))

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
        return self.rows.pearson(self, coef)

    def log_likelihood(self, coef: Array, deviance: float) -> float:
        """The log-likelihood behind R's AIC, at coefficients that have this deviance."""
        # R takes the dispersion from the deviance: per row if gaussian, and otherwise per weight.
        dispersion = deviance / (self.n_rows if self.family.is_squared_error else self.total_weight)

        def of(rows: Problem) -> float:
            family, (eta, mu) = rows.family, rows.fitted(coef)
            total = family.log_likelihood(rows.y, mu, rows.weights, dispersion)
            if family.estimates_dispersion:
                return total
            beyond = family.deviances_at(rows.y, eta, mu) - family.deviances(rows.y, mu)
            return total - rows.weights @ beyond / 2  # for a mean that is held off its bound

        return self.reduce(of)

    def gram(self) -> Array:
        """X'WX with the rows' own weights."""

        def of(rows: Problem) -> Array:
            squares = Problem(rows.matrix, Gaussian("identity"), rows.y, rows.weights)
            return squares.information(np.zeros(rows.matrix.width))

        return self.reduce(of)

    def own_pearson(self, coef: Array) -> float:
        """`pearson` of the rows that are held."""
        mu = self.fitted(coef)[1]
        return float(self.weights @ self.family.pearson_residuals(self.y, mu) ** 2)

    def own_deviance_and_score(self, coef: Array, exact: bool) -> tuple[float, Array]:
        """`evaluate` on the rows that are held."""
        deviance, score = 0.0, np.zeros(self.matrix.mapping.shape[0])
        for chunk, eta, mu in self.means(coef):
            y, weights = self.y[chunk.rows], self.weights[chunk.rows]
            if exact:
                deviance += weights @ self._likelihood.deviances_at(y, eta, mu)
            score += chunk.transpose_dot(weights * self._likelihood.working(y, eta, mu)[0])
        return deviance, score @ self.matrix.mapping

    def own_information(self, coef: Array) -> Array:
        """`information` of the rows that are held."""
        gram = self.matrix.empty_gram()
        for chunk, eta, mu in self.means(coef):
            curvature = self._likelihood.working(self.y[chunk.rows], eta, mu)[1]
            chunk.add_gram(self.weights[chunk.rows] * curvature, gram)
        return self.matrix.finish_gram(gram)

    def own_observed_information(self, coef: Array) -> Array:
        """`observed_information` of the rows that are held."""
        rising, falling = self.matrix.empty_gram(), self.matrix.empty_gram()
        for chunk, eta, mu in self.means(coef):
            curvature = self._likelihood.observed_curvature(self.y[chunk.rows], eta, mu)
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
        return (((sides < 0) & (mu < NEAR_LIMIT)) | ((sides > 0) & (mu > 1 - NEAR_LIMIT)))[None]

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
        excluded, rows = rule(self), self.rows.excluding(rule)
        weights = self._weights_without(excluded)
        return replace(self, weights=weights, excluded=excluded, fixed=fixed, rows=rows)

    def _weights_without(self, excluded: Array) -> Array:
        return np.where(excluded[0], 0, self.weights)
