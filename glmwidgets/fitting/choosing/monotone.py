"""Keeping bands in order in the fitted model, whatever its other columns and its penalty."""

from collections.abc import Callable

import numpy as np

from glmwidgets.fitting.bands import monotone_bands
from glmwidgets.fitting.bases import Basis
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.fit import Fit
from glmwidgets.fitting.training import Training


def fit_in_order(design: Design, training: Training, fit: Callable[[Design, Training], Fit]) -> Fit:
    """Fit; and while a column has neighbouring bands out of order, merge the worst two and refit."""
    while True:
        result = fit(design, training)
        swaps: dict[Basis, Basis] = {}
        for at, bands in monotone_bands(design).items():
            effects = result.coef[design.slices[at], -1][: len(bands.edges) + 1]  # not the missing
            rises = np.diff(effects) * bands.direction * result.family.link.direction
            if (rises < 0).any():
                swaps[bands] = bands.without_edge(int(rises.argmin()))
        if not swaps:
            return result
        design = design.with_bases(swaps)
        training = Training.of(training.design.with_bases(swaps), training.target, training.split)
