"""Trying candidate settings."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from numbers import Integral
from typing import Any

import joblib
import pandas as pd
from sklearn.model_selection import ParameterGrid, ParameterSampler

from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, choose
from glmwidgets.fitting.families import Family
from glmwidgets.tuning.validation import Folds, trial


def candidates(parameters: Any, method: str, n_runs: int) -> list[dict[str, Any]]:
    """Every combination of the ``parameters``, or ``n_runs`` seeded ones."""
    choose("method", method, ["grid", "randomized"])
    grids = parameters if isinstance(parameters, list | tuple) else [parameters]
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise SettingError(
            "parameters must be a dict of keyword to values, as in "
            f"{{'l2_regularization': [0, 1]}}, or a list of such dicts; got {parameters!r}."
        )
    if not isinstance(n_runs, Integral) or n_runs < 1:
        raise SettingError(f"n_runs must be a whole number, 1 or more; got {n_runs!r}.")
    finite = not any(hasattr(values, "rvs") for grid in grids for values in grid.values())
    if method == "grid" or (finite and len(ParameterGrid(grids)) <= n_runs):
        return list(ParameterGrid(grids))
    return list(ParameterSampler(grids, n_runs, random_state=0))


def trials(
    models: list[Any], folds: Folds, features: list[Name], family: Family, on_cluster: bool
) -> Iterator[dict[str, Any]]:
    """Each model's `trial`, in order.

    They go through joblib, as many at a time as it has workers: by default one or, for a Dask
    DataFrame, those of the active client.
    """
    waiting = iter(models)
    while True:
        with _backend(on_cluster):
            batch = list(islice(waiting, joblib.effective_n_jobs(None)))
            if not batch:
                return
            done = joblib.Parallel()(
                joblib.delayed(trial)(model, folds, features, family) for model in batch
            )
        yield from done


def _backend(on_cluster: bool) -> AbstractContextManager[Any]:
    if not on_cluster:
        return nullcontext()
    from glmwidgets.data.cluster import search_backend

    return search_backend()


def ranked(trials: list[dict[str, Any]]) -> pd.DataFrame:
    """Trials as a table, best first."""
    return pd.DataFrame(trials).sort_values("loss", kind="stable", ignore_index=True)
