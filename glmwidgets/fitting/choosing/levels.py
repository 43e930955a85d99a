"""Choosing groups: the levels are put in order of their effects, and that order is cut into runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmwidgets.data.table import Array, Table
from glmwidgets.fitting.bases import Levels
from glmwidgets.fitting.choosing.runs import Cells, best_cuts
from glmwidgets.fitting.groups import Groups

_MOST_CELLS = 200  # with more levels, neighbours in the order are pooled first
_LEAST_PART = 0.01  # of what groups can gain in all, for one more to be worth reading
_LONGEST_NAME = 30  # of a group that is named by listing its levels
_TIED = 1e-9  # of the largest effect; levels that differ by less keep their own order


@dataclass(frozen=True)
class GroupChoice:
    """A column whose cells are its levels."""

    source: Levels

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.source.width

    def cells(self, table: Table) -> Array:
        """Each row's cell."""
        return self.source.positions(table)

    def owners(self, groups: Groups) -> Array:
        """The group that each cell is in."""
        return groups.membership

    def best(self, cells: Cells) -> dict[Any, str]:
        """Each level's group."""
        cells = _with_noise(cells.centred())
        order = _in_order(cells._replace(scores=cells.scores - cells.noise))
        cells, starts = cells.take(order), np.arange(self.size)
        if self.size > _MOST_CELLS:
            below = (np.cumsum(cells.weights) - cells.weights) / cells.weights.sum()
            starts = np.unique((below * _MOST_CELLS + _TIED).astype(int), return_index=True)[1]
        cuts = starts[best_cuts(cells.pooled(starts), _LEAST_PART)]
        groups: dict[Any, str] = {}
        for members in np.split(order, cuts):
            name = self._name(np.sort(members))
            while name in groups.values():  # a level's own name may hold a comma
                name += "'"
            groups |= {self.source.levels[at]: name for at in members}
        return groups

    def _name(self, members: Array) -> str:
        """A group's levels or, if that is long, its commonest level and a count of the others."""
        listed = ", ".join(self.source.names[at] for at in members)
        if len(listed) <= _LONGEST_NAME or len(members) == 1:
            return listed
        commonest = members[self.source.shares[members].round(12).argmax()]
        return f"{self.source.names[commonest]} and {len(members) - 1:,} more"


def _with_noise(cells: Cells) -> Cells:
    """The cells, with what a random effect would shrink away. Else luck would decide the groups.

    The effects' variance is DerSimonian and Laird's estimate, taken to be the same for every class.
    """
    count, n_effects = cells.scores.shape
    sizes = np.trace(cells.information, axis1=1, axis2=2)
    excess = cells.gains.sum() - (count - 1) * n_effects
    spread = sizes.sum() - sizes @ sizes / (sizes.sum() or 1)
    variance = excess / spread if excess > 0 and spread > 0 else 0
    credibility = variance * sizes / (variance * sizes + n_effects)
    return cells._replace(noise=cells.scores * (1 - credibility[:, None]))


def _in_order(cells: Cells) -> Array:
    """The cells by their effect or, with several effects, along the direction that varies most."""
    effects = cells.effects
    direction = np.linalg.eigh(cells.scores.T @ cells.scores)[1][:, -1]
    along = effects @ (direction * np.sign(direction[np.abs(direction).argmax()]))
    return np.argsort(np.round(along / (np.abs(along).max() or 1) / _TIED), kind="stable")
