"""The HTML drawing of a table."""

from html import escape
from typing import Any

from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.text import number, percent
from glmwidgets.errors import counted, plain

_ROWS = 100


def table_html(frame: TableFrame) -> str:
    """Numbers to the right and text to the left, all of it escaped."""
    if frame.table is None:
        return f"<p>{escape(frame.message)}</p>"

    def cell(value: Any) -> str:
        value = plain(value)
        if isinstance(value, float) and frame.shares and value == value:
            return f"<td class='gw-share'><i style='width: {value:.1%}'></i>{escape(percent(value))}</td>"
        if isinstance(value, float | int) and not isinstance(value, bool):
            return f"<td>{number(value, 4) if isinstance(value, float) else f'{value:,}'}</td>"
        return f"<td class='gw-text'>{escape(str(value))}</td>"

    rows = list(frame.table[:_ROWS].itertuples(index=False))
    sides = (
        [" class='gw-text'" * (frame.shares or isinstance(value, str)) for value in rows[0]]
        if rows
        else []
    )
    head = "".join(
        f"<th{side}>{escape(str(name))}</th>"
        for name, side in zip(frame.table, sides, strict=False)
    )
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    more = f"<p>and {counted(len(frame.table) - _ROWS, 'more row')}</p>" * (
        len(frame.table) > _ROWS
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"
