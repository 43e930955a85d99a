"""What a reader must know about a fit, in words."""

import numpy as np
from scipy import stats

from glmwidgets.data.table import Array
from glmwidgets.errors import counted, listing
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import FAMILY_LINKS, Family
from glmwidgets.fitting.problems import Problem
from glmwidgets.fitting.routes import MAX_THETA
from glmwidgets.fitting.separation import Limit
from glmwidgets.fitting.undetermined import Separation
from glmwidgets.fitting.validity import Circumstances

_OVERDISPERSED, _SURELY = 1.2, 0.01  # Pearson's chi-square per degree of freedom, and its p-value
_WHOLE = 0.001  # how near a whole number a count must be, as in R


def aliased(design: Design, columns: Array) -> str:
    """Which columns were left out."""
    names = [design.labels[at] for at in np.flatnonzero(columns)]
    return (
        f"Aliased, and left out of the fit: {listing(names, 8)}. Each is constant, empty or "
        "determined by earlier columns."
    )


def on_fit(
    design: Design,
    family: Family,
    facts: Circumstances,
    separation: Separation | None,
    limit: Limit | None,
) -> list[str]:
    """What went wrong, or nearly."""
    notes = []
    if facts.on_boundary:
        notes.append(_on_boundary(family))
    if not facts.converged:
        notes.append(unconverged(family, facts.penalised))
    if family.theta == MAX_THETA:
        notes.append("The counts are no more spread out than Poisson's; use family='poisson'.")
    if separation is not None and limit is not None:
        notes.append(_separated(design, family, separation, limit))
    return notes


def unconverged(family: Family, penalised: bool) -> str:
    """That the solver failed, and what helps with this kind of model."""
    default = FAMILY_LINKS[family.name][0]
    advice = ["Correct any extreme values, or take the logarithm of a skewed column."]
    if family.link_name != default:
        advice.append(f"The family's default link, {default!r}, is easier to fit.")
    if penalised:
        advice.append("A larger penalty is easier to fit, and so are columns on one scale.")
    elif family.name != "huber":
        advice.append(
            "A small l2_regularization steadies columns that nearly repeat each other or "
            "all but decide the outcome."
        )
    return " ".join(["The fit did not converge, so the coefficients may be off.", *advice])


def _on_boundary(family: Family) -> str:
    """That the link let some means reach the end of their range."""
    return (
        f"Some fitted means are at the edge of what the {family.name} family allows, "
        f"where the {family.link_name} link cannot follow the data. Try the default link."
    )


def _separated(design: Design, family: Family, separation: Separation, limit: Limit) -> str:
    """Where there is no finite estimate, and what is shown instead."""
    moved = separation.undetermined.moves(lambda coef: coef)
    terms = dict.fromkeys(design.terms[at] for at in np.nonzero(moved[1:])[0] + 1)
    where = listing(terms or [design.terms[0]], 5)
    if separation.is_total:
        kind, what = "Complete", "can predict the target perfectly"
        if len(limit.owners) < len(limit.widest):
            kind, what = "Quasi-complete", "can rule out a class perfectly"
        return (
            f"{kind} separation: {where} {what}. Every row is separated, so there is no finite "
            "estimate of any contribution, and no importance. Add an L2 penalty, as in "
            "l2_regularization=1, or drop columns."
        )
    outcomes = {"binomial": "every row has the same outcome", "multinomial": "a class never occurs"}
    return (
        f"Quasi-complete separation: at some values of {where}, "
        f"{outcomes.get(family.name, 'every row has a target of zero')}. There is no finite "
        f"estimate for {counted(limit.rows, 'such row')}, so centring, importance, VIF and "
        "influence use the others. Merge rare levels, drop the column, or add an L2 penalty."
    )


def on_counts(problem: Problem, pearson: float, df: float) -> list[str]:
    """Why the intervals of a family with no dispersion of its own may be too narrow or too wide."""
    name = problem.family.name
    if problem.family.estimates_dispersion:
        return []
    proportions, fractions = problem.reduce(_kinds_of_count)
    if fractions and name in ("binomial", "multinomial"):
        if proportions:
            return [
                "The target times the weights is not a whole number of successes, so the standard "
                "errors rest on a wrong number of trials. Pass each row's trials as the weights."
            ]
        return [
            f"The weights are not whole numbers, but the {name} family counts each as that many "
            "rows, so the standard errors depend on their scale. They are not survey errors."
        ]
    if fractions:
        return [
            f"The target is not a whole number, but the {name} family takes it for a count, so "
            "the standard errors depend on its units. Use family='quasipoisson' or, for a rate, "
            "the count with exposure."
        ]
    can_spread = name == "poisson" or (name == "binomial" and proportions)
    if can_spread and df > 0 and pearson > _OVERDISPERSED * df:
        if stats.chi2.sf(pearson, df) < _SURELY:
            note = (
                f"Overdispersion: the variance is {pearson / df:.3g} times what the {name} family "
                "allows, so intervals are too narrow and p-values too small."
            )
            if name == "poisson":
                note += " Try family='quasipoisson' or 'negative_binomial'."
            return [note]
    return []


def _kinds_of_count(rows: Problem) -> Array:
    """How many rows have a target between 0 and 1, and how many amount to no whole count."""

    def fractional(values: Array) -> Array:
        return np.abs(values - np.rint(values)) > _WHOLE

    y, weights = rows.y, rows.weights
    if rows.family.name == "multinomial":
        return np.array([0, fractional(weights).sum()])
    fractions = fractional(weights * y)
    if rows.family.name != "binomial":  # a rate with its exposure as the weight is a count too
        fractions &= fractional(y)
    return np.array([((y > 0) & (y < 1)).sum(), fractions.sum()])
