"""One Python expression of a formula, such as ``np.log(x)`` or ``C(g, Sum)``, on any rows."""

import ast
import inspect
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval
from pandas.api import types

from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, GLMWidgetsError, SettingError, log_handled, unknown

_QUOTED = re.compile(r"`(.*?)`|\bQ\(['\"](.*?)['\"]\)")
_DEALS_WITH_GAPS = re.compile(
    r"\b(fillna|[bf]fill|interpolate|combine_first|nan_to_num|fmin|fmax"
    r"|isna|isnull|isnan|isfinite|notna|notnull)\b"
)
_MAKES_TEXT = re.compile(r"(?<!\.)\b(str|string)\b|\bformat\b|\bf['\"]")
_NESTED_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MUTABLE = (list, dict, set, np.ndarray, pd.Series, pd.DataFrame)


class Categories(NamedTuple):
    """Each row's label, with any contrasts and order of levels that ``C()`` was given."""

    labels: Any
    contrasts: Any = None
    levels: list[Any] | None = None


class Quantities(NamedTuple):
    """Columns of numbers, and what tells them apart if there are several."""

    matrix: Array
    keys: list[Any] | None = None


def columns_read(expression: str, table: Table) -> list[Name]:
    """The table's columns that a formula's expression reads."""
    code, quoted = _unquoted(expression)
    return list(_variables(ast.parse(code), quoted, table).values())


@dataclass(eq=False)
class Expression:
    """Transforms with a memory, such as ``center``, learn from the first rows that it is given."""

    text: str
    code: str
    variables: dict[str, Name]  # the columns, by their names in the code
    context: dict[str, Any] = field(default_factory=dict)  # the user's own names
    column: Name | None = None  # if it is only a column, or C() of one
    integers: Collection[Name] = ()  # the columns that held integers in the training rows
    state: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_column(cls, name: str, table: Table) -> "Expression":
        """A column as it is."""
        table.require([name])
        return cls(name, "column", {"column": name}, column=name)

    @classmethod
    def parse(cls, text: str, table: Table, context: Mapping[str, Any]) -> "Expression":
        """Find each name among the columns or else in ``context``."""
        if text.startswith("offset("):
            raise SettingError(
                f"Instead of {text} in the formula, pass exposure='column' to add its "
                "logarithm, or offset='column' to add it as it is."
            )
        code, quoted = _unquoted(text)
        try:
            tree = ast.parse(code, mode="eval")
        except SyntaxError as error:
            raise SettingError(
                f"Cannot read {text!r} in the formula: {error.msg}. An unusual column name goes "
                "between backticks."
            ) from None
        variables = _variables(tree, quoted, table)
        names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
        if not variables:
            guess = next((n for n in names if n not in context and n not in TRANSFORMS), text)
            raise DataError(
                f"{text} uses no column. {unknown('column', guess, table.names)} A name with a "
                "dot or a space goes between backticks."
            )
        table.require(list(variables.values()))
        inner = tree.body
        if isinstance(inner, ast.Call) and ast.unparse(inner.func) == "C" and inner.args:
            inner = inner.args[0]
        column = variables.get(inner.id) if isinstance(inner, ast.Name) else None
        own = dict(_users_own([name for name in names if name not in variables], context))
        known = {*TRANSFORMS, *own, *variables, "_as_number"}
        code = ast.unparse(_SharedNames(known).visit(_FlagsAsNumbers().visit(tree)))
        integers = [n for n in variables.values() if types.is_integer_dtype(table.dtypes[n])]
        return cls(text.replace("`", ""), code, variables, own, column, integers)

    @property
    def columns(self) -> list[Name]:
        """The columns that it reads."""
        return list(dict.fromkeys(self.variables.values()))

    @property
    def is_sum(self) -> bool:
        """Whether it adds two things that each read a column."""
        top = ast.parse(self.code, mode="eval").body
        if not (isinstance(top, ast.BinOp) and isinstance(top.op, ast.Add)):
            return False
        return all(_names_in(side) & self.variables.keys() for side in (top.left, top.right))

    def __call__(self, table: Table) -> Categories | Quantities:
        """The value in each row."""
        data = {name: self._input(table, name) for name in self.columns}
        try:
            value = self._evaluate(data, self.state)
            return _typed(value, len(table))
        except GLMWidgetsError:
            raise
        except Exception as error:  # the user's own code, which may raise anything
            hint = " For a power, write ** in place of ^." if "^" in self.text else ""
            raise SettingError(
                f"Cannot evaluate {self.text} in the formula: {error}.{hint}"
            ) from error

    def _input(self, table: Table, name: Name) -> pd.Series:
        """A column with its numbers as float64, since a power would overflow an integer.

        Integers that are made into text stay integers, so that 2 reads "2" and not "2.0".
        """
        if self.column is not None or not table.is_numeric(name):
            return table.series(name)
        numbers = pd.Series(table.numbers(name), table.index, name=name)
        if name in self.integers and self._mentions(_MAKES_TEXT, self.code):
            return _as_integers(numbers)
        return numbers

    def _evaluate(self, data: Mapping[Name, pd.Series], state: dict[str, Any]) -> Any:
        names = TRANSFORMS | self.context | {"C": _categories, "_as_number": _as_number}
        names |= {variable: data[name] for variable, name in self.variables.items()}
        with np.errstate(all="ignore"):
            return stateful_eval(self.code, names, None, state, None)

    def gaps(self, table: Table) -> Array:
        """The rows where it is missing because a column is, as R would have them.

        Only an expression written to deal with gaps, such as ``x.fillna(0)``, has a value there.
        NaN does not tell which gaps it deals with, since ``NaN > 3`` is False. pandas' NA does.
        """
        missing = _missing_in(table, self.columns)
        is_column = self.column is not None
        if not missing.any() or is_column or not self._mentions(_DEALS_WITH_GAPS, self.code):
            return missing
        data = {name: _with_na(self._input(table, name)) for name in self.columns}
        try:
            with warnings.catch_warnings(action="ignore"):
                value = _typed(self._evaluate(data, deepcopy(self.state)), len(table))
        except Exception:  # np.where, among others, cannot take an NA
            log_handled("An expression refused missing values")
            return _missing_in(table, self._compared_with_their_gaps())
        if isinstance(value, Categories):
            return missing & value.labels.isna().to_numpy()
        return missing & np.isnan(value.matrix).any(axis=1)

    def _compared_with_their_gaps(self) -> list[Name]:
        """The columns in a comparison, if nothing in the expression fills them or tests for gaps."""
        compared, dealt_with = set(), set()
        for node in ast.walk(ast.parse(self.code)):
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


