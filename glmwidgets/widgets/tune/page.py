"""The cards of the Tune page."""

from typing import Any

from glmwidgets.charts import tune
from glmwidgets.charts.diagnose import accuracy_frame
from glmwidgets.charts.frames import Frame, TableFrame
from glmwidgets.charts.inside import model_frame
from glmwidgets.manager import ModelManager, Selection
from glmwidgets.tuning.paths import STEPS
from glmwidgets.tuning.tuner import FOLDS, ranked, summarise_losses
from glmwidgets.widgets.pages import Card
from glmwidgets.widgets.screen import Screen, box
from glmwidgets.widgets.tune.bench import Bench
from glmwidgets.widgets.tune.controls import TunePanel


class ValidationCard(Card):
    """The cross-validated loss along the path. It asks for the sweep's work."""

    def __init__(
        self, manager: ModelManager, screen: Screen, panel: TunePanel, applies: Any
    ) -> None:
        self._panel = panel
        super().__init__(manager, screen, self._loss, applies=applies)

    def _loss(self, selection: Selection) -> Frame:
        bench = self._panel.bench(selection)
        if not (done := len(bench.sweep.losses) // STEPS):
            return TableFrame("Cross-validated loss", bench.sweep.waiting)
        note = f"{done} of {FOLDS} folds" if done < FOLDS else f"{FOLDS} folds of the training rows"
        scores, loss = (
            summarise_losses(bench.sweep.losses[: done * STEPS]),
            bench.preview.explanation.output.loss_name,
        )
        return tune.validation_frame(
            scores, bench.tuner.penalty.total, loss, note + _sampled(bench)
        )

    def progress(self, selection: Selection) -> float:
        return self._panel.bench(selection).sweep.progress if self._applies(selection) else 1.0

    def work(self) -> None:
        if self._applies(self.manager.selection):
            self._panel.bench(self.manager.selection).sweep.advance()


def _sampled(bench: Bench) -> str:
    size = bench.tuner.sample_size
    return f" · {size:,} sampled rows" * (size < len(bench.tuner.original.train))


def tune_page(manager: ModelManager, screen: Screen) -> list[Any]:
    """The settings, and the draft's charts."""
    panel = TunePanel(manager, screen)

    def tunable(selection: Selection) -> bool:
        original = selection.models[selection.model]
        return original.adapter.estimator is not None and original.train.y is not None

    def penalised(selection: Selection) -> bool:
        return tunable(selection) and panel.bench(selection).tuner.is_glm

    def of_draft(draw: Any) -> Card:
        def draft(selection: Selection) -> Any:
            return tunable(selection) and panel.bench(selection).tuner.model

        return Card(manager, screen, lambda s: draw(panel.bench(s).preview), "", draft, tunable)

    def path(selection: Selection) -> Frame:
        bench = panel.bench(selection)
        if bench.sweep.path is None:
            return TableFrame("Coefficient path", bench.sweep.waiting)
        return tune.path_frame(
            bench.sweep.path, bench.tuner.penalty.total, _sampled(bench).removeprefix(" · ")
        )

    def trials(selection: Selection) -> Frame:
        bench = panel.bench(selection)
        state = (
            f"{len(bench.trials)} of {bench.planned} tried"
            if len(bench.trials) < bench.planned
            else "The best became the draft"
        )
        loss = bench.preview.explanation.output.loss_name.lower()
        return tune.trials_frame(
            ranked(bench.trials), f"{state} · held-out {loss}{_sampled(bench)}"
        )

    cards = [
        of_draft(model_frame),
        Card(manager, screen, path, applies=penalised),
        ValidationCard(manager, screen, panel, penalised),
        of_draft(accuracy_frame),
        Card(
            manager, screen, trials, applies=lambda s: tunable(s) and panel.bench(s).trials
        ).add_class("gw-wide"),
    ]
    return [panel, box("gw-panels", *cards)]
