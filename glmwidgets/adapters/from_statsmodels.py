"""statsmodels results, which bring their own rows and covariance."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.columns.algebra import ONE, Atoms
from glmwidgets.adapters.columns.formulas import formula_columns
from glmwidgets.adapters.foreign import ForeignAdapter, ForeignModel
from glmwidgets.data.inputs import as_table
from glmwidgets.data.split import Split, as_split, classes_of
from glmwidgets.data.table import Array
from glmwidgets.errors import DataError, SettingError, UnsupportedModelError, counted
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family, as_family
from glmwidgets.fitting.formula import Formula
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.validity import Circumstances

_FAMILIES = {
    "OLS": ("gaussian", None),
    "WLS": ("gaussian", None),
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", None),
    "NegativeBinomial": ("negative_binomial", None),
    "MNLogit": ("multinomial", None),
}


def adapt(result: Any, given: Split | None, offset: Offset) -> tuple[ForeignAdapter, Split]:
    """The adapter, and the rows to explain: those given, or else the result's own."""
    model, family = result.model, _family(result)
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    frame = _frame(model, spec is not None)
    design_names = list(frame.columns)
    offset = _offset(model, frame, offset, spec is not None)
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
        count = len(classes or []) - 1 if family.name == "multinomial" else 1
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
        rows=rows,
    )
    if type(result).__name__.startswith(("Regularized", "L1")):
        own.circumstances = Circumstances(penalised=True)
    else:
        own.uncertainty = _uncertainty(result, arranged)
        own.statistics, own.other_errors = _statistics(result), _other_errors(result)
    if own.other_errors:
        own.notes.append(f"Standard errors are the result's own, with {own.other_errors}.")
    if family.name == "binomial" and classes and classes != classes_of(y):
        own.notes.append(
            f"statsmodels models the first level of {y.name!r}, {classes[-1]!r}, so every sign is "
            f"the opposite of a model of {classes[0]!r}."
        )
    if spec is not None and y.name not in frame and not hasattr(model.endog_names, "append"):
        own.target = partial(_left_side, y)
    by_position = rows.table.names
    if given is not None and spec is None and len(given.table.names) < len(by_position):
        by_position = [name for at, name in enumerate(by_position) if at not in constant]
    named = isinstance(model.data.orig_exog, pd.DataFrame)
    return ForeignAdapter(own, rows, by_position, named), given or rows


def _rows(model: Any, frame: pd.DataFrame, y: pd.Series) -> Split:
    weights = np.ones(len(frame))
    precision = "weights" if type(model).__name__ == "WLS" else "var_weights"
    for name in (precision, "freq_weights", "n_trials"):
        weights = weights * getattr(model, name, 1)
    rows = as_split(frame, y, None if (weights == 1).all() else weights)
    dropped = list(getattr(model.data, "missing_row_idx", []))
    if not dropped:
        return rows
    note = f"statsmodels dropped {counted(len(dropped), 'row')} with a missing value."
    return replace(
        rows, origin=np.delete(np.arange(len(frame) + len(dropped)), dropped), notes=[note]
    )


def _left_side(own: pd.Series, split: Split) -> pd.Series | None:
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


def _other_errors(result: Any) -> str | None:
    """What the result's covariance assumes, if not what R's glm would."""
    if getattr(result, "cov_type", "nonrobust") != "nonrobust":
        return f"{result.cov_type} covariance"
    if type(result.model).__name__ != "GLM":
        return None
    estimated, scale = as_family(result.model.family).estimates_dispersion, result.model.scaletype
    if scale is not None and not (estimated and str(scale).lower() == "x2"):
        return f"scale={scale!r}"
    return "frequency weights" if estimated and np.any(result.model.freq_weights != 1) else None


def _family(result: Any) -> Family:
    model, name = result.model, type(result.model).__name__
    if name == "GLM":
        try:
            return as_family(model.family)
        except SettingError as error:
            raise UnsupportedModelError(f"This statsmodels GLM is not supported. {error}") from None
    if name not in _FAMILIES or getattr(model, "loglike_method", "nb2") == "nb1":
        raise UnsupportedModelError(f"This statsmodels {name} is not a GLM that we can read.")
    family = as_family(*_FAMILIES[name])
    if name == "MNLogit" and model.J == 2:
        return as_family("binomial")
    if name == "NegativeBinomial":
        return replace(
            family,
            theta=1.0 if model.loglike_method == "geometric" else 1 / np.asarray(result.params)[-1],
        )
    return family


def _frame(model: Any, from_formula: bool) -> pd.DataFrame:
    """The rows that were fitted: the user's frame for a formula, otherwise the design."""
    if not from_formula:
        return pd.DataFrame(
            model.exog, model.data.row_labels, model.exog_names[: model.exog.shape[1]]
        )
    frame = as_table(pd.DataFrame(model.data.frame)).data
    if len(frame) == len(model.exog):
        return frame
    return frame.take(np.delete(np.arange(len(frame)), model.data.missing_row_idx))


def _offset(model: Any, frame: pd.DataFrame, asked: Offset, search: bool) -> Offset:
    """The columns that hold the exposure and offset. Those that the frame lacks are added to it."""
    found: dict[str, Any] = {}
    for kind in ("exposure", "offset"):
        values = getattr(model, kind, None)  # statsmodels keeps the exposure as its logarithm
        if values is None or (not np.any(values) and getattr(asked, kind) is None):
            continue
        values = np.asarray(values, float)
        wanted = (
            {"exposure": np.exp(values)}
            if kind == "exposure" or (asked.exposure is not None and "exposure" not in found)
            else {}
        )
        if kind == "offset":
            wanted = wanted or {"offset": values} | (
                {} if found else {"exposure": np.exp(np.minimum(values, 700))}
            )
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
    labelled = family.name == "multinomial" or (
        family.name == "binomial" and np.isin(endog, [0, 1]).all()
    )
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


def _uncertainty(result: Any, arranged: Any) -> Uncertainty | None:
    try:
        covariance = np.asarray(result.cov_params())
    except ValueError:  # statsmodels could not invert its Hessian
        return None
    if not np.isfinite(covariance).all():
        return None
    size = np.sqrt(np.where(np.diag(covariance) > 0, np.diag(covariance), 1))
    values, vectors = np.linalg.eigh(covariance / size / size[:, None])
    df = getattr(result, "df_resid_inference", result.df_resid) if result.use_t else np.inf
    return Uncertainty(arranged(size[:, None] * vectors * np.sqrt(np.maximum(values, 0))), df)


def _statistics(result: Any) -> dict[str, Any]:
    """The figures that depend on choices made in statsmodels, where those differ from R's default."""
    model, figures = result.model, {}
    if np.any(np.asarray(getattr(model, "freq_weights", 1)) != 1):
        figures = {
            "n": model.freq_weights.sum(),
            "df_null": model.freq_weights.sum() - 1,
            "df_residual": result.df_resid,
            "bic": result.bic_llf,
        }
        figures |= {"dispersion": result.scale, "log_likelihood": result.llf, "aic": result.aic}
    elif type(model).__name__ == "NegativeBinomial":
        figures = {"aic": result.aic, "bic": result.bic}
    elif type(model).__name__ == "GLM" and model.scaletype is not None:
        figures = {"dispersion": result.scale}
    return figures
