"""Tables made from a linear model's coefficients and their covariance."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import linalg, stats

from glmwidgets.adapters.base import Coefficients
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.inference import Uncertainty

INTERNAL_COLUMNS = ["label", "features", "per_unit", "in_curve"]


def _contrasts(output: Output, view: Coefficients) -> Callable[[Array], Array]:
    """From the model's coefficients to the table's rows: class after class against the first."""

    def of(coef: Array) -> Array:
        reported = view.report(coef)
        if not output.is_multiclass:
            return reported[:, 0] * output.weights[0]
        return np.concatenate((reported[:, 1:] - reported[:, :1]).swapaxes(0, 1))

    return of


def coefficient_table(output: Output, view: Coefficients) -> pd.DataFrame:
    """Estimates with Wald tests and intervals, and the columns that only charts need."""
    adapter, of = output.adapter, _contrasts(output, view)
    table = view.rows.reset_index(drop=True)
    if output.is_multiclass:
        others = (adapter.classes or [])[1:]
        table = pd.concat([table.assign(**{"class": label}) for label in others], ignore_index=True)
    estimate = np.where(table["note"] == "aliased", np.nan, of(adapter.coef)) + 0.0
    estimate[:1] += output.constant * (table["features"][0] == ())
    errors, df, critical = np.full(len(table), np.nan), np.inf, np.nan
    if (uncertainty := adapter.uncertainty) is not None:
        errors, df, critical = uncertainty.errors(of), uncertainty.df, uncertainty.critical
        fitted = ~table["note"].isin(["reference", "aliased"])
        table.loc[fitted & np.isnan(errors), "note"] = uncertainty.why
        errors[~fitted] = np.nan
    with np.errstate(all="ignore"):
        numbers = {
            "estimate": estimate,
            "std_error": errors,
            "statistic": estimate / errors,
            "p_value": 2 * stats.t.sf(np.abs(estimate / errors), df),
            "conf_low": estimate - critical * errors,
            "conf_high": estimate + critical * errors,
        }
        if output.ratio_name:
            ends = {"ratio": "estimate", "ratio_low": "conf_low", "ratio_high": "conf_high"}
            numbers |= {ratio: np.exp(numbers[column]) for ratio, column in ends.items()}
    first = [column for column in ("class", "term", "name") if column in table]
    return table.assign(**numbers)[[*first, *numbers, "note", *INTERNAL_COLUMNS]]


def _term_rows(table: pd.DataFrame) -> dict[Name, Array]:
    """The rows of each term that have an estimate with a standard error."""
    groups: dict[Name, list[int]] = {}
    for at, (term, features, note) in enumerate(table[["term", "features", "note"]].to_numpy()):
        if features:
            groups.setdefault(term, []).extend([] if note in ("reference", "aliased") else [at])
    return {term: np.array(rows, int) for term, rows in groups.items()}


def _require(output: Output, what: str) -> Uncertainty:
    if (uncertainty := output.adapter.uncertainty) is None:
        raise UnavailableError(
            f"There is no {what} without standard errors, and this model has none. Its notes say why."
        )
    if not uncertainty.root.any() and uncertainty.drift is None:
        raise UnavailableError(f"There is no {what}, because the model fits every row exactly.")
    return uncertainty


def wald_importance(output: Output, view: Coefficients) -> pd.Series:
    """The square root of each term's Wald chi-square: |t| for a single coefficient."""
    uncertainty, table = _require(output, "importance by t"), coefficient_table(output, view)
    root, estimate = _contrasts(output, view)(uncertainty.root), table["estimate"].to_numpy()
    sizes = {}
    for term, rows in _term_rows(table).items():
        scale = table["std_error"].to_numpy()[rows]
        if np.isnan(scale).any() or len(rows) == 0:
            sizes[term] = np.nan if len(rows) else 0.0
        else:
            shortest = linalg.lstsq(root[rows] / scale[:, None], estimate[rows] / scale)[0]
            sizes[term] = linalg.norm(shortest)
    return pd.Series(sizes, dtype=float)


def vif_table(output: Output, view: Coefficients) -> pd.DataFrame:
    """Generalised variance inflation factors (Fox and Monette, 1992), as car::vif gives them."""
    uncertainty, table = _require(output, "VIF"), coefficient_table(output, view)
    if output.is_multiclass or (table["note"] == "separated").any():
        raise UnavailableError("VIF is not defined for a multinomial or a separated fit.")
    groups = _term_rows(table)
    used = np.concatenate([np.zeros(0, int), *groups.values()])
    root = _contrasts(output, view)(uncertainty.root)[used]
    # With the correlation matrix R = U'U, a term's GVIF is det(R[t, t]) * det(inv(R)[t, t]).
    sizes = linalg.norm(root, axis=1)
    upper = linalg.qr((root / np.where(sizes, sizes, 1)[:, None]).T, mode="r")[0][: len(used)]
    deficient = len(upper) < len(used) or (np.abs(np.diag(upper)) < 1e-13).any()
    if deficient or np.isnan(table["std_error"].to_numpy()[used]).any():
        raise UnavailableError(
            "VIF is infinite here, since some coefficients are determined by others, as after PCA "
            "or with redundant columns."
        )
    inverse = linalg.solve_triangular(upper, np.eye(len(used))).T
    ends, rows = np.cumsum([len(group) for group in groups.values()]), []
    for (term, group), end in zip(groups.items(), ends, strict=True):
        sides = (side[:, end - len(group) : end] for side in (upper, inverse))
        logs = sum(2 * np.log(np.linalg.svdvals(side)).sum() for side in sides)
        rows.append((term, np.exp(logs) if len(group) else np.nan, len(group)))
    result = pd.DataFrame(rows, columns=["term", "vif", "df"])
    return result.assign(adjusted=result["vif"] ** (0.5 / result["df"]))
