"""Frames and sentences as HTML, for where there is no kernel."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from glmwidgets.charts.frames import Frame, TableFrame
from glmwidgets.charts.svg import svg
from glmwidgets.charts.tables import table_html

Still: TypeAlias = Frame | str


def still_html(parts: Iterable[Still], as_images: bool = False) -> str:
    """Charts side by side, between paragraphs and tables.

    An untrusted notebook drops inline SVG but shows images, which is what ``as_images`` is for.
    """
    inside = "".join(_part(part, as_images) for part in parts)
    # These classes keep notebooks from typesetting what lies between two dollar signs.
    return f"<div class='gw-still tex2jax_ignore mathjax_ignore'>{inside}</div>"


def _part(part: Still, as_image: bool) -> str:
    if isinstance(part, str):
        return _paragraph(part)
    if isinstance(part, TableFrame):
        if not part.title:
            return ""
        inside = f"<h4>{escape(part.title)}</h4>{_paragraph(part.subtitle)}{table_html(part)}"
        return f"<div class='gw-table'>{inside}</div>"
    if not as_image:
        return svg(part)
    data = b64encode(svg(part).encode()).decode()
    return f'<img alt="{escape(part.title)}" src="data:image/svg+xml;base64,{data}">'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>" if text else ""
