"""One column as a penalised term."""

from typing import Any

from glmwidgets.data.distribution import Distribution, distribution
from glmwidgets.data.split import Split
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.bases import Basis, Levels, Numbers
from glmwidgets.fitting.design import Block
from glmwidgets.fitting.roughness import Roughness
from glmwidgets.fitting.smoothing import DIRECTIONS, SHRINK
from glmwidgets.fitting.smoothing.curves import (
    Knots,
    curve_roughness,
    knots_for,
    with_far_knots,
    with_run_on,
)


def smooth_block(
    split: Split, name: Name, form: str, is_categorical: bool, reference: Any, knots: int
) -> Block:
    """The term of a column that has one of the `SMOOTH_FORMS`."""
    if form == SHRINK:
        return shrunk(Levels.learn(split, name, reference))
    if is_categorical:
        raise SettingError(
            f"Column {name!r} holds categories, so it cannot be {form!r}. Use 'shrink' or, if it "
            "is a quantity, convert it to numbers and leave it out of categorical."
        )
    if reference is not None:
        raise SettingError(
            f"Column {name!r} is a curve, so it has no reference level. Take it out of reference, "
            "or add it to categorical."
        )
    source, are_days = Numbers.filled(split, [name]), split.preview.table.is_date(name)
    return curve_block(source, distribution(split, name), knots, DIRECTIONS[form], are_days)


def shrunk(basis: Basis) -> Block:
    """Every column of a basis pulled towards zero, by one amount. No level is a reference."""
    return Block((basis,), frozenset([basis]), Roughness.ridge(basis.width))


def curve_block(
    source: Basis, spread: Distribution, most_knots: int, monotone: int = 0, are_days: bool = False
) -> Block:
    """A curve in the one column of ``source``. With under three values, that is a shrunk line."""
    knots = knots_for(spread, most_knots)
    if len(knots) < 3:
        return Block((source,), roughness=Roughness.ridge(1)._replace(monotone=monotone))
    main = with_run_on(knots)
    knots = with_far_knots(main, spread)
    roughness = curve_roughness(knots, main, spread, monotone)
    return Block((Knots.at(source, knots, are_days),), roughness=roughness)
