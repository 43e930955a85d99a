"""The forms that a draft's terms can take, in the words of the Tune page."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from glmwidgets.data.dates import inward, outward
from glmwidgets.data.split import as_names
from glmwidgets.data.table import Array, Name, SparseTable
from glmwidgets.errors import SettingError, choose, counted
from glmwidgets.fitting.bands import written_edges
from glmwidgets.fitting.bases import Basis
from glmwidgets.fitting.choosing import CHOSEN_FORMS
from glmwidgets.fitting.groups import Groups
from glmwidgets.fitting.smoothing import LINE, SHRINK
from glmwidgets.fitting.transforms import Binned
from glmwidgets.models.gam import GAM
from glmwidgets.tuning.applying import Change
from glmwidgets.tuning.tuner import Tuner

Kind = TypeVar("Kind", bound=Basis)
LEFT_OUT, CUSTOM, PAIR, FREE = "left out", "custom", "pair", "free"
OWN_BANDS, OWN_GROUPS, LEVELS = "own bands", "own groups", "levels"
# Each form's transform, in the order of the page's lists.
TRANSFORMS = {
    "line": LINE,
    LEVELS: "onehot",
    "log": "log",
    "curve": "smooth",
    "rising": "increasing",
    "falling": "decreasing",
    "shrunk": SHRINK,
    "bands": "bands",
    "rising bands": "increasing bands",
    "falling bands": "decreasing bands",
    "groups": "groups",
    "equal bins": "bins",
    "square root": "sqrt",
    "exponential": "exp",
    "parabola": "poly",
    "spline": "spline",
    "month": "month",
    "weekday": "weekday",
    "hour": "hour",
    "ranks": "ordinal",
    "target mean": "target",
}
MEANINGS = {
    "line": "The same change for every unit",
    LEVELS: "One coefficient for each value",
    "log": "The same change for every doubling",
    "curve": "A curve, as smooth as the data allow",
    "rising": "An effect that never falls",
    "falling": "An effect that never rises",
    "shrunk": "Levels pulled toward the average, the rare ones most",
    "bands": "A few steps, with edges chosen from the target",
    "rising bands": "A few steps up, with edges chosen from the target",
    "falling bands": "A few steps down, with edges chosen from the target",
    OWN_BANDS: "Steps, with edges that you set",
    "groups": "Levels that act alike are merged, going by the target",
    OWN_GROUPS: "Levels merged as you choose",
    "equal bins": "Five steps with equal numbers of rows",
    "square root": "A line in the square root",
    "exponential": "A line in the exponential",
    "parabola": "A line and a square",
    "spline": "A cubic spline with six knots and no penalty",
    "month": "One coefficient for each month",
    "weekday": "One coefficient for each day of the week",
    "hour": "One coefficient for each hour of the day",
    "ranks": "A line in the levels' order",
    "target mean": "A line in each level's mean target",
    CUSTOM: "The transformer that the model came with",
    FREE: "Any shape that the trees find",
    PAIR: "The effect of each column depends on the other",
    LEFT_OUT: "The model does without it",
}
_WORDS = {transform: word for word, transform in TRANSFORMS.items()}
_DIRECTIONS = {"rising": 1, "falling": -1}
_MONOTONE_BANDS = ("rising bands", "falling bands")
_MOST_LEVELS_OF_A_NUMBER = 60
_FIRST_BANDS = 4


def is_category(tuner: Tuner, name: Name) -> bool:
    """Whether a column holds categories, whatever its transform."""
    is_declared = name in as_names(tuner.draft.settings.categorical)
    return is_declared or not tuner.original.train.preview.table.is_numeric(name)


def _usual_form(tuner: Tuner, name: Name) -> str:
    """The form of a column that no keyword names."""
    if not tuner.is_glm:
        return FREE
    if isinstance(tuner.model, GAM):
        has_no_curve = is_category(tuner, name) or len(_least_values(tuner, name)) <= 2
        return "shrunk" if has_no_curve else "curve"
    return LEVELS if is_category(tuner, name) else "line"


def _form_in(tuner: Tuner, settings: Any, name: Name) -> str:
    if direction := (getattr(settings, "monotone", None) or {}).get(name):
        return "rising" if direction > 0 else "falling"
    transform = (getattr(settings, "transforms", None) or {}).get(name)
    if transform is None:
        return _usual_form(tuner, name)
    if isinstance(transform, str):
        return _WORDS.get(transform, CUSTOM)
    if hasattr(transform, "transform") and hasattr(transform, "fit"):
        return CUSTOM
    return OWN_GROUPS if hasattr(transform, "keys") else OWN_BANDS


def form_of(tuner: Tuner, name: Name) -> str:
    """The form that a column has in the draft."""
    return LEFT_OUT if name in tuner.excluded else _form_in(tuner, tuner.draft.settings, name)


def original_form(tuner: Tuner, name: Name) -> str:
    """The form that a column has in the original."""
    estimator = tuner.original.info.estimator
    return _form_in(tuner, estimator, name) if name in estimator.features_ else LEFT_OUT


def has_smooth_terms(tuner: Tuner) -> bool:
    """Whether the draft has a term that rules out an L1 penalty, Huber and Firth."""
    blocks = tuner.model.fit_.design.blocks if tuner.is_glm else []
    return any(block.roughness is not None for block in blocks)


def takes_smooth_terms(tuner: Tuner) -> bool:
    """Whether the draft's way of fitting allows smooth and shrunk terms."""
    model = tuner.model
    return not (model.l1_regularization or model.firth or model.fit_.is_huber)


