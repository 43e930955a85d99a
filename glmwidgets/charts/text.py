"""Numbers and names as they are shown."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from os.path import commonprefix
from typing import Any, TypeAlias
from unicodedata import east_asian_width

from glmwidgets.data.dates import Day, inward
from glmwidgets.fitting.bases import MISSING

Measure: TypeAlias = Callable[[str], float]

# In DejaVu Sans, the widest font that a system is likely to choose.
_LETTER_WIDTHS = {
    letter: width
    for width, letters in {
        3.6: "ijlIJ'",
        4.1: " .,:;|/",
        4.9: "ftr!()[]-",
        6.6: "csz_",
        7.4: "aekovxyFLPTY",
        8.4: "ABCEKRSVXZ",
        10.1: "w×−+<>=≤≥≠→◆#&~^",
        12: "mMW%…@",
    }.items()
    for letter in letters
}
_EXPONENT = re.compile(r"(?<=\d)e(?=−?\d)")
_INTERVAL = re.compile(r" \(\S+ to \S+\)$")
_RANGE = re.compile(r"(?<=\d) to (?=[+−]\d)")
_BEFORE_BOUND = re.compile(r" = (?=[<>≤≥]=? ?[-−$€£.]?\d)")
_LAST_LETTERS = re.compile(r"[^\W_]{1,4}$")


def number(value: float, digits: int = 3, sign: bool = False) -> str:
    """A number to a few significant digits, with thousands separated and a true minus."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    plus = "+" if sign else ""
    mantissa, exponent = f"{value:{plus}.{digits - 1}e}".split("e")
    if -5 < int(exponent) < 7:
        text = f"{value:{plus},.{max(0, digits - 1 - int(exponent))}f}"
    else:
        text = f"{mantissa}e{int(exponent)}"
    return text.replace("-", "−")


def ratio(value: float) -> str:
    """A multiplying factor, with enough digits to tell it from 1."""
    gap = abs(value - 1)
    return number(
        value,
        min(7, max(3, -math.floor(math.log10(gap)) + (value > 1))) if 1e-12 < gap < 0.01 else 3,
    )


def probability(value: float) -> str:
    """A probability, with enough digits to tell it from 1."""
    return ratio(value) if value > 0.99 else number(value)


def p_value(value: float) -> str:
    """A p-value, which says little more once it is tiny."""
    return "<0.0001" if value < 1e-4 else number(value)


def percent(share: float) -> str:
    """A share of a whole."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def cell(value: Any, digits: int = 4) -> str:
    """One of the user's values."""
    if value is None:
        return MISSING
    value = inward(value)
    if not isinstance(value, float) or isinstance(value, Day):
        return str(value)
    if 1000 <= value < 3000:  # which may be a year
        return f"{value:.{max(digits, 4)}g}"
    return re.sub(r"(\.\d*?)0+(?=e|$)", r"\1", number(value, digits)).replace(".e", "e").rstrip(".")


def level(value: Any) -> str:
    """A level under its own name."""
    return MISSING if value is None else str(value)


def condition(name: Any, value: str) -> str:
    """That a column has a value or a level, which may be a range or the name of a missing flag."""
    if value in (MISSING, f"{name} is {MISSING}"):
        return f"{name} is {MISSING}"
    return plain_relation(f"{name} = {value}")


def plain_relation(label: str) -> str:
    """A label without the equals sign before a level that is a bound: ``age < 25``."""
    return _BEFORE_BOUND.sub(" ", label)


def is_number(text: str) -> bool:
    """Whether a text holds numbers and no words, so that cutting it would falsify it."""
    text = _RANGE.sub(" ", _INTERVAL.sub("", text))
    return any(map(str.isdigit, text)) and not any(map(str.isalpha, _EXPONENT.sub("", text)))


def shorten(labels: list[str], most: int) -> list[str]:
    """Labels of at most ``most`` characters; see `fitted` for how they are cut."""
    short = _cuts(frozenset(labels), most, len)
    return [short[label] for label in labels]


def fitted(labels: Sequence[str], room: float, others: Sequence[str] = ()) -> list[str]:
    """Labels of at most ``room`` pixels, cut in the middle.

    Labels that would then read the same, here or among ``others``, keep the part that differs.
    """
    short = _cuts(frozenset([*labels, *others]), room, _width)
    return [short[label] for label in labels]


@lru_cache(maxsize=256)
def _cuts(labels: frozenset[str], room: float, measure: Measure) -> dict[str, str]:
    alike = defaultdict(list)
    for label in sorted(labels):
        alike[_cut(label, room, measure)].append(label)
    short: dict[str, str] = {}
    for text, twins in alike.items():
        texts = [text] if len(twins) == 1 else _told_apart(twins, room, measure)
        short.update(zip(twins, texts, strict=True))
    return short


def _told_apart(twins: list[str], room: float, measure: Measure) -> list[str]:
    """Move the cut; failing that, start just before the labels first differ."""
    ways = [[_cut(label, room, measure, share) for label in twins] for share in (0.3, 0.7, 0, 1)]
    shared = commonprefix(twins)  # noqa: RUF071, since these are not paths
    start = len(_LAST_LETTERS.sub("", shared))
    ways.append([_cut(f"…{label[start:]}", room, measure, 1) for label in twins])
    return max(ways, key=lambda texts: len(set(texts)))


def _cut(label: str, room: float, measure: Measure, head_share: float = 0.55) -> str:
    """The label's start, in ``head_share`` of the room, and its end in the rest."""
    if measure(label) <= room:
        return label

    def leading(text: str, room: float) -> str:
        return text[: bisect_right(list(accumulate(map(measure, text))), room)]

    room -= measure("…")
    head = leading(label, head_share * room)
    tail = "" if head_share == 1 else leading(label[::-1], room - measure(head))[::-1]
    return f"{head}…{tail}"


def pixels(texts: Iterable[str]) -> int:
    """The width of the widest text in the charts' 12-pixel font, erring on the wide side."""
    return math.ceil(max(map(_width, texts), default=0))


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in _LETTER_WIDTHS:
        return _LETTER_WIDTHS[letter]
    if east_asian_width(letter) in ("W", "F"):
        return 12
    return 9.5 if letter.isupper() else 7.65


def capital(text: str, name: Any) -> str:
    """The text with its first letter in upper case, unless it starts with the user's ``name``."""
    return text if text.startswith(str(name)) else text[:1].upper() + text[1:]
