"""The four chart panels."""

from html import escape
from os import PathLike
from typing import Any

import ipywidgets
import pandas as pd

from glmwidgets.charts.averages.curve import curve_targets
from glmwidgets.charts.effect import clickable_values, effect_frame
from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import Bar, BarFrame, Frame, PlotFrame, TableFrame
from glmwidgets.charts.inside import follows_row, model_frame
from glmwidgets.charts.layout import Room
from glmwidgets.charts.model import coefficients_or_message, importance_frame
from glmwidgets.charts.row import coefficient_markers, contribution_frame
from glmwidgets.charts.sentence import Shape, effect_sentence
from glmwidgets.charts.still import Still
from glmwidgets.charts.svg import WIDTH
from glmwidgets.charts.views import EFFECTS, View
from glmwidgets.charts.words import WORDS_SENTENCE, words_frame
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.manager import Selection
from glmwidgets.widgets.canvas import Canvas
from glmwidgets.widgets.controls import WHOSE, shown_if, switch, whose_switch
from glmwidgets.widgets.screen import Panel, box

_FOOTER_HEIGHT, _SENTENCE_HEIGHT = 26, 60  # pixels
_MOST_BY_OPTIONS = 200
_VIEW_TIPS = {
    "coefficients": "What is inside the model",
    "ratios": "Odds or rate ratios, as a forest plot",
    "average_effects": "What each feature does to the prediction, on average over the rows",
}


class ChartPanel(Panel):
    """One frame. Clicking a bar picks its feature or lets it go; clicking a row opens it."""

    def build(self) -> list[Any]:
        self.canvas = Canvas(
            self.caption,
            current=lambda: self._frame(self.manager.selection),
            on_click=self._click,
            on_resize=lambda: self.screen.carry_on(self, lambda: None),
        )
        self.footer: list[Any] = []
        self._heading = self.heading(*self.options())
        self._last_frame: tuple[Any, Frame] = (object(), TableFrame("", ""))
        self._last_states: tuple[Frame | None, Room | None, States] = (None, None, {})
        return [self._heading]

    def hidden(self) -> list[Any]:
        return self.canvas.widgets

    def save(
        self, path: str | PathLike[str], width: int = WIDTH, height: int | None = None
    ) -> None:
        """Write the chart as it is now to an SVG file. Sizes are in pixels."""
        while self.progress(self.manager.selection) < 1:
            self.screen.carry_on(self, self.work)
            if self.caption.error:
                raise UnavailableError(self.caption.error)
        self.canvas.save(path, width, height)

    def options(self) -> list[Any]:
        """Controls for the heading."""
        return []

    def frame(self, selection: Selection) -> Frame:
        """What is drawn for a selection."""
        raise NotImplementedError

    def depends_on(self, selection: Selection) -> Any:
        """What the frame is a function of, so that it is not made again in vain."""
        return object()

    def room(self, selection: Selection) -> Room:
        """The size that the frame is laid out for."""
        return self.canvas.room

    def _click(self, at: int) -> None:
        def follow() -> None:
            frame, manager = self.frame(self.manager.selection), self.manager
            if isinstance(frame, PlotFrame):
                self.screen.open_row(frame.rows[at], manager.use_test)
            elif isinstance(frame, BarFrame) and (row := frame.bars[at].row) is not None:
                self.screen.open_row(row, False)
            elif isinstance(frame, BarFrame):
                self._pick(frame.bars[at])

        self.act(follow)

    def _pick(self, bar: Bar) -> None:
        manager = self.manager
        if bar.partner is None:
            manager.feature = None if bar.feature == manager.feature else bar.feature
        elif (bar.feature, bar.partner, False) == (manager.feature, manager.by, manager.everyone):
            manager.update(feature=None, by=None)
        else:
            manager.update(feature=bar.feature, by=bar.partner, everyone=False)

    def _frame(self, selection: Selection) -> Frame:
        if (key := self.depends_on(selection)) != self._last_frame[0]:
            self._last_frame = key, self.frame(selection)
        return self._last_frame[1]

    def states(self, selection: Selection) -> States:
        frame, room = self._frame(selection), self.room(selection)
        last_frame, last_room, states = self._last_states
        if frame is not last_frame or room != last_room:
            states, child = self.canvas.states(frame, room)
            states[self] = {"children": [self._heading, child, *self.footer]}
            self._last_states = frame, room, states
        return {widget: dict(traits) for widget, traits in states.items()}

    def stills(self, selection: Selection) -> list[Still]:
        frame = self._frame(selection)
        if self.progress(selection) < 1:
            return [TableFrame(frame.title, "", message="This was still being computed.")]
        return [frame]


