"""The what-if form: one control per column, and the changes that would reach a target."""

from bisect import bisect_left
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.text import cell, level, shorten
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.explanation.features import Feature
from glmwidgets.fitting.bases import MISSING
from glmwidgets.manager import Selection
from glmwidgets.widgets.controls import SEARCH_FROM, matching_features, search_box, shown_if
from glmwidgets.widgets.filmstrip import Filmstrip
from glmwidgets.widgets.modules import Form
from glmwidgets.widgets.screen import Panel

_FIELDS = 30


class WhatIfPanel(Panel):
    """Edit the row's values, in the user's units, most important column first."""

    css_class = "gw-whatif"

    def build(self) -> list[Any]:
        self.search = self.on(search_box("Search the columns"))
        self.target = self.on(
            ipywidgets.Text(description="Reach", placeholder="target", continuous_update=False),
            self._aim,
        )
        self.target.tooltip = "What would it take? Type a prediction, and press Enter"
        self.reset = self.button("Reset", "Undo every edit", lambda: self.manager.update(edits={}))
        self.form = Form()
        self.form.on_msg(self._receive)
        self.film = Filmstrip(self, self.form, self._previews, self._move)
        self._layout: tuple[Any, list[Feature], list[Any]] = (None, [], [])
        self._offers: tuple[Selection | None, dict[Name, Any]] = (None, {})
        return [self.heading(self.search, self.target, self.reset), self.form]

    def _features(self, selection: Selection) -> list[Feature]:
        """The columns on the form. It is laid out again only when they could have changed."""
        explanation = selection.explanation
        query = self.search.value * (len(explanation.features) > SEARCH_FROM)
        listed = {feature.name for feature in self._layout[1]}
        done = selection.ranking.rows == selection.ranking.planned
        key = explanation, selection.use_test, query, done
        if key != self._layout[0] or (not query and not listed >= selection.active_edits.keys()):
            names = (
                matching_features(selection, query, _FIELDS) + explanation.adapter.offset.columns
            )
            names += [name for name in selection.active_edits if name not in names and not query]
            features = [explanation.feature(name) for name in dict.fromkeys(names)]
            labels = shorten([str(feature.name) for feature in features], 20)
            self._layout = key, features, list(map(_field, features, labels))
        return self._layout[1]

    def _feature(self, key: str) -> Feature:
        for feature in self._features(self.manager.selection):
            if repr(feature.name) == key:
                return feature
        raise SettingError(f"Column {key} is no longer on the form.")

    def _edit(self, feature: Feature, value: Any) -> None:
        self.manager.edits = self.manager.selection.edited(feature.name, feature.accept(value))

    def _previews(self, key: str) -> tuple[int, list[Selection]]:
        feature = self._feature(key)
        return 0, self.manager.selection.with_values(feature.name, feature.grid)

    def _move(self, key: str, position: int) -> None:
        self._edit(self._feature(key), self._feature(key).grid[position])

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        def obey() -> None:
            feature = self._feature(message["key"])
            if message["type"] == "level":
                self._move(message["key"], message["position"])
            elif message["type"] == "typed":
                self._edit(feature, _parse(message["text"], repr(feature.name)))
            elif message["type"] == "offer":
                self._edit(feature, self._offered(self.manager.selection)[feature.name])
            else:
                self.manager.edits = {
                    k: v for k, v in self.manager.edits.items() if k != feature.name
                }

        if message["type"] in ("level", "typed", "offer", "reset"):
            self.act(obey)

    def _aim(self, text: str) -> None:
        selection, target = self.manager.selection, _parse(text, "The target")
        self._offers = (None, {})
        if target is not None:
            names = [feature.name for feature in self._features(selection) if not feature.is_offset]
            table = selection.explanation.counterfactual(
                selection.sample_id, target, selection.use_test, selection.active_edits, names
            ).dropna(subset="prediction")
            self._offers = selection, dict(zip(table["feature"], table["value"], strict=True))

    def _offered(self, selection: Selection) -> dict[Name, Any]:
        return self._offers[1] if self._is_aiming(selection) else {}

    def _is_aiming(self, selection: Selection) -> bool:
        aimed = self._offers[0]
        same = ("explanation", "sample_id", "use_test", "edits")
        return aimed is not None and all(getattr(aimed, k) == getattr(selection, k) for k in same)

    def states(self, selection: Selection) -> States:
        explanation, features = selection.explanation, self._features(selection)
        edits, offers = selection.active_edits, self._offered(selection)
        own = selection.own_row.values([feature.name for feature in features])
        cells = [
            _cell(feature, edits.get(feature.name, value), value, feature.name in edits, offers)
            for feature, value in zip(features, own, strict=True)
        ]
        subtitle, total = "Change a value; your data stays as it is", len(explanation.features)
        if self._is_aiming(selection):
            goal = self.target.value.strip()
            subtitle = (
                f"Click any one change to reach {goal}"
                if offers
                else f"No single change within the data's range reaches {goal}"
            )
        elif total > len(features):
            subtitle = f"{len(features)} of {total:,} columns"
        return {
            self.form: {"fields": self._layout[2], "cells": cells, "reel": self.film.state()},
            self.caption: {"title": "What if", "subtitle": subtitle},
            self.reset: {"disabled": not selection.edits},
            self.target: {"value": self.target.value * self._is_aiming(selection)},
            **shown_if(self.search, total > SEARCH_FROM),
        }


def _parse(text: str, what: str) -> float | None:
    """A typed number, or None for nothing."""
    text = text.strip().replace("−", "-")
    if text.casefold() in ("", MISSING):
        return None
    try:
        return float(text)
    except ValueError:
        raise SettingError(
            f"{what} must be a number such as 1200.5, with no commas or units; got {text!r}."
        ) from None


def _field(feature: Feature, label: str) -> dict[str, Any]:
    """What a control looks like; see ``js/src/form.js``."""
    field = {
        "key": repr(feature.name),
        "name": str(feature.name),
        "label": label,
        "stops": len(feature.grid),
    }
    if feature.levels is not None:
        return field | {"levels": list(map(level, feature.levels))}
    heights = feature.distribution[1]
    return field | {"histogram": np.round(heights / (heights.max() or 1), 2).tolist()}


def _cell(
    feature: Feature, value: Any, own: Any, edited: bool, offers: dict[Name, Any]
) -> dict[str, Any]:
    """What a control shows for this row."""
    grid, warning = feature.grid, ""
    if feature.levels is not None:
        position, text = grid.index(value) if value in grid else -1, level(value)
        warning = "Not seen in training" * (position < 0)
    elif value is None:
        position, text = len(grid) // 2, MISSING
    else:
        above = min(bisect_left(grid, value), len(grid) - 1)
        position = above - (above > 0 and value - grid[above - 1] < grid[above] - value)
        text = str(value) if isinstance(value, int) else f"{value:.6g}"
        if not grid[0] <= value <= grid[-1]:
            warning = f"Outside the training range, {cell(grid[0])} to {cell(grid[-1])}"
    return {
        "position": int(position),
        "text": text,
        "was": cell(own, 6) if edited else None,
        "warning": warning,
        "offer": cell(offers[feature.name]) if feature.name in offers else None,
    }
