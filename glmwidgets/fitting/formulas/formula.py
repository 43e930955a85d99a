"""A design from a formula, with rows dropped and factors coded as in R."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.transforms import ContrastsRegistry, encode_contrasts

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.given import as_split
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split, as_column, classes_of, is_column_name
from glmwidgets.data.table import Array, Codes, Name, Table, as_codes
from glmwidgets.errors import DataError, SettingError, choose, listing
from glmwidgets.fitting.bases import Basis, Coded, Curve, Encoded, Levels, Numbers
from glmwidgets.fitting.design import Block, Design, Offset
from glmwidgets.fitting.formulas.expressions import Categories, Expression, Quantities, as_label
from glmwidgets.fitting.formulas.terms import needs_one_target, right_side, sides
from glmwidgets.fitting.limits import check_size
from glmwidgets.fitting.row_by_row import depends_on_other_rows

_ONE_NAME = re.compile(r"[\w.]+|`[^`]*`")


@dataclass(eq=False)
class ComputedLevels(Levels):
    """The levels of an expression, such as ``I(age > 40)``, rather than those of a column."""

    expression: Expression = field(kw_only=True)

    @property
    def origin(self) -> Basis:
        return Basis(self.label, self.columns, [])  # the columns themselves have other values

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


class Formula:
    """A parsed formula, checked against a table's columns."""

    def __init__(self, text: str, table: Table, context: Mapping[str, Any], reserved: list[Name]):
        self.text, self.reserved = text, reserved
        self.target = self._target(table, context)
        set_aside = [*reserved, *self.target.columns]
        features = [str(name) for name in table.names if name not in set_aside]
        self.intercept, terms = right_side(text, features, set_aside)
        if not terms and not self.intercept:
            raise SettingError(f"The formula {text!r} has nothing to fit.")
        parsed = {}
        for factor in dict.fromkeys(factor for term in terms for factor in term):
            if factor.eval_method is Factor.EvalMethod.LOOKUP:
                parsed[factor] = Expression.of_column(factor.expr, table)
            else:
                parsed[factor] = Expression.parse(factor.expr, table, context)
        self.factors = list(parsed.values())
        self.terms = [[parsed[factor] for factor in term] for term in terms]
        if {name for f in self.factors for name in f.columns} >= set(self.target.columns):
            raise SettingError(
                f"The target {self.target.text!r} is also on the right of the formula, so the model "
                "would only copy it. Take it out."
            )
        # Each expression's value for no rows: its kind, and its contrasts or its columns' keys.
        self._kinds: dict[Expression, Categories | Quantities] = {}

    def _target(self, table: Table, context: Mapping[str, Any]) -> Expression:
        """As in R, the left side is arithmetic: ``post - pre`` is a difference."""
        left = sides(self.text)[0]
        if _ONE_NAME.fullmatch(left):
            return Expression.of_column(left.strip("`"), table)
        if left.startswith("{") and left.endswith("}"):
            return Expression.parse(left[1:-1], table, context)
        target = Expression.parse(left, table, context)
        if target.is_sum:  # to statsmodels, several targets
            raise needs_one_target(self.text)
        return target

    # The rows

    def training_rows(self, table: Table, weights: Any) -> MemorySplit:
        """The rows that can be fitted, with their target. Expressions learn from these."""
        split = self._complete(table, weights)
        if split.weights is not None:
            split = split.keep(split.weights > 0, "zero weight")
        values = {}
        for factor in self.factors:
            if not factor.text.startswith("C("):
                for name in factor.columns:
                    check_categorical(split.table, name)
            if factor.column is not None and not factor.text.startswith("C("):
                continue
            values[factor] = value = factor(split.table)
            if factor.column is None:
                _require_row_by_row(factor, split.table, value[0])
            if isinstance(value, Categories):
                self._kinds[factor] = value._replace(labels=None)
            else:
                self._kinds[factor] = value._replace(matrix=np.empty(0))
        return self._with_target(split, values)

    def test_rows(self, table: Table, weights: Name | None) -> MemorySplit:
        """Other rows, treated as the training rows were."""
        split = self._complete(table, weights)
        if self.target.column is None:
            _require_row_by_row(self.target, split.table, None)
        labelled = [f for f, kind in self._kinds.items() if isinstance(kind, Categories)]
        return self._with_target(split, {factor: factor(split.table) for factor in labelled})

    def _complete(self, table: Table, weights: Any) -> MemorySplit:
        """The rows in which nothing that the model needs is missing."""
        used = [self.target, *self.factors]
        table.require([name for each in used for name in each.columns] + self.reserved)
        gaps = [(each.columns, each.gaps(table)) for each in used]
        gaps += [([name], table.series(name).isna().to_numpy()) for name in self.reserved]
        gaps = [(names, rows) for names, rows in gaps if rows.any()]
        blamed = [n for names, rows in gaps for n in names if table.series(n)[rows].hasnans]
        complete = _in_none([rows for _, rows in gaps], len(table))
        split = MemorySplit(table).keep(
            complete, f"a missing value in {listing(dict.fromkeys(blamed))}"
        )
        if weights is not None and not is_column_name(weights):
            weights = as_column(weights, table, "weights")[complete]
        return replace(split, weights=as_split(split.table, None, weights).preview.weights)

    def _with_target(
        self, split: MemorySplit, values: Mapping[Expression, Categories | Quantities]
    ) -> MemorySplit:
        """Add the target. As in R, a row outside a factor's bins or levels is missing, and goes."""
        y = self.response(split.table)
        outside = {f.text: _outside(v) for f, v in values.items() if isinstance(v, Categories)}
        if isinstance(y.dtype, pd.CategoricalDtype):
            outside[self.target.text] = y.isna().to_numpy()
        outside = {text: rows for text, rows in outside.items() if rows.any()}
        inside = _in_none(list(outside.values()), len(split))
        return replace(split, y=y).keep(inside, f"no level in {' or '.join(outside)}")

    def response(self, table: Table) -> pd.Series:
        """The left-hand side for some rows."""
        target = self.target
        if target.column is not None and not target.text.startswith("C("):
            return table.series(target.column)
        value = target(table)
        if isinstance(value, Categories):
            classes = _classes(target.text, value)
            is_comparison = classes.dtype == bool and target.column is None
            values = classes.to_numpy(int) if is_comparison else classes.array
        elif value.matrix.shape[1] == 1:
            values = value.matrix[:, 0]
        else:
            raise needs_one_target(self.text)
        return pd.Series(values, table.index, name=target.column or target.text)

    # The design

    def design(self, split: MemorySplit, offset: Offset) -> Design:
        """The right-hand side, with levels learned from the `training_rows`."""
        reduced = {factor: self._basis(factor, split, False) for factor in self.factors}
        blocks, needs_intercept = [], not self.intercept
        for at, term in enumerate(self.terms):
            bases, full = [], set()
            for factor in term:
                # R's rule: a factor keeps all its levels if the rest of the term is not in the
                # model, or if it is the first factor of a model with no intercept.
                rest, basis = set(term) - {factor}, reduced[factor]
                alone = rest and not any(rest <= set(earlier) for earlier in self.terms[:at])
                if not basis.measured and (alone or needs_intercept):
                    needs_intercept = False
                    basis = basis if isinstance(basis, Levels) else self._basis(factor, split, True)
                    full.add(basis)
                bases.append(basis)
            blocks.append(Block(tuple(bases), frozenset(full)))
        check_size(blocks, len(split), penalised=False)
        return Design(blocks, self.intercept, offset)

    def _basis(self, factor: Expression, split: MemorySplit, full: bool) -> Basis:
        kind = self._kinds.get(factor)
        if kind is None:  # a bare column
            if split.table.is_numeric(factor.column):
                return Numbers.of([factor.column])
            return Levels.learn(split, factor.column)
        if isinstance(kind, Quantities):
            text = factor.text
            names = [text] if kind.keys is None else [f"{text}[{key}]" for key in kind.keys]
            return Curve(text, tuple(factor.columns), names, partial(_numbers, factor))
        levels = _levels(factor, kind, split)
        if full or kind.contrasts is None or _is_treatment(kind.contrasts):
            return levels
        return _contrasts(factor.text, levels, kind.contrasts)