def _unquoted(text: str) -> tuple[str, dict[str, Name]]:
    """The text with a variable in place of each quoted column, and those variables' columns."""
    variables: dict[str, str] = {}

    def variable(match: re.Match[str]) -> str:
        return variables.setdefault(match[1] or match[2], f"_column_{len(variables)}")

    code = _QUOTED.sub(variable, text).strip()
    return code, {variable: name for name, variable in variables.items()}


def _variables(tree: ast.AST, quoted: dict[str, Name], table: Table) -> dict[str, Name]:
    nodes = list(ast.walk(tree))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
    return quoted | {name: name for name in names if name in table.dtypes}


def _users_own(names: Sequence[str], context: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The caller's values of these names, copied so that the model cannot change later."""
    for name in names:
        if name not in context or name == "I":
            continue
        value = context[name]
        yield name, deepcopy(value) if isinstance(value, _MUTABLE) else value


class _FlagsAsNumbers(ast.NodeTransformer):
    """Makes ``(a > 1) + (b > 1)`` count to two, as in R; to NumPy that plus means "or"."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow):
            node.left = self._as_number(node.left)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub):
            node.operand = self._as_number(node.operand)
        return node

    @staticmethod
    def _as_number(node: ast.expr) -> ast.expr:
        return ast.Call(ast.Name("_as_number", ast.Load()), [node], [])


class _SharedNames(ast.NodeTransformer):
    """Hands a lambda or a comprehension the ``known`` names that it uses.

    formulaic evaluates code with its names as locals, which a nested scope cannot see.
    """

    def __init__(self, known: Collection[str]) -> None:
        self.known = known

    def visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _NESTED_SCOPES):
            return self.generic_visit(node)
        names = ", ".join(sorted(_names_in(node).intersection(self.known)))
        return ast.parse(f"(lambda {names}: {ast.unparse(node)})({names})", mode="eval").body


def _as_number(value: Any) -> Any:
    return value * 1.0 if types.is_bool_dtype(getattr(value, "dtype", None)) else value


def _categories(data: Any, contrasts: Any = None, *, levels: Any = None) -> Categories:
    """``C()``: formulaic's encodes at once, and makes the reference of any label it cannot place."""
    return Categories(data, contrasts, None if levels is None else list(map(as_label, levels)))


def as_label(level: Any) -> Any:
    """A level as it is shown: an interval of ``pd.cut`` as text."""
    return str(level) if isinstance(level, pd.Interval) else level


def _with_na(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return column.astype("Float64") if column.dtype == float else column.convert_dtypes()


def _typed(value: Any, rows: int) -> Categories | Quantities:
    """As in R, text and the results of comparisons are categories."""
    if isinstance(value, Categories):
        return value._replace(labels=_labels(_unwrapped(value.labels), rows))
    keys = None
    if isinstance(value, FactorValues):
        metadata = value.__formulaic_metadata__
        if metadata.kind.value == "categorical":
            return Categories(_labels(_unwrapped(value), rows))
        keys, value = metadata.column_names, _unwrapped(value)
    if isinstance(value, dict):  # a spline
        value = pd.DataFrame({key: np.asarray(column) for key, column in value.items()})
    if np.ndim(value) == 2 and len(value) == rows:
        frame = pd.DataFrame(value)
        return Quantities(frame.to_numpy(float, na_value=np.nan), list(keys or frame.columns))
    column = _column(value, rows)
    if Table(column.to_frame("values")).is_numeric("values"):
        return Quantities(column.to_numpy(float, na_value=np.nan)[:, None])
    return Categories(_labels(column, rows))


def _unwrapped(value: Any) -> Any:
    return value.__wrapped__ if isinstance(value, FactorValues) else value


def _column(value: Any, rows: int) -> pd.Series:
    if np.shape(value) != (rows,):
        raise ValueError("it does not give one value for each row")
    return pd.Series(value, copy=False).infer_objects()


def _labels(value: Any, rows: int) -> pd.Series:
    column = _column(value, rows)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(list(map(as_label, column.dtype.categories)))
    if column.dtype == float and (column.dropna() % 1 == 0).all():
        return column.astype("Int64")  # whole numbers were widened on the way in
    return column
