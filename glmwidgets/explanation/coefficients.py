"""Tables made from a linear model's coefficients and their covariance."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import linalg, stats

from glmwidgets.adapters.protocols import Coefficients
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import UnavailableError
from glmwidgets.explanation import wald
from glmwidgets.explanation.output import Output
from glmwidgets.fitting.inference import Uncertainty

INTERNAL_COLUMNS = ["label", "features", "per_unit", "in_curve"]
NOT_IDENTIFIED = "not identified: other columns determine this one"


def _contrasts(output: Output, view: Coefficients) -> Callable[[Array], Array]:
    """From the model's coefficients, with any further axes, to the table's rows."""
    return lambda coef: output.table_values(view.report(coef))


def _finite_coef(output: Output) -> Array:
    model = output.linear("coefficients")
    return model.coef if model.separation is None else model.separation.finite


def coefficient_table(output: Output, view: Coefficients) -> pd.DataFrame:
    """Estimates with Wald tests and intervals, and the columns that only charts need."""
    adapter, of = output.linear("coefficients"), _contrasts(output, view)
    table = output.table_rows(view.rows).reset_index(drop=True)
    separation, aliasing = adapter.separation, adapter.aliasing
    fitted = ~table["note"].isin(["reference", "aliased"]).to_numpy()
    if aliasing is not None and adapter.is_foreign:  # it kept the columns that we would drop
        table.loc[fitted & aliasing.moves(of), "note"] = NOT_IDENTIFIED
    if separation is not None:
        table.loc[fitted & separation.undetermined.moves(of), "note"] = "separated"
    estimate = of(_finite_coef(output)) + 0.0
    estimate[table["note"].isin(["aliased", "separated"])] = np.nan
    estimate[:1] += output.intercept_constant * (table["features"][0] == ())
    errors, df, critical = np.full(len(table), np.nan), np.inf, np.nan
    if (uncertainty := output.uncertainty) is not None:
        errors, df, critical = uncertainty.errors(of), uncertainty.df, uncertainty.critical
        errors[~fitted | table["note"].isin(["separated", NOT_IDENTIFIED])] = np.nan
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
            if output.is_ordered:  # a threshold is no ratio of anything
                for ratio in ends:
                    numbers[ratio][: len(output.classes) - 1] = np.nan
    # A smooth or shrunk term is tested as a whole, in `anova`.
    numbers["p_value"][table["term"].isin(adapter.chosen_terms | adapter.smooth_terms)] = np.nan
    first = [column for column in ("class", "term", "name") if column in table]
    return table.assign(**numbers)[[*first, *numbers, "note", *INTERNAL_COLUMNS]]


def _term_rows(table: pd.DataFrame, root: Array) -> dict[Name, Array]:
    """The rows of each term that a fit without any separated rows would estimate."""
    groups: dict[Name, list[int]] = {}
    separated = []
    for at, (term, features, note) in enumerate(table[["term", "features", "note"]].to_numpy()):
        if not features:
            continue
        own = groups.setdefault(term, [])
        if note not in ("reference", "aliased", "separated"):
            own.append(at)
        elif note == "separated" and root[at].any():
            separated.append((own, at))
    for own, at in separated:  # such a fit drops only as many as it must
        rows = root[[*own, at]]
        if np.linalg.matrix_rank(rows / linalg.norm(rows, axis=1, keepdims=True), 1e-9) > len(own):
            own.append(at)
    return {term: np.array(rows, int) for term, rows in groups.items()}


def _required_uncertainty(output: Output, what: str) -> Uncertainty:
    if (uncertainty := output.uncertainty) is None:
        raise UnavailableError(
            f"There is no {what} without standard errors, and this model has none. Its notes say "
            "why."
        )
    return uncertainty


def covariance_table(output: Output, view: Coefficients) -> pd.DataFrame:
    """A row and a column for each of the table's rows; NaN where that has no standard error."""
    uncertainty, table = (
        _required_uncertainty(output, "covariance"),
        coefficient_table(output, view),
    )
    root = _contrasts(output, view)(uncertainty.root)
    root = np.where(table[["std_error"]].isna(), np.nan, root)
    labels = pd.Index(table["name"], dtype=object)
    if "class" in table:
        labels = pd.MultiIndex.from_frame(table[["class", "name"]])
    return pd.DataFrame(root @ root.T, labels, labels)


