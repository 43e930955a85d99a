"""The design of the estimators: from their keywords and the training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations, groupby
from typing import Any

import numpy as np

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.split import Split, is_column_name
from glmwidgets.data.table import Name, SparseTable, Table
from glmwidgets.errors import SettingError, choose
from glmwidgets.fitting.bases import Basis, Curve, Encoded, Levels, Numbers
from glmwidgets.fitting.date_parts import PARTS, DatePart
from glmwidgets.fitting.design import Block, Design, Offset
from glmwidgets.fitting.limits import MAX_TERMS, check_size, check_terms
from glmwidgets.fitting.target_encoding import Outcome, outcome_of
from glmwidgets.fitting.training import Target
from glmwidgets.fitting.transforms import Learned, as_transformer, transformed

_MOST_STEPS_NAMED = 3


@dataclass(frozen=True)
class Recipe:
    """The estimators' keywords that shape the design."""

    scale: str | None
    categorical: Sequence[Name]
    reference: Mapping[Name, Any]
    transforms: Mapping[Name, Any]
    interactions: Sequence[Sequence[Name]]
    intercept: bool
    offset: Offset
    penalised: bool = True

    def learn(self, split: Split, features: list[Name], target: Target) -> tuple[Design, Design]:
        """The design, and the one to train on, which differs where a column is cross-fitted."""
        table = split.preview.table
        self._check(table, features)
        if isinstance(table, SparseTable):
            lines = Numbers.of(features)
            self._learn_scale(lines, split, shift=False)
            design = Design([Block((lines,))], self.intercept, self.offset)
            return design, design

        multiplied = {name for group in self.interactions for name in group}
        special = {*self.categorical, *self.transforms, *self.reference, *multiplied}
        outcome = cache(lambda: outcome_of(split.whole("Target encoding"), target, self.offset))
        blocks, main, held_out, saw_target = [], {}, {}, []
        for plain, run in groupby(
            features, lambda n: n not in special and table.is_numeric(n) and not table.has_gaps(n)
        ):
            if plain:
                blocks.append(Block((Numbers.filled(split, list(run)),)))
                continue
            for name in run:
                main[name], stand_in, how = self._basis(split, name, outcome)
                if stand_in is not None:
                    held_out[main[name]] = stand_in
                    saw_target.append(str(how))
                blocks += [Block((main[name],)), *_missing_flag(table, main[name])]
        if not self.intercept:  # as in R, the first factor then has no reference level
            first = next((b for b in blocks if isinstance(b.factors[0], Levels)), Block(()))
            first.full = frozenset(first.factors)
        blocks += [Block(tuple(main[n] for n in group)) for group in self._products(features)]
        check_size(blocks, len(table), self.penalised)

        design = Design(blocks, self.intercept, self.offset)
        for basis in design.bases:
            self._learn_scale(basis, split, shift=self.intercept)
        if not held_out:
            return design, design
        design.saw_target = " and in ".join(saw_target[:_MOST_STEPS_NAMED])
        for basis, stand_in in held_out.items():
            stand_in.shift, stand_in.scale = basis.shift, basis.scale
        swapped = [replace(b, factors=tuple(held_out.get(f, f) for f in b.factors)) for b in blocks]
        return design, replace(design, blocks=swapped)

    def _check(self, table: Table, features: list[Name]) -> None:
        choose("scale", self.scale, ["minmax", "standard", None])
        for keyword, value in {"reference": self.reference, "transforms": self.transforms}.items():
            if not isinstance(value, Mapping):
                raise SettingError(
                    f"{keyword} must be a dict whose keys are columns; got {value!r}."
                )
        for group in self.interactions:
            if is_column_name(group) or len(set(group)) < max(len(group), 2):
                raise SettingError(
                    f"Each interaction is two or more different columns, as in "
                    f"interactions=[('a', 'b')]; got {group!r}. For a square, use the 'poly' transform."
                )
        named = {
            "categorical": self.categorical,
            "reference": self.reference,
            "transforms": self.transforms,
            "interactions": [name for group in self.interactions for name in group],
        }
        for keyword, names in named.items():
            if names and isinstance(table, SparseTable):
                raise SettingError(
                    f"{keyword} needs a DataFrame; a sparse matrix is used as it is."
                )
            for name in set(names).difference(features):
                choose(f"column in {keyword}:", name, features)

    def _products(self, features: list[Name]) -> list[tuple[Name, ...]]:
        """Each interaction with those below it, without which the fit would depend on units."""
        found: dict[frozenset[Name], tuple[Name, ...]] = {}
        check_terms(sum(2 ** len(group) - len(group) - 1 for group in self.interactions), MAX_TERMS)
        for group in self.interactions:
            for size in range(2, len(group) + 1):
                for names in combinations(group, size):
                    found.setdefault(frozenset(names), names)
        # Three-way products list their factors as the pairs do, so that they expand into them.
        if any(len(names) > 2 for names in found):
            found = {key: tuple(sorted(key, key=features.index)) for key in found}
        return sorted(found.values(), key=len)

    def _basis(self, split: Split, name: Name, outcome: Callable[[], Outcome]) -> Learned:
        declared, reference = name in self.categorical, self.reference.get(name)
        categorical = declared or not split.preview.table.is_numeric(name)
        if isinstance(part := self.transforms.get(name), str) and part in PARTS:
            return Learned(DatePart.of(split, name, part, reference))
        if name in self.transforms:
            transformer = as_transformer(self.transforms[name])
            return transformed(split, name, transformer, outcome, reference, categorical)
        if categorical:
            if not declared:
                check_categorical(split.preview.table, name)
            return Learned(Levels.learn(split, name, reference))
        if reference is not None:
            raise SettingError(
                f"Column {name!r} is numeric, so it has no reference level. Add it to categorical."
            )
        return Learned(Numbers.filled(split, [name]))

    def _learn_scale(self, basis: Basis, split: Split, shift: bool) -> None:
        if self.scale is None or not basis.measured:
            return
        if self.scale == "minmax":
            origin, high = basis.extremes(split)
            size = high - origin
        else:
            origin, variance = basis.moments(split)
            size = np.sqrt(variance)
        basis.shift = origin if shift else 0.0
        basis.scale = np.where(size > 1e-14 * np.abs(origin), size, 1.0)


def _missing_flag(table: Table, basis: Basis) -> list[Block]:
    """A flag for where a numeric column was imputed."""
    name, source = basis.label, basis.origin
    if isinstance(basis, Levels):  # bins have one for the gaps
        return []
    if not isinstance(source, Numbers) or not table.has_gaps(name):
        return []
    flag = Curve(name, (name,), [f"{name} is missing"], partial(_is_missing, name), measured=False)
    return [Block((flag,))]


def _is_missing(name: Name, table: Table) -> Encoded:
    return Encoded(np.array([[0.0], [1.0]]), np.isnan(table.numbers(name)).astype(np.uint8))
