"""Changes that reach a target prediction, in numbers that are short enough to show in full."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from glmwidgets.data.rounding import magnitude
from glmwidgets.data.table import Edits, Name
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.features import Feature

_COARSEST_DIGITS = 3  # the roundest value tried is in steps of about a thousandth of the range
_FINEST_DIGITS = 12
# A prediction may fall short by this share of the way, so that rounding error spoils no exact hit.
_SHORTFALL = 1e-9


def rounded_counterfactuals(
    explanation: Explanation,
    sample_id: int,
    target: float,
    use_test: bool,
    edits: Edits,
    names: Sequence[Name],
) -> dict[Name, Any]:
    """`Explanation.counterfactual`'s values, each rounded as far as still reaches the target."""
    output, row = explanation.output, explanation.row(sample_id, use_test, edits)
    found = explanation.counterfactual(sample_id, target, use_test, edits, names)
    found = found.dropna(subset="prediction")
    way = target - output.mean(output.adapter.scores(row))[0]
    if way == 0:
        return {}
    values = {}
    for name, exact in zip(found["feature"], found["value"], strict=True):
        feature = explanation.feature(name)
        values[name] = feature.accept(exact) if feature.is_date else exact
        if feature.levels is not None or feature.is_integer or feature.is_date:
            continue
        tried = list(_roundings(feature, exact))
        scores = output.adapter.scores(row.take([0] * len(tried), {name: tried}))
        reached = (output.mean(scores) - target) / way >= -_SHORTFALL
        if reached.any():
            values[name] = tried[int(np.argmax(reached))]
    return values


def _roundings(feature: Feature, exact: float) -> Iterator[float]:
    """The round numbers on either side of ``exact`` and within the range, the roundest first."""
    low, high = feature.range
    for digits in range(_COARSEST_DIGITS, _FINEST_DIGITS + 1):
        decimals = digits - magnitude(high - low or 1)
        nearest = round(exact, decimals)
        other = round(nearest + math.copysign(10.0**-decimals, exact - nearest), decimals)
        yield from (value for value in (nearest, other) if low <= value <= high)
    yield exact
