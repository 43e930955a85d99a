"""Inference for another library's fit, valid only if it solves the score equations of the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.adapters.columns.expansion import Expansion
from glmwidgets.adapters.foreign_model import ForeignModel
from glmwidgets.adapters.reported import Comparison
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.bases import Basis
from glmwidgets.fitting.design import Block, Design, joined
from glmwidgets.fitting.families.power import PowerVariance
from glmwidgets.fitting.fit import Fit, Method, fit_as_posed
from glmwidgets.fitting.inference import Inference, Uncertainty
from glmwidgets.fitting.inference import notes as wording
from glmwidgets.fitting.inference.undetermined import EmptyCells, Separation, Undetermined
from glmwidgets.fitting.inference.validity import (
    Circumstances,
    Reason,
    is_likelihood_fit,
    why_invalid,
)
from glmwidgets.fitting.limits import MAX_COEFFICIENTS
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.solver.parts import problem_over
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.training import Target, as_problem

_CLOSE = 0.01  # in chi-square: no coefficient is then a tenth of a standard error from the optimum
_STOPPED_EARLY = 1.0  # in deviance: a fit of other rows would be further from the optimum than this
_MEAN_ROUNDING = 1e-13  # of a fitted mean, relative to the target and the intercept
_SUM_ROUNDING = 1e-14  # of a deviance, relative to the parts that cancel in it


class _Term(Basis):
    """Names for some of the model's own columns; never evaluated."""

    @property
    def parts(self) -> list[Name]:
        return list(self.columns)


def _size_of_parts(rows: Problem) -> Array:
    """Roughly how large the parts are that cancel in each row's deviance."""
    if not isinstance(rows.family, PowerVariance):
        return np.ones(len(rows.y))
    return np.abs(rows.y) ** (2 - rows.family.power)


