"""The whole screen, and the one call that opens it."""

from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from typing import Any

from glmwidgets.charts.report import write_report
from glmwidgets.errors import SettingError, choose, unknown
from glmwidgets.explanation import Explanation, explain
from glmwidgets.manager import ModelManager
from glmwidgets.manager.rules import TRAITS
from glmwidgets.widgets.charts import (
    CoefficientPanel,
    ContributionPanel,
    EffectPanel,
    ImportancePanel,
)
from glmwidgets.widgets.controls import NotesPanel, RowPanel, Toolbar, switch
from glmwidgets.widgets.pages import compare_page, diagnose_page
from glmwidgets.widgets.saved import Displayed
from glmwidgets.widgets.screen import Panel, Screen, box, close_tree
from glmwidgets.widgets.tune import tune_page
from glmwidgets.widgets.whatif import WhatIfPanel

_PAGES: dict[str, Any] = {
    "Interpret": None,
    "Diagnose": diagnose_page,
    "Compare": compare_page,
    "Tune": tune_page,
}


class Group(Displayed):
    """Panels on one manager that are drawn together."""

    def __init__(self, manager: ModelManager) -> None:
        super().__init__()
        self.manager, self.screen = manager, Screen(manager)
        self.add_class("gw-explorer")

    def close(self) -> None:
        """Close every widget inside. The manager lives on."""
        if self.comm is not None:
            close_tree(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {', '.join(self.manager.models)}"


class Stack(Group):
    """Some panels, one under another, in a size given in inches."""

    def __init__(
        self, manager: ModelManager, kinds: list[Any], size: tuple[float, float] | None
    ) -> None:
        super().__init__(manager)
        self.children = [kind(manager, self.screen) for kind in [NotesPanel, *kinds]]
        self.layout.max_width = f"{96 * size[0]:.0f}px" if size else "720px"
        if size and hasattr(self.children[-1], "canvas"):
            self.children[-1].canvas.height = round(96 * size[1]) - 44  # less the heading
        self.screen.open()


class Explorer(Group):
    """What the model learned above; why it made one prediction below.

    Attributes
    ----------
    manager
        The state that the controls and charts share.
    toolbar, notes, importance, coefficients, effect, row, contributions, whatif
        The panels.
    """

    def __init__(self, manager: ModelManager) -> None:
        super().__init__(manager)
        screen = self.screen
        # Panels are drawn in this order: first what the eye is on when the row changes.
        self.contributions = ContributionPanel(manager, screen)
        screen.lead = self.contributions
        self.row = RowPanel(manager, screen)
        self.whatif = WhatIfPanel(manager, screen)
        self.effect = EffectPanel(manager, screen)
        self.importance = ImportancePanel(manager, screen)
        self.coefficients = CoefficientPanel(manager, screen)
        self.toolbar = Toolbar(manager, screen)
        self.notes = NotesPanel(manager, screen)
        for panel in (self.coefficients, self.effect):  # here a sentence gets the full width
            panel.footer.remove(panel.sentence)
        interpret = [
            box("gw-panels", self.importance, self.coefficients, self.effect),
            self.coefficients.sentence,
            self.effect.sentence,
            self.row,
            box("gw-panels", self.contributions, self.whatif),
        ]
        self._pages = {"Interpret": (interpret, screen.panels[:-2])}
        self.pages = self.toolbar.on(switch(list(_PAGES), ""), self._turn_to).add_class("gw-pages")
        self.toolbar.children[0].children += (self.pages,)
        screen.on_open_row = partial(self.show, "Interpret")
        screen.open()
        self.children = [self.toolbar, self.notes, *interpret]

    def show(self, page: str) -> "Explorer":
        """Open a page: Interpret, Diagnose, Compare or Tune. Each is built when first opened."""
        choose("page", page, _PAGES)
        self.pages.value = page
        return self

    def save(self, path: str | PathLike[str], samples: Iterable[Any] | None = None) -> None:
        """Write a report on the model shown, as one HTML file that opens offline.

        Parameters
        ----------
        samples
            The only rows that the file will hold; by default the one on screen. Each is a
            ``sample_id``, or a dict of ``sample_id``, ``edits`` and ``use_test``. The row on screen
            keeps its edits.
        """
        write_report(path, self.manager.selection, samples)

    def _turn_to(self, page: str) -> None:
        screen = self.screen
        if page not in self._pages:
            count = len(screen.panels)
            self._pages[page] = _PAGES[page](self.manager, screen), screen.panels[count:]
        children, panels = self._pages[page]
        screen.hidden = set(screen.panels) - {*panels, self.toolbar, self.notes}
        screen.draw()
        self.children = [self.toolbar, self.notes, *children]

    def close(self) -> None:
        """Close every widget on every page. The manager lives on."""
        if self.comm is not None:
            closed = [
                child
                for children, _ in self._pages.values()
                for child in children
                if child not in self.children
            ]
            super().close()
            for child in closed:
                child.close() if isinstance(child, Panel) else close_tree(child)


def explore(
    model: Any,
    /,
    X: Any = None,
    y: Any = None,
    test: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    offset: Any = None,
    *,
    cov_type: str | None = None,
    cluster: Any = None,
    conf_level: float = 0.95,
    **traits: Any,
) -> Explorer:
    """Open the explorer.

    Parameters
    ----------
    model
        A model, an Explanation, a dict of either by name, or a ModelManager.
    X, y, test, sample_weight, exposure, offset, cov_type, cluster, conf_level
        As for `explain`.
    **traits
        Starting values for the manager's traits, such as ``sample_id=7``.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> ui = gw.explore(gw.models.GLMRegressor(), X, y, feature="bmi")
    >>> ui.manager.feature
    'bmi'
    >>> ui.close()
    """
    errors: dict[str, Any] = {"cov_type": cov_type, "cluster": cluster, "conf_level": conf_level}
    for name in traits.keys() - set(TRAITS):
        known = [*TRAITS, "test", "sample_weight", "exposure", "offset", *errors]
        raise SettingError(unknown("keyword", name, known))
    models = model.values() if isinstance(model, Mapping) else [model]
    is_explained = any(isinstance(each, Explanation | ModelManager) for each in models)
    if is_explained and (cov_type is not None or cluster is not None or conf_level != 0.95):
        raise SettingError(
            "An Explanation already has its standard errors. Give cov_type, cluster and conf_level "
            "to the glm() or explain() that made it."
        )
    if isinstance(model, ModelManager):
        model.update(**traits)
        return Explorer(model)
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    default = (
        "Model"
        if isinstance(model, Explanation)
        else type(final).__name__.removesuffix("ResultsWrapper")
    )
    explanations = {
        name: each
        if isinstance(each, Explanation)
        else explain(each, X, y, test, sample_weight, exposure, offset, **errors)
        for name, each in (model if isinstance(model, Mapping) else {default: model}).items()
    }
    return Explorer(ModelManager(explanations, **traits))
