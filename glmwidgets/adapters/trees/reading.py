"""From a fitted tree model of any library, with its preprocessing, to an adapter."""

from copy import copy
from functools import partial
from typing import Any

from glmwidgets.adapters.columns.algebra import StepOutput, remembered
from glmwidgets.adapters.columns.pipelines import Lineage
from glmwidgets.adapters.foreign import require_same
from glmwidgets.adapters.scikit import Unwrapped, transformed_family
from glmwidgets.adapters.trees import boosters, from_scikit
from glmwidgets.adapters.trees.adapter import TreeAdapter, TreeInput
from glmwidgets.adapters.trees.ensemble import Ensemble
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.witnesses import witness_rows
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.bases import Numbers
from glmwidgets.fitting.design_notes import design_notes
from glmwidgets.models.threads import threads_for
from glmwidgets.models.trees import TreeEstimator, tree_columns

_ROWS_FOR_A_MEAN = 5000
_OFF_BALANCE = 0.1  # a Poisson fit's mean is otherwise much nearer to the target's than this share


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
    return boosters.XGBoost(model) if "xgboost" in libraries else from_scikit.read(model)


def ours(model: TreeEstimator, train: Split) -> TreeAdapter:
    """The adapter of one of our tree estimators."""
    design, ensemble = model.design_, from_scikit.read(model.estimator_)
    assert ensemble is not None
    ensemble.classes = model.classes_.tolist() if ensemble.classes else None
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
    adapter.is_foreign = False
    adapter.estimator = copy(model)  # whoever asks for it may fit it again
    return adapter


def theirs(model: Unwrapped, ensemble: Ensemble, lineage: Lineage, train: Split) -> TreeAdapter:
    """The adapter of another library's trees, checked against the whole model's predictions."""
    if model.calibrated:
        raise UnsupportedModelError(
            "Calibrated trees are not supported; explain the trees themselves."
        )
    if ensemble.family.name == "binomial" and _predicts_proportions(model.final, train):
        ensemble.classes = None
    coded = {
        name
        for atom in lineage.atoms
        if isinstance(atom, StepOutput) and atom.coded
        for name in atom.sources
    }
    given = TreeInput(
        lineage.run,
        [column.sources for column in lineage.columns],
        [column.name for column in lineage.columns],
        {name: [] for name in coded},
        lambda train, test: [*lineage.notes, *_on_lost_exposure(adapter, train)],
    )
    adapter: TreeAdapter = TreeAdapter(
        ensemble, given, train, lineage.source.names or [], train.preview.table.named
    )
    if model.target is not None:
        adapter.family, adapter.backward = transformed_family(ensemble.family), model.backward
    rows = train.preview.table.take(witness_rows(train.preview.table, []))
    own = model.predict if hasattr(model.whole, "fit") else ensemble.own_means  # type: ignore[attr-defined]
    with threads_for(model.final, len(rows)):
        expected = own(lineage.source.run(rows))
    require_same(adapter.means(adapter.scores(rows)), expected, rows)
    if ensemble.work < 1e7:  # otherwise the check waits for the next row that is explained
        adapter.shap(rows.take(range(min(len(rows), 5))))
    return adapter


def _predicts_proportions(model: Any, train: Split) -> bool:
    """Whether a booster with a binary objective, but no classes of its own, was given shares."""
    y = train.preview.y
    if hasattr(model, "classes_") or y is None or y.dtype.kind != "f":
        return False
    return bool(y.between(0, 1, inclusive="neither").any())


def _on_lost_exposure(adapter: TreeAdapter, train: Split) -> list[Note]:
    """A booster keeps no record of an offset, but without it the counts no longer add up."""
    takes_offset = isinstance(adapter.ensemble, boosters.LightGBM | boosters.XGBoost)
    if not takes_offset or adapter.family.name != "poisson":
        return []
    if not isinstance(train, MemorySplit) or train.y is None:
        return []
    sample = train.weighted().sample(_ROWS_FOR_A_MEAN)
    predicted = sample.mean(adapter.means(adapter.scores(sample.table))[:, 0])
    actual = train.mean(train.y.to_numpy(float))
    if abs(predicted - actual) <= _OFF_BALANCE * actual:
        return []
    return [
        Note(
            "lost_exposure",
            f"The predictions average {predicted:.3g}, and the target {actual:.3g}. If the model was "
            "fitted with base_margin or init_score, they leave that out: fit the rate in its place, "
            "with the exposure as sample_weight.",
        )
    ]
