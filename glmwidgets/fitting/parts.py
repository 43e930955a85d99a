"""A problem whose rows are in partitions: each builds its own, and their sums are added."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from glmwidgets.data.split import Split
from glmwidgets.data.table import Array
from glmwidgets.fitting.problems import Problem, Rule

T = TypeVar("T")


def problem_over(split: Split, build: Callable[[Split], Problem]) -> Problem:
    """The problem of all the rows, from a function that builds it for rows in memory."""
    problem = build(split.held)
    return problem if split.in_memory else replace(problem, parts=Parts(split, build))


class Parts:
    """The partitions behind a problem."""

    holds_rows = True

    def __init__(
        self, split: Split, build: Callable[[Split], Problem], excluded: Rule | None = None
    ) -> None:
        self.split, self._build, self._excluded = split, build, excluded
        self._recent: deque[tuple[Any, Any]] = deque(maxlen=3)

    def excluding(self, rule: Rule) -> "Parts":
        """The same partitions, without the outcomes that ``rule`` marks in each."""
        return Parts(self.split, self._build, rule)

    def reduce(
        self, problem: Any, compute: Callable[[Any], T], merge: Callable[[Sequence[T]], T]
    ) -> T:
        """``compute`` on each partition, under ``problem``'s own family and choice of columns."""
        build, excluded, settings = self._build, self._excluded, _settings(problem)
        to_design, positions = problem.matrix.to_design, problem.matrix.positions
        substituted = np.flatnonzero(np.isin(positions, problem.matrix.substituted))

        def of(part: Split) -> T:
            own = build(part)
            matrix = own.matrix.rebased(to_design, positions)
            if len(substituted):
                matrix = matrix.substitute(substituted, np.eye(len(positions))[:, substituted])
            own = replace(own, matrix=matrix, **settings)
            with np.errstate(all="ignore"):  # as in the solver, whose setting is its thread's alone
                return compute(own if excluded is None else own.excluding(excluded))

        return self.split.reduce(of, merge)

    def sums(self, problem: Problem, coef: Array) -> tuple[float, Array, Array, float]:
        """The deviance, score, information and chi-square. Reading costs more than all four."""
        key = problem.matrix, _settings(problem), coef.tobytes()
        for known, sums in self._recent:
            if known == key:
                return sums
        sums = problem.reduce(lambda p: (*p.evaluate(coef), p.information(coef), p.pearson(coef)))
        self._recent.append((key, sums))
        return sums


def _settings(problem: Problem) -> dict[str, Any]:
    return {
        name: getattr(problem, name) for name in ("family", "symmetric") if hasattr(problem, name)
    }
