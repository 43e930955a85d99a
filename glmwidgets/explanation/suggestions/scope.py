"""What could be suggested: what the model has not got already, and could be given."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.checks import column_fault
from glmwidgets.data.distribution import distribution
from glmwidgets.data.identifiers import identifiers
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Name
from glmwidgets.errors import DataError, log_handled
from glmwidgets.fitting.bases import Levels

_ROWS_COMPARED, _LEAST_ROWS_COMPARED = 5000, 10  # with the target
_SAME_ORDER = 0.9999  # a rank correlation with the target that only a function of it has


class Scope(NamedTuple):
    """The columns to test."""

    curves: list[Name]  # numbers whose term is not yet as flexible as a curve
    banded: list[Name]  # numbers cut into bands on purpose: allowed for, but never suggested
    left_out: list[Name]
    pairable: list[Name]
    paired: set[frozenset[Name]]  # the pairs that share a term already

    @property
    def pair_count(self) -> int:
        """How many pairs could be suggested."""
        own = set(self.pairable)
        return len(own) * (len(own) - 1) // 2 - sum(pair <= own for pair in self.paired)


def scope_of(model: DesignAdapter, split: Split, unused: Sequence[Name]) -> Scope:
    """``unused`` are the columns that came with the rows, and that the model could be given."""
    table, design = split.preview.table, model.design
    smooth: set[Name] = set()
    banded: set[Name] = set()
    paired: set[frozenset[Name]] = set()
    for block in design.blocks:
        columns = {name for factor in block.factors for name in factor.columns}
        if len(columns) > 1 and not block.is_lines:
            paired.update(map(frozenset, combinations(columns, 2)))
        elif block.roughness is not None:
            smooth |= columns
        elif isinstance(block.factors[0], Levels):
            banded |= columns
    features = [n for n in model.features if n not in model.texts and _is_readable(split, n)]
    numbers = [
        name
        for name in features
        if table.is_numeric(name)
        and name not in smooth
        and model.levels(name) is None
        and len(distribution(split, name).values) > 2
    ]
    unpairable = {*_monotone(model), *design.date_parts}
    return Scope(
        [name for name in numbers if name not in banded],
        [name for name in numbers if name in banded],
        [name for name in unused if _is_readable(split, name) and _could_be_added(split, name)],
        [name for name in features if name not in unpairable],
        paired,
    )


def _monotone(model: DesignAdapter) -> list[Name]:
    """The columns that must only rise or only fall, which a pair would undo."""
    forms: Mapping[Name, object] = getattr(model.estimator, "transforms", None) or {}
    directions: Mapping[Name, int] = getattr(model.estimator, "monotone", None) or {}
    worded = (name for name, form in forms.items() if isinstance(form, str))
    return [
        *(name for name in worded if str(forms[name]).startswith(("increasing", "decreasing"))),
        *(name for name, direction in directions.items() if direction),
    ]


def _is_readable(split: Split, name: Name) -> bool:
    """Not so for a column of lists, or with infinite numbers, or with too many levels to count."""
    try:
        split.spread(name) if split.preview.table.is_numeric(name) else split.tally(name)
    except (DataError, TypeError):
        log_handled("A column cannot be tested")
        return False
    return True


def _could_be_added(split: Split, name: Name) -> bool:
    rows = split.preview
    if rows.table.is_numeric(name):
        if rows.weights is not None and np.array_equal(rows.table.numbers(name), rows.weights):
            return False
    elif identifiers(split, [name]) or column_fault(rows.table, name):
        return False
    return not _is_the_target(split.sample(_ROWS_COMPARED), name)


def _is_the_target(rows: MemorySplit, name: Name) -> bool:
    """Whether a column is the target, is named in its formula, or is the target in other units."""
    assert rows.y is not None
    if rows.y.name is not None and re.search(
        rf"(?<![\w.]){re.escape(str(name))}(?![\w.])", str(rows.y.name)
    ):
        return True
    if len(rows) < _LEAST_ROWS_COMPARED:
        return False
    target, column = (
        pd.factorize(rows.y, sort=rows.y.dtype != object)[0],
        rows.table.codes(name).codes,
    )
    if np.ptp(target) == 0 or np.ptp(column) == 0:
        return False
    if not rows.table.is_numeric(name):  # the same classes under other labels
        return bool(np.array_equal(pd.factorize(target)[0], pd.factorize(column)[0]))
    ranks = pd.DataFrame({"target": target, "column": rows.table.numbers(name)})
    return bool(abs(ranks.corr("spearman").iat[0, 1]) > _SAME_ORDER)
