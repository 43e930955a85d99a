"""Faults in a table that would otherwise give a plausible but wrong model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.date_checks import not_dates
from glmwidgets.data.dates import are_seasons
from glmwidgets.data.table import Name, SparseTable, Table
from glmwidgets.errors import DataError, GLMWidgetsError, listing

_NUMBER = re.compile(
    r"\s*[-+−(]?\s*([A-Z]{0,2}[$€£¥₹])?\s*-?\.?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|(19|20)\d\d[-/][01]\d|\d\d?:\d\d(:\d\d)?"
    rf"|[01]?\d[-/](19|20)\d\d|([a-z]{{3,9}},? )?(\d\d?[-. ]*)?{_MONTH}[-. ]*\d[\d, ]+)([ T].*)?",
    re.IGNORECASE,
)
_FEW_VALUES = 5  # fewer numbers or dates than this, such as "0", "1", "2" and "3+", are categories
_MOST_WITH_A_UNIT = 0.5  # values for each row; fewer, such as "5 yrs", can serve as categories
_WITH_UNIT = re.compile(r"-?\d+(\.\d+)?(?P<unit> ?[^\W\d]{1,8}\.?)")
_DECIMAL_COMMA = re.compile(r",(\d\d?|\d{4,})(\D|$)|\.\d{3},")
_COERCE = ", errors='coerce'"
_JUDGED = 10_000  # values of a column, evenly spread, which tell whether it holds numbers


def column_fault(table: Table, name: Name, role: str = "Column") -> str | None:
    """Why a column that holds no numbers should not be taken for categories, if it should not."""
    if isinstance(table.dtypes[name], pd.CategoricalDtype) or table.is_numeric(name):
        return None
    declare = "If it really is a set of categories, give it the category dtype."
    levels = table.codes(name).levels
    if len(levels) < _FEW_VALUES:
        return None
    if mostly(_DATE, table, name) and not are_seasons(levels):
        return (
            f"{role} {name!r} holds dates or times that are not in the form 2024-12-31, such as "
            f"{listing(not_dates(table, name)[:2])}. Convert it with pd.to_datetime, giving their "
            f"format=, and errors='coerce' if some stand for missing; or a length of time with "
            f"pd.to_timedelta. {declare}"
        )
    if (found := numbers_as_text(table, name, role)) and found.is_most:
        return (
            f"{found.sentence} Convert it with {found.conversion}, or read the file with "
            f"pd.read_csv's decimal=, thousands= or na_values=. {declare}"
        )
    if len(levels) > _MOST_WITH_A_UNIT * len(table) and (unit := _shared_unit(levels)):
        return (
            f"{role} {name!r} holds numbers with a unit, such as {listing(levels[:2])}. Convert it "
            f"with pd.to_numeric(column.str.removesuffix({unit!r})). {declare}"
        )
    return None


def check_categorical(table: Table, name: Name, role: str = "Column") -> None:
    """Raise if a column that was not declared categorical has a `column_fault`."""
    if fault := column_fault(table, name, role):
        raise DataError(fault)


class NumbersAsText(NamedTuple):
    """That a column of text has numbers, and whether most of its rows or values are those."""

    sentence: str
    is_most: bool
    conversion: str  # code that makes numbers of it


def numbers_as_text(table: Table, name: Name, role: str = "Column") -> NumbersAsText | None:
    """What to say of a column of text, if several of its values are numbers."""
    codes, levels = table.codes(name)
    rows = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
    used = np.flatnonzero(rows)[:: len(levels) // _JUDGED + 1]
    texts = np.array([str(levels[at]) for at in used], dtype=object)
    # pd.to_numeric leaves out the numbers that have a currency, a comma or a percent sign.
    is_number = np.isfinite(pd.to_numeric(texts, errors="coerce").astype(float))
    is_number |= np.array([bool(_NUMBER.fullmatch(text)) for text in texts], bool)
    if is_number.sum() < _FEW_VALUES or are_seasons(texts.tolist()):
        return None
    examples = [*texts[~is_number][:2], *texts[is_number][:2]]
    share = max(is_number.mean(), np.average(is_number, weights=rows[used]))
    sentence = f"{role} {name!r} holds numbers as text, such as {listing(examples)}."
    return NumbersAsText(
        sentence, bool(share >= 0.5), _conversion(texts[is_number], is_number.all())
    )


def _conversion(numbers: Iterable[str], has_only_numbers: bool) -> str:
    """Code that first takes out the signs for which pd.to_numeric would refuse every value."""
    joined = "\n".join(numbers)
    signs = {sign for sign in joined if sign in "$€£¥₹%,.'’ " or (sign.isupper() and sign != "E")}
    decimal = "," if _DECIMAL_COMMA.search(joined) else "."
    code = "column"
    if dropped := "".join(sorted(signs - {decimal})):
        code += f".str.replace({f'[{dropped}]'!r}, '', regex=True)"
    if decimal == ",":
        code += ".str.replace(',', '.')"
    return f"pd.to_numeric({code}{'' if has_only_numbers else _COERCE})"


def _shared_unit(values: list[Any]) -> str | None:
    """The unit after each value's number, if they all have the same."""
    first = _WITH_UNIT.fullmatch(str(values[0]))
    matches = (_WITH_UNIT.fullmatch(str(value)) for value in values)
    if first and all(match and match["unit"] == first["unit"] for match in matches):
        return first["unit"]
    return None


