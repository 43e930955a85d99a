"""A draft of a model, which can be changed, refitted and searched."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import islice
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler

from glmwidgets.data.split import Split
from glmwidgets.data.table import Name, SparseTable
from glmwidgets.errors import GLMWidgetsError, SettingError, UnavailableError, choose
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.build import explanation_of
from glmwidgets.fitting.routes import Strength
from glmwidgets.models.glm import GLM
from glmwidgets.tuning.code import source
from glmwidgets.tuning.paths import Refitter, path_table
from glmwidgets.tuning.validation import Folds, folds, loss, trial

FOLDS = 5
SAMPLE = 50_000  # rows for paths, cross-validation and previews; the draft itself uses them all


class Tuner:
    """Changes a copy of one of our estimators. A change that fails leaves the draft as it was.

    Attributes
    ----------
    model
        The draft, fitted on the explanation's training rows.
    excluded
        The features that it leaves out.
    """

    def __init__(self, explanation: Explanation) -> None:
        if explanation.adapter.estimator is None or explanation.train.y is None:
            raise UnavailableError(
                "Only the estimators of glmwidgets.models, given with y, can be tuned. Other "
                "models are explained as they are."
            )
        self.original, self.model = explanation, explanation.adapter.estimator
        self.excluded: list[Name] = []
        self._refitter: Refitter | None = None

    @property
    def is_glm(self) -> bool:
        """Whether the draft has a penalty."""
        return isinstance(self.model, GLM)

    def _rows(self, excluded: Sequence[Name]) -> Split:
        train, original = self.original.train, self.original.adapter.estimator
        if isinstance(train.table, SparseTable):
            return train
        names = [*original.features_, *self.original.adapter.offset.columns]
        return train.with_columns([name for name in names if name not in excluded])

    @cached_property
    def _samples(self) -> tuple[Split, Split | None]:
        test = self.original.test
        return self.original.train.sample(SAMPLE), test and test.sample(SAMPLE)

    @property
    def sample_size(self) -> int:
        """How many of the training rows the paths and searches use."""
        return len(self._samples[0])

    def explanation(self, sampled: bool = False) -> Explanation:
        """The draft with the original's rows, or a sample of them."""
        return explanation_of(
            self.model, *(self._samples if sampled else (self.original.train, self.original.test))
        )

    def change(self, exclude: Sequence[Name] | None = None, **settings: Any) -> None:
        """Refit with other keywords, or without the features in ``exclude``."""
        excluded = self.excluded if exclude is None else list(exclude)
        for name in excluded:
            choose("feature", name, self.original.features)
        if len(set(excluded)) == len(self.original.features):
            raise SettingError("A model needs at least one feature.")
        if excluded and isinstance(self.original.train.table, SparseTable):
            raise SettingError(
                "Columns of a sparse matrix cannot be excluded here; use an L1 penalty."
            )
        model, rows = clone(self.model).set_params(**settings), self._rows(excluded)
        for keyword in ("categorical", "interactions", "transforms", "reference"):
            if named := getattr(model, keyword, None):
                setattr(model, keyword, _without(named, excluded, keyword == "interactions"))
        model.fit_rows(rows)
        self.model, self.excluded, self._refitter = model, excluded, None

    # Penalties, as a strength and an L1 share on deviance / (2n)

    @property
    def refitter(self) -> Refitter:
        """The draft's settings, ready for any penalty."""
        if not self.is_glm:
            raise UnavailableError("Only a GLM has a penalty.")
        self._refitter = self._refitter or Refitter(self.model, self._rows(self.excluded))
        return self._refitter

    @property
    def penalty(self) -> Strength:
        """The draft's penalty."""
        return self.refitter.strength_of(self.model)

    def penalise(self, strength: float, l1_share: float) -> None:
        """Refit with another penalty, starting from the last fit."""
        if not (strength >= 0 and 0 <= l1_share <= 1):
            raise SettingError("The strength must be 0 or more, and the L1 share from 0 to 1.")
        self.model = self.refitter.fit(Strength(strength, l1_share))

    def path(self, l1_share: float = 1) -> pd.DataFrame:
        """The scaled coefficients at each of 50 strengths. A multinomial's are the last class's."""
        return path_table(dict(self.path_steps(l1_share)))

    def path_steps(self, l1_share: float) -> Iterator[tuple[float, Any]]:
        """`path` a fit at a time: each strength with its model."""
        return Refitter(self.model, self._sample()).steps(
            self.refitter.strengths(l1_share), l1_share
        )

    def _sample(self) -> Split:
        """The rows for paths and searches."""
        rows = self._rows(self.excluded)
        if len(sample := rows.sample(SAMPLE)) < len(rows) and self.is_glm:
            try:
                self.model.prepare(sample)
            except GLMWidgetsError as error:
                raise UnavailableError(
                    f"Paths and searches use a sample of {len(sample):,} rows, which lacks something "
                    f"rare that the model needs. In the sample: {error}"
                ) from None
        return sample

    def _folds(self) -> Folds:
        share = (sample := self._sample()).total_weight / self.original.train.total_weight
        return folds(sample, FOLDS, is_classifier(self.model), share)

    def cross_validation(self, l1_share: float = 1) -> pd.DataFrame:
        """The mean held-out ``loss`` at each strength, with its ``std_error`` over the folds."""
        return summarise_losses(list(self.validation_steps(l1_share)))

    def validation_steps(self, l1_share: float) -> Iterator[tuple[float, float]]:
        """`cross_validation` a fit at a time, fold after fold: each strength with its held-out loss."""
        strengths, model = self.refitter.strengths(l1_share), self.model
        return (
            (strength, loss(fit, held_out, model.fit_.family))
            for training, held_out in self._folds().pairs
            for strength, fit in Refitter(model, training).steps(strengths, l1_share)
        )

    # Searches

    def candidates(
        self, parameters: Any, method: str = "grid", n_runs: int = 10
    ) -> list[dict[str, Any]]:
        """The settings to try, from scikit-learn's ParameterGrid or ParameterSampler."""
        choose("method", method, ["grid", "randomized"])
        grids = [parameters] if isinstance(parameters, Mapping) else parameters
        finite = not any(hasattr(values, "rvs") for grid in grids for values in grid.values())
        if method == "grid" or (finite and len(ParameterGrid(grids)) <= n_runs):
            found = list(ParameterGrid(grids))
        else:
            found = list(ParameterSampler(grids, n_runs, random_state=0))
        for settings in found:
            clone(self.model).set_params(**settings)  # a misspelt keyword fails now
        return found

    def trials(self, candidates: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Cross-validate each candidate. One that cannot be fitted gets its error.

        They go through joblib, as many at a time as it has workers: by default one or, for a Dask
        DataFrame, those of the active client.
        """
        family, pairs = self.explanation(sampled=True).adapter.family, self._folds()
        model, waiting = clone(self.model), iter(candidates)
        while True:
            with self._backend():
                if not (batch := list(islice(waiting, joblib.effective_n_jobs(None)))):
                    return
                done = joblib.Parallel()(
                    joblib.delayed(trial)(model, each, pairs, family) for each in batch
                )
            yield from done

    def _backend(self) -> AbstractContextManager[Any]:
        if self.original.train.in_memory:
            return nullcontext()
        from glmwidgets.data.cluster import search_backend

        return search_backend()

    def search(self, parameters: Any, method: str = "grid", n_runs: int = 10) -> pd.DataFrame:
        """``settings, loss, std_error, error``, best first. The draft becomes the best."""
        return self.adopt(list(self.trials(self.candidates(parameters, method, n_runs))))

    def adopt(self, trials: list[dict[str, Any]]) -> pd.DataFrame:
        """Make the best of some trials the draft, and return them ranked."""
        table = ranked(trials)
        if np.isnan(table["loss"][0]):
            raise SettingError(f"No candidate could be fitted. {table['error'][0]}")
        self.change(**table["settings"][0])
        return table

    def code(self) -> str:
        """Source that fits the draft again, given the training rows as ``X`` and ``y``."""
        imports: set[str] = set()
        model, train = source(self.model, imports), self.original.train
        extra = [
            name for name in train.table.names if name not in self._rows(self.excluded).table.dtypes
        ]
        rows = f"X.drop(columns={source(extra, imports)})" if extra else "X"
        if not train.table.named and extra:
            rows = f"X[:, {[at for at, name in enumerate(train.table.names) if name not in extra]}]"
        weights = "" if train.weights is None else ", sample_weight=weights"
        return "\n".join(
            [*sorted(imports), "", f"model = {model}", f"model.fit({rows}, y{weights})"]
        )


def summarise_losses(losses: list[tuple[float, float]]) -> pd.DataFrame:
    """The mean loss at each strength over the folds, and its standard error."""
    table = pd.DataFrame(losses, columns=["strength", "loss"]).groupby("strength")["loss"]
    return table.agg(loss="mean", std_error="sem")


def ranked(trials: list[dict[str, Any]]) -> pd.DataFrame:
    """Trials as a table, best first."""
    return pd.DataFrame(trials).sort_values("loss", kind="stable", ignore_index=True)


def _without(named: Any, excluded: list[Name], groups: bool) -> Any:
    """A keyword's value without its mentions of excluded columns."""
    if isinstance(named, Mapping):
        return {name: value for name, value in named.items() if name not in excluded} or None
    named = [named] if isinstance(named, str) else named
    return [each for each in named if not set(each if groups else [each]) & set(excluded)] or None
