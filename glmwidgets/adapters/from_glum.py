"""glum's regressors."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmwidgets.adapters.columns.algebra import Column, remembered
from glmwidgets.adapters.columns.formulas import formula_columns
from glmwidgets.adapters.columns.pipelines import Lineage
from glmwidgets.adapters.foreign_model import ForeignModel
from glmwidgets.adapters.reported import Reported
from glmwidgets.adapters.scikit import Unwrapped
from glmwidgets.data.notes import Note
from glmwidgets.data.table import Array, Table
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.families import Family, as_family
from glmwidgets.fitting.families.negative_binomial import NegativeBinomial
from glmwidgets.fitting.inference.validity import Circumstances, why_invalid

_POWERS = {0: "gaussian", 1: "poisson", 2: "gamma", 3: "inverse_gaussian"}
_CONSTRAINTS = ("lower_bounds", "upper_bounds", "A_ineq", "monotonic_constraints")


def linear(model: Unwrapped, lineage: Lineage, offset: Offset, labels: bool) -> ForeignModel:
    """Read a glum model. It does not store its offset, so that is the one the user names."""
    final, columns = model.final, lineage.columns
    if getattr(final, "formula", None) is not None:
        if model.steps:
            raise UnsupportedModelError("A glum formula inside a pipeline is not supported.")
        columns = formula_columns(final.X_model_spec_, lineage.atoms)
    elif levels := getattr(final, "categorical_levels_", None):
        head = lineage.run(lineage.table.take([0]))
        columns = [
            each
            for name, column in zip(head.columns, columns, strict=True)
            for each in (_flags(final, name, column, lineage) if name in levels else [column])
        ]

    def predict(table: Table) -> Array:
        return final.predict(lineage.run(table), offset=offset(table))

    family = _family(final)
    alpha = getattr(final, "alpha_", getattr(final, "alpha", None))
    circumstances = Circumstances(
        penalised=bool(np.any(alpha or 0) or getattr(final, "alpha_search", False)),
        saw_target=lineage.saw_target,
        searched=model.searched,
        constrained=any(getattr(final, name, None) is not None for name in _CONSTRAINTS),
    )
    result = ForeignModel(
        lineage.atoms, columns, np.r_[final.intercept_, final.coef_].astype(float)[:, None], family, predict,
        [0, 1] if family.most_classes and labels else None, final.fit_intercept, offset, circumstances,
        notes=list(lineage.notes),
    )  # fmt: skip
    if (stored := getattr(final, "covariance_matrix_", None)) is None:
        return result
    if final.robust:
        padding = 0 if final.fit_intercept else 1
        covariance = np.pad(np.asarray(stored, float), (padding, 0))
        result.reported = Reported(
            covariance, np.inf, "glum's stored robust covariance and z tests"
        )
    elif why_invalid(circumstances) is None:
        result.notes.append(
            Note(
                "unused_covariance",
                "glum's stored covariance is not used: with robust=False it estimates a dispersion for "
                "every family, and corrects for the number of coefficients twice.",
            )
        )
    return result


def _flags(final: Any, name: str, column: Column, lineage: Lineage) -> list[Column]:
    """The one-hot columns that glum makes of a categorical one."""
    levels = list(final.categorical_levels_[name])
    if final.has_missing_category_[name]:
        levels.append(None)
    run = remembered(partial(_one_hot, name, levels, lineage))
    kept = range(int(final.drop_first), len(levels))
    return [
        lineage.atoms.output(run, at, f"{name}[{levels[at]}]", column.sources, True) for at in kept
    ]


def _one_hot(name: str, levels: list[Any], lineage: Lineage, table: Table) -> Array:
    values = lineage.run(table)[name].astype(object)
    codes = pd.Index(levels, dtype=object).get_indexer(values.where(values.notna(), None))
    if (unseen := (codes < 0) & values.notna().to_numpy()).any():
        raise ValueError(f"the level {values[unseen].iloc[0]!r} was not seen in training")
    return codes[:, None] == np.arange(len(levels))


def _family(final: Any) -> Family:
    distribution, link = final.family_instance, final.link_instance
    name, link_name = type(distribution).__name__, type(link).__name__.removesuffix("Link").lower()
    if link_name == "tweedie":
        link_name = {2: "inverse", 3: "inverse_squared", 0.5: "sqrt"}.get(
            link.power, f"power {1 - link.power}"
        )
    if name == "BinomialDistribution":
        return as_family("binomial", link_name)
    if name == "NegativeBinomialDistribution":
        return NegativeBinomial(
            as_family("negative_binomial", link_name).link_name, 1 / distribution.theta
        )
    named = {"Normal": 0, "Poisson": 1, "Gamma": 2, "InverseGaussian": 3}
    power = named.get(name.removesuffix("Distribution"), getattr(distribution, "power", None))
    if power is None:
        raise UnsupportedModelError(f"glum's {name} is not supported.")
    return (
        as_family(_POWERS[power], link_name)
        if power in _POWERS
        else as_family("tweedie", link_name, power)
    )
