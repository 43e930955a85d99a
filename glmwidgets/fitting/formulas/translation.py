"""R's code as Python's syntax tree, by changing tokens and leaving the parsing to Python.

Each of R's operators becomes the Python operator of the same precedence: ``^`` becomes ``**``,
and ``&`` becomes ``and``. In the tree, those that cannot take a column then become calls.
"""

import ast
import io
import keyword
import re
import tokenize
from collections.abc import Collection, Iterator
from typing import NamedTuple

from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.formulas.text import Edit, edited, masked

BUILT_IN = "_r"  # in the tree, what has R's functions as its attributes
NESTED_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_QUOTED_COLUMN = re.compile(r"` *`|\bQ\(['\"] *['\"]\)")  # in masked text
_WORD = re.compile(r"(?<![\w.)\]'\"])[^\W\d][\w.]*")
_OPERAND = re.compile(r"[\w'\"`(\[]")
_INTEGER_SUFFIX = re.compile(r"(?<![\w.])(\d+)L\b")
_FRAME_AND_COLUMN = re.compile(r"([\w.]+)\s*\$\s*([^\W\d][\w.]*)")
_CONVERSIONS = ("as.", "is.")
_SAME_PRECEDENCE = {"^": "**", "&&": "and", "&": "and", "||": "or", "|": "or", "!": "not"}
# These bind more tightly than * and /, where Python has no operator. Each is written as
# ``a @ _r.function @ b``, and `_Tightened` then gives it the right operands. Tightest first.
_TIGHT = [{":": "seq"}, {"%in%": "is_in", "%%": "modulo", "%/%": "quotient"}]
_OPERATORS = _SAME_PRECEDENCE | {
    sign: f"@ {BUILT_IN}.{function} @" for group in _TIGHT for sign, function in group.items()
}


class Translation(NamedTuple):
    """Code as a tree, and the columns that it has under other names."""

    tree: ast.Expression
    quoted: dict[str, Name]


def translate(text: str, columns: Collection[Name]) -> Translation:
    """An expression in R, in Python or in a mix of the two."""
    refuse_dollar(text)
    code, quoted = unquoted(_with_python_names(text, columns))
    code = f"({code})"
    try:
        edits = list(_operator_edits(code))
        tree = ast.parse(edited(code, edits), mode="eval")
    except (SyntaxError, tokenize.TokenError) as error:
        reason = error.args[0].partition(". ")[0]
        raise SettingError(
            f"Cannot read {text!r} in the formula: {reason}. An unusual column name goes between "
            "backticks."
        ) from None
    for group in _TIGHT:
        tree = _Tightened(group.values()).visit(tree)
    has_r_logic = any(code[edit.start] in "&|!" for edit in edits)
    _ByRow(has_r_logic).visit(tree)
    return Translation(tree, quoted)


def refuse_dollar(text: str) -> None:
    """Refuse ``frame$column``, which may name another frame than the data."""
    if found := _FRAME_AND_COLUMN.search(masked(text)):
        raise SettingError(
            f"A formula reads its columns from the data, so write {found[2]} in place of "
            f"{found[0]}. If that is a column's whole name, put it between backticks."
        )


def unquoted(text: str) -> tuple[str, dict[str, Name]]:
    """The text with a variable in place of each quoted column, and those variables' columns."""
    variables: dict[str, str] = {}
    edits = []
    for found in _QUOTED_COLUMN.finditer(masked(text)):
        written = text[found.start() : found.end()]
        name = written[1:-1] if written.startswith("`") else written[3:-2]
        edits.append(Edit(*found.span(), variables.setdefault(name, f"_column_{len(variables)}")))
    return edited(text, edits).strip(), {variable: name for name, variable in variables.items()}


def built_in(name: str) -> ast.expr:
    """One of R's functions, whatever else has its name."""
    return ast.Attribute(ast.Name(BUILT_IN, ast.Load()), name, ast.Load())


