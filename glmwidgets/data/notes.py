"""What a reader must know, as a sentence that programs can also tell from the others."""

from collections.abc import Iterable
from typing import Self

from glmwidgets.data.table import Name

_FACTS = {"robust", "clustered", "partitions", "threshold", "rescaled_shap"}


class Note(str):
    """A sentence, with a code for its kind and the terms or columns that it is about."""

    code: str
    terms: tuple[Name, ...]

    def __new__(cls, code: str, text: str, terms: Iterable[Name] = ()) -> Self:
        note = super().__new__(cls, text)
        note.code, note.terms = code, tuple(terms)
        return note

    def on_test_rows(self) -> "Note":
        """The same, said of the test rows."""
        return Note(self.code, f"Test rows: {self}", self.terms)

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


def is_fact(note: str) -> bool:
    """Whether a note only says what was done, where most ask the reader to take care."""
    return isinstance(note, Note) and note.code in _FACTS
