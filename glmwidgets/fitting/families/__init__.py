"""Response distributions, a class each, with R's definitions of deviance and likelihood."""

import re
from collections.abc import Iterable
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

__all__ = [
    "FAMILIES",
    "FAMILY_LINKS",
    "HUBER",
    "REGRESSION_FAMILIES",
    "Family",
    "as_family",
    "is_huber",
]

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
ESTIMATE = "estimate"  # as the keyword ``power``
_DEFAULT_POWER = 1.5
# As R prints a family: binomial(link = "probit"), or MASS's negative.binomial(2).
_R_CALL = re.compile(r"""([^(]*)\(\s*(?:(?:link|theta)\s*=\s*)?["']?([^"',]*?)["']?\s*\)\s*""")
_R_LINKS = {"1/mu^2": "inverse_squared"}


def as_family(family: Any, link: str | None = None, power: float | str | None = None) -> Family:
    """A family from its name, in any case or as R writes it, or from a statsmodels family.

    A negative binomial given by name has no ``theta`` yet: the fit estimates it.
    """
    alpha = None
    if isinstance(family, type) and hasattr(family, "link"):
        family = family()
    if isinstance(family, str):
        family, argument = _name_and_argument(family)
        if family == NegativeBinomial.name and re.fullmatch(r"\d*\.?\d+", argument):
            if not float(argument):
                raise SettingError("The negative binomial's theta must be above 0.")
            alpha = 1 / float(argument)
        elif argument and link is not None and _spelt(link) != _spelt(argument):
            raise SettingError(f"link={link!r} contradicts the family's own. Leave it out.")
        elif argument:
            link = argument
    elif hasattr(family, "link"):
        if power is not None and power != getattr(family, "var_power", power):
            raise SettingError(f"power={power!r} contradicts the family's own. Leave it out.")
        power, alpha = getattr(family, "var_power", power), getattr(family, "alpha", None)
        family, link = _snake_case(family), link or _statsmodels_link(family.link)
    choose("family", family, FAMILY_LINKS)
    link = FAMILY_LINKS[family][0] if link is None else _as_listed(link, FAMILY_LINKS[family])
    choose(f"link for the {family} family", link, FAMILY_LINKS[family])
    if family == Tweedie.name:
        if power == ESTIMATE:
            return Tweedie(link, _DEFAULT_POWER, is_estimated=True)
        power = _DEFAULT_POWER if power is None else power
        if not isinstance(power, Real) or not (power == 0 or 1 <= power < float("inf")):
            raise SettingError(
                f"The Tweedie power must be 0, or 1 or more, or {ESTIMATE!r}; got {power!r}."
            )
        return Tweedie(link, power)
    if power is not None:
        raise SettingError(f"power applies only to family='tweedie', not {family!r}.")
    if alpha is not None:
        return NegativeBinomial(link, 1 / alpha)
    return Gaussian(link) if family == HUBER else FAMILIES[family](link)


def is_huber(family: Any) -> bool:
    """Whether the keyword ``family`` asks for Huber's loss."""
    return isinstance(family, str) and _name_and_argument(family)[0] == HUBER


def _name_and_argument(family: str) -> tuple[str, str]:
    call = _R_CALL.fullmatch(family)
    name, argument = call.groups() if call else (family, "")
    return _as_listed(name, FAMILY_LINKS), argument


def _as_listed(name: Any, names: Iterable[str]) -> Any:
    """The one of ``names`` that is spelt like ``name``, if any is."""
    return next((each for each in names if _spelt(each) == _spelt(name)), name)


def _spelt(name: Any) -> str:
    """Without what differs between R's, statsmodels' and our names."""
    return re.sub(r"[\s._-]", "", _R_LINKS.get(str(name), str(name))).lower()


def _snake_case(thing: Any) -> str:
    letters = type(thing).__name__
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in letters).lstrip("_")


def _statsmodels_link(link: Any) -> str:
    powers = {1: "identity", -1: "inverse", -2: "inverse_squared", 0.5: "sqrt"}
    return powers.get(getattr(link, "power", 0), type(link).__name__.lower())
