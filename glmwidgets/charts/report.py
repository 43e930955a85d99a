"""One HTML file about a model and some chosen rows, which needs nothing else to open."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from glmwidgets.assets import SCRIPTS
from glmwidgets.charts.averages.curve import curve_frame
from glmwidgets.charts.effect import effect_frame
from glmwidgets.charts.frames import TableFrame
from glmwidgets.charts.inside import follows_row, model_frame
from glmwidgets.charts.model import free_text_rows, importance_frame
from glmwidgets.charts.row import contribution_frame
from glmwidgets.charts.sentence import Shape, effect_sentence, model_sentence, row_sentence
from glmwidgets.charts.still import Still, still_html
from glmwidgets.charts.text import p_value
from glmwidgets.charts.views import COMPARISONS, DIAGNOSES, EFFECTS, View
from glmwidgets.charts.words import words_frame
from glmwidgets.data.free_text import is_free_text
from glmwidgets.data.table import Name, SparseTable
from glmwidgets.errors import DataError, SettingError, UnavailableError, choose, passing_over
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.knots import knot_rows
from glmwidgets.explanation.local import NO_ESTIMATE
from glmwidgets.manager import Selection
from glmwidgets.manager.rules import changed

MAX_ROWS = 500
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>{body}</body></html>
"""


def write_report(
    path: str | PathLike[str], selection: Selection, samples: Iterable[Any] | None
) -> None:
    """Write the report. The file is touched only once all of it has been drawn."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"A report is HTML, so end its name in .html; got '{path}'.")
    rows, explanation = _chosen(selection, samples), selection.explanation
    explanation.ranking(selection.use_test)
    whole = replace(selection, feature=None)
    about: list[Still] = [model_sentence(explanation), *_notes(explanation)]
    sections = {
        "The fit": [about + _summary(whole)],
        "What the model learned": [_learned(whole)],
        "Effects": _effects(whole),
        "Effects for everyone": _for_everyone(selection),
        "Chosen rows": [_row(row) for row in rows],
    }
    body = "".join(
        f"<section><h2>{name}</h2>{''.join(map(still_html, groups))}</section>"
        for name, groups in sections.items()
        if groups
    )
    title, style = f"{selection.model}: {explanation.output.response_name}", SCRIPTS / "report.css"
    page = _PAGE.format(title=escape(title), style=style.read_text("utf-8"), body=body)
    Path(path).write_bytes(page.encode(errors="replace"))


def _chosen(selection: Selection, samples: Iterable[Any] | None) -> list[Selection]:
    if samples is None:
        return [selection]
    if isinstance(samples, str | Mapping) or not isinstance(samples, Iterable):
        raise SettingError(f"samples is a list of rows, as in samples=[0, 7]; got {samples!r}.")
    wanted = [each if isinstance(each, Mapping) else {"sample_id": each} for each in samples]
    if len(wanted) > MAX_ROWS:
        raise SettingError(f"A report holds at most {MAX_ROWS} rows; got {len(wanted):,}.")
    for key in {key for each in wanted for key in each}:
        choose("key in samples", key, ["sample_id", "edits", "use_test"])
    return [changed(replace(selection, everyone=False), each) for each in wanted]


def _notes(explanation: Explanation) -> list[str]:
    """The notes, without any that quotes a row's free text."""
    texts = set()
    for split in filter(None, [explanation.train, explanation.test]):
        for name in explanation.features:
            if is_free_text(split, name):
                texts |= {repr(str(text))[1:-1] for text in split.preview.table.codes(name).levels}
    # A note quotes a value alone or in a coefficient's name: 'text', 'a = text' or 'a=text:b'.
    quoted = [f"{text}{end}" for text in texts for end in "'\":]"]
    return [note for note in explanation.notes if not any(text in note for text in quoted)]


def _where_there(selection: Selection, *draws: Callable[[Selection], Still]) -> list[Still]:
    """The frames that this model and data have."""
    frames = []
    for draw in draws:
        with passing_over("The report leaves a view out", UnavailableError):
            frames.append(draw(selection))
    return frames


def _summary(selection: Selection) -> list[Still]:
    views = list(DIAGNOSES.values())
    if len(selection.models) > 1:
        views += COMPARISONS.values()
    frames = [view.frame for view in views if view.in_report and view.applies(selection)]
    return _where_there(selection, *frames)


def _learned(selection: Selection) -> list[Still]:
    inside = [] if follows_row(selection) else [partial(model_frame, hide_words=True)]
    return _where_there(selection, importance_frame, *inside, _coefficient_table)


