"""Another library's ways of counting rows, parameters and dispersion, which our refit lacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.families.binomial import Binomial
from glmwidgets.fitting.families.power import Gaussian
from glmwidgets.fitting.solver.problem import Problem


@dataclass(frozen=True)
class Counting:
    """The defaults are those of R's glm, and change nothing."""

    frequencies: Array | None = None  # how many observations each row with weight stands for
    dispersion: str | float | None = None  # "pearson", "deviance" or a known value
    constraints: int = 0  # linear equations that the coefficients were made to satisfy
    other_parameters: int = 0  # estimated beside the coefficients

    @property
    def changes_rows(self) -> bool:
        """Whether the residual degrees of freedom differ from R's."""
        return self.frequencies is not None or self.constraints > 0

    @property
    def changes_spread(self) -> bool:
        """Whether the degrees of freedom or the dispersion differ from R's."""
        return self.changes_rows or self.dispersion is not None

    def estimates_dispersion(self, problem: Problem) -> bool:
        """Whether tests are t, rather than z."""
        if self.dispersion is None:
            return problem.family.estimates_dispersion
        return isinstance(self.dispersion, str)

    def _observations(self, problem: Problem) -> float:
        if self.frequencies is None:
            return problem.n_rows
        total = float(self.frequencies.sum())
        return int(total) if total.is_integer() else total

    def spread(self, usual: dict[str, float], problem: Problem, coef: Array) -> dict[str, float]:
        """`Inference.spread`, from its ``usual`` values at ``coef``."""
        df = usual["df_residual"] + self._observations(problem) - problem.n_rows + self.constraints
        if not self.estimates_dispersion(problem):
            dispersion = 1.0 if self.dispersion is None else float(self.dispersion)
        elif df <= 0:
            dispersion = np.nan
        elif self.dispersion == "deviance":
            dispersion = problem.evaluate(coef)[0] / df
        else:
            dispersion = usual["pearson_chi2"] / df
        return usual | {"df_residual": df, "dispersion": dispersion}

    def statistics(self, usual: dict[str, Any], problem: Problem, coef: Array) -> dict[str, Any]:
        """`Inference.statistics`, from its ``usual`` values at ``coef``."""
        n, log_likelihood = self._observations(problem), usual["log_likelihood"]
        parameters = usual["aic"] / 2 + log_likelihood + self.other_parameters - self.constraints
        if self.frequencies is not None:
            log_likelihood = _repeated_log_likelihood(problem, coef, self.frequencies, usual)
        return usual | {
            "n": n,
            "rank": usual["rank"] - self.constraints,
            "df_null": usual["df_null"] + n - problem.n_rows,
            "log_likelihood": log_likelihood,
            "aic": 2 * parameters - 2 * log_likelihood,
            "bic": np.log(n) * parameters - 2 * log_likelihood,
        }


@np.errstate(all="ignore")
def _repeated_log_likelihood(
    problem: Problem, coef: Array, frequencies: Array, usual: dict[str, Any]
) -> float:
    """The log-likelihood with each row written out as often as it occurs.

    R's weights are precisions for gaussian and trials for binomial. Every other family's
    likelihood already takes them as frequencies.
    """
    weights = problem.weights / frequencies
    if isinstance(problem.family, Gaussian):
        n = frequencies.sum()
        variance = usual["deviance"] / n
        return (frequencies @ np.log(weights) - n * (np.log(2 * np.pi * variance) + 1)) / 2
    if isinstance(problem.family, Binomial):
        each = Binomial.log_likelihoods(problem.y, problem.fitted(coef)[1], weights)
        return float(frequencies @ each)
    return usual["log_likelihood"]
