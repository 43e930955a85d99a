"""One GLM at many penalties. The rows are prepared once, and each fit starts from the last."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from glmwidgets.data.split import Split
from glmwidgets.data.table import Array
from glmwidgets.fitting.families.negative_binomial import MAX_THETA, NegativeBinomial, lacks_theta
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.fit import Fit
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.solver.steps import Strength

STEPS = 50


class Refitter:
    """A GLM's settings, apart from the penalty, on fixed rows."""

    def __init__(self, model: Any, rows: Split) -> None:
        self._model = clone(model)
        self._prepared = self._model.prepare(rows)
        self._recent: list[tuple[Strength, Solution]] = []  # the last two penalised fits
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
        model.firth = model.firth and not strength.total  # a penalty takes its place
        model.finish(self._prepared, self._guess(strength))
        solution = model.fit_.inference.solution
        model.fit_.inference.solution = replace(solution, information=None)  # a path holds 50 fits
        usable = strength.total and solution.converged
        self._recent = [*self._recent[-1:], (strength, solution)] if usable else []
        return model

    def drop_firth(self) -> None:
        """From now on, no penalty means the plain fit."""
        self._model.firth = False

    def steps(
        self, strengths: Sequence[float] | Array, l1_share: float
    ) -> Iterator[tuple[float, Any]]:
        """Each of some rising strengths with its fit, from the strongest, which is the quickest."""
        return ((total, self.fit(Strength(total, l1_share))) for total in strengths[::-1])

    def path(self, strengths: Sequence[float] | Array, l1_share: float) -> pd.DataFrame:
        """The scaled coefficients at rising strengths."""
        return path_table(dict(self.steps(strengths, l1_share)))

    def _guess(self, strength: Strength) -> Solution | None:
        """The last fit, carried on along the path, which is nearly straight between kinks."""
        if not self._recent or not strength.total:
            return None
        (earlier, first), (later, last) = self._recent[0], self._recent[-1]
        ahead, behind = strength.total - later.total, later.total - earlier.total
        straight = (
            self._prepared.training.problem.family.is_unbounded
            and earlier.l1_share == strength.l1_share
        )
        straight = straight and len(first.coef) == len(last.coef)  # bands may have merged
        if not straight or not 0 < abs(ahead) <= 2 * abs(behind):
            return last
        coef = last.coef + (last.coef - first.coef) * ahead / behind
        return replace(last, coef=np.where(coef * last.coef > 0, coef, 0))

    def strengths(self, l1_share: float) -> Array:
        """Evenly on a log scale, from hardly any penalty to one that leaves no effect."""
        if self._sizes is None:
            problem = self._prepared.training.problem.for_penalty(True)
            if lacks_theta(problem.family):
                nearly_poisson = NegativeBinomial(problem.family.link_name, MAX_THETA)
                problem = replace(problem, family=nearly_poisson)
            null, total = problem.null_coef(), problem.total_weight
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


def path_table(models: Mapping[float, Any], target_class: Any = None) -> pd.DataFrame:
    """Strengths by scaled coefficients, of one class if there are classes; by default the last."""
    fits = {strength: models[strength].fit_ for strength in sorted(models)}
    rows = []
    for fit in fits.values():  # whose monotone bands may differ, so that some cells are empty
        coef = pd.Series(_class_coef(fit, target_class), fit.design.labels)
        rows.append(coef.iloc[np.flatnonzero(fit.design.free[1:]) + 1])
    return pd.DataFrame(rows, pd.Index(list(fits), name="strength"))


def _class_coef(fit: Fit, target_class: Any) -> Array:
    """As in the table of coefficients, a multinomial's are against the first class."""
    classes = fit.classes or []
    position = classes.index(target_class) if target_class in classes else -1
    if isinstance(fit.family, Ordinal):
        return fit.coef[:, -1]
    if len(classes) > 2:
        return fit.coef[:, position] - fit.coef[:, 0]
    return -fit.coef[:, 0] if position == 0 else fit.coef[:, 0]
