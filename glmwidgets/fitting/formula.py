"""A design from a formula: formulaic parses and evaluates, and factors are coded as in R."""

import ast
import re
from collections.abc import Mapping
from functools import partial
from math import comb, prod
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term
from formulaic.transforms import TRANSFORMS

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.split import Split
from glmwidgets.data.table import Name, Table
from glmwidgets.errors import DataError, SettingError, unknown
from glmwidgets.fitting.bases import Basis, Coded, Curve, Encoded, Levels, Numbers
from glmwidgets.fitting.design import Block, Design, Offset
from glmwidgets.fitting.limits import MAX_COEFFICIENTS, check_size, check_terms


def columns_read(expression: str, table: Table) -> tuple[list[Any], list[str]]:
    """The table's columns that a formula's expression reads, and all the Python names in it."""
    quoted = re.findall(r"`(.*?)`|Q\(['\"](.*?)['\"]\)", expression)
    nodes = list(ast.walk(ast.parse(re.sub(r"`.*?`", "_", expression))))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bare = [node.id for node in names if node.id in table.dtypes and id(node) not in called]
    return list(dict.fromkeys([a or b for a, b in quoted] + bare)), [node.id for node in names]


def _most_terms(node: Any, columns: int) -> int:
    """How many terms a parsed formula can expand to. Expanding it to count them could take hours."""
    if not isinstance(node, ASTNode):
        return int(node is not None)
    symbol, sizes = node.operator.symbol, [_most_terms(each, columns) for each in node.args]
    if symbol in ("**", "^") and (power := str(node.args[1])).isdigit():
        return sum(comb(sizes[0], k) for k in range(1, min(int(power), sizes[0]) + 1))
    if symbol in ("*", ":"):
        return prod(sizes) + sum(sizes) * (symbol == "*")
    return columns if symbol == "." else sizes[-1] if symbol == "~" else sum(sizes)


def _widened(table: Table, columns: list[Name]) -> pd.DataFrame:
    """Columns with their numbers as float64: a square would overflow a small integer."""
    numbers = {str(name): table.numbers(name) for name in columns if table.is_numeric(name)}
    return table.frame(columns).assign(**numbers)


