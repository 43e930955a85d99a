"""How much the rows' scores vary by chance, beside what the family and the weights claim.

Whatever is chosen from the target is judged against this. Else overdispersed counts, or a survey's
weights in the thousands, would pass for overwhelming evidence of every wiggle.
"""

from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.solver.problem import Problem

FEW_CELLS = 200
_WHOLE = 1e-4  # how near a whole number a count is, as a share of it


class Noise(NamedTuple):
    """The variance of the scores, as a multiple of the information."""

    ratio: float
    rows: float  # that it was measured on; infinite if it owes nothing to the residuals
    least: float = 0.0  # which is 1 for true counts

    def dispersion(self, freedom: float) -> float:
        """The ratio, allowing for the degrees of freedom that the fit took."""
        left = max(1 - freedom / self.rows, 1 / self.rows)
        return max(self.ratio / left, self.least, np.finfo(float).tiny ** 0.5)


def noise_of(problem: Problem, coef: Array) -> Noise:
    """At a fit's coefficients."""
    family, facts = problem.family, _Facts(*problem.reduce(_facts_of))
    are_copies = _are_copies(problem, facts)
    is_label = family.needs_classes or (family.mean_range == (0, 1) and not facts.fractions)
    if is_label or "theta" in family.parameters:  # whose residuals cannot show any more spread
        # The second is Kish's: the weight of one effective row.
        return Noise(1.0 if are_copies else facts.squared_weights / problem.total_weight, np.inf)

    def sums(rows: Problem) -> Array:
        scores, information = family.working(rows.y, *rows.fitted(coef))
        times = rows.weights if are_copies else rows.weights**2
        return np.array([times @ scores**2, np.sum(rows.weights * information)])

    squares, information = problem.reduce(sums)
    are_counts = not (family.estimates_dispersion or facts.fractional_totals)
    rows = problem.total_weight if are_copies else problem.n_rows
    return Noise(squares / information, rows, float(are_counts))


def observations(problem: Problem) -> float:
    """The number of rows, each counted as often as it stands for."""
    are_copies = _are_copies(problem, _Facts(*problem.reduce(_facts_of)))
    return problem.total_weight if are_copies else problem.n_rows


class _Facts(NamedTuple):
    fractions: float  # the number of rows whose target is not whole
    fractional_weights: float
    fractional_totals: float  # of the target times the weight
    unit_weights: float
    squared_weights: float  # their sum


def _facts_of(rows: Problem) -> Array:
    y, weights, totals = rows.y, rows.weights, rows.y * rows.weights
    marks = [
        y != np.rint(y),
        weights != np.rint(weights),
        ~np.isclose(totals, np.rint(totals), rtol=_WHOLE, atol=0),
        weights == 1,
    ]
    return np.array([*map(np.count_nonzero, marks), weights @ weights])


def _are_copies(problem: Problem, facts: _Facts) -> bool:
    """Whether a weight of two stands for two rows, as in a table of counts, and not for a survey's.

    Such weights are whole, and in a table of many cells some are 1.
    """
    if facts.fractions or facts.fractional_weights:
        return False
    is_short = problem.n_rows <= FEW_CELLS and not problem.family.estimates_dispersion
    return facts.unit_weights > 0 or is_short
