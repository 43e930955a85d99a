"""What a reader must know, as a sentence that programs can also tell from the others."""

from collections.abc import Iterable
from typing import Any, Self

from glmwidgets.data.table import Name
from glmwidgets.errors import listing

_FACTS = {"robust", "clustered", "partitions", "threshold", "rescaled_shap"}
_MOST_OF_A_KIND = 2
_TEST_ROWS = "Test rows: "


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
        return Note(self.code, _TEST_ROWS + self, self.terms)

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


def is_fact(note: str) -> bool:
    """Whether a note only says what was done, where most ask the reader to take care."""
    return isinstance(note, Note) and note.code in _FACTS


def merged(notes: Iterable[Note]) -> list[Note]:
    """The notes, with the first standing for all where many say the same of other columns."""
    kinds: dict[Any, list[Note]] = {}
    for note in dict.fromkeys(notes):
        is_of_a_column = len(note.terms) == 1
        kind = (note.code, note.startswith(_TEST_ROWS)) if is_of_a_column else note
        kinds.setdefault(kind, []).append(note)
    result = []
    for first, *others in kinds.values():
        names = list(dict.fromkeys(note.terms[0] for note in others))
        if len(others) < _MOST_OF_A_KIND or first.terms[0] in names:
            result += [first, *others]
        else:
            text = f"{first} The same kind of thing holds for {listing(names, 8)}."
            result.append(Note(first.code, text, [*first.terms, *names]))
    return result