def takes_transforms(tuner: Tuner) -> bool:
    """Whether the draft's columns can be given other forms, or be paired."""
    return tuner.is_glm and not isinstance(tuner.original.train.preview.table, SparseTable)


def _applying(tuner: Tuner, name: Name) -> dict[str, bool]:
    """Whether each form suits a column."""
    train = tuner.original.train
    table, in_memory = train.preview.table, train.in_memory
    # Several classes in no order have no one effect that could rise or fall.
    has_direction = not tuner.original.output.coefficients_by_class
    if not takes_transforms(tuner):
        is_monotone = (
            hasattr(tuner.model, "monotone") and has_direction and not is_category(tuner, name)
        )
        return dict.fromkeys(_DIRECTIONS, is_monotone)
    products = [group for group in _listed_products(tuner.draft.settings) if name in group]
    smooth = takes_smooth_terms(tuner) and all(len(group) == 2 for group in products)
    if is_category(tuner, name):
        usable = dict.fromkeys([LEVELS, "groups", "ranks"], True)
        return usable | {"shrunk": smooth, "target mean": in_memory}
    values = _least_values(tuner, name)
    if len(values) <= 2:
        return {"line": True, "shrunk": smooth and isinstance(tuner.model, GAM)}
    applies = dict.fromkeys(["line", "bands", OWN_BANDS], True)
    applies |= dict.fromkeys(_MONOTONE_BANDS, has_direction and not products)
    applies |= {"parabola": True, "spline": True, "equal bins": in_memory, "curve": smooth}
    applies |= dict.fromkeys(_DIRECTIONS, smooth and has_direction and not products)
    if table.is_date(name):
        return applies | {"month": True, "weekday": True, "hour": bool((values % 1).any())}
    is_few = len(values) <= _MOST_LEVELS_OF_A_NUMBER
    return applies | {"log": values[0] > 0, "square root": values[0] >= 0, LEVELS: is_few}


def _least_values(tuner: Tuner, name: Name) -> Array:
    """A numeric column's least distinct values: one more than could be levels."""

    def compute() -> Array:
        numbers = tuner.original.train.preview.table.numbers(name)
        return np.unique(numbers[~np.isnan(numbers)])[: _MOST_LEVELS_OF_A_NUMBER + 1]

    return tuner.original.remember(("least values", name), compute)


