"""What every kind of model must do: add up, and open on every page and in a report."""

import numpy as np
from scipy import special

import glmwidgets as gw
from glmwidgets.charts.views import COMPARISONS, DIAGNOSES
from glmwidgets.errors import UnavailableError, passing_over

LINKS = {"identity": lambda mean: mean, "log": np.log, "logit": special.logit}


def assert_adds_up(ex, rows, expected, link, offset=0, tolerance=1e-5):
    """The terms, with the baseline and offset, are the link of the library's own predictions."""
    np.testing.assert_allclose(ex.predict(rows), expected, tolerance, tolerance / 10)
    total = ex.baseline() + ex.contributions(rows).sum(axis=1) + offset
    np.testing.assert_allclose(
        total, LINKS[link](np.asarray(expected, float)), tolerance, tolerance
    )


def report_of(ex, folder, **keywords):
    """The text of the report, after every view has been drawn."""
    ui = gw.explore(ex)
    selection = ui.manager.selection
    for view in [*DIAGNOSES.values(), *COMPARISONS.values()]:
        with passing_over("The model lacks a view", UnavailableError):
            if view.applies(selection):
                view.frame(selection)
    assert not ui.manager.selection.notice
    ui.save(folder / "report.html", **keywords)
    ui.close()
    return (folder / "report.html").read_text()
