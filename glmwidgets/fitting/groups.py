"""A column's levels, merged into groups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from glmwidgets.data.dates import inward, outward
from glmwidgets.data.notes import Note
from glmwidgets.data.spellings import Speller
from glmwidgets.data.split import Split
from glmwidgets.data.summaries import Tally
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import SettingError, listing, plain, unknown
from glmwidgets.fitting.bases import MISSING, Gap, Levels


@dataclass(eq=False)
class Groups(Levels):
    """One flag per group. The user's column still holds the levels of ``source``."""

    source: Levels = field(kw_only=True)
    membership: Array = field(kw_only=True)  # each of those levels' group
    absent: tuple[Any, ...] = field(default=(), kw_only=True)  # given a group, but in no row

    @property
    def by_level(self) -> dict[Any, Any]:
        """Each level's group, as a user would give them."""
        pairs = zip(self.source.levels, self.membership, strict=True)
        return {outward(level): outward(self.levels[at]) for level, at in pairs}

    def positions(self, table: Table) -> Array:
        lookup = np.r_[self.membership, self.width].astype(np.min_scalar_type(self.width))
        return lookup.take(self.source.positions(table))

    def gaps(self, split: Split) -> list[Gap]:
        gaps = self.source.gaps(split)
        if not gaps:
            return []
        group = self.membership[self.source.position_of(None)]
        if (self.membership == group).sum() == 1:
            return gaps
        remedy = f"that is in the group {self.names[group]!r}"
        return [gaps[0]._replace(remedy=remedy, general_remedy="A missing level can join a group.")]

    def level_notes(self, split: Split) -> list[Note]:
        name, notes = self.label, self.source.level_notes(split)
        if self.absent:
            text = (
                f"The groups of {name!r} name levels that no training row has "
                f"({listing(self.absent, 5)}). Correct any that are misspelt."
            )
            notes.append(Note("absent_levels", text, [name]))
        if self.width == 1 and self.source.width > 1:
            text = f"The levels of {name!r} are all one group, so it can have no effect."
            if self.is_chosen:
                text += (
                    " No groups were found between which the target differs by more than chance."
                )
            notes.append(Note("one_group", text, [name]))
        return notes


def grouped(split: Split, name: Name, given: Mapping[Any, Any], reference: Any) -> Groups:
    """The basis for a dict of level to group. A level that it leaves out is a group of that name.

    The reference is a group, or a level in it.
    """
    source = Levels.learn(split, name)
    group_of = _read_groups(source, given)
    known = set(source.levels)
    absent = tuple(level for level in group_of if level not in known)
    if group_of and len(absent) == len(group_of):
        raise SettingError(
            f"A dict in transforms maps each level to its group, but {name!r} has none of "
            f"{listing(absent, 5)}. Its levels are {listing(source.names)}."
        )

    shares: dict[Any, float] = {}
    for level, share in zip(source.levels, source.shares, strict=True):
        group = group_of.get(level, level)
        shares[group] = shares.get(group, 0) + share
    order = [group for group in shares if group is not None]
    weights = np.array(list(shares.values()))
    flags = Levels.of_tally(name, Tally(list(shares), weights, weights), order, None)

    # A level with no training rows can still be predicted, if its group has some.
    source = _with_levels(source, [level for level in absent if group_of[level] in shares])
    place = {group: at for at, group in enumerate(flags.levels)}
    membership = np.array([place[group_of.get(level, level)] for level in source.levels])
    groups = Groups(**vars(flags), source=source, membership=membership, absent=absent)
    if reference is not None:
        groups.reference, groups.chosen_reference = _reference_position(groups, reference), True
    return groups


def _read_groups(source: Levels, given: Mapping[Any, Any]) -> dict[Any, Any]:
    """The user's dict, with each level spelt as the training rows spell it."""
    speller, known = Speller(source.levels), set(source.levels)
    group_of: dict[Any, Any] = {}
    for key, value in given.items():
        if not isinstance(value, Hashable):
            raise SettingError(
                f"A dict in transforms maps each level of {source.label!r} to one group, as in "
                f"{{'Kent': 'south', 'Devon': 'south'}}; got {plain(key)!r}: {value!r}."
            )
        level, group = _as_level(key), _as_level(value)
        if level not in known:
            level = speller.level(level)
        if level == MISSING and level not in known:
            level = None
        if group_of.setdefault(level, group) != group:
            raise SettingError(
                f"The level {level!r} of {source.label!r} is given two groups, "
                f"{listing([group_of[level], group])}, in different spellings. Keep one."
            )
    return group_of


def _as_level(value: Any) -> Any:
    if types.is_scalar(value) and pd.isna(value):
        return None
    return inward(pd.Timestamp(value) if isinstance(value, np.datetime64) else plain(value))


def _with_levels(source: Levels, extra: list[Any]) -> Levels:
    """The levels, and then some that have no rows."""
    names = [MISSING if level is None else str(level) for level in extra]
    shares = np.r_[source.shares, np.zeros(len(extra))]
    return replace(source, names=source.names + names, levels=source.levels + extra, shares=shares)


def _reference_position(groups: Groups, reference: Any) -> int:
    if str(reference) in groups.names:
        return groups.names.index(str(reference))
    at = groups.source.position_of(_as_level(reference))
    if at == groups.source.width:
        message = unknown(f"reference group of {groups.label!r}", reference, groups.names)
        raise SettingError(f"{message} Or give a level that is in the group.")
    return int(groups.membership[at])
