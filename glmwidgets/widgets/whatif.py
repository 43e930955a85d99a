"""The what-if form: one control per column, and the changes that would reach a target."""

from typing import Any

import ipywidgets

from glmwidgets.charts.figures import States
from glmwidgets.charts.text import shorten
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, counted
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.reach import rounded_counterfactuals
from glmwidgets.manager import Selection
from glmwidgets.widgets.controls import (
    SEARCH_FROM,
    WHOSE,
    matching_features,
    search_box,
    shown_if,
    whose_switch,
)
from glmwidgets.widgets.fields import (
    cell_for_everyone,
    field,
    field_cell,
    read_number,
    read_value,
    write_number,
)
from glmwidgets.widgets.filmstrip import Filmstrip
from glmwidgets.widgets.modules import Form
from glmwidgets.widgets.screen import Panel

_FIELDS = 30
_LABEL_LETTERS = 36


class Aim:
    """A target for one row as it is now, and the changes that reach it, found when asked for."""

    def __init__(self, selection: Selection, target: float) -> None:
        self.selection, self.target = selection, target
        self._searched: set[Name] = set()
        self._found: dict[Name, Any] = {}

    def is_for(self, selection: Selection) -> bool:
        """Whether a selection has the same prediction to start from."""
        same = ("explanation", "sample_id", "use_test", "edits", "everyone")
        return all(getattr(self.selection, name) == getattr(selection, name) for name in same)

    def offers(self, features: list[Feature]) -> dict[Name, Any]:
        """The value that reaches the target, for each of these columns that has one."""
        names = [feature.name for feature in features if not feature.is_offset]
        if new := [name for name in names if name not in self._searched]:
            row = self.selection
            self._found |= rounded_counterfactuals(
                row.explanation, row.sample_id, self.target, row.use_test, row.active_edits, new
            )
            self._searched.update(new)
        return {name: self._found[name] for name in names if name in self._found}


