"""Standard errors, deviances and tests, as R's glm defines them. Each is computed when first used."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.inference import notes as wording
from glmwidgets.fitting.inference import stored
from glmwidgets.fitting.inference.submodels import deviance_table, null_deviance
from glmwidgets.fitting.inference.uncertainty import Uncertainty
from glmwidgets.fitting.inference.undetermined import Separation, without_owners
from glmwidgets.fitting.inference.validity import (
    Circumstances,
    Reason,
    is_likelihood_fit,
    why_invalid,
)
from glmwidgets.fitting.noise import noise_of
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import inverse_root


class Inference:
    """What can be said about one fit beyond its coefficients.

    It refers to the training rows, but a pickle holds only the results.
    """

    holds_rows = True
    _results = ("spread", "statistics", "information_root", "notes")

    def __init__(
        self,
        design: Design,
        whole: Problem,
        fitted: Problem,
        solution: Solution,
        circumstances: Circumstances,
        estimated_theta: bool = False,
    ) -> None:
        self.design, self.family, self.solution = design, fitted.family, solution
        self.circumstances = circumstances
        self.estimated_theta = estimated_theta
        self._rows: tuple[Problem, Problem] | None = (replace(whole, family=self.family), fitted)

    def __getstate__(self) -> dict[str, Any]:
        kept = ("design", "family", "circumstances", "estimated_theta")
        state = {name: getattr(self, name) for name in kept + self._results}
        solution = replace(self.solution, information=None, limit=None)
        return state | {"format": stored.FORMAT, "_rows": None, "solution": solution}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "format" in state else stored.inference_from_format_1(state))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Inference":
        return self  # nothing in it changes, and a copy by way of a pickle would lose the rows

    @property
    def withheld(self) -> Reason | None:
        """Why there are no standard errors, if there are none."""
        return why_invalid(self.circumstances)

    def after_search(self) -> "Inference":
        """The same fit, as the winner among candidates that the target chose between."""
        result = object.__new__(type(self))
        circumstances = replace(self.circumstances, searched=True)
        result.__dict__ = self.__dict__ | {"circumstances": circumstances, "uncertainty": None}
        result.__dict__.pop("notes", None)
        return result

    @property
    def _problems(self) -> tuple[Problem, Problem]:
        """The problem with every column, and the one that was solved."""
        if self._rows is None:
            raise UnavailableError(
                "This needs the training rows, which a saved model does not carry. Fit it again."
            )
        return self._rows

    @cached_property
    def _others(self) -> Problem:
        """The problem that was solved, without any separated outcomes, which fit exactly."""
        return self.solution.rows_of(self._problems[1])

    def separation_of(self, coef: Array) -> Separation | None:
        """Some design coefficients split into what has an estimate and what has none, if any."""
        if self.solution.limit is None:
            return None
        return Separation.of(self._problems[1], self.solution.limit, coef, self.design.sources)

    @property
    def freedom(self) -> float:
        """The degrees of freedom that the coefficients take."""
        return len(self.solution.coef)

    @cached_property
    def spread(self) -> dict[str, float]:
        """Pearson's chi-square, the residual degrees of freedom, and the dispersion."""
        problem = self._problems[1]
        if not problem.has_one_predictor:
            return {"pearson_chi2": np.nan, "df_residual": np.nan, "dispersion": 1.0}
        pearson, df = self._others.pearson(self.solution.coef), problem.n_rows - self.freedom
        dispersion = (
            (pearson / df if df > 0 else np.nan) if self.family.estimates_dispersion else 1.0
        )
        return {"pearson_chi2": pearson, "df_residual": df, "dispersion": dispersion}

    @property
    def noise(self) -> float:
        """The dispersion against which a choice from the target is judged."""
        own = noise_of(self._others, self.solution.coef).dispersion(self.freedom)
        return (
            float(np.fmax(own, self.spread["dispersion"]))
            if self.family.estimates_dispersion
            else own
        )

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The figures of R's ``summary.glm``."""
        return self._figures()

    def _figures(self) -> dict[str, Any]:
        whole, problem = self._problems
        coef, n = self.solution.coef, problem.n_rows
        with np.errstate(all="ignore"):
            deviance, null = self._others.evaluate(coef)[0], null_deviance(whole)
        if self.solution.limit is not None:
            coef = coef + self.solution.limit.stand_in(problem, coef)
        with np.errstate(all="ignore"):
            log_likelihood = problem.log_likelihood(coef, deviance)
        if self.circumstances.no_likelihood:
            log_likelihood = np.nan
        count = self.freedom + (self.family.estimates_dispersion or self.estimated_theta)
        # A penalised coefficient is not a whole parameter. One that won a search still is.
        counts = why_invalid(replace(self.circumstances, searched=False)) is None
        observations = problem.total_weight if self.family.weights_are_frequencies else n
        return {
            "n": n,
            "rank": self.freedom,
            "deviance": deviance,
            "null_deviance": null,
            "d2": 1 - deviance / null if null > 0 else np.nan,
            "df_null": n - whole.has_intercept,
            **{key: value if counts else np.nan for key, value in self.spread.items()},
            "log_likelihood": log_likelihood,
            "aic": 2 * count - 2 * log_likelihood if counts else np.nan,
            "bic": np.log(observations) * count - 2 * log_likelihood if counts else np.nan,
            "iterations": self.solution.iterations,
        }

    @cached_property
    def information_root(self) -> Array | None:
        """A root of the inverse of the expected information, shaped as `Uncertainty.root` is.

        VIF and leverage need this whatever the covariance is, and even if the target chose the
        columns. Separated outcomes and their coefficients have no part in it.
        """
        if not is_likelihood_fit(self.circumstances):
            return None
        with np.errstate(all="ignore"):
            return self._in_design(inverse_root(self._others.information(self.solution.coef)))

    def _in_design(self, root: Array) -> Array:
        """A root for the solver's coefficients, as one for those of the design that have estimates."""
        if (limit := self.solution.limit) is None:
            return self._others.in_design(root)
        root = np.delete(root, limit.owners, axis=1)
        # If nothing has an estimate, one error of size zero keeps the arrays from being empty.
        root = self._others.in_design(root if root.size else np.zeros((len(root), 1)))
        return without_owners(self._problems[1], limit, root)

    @property
    def covariance_root(self) -> Array | None:
        """A root of the covariance at a dispersion of 1."""
        return self.information_root

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance from the expected information, or None if it is withheld."""
        if self.withheld or (root := self.covariance_root) is None:
            return None
        if not np.isfinite(dispersion := self.spread["dispersion"]):
            return None
        df = self.spread["df_residual"] if self.family.estimates_dispersion else np.inf
        return Uncertainty(root if dispersion == 1 else root * np.sqrt(dispersion), df)

    @cached_property
    def notes(self) -> list[Note]:
        """Why there are no intervals, or why they may be too narrow."""
        return self._notes()

    def _notes(self) -> list[Note]:
        if self.withheld:
            return [self.withheld.note]
        pearson, df = self.spread["pearson_chi2"], self.spread["df_residual"]
        if df == 0 and self.family.estimates_dispersion:
            return [
                Note(
                    "saturated",
                    "There are as many coefficients as rows, so there are no standard errors.",
                )
            ]
        if (
            limit := self.solution.limit
        ) is not None:  # rows that fit exactly would hide the spread
            df -= limit.rows - len(limit.owners)
        return wording.on_counts(self._problems[1], pearson, df)

    @property
    def starts_submodels(self) -> bool:
        """Whether the fits in `anova` can start from this one, as subsets of its own columns."""
        whole, problem = self._problems
        return problem.matrix is whole.matrix and self.solution.limit is None

    def anova(self, sequential: bool) -> pd.DataFrame:
        """A likelihood-ratio test per term: F if the dispersion is estimated, else chi-square."""
        start = self.solution if self.starts_submodels else None
        table = deviance_table(self.design, self._problems[0], start, sequential)
        df = table["df"].where(table["df"] > 0)
        if self.family.estimates_dispersion:
            table["statistic"] = table["deviance"] / df / self.spread["dispersion"]
            table["p_value"] = stats.f.sf(table["statistic"], df, self.spread["df_residual"])
        else:
            table["statistic"] = table["deviance"].where(df > 0)
            table["p_value"] = stats.chi2.sf(table["statistic"], df)
        return table
