"""Finding out by experiment which of the user's columns each output of a step depends on."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from glmwidgets.adapters.columns.algebra import Run, Sources
from glmwidgets.data.table import Array, Name, SparseTable, Table
from glmwidgets.data.witnesses import first_rows, witness_rows
from glmwidgets.errors import UnsupportedModelError, log_handled
from glmwidgets.fitting.row_by_row import as_array, depends_on_other_rows

_MAX_PROBED = 300  # source columns; a step that reads more is taken to mix them all
_WIDEST_DENSE = 200


def _matrix(output: Any) -> Any:
    """A step's output as an array, unless it is sparse and too wide for that."""
    if sparse.issparse(output) and output.shape[1] > _WIDEST_DENSE:
        return sparse.csr_array(output, dtype=float)
    return as_array(output)


def _changed(before: Any, after: Any) -> Any:
    """For each column, whether any row differs by more than rounding."""
    if sparse.issparse(before):
        gap, size = (abs(each).max(axis=0).toarray().ravel() for each in (before - after, before))
        return gap > 1e-12 * size
    if before.dtype.kind != "f" or after.dtype.kind != "f":
        return np.any(before.astype(str) != after.astype(str), axis=0)
    size = np.abs(np.nan_to_num(before, posinf=0, neginf=0)).max(axis=0)
    return ~np.isclose(before, after, rtol=0, atol=1e-12 * size, equal_nan=True).all(axis=0)


def require_row_by_row(run: Run, table: Table, sources: Sequence[Name], step: str) -> None:
    """Refuse a step whose result for a row depends on the other rows, or on chance."""
    if depends_on_other_rows(run, table, sources):
        raise UnsupportedModelError(
            f"The step {step} transforms a row differently alone and among other rows, so a row "
            "has no prediction of its own. Learn what it needs in fit, as StandardScaler does, or "
            "add its result to the frame as a column."
        )


@np.errstate(all="ignore")
def probe(run: Run, table: Table, sources: list[Name], step: str) -> tuple[list[Sources], bool]:
    """Each output's sources, and whether probing worked; if not, each gets them all."""
    require_row_by_row(run, table, sources, step)
    if isinstance(table, SparseTable) or len(sources) > _MAX_PROBED:
        return [frozenset(sources)] * run(table.take([0])).shape[1], False
    if len(sources) == 1:
        return [frozenset(sources)] * as_array(run(table.take([0]))).shape[1], True
    few = [
        n
        for n in sources
        if not table.is_numeric(n) or len(set(table.numbers(n)[:2000].tolist())) < 50
    ]
    positions = witness_rows(table, few, [name for name in sources if table.is_numeric(name)])
    rows = table.take(_with_rare_outputs(run, table, positions))
    base = _matrix(run(rows))
    try:
        with warnings.catch_warnings(action="ignore"):
            moves = np.array([_moves(run, rows, name, base) for name in sources])
            # Any one source can carry an output that never moves, unless there are unseen rows.
            idle = frozenset(sources if table.is_sample else sources[:1])
            found = [frozenset(sources[at] for at in np.flatnonzero(m)) or idle for m in moves.T]
            if _holds(run, rows, sources, found, base):
                return found, True
    except (ValueError, ArithmeticError, LookupError):
        log_handled("A step refused a mixture of values that no row has")
    return [frozenset(sources)] * base.shape[1], False


def _with_rare_outputs(run: Run, table: Table, positions: Array) -> Array:
    """Add rows until every output that varies in the data also varies among them."""
    base = _matrix(run(table.take(positions)))
    still = ~_changed(base, base[[0] * len(positions)])
    pieces = table.pieces() if still.any() and len(positions) < len(table) else []
    for rows, piece in pieces:
        output, first = _matrix(run(piece))[:, still], base[[0]][:, still]
        if sparse.issparse(output):
            first = first[[0] * len(piece)]
        differs = output != first.astype(output.dtype)
        moves = differs.sum(axis=0) > 0
        positions = np.union1d(positions, rows.start + np.ravel(differs.argmax(axis=0))[moves])
        still[still] = ~moves
        if not still.any():
            break
    return positions


def _moves(run: Run, rows: Table, name: Name, base: Array) -> Array:
    """Which outputs change when a column is rotated through its distinct values, or made extreme."""
    codes, levels = rows.codes(name)
    examples = first_rows(codes, len(levels))
    if rows.is_numeric(name):
        examples = examples[np.argsort(rows.numbers(name)[examples])]
    place = {code: at for at, code in enumerate(codes[examples])}
    own, count = np.array([place[code] for code in codes]), len(examples)
    turns = [own + by for by in {*range(1, min(count, 6)), count // 2}] + [own * 0, own * 0 - 1]
    swapped = rows.series(name).take(examples[np.concatenate(turns) % count])
    repeated = np.tile(range(len(rows)), len(turns))
    return _changed(base[repeated], _matrix(run(rows.take(repeated, {name: swapped}))))


def _holds(run: Run, rows: Table, sources: list[Name], found: list[Sources], base: Array) -> bool:
    """Whether shuffling every unrelated column leaves each output as it was."""
    random, groups = np.random.default_rng(1), list(dict.fromkeys(found))
    for start in range(0, len(groups), 50):  # one call to the step serves many groups
        batch, count = groups[start : start + 50], len(rows)
        edits = {
            name: rows.series(name).take(
                np.concatenate(
                    [
                        np.arange(count) if name in group else random.permutation(count)
                        for group in batch
                    ]
                )
            )
            for name in sources
        }
        output = _matrix(run(rows.take(np.tile(range(count), len(batch)), edits)))
        for at, group in enumerate(batch):
            part = output[at * count : (at + 1) * count]
            if _changed(base, part)[[each == group for each in found]].any():
                return False
    return True