def offered(tuner: Tuner, name: Name) -> list[str]:
    """The forms that a column can take, its present one among them."""
    applies = _applying(tuner, name)
    usual, own = _usual_form(tuner, name), _form_in(tuner, tuner.draft.settings, name)
    forms = {form for form in applies if applies[form]} | {own, form_of(tuner, name)}
    if usual == FREE or original_form(tuner, name) not in applies:
        forms |= {original_form(tuner, name)}
    if usual == FREE:
        forms.add(FREE)
    is_sparse = isinstance(tuner.original.train.preview.table, SparseTable)
    if len(tuner.model.features_) > 1 and not is_sparse:
        forms.add(LEFT_OUT)
    return sorted(forms, key=lambda form: (form != usual, list(MEANINGS).index(form)))


def _with_entry(entries: Any, name: Name, value: Any) -> dict[Name, Any] | None:
    """A keyword that is a dict, with another value for one column; with none, if that is None."""
    changed = {**(entries or {}), name: value}
    return {column: each for column, each in changed.items() if each is not None} or None


def _with_transform(tuner: Tuner, name: Name, transform: Any) -> dict[str, Any]:
    settings = tuner.draft.settings
    keywords = {"transforms": _with_entry(settings.transforms, name, transform)}
    # A reference is one of the present form's levels, which another form may not have.
    for keyword in ("monotone", "reference"):
        if name in (getattr(settings, keyword, None) or {}):
            keywords[keyword] = _with_entry(getattr(settings, keyword), name, None)
    return keywords


def keywords_for(tuner: Tuner, name: Name, form: str) -> dict[str, Any]:
    """The keywords that give a column one of its `offered` forms, other than being left out."""
    settings, original = tuner.draft.settings, tuner.original.info.estimator
    if form == _form_in(tuner, settings, name):
        return {}
    if form == original_form(tuner, name):  # spelt as the original spells it
        return {
            keyword: _with_entry(getattr(settings, keyword), name, (entries or {}).get(name))
            for keyword, entries in original.get_params(deep=False).items()
            if keyword in ("transforms", "monotone", "reference")
        }
    if not tuner.is_glm:
        return {"monotone": _with_entry(settings.monotone, name, _DIRECTIONS.get(form))}
    if form == OWN_BANDS:
        return _with_transform(tuner, name, _as_edges(tuner, name, _first_edges(tuner, name)))
    is_usual = form == _usual_form(tuner, name)
    return _with_transform(tuner, name, None if is_usual else TRANSFORMS[form])


def _basis(tuner: Tuner, name: Name, kind: type[Kind]) -> Kind | None:
    """What a column becomes in the draft, if it is of this kind."""
    bases = tuner.model.fit_.design.bases if tuner.is_glm else []
    return next((each for each in bases if isinstance(each, kind) and each.label == name), None)


def _change(tuner: Tuner, name: Name, words: str, keywords: dict[str, Any]) -> None:
    """Bands or groups that the target chose still owe it something once the user edits them."""
    is_own = _form_in(tuner, tuner.settings_with(keywords), name) in (OWN_BANDS, OWN_GROUPS)
    chosen = (name,) if is_own and TRANSFORMS.get(form_of(tuner, name)) in CHOSEN_FORMS else ()
    excluded = [each for each in tuner.excluded if each != name]
    tuner.make(Change(f"{name}: {words}", chosen, keywords, excluded))


def edited_choices(tuner: Tuner) -> list[Name]:
    """The columns whose own bands or groups began as the target's choice, on every training row."""
    names = [term[0] for term in tuner.draft.suggested if len(term) == 1]
    return [name for name in names if form_of(tuner, name) in (OWN_BANDS, OWN_GROUPS)]


def set_form(tuner: Tuner, name: Name, form: str) -> None:
    """Refit the draft with one of a column's `offered` forms."""
    choose(f"form of {name!r}:", form, offered(tuner, name))
    if form == LEFT_OUT:
        tuner.change([*tuner.excluded, name])
    else:
        _change(tuner, name, f"{form_of(tuner, name)} → {form}", keywords_for(tuner, name, form))


# Bands


def edges_of(tuner: Tuner, name: Name) -> Array:
    """Where the draft cuts a column into bands, if it does."""
    basis = _basis(tuner, name, Binned)
    return np.zeros(0) if basis is None else np.asarray(basis.edges, float)


