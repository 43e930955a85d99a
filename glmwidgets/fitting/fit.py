"""A fitted GLM: the design, its coefficients, and what the fit revealed."""

import warnings
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import SettingError, choose
from glmwidgets.fitting.bases import Basis, Levels
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import HUBER, Family
from glmwidgets.fitting.families.negative_binomial import lacks_theta
from glmwidgets.fitting.inference import Inference, stored
from glmwidgets.fitting.inference import notes as wording
from glmwidgets.fitting.inference.smooth import SmoothInference
from glmwidgets.fitting.inference.undetermined import EmptyCells, Separation, Undetermined, aliasing
from glmwidgets.fitting.inference.validity import Circumstances
from glmwidgets.fitting.smoothing.fit import Search, fit_smooth, search
from glmwidgets.fitting.smoothing.pairs import best_surfaces
from glmwidgets.fitting.solver.firth import fit_firth
from glmwidgets.fitting.solver.huber import fit_huber
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.routes import fit_problem
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.fitting.training import Training, as_problem


@dataclass(eq=False)
class Fit:
    """A fitted linear model."""

    design: Design
    family: Family
    coef: Array  # design columns by linear predictors: one, or one per class
    classes: list[Any] | None
    inference: Inference
    aliased: Array  # design columns left out, with coefficient 0
    notes: list[Note] = field(default_factory=list)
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
            self.notes = stored.notes_from_format_1(self.notes)

    @property
    def is_huber(self) -> bool:
        """Whether the loss was Huber's, and not the family's deviance."""
        return self.inference.circumstances.no_likelihood is not None

    @property
    def family_keyword(self) -> str:
        """What the user passes as ``family`` for such a fit."""
        return HUBER if self.is_huber else self.family.name

    def warn(self) -> None:
        """Tell the user at once if the coefficients are not the fit that was asked for."""
        facts = self.inference.circumstances
        if not facts.converged:
            message = wording.unconverged(self.family, facts)
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def after_search(self) -> "Fit":
        """The same fit, without the standard errors that a choice among candidates spoils."""
        return replace(self, inference=self.inference.after_search())

    def after_choosing(self, terms: Iterable[Sequence[Name]]) -> "Fit":
        """The same fit, without p-values for the terms in these columns, which the target chose."""
        design, wanted = copy(self.design), set(map(frozenset, terms))
        sources = zip(design.terms, design.sources, strict=True)
        design.chosen = design.chosen | {term for term, own in sources if frozenset(own) in wanted}
        return replace(self, design=design)


class Method(NamedTuple):
    """What is minimised: by default, the deviance."""

    strength: Strength = Strength()
    huber_threshold: float | None = None  # if the loss is Huber's
    firth: bool = False
    is_rough: bool = False  # whether smoothness is estimated only as closely as predictions need
    most_pairs: int = 0  # to be found, and added to the design

    def check(self, family: Family) -> None:
        """Refuse Firth's fit where it is not defined."""
        choose("firth", self.firth, [True, False])
        if self.firth and not family.takes_firth:
            raise SettingError(
                f"Firth's fit is for the binomial and Poisson families, not {family.name}. Leave "
                "out firth; against separation, an L2 penalty works with any family."
            )
        if self.firth and self.strength.total > 0:
            raise SettingError(
                "Firth's fit takes the place of a penalty. Set l1_regularization and "
                "l2_regularization to 0, or leave out firth."
            )

    def check_smooth(self, design: Design) -> None:
        """Refuse what cannot go with smooth or shrunk terms."""
        clashes = {
            "Huber's loss, which has no likelihood to estimate their smoothness by. Use "
            "family='gaussian', or the 'spline' transform.": self.huber_threshold is not None,
            "Firth's fit. Leave out firth: shrunk levels never separate.": self.firth,
            "an L1 penalty. Set l1_regularization=0: a term that is of no use shrinks to nothing "
            "by itself.": self.strength.l1_share > 0,
            "a model that has no intercept, since each is centred on it. Keep the intercept.": (
                not design.intercept
            ),
        }
        for words, applies in clashes.items():
            if applies:
                raise SettingError(f"Smooth and shrunk terms cannot go with {words}")


