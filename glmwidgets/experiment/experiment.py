"""The second half of PiML's workflow: train, then diagnose, interpret, compare and tune."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ipywidgets
import pandas as pd
from IPython.display import display
from sklearn.base import is_classifier, is_regressor

from glmwidgets.charts.model import numeric_rows
from glmwidgets.data.split import as_split
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, choose, listing
from glmwidgets.experiment.data import DataSteps, order
from glmwidgets.explanation import Explanation, explain
from glmwidgets.explanation.build import fitted_copy
from glmwidgets.fitting.design import Offset
from glmwidgets.manager import ModelManager, comparison
from glmwidgets.models.base import TableEstimator
from glmwidgets.tuning import Tuner
from glmwidgets.widgets import (
    ContributionPanel,
    Explorer,
    ImportancePanel,
    RowPanel,
)
from glmwidgets.widgets.charts import NumericCoefficientPanel
from glmwidgets.widgets.explorer import Stack
from glmwidgets.widgets.pages import COMPARISONS, DIAGNOSES

_CHARTS: dict[str, list[Any]] = {
    "glm_coef_plot": [NumericCoefficientPanel],
    "glm_coef_table": [],
    "global_fi": [ImportancePanel],
    "local_fi": [RowPanel, ContributionPanel],
}
# The table behind each of model_diagnose's and model_compare's charts.
_DIAGNOSES: dict[str, Callable[[ModelManager], Any]] = {
    "accuracy_table": lambda m: m.explanation.accuracy(),
    "accuracy_residual": lambda m: m.explanation.residuals(m.use_test),
    "accuracy_binned": lambda m: m.explanation.binned(m.selection.shown_feature, m.use_test),
    "accuracy_plot": lambda m: m.explanation.binned(None, m.use_test, 10),
    "roc": lambda m: m.explanation.roc(m.use_test),
    "summary": lambda m: m.explanation.summary(),
    "anova": lambda m: m.explanation.anova(),
    "vif": lambda m: m.explanation.vif(),
    "correlations": lambda m: m.explanation.correlations(),
    "influence": lambda m: m.explanation.influence(),
}
_COMPARISONS: dict[str, Callable[[ModelManager], Any]] = {
    "accuracy_table": lambda m: m.leaderboard,
    "global_fi": lambda m: comparison.importances(m.selection),
    "effect": lambda m: comparison.effects(m.selection),
}


@dataclass(frozen=True)
class Result:
    """What ``return_data=True`` returns: a table, and the live chart if there is one."""

    data: pd.DataFrame
    figure: Any = None

    def _ipython_display_(self) -> None:
        """The call has already displayed it."""


class Experiment(DataSteps):
    """Load, prepare, train, interpret: PiML's calls, in that order."""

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
        if self._manager is not None:
            self._manager.update(models={**self._manager.models, name: explanation})
        self._models[name] = model, explanation

    def _adopt_kept_models(self, change: Any) -> None:
        """A draft kept on the Tune page becomes one of the experiment's models."""
        for name, explanation in change.new.models.items() if change.owner is self._manager else []:
            self._models.setdefault(name, (explanation.adapter.estimator, explanation))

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
        return comparison.leaderboard({name: entry[1] for name, entry in self._models.items()})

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
        choose("show", show, _DIAGNOSES)
        manager = ModelManager({name: explanation}, **traits)
        table = _DIAGNOSES[show](manager)
        cards = [DIAGNOSES[show]] + [DIAGNOSES["roc"]] * (show == "accuracy_plot")
        chart = None if show == "accuracy_table" else Stack(manager, cards, figsize)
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
        chosen = {name: self._entry(name)[2] for name in names}
        manager = ModelManager(chosen, feature=show_feature, sample_id=sample_id, use_test=use_test)
        if show is not None:
            show = "accuracy_table" if show == "accuracy_plot" else show
            choose("show", show, _COMPARISONS)
        view = (
            Explorer(manager).show("Compare")
            if show is None
            else Stack(manager, [COMPARISONS[show]], None)
        )
        display(view)
        return (
            Result(_COMPARISONS[show or "accuracy_table"](manager), view) if return_data else None
        )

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
        if name in self._models:
            raise SettingError(f"There is already a model named {name!r}. Choose another name.")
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
        name = self._entry(model)[0]
        if self._manager is None:
            self._manager = ModelManager({key: entry[1] for key, entry in self._models.items()})
            self._manager.observe(self._adopt_kept_models, "selection")
        self._manager.update(model=name, **traits)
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
        choose("show", show, _CHARTS)
        manager = ModelManager({name: explanation}, **traits)
        table = _piml_table(manager, show) if return_data or not _CHARTS[show] else None
        chart = Stack(manager, _CHARTS[show], figsize) if _CHARTS[show] else None
        display(table if chart is None else chart)
        return Result(table, chart) if return_data else None


def _piml_table(manager: ModelManager, show: str) -> pd.DataFrame:
    """The numbers behind a ``show``, under PiML's column names."""
    if show == "global_fi":
        return manager.importance.set_axis(["Feature Name", "Importance"], axis=1)
    if show == "local_fi":
        return manager.local.table.set_axis(["Feature Name", "Feature Value", "Effect"], axis=1)
    table = manager.explanation.labelled_coefficients(manager.original_scale)
    table = table[table["features"].map(len) > 0]
    if manager.feature is not None:
        table = table[[manager.feature in features for features in table["features"]]]
    elif show == "glm_coef_plot":
        table = table[numeric_rows(manager.explanation, table)]
    names = {"class": "Class", "label": "Feature Name", "estimate": "Coefficient"}
    return table.filter(list(names)).rename(columns=names).reset_index(drop=True)
