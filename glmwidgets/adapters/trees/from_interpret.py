"""interpret's explainable boosting machine, which is a sum of terms already."""

from typing import Any

import numpy as np

from glmwidgets.adapters.trees.ensemble import Ensemble
from glmwidgets.data.table import Array
from glmwidgets.errors import UnsupportedModelError
from glmwidgets.fitting.families import Family, as_family

_WORK_PER_TERM = 30  # a look-up, in the units of `Ensemble.work`
_CLASS_LINKS = {"logit": "binomial", "mlogit": "multinomial"}
_TWEEDIE_DEFAULT_POWER = 1.5


class EBM(Ensemble):
    """Its terms are the library's own, pairs included, and no SHAP values are needed."""

    kind = "explainable boosting machine"
    details = "terms"
    takes_offset = True

    def __init__(self, model: Any) -> None:
        self.model, self.family = model, _family(model)
        self.classes = model.classes_.tolist() if hasattr(model, "classes_") else None
        self.terms = [tuple(columns) for columns in model.term_features_]
        kinds = enumerate(model.feature_types_in_)
        self.categorical = frozenset(at for at, kind in kinds if kind in ("nominal", "ordinal"))
        self.work = _WORK_PER_TERM * len(self.terms)

    def shap(self, columns: Any) -> Array:
        values = self.model.eval_terms(columns)
        return values.reshape(*values.shape[:2], -1)

    def raw(self, columns: Any) -> Array:
        return self.shap(columns).sum(axis=1) + self.model.intercept_

    def splits(self) -> tuple[Array, Array]:
        columns, thresholds = [np.zeros(0, int)], [np.zeros(0)]
        for term, scores in zip(self.model.term_features_, self.model.term_scores_, strict=True):
            for axis, column in enumerate(term):
                if column in self.categorical:
                    continue
                # A column has coarser cuts for its pairs than for its own term.
                cuts = self.model.bins_[column][: len(term)][-1]
                # The first bin is for missing values, and the last for unseen ones.
                by_bin = np.moveaxis(scores, axis, 0)[1:-1].reshape(len(cuts) + 1, -1)
                thresholds.append(cuts[np.diff(by_bin, axis=0).any(axis=1)])
                columns.append(np.full(len(thresholds[-1]), column))
        return np.concatenate(columns), np.concatenate(thresholds)


def _family(model: Any) -> Family:
    link = model.link_
    if link in _CLASS_LINKS and (link == "logit") == (len(model.classes_) == 2):
        return as_family(_CLASS_LINKS[link])
    if link not in ("identity", "log"):
        raise UnsupportedModelError(f"This EBM's link, {link!r}, is not one that we know.")
    objective, _, setting = str(model.objective).replace(" ", "").lower().partition(":")
    if objective == "tweedie_deviance":
        power = float(setting.partition("=")[2] or _TWEEDIE_DEFAULT_POWER)
        return as_family("tweedie", link, power)
    name = {"poisson_deviance": "poisson", "gamma_deviance": "gamma"}.get(objective, "gaussian")
    return as_family(name, link)
