"""The explorer, and its panels, each of which also works alone on a manager."""

from glmwidgets.widgets.charts import (
    CoefficientPanel,
    ContributionPanel,
    EffectPanel,
    ImportancePanel,
)
from glmwidgets.widgets.controls import NotesPanel, RowPanel, Toolbar
from glmwidgets.widgets.explorer import Explorer, explore
from glmwidgets.widgets.whatif import WhatIfPanel

__all__ = [
    "CoefficientPanel",
    "ContributionPanel",
    "EffectPanel",
    "Explorer",
    "ImportancePanel",
    "NotesPanel",
    "RowPanel",
    "Toolbar",
    "WhatIfPanel",
    "explore",
]
