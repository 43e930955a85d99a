"""A formula's characters: which are quoted, and which are a typesetter's."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_QUOTED = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_TYPESET_QUOTES = str.maketrans("“”‘’", "\"\"''")
_TYPESET_SIGNS = str.maketrans("∼˜ˆ−–∗", "~~^--*")
_PACKAGE = re.compile(r"\b(?:base|splines|stats)::")


class Edit(NamedTuple):
    """What replaces ``text[start:end]``."""

    start: int
    end: int
    replacement: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The text after some edits that do not overlap."""
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def masked(text: str) -> str:
    """The text, of the same length, with blanks inside its quotes and backticks."""
    return _QUOTED.sub(lambda found: found[0][0] + " " * (len(found[0]) - 2) + found[0][-1], text)


def as_typed(text: str) -> str:
    """A formula that was copied from a printed page, on one line and in a keyboard's signs."""
    text = _translated(_translated(text, _TYPESET_QUOTES), _TYPESET_SIGNS)
    bare = masked(text)
    edits = [Edit(*found.span(), "") for found in _PACKAGE.finditer(bare)]
    edits += [Edit(*found.span(), " ") for found in re.finditer(r"\s*[^\S ]\s*", bare)]
    return edited(text, edits)


def _translated(text: str, signs: dict[int, int]) -> str:
    """Only what is outside quotes: a level or a column may have any character."""
    pairs = zip(text, masked(text), strict=True)
    return "".join(own.translate(signs) if own == bare else own for own, bare in pairs)
