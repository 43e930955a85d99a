"""The best way to divide cells that are in order into a few runs, by dynamic programming."""

from typing import NamedTuple

import numpy as np

from glmwidgets.data.table import Array

MOST_RUNS = 8
LEAST_SHARE = 0.05  # of the rows' weight, in each run
# What one more run must gain, as a chi-square. Noise gains this at some cut about 1 time in 30.
_LEAST_GAIN = 10
_COST_OF_A_DIGIT = 0.2  # of what a run must gain: the most that is given up for a rounder edge
_ROUNDING = 1e-12


class Cells(NamedTuple):
    """Sums over the rows in each of some cells, for a column that has k effects.

    Giving a cell the effect b improves twice the log-likelihood by about 2 b'score - b'information b.
    """

    weights: Array
    scores: Array  # cells by k
    information: Array  # cells by k by k
    noise: Array  # the part of the scores that new rows are not expected to repeat

    def take(self, cells: Array) -> "Cells":
        """Some of the cells."""
        return Cells(*(sums[cells] for sums in self))

    def pooled(self, starts: Array) -> "Cells":
        """The runs of cells that start at these, each as one cell."""
        return Cells(*(np.add.reduceat(sums, starts) for sums in self))

    @property
    def effects(self) -> Array:
        """Each cell's best effect, which is zero where it has no information."""
        size = np.abs(self.information).max() or 1
        steady = self.information + _ROUNDING * size * np.eye(self.scores.shape[1])
        return np.linalg.solve(steady, self.scores[..., None])[..., 0]

    @property
    def gains(self) -> Array:
        """What each cell's best effect is expected to gain on new rows."""
        return (self.effects * (self.scores - 2 * self.noise)).sum(axis=1)

    def centred(self) -> "Cells":
        """The same cells, with their common effect taken out."""
        common = self.pooled(np.array([0])).effects[0]
        return self._replace(scores=self.scores - self.information @ common)


def best_cuts(cells: Cells, least_part: float, digits: Array | None = None) -> Array:
    """The cells at which the second and later runs start.

    Each further run must gain more than chance would, and ``least_part`` of what all can gain.
    A cut before a cell costs a little more for each of that cell's ``digits``.
    """
    count, gains = len(cells.weights), _gains_of_runs(cells.centred())
    least_gain = _LEAST_GAIN * (1 + (cells.scores.shape[1] - 1) / 3)  # more effects, more noise
    most = _best_division(gains)[0]
    costs = np.full(count, max(least_gain, least_part * most))
    if digits is not None:
        costs *= 1 + _COST_OF_A_DIGIT * digits
    costs[0] = 0
    return _best_division(gains - costs[:, None])[1]


def _gains_of_runs(cells: Cells) -> Array:
    """The gain of the run from each cell to each later one; minus infinity if it is too small."""
    count = len(cells.weights)
    gains = np.full((count, count), -np.inf)
    least_weight = LEAST_SHARE * cells.weights.sum() * (1 - _ROUNDING)
    for first in range(count):
        runs = Cells(*(np.cumsum(sums[first:], axis=0) for sums in cells))
        gains[first, first:] = np.where(runs.weights >= least_weight, runs.gains, -np.inf)
    return gains


def _best_division(values: Array) -> tuple[float, Array]:
    """The greatest sum of the values of runs that cover all the cells, and its cuts."""
    best, starts = [values[0]], []  # for each number of runs, by the cell at which they end
    for _ in range(MOST_RUNS - 1):
        totals = np.r_[-np.inf, best[-1][:-1]][:, None] + values
        best.append(totals.max(axis=0))
        starts.append(totals.argmax(axis=0))
    n_cuts = int(np.argmax([each[-1] for each in best]))
    cuts = [len(values)]
    for start_by_end in reversed(starts[:n_cuts]):
        cuts.insert(0, start_by_end[cuts[0] - 1])
    return best[n_cuts][-1], np.array(cuts[:-1], int)
