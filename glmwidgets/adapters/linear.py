"""Any model that is a design times coefficients."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import Decomposition
from glmwidgets.adapters.protocols import Coefficients, LinearModel
from glmwidgets.adapters.separated import NothingFinite, SeparatedSum
from glmwidgets.adapters.sums import LinearSum
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.errors import NoRowsError, UnavailableError
from glmwidgets.fitting.bands import Binned
from glmwidgets.fitting.bases import Basis, Levels, Numbers
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.design_notes import design_notes
from glmwidgets.fitting.fit import Fit
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.inference.sandwich import Bread
from glmwidgets.fitting.inference.smooth import SmoothInference
from glmwidgets.fitting.inference.undetermined import EmptyCells, Separation, Undetermined
from glmwidgets.fitting.interpolation import Interpolated

_NO_VARIANCE = 1e-13  # from a direction whose largest part moves a row by 1


class DesignAdapter(LinearModel):
    """A model whose scores are a design times coefficients, plus any offset."""

    design: Design
    design_coef: Array

    def scores(self, table: Table) -> Array:
        return self.design.scores(table, self.design_coef)

    def in_design(self, coef: Array) -> Array:
        """The design's coefficients, from any values of the model's own."""
        return coef

    def rescored(self, table: Table, scores: Array, rows: Array, edits: Edits) -> Array:
        (name,) = edits
        if name in self.offset.columns:
            return super().rescored(table, scores, rows, edits)
        before = self.design.part(name, table, self.design_coef)
        return (scores - before)[rows] + self.design.part(
            name, table.take(rows, edits), self.design_coef
        )

    def decompose(self, train: Split, output: Array, centered: bool) -> Decomposition:
        others = self.unseparated(train)
        if others is None:
            return NothingFinite(self.sum_of(self.coef @ output, train, centered))
        coef, remainders = self.coef @ output, []
        if (separation := self.separation) is not None:
            coef = separation.finite @ output
            stand_ins = np.einsum("pkt,k->tp", separation.stand_ins, output)
            remainders += list(zip(separation.terms, stand_ins, strict=True))
        if centered and (cells := self.empty_cells) is not None:
            directions = np.einsum("pkr,k->rp", cells.directions, output)
            moves = directions * _least_interaction(self, coef, directions, others)[:, None]
            coef = coef + moves.sum(axis=0)
            remainders += list(zip(cells.terms, -moves, strict=True))
        terms = self.sum_of(coef, others, centered)
        return SeparatedSum(self, terms, output, remainders) if remainders else terms

    @property
    @abstractmethod
    def empty_cells(self) -> EmptyCells | None:
        """The cells of interactions that no training row determines, if there are any."""

    def sum_of(self, coef: Array, train: Split, centered: bool) -> Decomposition:
        """The terms under some values of the model's own coefficients, for one output."""
        return LinearSum(self.design, coef, train, centered)

    def unseparated(self, split: Split) -> Split | None:
        if self.separation is None:
            return split
        if self.separation.is_total:
            return None

        def others() -> Split | None:
            try:
                kept = split.where(lambda part: ~self.is_separated(part.table))
            except NoRowsError:
                return None
            return kept if kept.total_weight > 0 else None

        return split.remember(self.separation, others)


def _least_interaction(
    adapter: DesignAdapter, coef: Array, directions: Array, rows: Split
) -> Array:
    """The amounts of some directions that leave the interactions the least variance.

    Centring averages over every cell, so an empty one would count at whatever value the reference
    levels happen to give it. This gives it the value that is nearest to having no interaction.
    """
    sums = [adapter.sum_of(each, rows, centered=True) for each in (coef, *directions)]
    products = [len(term) > 1 for term in sums[0].terms]

    def gram(part: MemorySplit) -> Array:
        total = np.zeros((len(sums), len(sums)))
        for at, piece in part.table.pieces():
            roots = np.sqrt(part.row_weights[at])[:, None]
            values = np.array([(each.values(piece)[:, products] * roots).ravel() for each in sums])
            total += values @ values.T
        return total

    mean = rows.reduce(gram) / rows.total_weight
    variances, mixes = np.linalg.eigh(mean[1:, 1:])
    mixes = mixes[:, variances > _NO_VARIANCE]
    return -mixes @ (mixes.T @ mean[1:, 0] / variances[variances > _NO_VARIANCE])