def _coefficient_table(selection: Selection) -> TableFrame:
    explanation = selection.explanation
    table = explanation.labelled_coefficients(selection.original_scale)
    is_knot = knot_rows(explanation, table)
    table = table[~free_text_rows(explanation, table) & ~is_knot]
    table = table.sort_values("note", key=lambda notes: notes == "separated", kind="stable")
    table = table.assign(note=table["note"].replace("separated", NO_ESTIMATE))
    headings = {
        "class": "class", "label": "", "estimate": "estimate", "std_error": "standard error",
        "conf_low": f"{explanation.output.confidence} from", "conf_high": "to", "p_value": "p",
        "ratio": explanation.output.ratio_name, "note": "note",
    }  # fmt: skip
    if "ratio" in table:  # which means nothing for a piece of a curve
        table = table.assign(ratio=table["ratio"].mask(table["in_curve"]))
    table = table.filter(list(headings)).dropna(axis=1, how="all")
    table = table if table["note"].any() else table.drop(columns="note")
    if "p_value" in table:
        table["p_value"] = table["p_value"].map(p_value)
    scale = "In the data's own units" if selection.original_scale else "On a comparable scale"
    if is_knot.any():
        scale += " · smooth curves and pairs are left to their charts"
    return TableFrame("All coefficients", scale, table.rename(columns=headings), most_rows=1000)


def _typical_values(explanation: Explanation) -> dict[Name, Any]:
    """Edits that leave nothing of the first row: each column near its mean, or its commonest level."""
    table = explanation.train.preview.table
    if isinstance(table, SparseTable):
        own = table.values(explanation.features)
        return {name: 0 for name, value in zip(explanation.features, own, strict=True) if value}
    values = {}
    for name in explanation.features + explanation.info.offset.columns:
        feature = explanation.feature(name)
        if feature.levels is None:
            at = np.abs(np.array(feature.sweep) - feature.moments[0]).argmin()
        else:
            at = feature.distribution[1].argmax()
        values[name] = feature.sweep[at]
    return values


def _typical_row(selection: Selection) -> Selection:
    edits = _typical_values(selection.explanation)
    return replace(selection, sample_id=0, use_test=False, edits=edits)


def _main_terms(selection: Selection) -> list[tuple[Name, ...]]:
    return [term for term, share in zip(*selection.ranking[:2], strict=True) if share]


def _main_features(selection: Selection) -> list[Name]:
    names = dict.fromkeys(name for term in _main_terms(selection) for name in term)
    return list(names)[: selection.top_k]


def _effects(selection: Selection) -> list[list[Still]]:
    explanation = selection.explanation
    groups: list[list[Still]] = []
    typical = _typical_row(selection)
    for name in _main_features(selection):
        if explanation.feature(name).is_free_text:
            groups.append([f"{name} is free text, so its values are not listed."])
            continue
        row = replace(typical, feature=name)
        try:
            frame = effect_frame(row, whose="A made-up typical row")
        except DataError:
            groups.append([f"The model cannot take every value in the range of {name}."])
        else:
            groups.append([frame, effect_sentence(row, Shape.of(explanation, name))])
    return groups


def _told(view: View, selection: Selection) -> list[Still]:
    """A view's chart and sentence, if this model and data have them."""
    with passing_over("The report leaves a view out", UnavailableError, DataError, SettingError):
        if view.applies(selection):
            return [view.frame(selection), view.sentence(selection)]
    return []


def _for_everyone(selection: Selection) -> list[list[Still]]:
    whole = replace(selection, feature=None, by=None, edits={})
    groups = [_told(view, whole) for view in EFFECTS.values() if view.in_report]
    # Single rows' curves are left out, since the file holds only the rows that were chosen.
    average = EFFECTS["average_predictions"]
    average = replace(average, frame=partial(curve_frame, with_singles=False))
    for name in _main_features(whole):
        picked = replace(whole, feature=name)
        if not selection.explanation.feature(name).is_free_text:
            groups += [_told(average, picked), _told(EFFECTS["pairwise"], picked)]
    pairs = [term for term in _main_terms(whole)[: selection.top_k] if len(term) == 2]
    if selection.shown_by is not None:
        pairs.append((selection.shown_feature, selection.by))
        groups.append(_told(average, replace(selection, edits={})))
    for first, second in dict.fromkeys(pairs):
        typical = replace(_typical_row(whole), feature=first, by=second)
        groups.append(_told(EFFECTS["interaction"], typical))
    if selection.everyone and selection.active_edits:
        groups.append(_told(EFFECTS["contrast"], selection))
    return list(filter(None, groups))


def _row(selection: Selection) -> list[Still]:
    inside = [model_frame(selection)] if follows_row(selection) else []
    factors = EFFECTS["factors"]
    draw = factors.frame if selection.factors and factors.applies(selection) else contribution_frame
    explanation = selection.explanation
    texts = [name for name in explanation.features if explanation.feature(name).is_text]
    words = [words_frame(replace(selection, feature=name)) for name in texts]
    return [row_sentence(selection), draw(selection), *inside, *words]
