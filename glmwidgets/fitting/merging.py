"""The transforms that merge a column's values: a list of edges, or a dict of level to group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.data.split import Split
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.bands import banded
from glmwidgets.fitting.bases import Levels
from glmwidgets.fitting.groups import grouped

_EDGES = (list, tuple, range, np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)


@dataclass(frozen=True)
class Chosen:
    """Edges or groups that the target chose."""

    transform: list[Any] | dict[Any, Any]
    direction: int = 0


def merges_values(transform: Any) -> bool:
    """Whether a transform is for `merged`."""
    return isinstance(transform, (Chosen, Mapping, pd.Series, *_EDGES))


def merged(split: Split, name: Name, transform: Any, reference: Any, categorical: bool) -> Levels:
    """A column's bands or groups."""
    is_chosen = isinstance(transform, Chosen)
    given = transform.transform if is_chosen else transform
    if isinstance(given, pd.Series):
        raise SettingError(
            f"The transform of {name!r} is a Series, which could be edges or groups. Call tolist() "
            "on it for the edges of bands, or to_dict() for each level's group."
        )
    if isinstance(given, Mapping):
        return replace(grouped(split, name, given, reference), is_chosen=is_chosen)
    if categorical:
        raise SettingError(
            f"Column {name!r} holds categories, so it cannot be cut into bands. Use 'groups' or a "
            "dict of level to group; or, if it is a quantity, convert it to numbers and leave it "
            "out of categorical."
        )
    bands = banded(split, name, given, reference)
    return replace(bands, is_chosen=True, direction=transform.direction) if is_chosen else bands
