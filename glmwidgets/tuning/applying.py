"""From a suggestion to the keywords that carry it out."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd

from glmwidgets.data.distribution import distribution
from glmwidgets.data.split import Split, as_names
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, choose
from glmwidgets.explanation.suggestions import words
from glmwidgets.fitting.families import is_huber
from glmwidgets.fitting.grids import MOST_CELLS
from glmwidgets.tuning.draft import Terms
from glmwidgets.tuning.settings import pairs_of


class Change(NamedTuple):
    """What a suggestion does to a draft."""

    words: str
    columns: tuple[Name, ...]  # of the term whose form the target has chosen, if any
    keywords: dict[str, Any]
    excluded: list[Name]
    found: Terms = ()  # pairs that a GAM had found by itself, and that are listed from now on


def change_for(
    suggestion: Any, settings: Any, model: Any, excluded: list[Name], train: Split
) -> Change:
    """For a draft with these ``settings`` and ``excluded`` features, and this fitted ``model``."""
    text, columns = _read(suggestion)
    for name in columns:
        choose("feature", name, [*model.features_, *excluded])
    forms = _Forms(settings, train)
    keywords: dict[str, Any] = {}
    found: Terms = ()
    if not columns and text in words.FAMILY_CHANGES and hasattr(settings, "family"):
        keywords = words.FAMILY_CHANGES[text] | {"power": None, "firth": False}
        keywords = {key: value for key, value in keywords.items() if hasattr(settings, key)}
    elif len(columns) == 1 and text in (words.curve(*columns), words.addition(*columns, True)):
        forms.give(*columns, "smooth")
    elif len(columns) == 1 and text == words.addition(*columns, False):
        if forms.is_plain(*columns) and forms.level_count(*columns) > MOST_CELLS:
            forms.give(*columns, "shrink")
    elif len(columns) == 2 and text == words.pair(*columns):
        pairs = pairs_of(settings, model)
        is_new = set(columns) not in map(set, pairs)
        keywords = {"interactions": [*pairs, columns] if is_new else pairs}
        forms.prepare_pair(columns)
        text += forms.in_words()
        if isinstance(settings.interactions, Integral):
            found = tuple(pairs)
    else:
        raise SettingError(
            f"{text!r}, with the columns {list(columns)}, is no suggestion for this model. Pass a "
            "row of suggestions(), as in tuner.apply(tuner.suggestions().iloc[0])."
        )
    keywords |= forms.keywords()
    return Change(
        text, columns, keywords, [name for name in excluded if name not in columns], found
    )


def _read(suggestion: Any) -> tuple[str, tuple[Name, ...]]:
    if isinstance(suggestion, pd.DataFrame) and len(suggestion) == 1:
        suggestion = suggestion.iloc[0]
    if hasattr(suggestion, "_asdict"):
        suggestion = suggestion._asdict()
    is_row = isinstance(suggestion, Mapping | pd.Series)
    if not is_row or "change" not in suggestion or "columns" not in suggestion:
        raise SettingError(
            "A suggestion is one row of suggestions(), with its change and columns, as in "
            f"tuner.apply(tuner.suggestions().iloc[0]); got a {type(suggestion).__name__}."
        )
    return str(suggestion["change"]), tuple(as_names(suggestion["columns"]))


class _Forms:
    """A draft's transforms, as a suggestion changes them."""

    def __init__(self, settings: Any, train: Split) -> None:
        self._settings, self._train = settings, train
        self._before = dict(settings.transforms or {})
        self._given: dict[Name, str] = {}
        self._smooths_by_default = hasattr(settings, "monotone")  # as a GAM does
        self._takes_smooth_terms = settings.fit_intercept and not (
            settings.l1_regularization
            or settings.firth
            or is_huber(getattr(settings, "family", None))
        )

    def give(self, name: Name, form: str) -> None:
        """Where nothing can be penalised by an estimated amount, a plain spline stands in."""
        if self._takes_smooth_terms:
            self._given[name] = form
        elif form == "smooth":
            self._given[name] = "spline"

    def is_plain(self, name: Name) -> bool:
        """Whether a column is a straight line, or a coefficient for each level."""
        form = self._before.get(name, "smooth" if self._smooths_by_default else "line")
        return isinstance(form, str) and form == "line"

    def level_count(self, name: Name) -> int:
        """0 for a number."""
        is_declared = name in as_names(self._settings.categorical)
        if self._train.preview.table.is_numeric(name) and not is_declared:
            return 0
        return int((self._train.tally(name).weights > 0).sum())

    def prepare_pair(self, pair: tuple[Name, ...]) -> None:
        """A pair is a penalised surface if either column is smooth or shrunk."""
        plain = [name for name in pair if self.is_plain(name)]
        for name in plain:
            if not self.level_count(name) and len(distribution(self._train, name).values) > 2:
                self.give(name, "smooth")
        default = "smooth" if self._smooths_by_default else None
        forms = [(self._before | self._given).get(name, default) for name in pair]
        if any(isinstance(form, str) and form in ("smooth", "shrink") for form in forms):
            return
        # A flag has one coefficient, which needs no shrinking, unless the other column has many.
        most = max(plain, key=self.level_count, default=None)
        if plain and self.level_count(most) > (2 if len(plain) == 2 else 0):
            self.give(most, "shrink")

    def in_words(self) -> str:
        """What else a pair has changed, to follow its name."""
        said = [
            f"{name} shrunk" if form == "shrink" else f"a curve in {name}"
            for name, form in self._given.items()
        ]
        return f", with {' and '.join(said)}" if said else ""

    def keywords(self) -> dict[str, Any]:
        if not self._given:
            return {}
        return {"transforms": self._before | self._given}
