"""The standard errors that the user asked for: the model's own, robust or clustered."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.protocols import LinearModel
from glmwidgets.data.notes import Note
from glmwidgets.data.split import MemorySplit, Split, as_column, is_column_name
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import DataError, SettingError, choose, counted
from glmwidgets.fitting.inference import Uncertainty
from glmwidgets.fitting.inference.sandwich import KINDS, Meat, meat_of, sandwich_root
from glmwidgets.fitting.inference.validity import Reason

_FEW_CLUSTERS = 30  # with fewer, clustered errors are known to come out too small
_FULL_LEVERAGE = 1 - 1e-9
_ROUNDING = 1e-8  # of a deviance, as a share of the null deviance
_UNBALANCED = 0.02  # a score test's chi-square that no fit of these very rows would have
# What the notes of these codes say holds only for the model's own standard errors.
REPLACED_NOTES = ("overdispersion", "fractional_counts", "own_covariance")
_SAVED_SMOOTH = Reason(
    "saved_smooth",
    "A saved model with smooth or shrunk terms lacks what robust errors need (fit it again)",
)
_WITH_FIRTH = (
    "Where the data is separated, Firth's fit leaves small residuals, so robust errors are too small. "
    "Compare them with its own, without cov_type and cluster."
)


@dataclass(frozen=True, eq=False)
class ErrorOptions:
    """The keywords ``cov_type``, ``cluster`` and ``conf_level``, checked."""

    cov_type: str | None = None
    cluster: Any = None  # a column's name, or a value for each row
    conf_level: float = 0.95

    def __post_init__(self) -> None:
        choose("cov_type", self.cov_type, [None, *KINDS])
        if self.cluster is not None and self.cov_type not in (None, "HC0"):
            raise SettingError(
                f"Clustered errors are HC0 times G / (G - 1), so cov_type={self.cov_type!r} cannot "
                "go with cluster. Leave out one of them."
            )
        if isinstance(self.cluster, list | tuple) and len(self.cluster) == 2:
            raise SettingError(
                "cluster is one column's name, or a value for each row. Clustering in two ways at "
                "once is not offered: choose the coarser column."
            )
        if not isinstance(self.conf_level, Real) or not 0 < float(self.conf_level) < 1:
            raise SettingError(
                f"conf_level must be between 0 and 1, as in 0.95; got {self.conf_level!r}."
            )

    @property
    def is_robust(self) -> bool:
        """Whether the errors come from the rows' scores, and not from the model's variance."""
        return self.cov_type is not None or self.cluster is not None

    @property
    def columns(self) -> list[Name]:
        """The column of clusters, if one is named. It is not a feature."""
        return [self.cluster] if is_column_name(self.cluster) else []

    def lined_up(self, table: Table, kept: Array | None) -> "ErrorOptions":
        """With the cluster of each of the ``kept`` rows of a table in memory."""
        if self.cluster is None:
            return self
        table.require(self.columns, "cluster column")
        given = table.series(self.cluster) if self.columns else self.cluster
        values = as_column(given, table, "cluster").rename(*self.columns or [None])
        return replace(self, cluster=values if kept is None else values.take(kept))

    def clusters_of(self, rows: MemorySplit) -> pd.Series | None:
        """The cluster of each of some rows in memory: a partition, or all the training rows."""
        if self.cluster is None:
            return None
        rows.table.require(self.columns, "cluster column")
        values = rows.table.series(self.cluster) if self.columns else self.cluster
        if (missing := values.isna().to_numpy() & (rows.row_weights > 0)).any():
            raise DataError(
                f"The cluster is missing in {rows.table.describe(missing)}. Give those rows a "
                "cluster, or drop them before fitting."
            )
        return values


class _Found(NamedTuple):
    uncertainty: Uncertainty | None
    notes: list[Note]


@dataclass(eq=False)
class RobustErrors:
    """A linear model's robust or clustered covariance, computed when it is first used."""

    holds_rows = True
    model: LinearModel
    rows: Split
    options: ErrorOptions

    @classmethod
    def of(cls, model: Adapter, rows: Split, options: ErrorOptions) -> "RobustErrors | None":
        """None for the model's own errors, and for trees, which have none. Refuses what cannot be given."""
        if not options.is_robust or not isinstance(model, LinearModel):
            return None
        if model.own_method is not None:
            raise SettingError(
                f"Only statsmodels can give this {model.own_method} fit's standard errors. Leave "
                "out cov_type and cluster here, and give cov_type to its fit()."
            )
        if not rows.has_target:
            raise SettingError("Robust and clustered errors need the target. Pass y.")
        if model.family.needs_classes and options.cov_type not in (None, "HC0"):
            raise SettingError(
                f"{model.family.title} fits take only cov_type='HC0' or cluster, not "
                f"{options.cov_type!r}, whose correction is defined for one linear predictor."
            )
        if options.cluster is not None and rows.reduce(_some_clusters(options), _united).size < 2:
            raise DataError("Every row is in one cluster. Clustered errors need many.")
        return cls(model, rows, options)

    @property
    def uncertainty(self) -> Uncertainty | None:
        """The covariance, or None if it is withheld."""
        return self._found.uncertainty

    @property
    def notes(self) -> list[Note]:
        """What kind of errors these are, or why there are none."""
        return self._found.notes

    @cached_property
    def _found(self) -> _Found:
        model, options, kind = self.model, self.options, self.options.cov_type or "HC0"
        own, bread = model.uncertainty, model.bread
        if own is not None and bread is None and model.smooth_terms:
            return _Found(None, [_SAVED_SMOOTH.note])
        if own is None or bread is None:  # the model's notes say why
            return _Found(None, [])
        root = bread.root
        meat = self.rows.reduce(
            lambda part: meat_of(model, root, part, kind, options.clusters_of(part)), Meat.merged
        )
        figures = model.statistics()
        if "edf" in figures:
            figures = figures | {"rank": figures["edf"]}
        if reason := self._why_invalid(meat, figures):
            return _Found(None, [reason.note])
        uncertainty = replace(own, root=sandwich_root(bread, meat, kind, figures["rank"]))
        notes = self._described(meat)
        if model.is_bias_reduced:
            notes.append(Note("robust_firth", _WITH_FIRTH))
        return _Found(uncertainty, notes)

    def _why_invalid(self, meat: Meat, figures: dict[str, Any]) -> Reason | None:
        if self.model.counts_rows_its_own_way:
            return Reason(
                "own_counting",
                "The result has frequency weights or constraints, which only its own library's "
                "robust errors allow for (leave out cov_type and cluster here, and give them there)",
            )
        if not self._are_the_fitted_rows(meat, figures):
            return Reason(
                "other_rows",
                "Robust errors need the rows, target and weights that the model was fitted on, and "
                "these are others",
            )
        if meat.rows <= figures["rank"]:
            return Reason("saturated", "There are as many coefficients as rows")
        if meat.clusters_cancel:
            return Reason(
                "clusters_cancel",
                "The terms fit every cluster's mean exactly, which leaves nothing to vary between them",
            )
        if meat.most_leverage > _FULL_LEVERAGE:
            return Reason(
                "full_leverage",
                f"{self.options.cov_type} divides by zero for a row of leverage 1, such as the only "
                "one of its level (merge rare levels, or use HC0 or HC1)",
            )
        return None

    def _are_the_fitted_rows(self, meat: Meat, figures: dict[str, Any]) -> bool:
        """They have the fit's count and deviance and, at a maximum, scores that add up to zero."""
        slack = _UNBALANCED * np.nan_to_num(figures["dispersion"], nan=1)
        slack += _ROUNDING * figures["null_deviance"]
        gap = abs(meat.deviance - figures["deviance"])
        if self.model.is_foreign:  # whose solver may have stopped short of the deviance reported
            gap -= slack + float(self.model.separation is not None)
        is_pulled = self.model.is_bias_reduced or self.model.smooth_terms  # away from the maximum
        is_balanced = is_pulled or meat.total @ meat.total <= slack
        has_deviance = gap <= _ROUNDING * max(figures["null_deviance"], figures["deviance"])
        return bool(meat.rows == figures["n"] and has_deviance and is_balanced)

    def _described(self, meat: Meat) -> list[Note]:
        if meat.by_cluster is None:
            return [Note("robust", f"Standard errors are robust ({self.options.cov_type}).")]
        name = getattr(self.options.cluster, "name", self.options.cluster)
        by = "" if name is None else f" by {name!r}"
        text = f"Standard errors are clustered{by}, in {counted(len(meat.by_cluster), 'cluster')}."
        if len(meat.by_cluster) < _FEW_CLUSTERS:
            text += " With so few, they tend to be too small."
        return [Note("clustered", text)]


def _some_clusters(options: ErrorOptions) -> Any:
    """A function that checks the clusters of some rows, and gives at most two of them."""

    def of(rows: MemorySplit) -> Array:
        clusters = options.clusters_of(rows)
        assert clusters is not None
        return np.asarray(clusters[rows.row_weights > 0].unique()[:2], object)

    return of


def _united(parts: Any) -> Array:
    return pd.unique(np.concatenate(parts))
