"""One immutable state of the explorer, and the numbers that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from glmwidgets.data.table import Array, Name, Table
from glmwidgets.explanation import Explanation, Local, whatif
from glmwidgets.explanation.averages import overview
from glmwidgets.explanation.workings import Ranking


class FrozenEdits(dict[Name, Any]):
    """A dict that refuses changes, since no view would hear of them."""

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TypeError("Assign a new dict, as in manager.edits = manager.edits | {'age': 40}.")

    __setitem__ = __delitem__ = clear = pop = popitem = setdefault = update = _refuse

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        return self | other

    def __reduce__(self) -> Any:
        return FrozenEdits, (dict(self),)


@dataclass(frozen=True)
class Selection:
    """The manager's traits at one moment. Charts are functions of this."""

    models: Mapping[str, Explanation]
    model: str
    feature: Name | None = None
    sample_id: int = 0
    centered: bool = True
    original_scale: bool = True
    use_test: bool = False
    edits: Mapping[Name, Any] = field(default_factory=FrozenEdits)
    target_class: Any = None
    top_k: int = 10
    everyone: bool = False
    by: Name | None = None
    model_view: str = "coefficients"
    model_order: bool = False
    factors: bool = False
    notice: str = ""  # what the last change could not keep, or had to choose
    _place: "tuple[_Together, int] | None" = field(default=None, init=False, compare=False)

    @cached_property
    def explanation(self) -> Explanation:
        """The chosen model, for the chosen class."""
        chosen = self.models[self.model]
        return chosen if self.target_class is None else chosen.for_class(self.target_class)

    @property
    def n_rows(self) -> int:
        """The size of the chosen split."""
        return len(self.explanation.split(self.use_test))

    @property
    def ranking(self) -> Ranking:
        """Importance, as far as it is known."""
        return self.explanation.ranking(self.use_test, wait=False)

    @cached_property
    def active_edits(self) -> dict[Name, Any]:
        """The edits to columns that this model has."""
        return {k: v for k, v in self.edits.items() if self.explanation.can_edit(k)}

    @property
    def shown_feature(self) -> Name | None:
        """The picked feature or else the most important one."""
        return (
            self.feature if self.feature is not None else next(iter(self.ranking.terms), [None])[0]
        )

    @property
    def shown_by(self) -> Name | None:
        """The second column of the Effect chart, unless that is also the first."""
        return None if self.by == self.shown_feature else self.by

    @cached_property
    def change(self) -> overview.Change:
        """What the edits do to all the rows."""
        return overview.change(self.explanation, self.use_test, self.active_edits)

    @cached_property
    def pair(self) -> pd.DataFrame:
        """The row's grid over `shown_feature` and `by`."""
        row = self.sample_id, self.use_test, self.active_edits
        return self.explanation.interaction(self.shown_feature, self.by, *row)

    @cached_property
    def _together(self) -> "tuple[_Together, int]":
        if self._place is not None:
            return self._place
        return _Together(replace(self), self.row, [self.sample_id]), 0

    @property
    def row(self) -> Table:
        """The row, with its edits."""
        return self.explanation.row(self.sample_id, self.use_test, self.active_edits)

    @property
    def own_row(self) -> Table:
        """The row as the data has it."""
        return self.explanation.row(self.sample_id, self.use_test)

    @property
    def local(self) -> Local:
        """The row's explanation, with its edits."""
        return self._together[0].locals[self._together[1]]

    @property
    def unedited(self) -> Local | None:
        """The row's explanation without its edits, if it has any."""
        return self._together[0].unedited if self.active_edits else None

    @property
    def curve(self) -> tuple[whatif.EffectCurve, Array]:
        """The row with `shown_feature` swept, and the slopes of link and prediction at the row."""
        together, at = self._together
        curves, slopes = together.curves(self.shown_feature)
        return curves[at], slopes[at]

    def stops(self, name: Name) -> list[Any]:
        """The values along a column's slider, or in its list."""
        feature = self.explanation.feature(name)
        return feature.stops_for(self.own_row.value(name)) if feature.is_date else feature.grid

    def edited(self, name: Name, value: Any) -> FrozenEdits:
        """The edits with one more; for one row, a column's own value undoes its edit."""
        own = self.explanation.feature(name).value_in(self.own_row)
        undoes = value == own and not self.everyone
        others = {key: kept for key, kept in self.edits.items() if key != name}
        return FrozenEdits(others if undoes else {**self.edits, name: value})

    def with_values(self, name: Name, values: Sequence[Any]) -> list["Selection"]:
        """This selection with each value as a further edit, computed together."""
        rows = self._together[0].rows.take([self._together[1]] * len(values), {name: list(values)})
        variants = [replace(self, edits=self.edited(name, value), notice="") for value in values]
        return _Together(self, rows, [self.sample_id] * len(values)).share(variants)

    def with_rows(self, ids: Sequence[int]) -> list["Selection"]:
        """This selection at each of these rows, computed together."""
        rows = self.explanation.split(self.use_test).rows(ids)
        variants = [replace(self, sample_id=at, edits=FrozenEdits(), notice="") for at in ids]
        return _Together(self, rows, ids).share(variants)


class _Together:
    """The numbers of selections that differ only in their row."""

    def __init__(self, base: Selection, rows: Table, ids: Sequence[int]) -> None:
        self.base, self.rows, self.ids = base, rows, ids
        self._curves: dict[Name, tuple[list[whatif.EffectCurve], Array]] = {}

    def share(self, selections: list[Selection]) -> list[Selection]:
        for at, selection in enumerate(selections):
            object.__setattr__(selection, "_place", (self, at))
        return selections

    @cached_property
    def locals(self) -> list[Local]:
        s = self.base
        return s.explanation.locals(self.rows, self.ids, s.centered, s.use_test, s.original_scale)

    @cached_property
    def unedited(self) -> Local:
        s = self.base
        return s.explanation.local(s.sample_id, s.centered, s.use_test, s.original_scale)

    def curves(self, name: Name) -> tuple[list[whatif.EffectCurve], Array]:
        if name not in self._curves:
            explanation = self.base.explanation
            arguments = explanation.output, self.rows, explanation.feature(name)
            self._curves[name] = whatif.curves(*arguments), np.asarray(whatif.slopes(*arguments))
        return self._curves[name]
