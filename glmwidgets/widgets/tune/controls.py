"""The controls of the Tune page, which change a copy of the model."""

from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.still import Still
from glmwidgets.charts.text import number
from glmwidgets.charts.tune import change_phrases
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.explanation import Explanation
from glmwidgets.fitting.families import FAMILY_LINKS, REGRESSION_FAMILIES
from glmwidgets.manager import Selection
from glmwidgets.tuning import Tuner, choices
from glmwidgets.tuning.paths import STEPS
from glmwidgets.widgets.controls import shown_if, switch
from glmwidgets.widgets.screen import Panel, box
from glmwidgets.widgets.tune.state import DraftState
from glmwidgets.widgets.tune.work import STOPPED, Search

_LISTED_COLUMNS = 200
_METHODS = {"Grid": "grid", "Random": "randomized"}


class TunePanel(Panel):
    """The draft's settings."""

    css_class = "gw-card"

    def build(self) -> list[Any]:
        self._drafts: dict[Explanation, DraftState | str] = {}  # or why a model has none
        self._interrupted: DraftState | None = None  # if the last action on it was
        self.glm = box("gw-controls", *self._penalty_controls(), *self._family_controls())
        self.sizes = {
            name: self._size_slider(name, label) for name, (label, _) in choices.TREE_SIZES.items()
        }
        self.trees = box("gw-controls", *self.sizes.values())
        self.shape = box("gw-controls", *self._column_controls(), *self._search_controls())
        self.changes = ipywidgets.HTML().add_class("gw-changes")
        self.reset = self.button("Reset", "Go back to the original", lambda: self._current.reset())
        self.name = ipywidgets.Text(description="Keep as", placeholder="name")
        self.name.on_msg(self._keep_on_enter)
        self.keep = self.button("Keep", "Add the draft to the models", self._keep)
        self.actions = box("gw-controls", self.changes, self.reset, self.name, self.keep)
        self.code = ipywidgets.HTML().add_class("gw-code")
        self.add_class("gw-tune")
        return [self.heading(), self.glm, self.trees, self.shape, self.actions, self.code]

    def _penalty_controls(self) -> list[Any]:
        self.strength = ipywidgets.IntSlider(max=STEPS, description="Penalty", readout=False)
        self.share = ipywidgets.FloatSlider(
            max=1, step=0.05, description="L1 share", continuous_update=False
        )
        self.on(self.strength, self._set_strength)
        self.on(self.share, lambda share: self._current.penalise(self.tuner.penalty.total, share))
        self.penalty = ipywidgets.HTML().add_class("gw-penalty")
        return [self.strength, self.share, self.penalty]

    def _family_controls(self) -> list[Any]:
        def sets(keywords: Callable[[Tuner, str], dict[str, Any]], label: str) -> Any:
            return self.on(
                ipywidgets.Dropdown(description=label),
                lambda choice: self.tuner.change_at_strength(**keywords(self.tuner, choice)),
            )

        self.family = sets(choices.with_family, "Family")
        self.link = sets(choices.with_link, "Link")
        self.firth = ipywidgets.Checkbox(
            description="Firth's fit", indent=False, tooltip="Finite estimates under separation"
        )
        self.on(self.firth, self._set_firth)
        return [box("gw-controls", self.family, self.link, self.firth)]

    def _column_controls(self) -> list[Any]:
        # A Dropdown reads None as "nothing chosen", so each choice is wrapped in a tuple.
        self.column = ipywidgets.Dropdown(description="Column")
        self.on(self.column, lambda choice: self.manager.update(feature=choice[0]))
        self.transform = self.on(ipywidgets.Dropdown(description="Transform"), self._set_transform)
        self.exclude = ipywidgets.Checkbox(description="Exclude", indent=False)
        self.on(self.exclude, self._set_excluded)
        self.monotone = ipywidgets.Dropdown(description="Effect", options=list(choices.DIRECTIONS))
        self.on(self.monotone, self._set_monotone)
        return [self.column, self.transform, self.monotone, self.exclude]

    def _search_controls(self) -> list[Any]:
        self.over = self.on(ipywidgets.Dropdown(description="Search over"))
        self.method = self.on(switch(list(_METHODS), "Try every combination, or ten of them"))
        self.run = self.button("Run", "Cross-validate on the training rows", self._run_or_stop)
        return [box("gw-controls", self.over, self.method, self.run).add_class("gw-apart")]

    def _size_slider(self, name: str, label: str) -> Any:
        slider = ipywidgets.SelectionSlider(options=[0], description=label, continuous_update=False)
        return self.on(slider, lambda choice: self.tuner.change(**{name: choice[0]}))

    # Drafts

    def _draft_or_reason(self, selection: Selection) -> DraftState | str:
        original = selection.models[selection.model]
        if original not in self._drafts:
            for removed in self._drafts.keys() - set(selection.models.values()):
                del self._drafts[removed]
            try:
                self._drafts[original] = DraftState(Tuner(original))
            except ValueError as error:
                self._drafts[original] = str(error)
        return self._drafts[original]

    def has_draft(self, selection: Selection) -> bool:
        """Whether the chosen model can be tuned."""
        return isinstance(self._draft_or_reason(selection), DraftState)

    def draft_state(self, selection: Selection) -> DraftState:
        """The draft of the chosen model."""
        state = self._draft_or_reason(selection)
        if isinstance(state, str):
            raise SettingError(state)
        return state

    @property
    def _current(self) -> DraftState:
        return self.draft_state(self.manager.selection)

    @property
    def tuner(self) -> Tuner:
        """The chosen model's tuner."""
        return self._current.tuner

    # Actions

    def act(self, action: Callable[[], object]) -> None:
        """An interrupted fit is no error, since the last draft stays."""

        def stoppable() -> None:
            self._interrupted = None
            try:
                action()
            except KeyboardInterrupt:
                self._interrupted = self._current

        super().act(stoppable)

    def _set_strength(self, position: int) -> None:
        strengths = self.tuner.refitter.strengths(self._current.share)
        self._current.penalise(strengths[position - 1] if position else 0)

    def _set_firth(self, firth: bool) -> None:
        self.tuner.change(firth=firth, l1_regularization=0, l2_regularization=0)

    def _set_transform(self, form: str) -> None:
        name = _column(self.manager.selection)
        self.tuner.change(transforms=choices.with_transform(self.tuner, name, form))

    def _set_monotone(self, word: str) -> None:
        name = _column(self.manager.selection)
        self.tuner.change(monotone=choices.with_direction(self.tuner, name, word))

    def _set_excluded(self, excluded: bool) -> None:
        name = _column(self.manager.selection)
        others = [each for each in self.tuner.excluded if each != name]
        self.tuner.change([*others, name] if excluded else others)

    def _request(self, selection: Selection, over: str) -> tuple[Any, ...]:
        """The controls that say what a search is to try."""
        of_column = over in ("transforms", "both")
        return over, self.method.value, _column(selection) if of_column else None

    def _run_label(self, selection: Selection, over: str) -> str:
        search = self.draft_state(selection).search
        if search is not None and search.running:
            return "Stop"
        if search is not None and search.stopped:
            return "Go on" if search.request == self._request(selection, over) else "Run"
        return "Run"

    def _run_or_stop(self) -> None:
        selection, state, over = self.manager.selection, self._current, self.over.value
        label = self._run_label(selection, over)
        if state.search is None or label == "Run":
            grid = choices.grids(state.tuner, _column(selection))[over]
            candidates = state.tuner.candidates(grid, _METHODS[self.method.value])
            state.search = Search(state.tuner, candidates, self._request(selection, over))
        elif label == "Stop":
            state.search.stop()
        else:
            state.search.go_on()

    def progress(self, selection: Selection) -> float:
        search = self.draft_state(selection).search if self.has_draft(selection) else None
        return 1.0 if search is None else search.progress

    def work(self) -> None:
        if self.has_draft(self.manager.selection) and self._current.search is not None:
            self._current.search.advance()

    def _keep_on_enter(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        if message.get("event") == "submit":
            self.act(self._keep)

    def _keep(self) -> None:
        name = self.name.value.strip()
        if not name:
            raise SettingError("Type a name for the draft first.")
        self.manager.add(name, self._current.explanation())

    # What is shown

    def states(self, selection: Selection) -> States:
        state, title = self._draft_or_reason(selection), f"Draft of {selection.model}"
        if isinstance(state, str):
            states: States = {self.caption: {"title": title, "subtitle": state}}
            for part in (self.glm, self.trees, self.shape, self.actions):
                states |= shown_if(part, False)
            return states | {self.code: {"value": ""}}
        tuner, code = state.tuner, state.code(selection)
        subtitle = STOPPED if self._interrupted is state else "The original stays as it is"
        return {
            self.caption: {"title": title, "subtitle": subtitle},
            self.changes: {"value": _changes_html(tuner)},
            self.code: {"value": code and f"<pre>{escape(code)}</pre>"},
            **shown_if(self.shape, True),
            **shown_if(self.actions, True),
            **shown_if(self.glm, tuner.is_glm),
            **shown_if(self.trees, not tuner.is_glm),
            **self._column_states(selection, tuner),
            **(self._glm_states(state) if tuner.is_glm else self._tree_states(tuner)),
        }

    def stills(self, selection: Selection) -> list[Still]:
        state = self._draft_or_reason(selection)
        if isinstance(state, str):
            return [state]
        phrases = change_phrases(state.tuner.changes()) or ["nothing is changed"]
        return [f"Draft of {selection.model}: {'; '.join(phrases)}."]

    def _column_states(self, selection: Selection, tuner: Tuner) -> States:
        column = _column(selection)
        columns = dict.fromkeys([*tuner.original.features[:_LISTED_COLUMNS], column])
        grids = list(choices.grids(tuner, column))
        over = self.over.value if self.over.value in grids else grids[0]
        excluded = column in tuner.excluded
        is_number = tuner.original.feature(column).levels is None
        return {
            self.column: {
                "options": [(str(name), (name,)) for name in columns],
                "value": (column,),
            },
            self.transform: {
                "options": choices.transforms(tuner, column),
                "value": choices.transform_of(tuner.draft.settings, column),
                "disabled": excluded,
                "tooltip": "The column is excluded" if excluded else "How the column enters",
            },
            **shown_if(self.transform, tuner.is_glm),
            self.monotone: {
                "value": choices.direction_of(tuner, column),
                "disabled": excluded or not is_number,
                "tooltip": "Keep the prediction monotone in a numeric column",
            },
            **shown_if(self.monotone, hasattr(tuner.model, "monotone")),
            self.exclude: {"value": excluded},
            self.over: {"options": grids, "value": over},
            self.run: {"description": self._run_label(selection, over)},
        }

    def _tree_states(self, tuner: Tuner) -> States:
        states: States = {}
        for name, slider in self.sizes.items():
            states |= shown_if(slider, hasattr(tuner.model, name))
            if hasattr(tuner.model, name):
                states[slider] = {
                    "options": [(str(v or "any"), (v,)) for v in choices.sizes(tuner, name)],
                    "value": (getattr(tuner.model, name),),
                }
        return states

    def _glm_states(self, state: DraftState) -> States:
        model, total = state.tuner.model, state.tuner.penalty.total
        family, strengths = model.fit_.family, state.tuner.refitter.strengths(state.share)
        position = int(np.abs(np.log(strengths / total)).argmin()) + 1 if total else 0
        is_kept = model.fit_.coef[1:][model.fit_.design.free[1:]].any(axis=1)
        kept = f"{is_kept.sum():,} of {len(is_kept):,} coefficients kept"
        keyword = model.fit_.family_keyword
        families = [keyword] if family.needs_classes else REGRESSION_FAMILIES
        return {
            self.strength: {"value": position},
            self.share: {"value": state.share},
            self.penalty: {"value": f"strength {number(total)} · {kept}"},
            self.family: {"options": families, "value": keyword},
            **shown_if(self.family, hasattr(model, "family")),
            self.link: {"options": FAMILY_LINKS[keyword], "value": family.link_name},
            self.firth: {"value": bool(model.firth)},
            **shown_if(self.firth, family.takes_firth),
        }


def _column(selection: Selection) -> Name:
    """The column that the controls are about: the toolbar's, or else the first."""
    features = selection.explanation.features
    return selection.feature if selection.feature in features else features[0]


def _changes_html(tuner: Tuner) -> str:
    """What the draft has changed, and what a reader must know of its fit."""
    phrases = change_phrases(tuner.changes())
    items = "".join(f"<li>{escape(phrase)}</li>" for phrase in phrases)
    html = f"<div>Changed<ul>{items}</ul></div>" if phrases else "<div>Nothing is changed</div>"
    if tuner.is_glm:
        notes = [*tuner.model.fit_.notes]
        if tuner.search_withholds:
            notes.append("A search chose among models, so the draft has no p-values.")
        known = tuner.original.notes
        html += "".join(f"<p>{escape(note)}</p>" for note in notes if note not in known)
    return html
