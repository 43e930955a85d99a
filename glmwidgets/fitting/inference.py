"""Standard errors, deviances and tests, as R's glm defines them. Each is computed when first used."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, stats

from glmwidgets.data.table import Array
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.problems import MultinomialProblem, Problem
from glmwidgets.fitting.solver import Solution
from glmwidgets.fitting.steps import cholesky
from glmwidgets.fitting.submodels import deviance_table, null_deviance
from glmwidgets.fitting.validity import Circumstances, Reason, why_invalid


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the coefficients, as ``root @ root.T``."""

    root: Array  # design columns, by linear predictors, by independent errors
    df: float  # of the t distribution; infinite for z
    drift: Array | None = None  # like ``root``, for the directions in which there is no estimate
    why: str = "separated"  # the note for a coefficient that lies along those

    def errors(self, of: Any) -> Array:
        """Standard errors of a linear function ``of`` the coefficients; NaN where there is none."""
        variance = np.square(of(self.root)).sum(axis=-1)
        if self.drift is not None:
            variance[np.square(of(self.drift)).sum(axis=-1) > variance] = np.nan
        return np.sqrt(variance)

    @property
    def critical(self) -> float:
        """The multiple of a standard error in a 95% interval."""
        return float(stats.t.ppf(0.975, self.df))


class Inference:
    """What can be said about one fit beyond its coefficients.

    It refers to the training rows, but a pickle holds only the results.
    """

    holds_rows = True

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
        results = {name: getattr(self, name) for name in ("statistics", "uncertainty", "notes")}
        solution = replace(self.solution, information=None)
        return self.__dict__ | results | {"_rows": None, "solution": solution}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Inference":
        return self  # nothing in it changes, and a copy by way of a pickle would lose the rows

    @property
    def withheld(self) -> Reason | None:
        """Why there are no standard errors, if there are none."""
        return why_invalid(self.circumstances)

    def after_search(self) -> "Inference":
        """The same fit, as the winner among candidates that the target chose between."""
        result = object.__new__(Inference)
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
    def spread(self) -> dict[str, float]:
        """Pearson's chi-square, the residual degrees of freedom, and the dispersion."""
        problem = self._problems[1]
        rank = len(self.solution.coef)
        if isinstance(problem, MultinomialProblem):
            return {"pearson_chi2": np.nan, "df_residual": np.nan, "dispersion": 1.0}
        pearson, df = problem.pearson(self.solution.coef), problem.n_rows - rank
        dispersion = (
            (pearson / df if df > 0 else np.nan) if self.family.estimates_dispersion else 1.0
        )
        return {"pearson_chi2": pearson, "df_residual": df, "dispersion": dispersion}

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The figures of R's ``summary.glm``."""
        whole, problem = self._problems
        coef, n = self.solution.coef, problem.n_rows
        deviance, null = problem.evaluate(coef)[0], null_deviance(whole)
        # R's AIC takes the dispersion from the deviance: per row if gaussian, else per weight.
        scale = deviance / (n if self.family.power == 0 else problem.total_weight)

        def of(rows: Problem) -> float:
            return rows.family.log_likelihood(rows.y, rows.fitted(coef)[1], rows.weights, scale)

        with np.errstate(all="ignore"):
            log_likelihood = (
                -deviance / 2 if self.family.name == "multinomial" else problem.reduce(of)
            )
        count = len(coef) + (self.family.estimates_dispersion or self.estimated_theta)
        # A penalised coefficient is not a whole parameter. One that won a search still is.
        counts = why_invalid(replace(self.circumstances, searched=False)) is None
        return {
            "n": n,
            "rank": len(coef),
            "deviance": deviance,
            "null_deviance": null,
            "d2": 1 - deviance / null if null > 0 else np.nan,
            "df_null": n - whole.has_intercept,
            **{key: value if counts else np.nan for key, value in self.spread.items()},
            "log_likelihood": log_likelihood,
            "aic": 2 * count - 2 * log_likelihood if counts else np.nan,
            "bic": np.log(n) * count - 2 * log_likelihood if counts else np.nan,
            "iterations": self.solution.iterations,
        }

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance from the expected information, or None if it is withheld."""
        if self.withheld or not np.isfinite(self.spread["dispersion"]):
            return None
        problem = self._problems[1]
        information = problem.information(self.solution.coef)
        lower = cholesky(information)
        root = linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T
        drift = None
        if self.solution.drift is not None:
            # Directions in which the rows have lost nearly all the information they began with.
            start, way = problem.information(problem.null_coef()), self.solution.drift
            ratios, directions = linalg.eigh(root.T @ start @ root)
            lost = ratios >= np.clip(
                np.sqrt(way @ start @ way / abs(way @ information @ way)), 30, 1e6
            )
            root, drift = root @ (directions * ~lost), root @ (directions * lost)

        def in_design(columns: Array) -> Array:
            cells = problem.per_class(columns * np.sqrt(self.spread["dispersion"]))
            mapped = problem.matrix.to_design @ cells.reshape(len(cells), -1)
            return mapped.reshape(len(mapped), *cells.shape[1:])

        df = self.spread["df_residual"] if self.family.estimates_dispersion else np.inf
        return Uncertainty(in_design(root), df, None if drift is None else in_design(drift))

    @cached_property
    def notes(self) -> list[str]:
        """Why there are no intervals, or why they may be too narrow."""
        if self.withheld:
            return [self.withheld.note]
        pearson, df = self.spread["pearson_chi2"], self.spread["df_residual"]
        if df == 0 and self.family.estimates_dispersion:
            return ["There are as many coefficients as rows, so there are no standard errors."]
        if self._can_be_overdispersed and df > 0 and pearson > 1.2 * df:
            if stats.chi2.sf(pearson, df) < 0.01:
                remedy = " Try family='quasipoisson' or 'negative_binomial'."
                return [
                    f"Overdispersion: the variance is {pearson / df:.3g} times what the "
                    f"{self.family.name} family allows, so intervals are too narrow and p-values "
                    f"too small.{remedy * (self.family.name == 'poisson')}"
                ]
        return []

    @property
    def _can_be_overdispersed(self) -> bool:
        if self.family.name != "binomial":
            return self.family.name == "poisson"
        y = self._problems[1].y
        return bool(((y > 0) & (y < 1)).any())

    def anova(self, sequential: bool) -> pd.DataFrame:
        """A likelihood-ratio test per term: F if the dispersion is estimated, else chi-square."""
        whole, problem = self._problems
        # The full fit can start the others only if they are subsets of its own columns.
        plain = problem.matrix is whole.matrix and self.solution.drift is None
        table = deviance_table(self.design, whole, self.solution if plain else None, sequential)
        df = table["df"].where(table["df"] > 0)
        if self.family.estimates_dispersion:
            table["statistic"] = table["deviance"] / df / self.spread["dispersion"]
            table["p_value"] = stats.f.sf(table["statistic"], df, self.spread["df_residual"])
        else:
            table["statistic"] = table["deviance"].where(df > 0)
            table["p_value"] = stats.chi2.sf(table["statistic"], df)
        return table
