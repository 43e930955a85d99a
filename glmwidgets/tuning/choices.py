"""The settings that the Tune page offers."""

from typing import Any

from glmwidgets.data.table import Name
from glmwidgets.fitting.families import FAMILY_LINKS, REGRESSION_FAMILIES, as_family
from glmwidgets.fitting.smoothing import SMOOTH_FORMS
from glmwidgets.fitting.solver.steps import Strength
from glmwidgets.tuning import forms
from glmwidgets.tuning.tuner import Tuner

TREE_SIZES: dict[str, tuple[str, list[Any]]] = {
    "n_estimators": ("Trees", [10, 25, 50, 100, 200, 400]),
    "max_depth": ("Depth", [1, 2, 3, 4, 5, 6, 8, 10, 12]),
    "min_samples_leaf": ("Rows per leaf", [1, 2, 5, 10, 20, 50, 100]),
    "learning_rate": ("Learning rate", [0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0]),
    "subsample": ("Subsample", [0.3, 0.5, 0.7, 0.9, 1.0]),
}
_NOT_SEARCHED = (forms.LEFT_OUT, forms.OWN_BANDS)
_TREE_GRID: dict[str, list[Any]] = {
    "max_depth": [2, 3, 5, 8],
    "learning_rate": [0.03, 0.1, 0.3],
    "min_samples_leaf": [1, 20],
}


def sizes(tuner: Tuner, keyword: str) -> list[Any]:
    """The values of a keyword of trees, with the original's and the draft's. None is no limit."""
    own = [getattr(model, keyword) for model in (tuner.original.info.estimator, tuner.model)]
    return sorted({*TREE_SIZES[keyword][1], *own}, key=lambda value: (value is None, value))


def takes_l1(tuner: Tuner) -> bool:
    """Whether the draft can have an L1 penalty."""
    return not (tuner.model.fit_.is_huber or forms.has_smooth_terms(tuner))


def families(tuner: Tuner) -> list[str]:
    """The families that the draft can have."""
    fit = tuner.model.fit_
    if fit.family.needs_classes:
        return [fit.family_keyword]
    is_smooth = forms.has_smooth_terms(tuner)
    return [family for family in REGRESSION_FAMILIES if not (is_smooth and family == "huber")]


def with_family(tuner: Tuner, family: str) -> dict[str, Any]:
    """The keywords for a family. The original's family comes back with its link and power."""
    original = tuner.original.info.estimator
    firth = tuner.model.firth and as_family(family).takes_firth
    if family == original.fit_.family_keyword:
        own = {"family": original.family, "link": original.link, "power": original.power}
        return own | {"firth": firth}
    needs_log = tuner.model.exposure is not None and FAMILY_LINKS[family][0] != "log"
    return {"family": family, "link": "log" if needs_log else None, "power": None, "firth": firth}


def with_link(tuner: Tuner, link: str) -> dict[str, Any]:
    """The keyword for a link, spelt as the original spells it if it is the original's."""
    original = tuner.original.info.estimator
    own, draft = original.fit_, tuner.model.fit_
    is_own = (own.family_keyword, own.family.link_name) == (draft.family_keyword, link)
    return {"link": original.link if is_own else link}


def grids(tuner: Tuner, name: Name) -> dict[str, list[dict[str, list[Any]]]]:
    """Searches by label: over penalties, one column's transforms, or both; or over trees' sizes."""
    if not tuner.is_glm:
        return {"tree sizes": [{k: v for k, v in _TREE_GRID.items() if hasattr(tuner.model, k)}]}
    refitter = tuner.refitter
    shares = [0, 1] if takes_l1(tuner) else [0]
    strengths = [
        Strength(total, share) for share in shares for total in refitter.strengths(share)[:40:8]
    ]
    penalties: list[dict[str, list[Any]]] = [
        {"l1_regularization": [float(f"{l1:.2g}")], "l2_regularization": [float(f"{l2:.2g}")]}
        for l1, l2 in map(refitter.keywords, [Strength(), *strengths])
    ]
    if tuner.model.firth:  # which stands for no penalty, and gives way to any
        penalties[1:] = [each | {"firth": [False]} for each in penalties[1:]]
    tried = [form for form in forms.offered(tuner, name) if form not in _NOT_SEARCHED]
    if len(tried) < 2 or name in tuner.excluded:
        return {"penalties": penalties}
    present = {"transforms": tuner.draft.settings.transforms}
    options = {
        form: {
            key: [value] for key, value in (present | forms.keywords_for(tuner, name, form)).items()
        }
        for form in tried
    }
    both = [
        penalty | option
        for penalty in penalties
        for form, option in options.items()
        if not (forms.TRANSFORMS.get(form) in SMOOTH_FORMS and penalty["l1_regularization"][0])
    ]
    return {"penalties": penalties, "transforms": list(options.values()), "both": both}
