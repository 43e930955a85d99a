"""Whether new rows hold their dates as the training rows did."""

from collections.abc import Container, Mapping
from typing import Any

import pandas as pd

from glmwidgets.data.dates import as_day
from glmwidgets.data.table import Name, Table
from glmwidgets.errors import DataError, listing


def dated_like(table: Table, zones: Mapping[Name, Any], names: Container[Name]) -> Table:
    """The table, with dates in a model's time ``zones``. Refuses it if other columns hold them."""
    moved = {}
    for name in (name for name in [*zones, *table.zones] if name in names):
        if name not in table.zones and table.series(name).notna().any():
            raise DataError(
                f"Column {name!r} held dates when the model was fitted, but now has "
                f"{listing(not_dates(table, name), 3)}. Convert it with pd.to_datetime."
            )
        if name not in zones:
            raise DataError(
                f"Column {name!r} holds dates, but held numbers when the model was fitted. "
                "Convert it as you did then."
            )
        own, wanted = table.zones.get(name), zones[name]
        if own is not None and wanted is not None and str(own) != str(wanted):
            moved[name] = pd.to_datetime(table.series(name), utc=True).dt.tz_convert(wanted)
    if not moved:
        return table
    data = table.data.copy(deep=False)
    for name, column in moved.items():
        data[name] = column
    return Table(data, table.named)


def not_dates(table: Table, name: Name) -> list[Any]:
    """The values that keep a column from being read as dates."""
    values = table.codes(name).levels
    return [value for value in values if as_day(value) is None] or values
