"""What a reader must know about a fit, in words."""

import numpy as np
from scipy import stats

from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array
from glmwidgets.errors import counted, listing
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.negative_binomial import MAX_THETA
from glmwidgets.fitting.inference.undetermined import Separation
from glmwidgets.fitting.inference.validity import Circumstances
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.separation import Limit

_OVERDISPERSED, _SURELY = 1.2, 0.01  # Pearson's chi-square per degree of freedom, and its p-value


def aliased(design: Design, columns: Array) -> Note:
    """Which columns were left out."""
    names = [design.labels[at] for at in np.flatnonzero(columns)]
    return Note(
        "aliased",
        f"Aliased, and left out of the fit: {listing(names, 8)}. Each is constant, empty or "
        "determined by earlier columns.",
        dict.fromkeys(design.terms[at] for at in np.flatnonzero(columns)),
    )


def on_fit(
    design: Design,
    family: Family,
    facts: Circumstances,
    separation: Separation | None,
    limit: Limit | None,
) -> list[Note]:
    """What went wrong, or nearly."""
    notes = []
    if facts.on_boundary:
        notes.append(_on_boundary(family))
    if not facts.converged:
        notes.append(Note("unconverged", unconverged(family, facts)))
    if family.parameters.get("theta") == MAX_THETA:
        notes.append(
            Note(
                "not_overdispersed",
                "The counts are no more spread out than Poisson's; use family='poisson'.",
            )
        )
    if separation is not None and limit is not None:
        notes.append(_separated(design, family, separation, limit))
    return notes


def unconverged(family: Family, facts: Circumstances) -> str:
    """That the solver failed, and what helps with this kind of model."""
    default = family.links[0]
    advice = ["Correct any extreme values, or take the logarithm of a skewed column."]
    if family.link_name != default:
        advice.append(f"The family's default link, {default!r}, is easier to fit.")
    if facts.penalised:
        advice.append("A larger penalty is easier to fit, and so are columns on one scale.")
    elif not facts.no_likelihood:
        advice.append(
            "A small l2_regularization steadies columns that nearly repeat each other or "
            "all but decide the outcome."
        )
    return " ".join(["The fit did not converge, so the coefficients may be off.", *advice])


def _on_boundary(family: Family) -> Note:
    """That the link let some means reach the end of their range."""
    return Note(
        "boundary",
        f"Some fitted means are at the edge of what the {family.name} family allows, "
        f"where the {family.link_name} link cannot follow the data. Try the default link.",
    )


def _separated(design: Design, family: Family, separation: Separation, limit: Limit) -> Note:
    """Where there is no finite estimate, and what is shown instead."""
    moved = separation.undetermined.moves(lambda coef: coef)
    terms = dict.fromkeys(design.terms[at] for at in np.nonzero(moved[1:])[0] + 1)
    where = listing(terms or [design.terms[0]], 5)
    if separation.is_total:
        kind, what = "Complete", "can predict the target perfectly"
        if len(limit.owners) < len(limit.widest):
            kind, what = "Quasi-complete", "can rule out a class perfectly"
        return Note(
            "separation",
            f"{kind} separation: {where} {what}. Every row is separated, so there is no finite "
            "estimate of any contribution, and no importance. "
            + _remedies(family, "add an L2 penalty, as in l2_regularization=1, or drop columns."),
            terms,
        )
    return Note(
        "separation",
        f"Quasi-complete separation: at some values of {where}, "
        f"{family.separated_outcome}. There is no finite "
        f"estimate for {counted(limit.rows, 'such row')}, so centring, importance, VIF and "
        "influence use the others. "
        + _remedies(family, "merge rare levels, drop the column, or add an L2 penalty."),
        terms,
    )


def _remedies(family: Family, others: str) -> str:
    if family.takes_firth:
        return f"Firth's fit (firth=True, or on an estimator's Tune page) gives finite estimates. Or {others}"
    return others[0].upper() + others[1:]


def on_counts(problem: Problem, pearson: float, df: float) -> list[Note]:
    """Why the intervals of a family with no dispersion of its own may be too narrow or too wide."""
    family = problem.family
    if family.estimates_dispersion:
        return []
    proportions, fractions = problem.reduce(_kinds_of_count)
    if fractions:
        return [Note("fractional_counts", family.fraction_note(proportions > 0))]
    advice = family.overdispersion_advice(proportions > 0)
    if advice is None or not (df > 0 and pearson > _OVERDISPERSED * df):
        return []
    if stats.chi2.sf(pearson, df) >= _SURELY:
        return []
    note = (
        f"Overdispersion: the variance is {pearson / df:.3g} times what the {family.name} family "
        f"allows, so intervals are too narrow and p-values too small. {advice}"
    )
    return [Note("overdispersion", note.strip())]


def _kinds_of_count(rows: Problem) -> Array:
    """How many rows have a target between 0 and 1, and how many amount to no whole count."""
    fractions = rows.family.fractions(rows.y, rows.weights)
    return np.array([((rows.y > 0) & (rows.y < 1)).sum(), fractions.sum()])
