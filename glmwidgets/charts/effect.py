"""How the prediction for one row changes with one feature."""

from typing import Any

import numpy as np

from glmwidgets.charts.frames import (
    BLUE,
    DATES,
    GREY,
    INK,
    ORANGE,
    Axis,
    Layer,
    PlotFrame,
    TableFrame,
    outline,
    span,
    within_unit,
)
from glmwidgets.charts.limits import all_separated, limit_text, limits, separated_frame
from glmwidgets.charts.text import capital, cell, level
from glmwidgets.data.table import Array
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.explanation.output import Output
from glmwidgets.explanation.whatif import EffectCurve
from glmwidgets.manager import Selection

_MAX_LEVELS = 24
_MAX_NAMED_CLASSES = 6
_CLASS_SPREAD = 0.45  # of the space between levels
# Ordered classes run from green to magenta. Blue marks the explained one, and orange the row.
_LOWEST_CLASS_COLOR, _HIGHEST_CLASS_COLOR = (40, 180, 110), (214, 60, 150)


def value_axis(feature: Feature, low: float, high: float) -> Axis:
    """An axis for a column of numbers or dates."""
    return Axis(str(feature.name), low, high, format=DATES if feature.is_date else "")


def clickable_values(selection: Selection) -> list[Any]:
    """The what-if value that each of the frame's targets stands for."""
    feature = selection.explanation.feature(selection.shown_feature)
    if not _is_discrete(feature):
        return selection.stops(feature.name)
    curve = selection.curve[0]
    return [curve.values[at] for at in _shown_levels(feature, curve)]


def _is_discrete(feature: Feature) -> bool:
    return feature.levels is not None or feature.is_flag or feature.part is not None


def _shown_levels(feature: Feature, curve: EffectCurve) -> list[int]:
    current = curve.current
    if feature.levels is None:
        return list(range(len(curve.values)))
    if feature.is_free_text:  # other rows' text is never listed
        return [] if current is None else [current]
    shares = feature.distribution[1]
    common = np.argsort(-(shares + (np.arange(len(shares)) == current)), kind="stable")
    return sorted(common[:_MAX_LEVELS].tolist())