def wald_tests(output: Output, view: Coefficients, sequential: bool) -> pd.DataFrame:
    """A Wald test per term, in the columns of the likelihood-ratio tests."""
    if output.linear("tests of terms").smooth_terms:
        raise UnavailableError(
            "With smooth or shrunk terms, terms are tested only by the model's own errors. Leave "
            "out cov_type and cluster, or see average_effects()."
        )
    uncertainty = _required_uncertainty(output, "test of terms")
    table, of = coefficient_table(output, view), _contrasts(output, view)
    root, estimate = of(uncertainty.root), of(_finite_coef(output))
    estimate = np.where(table["note"] == NOT_IDENTIFIED, np.nan, estimate)
    rows = _term_rows(table, root)
    if sequential:
        left_out = {term: list(rows)[at + 1 :] for at, term in enumerate(rows)}
    else:
        factors = dict(zip(table["term"], map(set, table["features"]), strict=True))
        factors |= output.linear("tests of terms").term_factors()
        left_out = {term: [t for t in rows if factors[term] < factors[t]] for term in rows}
    return wald.term_tests(estimate, root, uncertainty.df, rows, left_out)


def wald_importance(output: Output, view: Coefficients) -> pd.Series:
    """The square root of each term's Wald chi-square: |t| for a single coefficient."""
    uncertainty = _required_uncertainty(output, "importance by t")
    if not uncertainty.root.any() and output.separation is None:
        raise UnavailableError(
            "There is no importance by t, because the model fits every row exactly."
        )
    table, of = coefficient_table(output, view), _contrasts(output, view)
    root, estimate, notes = of(uncertainty.root), of(_finite_coef(output)), table["note"].to_numpy()
    sizes = {}
    for term, rows in _term_rows(table, root).items():
        if len(rows) == 0:
            sizes[term] = np.nan if "separated" in notes[table["term"] == term] else 0.0
        elif NOT_IDENTIFIED in notes[rows]:
            sizes[term] = np.nan
        else:
            sizes[term] = np.sqrt(wald.chi_square(estimate[rows], root[rows]))
    return pd.Series(sizes, dtype=float)


def _with_intercept(output: Output, root: Array, train: Split) -> Array:
    """The root for the same columns once each is centred, as an intercept would centre them.

    With a the weighted mean of the rows' ``x @ root``, scaled by the root of their total weight,
    centring turns the covariance into ``root @ inv(I - a a') @ root.T``.
    """
    adapter, family = output.linear("VIF"), output.adapter.family

    def sums(part: MemorySplit) -> tuple[Array, float]:
        eta = adapter.scores(part.table)[:, 0]
        mu = family.mean(eta)
        weights = part.row_weights * family.working(mu, eta, mu)[1]
        return weights @ adapter.scores_of(part.table, root)[:, 0], weights.sum()

    total, weight = train.reduce(sums)
    mean = total / np.sqrt(weight)
    if (left := 1 - mean @ mean) < 1e-9:
        raise UnavailableError(
            "VIF is infinite here, since some columns add up to a constant. Fit the model with an "
            "intercept, which gives the same predictions."
        )
    return root + np.multiply.outer(root @ mean, mean) / (left + np.sqrt(left))


def vif_table(output: Output, view: Coefficients, train: Split) -> pd.DataFrame:
    """Generalised variance inflation factors (Fox and Monette, 1992), as car::vif gives them."""
    root = output.linear("VIF").information_root
    if root is None or output.is_multiclass:
        raise UnavailableError("VIF needs an unpenalised GLM, not multinomial or ordinal.")
    if not root.any():
        raise UnavailableError("Every row is separated, so there is no VIF.")
    table = coefficient_table(output, view)
    if table["features"][0] != ():
        root = _with_intercept(output, root, train)
    root = _contrasts(output, view)(root)
    groups = _term_rows(table, root)
    used = np.concatenate([np.zeros(0, int), *groups.values()])
    root = root[used]
    # With the correlation matrix R = U'U, a term's GVIF is det(R[t, t]) * det(inv(R)[t, t]).
    sizes = linalg.norm(root, axis=1)
    upper = linalg.qr((root / np.where(sizes, sizes, 1)[:, None]).T, mode="r")[0][: len(used)]
    deficient = len(upper) < len(used) or (np.abs(np.diag(upper)) < 1e-13).any()
    if deficient or NOT_IDENTIFIED in table["note"].to_numpy()[used]:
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
