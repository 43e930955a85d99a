"""Fitting a formula, and explaining the fit."""

import sys
from dataclasses import replace
from typing import Any

from glmwidgets.adapters.linear import LinearAdapter
from glmwidgets.data.inputs import as_table
from glmwidgets.data.split import MemorySplit, classes_of, is_column_name
from glmwidgets.data.table import Name, Table
from glmwidgets.errors import DataError
from glmwidgets.explanation.build import explained
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.robust import ErrorOptions
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import HUBER, Family, as_family
from glmwidgets.fitting.fit import DEFAULT_HUBER_THRESHOLD, Method, fit_glm
from glmwidgets.fitting.limits import check_classes
from glmwidgets.fitting.training import Target, Training


def glm(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    link: str | None = None,
    weights: Any = None,
    exposure: Name | None = None,
    offset: Name | None = None,
    power: float | None = None,
    test: Any = None,
    *,
    firth: bool = False,
    cov_type: str | None = None,
    cluster: Any = None,
    conf_level: float = 0.95,
) -> Explanation:
    """Fit a GLM from a formula, as R's ``glm`` does, and explain it.

    Parameters
    ----------
    formula
        Such as ``"y ~ a * C(b) + np.log(c)"``. Rows with a missing value are dropped.
    data, test
        DataFrames that hold the target too.
    family, link, power, exposure, offset, firth
        As for `GLMRegressor`. The family may also be ``"multinomial"`` or ``"ordinal"``.
    weights
        A column's name or an array: trials for binomial, frequencies for multinomial, and
        otherwise precisions.
    cov_type, cluster, conf_level
        As for `explain`.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> ex = gw.glm("progression ~ bmi", gw.load("Diabetes"))
    >>> ex.coefficients()["estimate"].round(1).tolist()
    [-117.8, 10.2]
    """
    from glmwidgets.fitting.formulas.formula import Formula

    distribution, offsets = as_family(family, link, power), Offset(exposure, offset)
    table, caller = as_table(data), sys._getframe(1)  # noqa: SLF001
    options = ErrorOptions(cov_type, cluster, conf_level)
    extra = offsets.columns + options.columns + ([weights] if is_column_name(weights) else [])
    table.require(extra)
    parsed = Formula(formula, table, caller.f_globals | caller.f_locals, extra)

    train = parsed.training_rows(table, weights)
    options = options.lined_up(table, train.origin)
    target, design = _formula_target(train, distribution), parsed.design(train, offsets)
    method = Method(
        huber_threshold=DEFAULT_HUBER_THRESHOLD if family == HUBER else None, firth=firth
    )
    fit = fit_glm(design, Training.of(design, target, train), method)
    fit.warn()
    held_out = None
    if test is not None:
        parsed.reserved = [name for name in extra if name not in options.columns]
        held_out = parsed.test_rows(as_table(test), weights if is_column_name(weights) else None)
    return explained(LinearAdapter(fit), train, held_out, options)


def _formula_target(train: MemorySplit, family: Family) -> Target:
    """Classes if the family needs them, or can take them and is given text or only 0 and 1."""
    assert train.y is not None
    is_numeric = Table(train.y.to_frame()).is_numeric(train.y.name)
    if not (family.most_classes or is_numeric or train.y.dtype == bool):
        raise DataError(
            f"The target {train.y.name!r} is not numeric. Convert it with pd.to_numeric or, if it "
            "holds classes, use family='binomial' or 'multinomial'."
        )
    if not family.most_classes:
        return Target.learn(train, family, classify=False)
    if is_numeric and not family.needs_classes:
        starts_with_flags = set(classes_of(train.y.iloc[:1000])) <= {0, 1}
        if not (starts_with_flags and classes_of(train.y) == [0, 1]):
            return Target.learn(train, family, classify=False)
    check_classes(train.y)
    target = Target.learn(train, family, classify=True)
    if len(target.classes or []) == 2 and family == as_family("multinomial"):
        return replace(target, family=as_family("binomial"))
    return target
