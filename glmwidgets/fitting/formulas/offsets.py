"""A formula's offsets: its ``offset()`` terms, and exposure or offset given as values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glmwidgets.data.split import as_column, is_column_name
from glmwidgets.data.table import Array, Name, Table, as_numbers
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.formulas.coding import numbers_of
from glmwidgets.fitting.formulas.expressions import Expression
from glmwidgets.fitting.formulas.values import Quantities

_ROUNDING = 1e-12  # of a logarithm that was taken by another library


@dataclass(frozen=True)
class ComputedOffset(Offset):
    """Also adds expressions, such as ``log(people / 1000)``."""

    expressions: tuple[Expression, ...] = ()

    @property
    def columns(self) -> list[Name]:
        read = [name for expression in self.expressions for name in expression.columns]
        return list(dict.fromkeys(self._plain.columns + read))

    @property
    def _plain(self) -> Offset:
        return Offset(self.exposure, self.offset)

    def __call__(self, table: Table) -> Array:
        table.require(self.columns, "exposure or offset column")
        plain = self._plain(table)
        total = np.zeros(len(table)) if plain is None else plain
        for expression in self.expressions:
            values = numbers_of(expression, table).values[:, 0]
            if (wrong := ~np.isfinite(values)).any():
                name = expression.columns[0]
                raise DataError(
                    f"The offset {expression.text} is not defined where {name!r} is "
                    f"{listing(table.series(name)[wrong].unique(), 3)}, in {table.describe(wrong)}. "
                    "Correct or drop the rows."
                )
            total = total + values
        return total


def with_terms(offset: Offset, terms: Sequence[Expression], family: Family, rows: Table) -> Offset:
    """An offset, plus some ``offset()`` terms. Under the log link, a logged column is exposure."""
    exposure, column, others = offset.exposure, offset.offset, []
    for term in terms:
        value = term(rows)
        if not (isinstance(value, Quantities) and value.matrix.shape[1] == 1):
            raise SettingError(
                f"An offset is one number for each row, and {term.text} is not. Convert it with "
                "as.numeric(), or make it an ordinary term."
            )
        if exposure is None and term.logged_column is not None and family.link_name == "log":
            exposure = term.logged_column
        elif column is None and term.is_column:
            column = term.column
        else:
            others.append(term)
    return ComputedOffset(exposure, column, tuple(others)) if others else Offset(exposure, column)


class Given(NamedTuple):
    """The arguments ``exposure`` and ``offset``, in terms of a table's columns."""

    table: Table
    offset: Offset
    terms: list[Expression]  # as if they were in offset()
    added: list[Name]  # the columns that were made to hold values

    @classmethod
    def of(cls, table: Table, exposure: Any, offset: Any) -> "Given":
        """Values that are a column, or its logarithm, follow that column in new rows and edits."""
        names: dict[str, Any] = {}
        terms: list[Expression] = []
        added: list[Name] = []
        for role, argument in {"exposure": exposure, "offset": offset}.items():
            if argument is None or is_column_name(argument):
                names[role] = argument
                continue
            column = as_column(argument, table, role)
            values = as_numbers(column, f"The {role}")
            with np.errstate(over="ignore"):
                unlogged = np.exp(values)
            if (name := _column_of(table, values, column.name)) is not None:
                names[role] = name
            elif (
                role == "offset" and (name := _column_of(table, unlogged, column.name)) is not None
            ):
                terms.append(Expression.logarithm_of(name))
            else:
                name = role
                while name in table.dtypes:
                    name = f"given {name}"
                table = Table(table.data.assign(**{name: values}), table.named)
                names[role] = name
                added.append(name)
        return cls(table, Offset(**names), terms, added)


def _column_of(table: Table, values: Array, called: Name) -> Name | None:
    """The column that has these values: the one that they are ``called``, or else the only one."""

    def has_them(name: Name) -> bool:
        if not table.is_numeric(name) or table.is_time(name):
            return False
        own = as_numbers(table.series(name), str(name))
        return np.allclose(own, values, _ROUNDING, 0, equal_nan=True)

    if called in table.dtypes and has_them(called):
        return called
    if (values == values[0]).all():  # a constant column would match by chance
        return None
    matches = [name for name in table.names if has_them(name)]
    return matches[0] if len(matches) == 1 else None
