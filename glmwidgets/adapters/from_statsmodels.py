"""statsmodels results, which bring their own rows and covariance."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import RATE_LINKS
from glmwidgets.adapters.columns.algebra import ONE, Atoms
from glmwidgets.adapters.columns.formulas import formula_columns
from glmwidgets.adapters.counting import Counting
from glmwidgets.adapters.foreign import ForeignAdapter
from glmwidgets.adapters.foreign_model import ForeignModel, OwnMethod
from glmwidgets.adapters.reported import Reported
from glmwidgets.data.inputs import as_table
from glmwidgets.data.notes import Note
from glmwidgets.data.split import WEIGHTS_LEFT_OUT, MemorySplit, Split, classes_of, lined_up
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, SettingError, UnsupportedModelError, counted, log_handled
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family, as_family
from glmwidgets.fitting.families.negative_binomial import NegativeBinomial
from glmwidgets.fitting.formulas.formula import Formula
from glmwidgets.fitting.inference.validity import Circumstances

_FAMILIES = {
    "OLS": ("gaussian", None),
    "WLS": ("gaussian", None),
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", None),
    "NegativeBinomial": ("negative_binomial", None),
    "NegativeBinomialP": ("negative_binomial", None),
    "MNLogit": ("multinomial", None),
}
_HEEDS_ZERO_WEIGHTS = ("HC0", "HC2", "HC3")  # these sum over the rows, and never count them
_EXACT_FIT = 1e-20  # residual squares this small beside the target's are only rounding
_FULL_LEVERAGE = 1 - 1e-9
_LARGEST_LOG = 700  # whose exponential is still finite


def adapt(result: Any, given: Split | None, offset: Offset) -> tuple[ForeignAdapter, Split]:
    """The adapter, and the rows to explain: those given, or else the result's own."""
    model, family = result.model, _family(result)
    if model.exog is None:
        raise DataError(
            "This result has lost its rows to remove_data(), and with them what shows how its "
            "columns were made. Fit it again, or save it with remove_data=False."
        )
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    frame = _frame(model, spec is not None)
    design_names = list(frame.columns)
    offset = _offset(model, frame, offset, spec is not None, family)
    y, classes = _target(model, frame, family)
    rows = _rows(model, frame, y)

    atoms = Atoms(rows.table)
    if spec is not None:
        columns = formula_columns(spec, atoms)
    else:
        ones = [name for name in design_names if (frame[name] == 1).all()][:1]
        columns = [ONE if name in ones else atoms.raw(name) for name in design_names]
    constant = [at for at, column in enumerate(columns) if not column.sources][:1]
    others = [at for at in range(len(columns)) if at not in constant]

    def arranged(values: Array) -> Array:
        """Parameters (class after class, then any others) as intercept-first rows by predictors."""
        count = len(classes or []) - 1 if family.needs_classes else 1
        cells = values[: count * len(columns)].reshape(count, len(columns), *values.shape[1:])
        padding = [(int(not constant), 0), (int(count > 1), 0)] + [(0, 0)] * (values.ndim - 1)
        return np.pad(cells.swapaxes(0, 1)[constant + others], padding)

    def predict(sample: Any) -> Array:
        return np.asarray(result.predict())[sample.rows]

    coef = arranged(np.asarray(result.params).ravel("F"))
    own = ForeignModel(
        atoms,
        [columns[at] for at in others],
        coef,
        family,
        predict,
        classes,
        bool(constant),
        offset,
        counting=_counting(result, family, rows),
        rows=rows,
        clusters=_clusters(result),
        own_method=_own_method(result),
    )
    if _is_penalised(result):
        own.circumstances = Circumstances(penalised=True)
    else:
        own.reported = _reported(result, arranged, rows)
        own.circumstances = Circumstances(
            constrained=own.counting.constraints > 0,
            converged=own.own_method is None or _has_converged(result),
            # fit_regularized(refit=True) fits again on the columns that the penalty chose.
            saw_target="the selection of columns" if hasattr(result, "regularized") else None,
        )
    if classes and len(classes) == 2 and classes != classes_of(y):
        own.notes.append(
            Note(
                "first_level_modelled",
                f"statsmodels models the first level of {y.name!r}, {classes[-1]!r}, so every sign is "
                f"the opposite of a model of {classes[0]!r}.",
            )
        )
    if spec is not None and y.name not in frame and not hasattr(model.endog_names, "append"):
        own.target = partial(_left_side, y)
    by_position = rows.names
    if given is not None and spec is None and len(given.names) < len(by_position):
        by_position = [name for at, name in enumerate(by_position) if at not in constant]
    named = isinstance(model.data.orig_exog, pd.DataFrame)
    return ForeignAdapter(own, rows, by_position, named), _to_explain(given, rows)


