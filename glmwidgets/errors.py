"""The package's exceptions, and the wording that their messages share."""

import difflib
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np


class GLMWidgetsError(Exception):
    """Base of every error raised on purpose."""


class DataError(GLMWidgetsError, ValueError):
    """The data cannot be used as it is."""


class NoRowsError(DataError):
    """There are no rows, or none are left."""


class SettingError(GLMWidgetsError, ValueError):
    """An argument is invalid, or does not fit the others."""


class UnavailableError(GLMWidgetsError, ValueError):
    """The number asked for does not exist for this model or data."""


class UnsupportedModelError(GLMWidgetsError, TypeError, ValueError):
    """The model cannot be explained exactly."""


class UnseenLevelWarning(UserWarning):
    """A row to predict has a level that no training row had."""


def needs_memory(what: str, fix: str = "") -> UnavailableError:
    """The refusal of what cannot be done a partition at a time."""
    return UnavailableError(
        f"{what} needs all the rows in one place, and a Dask DataFrame keeps them apart. "
        f"{fix or 'Call compute() on the frame, or on a sample of it.'}"
    )


def listing(values: Collection[Any], most: int = 12) -> str:
    """Quote values for a message: ``'a', 'b' and 30 more``."""
    shown = ", ".join(repr(plain(value)) for value in islice(values, most))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it prints like."""
    return value.item() if isinstance(value, np.generic) else value


def counted(count: int, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, value: Any, valid: Iterable[Any]) -> str:
    """The message for a value that is not one of the valid ones."""
    choices = list(valid)
    close = difflib.get_close_matches(str(value), [str(c) for c in choices[:5000]], n=1)
    hint = f" Did you mean {close[0]!r}?" if close and close[0] != str(value) else ""
    return f"Unknown {what} {plain(value)!r}.{hint} Choose from: {listing(choices, 30) or 'none'}."


def choose(what: str, value: Any, valid: Collection[Any]) -> None:
    """Raise unless ``value`` is among ``valid``."""
    if value not in list(valid):
        raise SettingError(unknown(what, value, valid))


def log_handled(what: str) -> None:
    """Record the exception that is being handled, for whoever sets our logger to DEBUG."""
    logging.getLogger("glmwidgets").debug(what, exc_info=True)


@contextmanager
def passing_over(what: str, *kinds: type[Exception]) -> Iterator[None]:
    """Go on after an exception of these kinds, and log it as ``what`` happened."""
    try:
        yield
    except kinds:
        log_handled(what)
