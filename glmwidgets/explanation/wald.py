"""Wald tests of whole terms, which need only the coefficients and their covariance."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import linalg, stats

from glmwidgets.data.table import Array, Name

_UNREACHED = 1e-6  # the share of an estimate that may lie outside the span of its errors


def chi_square(estimate: Array, root: Array) -> float:
    """Of the hypothesis that all these are zero; NaN if their covariance cannot test it."""
    if len(estimate) == 0:
        return 0.0
    errors = linalg.norm(root, axis=1)
    if not errors.all() or np.isnan(estimate).any():
        return np.nan
    root, estimate = root / errors[:, None], estimate / errors
    shortest = linalg.lstsq(root, estimate, cond=1e-12)[0]
    if linalg.norm(root @ shortest - estimate) > _UNREACHED * max(linalg.norm(estimate), 1):
        return np.nan  # as with fewer clusters than coefficients
    return float(shortest @ shortest)


def term_tests(
    estimate: Array,
    root: Array,
    df_residual: float,
    rows: Mapping[Name, Array],
    left_out: Mapping[Name, list[Name]],
) -> pd.DataFrame:
    """A test of each term's ``rows``, as if the terms ``left_out`` of its test were not there.

    That is what its rows add to the chi-square of those terms, as in ``car::Anova``.
    """

    def of(terms: list[Name]) -> float:
        chosen = np.concatenate([np.zeros(0, int), *(rows[term] for term in terms)])
        return chi_square(estimate[chosen], root[chosen])

    table = pd.DataFrame({"term": pd.Series(list(rows), dtype=object)})
    table["df"] = [len(own) for own in rows.values()]
    table["deviance"] = np.nan
    df = table["df"].where(table["df"] > 0)
    added = [of([term, *left_out[term]]) - of(left_out[term]) for term in rows]
    chi = pd.Series(added, dtype=float).clip(lower=0).where(df > 0)
    if np.isfinite(df_residual):
        return table.assign(statistic=chi / df, p_value=stats.f.sf(chi / df, df, df_residual))
    return table.assign(statistic=chi, p_value=stats.chi2.sf(chi, df))