def built_in_name(node: ast.AST) -> str | None:
    """The name that `built_in` was given, if the node came from it."""
    if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == BUILT_IN:
        return node.attr
    return None


def call(name: str, *arguments: ast.expr) -> ast.Call:
    """A call of one of R's functions."""
    return ast.Call(built_in(name), list(arguments), [])


# Names


def _with_python_names(text: str, columns: Collection[Name]) -> str:
    """R's names may have dots in them, or be Python's keywords."""
    bare = masked(text)
    edits = [Edit(*found.span(), found[1]) for found in _INTEGER_SUFFIX.finditer(bare)]
    for found in _WORD.finditer(bare):
        after = bare[found.end() :].lstrip()
        edits.append(Edit(*found.span(), _python_name(found[0], after, columns)))
    return edited(text, edits)


def _python_name(word: str, after: str, columns: Collection[Name]) -> str:
    if after.startswith("=") and not after.startswith("=="):  # an argument's name
        return f"{word}_" if keyword.iskeyword(word) else word.replace(".", "_")
    is_called = after.startswith("(")
    if is_called and word.startswith(_CONVERSIONS):
        return word.replace(".", "_")
    # The longest start that is a column. What follows is Python's, as in Leaf.Width.fillna(0).
    parts = word.split(".")
    for count in range(len(parts) - is_called, 0, -1):
        name = ".".join(parts[:count])
        is_keyword = keyword.iskeyword(name)
        if is_keyword and name == word and _OPERAND.match(after):  # as in lambda v, or for v in x
            break
        if name in columns and (count > 1 or is_keyword):
            return ".".join([f"`{name}`", *parts[count:]])
    # Such as x.2, which is a column or nothing.
    return word if all(part.isidentifier() for part in parts) else f"`{word}`"


# Operators


def _operator_edits(code: str) -> Iterator[Edit]:
    bare = masked(code)
    enclosing: list[str] = []  # the open brackets, and any lambda that has yet to reach its colon
    done = 0
    for token in tokenize.generate_tokens(io.StringIO(bare).readline):
        start, word = token.start[1], token.string
        if start < done or not word.strip():
            continue
        if word in ("(", "[", "{", "lambda"):
            enclosing.append(word)
        elif word in (")", "]", "}") or (word == ":" and enclosing[-1:] == ["lambda"]):
            del enclosing[-1:]
        elif word == ":" and enclosing[-1:] != ["("]:  # of a slice or a dict
            continue
        elif word not in ("!=", ":="):
            sign = next((sign for sign in _OPERATORS if bare.startswith(sign, start)), None)
            if sign is not None:
                done = start + len(sign)
                yield Edit(start, done, f" {_OPERATORS[sign]} ")


class _Tightened(ast.NodeTransformer):
    """Makes ``a * b @ _r.function @ c`` into ``a * _r.function(b, c)``."""

    def __init__(self, functions: Collection[str]) -> None:
        self.functions = functions

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        marked = node.left
        if not isinstance(marked, ast.BinOp):
            return node
        function, left = built_in_name(marked.right), marked.left
        if function not in self.functions:
            return node
        assert function is not None
        is_bracketed = left.col_offset > marked.col_offset
        is_product = isinstance(getattr(left, "op", None), ast.Mult | ast.Div | ast.MatMult)
        if isinstance(left, ast.BinOp) and is_product and not is_bracketed:
            left.right = call(function, left.right, node.right)
            return left
        return ast.copy_location(call(function, left, node.right), node)


class _ByRow(ast.NodeTransformer):
    """Makes ``and``, ``or`` and ``not`` work on columns.

    In a lambda they stay Python's own, which stop early, unless they were written as R's.
    """

    def __init__(self, inside_lambdas: bool) -> None:
        self.inside_lambdas = inside_lambdas

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, NESTED_SCOPES) and not self.inside_lambdas:
            return node
        self.generic_visit(node)
        if isinstance(node, ast.BoolOp):
            return call("all_of" if isinstance(node.op, ast.And) else "any_of", *node.values)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return call("negated", node.operand)
        return node
