"""The controls of the manager's traits: the toolbar, and the bar that finds a row."""

import math
from collections.abc import Iterable
from html import escape
from itertools import islice, product
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.averages.words import average_text
from glmwidgets.charts.figures import States
from glmwidgets.charts.limits import all_separated, limit_text
from glmwidgets.charts.row import row_prediction
from glmwidgets.charts.sentence import model_sentence, prediction_asides, row_sentence
from glmwidgets.charts.still import Still
from glmwidgets.charts.text import cell, probability, shorten
from glmwidgets.data.notes import is_fact
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, counted, listing, needs_memory
from glmwidgets.explanation import rows
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.manager import Selection
from glmwidgets.widgets.filmstrip import Filmstrip
from glmwidgets.widgets.foresight import Foresight, foreseen
from glmwidgets.widgets.modules import RowSlider
from glmwidgets.widgets.screen import Panel, box

SEARCH_FROM = 20  # features; with more, lists get a search box
WHOSE = ["This row", "Everyone"]
_LISTED = 200
_ROW_STOPS = 101
_NAME_LETTERS = 60
_LISTED_CLASSES = 5
_NEARBY = 12
_SHOWN_NOTES = 2
_VANISHING = 1e-9  # under separation, a probability this near 0 or 1 is on its way there


def switch(options: list[str], tip: str) -> Any:
    """A row of buttons of which one is on."""
    return ipywidgets.ToggleButtons(options=options, tooltips=[tip] * len(options)).add_class(
        "gw-switch"
    )


def whose_switch(panel: Panel) -> Any:
    """The switch of the manager's ``everyone``."""
    control = switch(WHOSE, "").add_class("gw-quiet").add_class("gw-whose")
    control.tooltips = ["The row that is on screen", "All the rows, on average"]
    return panel.on(control, lambda name: panel.manager.update(everyone=name == WHOSE[True]))


def search_box(label: str) -> Any:
    """A box for part of a column's name."""
    return ipywidgets.Text(description=label, placeholder="Search").add_class("gw-search")


def shown_if(widget: Any, condition: object) -> States:
    """The state that shows or hides a widget."""
    return {widget.layout: {"display": None if condition else "none"}}


def matching_features(selection: Selection, query: str, most: int) -> list[Name]:
    """The features whose names contain ``query``, most important first."""
    return _matching((name for term in selection.ranking.terms for name in term), query, most)


def _matching(names: Iterable[Name], query: str, most: int) -> list[Name]:
    found: dict[Name, None] = {}
    for name in names:
        if query.strip().casefold() in str(name).casefold():
            found[name] = None
        if len(found) == most:
            break
    return list(found)


def _listed_features(selection: Selection, query: str) -> list[Name]:
    """The Feature list, which is in the data's order for as long as the ranking keeps changing."""
    if selection.ranking.rows < selection.ranking.planned:
        names = _matching(selection.explanation.features, query, _LISTED)
    else:
        names = matching_features(selection, query, _LISTED)
    if selection.feature is not None and selection.feature not in names:
        names.append(selection.feature)
    return names


class Toolbar(Panel):
    """Model, class, feature and the three flags."""

    css_class = "gw-toolbar"

    def build(self) -> list[Any]:
        def sets(trait: str, control: Any) -> Any:
            return self.on(control, lambda value: self.manager.update(**{trait: value}))

        self.model = sets("model", ipywidgets.Dropdown(description="Model"))
        self.target_class = sets("target_class", ipywidgets.Dropdown(description="Class"))
        # A Dropdown reads None as "nothing chosen", so each choice is wrapped in a tuple.
        self.feature = self.on(
            ipywidgets.Dropdown(description="Feature"), lambda v: self.manager.update(feature=v[0])
        )
        self.feature.add_class("gw-feature")
        self.search = self.on(search_box("Search the features"), self._pick_only_match)
        self.split = self.on(
            switch(["Train", "Test"], ""), lambda name: self.manager.update(use_test=name == "Test")
        )
        self.centered = sets("centered", ipywidgets.Checkbox(description="Centred", indent=False))
        self.original_scale = sets(
            "original_scale", ipywidgets.Checkbox(description="Original scale", indent=False)
        )
        self.original_scale.tooltip = "Show values and coefficients in the data's own units"
        foreseen(self.centered, "centered")
        foreseen(self.original_scale, "original_scale")
        self.foresight = Foresight(self.screen)
        controls = [self.model, self.target_class, self.feature, self.search, self.split]
        flags = [self.centered, self.original_scale]
        return [box("gw-controls", *controls, *flags), self.caption, self.foresight]

    def _pick_only_match(self, query: str) -> None:
        found = matching_features(self.manager.selection, query, _LISTED) if query else []
        exact = [name for name in found if str(name) == query.strip()]
        if exact or len(found) == 1:
            self.manager.feature = (exact or found)[0]

    def states(self, selection: Selection) -> States:
        explanation, picked = selection.explanation, selection.feature
        searchable = len(explanation.features) > SEARCH_FROM
        names = _listed_features(selection, self.search.value if searchable else "")
        classes, linear = explanation.output.classes, explanation.info.is_linear
        no_test = explanation.test is None
        split_tips = (
            ["No test rows were given"] * 2 if no_test else ["The training rows", "The test rows"]
        )
        centring = "Measure each effect from the average row, not from zero"
        return {
            self.model: {"options": list(selection.models), "value": selection.model},
            self.target_class: {
                "options": [(str(c), c) for c in classes],
                "value": selection.target_class,
            },
            **shown_if(
                self.target_class, explanation.output.is_multiclass or explanation.output.is_flipped
            ),
            self.feature: {
                "options": [("All", (None,)), *((str(n), (n,)) for n in names)],
                "value": (picked,),
            },
            **shown_if(self.search, searchable),
            self.split: {
                "options": [explanation.split_name(), "Test"],
                "value": explanation.split_name(selection.use_test),
                "disabled": no_test,
                "tooltips": split_tips,
            },
            self.centered: {
                "value": selection.centered or not linear,
                "disabled": not linear,
                "tooltip": centring if linear else "A tree's contributions are always centred",
            },
            self.original_scale: {"value": selection.original_scale},
            self.foresight: {"frames_key": self.foresight.state()},
        }

    def stills(self, selection: Selection) -> list[Still]:
        return [f"Model: {selection.model}"]


