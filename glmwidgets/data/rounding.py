"""Round numbers near a positive size, for steps, ticks and the ends of axes."""

import math
from collections.abc import Sequence

_SLACK = 1.001  # so that 0.19999999 still counts as 0.2


def magnitude(size: float) -> int:
    """The exponent of the power of ten at or below ``size``."""
    return math.floor(math.log10(size))


def round_numbers(size: float, multiples: Sequence[float]) -> list[float]:
    """These multiples of the power of ten at or below ``size``."""
    power = 10.0 ** magnitude(size)
    return [power * multiple for multiple in multiples]


def round_below(size: float, multiples: Sequence[float]) -> float:
    """The largest of the `round_numbers` that is not above ``size``."""
    return max(each for each in round_numbers(size, multiples) if each <= size * _SLACK)


def round_nearest(size: float) -> float:
    """1, 2 or 5 times a power of ten, whichever is nearest in ratio."""
    return min(round_numbers(size, (1, 2, 5, 10)), key=lambda each: abs(math.log(each / size)))
