"""Columns of names, IDs or free text, which our estimators set aside."""

from collections.abc import Sequence

import pandas as pd

from glmwidgets.data.checks import column_fault
from glmwidgets.data.notes import Note
from glmwidgets.data.split import Split
from glmwidgets.data.summaries import Tally
from glmwidgets.data.table import Name
from glmwidgets.errors import DataError, listing, log_handled

_FEW_NAMES, _FEW_LEVELS = 4, 18  # so few may be categories, even with a row each or mostly so
_SHARE_ALONE = 0.5  # of the rows: with more alone in their level, a model would only learn them


def identifiers(split: Split, names: Sequence[Name]) -> list[Name]:
    """The columns of text in which most rows have a value that no other row has."""
    return [name for name in names if _is_identifier(split, name, len(names) > 1)]


def set_aside_notes(names: Sequence[Name]) -> list[Note]:
    """One note on the columns that were set aside, or none."""
    if not names:
        return []
    text = (
        f"Set aside as names, IDs or free text: {listing(names, 8)}. Index finds a row by them. "
        "To use one as categories, give it the category dtype."
    )
    return [Note("set_aside", text, names)]


def _is_identifier(split: Split, name: Name, has_others: bool) -> bool:
    table = split.preview.table
    if table.is_numeric(name) or isinstance(table.dtypes[name], pd.CategoricalDtype):
        return False
    if not _is_mostly_alone(split.preview.tally(name), has_others) or column_fault(table, name):
        return False
    try:  # a level that is alone in a sample may have many rows
        return _is_mostly_alone(split.tally(name), has_others)
    except DataError:
        log_handled("A column has too many values to count")
        return True


def _is_mostly_alone(tally: Tally, has_others: bool) -> bool:
    rows = tally.rows[1:]
    alone, levels = int((rows == 1).sum()), int((rows > 0).sum())
    if levels > _FEW_LEVELS:
        return bool(alone > _SHARE_ALONE * rows.sum())
    return has_others and alone == levels > _FEW_NAMES and not tally.rows[0]
