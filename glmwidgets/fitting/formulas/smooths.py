"""``s(x)`` in a formula: a penalised curve or, for a factor, shrunk levels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from glmwidgets.data.distribution import distribution
from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Table
from glmwidgets.errors import SettingError
from glmwidgets.fitting.bases import Basis, Levels, Numbers
from glmwidgets.fitting.design import Block
from glmwidgets.fitting.smoothing.curves import MOST_KNOTS, Knots, numbers_in
from glmwidgets.fitting.smoothing.surfaces import surface_block
from glmwidgets.fitting.smoothing.terms import curve_block, shrunk

_CALL = re.compile(r"s\s*\((.*)\)", re.DOTALL)
_LAST_SETTING = re.compile(r"(.*),\s*(\w+)\s*=\s*([^,()=]+)", re.DOTALL)
_NESTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|\([^()]*\)""")
_KNOTS = range(3, 201)
_CURVES = ("tp", "ts", "cr", "cs", "ps", "bs")  # mgcv's kinds of curve, for which ours stands in


class Smooth(NamedTuple):
    """One call of ``s``."""

    text: str
    inner: str  # the expression that is smoothed
    knots: int = MOST_KNOTS
    is_random: bool = False  # if it asks for levels, whatever the column holds

    @classmethod
    def parse(cls, text: str, context: Mapping[str, Any]) -> "Smooth | None":
        """None for any other expression, and where ``s`` is the user's own function."""
        call = _CALL.fullmatch(text)
        if call is None or callable(context.get("s")) or ")" in _outermost(call[1]):
            return None
        inner, settings = call[1], {}
        while found := _LAST_SETTING.fullmatch(inner):
            inner, settings[found[2]] = found[1], found[3].strip().strip("\"'")
        if "by" in settings or "," in _outermost(inner):
            raise SettingError(
                f"In {text}, s() takes one column. For a curve that depends on a second column, "
                "write s(x) * g or s(x) * s(z)."
            )
        knots, kind = settings.pop("k", str(MOST_KNOTS)), settings.pop("bs", _CURVES[0])
        has_knots = knots.isdigit() and int(knots) in _KNOTS
        if settings or not has_knots or kind not in (*_CURVES, "re") or not inner.strip():
            raise SettingError(
                f"Cannot read {text}. s() takes a column, k (the most knots, from {_KNOTS[0]} to "
                f"{_KNOTS[-1]}) and, to shrink a column's levels, bs='re'."
            )
        inner = inner.strip()
        return cls(text.replace("`", ""), inner, int(knots), kind == "re")

    def block(self, basis: Basis, split: MemorySplit) -> Block:
        """The term, from the basis that the expression would have without ``s``."""
        if isinstance(basis, Levels):
            return shrunk(basis)
        if self.is_random:
            raise SettingError(
                f"{self.text} shrinks levels, and {self.inner} is a number. Write "
                f"s(factor({self.inner}), bs='re')."
            )
        if basis.width > 1:
            raise SettingError(f"In {self.text}, s() needs one number for each row.")
        values = Table(pd.DataFrame({"values": numbers_in(basis, split.table)}))
        spread = distribution(MemorySplit(values, weights=split.weights), "values")
        are_days = isinstance(basis, Numbers) and split.table.is_date(basis.label)
        block = curve_block(basis, spread, self.knots, are_days=are_days)
        if not isinstance(curve := block.factors[0], Knots):
            return block
        return replace(block, factors=(replace(curve, label=self.text),))


def pair_block(text: str, bases: list[Basis], has_parts: bool, split: MemorySplit) -> Block:
    """A product that involves ``s``, as a surface."""
    sources = [basis.source if isinstance(basis, Knots) else basis for basis in bases]
    are_columns = all(isinstance(source, Numbers | Levels) for source in sources)
    if len(bases) > 2 or not (has_parts and are_columns):
        raise SettingError(
            f"Cannot fit {text}. A term with s() can be in a pair of plain columns or factors, "
            "beside the terms of both, as in s(x) * g or s(x) * s(z)."
        )
    return surface_block(split, bases[0], bases[1])


def _outermost(text: str) -> str:
    """What is not inside brackets or quotes."""
    while (shorter := _NESTED.sub("", text)) != text:
        text = shorter
    return text
