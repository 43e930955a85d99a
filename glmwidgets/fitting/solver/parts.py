"""A problem whose rows are in partitions: each builds its own, and their sums are added."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.summaries import Merge
from glmwidgets.data.table import Array
from glmwidgets.fitting.solver.problem import Problem, Rows, Rule

T = TypeVar("T")


def problem_over(split: Split, build: Callable[[MemorySplit], Problem]) -> Problem:
    """The problem of all the rows, from a function that builds it for rows in memory."""
    problem = build(split.preview)
    return problem if split.in_memory else replace(problem, rows=Parts(split, build))


class _Sums(NamedTuple):
    deviance: float
    score: Array
    information: Array
    pearson: float


class Parts(Rows):
    """The partitions behind a problem."""

    holds_rows = True
    in_one_place = False

    def __init__(
        self, split: Split, build: Callable[[MemorySplit], Problem], excluded: Rule | None = None
    ) -> None:
        self.split, self._build, self._excluded = split, build, excluded
        self._recent: deque[tuple[Any, Any]] = deque(maxlen=3)

    def excluding(self, rule: Rule) -> "Parts":
        return Parts(self.split, self._build, rule)

    def count(self, problem: Problem) -> int:
        return len(self.split)

    def total_weight(self, problem: Problem) -> float:
        return self.split.total_weight

    def evaluate(self, problem: Problem, coef: Array, exact: bool) -> tuple[float, Array]:
        sums = self._sums(problem, coef)
        return sums.deviance, sums.score

    def information(self, problem: Problem, coef: Array) -> Array:
        return self._sums(problem, coef).information

    def pearson(self, problem: Problem, coef: Array) -> float:
        return self._sums(problem, coef).pearson

    def reduce(self, problem: Any, compute: Callable[[Any], T], merge: Merge) -> T:
        """``compute`` on each partition, under ``problem``'s own family and choice of columns."""
        build, excluded, settings = self._build, self._excluded, _settings(problem)
        to_design, positions = problem.matrix.to_design, problem.matrix.positions
        substituted = np.flatnonzero(np.isin(positions, problem.matrix.substituted))

        def of(part: MemorySplit) -> T:
            own = build(part)
            matrix = own.matrix.rebased(to_design, positions)
            if len(substituted):
                matrix = matrix.substitute(substituted, np.eye(len(positions))[:, substituted])
            own = replace(own, matrix=matrix, **settings)
            with np.errstate(all="ignore"):  # as in the solver, whose setting is its thread's alone
                return compute(own if excluded is None else own.excluding(excluded))

        return self.split.reduce(of, merge)

    def _sums(self, problem: Problem, coef: Array) -> _Sums:
        """All four in one pass, since reading the partitions costs more than any of them."""

        def of(rows: Problem) -> tuple[float, Array, Array, float]:
            deviance, score = rows.own_deviance_and_score(coef, exact=True)
            return deviance, score, rows.own_information(coef), rows.own_pearson(coef)

        key = problem.matrix, _settings(problem), coef.tobytes()
        for known, sums in self._recent:
            if known == key:
                return sums
        sums = _Sums(*problem.reduce(of))
        self._recent.append((key, sums))
        return sums


def _settings(problem: Problem) -> dict[str, Any]:
    return {name: getattr(problem, name) for name in problem.settings}
