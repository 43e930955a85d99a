"""One expression of a formula, such as ``log(x)`` or ``factor(g)``, on any rows."""

import ast
import inspect
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from types import CodeType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from pandas.api import types

from glmwidgets.data.dates import moments
from glmwidgets.data.spellings import Speller, usual_spellings
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, GLMWidgetsError, SettingError, listing, log_handled
from glmwidgets.fitting.formulas.binding import MEMORY, Binding
from glmwidgets.fitting.formulas.functions import CONSTANTS, FACTOR_MAKERS, FUNCTIONS, OPERATORS
from glmwidgets.fitting.formulas.translation import (
    BUILT_IN,
    NESTED_SCOPES,
    built_in_name,
    translate,
    unquoted,
)
from glmwidgets.fitting.formulas.values import Categories, Quantities, typed

_DEALS_WITH_GAPS = re.compile(
    r"\b(fillna|[bf]fill|interpolate|combine_first|nan_to_num|fmin|fmax"
    r"|isna|isnull|isnan|isfinite|notna|notnull|is_na)\b"
)
_MAY_NOT_NEED_A_VALUE = re.compile(r"\b(ifelse|all_of|any_of|is_in|na_rm)\b")
_MAKES_TEXT = re.compile(r"(?<!\.)\b(str|string)\b|\bformat\b|\bf['\"]")
_READS_LETTERS = re.compile(r"\b(str|map|apply|replace)\b")  # which may go by the exact spelling
_READS_TEXT = re.compile(r"\.str\b")
_NAMES = FUNCTIONS | CONSTANTS | {BUILT_IN: SimpleNamespace(**FUNCTIONS, **OPERATORS, **CONSTANTS)}


def columns_read(expression: str, table: Table) -> list[Name]:
    """The table's columns that another library's expression, which is Python, reads."""
    code, quoted = unquoted(expression)
    nodes = list(ast.walk(ast.parse(code)))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
    return list(dict.fromkeys([*quoted.values(), *(n for n in names if n in table.dtypes)]))


