"""Numbers and names as they are shown."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import Any
from unicodedata import east_asian_width

from glmwidgets.fitting.bases import MISSING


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
    if not isinstance(value, float):
        return str(value)
    if 1000 <= value < 3000:  # which may be a year
        return f"{value:.{max(digits, 4)}g}"
    return re.sub(r"(\.\d*?)0+(?=e|$)", r"\1", number(value, digits)).replace(".e", "e").rstrip(".")


def level(value: Any) -> str:
    """A level under its own name."""
    return MISSING if value is None else str(value)


def shorten(labels: list[str], most: int) -> list[str]:
    """Cut long labels in the middle, but keep the part that tells two of them apart."""

    def cut(label: str) -> str:
        tail = (most - 1) // 2
        return label if len(label) <= most else f"{label[: most - 1 - tail]}…{label[-tail:]}"

    short = [cut(label) for label in labels]
    for text in [text for text, count in Counter(short).items() if count > 1]:
        twins = [at for at in range(len(labels)) if short[at] == text]
        letters = zip(*(labels[at] for at in twins), strict=False)
        same = len(list(takewhile(lambda column: len(set(column)) == 1, letters)))
        for at in twins if len({labels[at] for at in twins}) > 1 else []:
            start = max(4, same - (most - 6) // 2)
            short[at] = f"{labels[at][:4]}…{labels[at][start : start + most - 6]}…"
    return short


def pixels(texts: Iterable[str]) -> int:
    """Roughly the width of the widest text in the charts' 12-pixel font, erring on the wide side."""
    return round(max(map(_width, texts), default=0))


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    def of(letter: str) -> float:
        if letter in "ijlftr.,:; '|!()":
            return 4.4
        wide = letter in "mwMW%…→" or east_asian_width(letter) in ("W", "F")
        return 12 if wide else 9.5 if letter.isupper() or letter in "×−+<>=≤≥≠" else 7.6

    return sum(map(of, text))


def capital(text: str, name: Any) -> str:
    """The text with its first letter in upper case, unless it starts with the user's ``name``."""
    return text if text.startswith(str(name)) else text[:1].upper() + text[1:]
