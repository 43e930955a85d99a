"""formulaic's parser, with hooks that let R's code through.

formulaic reads what is inside a call as Python, and rewrites it. That would refuse ``!a``, and
drop the brackets of ``x^(2 + 1)``. So it is shown a plain name in place of each piece of code.
"""

import ast
import re
from collections.abc import Collection, Iterator, MutableMapping
from functools import reduce
from operator import mul
from typing import Any

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos.sanitize_tokens import sanitize_python_code
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Operator, OrderedSet, Token

from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.formulas.text import Edit, edited, masked
from glmwidgets.fitting.formulas.translation import translate

# In brackets, these make a value and not a group of terms, as in ``(x > 3)``.
_MAKES_A_VALUE = re.compile(r"[<>=!&]|%%|%/%|%in%\s*c\(")
_LOGICAL_OR_COMPARISON = set("<>=!&|")
_SPACE_BEFORE_ARGUMENTS = re.compile(r"(?<=[\w.])( +)\(")
_BETWEEN_PRODUCT_AND_COLON = 250  # formulaic gives * a precedence of 200, and : one of 300


class Parser(DefaultFormulaParser):
    """Gives each piece of code as one factor, which is spelt one way throughout the formula."""

    def __init__(self, columns: Collection[Name]) -> None:
        super().__init__(operator_resolver=_Operators())
        self.columns = columns

    def get_tokens_from_formula(
        self, formula: str, *, context: MutableMapping[str, Any]
    ) -> list[Token]:
        spellings: dict[Any, str] = {}
        code, edits = {}, []
        for start, end in _code_spans(formula):
            piece = formula[start:end]
            piece = piece[1:-1].strip() if piece[0] in "({" else piece
            name = f"_code_{start}"
            code[name] = spellings.setdefault(self._meaning(piece), self._tidied(piece))
            edits.append(Edit(start, end, f" {name} "))
        tokens = list(super().get_tokens_from_formula(edited(formula, edits), context=context))
        for token in tokens:
            if token.token in code:
                token.token, token.kind = code[token.token], Token.Kind.PYTHON
        return tokens

    def _meaning(self, piece: str) -> Any:
        tree, quoted = translate(piece, self.columns)
        return ast.dump(tree), *quoted.values()

    def _tidied(self, piece: str) -> str:
        """Code in Python's spacing, as formulaic would name it, if that says the same."""
        try:
            tidied = sanitize_python_code(piece)
            if "^" not in masked(piece) and self._meaning(tidied) == self._meaning(piece):
                return tidied
        except (SyntaxError, SettingError):  # it is R, and not Python
            pass
        return piece


class _Operators(DefaultOperatorResolver):
    """To formulaic, ``b %in% a`` brings the term ``a`` with it. In R it is only ``b:a``."""

    @property
    def operators(self) -> list[Operator]:
        def nested(inner: Any, outer: Any) -> Any:
            return OrderedSet(reduce(mul, outer, term) for term in inner)

        within = Operator(
            "in",
            arity=2,
            precedence=_BETWEEN_PRODUCT_AND_COLON,
            associativity="left",
            to_terms=nested,
        )
        return [within, *(each for each in super().operators if each.symbol != "in")]


def outline(formula: str) -> Iterator[Token]:
    """formulaic's tokens, for their kinds and places only."""
    bare = masked(formula).replace("%%", "==").replace("%/%", "===")
    return iter(tokenize(_SPACE_BEFORE_ARGUMENTS.sub(r"(\1", bare)))


def _code_spans(formula: str) -> list[tuple[int, int]]:
    """Where each call starts and ends, each pair of braces, and each bracketed comparison."""
    bare = masked(formula)
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    for token in outline(formula):
        start, end = token.source_start or 0, (token.source_end or 0) + 1
        if token.kind is Token.Kind.PYTHON:
            if bare[start] == "{":
                end += 1  # the token stops before its closing brace
            if spans and spans[-1][1] == start:  # a further method, as in x.abs().round()
                start = spans.pop()[0]
            spans.append((start, end))
        elif token.token == "(":
            opened.append(start)
        elif token.token == ")" and opened:
            start = opened.pop()
            inner = [span for span in spans if span[0] > start]
            if _is_a_value(bare, start, end, inner):
                spans = [span for span in spans if span not in inner] + [(start, end)]
    return spans


def _is_a_value(bare: str, start: int, end: int, inner: list[tuple[int, int]]) -> bool:
    """Whether brackets hold a comparison of their own, outside the ``inner`` pieces of code."""
    blanks = [Edit(a, b, "c()" if bare.startswith("c(", a) else "_") for a, b in inner]
    own = edited(bare[:end], blanks)[start:]
    joins_comparisons = "|" in own and len(_LOGICAL_OR_COMPARISON & set(bare[start:end])) > 1
    is_value = bool(_MAKES_A_VALUE.search(own)) or joins_comparisons
    if "|" in own and not is_value:
        raise no_bar()
    return is_value


def no_bar() -> SettingError:
    """The refusal of other packages' ``x | g`` and ``(1 | g)``."""
    return SettingError(
        "A formula has no '|'. For an effect of each group, write '+ factor(group)'; for 'or', "
        "write I(a > 1 | b > 1)."
    )
