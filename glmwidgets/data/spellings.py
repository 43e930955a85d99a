"""When two values are one level in other spellings."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from glmwidgets.data.dates import as_day
from glmwidgets.errors import listing


def tidy(value: Any) -> Any:
    """Text without outer spaces, in one Unicode form. Values that agree on this are one level."""
    return unicodedata.normalize("NFKC", value).strip() if isinstance(value, str) else value


def usual_spellings(values: Iterable[Any]) -> dict[Any, Any]:
    """For each value, the spelling that stands for all that are the same once tidied."""
    usual: dict[Any, Any] = {}
    for spellings in _grouped(values, tidy).values():
        spellings.sort(key=lambda text: (text != tidy(text), text))
        usual |= dict.fromkeys(spellings, spellings[0])
    return usual


class Speller:
    """Finds the level that a value means, if there is exactly one."""

    def __init__(self, levels: Iterable[Any]) -> None:
        known = [level for level in levels if level is not None]
        self._groups = {key: _grouped(known, key) for key in (tidy, _loose)}

    def level(self, value: Any) -> Any:
        """The level, or else the value itself."""
        for key, groups in self._groups.items():
            if value is not None and len(meant := groups.get(key(value), [])) == 1:
                return meant[0]
        return value


def near_duplicates(what: str, levels: Iterable[Any]) -> str | None:
    """A sentence on the levels that differ only in case or spaces, if any do."""
    groups = _grouped(levels, lambda level: " ".join(str(level).casefold().split()))
    twins = [level for group in groups.values() if len(group) > 1 for level in group]
    if not twins:
        return None
    return (
        f"{what} has levels that differ only in case or spaces ({listing(twins, 6)}). Merge them "
        "with .str.strip().str.lower()."
    )


def _loose(value: Any) -> Hashable:
    """What is left of a value without its case, and without whether it is held as text."""
    if (day := as_day(value)) is not None:
        return "date", day
    text = tidy(str(value)).casefold()
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


def _grouped(values: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return groups