def mostly(pattern: re.Pattern[str], table: Table, name: Name) -> bool:
    """Whether most of a column's values match, going by a few hundred rows."""
    codes, levels = table.codes(name)
    codes = codes[:: len(codes) // 300 + 1]
    used, counts = np.unique(codes[codes >= 0], return_counts=True)
    matches = [bool(pattern.fullmatch(str(levels[code]))) for code in used]
    return bool(len(used) and counts @ matches >= 0.6 * counts.sum())


def check_target_absent(table: Table, features: Sequence[Name], y: pd.Series) -> None:
    """Raise if the target is still among the features, under any name."""
    if not table.named or isinstance(table, SparseTable):
        return

    def start(column: pd.Series, rows: int) -> list[Any]:
        return [None if value is pd.NA else value for value in column.iloc[:rows].tolist()]

    first = start(y, 1)
    suspects = [name for name in features if len(y) >= 20 and [table.value(name)] == first]
    if y.name in features:
        suspects.append(y.name)
    for name in suspects:
        column = table.series(name)
        if all(start(column, n) == start(y, n) for n in (20, 20_000)) and y.nunique() > 1:
            raise DataError(
                f"The target is among the features, as {name!r}, so the model would only copy it. "
                f"Pass X.drop(columns=[{name!r}])."
            )


@contextmanager
def blaming_columns(table: Table) -> Iterator[None]:
    """If another library fails on a table, name the column that is likely at fault."""
    try:
        yield
    except GLMWidgetsError:
        raise
    except (TypeError, ValueError) as error:
        if isinstance(table, SparseTable):
            raise
        for name in table.names:
            if table.is_numeric(name):
                table.numbers(name)  # which refuses infinities
            if fault := column_fault(table, name) or _unreadable(table, name, str(error)):
                raise DataError(f"{fault} The model said: {error}") from error
        raise


def _unreadable(table: Table, name: Name, complaint: str) -> str | None:
    """Advice on a column of dates or text, if another library's complaint is about it."""
    if table.is_date(name):
        if re.search(r"(?i)datetime|timestamp|\d{4}-\d\d", complaint):
            return (
                f"Column {name!r} holds dates, which this model cannot read. Convert them to days, "
                "drop the column, or use the estimators of glmwidgets.models."
            )
    elif not table.is_numeric(name) and isinstance(first := table.value(name), str):
        if repr(first) in complaint:
            return (
                f"Column {name!r} holds text, which this model cannot read. Convert or encode it, "
                "drop it, or use the estimators of glmwidgets.models."
            )
    return None