def _first_edges(tuner: Tuner, name: Name) -> Sequence[float]:
    """The edges that the column has, or else round ones near its quartiles."""
    if len(edges := edges_of(tuner, name)):
        return edges.tolist()
    feature = tuner.original.feature(name)
    inner = np.array(feature.grid[1:], float)
    quartiles = feature.quantiles(2 * _FIRST_BANDS)[1:-1:2]
    return [inner[np.abs(inner - value).argmin()] for value in quartiles]


def _as_edges(tuner: Tuner, name: Name, numbers: Sequence[float]) -> list[Any]:
    """Edges as a user would write them: in order, as dates or with whole numbers whole."""
    is_date = tuner.original.train.preview.table.is_date(name)
    return written_edges(np.unique(np.asarray(numbers, float)), is_date)


def set_edges(tuner: Tuner, name: Name, edges: Sequence[float]) -> None:
    """Refit the draft with a column in bands. Dates are given as days."""
    if not edges:
        raise SettingError(
            f"Bands need at least one edge. To end them, give {name!r} another form."
        )
    written = _as_edges(tuner, name, edges)
    words = f"bands cut at {', '.join(str(inward(edge)) for edge in written)}"
    _change(tuner, name, words, _with_transform(tuner, name, written))


# Groups


def groups_of(tuner: Tuner, name: Name) -> dict[Any, str]:
    """The group of each level that the draft has put in one."""
    basis = _basis(tuner, name, Groups)
    if basis is None:
        return {}
    sizes, source = np.bincount(basis.membership), basis.source
    return {
        level: basis.names[group]
        for level, own_name, group in zip(
            source.levels, source.names, basis.membership, strict=True
        )
        if sizes[group] > 1 or basis.names[group] != own_name
    }


def set_groups(tuner: Tuner, name: Name, groups: dict[Any, str]) -> None:
    """Refit the draft with some of a column's levels in groups."""
    if groups:
        written = {outward(level): group for level, group in groups.items()}
        words = f"{counted(len(groups), 'level')} in {counted(len(set(groups.values())), 'group')}"
        _change(tuner, name, words, _with_transform(tuner, name, written))
    else:
        _change(tuner, name, "no groups", _with_transform(tuner, name, None))


# Pairs


def _listed_products(settings: Any) -> list[tuple[Name, ...]]:
    listed = getattr(settings, "interactions", None)
    return (
        []
        if isinstance(listed, int | np.integer)
        else [tuple(as_names(each)) for each in as_names(listed)]
    )


def products_of(model: Any) -> list[tuple[Name, ...]]:
    """A fitted estimator's interactions, whether they were listed or found."""
    return _listed_products(model) or list(getattr(model, "interactions_", []))


def partners(tuner: Tuner, name: Name) -> list[Name]:
    """The columns that a column can be paired with, and is not yet."""

    def can_pair(column: Name) -> bool:
        return form_of(tuner, column) not in (LEFT_OUT, *_DIRECTIONS, *_MONOTONE_BANDS)

    if not (takes_transforms(tuner) and can_pair(name)):
        return []
    taken = {name}.union(*(group for group in products_of(tuner.model) if name in group))
    return [other for other in tuner.model.features_ if other not in taken and can_pair(other)]


def set_product(tuner: Tuner, columns: tuple[Name, ...], is_wanted: bool) -> None:
    """Refit the draft with or without an interaction. Pairs that a GAM found become a list."""
    present = _listed_products(tuner.draft.settings) or products_of(tuner.model)
    products = [group for group in present if set(group) != set(columns)]
    if is_wanted:
        products.append(columns)
    none: Any = [] if isinstance(tuner.model, GAM) else None
    words = f"{'Add' if is_wanted else 'Leave out'} {product_name(columns)}"
    tuner.make(Change(words, (), {"interactions": products or none}, tuner.excluded))


def product_name(columns: tuple[Name, ...]) -> str:
    """What the page calls an interaction."""
    return " × ".join(map(str, columns))
