"""Finding a note by its code, wherever it stands among the others."""


def note(explanation, code):
    """The first note with that code."""
    found = [each for each in explanation.notes if each.code == code]
    assert found, f"No {code!r} among {[each.code for each in explanation.notes]}"
    return found[0]


def note_codes(explanation):
    return {each.code for each in explanation.notes}