@dataclass
class Refit:
    """Finds the maximum-likelihood fit on the model's own columns, and compares the two."""

    holds_rows = True
    model: ForeignModel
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
        design.sources[1:] = [self.expansion.ordered(c.sources) for c in self.model.columns]
        return design

    @cached_property
    def _problem(self) -> Problem:
        model, rows = self.model, self.rows
        if not rows.has_target:
            raise UnavailableError("This needs the target. Pass y to explain() or explore().")
        target = Target(model.family, model.classes, model.forward)
        design, to_design, count = self.expansion.design, self.expansion.to_design, len(model.coef)
        free = np.flatnonzero(self._names.free)

        def build(part: MemorySplit) -> Problem:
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
        return self._problem.from_cells(coef[self._problem.matrix.positions])

    def _recounted(self, inference: Inference) -> Inference:
        """A new inference, with the library's own count of rows and its dispersion."""
        if self.model.counting.changes_spread:
            # Errors, tests and the note on overdispersion all follow from `spread`.
            inference.spread = self.model.counting.spread(
                inference.spread, self._problem, self._own_coef
            )
        return inference

    @cached_property
    def _best(self) -> tuple[Fit, Inference]:
        fit = fit_as_posed(self._names, self._problem, self.model.classes, Method())
        return fit, self._recounted(fit.inference)

    def _as_it_is(self, circumstances: Circumstances) -> Inference:
        """The inference of the model's own coefficients, with no refit."""
        solution = Solution(self._own_coef, np.nan, 0, True)
        problem = self._problem
        return self._recounted(Inference(self._names, problem, problem, solution, circumstances))

    @cached_property
    def _comparison(self) -> Comparison | None:
        """The library's covariance beside ours, if both exist and the fit is not separated."""
        reported, best = self.model.reported, self._best[1]
        if reported is None or best.uncertainty is None or best.solution.limit is not None:
            return None
        return Comparison(reported, best.uncertainty.root)

    @property
    def _assumes(self) -> str | None:
        """What sets the library's covariance apart from any that we can compute."""
        return None if self.model.reported is None else self.model.reported.assumes

    @property
    def _unusual(self) -> str | None:
        """What the standard errors assume, if not what R's glm would."""
        dispersion = self.model.counting.dispersion
        if self._assumes or dispersion is None:
            return self._assumes
        if isinstance(dispersion, str):
            return f"a dispersion estimated from the {dispersion.replace('pearson', 'Pearson')} residuals"
        return f"a dispersion fixed at {dispersion:g}"

    @cached_property
    def _account(self) -> Circumstances:
        """What is known without a refit."""
        y = self.rows.preview.y
        return replace(
            self.model.circumstances,
            has_target=y is not None,
            too_many_coefficients=self.model.coef.size > MAX_COEFFICIENTS,
            has_all_classes=y is None or len(y.unique()) >= len(self.model.classes or []),
        )

    @cached_property
    def _circumstances(self) -> Circumstances:
        """That account and, unless it settles the matter, what a refit shows."""
        facts = self._account
        if not is_likelihood_fit(facts):
            return facts
        best = self._best[1]
        facts = replace(
            facts,
            on_boundary=best.circumstances.on_boundary,
            converged=best.circumstances.converged,
            is_maximum=self._is_maximum(),
        )
        if not self._assumes:
            return facts
        if self._comparison is None:
            return replace(facts, own_covariance_separated=best.solution.limit is not None)
        return replace(
            facts,
            own_covariance_imprecise=self._comparison.is_imprecise,
            own_covariance_undefined=self._comparison.reported.root is None,
            own_covariance_miscounts=self._comparison.reported.miscounts_rows,
        )

    @np.errstate(all="ignore")
    def _is_maximum(self) -> bool:
        if self.model.own_method is not None:  # the library's word on convergence has to do
            return True
        if self.model.counting.constraints:
            return self._is_constrained_maximum()
        best, problem = self._best[1], self._problem
        least = best.statistics["deviance"]
        gap = problem.evaluate(self._own_coef)[0] - least
        if problem.family.is_squared_error:
            # Nothing cancels, so an exact fit can be told from a near one.
            squares = problem.reduce(lambda rows: rows.weights @ rows.y**2)
            squares += problem.total_weight * self.model.coef[0, 0] ** 2  # as beside a year
            rounding = _SUM_ROUNDING * least + _MEAN_ROUNDING**2 * squares
        else:
            size = problem.reduce(lambda rows: rows.weights @ _size_of_parts(rows))
            rounding = _SUM_ROUNDING * size
        return bool(gap <= _CLOSE * np.nan_to_num(best.spread["dispersion"]) + rounding)

    def _is_constrained_maximum(self) -> bool:
        """The score test, in the directions that the constraints leave free."""
        comparison = self._comparison
        if comparison is None or comparison.reported.root is None or comparison.fixes_a_coefficient:
            return False
        root = comparison.reported.root[self._problem.matrix.positions]
        dispersion = self._as_it_is(Circumstances()).spread["dispersion"]
        score = self._problem.evaluate(self._own_coef)[1] / dispersion
        return bool(np.square(score @ root).sum() <= _CLOSE)

    @property
    def withheld(self) -> Reason | None:
        """Why there are no standard errors, if there are none."""
        return why_invalid(self._circumstances)

    @cached_property
    def notes(self) -> list[Note]:
        """Why there are no intervals, or what to know about them."""
        notes = []
        if not self.withheld or self.separation is not None:
            fit, inference = self._best
            facts, limit = inference.circumstances, inference.solution.limit
            notes = wording.on_fit(self._names, fit.family, facts, self.separation, limit)
        if self.withheld:
            return [*notes, self.withheld.note]
        if self._unusual and inference.uncertainty is not None:
            text = f"Standard errors are the result's own, with {self._unusual}."
            return [Note("own_covariance", text), *notes]
        return notes + inference.notes

    def _ours_or_theirs(self, ours: Uncertainty) -> Uncertainty:
        """The library's covariance where it passes its checks, and otherwise ours.

        The tests are t or z as in R, unless the covariance is of a kind that R's glm lacks.
        """
        if self.model.counting.estimates_dispersion(self._problem):
            ours = replace(ours, df=self._best[1].spread["df_residual"])
        else:
            ours = replace(ours, df=np.inf)
        comparison = self._comparison
        if comparison is None or comparison.reported.root is None:
            return ours
        reported, root = comparison.reported, comparison.reported.root
        theirs = replace(ours, root=root.reshape(*self.model.coef.shape, -1))
        if reported.assumes:
            return theirs if reported.df is None else replace(theirs, df=reported.df)
        if comparison.agrees or (reported.is_observed and comparison.is_sound):
            return theirs
        return ours

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance of the model's coefficients."""
        if self.withheld or (ours := self._best[1].uncertainty) is None:
            return None
        return self._ours_or_theirs(ours)

    @property
    def _is_our_fit(self) -> bool:
        """Whether the refit found the model's own coefficients, whatever became of their errors."""
        if self.model.own_method is not None:
            return False
        facts = self._circumstances
        return is_likelihood_fit(self._account) and facts.converged and facts.is_maximum

    @property
    def information_root(self) -> Array | None:
        """The refit's, which does not depend on the library's covariance."""
        return self._best[1].information_root if self._is_our_fit else None

    @property
    def aliasing(self) -> Undetermined | None:
        """The directions in which redundant columns can trade coefficients freely."""
        return self._best[0].aliasing if self._is_our_fit else None

    @property
    def empty_cells(self) -> EmptyCells | None:
        """The cells of interactions that no row determines."""
        return self._best[0].empty_cells if self._is_our_fit else None

    @cached_property
    def separation(self) -> Separation | None:
        """The part of the model's coefficients that is only where its solver stopped."""
        if not (self.model.family.can_separate and is_likelihood_fit(self._account)):
            return None
        best = self._best[1]
        if best.solution.limit is None:
            return None
        with np.errstate(all="ignore"):
            gap = self._problem.evaluate(self._own_coef)[0] - best.statistics["deviance"]
        return best.separation_of(self.model.coef) if gap < _STOPPED_EARLY else None

    def statistics(self) -> dict[str, Any]:
        """The deviances of the model's own coefficients on these rows."""
        counting = self.model.counting
        method = self.model.own_method
        is_our_fit = not self.withheld and not counting.constraints and method is None
        inference = self._best[1] if is_our_fit else self._as_it_is(self._circumstances)
        figures = counting.statistics(inference.statistics, self._problem, self._own_coef)
        if method is None:
            return figures
        return figures | {
            "log_likelihood": method.log_likelihood,
            "aic": 2 * method.parameters - 2 * method.log_likelihood,
            "bic": np.log(figures["n"]) * method.parameters - 2 * method.log_likelihood,
        }

    def anova(self, sequential: bool) -> pd.DataFrame:
        """A test per term."""
        if self.withheld:
            raise UnavailableError(f"{self.withheld.text}, so terms cannot be tested.")
        if self._unusual:
            raise UnavailableError(
                f"The result uses {self._unusual}, which a likelihood-ratio test would ignore. Use "
                "importance(method='t') or, in statsmodels, wald_test_terms()."
            )
        table = self._best[1].anova(sequential)
        return table[(table["term"] != "constant") | (table["df"] > 0)].reset_index(drop=True)