class Formula:
    """A parsed formula, checked against a table's columns."""

    def __init__(self, text: str, table: Table, context: Mapping[str, Any], reserved: list[Name]):
        available = [str(name) for name in table.names if name not in reserved]
        known = {"__formulaic_variables_available__": available}
        try:
            tree = DefaultFormulaParser().get_ast(text, context=known)
            check_terms(_most_terms(tree, len(available) - 1), MAX_COEFFICIENTS)
            parsed: Any = formulaic.Formula.from_spec(text, context=known)
        except (FormulaicError, SyntaxError) as error:
            reason = str(error).splitlines()[0]  # the rest is the formula, in terminal colours
            raise SettingError(f"Cannot read the formula {text!r}: {reason}") from None
        left = list(getattr(parsed, "lhs", []))
        if len(left) != 1 or len(left[0].factors) != 1 or "cbind(" in str(left[0]):
            raise SettingError(
                f"The formula {text!r} needs one target to the left of '~', as in 'y ~ a + b'. For "
                "grouped binomial data, give the proportion there and the trials as weights."
            )
        self.target = left[0].factors[0]
        self.intercept = any(str(term) == "1" for term in parsed.rhs)
        self.terms = [list(term.factors) for term in parsed.rhs if str(term) != "1"]
        if not self.terms and not self.intercept:
            raise SettingError(f"The formula {text!r} has nothing to fit.")
        self.context: dict[str, Any] = {}  # copied now, so that the model cannot change later
        factors = [self.target, *(factor for term in self.terms for factor in term)]
        self.reads = {f: self._columns_of(f, table, context) for f in dict.fromkeys(factors)}
        self._check_target_absent()

    def _check_target_absent(self) -> None:
        right = {name for term in self.terms for factor in term for name in self.reads[factor]}
        if right >= set(self.reads[self.target]):
            raise SettingError(
                f"The target {self.target.expr!r} is also on the right of the formula, so the model "
                "would only copy it. Take it out."
            )

    def _columns_of(self, factor: Factor, table: Table, context: Mapping[str, Any]) -> list[Name]:
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            table.require([factor.expr])
            return [factor.expr]
        if factor.expr.startswith("offset("):
            raise SettingError(
                f"Instead of {factor.expr} in the formula, pass exposure='column' to add its "
                "logarithm, or offset='column' to add it as it is."
            )
        columns, names = columns_read(factor.expr, table)
        self.context |= {
            n: context[n] for n in names if n in context and n not in columns + ["C", "I"]
        }
        if not columns:
            guess = next(
                (n for n in names if n not in context and n not in TRANSFORMS), factor.expr
            )
            raise DataError(
                f"{factor.expr} uses no column. {unknown('column', guess, table.names)}"
            )
        table.require(columns)
        return columns

    @property
    def columns(self) -> list[Name]:
        """Every column that either side reads."""
        return list(dict.fromkeys(name for names in self.reads.values() for name in names))

    def response(self, table: Table) -> pd.Series:
        """The left-hand side for some rows."""
        name = self.reads[self.target][0]
        if self.target.expr in (name, f"C({name})"):
            return table.series(name)
        values = self._evaluate(self.target, _widened(table, self.reads[self.target]), full=True)
        return pd.Series(np.asarray(values)[:, -1], table.index, name=self.target.expr)

    def design(self, split: Split, offset: Offset) -> Design:
        """The right-hand side, with levels and the like learned from ``split``."""
        factors = dict.fromkeys(factor for term in self.terms for factor in term)
        reduced = {factor: self._basis(factor, split, False) for factor in factors}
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

    def _evaluate(self, factor: Factor, frame: pd.DataFrame, full: bool) -> Any:
        terms = [] if full else [Term([Factor("1", eval_method="literal")])]
        try:
            with np.errstate(all="ignore"):
                return formulaic.ModelSpec.from_spec(
                    formulaic.SimpleFormula([*terms, Term([factor])]),
                    na_action="ignore",
                    output="numpy",
                ).get_model_matrix(frame, context=self.context)
        except FormulaicError as error:
            raise SettingError(f"Cannot evaluate {factor.expr} in the formula: {error}") from None

    def _basis(self, factor: Factor, split: Split, full: bool) -> Basis:
        table, columns = split.table, self.reads[factor]
        name, text = columns[0], factor.expr.replace("`", "")
        if text == name and table.is_numeric(name):
            return Numbers.of([name])
        for each in [] if text.startswith("C(") else columns:
            check_categorical(table, each)
        if text in (name, f"C({name})"):
            return Levels.learn(split, name)
        if text.startswith(f"C({name},"):
            return self._contrasts(factor, Levels.learn(split, name), full)

        matrix = self._evaluate(factor, _widened(table, columns), full)
        spec, first = matrix.model_spec, int(not full)
        function = partial(_apply, spec, self.context, columns, first)
        measured = spec.encoder_state[factor.expr][0] is Factor.Kind.NUMERICAL
        basis = Curve(
            text, tuple(columns), list(spec.column_names[first:]), function, measured=measured
        )
        for row in {0, len(table) // 2, len(table) - 1}:
            alone = basis.raw(table.take([row])).values
            if not np.allclose(alone, np.asarray(matrix)[row, first:], rtol=1e-9, atol=1e-12):
                raise SettingError(
                    f"{text} gives a row one value alone and another among the other rows, so it "
                    "cannot predict for new rows. Use center(), scale() or poly(), which remember "
                    "the training rows, or add the column to the frame first."
                )
        return basis

    def _contrasts(self, factor: Factor, levels: Levels, full: bool) -> Basis:
        """``C(column, ...)``, evaluated on each level once."""
        frame = pd.DataFrame({levels.label: pd.Categorical(levels.levels, levels.levels)})
        matrix = self._evaluate(factor, frame, full)
        coding, first = np.asarray(matrix, float)[:, int(not full) :], int(not full)
        order = [*np.flatnonzero(~coding.any(axis=1)), *coding.argmax(axis=0)]
        if len(order) == levels.width and (coding[order] == np.eye(levels.width)[:, first:]).all():
            levels.reference, levels.chosen_reference = int(order[0]), True
            return levels
        names = [name.removeprefix(factor.expr) for name in matrix.model_spec.column_names[first:]]
        names = [f"{levels.label}{name}" for name in names]
        return Coded(levels.label, levels.columns, names, levels, coding, measured=False)


def _apply(
    spec: Any, context: dict[str, Any], columns: list[Name], first: int, table: Table
) -> Encoded:
    return Encoded(
        np.asarray(spec.get_model_matrix(_widened(table, columns), context=context), float)[
            :, first:
        ]
    )
