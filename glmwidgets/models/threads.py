"""How many threads scikit-learn's trees get."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import joblib
from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)


@contextmanager
def threads_for(rows: int, fitting: bool = False) -> Iterator[None]:
    """Every core where that pays, and otherwise one. A forest's own ``n_jobs`` comes first."""
    with ExitStack() as stack:
        # A forest's threads race to save and restore the warning filters, and can leave none.
        stack.enter_context(warnings.catch_warnings())
        if fitting or rows > 2000:
            stack.enter_context(joblib.parallel_config("threading", n_jobs=-1))
        # Boosting's threads wait for each other at every node: very slow on a busy machine.
        if rows < (20_000 if fitting else 2000):
            stack.enter_context(_pools().limit(limits=1, user_api="openmp"))
        yield
