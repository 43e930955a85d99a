"""The negative binomial's theta, at given means."""

from functools import cache, partial

import numpy as np
from scipy import optimize, special

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.negative_binomial import MAX_THETA
from glmwidgets.fitting.solver.problem import Problem

_LEAST_LOG_THETA = -20


def best_theta(problem: Problem, coef: Array, near: float) -> float:
    """The theta of greatest likelihood, searched for from the last one."""
    known: dict[Problem, tuple[Array, Array, Array]] = {}

    def prepared(rows: Problem) -> tuple[Array, Array, Array]:
        """The means, the distinct counts and the weight of each."""
        if rows not in known:
            counts, which = np.unique(rows.y, return_inverse=True)
            known[rows] = rows.fitted(coef)[1], counts, np.bincount(which, rows.weights)
        return known[rows]

    def own_score(theta: float, rows: Problem) -> float:
        mu, counts, frequency = prepared(rows)
        gamma = frequency @ (special.digamma(counts + theta) - special.digamma(theta))
        return gamma - rows.weights @ (np.log1p(mu / theta) + (rows.y - mu) / (mu + theta))

    @cache
    def score(log_theta: float) -> float:
        return problem.reduce(partial(own_score, np.exp(log_theta)))

    # No spread beyond Poisson's means that the likelihood rises all the way to theta = infinity.
    excess = problem.reduce(
        lambda rows: rows.weights @ ((rows.y - prepared(rows)[0]) ** 2 - rows.y)
    )
    if excess <= 0:
        return MAX_THETA
    low = high = np.log(1.0 if near == MAX_THETA else near)
    while score(low) < 0 and low > _LEAST_LOG_THETA:
        low, high = low - 1, low
    while score(high) > 0:
        low, high = high, high + 1
        if high > np.log(MAX_THETA):
            return MAX_THETA
    return float(np.exp(optimize.brentq(score, low, high, xtol=1e-12) if score(low) > 0 else low))
