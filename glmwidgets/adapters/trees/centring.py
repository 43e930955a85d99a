"""What to take from each SHAP value so that the baseline is the training rows' mean score.

A library's expected value weights the leaves as the library stored them: by curvature in XGBoost,
and by row count, whatever the weights, in LightGBM and HistGradientBoosting.
"""

from collections.abc import Callable

import numpy as np

from glmwidgets.adapters.trees.ensemble import WORK_PER_SECOND, Ensemble
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Table

_SCORED_ROWS = 50_000  # a longer table's mean score comes from a sample of this many
_CHANCE = 3  # standard errors within which a sample or a bootstrap explains a gap
_MOST_ROWS = 2000  # that get SHAP values
_WORK_FOR_ALL_ROWS = 1.25 * WORK_PER_SECOND
_WORK_FOR_A_SAMPLE = 0.25 * WORK_PER_SECOND
_FEWEST_ROWS = 100  # fewer would add more noise to a term than its mean is likely to be


def term_shifts(
    ensemble: Ensemble,
    train: Split,
    scores: Callable[[Table], Array],
    shap: Callable[[Table], Array],
    expected: Array,
) -> Array | None:
    """Each term's weighted mean, as terms by scores; None if ``expected`` is the mean score already.

    The shifts add up to the gap between the two, even where they come from a sample.
    """
    scored = train if len(train) <= _SCORED_ROWS else _weighted_sample(train, _SCORED_ROWS)
    mean, variance = scored.moments_in_pieces(scores)
    gap, spread = mean - expected, np.sqrt(variance)
    allowed = ensemble.tolerance * spread + ensemble.rounding * np.abs(mean)
    # Without weights, a forest's resamples all but cancel. With them, its mean score can be far off.
    if scored is not train or (ensemble.is_bootstrapped and not train.has_weights):
        weights = scored.sample(_SCORED_ROWS).row_weights
        allowed += _CHANCE * spread * np.linalg.norm(weights) / weights.sum()
    if (np.abs(gap) <= allowed).all():
        return None

    work = ensemble.work + 1
    affordable = int(min(_WORK_FOR_ALL_ROWS / work, _MOST_ROWS))
    if len(train) <= affordable:

        def by_row(table: Table) -> Array:
            return shap(table).swapaxes(0, 1).reshape(len(table), -1)

        return train.moments_in_pieces(by_row)[0].reshape(-1, len(gap))
    size = int(np.clip(_WORK_FOR_A_SAMPLE / work, 1, _MOST_ROWS))
    if affordable < _FEWEST_ROWS:
        values = shap(_drawn_by_weight(scored, size))
        return gap * _shares(np.square(values).mean(axis=1))
    values = shap(_drawn_by_weight(scored, max(size, _FEWEST_ROWS)))
    # The regression estimator of survey sampling: the terms' total is known, so each term's
    # sample mean is corrected by its slope on that total.
    means = values.mean(axis=1)
    deviations = values - means[:, None]
    covariances = (deviations * deviations.sum(axis=0)).mean(axis=1)
    return means + (gap - means.sum(axis=0)) * _shares(covariances)


def _weighted_sample(train: Split, size: int) -> MemorySplit:
    """A seeded sample in which some rows carry weight."""
    sample = train.sample(size)
    return sample if sample.total_weight > 0 else train.weighted().sample(size)


def _drawn_by_weight(split: Split, size: int) -> Table:
    """Seeded rows whose plain mean estimates the weighted mean: evenly spaced along the weight."""
    rows = _weighted_sample(split, _SCORED_ROWS)
    order = np.random.default_rng(0).permutation(len(rows))
    cumulative = np.cumsum(rows.row_weights[order])
    marks = (np.arange(size) + 0.5) / size * cumulative[-1]
    return rows.table.take(order[np.searchsorted(cumulative, marks)])


def _shares(sizes: Array) -> Array:
    """Each column scaled to sum to 1; equal shares where it is all zeros."""
    totals = sizes.sum(axis=0)
    return np.divide(sizes, totals, out=np.full(sizes.shape, 1 / len(sizes)), where=totals > 0)
