"""Choosing bands and groups with the other columns present.

A first fit has each such column as one band or group. Its scores, summed by cell, show where to cut.
The model is fitted again with those cuts, and they are chosen again, until they stay as they are.
The fits have no penalty, so that one choice serves a whole path of penalties.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from glmwidgets.data.checks import check_categorical
from glmwidgets.data.split import MemorySplit, Split
from glmwidgets.data.table import Array, Name
from glmwidgets.errors import SettingError
from glmwidgets.fitting.bases import Levels
from glmwidgets.fitting.choosing import BAND_DIRECTIONS, CHOSEN_FORMS, GROUPS
from glmwidgets.fitting.choosing.edges import EdgeChoice
from glmwidgets.fitting.choosing.levels import GroupChoice
from glmwidgets.fitting.choosing.runs import Cells
from glmwidgets.fitting.design import Design
from glmwidgets.fitting.families import Family
from glmwidgets.fitting.families.ordinal import Ordinal
from glmwidgets.fitting.fit import Fit, Method, fit_as_posed
from glmwidgets.fitting.merging import Chosen
from glmwidgets.fitting.recipe import Recipe
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.fitting.training import Target, as_problem

Choice: TypeAlias = EdgeChoice | GroupChoice
_MOST_ROUNDS = 4
# With more coefficients than this, or than half the rows, the fits need a slight ridge after all.
_MOST_UNPENALISED, _RIDGE = 2000, Strength(1e-3)
_SEPARATED = 1e-9  # of a column's information; a band with less fits its rows perfectly
_LEAST_DISPERSION = 1e-12  # of the first fit's; what is left below that is rounding


def with_choices(recipe: Recipe, split: Split, features: list[Name], target: Target) -> Recipe:
    """The recipe, with edges or groups in place of each of the `CHOSEN_FORMS`."""
    recipe.check(split.preview.table, features)
    forms = {
        name: form
        for name, form in recipe.transforms.items()
        if isinstance(form, str) and form in CHOSEN_FORMS
    }
    if not forms:
        return recipe
    for name, form in forms.items():
        _check(recipe, split, name, form, target)

    def given(base: Recipe, cuts: Mapping[Name, Any]) -> Recipe:
        chosen = {name: Chosen(cuts[name], BAND_DIRECTIONS.get(forms[name], 0)) for name in forms}
        return replace(base, transforms={**base.transforms, **chosen})

    simpler = replace(
        recipe,
        reference={name: level for name, level in recipe.reference.items() if name not in forms},
        interactions=[group for group in recipe.interactions if forms.keys().isdisjoint(group)],
        penalised=True,
    )
    levels = {name: Levels.learn(split, name) for name in forms if forms[name] == GROUPS}
    cuts: dict[Name, Any] = {name: [] for name in forms}
    cuts |= {name: dict.fromkeys(source.levels, "all") for name, source in levels.items()}
    design = given(simpler, cuts).learn(split, features, target)[1]  # which checks the columns
    choices: dict[Name, Choice] = {name: GroupChoice(source) for name, source in levels.items()}
    for name in forms.keys() - levels.keys():
        slope = BAND_DIRECTIONS[forms[name]] * target.family.link.direction
        choices[name] = EdgeChoice.of(split, name, slope)

    least_dispersion = 0.0
    for _ in range(_MOST_ROUNDS):
        fit = _fitted(design, target, split)
        dispersion = max(np.nan_to_num(fit.inference.spread["dispersion"]), least_dispersion) or 1
        least_dispersion = least_dispersion or _LEAST_DISPERSION * dispersion
        better = cuts | _better_cuts(fit, target, split, choices, dispersion)
        if better == cuts:
            break
        cuts = better
        design = given(simpler, cuts).learn(split, features, target)[1]
    return given(recipe, cuts)


def _check(recipe: Recipe, split: Split, name: Name, form: str, target: Target) -> None:
    table = split.preview.table
    if form == GROUPS and name not in recipe.categorical:
        check_categorical(table, name)
        if table.is_numeric(name) and np.count_nonzero(split.tally(name).rows) > len(split) / 2:
            raise SettingError(
                f"Column {name!r} has a different value in most rows, so it has no levels to "
                "group. Use 'bands' or, if its values are levels, add it to categorical."
            )
    if not BAND_DIRECTIONS.get(form):
        return
    if _has_effect_per_class(target.family):
        raise SettingError(
            f"Classes in no order have no direction, so {name!r} cannot have {form}. Use 'bands' "
            "or, if the classes are in order, ordinal=True."
        )
    for group in recipe.interactions:
        if name in group:
            raise SettingError(
                f"Column {name!r} has {form}, which an interaction would undo. Take {group!r} out "
                "of interactions, or use 'bands'."
            )


def _fitted(design: Design, target: Target, split: Split) -> Fit:
    is_wide = design.free.sum() > min(_MOST_UNPENALISED, len(split) / 2)
    method = Method(_RIDGE if is_wide else Strength(), is_rough=True)
    return fit_as_posed(design, as_problem(design, target, split), target.classes, method)


def _better_cuts(
    fit: Fit, target: Target, split: Split, choices: Mapping[Name, Choice], dispersion: float
) -> dict[Name, Any]:
    """Each column's best cuts, with the other columns' effects held as they are fitted."""
    target = replace(target, family=fit.family)
    sums = split.reduce(partial(_sums_by_cell, fit.design, fit.coef, target, [*choices.values()]))
    own: dict[Name, tuple[Any, Array]] = {
        factors[0].label: (factors[0], coef)
        for factors, coef in fit.design.tensors(fit.coef)
        if factors[0].is_chosen
    }
    better = {}
    for (name, choice), (weights, scores, information) in zip(choices.items(), sums, strict=True):
        basis, coef = own[name]
        owners = choice.owners(basis)
        by_owner = np.bincount(owners, np.trace(information, axis1=1, axis2=2))
        if not by_owner.min() > _SEPARATED * by_owner.sum():
            continue
        # The scores as they would be without this column's own effect, to first order.
        scores = scores + np.einsum("cij,cj->ci", information, _effects(fit.family, coef)[owners])
        cells = Cells(weights, scores / dispersion, information / dispersion, np.zeros_like(scores))
        better[name] = choice.best(cells)
    return better


def _has_effect_per_class(family: Family) -> bool:
    return family.needs_classes and not isinstance(family, Ordinal)


def _effects(family: Family, coef: Array) -> Array:
    """Each band's effects: one for each class against the first, or else only one."""
    return coef[:, 1:] - coef[:, :1] if _has_effect_per_class(family) else coef[:, -1:]


