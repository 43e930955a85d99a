"""One state of a Tuner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from glmwidgets.data.table import Name
from glmwidgets.tuning.settings import Setting

Terms: TypeAlias = tuple[tuple[Name, ...], ...]  # each as its columns


@dataclass(frozen=True, eq=False)
class Draft:
    """One state of a `Tuner`. Every change makes a new one."""

    settings: Any  # an estimator with every keyword, the excluded columns' too
    excluded: list[Name]
    model: Any
    chosen: Mapping[Setting, str | None] = field(default_factory=dict)  # by searches
    suggested: Terms = ()  # that suggestions chose
