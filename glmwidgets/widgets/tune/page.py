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
from glmwidgets.widgets.tune.bench import Bench
from glmwidgets.widgets.tune.controls import TunePanel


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
        sweep = self._panel.bench(self.manager.selection).sweep
        if sweep.running:
            sweep.stop()
        elif sweep.stopped:
            sweep.go_on()

    def _use_best(self) -> None:
        bench = self._panel.bench(self.manager.selection)
        if (best := bench.sweep.best) is not None:
            self._panel.act(lambda: bench.penalise(best))

    def _click(self, at: int) -> None:
        def penalise() -> None:
            bench = self._panel.bench(self.manager.selection)
            bench.penalise(bench.tuner.refitter.strengths(bench.share)[at])

        self._panel.act(penalise)

    def _loss(self, selection: Selection) -> Frame:
        bench = self._panel.bench(selection)
        sweep = bench.sweep
        if sweep.error or not sweep.folds_done:
            return TableFrame("Cross-validated loss", "", message=sweep.status)
        if sweep.finished:
            note = f"{sweep.folds_done} folds of the training rows"
        else:
            note = f"{sweep.status} · {sweep.folds_done} of {FOLDS} folds"
        return tune.validation_frame(
            sweep.scores,
            bench.tuner.penalty.total,
            sweep.best,
            _loss_name(bench),
            _joined(note, bench.sample_note),
        )

    def states(self, selection: Selection) -> States:
        states = super().states(selection)
        if not self._applies(selection):
            return states
        sweep = self._panel.bench(selection).sweep
        return states | {
            self.pause: {"description": "Go on" if sweep.stopped else "Stop"},
            **shown_if(self.pause, sweep.running or sweep.stopped),
            **shown_if(self.use_best, sweep.best is not None),
        }

    def progress(self, selection: Selection) -> float:
        return self._panel.bench(selection).sweep.progress if self._applies(selection) else 1.0

    def work(self) -> None:
        if self._applies(self.manager.selection):
            self._panel.bench(self.manager.selection).sweep.advance()


def _joined(*parts: str) -> str:
    return " · ".join(part for part in parts if part)


def _loss_name(bench: Bench) -> str:
    return bench.explanation(sampled=True).output.loss_name


def _path_frame(bench: Bench, selection: Selection) -> Frame:
    preview = bench.preview(selection)
    explanation = preview.explanation
    if reference := reference_frame(explanation, "Coefficient path"):
        return reference
    path = bench.sweep.path(explanation.target_class)
    if path is None:
        return TableFrame("Coefficient path", "", message=bench.sweep.status)
    table = explanation.labelled_coefficients(False)
    picked = table["label"][[preview.feature in features for features in table["features"]]]
    of_class = ""
    if explanation.output.coefficients_by_class:
        of_class = f"{explanation.target_class} against {(explanation.classes or [])[0]}"
    note = _joined(of_class, bench.sample_note)
    return tune.path_frame(path, bench.tuner.penalty.total, note, picked=set(picked))


def _search_frame(bench: Bench) -> Frame:
    search = bench.search
    assert search is not None
    if not search.trials:
        return TableFrame("Search", "", message=search.status)
    # The page's searches keep the family, so the draft still names the loss rightly.
    loss = f"held-out {_loss_name(bench).lower()}"
    note = _joined(search.status, loss, bench.sample_note)
    return tune.trials_frame(ranked(search.trials), note)


def tune_page(manager: ModelManager, screen: Screen) -> list[Any]:
    """The settings, and the draft's charts."""
    panel = TunePanel(manager, screen)
    bench = panel.bench

    def has_penalty(selection: Selection) -> bool:
        return panel.has_draft(selection) and bench(selection).tuner.is_glm

    def has_search(selection: Selection) -> bool:
        return panel.has_draft(selection) and bench(selection).search is not None

    def draft(selection: Selection) -> Any:
        return panel.has_draft(selection) and (bench(selection).tuner.draft, selection.target_class)

    def draft_and_toolbar(selection: Selection) -> Any:
        s = selection
        row = (s.sample_id, s.use_test, s.edits) if follows_row(s) else None
        return draft(s), s.feature, s.top_k, s.original_scale, row

    def card(draw: Any, **settings: Any) -> Card:
        return Card(manager, screen, lambda s: draw(bench(s), s), **settings)

    cards = [
        card(
            lambda bench, s: model_frame(bench.inside(s)),
            depends_on=draft_and_toolbar,
            applies=panel.has_draft,
        ),
        card(_path_frame, applies=has_penalty),
        ValidationCard(manager, screen, panel, has_penalty),
        card(
            lambda bench, s: accuracy_frame(bench.preview(s)),
            depends_on=draft,
            applies=panel.has_draft,
        ),
        card(lambda bench, s: _search_frame(bench), applies=has_search).add_class("gw-wide"),
    ]
    return [panel, box("gw-panels", *cards)]
