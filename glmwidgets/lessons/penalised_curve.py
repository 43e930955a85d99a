"""A smooth term under any multiple of the penalty that REML chose for it."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from glmwidgets.data.split import lined_up
from glmwidgets.data.table import Array, Table
from glmwidgets.errors import DataError
from glmwidgets.fitting.design import Block
from glmwidgets.fitting.smoothing.fit import search
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.lessons.points import Points, column
from glmwidgets.models import GLMRegressor

_LOG_MULTIPLES = (-100, 100)  # wide enough for any number of degrees of freedom
_UNSEEN = 1e-11  # of the largest singular value; the rows say nothing of a direction with less


@dataclass(frozen=True, eq=False)
class PenalisedCurve:
    """The term as a ridge regression on orthogonal shapes, each shrunk by a factor of its own."""

    train: Points
    block: Block
    shapes: Array  # the heights at the knots, by shapes
    sizes: Array  # each shape's sum of squares over the rows, per unit of penalty
    loadings: Array  # the target's coordinate along each shape

    @classmethod
    def of(cls, train: Points) -> "PenalisedCurve":
        """With the knots and the penalty of the "smooth" transform."""
        model = GLMRegressor(transforms={"x": "smooth"})
        prepared = model.prepare(lined_up(column(train.x), train.y))
        done = search(prepared.design, prepared.training.problem, Strength(), False, None)
        (block,) = prepared.design.blocks
        if block.roughness is None or block.roughness.directions is None:
            raise DataError(
                f"Column {train.x_name!r} has too few values in the training half to draw a curve."
            )
        unit = block.roughness.directions / np.sqrt(done.found.weights @ done.penalties.table)
        columns = _at_knots(block, train.x) @ unit
        left, values, right = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
        seen = values > _UNSEEN * values[0]
        shapes = unit @ right[seen].T / values[seen]
        return cls(train, block, shapes, values[seen] ** 2, train.y @ left[:, seen])

    def _kept(self, multiple: float) -> Array:
        return self.sizes / (self.sizes + multiple)

    def freedom(self, multiple: float) -> float:
        """The effective degrees of freedom, without the intercept's."""
        return float(self._kept(multiple).sum())

    def multiple_for(self, freedom: float) -> float:
        """The inverse of `freedom`."""
        found = optimize.brentq(lambda log: self.freedom(np.exp(log)) - freedom, *_LOG_MULTIPLES)
        return float(np.exp(found))

    def predict(self, x: Array, multiple: float) -> Array:
        """The curve at some values."""
        heights = self.shapes @ (self._kept(multiple) * self.loadings)
        centre = _at_knots(self.block, self.train.x).mean(axis=0)
        return self.train.y.mean() + (_at_knots(self.block, x) - centre) @ heights

    def score(self, multiple: float) -> float:
        """Minus the restricted log-likelihood at the best variance, less a constant."""
        y = self.train.y
        total = len(y) * y.var()
        left = max(total - self._kept(multiple) @ self.loadings**2, np.finfo(float).eps * total)
        return float((len(y) - 1) * np.log(left) + np.log1p(self.sizes / multiple).sum()) / 2


def _at_knots(block: Block, x: Array) -> Array:
    return block.factors[0].raw(Table(column(x))).dense()
