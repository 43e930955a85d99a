"""The Diagnose and Compare pages, which are cards that each show one frame."""

from collections.abc import Callable
from typing import Any

from glmwidgets.charts import compare, diagnose
from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import Frame, TableFrame
from glmwidgets.errors import UnavailableError
from glmwidgets.manager import ModelManager, Selection
from glmwidgets.manager.comparison import shown_models
from glmwidgets.manager.leaderboard import for_class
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
        return super().states(selection) | shown_if(self, self._applies(selection))


def _model(selection: Selection) -> Any:
    return selection.explanation


def _split(selection: Selection) -> Any:
    return selection.explanation, selection.use_test


def _feature(selection: Selection) -> Any:
    return *_split(selection), selection.feature, selection.shown_feature


def _is_linear(selection: Selection) -> bool:
    return selection.explanation.adapter.is_linear


def _card(
    draw: Callable[[Selection], Frame], *settings: Any
) -> Callable[[ModelManager, Screen], Card]:
    return lambda manager, screen: Card(manager, screen, draw, *settings)


# Each is reachable by its key through Experiment.model_diagnose.
DIAGNOSES = {
    "accuracy_residual": _card(diagnose.residual_frame, "Residuals", _feature),
    "accuracy_binned": _card(diagnose.binned_frame, "Actual and predicted", _feature),
    "accuracy_plot": _card(diagnose.calibration_frame, "Calibration", _split),
    "roc": _card(diagnose.roc_frame, "ROC", _split, lambda s: s.explanation.classes),
    "accuracy_table": _card(diagnose.accuracy_frame, "Accuracy", _model),
    "summary": _card(diagnose.summary_frame, "Summary", _model, _is_linear),
    "anova": _card(diagnose.tests_frame, "Tests of terms", _model, _is_linear),
    "vif": _card(diagnose.vif_frame, "Variance inflation", _model, _is_linear),
    "correlations": _card(diagnose.correlation_frame, "Most correlated pairs", _model, _is_linear),
    "influence": _card(diagnose.influence_frame, "Most influential rows", _model, _is_linear),
}


def diagnose_page(manager: ModelManager, screen: Screen) -> list[Any]:
    """Where the model goes wrong."""
    residuals, binned, *others = (make(manager, screen) for make in DIAGNOSES.values())
    # These two may have to name many levels.
    return [box("gw-panels", residuals.add_class("gw-wide"), binned.add_class("gw-wide"), *others)]


class ImportancesCard(Card):
    """Importance side by side, refining the slow models' as it goes."""

    def __init__(self, manager: ModelManager, screen: Screen) -> None:
        super().__init__(manager, screen, compare.importances_frame)

    def _splits(self, selection: Selection) -> list[tuple[Any, bool]]:
        models = (for_class(each, selection.target_class) for each in selection.models.values())
        return [(each, selection.use_test and each.test is not None) for each in models]

    def progress(self, selection: Selection) -> float:
        rankings = [e.ranking(use_test, wait=False) for e, use_test in self._splits(selection)]
        return sum(ranking.rows / ranking.planned for ranking in rankings) / len(rankings)

    def work(self) -> None:
        any(e.refine(use_test) for e, use_test in self._splits(self.manager.selection))


def _models(selection: Selection) -> Any:
    return dict(selection.models), selection.model, selection.target_class


COMPARISONS: dict[str, Callable[[ModelManager, Screen], Card]] = {
    "accuracy_table": _card(compare.leaderboard_frame, "Leaderboard", _models),
    "global_fi": ImportancesCard,
    "effect": _card(compare.curves_frame, "Effect", lambda s: (s, s.shown_feature)),
}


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

    board, shares, curves = (make(manager, screen) for make in COMPARISONS.values())
    rows = box("gw-panels", *map(row_card, range(_COMPARED_ROWS)))
    return [board, box("gw-panels", shares, curves), RowPanel(manager, screen), rows]
