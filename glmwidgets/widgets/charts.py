"""The four chart panels."""

from html import escape
from os import PathLike
from typing import Any

import ipywidgets

from glmwidgets.charts.effect import clickable_values, effect_frame
from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import BarFrame, Frame, PlotFrame, TableFrame
from glmwidgets.charts.inside import follows_row, model_frame
from glmwidgets.charts.layout import Room
from glmwidgets.charts.model import coefficients_or_message, importance_frame
from glmwidgets.charts.row import coefficient_markers, contribution_frame
from glmwidgets.charts.sentence import Shape, effect_sentence
from glmwidgets.charts.still import Still
from glmwidgets.charts.svg import WIDTH
from glmwidgets.charts.words import WORDS_SENTENCE, words_frame
from glmwidgets.errors import UnavailableError
from glmwidgets.manager import Selection
from glmwidgets.widgets.canvas import Canvas
from glmwidgets.widgets.controls import shown_if, switch
from glmwidgets.widgets.screen import Panel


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

    def _click(self, at: int) -> None:
        def follow() -> None:
            frame, manager = self.frame(self.manager.selection), self.manager
            if isinstance(frame, PlotFrame):
                self.screen.open_row(frame.rows[at], manager.use_test)
            elif isinstance(frame, BarFrame) and (row := frame.bars[at].row) is not None:
                self.screen.open_row(row, False)
            elif isinstance(frame, BarFrame):
                feature = frame.bars[at].feature
                manager.feature = None if feature == manager.feature else feature

        self.act(follow)

    def _frame(self, selection: Selection) -> Frame:
        if (key := self.depends_on(selection)) != self._last_frame[0]:
            self._last_frame = key, self.frame(selection)
        return self._last_frame[1]

    def states(self, selection: Selection) -> States:
        frame, room = self._frame(selection), self.canvas.room
        last_frame, last_room, states = self._last_states
        if frame is not last_frame or room != last_room:
            states, child = self.canvas.states(frame)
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


class CoefficientPanel(ChartPanel):
    """The largest coefficients or the picked feature's levels; for trees, a look inside."""

    css_class = "gw-coefficients"

    def frame(self, selection: Selection) -> Frame:
        return model_frame(selection)

    def depends_on(self, selection: Selection) -> Any:
        s = selection
        row = (s.sample_id, s.use_test, s.edits) if follows_row(s) else None
        return s.explanation, s.feature, s.top_k, s.original_scale, row


class NumericCoefficientPanel(CoefficientPanel):
    """As in PiML, levels appear only once their feature is picked."""

    def frame(self, selection: Selection) -> Frame:
        return coefficients_or_message(selection, numeric_only=True)


class ContributionPanel(ChartPanel):
    """Why the model made this row's prediction."""

    css_class = "gw-contributions"

    def options(self) -> list[Any]:
        self.view = self.on(switch(["Bars", "Waterfall"], "How to draw the contributions"))
        self.markers = self.on(ipywidgets.Checkbox(description="Coefficients", indent=False))
        self._marks: tuple[Any, dict[Any, float]] = (None, {})
        return [self.markers, self.view]

    def _why_no_markers(self, selection: Selection) -> str:
        if not selection.explanation.info.is_linear:
            return "Only linear models have coefficients"
        return "Coefficients are drawn in the Bars view" if self.view.value == "Waterfall" else ""

    def frame(self, selection: Selection) -> Frame:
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
        return super().states(selection) | {self.markers: option}


class EffectPanel(ChartPanel):
    """The row's prediction as one feature changes. Clicking sets that feature's what-if value."""

    css_class = "gw-effect"

    def options(self) -> list[Any]:
        self.scale = self.on(switch(["Response", "Link"], "The scale of the vertical axis"))
        self.sentence = ipywidgets.HTML().add_class("gw-sentence")
        self.footer = [self.sentence]
        self._shape: tuple[Any, Shape] = (None, Shape([], []))
        return [self.scale]

    def _click(self, at: int) -> None:
        def edit() -> None:
            selection = self.manager.selection
            value = clickable_values(selection)[at]
            self.manager.edits = selection.edited(selection.shown_feature, value)

        if not _shows_words(self.manager.selection):
            self.act(edit)

    def frame(self, selection: Selection) -> Frame:
        if selection.shown_feature is None:
            return TableFrame("Effect", "The model has no features.")
        if _shows_words(selection):
            return words_frame(selection)
        return effect_frame(selection, self.scale.value == "Link" and _has_link(selection))

    def _sentence(self, selection: Selection) -> str:
        if (name := selection.shown_feature) is None:
            return ""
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
            **shown_if(self.scale, not _shows_words(selection)),
        }

    def stills(self, selection: Selection) -> list[Still]:
        return [*super().stills(selection), self._sentence(selection)]


def _shows_words(selection: Selection) -> bool:
    name = selection.shown_feature
    return name is not None and selection.explanation.feature(name).is_text


def _has_link(selection: Selection) -> bool:
    return selection.explanation.output.link_name != selection.explanation.output.response_name
