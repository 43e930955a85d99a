"""The threshold of scikit-learn's FixedThresholdClassifier and TunedThresholdClassifierCV."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from glmwidgets.adapters.base import Adapter, Threshold
from glmwidgets.adapters.scikit import Unwrapped
from glmwidgets.data.table import Table
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.errors import UnsupportedModelError

_ROWS_COMPARED = 5000


def threshold_of(
    model: Unwrapped, adapter: Adapter, table: Table, given: Callable[[Table], Any]
) -> Threshold:
    """The wrapper's threshold, as a probability. ``given`` makes rows into the model's input."""
    wrapper, classes = model.decision, adapter.classes or []
    if len(classes) != 2:
        raise UnsupportedModelError(
            f"A {type(wrapper).__name__} needs two classes, and this model has {len(classes)}."
        )
    is_tuned = hasattr(wrapper, "best_threshold_")
    value = wrapper.best_threshold_ if is_tuned else wrapper.threshold
    if value == "auto":
        value = 0.5
    elif wrapper.response_method == "decision_function":
        value = special.expit(value * adapter.log_odds_per_score)
    if not is_tuned:
        label = classes[1] if wrapper.pos_label is None else wrapper.pos_label
        return Threshold(classes.index(label), float(value))

    # Which class was tuned for is private to the scorer, but shows in the predictions.
    rows = table.take(witness_rows(table, [], random=_ROWS_COMPARED))
    means = adapter.means(adapter.scores(rows))
    chosen = np.asarray(model.whole.predict(given(rows))) == classes[1]
    return max(
        (Threshold(position, float(value)) for position in (1, 0)),
        key=lambda each: np.sum(each.chosen(np.c_[1 - means, means]) == chosen),
    )
