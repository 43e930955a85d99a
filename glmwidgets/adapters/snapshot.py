"""A private copy of the user's model, which they may go on to refit or change."""

from copy import copy, deepcopy
from typing import Any

from glmwidgets.errors import log_handled


def snapshot(model: Any) -> Any:
    """A deep copy, which shares only what cannot be copied, such as a lock or a connection."""
    return _copied(model, {})


def _copied(thing: Any, memo: dict[int, Any]) -> Any:
    attempt = dict(memo)  # a failure leaves half-made copies in it
    try:
        result = deepcopy(thing, attempt)
    except Exception:  # from the user's own objects, which may raise anything
        return _part_by_part(thing, memo)
    memo.update(attempt)
    return result


def _part_by_part(thing: Any, memo: dict[int, Any]) -> Any:
    if type(thing) in (list, tuple):
        return type(thing)(_copied(part, memo) for part in thing)
    if type(thing) is dict:
        return {key: _copied(part, memo) for key, part in thing.items()}
    try:
        shell, parts = copy(thing), dict(vars(thing))
    except Exception:
        log_handled("A part of the model could not be copied")
        return thing
    if shell is not thing:
        memo[id(thing)] = shell  # for parts that refer back to their owner
        shell.__dict__ = _part_by_part(parts, memo)
    return shell
