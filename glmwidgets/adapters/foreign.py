"""A linear model that another library fitted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.adapters.base import Decomposition, Variances
from glmwidgets.adapters.columns.algebra import sources_of
from glmwidgets.adapters.columns.expansion import Expansion, Lookup
from glmwidgets.adapters.foreign_model import ForeignModel
from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.adapters.protocols import Coefficients
from glmwidgets.adapters.readable import readable_coefficients
from glmwidgets.adapters.refit import Refit
from glmwidgets.adapters.sums import LinearSum
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.bases import Levels
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.inference.undetermined import EmptyCells, Separation, Undetermined
from glmwidgets.fitting.training import Target


class ForeignAdapter(DesignAdapter):
    """Evaluates the model through our own design, after checking that this reproduces it."""

    def __init__(self, model: ForeignModel, train: Split, columns: list[Name], named: bool = True):
        self.model, self.train, self.columns, self.named = model, train, columns, named
        self.family, self.classes, self.offset = model.family, model.classes, model.offset
        self.coef, self.backward = model.coef, model.backward
        self.own_clusters = model.clusters
        self.counts_rows_its_own_way = model.counting.changes_rows
        self.own_method = None if model.own_method is None else model.own_method.name
        self.family_name = "transformed" if model.backward else model.loss or model.family.name
        if len(model.columns) + 1 != len(model.coef):
            raise UnsupportedModelError(
                f"The model has {len(model.coef) - 1} coefficients, but its preprocessing gives "
                f"{len(model.columns)} columns. Pass the data that it takes, with the whole pipeline."
            )
        self.expansion = Expansion(model.atoms, model.columns, train.names, model.offset)
        self.design, self.design_coef = self.expansion.design, self.expansion.coef(model.coef)
        self.features = list(self.expansion.ordered(sources_of(model.columns)))
        self._lookups = {b.columns[0]: b for b in self.design.bases if isinstance(b, Lookup)}
        sample = train.preview.table.take(witness_rows(train.preview.table, self._lookups))
        for basis in self.design.bases:
            if isinstance(basis, Lookup):
                basis.learn(sample)
        require_same(self.means(self.scores(sample)), model.predict(sample), sample, model.coef)
        self._refit = Refit(model, self.expansion, model.rows or train)

    def with_target(self, split: Split) -> Split:
        if (
            (target := self.model.target) is None
            or not split.has_target
            or split is self.model.rows
        ):
            return split
        return split.changed(lambda part: replace(part, y=target(part)))

    def response(self, rows: MemorySplit) -> Array:
        return Target(self.family, self.classes, self.model.forward)(rows)

    def sum_of(self, coef: Array, train: Split, centered: bool) -> Decomposition:
        if centered:
            return LinearSum(self.design, self.expansion.coef(coef), train, centered)
        return _AsComputed(self.expansion, coef, train)

    def levels(self, feature: Name) -> list[Any] | None:
        return (
            Levels.learn(self.train, feature, exact=True).levels
            if feature in self._lookups
            else None
        )

    def takes_missing(self, feature: Name) -> bool:
        return True  # only trying can tell, and the error says so

    def notes(self, train: Split, test: Split | None) -> list[Note]:
        return self.model.notes + self._refit.notes

    @property
    def uncertainty(self) -> Uncertainty | None:
        return self._refit.uncertainty

    @property
    def information_root(self) -> Array | None:
        return self._refit.information_root

    @cached_property  # kept here, since a cluster's workers do not get the refit
    def separation(self) -> Separation | None:
        return self._refit.separation

    @property
    def aliasing(self) -> Undetermined | None:
        return self._refit.aliasing

    @property
    def empty_cells(self) -> EmptyCells | None:
        return self._refit.empty_cells if self.design.interacting else None

    def in_design(self, coef: Array) -> Array:
        return self.expansion.coef(coef)

    def scores_of(self, table: Table, coef: Array) -> Array:
        return self.design.evaluate(table, self.expansion.coef(coef))

    def coefficients(self, train: Split, original_scale: bool) -> Coefficients:
        others = self.unseparated(train) or train
        return readable_coefficients(self.model, self.expansion, train, others, original_scale)

    def statistics(self) -> dict[str, Any]:
        return self._refit.statistics()

    def anova(self, sequential: bool) -> pd.DataFrame:
        return self._refit.anova(sequential)


def require_same(ours: Array, theirs: Any, sample: Table, *arrays: Any) -> None:
    """Refuse a model whose own predictions we do not reproduce."""
    theirs = np.asarray(theirs).reshape(len(ours), -1)[:, -ours.shape[1] :]
    dtypes = [theirs.dtype, *set(sample.dtypes.values()), *(array.dtype for array in arrays)]
    tolerance = 1e-4 if any("32" in str(dtype) for dtype in dtypes if dtype.kind == "f") else 1e-7
    gap = np.abs(ours - theirs).max()
    if not gap <= tolerance * np.abs(theirs).max():
        raise UnsupportedModelError(
            f"The model's own predictions differ from the sum of its terms by up to {gap:.3g}, so "
            "it does something that we cannot see."
        )


class _AsComputed(Decomposition):
    """Uncentred contributions: each term's own design columns times their coefficients."""

    def __init__(self, expansion: Expansion, coef: Array, train: Split) -> None:
        cells, columns, terms, values = expansion.entries
        design, owners = expansion.design, list(expansion.terms)
        by_term = sparse.csc_array(
            (values * coef[columns], (cells, terms)), (design.width, len(owners))
        )
        self.terms = [expansion.ordered(sources) for sources in owners[1:]]
        self._constants = by_term[[0]].toarray()[0]
        self.baseline = float(self._constants[0])
        # A product of scaled columns has lower-order parts, which stay with it.
        self._products = [at for at, sources in enumerate(owners) if len(sources) > 1]
        self._design, self._of_products = design, by_term[:, self._products].toarray()
        self._of_products[0] = 0
        self._singles = LinearSum(
            design, by_term @ np.array([len(s) == 1 for s in owners], float), train, False
        )
        self._places = [expansion.terms.get(frozenset(term), 0) for term in self._singles.terms]

    def values(self, table: Table) -> Array:
        values = np.tile(self._constants, (len(table), 1))
        values[:, self._places] += self._singles.values(table)
        if self._products:
            values[:, self._products] += self._design.evaluate(table, self._of_products)
        return values[:, 1:]

    def variances(self, split: Split) -> Iterator[Variances]:
        yield Variances(split.moments_in_pieces(self.values)[1], len(split), len(split))
