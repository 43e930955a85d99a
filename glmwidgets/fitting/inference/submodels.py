"""Fits with some terms left out, for the null deviance and for tests of terms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.solver.newton import DEVIANCE_ONLY, Solution, solve
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.routes import WARM_ITERATIONS, fit_problem
from glmwidgets.fitting.solver.steps import Quadratic, Strength

_MAX_WORK = 1e11  # values read; a few minutes


def null_deviance(problem: Problem) -> float:
    """The deviance with only the intercept, keeping weights and offset."""
    return _fit(problem, np.zeros(0, int), None)[0]


def deviance_table(
    design: Design, whole: Problem, full: Solution | None, sequential: bool
) -> pd.DataFrame:
    """``term, df, deviance``: what each term adds. The ``full`` solution makes this faster."""
    groups, parts, width = design.term_columns(), design.term_factors(), whole.matrix.width
    if len(groups) * (whole.n_rows + width**2 / 100) * width > _MAX_WORK:
        raise UnavailableError(
            f"Testing {len(groups):,} terms refits {width:,} coefficients for each, which would take "
            "too long. importance(method='t') gives a Wald test of each term from the one fit."
        )
    if full is not None:
        full = replace(full, information=whole.information(full.coef))

    @cache
    def fit(terms: frozenset[Name]) -> tuple[float, int]:
        return _fit(whole, np.concatenate([[], *(groups[term] for term in terms)]), full)

    rows = []
    for at, term in enumerate(groups):
        # Type II tests a term after all the others, except those that contain it.
        others = (other for other in groups if not parts[term] <= parts[other])
        before = frozenset(list(groups)[:at] if sequential else others)
        (without, low), (with_it, high) = fit(before), fit(before | {term})
        rows.append((term, high - low, max(without - with_it, 0) if high > low else 0.0))
    table = pd.DataFrame(rows, columns=["term", "df", "deviance"])
    return table.astype({"df": int, "deviance": float})


@np.errstate(all="ignore")
def _fit(whole: Problem, columns: Array, full: Solution | None) -> tuple[float, int]:
    """The deviance and rank of the model with only the intercept and these design columns."""
    kept = np.isin(whole.matrix.positions, [0, *columns])
    smaller = replace(whole, matrix=whole.matrix.select(np.flatnonzero(kept))).for_penalty(False)
    if full is not None and len(columns) and whole.has_one_predictor and whole.family.is_unbounded:
        if (deviance := _from_the_full_fit(smaller, full, kept)) is not None:
            return deviance, int(kept.sum())
    if kept.any() and (len(columns) or whole.offset is not None):
        smaller, solution = fit_problem(smaller, Strength())
        smaller, coef = solution.rows_of(smaller), solution.coef
    else:
        coef = smaller.null_coef()
    return smaller.evaluate(coef)[0], len(coef)


def _from_the_full_fit(smaller: Problem, full: Solution, kept: Array) -> float | None:
    """Start where the full fit's quadratic is least without the other columns, which is close."""
    assert full.information is not None
    free = Strength().penalty(smaller)
    information = full.information[np.ix_(kept, kept)]
    score = full.information[np.ix_(kept, ~kept)] @ full.coef[~kept]
    quadratic = Quadratic.of(information, free, full.coef[kept])
    start = quadratic.minimum(full.coef[kept], score)
    solution = solve(smaller, free, start, quadratic, DEVIANCE_ONLY, WARM_ITERATIONS)
    return smaller.evaluate(solution.coef)[0] if solution.converged else None
