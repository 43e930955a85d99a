"""Where the solver starts: a safe point, or for a long table the fit of a sample."""

from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.errors import DataError
from glmwidgets.fitting.families.power import Gaussian
from glmwidgets.fitting.solver.newton import Precision, solve
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import Penalty, Quadratic, newton_step

LEAST_SAMPLE, MOST_SAMPLE = 3000, 100_000
ROWS_PER_COEFFICIENT = 30  # in a sample
SAMPLES_PER_TABLE = 4  # a shorter table is not worth sampling
# A sample's information will do for the whole table's if it has this many rows for each
# coefficient, and for each column this many rows' worth of its furthest value.
PLENTY_PER_COEFFICIENT, PLENTY_PER_COLUMN = 300, 60
_ROUGH = Precision(1e-4, np.inf)
_SAMPLE_ITERATIONS = 25


class Start(NamedTuple):
    """Coefficients, and roughly the information at ``measured_at``."""

    coef: Array
    information: Array
    measured_at: Array


@np.errstate(all="ignore")
def safe_start(problem: Problem, penalty: Penalty) -> Start:
    """Coefficients that give every row a valid mean, found from all the rows."""
    family, guess = problem.family, problem.null_coef()
    if not family.starts_well_at_the_mean:
        guesses = [guess, _fit_to_responses(problem, penalty)]
        objectives = np.array([problem.evaluate(g)[0] / 2 + penalty(g) for g in guesses])
        if not np.isfinite(objectives).any():
            raise DataError(
                f"No coefficients were found that give every row a valid mean under the "
                f"{family.name} family with the {family.link_name} link. Keep the intercept, or "
                "use the default link."
            )
        guess = guesses[int(np.nanargmin(objectives))]
    return Start(guess, problem.information(guess), guess)


@np.errstate(all="ignore")
def sample_start(problem: Problem, penalty: Penalty) -> Start | None:
    """The fit of a sample, where that is likely to save time. It may be far from the true fit."""
    if not problem.family.is_unbounded:
        return None
    count, held = len(problem.penalised), problem.matrix.n_rows
    wanted = max(LEAST_SAMPLE, ROWS_PER_COEFFICIENT * count, min(problem.n_rows // 8, MOST_SAMPLE))
    too_short = problem.n_rows < SAMPLES_PER_TABLE * wanted
    if problem.rows.in_one_place and (too_short or problem.family.is_linear):
        return None
    sample = problem.take(np.flatnonzero(np.random.default_rng(0).random(held) < wanted / held))
    share, null = sample.n_rows / problem.n_rows, sample.null_coef()
    information = sample.information(null)

    # One made-up row at each column's furthest value keeps a coefficient near zero if the sample
    # cannot speak for it: that of a rare level, or of a column with an outlier elsewhere.
    one_row = information[0, 0] / sample.n_rows * (problem.reach / problem.reach[0]) ** 2
    shrunk = Penalty(penalty.l1 * share, penalty.l2 * share + one_row * problem.penalised)
    quadratic = Quadratic.of(information, shrunk, null)
    coef = solve(sample, shrunk, null, quadratic, _ROUGH, _SAMPLE_ITERATIONS).coef

    plenty = (
        sample.n_rows >= PLENTY_PER_COEFFICIENT * count
        and (np.diag(information) >= PLENTY_PER_COLUMN * one_row).all()
    )
    if plenty and problem.rows.in_one_place:
        return Start(coef, sample.information(coef) / share, coef)
    return Start(coef, problem.information(coef), coef)


def _fit_to_responses(problem: Problem, penalty: Penalty) -> Array:
    """R's start: one weighted least-squares fit, taking each mean to be near its response."""
    typical, start = np.abs(problem.y).mean(), np.zeros(problem.matrix.width)

    def sums(rows: Problem) -> tuple[Array, Array]:
        family, y, weights = rows.family, rows.y, rows.weights
        mu = family.first_means(y, weights, typical)
        eta = family.link.forward(mu)
        score, curvature = family.working(y, eta, mu)
        working = eta + score / curvature - (0 if rows.offset is None else rows.offset)
        linear = Problem(rows.matrix, Gaussian("identity"), working, weights * curvature)
        return linear.information(start), linear.evaluate(start)[1]

    information, score = problem.reduce(sums)
    return newton_step(information, penalty)(start, score)
