"""The tables of average effects, average predictions, contrasts and pairs of levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.protocols import LinearModel
from glmwidgets.data.dates import outward
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Edits, Name
from glmwidgets.errors import SettingError, UnavailableError, choose, listing
from glmwidgets.explanation.averages.comparisons import (
    Comparison,
    compared_levels,
    comparisons_of,
    level_name,
)
from glmwidgets.explanation.averages.estimates import (
    SCALES,
    Estimates,
    averages,
    effect_columns,
    on_scale,
    prediction_columns,
)
from glmwidgets.explanation.averages.groups import Groups
from glmwidgets.explanation.averages.scenarios import Scenario, Set
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.workings import Workings

TREE_ROWS = 10_000  # trees are run again for every scenario, so a longer table is sampled
MAX_PAIRED_LEVELS = 100


@dataclass(frozen=True)
class Everyone:
    """A model, and the rows that its predictions are averaged over."""

    model: Workings
    rows: Split
    out_of: int  # the size of the split, of which the rows may be a sample

    @classmethod
    def of(
        cls, model: Workings, use_test: bool = False, most_rows: int | None = None
    ) -> "Everyone":
        """All the rows of a split or, given a limit, a seeded sample in memory."""
        split = model.split(use_test)
        if most_rows is None and not model.info.is_linear and len(split) > TREE_ROWS:
            most_rows = TREE_ROWS
        if most_rows is None:
            return cls(model, split, len(split))
        sample = split.remember((cls, most_rows), lambda: split.sample(most_rows))
        return cls(model, sample, len(split))

    def effects(self, features: Any, by: Name | None, scale: str) -> pd.DataFrame:
        """See `Explanation.average_effects`."""
        self._check_scale(scale)
        chosen = self._features(features)
        wanted = [each for f in chosen for each in comparisons_of(self.model, f, scale)]
        compared = {each.feature for each in wanted}
        notes = [
            f"{f.name!r} has only one value, so it has no effect to average."
            for f in chosen
            if f.name not in compared
        ]
        gappy = [
            f.name
            for f in chosen
            if compared_levels(f) is None and self.rows.preview.table.has_gaps(f.name)
        ]
        if gappy:
            notes.append(f"The effect of {listing(gappy)} is over the rows that have a value.")
        if features is None and len(chosen) < len(self.model.features):
            notes.append("Columns of free text are left out.")
        labels: dict[str, list[Any]] = {"feature": [each.feature for each in wanted]}
        labels["contrast"] = [each.label for each in wanted]
        return self._compared(wanted, labels, by, scale, notes)

    def predictions(self, name: Name, values: Any, by: Name | None) -> pd.DataFrame:
        """See `Explanation.average_predictions`."""
        feature = self._feature(name)
        if values is None:
            values = compared_levels(feature) or feature.grid
        elif isinstance(values, str) or not np.iterable(values):
            values = [values.item() if isinstance(values, np.ndarray) else values]
        values = [feature.accept(value) for value in values]
        groups, output = Groups.of(self.model, by, self.rows), self.model.output
        found, used = averages(output, self.rows, [Set({name: v}) for v in values], groups)
        return self._table({"value": values}, groups, used, prediction_columns(output, found), [])

    def contrast(self, start: Edits, end: Edits, by: Name | None, scale: str) -> pd.DataFrame:
        """See `Explanation.contrast`."""
        self._check_scale(scale)
        comparison = Comparison(None, "", self._scenario(end), self._scenario(start))
        table = self._compared([comparison], {}, by, scale, [])
        if any(map(self._is_chosen, [*start, *end])):
            table["p_value"] = np.nan
        return table

    def pairwise(self, name: Name, scale: str) -> pd.DataFrame:
        """See `Explanation.pairwise`."""
        self._check_scale(scale)
        feature = self._feature(name)
        levels = compared_levels(feature)
        if levels is None:
            raise UnavailableError(
                f"{name!r} is a number, so it has no levels to pair. Compare two of its values "
                f"with contrast({{{name!r}: ...}}, {{{name!r}: ...}})."
            )
        if len(levels) > MAX_PAIRED_LEVELS:
            raise UnavailableError(
                f"{name!r} has {len(levels):,} levels, and at most {MAX_PAIRED_LEVELS} are paired. "
                "average_effects compares each with the reference, and contrast any two."
            )
        scenarios = [Set({name: level}) for level in levels]
        pairs = list(combinations(range(len(levels)), 2))
        wanted = [Comparison(name, "", scenarios[b], scenarios[a]) for a, b in pairs]
        if feature.part is not None:
            levels = [level_name(feature, level) for level in levels]
        labels = {"first": [levels[a] for a, _ in pairs], "second": [levels[b] for _, b in pairs]}
        table = self._compared(wanted, labels, None, scale, [])
        table["p_value"] = _holm(table["p_value"].to_numpy())
        return table

    # Arguments

    def _feature(self, name: Name) -> Feature:
        feature = self.model.feature(name)
        if feature.role == "exposure" and name not in self.model.features:
            raise SettingError(
                f"Averages are per unit of the exposure {name!r}, so changing it would change "
                "nothing. Multiply the result by the exposure that you want."
            )
        return feature

    def _features(self, names: Any) -> list[Feature]:
        if names is None:
            features = map(self.model.feature, self.model.features)
            return [feature for feature in features if not feature.is_free_text]
        is_one = self.model.can_edit(names) or isinstance(names, str)
        names = [names] if is_one or not isinstance(names, Iterable) else names
        return [self._feature(name) for name in names]

    def _scenario(self, edits: Edits) -> Set:
        if not isinstance(edits, Mapping):
            raise SettingError(
                "start and end are each a dict of column to value, or {} for the rows as they "
                f"are; got {edits!r}."
            )
        return Set({name: self._feature(name).accept(value) for name, value in edits.items()})

    def _check_scale(self, scale: str) -> None:
        choose("scale", scale, SCALES)
        if scale == "odds_ratio" and not self.model.info.predicts_probability:
            raise UnavailableError(
                "Only a probability has odds, and this model predicts another kind of number. "
                "Use scale='ratio' or 'difference'."
            )

    # Results

    def _is_chosen(self, name: Name) -> bool:
        """Whether a column's bands or groups were chosen because the target differs between them."""
        model = self.model.output.adapter
        return isinstance(model, LinearModel) and name in model.chosen_terms

    def _compared(
        self,
        wanted: Sequence[Comparison],
        labels: dict[str, list[Any]],
        by: Name | None,
        scale: str,
        notes: list[str],
    ) -> pd.DataFrame:
        groups, output = Groups.of(self.model, by, self.rows), self.model.output
        place: dict[Scenario, int] = {}
        for each in wanted:
            for scenario in filter(None, [each.start, each.end]):
                place.setdefault(scenario, len(place))
        found, used = averages(output, self.rows, list(place), groups)
        found = on_scale(found, scale)
        effects = [found[[]]]
        for each in wanted:
            effect = found[[place[each.end]]]
            if each.start is not None:
                effect -= found[[place[each.start]]]
            effects.append(effect.mapped(effect.values / each.per, np.array(1 / each.per)))
        columns = effect_columns(output, Estimates.stacked(effects), scale)
        columns["p_value"][[self._is_chosen(each.feature) for each in wanted]] = np.nan
        return self._table(labels, groups, used, columns, notes)

    def _table(
        self,
        labels: dict[str, list[Any]],
        groups: Groups,
        used: Array,
        numbers: dict[str, Array],
        notes: list[str],
    ) -> pd.DataFrame:
        """A row for each entry of ``labels`` in each group. It has a note only where one is needed."""
        columns: dict[Name, Any] = {
            name: label_column([value for value in values for _ in used])
            for name, values in labels.items()
        }
        if groups.name is not None:
            name = f"by {groups.name}" if groups.name in [*labels, *numbers] else groups.name
            columns[name] = label_column([groups.labels[at] for at in used] * len(numbers["note"]))
        table = pd.DataFrame(columns | {name: each.ravel() for name, each in numbers.items()})
        if not (table["note"] != "").any():
            del table["note"]
        table.attrs = {"rows": len(self.rows), "notes": notes + self._notes()}
        return table

    def _notes(self) -> list[str]:
        notes, adapter = [], self.model.output.adapter
        if len(self.rows) < self.out_of:
            notes.append(f"Over a seeded sample of {len(self.rows):,} of {self.out_of:,} rows.")
        if adapter.offset.exposure is not None:
            notes.append(f"Predictions are per unit of {adapter.offset.exposure!r}.")
        if adapter.backward is not None:
            notes.append("These average back-transformed predictions, which are not means.")
        return notes


def label_column(values: list[Any]) -> pd.Series:
    """Names or levels as the user has them, with None for missing and Timestamps for dates."""
    values = list(map(outward, values))
    return pd.Series(values, dtype=object if None in values or not values else None)


def _holm(p_values: Array) -> Array:
    """Holm's (1979) step-down adjustment, over the tests that there are."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = p_values.copy()
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