class ImportancePanel(ChartPanel):
    """Which terms move the prediction most."""

    css_class = "gw-importance"

    def progress(self, selection: Selection) -> float:
        return selection.ranking.rows / selection.ranking.planned

    def work(self) -> None:
        self.manager.explanation.refine(self.manager.use_test)

    def frame(self, selection: Selection) -> Frame:
        return importance_frame(selection)

    def depends_on(self, selection: Selection) -> Any:
        s = selection
        return s.explanation, s.use_test, s.feature, s.top_k, s.ranking.rows


class SwitchedPanel(ChartPanel):
    """A chart of its own, or one of the `EFFECTS` that the manager's traits put in its place."""

    def chosen_view(self, selection: Selection) -> View | None:
        """The view that is in its place, if one is."""
        raise NotImplementedError

    def own_frame(self, selection: Selection) -> Frame:
        """The panel's own chart."""
        raise NotImplementedError

    def own_table(self, selection: Selection) -> pd.DataFrame:
        """The numbers of that chart."""
        raise NotImplementedError

    def own_inputs(self, selection: Selection) -> Any:
        """What that chart is a function of."""
        return object()

    def table(self) -> pd.DataFrame:
        """The numbers behind the chart as it is now."""
        selection = self.manager.selection
        view = self.chosen_view(selection)
        return self.own_table(selection) if view is None else view.table(selection).copy()

    def frame(self, selection: Selection) -> Frame:
        if (view := self.chosen_view(selection)) is None:
            return self.own_frame(selection)
        try:
            return view.frame(selection)
        except (UnavailableError, SettingError) as error:  # such as too many groups or cells
            return TableFrame(view.title, "", message=str(error))

    def depends_on(self, selection: Selection) -> Any:
        view = self.chosen_view(selection)
        return view, self.own_inputs(selection) if view is None else view.depends_on(selection)

    _said: tuple[Frame | None, str] = (None, "")

    def view_sentence(self, selection: Selection) -> str:
        """What the view says, if one is drawn."""
        view, frame = self.chosen_view(selection), self._frame(selection)
        if view is None or isinstance(frame, TableFrame):
            return ""
        if frame is not self._said[0]:
            self._said = frame, view.sentence(selection)
        return self._said[1]

    def add_footer(self, *controls: Any) -> None:
        """Put controls under the chart, in room that is taken from it."""
        self.canvas.height -= _FOOTER_HEIGHT
        self.footer.insert(0, box("gw-footer", *controls))

    def hidden(self) -> list[Any]:
        return [*super().hidden(), *self.footer]


