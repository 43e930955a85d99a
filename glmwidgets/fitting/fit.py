"""A fitted GLM: the design, its coefficients, and what the fit revealed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from glmwidgets.data.checks import near_duplicates
from glmwidgets.data.split import Split, class_codes, classes_of, require_complete, target_name
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.fitting import notes as wording
from glmwidgets.fitting import stored
from glmwidgets.fitting.bases import Basis, Levels
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.inference import Inference
from glmwidgets.fitting.matrix import as_matrix
from glmwidgets.fitting.parts import problem_over
from glmwidgets.fitting.problems import MultinomialProblem, Problem
from glmwidgets.fitting.routes import Strength, fit_huber, fit_problem
from glmwidgets.fitting.solver import Solution
from glmwidgets.fitting.undetermined import EmptyCells, Separation, Undetermined, aliasing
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
    separation: Separation | None = None
    aliasing: Undetermined | None = None
    empty_cells: EmptyCells | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "separation" not in state:
            lost = vars(self.inference).pop("lost", None)
            self.separation = stored.separation_from_format_1(self.design, self.coef, lost)
            self.aliasing = None

    def warn(self) -> None:
        """Tell the user at once if the coefficients are not the fit that was asked for."""
        facts = self.inference.circumstances
        if not facts.converged:
            message = wording.unconverged(self.family, facts.penalised)
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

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


class Source(NamedTuple):
    """What a problem is built from."""

    design: Design  # the one to train on, which differs where a column is cross-fitted
    target: Target
    split: Split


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

    return replace(problem_over(split, build), source=Source(design, target, split))


def fit_glm(
    design: Design,
    problem: Problem,
    classes: list[Any] | None,
    strength: Strength = Strength(),  # noqa: B008
    huber_threshold: float = 1.35,
    near: Solution | None = None,
) -> Fit:
    """Fit ``problem``, which holds the training rows under ``design``.

    Under separation the fit has a design of its own, whose levels go by the other rows.
    """
    fit = _fit(design, problem, classes, strength, huber_threshold, near)
    if fit.separation is None or fit.separation.is_total or problem.source is None:
        return fit
    training, target, split = problem.source
    levels = [basis for basis in design.bases if isinstance(basis, Levels)]
    swaps = _levels_of_other_rows(levels, training, fit.separation.undetermined, split)
    design = design.with_bases(swaps)
    if all(new.reference == old.reference for old, new in swaps.items()):
        return replace(fit, design=design)
    problem = as_problem(training.with_bases(swaps), target, split)
    return _fit(design, problem, classes, strength, huber_threshold, None)


def _levels_of_other_rows(
    bases: list[Levels], design: Design, separated: Undetermined, split: Split
) -> dict[Any, Any]:
    """Each basis with its shares, and if need be its reference, from the rows not separated."""

    def weights_by_level(part: Split) -> tuple[Array, ...]:
        weights = part.row_weights * ~separated.rows(design.evaluate, part.table)
        return tuple(
            np.bincount(basis.positions(part.table), weights, basis.width) for basis in bases
        )

    swaps: dict[Basis, Basis] = {}
    for basis, weights in zip(bases, split.reduce(weights_by_level) if bases else (), strict=True):
        stays = basis.chosen_reference or weights[basis.reference] > 0
        reference = basis.reference if stays else int(weights.argmax())
        swaps[basis] = replace(basis, shares=weights / weights.sum(), reference=reference)
    return swaps


def _fit(
    design: Design,
    whole: Problem,
    classes: list[Any] | None,
    strength: Strength,
    huber_threshold: float,
    near: Solution | None,
) -> Fit:
    if isinstance(whole, MultinomialProblem):
        whole = replace(whole, symmetric=strength.total > 0)
    if whole.family.name == "huber":
        problem, solution = fit_huber(whole, strength.total * whole.total_weight, huber_threshold)
    else:
        problem, solution = fit_problem(whole, strength, near)
    family = problem.family
    aliased = design.free.copy()
    aliased[problem.matrix.positions] = False

    coef = problem.in_design(solution.coef)
    if solution.limit is not None:
        coef = coef + problem.in_design(solution.limit.stand_in(problem, solution.coef))

    circumstances = Circumstances(
        no_likelihood="Huber regression" if family.name == "huber" else None,
        penalised=strength.total > 0,
        saw_target=design.saw_target,
        on_boundary=solution.rows_of(problem).touches_edge(solution.coef),
        converged=solution.converged,
    )
    estimated_theta = whole.family.theta != family.theta
    inference = Inference(design, whole, problem, solution, circumstances, estimated_theta)

    separation = inference.separation_of(coef)
    notes = wording.on_fit(design, family, circumstances, separation, solution.limit)
    if aliased.any():
        notes.insert(0, wording.aliased(design, aliased))
    return Fit(
        design,
        family,
        coef,
        classes,
        inference,
        aliased,
        notes,
        separation=separation,
        aliasing=aliasing(whole, problem),
        empty_cells=EmptyCells.of(problem, solution.limit, design.sources),
    )
