"""Which words of one row's text move its prediction most."""

import re

import numpy as np
import pandas as pd

from glmwidgets.data.table import Table
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output

_WORD = re.compile(r"\w+")
_MOST_LETTERS = 1_000_000  # in all the texts tried; beyond it, only the commonest words are


def word_effects(output: Output, row: Table, feature: Feature) -> pd.DataFrame:
    """``word, effect, prediction``: the link less that without the word, and the prediction without it.

    Taking a word out needs no knowledge of the pipeline, so n-grams, hashing and trees all work.
    ``table.attrs["words"]`` is the number of distinct words, which a very long text has more of.
    """
    if not feature.is_text:
        raise UnavailableError(f"The model does not read the words of {feature.name!r}.")
    own = row.value(feature.name)
    text = own if isinstance(own, str) else ""
    counts = pd.Series([word.lower() for word in _WORD.findall(text)], dtype=object).value_counts()
    words = counts.index[: _MOST_LETTERS // (len(text) + 1) + 1].tolist()
    texts = [own, *(_without(word, text) for word in words)]
    try:
        scores = output.scores(row.take([0] * len(texts), {feature.name: texts}))
    except (ValueError, LookupError) as error:  # the user's own step, which parses the text
        raise UnavailableError(
            f"The model refuses {feature.name!r} with a word taken out, so its words have no effects."
        ) from error
    link, means = output.link(scores), output.mean(scores)
    table = pd.DataFrame({"word": words, "effect": link[0] - link[1:], "prediction": means[1:]})
    table = table.take(np.argsort(-table["effect"].abs().to_numpy(), kind="stable"))
    table = table.reset_index(drop=True)
    table.attrs["words"] = len(counts)
    return table


def _without(word: str, text: str) -> str:
    return _WORD.sub(lambda found: "" if found[0].lower() == word else found[0], text)
