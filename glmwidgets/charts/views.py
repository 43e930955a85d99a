"""The views of Diagnose, Compare and effects for everyone, each declared once.

The pages make a card of each diagnosis and comparison, and `Experiment` offers it under its key.
The first page's switches choose among the `EFFECTS`. The report holds those that ask to be in it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from glmwidgets.charts import compare, diagnose
from glmwidgets.charts.averages import change, curve, forest, pair
from glmwidgets.charts.frames import Frame
from glmwidgets.explanation import Explanation
from glmwidgets.manager import Selection, comparison
from glmwidgets.manager.leaderboard import for_class, leaderboard

_CALIBRATION_BINS = 10


def _always(selection: Selection) -> bool:
    return True


def _no_rankings(selection: Selection) -> list[tuple[Explanation, bool]]:
    return []


@dataclass(frozen=True)
class View:
    """A chart, and the table of the same numbers."""

    title: str
    frame: Callable[[Selection], Frame]
    table: Callable[[Selection], Any]
    depends_on: Callable[[Selection], Any]  # it is drawn again when this changes
    applies: Callable[[Selection], bool] = _always  # else it is left out
    is_wide: bool = False  # as where it may have to name many levels
    in_report: bool = False
    # The importances that it shows, with ``use_test``. Slow ones are refined while it is in view.
    rankings: Callable[[Selection], list[tuple[Explanation, bool]]] = _no_rankings
    sentence: Callable[[Selection], str] = lambda selection: ""  # what it shows, in plain words


# What a view depends on


def _model(selection: Selection) -> Any:
    return selection.explanation


def _split(selection: Selection) -> Any:
    return selection.explanation, selection.use_test


def _feature(selection: Selection) -> Any:
    return *_split(selection), selection.feature, selection.shown_feature


def _models(selection: Selection) -> Any:
    return dict(selection.models), selection.model, selection.target_class


def _models_and_feature(selection: Selection) -> Any:
    return *_models(selection), selection.use_test, selection.feature, selection.top_k


def _everything(selection: Selection) -> Any:
    return selection, selection.shown_feature


def _list(selection: Selection) -> Any:
    s = selection
    return *_split(s), s.feature, s.top_k, s.model_order, s.ranking.rows


def _curve(selection: Selection) -> Any:
    name, edits = selection.shown_feature, selection.active_edits
    return *_split(selection), name, selection.shown_by, name in edits, edits.get(name)


def _edits(selection: Selection) -> Any:
    return *_split(selection), selection.active_edits, selection.top_k, selection.ranking.rows


def _row(selection: Selection) -> Any:
    return selection, selection.shown_feature, selection.ranking.rows


# When it applies


def _is_linear(selection: Selection) -> bool:
    return selection.explanation.info.is_linear


def _is_classifier(selection: Selection) -> bool:
    return bool(selection.explanation.classes)


# Tables that are more than one call


def _residuals(selection: Selection) -> pd.DataFrame:
    """With the feature that they are drawn against, if one is picked."""
    explanation, use_test = selection.explanation, selection.use_test
    table = explanation.residuals(use_test)
    if selection.feature is None:
        return table
    values = explanation.split(use_test).sampled[0].table.series(selection.feature)
    return table.assign(value=values.to_numpy())


def _variance_inflation(selection: Selection) -> pd.DataFrame:
    """Per degree of freedom and largest first, as drawn; the whole table if too slow to draw."""
    drawn = diagnose.vif_frame(selection).table
    if drawn is None:
        return selection.explanation.vif()
    return drawn.rename(columns={"VIF": "vif"}).reset_index(drop=True)


def _every_ranking(selection: Selection) -> list[tuple[Explanation, bool]]:
    models = (for_class(each, selection.target_class) for each in selection.models.values())
    return [(each, selection.use_test and each.test is not None) for each in models]


DIAGNOSES = {
    "accuracy_residual": View(
        "Residuals", diagnose.residual_frame, _residuals, _feature, is_wide=True
    ),
    "accuracy_binned": View(
        "Actual and predicted",
        diagnose.binned_frame,
        lambda s: s.explanation.binned(s.shown_feature, s.use_test),
        _feature,
        is_wide=True,
    ),
    "accuracy_plot": View(
        "Calibration",
        diagnose.calibration_frame,
        lambda s: s.explanation.binned(None, s.use_test, _CALIBRATION_BINS),
        _split,
    ),
    "roc": View(
        "ROC", diagnose.roc_frame, lambda s: s.explanation.roc(s.use_test), _split, _is_classifier
    ),
    "accuracy_table": View(
        "Accuracy",
        diagnose.accuracy_frame,
        lambda s: s.explanation.accuracy(),
        _model,
        in_report=True,
    ),
    "summary": View(
        "Summary",
        diagnose.summary_frame,
        lambda s: s.explanation.summary(),
        _model,
        _is_linear,
        in_report=True,
    ),
    "anova": View(
        "Tests of terms", diagnose.tests_frame, lambda s: s.explanation.anova(), _model, _is_linear
    ),
    "vif": View("Variance inflation", diagnose.vif_frame, _variance_inflation, _model, _is_linear),
    "correlations": View(
        "Most correlated pairs",
        diagnose.correlation_frame,
        lambda s: s.explanation.correlations(),
        _model,
        _is_linear,
    ),
    "influence": View(
        "Most influential rows",
        diagnose.influence_frame,
        lambda s: s.explanation.influence(),
        _model,
        _is_linear,
    ),
}

COMPARISONS = {
    "accuracy_table": View(
        "Leaderboard",
        compare.leaderboard_frame,
        lambda s: leaderboard(s.models, s.target_class),
        _models,
        in_report=True,
    ),
    "global_fi": View(
        "Importance",
        compare.importances_frame,
        comparison.importances,
        _models_and_feature,
        rankings=_every_ranking,
    ),
    "effect": View("Effect", compare.curves_frame, comparison.effects, _everything),
}

EFFECTS = {
    "ratios": View(
        "Ratios",
        forest.ratios_frame,
        lambda s: forest.ratios(s).drop(columns="features"),
        _list,
        lambda s: _is_linear(s) and s.explanation.output.ratio_name is not None,
        in_report=True,
        sentence=forest.ratios_sentence,
    ),
    "average_effects": View(
        "Average effects",
        forest.effects_frame,
        forest.effects,
        _list,
        in_report=True,
        sentence=forest.effects_sentence,
    ),
    "pairwise": View(
        "Pairs of levels",
        forest.pairs_frame,
        forest.pairs,
        _list,
        forest.has_pairs,
        sentence=forest.pairs_sentence,
    ),
    "average_predictions": View(
        "Effect",
        curve.curve_frame,
        curve.curve_table,
        _curve,
        lambda s: s.shown_feature is not None,
        sentence=curve.curve_sentence,
    ),
    "interaction": View(
        "Interaction",
        pair.pair_frame,
        lambda s: s.pair,
        _row,
        lambda s: s.shown_by is not None,
        sentence=pair.pair_sentence,
    ),
    "contrast": View(
        "Everyone",
        change.change_frame,
        change.change_table,
        _edits,
        sentence=change.change_sentence,
    ),
    "factors": View(
        "Factors",
        change.factors_frame,
        change.factors_table,
        _row,
        change.multiplies,
        sentence=change.factors_sentence,
    ),
}
