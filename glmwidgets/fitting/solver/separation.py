"""Finding the rows that are separated: those that some direction fits better without end.

The solver only raises the suspicion, and the proof is algebra. The directions that move no other
row are the null space of those rows' X'X. Within it, either some direction takes every suspect
towards its own outcome, or some suspects block each other, and so join the other rows.

An *outcome* here is a row or, with several classes, a row against one class that is not its own.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.sparse.csgraph import connected_components

from glmwidgets.data.table import Array
from glmwidgets.fitting.solver.problem import Problem, Rule
from glmwidgets.fitting.solver.rank import null_directions, unit_directions
from glmwidgets.fitting.solver.steps import cholesky

_MOVED = 1e-8  # by a direction whose largest part moves some row by 1; less is rounding
_MOST_STRAY = 1e-7  # how far the rounding in a stand-in may move a row that is not separated
_CANCELLED = 1e-12  # a sum this small beside its parts is zero but for rounding
_MOST_REFINEMENTS = 6
_MARGIN_MET = 1 - 1e-6
_LEAST_BATCH, _MOST_BATCHES = 100, 60  # of outcomes that are brought home to find the margin


class Limit(NamedTuple):
    """The directions of the solver's coefficients in which there is no estimate."""

    directions: Array  # coefficients by directions
    owners: Array  # for each direction, the coefficient that a fit of the other rows would drop
    widest: Array  # a direction that moves each separated outcome by at least 1, and no other
    probe: Array  # any mix of the directions, which tells the outcomes that they move
    rows: int = 0  # how many have a separated outcome

    def separates(self, rows: Problem) -> Array:
        """Which outcomes of some rows are separated."""
        return np.abs(rows.moves(self.probe)) > _MOVED

    def others(self, problem: Problem) -> Problem:
        """The problem without the separated outcomes, and without their coefficients."""
        return problem.excluding(self.separates, fixed=self.owners)

    def within(self, places: Array, size: int) -> "Limit":
        """The same limit for ``size`` coefficients, among which these have some ``places``."""

        def padded(values: Array) -> Array:
            result = np.zeros((size, *values.shape[1:]))
            result[places] = values
            return result

        directions, widest, probe = map(padded, (self.directions, self.widest, self.probe))
        return Limit(directions, places[self.owners], widest, probe, self.rows)

    def finite_part(self, coef: Array) -> Array:
        """Coefficients that give the other rows the same fit, and are zero for the owners."""
        return coef - self.directions @ coef[self.owners]

    def stand_in(self, problem: Problem, finite: Array) -> Array:
        """What to add to ``finite`` to put each separated prediction at its limit, to rounding.

        A row that is only just separated, as in the tail of a spline, can need so much that its
        rounding would move the other rows. That row is then left short of its limit.
        """

        def sizes(rows: Problem) -> Array:
            moves, separated = np.abs(rows.moves(self.widest)), self.separates(rows)
            needed = rows.distance_to_limit(finite)[separated] / moves[separated]
            strays = moves[~separated & ~rows.is_near_limit(finite)]
            return np.array([needed.max(initial=1), strays.max(initial=1e-300)])

        needed, stray = problem.reduce(sizes, partial(np.max, axis=0))
        return self.widest * min(needed, _MOST_STRAY / stray)


def find_limit(problem: Problem, suspects: Rule) -> Limit | None:
    """The separation among the outcomes that ``suspects`` marks, if there is any."""
    gram = _gram_of_others(problem, suspects)
    metric, count = None, np.inf
    while True:
        owners, directions = null_directions(gram, problem.reach)
        if not 0 < len(owners) < count:
            return None
        count = len(owners)
        if metric is None:
            metric = problem.outcome_gram() / problem.total_weight
        unit = unit_directions(directions, problem.reach)
        probe = _mixed(unit)
        widest, blocking = _widest_margin(problem, unit, probe, metric)
        if widest is not None:
            limit = Limit(directions, owners, widest, probe)
            rows, worsened = problem.reduce(partial(_count_moved, limit))
            return None if worsened else limit._replace(rows=int(rows))
        gram = gram + blocking.T @ blocking * problem.total_weight / problem.n_rows


def _mixed(directions: Array) -> Array:
    return directions @ np.random.default_rng(0).uniform(1, 2, directions.shape[1])


def _gram_of_others(problem: Problem, suspects: Rule) -> Array:
    """X'X without the suspects, nor the outcomes that all but lie in its null space with them.

    A row just past a spline's knot moves too little to be suspected, or to show in X'X, but enough
    to bend the directions that are found there.
    """
    for _ in range(_MOST_REFINEMENTS):
        gram = problem.excluding(suspects).outcome_gram()
        directions = null_directions(gram, problem.reach)[1]
        if directions.size == 0:
            break
        probe = _mixed(unit_directions(directions, problem.reach))
        furthest = problem.reduce(partial(_furthest_other, suspects, probe), np.max)
        if furthest < _MOVED / 10:
            break
        suspects = partial(_or_moved, suspects, probe / (furthest / 3))
    return gram


def _furthest_other(suspects: Rule, probe: Array, rows: Problem) -> Array:
    return np.abs(rows.margins(probe))[~suspects(rows)].max(initial=0)


