"""Inference for another library's fit, valid only if it solves the score equations of the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.adapters.columns.expansion import Expansion
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.bases import Basis
from glmwidgets.fitting.design import Block, Design, joined
from glmwidgets.fitting.fit import Fit, Target, as_problem, fit_glm
from glmwidgets.fitting.inference import Inference, Uncertainty
from glmwidgets.fitting.limits import MAX_COEFFICIENTS
from glmwidgets.fitting.parts import problem_over
from glmwidgets.fitting.problems import Problem
from glmwidgets.fitting.solver import Solution
from glmwidgets.fitting.validity import Circumstances, Reason, why_invalid

if TYPE_CHECKING:
    from glmwidgets.adapters.foreign import ForeignModel

_CLOSE = 0.01  # in chi-square: no coefficient is then a tenth of a standard error from the optimum


class _Term(Basis):
    """Names for some of the model's own columns; never evaluated."""

    @property
    def parts(self) -> list[Name]:
        return list(self.columns)


@dataclass
class Refit:
    """Finds the maximum-likelihood fit on the model's own columns, and compares the two."""

    holds_rows = True
    model: "ForeignModel"
    expansion: Expansion
    rows: Split

    @cached_property
    def _names(self) -> Design:
        """The model's columns as terms. A column of ones is left to the intercept."""
        blocks = []
        for parts, run in groupby(
            self.model.columns, lambda c: c.term or self.expansion.ordered(c.sources)
        ):
            label = joined(list(parts)) if parts else "constant"
            blocks.append(Block((_Term(label, parts, [column.name for column in run]),)))
        design = Design(blocks, self.model.has_intercept)
        design.free[1:] = [bool(c.sources) or not design.intercept for c in self.model.columns]
        return design

    @cached_property
    def _problem(self) -> Problem:
        model, rows = self.model, self.rows
        if rows.y is None:
            raise UnavailableError("This needs the target. Pass y to explain() or explore().")
        target = Target(model.family, model.classes, model.forward)
        design, to_design, count = self.expansion.design, self.expansion.to_design, len(model.coef)
        free = np.flatnonzero(self._names.free)

        def build(part: Split) -> Problem:
            problem = as_problem(design, target, part)
            matrix = problem.matrix.rebased(to_design, np.arange(count))
            matrix = replace(matrix, to_design=sparse.eye_array(count, format="csc"))
            return replace(problem, matrix=matrix.select(free))

        return problem_over(rows.weighted(), build)

    @cached_property
    def _own_coef(self) -> Array:
        """The model's coefficients as the solver would hold them."""
        coef = self.model.coef.copy()
        for at, column in enumerate(self.model.columns, 1):
            if self.model.has_intercept and not column.sources:
                coef[0] += coef[at] * sum(column.parts.values())
        coef = coef[self._problem.matrix.positions]
        return coef[:, 0] if coef.shape[1] == 1 else (coef[:, 1:] - coef[:, :1]).T.ravel()

    @cached_property
    def _best(self) -> tuple[Fit, Inference]:
        fit = fit_glm(self._names, self._problem, self.model.classes)
        return fit, fit.inference

    @cached_property
    def _circumstances(self) -> Circumstances:
        """The library's account and, unless that settles it, what a refit shows."""
        y = self.rows.y
        facts = replace(
            self.model.circumstances,
            has_target=y is not None,
            too_many_coefficients=self.model.coef.size > MAX_COEFFICIENTS,
            has_all_classes=y is None or len(y.unique()) >= len(self.model.classes or []),
        )
        if why_invalid(facts):
            return facts
        best = self._best[1]
        with np.errstate(all="ignore"):
            gap = self._problem.evaluate(self._own_coef)[0] - best.statistics["deviance"]
        rounding = 1e-12 * best.statistics["null_deviance"]
        separated = best.solution.drift is not None
        return replace(
            facts,
            on_boundary=best.circumstances.on_boundary,
            converged=best.circumstances.converged,
            own_covariance_separated=bool(self.model.other_errors) and separated,
            is_maximum=gap <= _CLOSE * np.nan_to_num(best.spread["dispersion"]) + rounding,
        )

    @property
    def withheld(self) -> Reason | None:
        """Why there are no standard errors, if there are none."""
        return why_invalid(self._circumstances)

    @cached_property
    def notes(self) -> list[str]:
        """Why there are no intervals, or what to know about them."""
        if self.withheld:
            fitted = "_best" in self.__dict__ and self._best[1].solution.drift is not None
            return [*(self._best[0].notes[-1:] if fitted else []), self.withheld.note]
        fit, inference = self._best
        notes = [note for note in fit.notes if not note.startswith("Aliased")]
        return notes + ([] if self.model.other_errors else inference.notes)

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance of the model's coefficients, with the directions that have none."""
        if self.withheld or (ours := self._best[1].uncertainty) is None:
            return None
        result = ours if ours.drift is not None else self.model.uncertainty or ours
        aliased = np.flatnonzero(self._best[0].aliased)
        if len(aliased) == 0:
            return result
        # Redundant columns can trade coefficients freely; only what that leaves alone has an error.
        gram, positions = self._problem.gram(), self._problem.matrix.positions
        lost, size = (
            np.isin(positions, aliased),
            np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1)),
        )
        unit, free = gram / size / size[:, None], np.zeros((len(self.model.coef), len(aliased)))
        free[positions[lost]] = np.eye(len(aliased))
        free[positions[~lost]] = -np.linalg.lstsq(unit[~lost][:, ~lost], unit[~lost][:, lost])[0]
        free[positions] /= size[:, None]
        classes = self.model.coef.shape[1]
        free = np.einsum("pr,kl->pkrl", free, np.eye(classes)).reshape(len(free), classes, -1)
        free *= 1e4 * np.sqrt(self._best[1].spread["dispersion"])
        if ours.drift is not None:
            return replace(result, drift=np.concatenate([ours.drift, free], axis=2))
        return replace(result, drift=free, why="not identified: other columns determine this one")

    def statistics(self) -> dict[str, Any]:
        """The deviances of the model's own coefficients on these rows."""
        if self.withheld is None:
            return self._best[1].statistics | self.model.statistics
        solution = Solution(self._own_coef, np.nan, 0, True)
        return Inference(
            self._names, self._problem, self._problem, solution, self._circumstances
        ).statistics

    def anova(self, sequential: bool) -> pd.DataFrame:
        """A test per term."""
        if self.withheld:
            raise UnavailableError(f"{self.withheld.text}, so terms cannot be tested.")
        if self.model.other_errors:
            raise UnavailableError(
                f"The result uses {self.model.other_errors}, which a likelihood-ratio test would "
                "ignore. Use its own wald_test_terms(), or importance(method='t')."
            )
        table = self._best[1].anova(sequential)
        return table[(table["term"] != "constant") | (table["df"] > 0)].reset_index(drop=True)
