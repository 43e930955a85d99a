"""The Diagnose and Compare pages, which are cards that each show one frame."""

from collections.abc import Callable
from typing import Any

from glmwidgets.charts import compare
from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import Frame, TableFrame
from glmwidgets.charts.views import COMPARISONS, DIAGNOSES, View
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.workings import Ranking
from glmwidgets.manager import ModelManager, Selection
from glmwidgets.manager.comparison import shown_models
from glmwidgets.widgets.charts import ChartPanel
from glmwidgets.widgets.controls import RowPanel, shown_if
from glmwidgets.widgets.screen import Screen, box

_COMPARED_ROWS = 4


class Card(ChartPanel):
    """A frame from a function of the selection. What a model cannot have is hidden or explained."""

    css_class, is_quick = "gw-card", False

    def __init__(
        self,
        manager: ModelManager,
        screen: Screen,
        draw: Callable[[Selection], Frame],
        title: str = "",
        depends_on: Callable[[Selection], Any] | None = None,
        applies: Callable[[Selection], object] = lambda selection: True,
    ) -> None:
        self._draw, self._title, self._depends_on, self._applies = draw, title, depends_on, applies
        super().__init__(manager, screen)

    def depends_on(self, selection: Selection) -> Any:
        return (self._depends_on or super().depends_on)(selection)

    def frame(self, selection: Selection) -> Frame:
        try:
            return self._draw(selection) if self._applies(selection) else TableFrame("", "")
        except UnavailableError as error:
            return TableFrame(self._title, "", message=str(error))

    def states(self, selection: Selection) -> States:
        if self._applies(selection):  # first, since a figure cannot be laid out in a hidden box
            return shown_if(self, True) | super().states(selection)
        return super().states(selection) | shown_if(self, False)


class ViewCard(Card):
    """One of the declared views. It refines any slow importance that it shows."""

    def __init__(self, view: View, manager: ModelManager, screen: Screen) -> None:
        self._view = view
        depends_on = self._inputs_and_progress
        super().__init__(manager, screen, view.frame, view.title, depends_on, view.applies)

    def _rankings(self, selection: Selection) -> list[Ranking]:
        shown = self._view.rankings(selection)
        return [explanation.ranking(use_test, wait=False) for explanation, use_test in shown]

    def _inputs_and_progress(self, selection: Selection) -> Any:
        return self._view.depends_on(selection), [each.rows for each in self._rankings(selection)]

    def progress(self, selection: Selection) -> float:
        shares = [each.rows / each.planned for each in self._rankings(selection)]
        return sum(shares) / len(shares) if shares else 1.0

    def work(self) -> None:
        for explanation, use_test in self._view.rankings(self.manager.selection):
            if explanation.refine(use_test):
                return


def diagnose_page(manager: ModelManager, screen: Screen) -> list[Any]:
    """Where the model goes wrong."""
    cards = []
    for view in DIAGNOSES.values():
        card = ViewCard(view, manager, screen)
        cards.append(card.add_class("gw-wide") if view.is_wide else card)
    return [box("gw-panels", *cards)]


def compare_page(manager: ModelManager, screen: Screen) -> list[Any]:
    """The manager's models side by side."""

    def row_card(at: int) -> Card:
        def draw(selection: Selection) -> Frame:
            shown = shown_models(list(selection.models), selection.model, _COMPARED_ROWS)
            return compare.model_row_frame(selection, shown[at])

        card = Card(
            manager, screen, draw, depends_on=lambda s: s, applies=lambda s: at < len(s.models)
        )
        return card.add_class("gw-wide")

    board, *others = (ViewCard(view, manager, screen) for view in COMPARISONS.values())
    rows = box("gw-panels", *map(row_card, range(_COMPARED_ROWS)))
    return [board, box("gw-panels", *others), RowPanel(manager, screen), rows]