@dataclass(eq=False)
class Expression:
    """Transforms with a memory, such as ``ns``, learn from the first rows that it is given."""

    text: str
    code: str  # in Python
    variables: dict[str, Name]  # the columns, by their names in the code
    context: dict[str, Any] = field(default_factory=dict)  # the user's own names
    column: Name | None = None  # if it is only a column, or that column's values as levels
    integers: Collection[Name] = ()  # the columns that held integers in the training rows
    state: list[dict[Any, Any]] = field(default_factory=list)  # for each call with a memory
    numeric: Collection[Name] = ()  # the columns that held numbers in the training rows
    levels: dict[Name, list[Any]] = field(default_factory=dict)  # and the others' usual spellings

    @classmethod
    def of_column(cls, name: str, table: Table) -> "Expression":
        """A column as it is."""
        table.require([name])
        return cls(name, "column", {"column": name}, column=name)

    @classmethod
    def logarithm_of(cls, name: Name) -> "Expression":
        """A column's natural logarithm."""
        return cls(f"log({name})", f"{BUILT_IN}.log(column)", {"column": name})

    @classmethod
    def parse(cls, text: str, table: Table, context: Mapping[str, Any]) -> "Expression":
        """Find each name among the columns or else in ``context``."""
        bound = Binding(text, translate(text, table.dtypes), table, context)
        variables = bound.variables
        if not variables:
            raise DataError(
                f"{text} in the formula uses no column. Add its values to the data, whose columns "
                f"are {listing(table.names)}."
            )
        table.require(list(variables.values()))
        inner = bound.tree.body
        while _keeps_levels(inner):
            inner = inner.args[0]
        column = variables.get(inner.id) if isinstance(inner, ast.Name) else None
        integers = [n for n in variables.values() if types.is_integer_dtype(table.dtypes[n])]
        state: list[dict[Any, Any]] = [{} for _ in range(bound.memories)]
        code = ast.unparse(bound.tree)
        expression = cls(text.replace("`", ""), code, variables, bound.own, column, integers, state)
        if column is None:
            expression._remember_types(table)
        return expression

    def _remember_types(self, table: Table) -> None:
        self.numeric = [n for n in self.columns if table.is_numeric(n) and not table.is_time(n)]
        if self._mentions(_READS_LETTERS, self.code):
            return
        for name in (name for name in self.columns if not table.is_numeric(name)):
            self.levels[name] = list(
                dict.fromkeys(usual_spellings(table.codes(name).levels).values())
            )

    # pickle cannot take a module or a lambda, and keeps only the name of a notebook's function.

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self)) | {"context": cloudpickle.dumps(self.context)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, context=cloudpickle.loads(state["context"]))

    # What it is

    @cached_property
    def _tree(self) -> ast.expr:
        return ast.parse(self.code, mode="eval").body

    @property
    def function(self) -> str | None:
        """The outermost function, if that is a built-in one."""
        return _function(self._tree)

    @property
    def is_column(self) -> bool:
        """Whether it is a column as it is."""
        return isinstance(self._tree, ast.Name)

    @property
    def is_factor(self) -> bool:
        """Whether the user has said that its values are levels."""
        return self.function in FACTOR_MAKERS

    @property
    def logged_column(self) -> Name | None:
        """The column of which it is the natural logarithm, if it is no more than that."""
        for variable, name in self.variables.items():
            if self.code in (f"{BUILT_IN}.log({variable})", f"np.log({variable})"):
                return name
        return None

    def columns_given_to(self, functions: Collection[str]) -> list[Name]:
        """The columns that are themselves arguments of some of the built-in functions."""
        calls = (node for node in ast.walk(self._tree) if isinstance(node, ast.Call))
        given = (each for node in calls if _function(node) in functions for each in node.args)
        names = {each.id for each in given if isinstance(each, ast.Name)}
        return [name for variable, name in self.variables.items() if variable in names]

    @property
    def columns(self) -> list[Name]:
        """The columns that it reads."""
        return list(dict.fromkeys(self.variables.values()))

    @property
    def is_sum(self) -> bool:
        """Whether it adds two things that each read a column."""
        top = self._tree
        if not (isinstance(top, ast.BinOp) and isinstance(top.op, ast.Add)):
            return False
        return all(_names_in(side) & self.variables.keys() for side in (top.left, top.right))

    # Its values

    def __call__(self, table: Table) -> Categories | Quantities:
        """The value in each row."""
        data = {name: self._input(table, name) for name in self.columns}
        with self._explaining_errors():
            return typed(self._evaluate(data, self.state), len(table))

    def learn(self, table: Table) -> None:
        """Let each call with a memory learn from all the rows that have what that call reads.

        As in R, a spline's knots depend on rows that are then dropped for another column's gap.
        """
        for node in _calls_with_memory(self._tree):
            names = _names_in(node)
            variables = {key: name for key, name in self.variables.items() if key in names}
            part = replace(self, code=ast.unparse(node), variables=variables)  # it shares the state
            rows = table.take(np.flatnonzero(~part.gaps(table)))
            data = {name: self._input(rows, name) for name in part.columns}
            with self._explaining_errors():
                part._evaluate(data, self.state)  # noqa: SLF001

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except GLMWidgetsError:
            raise
        except Exception as error:  # the user's own code, which may raise anything
            reason = str(error).rstrip(".")
            raise SettingError(f"Cannot evaluate {self.text} in the formula: {reason}.") from error

    def _input(self, table: Table, name: Name) -> pd.Series:
        """A column with its numbers as float64, since a power would overflow an integer.

        Integers that are made into text stay integers, so that 2 reads "2" and not "2.0".
        Dates are pandas' own, whatever held them.
        """
        if table.is_time(name):
            if table.dtypes[name].kind in "mM" or _READS_TEXT.search(self.code):
                return table.series(name)
            return pd.Series(moments(table.numbers(name)), table.index, name=name)
        if name in self.levels:
            return self._in_known_spellings(table, name)
        if self.column is not None or not (name in self.numeric or table.is_numeric(name)):
            return table.series(name)
        numbers = pd.Series(table.numbers(name), table.index, name=name)
        if name in self.integers and self._mentions(_MAKES_TEXT, self.code):
            return _as_integers(numbers)
        return numbers

    @cached_property
    def _spellers(self) -> dict[Name, Speller]:
        return {name: Speller(levels) for name, levels in self.levels.items()}

    def _in_known_spellings(self, table: Table, name: Name) -> pd.Series:
        """So that ``g == "a"`` holds in just the rows that the term ``g`` takes for that level."""
        codes, values = table.codes(name)
        spelt = list(map(self._spellers[name].level, values))
        if spelt == values:
            return table.series(name)
        cells = np.array([*spelt, np.nan], object)[codes]
        if table.is_numeric(name):
            return pd.Series(cells, table.index, object, name)
        return table.take(range(len(table)), {name: cells}).series(name)  # in the column's dtype

    def _evaluate(self, data: Mapping[Name, pd.Series], state: list[dict[Any, Any]]) -> Any:
        columns = {variable: data[name] for variable, name in self.variables.items()}
        with np.errstate(all="ignore"):
            return eval(_compiled(self.code), _NAMES | self.context | columns | {MEMORY: state})

    def gaps(self, table: Table) -> Array:
        """The rows where it is missing because a column is, as R would have them.

        Only an expression written to deal with gaps, such as ``x.fillna(0)``, has a value there,
        or one that does not need the cell, as ``ifelse(smokes, packs, 0)`` may not.
        NaN does not tell which gaps it deals with, since ``NaN > 3`` is False. pandas' NA does.
        """
        missing = _missing_in(table, self.columns)
        if not missing.any() or self.column is not None:
            return missing
        deals_with_gaps = self._mentions(_DEALS_WITH_GAPS, self.code)
        if not (deals_with_gaps or _MAY_NOT_NEED_A_VALUE.search(self.code)):
            return missing
        data = {name: _with_na(self._input(table, name)) for name in self.columns}
        try:
            with warnings.catch_warnings(action="ignore"):
                value = typed(self._evaluate(data, deepcopy(self.state)), len(table))
        except Exception:  # np.where, among others, cannot take an NA
            log_handled("An expression refused missing values")
            if not deals_with_gaps:
                return missing
            return _missing_in(table, self._compared_with_their_gaps())
        if isinstance(value, Categories):
            return missing & value.labels.isna().to_numpy()
        return missing & np.isnan(value.matrix).any(axis=1)

    def _compared_with_their_gaps(self) -> list[Name]:
        """The columns in a comparison, if nothing in the expression fills them or tests for gaps."""
        compared, dealt_with = set(), set()
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                compared |= _names_in(node)
            elif isinstance(node, ast.Call):
                called = ast.unparse(node.func).rpartition(".")[2]
                if self._mentions(_DEALS_WITH_GAPS, called):
                    dealt_with |= _names_in(node)
        return [self.variables[name] for name in self.variables.keys() & (compared - dealt_with)]

    def _mentions(self, words: re.Pattern[str], code: str) -> bool:
        """Whether some code, or a function of the user's that it names, has one of the words."""
        texts = [code]
        for name in re.findall(r"\w+", code):
            if inspect.isfunction(function := self.context.get(name)):
                texts += function.__code__.co_names
        return bool(words.search(" ".join(texts)))


