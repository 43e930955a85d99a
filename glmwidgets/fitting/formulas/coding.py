"""From an expression's values to a basis: numbers, levels against a reference, or contrasts."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import ContrastsRegistry, encode_contrasts

from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split, classes_of
from glmwidgets.data.table import Codes, Name, Table, as_codes
from glmwidgets.errors import DataError, SettingError, choose, listing
from glmwidgets.fitting.bases import Basis, Coded, Curve, Encoded, Levels
from glmwidgets.fitting.formulas.expressions import Expression
from glmwidgets.fitting.formulas.functions import FACTOR_MAKERS
from glmwidgets.fitting.formulas.values import (
    Categories,
    Quantities,
    as_among,
    as_label,
    as_text,
    holds_numbers,
)


@dataclass(eq=False)
class ComputedLevels(Levels):
    """The levels of an expression, such as ``I(age > 40)``, rather than those of a column."""

    expression: Expression = field(kw_only=True)
    source: Levels | None = field(default=None, kw_only=True)

    @property
    def origin(self) -> Basis:
        # The columns themselves have other values.
        return self.source or Basis(self.label, self.columns, [])

    def codes(self, table: Table) -> Codes:
        _require_no_gaps(self.expression, table)
        found = as_codes(self.expression(table)[0])
        if (outside := found.codes < 0).any():
            cells = table.series(self.columns[0])[outside].unique()
            raise DataError(
                f"{self.label} has no level where {self.columns[0]!r} is {listing(cells, 3)}, in "
                f"{table.describe(outside)}. Use other values, or give those a level."
            )
        return found

    def level_notes(self, split: Split) -> list[Note]:
        if self.width == 1:
            return [
                Note(
                    "one_value",
                    f"{self.label} has only one value, so it can have no effect.",
                    self.columns,
                )
            ]
        rows = split.whole("A formula")
        labels = _as_column_of(self.label, self.expression(rows.table)[0], rows)
        return Levels(self.label, (self.label,), self.names, self.levels, self.shares).level_notes(
            labels
        )


def curve_of(expression: Expression, kind: Quantities, split: MemorySplit) -> Curve:
    """The basis of an expression that gives numbers."""
    text = expression.text
    names = [text] if kind.keys is None else [f"{text}[{key}]" for key in kind.keys]
    function = partial(numbers_of, expression)
    return Curve(text, tuple(expression.columns), names, function, _source(expression, split))


def levels_of(expression: Expression, kind: Categories, split: MemorySplit, full: bool) -> Basis:
    """The basis of an expression that gives labels: with a flag for each if it is to be ``full``."""
    levels, contrasts = _levels(expression, kind, split), kind.contrasts
    if contrasts is None and kind.ordered:
        contrasts = ContrastsRegistry.poly
    if full or contrasts is None or _is_treatment(contrasts):
        return levels
    return _contrasts(expression.text, levels, contrasts)


def _source(expression: Expression, split: MemorySplit) -> Levels | None:
    """The levels of its one column, if it reads that as a factor: nothing lies between them."""
    if len(expression.columns) == 1 and expression.columns_given_to(FACTOR_MAKERS):
        return Levels.learn(split, expression.columns[0])
    return None


def _require_no_gaps(expression: Expression, table: Table) -> None:
    if (gaps := expression.gaps(table)).any():
        names = [name for name in expression.columns if table.series(name)[gaps].hasnans]
        raise DataError(
            f"Column {listing(names)} is missing in {table.describe(gaps)}, and {expression.text} "
            "takes no missing values. Fill or drop them."
        )


def numbers_of(expression: Expression, table: Table) -> Encoded:
    """An expression's columns of numbers, for rows that must have no gaps."""
    _require_no_gaps(expression, table)
    return Encoded(np.asarray(expression(table)[0], float))


def _is_treatment(contrasts: Any) -> bool:
    return ContrastsRegistry.treatment in (contrasts, type(contrasts))


def _reference(contrasts: Any) -> Any:
    """The level that ``Treatment(level)`` names, if it names one."""
    if type(contrasts) is not ContrastsRegistry.treatment:
        return None
    return (
        None if contrasts.base is ContrastsRegistry.treatment().base else as_label(contrasts.base)
    )


def as_classes(target: Expression, value: Categories) -> pd.Series:
    """A target's labels, in the order that the formula asks for."""
    text = target.text
    if value.contrasts is not None and not _is_treatment(value.contrasts):
        raise SettingError(f"The target {text} takes no contrasts; order its classes with levels=.")
    reference, labels = _reference(value.contrasts), value.labels
    if not target.is_factor and value.levels is None:
        return labels
    order = value.levels or classes_of(labels)
    is_ordered = value.ordered or value.levels is not None or holds_numbers(labels)
    is_ordered = is_ordered or getattr(labels.dtype, "ordered", False)
    if reference is not None:
        (reference,) = as_among([reference], order)
        choose(f"reference class of {text}", reference, order)
        order = [reference, *(level for level in order if level != reference)]
    codes = pd.Index(order, dtype=object).get_indexer(labels.astype(object))
    return pd.Series(pd.Categorical.from_codes(codes, order, ordered=is_ordered))


def _as_column_of(name: Name, labels: Any, split: MemorySplit) -> MemorySplit:
    return MemorySplit(Table(labels.to_frame(name)), weights=split.weights)


def _levels(factor: Expression, kind: Categories, split: MemorySplit) -> Levels:
    reference = _reference(kind.contrasts)
    if kind.levels is not None and len(set(kind.levels)) < len(kind.levels):
        raise SettingError(f"{factor.text} lists a level twice. Give each once.")
    if factor.column is not None:
        return _learned(split, factor.column, reference, kind.levels)
    labels = _as_column_of(factor.text, factor(split.table)[0], split)
    levels = _learned(labels, factor.text, reference, kind.levels)
    levels.columns = tuple(factor.columns)
    return ComputedLevels(**vars(levels), expression=factor, source=_source(factor, split))


def _learned(split: MemorySplit, name: Name, reference: Any, order: list[Any] | None) -> Levels:
    """A column's levels. The formula may have its numbers or intervals as text."""
    own = [level for level in split.tally(name).levels if level is not None]
    if reference is not None:
        (reference,) = as_among([reference], own)
    levels = Levels.learn(split, name, reference, None if order is None else as_among(order, own))
    pairs = zip(levels.levels, levels.names, strict=True)
    names = [as_text(level) if isinstance(level, float) else text for level, text in pairs]
    return replace(levels, names=names) if len(set(names)) == len(names) else levels


def _contrasts(text: str, levels: Levels, contrasts: Any) -> Basis:
    """Sum, Helmert or other contrasts, evaluated on each level once."""
    try:
        coded = encode_contrasts(
            pd.Series(levels.names),
            contrasts,
            levels=levels.names,
            reduced_rank=True,
            output="pandas",
        )
    except (TypeError, ValueError, IndexError) as error:
        raise SettingError(
            f"The contrasts in {text} do not suit its levels, {listing(levels.levels)}: {error}"
        ) from None
    coding = np.asarray(coded, float)
    order = [*np.flatnonzero(~coding.any(axis=1)), *coding.argmax(axis=0)]
    if len(order) == levels.width and np.array_equal(coding[order], np.eye(levels.width)[:, 1:]):
        return replace(levels, reference=int(order[0]), chosen_reference=True)
    template = coded.__formulaic_metadata__.get_format()
    names = [template.format(name=levels.label, field=key) for key in coded.columns]
    return Coded(levels.label, levels.columns, names, levels, coding, measured=False)
