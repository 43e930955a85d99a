"""A model, a row and a feature's effect in plain words. They speak of the model's prediction, never of causes."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmwidgets.charts.row import offset_roles, predicted, row_prediction
from glmwidgets.charts.text import cell, condition, level, number, ratio
from glmwidgets.data.table import Name
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.explanation.rows import label_text
from glmwidgets.explanation.whatif import change
from glmwidgets.manager import Selection

_ROUNDING = 1e-9  # as a share of the link total or the prediction


def model_sentence(explanation: Explanation) -> str:
    """The kind of model, what it predicts, from how many rows, and how well."""
    article = "the " if explanation.classes else ""
    what = f"predicts {article}{explanation.output.response_name}"
    for name, role in offset_roles(explanation).items():
        if role == "exposure":
            what += f", from a rate per unit of {name} (the exposure)"
        else:
            what += f", with {name} as an offset"
    facts = [explanation.description, what, counted(len(explanation.train), "row")]
    use_test = explanation.labelled_splits[-1]
    if explanation.split(use_test).has_target:
        name, value = explanation.headline(use_test)
        facts.append(f"test {name} {value:.3f}" if use_test else f"{name} {value:.3f}")
    return " · ".join(facts)


def prediction_asides(selection: Selection) -> list[str]:
    """What the prediction was before the edits, and its interval."""
    explanation, before, ends = selection.explanation, selection.unedited, selection.local.interval
    asides = [] if before is None else [f"was {row_prediction(explanation, before)}"]
    if np.isfinite(ends).all():
        low, high = (predicted(explanation, end) for end in ends)
        asides.append(f"{explanation.output.confidence}: {low} to {high}")
    if selection.local.note:
        asides.append(selection.local.note)
    return asides


def row_sentence(selection: Selection) -> str:
    """Which row this is, its edits, and its prediction."""
    explanation, local = selection.explanation, selection.local
    facts = [
        f"{explanation.split_name(selection.use_test)} row {selection.sample_id} "
        f"(index {label_text(local.label)})"
    ]
    facts += [
        f"what if {name} were {cell(value, 8)}, not {cell(selection.own_row.value(name), 8)}"
        for name, value in selection.active_edits.items()
    ]
    asides = "; ".join(prediction_asides(selection))
    result = f"predicted {explanation.output.response_name}: {row_prediction(explanation, local)}"
    facts.append(f"{result} ({asides})" if asides else result)
    if local.actual is not None:
        facts.append(f"actual: {cell(local.actual)}")
    return " · ".join(facts)


@dataclass(frozen=True)
class Shape:
    """How a feature enters a linear model, which is the same for every row."""

    partners: list[Name]  # the columns it interacts with
    references: list[Any]  # its reference level, if it has one
    is_straight: bool = False
    in_steps: bool = False
    _said: dict[Any, str] = field(default_factory=dict)  # for each step that has been asked about

    @classmethod
    def of(cls, explanation: Explanation, name: Name) -> "Shape":
        """Find it out from the model's terms and predictions."""
        if not explanation.info.is_linear:
            return cls([], [])
        terms, feature = explanation.ranking().terms, explanation.feature(name)
        partners = [other for term in terms if name in term for other in term if other != name]
        table = explanation.labelled_coefficients()
        own = table[(table["note"] == "reference") & table["features"].map((name,).__eq__)]
        if feature.levels is not None:
            names = set(own["name"])
            references = [value for value in feature.levels if level(value) in names]
            return cls(list(dict.fromkeys(partners)), references)
        if partners or feature.part is not None:
            return cls(list(dict.fromkeys(partners)), [])
        return cls([], [], *_straight_and_stepped(explanation, feature))

    def step(self, explanation: Explanation, name: Name, lead: str, start: Any, end: Any) -> str:
        """What the model's predictions do from one value to another, in a sentence after ``lead``."""
        if (start, end) not in self._said:
            self._said[start, end] = _step_sentence(explanation, name, lead, start, end)
        return self._said[start, end]


def _straight_and_stepped(explanation: Explanation, feature: Feature) -> tuple[bool, bool]:
    """Whether a number's effect is a straight line, and whether it is mostly flat between jumps."""
    x = np.array(feature.sweep, float)
    if len(x) == 1 or (feature.is_integer and len(x) == 2):  # nothing lies between them
        return True, False
    swept = explanation.row(0).take([0] * len(x), {feature.name: feature.sweep})
    link = explanation.output.scores(swept) @ explanation.output.compared[0]
    line = np.interp(x, x[[0, -1]], link[[0, -1]])
    rounding = _ROUNDING * np.abs(link).max()
    flat = np.abs(np.diff(link)) <= rounding
    is_stepped = flat.mean() > 0.5 and not (~flat[1:] & ~flat[:-1]).sum() > 0.1 * len(flat)
    return bool(np.abs(link - line).max() <= rounding), bool(is_stepped)


