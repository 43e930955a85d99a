"""Response distributions, a class each, with R's definitions of deviance and likelihood."""

from numbers import Real
from typing import Any

from glmwidgets.errors import SettingError, choose
from glmwidgets.fitting.families.base import Family
from glmwidgets.fitting.families.binomial import Binomial, QuasiBinomial
from glmwidgets.fitting.families.multinomial import Multinomial
from glmwidgets.fitting.families.negative_binomial import NegativeBinomial
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.families.power import (
    Gamma,
    Gaussian,
    InverseGaussian,
    Poisson,
    QuasiPoisson,
    Tweedie,
)

__all__ = ["FAMILIES", "FAMILY_LINKS", "HUBER", "REGRESSION_FAMILIES", "Family", "as_family"]

_CLASSES: list[type[Family]] = [
    Gaussian,
    Binomial,
    QuasiBinomial,
    Poisson,
    QuasiPoisson,
    Gamma,
    InverseGaussian,
    Tweedie,
    NegativeBinomial,
    Multinomial,
    Ordinal,
]
FAMILIES = {family.name: family for family in _CLASSES}
# Users ask for Huber's loss as a family, but it is another way to fit the Gaussian one.
HUBER = "huber"
# What the keyword ``family`` can be, each with its links, the default first.
FAMILY_LINKS = {name: list(family.links) for name, family in FAMILIES.items()}
FAMILY_LINKS[HUBER] = ["identity"]
REGRESSION_FAMILIES = [*(each.name for each in _CLASSES if not each.needs_classes), HUBER]
_DEFAULT_POWER = 1.5


def as_family(family: Any, link: str | None = None, power: float | None = None) -> Family:
    """A family from its name or a statsmodels family object.

    A negative binomial given by name has no ``theta`` yet: the fit estimates it.
    """
    alpha = None
    if not isinstance(family, str) and hasattr(family, "link"):
        if power is not None and power != getattr(family, "var_power", power):
            raise SettingError(f"power={power!r} contradicts the family's own. Leave it out.")
        power, alpha = getattr(family, "var_power", power), getattr(family, "alpha", None)
        family, link = _snake_case(family), link or _statsmodels_link(family.link)
    choose("family", family, FAMILY_LINKS)
    link = FAMILY_LINKS[family][0] if link is None else link
    choose(f"link for the {family} family", link, FAMILY_LINKS[family])
    if family == Tweedie.name:
        power = _DEFAULT_POWER if power is None else power
        if not isinstance(power, Real) or not (power == 0 or 1 <= power < float("inf")):
            raise SettingError(f"The Tweedie power must be 0, or 1 or more; got {power!r}.")
        return Tweedie(link, power)
    if power is not None:
        raise SettingError(f"power applies only to family='tweedie', not {family!r}.")
    if alpha is not None:
        return NegativeBinomial(link, 1 / alpha)
    return Gaussian(link) if family == HUBER else FAMILIES[family](link)


def _snake_case(thing: Any) -> str:
    letters = type(thing).__name__
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in letters).lstrip("_")


def _statsmodels_link(link: Any) -> str:
    powers = {1: "identity", -1: "inverse", -2: "inverse_squared", 0.5: "sqrt"}
    return powers.get(getattr(link, "power", 0), type(link).__name__.lower())
