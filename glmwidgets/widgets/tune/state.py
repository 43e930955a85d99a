"""One model's draft, and what the page shows of it. Nothing here outlives the draft it is about."""

from dataclasses import replace

from glmwidgets.charts.inside import follows_row
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.explanation import Explanation
from glmwidgets.manager import Selection
from glmwidgets.manager.selection import FrozenEdits
from glmwidgets.tuning import Tuner
from glmwidgets.tuning.choices import takes_l1
from glmwidgets.tuning.tuner import Draft
from glmwidgets.widgets.tune.work import Improvement, Scoring, Search, Suggesting, Sweep


class DraftState:
    """A draft, and the slow work on it."""

    def __init__(self, tuner: Tuner) -> None:
        self.tuner = tuner
        self.idle_share = 1.0  # the L1 share while the strength is zero
        self.shows_settings = not tuner.is_glm or bool(
            tuner.model.l1_regularization or tuner.model.l2_regularization
        )
        self._suggesting, self._scoring = Suggesting(tuner), Scoring(tuner)
        self._improvement: Improvement | None = None
        self._search: Search | None = None
        self._sweep: Sweep | None = None
        self._explanations: tuple[Draft, dict[bool, Explanation]] = (tuner.draft, {})

    @property
    def share(self) -> float:
        """The L1 share of the draft's penalty, or of the one that it would get."""
        penalty = self.tuner.penalty
        if penalty.total or not takes_l1(self.tuner):
            # It comes back from two keywords a little changed.
            return round(penalty.l1_share, 10) if takes_l1(self.tuner) else 0.0
        return self.idle_share

    def penalise(self, strength: float, share: float | None = None) -> None:
        """Set the strength and, if given, the L1 share."""
        share = self.share if share is None else share
        self.tuner.penalise(strength, share)
        self.idle_share = share

    def reset(self) -> None:
        """Start again."""
        self.tuner.reset()
        self.idle_share, self._search, self._improvement = 1.0, None, None

    def undo(self) -> None:
        """Take back the last step."""
        self.tuner.undo()
        self._search, self._improvement = None, None

    def explanation(self, sampled: bool = False) -> Explanation:
        """The draft's explanation: the same object for as long as the draft is the same."""
        if self._explanations[0] is not self.tuner.draft:
            self._explanations = self.tuner.draft, {}
        known = self._explanations[1]
        if sampled not in known:
            known[sampled] = self.tuner.explanation(sampled)
        return known[sampled]

    def preview(self, selection: Selection, sampled: bool = True) -> Selection:
        """The draft, as the other pages would show it under the toolbar's choices."""
        draft, label = self.explanation(sampled), selection.target_class
        shown = replace(
            selection,
            models={"draft": draft},
            model="draft",
            feature=selection.feature if selection.feature in draft.features else None,
            target_class=label if label in draft.output.classes else None,
        )
        return replace(shown, sample_id=0, edits=FrozenEdits()) if sampled else shown

    def inside(self, selection: Selection) -> Selection:
        """`preview` for the chart of the model's inside, which for some trees is of one row."""
        return self.preview(selection, sampled=not follows_row(selection))

    def code(self, selection: Selection) -> str:
        """The code of the draft, if the draft as it is now has been kept."""
        draft, known = self._explanations
        kept = known.get(False) if draft is self.tuner.draft else None
        names = [name for name, explanation in selection.models.items() if explanation is kept]
        if not names:
            return ""
        try:
            return f"# Kept as {names[-1]!r}\n{self.tuner.code()}"
        except UnavailableError as error:
            return f"Kept as {names[-1]!r}, but {error}"

    @property
    def sweep(self) -> Sweep:
        """The sweep for the draft's settings. A small model's path is ready at once."""
        if self._sweep is None or self._sweep.key != (self.tuner.refitter, self.share):
            self._sweep = Sweep(self.tuner, self.share)
            self._sweep.advance()
        return self._sweep

    @property
    def search(self) -> Search | None:
        """The search on this draft, or the one that led to it. Any other change ends a search."""
        if self._search is not None and self._search.draft is self.tuner.draft:
            return self._search
        return None

    @search.setter
    def search(self, search: Search) -> None:
        self._search = search

    @property
    def suggesting(self) -> Suggesting:
        """The search for this draft's suggestions."""
        if self._suggesting.draft is not self.tuner.draft:
            self._suggesting = Suggesting(self.tuner)
        return self._suggesting

    @property
    def scoring(self) -> Scoring:
        """The cross-validation of the history up to this draft."""
        if self._scoring.draft is not self.tuner.draft:
            self._scoring = Scoring(self.tuner)
        return self._scoring

    @property
    def improvement(self) -> Improvement | None:
        """The run of Improve that is at this draft. Any other change ends it."""
        if self._improvement is not None and self._improvement.draft is self.tuner.draft:
            return self._improvement
        return None

    @property
    def is_improving(self) -> bool:
        """Whether Improve is running."""
        return self.improvement is not None and self.improvement.running

    def improve_or_stop(self) -> None:
        """Start Improve, or stop it."""
        if self.improvement is not None and self.is_improving:
            self.improvement.stop()
        else:
            self._improvement = Improvement(self.tuner)

    @property
    def sample_note(self) -> str:
        """How many rows the slow work uses, if not all."""
        size = self.tuner.sample_size
        return f"{size:,} sampled rows" if size < len(self.tuner.original.train) else ""


class Drafts:
    """The draft of each model, made when it is first wanted."""

    def __init__(self) -> None:
        self._known: dict[Explanation, DraftState | str] = {}

    def or_reason(self, selection: Selection) -> DraftState | str:
        """The chosen model's draft, or why it can have none."""
        original = selection.models[selection.model]
        if original not in self._known:
            for removed in self._known.keys() - set(selection.models.values()):
                del self._known[removed]
            try:
                self._known[original] = DraftState(Tuner(original))
            except ValueError as error:
                self._known[original] = str(error)
        return self._known[original]

    def of(self, selection: Selection) -> DraftState:
        """The chosen model's draft."""
        state = self.or_reason(selection)
        if isinstance(state, str):
            raise SettingError(state)
        return state