def effect_frame(
    selection: Selection, on_link: bool = False, whose: str = "This row"
) -> PlotFrame | TableFrame:
    """The curve with its band, the data's distribution, the row's point and the tangent there."""
    explanation = selection.explanation
    feature, output = explanation.feature(selection.shown_feature), explanation.output
    if all_separated(explanation):
        return separated_frame(f"Effect of {feature.name}", "this effect")
    curve, slopes = selection.curve
    y, band = (curve.link, curve.link_band) if on_link else (curve.prediction, curve.band)
    separated = curve.link_separated if on_link else curve.separated
    bounds = np.full(len(y), np.nan) if on_link else limits(explanation, y, separated)
    y = np.where(separated, np.nan, y)
    others = _other_classes(output)
    layers = {
        "data": Layer("area", color=GREY, opacity=0.35, floor=True),
        "band": Layer("area", opacity=0.18),
        **{f"class {at}": Layer("line", color=color, size=1.5) for at, color in others.items()},
        **{f"class dots {at}": Layer("dots", color=color, size=40) for at, color in others.items()},
        "curve": Layer("line", size=2.5),
        "tangent": Layer("line", color=INK, size=1.2, dashed=True),
        "levels": Layer("dots", size=45),
        "limits": Layer("dots", color=GREY, size=45),
        "row": Layer("dots", color=ORANGE, size=110),
    }

    def draw(name: str, x: Any, y: Any) -> None:
        layers[name] = Layer(**vars(layers[name]) | {"x": x, "y": y})

    edges, heights = feature.distribution
    current, subtitle = curve.current, f"{whose}, all else held fixed"
    if not _is_discrete(feature):
        x, targets = np.array(curve.values, float), feature.grid
        margin = 0.02 * (x[-1] - x[0]) or max(0.5, 1e-6 * abs(x[0]))
        x_axis = value_axis(feature, x[0] - margin, x[-1] + margin)
        edges = np.clip(edges, x_axis.low, x_axis.high)
        draw("curve", x, y)
        if (known := np.isfinite(band).all(axis=1)).any():
            draw(
                "band", np.r_[x[known], x[known][::-1]], np.r_[band[known, 0], band[known, 1][::-1]]
            )
        slope = slopes[int(not on_link)]
        # On a flat step, a tangent would suggest that the step goes on.
        if current is not None and np.isfinite(slope) and slope != 0:
            reach = np.array([-0.14, 0.14]) * (x[-1] - x[0])
            draw("tangent", x[current] + reach, y[current] + slope * reach)
    else:
        shown, title = _shown_levels(feature, curve), str(feature.name)
        if feature.is_flag:
            heights = np.array([{0: heights[0], 1: heights[1]}.get(v, 0) for v in curve.values])
        elif feature.part is not None:
            heights, title = feature.part.shares, f"{title} ({feature.part.part})"
        elif feature.is_free_text:
            title += " (free text)"
        elif len(shown) < len(curve.values):
            title += f" (the {len(shown)} commonest)"
        current = None if current is None else shown.index(current)
        x, y, band = np.arange(len(shown), dtype=float), y[shown], band[shown]
        heights, separated, bounds = heights[shown], separated[shown], bounds[shown]
        targets, edges = x.tolist(), np.arange(len(shown) + 1) - 0.5
        name_of = level if feature.part is None else feature.part.name_of
        labels = [name_of(curve.values[at]) for at in shown]
        ticks = dict(zip(targets, labels, strict=True))
        x_axis = Axis(title, -0.5, max(len(shown), 1) - 0.5, ticks)
        known = np.isfinite(band).all(axis=1)
        draw("curve", np.c_[x, x][known], band[known])
        draw("levels", x, y)
        draw("limits", x, bounds)
    gap = 0.15 if _is_discrete(feature) else 0
    draw("data", *outline(edges, 0.1 * heights / (heights.max(initial=0) or 1), gap))
    if current is not None:
        draw("row", x[[current]], np.fmax(y, bounds)[[current]])

    legend, of_others = {}, np.zeros(0)
    if others and not on_link:
        shares = curve.means if len(x) == len(curve.values) else curve.means[shown]
        of_others = np.where(separated[:, None], np.nan, shares[:, list(others)])
        for at, probabilities in zip(others, of_others.T, strict=True):
            if gap:  # side by side, in the classes' order, around the explained one
                steps = (at - output.position % len(output.classes)) / len(output.classes)
                draw(f"class dots {at}", x + _CLASS_SPREAD * steps, probabilities)
            else:
                draw(f"class {at}", x, probabilities)
        legend = _class_legend(output, others)

    if separated.any():
        marked = np.unique(layers["limits"].points()[1])
        where = " or ".join(map(limit_text, marked)) or "blank"
        subtitle += f" · {where}: {NO_ESTIMATE}"
    elif np.isfinite(band).any():
        subtitle += f" · {output.confidence} interval"
    dots = np.r_[layers["limits"].y, layers["row"].y]
    drawn = np.r_[y, dots, of_others.ravel(), np.clip(band.ravel(), *_reasonable(y))]
    low, high = span(drawn, 0.04)
    low -= 0.1 * (high - low)  # room for the distribution
    if explanation.classes and (not on_link or output.link_name == output.response_name):
        if high - low > 0.5:
            low, high = min(low, 0), max(high, 1)
        low, high = within_unit((low, high), drawn)
    elif np.nanmin(y, initial=0) >= 0:
        low = max(low, 0) if not on_link and np.nanmin(band, initial=0) >= 0 else low
    name = output.link_name if on_link else output.response_name
    if legend:
        name = "probability of each class"
    y_axis = Axis(
        capital(name if on_link or explanation.classes else f"predicted {name}", output.target),
        low,
        high,
    )
    tips = [f"Set {feature.name} to {cell(value, 6)}" for value in clickable_values(selection)]
    return PlotFrame(
        f"Effect of {feature.name}", subtitle, x_axis, y_axis, layers, targets, tips, legend
    )


def _other_classes(output: Output) -> dict[int, str]:
    """For ordered classes, the position and colour of each but the explained one."""
    if not output.is_ordered:
        return {}
    count = len(output.classes)
    colors = np.linspace(_LOWEST_CLASS_COLOR, _HIGHEST_CLASS_COLOR, count).round().astype(int)
    return {
        at: "#{:02x}{:02x}{:02x}".format(*color)
        for at, color in enumerate(colors)
        if at != output.position % count
    }


def _class_legend(output: Output, others: dict[int, str]) -> dict[str, str]:
    """Every class; or, of many, the explained one and the two ends of the colour ramp."""
    names = [level(label) for label in output.classes]
    if len(names) <= _MAX_NAMED_CLASSES:
        return {name: others.get(at, BLUE) for at, name in enumerate(names)}
    first, *_, last = others
    return {
        level(output.label): BLUE,
        f"others, from {names[first]}": others[first],
        f"to {names[last]}": others[last],
    }


def _reasonable(y: Array) -> tuple[float, float]:
    """How far a band may stretch the axis before it would flatten the curve."""
    finite = y[np.isfinite(y)]
    reach = 3 * max(np.ptp(finite), np.abs(finite).max()) if len(finite) else 0
    return finite.min(initial=np.inf) - reach, finite.max(initial=-np.inf) + reach