def _in_none(masks: list[Array], rows: int) -> Array:
    return ~np.logical_or.reduce([np.zeros(rows, bool), *masks])


def _outside(value: Categories) -> Array:
    inside = value.labels.notna() if value.levels is None else value.labels.isin(value.levels)
    return ~inside.to_numpy(bool)


def _require_row_by_row(expression: Expression, table: Table, output: Any) -> None:
    if depends_on_other_rows(lambda rows: expression(rows)[0], table, expression.columns, output):
        raise SettingError(
            f"{expression.text} gives a row one value alone and another among the other rows, so it "
            "cannot predict for new rows. Write its limits, edges or fill as numbers, use center(), "
            "scale() or poly(), which remember the training rows, or add the column to the frame "
            "first."
        )


def _require_no_gaps(expression: Expression, table: Table) -> None:
    if (gaps := expression.gaps(table)).any():
        names = [name for name in expression.columns if table.series(name)[gaps].hasnans]
        raise DataError(
            f"Column {listing(names)} is missing in {table.describe(gaps)}, and {expression.text} "
            "takes no missing values. Fill or drop them."
        )


def _numbers(expression: Expression, table: Table) -> Encoded:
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


def _classes(text: str, value: Categories) -> pd.Series:
    """A target's labels, in the order that ``C()`` asks for."""
    if value.contrasts is not None and not _is_treatment(value.contrasts):
        raise SettingError(f"The target {text} takes no contrasts; order its classes with levels=.")
    reference = _reference(value.contrasts)
    if value.levels is None and reference is None:
        return value.labels
    order = value.levels or classes_of(value.labels)
    if reference is not None:
        choose(f"reference class of {text}", reference, order)
        order = [reference, *(level for level in order if level != reference)]
    codes = pd.Index(order, dtype=object).get_indexer(value.labels.astype(object))
    return pd.Series(pd.Categorical.from_codes(codes, order, ordered=value.levels is not None))


def _as_column_of(name: Name, labels: Any, split: MemorySplit) -> MemorySplit:
    return MemorySplit(Table(labels.to_frame(name)), weights=split.weights)


def _levels(factor: Expression, kind: Categories, split: MemorySplit) -> Levels:
    reference = _reference(kind.contrasts)
    if kind.levels is not None and len(set(kind.levels)) < len(kind.levels):
        raise SettingError(f"{factor.text} lists a level twice. Give each once.")
    if factor.column is not None:
        order = kind.levels
        if order is not None:  # the column's own levels may be intervals, which C() has as text
            own = {as_label(level): level for level in split.tally(factor.column).levels}
            order = [own.get(level, level) for level in order]
        return Levels.learn(split, factor.column, reference, order)
    labels = _as_column_of(factor.text, factor(split.table)[0], split)
    levels = Levels.learn(labels, factor.text, reference, kind.levels)
    levels.columns = tuple(factor.columns)
    return ComputedLevels(**vars(levels), expression=factor)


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
