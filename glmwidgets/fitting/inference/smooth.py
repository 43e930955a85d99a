"""Effective degrees of freedom, Bayesian intervals and tests, for a fit with penalised terms."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, optimize, sparse, stats

from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.inference.fitted import Inference
from glmwidgets.fitting.inference.sandwich import Bread
from glmwidgets.fitting.inference.validity import Circumstances, is_likelihood_fit
from glmwidgets.fitting.smoothing.fit import Smoothed
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import Penalty, cholesky, inverse_root

_BAYESIAN = Note(
    "bayesian_intervals",
    "The model has smooth or shrunk terms, so its intervals are Bayesian, as mgcv's are. They hold "
    "their level on average along a curve, and take the estimated smoothness as given.",
)
_FLAT = 1e-6  # of its standard error: a monotone curve's rise that is smaller is held at zero
_NO_INFORMATION = 1e-9  # as a share of a term's own
_LEAST_FREEDOM, _MOST_EASING = 0.9, -30.0  # the second is the logarithm of a factor
_TESTED_FREEDOM = 8  # a test of a penalised term looks at about this many of its directions


class SmoothInference(Inference):
    """`Inference` in which each penalty is a prior on its term's coefficients."""

    _results = ("spread", "statistics", "covariance_root", "notes")

    def __init__(
        self,
        design: Design,
        whole: Problem,
        fit: Smoothed,
        circumstances: Circumstances,
        estimated_theta: bool = False,
    ) -> None:
        super().__init__(design, whole, fit.problem, fit.solution, circumstances, estimated_theta)
        self._penalty: Penalty = fit.penalty
        self._penalties = fit.penalties

    @cached_property
    def information_root(self) -> None:
        """There is none, since the coefficients do not maximise the likelihood."""
        return None

    @cached_property
    def _information(self) -> Array:
        with np.errstate(all="ignore"):
            return self._others.information(self.solution.coef)

    @cached_property
    def _root(self) -> Array:
        """Of the inverse of the information plus the penalties, for the solver's coefficients."""
        return inverse_root(self._penalty.curvature(self._information))

    @cached_property
    def _prior(self) -> Penalty:
        """The penalty behind the intervals.

        A term that shrank to nothing is not known to be nothing. So its penalty is eased until it
        has about the freedom of a straight line, which mgcv leaves unpenalised.
        """
        information, matrix = np.diag(self._information), self._penalty.matrix
        ratios = information / np.maximum(matrix.diagonal(), np.finfo(float).tiny ** 0.5)
        factors = np.ones(len(ratios))
        for places in self._penalties.places_by_term:
            factors[places] = _easing(ratios[places].ravel())
        if (factors == 1).all():
            return self._penalty
        return replace(self._penalty, matrix=sparse.diags_array(factors) @ matrix)

    @cached_property
    def _prior_root(self) -> Array:
        if self._prior is self._penalty:
            return self._root
        return inverse_root(self._prior.curvature(self._information))

    @cached_property
    def covariance_root(self) -> Array | None:
        return self._in_design(self._prior_root) if is_likelihood_fit(self.circumstances) else None

    @cached_property
    def bread(self) -> Bread | None:
        """What robust errors need; None for a saved model."""
        if self._rows is None or self.covariance_root is None:
            return None
        owners = np.zeros(0, int) if self.solution.limit is None else self.solution.limit.owners
        root = np.delete(self._prior_root, owners, axis=1)
        prior = root.T @ (self._prior.matrix @ root) * self.spread["dispersion"]
        return Bread(self.covariance_root, prior)

    @cached_property
    def _shares(self) -> Array:
        """For each of the solver's coefficients, how much of a degree of freedom it takes."""
        root, rises = self._root, self._penalty.rises
        if rises is not None:  # a stretch that the constraint holds flat takes none
            sizes = rises @ self.solution.coef
            flat = sizes <= _FLAT * np.linalg.norm(rises @ root, axis=1)
            root = root @ linalg.null_space(rises[flat] @ root) if flat.any() else root
            return np.einsum("pr,pr->p", root, self._information @ root)
        held = self._penalty.matrix @ root + self._penalty.l2[:, None] * root
        return 1 - np.einsum("pr,pr->p", root, held)

    @cached_property
    def freedom(self) -> float:
        return float(self._shares.sum())

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """R's figures, with the effective degrees of freedom in place of the rank."""
        return {("edf" if key == "rank" else key): value for key, value in self._figures().items()}

    @cached_property
    def notes(self) -> list[Note]:
        return self._notes() + ([] if self.withheld else [_BAYESIAN])

    def _term_places(self) -> dict[Name, Array]:
        """Where each term's coefficients are, among the solver's."""
        problem = self._problems[1]
        places = problem.places()
        if self.solution.limit is not None:
            places = np.where(np.isin(places, self.solution.limit.owners), -1, places)
        columns: dict[Name, list[int]] = {term: [] for term in self.design.terms[1:]}
        for column, position in enumerate(problem.matrix.positions):
            if position > 0:
                columns[self.design.terms[position]].append(column)
        return {term: places[:, own][places[:, own] >= 0] for term, own in columns.items()}

    def anova(self, sequential: bool) -> pd.DataFrame:
        """Each term's effective degrees of freedom, and a score test that it is not needed."""
        if sequential:
            raise UnavailableError(
                "With smooth or shrunk terms, each term is tested after all the others. Use type=2."
            )
        terms, coef = self._term_places(), self.solution.coef
        # Where the fit would be without the constraints of monotone terms.
        slope = self._others.evaluate(coef)[1] - self._penalty.slope(coef)
        free = coef + self._root @ (slope @ self._root)
        tests = np.reshape([self._test(places, free) for places in terms.values()], (-1, 2))
        chi_square, df = tests.T
        table = pd.DataFrame({"term": pd.Series(list(terms), dtype=object)})
        table["df"] = [max(self._shares[places].sum(), 0) for places in terms.values()]
        table["deviance"] = np.nan
        if self.family.estimates_dispersion:
            statistic = chi_square / df
            p_value = stats.f.sf(statistic, df, self.spread["df_residual"])
        else:
            statistic, p_value = chi_square, stats.chi2.sf(chi_square, df)
        return table.assign(statistic=statistic, p_value=p_value, test_df=df)

    def _test(self, places: Array, coef: Array) -> tuple[float, float]:
        """A chi-square and its degrees of freedom; Wald's, for a term with no penalty.

        Dividing out the term's own prior leaves what the rows say of it, given the other terms. The
        scores are then weighted by a fixed amount of smoothing, so the test owes nothing to the
        estimated amount. Their sum is matched to a chi-square by three moments (Pearson, 1959).
        """
        if len(places) == 0:
            return np.nan, np.nan
        whitening = inverse_root(self._root[places] @ self._root[places].T)
        precision, prior = (
            whitening @ whitening.T,
            self._penalty.matrix[places][:, places].toarray(),
        )
        information, scores = precision - prior, precision @ coef[places]
        shape = self._penalties.shape[places]
        own = np.diag(information)[shape > 0] / shape[shape > 0]
        # The weight at which the last of the directions looked at is half smoothed away.
        weight = np.sort(own)[::-1][: _TESTED_FREEDOM + 1][-1] if len(own) else 0
        if not np.diag(information).max() > _NO_INFORMATION * np.diag(precision).min():
            return np.nan, np.nan
        lower = cholesky(
            information + np.diag(max(weight, _NO_INFORMATION * own.max(initial=0)) * shape)
        )
        half = linalg.solve_triangular(lower, np.c_[scores, information], lower=True)
        shares = np.linalg.eigvalsh(linalg.solve_triangular(lower, half[:, 1:].T, lower=True))
        first, second, third = (np.sum(shares**power) for power in (1, 2, 3))
        df, total = second**3 / third**2, half[:, 0] @ half[:, 0] / self.spread["dispersion"]
        return max((total - first) * np.sqrt(df / second) + df, 0), df


def _easing(ratios: Array) -> float:
    """The factor on a term's penalty that leaves it `_LEAST_FREEDOM`, or 1 if it has that.

    ``ratios`` are each coefficient's information over its penalty.
    """

    def spare(log_factor: float) -> float:
        return float(np.sum(ratios / (ratios + np.exp(log_factor)))) - _LEAST_FREEDOM

    if spare(0) >= 0 or spare(_MOST_EASING) <= 0:  # the second, if no row depends on the term
        return 1.0
    return float(np.exp(optimize.brentq(spare, _MOST_EASING, 0)))
