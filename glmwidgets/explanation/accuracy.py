"""How well the model predicts."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from glmwidgets.data.split import Split, class_codes, require_complete
from glmwidgets.data.table import Array, Name, Table, as_numbers
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.fit import as_problem
from glmwidgets.fitting.inference import null_deviance

_PERMUTED_ROWS = 5000


def observed(output: Output, split: Split) -> Array:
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


def metrics(output: Output, split: Split, scores: Array) -> dict[str, float]:
    """One row of the accuracy table."""
    y = observed(output, split)
    if output.adapter.classes:
        return _class_metrics(output, split, y, probabilities(output, scores))
    errors, family = y - output.mean(scores), output.adapter.family
    mse, variance = split.mean(errors**2), split.moments(y)[1]
    result = {"MSE": mse, "MAE": split.mean(np.abs(errors))}
    result["R2"] = 1 - mse / variance if variance > 0 else np.nan
    if family.power != 0:
        assert split.y is not None
        rows = as_problem(
            Design([], True, output.adapter.offset), family, split, family.response(split.y)
        )
        null = null_deviance(rows) / split.total_weight
        result["D2"] = 1 - split.mean(losses(output, y, scores)) / null if null > 0 else np.nan
    return result


def _class_metrics(output: Output, split: Split, y: Array, shares: Array) -> dict[str, float]:
    """Binary scores are for the explained class; with more classes, AUC and F1 are macro averages."""
    chosen, count = shares.argmax(axis=1), shares.shape[1]
    classes = range(count) if output.is_multiclass else [output.position % 2]
    actual, right = split.counts(y, count), np.bincount(y, (chosen == y) * split.row_weights, count)
    either = actual + split.counts(chosen, count)
    f1 = [2 * right[k] / split.total_weight / either[k] for k in classes if either[k]]
    auc = [
        roc_auc_score(y == k, shares[:, k], sample_weight=split.weights)
        for k in classes
        if 0 < actual[k] < actual.sum()
    ]
    return {
        "ACC": split.mean(chosen == y),
        "AUC": float(np.mean(auc)) if auc else np.nan,
        "F1": float(np.mean(f1)) if f1 else 0.0,
        "LogLoss": split.mean(_log_losses(y, shares)),
        "Brier": sum(split.mean((shares[:, k] - (y == k)) ** 2) for k in classes),
    }


def _log_losses(y: Array, shares: Array) -> Array:
    return -np.log(np.maximum(shares[np.arange(len(y)), y], np.finfo(float).eps))


@np.errstate(all="ignore")
def losses(output: Output, y: Array, scores: Array) -> Array:
    """Each row's log loss for a classifier, and otherwise its deviance."""
    if output.adapter.classes:
        return _log_losses(y, probabilities(output, scores))
    return output.adapter.family.deviances(y, output.mean(scores))


def permutation_importance(output: Output, split: Split) -> pd.Series:
    """The rise in mean loss when one column is shuffled, on a seeded sample of rows."""
    sample, random = split.sample(_PERMUTED_ROWS), np.random.default_rng(0)
    y, table = observed(output, sample), sample.table
    repeats = int(np.clip(_PERMUTED_ROWS // len(y), 1, 20))
    rows = np.tile(np.arange(len(y)), repeats)

    def loss(rows: Table) -> float:
        each = losses(output, np.resize(y, len(rows)), output.adapter.scores(rows))
        return sample.mean(each.reshape(-1, len(y)).mean(axis=0))

    def shuffled(name: Name) -> Table:
        order = np.concatenate([random.permutation(len(y)) for _ in range(repeats)])
        return table.take(rows, {name: table.series(name).take(order)})

    before = loss(table)
    return pd.Series({name: loss(shuffled(name)) - before for name in output.adapter.features})
