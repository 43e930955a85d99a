"""The second half of PiML's workflow: train, then diagnose, interpret, compare and tune."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ipywidgets
import pandas as pd
from IPython import get_ipython
from IPython.display import display
from sklearn.base import is_classifier, is_regressor

from glmwidgets.charts.views import COMPARISONS, DIAGNOSES
from glmwidgets.data.given import as_split
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, choose, listing
from glmwidgets.experiment import views
from glmwidgets.experiment.data import DataSteps, order
from glmwidgets.explanation import Explanation, explain
from glmwidgets.explanation.build import fitted_copy
from glmwidgets.fitting.design import Offset
from glmwidgets.manager import ModelManager
from glmwidgets.manager.leaderboard import leaderboard
from glmwidgets.models.base import TableEstimator
from glmwidgets.tuning import Tuner
from glmwidgets.tuning.code import fetch_with
from glmwidgets.widgets import Explorer
from glmwidgets.widgets.explorer import Stack


@dataclass(frozen=True)
class Result:
    """What ``return_data=True`` returns: a table, and the live chart if there is one."""

    data: pd.DataFrame
    figure: Any = None

    def _ipython_display_(self) -> None:
        """The call has already displayed it."""


class _SharingManager(ModelManager):
    """A manager that offers each model it gains, such as a kept draft, to its experiment first."""

    def __init__(
        self,
        models: Mapping[str, Explanation],
        offer: Callable[[str, Explanation], None],
        **traits: Any,
    ) -> None:
        super().__init__(models, **traits)
        self._offer = offer

    def add(self, name: str, explanation: Explanation) -> None:
        is_new = isinstance(name, str) and name not in self.models
        if is_new and isinstance(explanation, Explanation):
            self._offer(name, explanation)
            if name in self.models:  # the experiment has passed it on to its explorer
                return
        super().add(name, explanation)


class Experiment(DataSteps):
    """Load, prepare, train, interpret: PiML's calls, in that order.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> experiment = gw.Experiment()
    >>> experiment.data_loader("Diabetes", silent=True)
    >>> experiment.data_prepare(target="progression", silent=True)
    >>> _ = experiment.model_train(gw.models.GLMRegressor(), "GLM")
    >>> experiment.get_model_list()
    ['GLM']
    """

    def model_train(self, model: Any, name: str | None = None) -> None:
        """Fit a copy of an estimator on the training rows. A name used before is replaced."""
        rows = self._rows(isinstance(model, TableEstimator))
        if is_regressor(model) if self._task == "classification" else is_classifier(model):
            y = rows["y"]
            raise SettingError(
                f"{type(model).__name__} does not do {self._task}, the task for the target "
                f"{y.name!r} (values {listing(y.unique(), 4)}). Use another estimator, or another "
                "target or task_type in data_prepare."
            )
        train = as_split(rows["X"], rows["y"], rows["sample_weight"])
        self.register(fitted_copy(model, train, [], Offset()), name)

    def register(self, model: Any, name: str | None = None) -> None:
        """Add a model that is already fitted."""
        name = type(model).__name__ if name is None else name
        explanation = explain(model, **self._rows(isinstance(model, TableEstimator)))
        explanation.train.notes.extend(self._notes)
        fetch_with(explanation.train, f"{self._variable_name()}.get_rows()")
        self._store(name, model, explanation)

    def _store(self, name: str, model: Any, explanation: Explanation) -> None:
        if not isinstance(name, str):
            raise SettingError(f"A model's name must be text; got {name!r}.")
        if self._manager is not None:
            self._manager.update(models={**self._manager.models, name: explanation})
        self._models[name] = model, explanation

    def _variable_name(self) -> str:
        """What the notebook calls this experiment, for the code of a draft."""
        shell = get_ipython()
        variables = {} if shell is None else shell.user_ns
        names = [name for name, value in variables.items() if value is self]
        return next((name for name in names if not name.startswith("_")), "exp")

    def _sharing_manager(self, names: Sequence[str], **traits: Any) -> ModelManager:
        """A manager of some models. A draft kept in it becomes one of the experiment's."""
        chosen = {name: self._entry(name)[2] for name in names}
        return _SharingManager(chosen, partial(self._adopt, self._split), **traits)

    def _adopt(self, split: Any, name: str, explanation: Explanation) -> None:
        if split is not self._split:  # the view is of rows that the experiment has since dropped
            return
        self._require_new(name)
        self._store(name, explanation.info.estimator, explanation)

    def _require_new(self, name: str | None) -> None:
        if name in self._models:
            raise SettingError(f"There is already a model named {name!r}. Choose another name.")

    def _entry(self, name: str | None) -> tuple[str, Any, Explanation]:
        if not self._models:
            raise SettingError(order("model_train"))
        name = list(self._models)[-1] if name is None else name
        choose("model", name, self._models)
        return name, *self._models[name]

    def get_model(self, model: str) -> Any:
        """A fitted estimator."""
        return self._entry(model)[1]

    def get_model_list(self) -> list[str]:
        """The models' names."""
        return list(self._models)

    def get_leaderboard(self) -> pd.DataFrame:
        """Every model's accuracy, best first."""
        self._entry(None)
        return leaderboard({name: entry[1] for name, entry in self._models.items()})

    def model_diagnose(
        self,
        model: str | None = None,
        show: str | None = None,
        show_feature: Name | None = None,
        use_test: bool = False,
        return_data: bool = False,
        figsize: tuple[float, float] | None = None,
    ) -> Result | None:
        """Show one view of where a model goes wrong; with no ``show``, the Diagnose page."""
        name, _, explanation = self._entry(model)
        traits = {"feature": show_feature, "use_test": use_test}
        if show is None:
            display(page := self.explore(name, **traits).show("Diagnose"))
            return Result(explanation.accuracy(), page) if return_data else None
        choose("show", show, DIAGNOSES)
        manager = ModelManager({name: explanation}, **traits)
        table = DIAGNOSES[show].table(manager.selection)
        chart = None if show == "accuracy_table" else views.diagnosis(manager, show, figsize)
        display(table.round(4) if chart is None else chart)
        return Result(table, chart) if return_data else None

    def model_compare(
        self,
        models: Sequence[str] | None = None,
        show: str | None = None,
        show_feature: Name | None = None,
        sample_id: int = 0,
        use_test: bool = False,
        return_data: bool = False,
    ) -> Result | None:
        """Show models side by side; with no ``show``, the Compare page."""
        self._entry(None)
        names = [models] if isinstance(models, str) else models or list(self._models)
        traits = {"feature": show_feature, "sample_id": sample_id, "use_test": use_test}
        manager = self._sharing_manager(names, **traits)
        if show is not None:
            show = "accuracy_table" if show == "accuracy_plot" else show
            choose("show", show, COMPARISONS)
        # First, so that a slow model's importance is drawn as final as it is returned.
        table = (
            COMPARISONS[show or "accuracy_table"].table(manager.selection) if return_data else None
        )
        view = (
            Explorer(manager).show("Compare") if show is None else views.comparison(manager, show)
        )
        display(view)
        return Result(table, view) if return_data else None

    def model_tune(
        self,
        model: str | None = None,
        method: str = "grid",
        parameters: Any = None,
        n_runs: int = 10,
        name: str | None = None,
    ) -> Result | None:
        """Cross-validate ``parameters`` on the training rows; with none, show the Tune page.

        ``method`` is ``"grid"`` or ``"randomized"``. The best model is added under ``name``, if given.
        """
        own, _, explanation = self._entry(model)
        if parameters is None:
            display(self.explore(own).show("Tune"))
            return None
        self._require_new(name)
        tuner, trials = Tuner(explanation), []
        candidates = tuner.candidates(parameters, method, n_runs)
        display(progress := ipywidgets.IntProgress(max=len(candidates), description="Searching"))
        try:
            for progress.value, trial in enumerate(tuner.trials(candidates), start=1):
                trials.append(trial)
        finally:
            progress.close()
        display(table := tuner.adopt(trials))
        if name is not None:
            self.register(tuner.model, name)
        return Result(table)

    def explore(self, model: str | None = None, **traits: Any) -> Explorer:
        """The explorer, on every model. Models trained later join it."""
        name, _, explanation = self._entry(model)
        if self._manager is None:
            self._manager = self._sharing_manager(list(self._models))
        models = {**self._manager.models, name: explanation}  # it may have been removed from view
        self._manager.update(models=models, model=name, **traits)
        return Explorer(self._manager)

    def model_interpret(
        self,
        model: str | None = None,
        show: str | None = None,
        uni_feature: Name | None = None,
        sample_id: int = 0,
        centered: bool = True,
        use_test: bool = False,
        original_scale: bool = False,
        return_data: bool = False,
        figsize: tuple[float, float] | None = None,
    ) -> Result | None:
        """Show a live chart or a table; with no ``show``, the explorer.

        Parameters
        ----------
        show
            ``"glm_coef_plot"``, ``"glm_coef_table"``, ``"global_fi"`` or ``"local_fi"``.
        uni_feature
            The feature whose coefficients are shown; by default, all the numeric ones.
        figsize
            The chart's width and height in inches.
        """
        name, _, explanation = self._entry(model)
        traits = {
            "feature": uni_feature,
            "sample_id": sample_id,
            "centered": centered,
            "use_test": use_test,
            "original_scale": original_scale,
        }
        if show is None:
            display(explorer := self.explore(name, **traits))
            return Result(explorer.manager.importance, explorer) if return_data else None
        choose("show", show, views.CHARTS)
        manager = ModelManager({name: explanation}, **traits)
        panels = views.CHARTS[show]
        table = views.piml_table(manager, show) if return_data or not panels else None
        chart = Stack(manager, panels, figsize) if panels else None
        display(table if chart is None else chart)
        return Result(table, chart) if return_data else None
