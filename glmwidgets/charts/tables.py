"""The HTML drawing of a table."""

import re
from html import escape
from typing import Any

from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.text import number, percent
from glmwidgets.errors import counted, plain

_NUMBER = re.compile(r"[<−]?[\d.,]+(e−?\d+)?|–")


def table_html(frame: TableFrame) -> str:
    """Numbers to the right and text to the left, all of it escaped."""
    if frame.table is None:
        return f"<p>{escape(frame.message)}</p>"

    table = frame.table[: frame.most_rows]
    # A column of names goes to the left; one with any numbers in it goes to the right.
    is_text = [
        frame.shares
        or all(isinstance(v, str) and not _NUMBER.fullmatch(v) for v in column)
        or at == 0
        for at, (_, column) in enumerate(table.items())
    ]

    def cell(tag: str, value: Any, left: bool) -> str:
        value = plain(value)
        if isinstance(value, float) and frame.shares and value == value:
            return f"<td class='gw-share'><i style='width: {value:.1%}'></i>{escape(percent(value))}</td>"
        text = (
            number(value, 4)
            if isinstance(value, float)
            else f"{value:,}"
            if type(value) is int
            else str(value)
        )
        return f"<{tag} class='{'gw-text' * left}'>{escape(text)}</{tag}>"

    def line(tag: str, values: Any) -> str:
        return f"<tr>{''.join(cell(tag, *pair) for pair in zip(values, is_text, strict=True))}</tr>"

    head, body = (
        line("th", table.columns),
        "".join(line("td", row) for row in table.itertuples(index=False)),
    )
    more = f"<p>and {counted(len(frame.table) - frame.most_rows, 'more row')}</p>" * (
        len(frame.table) > frame.most_rows
    )
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{more}"
