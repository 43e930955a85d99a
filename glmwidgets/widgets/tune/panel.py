"""What the panels of the Tune page share."""

from collections.abc import Callable

from glmwidgets.manager import ModelManager, Selection
from glmwidgets.tuning import Tuner
from glmwidgets.widgets.screen import Panel, Screen
from glmwidgets.widgets.tune.state import Drafts, DraftState


class DraftPanel(Panel):
    """A panel that shows or changes the chosen model's draft."""

    css_class = "gw-card"

    def __init__(self, manager: ModelManager, screen: Screen, drafts: Drafts) -> None:
        self.drafts = drafts
        self._interrupted: DraftState | None = None  # if the last action on it was
        super().__init__(manager, screen)

    def has_draft(self, selection: Selection) -> bool:
        """Whether the chosen model can be tuned."""
        return isinstance(self.drafts.or_reason(selection), DraftState)

    def draft_state(self, selection: Selection) -> DraftState:
        """The draft of the chosen model."""
        return self.drafts.of(selection)

    @property
    def _current(self) -> DraftState:
        return self.draft_state(self.manager.selection)

    @property
    def tuner(self) -> Tuner:
        """The chosen model's tuner."""
        return self._current.tuner

    def was_interrupted(self, state: DraftState) -> bool:
        """Whether this panel's last action was on this draft, and did not finish."""
        return self._interrupted is state

    def act(self, action: Callable[[], object]) -> None:
        """An interrupted fit is no error, since the last draft stays."""

        def stoppable() -> None:
            self._interrupted = None
            try:
                action()
            except KeyboardInterrupt:
                self._interrupted = self._current

        super().act(stoppable)
