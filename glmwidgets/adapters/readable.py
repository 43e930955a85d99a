"""Another library's coefficients, restated in the user's units wherever that is exact."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.adapters.columns.expansion import Expansion, Lookup, Text
from glmwidgets.adapters.foreign_model import ForeignModel
from glmwidgets.adapters.protocols import Coefficients
from glmwidgets.data.free_text import is_free_text
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.errors import log_handled
from glmwidgets.fitting.bases import Basis, Encoded, Levels, Numbers
from glmwidgets.fitting.design import INTERCEPT, joined
from glmwidgets.fitting.inference.validity import is_likelihood_fit

_SAMPLE = 20_000
_CANCELLED = 1e-12  # a sum this small beside its parts is zero but for rounding
_EXACT_COLUMNS = 500  # more transformed columns than this are measured on a sample


class _Restated(NamedTuple):
    """Rows of the table, as combinations of one basis's coefficients."""

    features: list[Name]
    names: list[Any]
    notes: list[str]
    per_unit: list[bool]
    rows: Any  # one per name, over the basis's columns
    zero: Array  # the basis's columns where all those rows contribute nothing


def readable_coefficients(
    model: ForeignModel, expansion: Expansion, train: Split, others: Split, original_scale: bool
) -> Coefficients:
    """Slopes for straight lines and a row per level for flags; otherwise the model's own columns.

    ``others`` are the training rows that are not separated.
    """
    design, to_design = expansion.design, expansion.to_design
    interacting = {name for term in expansion.terms if len(term) > 1 for name in term}
    restated: list[tuple[slice, _Restated]] = []
    found: _Restated | None
    for block, cells in zip(design.blocks, design.slices, strict=True):
        basis = block.factors[0]
        if len(block.factors) == 1 and not interacting.intersection(basis.columns):
            if isinstance(basis, Numbers):
                found = _lines(basis, train, original_scale)
            elif isinstance(basis, Lookup):
                plain = is_likelihood_fit(model.circumstances)
                found = _levels(basis, train, others, model.has_intercept and plain)
            else:
                found = _straight(basis, train, original_scale)
            restated += [] if found is None else [(cells, found)]

    # A column that mixes sources, as PCA's do, is restated only if all of them are.
    done = {name for _, found in restated for name in found.features}
    while stuck := {n for c in model.columns if not c.sources <= done for n in c.sources} & done:
        done -= stuck
    own = [at for at, c in enumerate(model.columns, 1) if c.sources and not c.sources <= done]
    is_restated = np.isin(np.arange(len(model.coef)), own, invert=True) * 1.0
    intercept, maps = to_design[[0]].toarray()[0] * is_restated, []
    parts = np.abs(intercept)  # the size of what is summed into each entry of the intercept
    records: list[tuple[Any, ...]] = []
    for cells, found in restated:
        kept = np.flatnonzero([name in done for name in found.features])
        theirs = to_design[cells].multiply(is_restated).tocsr()
        intercept += found.zero @ theirs
        parts += np.abs(found.zero) @ abs(theirs)
        maps.append(sparse.csr_array(found.rows)[kept] @ theirs)
        for at in kept:
            feature, name, level = found.features[at], found.names[at], not found.per_unit[at]
            label = (
                f"{feature} = {name}" if level and name != f"{feature} is missing" else str(name)
            )
            records.append((feature, name, label, found.notes[at], (feature,), not level, False))

    centres, sizes, sampled = np.zeros(len(own)), np.ones(len(own)), np.zeros(len(own), int)
    if not original_scale:
        centres, sizes, sampled = _units_of_own(expansion, np.array(own, int), train)
    intercept[own] += centres
    maps.append(
        sparse.csr_array(
            (np.ones(len(own)) * sizes, (range(len(own)), own)), (len(own), len(intercept))
        )
    )
    widths = Counter(model.columns[at - 1].sources for at in own)
    quantities = set(filter(train.preview.table.is_numeric, frozenset().union(*widths)))
    for position, sample_size in zip(own, sampled, strict=True):
        column = model.columns[position - 1]
        features = expansion.ordered(column.sources)
        as_given = len(features) == 1 and len(column.parts) == 2 and _is_raw(model, column)
        numeric = [name for name in features if name in quantities]
        note = (
            ""
            if as_given or not numeric
            else "per unit of this transformed column; see the effect curve"
        )
        if sample_size:
            note = "; ".join(filter(None, [note, f"scaled on a sample of {sample_size:,} rows"]))
        curve = widths[column.sources] > 1 and (len(numeric) > 1 or widths[frozenset(numeric)] > 1)
        term = joined(list(column.term or features))
        records.append(
            (
                term,
                column.name.removeprefix(f"{term} = "),
                f"{term}: {column.name}" if column.sources <= model.atoms.texts else column.name,
                note,
                features,
                False,
                curve,
            )
        )

    rows = pd.DataFrame(
        [(INTERCEPT, INTERCEPT, INTERCEPT, "", (), False, False), *records],
        columns=["term", "name", "label", "note", "features", "per_unit", "in_curve"],
        dtype=object,
    ).astype({"per_unit": bool, "in_curve": bool})
    place = {name: at for at, name in enumerate(train.names)}
    order = sorted(
        range(len(rows)),
        key=[(len(f), [place[n] for n in f]) for f in rows["features"]].__getitem__,
    )
    # A model without an intercept gains one only if its columns are shifted, as by a scaler.
    if not model.has_intercept and (np.abs(intercept) <= _CANCELLED * parts)[1:].all():
        order = order[1:]
    report = sparse.vstack([sparse.csr_array(intercept[None]), *maps], format="csr")[order]
    return Coefficients(
        rows.iloc[order],
        lambda coef: (report @ coef.reshape(len(coef), -1)).reshape(-1, *coef.shape[1:]),
    )