DEFAULT_HUBER_THRESHOLD = 1.35


def fit_glm(
    design: Design, training: Training, method: Method, near: Solution | None = None
) -> Fit:
    """Fit the training rows, starting from the solution of a ``near`` problem if there is one.

    Under separation the fit has a design of its own, whose levels go by the other rows.
    """
    target, classes, split = training.target, training.target.classes, training.split
    before = None
    if method.most_pairs and design.smooth_terms:
        method.check(target.family)
        method.check_smooth(design)
        posed = training.problem.for_penalty(method.strength.total > 0)
        before = search(design, posed, method.strength, is_rough=True)
        if surfaces := best_surfaces(training, before, method.most_pairs):
            design = replace(design, blocks=[*design.blocks, *surfaces])
            trained = replace(training.design, blocks=[*training.design.blocks, *surfaces])
            training = Training.of(trained, target, split)
    fit = fit_as_posed(design, training.problem, classes, method, near, before)
    if fit.separation is None or fit.separation.is_total:
        return fit
    levels = [basis for basis in design.bases if isinstance(basis, Levels)]
    swaps = _levels_of_other_rows(levels, training.design, fit.separation.undetermined, split)
    design = design.with_bases(swaps)
    if all(new.reference == old.reference for old, new in swaps.items()):
        return replace(fit, design=design)
    problem = as_problem(training.design.with_bases(swaps), training.target, split)
    return fit_as_posed(design, problem, classes, method)


def _levels_of_other_rows(
    bases: list[Levels], design: Design, separated: Undetermined, split: Split
) -> dict[Any, Any]:
    """Each basis with its shares, and if need be its reference, from the rows not separated."""

    def weights_by_level(part: MemorySplit) -> tuple[Array, ...]:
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


def fit_as_posed(
    design: Design,
    whole: Problem,
    classes: list[Any] | None,
    method: Method,
    near: Solution | None = None,
    before: Search | None = None,
) -> Fit:
    """Fit a problem, which holds the training rows under ``design``.

    It starts from a ``near`` solution or, with smooth terms, from a search ``before`` it.
    """
    method.check(whole.family)
    strength = method.strength
    whole = whole.for_penalty(strength.total > 0)
    smoothed = None
    if design.smooth_terms:
        method.check_smooth(design)
        smoothed = fit_smooth(design, whole, strength, method.is_rough, before)
        problem, solution = smoothed.problem, smoothed.solution
    elif method.huber_threshold is not None:
        alpha = strength.total * whole.total_weight
        problem, solution = fit_huber(whole, alpha, method.huber_threshold)
    elif method.firth:
        problem, solution = fit_firth(whole)
    else:
        problem, solution = fit_problem(whole, strength, near)
    family = problem.family
    aliased = design.free.copy()
    aliased[problem.matrix.positions] = aliased[design.is_penalised] = False

    coef = problem.in_design(solution.coef)
    if solution.limit is not None:
        coef = coef + problem.in_design(solution.limit.stand_in(problem, solution.coef))

    circumstances = Circumstances(
        no_likelihood=None if method.huber_threshold is None else "Huber regression",
        bias_reduced=method.firth,
        penalised=strength.total > 0,
        saw_target=design.saw_target,
        on_boundary=solution.rows_of(problem).touches_edge(solution.coef),
        converged=solution.converged,
    )
    estimated_theta = lacks_theta(whole.family)
    if smoothed is None:
        inference = Inference(design, whole, problem, solution, circumstances, estimated_theta)
    else:
        inference = SmoothInference(design, whole, smoothed, circumstances, estimated_theta)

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
