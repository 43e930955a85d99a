"""Huber regression, which scikit-learn fits."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import HuberRegressor

from glmwidgets.errors import needs_memory
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.routes import fit_problem
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.fitting.solver.wide import fit_with


def fit_huber(problem: Problem, alpha: float, threshold: float) -> tuple[Problem, Solution]:
    """Minimise scikit-learn's Huber objective, in units where its optimiser does well."""
    if not problem.rows.in_one_place:
        raise needs_memory("Huber regression")
    problem, start = fit_problem(problem, Strength(alpha / problem.total_weight))
    y = problem.y - (0 if problem.offset is None else problem.offset)
    first = int(problem.has_intercept)
    centre = np.median(y) * first
    unit = float(np.median(np.abs(y - centre)) or np.abs(y - centre).max() or 1)
    sizes = np.ones(problem.matrix.width)
    if not alpha:  # nothing depends on the columns' units, so they can be standardised too
        sizes = np.sqrt(np.diag(problem.information(start.coef)) / problem.total_weight)
    matrix = replace(problem.matrix, mapping=problem.matrix.mapping.multiply(1 / sizes).tocsc())
    model = HuberRegressor(epsilon=threshold, alpha=alpha * unit, max_iter=2000, tol=1e-9)
    converged = fit_with(model, replace(problem, matrix=matrix), (y - centre) / unit)
    coef = np.r_[[model.intercept_ + centre / unit][:first], model.coef_] * unit / sizes
    return problem, Solution(coef, problem.evaluate(coef)[0], model.n_iter_, converged)
