"""One draft's terms, as the data that ``js/src/terms.js`` draws."""

from dataclasses import replace
from typing import Any, TypeAlias

from glmwidgets.charts import terms as pictures
from glmwidgets.charts.frames import PlotFrame
from glmwidgets.charts.text import capital, level, percent
from glmwidgets.data.dates import Day
from glmwidgets.data.table import Name
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.profiles import Course, Profile, Profiler, course_of
from glmwidgets.tuning import Tuner, forms

Term: TypeAlias = tuple[Name, ...]
_MOST_PARTNERS = 300
_MOST_TICKED = 5000  # levels that can be listed for grouping


class TermRows:
    """The rows for one draft and class. Each is computed when it is first shown."""

    def __init__(self, tuner: Tuner, explanation: Explanation, last: "TermRows | None") -> None:
        self.tuner, self.explanation = tuner, explanation
        self._profiler = Profiler(explanation)
        self._products = forms.products_of(tuner.model)
        self._first_products = forms.products_of(tuner.steps[0].draft.model)
        self.terms = [(name,) for name in _in_order(tuner)] + self._all_products()
        self._places = {name: str(at) for at, name in enumerate(tuner.features)}
        self.by_key = {self._key(term): term for term in self.terms}
        # The rows' bins outlive a draft, for as long as it reads the column in the same way.
        self.courses: dict[Any, Course] = last.courses if last and last.tuner is tuner else {}
        self._profiles: dict[Name, Profile] = {}
        self._rows: dict[Term, dict[str, Any]] = {}
        self._editors: dict[Term, dict[str, Any]] = {}

    def _all_products(self) -> list[Term]:
        """The interactions of the original and of the draft, but for those of a left-out column."""
        found: dict[frozenset[Name], Term] = {}
        for group in [*self._first_products, *self._products]:
            if set(group).isdisjoint(self.tuner.excluded):
                found.setdefault(frozenset(group), group)
        return list(found.values())

    def _key(self, term: Term) -> str:
        return " ".join(self._places[name] for name in term)

    def _form(self, term: Term) -> str:
        if len(term) == 1:
            return forms.form_of(self.tuner, *term)
        return forms.PAIR if set(term) in map(set, self._products) else forms.LEFT_OUT

    def _first_form(self, term: Term) -> str:
        if len(term) == 1:
            return forms.original_form(self.tuner, *term)
        return forms.PAIR if set(term) in map(set, self._first_products) else forms.LEFT_OUT

    def is_changed(self, term: Term) -> bool:
        """Whether a term's form is not the original's."""
        return self._form(term) != self._first_form(term)

    # Pictures

    def _course(self, name: Name) -> Course:
        if name in self.explanation.features:
            feature = self.explanation.feature(name)
        else:
            feature = replace(self.tuner.original.feature(name), train=self.explanation.train)
        key = name, feature.levels is None, feature.part and feature.part.part
        if key not in self.courses:
            self.courses[key] = course_of(feature)
        return self.courses[key]

    def _profile_all(self, names: list[Name]) -> None:
        names = [name for name in names if name not in self._profiles]
        edges = [forms.edges_of(self.tuner, name) for name in names]
        found = self._profiler.profiles(list(map(self._course, names)), edges)
        self._profiles.update(zip(names, found, strict=True))

    def _picture(self, term: Term) -> dict[str, Any] | None:
        spread = self._profiler.spread
        if len(term) == 1:
            return pictures.picture(self._profiles[term[0]], spread)
        if len(term) > 2:
            return None
        first, second = map(self._course, term)
        return pictures.pair_picture(self._profiler.pair(first, second), first, second, spread)

    @property
    def _quantity(self) -> str:
        output = self.explanation.output
        return capital(f"effect on {output.link_name}", output.target)

    def frames(self, names: list[Name]) -> list[PlotFrame]:
        """Some columns' pictures, as charts."""
        self._profile_all(names)
        spread = self._profiler.spread
        return [
            pictures.profile_frame(self._profiles[n], self._form((n,)), self._quantity, spread)
            for n in names
        ]

    # Rows

    def rows(self, terms: list[Term]) -> list[dict[str, Any]]:
        """Each term's name, picture and form."""
        self._profile_all([term[0] for term in terms if len(term) == 1])
        for term in terms:
            if term not in self._rows:
                self._rows[term] = self._row(term)
        return [self._rows[term] for term in terms]

    def _row(self, term: Term) -> dict[str, Any]:
        is_column = len(term) == 1
        was = (
            f"was {self._first_form(term)}"
            if is_column or self._form(term) != forms.PAIR
            else "new"
        )
        return {
            "key": self._key(term),
            "name": forms.product_name(term),
            "form": self._form(term),
            "forms": forms.offered(self.tuner, *term)
            if is_column
            else [forms.PAIR, forms.LEFT_OUT],
            "was": was.replace("was pair", "was in") if self.is_changed(term) else "",
            "picture": self._picture(term),
        }

    def levels(self, name: Name) -> list[Any]:
        """The levels of a column that can be put in groups; none, for any other column."""
        if not (forms.takes_transforms(self.tuner) and forms.is_category(self.tuner, name)):
            return []
        levels = self.tuner.original.feature(name).levels or []
        return levels if 2 < len(levels) <= _MOST_TICKED else []

    def editor(self, term: Term) -> dict[str, Any]:
        """What an open term shows beside its row: axes' titles, bands, levels and partners."""
        if term not in self._editors:
            editor = {"key": self._key(term), "across": str(term[0]), "up": str(term[-1])}
            more = self._column_editor(*term) if len(term) == 1 else {}
            self._editors[term] = editor | {"quantity": self._quantity} | more
        return self._editors[term]

    def _column_editor(self, name: Name) -> dict[str, Any]:
        tuner = self.tuner
        partners = forms.partners(tuner, name)[:_MOST_PARTNERS]
        editor: dict[str, Any] = {
            "partners": [[self._key((other,)), str(other)] for other in partners]
        }
        course = self._course(name)
        self._profile_all([name])
        editor["picture"] = pictures.picture(self._profiles[name], spread=0)  # on its own scale
        if len(course.values) < len(course.feature.levels or []):
            editor["across"] = f"{name} (the {len(course.values)} commonest)"
        if forms.OWN_BANDS in forms.offered(tuner, name) and not course.is_levels:
            edges = forms.edges_of(tuner, name)
            written = (str(Day(e)) if course.feature.is_date else f"{e:.12g}" for e in edges)
            editor |= {"stops": pictures.band_stops(course, edges), "edges": ", ".join(written)}
        if levels := self.levels(name):
            groups, shares = (
                forms.groups_of(tuner, name),
                tuner.original.feature(name).distribution[1],
            )
            editor["levels"] = [
                [level(each), percent(share), groups.get(each, "")]
                for each, share in zip(levels, shares, strict=True)
            ]
        return editor


def _in_order(tuner: Tuner) -> list[Name]:
    """The original's most important columns first, so that no change of the draft moves a row."""
    ranked = tuner.original.ranking().terms if tuner.is_glm else []
    return list(dict.fromkeys([*(term[0] for term in ranked if len(term) == 1), *tuner.features]))
