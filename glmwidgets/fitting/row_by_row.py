"""Whether a step gives each row the same result alone as among other rows.

A step that does not, such as a rank or a cut at the 95th percentile, has no prediction for one row.
Most such steps leave an ordinary row as it is, so the rows to try are the extremes and the gaps.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmwidgets.data.table import Array, Edits, Name, SparseTable, Table
from glmwidgets.data.witnesses import first_rows
from glmwidgets.errors import log_handled, passing_over

Step = Callable[[Table], Any]
_COMPANY = 5000  # the other rows, among which a suspect is transformed
_MOST_SUSPECTS = 40  # each costs a call of the step; the made-up rows cover every column
_SMALL_COMPANY = 200  # for each made-up row
_FAR = 10  # how many ranges beyond the data a made-up extreme lies
_ROUNDING = 1e-5  # float32 steps round differently in a batch


def as_array(output: Any) -> Array:
    """A step's output as a matrix, numeric if it can be."""
    array = np.asarray(output.toarray() if sparse.issparse(output) else output)
    try:
        return array.reshape(len(array), -1).astype(float)
    except (TypeError, ValueError):
        return array.reshape(len(array), -1).astype(str)


def depends_on_other_rows(
    step: Step, table: Table, columns: Sequence[Name], output: Any = None
) -> bool:
    """Whether a step that reads ``columns`` looks at the other rows, or at chance.

    ``output`` is its result for the whole table, if the caller has that already.
    """
    suspects = _suspects(table, columns)
    random = np.random.default_rng(0)
    others = random.choice(len(table), min(len(table), _COMPANY), replace=False)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if output is None:
            company = np.union1d(suspects, others)
            output = step(table.take(company))
        else:
            company = np.arange(len(table))
        if np.shape(output)[:1] != (len(company),):
            return True
        together = _rows(output, np.searchsorted(company, suspects))
        sizes = _sizes(together)
        for row, expected in zip(suspects, together, strict=True):
            try:
                alone = as_array(step(table.take([row])))
            except Exception:  # the user's own step, which took this row among the others
                log_handled("A step refused a row alone")
                return True
            if not _same(alone, expected, sizes):
                return True

        few = np.union1d(suspects, others[:_SMALL_COMPANY])
        for cells in _made_up_rows(table, columns, few):
            with passing_over("A step refused values that the data does not have", Exception):
                middle = len(few) // 2
                among = table.take(few, _with_row(table.take(few), middle, cells))
                expected = _rows(step(among), np.array([middle]))[0]
                if not _same(as_array(step(among.take([middle]))), expected, sizes):
                    return True
    return False


def _suspects(table: Table, columns: Sequence[Name]) -> Array:
    """The table's ends and middle, then each column's gap, extremes and first levels."""
    gaps: list[Any] = []
    extremes: list[Any] = []
    if isinstance(table, SparseTable):
        columns = []
    for name in columns:
        if table.is_numeric(name):
            values = table.numbers(name)
            if not table.has_gaps(name):
                extremes += [values.argmin(), values.argmax()]
                continue
            missing = np.isnan(values)
            if not missing.all():
                extremes += [np.nanargmin(values), np.nanargmax(values)]
        else:
            codes, levels = table.codes(name)
            missing = codes < 0
            counts = np.bincount(codes[~missing], minlength=1)
            rarest = np.where(counts > 0, counts, len(codes) + 1).argmin()
            extremes += [(codes == rarest).argmax(), *first_rows(codes, len(levels))[:3]]
        if missing.any():
            gaps.append(missing.argmax())
    ordinary = [0, len(table) // 2, len(table) - 1]
    return np.sort(pd.unique(np.array(ordinary + gaps + extremes))[:_MOST_SUSPECTS])


def _made_up_rows(table: Table, columns: Sequence[Name], rows: Array) -> Iterator[Edits]:
    """What new rows may hold and these may not: far lower numbers, far higher ones, and gaps."""
    if isinstance(table, SparseTable):
        return
    numeric = [name for name in columns if table.is_numeric(name)]
    if numeric:
        values = table.take(rows).matrix(numeric)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        reach = _FAR * (high - low)
        yield dict(zip(numeric, low - reach, strict=True))
        yield dict(zip(numeric, high + reach, strict=True))
        yield dict.fromkeys(numeric)
    if len(numeric) < len(columns):
        yield dict.fromkeys(set(columns) - set(numeric))


def _with_row(table: Table, row: int, cells: Edits) -> Edits:
    """Some of a table's columns, with one row changed to ``cells``."""
    edits = {}
    for name, cell in cells.items():
        if table.is_numeric(name):
            values = table.numbers(name).tolist()
        else:
            codes, levels = table.codes(name)
            values = [None if code < 0 else levels[code] for code in codes]
        values[row] = cell
        edits[name] = values
    return edits


def _rows(output: Any, positions: Array) -> Array:
    """Some rows of a step's output, without making the rest dense."""
    if sparse.issparse(output):
        return as_array(sparse.csr_array(output)[positions])
    if hasattr(output, "iloc"):
        return as_array(output.iloc[positions])
    return as_array(np.asarray(output)[positions])


def _sizes(values: Array) -> Any:
    """Each column's largest finite magnitude."""
    if values.dtype.kind != "f":
        return 0
    return np.abs(np.nan_to_num(values, posinf=0, neginf=0)).max(axis=0)


def _same(alone: Array, expected: Array, sizes: Any) -> bool:
    if alone.shape != (1, len(expected)):
        return False
    if alone.dtype.kind == expected.dtype.kind == "f":
        return np.allclose(alone[0], expected, _ROUNDING, _ROUNDING * sizes, equal_nan=True)
    # Beside text, a number or a gap is read as text too, so cells are compared one at a time.
    return all(
        str(own) == str(other) or np.array_equal(as_array([own]), as_array([other]))
        for own, other in zip(alone[0], expected, strict=True)
    )
