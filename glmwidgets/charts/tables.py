"""The HTML drawing of a table."""

import math
import re
from collections.abc import Iterable
from html import escape
from typing import Any

from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.text import number, percent
from glmwidgets.errors import counted, plain

_NUMBER = re.compile(r"[<−]?[\d.,]+(e−?\d+)?|–")
_LONG_NAME = 20  # characters; a longer name may wrap after its underscores


def table_html(frame: TableFrame) -> str:
    """Numbers to the right and text to the left, all of it escaped."""
    if frame.table is None:
        return f"<p>{escape(frame.message)}</p>"

    table = frame.table[: frame.most_rows]
    to_left = [
        frame.shares or at == 0 or _holds_names(column)
        for at, (_, column) in enumerate(table.items())
    ]

    def line(tag: str, values: Iterable[Any], marked: bool = False) -> str:
        start = "<tr class='gw-marked'>" if marked else "<tr>"
        pairs = zip(map(plain, values), to_left, strict=True)
        return f"{start}{''.join(_cell(tag, *pair, frame.shares) for pair in pairs)}</tr>"

    head = line("th", table.columns)
    body = "".join(
        line("td", row, at == frame.marked) for at, row in enumerate(table.itertuples(index=False))
    )
    kind = " class='gw-shares'" if frame.shares else ""
    html = f"<table{kind}><thead>{head}</thead><tbody>{body}</tbody></table>"
    if len(frame.table) > len(table):
        html += f"<p>and {counted(len(frame.table) - len(table), 'more row')}</p>"
    return html


def _holds_names(column: Iterable[Any]) -> bool:
    return all(isinstance(value, str) and not _NUMBER.fullmatch(value) for value in column)


def _cell(tag: str, value: Any, to_left: bool, is_share: bool) -> str:
    if isinstance(value, float) and is_share and not math.isnan(value):
        bar = f"<i style='width: {value:.1%}'></i>"
        return f"<td class='gw-share'>{bar}{escape(percent(value))}</td>"
    kind = " class='gw-text'" if to_left else ""
    return f"<{tag}{kind}>{_html(value)}</{tag}>"


def _html(value: Any) -> str:
    if isinstance(value, float):
        return number(value, 4)
    if type(value) is int:
        return f"{value:,}"
    text = escape(str(value))
    return text.replace("_", "_<wbr>") if len(text) > _LONG_NAME else text