def _to_explain(given: Split | None, own: MemorySplit) -> Split:
    """The result's own rows, passed again without weights, keep the weights that they had."""
    if given is None:
        return own
    if own.weights is None or given.has_weights:
        return given
    if isinstance(given, MemorySplit) and _are_the_same_rows(given, own):
        return replace(given, weights=own.weights)
    return replace(given, notes=[*given.notes, WEIGHTS_LEFT_OUT])


def _are_the_same_rows(given: MemorySplit, own: MemorySplit) -> bool:
    shared = [name for name in given.names if name in own.table.names]
    if len(given) != len(own):
        return False
    if not given.table.named or not shared:  # only the target can tell
        return given.y is not None and np.array_equal(given.y, np.asarray(own.y))
    return all(_same_cells(given.table, own.table, name) for name in shared)


def _same_cells(first: Table, second: Table, name: Name) -> bool:
    if first.is_numeric(name) and second.is_numeric(name):
        return np.array_equal(first.numbers(name), second.numbers(name), equal_nan=True)
    return first.series(name).array.equals(second.series(name).array)


def _rows(model: Any, frame: pd.DataFrame, y: pd.Series) -> MemorySplit:
    weights = np.ones(len(frame))
    precision = "weights" if type(model).__name__ in ("WLS", "GEE") else "var_weights"
    for name in (precision, "freq_weights", "n_trials"):
        if getattr(model, name, None) is not None:
            weights = weights * np.asarray(getattr(model, name))
    rows = lined_up(frame, y, None if (weights == 1).all() else weights)
    dropped = _dropped(model)
    if not dropped:
        return rows
    note = Note(
        "dropped_rows", f"statsmodels dropped {counted(len(dropped), 'row')} with a missing value."
    )
    return replace(
        rows, origin=np.delete(np.arange(len(frame) + len(dropped)), dropped), notes=[note]
    )


def _left_side(own: pd.Series, split: MemorySplit) -> pd.Series | None:
    """A target such as ``np.log(y)`` for other rows. Their ``y`` may or may not be logged yet."""
    assert split.y is not None
    if len(own) == len(split) and np.array_equal(own, split.y):
        return split.y.rename(own.name)
    try:
        return Formula(f"{own.name} ~ 1", split.table, {}, []).response(split.table)
    except (DataError, SettingError):
        raise DataError(
            f"The model predicts {own.name}, and y alone does not say whether it is that or the raw "
            "column. Pass rows that hold the columns of the formula's left side, or leave y out."
        ) from None


def _family(result: Any) -> Family:
    model, name = result.model, type(result.model).__name__
    if name == "GEE" and model.constraint is not None:
        raise UnsupportedModelError("A GEE with a constraint is not supported.")
    if name in ("GLM", "GEE"):
        try:
            return as_family(model.family)
        except SettingError as error:
            raise UnsupportedModelError(
                f"This statsmodels {name} is not supported. {error}"
            ) from None
    if name not in _FAMILIES:
        raise UnsupportedModelError(f"This statsmodels {name} is not a GLM that we can read.")
    if name == "MNLogit" and model.J == 2:
        return as_family("binomial")
    power = _variance_power(model)
    if power is None:
        return as_family(*_FAMILIES[name])
    if power == 1:  # the variance is a multiple of the mean
        return as_family("quasipoisson")
    if power != 2:
        raise UnsupportedModelError(
            f"A {name} with p={power:g} has the variance of no family of ours. Use p=1 or p=2."
        )
    if (alpha := _alpha(result)) <= 0:
        if not _has_converged(result):
            raise UnsupportedModelError(
                f"This {name} did not converge, and has alpha = {alpha:.3g}. Fit it again with "
                "method='nm', or use family='negative_binomial' in glmwidgets.glm."
            )
        raise UnsupportedModelError(
            f"This {name} has alpha = {alpha:.3g}, which no negative binomial has: the counts vary "
            "no more than Poisson counts do. Fit a Poisson model."
        )
    return NegativeBinomial("log", 1 / alpha)


def _variance_power(model: Any) -> float | None:
    """The p of a negative binomial model, whose variance is ``mean + alpha * mean**p``."""
    if type(model).__name__ == "NegativeBinomialP":
        return model.parameterization
    return {"nb1": 1, "nb2": 2, "geometric": 2}.get(getattr(model, "loglike_method", ""))


def _is_geometric(model: Any) -> bool:
    return getattr(model, "loglike_method", None) == "geometric"


def _alpha(result: Any) -> float:
    return 1.0 if _is_geometric(result.model) else float(np.asarray(result.params)[-1])


def _own_method(result: Any) -> OwnMethod | None:
    if type(result.model).__name__ == "GEE":
        return OwnMethod("GEE")
    if _variance_power(result.model) == 1:
        return OwnMethod("NB1", float(result.llf), np.size(result.params))
    return None


