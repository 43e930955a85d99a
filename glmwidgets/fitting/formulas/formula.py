"""A design from a formula, with rows dropped and factors coded as in R."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.given import as_split
from glmwidgets.data.split import MemorySplit, as_column, is_column_name
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.fitting.bases import Basis, Levels, Numbers
from glmwidgets.fitting.design import Block, Design, Offset
from glmwidgets.fitting.formulas.coding import as_classes, curve_of, levels_of
from glmwidgets.fitting.formulas.expressions import Expression
from glmwidgets.fitting.formulas.factors import level_positions
from glmwidgets.fitting.formulas.functions import FACTOR_MAKERS
from glmwidgets.fitting.formulas.smooths import Smooth, pair_block
from glmwidgets.fitting.formulas.terms import needs_one_target, right_side, sides
from glmwidgets.fitting.formulas.values import Categories, Quantities
from glmwidgets.fitting.limits import check_size
from glmwidgets.fitting.row_by_row import depends_on_other_rows

_OFFSET = re.compile(r"offset\s*\((.*)\)")
_CONVERSIONS = {*FACTOR_MAKERS, "interaction", "as_numeric", "as_integer", "unclass", "as_Date"}
_ONE_NAME = re.compile(r"[\w.]+|`[^`]*`")


class Formula:
    """A parsed formula, checked against a table's columns."""

    def __init__(self, text: str, table: Table, context: Mapping[str, Any], reserved: list[Name]):
        """The ``reserved`` columns, such as the weights, are not among those of a dot."""
        self.text, self.reserved = text, reserved
        self.target = self._target(table, context)
        set_aside = [*reserved, *self.target.columns]
        features = [str(name) for name in table.names if name not in set_aside]
        self.intercept, terms = right_side(text, features, set_aside)
        offsets = [found for term in terms if (found := _offset_in(term))]
        self.offsets = [Expression.parse(each, table, context) for each in offsets]
        terms = [term for term in terms if not _offset_in(term)]
        if not terms and not self.intercept:
            raise SettingError(f"The formula {text!r} has nothing to fit.")
        parsed = {}
        self._smooths: dict[Expression, Smooth] = {}
        for factor in dict.fromkeys(factor for term in terms for factor in term):
            if factor.eval_method is Factor.EvalMethod.LOOKUP:
                parsed[factor] = Expression.of_column(factor.expr, table)
            elif smooth := Smooth.parse(factor.expr, context):
                parsed[factor] = Expression.parse(smooth.inner, table, context)
                self._smooths[parsed[factor]] = smooth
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

    @property
    def has_trials(self) -> bool:
        """Whether the left side is ``cbind(successes, failures)``."""
        return self.target.function == "cbind"

    @property
    def _expressions(self) -> list[Expression]:
        return [self.target, *self.factors, *self.offsets]

    # The rows

    def training_rows(self, table: Table, weights: Any) -> MemorySplit:
        """The rows that can be fitted, with their target. Expressions learn from these."""
        split = self._complete(table, weights)
        if split.weights is not None:
            split = split.keep(split.weights > 0, "zero weight")
        if len(split) < len(table):
            for expression in self._expressions:
                expression.learn(table)
        for offset in self.offsets:
            _require_row_by_row(offset, split.table, offset(split.table)[0])
        values = {}
        for factor in self.factors:
            if not factor.is_factor:
                converted = factor.columns_given_to(_CONVERSIONS)
                for name in factor.columns:
                    if name not in converted:
                        check_categorical(split.table, name)
            if factor.is_column:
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
        used = self._expressions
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
        if self.has_trials:
            trials = self._counts(split.table).sum(axis=1)
            values = {
                factor: value._replace(labels=value.labels[trials > 0])
                for factor, value in values.items()
                if isinstance(value, Categories)
            }
            split = replace(split, weights=split.row_weights * trials).keep(trials > 0, "no trials")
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
        if target.is_column and table.dtypes[target.column].kind != "m":
            return table.series(target.column)
        if self.has_trials:
            counts = self._counts(table)
            return pd.Series(counts[:, 0] / counts.sum(axis=1), table.index, name=target.text)
        value = target(table)
        if isinstance(value, Categories):
            classes = as_classes(target, value)
            is_comparison = classes.dtype == bool and target.column is None
            values = classes.to_numpy(int) if is_comparison else classes.array
        elif value.matrix.shape[1] == 1:
            values = value.matrix[:, 0]
        else:
            raise needs_one_target(self.text)
        return pd.Series(values, table.index, name=target.column or target.text)

    def _counts(self, table: Table) -> Array:
        """Each row's successes and failures."""
        counts = self.target(table)[0]
        if counts.shape[1] != 2:
            raise SettingError(
                f"On the left, cbind() takes successes and failures; got {self.target.text}. For "
                "counts of more classes, melt them into one column, and pass that as weights."
            )
        wrong: Any = ~(np.isfinite(counts) & (counts >= 0)).all(axis=1)
        if wrong.any():
            raise DataError(
                f"{self.target.text} has a count that is negative or not a number in "
                f"{table.describe(wrong)}. Give the successes and the failures, as in "
                "cbind(dead, total - dead)."
            )
        return counts

    # The design

    def design(self, split: MemorySplit, offset: Offset) -> Design:
        """The right-hand side, with levels learned from the `training_rows`."""
        reduced = {f: self._basis(f, split, full=f in self._smooths) for f in self.factors}
        smooth = {f: call.block(reduced[f], split) for f, call in self._smooths.items()}
        reduced |= {factor: block.factors[0] for factor, block in smooth.items()}
        blocks, needs_intercept = [], not self.intercept
        for at, term in enumerate(self.terms):
            if not smooth.keys().isdisjoint(term):
                blocks.append(
                    smooth[term[0]] if len(term) == 1 else self._pair(term, reduced, split)
                )
                continue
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
        check_size(blocks, len(split), penalised=bool(smooth))
        return Design(blocks, self.intercept, offset)

    def _pair(
        self, term: list[Expression], bases: Mapping[Expression, Basis], split: MemorySplit
    ) -> Block:
        text = ":".join(self._smooths.get(factor, factor).text for factor in term)
        has_parts = all([factor] in self.terms for factor in term)
        return pair_block(text, [bases[factor] for factor in term], has_parts, split)

    def _basis(self, factor: Expression, split: MemorySplit, full: bool) -> Basis:
        kind = self._kinds.get(factor)
        if kind is None:  # a bare column
            if split.table.is_numeric(factor.column):
                return Numbers.of([factor.column])
            return Levels.learn(split, factor.column)
        if isinstance(kind, Quantities):
            return curve_of(factor, kind, split)
        basis = levels_of(factor, kind, split, full)
        if any(other.is_column and other.column == factor.column for other in self.factors):
            if split.table.is_numeric(factor.column):  # x + factor(x) is two terms
                return replace(basis, label=factor.text)
        return basis


def _offset_in(term: list[Factor]) -> str | None:
    """What is inside ``offset()``, if the term is that."""
    for factor in term:
        found = _OFFSET.fullmatch(factor.expr)
        if found and factor.eval_method is Factor.EvalMethod.PYTHON:
            if len(term) > 1:
                raise SettingError(
                    f"{factor.expr} has no coefficient, so it cannot be in an interaction. Add it "
                    "with '+', outside any brackets."
                )
            return found[1]
    return None


def _in_none(masks: list[Array], rows: int) -> Array:
    return ~np.logical_or.reduce([np.zeros(rows, bool), *masks])


def _outside(value: Categories) -> Array:
    if value.levels is None:
        return value.labels.isna().to_numpy()
    return level_positions(value, value.levels) < 0


def _require_row_by_row(expression: Expression, table: Table, output: Any) -> None:
    if depends_on_other_rows(lambda rows: expression(rows)[0], table, expression.columns, output):
        raise SettingError(
            f"{expression.text} gives a row one value alone and another among the other rows, so it "
            "cannot predict for new rows. Write its limits, edges or fill as numbers, use mean(x), "
            "quantile(x, 0.95), cut(x, 4) or the like, which remember the training rows, or add "
            "the column to the frame first."
        )
