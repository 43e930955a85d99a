"""What a reader should know about how a design encodes some rows."""

import warnings

from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Table
from glmwidgets.errors import UnseenLevelWarning, counted, listing
from glmwidgets.fitting.bases import Levels, gap_notes
from glmwidgets.fitting.design import Design

_MOST_COLUMNS_NAMED = 8


def design_notes(design: Design, train: Split, test: Split | None) -> list[Note]:
    """What happens to missing values and unseen levels in these rows, and which terms were chosen."""
    notes = _notes(design, train) + _chosen_notes(design)
    if test is None:
        return notes
    return notes + [note.on_test_rows() for note in _notes(design, test) if note not in notes]


def _notes(design: Design, split: Split) -> list[Note]:
    gaps = [gap for basis in design.bases for gap in basis.gaps(split)]
    return gap_notes(gaps) + [note for basis in design.bases for note in basis.level_notes(split)]


def _chosen_notes(design: Design) -> list[Note]:
    if not design.chosen:
        return []
    terms = [term for term in dict.fromkeys(design.terms) if term in design.chosen]
    text = (
        f"The target was used to choose the form of {listing(terms, _MOST_COLUMNS_NAMED)}, so "
        f"{'those terms have' if terms[1:] else 'that term has'} no p-values. Intervals take the choice as given."
    )
    return [Note("chosen_terms", text, terms)]


def warn_of_unseen(design: Design, table: Table) -> None:
    """One warning that names the values which are none of the design's levels."""
    rows, found = MemorySplit(table), []
    for basis in dict.fromkeys(
        [*(basis.origin for basis in design.bases), *design.date_parts.values()]
    ):
        if isinstance(basis, Levels) and (basis.positions(table) == basis.width).any():
            unseen = basis.unseen(rows.tally_of(basis.codes(table)))
            count = counted(sum(unseen.values()), "row")
            found.append(f"{basis.label!r} is {listing(unseen, 5)} in {count}")
    if found:
        warnings.warn(
            f"Some values were not seen in training, so they are predicted as an unknown level: "
            f"{'; '.join(found[:_MOST_COLUMNS_NAMED])}. Correct any that are misspelt.",
            UnseenLevelWarning,
            stacklevel=2,
        )