@lru_cache(maxsize=1024)
def _compiled(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")


def _function(node: ast.AST) -> str | None:
    return built_in_name(node.func) if isinstance(node, ast.Call) else None


def _keeps_levels(node: Any) -> bool:
    """Whether a call makes a factor whose levels are its first argument's own values."""
    if _function(node) not in FACTOR_MAKERS or not node.args:
        return False
    return len(node.args) < 3 and all(keyword.arg != "labels" for keyword in node.keywords)


def _calls_with_memory(node: ast.AST) -> Iterator[ast.Call]:
    """Inner ones first. Those in a lambda cannot be evaluated apart from it."""
    if isinstance(node, NESTED_SCOPES):
        return
    for child in ast.iter_child_nodes(node):
        yield from _calls_with_memory(child)
    if isinstance(node, ast.Call) and any(keyword.arg == "_state" for keyword in node.keywords):
        yield node


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _missing_in(table: Table, columns: Sequence[Name]) -> Array:
    missing = np.zeros(len(table), bool)
    for name in columns:
        missing |= table.series(name).isna().to_numpy()
    return missing


def _as_integers(numbers: pd.Series) -> pd.Series:
    """Each whole number as an integer, whether or not other rows hold gaps or fractions."""
    is_whole = numbers % 1 == 0
    if is_whole.all():
        return numbers.astype("int64")
    cells = [int(value) if whole else value for value, whole in zip(numbers, is_whole, strict=True)]
    return pd.Series(cells, numbers.index, object, numbers.name)


def _with_na(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return column.astype("Float64") if column.dtype == float else column.convert_dtypes()