class CoefficientPanel(SwitchedPanel):
    """The largest coefficients or the picked feature's levels; for trees, a look inside."""

    css_class = "gw-coefficients"

    def build(self) -> list[Any]:
        children = super().build()
        self.views = self.on(switch(["Coefficients"], "").add_class("gw-quiet"), self._choose)
        self.sentence = ipywidgets.HTML().add_class("gw-sentence").add_class("gw-brief")
        self.order = self.on(
            ipywidgets.Checkbox(description="In order", indent=False),
            lambda value: self.manager.update(model_order=value),
        )
        self.order.tooltip = "List them in the model's own order, and not by size"
        self.footer = [self.sentence]
        self.add_footer(self.views, self.order)
        return children

    def _choose(self, name: str) -> None:
        self.manager.model_view = next(k for k, v in self._choices().items() if v == name)

    def _choices(self, selection: Selection | None = None) -> dict[str, str]:
        """The buttons that a model has, by their value of ``model_view``."""
        selection = selection or self.manager.selection
        own = "Coefficients" if selection.explanation.info.is_linear else "Trees"
        offered = (key for key in ("ratios", "average_effects") if EFFECTS[key].applies(selection))
        return {"coefficients": own} | {key: EFFECTS[key].title for key in offered}

    def chosen_view(self, selection: Selection) -> View | None:
        if selection.model_view == "average_effects" and EFFECTS["pairwise"].applies(selection):
            return EFFECTS["pairwise"]
        view = EFFECTS.get(selection.model_view)
        return view if view is not None and view.applies(selection) else None

    def own_frame(self, selection: Selection) -> Frame:
        return model_frame(selection)

    def own_table(self, selection: Selection) -> pd.DataFrame:
        return selection.explanation.coefficients(selection.original_scale)

    def own_inputs(self, selection: Selection) -> Any:
        s = selection
        row = (s.sample_id, s.use_test, s.edits) if follows_row(s) else None
        return s.explanation, s.feature, s.top_k, s.original_scale, row

    def states(self, selection: Selection) -> States:
        choices, sentence = self._choices(selection), self.view_sentence(selection)
        buttons = {
            "options": list(choices.values()),
            "value": choices.get(selection.model_view, choices["coefficients"]),
            "tooltips": [_VIEW_TIPS[key] for key in choices],
        }
        return super().states(selection) | {
            self.views: buttons,
            self.order: {"value": selection.model_order},
            **shown_if(self.order, self.chosen_view(selection)),
            self.sentence: {"value": escape(sentence)},
            **shown_if(self.sentence, sentence),
        }

    def stills(self, selection: Selection) -> list[Still]:
        return [*super().stills(selection), *filter(None, [self.view_sentence(selection)])]


class NumericCoefficientPanel(CoefficientPanel):
    """As in PiML, levels appear only once their feature is picked."""

    def own_frame(self, selection: Selection) -> Frame:
        return coefficients_or_message(selection, numeric_only=True)


class ContributionPanel(SwitchedPanel):
    """Why the model made this row's prediction; or what the edits do to everyone's."""

    css_class = "gw-contributions"

    def options(self) -> list[Any]:
        self.view = self.on(switch(["Bars", "Waterfall"], "How to draw the contributions"))
        self.markers = self.on(ipywidgets.Checkbox(description="Coefficients", indent=False))
        self._marks: tuple[Any, dict[Any, float]] = (None, {})
        self.factors = self.on(
            ipywidgets.Checkbox(description="Factors", indent=False),
            lambda value: self.manager.update(factors=value),
        )
        self.sentence = ipywidgets.HTML().add_class("gw-sentence")
        self.footer = [self.sentence]
        return [self.factors, self.markers, self.view]

    def chosen_view(self, selection: Selection) -> View | None:
        if selection.everyone:
            return EFFECTS["contrast"]
        as_factors = selection.factors and self.view.value == "Bars"
        return EFFECTS["factors"] if as_factors and EFFECTS["factors"].applies(selection) else None

    def own_table(self, selection: Selection) -> pd.DataFrame:
        return selection.local.table

    def _why_no_markers(self, selection: Selection) -> str:
        if not selection.explanation.info.is_linear:
            return "Only linear models have coefficients"
        if self.chosen_view(selection) is EFFECTS["factors"]:
            return "Coefficients are not drawn among factors"
        return "Coefficients are drawn in the Bars view" if self.view.value == "Waterfall" else ""

    def own_frame(self, selection: Selection) -> Frame:
        wanted = self.markers.value and not self._why_no_markers(selection)
        if wanted and self._marks[0] is not selection.explanation:
            self._marks = selection.explanation, coefficient_markers(selection.explanation)
        return contribution_frame(
            selection, self.view.value == "Waterfall", self._marks[1] if wanted else None
        )

    def states(self, selection: Selection) -> States:
        why = self._why_no_markers(selection)
        option = {
            "disabled": bool(why),
            "tooltip": why or "Mark each coefficient beside its effect",
        }
        is_waterfall, for_one = self.view.value == "Waterfall", not selection.everyone
        factors = {
            "value": selection.factors,
            "disabled": is_waterfall,
            "tooltip": "The waterfall always gives factors"
            if is_waterfall
            else "Read each contribution as a factor that multiplies the baseline",
        }
        return super().states(selection) | {
            self.markers: option,
            self.factors: factors,
            self.sentence: {"value": escape(self._sentence(selection))},
            **shown_if(self.factors, for_one and EFFECTS["factors"].applies(selection)),
            **shown_if(self.markers, for_one),
            **shown_if(self.view, for_one),
            **shown_if(self.sentence, selection.everyone),
        }

    def _sentence(self, selection: Selection) -> str:
        return self.view_sentence(selection) if selection.everyone else ""

    def room(self, selection: Selection) -> Room:
        room = super().room(selection)
        return room._replace(height=room.height - _SENTENCE_HEIGHT * selection.everyone)

    def stills(self, selection: Selection) -> list[Still]:
        return [*super().stills(selection), *filter(None, [self._sentence(selection)])]


