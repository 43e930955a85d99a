"""The controls of the Tune page, which change a copy of the model."""

from html import escape
from typing import Any

import ipywidgets
import numpy as np

from glmwidgets.charts.figures import States
from glmwidgets.charts.text import number
from glmwidgets.errors import SettingError, UnavailableError
from glmwidgets.fitting.families import FAMILY_LINKS
from glmwidgets.manager import Selection
from glmwidgets.tuning import Tuner, choices
from glmwidgets.tuning.paths import STEPS
from glmwidgets.widgets.controls import shown_if, switch
from glmwidgets.widgets.screen import Panel, box
from glmwidgets.widgets.tune.bench import Bench

_OWN, _EXCLUDED = "custom", "excluded"


class TunePanel(Panel):
    """The draft's settings."""

    css_class = "gw-card"

    def build(self) -> list[Any]:
        self._benches: dict[Any, Bench] = {}
        slider = ipywidgets.IntSlider
        self.strength = self.on(
            slider(max=STEPS, description="Penalty", readout=False), self._penalise
        )
        self.share = ipywidgets.FloatSlider(
            max=1, step=0.05, description="L1 share", continuous_update=False
        )
        self.on(self.share, self._reshare)
        self.penalty = ipywidgets.HTML()
        self.family = self.on(ipywidgets.Dropdown(description="Family"), self._set_family)
        self.link = self.on(
            ipywidgets.Dropdown(description="Link"), lambda link: self.tuner.change(link=link)
        )
        self.column = self.on(ipywidgets.Dropdown(description="Column"))
        self.transform = self.on(ipywidgets.Dropdown(description="as"), self._set_transform)
        self.sizes = {
            name: self._size_slider(name, label) for name, (label, _) in choices.TREE_SIZES.items()
        }
        self.over = self.on(ipywidgets.Dropdown(description="Search"))
        self.method = switch(["Grid", "Random"], "Try every combination, or ten of them")
        self.run = self.button("Run", "Cross-validate on the training rows", self._run_or_stop)
        self.name = ipywidgets.Text(description="Keep as", placeholder="name")
        keep = self.button("Keep", "Add the draft to the models", self._keep)
        self.code = ipywidgets.HTML().add_class("gw-code")
        self.glm = box("gw-controls", self.strength, self.share, self.penalty)
        self.shape = box(
            "gw-controls", self.family, self.link, self.column, self.transform, *self.sizes.values()
        )
        self.actions = box("gw-controls", self.over, self.method, self.run, self.name, keep)
        return [self.heading(), self.glm, self.shape, self.actions, self.code]

    def _size_slider(self, name: str, label: str) -> Any:
        slider = ipywidgets.SelectionSlider(options=[0], description=label, continuous_update=False)
        return self.on(slider, lambda value: self.tuner.change(**{name: value[0]}))

    def bench(self, selection: Selection) -> Bench:
        """The draft of the chosen model."""
        original = selection.models[selection.model]
        if original not in self._benches:
            self._benches[original] = Bench(Tuner(original))
        return self._benches[original]

    @property
    def tuner(self) -> Tuner:
        """The chosen model's tuner."""
        return self.bench(self.manager.selection).tuner

    def _penalise(self, position: int, share: float | None = None) -> None:
        bench = self.bench(self.manager.selection)
        share = bench.share if share is None else share
        self.tuner.penalise(np.r_[0, self.tuner.refitter.strengths(share)][position], share)
        bench.share = share

    def _reshare(self, share: float) -> None:
        self._penalise(self.strength.value, share)

    def _set_family(self, family: str) -> None:
        self.tuner.change(family=family, link=None, power=None)
        self.bench(self.manager.selection).follow_share()

    def _set_transform(self, choice: str) -> None:
        name, tuner = self.column.value[0], self.tuner
        excluded = [each for each in tuner.excluded if each != name] + [name] * (
            choice == _EXCLUDED
        )
        settings = {}
        if tuner.is_glm and choice != _OWN:
            others = {
                key: value for key, value in (tuner.model.transforms or {}).items() if key != name
            }
            settings["transforms"] = (
                others | ({} if choice in (choices.AS_IS, _EXCLUDED) else {name: choice}) or None
            )
        tuner.change(excluded, **settings)

    def _run_or_stop(self) -> None:
        bench = self.bench(self.manager.selection)
        if bench.searching is not None:
            bench.searching = None
            return
        grid = choices.grids(bench.tuner, self.column.value[0])[self.over.value]
        candidates = bench.tuner.candidates(
            grid, "grid" if self.method.value == "Grid" else "randomized"
        )
        bench.trials, bench.planned, bench.searching = (
            [],
            len(candidates),
            bench.tuner.trials(candidates),
        )

    def progress(self, selection: Selection) -> float:
        bench = self._benches.get(selection.models[selection.model])
        return (
            1.0 if bench is None or bench.searching is None else len(bench.trials) / bench.planned
        )

    def work(self) -> None:
        bench = self.bench(self.manager.selection)
        trials, bench.searching = bench.searching, None  # stays stopped if this step is interrupted
        if trials is not None:
            bench.trials.append(next(trials))
            if len(bench.trials) < bench.planned:
                bench.searching = trials
            else:
                bench.tuner.adopt(bench.trials)
                bench.follow_share()

    def _keep(self) -> None:
        name, bench = self.name.value.strip(), self.bench(self.manager.selection)
        if not name:
            raise SettingError("Type a name for the draft first.")
        self.manager.add(name, bench.tuner.explanation())
        try:
            bench.code = f"# {name!r}, from the training rows X and y\n{bench.tuner.code()}"
        except UnavailableError as error:
            bench.code = f"# {error}"

    def states(self, selection: Selection) -> States:
        caption = {
            "title": f"Draft of {selection.model}",
            "subtitle": "The original stays as it is",
        }
        try:
            bench = self.bench(selection)
        except UnavailableError as error:
            hidden = {
                part.layout: {"display": "none"} for part in (self.glm, self.shape, self.actions)
            }
            return {
                self.caption: caption | {"subtitle": str(error)},
                self.code: {"value": ""},
                **hidden,
            }
        tuner, model = bench.tuner, bench.tuner.model
        columns = tuner.original.features[:200]
        column = (
            self.column.value[0]
            if self.column.value and self.column.value[0] in columns
            else columns[0]
        )
        own = (getattr(model, "transforms", None) or {}).get(column, choices.AS_IS)
        own = _EXCLUDED if column in tuner.excluded else own if isinstance(own, str) else _OWN
        forms = list(dict.fromkeys([*choices.transforms(tuner, column), _EXCLUDED, own]))
        grids = list(choices.grids(tuner, column))
        states: States = {
            self.caption: caption,
            self.column: {
                "options": [(str(name), (name,)) for name in columns],
                "value": (column,),
            },
            self.transform: {"options": forms, "value": own},
            self.over: {
                "options": grids,
                "value": self.over.value if self.over.value in grids else grids[0],
            },
            self.run: {"description": "Run" if bench.searching is None else "Stop"},
            self.code: {"value": bench.code and f"<pre>{escape(bench.code)}</pre>"},
            **{part.layout: {"display": None} for part in (self.shape, self.actions)},
            **shown_if(self.glm, tuner.is_glm),
            **shown_if(self.link, tuner.is_glm),
            **shown_if(self.family, hasattr(model, "family")),
        }
        for name, slider in self.sizes.items():
            states |= shown_if(slider, hasattr(model, name))
            if hasattr(model, name):
                values = sorted(
                    {*choices.TREE_SIZES[name][1], getattr(model, name)}, key=lambda v: v or np.inf
                )
                states[slider] = {
                    "options": [(str(v or "any"), (v,)) for v in values],
                    "value": (getattr(model, name),),
                }
        return states | (self._glm_states(bench) if tuner.is_glm else {})

    def _glm_states(self, bench: Bench) -> States:
        model, total = bench.tuner.model, bench.tuner.penalty.total
        family, strengths = model.fit_.family, bench.tuner.refitter.strengths(bench.share)
        position = int(np.abs(np.log(strengths / total)).argmin()) + 1 if total else 0
        coef = model.fit_.coef[1:][model.fit_.design.free[1:]].any(axis=1)
        families = [name for name in FAMILY_LINKS if name != "multinomial" or name == family.name]
        return {
            self.strength: {"value": position},
            self.share: {"value": bench.share},
            self.penalty: {
                "value": f"strength {number(total)} · {coef.sum():,} of {len(coef):,} coefficients kept"
            },
            self.family: {"options": families, "value": family.name},
            self.link: {"options": FAMILY_LINKS[family.name], "value": family.link_name},
        }
