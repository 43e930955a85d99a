"""A fitted GLM: the design, its coefficients, and what the fit revealed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from glmwidgets.data.checks import near_duplicates
from glmwidgets.data.split import Split, class_codes, classes_of, require_complete, target_name
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.inference import Inference
from glmwidgets.fitting.matrix import as_matrix
from glmwidgets.fitting.parts import problem_over
from glmwidgets.fitting.problems import MultinomialProblem, Problem
from glmwidgets.fitting.routes import MAX_THETA, Strength, fit_huber, fit_problem
from glmwidgets.fitting.solver import Solution
from glmwidgets.fitting.validity import Circumstances


@dataclass(eq=False)
class Fit:
    """A fitted linear model."""

    design: Design
    family: Family
    coef: Array  # design columns by linear predictors: one, or one per class
    classes: list[Any] | None
    inference: Inference
    aliased: Array  # design columns left out, with coefficient 0
    notes: list[str] = field(default_factory=list)
    scale: str | None = None  # how the design's columns are scaled, if comparably

    def warn(self) -> None:
        """Tell the user at once if the coefficients are not the fit that was asked for."""
        if not self.inference.circumstances.converged:
            warnings.warn("The fit did not converge.", ConvergenceWarning, stacklevel=3)

    def after_search(self) -> "Fit":
        """The same fit, without the standard errors that a choice among candidates spoils."""
        return replace(self, inference=self.inference.after_search())


@dataclass(frozen=True)
class Target:
    """How the user's target becomes the numbers that are modelled."""

    family: Family
    classes: list[Any] | None = None  # if it is a label
    forward: Callable[[Array], Array] | None = None  # if it is transformed

    @classmethod
    def learn(cls, split: Split, family: Family, classify: bool) -> "Target":
        """Find the classes, if there are to be any."""
        assert split.y is not None
        require_complete(split.y, split.table)
        name = target_name(split.y)
        if not classify:
            positive = family.power == 0 and family.link_name in ("log", "sqrt", "inverse_squared")
            if positive and family.response(split.y, split.table).max() <= 0:
                raise DataError(
                    f"The {family.link_name} link gives only positive means, and the target "
                    f"{name!r} is never above 0. Use the identity link, or change its sign."
                )
            return cls(family)
        classes = classes_of(split.y)
        if twins := near_duplicates(f"The target {name!r}", classes):
            raise DataError(twins)
        if len(classes) < 2:
            raise DataError(
                f"The target {name!r} has only one class, {listing(classes)}. A classifier needs "
                "rows of at least two."
            )
        if len(classes) > 2 and family.name == "binomial":
            raise DataError(
                f"The target {name!r} has {len(classes)} classes ({listing(classes, 6)}), but the "
                "binomial family models two. Use family='multinomial', or merge some."
            )
        return cls(family, classes)

    def __call__(self, split: Split) -> Array:
        """The numbers for the rows that are in memory."""
        assert split.y is not None
        if self.classes:
            codes = class_codes(split.y, self.classes, split.table)
            return codes.astype(float) if len(self.classes) == 2 else codes
        require_complete(split.y, split.table)
        values = self.family.response(split.y, split.table).copy()
        return values if self.forward is None else self.forward(values[:, None])[:, 0]


def as_problem(design: Design, target: Target, split: Split) -> Problem:
    """The solver's view of some rows."""
    family = target.family
    if design.offset.exposure is not None and family.link_name not in ("log", "cloglog"):
        raise SettingError(
            f"Exposure multiplies the mean, which needs the log link, not {family.link_name!r}. "
            "Set link='log', or pass the column as offset."
        )
    if family.name == "multinomial" and design.offset.columns:
        raise SettingError("A multinomial model takes no exposure or offset.")

    def build(rows: Split) -> Problem:
        y, offset = target(rows), design.offset(rows.table)
        parts = as_matrix(design, rows.table), family, y, rows.row_weights, offset
        if family.name == "multinomial":
            return MultinomialProblem(*parts, n_classes=len(target.classes or []))
        return Problem(*parts)

    return problem_over(split, build)