class LinearAdapter(DesignAdapter):
    """The adapter of a `Fit`."""

    is_foreign = False

    def __init__(self, fit: Fit, columns: list[Name] | None = None, named: bool = True) -> None:
        self.fit, self.design, self._inference = fit, fit.design, fit.inference
        self.coef = self.design_coef = fit.coef
        self.is_bias_reduced = fit.inference.circumstances.bias_reduced
        self.won_a_search = fit.inference.circumstances.searched
        self.chosen_terms, self.smooth_terms = fit.design.chosen, fit.design.smooth_terms
        self.family_name = fit.family_keyword
        self.family, self.classes, self.scale = fit.family, fit.classes, fit.scale
        self.features, self.offset = fit.design.columns, fit.design.offset
        self.columns, self.named = columns or self.features + self.offset.columns, named

    @cached_property
    def _sources(self) -> dict[Name, Basis]:
        """What first reads each column: its levels, its numbers, or a function of it."""
        sources = [basis.origin for basis in reversed(self.design.bases)]
        return {name: source for source in sources for name in source.columns}

    @property
    def own_design(self) -> Design:
        return self.design

    def levels(self, feature: Name) -> list[Any] | None:
        source = self._sources[feature]
        return source.levels if isinstance(source, Levels) else None

    def takes_missing(self, feature: Name) -> bool:
        source = self._sources[feature]
        if isinstance(source, Levels):
            return None in source.levels
        return isinstance(source, Numbers) and source.fill is not None

    def units(self, feature: Name) -> tuple[float, float] | None:
        source = self._sources[feature]
        if self.scale is None or source not in self.design.bases or not source.measured:
            return None
        at = source.position[feature] if isinstance(source, Numbers) else 0
        shift, scale = np.broadcast_arrays(source.shift, source.scale)
        return float(shift[at]), float(scale[at])

    def thresholds(self, feature: Name) -> Array:
        for basis in self.design.bases:
            if isinstance(basis, Binned) and basis.label == feature:
                return np.nextafter(basis.edges, -np.inf)  # as a tree's, the last value below
        return super().thresholds(feature)

    def notes(self, train: Split, test: Split | None) -> list[Note]:
        return self.fit.notes + design_notes(self.design, train, test) + self._inference.notes

    @property
    def uncertainty(self) -> Uncertainty | None:
        return self._inference.uncertainty

    @property
    def information_root(self) -> Array | None:
        return self._inference.information_root

    @property
    def bread(self) -> Bread | None:
        return (
            self._inference.bread if isinstance(self._inference, SmoothInference) else super().bread
        )

    @property
    def separation(self) -> Separation | None:
        return self.fit.separation

    @property
    def aliasing(self) -> Undetermined | None:
        return self.fit.aliasing

    @property
    def empty_cells(self) -> EmptyCells | None:
        return self.fit.empty_cells

    def scores_of(self, table: Table, coef: Array) -> Array:
        return self.design.evaluate(table, coef)

    def coefficients(self, train: Split, original_scale: bool) -> Coefficients:
        design = self.design
        units: dict[Basis, tuple[Any, Any]] = {}
        for basis in design.bases:
            if original_scale:
                units[basis] = (0.0, 1.0)
            elif self.scale is None and basis.measured:
                mean, variance = basis.moments(train)
                centred = design.intercept and basis not in design.interacting
                units[basis] = (
                    mean if centred else 0.0,
                    np.sqrt(np.where(variance > 0, variance, 1)),
                )

        notes = np.where(design.free, "", "reference").astype(object)
        notes[self.fit.aliased] = "aliased"
        shown, per_unit = design.free.copy(), np.zeros(design.width, bool)
        in_curve = per_unit.copy()
        for block, cells in zip(design.blocks, design.slices, strict=True):
            shown[cells] |= block.is_levels
            per_unit[cells] = block.is_lines
            curved = not block.is_lines and any(f.measured and f.width > 1 for f in block.factors)
            in_curve[cells] = curved or isinstance(block.factors[0], Interpolated)
        rows = pd.DataFrame(
            {
                "term": pd.Series(design.terms, dtype=object),
                "name": pd.Series(design.names, dtype=object),
                "label": design.labels,
                "note": notes,
                "features": design.sources,
                "per_unit": per_unit,
                "in_curve": in_curve,
            }
        )
        return Coefficients(rows[shown], lambda coef: design.rescale(coef, units)[shown])

    def term_factors(self) -> dict[Name, Any]:
        return self.design.term_factors()

    def statistics(self) -> dict[str, Any]:
        return self._inference.statistics

    @property
    def refits_quickly(self) -> bool:
        return self._inference.starts_submodels

    def anova(self, sequential: bool) -> pd.DataFrame:
        if self._inference.withheld:
            raise UnavailableError(f"{self._inference.withheld.text}, so terms cannot be tested.")
        return self._inference.anova(sequential)
