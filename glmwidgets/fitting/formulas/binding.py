"""What each name in an expression stands for.

A name that is not called is a column, or else the caller's, or else a constant such as ``TRUE``.
A name that is called is built in, unless the caller wrote a function of that name. So neither a
column ``c`` nor a notebook's ``poly = PolynomialFeatures()`` is in the way of ``c()`` or ``poly()``.
"""

import ast
import builtins
import difflib
import inspect
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.table import Table
from glmwidgets.errors import DataError, SettingError, unknown
from glmwidgets.fitting.formulas.functions import CONSTANTS, FUNCTIONS, NEED_NUMBERS
from glmwidgets.fitting.formulas.translation import (
    BUILT_IN,
    NESTED_SCOPES,
    Translation,
    built_in,
    built_in_name,
    call,
)

MEMORY = "_memory"  # in the tree, the list of what each transform has learned
_MUTABLE = (list, dict, set, np.ndarray, pd.Series, pd.DataFrame)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_FLAG_ARGUMENTS = {
    *("raw", "intercept", "center", "scale", "na_rm", "drop"),
    *("right", "include_lowest", "labels", "ordered", "ordered_result"),
}
_CLOSE = 0.7  # how like a function's name a misspelling is, as difflib measures it
_SMOOTHERS = {"s", "lo", "te", "ti", "rcs", "pspline"}
_CONTRASTS = {"sum", "helmert", "poly", "treatment"}
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