@np.errstate(all="ignore")
def _sums_by_cell(
    design: Design, coef: Array, target: Target, choices: list[Choice], rows: MemorySplit
) -> tuple[tuple[Array, Array, Array], ...]:
    """For each column, its cells' weights, scores and information."""
    family, y, eta = target.family, target(rows), design.scores(rows.table, coef)
    shares = None
    if _has_effect_per_class(family):
        shares = family.predict(eta)[:, 1:]
        scores, variances = family.row_scores(y, eta)[:, 1:], shares
    elif isinstance(family, Ordinal):
        scores = family.row_scores(y, eta).sum(axis=1, keepdims=True)
        variances = _ordinal_information(family, eta)[:, None]
    else:
        working = family.working(y, eta[:, 0], family.mean(eta[:, 0]))
        scores, variances = (each[:, None] for each in working)

    def of(choice: Choice) -> tuple[Array, Array, Array]:
        places = choice.cells(rows.table), np.arange(len(rows))
        by_cell = sparse.csr_array((rows.row_weights, places), (choice.size + 1, len(rows)))[:-1]
        information = (by_cell @ variances)[:, :, None] * np.eye(scores.shape[1])
        if shares is not None:
            for at, own in enumerate(shares.T):
                information[:, at] -= by_cell @ (shares * own[:, None])
        return by_cell.sum(axis=1), by_cell @ scores, information

    return tuple(map(of, choices))


def _ordinal_information(family: Ordinal, eta: Array) -> Array:
    """The variance of each row's score, over the classes that it might have."""
    total = np.zeros(len(eta))
    for label, chances in enumerate(family.predict(eta).T):
        scores = family.row_scores(np.full(len(eta), label), eta).sum(axis=1)
        total += np.where(chances > 0, chances * scores**2, 0)
    return total