class NotesPanel(Panel):
    """What kind of model this is, and what a reader must know about it."""

    css_class = "gw-notes"

    def build(self) -> list[Any]:
        self.about = ipywidgets.HTML().add_class("gw-about")
        return [self.about, self.caption]

    def states(self, selection: Selection) -> States:
        return {self.about: {"value": _about(selection)}}

    def stills(self, selection: Selection) -> list[Still]:
        return [model_sentence(selection.explanation), *selection.explanation.notes]


def _about(selection: Selection) -> str:
    explanation = selection.explanation
    notes = [
        f"<li class='gw-fact'>{escape(note)}</li>" if is_fact(note) else f"<li>{escape(note)}</li>"
        for note in islice(filter(None, [selection.notice, *explanation.notes]), 200)
    ]
    html = (
        f"<div>{escape(model_sentence(explanation))}</div><ul>{''.join(notes[:_SHOWN_NOTES])}</ul>"
    )
    if more := notes[_SHOWN_NOTES:]:
        html += f"<details><summary>{counted(len(more), 'more note')}</summary><ul>{''.join(more)}</ul></details>"
    return html


class RowPanel(Panel):
    """Ways to find a row, and its prediction."""

    css_class = "gw-row"

    def build(self) -> list[Any]:
        self.sample_id = self.on(ipywidgets.IntText(description="Row"), self._go_to)
        foreseen(self.sample_id, "sample_id")
        self.sample_id.tooltip = "The row's position, from 0"
        self.label = self.on(
            ipywidgets.Text(description="Index", continuous_update=False), self._find
        )
        self.label.add_class("gw-index")
        self.label.tooltip = "The row's index label; type one to go there"
        self.jump = self.on(ipywidgets.Dropdown(description="Jump to"), self._jump)
        self.jump.add_class("gw-jump")
        self.slider = RowSlider().add_class("gw-row-slider")
        self.slider.on_msg(self._receive)
        self.film = Filmstrip(self, self.slider, self._previews, self._move)
        self.readout = ipywidgets.HTML().add_class("gw-readout")
        finders = [self.sample_id, self.slider, self.label, self.jump]
        return [box("gw-controls", *finders, self.readout), self.caption]

    def _previews(self, control: str) -> tuple[int, list[Selection]]:
        """The slider's positions are its stops; the step buttons' are the rows nearby."""
        selection = self.manager.selection
        if control == "row":
            if not selection.explanation.split(selection.use_test).in_memory:
                raise needs_memory("Fetching a hundred rows at once")
            return 0, selection.with_rows(_stops(selection))
        first = max(0, selection.sample_id - _NEARBY)
        last = min(selection.n_rows, selection.sample_id + _NEARBY + 1)
        return first, selection.with_rows(range(first, last))

    def _move(self, control: str, at: int) -> None:
        self.manager.sample_id = _stops(self.manager.selection)[at] if control == "row" else at

    def _go_to(self, at: int) -> None:
        if not 0 <= at < self.manager.selection.n_rows:
            self._refuse(str(at))
        self.manager.sample_id = at

    def _refuse(self, text: str) -> None:
        """Say that what was typed into Row is no row. An emptied box needs no message."""
        if text:
            last = self.manager.selection.n_rows - 1
            raise SettingError(f"There is no row {text}. Rows run from 0 to {last}.")

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        if message["type"] == "no row":
            self.act(lambda: self._refuse(message["text"]))

    def _find(self, text: str) -> None:
        if not text.strip():
            return
        explanation, use_test = self.manager.explanation, self.manager.use_test
        splits = [use_test] if explanation.test is None else [use_test, not use_test]
        for column, test in product([None, *explanation.set_aside], splits):
            split = explanation.split(test)
            if column is not None and column not in split.names:
                continue
            matches = rows.labelled(split, text, column)
            if matches.total:
                notice = _shared_label(matches, text.strip(), column)
                if column is not None:
                    found = explanation.row(matches.positions[0], test).value(column)
                    notice = f"Found {shorten([str(found)], _NAME_LETTERS)[0]!r}. {notice}".strip()
                self.manager.update(sample_id=matches.positions[0], use_test=test, notice=notice)
                return
        example = rows.label_text(explanation.row(0, use_test).index[0])
        names = f", or that in {listing(explanation.set_aside)}" if explanation.set_aside else ""
        raise SettingError(
            f"No row has the index label {text!r}{names}. Labels look like {example}."
        )

    def _jump(self, kind: str) -> None:
        self.manager.sample_id = rows.notable(self.manager.explanation, kind, self.manager.use_test)

    def states(self, selection: Selection) -> States:
        at, count = selection.sample_id, selection.n_rows
        split = selection.explanation.split(selection.use_test)
        kinds = [kind for kind in rows.NOTABLE if split.has_target or "error" not in kind]
        slider = {"row": at, "rows": count, "stops": min(count, _ROW_STOPS)}
        return {
            self.readout: {"value": _readout(selection)},
            self.sample_id: {"value": at},
            self.label: {"value": rows.label_text(selection.local.label)},
            self.slider: {**slider, "frames_key": self.film.state()},
            self.jump: {"options": ["…", *kinds], "value": "…"},
        }

    def stills(self, selection: Selection) -> list[Still]:
        return [row_sentence(selection)]


