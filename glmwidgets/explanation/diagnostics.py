"""Where the model goes wrong: residuals, calibration, ROC and influential rows."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import roc_curve

from glmwidgets.data.split import Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError, needs_memory
from glmwidgets.explanation.accuracy import observed
from glmwidgets.explanation.features import Feature
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.bases import Levels

_SAMPLE = 20_000


def _actual(output: Output, split: Split) -> Array:
    """The target on the scale of the prediction: for a classifier, 1 for the explained class."""
    y, classes = observed(output, split), output.adapter.classes
    return (y == output.position % len(classes)) * 1.0 if classes else y


@np.errstate(all="ignore")
def residuals(output: Output, split: Split, scores: Array) -> pd.DataFrame:
    """Each row's residual, plain and as the signed root of its deviance."""
    actual, prediction = _actual(output, split), output.mean(scores)
    if output.adapter.classes:
        deviance = -2 * np.log(np.maximum(1 - np.abs(actual - prediction), np.finfo(float).eps))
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
    output: Output, split: Split, scores: Array, feature: Feature | None, bins: int
) -> pd.DataFrame:
    """Mean actual and predicted by level, or by bins of about equal size of a feature or the prediction."""
    prediction, weights, labels = output.mean(scores), split.row_weights, None
    if feature is not None and feature.levels is not None:
        found = Levels.learn(split, feature.name)
        codes, labels = np.minimum(found.positions(split.table), found.width - 1), found.levels
    else:
        x = prediction if feature is None else split.table.numbers(feature.name)
        known = x[~np.isnan(x)]
        distinct = np.unique(known[:: len(known) // _SAMPLE + 1])
        few = (
            feature is not None and len(distinct) <= 1.5 * bins
        )  # hours and the like keep their own
        edges = (
            distinct[:-1]
            if few or len(known) == 0
            else np.quantile(known, np.arange(1, bins) / bins)
        )
        codes = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x))
    weight = np.bincount(codes, weights)
    used = np.flatnonzero(weight)

    def mean(values: Array) -> Array:
        return np.bincount(codes, weights * values)[used] / weight[used]

    value = mean(x) if labels is None else pd.Series([labels[at] for at in used], dtype=object)
    actual, rows = mean(_actual(output, split)), np.bincount(codes)[used]
    return pd.DataFrame(
        {"value": value, "actual": actual, "prediction": mean(prediction), "rows": rows}
    )


def roc(output: Output, split: Split, scores: Array) -> pd.DataFrame:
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
    if not train.in_memory:
        raise needs_memory("Influence")
    adapter, family = output.adapter, output.adapter.family
    uncertainty = adapter.uncertainty
    if uncertainty is None or output.is_multiclass or adapter.backward is not None:
        raise UnavailableError(
            "Influence needs a GLM with one linear predictor and standard errors."
        )
    statistics, y, eta = adapter.statistics(), observed(output, train), scores[:, 0]
    mu, weights, dispersion = family.mean(eta), train.row_weights, statistics["dispersion"]
    variances = [
        np.square(adapter.scores_of(piece, uncertainty.root)[:, 0]).sum(axis=1)
        for _, piece in train.table.pieces()
    ]
    leverage = weights * family.working(y, eta, mu)[1] * np.concatenate(variances) / dispersion
    if not abs(leverage.sum() - statistics["rank"]) < 1e-3 * statistics["rank"]:
        raise UnavailableError(
            "Influence needs the rows that the model was fitted on, no separation, and the usual "
            "covariance."
        )
    pearson = weights * (y - mu) ** 2 / family.variance(mu)
    distance = pearson * leverage / (1 - leverage) ** 2 / dispersion / statistics["rank"]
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
