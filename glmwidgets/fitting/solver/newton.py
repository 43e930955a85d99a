"""Newton's method with a line search, for every family, link and penalty.

The information matrix is the costly part, so one from a sample or from an earlier point is used
for as long as it gives fast progress. That can only cost time: a fit is accepted on the score of
all the rows, and only under an information matrix that is known to hold where the fit ends.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.separation import Limit
from glmwidgets.fitting.solver.steps import Penalty, Quadratic, corrected, try_cholesky

MAX_ITERATIONS = 200


class Precision(NamedTuple):
    """How much may be left undone."""

    gain: float  # as a share of the objective
    step: float  # in any coefficient, which the objective hardly shows for a rare level


EXACT = Precision(1e-19, 2e-9)
ALONG_A_PATH = Precision(1e-16, 1e-3)  # where there are no standard errors to be small against
DEVIANCE_ONLY = Precision(1e-13, 1e-3)

_FASTEST_RATE = 1e-5  # one lucky step does not show that the next will gain less than this share
_SLOW_RATE = 0.03  # a gain that shrinks by less calls for a new information matrix
_LARGE_GAIN = 0.02  # and so does a step that gains this share of the objective
_SCORING_ITERATIONS = 4  # after these, slow progress calls for the observed curvature
_VISIBLE_GAIN = 1e-7  # a smaller share of the objective is lost in the rounding of its sum
_ROUNDING_GAIN = 1e-13  # a gain that stops shrinking below this share is rounding
_MOST_STALLS = 4
_LONGEST_STEP = 10  # on a log scale; further, and a rare level lands where it has no curvature
_MOST_HIDDEN_STEP = 1e-3  # that a stale information matrix could be hiding
_OVERSHOOT = 0.8  # how steeply a step may end uphill, as a share of how it began
_STEP_SHARES = [1, 1 / 2, 1 / 4, 1 / 8, *np.logspace(-1.5, -15, 19)]
_DRIFT_ITERATIONS = 2
_COLUMNS_PER_CORRECTION, _MOST_CORRECTIONS = 60, 25


@dataclass(frozen=True)
class Solution:
    """Where the solver stopped."""

    coef: Array
    deviance: float
    iterations: int
    converged: bool
    drift: Array | None = None  # the last step, if the solver stopped to ask about separation
    information: Array | None = None  # as last computed, which will do for a nearby fit
    measured_at: Array | None = None  # the coefficients that `information` is for
    limit: Limit | None = None  # under separation; `coef` is then the fit of the other rows

    def rows_of(self, problem: Problem) -> Problem:
        """The part of a problem that `coef` is the fit of: all of it, but for separated outcomes."""
        return problem if self.limit is None else self.limit.others(problem)


@np.errstate(all="ignore")  # a step may leave the family's range; it is then shortened
def solve(
    problem: Problem,
    penalty: Penalty,
    coef: Array,
    quadratic: Quadratic,
    precision: Precision = EXACT,
    most_iterations: int | None = None,
    drift_gain: float = 0.0,
) -> Solution:
    """Minimise half the deviance plus the penalty, starting at ``coef``.

    It stops early if the coefficients keep moving while a step gains less than ``drift_gain``,
    as they do under separation.
    """
    search = _Search(problem, penalty, coef, quadratic, precision)
    drifting = 0
    while search.iterations < min(most_iterations or MAX_ITERATIONS, MAX_ITERATIONS):
        search.propose()
        if not np.isfinite(search.gain + search.objective):
            break
        if search.seems_finished():
            if not search.quadratic_holds():
                search.measure()
                continue
            if search.score_is_balanced():
                return search.finish()
        drifting = drifting + 1 if search.is_drifting(drift_gain) else 0
        if drifting == _DRIFT_ITERATIONS:
            return replace(search.solution(converged=False), drift=search.step)
        if search.advance():
            continue
        if not search.is_fresh:
            search.measure()
            continue
        return search.solution(converged=search.is_at_rounding and search.score_is_balanced())
    return search.solution(converged=False)


def longest_share(problem: Problem, coef: Array, step: Array) -> float:
    """How much of a step may be tried. A coefficient that is already large may triple."""
    if not problem.family.has_log_scale:
        return 1.0
    allowed = np.maximum(_LONGEST_STEP / problem.reach, 2 * np.abs(coef))
    return 1 / np.max(np.abs(step) / allowed, initial=1)


class _Search:
    """The solver's state, with a method for each stage of an iteration."""

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        coef: Array,
        quadratic: Quadratic,
        precision: Precision,
    ) -> None:
        self.problem, self.penalty, self.precision = problem, penalty, precision
        self.coef, self.quadratic = coef, quadratic
        self.deviance, self.score = problem.evaluate(coef)
        self.iterations, self.stalls = 0, 0
        self.gain = self.last_gain = np.inf
        self.moves: list[tuple[Array, Array]] = []
        # For a wide model, a dozen corrected steps cost less than one more information matrix.
        self.most_moves = 0
        if not penalty and problem.rows.in_one_place:
            columns = len(problem.matrix.dense)
            self.most_moves = min(columns // _COLUMNS_PER_CORRECTION, _MOST_CORRECTIONS)
        elif penalty.matrix is not None and penalty.rises is None and problem.rows.in_one_place:
            self.most_moves = _MOST_CORRECTIONS

    @property
    def objective(self) -> float:
        return self.deviance / 2 + self.penalty(self.coef)

    @property
    def rate(self) -> float:
        """The proposed step's gain, as a share of the last one's."""
        return self.gain / self.last_gain if 0 < self.last_gain < np.inf else 1.0

    @property
    def sizes(self) -> Array:
        """What a change in each coefficient is measured against, whatever its column's units."""
        return np.maximum(np.abs(self.coef), 1 / self.problem.reach)

    @property
    def noise(self) -> float:
        """The gain that the coefficients' last digits are worth."""
        sizes = self.sizes if self.problem.family.has_log_scale else self.coef
        return 1e-29 * float(self.quadratic.diagonal @ sizes**2)

    @property
    def is_at_rounding(self) -> bool:
        return self.gain <= _ROUNDING_GAIN * self.objective + 1e4 * self.noise

    @property
    def is_fresh(self) -> bool:
        """Whether the quadratic is that of the present coefficients."""
        at = self.quadratic.measured_at
        return at is None or self.problem.family.is_linear or np.array_equal(at, self.coef)

    def propose(self) -> None:
        """Find the quadratic's minimum, and the gain there: Newton's decrement, squared."""
        self.iterations += 1
        if self.moves:  # which know of the objective's whole slope, the penalty's included
            pull = self.penalty.slope(self.coef)
            step = corrected(
                lambda coef, slope: self.quadratic.minimum(coef, slope + pull), self.moves
            )
            self.target = step(self.coef, self.score - pull)
        else:
            self.target = self.quadratic.minimum(self.coef, self.score)
        self.step = self.target - self.coef
        self.gain = self.penalty.gain(self.coef, self.target, self.score, at=self.coef)

    def seems_finished(self) -> bool:
        """Whether the proposed step will leave too little to matter, or is only rounding."""
        if self.is_at_rounding and self.rate > 0.9:
            self.stalls += 1
        if self.gain <= self.noise or self.stalls >= _MOST_STALLS:
            return self.is_at_rounding
        shrinking = min(max(self.rate, _FASTEST_RATE), 1)
        if self.gain * shrinking > self.precision.gain * self.objective:
            return False
        if not self.problem.family.has_log_scale:
            return True
        left = np.abs(self.step) * np.sqrt(shrinking)
        return bool((left <= self.precision.step * self.sizes).all())

    def quadratic_holds(self) -> bool:
        """Whether the step is small because the fit is done, and not because the matrix is stale.

        A row's curvature changes at most exponentially with its linear predictor, so the true step
        is at most the proposed one times the exponential of the furthest that any row has moved.
        """
        if self.is_fresh:
            return True
        if not self.problem.family.has_log_scale:
            return False
        moved = self.coef - self.quadratic.measured_at
        step = max(np.max(np.abs(self.step) / self.sizes, initial=0), self.precision.step / 100)
        allowed = np.log(_MOST_HIDDEN_STEP / step) / self.problem.family.curvature_decay
        at_most = np.abs(moved) @ self.problem.reach
        return bool(at_most <= allowed or self.problem.largest_move(moved) <= allowed)

    def score_is_balanced(self) -> bool:
        """The optimality conditions, on all the rows, and whichever way the steps were found."""
        gain = self.penalty.coordinate_gain(self.coef, self.score, self.quadratic.diagonal)
        allowed = max(self.precision.gain / _FASTEST_RATE, _ROUNDING_GAIN) * self.objective
        return gain <= 10 * allowed + 1e4 * self.noise

    def is_drifting(self, drift_gain: float) -> bool:
        """Whether rows keep moving while the gain only dwindles."""
        if not (self.gain < drift_gain and self.rate > 0.1):
            return False
        return bool(np.abs(self.step) @ self.problem.reach > 0.01)

    def advance(self) -> bool:
        """Take the longest share of the step that goes downhill. False if none does."""
        objective, longest = self.objective, longest_share(self.problem, self.coef, self.step)
        # Near the end the deviance hardly moves, so only the slope is checked for an overshoot.
        rounding = self.problem.family.deviance_rounding * self.problem.total_weight
        visible = self.gain > max(_VISIBLE_GAIN * objective, rounding)
        for share in np.multiply(_STEP_SHARES, longest):
            trial = self.target if share == 1 else self.coef + share * self.step
            deviance, score = self.problem.evaluate(trial, exact=visible)
            rise = deviance / 2 + self.penalty(trial) - objective
            if visible and not rise <= 1e-12 * objective:
                continue
            slope = self.penalty.gain(self.coef, trial, score, at=trial) / share
            if slope >= -_OVERSHOOT * self.gain:
                break
        else:
            return False
        if np.array_equal(trial, self.coef):
            return False

        shrinks_slowly = self.last_gain < np.inf and self.rate > _SLOW_RATE
        slow = share < 1 or shrinks_slowly or self.gain > _LARGE_GAIN * objective
        move = trial - self.coef
        if self.most_moves and move @ (fall := self.score - score + self.penalty.slope(move)) > 0:
            self.moves.append((move, fall))
        self.coef, self.score, self.last_gain = trial, score, self.gain
        if visible:
            self.deviance = deviance
        # A pass over partitions brings the information anyway.
        is_free = not self.problem.rows.in_one_place
        if (slow or is_free) and not 0 < len(self.moves) < self.most_moves:
            self.measure()
        return True

    def measure(self) -> None:
        """Compute the quadratic at the present coefficients."""
        if self.is_fresh:
            return
        self.moves.clear()
        if self.iterations > _SCORING_ITERATIONS and not self.problem.family.is_canonical:
            observed = self.problem.observed_information(self.coef)
            if try_cholesky(self.penalty.curvature(observed)) is not None:
                self.quadratic = Quadratic.of(observed, self.penalty, self.coef)
                return
        self.quadratic = Quadratic.of(self.problem.information(self.coef), self.penalty, self.coef)

    def finish(self) -> Solution:
        """Take the last, tiny step, unless it leaves the family's range or is rounding."""
        if self.stalls < _MOST_STALLS or self.penalty.l1.any():
            family = self.problem.family
            if family.is_unbounded or np.isfinite(self.problem.evaluate(self.target)[0]):
                self.coef = self.target
        return self.solution(converged=True)

    def solution(self, converged: bool) -> Solution:
        return Solution(
            self.coef,
            self.deviance,
            self.iterations,
            converged,
            information=self.quadratic.information,
            measured_at=self.quadratic.measured_at,
        )
