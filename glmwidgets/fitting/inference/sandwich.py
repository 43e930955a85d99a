"""Robust and clustered covariances, as R's ``sandwich`` gives them for a ``glm``.

With R a root of the inverse information, each row has a score u in the coordinates where that
information is the identity. The covariance is then R M R', where the meat M is the sum of u u'.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Array, Table
from glmwidgets.fitting.families import Family

KINDS = ["HC0", "HC1", "HC2", "HC3"]
_LEVERAGE_POWER = {"HC2": 1, "HC3": 2}  # of 1 - leverage, which divides a squared score
_NO_SPREAD = 1e-13  # a smaller share of the meat's largest eigenvalue is rounding


class Scored(Protocol):
    """What a sandwich needs of a linear model."""

    family: Family

    def scores(self, table: Table) -> Array:
        """The linear predictors."""

    def scores_of(self, table: Table, coef: Array) -> Array:
        """Those without the offset, under other coefficients."""

    def response(self, rows: MemorySplit) -> Array:
        """The numbers that are modelled."""


class Bread(NamedTuple):
    """A root of the inverse of the information, to which any penalties have been added."""

    root: Array
    # The penalties' part of the model's own covariance, in the root's terms. Adding it to the
    # rows' part allows for the bias of smoothing, as mgcv's sandwich does.
    prior: Array | float = 0.0


class Meat(NamedTuple):
    """Sums over rows, from which every kind of covariance follows."""

    squares: Array
    total: Array  # of the scores, which is zero on the rows of a maximum-likelihood fit
    deviance: float
    rows: int  # that have weight
    most_leverage: float
    by_cluster: pd.DataFrame | None  # the sum of each cluster's scores

    @property
    def clusters_cancel(self) -> bool:
        """Whether every cluster's scores add up to nothing, as when the terms are the clusters."""
        if self.by_cluster is None:
            return False
        return np.square(self.by_cluster.to_numpy()).sum() < _NO_SPREAD * np.trace(self.squares)

    @classmethod
    def merged(cls, parts: Sequence["Meat"]) -> "Meat":
        """The sums of several partitions as one."""
        squares, totals, deviances, rows, leverages, by_cluster = zip(*parts, strict=True)
        together = None
        if by_cluster[0] is not None:
            together = pd.concat(by_cluster).groupby(level=0, sort=False).sum()
        return cls(
            np.sum(squares, 0),
            np.sum(totals, 0),
            sum(deviances),
            sum(rows),
            max(leverages),
            together,
        )


@np.errstate(all="ignore")
def meat_of(
    model: Scored, root: Array, rows: MemorySplit, kind: str, clusters: pd.Series | None
) -> Meat:
    """The sums over some rows in memory."""
    size, has_weight = root.shape[-1], rows.row_weights > 0
    squares, total, most_leverage = np.zeros((size, size)), np.zeros(size), 0.0
    codes, labels = pd.factorize(clusters[has_weight] if clusters is not None else np.zeros(0))
    by_cluster, done = np.zeros((len(labels), size)), 0
    deviance = 0.0
    for weights, scores, leverage, deviances in _row_scores(
        model, root, rows, kind in _LEVERAGE_POWER
    ):
        total += weights @ scores
        deviance += weights @ deviances
        # A frequency stands for that many rows, each with a score of its own.
        counts = weights if model.family.weights_are_frequencies else weights**2
        counts = counts / (1 - leverage) ** _LEVERAGE_POWER.get(kind, 0)
        squares += scores.T @ (counts[:, None] * scores)
        most_leverage = max(most_leverage, leverage.max(initial=0))
        if clusters is not None:
            present, own = np.unique(codes[done : done + len(weights)], return_inverse=True)
            shape = len(present), len(own)
            members = sparse.csr_array((weights, (own, np.arange(len(own)))), shape)
            by_cluster[present] += members @ scores
        done += len(weights)
    sums = None if clusters is None else pd.DataFrame(by_cluster, pd.Index(labels, dtype=object))
    return Meat(squares, total, deviance, done, most_leverage, sums)


def _row_scores(
    model: Scored, root: Array, rows: MemorySplit, with_leverage: bool
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """For each run of rows, those that have weight: their weights, scores, leverages and deviances."""
    family, response = model.family, model.response(rows)
    for at, table in rows.table.pieces():
        weights, y = rows.row_weights[at], response[at]
        eta, whitened = model.scores(table), model.scores_of(table, root)
        scores = np.einsum("nk,nkr->nr", family.row_scores(y, eta), whitened)
        leverage = np.zeros(len(y))
        if with_leverage:
            curvature = family.working(y, eta[:, 0], family.mean(eta[:, 0]))[1]
            leverage = weights * curvature * np.square(whitened[:, 0]).sum(axis=1)
        kept = weights > 0
        yield weights[kept], scores[kept], leverage[kept], family.row_deviances(y, eta)[kept]


def sandwich_root(bread: Bread, meat: Meat, kind: str, rank: float) -> Array:
    """A root of the covariance, shaped as the bread's is."""
    squares = meat.squares
    if meat.by_cluster is not None:
        sums = meat.by_cluster.to_numpy()
        squares = sums.T @ sums * len(sums) / (len(sums) - 1)
    elif kind == "HC1":
        squares = squares * meat.rows / (meat.rows - rank)
    values, vectors = np.linalg.eigh(squares + bread.prior)
    values[values < _NO_SPREAD * values.max()] = 0
    return bread.root @ (vectors * np.sqrt(values))
