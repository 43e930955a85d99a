"""One Newton step: the minimum of a quadratic plus the penalty."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg, optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, Ridge, enet_path

from glmwidgets.data.table import Array
from glmwidgets.fitting.solver.problem import Problem

# Takes the coefficients and the score there; returns the coefficients to move to.
NewtonStep: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Penalty:
    """``l1 * sum|b| + l2 / 2 * sum(b^2) + b'Sb / 2``, added to half the deviance."""

    l1: Array  # for each coefficient
    l2: Array
    matrix: Any = None  # S, which is sparse
    rises: Array | None = None  # combinations of the coefficients that may not be negative

    def __bool__(self) -> bool:
        return bool(self.l1.any() or self.l2.any()) or self.matrix is not None

    def __call__(self, coef: Array) -> float:
        return self.l1 @ np.abs(coef) + coef @ self.slope(coef) / 2

    def slope(self, coef: Array) -> Array:
        """The gradient of all but the L1 part."""
        return self.l2 * coef if self.matrix is None else self.l2 * coef + self.matrix @ coef

    def curvature(self, information: Array) -> Array:
        """The objective's second derivatives."""
        hessian = information.copy()
        hessian[np.diag_indices_from(hessian)] += self.l2
        if self.matrix is not None:
            entries = self.matrix.tocoo()
            hessian[entries.coords] += entries.data
        return hessian

    def among(self, kept: Array) -> "Penalty":
        """The L1, L2 and matrix parts, for only some of the coefficients."""
        return Penalty(self.l1[kept], self.l2[kept], self.matrix[kept][:, kept])

    def gain(self, start: Array, end: Array, score: Array, at: Array) -> float:
        """The fall in the objective from ``start`` to ``end``, going by its slope ``at`` a point."""
        return (score - self.slope(at)) @ (end - start) - self.l1 @ (np.abs(end) - np.abs(start))

    def coordinate_gain(self, coef: Array, score: Array, curvature: Array) -> float:
        """The most that moving one coefficient alone would gain: zero at the optimum."""
        slope, curvature = score - self.slope(coef), curvature + self.l2
        if self.matrix is not None:
            curvature = curvature + self.matrix.diagonal()
        if self.rises is not None:  # a monotone term's coefficients cannot move alone
            slope = np.where(self.rises.any(axis=0), 0, slope)
        curvature = np.where(curvature > 0, curvature, np.inf)
        free = coef + slope / curvature
        step = np.sign(free) * np.maximum(np.abs(free) - self.l1 / curvature, 0) - coef
        return float(np.max(curvature * step**2, initial=0, where=step != 0))


@dataclass(frozen=True)
class Strength:
    """The penalty on ``deviance / (2n)``: ``total * (l1_share * sum|b| + (1 - l1_share) / 2 * sum(b^2))``."""

    total: float = 0.0
    l1_share: float = 0.0

    def penalty(self, problem: Problem) -> Penalty:
        """The same penalty on half the deviance."""
        each = self.total * problem.total_weight * problem.penalised
        return Penalty(each * self.l1_share, each * (1 - self.l1_share))


class Quadratic(NamedTuple):
    """The objective near a point."""

    minimum: NewtonStep
    diagonal: Array  # of the information
    information: Array | None  # None if it is too large to be held
    measured_at: Array | None  # None if each step measures it anew

    @classmethod
    def of(cls, information: Array, penalty: Penalty, measured_at: Array) -> "Quadratic":
        """The one with a given information matrix."""
        return cls(
            newton_step(information, penalty), np.diag(information), information, measured_at
        )


def try_cholesky(gram: Array) -> Array | None:
    """The lower factor, if there is one. NumPy's, since SciPy's threads would fight with its."""
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return None
    return lower if np.isfinite(np.diag(lower)).all() else None


def cholesky(gram: Array) -> Array:
    """The lower factor. A singular matrix gets the least extra on its diagonal that will do."""
    size = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    unit = gram / size / size[:, None]
    for extra in [0, *np.logspace(-13, 0, 14)]:
        unit[np.diag_indices_from(unit)] += extra
        if (lower := try_cholesky(unit)) is not None and np.diag(lower).min(initial=1) > 1e-7:
            return lower * size[:, None]
    return gram * np.nan  # only a matrix that is not finite gets here


def inverse_root(gram: Array) -> Array:
    """An upper triangle R for which R R' is the inverse."""
    lower = cholesky(gram)
    return linalg.lapack.dtrtri(lower.T, overwrite_c=True)[0] if len(lower) else lower


def _solve(lower: Array, vector: Array) -> Array:
    return linalg.cho_solve((lower.T, False), vector, check_finite=False)


def newton_step(information: Array, penalty: Penalty) -> NewtonStep:
    """The step for a given information matrix, which may be reused at later points."""
    hessian = penalty.curvature(information)
    if penalty.l1.any():
        return lambda coef, score: _lasso(hessian, score - penalty.slope(coef), penalty.l1, coef)
    lower = cholesky(hessian)

    def free(coef: Array, score: Array) -> Array:
        return coef + _solve(lower, score - penalty.slope(coef))

    if penalty.rises is None:
        return free
    pushes = linalg.solve_triangular(lower, penalty.rises.T, lower=True, check_finite=False)
    return lambda coef, score: _nearest_rising(free(coef, score), lower, pushes)


