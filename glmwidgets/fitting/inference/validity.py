"""Whether a fit has valid standard errors. Others state the facts, and only this module judges."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from glmwidgets.data.notes import Note
from glmwidgets.fitting.limits import MAX_COEFFICIENTS


@dataclass(frozen=True)
class Circumstances:
    """How some coefficients came about. The defaults describe a plain maximum-likelihood fit."""

    # The method
    no_likelihood: str | None = None  # the name of a method that maximises none
    bias_reduced: bool = False  # by Firth's method, which keeps its Wald errors
    calibrated: bool = False
    penalised: bool = False
    class_weights: bool = False
    saw_target: str | None = None  # the step that could have read the target
    searched: bool = False  # whether the target chose among several candidates
    constrained: bool = False  # by bounds or equations, which matter only if they move the fit
    # The rows, for another library's fit
    has_target: bool = True
    has_all_classes: bool = True
    too_many_coefficients: bool = False
    # The outcome
    on_boundary: bool = False
    converged: bool = True
    is_maximum: bool = True  # of the likelihood of these rows
    # Another library's covariance, if it is of a kind that ours cannot replace
    own_covariance_separated: bool = False
    own_covariance_imprecise: bool = False
    own_covariance_undefined: bool = False
    own_covariance_miscounts: bool = False


class Reason(NamedTuple):
    """Why there are no standard errors: a code for programs, and a clause for people."""

    code: str
    text: str

    @property
    def note(self) -> Note:
        """The sentence for the reader."""
        return Note(
            self.code, f"{self.text}, so there are no standard errors, intervals or p-values."
        )


def is_likelihood_fit(facts: Circumstances) -> bool:
    """Whether the coefficients maximise the likelihood of the design, however that was chosen."""
    return why_invalid(replace(facts, searched=False, saw_target=None)) is None


def why_invalid(facts: Circumstances) -> Reason | None:
    """The first reason why standard errors and tests would be wrong, or None if they are valid."""
    if facts.no_likelihood:
        return Reason("no_likelihood", f"{facts.no_likelihood} has no likelihood")
    if facts.calibrated:
        return Reason("calibrated", "The coefficients were rescaled by calibration")
    if facts.penalised:
        return Reason(
            "penalised", "The fit is penalised, which shrinks the coefficients towards zero"
        )
    if facts.class_weights:
        return Reason("class_weights", "The fit used class weights")
    if facts.saw_target:
        return Reason("saw_target", f"The target was used in {facts.saw_target}")
    if not facts.has_target:
        return Reason("no_target", "Without y the fit cannot be checked against the data")
    if facts.too_many_coefficients:
        return Reason("too_large", f"The model has more than {MAX_COEFFICIENTS:,} coefficients")
    if not facts.has_all_classes:
        return Reason(
            "other_rows",
            "These rows lack some classes, and are not the ones that the model was fitted on",
        )
    if facts.constrained and not facts.is_maximum:
        return Reason("constrained", "The coefficients are held in place by constraints")
    if facts.on_boundary:
        return Reason("boundary", "The fit is on a boundary")
    if not facts.converged:
        return Reason("unconverged", "The fit did not converge")
    if facts.searched:
        return Reason("searched", "The target was used to choose among models (selection)")
    if facts.own_covariance_separated:
        return Reason("separated", "Separation leaves the result's own covariance meaningless")
    if not facts.is_maximum:
        return Reason(
            "not_maximum",
            "The coefficients are not the maximum-likelihood fit of these rows: the model was "
            "fitted on other data, with other weights, exposure or offset, or with a penalty, or "
            "its solver stopped early (try a smaller tol, or centre and scale the columns)",
        )
    if facts.own_covariance_imprecise:
        return Reason(
            "imprecise_covariance",
            "The result's own covariance is lost to rounding, because some columns all but "
            "determine others (drop redundant ones, and centre any that are raised to a power)",
        )
    if facts.own_covariance_undefined:
        return Reason(
            "undefined_covariance",
            "The result's own covariance has undefined or negative variances (try another kind, "
            "or merge levels that have only one row)",
        )
    if facts.own_covariance_miscounts:
        return Reason(
            "miscounted_covariance",
            "The result's own covariance counts each row once, whatever its weight (drop rows of "
            "zero weight, and repeat rows in place of frequency weights)",
        )
    return None
