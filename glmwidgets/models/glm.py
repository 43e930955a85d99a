"""Generalised linear models as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from glmwidgets.data.inputs import by_partition
from glmwidgets.data.split import Split, as_names
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import SettingError, choose
from glmwidgets.fitting.bands import Binned, monotone_bands, written_edges
from glmwidgets.fitting.choosing.monotone import fit_in_order
from glmwidgets.fitting.choosing.rounds import with_choices
from glmwidgets.fitting.design import Design, Offset
from glmwidgets.fitting.families import Family, as_family, is_huber
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.fit import Fit, Method
from glmwidgets.fitting.groups import Groups
from glmwidgets.fitting.merging import merges_values
from glmwidgets.fitting.recipe import Recipe
from glmwidgets.fitting.solver.newton import Solution
from glmwidgets.fitting.solver.problem import Problem
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.fitting.training import Target, Training
from glmwidgets.fitting.transforms import as_transformer
from glmwidgets.fitting.tweedie_power import fit_with_power
from glmwidgets.models.base import (
    Classifier,
    Regressor,
    TableEstimator,
    class_array,
    require_labels,
)


class PenaltyUnits(NamedTuple):
    """Between PiML's two keywords and a penalty on ``deviance / (2n)``.

    PiML hands the keywords to scikit-learn estimators, some of which penalise the mean loss and
    some the summed loss. Dividing the target by ``target_scale`` multiplies an L1 penalty by it.
    """

    l2_is_summed: bool  # whether a penalty without L1 is on the summed loss
    l1_is_summed: bool  # and one with it
    n: float
    target_scale: float = 1

    def _factors(self, has_l1: bool) -> tuple[float, float]:
        summed = self.l1_is_summed if has_l1 else self.l2_is_summed
        each = 1 / self.n if summed else 1
        return each * self.target_scale, each

    def strength(self, l1: float, l2: float) -> Strength:
        """The penalty that the keywords mean."""
        l1, l2 = np.multiply((l1, l2), self._factors(l1 > 0)).tolist()
        return Strength(l1 + l2, l1 / (l1 + l2) if l1 else 0.0)

    def keywords(self, strength: Strength) -> list[float]:
        """The ``l1_regularization`` and ``l2_regularization`` that mean a penalty."""
        parts = strength.total * np.array([strength.l1_share, 1 - strength.l1_share])
        return (parts / self._factors(parts[0] > 0)).tolist()


class Prepared(NamedTuple):
    """Everything about a fit that does not depend on the penalty."""

    design: Design
    training: Training
    units: PenaltyUnits
    features: list[Name]


class GLM(TableEstimator):
    """What the regressor and the classifier share."""

    l1_regularization: float
    l2_regularization: float
    exposure: Name | None
    offset: Name | None
    scale: str | None
    categorical: Sequence[Name] | None
    reference: Mapping[Name, Any] | None
    transforms: Mapping[Name, Any] | None
    interactions: Sequence[Sequence[Name]] | None
    fit_intercept: bool
    firth = False  # for an estimator that was pickled without the keyword
    fit_: Fit

    def _family(self, split: Split) -> Family:
        raise NotImplementedError

    def _units(self, problem: Problem) -> PenaltyUnits:
        raise NotImplementedError

    def _method(self, strength: Strength) -> Method:
        return Method(strength, firth=self.firth)

    def _recipe(self, offset: Offset) -> Recipe:
        return Recipe(
            self.scale,
            as_names(self.categorical),
            self.reference or {},
            self.transforms or {},
            self._listed_interactions(),
            bool(self.fit_intercept),
            offset,
            bool(self.l1_regularization or self.l2_regularization),
        )

    def fit_rows(self, split: Split, reserved: Sequence[Name] = ()) -> Self:
        return self.finish(self.prepare(split, reserved))

    def prepare(self, split: Split, reserved: Sequence[Name] = ()) -> Prepared:
        """The first half of `fit`, which many penalties can share."""
        for keyword in ("l1_regularization", "l2_regularization"):
            value = getattr(self, keyword)
            if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
                raise SettingError(f"{keyword} must be a number, 0 or more; got {value!r}.")
        choose("fit_intercept", self.fit_intercept, [True, False])
        offset = Offset(self.exposure, self.offset)
        split, features = self._training_rows(split, [*reserved, *offset.columns])
        target = Target.learn(split, self._family(split), isinstance(self, Classifier))
        recipe = with_choices(self._recipe(offset), split, features, target)
        design, cross_fitted = recipe.learn(split, features, target)
        training = Training.of(cross_fitted, target, split)
        return Prepared(design, training, self._units(training.problem), features)

    def finish(self, prepared: Prepared, near: Solution | None = None) -> Self:
        """The second half of `fit`, starting from the solution for a nearby penalty if given."""
        design, training, units, features = prepared
        strength = units.strength(self.l1_regularization, self.l2_regularization)
        if monotone_bands(design):  # a nearby fit may have merged other bands
            near = None
        fit = partial(fit_with_power, method=self._method(strength), near=near)
        self.fit_ = fit_in_order(design, training, fit)
        self.fit_.scale = self.scale
        self._remember_columns(training.split, features, self.fit_.design)
        if self.fit_.classes is not None:
            self.classes_ = class_array(self.fit_.classes)
        return self

    def fitted_design(self) -> Design:
        return self.fit_.design

    @property
    def bands_(self) -> dict[Name, list[Any]]:
        """The edges of each column that is in bands or bins, as ``transforms`` takes them."""
        return {
            basis.label: written_edges(basis.edges, basis.label in self.zones_)
            for basis in self.fit_.design.bases
            if isinstance(basis, Binned)
        }

    @property
    def groups_(self) -> dict[Name, dict[Any, Any]]:
        """Each level's group, for each column that is in groups, as ``transforms`` takes them."""
        bases = self.fit_.design.bases
        return {basis.label: basis.by_level for basis in bases if isinstance(basis, Groups)}

    def _offset_columns(self) -> list[Name]:
        return self.fit_.design.offset.columns

    def _scores(self, X: Any) -> Array:
        table = self.table_for(X)
        return self.fit_.design.scores(table, self.fit_.coef)

    def _in_own_units(self) -> Array:
        design = self.fit_.design
        return design.rescale(self.fit_.coef, dict.fromkeys(design.bases, (0.0, 1.0)))

    def set_params(self, **params: Any) -> Self:
        """Set keywords. ``transforms__age`` and ``transforms__age__degree`` reach into the dicts."""
        nested = [key for key in params if key.startswith(("transforms__", "reference__"))]
        super().set_params(**{key: params[key] for key in params if key not in nested})
        for key in sorted(nested, key=len):
            keyword, _, path = key.partition("__")
            entries = dict(getattr(self, keyword) or {})
            owners = [name for name in entries if path.startswith(f"{name}__")]
            if keyword == "transforms" and owners and path not in entries:
                name = max(owners, key=lambda owner: len(str(owner)))
                if merges_values(entries[name]):
                    raise SettingError(
                        f"The bands or groups of {name!r} have no settings. Give them whole, as "
                        f"transforms__{name}."
                    )
                setting = {path.removeprefix(f"{name}__"): params[key]}
                entries[name] = as_transformer(entries[name]).set_params(**setting)
            elif params[key] is None:
                entries.pop(path, None)
            else:
                entries[path] = params[key]
            setattr(self, keyword, entries)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class GLMRegressor(Regressor, GLM):
    """A generalised linear model of a numeric target.

    Parameters
    ----------
    l1_regularization, l2_regularization
        Lasso and ridge penalties on the scaled coefficients.
    family
        ``"gaussian"``, ``"binomial"`` or ``"quasibinomial"`` (proportions), ``"poisson"``,
        ``"quasipoisson"``, ``"gamma"``, ``"inverse_gaussian"``, ``"tweedie"``,
        ``"negative_binomial"``, ``"huber"``, or a statsmodels family object.
    link
        The link's name; by default the family's usual one.
    power
        The Tweedie variance power; 1.5 by default. ``"estimate"`` finds the one of greatest
        likelihood between 1 and 2.
    exposure, offset
        Names of columns added to the linear predictor, exposure as its logarithm.
    huber_threshold
        Where Huber's loss turns from squared to absolute, in robust standard deviations.
    scale
        ``"minmax"``, ``"standard"`` or None: the units of the columns that the penalty sees.
    categorical
        Numeric columns to treat as categories.
    reference
        Column to reference level; by default the first level.
    transforms
        Column to ``"log"``, ``"sqrt"``, ``"exp"``, ``"poly"``, ``"spline"``, ``"bins"``,
        ``"onehot"``, ``"ordinal"``, ``"target"``, a date's ``"month"``, ``"weekday"`` or
        ``"hour"``, or a scikit-learn transformer. ``"smooth"``, ``"increasing"``, ``"decreasing"``
        and ``"shrink"`` are penalised by an estimated amount. A list gives the edges of bands, and
        a dict each level's group; ``"bands"``, ``"increasing bands"``, ``"decreasing bands"`` and
        ``"groups"`` choose them from the target.
    interactions
        Tuples of columns to multiply.
    fit_intercept
        Whether the model has an intercept.
    firth
        Whether to use Firth's bias reduction, which gives finite estimates under separation. For
        the binomial and Poisson families, without a penalty.

    Attributes
    ----------
    coef_, intercept_
        In the user's units, without reference levels. ``explain(...).coefficients()`` names them.
    bands_, groups_
        Column to its fitted edges, and column to each level's group.
    power_
        The power of a Tweedie fit.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> gw.models.GLMRegressor().fit(X[["bmi"]], y).coef_.round(1)
    array([10.2])
    """

    def __init__(
        self,
        l1_regularization: float = 0,
        l2_regularization: float = 0,
        *,
        family: Any = "gaussian",
        link: str | None = None,
        power: float | str | None = None,
        exposure: Name | None = None,
        offset: Name | None = None,
        huber_threshold: float = 1.35,
        scale: str | None = "minmax",
        categorical: Sequence[Name] | None = None,
        reference: Mapping[Name, Any] | None = None,
        transforms: Mapping[Name, Any] | None = None,
        interactions: Sequence[Sequence[Name]] | None = None,
        fit_intercept: bool = True,
        firth: bool = False,
    ) -> None:
        self.l1_regularization = l1_regularization
        self.l2_regularization = l2_regularization
        self.family = family
        self.link = link
        self.power = power
        self.exposure = exposure
        self.offset = offset
        self.huber_threshold = huber_threshold
        self.scale = scale
        self.categorical = categorical
        self.reference = reference
        self.transforms = transforms
        self.interactions = interactions
        self.fit_intercept = fit_intercept
        self.firth = firth

    def _family(self, split: Split) -> Family:
        family = as_family(self.family, self.link, self.power)
        if family.needs_classes:
            raise SettingError(f"The {family.name} family's target is a label; use GLMClassifier.")
        return family

    def _method(self, strength: Strength) -> Method:
        if not is_huber(self.family):
            return super()._method(strength)
        if not self.huber_threshold >= 1:
            raise SettingError(f"huber_threshold must be 1 or more; got {self.huber_threshold!r}.")
        if self.l1_regularization:
            raise SettingError(
                "Huber regression takes only an L2 penalty; set l1_regularization=0."
            )
        return super()._method(strength)._replace(huber_threshold=self.huber_threshold)

    def _units(self, problem: Problem) -> PenaltyUnits:
        if is_huber(self.family):
            return PenaltyUnits(True, True, problem.total_weight)
        if problem.family != as_family("gaussian"):
            return PenaltyUnits(False, False, problem.total_weight)
        unit = float(np.ptp(problem.y) or 1) if self.scale == "minmax" else 1
        return PenaltyUnits(True, False, problem.total_weight, unit)

    @by_partition
    def predict(self, X: Any) -> Array:
        """The mean response."""
        scores = self._scores(X)
        return self.fit_.family.predict(scores)[:, 0]

    @property
    def power_(self) -> float | None:
        """The power of a Tweedie fit, given or estimated; None for another family."""
        return self.fit_.family.parameters.get("power")

    @property
    def coef_(self) -> Array:
        """The coefficients in the user's units."""
        return self._in_own_units()[1:, 0][self.fit_.design.free[1:]]

    @property
    def intercept_(self) -> float:
        """The intercept in the user's units."""
        return float(self._in_own_units()[0, 0])