def _nearest_rising(free: Array, lower: Array, pushes: Array) -> Array:
    """The quadratic's minimum where no rise is negative, by non-negative least squares on its dual."""
    whitened, sizes = lower.T @ free, np.linalg.norm(pushes, axis=0)
    if not np.isfinite(whitened).all():
        return free
    span, triangle = np.linalg.qr(pushes / sizes)
    amounts = optimize.nnls(triangle, -span.T @ whitened, maxiter=30 * len(sizes))[0]
    return free + linalg.solve_triangular(lower, pushes @ (amounts / sizes), lower=True, trans="T")


def corrected(step: NewtonStep, moves: list[tuple[Array, Array]]) -> NewtonStep:
    """A smooth step with what some moves, each with the fall in the score, showed of the curvature.

    This is L-BFGS's recursion (Nocedal, 1980), with ``step`` as its first guess.
    """
    if not moves:
        return step
    (move, fall), earlier = moves[-1], corrected(step, moves[:-1])

    def better(coef: Array, score: Array) -> Array:
        along = move @ score / (move @ fall)
        rest = earlier(coef, score - along * fall) - coef
        return coef + rest + (along - fall @ rest / (move @ fall)) * move

    return better


def _lasso(hessian: Array, score: Array, l1: Array, coef: Array) -> Array:
    """With the signs known, the step is a linear solve.

    They are guessed, and each solve shows which to change. Where that does not settle, coordinate
    descent makes a better guess.
    """
    guess = coef
    for tolerance in (None, 1e-3, 1e-6, 1e-10, 1e-14):
        if tolerance is not None:
            guess = _coordinate_descent(hessian, score + hessian @ coef, l1, guess, tolerance)
        signs = np.sign(guess) * (l1 > 0)
        for _ in range(8):
            active = (signs != 0) | (l1 == 0)
            exact = np.where(active, guess, 0)
            slope = score - hessian @ (exact - coef) - l1 * signs
            exact[active] += _solve(cholesky(hessian[np.ix_(active, active)]), slope[active])
            slope = score - hessian @ (exact - coef)
            leaving, entering = exact * signs < 0, (np.abs(slope) > l1 * (1 + 1e-9)) & ~active
            if not (leaving | entering).any():
                return exact
            signs = np.where(entering, np.sign(slope), signs * ~leaving)
    return guess


def _coordinate_descent(
    hessian: Array, linear: Array, l1: Array, start: Array, tol: float
) -> Array:
    """Minimise ``b'Hb / 2 - linear'b + l1'|b|``, with the intercepts eliminated first."""
    on, off = l1 > 0, l1 == 0
    cross, own = hessian[np.ix_(off, on)], cholesky(hessian[np.ix_(off, off)])
    through, level = _solve(own, cross), _solve(own, linear[off])
    gram = np.ascontiguousarray(hessian[np.ix_(on, on)] - cross.T @ through)
    target = linear[on] - cross.T @ level
    lower = cholesky(gram)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = enet_path(
            lower.T,
            linalg.solve_triangular(lower, target, lower=True),
            l1_ratio=1,
            alphas=np.array([l1.max() / len(gram)]),
            precompute=gram,
            Xy=target,
            coef_init=start[on],
            check_input=False,
            tol=tol,
            max_iter=10_000,
        )
    result = np.empty_like(start)
    result[on] = path[1][:, 0]
    result[off] = level - through @ result[on]
    return result


def wide_quadratic(problem: Problem, penalty: Penalty, start: Array) -> Quadratic:
    """For more columns than an information matrix can hold. A step is a scikit-learn regression."""
    first = int(problem.has_intercept)
    columns: Any = problem.matrix.select(np.arange(first, problem.matrix.width)).build()
    l1, l2 = penalty.l1.max(), penalty.l2.max()

    def step(coef: Array, score: Array) -> Array:
        eta, mu = problem.fitted(coef)
        slope, curvature = problem.family.working(problem.y, eta, mu)
        weights = problem.weights * curvature
        working = eta - (0 if problem.offset is None else problem.offset) + slope / curvature
        # A zero stays out until its slope beats the penalty, which the next step checks again.
        used = np.flatnonzero((coef[first:] != 0) | (np.abs(score[first:]) >= l1))
        used = used if len(used) else np.zeros(1, int)
        if l1:
            model = ElasticNet(
                (l1 + l2) / weights.sum(), l1_ratio=l1 / (l1 + l2), warm_start=True, tol=1e-10
            )
            model.precompute = not sparse.issparse(columns) and len(used) < len(weights)
            model.coef_ = coef[first:][used]
        else:
            model = Ridge(l2, tol=1e-12, solver="lsqr" if sparse.issparse(columns) else "auto")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(fit_intercept=bool(first)).fit(columns[:, used], working, weights)
        result = np.zeros(len(coef))
        result[:first], result[first + used] = model.intercept_, model.coef_
        return result

    weights = problem.weights * problem.family.working(problem.y, *problem.fitted(start))[1]
    return Quadratic(
        step, np.r_[[weights.sum()][:first], sums_of_squares(columns, weights)], None, None
    )


def sums_of_squares(columns: Any, weights: Array) -> Array:
    """The diagonal of X'WX, for a dense or a sparse X."""
    if sparse.issparse(columns):
        return weights @ columns.power(2)
    return np.einsum("n,np,np->p", weights, columns, columns)