def _is_raw(model: ForeignModel, column: Any) -> bool:
    """Whether a column is one of the user's, not even scaled."""
    (_, atoms), times = max(column.parts.items(), key=lambda item: item[0][1])
    return len(atoms) == 1 and times == getattr(model.atoms[atoms[0]], "scale", None)


def _lines(basis: Numbers, train: Split, original_scale: bool) -> _Restated:
    mean, variance = (0.0, 1.0) if original_scale else basis.moments(train)
    names, slopes = list(basis.columns), sparse.diags_array(np.sqrt(variance) / basis.scale)
    count, zero = basis.width, (mean - basis.shift) / basis.scale
    return _Restated(names, names, [""] * count, [True] * count, slopes, zero)


def _levels(basis: Lookup, train: Split, others: Split, needs_reference: bool) -> _Restated | None:
    """One row per level, if the columns are flags.

    Unpenalised flags for every level are determined only up to a constant, so they too are
    restated against the first level. A separated reference gives way to the commonest other level.
    """
    name = basis.columns[0]
    if is_free_text(train, name):
        return None
    levels = Levels.learn(train, name, exact=True)
    basis.raw(train.preview.table.take([0] * levels.width, {name: levels.levels}))
    flags = sparse.csr_array(basis.rows[[basis.known[level] for level in levels.levels]])
    if not np.isin(flags.data, [0, 1]).all():
        return None
    is_reference, zero = flags.sum(axis=1) == 0, np.zeros(basis.width)
    reference, usable = int(is_reference.argmax()), Levels.learn(others, name, exact=True)
    if moves := levels.levels[reference] not in usable.levels:
        reference = levels.levels.index(usable.levels[usable.shares.argmax()])
    if needs_reference and (moves or not is_reference.any()):
        zero = flags[[reference]].toarray()[0]
        flags = flags - sparse.csr_array(np.ones((levels.width, 1))) @ flags[[reference]]
        is_reference = abs(flags).sum(axis=1) == 0
    notes = ["reference" if reference else "" for reference in is_reference]
    return _Restated(
        [name] * levels.width, levels.names, notes, [False] * levels.width, flags, zero
    )


