"""What a change of state means: checks, and the other changes that follow from it."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.errors import SettingError, choose, plain, unknown
from glmwidgets.manager.selection import FrozenEdits, Selection

TRAITS = [
    "model", "feature", "sample_id", "centered", "original_scale", "use_test", "edits",
    "target_class", "top_k", "everyone", "by", "model_view", "model_order", "factors",
]  # fmt: skip
MODEL_VIEWS = ["coefficients", "ratios", "average_effects"]
_FLAGS = ["centered", "original_scale", "use_test", "everyone", "model_order", "factors"]
MAX_TOP_K = 50


def changed(old: Selection, changes: Mapping[str, Any]) -> Selection:
    """The selection after ``changes``. What was asked for is checked; the rest adapts to it."""
    changes = {name: plain(value) for name, value in changes.items()}
    _check_simple(changes, old)
    notices = [changes.pop("notice")] if "notice" in changes else []
    new = replace(old, **changes, notice="")
    explanation = new.models[new.model]

    if "use_test" not in changes and new.use_test and explanation.test is None:
        new = replace(new, use_test=False)
        notices.append(f"{new.model} has no test rows.")
    split = explanation.split(new.use_test)
    if new.feature is not None:
        if "feature" in changes:
            choose("feature", new.feature, explanation.features)
        elif not explanation.can_edit(new.feature):
            notices.append(f"{new.model} does not use {new.feature}.")
            new = replace(new, feature=None)
    if new.by is not None:
        if "by" in changes:
            choose("column for by", new.by, explanation.features)
        elif new.by not in explanation.features or (
            new.feature != old.feature and not new.everyone
        ):
            new = replace(new, by=None)  # a heat map closes when its feature is let go
    if new.target_class is None or (
        "target_class" not in changes and new.target_class not in explanation.output.classes
    ):
        new = replace(new, target_class=explanation.target_class)
    new = replace(new, target_class=new.explanation.target_class)

    same_row = new.use_test == old.use_test and new.sample_id == old.sample_id
    if "sample_id" not in changes:
        position: int | None = new.sample_id
        if same_row and explanation is not old.models[old.model]:
            before = old.explanation.split(old.use_test)
            position = _same_row(before, old.sample_id, split)
            if position is None:
                same_row = False
                notices.append(
                    f"{new.model} lacks row {old.own_row.index[0]}, so another is shown."
                )
        position = new.sample_id if position is None else position
        new = replace(new, sample_id=min(position, len(split) - 1))
    explanation.row(new.sample_id, new.use_test)

    if "edits" in changes:
        fresh = {
            k: v for k, v in new.edits.items() if k not in old.edits or explanation.can_edit(k)
        }
        new = replace(new, edits=FrozenEdits({**new.edits, **explanation.accept(fresh)}))
    elif not same_row and not new.everyone:
        new = replace(new, edits=FrozenEdits())
    elif new.active_edits and (new.model != old.model or not same_row):
        try:
            _ = new.local
        except ValueError as error:
            notices.append(f"The edits were reset. {error}")
            new = replace(new, edits=FrozenEdits())
    new = replace(new, notice=" ".join(notices))
    if "edits" in changes:
        _ = new.local  # a value that the model cannot take is refused here
    return new


def _check_simple(changes: dict[str, Any], old: Selection) -> None:
    for name, value in changes.items():
        if name not in [*TRAITS, "models", "notice"]:
            raise SettingError(unknown("setting", name, TRAITS))
        if name in _FLAGS and not isinstance(value, bool):
            raise SettingError(f"{name} must be True or False; got {value!r}.")
    if "model" in changes:
        choose("model", changes["model"], changes.get("models", old.models))
    if "model_view" in changes:
        choose("model_view", changes["model_view"], MODEL_VIEWS)
    top_k = changes.get("top_k", 1)
    if not isinstance(top_k, Integral) or not 1 <= int(top_k) <= MAX_TOP_K:
        raise SettingError(f"top_k must be a whole number from 1 to {MAX_TOP_K}; got {top_k!r}.")
    if not isinstance(changes.get("edits", {}), Mapping):
        raise SettingError(f"edits must be a dict of column to value; got {changes['edits']!r}.")


def _same_row(before: Split, position: int, after: Split) -> int | None:
    """Where a row is in another model's rows, which may have dropped others."""
    if not (isinstance(before, MemorySplit) and isinstance(after, MemorySplit)):
        same = position < len(after) and after.rows([position]).index.equals(
            before.rows([position]).index
        )
        return position if same else None
    matches = np.flatnonzero(after.table.index.isin([before.table.index[position]]))
    if len(matches) > 1 or not before.table.index.is_unique:  # the label alone does not say which
        origin = position if before.origin is None else before.origin[position]
        matches = matches[(matches if after.origin is None else after.origin[matches]) == origin]
    return int(matches[0]) if len(matches) else None
