"""Where the model goes wrong: residuals, calibration, ROC and influential rows."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import roc_curve

from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.accuracy import observed
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.bases import Levels
from glmwidgets.fitting.families.base import log_losses

_SAMPLE = 20_000
_OWN_BINS = (
    1.5  # with up to this many values for each bin asked for, as hours have, each gets its own
)


def _actual(output: Output, split: MemorySplit) -> Array:
    """The target on the scale of the prediction: for a classifier, 1 for the explained class."""
    y, classes = observed(output, split), output.adapter.classes
    return (y == output.position % len(classes)) * 1.0 if classes else y


@np.errstate(all="ignore")
def residuals(output: Output, split: MemorySplit, scores: Array) -> pd.DataFrame:
    """Each row's residual, plain and as the signed root of its deviance."""
    actual, prediction = _actual(output, split), output.mean(scores)
    if output.adapter.classes:
        deviance = 2 * log_losses(1 - np.abs(actual - prediction))
    else:
        deviance = np.maximum(output.adapter.family.deviances(actual, prediction), 0)
    table = pd.DataFrame(
        {"sample_id": range(len(split)), "prediction": prediction, "actual": actual}
    )
    table["residual"] = actual - prediction
    table["deviance_residual"] = np.sign(actual - prediction) * np.sqrt(
        split.row_weights * deviance
    )
    return table


def binned(
    output: Output, split: MemorySplit, scores: Array, feature: Feature | None, bins: int
) -> pd.DataFrame:
    """Mean actual and predicted per unit of exposure: by level, or by bins of a feature or the rate."""
    column = output.adapter.offset.exposure
    exposure = np.ones(len(split)) if column is None else split.table.numbers(column)
    rate, weights, labels = output.mean(scores) / exposure, split.row_weights * exposure, None
    if feature is None:
        x = rate
        # In single precision, so that rounding does not part rows that have the same rate.
        keys = (rate / (np.abs(rate).max() or 1)).astype(np.float32) if column is not None else rate
        codes = np.searchsorted(_edges(keys, weights, bins), keys)
    elif feature.levels is None:
        x = split.table.numbers(feature.name)
        known = ~np.isnan(x)
        edges = np.sort(pd.unique(x[known]))[:-1]
        if len(edges) >= _OWN_BINS * bins:
            edges = _edges(x[known], weights[known], bins)
        codes = np.where(known, np.searchsorted(edges, x), len(edges) + 1)
    else:
        found = Levels.learn(split, feature.name, exact=not feature.matches_spellings)
        codes, labels = np.minimum(found.positions(split.table), found.width - 1), found.levels
    weight = np.bincount(codes, weights)
    used = np.flatnonzero(weight)

    def mean(values: Array) -> Array:
        return np.bincount(codes, weights * values)[used] / weight[used]

    value = mean(x) if labels is None else pd.Series([labels[at] for at in used], dtype=object)
    actual, rows = mean(_actual(output, split) / exposure), np.bincount(codes)[used]
    return pd.DataFrame({"value": value, "actual": actual, "prediction": mean(rate), "rows": rows})


def _edges(values: Array, weights: Array, bins: int) -> Array:
    """The upper ends of all but the last of some bins of equal weight."""
    shares = np.arange(1, bins) / bins
    if np.ptp(weights) == 0:
        return np.quantile(values, shares)
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def roc(output: Output, split: MemorySplit, scores: Array) -> pd.DataFrame:
    """The explained class against the rest, at each threshold."""
    if not output.adapter.classes:
        raise UnavailableError("Only a classifier has an ROC curve.")
    actual = _actual(output, split)
    if not 0 < split.mean(actual) < 1:
        raise UnavailableError("An ROC curve needs rows both of the explained class and of others.")
    curve = roc_curve(actual, output.mean(scores), sample_weight=split.weights)
    return pd.DataFrame(
        dict(zip(["false_positive_rate", "true_positive_rate", "threshold"], curve, strict=True))
    )


@np.errstate(all="ignore")
def influence(output: Output, train: Split, scores: Array) -> pd.DataFrame:
    """Leverage and Cook's distance as R defines them, most influential row first."""
    train = train.whole("Influence")
    adapter, family = output.linear("influential rows"), output.adapter.family
    root = adapter.information_root
    if root is None or output.is_multiclass or adapter.backward is not None:
        raise UnavailableError("Influence needs an unpenalised GLM, not multinomial or ordinal.")
    weights = train.row_weights * ~adapter.is_separated(train.table)
    if not weights.any():
        raise UnavailableError("Every row is separated, so none has any influence.")
    y, mu = observed(output, train), family.mean(scores[:, 0])
    variances = [
        np.square(adapter.scores_of(piece, root)[:, 0]).sum(axis=1)
        for _, piece in train.table.pieces(width=root.shape[-1])
    ]
    leverage = weights * family.working(y, scores[:, 0], mu)[1] * np.concatenate(variances)
    leverage, rank = np.where(weights > 0, leverage, 0), root.shape[-1]
    if not abs(leverage.sum() - rank) < 1e-3 * rank:
        raise UnavailableError("Influence needs the rows that the model was fitted on.")
    pearson = np.where(weights > 0, weights * family.pearson_residuals(y, mu) ** 2, 0)
    dispersion = adapter.statistics()["dispersion"]
    if family.estimates_dispersion and adapter.separation is not None:
        dispersion = pearson.sum() / (np.count_nonzero(weights) - rank)
    distance = pearson * leverage / (1 - leverage) ** 2 / dispersion / rank
    table = pd.DataFrame({"sample_id": range(len(train)), "leverage": leverage})
    table["cooks_distance"] = np.where(leverage < 1 - 1e-9, distance, np.nan)
    return table.sort_values("cooks_distance", ascending=False, ignore_index=True)


def correlations(train: Split, names: list[Name]) -> pd.DataFrame:
    """Pairs of numeric columns, most correlated first, on a seeded sample."""
    sample = train.sample(_SAMPLE).table
    values = sample.matrix(names)
    values = values.toarray() if sparse.issparse(values) else values
    with np.errstate(all="ignore"):  # pandas takes gaps pair by pair, which is far slower
        whole = len(names) > 1 and len(values) > 1 and not np.isnan(values).any()
        matrix = np.corrcoef(values.T) if whole else pd.DataFrame(values).corr().to_numpy()
    first, second = np.triu_indices(len(names), 1)
    table = pd.DataFrame(
        {
            "first": [names[at] for at in first],
            "second": [names[at] for at in second],
            "correlation": matrix[first, second],
        }
    )
    return table.dropna().sort_values("correlation", key=abs, ascending=False, ignore_index=True)