class Binding(ast.NodeTransformer):
    """A translated expression with its names settled, and R's meaning given to its operators."""

    def __init__(
        self, text: str, code: Translation, table: Table, context: Mapping[str, Any]
    ) -> None:
        self._text, self._table, self._columns, self._context = text, table, table.dtypes, context
        self._keeps_times = False  # as pandas has them, for a method or a function of Python's
        self._local: list[set[str]] = []  # the own names of each enclosing lambda or comprehension
        self.variables = dict(code.quoted)  # the columns, by their names in the tree
        self.own: dict[str, Any] = {}  # the caller's values, copied so that a model cannot change
        self.memories = 0  # how many calls learn from the training rows
        self.tree = self.visit(code.tree)

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, NESTED_SCOPES):
            return super().visit(node)
        inner = list(ast.walk(node))
        arguments = {each.arg for each in inner if isinstance(each, ast.arg)}
        names = (each for each in inner if isinstance(each, ast.Name))
        self._local.append(arguments | {n.id for n in names if isinstance(n.ctx, ast.Store)})
        self.generic_visit(node)
        self._local.pop()
        return node

    # Names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = node.id
        if name in self._columns:
            self.variables[name] = name
        elif not (name == BUILT_IN or name in self.variables or self._bind_other(name)):
            raise self._unknown_column(name)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        try:
            with self._keeping_times(True):
                return self.generic_visit(node)
        except DataError:
            if not _is_dotted_name(node):
                raise
            raise self._unknown_column(ast.unparse(node)) from None

    def _bind_other(self, name: str) -> bool:
        """Whether a name is known as anything but a column."""
        if any(name in names for names in self._local):
            return True
        if name in self._context:
            value = self._context[name]
            self.own[name] = deepcopy(value) if isinstance(value, _MUTABLE) else value
        return name in self.own or name in CONSTANTS or name in FUNCTIONS or hasattr(builtins, name)

    def _unknown_column(self, name: str) -> DataError:
        return DataError(
            f"Cannot evaluate {self._text} in the formula. {unknown('column', name, self._columns)} "
            "A name with a space or a sign in it goes between backticks."
        )

    # Calls

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if not isinstance(node.func, ast.Name):
            node.func = self.visit(node.func)
        elif self._is_built_in(name := node.func.id, node):
            node.func = built_in(name)
            _settle_words(name, node)
        elif name in self._context and callable(self._context[name]):
            self.own[name := f"_own_{name}"] = self._context[node.func.id]  # a column may share it
            node.func = ast.Name(name, ast.Load())
        elif not (hasattr(builtins, name) or any(name in names for names in self._local)):
            raise self._unknown_function(name)
        function = built_in_name(node.func)
        is_numpys = ast.unparse(node.func).startswith("np.")
        with self._keeping_times(function is None and not is_numpys):
            node.args = [self.visit(argument) for argument in node.args]
            node.keywords = [self.visit(keyword) for keyword in node.keywords]
            if is_numpys or function in NEED_NUMBERS:
                node.args = self._in_days(node.args)
        if getattr(self._value_of(node.func), "__is_stateful_transform__", False):
            memory = ast.parse(f"{MEMORY}[{self.memories}]", mode="eval").body
            node.keywords.append(ast.keyword("_state", memory))
            self.memories += 1
        return node

    def _is_built_in(self, name: str, node: ast.Call) -> bool:
        if name not in FUNCTIONS:
            return False
        own = self._context.get(name)
        if self._local and (callable(own) or hasattr(builtins, name)):
            return False  # a lambda is Python, where max(v, 0) compares two numbers
        return name == "I" or not (_is_users_function(own) and _takes_arguments(own, node))

    def _value_of(self, node: ast.expr) -> Any:
        if name := built_in_name(node):
            return FUNCTIONS.get(name)
        if isinstance(node, ast.Attribute):
            return getattr(self._value_of(node.value), node.attr, None)
        return self.own.get(node.id) if isinstance(node, ast.Name) else None

    def _unknown_function(self, name: str) -> SettingError:
        if name == "offset":
            return SettingError(
                f"Cannot evaluate {self._text} in the formula. An offset is a term of its own, as in "
                "'y ~ x + offset(log(time))'."
            )
        name = name.replace("as_", "as.").replace("is_", "is.") if name[2:3] == "_" else name
        known = [each.replace("_", ".") for each in FUNCTIONS]
        if name in _SMOOTHERS:
            advice = "For a curve, write s(x) as a term of its own; for a surface, s(x) * s(z)."
        elif close := difflib.get_close_matches(name, known, n=1, cutoff=_CLOSE):
            advice = f"Did you mean {close[0]!r}? If not, define or import it before the fit."
        else:
            advice = "Define or import it before the fit."
        return SettingError(
            f"Cannot evaluate {self._text} in the formula: there is no function {name!r}. {advice}"
        )

    # Operators

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """``(a > 1) + (b > 1)`` counts to two, as in R; to NumPy that plus means "or"."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub) and self._reads_times([node.left, node.right]):
            return call("elapsed", call("as_number", node.left), call("as_number", node.right))
        node.left, node.right = self._in_days([node.left, node.right])
        if isinstance(node.op, _ARITHMETIC):
            node.left, node.right = call("as_number", node.left), call("as_number", node.right)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub):
            node.operand = call("as_number", node.operand)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        node.left, *node.comparators = self._in_days([node.left, *node.comparators])
        other = node.comparators[0]
        if not self._local and isinstance(other, ast.Constant):
            is_equality = isinstance(node.ops[0], ast.Eq | ast.NotEq)
            node.left = call("comparable", node.left, other if is_equality else ast.Constant(None))
        return node

    # Dates and durations

    @contextmanager
    def _keeping_times(self, keeps: bool) -> Iterator[None]:
        outer, self._keeps_times = self._keeps_times, keeps
        yield
        self._keeps_times = outer

    def _reads_times(self, operands: list[ast.expr]) -> bool:
        """Whether any operand reads a column of dates or durations that is to be taken as days."""
        if self._keeps_times or self._local:
            return False
        names = (n.id for each in operands for n in ast.walk(each) if isinstance(n, ast.Name))
        columns = [self.variables[name] for name in names if name in self.variables]
        return any(name in self._columns and self._table.is_time(name) for name in columns)

    def _in_days(self, operands: list[ast.expr]) -> list[ast.expr]:
        """Operands with their dates and durations as days."""
        if not self._reads_times(operands):
            return operands
        return [
            each if isinstance(each, ast.Starred) else call("as_days", each) for each in operands
        ]


def _settle_words(function: str, node: ast.Call) -> None:
    """In ``raw=T`` and ``C(g, sum)``, the word is R's even if a column or a variable has its name."""
    for keyword in node.keywords:
        word = getattr(keyword.value, "id", None)
        if word in ("T", "F") and keyword.arg in _FLAG_ARGUMENTS:
            keyword.value = ast.Constant(word == "T")
    if function == "C" and node.args[1:]:
        if (word := getattr(node.args[1], "id", None)) in _CONTRASTS:
            node.args[1] = ast.Attribute(built_in("contr"), word, ast.Load())
        elif isinstance(contrasts := node.args[1], ast.Call) and _counts_levels(contrasts):
            node.args[1] = contrasts.func
            node.keywords += contrasts.keywords


def _counts_levels(node: ast.Call) -> bool:
    """Whether a call is R's, such as ``contr.sum(3)``. To formulaic, ``contr.treatment(3)`` is a base."""
    owner, _, name = ast.unparse(node.func).partition(".")
    if owner != "contr" or len(node.args) != 1:
        return False
    has_count = type(getattr(node.args[0], "value", None)) is int
    return has_count and (name != "treatment" or bool(node.keywords))


def _is_dotted_name(node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute):
        return _is_dotted_name(node.value)
    return isinstance(node, ast.Name)


def _is_users_function(value: Any) -> bool:
    """Whether the user wrote it. An imported ``scale`` or ``log`` was meant for something else."""
    function = getattr(value, "func", value)  # a partial's
    function = inspect.unwrap(function) if callable(function) else None
    if not inspect.isfunction(function):
        return False
    file = Path(function.__code__.co_filename)
    is_installed = not _PACKAGE_FOLDERS.isdisjoint(file.parts)
    return not (is_installed or file.is_relative_to(sysconfig.get_path("stdlib")))


def _takes_arguments(function: Any, node: ast.Call) -> bool:
    keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
    try:
        inspect.signature(function).bind(*node.args, **keywords)
    except TypeError:
        return False
    return True
