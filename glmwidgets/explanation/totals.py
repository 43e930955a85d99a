"""Whether the predictions add up to the target, and the likely cause if they do not."""

from typing import NamedTuple

import numpy as np

from glmwidgets.adapters.base import RATE_LINKS, Adapter
from glmwidgets.data.notes import Note
from glmwidgets.data.split import WEIGHTS_LEFT_OUT, MemorySplit
from glmwidgets.data.table import Array
from glmwidgets.explanation.accuracy import observed, probabilities
from glmwidgets.explanation.workings import Workings

_ROWS = 20_000
_SHARE_OF_MEAN = 0.1  # a gap is far beyond this share of a mean, or of a class's share of the rows
_SHARE_OF_SPREAD = 0.25  # or beyond this many standard deviations of a number
_CHANCE = 3  # standard errors within which the rows at hand explain a gap


class _Gap(NamedTuple):
    predicted: float
    actual: float
    is_far: bool


def total_notes(explanation: Workings) -> list[Note]:
    """A note if the mean prediction is far from the training rows' mean target."""
    train, output = explanation.train, explanation.output
    if not train.has_target or WEIGHTS_LEFT_OUT in train.notes:
        return []
    rows, adapter = train.sample(_ROWS), output.adapter
    if rows.total_weight == 0:
        return []
    scores = explanation.scores() if rows is train else adapter.scores(rows.table)
    y = observed(output, rows)
    if adapter.classes:
        shares = probabilities(output, scores)
        gaps = {
            label: _gap(rows, shares[:, at], (y == at) * 1.0, is_class=True)
            for at, label in reversed(list(enumerate(adapter.classes)))
        }
    else:
        gaps = {None: _gap(rows, output.mean(scores), y, is_class=False)}
    for label, (predicted, actual, is_far) in gaps.items():
        if not is_far:
            continue
        if adapter.classes:
            facts = (
                f"The probabilities of {label!r} average {predicted:.3g}, and its share of the "
                f"rows is {actual:.3g}."
            )
        else:
            digits = 3 + int(np.log10(max(abs(actual) / abs(predicted - actual) / 10, 1)) + 0.999)
            facts = (
                f"The predictions average {predicted:.{digits}g}, and the target "
                f"{actual:.{digits}g}."
            )
        code, cause = _cause(adapter)
        if adapter.imbalance is None and adapter.details in ("stages", "terms"):
            cause += " A booster with too few rounds can also miss the mean."
        return [Note(code, f"{facts} {cause}")]
    return []


@np.errstate(all="ignore")
def _gap(rows: MemorySplit, predictions: Array, y: Array, is_class: bool) -> _Gap:
    (actual, variance), predicted = rows.moments(y), rows.mean(predictions)
    if is_class:
        allowed = _SHARE_OF_MEAN * min(actual, 1 - actual)
    elif y.min() >= 0:
        allowed = min(_SHARE_OF_MEAN * actual, _SHARE_OF_SPREAD * np.sqrt(variance))
    else:
        allowed = _SHARE_OF_SPREAD * np.sqrt(variance)
    gap, shares = predicted - actual, rows.row_weights / rows.total_weight
    error = np.linalg.norm(shares * (predictions - y - gap))
    is_far = variance > 0 and abs(gap) > max(allowed, _CHANCE * error)
    return _Gap(float(predicted), float(actual), bool(is_far))


def _cause(adapter: Adapter) -> tuple[str, str]:
    """The note's code, and its sentences on the cause."""
    if adapter.imbalance is not None:
        return "total_differs", f"The likely cause is that {adapter.imbalance}."
    if adapter.forgets_offset and adapter.offset.columns:
        return "total_differs", (
            "The model was likely fitted without this exposure or offset, or with another. Pass "
            "exactly the one that its fit was given."
        )
    keyword = "exposure= or offset=" if adapter.family.link_name in RATE_LINKS else "offset="
    lost = (
        f"an offset, such as base_margin or init_score, which it does not keep: name that column "
        f"with {keyword}"
    )
    if adapter.classes:
        text = "The model was likely fitted with class weights, or on resampled or other rows"
        return "total_differs", f"{text}; or with {lost}." if adapter.forgets_offset else f"{text}."
    if adapter.forgets_offset:
        return "lost_exposure", f"The model was likely fitted with {lost}."
    return "total_differs", (
        "The model may have been fitted on other rows or with other weights, or may suit these "
        "rows badly."
    )
