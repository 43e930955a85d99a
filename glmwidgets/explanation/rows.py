"""Finding a row: by its label, or because it stands out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Name
from glmwidgets.errors import choose
from glmwidgets.explanation.accuracy import observed, probabilities
from glmwidgets.explanation.explanation import Explanation

NOTABLE = ["highest", "lowest", "largest error", "random"]
_LISTED_MATCHES = 5


class Matches(NamedTuple):
    """The rows that have some index label."""

    total: int
    positions: list[int]  # of the first few


def label_text(label: Any) -> str:
    """An index label as it is shown, and as `labelled` finds it."""
    if isinstance(label, pd.Timestamp) and label == label.normalize():
        return label.date().isoformat()
    return str(label)


def labelled(split: Split, text: str, column: Name | None = None) -> Matches:
    """The rows whose index label is written as ``text``, or whose ``column`` of names has it."""

    def within(part: MemorySplit) -> Matches:
        if column is None:
            found = np.flatnonzero(_is_labelled(part.table.index, text.strip()))
        else:
            found = _rows_named(part.table.series(column), text)
        return Matches(len(found), (part.start + found[:_LISTED_MATCHES]).tolist())

    def merge(parts: Sequence[Matches]) -> Matches:
        positions = sorted(at for part in parts for at in part.positions)
        return Matches(sum(part.total for part in parts), positions[:_LISTED_MATCHES])

    return split.reduce(within, merge)


def _rows_named(names: pd.Series, text: str) -> Any:
    """The rows that have the text as their name in any case or, if none does, within it."""
    names, text = names.astype("string").str.strip().str.casefold(), text.strip().casefold()
    same = np.flatnonzero((names == text).fillna(False))
    return same if len(same) else np.flatnonzero(names.str.contains(text, regex=False, na=False))


def _is_labelled(index: pd.Index, text: str) -> Any:
    if index.dtype.kind in "iuf":
        same = index == pd.to_numeric(text, errors="coerce")
        return pd.array(same, dtype="boolean").to_numpy(bool, na_value=False)
    if not isinstance(index, pd.DatetimeIndex):
        return index.to_flat_index().map(label_text).str.strip() == text
    try:
        moment = pd.Timestamp(text)
    except ValueError:
        return np.zeros(len(index), bool)
    if moment.tz is None:  # it is then in the index's own time zone
        index = index.tz_localize(None)
    return index == moment


def notable(explanation: Explanation, kind: str, use_test: bool = False) -> int:
    """The position of the row with the highest or lowest prediction or the largest error."""
    choose("kind of row", kind, NOTABLE)
    split, output = explanation.split(use_test), explanation.output
    if kind == "random":
        return int(np.random.default_rng().integers(len(split)))
    known = explanation.scores(use_test) if split.in_memory else None

    def best(part: MemorySplit) -> tuple[float, int]:
        scores = output.adapter.scores(part.table) if known is None else known
        if kind != "largest error":
            keys = output.mean(scores) * (-1 if kind == "highest" else 1)
        elif output.adapter.classes:
            keys = probabilities(output, scores)[np.arange(len(part)), observed(output, part)]
        else:
            keys = -np.abs(observed(output, part) - output.mean(scores))
        return np.nanmin(keys), part.start + int(np.nanargmin(keys))

    return split.reduce(best, min)[1]
