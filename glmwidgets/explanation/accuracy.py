"""How well the model predicts."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score

from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split, class_codes, require_complete
from glmwidgets.data.table import Array, Name, as_numbers
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families.base import log_losses
from glmwidgets.fitting.inference.submodels import null_deviance
from glmwidgets.fitting.training import Target, as_problem

AUC_BINS = 40_000  # for rows in partitions, which cannot be sorted together
_PERMUTED_ROWS = 5000
Outcome: TypeAlias = Callable[[MemorySplit], tuple[Array, Array]]  # some rows' target and scores


def observed(output: Output, split: MemorySplit) -> Array:
    """The target as numbers, or as positions in the model's classes."""
    if split.y is None:
        raise UnavailableError("This needs the target. Pass y to explain() or explore().")
    require_complete(split.y, split.table)
    if output.adapter.classes:
        return class_codes(split.y, output.adapter.classes, split.table)
    return as_numbers(split.y, f"The target {output.target!r}")


def probabilities(output: Output, scores: Array) -> Array:
    """Rows by classes, for a binary model too."""
    means = output.adapter.means(scores)
    return means if output.is_multiclass else np.c_[1 - means, means]


def metrics(output: Output, split: Split, scores: Array | None) -> dict[str, float]:
    """One row of the accuracy table. ``scores`` are those of rows in memory, to spare the work."""

    def outcome(part: MemorySplit) -> tuple[Array, Array]:
        return observed(output, part), output.adapter.scores(
            part.table
        ) if scores is None else scores

    return (_class_metrics if output.adapter.classes else _number_metrics)(output, split, outcome)


def _number_metrics(output: Output, split: Split, outcome: Outcome) -> dict[str, float]:
    family, near = output.adapter.family, observed(output, split.preview)[0]

    def means(part: MemorySplit) -> Array:
        y, scores = outcome(part)
        errors, away = y - output.mean(scores), y - near  # which keeps the variance's digits
        deviances = [losses(output, y, scores)] if not family.is_squared_error else []
        return np.array(
            [part.mean(v) for v in [errors**2, np.abs(errors), away, away**2, *deviances]]
        )

    mse, mae, away, square, *deviance = split.average(means)
    result = {"MSE": mse, "MAE": mae, "R2": 1 - mse / (square - away**2) if square else np.nan}
    if deviance:
        rows = as_problem(Design([], True, output.adapter.offset), Target(family), split)
        null = null_deviance(rows) / split.total_weight
        result["D2"] = 1 - deviance[0] / null if null > 0 else np.nan
    return result


def _class_metrics(output: Output, split: Split, outcome: Outcome) -> dict[str, float]:
    """Binary scores are for the explained class; with more classes, AUC and F1 are macro averages."""
    count, exact = len(output.adapter.classes or []), split.in_memory
    threshold = output.adapter.threshold
    classes = range(count) if output.is_multiclass else [output.position % 2]

    def sums(part: MemorySplit) -> tuple[Any, ...]:
        y, scores = outcome(part)
        shares, weights = probabilities(output, scores), part.row_weights
        chosen = shares.argmax(axis=1) if threshold is None else threshold.chosen(shares)
        return (
            np.bincount(y, weights, count),
            np.bincount(chosen, weights, count),
            np.bincount(y, (chosen == y) * weights, count),
            weights @ _losses_of_classes(y, shares),
            sum(weights @ (shares[:, k] - (y == k)) ** 2 for k in classes),
            tuple(
                (y == k, shares[:, k]) if exact else _binned(y == k, shares[:, k], weights)
                for k in classes
            ),
        )

    actual, chosen, right, log_loss, brier, ranked = split.reduce(sums)
    f1 = [2 * right[k] / (actual[k] + chosen[k]) for k in classes if actual[k] + chosen[k]]
    auc = [
        roc_auc_score(*rows, sample_weight=split.preview.weights) if exact else _binned_auc(rows)
        for k, rows in zip(classes, ranked, strict=True)
        if 0 < actual[k] < actual.sum()
    ]
    return {
        "ACC": right.sum() / actual.sum(),
        "AUC": float(np.mean(auc)) if auc else np.nan,
        "F1": float(np.mean(f1)) if f1 else 0.0,
        "LogLoss": log_loss / actual.sum(),
        "Brier": brier / actual.sum(),
    }


def _binned(is_class: Array, shares: Array, weights: Array) -> Array:
    """The weight of other rows, and then of the class's own, in narrow bins of the log-odds."""
    place = np.clip(special.logit(np.clip(shares, 0, 1)) / 40 + 0.5, 0, 1) * (AUC_BINS - 1)
    return np.bincount(place.astype(int) + AUC_BINS * is_class, weights, 2 * AUC_BINS)


def _binned_auc(weights: Array) -> float:
    is_class, place = np.divmod(np.arange(2 * AUC_BINS), AUC_BINS)
    return roc_auc_score(is_class, place, sample_weight=weights)


def _losses_of_classes(y: Array, shares: Array) -> Array:
    return log_losses(shares[np.arange(len(y)), y])


@np.errstate(all="ignore")
def losses(output: Output, y: Array, scores: Array) -> Array:
    """Each row's log loss for a classifier, and otherwise its deviance."""
    if output.adapter.classes:
        return _losses_of_classes(y, probabilities(output, scores))
    return output.adapter.family.deviances(y, output.mean(scores))


def permutation_importance(output: Output, split: Split) -> pd.Series:
    """The rise in mean loss when one column is shuffled, on a seeded sample of rows."""
    adapter, separated = output.adapter, output.separation is not None
    others = (
        output.linear("separation").unseparated(split.weighted()) if separated else split.weighted()
    )
    if others is None:
        return pd.Series(np.nan, adapter.features)
    sample, random = others.sample(_PERMUTED_ROWS), np.random.default_rng(0)
    y, table = observed(output, sample), sample.table
    repeats = int(np.clip(_PERMUTED_ROWS // len(y), 1, 20))
    rows = np.tile(np.arange(len(y)), repeats)

    def loss(scores: Array) -> float:
        each = losses(output, np.resize(y, len(scores)), scores)
        return sample.mean(each.reshape(-1, len(y)).mean(axis=0))

    def shuffled(name: Name) -> Array:
        order = np.concatenate([random.permutation(len(y)) for _ in range(repeats)])
        edits = {name: table.series(name).take(order)}
        changed = adapter.rescored(table, scores, rows, edits)
        if not separated:
            return changed
        # A shuffle can move a row into a separated cell of an interaction; it then stays as it was.
        stays = output.linear("separation").is_separated(table.take(rows, edits))
        return np.where(stays[:, None], scores[rows], changed)

    before = loss(scores := output.adapter.scores(table))
    return pd.Series({name: loss(shuffled(name)) - before for name in output.adapter.features})


def threshold_notes(output: Output) -> list[Note]:
    """What a classifier with a threshold of its own predicts."""
    threshold, classes = output.adapter.threshold, output.adapter.classes or []
    if threshold is None:
        return []
    text = (
        f"The model predicts {classes[threshold.position]!r} when its probability is "
        f"{threshold.probability:.4g} or more, and ACC and F1 count its predictions so."
    )
    return [Note("threshold", text)]
