"""The terms whose coefficients are heights at knots, which are read as a whole or not at all."""

import numpy as np
import pandas as pd

from glmwidgets.data.table import Array, Name
from glmwidgets.explanation.workings import Workings
from glmwidgets.fitting.interpolation import Interpolated


def knotted_terms(model: Workings) -> set[tuple[Name, ...]]:
    """The columns of each smooth curve and each surface."""
    design = model.output.adapter.own_design
    bases = [] if design is None else design.bases
    return {basis.columns for basis in bases if isinstance(basis, Interpolated)}


def knot_rows(model: Workings, coefficients: pd.DataFrame) -> Array:
    """Which of some `labelled_coefficients` belong to those terms."""
    knotted = knotted_terms(model)
    is_knotted = np.array([names in knotted for names in coefficients["features"]], bool)
    return is_knotted & coefficients["in_curve"].to_numpy()