class WhatIfPanel(Panel):
    """Edit the row's values, in the user's units, most important column first."""

    css_class = "gw-whatif"

    def build(self) -> list[Any]:
        self.search = self.on(search_box("Search the columns"))
        self.target = self.on(
            ipywidgets.Text(description="Reach", placeholder="target", continuous_update=False),
            self._take_aim,
        )
        self.target.tooltip = "What would it take? Type a prediction, and press Enter"
        self.reset = self.button("Reset", "Undo every edit", lambda: self.manager.update(edits={}))
        self.form = Form()
        self.form.on_msg(self._receive)
        self.film = Filmstrip(self, self.form, self._previews, self._move)
        self._order: tuple[Any, list[Name]] = (None, [])
        self._fields: tuple[list[Feature], list[dict[str, Any]]] = ([], [])
        self._aim: Aim | None = None
        self.whose = whose_switch(self)
        return [self.heading(self.whose, self.search, self.target, self.reset), self.form]

    # The columns

    def _features(self, selection: Selection) -> list[Feature]:
        """The columns on the form. While importance is being refined, they keep their order."""
        explanation, ranking = selection.explanation, selection.ranking
        query = self.search.value if len(explanation.features) > SEARCH_FROM else ""
        key = explanation, selection.use_test, query, ranking.rows == ranking.planned
        if key != self._order[0]:
            self._order = key, matching_features(selection, query, _FIELDS)
        names = self._order[1] + explanation.info.offset.columns
        if not query:
            names += list(selection.active_edits)
        return [explanation.feature(name) for name in dict.fromkeys(names)]

    def _laid_out(self, features: list[Feature]) -> list[dict[str, Any]]:
        if features != self._fields[0]:
            labels = shorten([str(feature.name) for feature in features], _LABEL_LETTERS)
            for at, feature in enumerate(features):
                if feature.is_offset:
                    labels[at] += f" ({feature.role})"
            self._fields = features, list(map(field, features, labels))
        return self._fields[1]

    def _feature(self, key: str) -> Feature:
        """The column of a control. The one being typed in may since have left the form."""
        explanation = self.manager.explanation
        for name in explanation.features + explanation.info.offset.columns:
            if repr(name) == key:
                return explanation.feature(name)
        raise SettingError(f"{self.manager.model} does not use column {key}.")

    # Edits

    def _edit(self, feature: Feature, value: Any) -> None:
        self.manager.edits = self.manager.selection.edited(feature.name, feature.accept(value))

    def _previews(self, key: str) -> tuple[int, list[Selection]]:
        feature = self._feature(key)
        selection = self.manager.selection
        return 0, selection.with_values(feature.name, selection.stops(feature.name))

    def _move(self, key: str, position: int) -> None:
        feature = self._feature(key)
        self._edit(feature, self.manager.selection.stops(feature.name)[position])

    def _type(self, feature: Feature, text: str) -> None:
        value = read_value(feature, text)  # whose refusals are worded for one value
        try:
            self._edit(feature, value)
        except ValueError as error:
            if value is None:
                raise SettingError(
                    f"This model needs a value for {feature.name!r}, so its box cannot be left empty."
                ) from error
            # The model's own message is about rows of data, which are not at fault.
            low, high = map(write_number, feature.range)
            raise SettingError(
                f"This model cannot take {text.strip()} for {feature.name!r}. Its training rows "
                f"run from {low} to {high}."
            ) from error

    def _accept_offer(self, feature: Feature) -> None:
        """Make the suggested change, unless an earlier click already has."""
        aim = self._aim_for(self.manager.selection)
        offers = {} if aim is None else aim.offers([feature])
        if feature.name in offers:
            self._edit(feature, offers[feature.name])

    def _undo(self, feature: Feature) -> None:
        edits = self.manager.edits
        self.manager.edits = {name: edits[name] for name in edits if name != feature.name}

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        match message:
            case {"type": "level", "key": key, "position": position}:
                self.act(lambda: self._move(key, position))
            case {"type": "typed", "key": key, "text": text}:
                self.act(lambda: self._type(self._feature(key), text))
            case {"type": "offer", "key": key}:
                self.act(lambda: self._accept_offer(self._feature(key)))
            case {"type": "reset", "key": key}:
                self.act(lambda: self._undo(self._feature(key)))

    # Reach

    def _take_aim(self, text: str) -> None:
        selection, self._aim = self.manager.selection, None
        is_percentage = bool(selection.explanation.classes) and text.strip().endswith("%")
        target = read_number(text.strip()[:-1] if is_percentage else text, "The target")
        if target is not None:
            aim = Aim(selection, target / 100 if is_percentage else target)
            aim.offers(self._features(selection))  # a target that cannot be is refused here
            self._aim = aim

    def _aim_for(self, selection: Selection) -> Aim | None:
        """A change of row or edits empties the box, so that an undo brings no old aim back."""
        if self.target.value and self._aim is not None and self._aim.is_for(selection):
            return self._aim
        return None

    def _subtitle(self, aim: Aim | None, offered: bool, listed: int, total: int) -> str:
        goal = self.target.value.strip()
        if aim is None and listed < total:
            return f"{listed} of {total:,} columns"
        if aim is None:
            return "Change a value; your data stays as it is"
        if offered:
            return f"Click any one change to reach {goal}"
        if aim.selection.local.prediction == aim.target:
            return f"The prediction is already {goal}"
        if listed < total:
            return f"No single change to the {counted(listed, 'column')} shown reaches {goal}"
        explanation = aim.selection.explanation
        if any(explanation.feature(name).is_text for name in explanation.features):
            return f"No single change reaches {goal}, but text is not searched"
        return f"No single change within the data's range reaches {goal}"

    def states(self, selection: Selection) -> States:
        features, aim = self._features(selection), self._aim_for(selection)
        offers = {} if aim is None else aim.offers(features)
        own = selection.own_row.values([feature.name for feature in features])
        cells = [
            field_cell(feature, value, selection.active_edits, offers)
            for feature, value in zip(features, own, strict=True)
        ]
        listed = sum(not feature.is_offset for feature in features)
        total = len(selection.explanation.features)
        subtitle = self._subtitle(aim, bool(offers), listed, total)
        if selection.everyone:
            cells = list(map(cell_for_everyone, features, cells))
            subtitle = subtitle if listed < total else "A change is made to every row"
        fields = self._laid_out(features)
        return {
            self.form: {"fields": fields, "cells": cells, "frames_key": self.film.state()},
            self.caption: {"title": "What if", "subtitle": subtitle},
            self.reset: {"disabled": not selection.edits},
            self.target: {"value": "" if aim is None else self.target.value},
            **shown_if(self.search, total > SEARCH_FROM),
            **shown_if(self.target, not selection.everyone),
            self.whose: {"value": WHOSE[selection.everyone]},
        }
