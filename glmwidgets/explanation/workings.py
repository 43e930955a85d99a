"""The rows, sums and caches that an Explanation's tables and the charts are both made from."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import Decomposition
from glmwidgets.adapters.columns.forms import documents_framed
from glmwidgets.adapters.protocols import Coefficients
from glmwidgets.data.identifiers import identifiers
from glmwidgets.data.inputs import as_table
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Edits, Name, Table
from glmwidgets.errors import SettingError, counted, plain, unknown
from glmwidgets.explanation import accuracy, coefficients, diagnostics
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.info import ModelInfo
from glmwidgets.explanation.local import Batch, Local
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.design_notes import warn_of_unseen

T = TypeVar("T")
_RECENT_ROWS = 4
_HEADLINE_ROWS = 50_000


class Ranking(NamedTuple):
    """Terms by their share of the variance, largest first, over ``rows`` of ``planned`` rows."""

    terms: list[tuple[Name, ...]]
    shares: Array
    total_variance: float
    rows: int
    planned: int
    is_separated: bool = False  # whether every row is, so that the shares are only zeros


class Workings:
    """A model with its rows. Whatever is slow to compute is computed once."""

    def __init__(self, output: Output, train: Split, test: Split | None = None) -> None:
        self.output, self._adapter, self.train, self.test = output, output.adapter, train, test
        self._kept: dict[Any, Any] = {}
        self._recent: dict[Any, Table] = {}
        self._refining = threading.Lock()

    def _once(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def remember(self, key: tuple[Any, ...], compute: Callable[[], T]) -> T:
        """``compute()``, kept with the model. Shared; do not change it."""
        return self._once(key, compute)

    def __getstate__(self) -> dict[str, Any]:
        sums = {key: kept for key, kept in self._kept.items() if key[0] == "terms"}
        return {"output": self.output, "train": self.train, "test": self.test, "sums": sums}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Workings.__init__(self, state["output"], state["train"], state["test"])
        self._kept = state["sums"]

    @property
    def info(self) -> ModelInfo:
        """The model's kind, and what it can do."""
        return ModelInfo.of(self._adapter)

    @property
    def features(self) -> list[Name]:
        """The user's columns that the model uses."""
        return self._adapter.features

    @property
    def classes(self) -> list[Any] | None:
        """A classifier's classes."""
        return self._adapter.classes

    @property
    def target_class(self) -> Any:
        """The class whose probability is explained, or None."""
        return self.output.label

    def split(self, use_test: bool = False) -> Split:
        """The training or the test rows."""
        if use_test and self.test is None:
            raise SettingError(
                "There are no test rows. Pass test=(X_test, y_test) to explain or explore, or test=frame to glm."
            )
        return self.test if use_test and self.test else self.train

    @property
    def labelled_splits(self) -> list[bool]:
        """The values of ``use_test`` for which accuracy is reported."""
        return [False] if self.test is None or not self.test.has_target else [False, True]

    def split_name(self, use_test: bool = False) -> str:
        """``Train`` or ``Test``; ``Data`` where there is no test set."""
        return "Data" if self.test is None else "Test" if use_test else "Train"

    @cached_property
    def _editable(self) -> set[Name]:
        return {*self.features, *self._adapter.offset.columns}

    @cached_property
    def set_aside(self) -> list[Name]:
        """The columns of names, IDs or free text that came with the rows, and are not used."""
        if (estimator := self._adapter.estimator) is None:
            return []
        unused = [name for name in self.train.names if not self.can_edit(name)]
        # A draft was fitted without them.
        found = {*estimator.set_aside_, *identifiers(self.train, unused)}
        return [name for name in unused if name in found]

    def can_edit(self, name: Name) -> bool:
        """Whether a column is a feature, the exposure or the offset."""
        return isinstance(name, Hashable) and name in self._editable

    def feature(self, name: Name) -> Feature:
        """The range or levels of a column that can be edited."""
        if not self.can_edit(name):
            raise SettingError(unknown("feature", name, self.features))
        return self._once(("feature", name), lambda: Feature(name, self._adapter, self.train))

    def _table(self, frame: Any) -> Table:
        if self._adapter.document_column is not None:
            frame = documents_framed(frame, self._adapter.document_column)
        table = self._adapter.conform(as_table(frame))
        # A cluster's workers get no training rows, and their partitions have settled dtypes.
        if self.train is not None:
            table = self._adapter.like_training(table, self.train.preview.table)
        if (design := self._adapter.own_design) is not None:  # other libraries have their own rule
            warn_of_unseen(design, table)
        return table

    def scores(self, use_test: bool = False) -> Array:
        """The model's link-scale output for the rows of a split that are `Split.sampled`."""
        table = self.split(use_test).sampled[0].table
        return self._once(("scores", use_test), lambda: self._adapter.scores(table))

    @property
    def centred_terms(self) -> Decomposition:
        """The sum that contributions come from, measured from the average row."""
        return self._terms(centered=True)

    def _terms(self, centered: bool) -> Decomposition:
        centered = centered or not self._adapter.is_linear
        return self._once(
            ("terms", centered),
            lambda: self._adapter.decompose(self.train, self.output.weights, centered),
        )

    def ranking(self, use_test: bool = False, wait: bool = True) -> Ranking:
        """The terms by importance. Unless told to ``wait``, a slow model gives its estimate so far."""
        if ("ranking", use_test) not in self._kept:
            self.refine(use_test)
        while wait and self.refine(use_test):
            pass
        return self._kept["ranking", use_test]

    def refine(self, use_test: bool = False) -> bool:
        """Improve `ranking` by one short step. Returns False if it was already final."""
        with self._refining:
            terms = self._terms(centered=True)
            estimates = self._once(
                ("estimates", use_test), lambda: terms.variances(self.split(use_test))
            )
            try:
                values, rows, planned = next(estimates)
            except StopIteration:
                return False
            except BaseException:  # an interrupted generator would pass for a finished one
                del self._kept["estimates", use_test]
                raise
            separated, values = bool(np.isnan(values).any()), np.nan_to_num(values)
            order, total = np.argsort(-values, kind="stable"), values.sum()
            shares = values[order] / total if total > (1e-14 * terms.baseline) ** 2 else values * 0
            ranked = [terms.terms[at] for at in order]
            self._kept["ranking", use_test] = Ranking(
                ranked, shares, float(total), rows, planned, separated
            )
            return True

    def row(self, sample_id: int, use_test: bool = False, edits: Edits | None = None) -> Table:
        """One row of a split, with edits checked and applied."""
        split = self.split(use_test)
        if (
            isinstance(sample_id, bool)
            or not isinstance(sample_id, Integral)
            or not 0 <= sample_id < len(split)
        ):
            raise SettingError(
                f"sample_id is a position in the {counted(len(split), 'row')}, from 0 to "
                f"{len(split) - 1}; got {plain(sample_id)!r}."
            )
        # The last few rows are kept, and with them anything slow that was computed for them.
        accepted = self.accept(edits or {})
        key = sample_id, use_test, tuple(accepted.items())
        row = self._recent.pop(key, None) or split.rows([sample_id], accepted)
        self._recent = dict([*self._recent.items(), (key, row)][-_RECENT_ROWS:])
        return row

    def accept(self, edits: Edits) -> dict[Name, Any]:
        """Edits as their columns would hold them, or an error that says what is allowed."""
        if not hasattr(edits, "items"):
            raise SettingError(f"edits is a dict of column to value; got {edits!r}.")
        return {name: self.feature(name).accept(value) for name, value in edits.items()}

    def locals(
        self, rows: Table, ids: Sequence[int], centered: bool, use_test: bool, original_scale: bool
    ) -> list[Local]:
        """`local` for several rows at once; ``ids`` says whose target each has."""
        batch, actual = (
            Batch(self.output, self._terms(centered), rows),
            self.split(use_test).targets(ids),
        )
        scaled = None if original_scale else lambda name, v: self.feature(name).comparable(v)
        return [Local(batch, at, value, scaled) for at, value in enumerate(actual)]

    def _coefficients(self, original_scale: bool) -> Coefficients:
        return self._once(
            ("view", original_scale),
            lambda: self.output.linear("coefficients").coefficients(self.train, original_scale),
        )

    def labelled_coefficients(self, original_scale: bool = True) -> pd.DataFrame:
        """`coefficients` with the columns that charts need. Shared; do not change it."""
        return self._once(
            ("coefficients", original_scale),
            lambda: coefficients.coefficient_table(self.output, self._coefficients(original_scale)),
        )

    def term_ranges(self) -> list[tuple[tuple[Name, ...], float, float]]:
        """Each term with its least and greatest contribution in a sample of the training rows."""

        def compute() -> list[tuple[tuple[Name, ...], float, float]]:
            terms = self._terms(centered=True)
            values = terms.values(self.train.sample(_HEADLINE_ROWS).table)
            return list(zip(terms.terms, values.min(axis=0), values.max(axis=0), strict=True))

        return self._once(("term ranges",), compute)

    def bins(self, name: Name | None, use_test: bool, count: int = 20) -> pd.DataFrame:
        """`binned`, with dates as days."""
        feature = None if name is None else self.feature(name)
        rows = self.split(use_test).sampled[0]
        return diagnostics.binned(self.output, rows, self.scores(use_test), feature, count)

    def metrics(self, use_test: bool = False) -> dict[str, float]:
        """One row of `accuracy`."""
        split = self.split(use_test)
        return self._once(
            ("metrics", use_test),
            lambda: accuracy.metrics(
                self.output, split, self.scores(use_test) if split.in_memory else None
            ),
        )

    def headline(self, use_test: bool = False) -> tuple[str, float]:
        """The one metric that sums the model up: AUC, D2 or R2; for trees on many rows, of a sample."""
        split = self.split(use_test)
        if sampled := not self._adapter.is_linear and len(split) > _HEADLINE_ROWS:
            key = "headline", use_test
            values = self._once(
                key, lambda: accuracy.metrics(self.output, split.sample(_HEADLINE_ROWS), None)
            )
        else:
            values = self.metrics(use_test)
        name = next(name for name in ("AUC", "D2", "R2") if name in values)
        return f"{name} of a sample" if sampled else name, values[name]

    @property
    def description(self) -> str:
        """The kind of model, in a few words."""
        return self._adapter.description
