"""What a reader should know about how a design encodes some rows."""

from glmwidgets.data.notes import Note
from glmwidgets.data.split import Split
from glmwidgets.fitting.bases import gap_notes
from glmwidgets.fitting.design import Design


def design_notes(design: Design, train: Split, test: Split | None) -> list[Note]:
    """What happens to missing values and unseen levels in these rows."""
    notes = _notes(design, train)
    if test is None:
        return notes
    return notes + [note.on_test_rows() for note in _notes(design, test) if note not in notes]


def _notes(design: Design, split: Split) -> list[Note]:
    gaps = [gap for basis in design.bases for gap in basis.gaps(split)]
    return gap_notes(gaps) + [note for basis in design.bases for note in basis.level_notes(split)]
