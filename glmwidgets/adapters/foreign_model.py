"""What has to be read from another library's linear model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from glmwidgets.adapters.columns.algebra import Atoms, Column
from glmwidgets.adapters.counting import Counting
from glmwidgets.adapters.reported import Reported
from glmwidgets.data.notes import Note
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Table
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.inference.validity import Circumstances


class OwnMethod(NamedTuple):
    """A way of fitting that our solver lacks, so that no refit can confirm the coefficients."""

    name: str
    log_likelihood: float = math.nan
    parameters: float = math.nan


@dataclass
class ForeignModel:
    """Its columns, coefficients and family, and how to check them."""

    atoms: Atoms
    columns: list[Column]  # of its design, without the intercept
    coef: Array  # the intercept, then one row per column; one column per linear predictor
    family: Family
    predict: Callable[[Table], Any]  # the model's own means or probabilities, to check against
    classes: list[Any] | None = None
    has_intercept: bool = True
    offset: Offset = field(default_factory=Offset)
    circumstances: Circumstances = field(default_factory=Circumstances)  # as the library tells them
    reported: Reported | None = None  # the library's own covariance
    counting: Counting = field(default_factory=Counting)
    own_method: OwnMethod | None = None
    loss: str | None = None  # its name, if it is not the family's deviance
    rows: Split | None = None  # the rows it was fitted on, if it keeps them
    clusters: Array | None = None  # of those rows, if its errors are clustered
    forward: Callable[[Array], Array] | None = None  # from the target to what was modelled
    backward: Callable[[Array], Array] | None = None
    notes: list[Note] = field(default_factory=list)
    target: Callable[[Split], pd.Series | None] | None = None  # what was modelled, for other rows
