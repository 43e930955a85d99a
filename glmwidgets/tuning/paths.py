"""One GLM at many penalties. The rows are prepared once, and each fit starts from the last."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from glmwidgets.data.split import Split
from glmwidgets.data.table import Array
from glmwidgets.fitting.problems import MultinomialProblem
from glmwidgets.fitting.routes import Strength
from glmwidgets.fitting.solver import Solution

STEPS = 50


class Refitter:
    """A GLM's settings, apart from the penalty, on fixed rows."""

    def __init__(self, model: Any, rows: Split) -> None:
        self._model = clone(model)
        self._prepared = self._model.prepare(rows.table, rows.y, rows.weights)
        self._last: Solution | None = None
        self._sizes: tuple[float, float] | None = None

    def strength_of(self, model: Any) -> Strength:
        """A model's two keywords as a strength and an L1 share on these rows."""
        return self._prepared.units.strength(model.l1_regularization, model.l2_regularization)

    def keywords(self, strength: Strength) -> list[float]:
        """A penalty as the estimator's two keywords."""
        return self._prepared.units.keywords(strength)

    def fit(self, strength: Strength) -> Any:
        """A fitted estimator with this penalty."""
        model = copy(self._model)  # a clone would cost as much as the fit
        model.l1_regularization, model.l2_regularization = self.keywords(strength)
        model.finish(self._prepared, self._last if strength.total else None)
        solution = model.fit_.inference.solution
        self._last = solution if strength.total and solution.converged else None
        return model

    def strengths(self, l1_share: float) -> Array:
        """Evenly on a log scale, from hardly any penalty to one that leaves no effect."""
        if self._sizes is None:
            problem = self._prepared.problem
            if problem.family.name == "negative_binomial" and problem.family.theta is None:
                problem = replace(problem, family=replace(problem.family, theta=1e7))
            if isinstance(problem, MultinomialProblem):
                problem = replace(problem, symmetric=True)
            null, total = problem.null_coef(), problem.weights.sum()
            score = np.abs(problem.evaluate(null)[1][problem.penalised]).max(initial=0)
            rows = problem.take(np.arange(0, len(problem.y), len(problem.y) // 5000 + 1))
            curvature = (
                np.diag(rows.information(null))[problem.penalised].mean()
                if len(null) <= 3000
                else 0
            )
            self._sizes = float(score / total) or 1.0, float(curvature / rows.weights.sum()) or 1.0
        lasso, ridge = self._sizes
        top = min(
            lasso / l1_share if l1_share else np.inf,
            100 * ridge / (1 - l1_share) if l1_share < 1 else np.inf,
        )
        return 1.05 * top * np.logspace(-4 if l1_share else -5, 0, STEPS)