def effect_sentence(selection: Selection, shape: Shape) -> str:
    """What the model does with the shown feature, in general and at this row."""
    explanation, name = selection.explanation, selection.shown_feature
    feature, (curve, slopes) = explanation.feature(name), selection.curve
    output, is_linear = explanation.output, explanation.info.is_linear
    quantity = output.response_name if explanation.classes else f"predicted {output.response_name}"

    if shape.partners:
        partners = " and ".join(map(str, shape.partners[:3]))
        partners += " and others" if len(shape.partners) > 3 else ""
        text = f"The effect of {name} depends on {partners}, so the chart holds for this row only."
    elif is_linear and (part := feature.part) is not None and len(curve.values) > 1:
        reference = min(part.reference, len(curve.values) - 1)
        start, end = curve.values[reference], _level_to_compare(selection, reference)
        lead = f"With {name}'s {part.part} {part.name_of(end)} instead of {part.name_of(start)}"
        text = shape.step(explanation, name, lead, start, end)
    elif is_linear and feature.levels is None:
        text = _about_a_number(explanation, feature, shape)
    elif len(shape.references) == 1 and len(curve.values) > 1 and not feature.is_free_text:
        (reference,) = shape.references
        shown = _level_to_compare(selection, curve.values.index(reference))
        lead = f"With {condition(name, level(shown))} instead of {level(reference)}"
        text = shape.step(explanation, name, lead, reference, shown)
    elif curve.separated.all():
        text = f"For this row, the {quantity} has {NO_ESTIMATE} as {name} changes."
    else:
        known = curve.prediction[~curve.separated]
        low, high = number(np.nanmin(known)), number(np.nanmax(known))
        reach = f"stays at {low}" if low == high else f"runs from {low} to {high}"
        text = f"For this row, the {quantity} {reach} as {name} changes."
        text += "" if is_linear else " Other rows may have other curves."

    already_said = shape.is_straight and output.link_name == output.response_name
    if already_said or feature.is_flag or not np.isfinite(slopes[1]):
        return text
    if abs(slopes[1]) * feature.step > _ROUNDING * abs(selection.local.prediction):
        way = "rises" if slopes[1] > 0 else "falls"
        unit = "day" if feature.is_date else f"unit of {name}"
        text += f" At this row, the {quantity} {way} by {number(abs(slopes[1]))} per {unit}."
    return text


def _level_to_compare(selection: Selection, reference: int) -> Any:
    """The row's own level or, if that is the reference, the one that differs from it most."""
    curve = selection.curve[0]
    if curve.current not in (None, reference):
        return curve.values[curve.current]
    sizes = np.where(curve.link_separated, -1, np.abs(curve.link - curve.link[reference]))
    sizes[reference] = -2
    return curve.values[sizes.argmax()]


def _about_a_number(explanation: Explanation, feature: Feature, shape: Shape) -> str:
    name, (low, high) = feature.name, feature.range
    if feature.is_flag:
        return shape.step(explanation, name, f"With {name} = 1 instead of 0", 0, 1)
    if low == high:
        return f"{name} has only one value, so the size of its effect cannot be estimated."
    if shape.is_straight:
        lead = f"With {name} higher by {cell(feature.step)}"
        if feature.is_date:
            lead = (
                f"With {name} later by {cell(feature.step)} day{'' if feature.step == 1 else 's'}"
            )
        return shape.step(explanation, name, lead, low, low + feature.step)
    start, end = feature.middle
    lead = f"With {name} at {cell(end, 8)} instead of {cell(start, 8)}"
    kind = "comes in steps" if shape.in_steps else "is curved"
    return f"The effect of {name} {kind}. {shape.step(explanation, name, lead, start, end)}"


def _step_sentence(explanation: Explanation, name: Name, lead: str, start: Any, end: Any) -> str:
    output = explanation.output
    weights, whose = output.compared
    found = change(output, weights, explanation.row(0).take([0, 0], {name: [start, end]}))
    if found.is_separated:
        return f"{lead}, the effect has {NO_ESTIMATE}, because of separation."
    if found.is_aliased:
        return f"{lead}, the effect cannot be estimated, because it is aliased with other columns."
    if abs(found.size) <= 1e-14 * abs(explanation.baseline()):
        return f"{lead}, the model's prediction does not change."
    if output.ratio_name == "odds ratio":
        what = f"odds of {whose} are multiplied by"
    elif output.ratio_name:
        expected = "" if explanation.classes else "expected "
        what = f"{expected}{output.response_name} is multiplied by"
    else:
        what = f"{output.link_name} {'rises' if found.size > 0 else 'falls'} by"
        what = f"predicted {what}" if output.link_name == output.response_name else what
    if output.ratio_name:
        size, low, high = (ratio(math.exp(min(value, 700))) for value in found[:3])
    else:
        ends = sorted(np.sign(found.size) * np.array([found.low, found.high]))
        size, low, high = map(number, (abs(found.size), *ends))
    interval = f" ({output.confidence} interval {low} to {high})" if np.isfinite(found.low) else ""
    return f"{lead}, the model's {what} {size}{interval}."
