"""What each of PiML's ``show`` names draws, and the table of the same numbers."""

from functools import partial
from typing import Any

import pandas as pd

from glmwidgets.charts.model import class_coefficients, coefficient_frame
from glmwidgets.charts.views import COMPARISONS, DIAGNOSES
from glmwidgets.manager import ModelManager
from glmwidgets.widgets import ContributionPanel, ImportancePanel, RowPanel
from glmwidgets.widgets.charts import NumericCoefficientPanel
from glmwidgets.widgets.explorer import Stack
from glmwidgets.widgets.pages import ViewCard

_ROW_PANELS = [RowPanel, ContributionPanel]
CHARTS: dict[str, list[Any]] = {
    "glm_coef_plot": [NumericCoefficientPanel],
    "glm_coef_table": [],
    "global_fi": [ImportancePanel],
    "local_fi": _ROW_PANELS,
}


def comparison(manager: ModelManager, show: str) -> Stack:
    """One card of the Compare page."""
    return Stack(manager, [partial(ViewCard, COMPARISONS[show])], None)


def diagnosis(manager: ModelManager, show: str, size: tuple[float, float] | None) -> Stack:
    """One card of the Diagnose page. A row that is clicked opens beneath it."""
    names = [show, "roc"] if show == "accuracy_plot" else [show]
    stack = Stack(manager, [partial(ViewCard, DIAGNOSES[name]) for name in names], size)

    def open_row() -> None:
        if not isinstance(stack.children[-1], ContributionPanel):
            panels = [kind(manager, stack.screen) for kind in _ROW_PANELS]
            stack.screen.draw()
            stack.children = [*stack.children, *panels]

    stack.screen.on_open_row = open_row
    return stack


def piml_table(manager: ModelManager, show: str) -> pd.DataFrame:
    """The numbers behind one of the `CHARTS`, under PiML's column names."""
    if show == "global_fi":
        return manager.importance.set_axis(["Feature Name", "Importance"], axis=1)
    if show == "local_fi":
        return manager.local.table.set_axis(["Feature Name", "Feature Value", "Effect"], axis=1)
    if show == "glm_coef_plot":
        table = _drawn_coefficients(manager)
    else:
        table = manager.explanation.labelled_coefficients(manager.original_scale)
        table = table[table["features"].map(len) > 0]
        if manager.feature is not None:
            table = table[[manager.feature in features for features in table["features"]]]
    names = {"class": "Class", "label": "Feature Name", "estimate": "Coefficient"}
    return table.filter(list(names)).rename(columns=names).reset_index(drop=True)


def _drawn_coefficients(manager: ModelManager) -> pd.DataFrame:
    """A row for each bar. Among one feature's bars, a level goes by its name alone."""
    table = class_coefficients(manager.explanation, manager.original_scale)
    position = {}
    for at, (name, label, features) in enumerate(table[["name", "label", "features"]].to_numpy()):
        position[features[0], str(label)] = at
        position.setdefault((features[0], str(name)), at)
    bars = coefficient_frame(manager.selection, numeric_only=True).bars
    keys = [(bar.feature, bar.label) for bar in bars]
    return table.iloc[[position[key] for key in keys if key in position]]
