"""Fitting a formula, and explaining the fit."""

import sys
from dataclasses import replace
from typing import Any

from glmwidgets.adapters.linear import LinearAdapter
from glmwidgets.data.inputs import as_table
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, classes_of, is_column_name
from glmwidgets.data.table import Name, Table
from glmwidgets.errors import DataError, SettingError, listing
from glmwidgets.explanation.build import explained
from glmwidgets.explanation.explanation import Explanation
from glmwidgets.explanation.robust import ErrorOptions
from glmwidgets.fitting.families import Family, as_family, is_huber
from glmwidgets.fitting.families.binomial import Binomial
from glmwidgets.fitting.fit import DEFAULT_HUBER_THRESHOLD, Fit, Method
from glmwidgets.fitting.limits import check_classes
from glmwidgets.fitting.training import Target, Training
from glmwidgets.fitting.tweedie_power import fit_with_power

_DEFAULT_LINKS_IN_R = {"Gamma": "inverse", "inverse.gaussian": "1/mu^2"}  # where ours is log


def glm(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    link: str | None = None,
    weights: Any = None,
    exposure: Any = None,
    offset: Any = None,
    power: float | str | None = None,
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
        Such as ``"y ~ a * factor(b) + log(c)"``, as in R. Rows with a missing value are dropped.
    data, test
        DataFrames that hold the target too.
    exposure, offset
        A column's name, or a value for each row.
    family, link, power, firth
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
    from glmwidgets.fitting.formulas.formula import Formula  # formulaic is slow to import
    from glmwidgets.fitting.formulas.offsets import Given, with_terms

    if _is_family(data) and not _is_family(family):  # the order of R's glm
        data, family = family, data
    distribution, caller = as_family(family, link, power), sys._getframe(1)  # noqa: SLF001
    given = Given.of(as_table(data), exposure, offset)
    table, options = given.table, ErrorOptions(cov_type, cluster, conf_level)
    extra = given.offset.columns + options.columns + ([weights] if is_column_name(weights) else [])
    table.require(extra)
    parsed = Formula(formula, table, caller.f_globals | caller.f_locals, extra)
    parsed.offsets += given.terms
    if parsed.has_trials and not isinstance(distribution, Binomial):
        raise SettingError(
            f"{parsed.target.text} is successes and failures, which need family='binomial' or "
            f"'quasibinomial', not {distribution.name!r}. To model several targets, fit each in turn."
        )

    train = parsed.training_rows(table, weights)
    options = options.lined_up(table, train.origin)
    offsets = with_terms(given.offset, parsed.offsets, distribution, train.table)
    target, design = _formula_target(train, distribution), parsed.design(train, offsets)
    method = Method(
        huber_threshold=DEFAULT_HUBER_THRESHOLD if is_huber(family) else None, firth=firth
    )
    fit = fit_with_power(design, Training.of(design, target, train), method)
    fit.warn()
    if link is None:
        fit.notes += _default_link_notes(family)
    adapter = _GivenValues(fit, table, given.added) if given.added else LinearAdapter(fit)
    held_out = None
    if test is not None:
        parsed.reserved = [name for name in extra if name not in options.columns]
        rows = adapter.conform(as_table(test)) if given.added else as_table(test)
        held_out = parsed.test_rows(rows, weights if is_column_name(weights) else None)
    return explained(adapter, train, held_out, options)


class _GivenValues(LinearAdapter):
    """A fit whose exposure or offset came as values, which are known only for the fit's own data."""

    def __init__(self, fit: Fit, data: Table, added: list[Name]) -> None:
        super().__init__(fit)
        self._data, self._added = data, added

    def conform(self, table: Table) -> Table:
        lacking = [name for name in self._added if name not in table.dtypes]
        if not lacking:
            return super().conform(table)
        others = [name for name in self._data.names if name in table.dtypes]
        if not (others and table.frame(others).equals(self._data.frame(others))):
            raise DataError(
                f"The model was given values for {listing(lacking)}, and other rows need their own. "
                f"Add them to the frame, as {'columns' if lacking[1:] else 'a column'} of that name."
            )
        values = {str(name): self._data.numbers(name) for name in lacking}
        return super().conform(Table(table.data.assign(**values), table.named))


def _default_link_notes(family: Any) -> list[Note]:
    """Someone who spells a family as R does expects R's link."""
    name = family.removesuffix("()") if isinstance(family, str) else None
    if name not in _DEFAULT_LINKS_IN_R:
        return []
    link = _DEFAULT_LINKS_IN_R[name]
    text = f"The link is log, where R's {name} has {link}. For R's fit, pass link={link!r}."
    return [Note("default_link", text)]


def _is_family(argument: Any) -> bool:
    return isinstance(argument, str) or (
        hasattr(argument, "link") and not hasattr(argument, "shape")
    )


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
