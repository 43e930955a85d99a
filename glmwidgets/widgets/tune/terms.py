"""The draft's terms, one to a row, each changed in place."""

from typing import Any

from glmwidgets.charts.figures import States
from glmwidgets.charts.still import Still
from glmwidgets.charts.terms import LEGEND
from glmwidgets.data.dates import as_day
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, counted
from glmwidgets.manager import Selection
from glmwidgets.tuning import Tuner, forms
from glmwidgets.widgets.controls import SEARCH_FROM, search_box, shown_if
from glmwidgets.widgets.modules import Workbench
from glmwidgets.widgets.tune.panel import DraftPanel
from glmwidgets.widgets.tune.rows import Term, TermRows
from glmwidgets.widgets.tune.work import STOPPED

_LISTED = 40  # terms, beside those that are changed or open
_STILL_PICTURES = 4
_NAMED_LEVELS = 3  # in the name of a group that was given none


class TermsPanel(DraftPanel):
    """A row for each term. The toolbar's feature is open, for its bands, groups and pairs."""

    def build(self) -> list[Any]:
        self.list = Workbench("terms")
        self.list.on_action(lambda message: self.act(lambda: self._receive(message)))
        self.search = self.on(search_box("Search the terms"))
        self._rows: TermRows | None = None
        self.add_class("gw-terms")
        return [self.heading(self.search), self.list]

    def _term_rows(self, selection: Selection) -> TermRows:
        state = self.draft_state(selection)
        explanation = state.preview(selection).explanation
        if self._rows is None or self._rows.explanation is not explanation:
            self._rows = TermRows(state.tuner, explanation, self._rows)
        return self._rows

    # Actions

    def _receive(self, message: dict[str, Any]) -> None:
        selection, tuner = self.manager.selection, self.tuner
        rows = self._term_rows(selection)
        term, kind = rows.by_key.get(message["key"]), message["type"]
        if term is None:  # it was on show for an earlier draft
            return
        if kind == "open":
            is_open = term == _opened(rows, selection)
            first, second, *_ = (None, None) if is_open else (*term, None)
            self.manager.update(feature=first, by=second)
        elif kind == "form" and len(term) > 1:
            forms.set_product(tuner, term, message["form"] != forms.LEFT_OUT)
        elif kind == "form":
            forms.set_form(tuner, term[0], message["form"])
            if len(forms.edges_of(tuner, term[0])) or "groups" in message["form"]:
                self.manager.update(feature=term[0], by=None)
        elif kind == "pair":
            forms.set_product(tuner, term + rows.by_key[message["partner"]], is_wanted=True)
        elif kind == "edges":
            forms.set_edges(tuner, term[0], message["edges"])
        elif kind == "typed edges":
            forms.set_edges(tuner, term[0], _read_edges(tuner, term[0], message["text"]))
        else:
            levels = rows.levels(term[0])
            ticked = [levels[at] for at in message["levels"]]
            groups = forms.groups_of(tuner, term[0])
            groups = {each: group for each, group in groups.items() if each not in ticked}
            if kind == "group":
                name = message["name"].strip() or _group_name(ticked)
                groups |= dict.fromkeys(ticked, name)
            forms.set_groups(tuner, term[0], groups)

    # What is shown

    def _listed(self, rows: TermRows, opened: Term | None) -> tuple[list[Term], int]:
        """The terms on show, and how many more match the search."""
        query = self.search.value.strip().casefold() if len(rows.terms) > SEARCH_FROM else ""
        found = [term for term in rows.terms if query in forms.product_name(term).casefold()]
        wanted = {*found[:_LISTED], *filter(rows.is_changed, found[_LISTED:])}
        listed = [term for term in rows.terms if term in wanted or term == opened]
        return listed, len(set(found).difference(listed))

    def states(self, selection: Selection) -> States:
        if not self.has_draft(selection):
            return shown_if(self, False)
        state, rows = self.draft_state(selection), self._term_rows(selection)
        opened = _opened(rows, selection)
        listed, hidden = self._listed(rows, opened)
        note = f"{counted(hidden, 'more term')}: search by name" if hidden else ""
        shown = {
            "rows": rows.rows(listed),
            "editor": opened and rows.editor(opened),
            "meanings": forms.MEANINGS,
            "note": note if listed else "No term has that in its name",
        }
        hint = f"{counted(len(rows.terms), 'term')}; click one to open it"
        subtitle = STOPPED if self.was_interrupted(state) else hint
        return {
            **shown_if(self, True),
            **shown_if(self.search, len(rows.terms) > SEARCH_FROM),
            self.caption: {"title": "Terms", "subtitle": subtitle, "legend": LEGEND},
            self.list: {"shown": shown},
        }

    def stills(self, selection: Selection) -> list[Still]:
        if not self.has_draft(selection):
            return []
        rows = self._term_rows(selection)
        names = [term[0] for term in rows.terms if len(term) == 1]
        return list(rows.frames(names[:_STILL_PICTURES]))


def _opened(rows: TermRows, selection: Selection) -> Term | None:
    for term in [(selection.feature, selection.by), (selection.by, selection.feature)]:
        if term in rows.terms:
            return term
    return (selection.feature,) if (selection.feature,) in rows.terms else None


def _read_edges(tuner: Tuner, name: Name, text: str) -> list[float]:
    """Numbers or dates, with commas between them."""
    feature, edges = tuner.original.feature(name), []
    for part in filter(None, map(str.strip, text.replace("−", "-").split(","))):
        try:
            edge = as_day(part) if feature.is_date else float(part)
        except ValueError:
            edge = None
        if edge is None:
            example = feature.grid[len(feature.grid) // 2]
            raise SettingError(
                f"{part!r} is no edge for {name!r}. Type values such as {example}, with commas "
                "between them."
            )
        edges.append(edge)
    return edges


def _group_name(levels: list[Any]) -> str:
    names = " + ".join("missing" if each is None else str(each) for each in levels[:_NAMED_LEVELS])
    more = len(levels) - _NAMED_LEVELS
    return f"{names} + {more} more" if more > 0 else names
