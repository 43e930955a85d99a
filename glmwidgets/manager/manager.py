"""The traitlets face of the selection."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

import pandas as pd
import traitlets

from glmwidgets.errors import GLMWidgetsError, SettingError, choose, unknown
from glmwidgets.explanation import Explanation, Local
from glmwidgets.manager.comparison import leaderboard
from glmwidgets.manager.rules import TRAITS, changed
from glmwidgets.manager.selection import Selection


class InvalidTraitError(traitlets.TraitError, SettingError):
    """A trait was given a value that it cannot have. Nothing has changed."""


class ModelManager(traitlets.HasTraits):
    """Which model, row and feature are on screen, and how they are shown.

    Set a trait and every control and chart follows; use a control and the trait follows.

    Parameters
    ----------
    models
        An Explanation, or a dict of them by name.
    **traits
        Starting values for any of the traits.

    Attributes
    ----------
    model : str
        The name of the model shown.
    feature
        The picked column, or None.
    sample_id : int
        The row's position within the chosen split.
    centered, original_scale, use_test : bool
        As in `Explanation.local`.
    edits : dict
        What-if values for the row, by column.
    target_class
        The class whose probability is explained.
    top_k : int
        The number of bars.
    everyone : bool
        Whether the edits and the Effect chart are of all the rows, and not of one.
    by
        A second column for the Effect chart, or None.
    model_view : str
        ``"coefficients"``, ``"ratios"`` or ``"average_effects"``.
    model_order : bool
        Whether ratios and average effects are in the model's order, and not by size.
    factors : bool
        Whether contributions under a log link are shown as factors.
    selection : Selection
        All of these as one immutable value, which changes once per action. Observe this.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> manager = gw.ModelManager(gw.glm("progression ~ bmi", gw.load("Diabetes")))
    >>> manager.edits = {"bmi": 30}
    >>> round(manager.local.prediction)
    189
    """

    model = traitlets.Any()
    feature = traitlets.Any()
    sample_id = traitlets.Any()
    centered = traitlets.Any()
    original_scale = traitlets.Any()
    use_test = traitlets.Any()
    edits = traitlets.Any()
    target_class = traitlets.Any()
    top_k = traitlets.Any()
    everyone = traitlets.Any()
    by = traitlets.Any()
    model_view = traitlets.Any()
    model_order = traitlets.Any()
    factors = traitlets.Any()
    selection = traitlets.Instance(Selection, read_only=True)

    def __init__(self, models: Explanation | Mapping[str, Explanation], **traits: Any) -> None:
        self._unsent: list[Any] | None = None
        super().__init__()
        # JupyterLab can deliver a control's change on another thread than the cell's.
        self.lock = threading.RLock()
        self._held: dict[str, Any] | None = None
        named = {"Model": models} if not isinstance(models, Mapping) else dict(models)
        if not named:
            raise SettingError("A manager needs at least one model.")
        for name, explanation in named.items():
            _check_model(name, explanation)
        first = traits.pop("model", next(iter(named)))
        choose("model", first, named)
        self._commit(self._after(Selection(named, first), traits))

    def __setattr__(self, name: str, value: Any) -> None:
        # A change to one trait can change others, so each goes through the rules as an action.
        if name in TRAITS:
            self.update(**{name: value})
        elif name.startswith("_") or name == "lock" or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            raise AttributeError(unknown("trait", name, TRAITS))

    def set_trait(self, name: str, value: Any) -> None:
        """Set a trait by name."""
        setattr(self, name, value)

    def update(self, **changes: Any) -> None:
        """Set several traits as one action, with one redraw."""
        with self.lock:
            if self._held is not None:
                self._held |= changes
            else:
                self._commit(self._after(self.selection, changes))

    def add(self, name: str, explanation: Explanation) -> None:
        """Offer another model in every open view."""
        _check_model(name, explanation)
        if name in self.models:
            raise SettingError(f"There is already a model named {name!r}. Choose another name.")
        self.update(models={**self.models, name: explanation})

    def remove(self, name: str) -> None:
        """Take a model out of every open view."""
        choose("model", name, self.models)
        rest = {key: explanation for key, explanation in self.models.items() if key != name}
        if not rest:
            raise SettingError(f"{name!r} is the only model. Add another before removing it.")
        self.update(models=rest, model=self.model if self.model in rest else next(iter(rest)))

    @property
    def models(self) -> Mapping[str, Explanation]:
        """The explanations, by name."""
        return MappingProxyType(self.selection.models)

    @property
    def explanation(self) -> Explanation:
        """The explanation on screen."""
        return self.selection.explanation

    @property
    def local(self) -> Local:
        """The row on screen, with its edits."""
        return self.selection.local

    @property
    def importance(self) -> pd.DataFrame:
        """The importance table of the model and split on screen."""
        return self.explanation.importance(self.use_test)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The coefficient table of the model on screen, on the chosen scale."""
        return self.explanation.coefficients(self.original_scale)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Every model's accuracy, best first."""
        return leaderboard(self.models, self.target_class)

    @staticmethod
    def _after(selection: Selection, changes: Mapping[str, Any]) -> Selection:
        try:
            return changed(selection, changes)
        except (GLMWidgetsError, ValueError) as error:
            raise InvalidTraitError(str(error)) from None

    @contextmanager
    def hold_trait_notifications(self) -> Iterator[None]:
        """Apply the block's assignments as one `update`, when it ends."""
        with self.lock:
            outer, self._held = self._held, {}
            try:
                yield
            finally:
                changes, self._held = self._held, outer
            self.update(**changes)

    def notify_change(self, change: Any) -> None:
        """Tell the observers, or wait until every trait is up to date."""
        if self._unsent is None:
            super().notify_change(change)
        else:
            self._unsent.append(change)

    def _commit(self, selection: Selection) -> None:
        """Make every trait agree with ``selection`` before any observer hears of it."""
        changes = self._unsent = []
        super().set_trait("selection", selection)
        for name in TRAITS:
            super().set_trait(name, getattr(selection, name))
        self._unsent = None
        for change in changes:
            self.notify_change(change)


def _check_model(name: Any, explanation: Any) -> None:
    if not isinstance(name, str):
        raise SettingError(f"A model's name must be text; got {name!r}.")
    if not isinstance(explanation, Explanation):
        raise SettingError(
            f"{name!r} is a {type(explanation).__name__}, not an Explanation. Pass "
            "glmwidgets.explain(model, X, y)."
        )
