"""The design of the estimators: from their keywords and the training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from glmwidgets.fitting.merging import merged, merges_values
from glmwidgets.fitting.smoothing import LINE, SHRINK, SMOOTH_FORMS
from glmwidgets.fitting.smoothing.curves import knots_each
from glmwidgets.fitting.smoothing.surfaces import surface_block
from glmwidgets.fitting.smoothing.terms import shrunk, smooth_block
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
    monotone: Mapping[Name, int] = field(default_factory=dict)
    smooth_by_default: bool = False  # whether a column with no transform is a curve, or is shrunk

    def learn(self, split: Split, features: list[Name], target: Target) -> tuple[Design, Design]:
        """The design, and the one to train on, which differs where a column is cross-fitted."""
        table = split.preview.table
        self.check(table, features)
        if isinstance(table, SparseTable):
            lines = Numbers.of(features)
            self._learn_scale(lines, split, shift=False)
            design = Design([Block((lines,))], self.intercept, self.offset)
            return design, design

        multiplied = {name for group in self.interactions for name in group}
        special = {*self.categorical, *self.transforms, *self.reference, *multiplied}
        smooth = self._smooth_blocks(split, features, target)
        special.update(smooth)
        outcome = cache(lambda: outcome_of(split.whole("Target encoding"), target, self.offset))
        blocks, main, held_out, saw_target = [], {}, {}, []
        for plain, run in groupby(
            features, lambda n: n not in special and table.is_numeric(n) and not table.has_gaps(n)
        ):
            if plain:
                blocks.append(Block((Numbers.filled(split, list(run)),)))
                continue
            for name in run:
                if name in smooth:
                    main[name] = smooth[name].factors[0]
                    flags = (shrunk(flag.factors[0]) for flag in _missing_flag(table, main[name]))
                    blocks += [smooth[name], *flags]
                    continue
                main[name], stand_in, how = self._basis(split, name, outcome)
                if stand_in is not None:
                    held_out[main[name]] = stand_in
                    saw_target.append(str(how))
                blocks += [Block((main[name],)), *_missing_flag(table, main[name])]
        if not self.intercept:  # as in R, the first factor then has no reference level
            first = next((b for b in blocks if isinstance(b.factors[0], Levels)), Block(()))
            first.full = frozenset(first.factors)
        for group in self._products(features):
            if smooth.keys().isdisjoint(group):
                blocks.append(Block(tuple(main[name] for name in group)))
            else:
                _check_pair(group, smooth)
                blocks.append(surface_block(split, main[group[0]], main[group[1]]))
        check_size(blocks, len(table), self.penalised or bool(smooth))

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

    def check(self, table: Table, features: list[Name]) -> None:
        """Refuse keywords of the wrong shape, or that name a column which is no feature."""
        choose("scale", self.scale, ["minmax", "standard", None])
        dicts = {
            "reference": self.reference,
            "transforms": self.transforms,
            "monotone": self.monotone,
        }
        for keyword, value in dicts.items():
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
            **dicts,
            "interactions": [name for group in self.interactions for name in group],
        }
        if self.smooth_by_default and isinstance(table, SparseTable):
            raise SettingError(
                "Curves need a DataFrame or a dense array, not a sparse matrix. Convert it with "
                "toarray(), or use a GLM estimator."
            )
        for keyword, names in named.items():
            if names and isinstance(table, SparseTable):
                raise SettingError(
                    f"{keyword} needs a DataFrame; a sparse matrix is used as it is."
                )
            for name in set(names).difference(features):
                choose(f"column in {keyword}:", name, features)

    def _smooth_blocks(
        self, split: Split, features: list[Name], target: Target
    ) -> dict[Name, Block]:
        """The term of each column that is smooth or shrunk."""
        if not self.smooth_by_default:
            features = [name for name in features if name in self.transforms]
        forms = {name: form for name in features if (form := self._smooth_form(split, name))}
        curves = sum(form != SHRINK for form in forms.values())
        knots = knots_each(curves * target.n_effects)
        return {
            name: smooth_block(
                split,
                name,
                form,
                self._is_categorical(split, name),
                self.reference.get(name),
                knots,
            )
            for name, form in forms.items()
        }

    def _smooth_form(self, split: Split, name: Name) -> str | None:
        """Which of the `SMOOTH_FORMS` a column has, if any."""
        usual = SHRINK if self._is_categorical(split, name) else "smooth"
        form, direction = self.transforms.get(name, usual), self.monotone.get(name, 0)
        choose(f"direction of {name!r} in monotone:", direction, [1, -1, 0])
        is_smooth = isinstance(form, str) and form in SMOOTH_FORMS
        if direction:
            wanted = "increasing" if direction > 0 else "decreasing"
            if not (is_smooth and form in ("smooth", wanted)):
                what = "has another transform" if name in self.transforms else "holds categories"
                raise SettingError(
                    f"Only a curve can be monotone, and column {name!r} {what}. Take it out of "
                    "monotone, or let it be a curve."
                )
            return wanted
        if is_smooth and form == SHRINK and name not in {*self.transforms, *self.categorical}:
            check_categorical(split.preview.table, name)
        return form if is_smooth else None

    def _is_categorical(self, split: Split, name: Name) -> bool:
        return name in self.categorical or not split.preview.table.is_numeric(name)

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
        categorical = self._is_categorical(split, name)
        if isinstance(part := self.transforms.get(name), str) and part in PARTS:
            return Learned(DatePart.of(split, name, part, reference))
        if merges_values(part):
            return Learned(merged(split, name, part, reference, categorical))
        is_line = isinstance(part, str) and part == LINE
        if is_line and categorical:
            raise SettingError(
                f"Column {name!r} holds categories, so it cannot be a line. Use 'onehot' or 'ordinal'."
            )
        if name in self.transforms and not is_line:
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


def _check_pair(group: tuple[Name, ...], smooth: Mapping[Name, Block]) -> None:
    """Refuse an interaction with a smooth or shrunk column that cannot be a surface."""
    if len(group) > 2:
        raise SettingError(
            f"A smooth or shrunk column can be in a pair, but not in {group!r}. List the pairs, or "
            "give these columns other transforms."
        )
    for name in filter(smooth.__contains__, group):
        if smooth[name].is_monotone:
            raise SettingError(
                f"Column {name!r} is monotone, which a pair would undo. Take {group!r} out of "
                "interactions, or leave the column free."
            )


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
