"""Notes on what is odd about the columns of any model, though it can be explained as it is."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from pandas.api import types

from glmwidgets.data.checks import column_fault, mostly, numbers_as_text
from glmwidgets.data.identifiers import identifiers
from glmwidgets.data.notes import Note
from glmwidgets.data.spellings import near_duplicates, usual_spellings
from glmwidgets.data.split import Split, classes_of
from glmwidgets.data.table import Array, Name, SparseTable, Table
from glmwidgets.errors import counted, listing

_ID_NAME = re.compile(r"(?i:Unnamed: \d+|(.*[\W_])?(id|index|rownames?))|.*[a-z](ID|Id)")
_WITH_UNIT = re.compile(r"\s*-?\d[\d.,]*\s*[^\W\d]{1,8}\.?\s*")
_SAMPLE = 500
_ENOUGH_TIES = 5  # noise would have broken so many
_ROUNDING = 1e-6  # of a column's range; enough for single precision


def column_notes(
    train: Split, test: Split | None, names: Sequence[Name], foreign: bool
) -> list[Note]:
    """Plain sentences. A ``foreign`` model has had none of the checks that ours make as they fit."""
    table = train.preview.table
    if isinstance(table, SparseTable):
        return []
    numeric = [name for name in names if table.is_numeric(name)]
    rows = np.arange(0, len(table), len(table) // _SAMPLE + 1)
    values = np.array([table.numbers(name)[rows] for name in numeric]).reshape(-1, len(rows))
    numbers = dict(zip(numeric, values, strict=True))
    notes = [_about_the_header(table, names, numbers), *_about_numbers(train, numeric, values)]
    for name in (name for name in names if not table.is_numeric(name)):
        notes += _about_levels(train, test, name, foreign)
    if train.has_target and len(rows) >= 20:
        notes += _about_the_target(train, rows, numbers, names)
    return [note for note in notes if note]


def _about_the_header(
    table: Table, names: Sequence[Name], numbers: dict[Name, Array]
) -> Note | None:
    def could_be_a_cell(name: Name) -> bool:
        if name not in numbers:
            return any(str(level) == name for level in table.codes(name).levels)
        # read_csv numbers the names that repeat: 0.5, 0.5.1.
        number = re.fullmatch(r"(-?\d+(\.\d+)?)(\.\d+)?", name) if isinstance(name, str) else None
        low, high = np.fmin.reduce(numbers[name]), np.fmax.reduce(numbers[name])
        return bool(number and 2 * low - high <= float(number[1]) <= 2 * high - low)

    numbered = list(names) == [str(at) for at in range(len(names))]
    if len(names) < 2 or numbered or not all(map(could_be_a_cell, names)):
        return None
    return Note(
        "missing_header",
        f"The column names ({listing(names, 3)}) look like a row of data. If the file has no "
        "header, pass header=None or names= to pd.read_csv.",
    )


def _about_numbers(train: Split, names: list[Name], values: Array) -> Iterator[Note]:
    table = train.preview.table
    varying = (np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).tolist()
    flat = [
        n
        for n, varies in zip(names, varying, strict=True)
        if not varies and table.series(n).nunique() < 2
    ]
    if flat:
        yield Note("constant", f"Constant or empty in these rows: {listing(flat, 8)}.", flat)
    for name, some in zip(names, values, strict=True):
        named = _ID_NAME.fullmatch(str(name)) and not table.is_date(name)
        if named or (types.is_integer_dtype(table.dtypes[name]) and len(train) >= 100):
            # Row numbers are all different, and leave few gaps even after a split.
            dense = np.ptp(some) < 1.5 * len(train)
            if (
                (named or dense)
                and len(some) >= 10
                and len(set(some)) == len(some)
                and table.series(name).is_unique
            ):
                yield (
                    Note(
                        "identifier",
                        f"Column {name!r} is different in every row, like an ID or a row number, and "
                        "is used as a quantity. If it is one of those, drop it.",
                        [name],
                    )
                )


def _about_levels(train: Split, test: Split | None, name: Name, foreign: bool) -> Iterator[Note]:
    table, what = train.preview.table, f"Column {name!r}"
    if foreign and (fault := column_fault(table, name)):
        yield Note("faulty_column", fault, [name])
        return
    present = _present(train, name)
    levels = [level for level in present if level is not None]
    if not foreign:  # our models merge those
        levels = list(dict.fromkeys(usual_spellings(levels).values()))
    elif identifiers(train, [name]):
        text = f"{what} is different in most rows, like an ID or free text."
        yield Note("mostly_distinct", text, [name])
        return
    if twins := near_duplicates(what, levels):
        yield Note("near_duplicates", twins, [name])
    if not isinstance(table.dtypes[name], pd.CategoricalDtype):
        if found := numbers_as_text(table, name):
            yield Note("numbers_as_text", f"{found.sentence} It is treated as categories.", [name])
        elif len(present) >= 5 and mostly(_WITH_UNIT, table, name):
            yield Note(
                "numbers_with_unit",
                f"{what} looks like numbers with a unit ({listing(present, 2)}), and is treated as categories.",
                [name],
            )
    if foreign and len(present) == 1:
        yield Note("one_value", f"{what} has only one value, so it can have no effect.", [name])
    if (
        foreign
        and test
        and (new := {k: n for k, n in _present(test, name).items() if k not in present})
    ):
        yield (
            Note(
                "unseen_levels",
                f"Test rows: {what} has levels that the training rows lack ({listing(new, 5)}) in "
                f"{counted(sum(new.values()), 'row')}.",
                [name],
            )
        )


def _present(split: Split, name: Name) -> dict[object, int]:
    return {level: int(rows) for level, rows in zip(*split.tally(name)[:2], strict=True) if rows}


def _about_the_target(
    train: Split, rows: Array, numbers: dict[Name, Array], names: Sequence[Name]
) -> Iterator[Note]:
    """Columns that may be the target in disguise: they tie where it ties, and rise or fall with it."""
    assert train.preview.y is not None
    y = train.preview.y.iloc[rows]
    if not types.is_numeric_dtype(y):
        if twins := near_duplicates(f"The target {y.name!r}", classes_of(train.preview.y)):
            yield Note("near_duplicates", twins, [y.name])
    ranks = pd.Index(classes_of(y)).get_indexer(y)
    order = np.argsort(ranks, kind="stable")
    steps = np.sign(np.diff(ranks[order]))
    if not steps.any():
        return
    for name in names:
        if name in numbers:
            own = np.sign(np.diff(numbers[name][order]))
            same = (own == steps).all() or (own == -steps).all()
            if same and (steps == 0).sum() < _ENOUGH_TIES and types.is_numeric_dtype(y):
                same = _is_rescaled(numbers[name], y.to_numpy(float))
        else:
            codes = train.preview.table.codes(name).codes[rows][order]
            same = ((np.diff(codes) != 0) == steps).all() and len(
                set(codes)
            ) == steps.sum() + 1 < len(rows) / 2
        if same:
            yield (
                Note(
                    "copy_of_target",
                    f"Column {name!r} follows the target exactly. If it is the target in another "
                    "form, drop it.",
                    [name],
                )
            )


@np.errstate(all="ignore")
def _is_rescaled(column: Array, target: Array) -> bool:
    """Whether one is the other in new units, as a power or as a logarithm, with no noise.

    Rising together is no sign of a copy: any strong trend does that.
    """
    columns = [column, np.log(column), np.log1p(column)]
    targets = [target, np.log(target), np.log1p(target)]
    for x, y in product(columns, targets):
        if np.isfinite([x, y]).all():
            line = np.interp(x, np.sort(x)[[0, -1]], y[[x.argmin(), x.argmax()]])
            if np.abs(y - line).max() <= _ROUNDING * np.ptp(y):
                return True
    return False
