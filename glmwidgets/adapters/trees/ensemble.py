"""What the tree adapter needs from each library."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array
from glmwidgets.fitting.families import Family

WORK_PER_SECOND = 6e8  # of `Ensemble.work`; fixed, so that a sample is the same on any machine


class Turn(NamedTuple):
    """One step of a row's way down a tree. The first step, into the root, has no column."""

    column: int | None
    threshold: float
    left: bool
    scores: Array  # of the node that it reaches
    share: float  # of the training rows that reach it


class Ensemble(ABC):
    """A fitted tree model, on the columns that its preprocessing gives it."""

    kind: str
    family: Family
    classes: list[Any] | None
    work: float  # leaves times depth squared, summed: what one row's SHAP values cost
    tolerance = 1e-6  # of a sum of SHAP values, relative to their sizes
    rounding = 1e-12  # of a score, relative to its size
    is_bootstrapped = False  # whether each tree counts the rows of a resample
    details = "stages"  # as `Adapter.details`
    times: float = 1  # its raw output over the library's own score, where that is no log-odds
    takes_offset = False  # whether its library's fit and predict do
    # The columns of each of its own terms, if `shap` gives those and not one value per column.
    terms: list[tuple[int, ...]] | None = None
    categorical: frozenset[int] = frozenset()  # columns of numbers that it reads as levels
    remark: Note | None = None  # on what its contributions are

    def start_from_offset(self) -> None:
        """Make `raw` what the library adds to an offset, if that is not its usual output."""
        return

    @abstractmethod
    def raw(self, columns: Any) -> Array:
        """The raw output: rows by one score, or one per class."""

    @abstractmethod
    def shap(self, columns: Any) -> Array:
        """SHAP values: rows by columns by scores."""

    @abstractmethod
    def splits(self) -> tuple[Array, Array]:
        """The column and threshold of every split on a number."""

    def stages(self, columns: Any) -> Iterator[tuple[int, Array]]:
        """For a booster, the raw output after some of its rounds."""
        yield from ()

    def members(self, columns: Any) -> Array:
        """For a forest, each tree's raw output for one row."""
        raise NotImplementedError

    def path(self, columns: Any) -> list[Turn]:
        """For a single tree, one row's way down."""
        raise NotImplementedError
