"""How a prediction changes with its scores, which is all that the delta method needs of a family."""

import numpy as np

from glmwidgets.data.table import Array
from glmwidgets.explanation.output import Output

_STEP = 1e-4  # of a central difference, in a score or as a share of its size


def _steps(scores: Array) -> Array:
    """For a transformed target, whose scores may have any unit."""
    sizes = np.abs(scores)
    return _STEP * np.maximum(sizes, 0.1 * sizes.mean() or 1)


@np.errstate(all="ignore")
def first(output: Output, scores: Array, means: Array) -> Array:
    """Each row's d prediction / d score, for each of its scores."""
    if output.is_multiclass:
        spread = (means * (1 - means))[:, None]
        return np.where(spread > 0, spread * output.interval_slopes(scores), 0)
    if output.adapter.backward is not None:
        steps = _steps(scores)
        return (output.mean(scores + steps) - output.mean(scores - steps))[:, None] / (2 * steps)
    slopes = output.adapter.family.link.slope(output.link(scores), means)[:, None]
    return -slopes if output.is_flipped else slopes


@np.errstate(all="ignore")
def second(output: Output, scores: Array, means: Array, direction: Array) -> Array:
    """The change in `first`, per unit of a move of the scores in some direction."""
    if not output.is_multiclass and output.adapter.backward is None:
        link, eta = output.adapter.family.link, output.link(scores)
        return (link.slope(eta, means) * link.bend(eta, means))[:, None] * direction
    sizes = np.abs(direction).max(axis=1, keepdims=True)
    steps = (_STEP if output.is_multiclass else _steps(scores)) / np.where(sizes > 0, sizes, 1)
    above, below = scores + steps * direction, scores - steps * direction
    change = first(output, above, output.mean(above)) - first(output, below, output.mean(below))
    return change / (2 * steps)
