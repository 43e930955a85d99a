"""What each of PiML's ``show`` names draws, and the table of the same numbers."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from glmwidgets.charts.diagnose import vif_frame
from glmwidgets.charts.model import class_coefficients, coefficient_frame
from glmwidgets.manager import ModelManager, comparison
from glmwidgets.widgets import ContributionPanel, ImportancePanel, RowPanel
from glmwidgets.widgets.charts import NumericCoefficientPanel
from glmwidgets.widgets.explorer import Stack
from glmwidgets.widgets.pages import DIAGNOSES

_ROW_PANELS = [RowPanel, ContributionPanel]
CHARTS: dict[str, list[Any]] = {
    "glm_coef_plot": [NumericCoefficientPanel],
    "glm_coef_table": [],
    "global_fi": [ImportancePanel],
    "local_fi": _ROW_PANELS,
}


def _residuals(manager: ModelManager) -> pd.DataFrame:
    """With the feature that they are drawn against, if one is picked."""
    table, name = manager.explanation.residuals(manager.use_test), manager.feature
    if name is None:
        return table
    values = manager.explanation.split(manager.use_test).table.series(name)
    return table.assign(value=values.to_numpy())


def _variance_inflation(manager: ModelManager) -> pd.DataFrame:
    """Per degree of freedom and largest first, as drawn; the whole table if too slow to draw."""
    drawn = vif_frame(manager.selection).table
    if drawn is None:
        return manager.explanation.vif()
    return drawn.rename(columns={"VIF": "vif"}).reset_index(drop=True)


DIAGNOSIS_TABLES: dict[str, Callable[[ModelManager], Any]] = {
    "accuracy_table": lambda m: m.explanation.accuracy(),
    "accuracy_residual": _residuals,
    "accuracy_binned": lambda m: m.explanation.binned(m.selection.shown_feature, m.use_test),
    "accuracy_plot": lambda m: m.explanation.binned(None, m.use_test, 10),
    "roc": lambda m: m.explanation.roc(m.use_test),
    "summary": lambda m: m.explanation.summary(),
    "anova": lambda m: m.explanation.anova(),
    "vif": _variance_inflation,
    "correlations": lambda m: m.explanation.correlations(),
    "influence": lambda m: m.explanation.influence(),
}
COMPARISON_TABLES: dict[str, Callable[[ModelManager], Any]] = {
    "accuracy_table": lambda m: m.leaderboard,
    "global_fi": lambda m: comparison.importances(m.selection),
    "effect": lambda m: comparison.effects(m.selection),
}


def diagnosis(manager: ModelManager, show: str, size: tuple[float, float] | None) -> Stack:
    """One card of the Diagnose page. A row that is clicked opens beneath it."""
    names = [show, "roc"] if show == "accuracy_plot" else [show]
    stack = Stack(manager, [DIAGNOSES[name] for name in names], size)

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
