"""The four chart panels."""

from functools import cached_property
from html import escape
from typing import Any

import ipywidgets

from glmwidgets.charts.effect import clickable_values, effect_frame
from glmwidgets.charts.figures import BarFigure, PlotFigure, States
from glmwidgets.charts.frames import BarFrame, Frame, PlotFrame
from glmwidgets.charts.inside import follows_row, model_frame
from glmwidgets.charts.model import coefficient_frame, importance_frame
from glmwidgets.charts.row import coefficient_markers, contribution_frame
from glmwidgets.charts.sentence import Shape, effect_sentence
from glmwidgets.charts.tables import table_html
from glmwidgets.manager import Selection
from glmwidgets.widgets.controls import switch
from glmwidgets.widgets.screen import Panel


class ChartPanel(Panel):
    """One frame. Clicking a bar picks its feature or lets it go; clicking a row opens it."""

    def build(self) -> list[Any]:
        self._heading = self.heading(*self.options())
        self._last: tuple[Any, States] = (object(), {})
        return [self._heading]

    # Each way of drawing is made when a frame first needs it.

    @cached_property
    def chart(self) -> BarFigure:
        """The bar chart."""
        return BarFigure(self._click)

    @cached_property
    def plot(self) -> PlotFigure:
        """The chart of lines and dots."""
        return PlotFigure(self._click)

    @cached_property
    def table(self) -> Any:
        """The table."""
        return ipywidgets.HTML().add_class("gw-table")

    def hidden(self) -> list[Any]:
        made = self.__dict__
        figures = [made[kind].figure for kind in ("chart", "plot") if kind in made]
        marks = made["plot"].marks.values() if "plot" in made else []
        return [*figures, *marks, *([self.table] if "table" in made else [])]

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

    def states(self, selection: Selection) -> States:
        if (key := self.depends_on(selection)) != self._last[0]:
            frame = self.frame(selection)
            if isinstance(frame, BarFrame):
                states, child = self.chart.states(frame), self.chart.figure
            elif isinstance(frame, PlotFrame):
                states, child = self.plot.states(frame), self.plot.figure
            else:
                states, child = {self.table: {"value": table_html(frame)}}, self.table
            states[self.caption] = {
                "title": frame.title,
                "subtitle": frame.subtitle,
                "tips": list(getattr(frame, "tips", [])),
                "legend": getattr(frame, "legend", {}),
            }
            self._last = key, states | {self: {"children": [self._heading, child]}}
        return {widget: dict(traits) for widget, traits in self._last[1].items()}


class ImportancePanel(ChartPanel):
    """Which terms move the prediction most."""

    css_class = "gw-importance"

    def progress(self, selection: Selection) -> float:
        return selection.ranking.rows / selection.ranking.planned

    def work(self) -> None:
        self.manager.explanation.refine(self.manager.use_test)

    def frame(self, selection: Selection) -> BarFrame:
        return importance_frame(selection)

    def depends_on(self, selection: Selection) -> Any:
        s = selection
        return s.explanation, s.use_test, s.feature, s.top_k, s.ranking.rows


class CoefficientPanel(ChartPanel):
    """The largest coefficients or the picked feature's levels; for trees, a look inside."""

    css_class = "gw-coefficients"

    def frame(self, selection: Selection) -> BarFrame | PlotFrame:
        return model_frame(selection)

    def depends_on(self, selection: Selection) -> Any:
        s = selection
        row = (s.sample_id, s.use_test, s.edits) if follows_row(s) else None
        return s.explanation, s.feature, s.top_k, s.original_scale, row


class NumericCoefficientPanel(CoefficientPanel):
    """As in PiML, levels appear only once their feature is picked."""

    def frame(self, selection: Selection) -> BarFrame:
        return coefficient_frame(selection, numeric_only=True)


class ContributionPanel(ChartPanel):
    """Why the model made this row's prediction."""

    css_class = "gw-contributions"

    def options(self) -> list[Any]:
        self.view = self.on(switch(["Bars", "Waterfall"], "How to draw the contributions"))
        self.markers = self.on(ipywidgets.Checkbox(description="Coefficients", indent=False))
        self._marks: tuple[Any, dict[Any, float]] = (None, {})
        return [self.markers, self.view]

    def _why_no_markers(self, selection: Selection) -> str:
        if not selection.explanation.adapter.is_linear:
            return "Only linear models have coefficients"
        return "Coefficients are drawn in the Bars view" * (self.view.value == "Waterfall")

    def frame(self, selection: Selection) -> BarFrame:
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


class EffectPanel(Panel):
    """The row's prediction as one feature changes. Clicking sets that feature's what-if value."""

    css_class = "gw-effect"

    def build(self) -> list[Any]:
        self.chart = PlotFigure(lambda at: self.act(lambda: self._set(at)))
        self.scale = self.on(switch(["Response", "Link"], "The scale of the vertical axis"))
        self.sentence = ipywidgets.HTML().add_class("gw-sentence")
        self._shape: tuple[Any, Shape] = (None, Shape([], []))
        return [self.heading(self.scale), self.chart.figure, self.sentence]

    def _set(self, at: int) -> None:
        selection = self.manager.selection
        self.manager.edits = selection.edited(
            selection.shown_feature, clickable_values(selection)[at]
        )

    def states(self, selection: Selection) -> States:
        explanation, name = selection.explanation, selection.shown_feature
        if name is None:
            return {self.caption: {"title": "Effect", "subtitle": "The model has no features."}}
        if self._shape[0] != (explanation, name):
            self._shape = (explanation, name), Shape.of(explanation, name)
        same = explanation.output.link_name == explanation.output.response_name
        frame = effect_frame(selection, self.scale.value == "Link" and not same)
        tips = (
            ["The link is the identity, so both scales are the same"] * 2
            if same
            else ["The prediction", "The scale on which effects add up"]
        )
        return {
            **self.chart.states(frame),
            self.caption: {
                "title": frame.title,
                "subtitle": frame.subtitle,
                "tips": list(frame.tips),
            },
            self.sentence: {"value": escape(effect_sentence(selection, self._shape[1]))},
            self.scale: {"disabled": same, "tooltips": tips},
        }
