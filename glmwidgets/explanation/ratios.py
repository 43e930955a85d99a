"""Odds or rate ratios, per a round step of each number."""

import math
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.table import Name
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.whatif import change
from glmwidgets.explanation.workings import Workings

_LOGS = {"ratio": "estimate", "ratio_low": "conf_low", "ratio_high": "conf_high"}
_COLUMNS = ["label", "step", *_LOGS, "note", "features"]


def ratio_table(model: Workings) -> pd.DataFrame:
    """The explained class's ratios, in the model's order. Shared; do not change it.

    A straight line's is for its ``step``. The pieces of a curve mean nothing alone, so a curve has
    one ratio, between two values near the quartiles.
    """
    return model.remember(("ratios",), lambda: _table(model))


def _table(model: Workings) -> pd.DataFrame:
    table = model.labelled_coefficients()
    if "class" in table:
        table = table[table["class"] == model.target_class]
    partnered = {name for names in table["features"] if len(names) > 1 for name in names}
    rows, curves = [], set()
    for row in table.to_dict("records"):
        names = row["features"]
        if not names or any(model.feature(name).is_free_text for name in names):
            continue
        if not row["in_curve"]:
            rows.append(_line_or_level(model, row))
        elif names not in curves:
            curves.add(names)
            if partnered.isdisjoint(names) and model.feature(names[0]).levels is None:
                rows.append(_curve(model, names[0]))
            else:
                rows.append({"label": row["term"], "note": "varies", "features": names})
    found = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(["step", *_LOGS], float))
    with np.errstate(over="ignore"):
        return found.assign(**{name: np.exp(found[name]) for name in _LOGS})


def stepped(model: Workings, names: tuple[Name, ...]) -> list[Feature]:
    """Those of a term's features that are quantities, and so have a step."""
    features = map(model.feature, names)
    return [each for each in features if each.levels is None and not each.is_flag]


def _line_or_level(model: Workings, row: dict[Any, Any]) -> dict[str, Any]:
    numbers = stepped(model, row["features"])
    # A product whose label has each number by its bare name is of those numbers as they are.
    is_plain = {str(each.name) for each in numbers} <= set(str(row["label"]).split(":"))
    is_product = len(row["features"]) > 1 and is_plain and not row["note"]
    steps = [each.step for each in numbers] if row["per_unit"] or is_product else []
    has_step, step = bool(steps), math.prod(steps)
    logs = {name: row[column] * step for name, column in _LOGS.items()}
    return row | logs | {"step": step if has_step else np.nan}


def _curve(model: Workings, name: Name) -> dict[str, Any]:
    start, end = model.feature(name).middle
    pair = model.row(0).take([0, 0], {name: [start, end]})
    found = change(model.output, model.output.compared[0], pair)
    row = {"label": f"{name}: {end} vs {start}", "note": "", "features": (name,)}
    if found.is_separated or found.is_aliased:
        return row | {"note": "separated" if found.is_separated else "aliased"}
    return row | dict(zip(_LOGS, found[:3], strict=True))