def fit_glm(
    design: Design,
    problem: Problem,
    classes: list[Any] | None,
    strength: Strength = Strength(),  # noqa: B008
    huber_threshold: float = 1.35,
    near: Solution | None = None,
) -> Fit:
    """Fit ``problem``, which holds the training rows under ``design``."""
    if isinstance(problem, MultinomialProblem):
        problem = replace(problem, symmetric=strength.total > 0)
    whole, total = problem, problem.total_weight
    if problem.family.name == "huber":
        problem, solution = fit_huber(problem, strength.total * total, huber_threshold)
    else:
        problem, solution = fit_problem(problem, strength, near)
    coef = problem.matrix.to_design @ problem.per_class(solution.coef)
    aliased = design.free.copy()
    aliased[problem.matrix.positions] = False

    found = solution.coef
    at_edge = not problem.family.is_unbounded and problem.reduce(
        lambda rows: rows.family.touches_edge(rows.fitted(found)[0]), any
    )
    circumstances = Circumstances(
        no_likelihood="Huber regression" if problem.family.name == "huber" else None,
        penalised=strength.total > 0,
        saw_target=design.saw_target,
        on_boundary=at_edge,
        converged=solution.converged or solution.drift is not None,
    )
    estimated_theta = whole.family.theta != problem.family.theta
    inference = Inference(design, whole, problem, solution, circumstances, estimated_theta)
    notes = _notes(design, problem, solution, aliased)
    if at_edge:
        notes.append(
            f"Some fitted means are at the edge of what the {problem.family.name} family allows, "
            f"where the {problem.family.link_name} link cannot follow the data. Try the default link."
        )
    if solution.drift is not None:
        spreads = np.zeros(design.width)
        spreads[whole.matrix.positions] = whole.matrix.spreads()
        notes.append(_separation(design, problem, solution, spreads))
    return Fit(design, problem.family, coef, classes, inference, aliased, notes)


def _notes(design: Design, problem: Problem, solution: Solution, aliased: Array) -> list[str]:
    notes = []
    if aliased.any():
        names = [design.labels[at] for at in np.flatnonzero(aliased)]
        notes.append(
            f"Aliased, and left out of the fit: {listing(names, 8)}. Each is constant, empty or "
            "determined by earlier columns."
        )
    if not solution.converged and solution.drift is None:
        notes.append(
            f"The fit did not converge in {solution.iterations} iterations, so the coefficients "
            "may be off. Try the family's default link, or a penalty."
        )
    if problem.family.theta == MAX_THETA:
        notes.append("The counts are no more spread out than Poisson's; use family='poisson'.")
    return notes


def _separation(design: Design, problem: Problem, solution: Solution, spreads: Array) -> str:
    assert solution.drift is not None
    direction = np.abs(problem.matrix.to_design @ problem.per_class(solution.drift)).max(axis=1)
    reach = direction * spreads
    reach[0] = 0
    moving = [at for at in np.argsort(-reach, kind="stable") if reach[at] > 0.01 * reach.max()]
    terms = list(dict.fromkeys(design.terms[at] for at in moving)) or [design.terms[0]]
    binary = problem.family.name in ("binomial", "multinomial")
    if binary and solution.deviance < 1e-4 * problem.total_weight / problem.n_rows:
        what = f"Complete separation: {listing(terms, 5)} can predict the target perfectly"
    else:
        edge = "the same outcome" if binary else "a target of zero"
        what = f"Quasi-complete separation: at some values of {listing(terms, 5)}, every row has {edge}"
    return (
        f"{what}. No finite estimate exists, so those coefficients are only where the fit stopped "
        "and have no interval. Merge rare levels, drop the column, or add an L2 penalty."
    )