def _is_penalised(result: Any) -> bool:
    if type(result.model).__name__ == "GEE":  # of whose fits only the plain one reports this
        return not hasattr(result, "converged")
    return type(result).__name__.startswith(("Regularized", "L1"))


def _has_converged(result: Any) -> bool:
    if hasattr(result, "mle_retvals"):
        return bool(result.mle_retvals["converged"])
    return bool(result.converged)


def _frame(model: Any, from_formula: bool) -> pd.DataFrame:
    """The rows that were fitted: the user's frame for a formula, otherwise the design."""
    if not from_formula:
        return pd.DataFrame(
            model.exog, model.data.row_labels, model.exog_names[: model.exog.shape[1]]
        )
    frame = as_table(pd.DataFrame(model.data.frame)).data
    if len(frame) == len(model.exog):
        return frame
    return frame.take(np.delete(np.arange(len(frame)), _dropped(model)))


def _dropped(model: Any) -> list[int]:
    """The positions of the rows that statsmodels left out for a missing value."""
    data = model.data
    recorded = list(getattr(data, "missing_row_idx", []))
    given = getattr(data, "frame", None)
    if recorded or not isinstance(given, pd.DataFrame) or len(given) == len(model.exog):
        return recorded
    # A GEE keeps only the labels of the rows that remain.
    dropped = np.flatnonzero(~given.index.isin(data.row_labels)).tolist()
    if len(given) - len(dropped) != len(model.exog):
        raise DataError(
            "statsmodels dropped rows with missing values, and their repeated index labels do not "
            "show which. Fit it on data.reset_index(drop=True)."
        )
    return dropped


def _offset(model: Any, frame: pd.DataFrame, asked: Offset, search: bool, family: Family) -> Offset:
    """The columns that hold the exposure and offset. Those that the frame lacks are added to it."""
    found: dict[str, Any] = {}
    for kind in ("exposure", "offset"):
        values = getattr(model, kind, None)  # statsmodels keeps the exposure as its logarithm
        if values is None or (not np.any(values) and getattr(asked, kind) is None):
            continue
        values = np.asarray(values, float)
        # An offset may be the logarithm of an exposure, but only under a link that has rates.
        may_be_exposure = "exposure" not in found and family.link_name in RATE_LINKS
        wanted = {}
        if kind == "offset" and not (may_be_exposure and asked.exposure is not None):
            wanted["offset"] = values
        if kind == "exposure" or may_be_exposure:
            wanted["exposure"] = np.exp(np.minimum(values, _LARGEST_LOG))
        names = asked.columns or (list(frame.select_dtypes("number")) if search else [])
        matches = [
            (role, name)
            for role, column in wanted.items()
            for name in names
            if name in frame
            and np.allclose(frame[name].to_numpy(float), column, rtol=1e-12, atol=0)
        ]
        role, column = next(iter(wanted.items()))
        role, name = matches[0] if matches else (role, getattr(asked, role) or role)
        if not matches:
            if name in frame:
                raise SettingError(
                    f"Column {name!r} is not the {role} that the model was fitted with."
                )
            frame[name] = column
        found[role] = name
    return Offset(**found)


def _target(model: Any, frame: pd.DataFrame, family: Family) -> tuple[pd.Series, list[Any] | None]:
    """The target as the user has it, and its classes in the model's order."""
    endog, name = np.asarray(model.endog), model.endog_names
    name = (
        model.formula.split("~")[0].strip()
        if isinstance(getattr(model, "formula", None), str)
        else name
    )
    name = name if isinstance(name, str) else "y"
    labelled = family.needs_classes or (family.most_classes and np.isin(endog, [0, 1]).all())
    if not labelled or np.any(np.asarray(getattr(model, "n_trials", 1)) != 1):
        return pd.Series(endog, frame.index, name=name), None
    original = np.asarray(model.data.orig_endog)
    if (
        column := name.removeprefix("C(").removesuffix(")") if name.startswith("C(") else name
    ) in frame:
        y = frame[column]
    else:
        y = pd.Series(
            original.ravel() if original.size == len(frame) else endog, frame.index, name=name
        )
    codes = np.unique(endog, return_index=True)[1]
    if y.nunique() != len(codes):
        y = pd.Series(endog, frame.index, name=name)
    return y, y.iloc[codes].tolist()


def _frequencies(model: Any, rows: MemorySplit) -> Array | None:
    """The frequency weights of the rows that carry any weight."""
    frequencies = np.broadcast_to(getattr(model, "freq_weights", 1.0), len(rows))
    frequencies = frequencies[rows.row_weights > 0].astype(float)
    return None if (frequencies == 1).all() else frequencies


