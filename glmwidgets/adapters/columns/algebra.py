"""Design columns as polynomials in *atoms*, which are raw columns and outputs of opaque steps."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glmwidgets.data.table import Name, SparseTable, Table

Run: TypeAlias = Callable[[Table], Any]
Sources: TypeAlias = frozenset[Name]
# The term that a part belongs to before centring, and the atoms multiplied (none for a constant).
Monomial: TypeAlias = tuple[Sources, tuple[int, ...]]


class Line(NamedTuple):
    """An atom that is a numeric column, standardised so that products of it keep their digits."""

    name: Name
    shift: float
    scale: float
    fill: float | None = None


class StepOutput(NamedTuple):
    """An atom that only running a step can give."""

    run: Run
    position: int
    name: str
    sources: Sources
    coded: bool  # whether it is a function of one categorical column, and so can be looked up


@dataclass(frozen=True, slots=True)
class Column:
    """One column at some point of a pipeline."""

    name: str
    sources: Sources
    parts: dict[Monomial, float]
    plain: bool = False  # still the user's own values, with at most the gaps filled
    term: tuple[Name, ...] = ()  # the factors of its term, if a formula made it

    def affine(self, times: float, plus: float = 0.0) -> "Column":
        """``times * column + plus``."""
        parts = {monomial: times * value for monomial, value in self.parts.items()}
        if plus:
            parts[self.sources, ()] = parts.get((self.sources, ()), 0.0) + plus
        return Column(self.name, self.sources, parts)

    def __mul__(self, other: "Column") -> "Column":
        parts: dict[Monomial, float] = defaultdict(float)
        for (term, atoms), value in self.parts.items():
            for (other_term, other_atoms), other_value in other.parts.items():
                parts[term | other_term, tuple(sorted(atoms + other_atoms))] += value * other_value
        return Column(f"{self.name}:{other.name}", self.sources | other.sources, parts)


ONE = Column("1", frozenset(), {(frozenset(), ()): 1.0})


def combination(name: str, columns: list[Column], weights: Iterable[float]) -> Column:
    """A weighted sum, whose parts stay with their own terms."""
    parts: dict[Monomial, float] = defaultdict(float)
    for column, weight in zip(columns, weights, strict=True):
        for monomial, value in column.parts.items():
            parts[monomial] += weight * value
    return Column(name, sources_of(columns), parts)


def sources_of(columns: Iterable[Column]) -> Sources:
    """Every source of any of the columns."""
    return frozenset().union(*(column.sources for column in columns))


class Atoms(list[Line | StepOutput]):
    """The atoms of one model, numbered in order of creation."""

    def __init__(self, table: Table) -> None:
        super().__init__()
        self.table = table
        self.texts: set[Name] = set()  # the columns that a step reads as text, not as levels

    def raw(self, name: Name, fill: float | None = None) -> Column:
        """One of the user's columns, with ``fill`` for its gaps if it is numeric."""
        sources = frozenset([name])
        if not self.table.is_numeric(name) or self.table.is_time(name):
            as_number = self.output(lambda table: table.frame([name]), 0, str(name), sources)
            return replace(as_number, plain=True)
        shift, scale = 0.0, 1.0
        if not isinstance(self.table, SparseTable):
            head = np.asarray(self.table.series(name).array[:200].to_numpy(float, na_value=np.nan))
            if len(head := head[np.isfinite(head)]):
                shift, scale = float(head.mean()), float(head.max() - head.min()) or 1.0
        self.append(Line(name, shift, scale, fill))
        parts = {(sources, (len(self) - 1,)): scale, (sources, ()): shift}
        return Column(str(name), sources, parts, plain=True)

    def output(
        self, run: Run, index: int, name: str, sources: Sources, coded: bool = False
    ) -> Column:
        """A column of what ``run`` returns. Any function of one text column is ``coded``."""
        coded = coded or sources <= self.texts  # which spares asking once for every word
        coded = len(sources) == 1 and (coded or not self.table.is_numeric(next(iter(sources))))
        self.append(StepOutput(run, index, name, sources, coded))
        return Column(name, sources, {(sources, (len(self) - 1,)): 1.0})


def remembered(run: Run) -> Run:
    """``run``, done once per table however many atoms need it."""
    return partial(_remembered, run)


def _remembered(run: Run, table: Table) -> Any:
    return table.remember(run, run)
