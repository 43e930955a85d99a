"""A draft of a model, which can be changed, refitted and searched."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glmwidgets.data.split import MemorySplit, Split, as_names
from glmwidgets.data.table import Name, SparseTable
from glmwidgets.errors import GLMWidgetsError, SettingError, UnavailableError, choose
from glmwidgets.explanation import Explanation
from glmwidgets.explanation.build import output_for
from glmwidgets.explanation.suggestions.table import suggestion_table
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.models.glm import GLM
from glmwidgets.tuning import search
from glmwidgets.tuning.applying import Change, change_for
from glmwidgets.tuning.code import program
from glmwidgets.tuning.draft import Draft, Terms
from glmwidgets.tuning.history import History, Judge, Score, Step
from glmwidgets.tuning.improving import improvement_steps
from glmwidgets.tuning.paths import Refitter, path_table
from glmwidgets.tuning.settings import PENALTIES, Setting, differing, spelt_out, without_columns
from glmwidgets.tuning.validation import (
    FOLDS,
    SAMPLE,
    Folds,
    folds,
    loss,
    offset_columns,
    summarise_losses,
)


def why_untunable(explanation: Explanation) -> str | None:
    """Why a model cannot have a draft, if it cannot."""
    estimator = explanation.info.estimator
    if estimator is None or not explanation.train.has_target:
        return (
            "Only the estimators of glmwidgets.models, given with y, can be tuned. Other "
            "models are explained as they are."
        )
    # An estimator from an older release shows its weights only as a column that it did not use.
    known = {*estimator.features_, *estimator.set_aside_, *offset_columns(estimator)}
    has_spare_column = set(estimator.columns_) - known
    if not explanation.train.has_weights and (estimator.weighted_ or has_spare_column):
        return (
            "The model was fitted with weights, and a draft would lose them. Pass the same "
            "sample_weight to explain() or explore()."
        )
    return None


class Tuner:
    """Changes a copy of one of our estimators. A change that fails leaves the draft as it was.

    The draft starts with the estimator's keywords, fitted on the explanation's training rows.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> tuner = gw.Tuner(gw.explain(gw.models.GLMRegressor(), X, y))
    >>> tuner.change(exclude=["age"])
    >>> "age" in tuner.explanation().features
    False
    """

    def __init__(self, explanation: Explanation) -> None:
        if reason := why_untunable(explanation):
            raise UnavailableError(reason)
        self.original, self._estimator = explanation, explanation.info.estimator
        self.features: list[Name] = self._estimator.features_
        self._refitter: Refitter | None = None
        self._history = History(self._fitted(clone(self._estimator), [], {}, ()))
        self._judge = Judge(explanation.train, explanation.info, self._rows)
        self._suggestions: tuple[Draft, pd.DataFrame] | None = None

    @property
    def draft(self) -> Draft:
        """The present state."""
        return self._history.steps[-1].draft

    @property
    def model(self) -> Any:
        """The draft, fitted."""
        return self.draft.model

    @property
    def excluded(self) -> list[Name]:
        """The features that the draft leaves out."""
        return list(self.draft.excluded)

    @property
    def is_glm(self) -> bool:
        """Whether the draft has a penalty."""
        return isinstance(self._estimator, GLM)

    @property
    def search_withholds(self) -> bool:
        """Whether a search is the reason why the draft has no p-values."""
        reason = self.model.fit_.inference.withheld if self.is_glm else None
        return reason is not None and reason.code == "searched"

    def explanation(self, sampled: bool = False) -> Explanation:
        """The draft with the original's rows, or a sample of them."""
        train, test = self._samples if sampled else (self.original.train, self.original.test)
        own_columns = _with_columns(train, self.model.columns_)
        result = Explanation(output_for(self.model, own_columns, self.original), train, test)
        label = self.original.target_class
        return result.for_class(label) if label in result.output.classes else result

    def code(self) -> str:
        """Source that fits the draft again. Its first lines say where the rows come from."""
        train = self.original.train
        by_position = not (self._estimator.named_ and train.preview.table.named)
        return program(self.model, train, by_position, self.search_withholds, self.draft.suggested)

    # Changes

    def change(self, exclude: Sequence[Name] | None = None, **settings: Any) -> None:
        """Refit with other keywords, or without the features in ``exclude``.

        An excluded feature keeps its settings, and has them again when it is let back in.
        """
        excluded = self.excluded if exclude is None else self._checked(exclude)
        self._commit(self._fitted(self.settings_with(settings), excluded, self.draft.chosen))

    def reset(self) -> None:
        """Go back to the original's settings. That is a step too, which `undo` takes back."""
        first = self._history.steps[0]
        self._history.add(first.draft, "Back to the original", first.score)
        self._refitter = None

    def undo(self) -> None:
        """Take back the last step of the `history`, if there is one."""
        if len(self._history.steps) > 1:
            self._history.steps.pop()
            self._refitter = None

    def changes(self) -> pd.DataFrame:
        """``setting, column, original, draft``: what differs from the original, as text."""
        before, now = spelt_out(self._estimator), spelt_out(self.draft.settings)
        rows = [(*key, before.get(key), now.get(key)) for key in differing(before, now)]
        rows += [("exclude", name, "used", "excluded") for name in self.excluded]
        return pd.DataFrame(rows, columns=["setting", "column", "original", "draft"], dtype=object)

    def settings_with(self, settings: Mapping[str, Any]) -> Any:
        """An unfitted estimator with the draft's keywords, but for these."""
        return clone(clone(self.draft.settings).set_params(**settings))

    def _checked(self, exclude: Sequence[Name]) -> list[Name]:
        excluded = list(dict.fromkeys(as_names(exclude)))
        for name in excluded:
            choose("feature", name, self.features)
        if len(excluded) == len(self.features):
            raise SettingError("A model needs at least one feature. Exclude fewer.")
        if excluded and isinstance(self.original.train.preview.table, SparseTable):
            raise SettingError(
                "Columns of a sparse matrix cannot be excluded here; use an L1 penalty."
            )
        return excluded

    def _commit(self, draft: Draft, refitter: Refitter | None = None) -> None:
        self._history.add(draft)
        self._refitter = refitter

    def _fitted(
        self,
        settings: Any,
        excluded: list[Name],
        chosen: Mapping[Setting, Any],
        suggested: Terms | None = None,
    ) -> Draft:
        model = without_columns(settings, excluded)
        model.fit_rows(self._rows(model, excluded))
        return self._draft(settings, excluded, model, chosen, suggested)

    def _draft(
        self,
        settings: Any,
        excluded: list[Name],
        model: Any,
        chosen: Mapping[Setting, Any],
        suggested: Terms | None = None,
    ) -> Draft:
        if self.is_glm and self._owes_to_search(settings, chosen):
            model.fit_ = model.fit_.after_search()
        suggested = self.draft.suggested if suggested is None else suggested
        if suggested:
            model.fit_ = model.fit_.after_choosing(suggested)
        return Draft(settings, excluded, model, chosen, suggested)

    def _owes_to_search(self, settings: Any, chosen: Mapping[Setting, Any]) -> bool:
        """A search's choice is undone only by putting the original's value in its place."""
        if _won_a_search(self.original):
            return True
        if not chosen:
            return False
        before, now = spelt_out(self._estimator), spelt_out(settings)
        changed = any(now.get(key) != before.get(key) for key in chosen)
        # The two penalty keywords are one choice, so half of it does not count.
        penalty = [key for key in chosen if key.keyword in PENALTIES]
        choices = [[key] for key in chosen if key not in penalty]
        if penalty:
            choices.append(penalty)
        return changed or any(all(now.get(key) == chosen[key] for key in keys) for keys in choices)

    # Suggestions, and the history

    def suggestions(self) -> pd.DataFrame:
        """`Explanation.suggestions` for the draft. The excluded features are candidates too."""
        if self._suggestions is None or self._suggestions[0] is not self.draft:
            output, train = self.explanation().output, self.original.train
            table = suggestion_table(output, train, self.excluded)
            # A spline that stands in for a curve may still fall short, and then nothing can be done.
            useful = [self._differs(self.change_for(row)) for row in table.itertuples()]
            self._suggestions = self.draft, table.loc[useful].reset_index(drop=True)
        return self._suggestions[1].copy()

    def apply(self, suggestion: Any) -> None:
        """Refit with one row of `suggestions`. The term that it chose gets no p-values."""
        self.make(self.change_for(suggestion))

    def change_for(self, suggestion: Any) -> Change:
        """What `apply` would do."""
        if not self.is_glm:
            raise UnavailableError("Only a linear model takes suggestions.")
        settings, train = self.draft.settings, self.original.train
        return change_for(suggestion, settings, self.model, self.excluded, train)

    def _differs(self, change: Change) -> bool:
        before, after = map(spelt_out, (self.draft.settings, self.settings_with(change.keywords)))
        return change.excluded != self.excluded or before != after

    def make(self, change: Change, score: Score | None = None) -> None:
        """Refit with a change, whose score may be known already."""
        terms = filter(None, [*self.draft.suggested, *change.found, change.columns])
        suggested = tuple(dict.fromkeys(terms))
        settings = self.settings_with(change.keywords)
        draft = self._fitted(settings, change.excluded, self.draft.chosen, suggested)
        self._history.add(draft, change.words, score)
        self._refitter = None

    @property
    def steps(self) -> list[Step]:
        """The original, and each draft since that has not been undone."""
        return list(self._history.steps)

    def history(self, scored: bool = True) -> pd.DataFrame:
        """``step, change, score``: the cross-validated D2 of the original, and after each change.

        Every score is by the original's deviance, whatever the family becomes. Each is computed
        once; with ``scored=False``, one that is not yet known is NaN.
        """
        if scored:
            deque(self.scoring_steps(), maxlen=0)
        return self._history.table()

    def scoring_steps(self) -> Iterator[None]:
        """Compute the scores that `history` lacks, the latest first, yielding after each fit."""
        while unscored := [step for step in self.steps if step.score.value is None]:
            step = unscored[-1]
            for _ in self.scoring(step.draft.settings, step.draft.excluded, step.score):
                yield
                if step not in self.steps:  # it was undone meanwhile
                    break

    def scoring(self, settings: Any, excluded: list[Name], score: Score) -> Iterator[None]:
        """Fill in the score of any settings, yielding after each fit."""
        return self._judge.steps(settings, excluded, self.features, score)

    def improve(self) -> pd.DataFrame:
        """Apply suggestions until they stop paying in cross-validation. Returns the `history`."""
        deque(self.improvement_steps(), maxlen=0)
        return self.history()

    def improvement_steps(self) -> Iterator[str]:
        """`improve` a fit at a time, yielding what it is doing. Each step taken is kept."""
        return improvement_steps(self)

    # Rows

    def _rows(self, model: Any, excluded: list[Name]) -> Split:
        """The training rows, with the features that are left and the exposure and offset."""
        train, offsets = self.original.train, offset_columns(model)
        train.preview.table.require(offsets, "exposure or offset column")
        wanted = set(self.features).difference(excluded).union(offsets)
        names = dict.fromkeys([*self._estimator.columns_, *offsets])
        return _with_columns(train, [name for name in names if name in wanted])

    @cached_property
    def _samples(self) -> tuple[MemorySplit, MemorySplit | None]:
        test = self.original.test
        return self.original.train.sample(SAMPLE), None if test is None else test.sample(SAMPLE)

    @property
    def sample_size(self) -> int:
        """How many of the training rows the paths and searches use."""
        return len(self._samples[0])

    def _sample(self) -> MemorySplit:
        """The rows for paths and searches. A row of no weight would be no test of a fit."""
        rows = self._rows(self.model, self.excluded)
        sample = rows.sample(SAMPLE)
        if len(sample) < len(rows) and self.is_glm:
            try:
                self.model.prepare(sample)
            except GLMWidgetsError as error:
                raise UnavailableError(
                    f"Paths and searches use a sample of {len(sample):,} rows, which lacks something "
                    f"rare that the model needs. In the sample: {error}"
                ) from None
        return sample.weighted()

    def _folds(self) -> Folds:
        sample = self._sample()
        share = sample.total_weight / self.original.train.total_weight
        return folds(sample, FOLDS, is_classifier(self.model), share)

    # Penalties, as a strength and an L1 share on deviance / (2n)

    @property
    def refitter(self) -> Refitter:
        """The draft's settings, ready for any penalty."""
        if not self.is_glm:
            raise UnavailableError("Only a GLM has a penalty.")
        if self._refitter is None:
            self._refitter = Refitter(self.model, self._rows(self.model, self.excluded))
        return self._refitter

    @property
    def penalty(self) -> Strength:
        """The draft's penalty."""
        return self.refitter.strength_of(self.model)

    def penalise(self, strength: float, l1_share: float) -> None:
        """Refit with another penalty, starting from the last fit."""
        if not (isinstance(strength, Real) and 0 <= float(strength) < np.inf):
            raise SettingError(f"The strength must be a number, 0 or more; got {strength!r}.")
        _check_share(l1_share)
        self._refit(self.settings_with({}), self.refitter, Strength(strength, l1_share))

    def change_at_strength(self, **settings: Any) -> None:
        """`change`, holding the penalty's strength, which a family or link gives other keywords."""
        wanted = self.settings_with(settings)
        model = without_columns(wanted, self.excluded)
        self._refit(wanted, Refitter(model, self._rows(model, self.excluded)), self.penalty)

    def _refit(self, settings: Any, refitter: Refitter, strength: Strength) -> None:
        model = refitter.fit(strength)
        settings.l1_regularization = model.l1_regularization
        settings.l2_regularization = model.l2_regularization
        if settings.firth and not model.firth:
            settings.firth = False
            refitter.drop_firth()
        self._commit(self._draft(settings, self.excluded, model, self.draft.chosen), refitter)

    def path(self, l1_share: float = 1) -> pd.DataFrame:
        """The scaled coefficients at each of 50 strengths, for the explained class."""
        return path_table(dict(self.path_steps(l1_share)), self.original.target_class)

    def path_steps(self, l1_share: float) -> Iterator[tuple[float, Any]]:
        """`path` a fit at a time: each strength with its model."""
        _check_share(l1_share)
        strengths = self.refitter.strengths(l1_share)
        return Refitter(self.model, self._sample()).steps(strengths, l1_share)

    def cross_validation(self, l1_share: float = 1) -> pd.DataFrame:
        """The mean held-out ``loss`` at each strength, with its ``std_error`` over the folds."""
        return summarise_losses(list(self.validation_steps(l1_share)))

    def validation_steps(
        self, l1_share: float, first_fold: int = 0
    ) -> Iterator[tuple[float, float]]:
        """`cross_validation` a fit at a time, fold after fold: each strength with its held-out loss."""
        _check_share(l1_share)
        strengths, model = self.refitter.strengths(l1_share), self.model
        return (
            (strength, loss(fit, held_out, model.fit_.family))
            for training, held_out in self._folds().pairs[first_fold:]
            for strength, fit in Refitter(model, training).steps(strengths, l1_share)
        )

    # Searches

    def candidates(
        self, parameters: Any, method: str = "grid", n_runs: int = 10
    ) -> list[dict[str, Any]]:
        """The settings to try, from scikit-learn's ParameterGrid or ParameterSampler."""
        found = search.candidates(parameters, method, n_runs)
        for settings in found:
            self.settings_with(settings)  # a misspelt keyword fails now
        return found

    def trials(self, candidates: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Cross-validate each candidate. One that cannot be fitted gets its error."""
        models = [without_columns(self.settings_with(each), self.excluded) for each in candidates]
        family = self.explanation(sampled=True).info.family
        features = [name for name in self.features if name not in self.excluded]
        on_cluster = not self.original.train.in_memory
        results = search.trials(models, self._folds(), features, family, on_cluster)
        return (
            {"settings": each, **found} for each, found in zip(candidates, results, strict=True)
        )

    def search(self, parameters: Any, method: str = "grid", n_runs: int = 10) -> pd.DataFrame:
        """``settings, loss, std_error, error``, best first. The draft becomes the best."""
        return self.adopt(list(self.trials(self.candidates(parameters, method, n_runs))))

    def adopt(self, trials: list[dict[str, Any]]) -> pd.DataFrame:
        """Make the best of some trials the draft, and return them ranked."""
        table = search.ranked(trials)
        rivals = [self.settings_with(each) for each in table["settings"][table["loss"].notna()]]
        if not rivals:
            raise SettingError(f"No candidate could be fitted. {table['error'][0]}")
        spellings = [spelt_out(rival) for rival in rivals]
        chosen = {key: spellings[0].get(key) for key in differing(*spellings)}
        self._commit(self._fitted(rivals[0], self.excluded, {**self.draft.chosen, **chosen}))
        return table


def _won_a_search(explanation: Explanation) -> bool:
    """Whether a GLM came out of a search."""
    return explanation.output.linear("p-values").won_a_search


def _with_columns(rows: Split, names: list[Name]) -> Split:
    if isinstance(rows.preview.table, SparseTable) or names == rows.names:
        return rows
    return rows.with_columns(names)


def _check_share(l1_share: Any) -> None:
    if not (isinstance(l1_share, Real) and 0 <= float(l1_share) <= 1):
        raise SettingError(f"The L1 share must be from 0 to 1; got {l1_share!r}.")
