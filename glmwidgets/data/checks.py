"""Faults in a table that would otherwise give a plausible but wrong model."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from glmwidgets.data.table import Name, Table
from glmwidgets.errors import DataError, listing

_NUMBER = re.compile(r"\s*[-+−(]?\s*[$€£¥]?\s*-?\.?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")
_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?")
_NOT_CATEGORIES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}
_FEW_LEVELS = 5


def check_categorical(table: Table, name: Name) -> list[str]:
    """Check a column that was not declared categorical but holds no numbers. Returns notes."""
    if isinstance(table.dtypes[name], pd.CategoricalDtype):
        return _near_duplicates(name, table.codes(name).levels)
    declare = "If it really is a set of categories, give it the category dtype."
    if types.infer_dtype(table.series(name).iloc[:1000]) in _NOT_CATEGORIES:
        raise _dates(name, declare)
    try:
        codes, levels = table.codes(name)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r}: each argument must be a string or a number, but found {error}."
        ) from None
    sample = [str(level) for level in levels[:200] if not isinstance(level, bool)]
    if len(sample) >= _FEW_LEVELS and _mostly(_DATE, sample):
        raise _dates(name, declare)
    notes = _near_duplicates(name, levels)
    if sample and _mostly(_NUMBER, sample):
        odd = [text for text in sample if not _NUMBER.fullmatch(text)]
        found = f"Column {name!r} holds numbers as text, such as {listing(odd[:2] + sample[:2])}."
        if len(levels) >= _FEW_LEVELS:
            raise DataError(
                f"{found} Convert it with pd.to_numeric, or read the file with pd.read_csv's "
                f"decimal=, thousands= or na_values=. {declare}"
            )
        notes.append(f"{found} It is treated as categories.")
    if len(codes) >= 20 and len(levels) > 0.9 * len(codes):
        raise DataError(
            f"Column {name!r} has {len(levels):,} different values in {len(codes):,} rows, like an "
            f"ID or free text. Drop it, or make it the index. {declare}"
        )
    return notes


def check_target_absent(table: Table, features: list[Name], y: pd.Series) -> None:
    """Raise if the target is still among the features."""
    if table.named and y.name is not None and y.name in features:
        if np.array_equal(table.series(y.name).to_numpy(), y.to_numpy()):
            raise DataError(
                f"The target {y.name!r} is among the features, so the model would only copy it. "
                f"Pass X.drop(columns=[{y.name!r}])."
            )


def _mostly(pattern: re.Pattern[str], texts: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(text)) for text in texts) >= 0.75 * len(texts)


def _dates(name: Name, declare: str) -> DataError:
    return DataError(
        f"Column {name!r} holds dates or times. Replace it with what matters about them, such as "
        f"pd.to_datetime(column).dt.month or the days since a start. {declare}"
    )


def _near_duplicates(name: Name, levels: list[Any]) -> list[str]:
    spellings = defaultdict(list)
    for level in levels:
        spellings[" ".join(str(level).casefold().split())].append(level)
    twins = [level for group in spellings.values() if len(group) > 1 for level in group]
    if not twins:
        return []
    return [
        f"Column {name!r} has levels that differ only in case or spaces ({listing(twins, 6)}). "
        "They are kept apart; merge them with .str.strip().str.lower()."
    ]
