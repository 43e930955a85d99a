"""The draft as a whole: what it has changed, its settings, and keeping it."""

from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.still import Still
from glmwidgets.charts.text import number, shorten
from glmwidgets.charts.tune import change_phrases
from glmwidgets.data.table import Name
from glmwidgets.fitting.bands import Bands
from glmwidgets.fitting.families import FAMILY_LINKS
from glmwidgets.fitting.groups import Groups
from glmwidgets.manager import Selection
from glmwidgets.tuning import Tuner, choices
from glmwidgets.tuning.forms import has_smooth_terms
from glmwidgets.tuning.paths import STEPS
from glmwidgets.widgets.controls import shown_if, switch
from glmwidgets.widgets.screen import box
from glmwidgets.widgets.tune.panel import DraftPanel
from glmwidgets.widgets.tune.state import DraftState
from glmwidgets.widgets.tune.work import STOPPED, Search

_LISTED_COLUMNS = 200
_LONGEST_CHANGE = 120  # characters; groups can name a thousand levels
_METHODS = {"Grid": "grid", "Random": "randomized"}


class TunePanel(DraftPanel):
    """The draft's settings."""

    def build(self) -> list[Any]:
        self.glm = box("gw-controls", *self._penalty_controls(), *self._family_controls())
        self.sizes = {
            name: self._size_slider(name, label) for name, (label, _) in choices.TREE_SIZES.items()
        }
        self.trees = box("gw-controls", *self.sizes.values())
        self.searches = box("gw-controls", *self._search_controls())
        self.more = self.button("", "Show or hide the other settings", self._fold)
        self.more.add_class("gw-fold")
        self.changes = ipywidgets.HTML().add_class("gw-changes")
        self.reset = self.button("Reset", "Go back to the original", lambda: self._current.reset())
        self.name = ipywidgets.Text(description="Keep as", placeholder="name")
        self.name.on_msg(self._keep_on_enter)
        self.keep = self.button("Keep", "Add the draft to the models", self._keep)
        self.actions = box("gw-controls", self.reset, self.name, self.keep)
        self.notes = ipywidgets.HTML().add_class("gw-changes")
        self.code = ipywidgets.HTML().add_class("gw-code")
        self.add_class("gw-tune")
        settings = [self.glm, self.trees, self.searches, self.changes]
        return [self.heading(self.actions), self.notes, self.code, self.more, *settings]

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

    def _search_controls(self) -> list[Any]:
        # A Dropdown reads None as "nothing chosen", so each choice is wrapped in a tuple.
        self.column = ipywidgets.Dropdown(description="Column")
        self.on(self.column, lambda choice: self.manager.update(feature=choice[0]))
        self.over = self.on(ipywidgets.Dropdown(description="Search over"))
        self.method = self.on(switch(list(_METHODS), "Try every combination, or ten of them"))
        self.run = self.button("Run", "Cross-validate on the training rows", self._run_or_stop)
        return [self.over, self.column, self.method, self.run]

    def _size_slider(self, name: str, label: str) -> Any:
        slider = ipywidgets.SelectionSlider(options=[0], description=label, continuous_update=False)
        return self.on(slider, lambda choice: self.tuner.change(**{name: choice[0]}))

    # Actions

    def _fold(self) -> None:
        self._current.shows_settings = not self._current.shows_settings

    def _set_strength(self, position: int) -> None:
        strengths = self.tuner.refitter.strengths(self._current.share)
        self._current.penalise(strengths[position - 1] if position else 0)

    def _set_firth(self, firth: bool) -> None:
        self.tuner.change(firth=firth, l1_regularization=0, l2_regularization=0)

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
        name = self.name.value.strip() or f"{self.manager.selection.model} tuned"
        self.manager.add(name, self._current.explanation())

    # What is shown

    def states(self, selection: Selection) -> States:
        state, title = self.drafts.or_reason(selection), f"Draft of {selection.model}"
        if isinstance(state, str):
            states: States = {self.caption: {"title": title, "subtitle": state}}
            for part in (
                self.glm,
                self.trees,
                self.searches,
                self.actions,
                self.more,
                self.changes,
            ):
                states |= shown_if(part, False)
            return states | {self.code: {"value": ""}, self.notes: {"value": ""}}
        tuner, code = state.tuner, state.code(selection)
        subtitle = STOPPED if self.was_interrupted(state) else "The original stays as it is"
        is_open = state.shows_settings
        subject = "Penalty, family" if tuner.is_glm else "Sizes"
        states = {
            self.caption: {"title": title, "subtitle": subtitle},
            self.changes: {"value": _changes_html(tuner)},
            self.notes: {"value": _notes_html(tuner)},
            self.code: {"value": code and f"<pre>{escape(code)}</pre>"},
            self.more: {"description": f"{'▾' if is_open else '▸'} {subject}, search and accuracy"},
            **shown_if(self.actions, True),
            **shown_if(self.more, True),
            **shown_if(self.searches, is_open),
            **shown_if(self.changes, is_open),
            **shown_if(self.glm, is_open and tuner.is_glm),
            **shown_if(self.trees, is_open and not tuner.is_glm),
        }
        if is_open:
            states |= self._search_states(selection, tuner)
            states |= self._glm_states(state) if tuner.is_glm else self._tree_states(tuner)
        return states

    def stills(self, selection: Selection) -> list[Still]:
        state = self.drafts.or_reason(selection)
        if isinstance(state, str):
            return [state]
        phrases = change_phrases(state.tuner.changes()) or ["nothing is changed"]
        return [f"Draft of {selection.model}: {'; '.join(phrases)}."]

    def _search_states(self, selection: Selection, tuner: Tuner) -> States:
        column = _column(selection)
        columns = dict.fromkeys([*tuner.original.features[:_LISTED_COLUMNS], column])
        grids = list(choices.grids(tuner, column))
        over = self.over.value if self.over.value in grids else grids[0]
        return {
            self.column: {
                "options": [(str(name), (name,)) for name in columns],
                "value": (column,),
            },
            **shown_if(self.column, tuner.is_glm),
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
        takes_l1 = choices.takes_l1(state.tuner)
        return {
            self.strength: {"value": position},
            self.share: {
                "value": state.share,
                "disabled": not takes_l1,
                "tooltip": None if takes_l1 else "Curves, shrunk levels and Huber take only L2",
            },
            self.penalty: {"value": f"strength {number(total)} · {kept}"},
            self.family: {"options": choices.families(state.tuner), "value": keyword},
            **shown_if(self.family, hasattr(model, "family")),
            self.link: {"options": FAMILY_LINKS[keyword], "value": family.link_name},
            self.firth: {"value": bool(model.firth)},
            **shown_if(self.firth, family.takes_firth and not has_smooth_terms(state.tuner)),
        }


def _column(selection: Selection) -> Name:
    """The column that the controls are about: the toolbar's, or else the first."""
    features = selection.explanation.features
    return selection.feature if selection.feature in features else features[0]


def _changes_html(tuner: Tuner) -> str:
    """The keywords that the draft has changed."""
    phrases = shorten(change_phrases(tuner.changes()), _LONGEST_CHANGE)
    items = "".join(f"<li>{escape(phrase)}</li>" for phrase in phrases)
    return f"<div>Changed<ul>{items}</ul></div>" if phrases else "<div>Nothing is changed</div>"


def _notes_html(tuner: Tuner) -> str:
    """What a reader must know of the draft's fit, and did not of the original's."""
    if not tuner.is_glm:
        return ""
    fit, train = tuner.model.fit_, tuner.original.train
    notes = [*fit.notes]
    for basis in fit.design.bases:  # such as that a band is empty, or that no bands were found
        if isinstance(basis, Bands | Groups):
            notes += basis.level_notes(train)
    if tuner.search_withholds:
        notes.append("A search chose among models, so the draft has no p-values.")
    known = tuner.original.notes
    return "".join(f"<p>{escape(note)}</p>" for note in notes if note not in known)
