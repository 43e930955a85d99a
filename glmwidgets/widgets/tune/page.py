"""The cards of the Tune page."""

from typing import Any

from glmwidgets.charts import tune
from glmwidgets.charts.diagnose import accuracy_frame
from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import Frame, TableFrame
from glmwidgets.charts.inside import follows_row, model_frame
from glmwidgets.charts.model import reference_frame
from glmwidgets.manager import ModelManager, Selection
from glmwidgets.tuning.search import ranked
from glmwidgets.tuning.tuner import FOLDS
from glmwidgets.widgets.controls import shown_if
from glmwidgets.widgets.pages import Card
from glmwidgets.widgets.screen import Screen, box
from glmwidgets.widgets.tune.advice import HistoryPanel, SuggestionsPanel
from glmwidgets.widgets.tune.controls import TunePanel
from glmwidgets.widgets.tune.state import Drafts, DraftState
from glmwidgets.widgets.tune.terms import TermsPanel


class ValidationCard(Card):
    """The cross-validated loss along the path. A click sets the penalty.

    It asks for the sweep's work, which its buttons stop, take up again, and use.
    """

    def __init__(
        self, manager: ModelManager, screen: Screen, panel: TunePanel, applies: Any
    ) -> None:
        self._panel = panel
        super().__init__(manager, screen, self._loss, applies=applies)

    def options(self) -> list[Any]:
        self.pause = self.button("Stop", "Stop the cross-validation, or go on", self._stop_or_go_on)
        self.use_best = self.button("Use best", "Take the penalty of least loss", self._use_best)
        return [self.pause, self.use_best]

    def _stop_or_go_on(self) -> None:
        sweep = self._panel.draft_state(self.manager.selection).sweep
        if sweep.running:
            sweep.stop()
        elif sweep.stopped:
            sweep.go_on()

    def _use_best(self) -> None:
        state = self._panel.draft_state(self.manager.selection)
        if (best := state.sweep.best) is not None:
            self._panel.act(lambda: state.penalise(best))

    def _click(self, at: int) -> None:
        def penalise() -> None:
            state = self._panel.draft_state(self.manager.selection)
            state.penalise(state.tuner.refitter.strengths(state.share)[at])

        self._panel.act(penalise)

    def _loss(self, selection: Selection) -> Frame:
        state = self._panel.draft_state(selection)
        sweep = state.sweep
        if sweep.error or not sweep.folds_done:
            return TableFrame("Cross-validated loss", "", message=sweep.status)
        if sweep.finished:
            note = f"{sweep.folds_done} folds of the training rows"
        else:
            note = f"{sweep.status} · {sweep.folds_done} of {FOLDS} folds"
        return tune.validation_frame(
            sweep.scores,
            state.tuner.penalty.total,
            sweep.best,
            _loss_name(state),
            _joined(note, state.sample_note),
        )

    def states(self, selection: Selection) -> States:
        states = super().states(selection)
        if not self._applies(selection):
            return states
        sweep = self._panel.draft_state(selection).sweep
        return states | {
            self.pause: {"description": "Go on" if sweep.stopped else "Stop"},
            **shown_if(self.pause, sweep.running or sweep.stopped),
            **shown_if(self.use_best, sweep.best is not None),
        }

    def progress(self, selection: Selection) -> float:
        return (
            self._panel.draft_state(selection).sweep.progress if self._applies(selection) else 1.0
        )

    def work(self) -> None:
        if self._applies(self.manager.selection):
            self._panel.draft_state(self.manager.selection).sweep.advance()


def _joined(*parts: str) -> str:
    return " · ".join(part for part in parts if part)


def _loss_name(state: DraftState) -> str:
    return state.explanation(sampled=True).output.loss_name


def _path_frame(state: DraftState, selection: Selection) -> Frame:
    preview = state.preview(selection)
    explanation = preview.explanation
    if reference := reference_frame(explanation, "Coefficient path"):
        return reference
    path = state.sweep.path(explanation.target_class)
    if path is None:
        return TableFrame("Coefficient path", "", message=state.sweep.status)
    table = explanation.labelled_coefficients(False)
    picked = table["label"][[preview.feature in features for features in table["features"]]]
    of_class = ""
    if explanation.output.coefficients_by_class:
        of_class = f"{explanation.target_class} against {(explanation.classes or [])[0]}"
    note = _joined(of_class, state.sample_note)
    return tune.path_frame(path, state.tuner.penalty.total, note, picked=set(picked))


def _search_frame(state: DraftState) -> Frame:
    search = state.search
    assert search is not None
    if not search.trials:
        return TableFrame("Search", "", message=search.status)
    # The page's searches keep the family, so the draft still names the loss rightly.
    loss = f"held-out {_loss_name(state).lower()}"
    note = _joined(search.status, loss, state.sample_note)
    return tune.trials_frame(ranked(search.trials), note)


def tune_page(manager: ModelManager, screen: Screen) -> list[Any]:
    """The terms with what to try next; under them the settings, and the draft's charts."""
    drafts = Drafts()
    terms = TermsPanel(manager, screen, drafts)
    advice = box(
        "gw-advice",
        SuggestionsPanel(manager, screen, drafts),
        HistoryPanel(manager, screen, drafts),
    )
    panel = TunePanel(manager, screen, drafts)
    state_of = drafts.of

    def is_open(selection: Selection) -> bool:
        return panel.has_draft(selection) and state_of(selection).shows_settings

    def has_penalty(selection: Selection) -> bool:
        if not is_open(selection):
            return False
        tuner = state_of(selection).tuner
        return tuner.is_glm and not tuner.model.firth  # whose fit is on no penalty's path

    def has_search(selection: Selection) -> bool:
        return is_open(selection) and state_of(selection).search is not None

    def draft(selection: Selection) -> Any:
        return is_open(selection) and (
            state_of(selection).tuner.draft,
            selection.target_class,
        )

    def draft_and_toolbar(selection: Selection) -> Any:
        s = selection
        row = (s.sample_id, s.use_test, s.edits) if follows_row(s) else None
        return draft(s), s.feature, s.top_k, s.original_scale, row

    def card(draw: Any, **settings: Any) -> Card:
        return Card(manager, screen, lambda s: draw(state_of(s), s), **settings)

    cards = [
        card(
            lambda state, s: model_frame(state.inside(s)),
            depends_on=draft_and_toolbar,
            applies=is_open,
        ),
        card(_path_frame, applies=has_penalty),
        ValidationCard(manager, screen, panel, has_penalty),
        card(
            lambda state, s: accuracy_frame(state.preview(s)),
            depends_on=draft,
            applies=is_open,
        ),
        card(lambda state, s: _search_frame(state), applies=has_search).add_class("gw-wide"),
    ]
    return [box("gw-panels", terms, advice), panel, box("gw-panels", *cards)]
