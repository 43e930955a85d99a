"""Fitting a design that has penalised terms."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families.negative_binomial import MAX_THETA, NegativeBinomial, lacks_theta
from glmwidgets.fitting.limits import check_smooth_coefficients
from glmwidgets.fitting.smoothing.penalties import Penalties, in_directions, terms_of
from glmwidgets.fitting.smoothing.reml import PRECISE, ROUGH, Estimate, estimate
from glmwidgets.fitting.solver.newton import DEVIANCE_ONLY, Solution
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.rank import independent_columns
from glmwidgets.fitting.solver.routes import fit_problem, solve_from_start
from glmwidgets.fitting.solver.separation import Limit
from glmwidgets.fitting.solver.starts import Start, safe_start
from glmwidgets.fitting.solver.steps import Penalty, Strength
from glmwidgets.fitting.solver.theta import best_theta

MOST_FOR_PRECISION = 150  # coefficients; with more, the weights' last digits are not worth the wait
_MOST_THETAS = 30
_NO_FREEDOM = 1e-3  # effective degrees of it, at most
LEAST_TO_SAMPLE, SAMPLE = 200_000, 30_000  # rows: a long table starts from the fit of a sample


class Search(NamedTuple):
    """The estimated weights of a design's penalties, with what they were estimated for."""

    problem: Problem  # in the terms' directions, and without aliased columns
    limit: Limit | None
    penalties: Penalties
    found: Estimate

    @property
    def others(self) -> Problem:
        """The problem without any separated outcomes."""
        return self.problem if self.limit is None else self.limit.others(self.problem)


class Smoothed(NamedTuple):
    """A penalised fit."""

    problem: Problem
    solution: Solution
    penalties: Penalties
    penalty: Penalty  # all that was added to half the deviance


def fit_smooth(
    design: Design, whole: Problem, strength: Strength, is_rough: bool, before: Search | None
) -> Smoothed:
    """Estimate the weights, and fit. ``before`` is a search on the design's first terms."""
    problem, limit, penalties, found = done = search(design, whole, strength, is_rough, before)
    others, rises = done.others, penalties.rises(problem)
    penalty = replace(penalties.added_to(strength.penalty(problem), found.weights), rises=rises)
    start = Start(found.coef, found.information, found.measured_at)
    if rises is not None and (rises @ found.coef < 0).any():
        start = safe_start(others, penalty)
    solution = solve_from_start(others, penalty, start, DEVIANCE_ONLY, is_shortcut=False)
    coef = _without_traces(solution.coef, penalties, penalty, found.information)
    return Smoothed(problem, replace(solution, coef=coef, limit=limit), penalties, penalty)


def _without_traces(
    coef: Array, penalties: Penalties, penalty: Penalty, information: Array
) -> Array:
    """Exact zeros for a term that has shrunk to nothing, so that no chart shows its 4e-7."""
    coef, prior = coef.copy(), penalty.matrix.diagonal()
    for places in penalties.places_by_term:
        if (
            prior[places].all()
            and (np.diag(information)[places] / prior[places]).sum() < _NO_FREEDOM
        ):
            coef[places] = 0
    return coef


@np.errstate(all="ignore")
def search(
    design: Design, whole: Problem, strength: Strength, is_rough: bool, before: Search | None = None
) -> Search:
    """The penalties' weights, and the negative binomial's theta if that is not given."""
    problem = in_directions(design, whole)
    size = len(problem.penalised)
    check_smooth_coefficients(size)
    tolerance = ROUGH if is_rough or size > MOST_FOR_PRECISION else PRECISE
    if lacks_theta(whole.family):
        poisson = NegativeBinomial(whole.family.link_name, MAX_THETA)
        problem = replace(problem, family=poisson if before is None else before.problem.family)
    problem, limit = _settle_plain_columns(design, problem, strength)
    penalties = Penalties.of(design, problem)
    others = problem if limit is None else limit.others(problem)

    # The user's own L2 penalty must not pass for smoothness, so it joins these terms last.
    fixed = strength.penalty(problem)
    fixed.l2[penalties.places] = 0
    found = estimate(others, penalties, fixed, _start(others, penalties, fixed, before), tolerance)
    for _ in range(_MOST_THETAS if lacks_theta(whole.family) else 0):
        previous = others.family.parameters["theta"]
        theta = best_theta(others, found.coef, previous)
        if abs(np.log(theta / previous)) < tolerance.move / 10 * max(1, theta):
            break
        family = NegativeBinomial(whole.family.link_name, theta)
        problem, others = replace(problem, family=family), replace(others, family=family)
        found = found._replace(information=others.information(found.coef), measured_at=found.coef)
        found = estimate(others, penalties, fixed, found, tolerance)
    return Search(problem, limit, penalties, found)


def _settle_plain_columns(
    design: Design, problem: Problem, strength: Strength
) -> tuple[Problem, Limit | None]:
    """Only unpenalised columns can be aliased, or separate rows. A fit of those alone shows it."""
    smooth = np.concatenate([term.positions for term in terms_of(design)])
    is_plain = ~np.isin(problem.matrix.positions, smooth)
    if strength.total > 0 or is_plain.sum() == 1:
        return problem, None
    problem = replace(problem, matrix=independent_columns(problem, among=is_plain))
    if not problem.family.can_separate:
        return problem, None
    columns = np.flatnonzero(~np.isin(problem.matrix.positions, smooth))
    plain = replace(problem, matrix=problem.matrix.select(columns))
    limit = fit_problem(plain, Strength(), is_independent=True)[1].limit
    if limit is None:
        return problem, None
    places = problem.places()[:, columns]
    return problem, limit.within(np.unique(places[places >= 0]), len(problem.penalised))


def _start(
    problem: Problem, penalties: Penalties, fixed: Penalty, before: Search | None
) -> Estimate:
    """From the earlier fit, or else from that of a sample, or else from no effects at all."""
    weights = np.full(penalties.table.shape[0], np.nan)
    if before is not None:
        known = dict(zip(before.penalties.names, before.found.weights, strict=True))
        weights = np.array([known.get(name, np.nan) for name in penalties.names])
        if len(before.found.coef) == penalties.size:  # no term was added
            return before.found
        old, coef = before.problem.places(), np.zeros(penalties.size)
        coef[problem.places()[:, : old.shape[1]][old >= 0]] = before.found.coef[old[old >= 0]]
    else:
        coef = problem.null_coef()
        if not problem.family.is_unbounded:
            coef = safe_start(problem, penalties.added_to(fixed, np.ones(len(weights)))).coef
        if _is_worth_sampling(problem):
            rows = np.random.default_rng(0).permutation(problem.matrix.n_rows)[:SAMPLE]
            sample = problem.take(np.sort(rows))
            first = Estimate(weights, coef, sample.information(coef), coef)
            weights, coef, *_ = estimate(sample, penalties, fixed, first, ROUGH)
    return Estimate(weights, coef, problem.information(coef), coef)


def _is_worth_sampling(problem: Problem) -> bool:
    family = problem.family
    is_simple = family.is_unbounded and problem.excluded is None
    return problem.n_rows >= LEAST_TO_SAMPLE and is_simple and not family.is_linear
