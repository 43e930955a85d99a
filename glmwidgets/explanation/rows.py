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
    index, text = split.table.index, text.strip()
    if index.dtype.kind in "iuf":
        found = index == pd.to_numeric(text, errors="coerce")
    else:
        found = index.to_flat_index().map(str).str.strip() == text
    return int(np.argmax(found)) if np.any(found) else None


def notable(explanation: Explanation, kind: str, use_test: bool = False) -> int:
    """The position of the row with the highest or lowest prediction or the largest error."""
    choose("kind of row", kind, NOTABLE)
    split, output = explanation.split(use_test), explanation.output
    if kind == "random":
        return int(np.random.default_rng().integers(len(split)))
    scores = explanation.scores(use_test)
    if kind != "largest error":
        return int(np.nanargmax(output.mean(scores) * (1 if kind == "highest" else -1)))
    y = observed(output, split)
    if explanation.classes:
        return int(probabilities(output, scores)[np.arange(len(y)), y].argmin())
    return int(np.nanargmax(np.abs(y - output.mean(scores))))
