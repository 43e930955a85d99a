"""Fitting a transformer that learns from the target, allowing for weights, exposure and offset."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import has_fit_parameter

from glmwidgets.data.split import MemorySplit
from glmwidgets.data.table import Array
from glmwidgets.fitting.design import Design, Offset
from glmwidgets.fitting.fit import Method, fit_glm
from glmwidgets.fitting.training import Target, Training


class Outcome(NamedTuple):
    """What an encoder averages, and each row's weight in the average if they differ."""

    values: Array
    weights: Array | None = None

    def take(self, rows: Array) -> "Outcome":
        """Of some rows."""
        return Outcome(self.values[rows], None if self.weights is None else self.weights[rows])


def outcome_of(split: MemorySplit, target: Target, offset: Offset) -> Outcome:
    """The target as it would be with no offset: under the log link, the rate per unit of exposure.

    In general that is the working response of the model with only an intercept and the offset,
    carried back to the scale of the mean, with that model's working weights.
    """
    y, weights, offsets = target(split), split.row_weights, offset(split.table)
    family, link = target.family, target.family.link
    if offsets is not None and link.name == "identity":
        y = y - offsets
    elif offsets is not None:
        design = Design([], True, offset)
        null = fit_glm(design, Training.of(design, target, split), Method())
        intercept = null.coef[0, 0]
        scores = intercept + offsets
        means = null.family.mean(scores)
        slopes = link.slope(scores, means)
        if link.name == "log":
            y = y / np.exp(offsets)
        else:
            typical = np.average(scores, weights=weights)
            mean = family.link.inverse(typical)
            y = mean + link.slope(typical, mean) * (y - means) / slopes
        weights = weights * slopes**2 / null.family.variance(means)
    return Outcome(y, None if np.ptp(weights) == 0 else weights)


def fitted(transformer: Any, column: pd.DataFrame, outcome: Outcome) -> Any:
    """A copy of a transformer that learns from the target, fitted with the rows' weights."""
    transformer = clone(transformer)
    if outcome.weights is None:
        return transformer.fit(column, outcome.values)
    # A row of average weight counts as one row, so the unit of the weights does not matter.
    weights = outcome.weights / outcome.weights.mean()
    if type(transformer) is TargetEncoder:
        return WeightedMeans.learn(
            transformer.fit(column, outcome.values), column, outcome.values, weights
        )
    if has_fit_parameter(transformer, "sample_weight"):
        return transformer.fit(column, outcome.values, sample_weight=weights)
    rows = _repeated_by_weight(column.iloc[:, 0], outcome.values, weights)
    return transformer.fit(column.iloc[rows].reset_index(drop=True), outcome.values[rows])


def _repeated_by_weight(column: pd.Series, values: Array, weights: Array) -> Array:
    """Systematic resampling, over rows so sorted that a rounding is made up by a row like it."""
    order = np.lexsort([values, pd.factorize(column, sort=True)[0]])
    copies = np.diff(np.round(np.cumsum(weights[order])), prepend=0).astype(int)
    return np.sort(np.repeat(order, copies))


@dataclass
class WeightedMeans:
    """scikit-learn's TargetEncoder, which takes no weights, with sums of weights for its counts."""

    encoder: TargetEncoder
    means: Array  # a row for each of the encoder's categories, and then the overall mean

    @classmethod
    def learn(
        cls, encoder: TargetEncoder, column: pd.DataFrame, y: Array, weights: Array
    ) -> "WeightedMeans":
        """Encode the categories and classes that a fitted encoder found."""
        if encoder.target_type_ == "multiclass" and len(encoder.classes_) > 2:
            targets = [y == label for label in encoder.classes_]
        else:
            targets = [y]
        codes, count = _category_codes(encoder, column), len(encoder.categories_[0])
        means = [_shrunk_means(codes, count, each, weights, encoder.smooth) for each in targets]
        return cls(encoder, np.transpose(means))

    def transform(self, column: pd.DataFrame) -> Array:
        """Each row's encoding."""
        return self.means[_category_codes(self.encoder, column)]

    def get_feature_names_out(self) -> Array:
        """The encoder's own names."""
        return self.encoder.get_feature_names_out()


def _category_codes(encoder: TargetEncoder, column: pd.DataFrame) -> Array:
    known = pd.Index(encoder.categories_[0], dtype=object)
    codes, values = pd.factorize(column.iloc[:, 0])
    places = known.get_indexer(pd.Index(list(values), dtype=object))
    return np.where(places < 0, len(known), places)[codes]


def _shrunk_means(codes: Array, count: int, y: Array, weights: Array, smooth: Any) -> Array:
    """Micci-Barreca (2001), equations 5 to 7, as in scikit-learn."""
    overall = np.average(y, weights=weights)
    totals = np.bincount(codes, weights, count + 1)
    with np.errstate(all="ignore"):
        means = np.bincount(codes, weights * y, count + 1) / totals
        if smooth == "auto":
            within = np.bincount(codes, weights * (y - means[codes]) ** 2, count + 1) / totals
            smooth = within / np.average((y - overall) ** 2, weights=weights)
        shrunk = overall + (means - overall) * totals / (totals + smooth)
    shrunk[count] = overall
    return np.where(np.isnan(shrunk), overall, shrunk)
