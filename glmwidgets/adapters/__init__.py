"""Adapters turn fitted models into sums of terms. Each library's is imported only when needed."""

from typing import Any

from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.linear import LinearAdapter
from glmwidgets.data.split import Split
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.design import Offset
from glmwidgets.models.glm import GLM


def adapt(model: Any, train: Split, offset: Offset) -> Adapter:
    """The adapter of a fitted model."""
    if isinstance(model, GLM):
        return LinearAdapter(model.fit_, model.columns_, model.named_)
    raise UnsupportedModelError(f"Cannot explain a {type(model).__name__}.")