def _shared_label(matches: rows.Matches, label: str, column: Name | None) -> str:
    """What to say if a label is not one row's alone."""
    if matches.total == 1:
        return ""
    others = ", ".join(map(str, matches.positions[1:]))
    if matches.total > len(matches.positions):
        others += ", …"
    what = f"the index label {label!r}" if column is None else f"{label!r} in {column!r}"
    return (
        f"{matches.total:,} rows have {what}. This is the first; "
        f"type another's position into Row: {others}"
    )


def _stops(selection: Selection) -> list[int]:
    """The rows that the slider visits: all of them, or as many as a hand can tell apart."""
    count = selection.n_rows
    return np.linspace(0, count - 1, min(count, _ROW_STOPS)).round().astype(int).tolist()


def _class_share(selection: Selection, share: float) -> str:
    vanishes = selection.explanation.output.separation is not None and share < _VANISHING
    if vanishes or (selection.local.note == NO_ESTIMATE and share > 1 - _VANISHING):
        return limit_text(share)
    return probability(share)


def _average_readout(selection: Selection) -> str:
    explanation, change = selection.explanation, selection.change
    before, after = (average_text(explanation, value) for value in (change.before, change.after))
    if change.edits and math.isnan(change.contrast["estimate"].iloc[0]):
        after = "–"
    was = f"<small>was {before}</small>" if change.edits else ""
    return f"<span>Average of everyone <b>{after}</b></span>{was}"


def _readout(selection: Selection) -> str:
    if selection.everyone and not all_separated(selection.explanation):
        return _average_readout(selection)
    explanation, local, asides = (
        selection.explanation,
        selection.local,
        prediction_asides(selection),
    )
    what = f"P({explanation.target_class})" if explanation.classes else "Predicted"
    html = f"<span>{escape(what)} <b>{row_prediction(explanation, local)}</b></span>"
    html += f"<small>{'<br>'.join(asides)}</small>" if asides else ""
    if shares := local.probabilities:
        likeliest = sorted(shares, key=shares.__getitem__, reverse=True)[:_LISTED_CLASSES]
        listed = " · ".join(
            f"{label}: {_class_share(selection, shares[label])}"
            for label in shares
            if label in likeliest
        )
        if len(shares) > len(likeliest):
            listed = f"{len(likeliest)} likeliest of {len(shares)} classes · {listed}"
        html += f"<small class='gw-classes'>{escape(listed)}</small>"
    if local.actual is not None:
        html += f"<span>Actual <b>{escape(cell(local.actual))}</b></span>"
    return html