def _counting(result: Any, family: Family, rows: MemorySplit) -> Counting:
    model = result.model
    return Counting(
        _frequencies(model, rows),
        _dispersion(result, family),
        getattr(result, "k_constr", 0),
        other_parameters=int(_variance_power(model) == 2 and not _is_geometric(model)),
    )


def _dispersion(result: Any, family: Family) -> str | float | None:
    """How a GLM's scale was set, if not as R would.

    The model records only its latest fit's choice, so the result's own number is what tells.
    """
    if _variance_power(result.model) == 1:
        return 1 + _alpha(result)
    if type(result.model).__name__ != "GLM" or not hasattr(result, "pearson_chi2"):
        return None
    scale = float(result.scale)
    if not np.isfinite(scale) or (scale == 1 and not family.estimates_dispersion):
        return None
    total = scale * result.df_resid
    is_exact = total <= _EXACT_FIT * np.square(result.model.endog).sum()
    if is_exact or np.isclose(total, result.pearson_chi2, rtol=1e-9, atol=0):
        return None if family.estimates_dispersion else "pearson"
    return "deviance" if np.isclose(total, result.deviance, rtol=1e-9, atol=0) else scale


def _clusters(result: Any) -> Array | None:
    """Each row's group in a GEE or under clustered errors; the first, if there are two kinds."""
    groups = getattr(result.model, "groups", None)
    if groups is None:
        groups = (getattr(result, "cov_kwds", None) or {}).get("groups")
    if groups is None or isinstance(groups, tuple):
        return None if groups is None else np.asarray(groups[0])
    return np.asarray(groups).reshape(len(groups), -1)[:, 0]


def _reported(result: Any, arranged: Callable[[Array], Array], rows: MemorySplit) -> Reported:
    model, name, count = result.model, type(result.model).__name__, np.size(result.params)
    try:
        covariance = np.asarray(result.cov_params())
    except ValueError:  # statsmodels could not invert its Hessian
        log_handled("statsmodels gave no covariance")
        covariance = np.full((count, count), np.nan)
    for _ in range(2):  # its rows, then its columns
        covariance = arranged(covariance).reshape(-1, covariance.shape[1]).T

    constrained = getattr(result, "results_constrained", None)
    fit = result if constrained is None else constrained
    kind = getattr(fit, "cov_type", "nonrobust")
    weightless = int((rows.row_weights == 0).sum())
    if name == "GEE":
        correlation = type(model.cov_struct).__name__.lower()
        groups = counted(model.num_group, "group")
        assumes = f"GEE's {kind} covariance over {groups}, {correlation} working correlation"
        return Reported(covariance, np.inf, f"{assumes} and z tests")
    if kind == "nonrobust" and _variance_power(model) == 1:
        return Reported(covariance, np.inf, "NB1's observed information and z tests")
    if kind == "nonrobust":
        # Only a GLM fitted by IRLS, its default, inverts the expected information.
        is_observed = name in ("Probit", "NegativeBinomial", "NegativeBinomialP") or (
            name == "GLM" and getattr(fit, "method", "IRLS") != "IRLS"
        )
        estimated = name in ("OLS", "WLS") or (name == "GLM" and result.scale != 1)
        return Reported(
            covariance,
            assumes=None if constrained is None else "its constraints",
            is_observed=is_observed,
            miscounts_rows=estimated and _counts_weightless_rows(model, rows),
        )
    if name in ("OLS", "WLS") and kind.upper() in ("HC2", "HC3") and _fits_a_row_alone(model):
        covariance = np.full_like(covariance, np.nan)  # it is zero over zero, whatever was printed
    df = np.inf
    if fit.use_t:
        df = getattr(fit, "df_resid_inference", fit.df_resid - weightless)
    repeats = _frequencies(model, rows) is not None
    return Reported(
        covariance,
        df,
        assumes=f"{kind} covariance and {'t' if fit.use_t else 'z'} tests",
        allows_aliasing=name in ("OLS", "WLS"),
        miscounts_rows=(weightless > 0 and kind.upper() not in _HEEDS_ZERO_WEIGHTS)
        or (repeats and kind.upper() != "HC0"),
    )


def _fits_a_row_alone(model: Any) -> bool:
    """Whether some row has a leverage of 1, as the only row of a level has."""
    leverages = np.einsum("ij,ji->i", model.wexog, np.linalg.pinv(model.wexog))
    return bool(leverages.max() > _FULL_LEVERAGE)


def _counts_weightless_rows(model: Any, rows: MemorySplit) -> bool:
    """Whether rows of zero weight are among the result's degrees of freedom."""
    return bool(((rows.row_weights == 0) & (getattr(model, "freq_weights", 1) > 0)).any())
