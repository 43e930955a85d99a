"""Generalised additive models as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from sklearn.utils import Tags

from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.fit import Method
from glmwidgets.fitting.recipe import Recipe
from glmwidgets.fitting.smoothing.surfaces import Surface
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.models.glm import GLM, GLMClassifier, GLMRegressor


class GAM(GLM):
    """What the regressor and the classifier add to the GLM estimators."""

    monotone: Mapping[Name, int] | None

    @property
    def _most_pairs(self) -> int:
        """How many pairs are to be found: none, if they are listed."""
        most = self.interactions
        if not isinstance(most, Integral | float):
            return 0
        if isinstance(most, bool | float) or most < 0:
            raise SettingError(
                f"interactions is a list of pairs, or the most that may be found, 0 or more; got {most!r}."
            )
        return int(most)

    def _listed_interactions(self) -> list[Any]:
        is_count = isinstance(self.interactions, Integral | float)
        return [] if is_count else super()._listed_interactions()

    def _recipe(self, offset: Offset) -> Recipe:
        recipe = super()._recipe(offset)
        return replace(recipe, monotone=self.monotone or {}, smooth_by_default=True)

    def _method(self, strength: Strength) -> Method:
        return super()._method(strength)._replace(is_rough=True, most_pairs=self._most_pairs)

    @property
    def interactions_(self) -> list[tuple[Name, ...]]:
        """The pairs that the fitted model has."""
        return [basis.columns for basis in self.fit_.design.bases if isinstance(basis, Surface)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


class GAMRegressor(GAM, GLMRegressor):
    """A generalised additive model of a numeric target.

    Every number is a smooth curve and every category is shrunk, unless ``transforms`` says
    otherwise. There, ``"line"`` keeps a number straight.

    Parameters
    ----------
    interactions
        A list of pairs, each of which becomes a surface; or the most pairs that the fit may find.
    monotone
        Column to 1 or -1, for a curve that only rises or only falls. Such a column joins no pair.

    The other parameters are as in `GLMRegressor`.

    Attributes
    ----------
    interactions_
        The pairs that the fitted model has.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> model = gw.models.GAMRegressor(monotone={"bmi": 1}).fit(X, y)
    >>> round(model.score(X, y), 1)
    0.5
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
        interactions: Any = 10,
        monotone: Mapping[Name, int] | None = None,
        fit_intercept: bool = True,
        firth: bool = False,
    ) -> None:
        super().__init__(
            l1_regularization,
            l2_regularization,
            family=family,
            link=link,
            power=power,
            exposure=exposure,
            offset=offset,
            huber_threshold=huber_threshold,
            scale=scale,
            categorical=categorical,
            reference=reference,
            transforms=transforms,
            interactions=interactions,
            fit_intercept=fit_intercept,
            firth=firth,
        )
        self.monotone = monotone


class GAMClassifier(GAM, GLMClassifier):
    """A generalised additive model of a label: binary, multinomial or ordinal.

    The parameters and the attributes are as in `GAMRegressor` and `GLMClassifier`.

    Examples
    --------
    >>> import glmwidgets as gw
    >>> X = gw.load("Diabetes")
    >>> y = X.pop("progression")
    >>> gw.models.GAMClassifier().fit(X, y > 140).predict_proba(X).shape
    (442, 2)
    """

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
        interactions: Any = 10,
        monotone: Mapping[Name, int] | None = None,
        fit_intercept: bool = True,
        firth: bool = False,
    ) -> None:
        super().__init__(
            l1_regularization,
            l2_regularization,
            link=link,
            ordinal=ordinal,
            exposure=exposure,
            offset=offset,
            scale=scale,
            categorical=categorical,
            reference=reference,
            transforms=transforms,
            interactions=interactions,
            fit_intercept=fit_intercept,
            firth=firth,
        )
        self.monotone = monotone
