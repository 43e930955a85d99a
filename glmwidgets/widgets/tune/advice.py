"""What to try next, and how the steps so far have paid."""

import math
from itertools import pairwise
from typing import Any

import pandas as pd

from glmwidgets.charts.figures import States
from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.still import Still
from glmwidgets.charts.text import p_value
from glmwidgets.errors import listing
from glmwidgets.manager import Selection
from glmwidgets.tuning.forms import edited_choices
from glmwidgets.widgets.controls import shown_if
from glmwidgets.widgets.modules import Workbench
from glmwidgets.widgets.tune.panel import DraftPanel
from glmwidgets.widgets.tune.state import DraftState
from glmwidgets.widgets.tune.work import STOPPED

_LISTED = 5  # suggestions; the others' gains change once one of these is applied
_MOST_DECIMALS = 6
_SMALL_SCORE = 0.1  # a history that stays below it, as for insurance claims, is magnified


def _gain_text(gain: float) -> str:
    """A change in D2, to two decimals or two significant digits."""
    size = abs(round(gain, _MOST_DECIMALS))
    decimals = min(max(2, 1 - math.floor(math.log10(size))), _MOST_DECIMALS) if size else 2
    return f"{gain if size else 0:+.{decimals}f}".replace("-", "−")


class SuggestionsPanel(DraftPanel):
    """What the draft lacks. A click applies one suggestion, and Improve all that pay."""

    def build(self) -> list[Any]:
        self.list = Workbench("suggestions")
        self.list.on_action(lambda message: self.act(lambda: self._apply(message["change"])))
        tip = "Apply suggestions for as long as they raise the cross-validated score"
        self.improve = self.button("Improve", tip, lambda: self._current.improve_or_stop())
        self.improve.add_class("gw-primary")
        self.add_class("gw-suggestions")
        return [self.heading(self.improve), self.list]

    def _applies(self, selection: Selection) -> bool:
        return self.has_draft(selection) and self.draft_state(selection).tuner.is_glm

    def _apply(self, change: str) -> None:
        """A click on a suggestion for an earlier draft, such as a second click, does nothing."""
        table = self._current.suggesting.table
        if table is not None and len(rows := table[table["change"] == change]):
            self.tuner.apply(rows.iloc[0])

    def _job(self, state: DraftState) -> Any:
        return state.improvement if state.is_improving else state.suggesting

    def progress(self, selection: Selection) -> float:
        return self._job(self.draft_state(selection)).progress if self._applies(selection) else 1.0

    def work(self) -> None:
        if self._applies(self.manager.selection):
            self._job(self._current).advance()

    def states(self, selection: Selection) -> States:
        if not self._applies(selection):
            return shown_if(self, False)
        state = self.draft_state(selection)
        job = state.suggesting
        table = None if state.is_improving else job.table
        if state.improvement is not None:
            subtitle = state.improvement.status
        elif self.was_interrupted(state) or job.stopped:
            subtitle = STOPPED
        elif job.running:
            subtitle = "Looking at the residuals…"
        else:
            subtitle = "Click one to apply it" if table is not None and len(table) else ""
        is_empty = table is not None and table.empty
        nothing = "The residuals show no curve, pair or column that the draft lacks."
        shown = {
            "rows": [] if table is None else _suggestion_rows(table),
            "waiting": job.running or state.is_improving,
            "message": nothing if is_empty else job.error,
        }
        return {
            **shown_if(self, True),
            self.caption: {"title": "Suggestions", "subtitle": subtitle},
            self.list: {"shown": shown},
            self.improve: {
                "description": "Stop" if state.is_improving else "Improve",
                "disabled": is_empty or bool(job.error),
            },
        }

    def stills(self, selection: Selection) -> list[Still]:
        table = self.draft_state(selection).suggesting.table if self._applies(selection) else None
        if table is None or table.empty:
            return []
        return [TableFrame("Suggestions", "The gain in D2", table[["change", "gain"]][:_LISTED])]


def _suggestion_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    rows, largest = [], table["gain"].max()
    for row in table[:_LISTED].to_dict("records"):
        is_family = not row["columns"]  # which changes the errors more than the fit
        has_gain = row["gain"] > 0 and not is_family
        gain = f"D2 {_gain_text(row['gain'])}" if has_gain else ""
        rows.append(
            {
                "change": row["change"],
                "gain": "truer errors" if is_family else gain,
                "share": row["gain"] / largest if has_gain else 0,
                "tip": f"{row['change']} (p {p_value(row['p_value'])}). Click to apply it",
            }
        )
    return rows


class HistoryPanel(DraftPanel):
    """The steps from the original to the draft, each with its cross-validated score."""

    def build(self) -> list[Any]:
        self.list = Workbench("history")
        self.undo = self.button("Undo", "Take back the last step", lambda: self._current.undo())
        self.add_class("gw-history")
        return [self.heading(self.undo), self.list]

    def progress(self, selection: Selection) -> float:
        if not self.has_draft(selection):
            return 1.0
        state = self.draft_state(selection)
        # Suggestions come first, since the next click waits for them.
        waits = state.is_improving or (state.tuner.is_glm and state.suggesting.running)
        is_scored = all(step.score.value is not None for step in state.tuner.steps)
        return 1.0 if waits or is_scored else state.scoring.progress

    def work(self) -> None:
        if self.progress(self.manager.selection) < 1:
            self._current.scoring.advance()

    def states(self, selection: Selection) -> States:
        if not self.has_draft(selection):
            return shown_if(self, False)
        state = self.draft_state(selection)
        steps = state.tuner.steps
        scores = [step.score.value for step in steps]
        is_small = all(not abs(score or 0) >= _SMALL_SCORE for score in scores)
        rows = [
            _step_row(step.change, before, score, is_small)
            for step, (before, score) in zip(steps, pairwise([None, *scores]), strict=True)
        ]
        subtitle = "Cross-validated D2; 1 is perfect"
        if state.sample_note:
            subtitle += f" · {state.sample_note}"
        message = ""
        if edited := edited_choices(state.tuner):
            message = (
                f"The bands or groups of {listing(edited)} began as a choice that saw every fold, "
                "so the scores since you edited them are too high."
            )
        return {
            **shown_if(self, True),
            self.caption: {"title": "History", "subtitle": state.scoring.error or subtitle},
            self.list: {"shown": {"rows": rows, "message": message}},
            self.undo: {"disabled": len(steps) == 1},
        }

    def stills(self, selection: Selection) -> list[Still]:
        if not self.has_draft(selection):
            return []
        table = self.draft_state(selection).tuner.history(scored=False)
        return [TableFrame("History", "Cross-validated D2", table[["change", "score"]])]


def _step_row(
    change: str, before: float | None, score: float | None, is_small: bool
) -> dict[str, Any]:
    """A score is None until it is known, and NaN if some fold cannot be fitted."""
    row = {"change": change, "score": "…", "gain": "", "share": 0.0, "tip": change}
    if score is None:
        return row
    if math.isnan(score):
        return row | {"score": "–", "tip": f"{change}: some fold could not be fitted or scored"}
    decimals, full_bar = (4, _SMALL_SCORE) if is_small else (3, 1)
    row |= {"score": f"{score:.{decimals}f}".replace("-", "−"), "share": max(score, 0) / full_bar}
    if before is not None and not math.isnan(before):
        gain = round(score, decimals) - round(before, decimals)  # so that what is shown adds up
        row["gain"] = f"{gain:+.{decimals}f}".replace("-", "−")
    return row
