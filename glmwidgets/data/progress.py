"""Showing how far a pass over partitions has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

_listener: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(tell: Callable[[str], object]) -> Iterator[None]:
    """Send progress to ``tell`` in place of a bar. It is given "" at the end of each pass."""
    token = _listener.set(tell)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(total: int) -> Iterator[Callable[[], object]]:
    """Gives a function to call after each partition."""
    if (tell := _listener.get()) is None:
        from tqdm.auto import tqdm

        with tqdm(total=total, desc="Reading", unit=" partitions", delay=0.5, leave=False) as bar:
            yield bar.update
        return
    done = count(1)
    try:
        yield lambda: tell(f"Reading partition {next(done):,} of {total:,}")
    finally:
        tell("")
