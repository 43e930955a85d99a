"""One model's draft, and what the page shows of it. Nothing here outlives the draft it is about."""

from dataclasses import replace

from glmwidgets.charts.inside import follows_row
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation import Explanation
from glmwidgets.manager import Selection
from glmwidgets.manager.selection import FrozenEdits
from glmwidgets.tuning import Tuner
from glmwidgets.tuning.tuner import Draft
from glmwidgets.widgets.tune.work import Search, Sweep


class DraftState:
    """A draft, its sweep along the penalty, and any search."""

    def __init__(self, tuner: Tuner) -> None:
        self.tuner = tuner
        self.idle_share = 1.0  # the L1 share while the strength is zero
        self._search: Search | None = None
        self._sweep: Sweep | None = None
        self._explanations: tuple[Draft, dict[bool, Explanation]] = (tuner.draft, {})

    @property
    def share(self) -> float:
        """The L1 share of the draft's penalty, or of the one that it would get."""
        penalty = self.tuner.penalty
        if penalty.total or self.tuner.model.fit_.is_huber:
            return round(penalty.l1_share, 10)  # it comes back from two keywords a little changed
        return self.idle_share

    def penalise(self, strength: float, share: float | None = None) -> None:
        """Set the strength and, if given, the L1 share."""
        share = self.share if share is None else share
        self.tuner.penalise(strength, share)
        self.idle_share = share

    def reset(self) -> None:
        """Start again."""
        self.tuner.reset()
        self.idle_share, self._search = 1.0, None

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
    def sample_note(self) -> str:
        """How many rows the slow work uses, if not all."""
        size = self.tuner.sample_size
        return f"{size:,} sampled rows" if size < len(self.tuner.original.train) else ""
