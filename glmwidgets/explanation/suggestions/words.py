"""What each kind of suggestion is called. The Tuner reads these words to apply one."""

from typing import Any, NamedTuple

from glmwidgets.data.table import Name

# The keywords of GLMRegressor that each change of family stands for.
FAMILY_CHANGES: dict[str, dict[str, Any]] = {
    "The log link": {"family": "gaussian", "link": "log"},
    "The Poisson family": {"family": "poisson", "link": None},
    "The negative binomial family": {"family": "negative_binomial", "link": None},
    "The gamma family": {"family": "gamma", "link": None},
    "The Tweedie family": {"family": "tweedie", "link": None},
}


class Suggestion(NamedTuple):
    """A row of the table. Until the table is made, the gain is a fall in deviance."""

    change: str
    columns: tuple[Name, ...]
    gain: float
    p_value: float


def curve(name: Name) -> str:
    """A curve in place of a column's present form."""
    return f"A curve in {name}"


def pair(first: Name, second: Name) -> str:
    """A term for two columns together."""
    return f"An interaction of {first} and {second}"


def addition(name: Name, as_curve: bool) -> str:
    """A column that the model leaves out."""
    return f"Add {name}, as a curve" if as_curve else f"Add {name}"


def family(name: str) -> str:
    """A change to the family with this keyword, and the log link."""
    return next(words for words, keywords in FAMILY_CHANGES.items() if keywords["family"] == name)