class GLMClassifier(Classifier, GLM):
    """Logistic regression, binary, multinomial or ordinal. A binary model is of the target's last level.

    Parameters
    ----------
    link
        ``"logit"`` by default; for two classes also ``"probit"``, ``"cloglog"``, ``"log"`` or
        ``"identity"``.
    ordinal
        Whether the classes are in order, as integers or an ordered category. The link may then be
        ``"logit"``, ``"probit"`` or ``"cloglog"``, and ``intercept_`` is minus each threshold.

    The other parameters and the attributes are as in `GLMRegressor`.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> gw.models.GLMClassifier().fit(X, y > 140).predict_proba(X).shape
    (442, 2)
    """

    ordinal = False  # for an estimator that was pickled without the keyword

    def __init__(
        self,
        l1_regularization: float = 0,
        l2_regularization: float = 0,
        *,
        link: str | None = None,
        ordinal: bool = False,
        exposure: Name | None = None,
        offset: Name | None = None,
        scale: str | None = "minmax",
        categorical: Sequence[Name] | None = None,
        reference: Mapping[Name, Any] | None = None,
        transforms: Mapping[Name, Any] | None = None,
        interactions: Sequence[Sequence[Name]] | None = None,
        fit_intercept: bool = True,
        firth: bool = False,
    ) -> None:
        self.l1_regularization = l1_regularization
        self.l2_regularization = l2_regularization
        self.link = link
        self.ordinal = ordinal
        self.exposure = exposure
        self.offset = offset
        self.scale = scale
        self.categorical = categorical
        self.reference = reference
        self.transforms = transforms
        self.interactions = interactions
        self.fit_intercept = fit_intercept
        self.firth = firth

    def _family(self, split: Split) -> Family:
        choose("ordinal", self.ordinal, [True, False])
        unordered = "multinomial" if len(require_labels(split)) > 2 else "binomial"
        return as_family("ordinal" if self.ordinal else unordered, self.link)

    def _units(self, problem: Problem) -> PenaltyUnits:
        return PenaltyUnits(True, True, problem.total_weight)

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of ``classes_``."""
        scores = self._scores(X)
        means = self.fit_.family.predict(scores)
        return means if means.shape[1] > 1 else np.c_[1 - means, means]

    @by_partition
    def decision_function(self, X: Any) -> Array:
        """The linear predictor; with more than two classes, one each, summing to zero.

        For ordered classes, those of the multinomial model that has the same probabilities.
        """
        scores = self._scores(X)
        if isinstance(self.fit_.family, Ordinal):
            scores = self.fit_.family.log_probabilities(scores)
            scores = np.diff(scores) if scores.shape[1] == 2 else scores
        return scores - scores.mean(axis=1, keepdims=True) if scores.shape[1] > 1 else scores[:, 0]

    @property
    def coef_(self) -> Array:
        """The coefficients in the user's units, one row per class; one row for two, or in order."""
        rows = self._in_own_units()[1:][self.fit_.design.free[1:]].T
        return rows[:1] if isinstance(self.fit_.family, Ordinal) else rows

    @property
    def intercept_(self) -> Array:
        """The intercept of each linear predictor."""
        return self._in_own_units()[0]
