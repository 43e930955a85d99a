"""From the user's target and rows to the problem that the solver sees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from glmwidgets.data.spellings import near_duplicates
from glmwidgets.data.split import (
    MemorySplit,
    Split,
    class_codes,
    classes_of,
    require_complete,
    target_name,
)
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.multinomial import Multinomial
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.matrix import as_matrix
from glmwidgets.fitting.solver.multinomial import MultinomialProblem
from glmwidgets.fitting.solver.ordinal import OrdinalProblem
from glmwidgets.fitting.solver.parts import problem_over
from glmwidgets.fitting.solver.problem import Problem

# The families that have more than one linear predictor.
_PROBLEMS: dict[type[Family], type[Problem]] = {
    Multinomial: MultinomialProblem,
    Ordinal: OrdinalProblem,
}


@dataclass(frozen=True)
class Target:
    """How the user's target becomes the numbers that are modelled."""

    family: Family
    classes: list[Any] | None = None  # if it is a label
    forward: Callable[[Array], Array] | None = None  # if it is transformed

    @classmethod
    def learn(cls, split: Split, family: Family, classify: bool) -> "Target":
        """Find the classes, if there are to be any."""
        assert split.preview.y is not None
        require_complete(split.preview.y, split.preview.table)
        name = target_name(split.preview.y)
        if not classify:
            positive = family.is_squared_error and family.link_name in (
                "log",
                "sqrt",
                "inverse_squared",
            )
            if positive and family.response(split.preview.y, split.preview.table).max() <= 0:
                raise DataError(
                    f"The {family.link_name} link gives only positive means, and the target "
                    f"{name!r} is never above 0. Use the identity link, or change its sign."
                )
            return cls(family)
        classes = classes_of(split.preview.y)
        if twins := near_duplicates(f"The target {name!r}", classes):
            raise DataError(twins)
        if len(classes) < 2:
            raise DataError(
                f"The target {name!r} has only one class, {listing(classes)}. A classifier needs "
                "rows of at least two."
            )
        if 0 < family.most_classes < len(classes):
            raise DataError(
                f"The target {name!r} has {len(classes)} classes ({listing(classes, 6)}), but the "
                f"{family.name} family models two. Use family='multinomial', or merge some."
            )
        family.check_classes(split.preview.y, classes)
        return cls(family, classes)

    @property
    def n_effects(self) -> int:
        """How many effects each column has: one for each class but the first, if they have no order."""
        return len(self.classes or []) - 1 if type(self.family) is Multinomial else 1

    def __call__(self, split: MemorySplit) -> Array:
        """The numbers for the rows that are in memory."""
        assert split.y is not None
        if self.classes:
            codes = class_codes(split.y, self.classes, split.table)
            return (
                codes.astype(float)
                if len(self.classes) == 2 and not self.family.needs_classes
                else codes
            )
        require_complete(split.y, split.table)
        values = self.family.response(split.y, split.table).copy()
        return values if self.forward is None else self.forward(values[:, None])[:, 0]


class Training(NamedTuple):
    """A problem, with what it was built from."""

    design: Design  # the one to train on, which differs where a column is cross-fitted
    target: Target
    split: Split
    problem: Problem

    @classmethod
    def of(cls, design: Design, target: Target, split: Split) -> "Training":
        """Build the problem."""
        return cls(design, target, split, as_problem(design, target, split))


def as_problem(design: Design, target: Target, split: Split) -> Problem:
    """The solver's view of some rows."""
    family = target.family
    if family.needs_intercept and not design.intercept:
        raise SettingError(f"The {family.name} family needs the intercept. Do not remove it.")
    if design.offset.exposure is not None and family.needs_classes:
        raise SettingError(f"The {family.name} family takes no exposure, since it has no rate.")
    if design.offset.exposure is not None and family.link_name not in ("log", "cloglog"):
        raise SettingError(
            f"Exposure multiplies the mean, which needs the log link, not {family.link_name!r}. "
            "Set link='log', or pass the column as offset."
        )
    if design.offset.columns and not family.takes_offset:
        raise SettingError(f"A {family.name} model takes no exposure or offset.")
    kind = _PROBLEMS.get(type(family), Problem)

    def build(rows: MemorySplit) -> Problem:
        y, offset = target(rows), design.offset(rows.table)
        matrix, n_classes = as_matrix(design, rows.table), len(target.classes or [])
        return kind(matrix, family, y, rows.row_weights, offset, n_classes=n_classes)

    return problem_over(split, build)
