"""Averages, their differences and their ratios, with errors by the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special, stats

from glmwidgets.adapters.linear import DesignAdapter
from glmwidgets.data.split import Split
from glmwidgets.data.table import Array
from glmwidgets.explanation.averages.groups import Groups
from glmwidgets.explanation.averages.predictions import AT_LIMIT
from glmwidgets.explanation.averages.scenarios import Scenario, Slope
from glmwidgets.explanation.averages.sums import sum_over
from glmwidgets.explanation.local import UNDETERMINED
from glmwidgets.explanation.output import Output

SCALES = ["difference", "ratio", "odds_ratio"]
SEPARATED = "separated"
NO_RATIO = "no ratio: an average is out of range"
NO_VALUES = "no row has a value"


@dataclass(frozen=True)
class Estimates:
    """Numbers by groups, each with how it moves along some directions of the coefficients."""

    values: Array
    errors: Array  # along each independent error; none if the model has no covariance
    aliased: Array  # along the mixes that `Undetermined.moves` asks for; none if there are none
    notes: Array  # why a number has no interval, or ""

    def __getitem__(self, at: Sequence[int]) -> "Estimates":
        return Estimates(self.values[at], self.errors[at], self.aliased[at], self.notes[at])

    def __sub__(self, other: "Estimates") -> "Estimates":
        return Estimates(
            self.values - other.values,
            self.errors - other.errors,
            self.aliased - other.aliased,
            np.where(self.notes == "", other.notes, self.notes),
        )

    def mapped(self, values: Array, slopes: Array) -> "Estimates":
        """A function of the numbers, given its values and its derivatives."""
        chain = np.broadcast_to(slopes, values.shape)[..., None]
        return Estimates(values, self.errors * chain, self.aliased * chain, self.notes)

    @classmethod
    def stacked(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """One after another."""
        fields = zip(*((p.values, p.errors, p.aliased, p.notes) for p in parts), strict=True)
        return cls(*map(np.concatenate, fields))


@np.errstate(all="ignore")
def averages(
    output: Output, rows: Split, scenarios: Sequence[Scenario], groups: Groups
) -> tuple[Estimates, Array]:
    """Each scenario's average in each group that has rows, and the positions of those groups."""
    sums = sum_over(output, rows, [*scenarios], groups)
    has_rows = sums.weights.any(axis=0) | sums.finite_rows.any(axis=0)
    used = np.flatnonzero(has_rows | (groups.name is None))
    weights, totals, gradients, finite_rows, lost_rows = (each[:, used] for each in sums)
    values, model = totals / weights, output.adapter

    def along(directions: Array | None) -> Array:
        if directions is None or not isinstance(model, DesignAdapter):
            return np.zeros((*values.shape, 0))
        return np.tensordot(gradients, model.in_design(directions), 2) / weights[..., None]

    uncertainty, aliasing = output.uncertainty, output.aliasing
    errors = along(None if uncertainty is None else uncertainty.root)
    aliased = along(None if aliasing is None else aliasing.both)
    # An average of separated predictions has a value only if all of them are at the same bound.
    separated = ((lost_rows > 0) | (finite_rows == 0)) & (weights > 0)
    is_slope = np.array([isinstance(each, Slope) for each in scenarios], bool)[:, None]
    at_bound = np.isin(np.round(values / AT_LIMIT) * AT_LIMIT, model.family.mean_range)
    at_bound &= ~is_slope & (output.separation is None or not output.separation.is_total)
    values = np.where(separated, np.where(at_bound, np.round(values), np.nan), values)
    notes = np.select([weights == 0, separated], [NO_VALUES, SEPARATED], "").astype(object)
    return Estimates(values, errors, aliased, notes), used


@np.errstate(all="ignore")
def on_scale(found: Estimates, scale: str) -> Estimates:
    """Averages on the scale where comparing them is a subtraction."""
    if scale == "difference":
        return found
    means = found.values
    if scale == "ratio":
        found = found.mapped(np.log(means), 1 / means)
    else:
        found = found.mapped(special.logit(means), 1 / (means * (1 - means)))
    valid = np.isfinite(found.values)
    notes = np.where(valid | (found.notes != ""), found.notes, NO_RATIO)
    return replace(found, values=np.where(valid, found.values, np.nan), notes=notes)


def _errors(output: Output, found: Estimates) -> tuple[Array, Array, float]:
    """The standard errors, the notes, and the multiple of an error in an interval."""
    notes, uncertainty = found.notes, output.uncertainty
    if output.aliasing is not None:
        moved = output.aliasing.moves(lambda _: found.aliased)
        notes = np.where(moved & (notes == ""), UNDETERMINED, notes)
    if uncertainty is None:
        return np.full(notes.shape, np.nan), notes, np.nan
    errors = np.where(notes == "", np.linalg.norm(found.errors, axis=-1), np.nan)
    return errors, notes, uncertainty.critical


def prediction_columns(output: Output, found: Estimates) -> dict[str, Array]:
    """Average predictions, with intervals that stop at the bounds of the family's mean."""
    (errors, notes, critical), means = _errors(output, found), found.values
    low, high = output.adapter.family.mean_range
    return {
        "prediction": means,
        "std_error": errors,
        "conf_low": np.maximum(means - critical * errors, np.fmin(low, means)),
        "conf_high": np.minimum(means + critical * errors, np.fmax(high, means)),
        "note": notes,
    }


@np.errstate(all="ignore")
def effect_columns(output: Output, found: Estimates, scale: str) -> dict[str, Array]:
    """Differences `on_scale`, with Wald tests. A ratio's test and interval are those of its log."""
    errors, notes, critical = _errors(output, found)
    values = np.where(notes == UNDETERMINED, np.nan, found.values) + 0.0
    statistic, uncertainty = values / errors, output.uncertainty
    low, high = values - critical * errors, values + critical * errors
    if scale != "difference":
        values, low, high = np.exp([values, low, high])
        errors = errors * values
    df = np.inf if uncertainty is None else uncertainty.df
    return {
        "estimate": values,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stats.t.sf(np.abs(statistic), df),
        "conf_low": low,
        "conf_high": high,
        "note": notes,
    }
