"""A model, a row and a feature's effect in plain words. They speak of the model's prediction, never of causes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmwidgets.charts.model import class_coefficients
from glmwidgets.charts.row import predicted
from glmwidgets.charts.text import cell, level, number, ratio
from glmwidgets.data.table import Name
from glmwidgets.errors import counted
from glmwidgets.explanation import Explanation
from glmwidgets.manager import Selection


def model_sentence(explanation: Explanation) -> str:
    """The kind of model, what it predicts, from how many rows, and how well."""
    what = f"predicts {'the ' * bool(explanation.classes)}{explanation.output.response_name}"
    facts = [explanation.description, what, counted(len(explanation.train), "row")]
    use_test = explanation.labelled_splits[-1]
    if explanation.split(use_test).y is not None:
        name, value = explanation.headline(use_test)
        facts.append(f"{'test ' * use_test}{name} {value:.3f}")
    return " · ".join(facts)


def prediction_asides(selection: Selection) -> list[str]:
    """What the prediction was before the edits, and its interval."""
    explanation, before, ends = selection.explanation, selection.unedited, selection.local.interval
    asides = [] if before is None else [f"was {predicted(explanation, before.prediction)}"]
    if np.isfinite(ends).all():
        asides.append("95%: {} to {}".format(*(predicted(explanation, end) for end in ends)))
    return asides


def row_sentence(selection: Selection) -> str:
    """Which row this is, its edits, and its prediction."""
    explanation, local = selection.explanation, selection.local
    facts = [
        f"{explanation.split_name(selection.use_test)} row {selection.sample_id} "
        f"(index {local.label})"
    ]
    facts += [
        f"what if {name} were {cell(value, 8)}, not {cell(selection.own_row.value(name), 8)}"
        for name, value in selection.active_edits.items()
    ]
    asides = "; ".join(prediction_asides(selection))
    facts.append(
        f"predicted {explanation.output.response_name}: {predicted(explanation, local.prediction)}"
        + f" ({asides})" * bool(asides)
    )
    return " · ".join(facts + [f"actual: {cell(local.actual)}"] * (local.actual is not None))


@dataclass(frozen=True)
class Shape:
    """How a feature enters the model, which is the same for every row."""

    partners: list[Name]  # the columns it interacts with
    rows: list[Any]  # its own rows of the coefficient table

    @classmethod
    def of(cls, explanation: Explanation, name: Name) -> "Shape":
        """Read it from the coefficient table."""
        if not explanation.adapter.is_linear:
            return cls([], [])
        table = class_coefficients(explanation, True)
        rows = table[[name in features for features in table["features"]]].to_dict("records")
        partners = dict.fromkeys(
            other for row in rows for other in row["features"] if other != name
        )
        return cls(list(partners), rows)


def effect_sentence(selection: Selection, shape: Shape) -> str:
    """What the model does with the shown feature, in general and at this row."""
    explanation, name = selection.explanation, selection.shown_feature
    feature, (curve, slopes) = explanation.feature(name), selection.curve
    output, lines = explanation.output, [row for row in shape.rows if row["per_unit"]]
    quantity = output.response_name if explanation.classes else f"predicted {output.response_name}"
    references = [row for row in shape.rows if row["note"] == "reference"]
    others = [row for row in shape.rows if row["note"] != "reference"]

    if shape.partners:
        text = f"The effect of {name} depends on {' and '.join(map(str, shape.partners[:3]))}"
        text += (
            f"{' and others' * (len(shape.partners) > 3)}, so the chart holds for this row only."
        )
    elif lines:
        text = _change(
            explanation, f"With {name} higher by {cell(feature.step)}", lines[0], feature.step
        )
    elif len(references) == 1 and others:
        own = None if curve.current is None else level(curve.values[curve.current])
        largest = max(others, key=lambda row: abs(np.nan_to_num(row["estimate"])))
        row = next((row for row in others if row["name"] == own), largest)
        text = _change(
            explanation, f"With {name} = {row['name']} instead of {references[0]['name']}", row, 1
        )
    elif feature.levels is not None or not explanation.adapter.is_linear:
        low, high = number(np.nanmin(curve.prediction)), number(np.nanmax(curve.prediction))
        change = f"stays at {low}" if low == high else f"runs from {low} to {high}"
        text = f"For this row, the {quantity} {change} as {name} changes."
        text += "" if explanation.adapter.is_linear else " Other rows may have other curves."
    else:
        text = f"The effect of {name} is curved, so no single number describes it."

    straight = bool(lines) and not shape.partners and output.link_name == output.response_name
    if np.isfinite(slopes[1]) and not straight:
        change = f"{'rises' if slopes[1] >= 0 else 'falls'} by {number(abs(slopes[1]))}"
        text += f" At this row, the {quantity} {change} per unit of {name}."
    return text


def _change(explanation: Explanation, lead: str, row: Any, step: float) -> str:
    """What one coefficient, times ``step``, does on the link."""
    output = explanation.output
    if row["note"] in ("aliased", "separated"):
        return f"{row['label']} is {row['note']}, so the size of its effect cannot be estimated."
    change, *ends = (step * row[key] for key in ("estimate", "conf_low", "conf_high"))
    if change == 0:
        return f"{lead}, the model's prediction does not change."
    if output.ratio_name == "odds ratio":
        against = f" against {(explanation.classes or [])[0]}" if output.is_multiclass else ""
        what = f"odds of {output.event}{against} are multiplied by"
    elif output.ratio_name:
        what = (
            f"{'' if explanation.classes else 'expected '}{output.response_name} is multiplied by"
        )
    else:
        what = f"{output.link_name} {'rises' if change > 0 else 'falls'} by"
        what = f"predicted {what}" if output.link_name == output.response_name else what
    if output.ratio_name:
        size, low, high = (ratio(math.exp(min(v, 700))) for v in (change, *ends))
    else:
        size, low, high = map(number, (abs(change), *sorted(np.sign(change) * np.array(ends))))
    interval = f" (95% interval {low} to {high})" if np.isfinite(ends[0]) else ""
    return f"{lead}, the model's {what} {size}{interval}."