def _or_moved(suspects: Rule, probe: Array, rows: Problem) -> Array:
    return suspects(rows) | (np.abs(rows.margins(probe)) > 1)


def _count_moved(limit: Limit, rows: Problem) -> Array:
    """How many rows move, and how many outcomes do so without improving."""
    moved = limit.separates(rows)
    return np.array([moved.any(axis=0).sum(), (rows.margins(limit.widest)[moved] < 0.5).sum()])


def _widest_margin(
    problem: Problem, unit: Array, probe: Array, metric: Array
) -> tuple[Array | None, Array]:
    """The shortest mix of some directions that gives a margin of 1 to every outcome that they move.

    Length is the mean square move of all the rows, so the answer is unique, and depends neither on
    units nor on the order of the rows. If there is no such mix, returns outcomes that block it.
    """
    batch, lengths = max(_LEAST_BATCH, 2 * unit.shape[1]), unit.T @ metric @ unit

    widest, known = np.zeros(len(probe)), np.zeros((0, len(probe)))
    for _ in range(_MOST_BATCHES):
        worst = problem.reduce(partial(_worst, probe, widest, batch), partial(_merged, batch))[1]
        if len(worst) == 0:
            return widest, known[:0]
        known = np.r_[known, worst]
        margins = known @ unit
        margins[np.abs(margins) < _CANCELLED * (np.abs(known) @ np.abs(unit))] = 0
        mix, blocks = _shortest_mix(margins, lengths)
        if blocks.any():
            return None, known[blocks]
        widest = unit @ mix
    return None, known[:0]


def _worst(probe: Array, widest: Array, batch: int, rows: Problem) -> tuple[Array, Array]:
    """The distinct outcomes that fall furthest short of the margin: their margins and design rows."""
    probed, margins = rows.margins(probe).ravel(), rows.margins(widest).ravel()
    short = np.flatnonzero((np.abs(probed) > _MOVED) & (margins < _MARGIN_MET))
    short = short[np.unique(probed[short].astype(np.float32), return_index=True)[1]]
    short = np.random.default_rng(0).permutation(short)  # at first, they all tie
    short = short[np.argsort(margins[short], kind="stable")[:batch]]
    if len(short) == 0:
        return np.zeros(0), np.zeros((0, len(probe)))
    return margins[short], rows.margin_rows(short)


def _merged(batch: int, parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    margins, rows = (np.concatenate(each) for each in zip(*parts, strict=True))
    worst = np.argsort(margins, kind="stable")[:batch]
    return margins[worst], rows[worst]


def _shortest_mix(margins: Array, lengths: Array) -> tuple[Array, Array]:
    """Minimise ``mix @ lengths @ mix`` with ``margins @ mix >= 1``, and mark any rows that block it.

    Directions that share no row, such as those of a thousand rare levels, are solved apart.
    """
    size = np.sqrt(np.abs(np.diag(lengths)))
    uses = sparse.csc_array(margins != 0, dtype=float)
    related = uses.T @ uses + sparse.csc_array(np.abs(lengths) > 1e-7 * np.outer(size, size))
    count, group_of = connected_components(related, directed=False)
    group_of_row = group_of[np.abs(margins).argmax(axis=1)]

    mix, blocks = np.zeros(len(lengths)), np.zeros(len(margins), bool)
    for group in range(count):
        own, rows = np.flatnonzero(group_of == group), np.flatnonzero(group_of_row == group)
        if len(rows) == 0:
            continue
        own_margins, lower = margins[np.ix_(rows, own)], cholesky(lengths[np.ix_(own, own)])
        whitened = linalg.solve_triangular(lower, own_margins.T, lower=True).T
        shortest, touching = _least_distance(whitened)
        mix[own] = linalg.solve_triangular(lower, shortest, lower=True, trans="T")
        if (own_margins @ mix[own] < _MARGIN_MET).any():
            mix[own], touching = _any_mix(own_margins)
        blocks[rows[touching]] = (own_margins @ mix[own] < _MARGIN_MET).any()
    return mix, blocks


def _any_mix(margins: Array) -> tuple[Array, Array]:
    """As `_least_distance`, in units in which one outlier does not hide the other rows' margins."""
    sizes = np.array([np.median(np.abs(x[x != 0])) if x.any() else 1 for x in margins.T])
    rows = margins / sizes
    mix, touching = _least_distance(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    least = (rows @ mix).min()
    return mix / sizes / (least if least > _MOVED else np.inf), touching


def _least_distance(rows: Array) -> tuple[Array, Array]:
    """The shortest x with ``rows @ x >= 1``, if there is one, and the rows that hold it back.

    They are those that make up the point of the rows' convex hull nearest to zero (Lawson and
    Hanson, 1974, chapter 23). If that point is zero, no direction can raise them all.
    """
    system = np.r_[rows.T / np.abs(rows).max(), np.ones((1, len(rows)))]
    wanted = np.r_[np.zeros(rows.shape[1]), 1]
    shares = optimize.nnls(system, wanted, maxiter=30 * len(rows))[0]
    touching = shares > 1e-10 * shares.max()
    return np.linalg.lstsq(rows[touching], np.ones(touching.sum()), rcond=1e-10)[0], touching
