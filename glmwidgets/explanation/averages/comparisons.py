"""Which scenarios make up a feature's average effect."""

from typing import Any, NamedTuple

import numpy as np

from glmwidgets.data.table import Name
from glmwidgets.errors import log_handled
from glmwidgets.explanation.averages.scenarios import Scenario, Set, Shift, edited
from glmwidgets.explanation.averages.slopes import has_slope, slope_of, values_that_a_step_misses
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.workings import Workings
from glmwidgets.fitting.bases import MISSING

SLOPE = "slope"
WITHIN_RANGE = ", kept within the range"


class Comparison(NamedTuple):
    """``(end - start) / per``, or ``end`` alone if it is a slope."""

    feature: Name
    label: str
    end: Scenario
    start: Scenario | None = None
    per: float = 1.0


def level_name(feature: Feature, level: Any) -> str:
    """A level as a contrast names it."""
    if level is None:
        return MISSING
    return str(level) if feature.part is None else feature.part.name_of(level)


def compared_levels(feature: Feature) -> list[Any] | None:
    """The levels of a category, 0 and 1 for a flag, or a date in each month, weekday or hour.

    None for any other number.
    """
    if feature.part is not None:
        return feature.sweep
    return [0, 1] if feature.is_flag else feature.levels


def comparisons_of(model: Workings, feature: Feature, scale: str) -> list[Comparison]:
    """Each level against the reference, or a number's slope, or its step of one SD."""
    name, levels = feature.name, compared_levels(feature) or values_that_a_step_misses(feature)
    if levels is not None:
        reference, sign = (
            reference_level(model, feature, levels),
            "-" if scale == "difference" else "/",
        )
        start = Set({name: reference})
        return [
            Comparison(
                name,
                f"{level_name(feature, level)} {sign} {level_name(feature, reference)}",
                Set({name: level}),
                start,
            )
            for level in levels
            if level != reference
        ]
    if feature.range[0] == feature.range[1]:
        return []
    if scale == "difference" and has_slope(feature):
        return [Comparison(name, SLOPE, slope_of(feature))]
    if (width := feature.moments[1]) == 0:  # its other values are in rows that have no weight
        return []
    within = None if _takes_more_than_range(model, feature, width / 2) else feature.range
    unit = " days" if feature.is_date else ""
    label = f"+{width:.4g}{unit} (1 SD{'' if within is None else WITHIN_RANGE})"
    above, below = (Shift(name, width, upward, within) for upward in (True, False))
    if scale == "difference":
        return [Comparison(name, f"{SLOPE} over {label}", above, below, width)]
    return [Comparison(name, label, above, below)]


def reference_level(model: Workings, feature: Feature, levels: list[Any]) -> Any:
    """The level that the coefficients are measured from, or else the first."""
    if not model.info.is_linear:
        return levels[0]
    return model.remember(("reference", feature.name), lambda: _reference(model, feature, levels))


def _reference(model: Workings, feature: Feature, levels: list[Any]) -> Any:
    table = model.labelled_coefficients()
    references = table.loc[table["note"] == "reference", ["features", "name"]].to_numpy()
    names = {level for features, level in references if features == (feature.name,)}
    return next((level for level in levels if level_name(feature, level) in names), levels[0])


def _takes_more_than_range(model: Workings, feature: Feature, margin: float) -> bool:
    """Whether there are predictions a little past both ends, as under a logarithm there may not be."""
    low, high = feature.range
    rows = model.train.preview.table.take([0, 0])
    try:
        with np.errstate(all="ignore"):
            beyond = edited(rows, {feature.name: np.array([low - margin, high + margin])})
            return bool(np.isfinite(model.output.scores(beyond)).all())
    except ValueError:
        log_handled("The model refused a value beyond the range")
        return False
