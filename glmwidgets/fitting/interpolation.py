"""Bases whose coefficients are heights at some points, between which rows are interpolated."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from glmwidgets.data.table import Array, Table
from glmwidgets.fitting.bases import Basis, Encoded


class Corners(NamedTuple):
    """The few points around each row, and its share of each. Both are corners by rows."""

    codes: Array
    shares: Array

    def matrix(self, points: int) -> sparse.csr_array:
        """The shares, as rows by points."""
        corners, rows = self.codes.shape
        starts = np.arange(rows + 1) * corners
        return sparse.csr_array(
            (self.shares.T.ravel(), self.codes.T.ravel(), starts), (rows, points)
        )


@dataclass(eq=False)
class Interpolated(Basis):
    """A curve or a surface."""

    def corners(self, table: Table) -> Corners:
        """Where each row is among the points."""
        raise NotImplementedError

    def raw(self, table: Table) -> Encoded:
        return Encoded(self.corners(table).matrix(self.width))
