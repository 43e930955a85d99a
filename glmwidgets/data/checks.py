"""Faults in a table that would otherwise give a plausible but wrong model."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from glmwidgets.data.table import Name, SparseTable, Table
from glmwidgets.errors import DataError, GLMWidgetsError, listing

_NUMBER = re.compile(
    r"\s*[-+−(]?\s*([A-Z]{0,2}[$€£¥₹])?\s*-?\.?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*[%$€£)-]?\s*"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|(19|20)\d\d[-/][01]\d|\d\d?:\d\d(:\d\d)?"
    rf"|(\d\d?[-. ]+)?{_MONTH}[-. ]+\d[\d, ]+)([ T].*)?",
    re.IGNORECASE,
)
_NOT_CATEGORIES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}
_FEW_LEVELS, _HEAD = 5, 1000


def column_fault(table: Table, name: Name, role: str = "Column") -> str | None:
    """Why a column that holds no numbers should not be taken for categories, if it should not."""
    if isinstance(table.dtypes[name], pd.CategoricalDtype) or table.is_numeric(name):
        return None
    what, declare = (
        f"{role} {name!r}",
        "If it really is a set of categories, give it the category dtype.",
    )
    dates = (
        f"{what} holds dates or times. Replace it with what matters about them, such as "
        f"pd.to_datetime(column).dt.month or the days since a start. {declare}"
    )
    if types.infer_dtype(table.series(name).iloc[:_HEAD]) in _NOT_CATEGORIES:
        return dates
    codes, levels = table.codes(name)
    if len(levels) >= _FEW_LEVELS and mostly(_DATE, table, name):
        return dates
    if len(levels) >= _FEW_LEVELS and (found := numbers_as_text(table, name, role)):
        return (
            f"{found} Convert it with pd.to_numeric, or read the file with pd.read_csv's "
            f"decimal=, thousands= or na_values=. {declare}"
        )
    if (
        not table.is_sample
        and len(levels) > 18
        and len(levels) > 0.9 * (filled := int((codes >= 0).sum()))
    ):
        return (
            f"{what} has {len(levels):,} different values in {filled:,} rows, like an ID or free "
            f"text. Drop it, or make it the index. {declare}"
        )
    return None


def check_categorical(table: Table, name: Name, role: str = "Column") -> None:
    """Raise if a column that was not declared categorical has a `column_fault`."""
    if fault := column_fault(table, name, role):
        raise DataError(fault)


def numbers_as_text(table: Table, name: Name, role: str = "Column") -> str | None:
    """A sentence that quotes a column of text, if most of its rows are numbers."""
    if not mostly(_NUMBER, table, name):
        return None
    texts = [str(level) for level in table.codes(name).levels[:10_000]]
    odd = [text for text in texts if not _NUMBER.fullmatch(text)][:2]
    examples = dict.fromkeys(odd + texts[:2])
    return f"{role} {name!r} holds numbers as text, such as {listing(examples)}."


def mostly(pattern: re.Pattern[str], table: Table, name: Name) -> bool:
    """Whether most of a column's values match, going by a few hundred rows."""
    codes, levels = table.codes(name)
    codes = codes[:: len(codes) // 300 + 1]
    used, counts = np.unique(codes[codes >= 0], return_counts=True)
    matches = [bool(pattern.fullmatch(str(levels[code]))) for code in used]
    return bool(len(used) and counts @ matches >= 0.6 * counts.sum())


def _spelling(level: Any) -> str:
    return " ".join(str(level).casefold().split())


def near_duplicates(what: str, levels: Iterable[Any]) -> str | None:
    """A sentence on the levels that differ only in case or spaces, if any do."""
    spellings = defaultdict(list)
    for level in levels:
        spellings[_spelling(level)].append(level)
    twins = [level for group in spellings.values() if len(group) > 1 for level in group]
    if not twins:
        return None
    return (
        f"{what} has levels that differ only in case or spaces ({listing(twins, 6)}). Merge them "
        "with .str.strip().str.lower()."
    )


def warn_of_misspellings(table: Table, known: Mapping[Name, list[Any]]) -> None:
    """Warn of values that are new to a model, but one of its levels except for case or spaces."""
    for name, levels in known.items():
        codes, values = table.codes(name)
        if not (new := set(values) - set(levels)):
            continue
        meant = {_spelling(level): level for level in levels if level is not None}
        for at, value in enumerate(values):
            if value in new and _spelling(value) in meant and (rows := codes == at).any():
                warnings.warn(
                    f"Column {name!r} is {value!r} in {table.describe(rows)}, which is predicted "
                    f"as an unknown level. The model knows {meant[_spelling(value)]!r}; spell it so.",
                    stacklevel=2,
                )
                break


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
            elif fault := column_fault(table, name) or numbers_as_text(table, name):
                raise DataError(f"{fault} The model said: {error}") from error
        raise