def _straight(basis: Basis, train: Split, original_scale: bool) -> _Restated | None:
    """A slope, if every column is a straight line in the raw one, going by the largest residual."""
    name, table = basis.columns[0], train.preview.table
    if len(basis.columns) > 1 or not table.is_numeric(name):
        return None
    rows = np.union1d(
        witness_rows(table, [], [name]), np.arange(0, len(table), len(table) // _SAMPLE + 1)
    )
    x, values = table.numbers(name)[rows], basis.raw(table.take(rows)).dense()
    known = ~np.isnan(x)
    if not known.any() or np.ptp(x[known]) == 0:
        return None
    low, high = np.nanargmin(x), np.nanargmax(x)
    slope = (values[high] - values[low]) / (x[high] - x[low])
    # Points between the data's show a bend that two distinct values alone would hide.
    between = pd.Series(np.linspace(x[low], x[high], 12))
    try:
        more = basis.raw(table.take([rows[low]] * len(between), {name: between})).dense()
    except ValueError:
        log_handled("A step refused values between those of the rows")
        return None
    residuals = (
        np.r_[values[known], more]
        - values[low]
        - np.outer(np.r_[x[known], between] - x[low], slope)
    )
    if (
        np.abs(residuals) > 1e-9 * np.ptp(values[known], axis=0) + 1e-14 * np.abs(values[low])
    ).any():
        return None

    _, mean, variance = train.spread(name).present
    zero = values[low] + slope * ((0 if original_scale else mean) - x[low])
    found = _Restated(
        [name], [name], [""], [True], [slope * (1 if original_scale else np.sqrt(variance))], zero
    )
    if known.all():
        return found._replace(rows=np.array(found.rows))
    # What a gap gets beyond the line: the straight columns say which value was filled in.
    gap, main = values[~known][0], np.abs(slope).argmax()
    beyond = gap - values[low] - slope * (gap[main] - values[low, main]) / (slope[main] or 1)
    if np.abs(beyond).max() < 1e-9:
        return found._replace(rows=np.array(found.rows))
    names = [name, f"{name} is missing"]
    return _Restated(
        [name] * 2, names, ["", ""], [True, False], np.array([*found.rows, beyond]), zero
    )


def _units_of_own(expansion: Expansion, own: Array, train: Split) -> tuple[Array, Array, Array]:
    """The mean and standard deviation of some of the model's columns; 0 and 1 for a flag.

    Last comes the size of the sample that each was measured on, or 0 if on every row.
    """
    centres, sizes, sampled = np.zeros(len(own)), np.ones(len(own)), np.zeros(len(own), int)
    design, mapping = expansion.design, sparse.csc_array(expansion.to_design)[:, own]
    counts, left = mapping.count_nonzero(axis=0), np.ones(len(own), bool)
    first_row = train.preview.table.take([0])
    for block, cells in zip(design.blocks, design.slices, strict=True):
        basis, part = block.factors[0], mapping[cells]
        if len(block.factors) > 1 or isinstance(basis, Numbers):
            continue
        if not isinstance(basis, Text) and not sparse.issparse(basis.raw(first_row).values):
            continue
        alone = (part.count_nonzero(axis=0) == counts) & left
        if alone.any():
            centres[alone], sizes[alone] = _units_in_block(basis, part[:, alone], train)
        left &= ~alone
    if left.any():
        count = left.sum()
        rows = train if count <= _EXACT_COLUMNS else train.sample(20_000_000 // count + 200)
        dense = mapping[:, left].toarray()

        def columns(table: Table) -> Array:
            values = design.evaluate(table, dense)
            return np.hstack([values, _is_no_flag(values)])

        (mean, no_flag), (variance, _) = (m.reshape(2, -1) for m in rows.moments_in_pieces(columns))
        centres[left], sizes[left] = _units(mean, variance, no_flag == 0)
        sampled[left] = len(rows) if len(rows) < len(train) else 0
    return centres, sizes, sampled


def _units_in_block(basis: Basis, mapping: Any, train: Split) -> tuple[Array, Array]:
    """The same for columns made of one basis alone, such as a vocabulary, which stay sparse."""

    def moments(part: MemorySplit) -> tuple[Array, Array]:
        values, codes = basis.encode(part.table)
        values = sparse.csr_array(values) @ mapping
        no_flag = values.copy()
        no_flag.data = _is_no_flag(values.data) * 1.0
        return Encoded(sparse.hstack([values, no_flag], format="csr"), codes).moments(part)

    (mean, no_flag), (variance, _) = (m.reshape(2, -1) for m in train.pooled(moments))
    # A word that no text repeats is still a count, to be compared with the other words.
    return _units(mean, variance, (no_flag == 0) & (not isinstance(basis, Text)))


def _is_no_flag(values: Array) -> Array:
    return np.abs(values * (1 - values)) > 1e-12


def _units(mean: Array, variance: Array, is_flag: Array) -> tuple[Array, Array]:
    return np.where(is_flag, 0, mean), np.where(is_flag | (variance == 0), 1, np.sqrt(variance))
