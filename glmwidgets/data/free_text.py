"""Telling text that belongs to single rows, such as names and comments, from levels."""

import numpy as np
import pandas as pd

from glmwidgets.data.split import Split
from glmwidgets.data.table import Name

_FEW_NAMES, _FEW_LEVELS = 4, 18  # so few may be categories, even with a row or two each
_ROWS_OF_A_NAME, _ROWS_OF_A_PHRASE = 2, 9  # the most that the median one has
_WORDS_OF_A_PHRASE = 3
_LOOKED_AT = 1000


def is_free_text(split: Split, name: Name) -> bool:
    """Whether most of a text column's values are rare."""
    if split.preview.table.is_numeric(name):
        return False
    tally = split.preview.tally(name)
    texts = {
        level: rows
        for level, rows in zip(tally.levels, tally.rows, strict=True)
        if rows and isinstance(level, str)
    }
    if not texts:
        return False
    rows = np.median(list(texts.values()))
    words = np.median([len(text.split()) for text in list(texts)[:_LOOKED_AT]])
    is_declared = isinstance(split.preview.table.dtypes[name], pd.CategoricalDtype)
    if len(texts) <= _FEW_LEVELS or is_declared:
        return bool(rows == 1 and (len(texts) > _FEW_NAMES or words >= _WORDS_OF_A_PHRASE))
    return bool(rows <= (_ROWS_OF_A_PHRASE if words >= _WORDS_OF_A_PHRASE else _ROWS_OF_A_NAME))
