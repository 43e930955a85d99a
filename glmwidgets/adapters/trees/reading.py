"""From a fitted tree model of any library, with its preprocessing, to an adapter."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from glmwidgets.adapters.columns.algebra import StepOutput, remembered, sources_of
from glmwidgets.adapters.columns.pipelines import Lineage
from glmwidgets.adapters.foreign import require_same
from glmwidgets.adapters.scikit import Unwrapped, transformed_family
from glmwidgets.adapters.trees import boosters, from_scikit
from glmwidgets.adapters.trees.adapter import TreeAdapter, TreeInput
from glmwidgets.adapters.trees.calibrated import Calibrated
from glmwidgets.adapters.trees.ensemble import Ensemble
from glmwidgets.adapters.trees.from_interpret import EBM
from glmwidgets.data.notes import Note
from glmwidgets.data.split import Split
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.fitting.bases import Numbers
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.design_notes import design_notes
from glmwidgets.models.threads import threads_for
from glmwidgets.models.trees import TreeEstimator, tree_columns

_FLOAT64_ROUNDING = 1e-12


def _libraries(model: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def keep_best_iteration(original: Any, copied: Any) -> None:
    """Give a deep copy of a LightGBM model the round at which it stopped early, which it forgets."""
    if "lightgbm" in _libraries(original):
        booster = getattr(copied, "booster_", copied)
        booster.best_iteration = getattr(original, "booster_", original).best_iteration


def ensemble_of(model: Any) -> Ensemble | None:
    """The model's trees, or None if it has none that we know."""
    libraries = _libraries(model)
    if "lightgbm" in libraries:
        return boosters.LightGBM(model)
    if "interpret" in libraries and hasattr(model, "term_scores_"):
        return EBM(model)
    return boosters.XGBoost(model) if "xgboost" in libraries else from_scikit.read(model)


def ours(model: TreeEstimator, train: Split, calibration: Any = None) -> TreeAdapter:
    """The adapter of one of our tree estimators, under any CalibratedClassifierCV."""
    design, ensemble = model.design_, from_scikit.read(model.estimator_)
    assert ensemble is not None
    ensemble.classes = model.classes_.tolist() if ensemble.classes else None
    if calibration is not None:
        ensemble = Calibrated(ensemble, calibration)
    sources = [
        frozenset([name] if isinstance(basis, Numbers) else basis.columns)
        for basis in design.bases
        for name in basis.names
    ]

    def notes(train: Split, test: Split | None) -> list[Note]:
        found = design_notes(design, train, test)
        return [
            Note(
                note.code,
                note.replace("contribute the average", "match none of the others"),
                note.terms,
            )
            for note in found
        ]

    given = TreeInput(
        remembered(partial(tree_columns, design)), sources, design.labels[1:], design.levels, notes
    )
    adapter = TreeAdapter(ensemble, given, train, model.columns_, model.named_)
    adapter.is_foreign, adapter.offset = False, design.offset
    if calibration is None:
        adapter.estimator = copy(model)  # whoever asks for it may fit it again
    else:
        rows = train.preview.table.take(witness_rows(train.preview.table, []))
        expected = calibration.predict_proba(rows.frame(model.columns_))
        require_same(adapter.means(adapter.scores(rows)), expected, rows)
    return adapter


def theirs(
    model: Unwrapped, ensemble: Ensemble, lineage: Lineage, train: Split, offset: Offset
) -> TreeAdapter:
    """The adapter of another library's trees, checked against the whole model's predictions."""
    if ensemble.family.name == "binomial" and _predicts_proportions(model.final, train):
        ensemble.classes = None
    # A booster with no scikit-learn wrapper has a predict of its own kind.
    own = model.predict if hasattr(model.whole, "fit") else ensemble.own_means  # type: ignore[attr-defined]
    if model.calibration is not None:
        ensemble = Calibrated(ensemble, model.calibration)
    coded = {
        name
        for atom in lineage.atoms
        if isinstance(atom, StepOutput) and atom.coded
        for name in atom.sources
    }
    read_as_levels = (lineage.columns[at] for at in ensemble.categorical)
    coded |= sources_of(column for column in read_as_levels if column.plain)
    given = TreeInput(
        lineage.run,
        [column.sources for column in lineage.columns],
        [column.name for column in lineage.columns],
        {name: [] for name in coded},
        lambda train, test: lineage.notes,
    )
    table = train.preview.table
    columns = list(dict.fromkeys([*(lineage.source.names or []), *offset.columns]))
    adapter = TreeAdapter(ensemble, given, train, columns, table.named)
    if model.target is not None:
        adapter.family, adapter.backward = transformed_family(ensemble.family), model.backward
    rows = table.take(witness_rows(table, []))
    with threads_for(model.final, len(rows)):
        expected = own(lineage.source.run(rows))
    precision = np.zeros(0, np.float32 if ensemble.rounding > _FLOAT64_ROUNDING else float)
    require_same(adapter.means(adapter.scores(rows)), expected, rows, precision)

    has_one_score = len(ensemble.classes or []) <= 2 and ensemble.times == 1
    takes_offset = ensemble.takes_offset and has_one_score and model.target is None
    if takes_offset and offset.columns:
        ensemble.start_from_offset()
        # A new adapter, since the rows remember the last one's scores.
        adapter = TreeAdapter(ensemble, given, train, columns, table.named)
        adapter.offset = offset
    adapter.forgets_offset = takes_offset
    if ensemble.work < 1e7:  # otherwise the check waits for the next row that is explained
        adapter.shap(rows.take(range(min(len(rows), 5))))
    return adapter


def _predicts_proportions(model: Any, train: Split) -> bool:
    """Whether a booster with a binary objective, but no classes of its own, was given shares."""
    y = train.preview.y
    if hasattr(model, "classes_") or y is None or y.dtype.kind != "f":
        return False
    return bool(y.between(0, 1, inclusive="neither").any())
