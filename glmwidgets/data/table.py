"""Read-only access to the user's columns, whatever holds them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from glmwidgets.data.dates import (
    SECOND,
    Dates,
    Day,
    holds_durations,
    may_hold_dates,
    read_dates,
    written_like,
)
from glmwidgets.errors import DataError, counted, listing, plain, unknown

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Name: TypeAlias = Hashable
Edits: TypeAlias = Mapping[Name, Any]

HEADER_HINT = "If the file has a title above its header, pass skiprows= to pd.read_csv."
_PIECE_CELLS = 2**22
_NUMBERS_IN_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}


class Codes(NamedTuple):
    """A column as positions in a list of its distinct values; -1 is missing."""

    codes: Array
    levels: list[Any]


class Table:
    """A DataFrame whose columns are converted and checked once, when first used."""

    holds_rows = True  # so it is never sent to the workers of a cluster
    is_sample = False  # whether it stands for more rows than it has

    def __init__(self, data: Any, named: bool = True) -> None:
        self.data = data
        self.named = named  # False where we made the names up, as for an array
        self._numbers: dict[Name, Array] = {}
        self._codes: dict[Name, Codes] = {}
        self._gaps: set[Name] = set()
        self._memo: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.data.index

    @cached_property
    def dtypes(self) -> dict[Name, Any]:
        """Each column's dtype, in column order."""
        return dict(zip(self.data.columns.tolist(), self.data.dtypes.tolist(), strict=True))

    @property
    def names(self) -> list[Name]:
        """The columns' names."""
        return list(self.dtypes)

    def require(self, names: Sequence[Name], role: str = "column") -> None:
        """Raise unless every one of ``names`` is a column."""
        for name in names:
            if name not in self.dtypes:
                hint = f" {HEADER_HINT}" if len(self.dtypes) == 1 else ""
                if str(name) in map(str, self.dtypes):
                    hint = (
                        " The names differ in type; give both text names with rename(columns=str)."
                    )
                raise DataError(
                    f"The data lacks a column. {unknown(role, name, self.dtypes)}{hint}"
                )

    def series(self, name: Name) -> pd.Series:
        """A column as the user has it."""
        return self.data[name]

    def frame(self, names: Sequence[Name]) -> Any:
        """Columns as the user has them."""
        return self.data[list(names)]

    def is_numeric(self, name: Name) -> bool:
        """Whether a column holds quantities, as dates do. Booleans, text and categories do not."""
        dtype = self.dtypes[name]
        if self.is_time(name):
            return True
        if types.is_object_dtype(dtype):
            return types.infer_dtype(self.series(name)) in _NUMBERS_IN_OBJECTS
        return types.is_numeric_dtype(dtype) and not types.is_bool_dtype(dtype)

    def is_date(self, name: Name) -> bool:
        """Whether a column holds dates, of any type or as ISO text."""
        return name in self.zones

    def is_time(self, name: Name) -> bool:
        """Whether a column holds dates or durations, whose numbers are days."""
        return name in self.durations or self.is_date(name)

    @cached_property
    def durations(self) -> set[Name]:
        """The columns of lengths of time."""
        names = (
            n
            for n, dtype in self.dtypes.items()
            if dtype.kind == "m" or types.is_object_dtype(dtype)
        )
        return {name for name in names if holds_durations(self.series(name))}

    @cached_property
    def zones(self) -> dict[Name, Any]:
        """The time zone, or None, of each column of dates."""
        return {name: dates.zone for name, dates in self._dates.items()}

    @cached_property
    def _dates(self) -> dict[Name, Dates]:
        names = (name for name, dtype in self.dtypes.items() if may_hold_dates(dtype))
        return {name: dates for name in names if (dates := read_dates(self.series(name)))}

    def numbers(self, name: Name) -> Array:
        """A column as float64, with NaN for missing, and time in days. Never write to it."""
        if name not in self._numbers:
            values = self._read_numbers(name)
            if not np.isfinite(values.sum()):
                if np.isinf(values).any():
                    raise DataError(
                        f"Column {name!r} is infinite (inf) in {self.describe(np.isinf(values))}. "
                        "Replace those values with numbers or with NaN, or drop the rows."
                    )
                self._gaps.add(name)
            self._numbers[name] = values
        return self._numbers[name]

    def _read_numbers(self, name: Name) -> Array:
        if self.is_date(name):
            return self._dates[name].days
        column = self.series(name)
        if name in self.durations:
            column = pd.to_timedelta(column).dt.total_seconds() * SECOND
        return as_numbers(column, f"Column {name!r}")

    def has_gaps(self, name: Name) -> bool:
        """Whether a numeric column has missing values."""
        self.numbers(name)
        return name in self._gaps

    def codes(self, name: Name) -> Codes:
        """A column as codes. Some of the levels may not occur."""
        if name not in self._codes:
            self._codes[name] = self._read_codes(name)
        return self._codes[name]

    def _read_codes(self, name: Name) -> Codes:
        if not self.is_time(name):
            return as_codes(self.series(name))
        codes, days = as_codes(pd.Series(self.numbers(name)))
        return Codes(codes, list(map(Day, days)) if self.is_date(name) else days)

    def matrix(self, names: Sequence[Name]) -> Any:
        """Numeric columns side by side; sparse if the table is."""
        return np.array([self.numbers(name) for name in names]).reshape(-1, len(self)).T

    def value(self, name: Name, row: int = 0) -> Any:
        """One cell as a Python value, or None where it is missing."""
        if self.is_numeric(name):
            number = float(self.numbers(name)[row])
            if np.isnan(number):
                return None
            if self.is_date(name):
                return Day(number)
            whole = number.is_integer() and types.is_integer_dtype(self.dtypes[name])
            return int(number) if whole else number
        codes, levels = self.codes(name)
        return None if codes[row] < 0 else levels[codes[row]]

    def values(self, names: Sequence[Name], row: int = 0) -> list[Any]:
        """Several cells of one row."""
        return [self.value(name, row) for name in names]

    def take(self, rows: Any, edits: Edits | None = None) -> "Table":
        """Rows by position, with some columns replaced by one value, or one value per row."""
        return View(self, np.asarray(rows, dtype=np.intp), edits or {})

    def pieces(self, width: int = 1) -> Iterator[tuple[slice, "Table"]]:
        """The rows in runs short enough that ``width`` numbers for each row of one fit in memory."""
        size = (
            min(self._piece_rows, max(_PIECE_CELLS // width, 1)) if width > 1 else self._piece_rows
        )
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            yield rows, self if len(self) <= size else self._run(rows)

    def _run(self, rows: slice) -> "Table":
        return View(self, rows, {})

    @property
    def _piece_rows(self) -> int:
        return int(np.clip(_PIECE_CELLS // (len(self.dtypes) + 1), 1024, 32_768))

    def remember(self, key: Any, compute: Callable[["Table"], T]) -> T:
        """``compute(self)``, kept with the table if it is no longer than a piece."""
        if key in self._memo:
            return self._memo[key]
        result = compute(self)
        if len(self) <= self._piece_rows:
            self._memo[key] = result
        return result

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_memo": {}}

    def conformed(self, names: Sequence[Name], named: bool, model: str) -> "Table":
        """The table under a model's column names: by position, unless both have real names."""
        if (self.named and named) or self.names == list(names):
            return self
        if len(self.dtypes) != len(names):
            raise DataError(
                f"X has {len(self.dtypes)} features, but {model} is expecting {len(names)} "
                "features as input."
            )
        return self.renamed(names)

    def typed_like(self, other: "Table") -> "Table":
        """The table, with an empty column holding text if it does in ``other``.

        pandas reads an empty column as numbers.
        """
        empty = [
            name
            for name, dtype in self.dtypes.items()
            if name in other.dtypes
            and dtype is not other.dtypes[name]
            and types.is_float_dtype(dtype)
            and not other.is_numeric(name)
            and self.series(name).isna().all()
        ]
        return Table(self.data.astype(dict.fromkeys(empty, object)), self.named) if empty else self

    def renamed(self, names: Sequence[Name]) -> "Table":
        """The same columns under other names."""
        return Table(self.data.set_axis(list(names), axis="columns"))

    def describe(self, mask: Array) -> str:
        """Name rows for a message: ``2 rows (index 4, 17)``."""
        rows = describe_rows(self.index, mask)
        return f"at least {rows}" if self.is_sample else rows


class View(Table):
    """Chosen rows of a table. It borrows that table's conversions, so a row costs microseconds."""

    def __init__(self, parent: Table, rows: Array | slice, edits: Edits) -> None:
        self._length = len(range(len(parent))[rows] if isinstance(rows, slice) else rows)
        self.parent, self.rows, self.named = parent, rows, parent.named
        self.dtypes, self.zones, self.durations = parent.dtypes, parent.zones, parent.durations
        self._numbers, self._codes, self._gaps, self._memo = {}, {}, set(), {}
        self._days: dict[Name, Array] = {}  # of the edits to dates and durations
        self.edits = {name: self._as_column(name, values) for name, values in edits.items()}

    def _as_column(self, name: Name, values: Any) -> pd.Series:
        """New values in the column's own dtype, unless that would change them (2.5 as an int)."""
        if not isinstance(values, list | np.ndarray | pd.Series):
            values = [values] * len(self)
        dtype = self.parent.dtypes[name]
        if isinstance(values, list) and not self.is_date(name) and Day in set(map(type, values)):
            self.zones = self.zones | {name: None}  # these rows had only gaps there
        if self.is_time(name):
            return self._as_times(name, values)
        if isinstance(values, pd.Series):  # the caller has chosen the dtype
            return values
        if self.parent.is_numeric(name):
            numbers = np.array(values, dtype=float)  # None becomes NaN
            own = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
            with np.errstate(invalid="ignore"):
                fits = own.kind == "f" or np.array_equal(numbers.astype(own), numbers)
            return pd.Series(numbers, name=name).astype(dtype if fits else float)
        column = pd.Series([np.nan if v is None else v for v in values], dtype=object, name=name)
        if isinstance(dtype, pd.CategoricalDtype):
            new = column[column.notna() & ~column.isin(dtype.categories)].unique()
            return column.astype(
                pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if len(new) else dtype
            )
        return column if types.is_bool_dtype(dtype) and column.hasnans else column.astype(dtype)

    def _as_times(self, name: Name, values: Any) -> pd.Series:
        """Days in the column's own type. They are also kept as they are, since that may round."""
        if isinstance(values, pd.Series) and not types.is_numeric_dtype(values):
            self._days[name] = Table(values.to_frame(0)).numbers(0)
            return values
        self._days[name] = np.array(values, dtype=float)
        whole = self.parent
        while isinstance(whole, View):  # whose rows may all lack a date to go by
            whole = whole.parent
        return written_like(whole.series(name), self._days[name])

    def __len__(self) -> int:
        return self._length

    @cached_property
    def index(self) -> pd.Index:
        return self.parent.index[self.rows]

    @cached_property
    def data(self) -> Any:
        return self.frame(self.names)

    def series(self, name: Name) -> pd.Series:
        if name in self.edits:
            return self.edits[name].set_axis(self.index)
        return self.parent.series(name).iloc[self.rows]

    def frame(self, names: Sequence[Name]) -> Any:
        frame = self.parent.frame(names).iloc[self.rows]
        for name in self.edits.keys() & set(names):
            frame[name] = self.edits[name].set_axis(frame.index)
        return frame

    def is_numeric(self, name: Name) -> bool:
        return self.is_date(name) or self.parent.is_numeric(name)

    def numbers(self, name: Name) -> Array:
        if name in self.edits or self.parent.has_gaps(name):
            return super().numbers(name)
        return self.parent.numbers(name)[self.rows]  # the parent has checked them

    def has_gaps(self, name: Name) -> bool:
        return (name in self.edits or self.parent.has_gaps(name)) and super().has_gaps(name)

    def _read_numbers(self, name: Name) -> Array:
        if name in self._days:
            return self._days[name]
        if name in self.edits:
            return as_numbers(self.edits[name], f"Column {name!r}")
        return self.parent.numbers(name)[self.rows]

    def _read_codes(self, name: Name) -> Codes:
        if name in self.edits:
            return super()._read_codes(name)
        codes, levels = self.parent.codes(name)
        return Codes(codes[self.rows], levels)


class SparseTable(Table):
    """A SciPy sparse matrix, which is never made dense."""

    def __init__(self, data: Any, names: Sequence[Name], named: bool = True) -> None:
        super().__init__(data, named)
        self.dtypes, self.index = dict.fromkeys(names, data.dtype), pd.RangeIndex(data.shape[0])
        self._position = {name: at for at, name in enumerate(names)}
        self.zones, self.durations = {}, set()

    def _positions(self, names: Sequence[Name]) -> list[int]:
        return [self._position[name] for name in names]

    def series(self, name: Name) -> pd.Series:
        return pd.Series(self.matrix([name]).toarray().ravel(), index=self.index, name=name)

    def frame(self, names: Sequence[Name]) -> Any:
        return self.matrix(names)

    def matrix(self, names: Sequence[Name]) -> Any:
        everything = len(names) == len(self.dtypes) and list(names) == self.names
        return self.data if everything else self.data[:, self._positions(names)]

    @property
    def _piece_rows(self) -> int:
        return len(self)

    def _run(self, rows: slice) -> Table:
        return self.take(np.arange(len(self))[rows])

    def values(self, names: Sequence[Name], row: int = 0) -> list[Any]:
        return self.data[[row]].toarray()[0, self._positions(names)].tolist()

    def take(self, rows: Any, edits: Edits | None = None) -> Table:
        data = self.data[np.asarray(rows)]
        if edits:
            data = data.tolil()
            for at, values in zip(self._positions(list(edits)), edits.values(), strict=True):
                data[:, [at]] = np.broadcast_to(np.asarray(values, float), len(rows))[:, None]
        taken = copy(self)
        taken.data, taken.index = data.tocsr(), self.index[rows]
        taken._numbers, taken._codes, taken._memo = {}, {}, {}  # noqa: SLF001
        return taken

    def renamed(self, names: Sequence[Name]) -> Table:
        return SparseTable(self.data, names)


def as_numbers(column: pd.Series, what: str) -> Array:
    """A Series as float64, or an error that quotes what is not a number."""
    if column.dtype.kind in "mMc":
        raise DataError(f"{what} holds {column.dtype} values. Convert it to plain numbers.")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy(dtype=float)
    try:
        return column.astype("Float64").to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
    wrong = (numbers.isna() & column.notna()).to_numpy()
    if wrong.any():
        raise DataError(
            f"{what} must hold numbers, but has {listing(column[wrong].unique(), 3)} in "
            f"{describe_rows(column.index, wrong)}. Correct those, or convert with pd.to_numeric."
        )
    return numbers.to_numpy(dtype=float)


def as_codes(column: pd.Series) -> Codes:
    """A Series as codes, keeping a category dtype's order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Codes(column.array.codes, column.dtype.categories.tolist())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu" and len(column) > 1000:
        values = column.to_numpy()
        if values.min() >= 0 and values.max() <= 1:  # the commonest target needs no hash table
            return Codes(values.astype(np.int8), np.array([0, 1], values.dtype).tolist())
    try:
        codes, levels = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r}: each argument must be a string or a number, but found "
            f"{error}. Convert the column, or drop it."
        ) from None
    small = codes.astype(np.min_scalar_type(-len(levels) - 1))
    return Codes(small, [plain(level) for level in levels.tolist()])


def describe_rows(index: pd.Index, mask: Array) -> str:
    """Name rows for a message: ``2 rows (index 4, 17)``."""
    labels = index[np.asarray(mask)]
    return f"{counted(len(labels), 'row')} (index {listing(labels, 5)})"
