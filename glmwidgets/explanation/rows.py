"""Finding a row: by its label, or because it stands out."""

import numpy as np
import pandas as pd

from glmwidgets.data.split import Split
from glmwidgets.errors import choose
from glmwidgets.explanation.accuracy import observed, probabilities
from glmwidgets.explanation.explanation import Explanation

NOTABLE = ["highest", "lowest", "largest error", "random"]


def find(split: Split, text: str) -> int | None:
    """The position of the first row whose index label is written as ``text``."""
    text = text.strip()

    def first(part: Split) -> int | None:
        index = part.table.index
        if index.dtype.kind in "iuf":
            found = index == pd.to_numeric(text, errors="coerce")
        else:
            found = index.to_flat_index().map(str).str.strip() == text
        return part.start + int(np.argmax(found)) if np.any(found) else None

    return split.reduce(first, min)


def notable(explanation: Explanation, kind: str, use_test: bool = False) -> int:
    """The position of the row with the highest or lowest prediction or the largest error."""
    choose("kind of row", kind, NOTABLE)
    split, output = explanation.split(use_test), explanation.output
    if kind == "random":
        return int(np.random.default_rng().integers(len(split)))
    known = explanation.scores(use_test) if split.in_memory else None

    def best(part: Split) -> tuple[float, int]:
        scores = output.adapter.scores(part.table) if known is None else known
        if kind != "largest error":
            keys = output.mean(scores) * (-1 if kind == "highest" else 1)
        elif output.adapter.classes:
            keys = probabilities(output, scores)[np.arange(len(part)), observed(output, part)]
        else:
            keys = -np.abs(observed(output, part) - output.mean(scores))
        return np.nanmin(keys), part.start + int(np.nanargmin(keys))

    return split.reduce(best, min)[1]
