"""How many threads scikit-learn's trees get, and small matrix products."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from joblib.parallel import ThreadingBackend, parallel_config, register_parallel_backend
from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)
_one_forest_at_a_time = threading.RLock()  # each has its own threads, and Dask's would race them


class _Threads(ThreadingBackend):
    """Gives the threads a copy of the warning filters.

    Each of scikit-learn's tasks empties the process's filters and refills them from the caller's
    list. Two at once can empty that very list, which loses the filters and prints a false warning.
    """

    def start_call(self) -> None:
        self._own_filters = warnings.catch_warnings()
        self._own_filters.__enter__()

    def stop_call(self) -> None:
        self._own_filters.__exit__(None, None, None)


@contextmanager
def threads_for(model: Any, rows: int, fitting: bool = False) -> Iterator[None]:
    """Every core where that pays, and otherwise one. A forest's own ``n_jobs`` comes first."""
    if hasattr(model, "n_jobs"):
        n_jobs = -1 if fitting or rows > 2000 else 1
        with _one_forest_at_a_time, parallel_config(_Threads(), n_jobs=n_jobs):
            yield
    elif rows < (20_000 if fitting else 2000):
        # Boosting's threads wait for each other at every node: very slow on a busy machine.
        with _pools().limit(limits=1, user_api="openmp"):
            yield
    else:
        # To bin its columns, boosting asks for threads by name, whatever backend is configured.
        register_parallel_backend("threading", _Threads)
        try:
            yield
        finally:
            register_parallel_backend("threading", ThreadingBackend)


def one_thread_for_algebra() -> AbstractContextManager[Any]:
    """For many small products. On a busy machine, each would wait milliseconds for its threads."""
    return _pools().limit(limits=1, user_api="blas")