class EffectPanel(SwitchedPanel):
    """The prediction as one feature changes. Clicking sets that feature's what-if value."""

    css_class = "gw-effect"

    def options(self) -> list[Any]:
        self.scale = self.on(switch(["Response", "Link"], "The scale of the vertical axis"))
        self.sentence = ipywidgets.HTML().add_class("gw-sentence")
        self.footer = [self.sentence]
        self._shape: tuple[Any, Shape] = (None, Shape([], []))
        self.whose = whose_switch(self)
        # A Dropdown reads None as "nothing chosen", so each choice is wrapped in a tuple.
        self.by = self.on(
            ipywidgets.Dropdown(description="By"), lambda value: self.manager.update(by=value[0])
        )
        self.by.tooltip = "A second column: split the curve by it or, for one row, map the pair"
        self.add_footer(self.whose, self.by)
        return [self.scale]

    def chosen_view(self, selection: Selection) -> View | None:
        view = EFFECTS["average_predictions" if selection.everyone else "interaction"]
        return view if view.applies(selection) else None

    def own_table(self, selection: Selection) -> pd.DataFrame:
        s = selection
        return s.explanation.effect(s.shown_feature, s.sample_id, s.use_test, s.active_edits)

    def _click(self, at: int) -> None:
        def edit() -> None:
            selection = self.manager.selection
            value = (curve_targets if selection.everyone else clickable_values)(selection)[at]
            self.manager.edits = selection.edited(selection.shown_feature, value)

        if not _shows_words(self.manager.selection):
            self.act(edit)

    def own_frame(self, selection: Selection) -> Frame:
        if selection.shown_feature is None:
            return TableFrame("Effect", "The model has no features.")
        if _shows_words(selection):
            return words_frame(selection)
        return effect_frame(selection, self.scale.value == "Link" and _has_link(selection))

    def _sentence(self, selection: Selection) -> str:
        if (name := selection.shown_feature) is None:
            return ""
        if self.chosen_view(selection) is not None:
            return self.view_sentence(selection)
        if _shows_words(selection):
            return WORDS_SENTENCE
        if self._shape[0] != (selection.explanation, name):
            self._shape = (selection.explanation, name), Shape.of(selection.explanation, name)
        return effect_sentence(selection, self._shape[1])

    def states(self, selection: Selection) -> States:
        tips = ["The prediction", "The scale on which effects add up"]
        if not _has_link(selection):
            tips = ["The link is the identity, so both scales are the same"] * 2
        return super().states(selection) | {
            self.sentence: {"value": escape(self._sentence(selection))},
            self.scale: {"disabled": not _has_link(selection), "tooltips": tips},
            **shown_if(
                self.scale, self.chosen_view(selection) is None and not _shows_words(selection)
            ),
            self.whose: {"value": WHOSE[selection.everyone]},
            self.by: {"options": _by_options(selection), "value": (selection.shown_by,)},
            **shown_if(self.by, self.chosen_view(selection)),
        }

    def stills(self, selection: Selection) -> list[Still]:
        return [*super().stills(selection), self._sentence(selection)]


def _shows_words(selection: Selection) -> bool:
    name = selection.shown_feature
    return name is not None and selection.explanation.feature(name).is_text


def _has_link(selection: Selection) -> bool:
    return selection.explanation.output.link_name != selection.explanation.output.response_name


def _by_options(selection: Selection) -> list[tuple[str, tuple[Name | None]]]:
    """The other features, in the data's order."""
    names = []
    if selection.everyone or selection.shown_by is not None:
        names = [*selection.explanation.features[:_MOST_BY_OPTIONS], selection.by]
    others = [name for name in dict.fromkeys(names) if name not in (None, selection.shown_feature)]
    return [("None", (None,)), *((str(name), (name,)) for name in others)]
