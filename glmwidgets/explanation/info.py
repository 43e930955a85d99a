"""What charts and widgets may ask about a model, without knowing which library it is from."""

from collections.abc import Callable
from typing import Any, NamedTuple

from glmwidgets.adapters.base import Adapter
from glmwidgets.data.table import Name
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family


class ModelInfo(NamedTuple):
    """A model's kind, and what it can do."""

    is_linear: bool
    details: str  # what is inside it: "coefficients", "path", "members", "stages" or "terms"
    family: Family
    offset: Offset
    scale: str | None  # "minmax" or "standard", if it scales its columns itself
    estimator: Any  # if it is one of ours, which can be tuned
    row_seconds: float  # roughly what explaining one more row costs
    levels: Callable[[Name], list[Any] | None]  # of a column that it treats as categories

    @property
    def predicts_probability(self) -> bool:
        """Whether its prediction is a probability or a proportion, and so has odds."""
        return self.family.mean_range == (0, 1)

    @classmethod
    def of(cls, adapter: Adapter) -> "ModelInfo":
        """Read an adapter."""
        return cls(*(getattr(adapter, name) for name in cls._fields))
