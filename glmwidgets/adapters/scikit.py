"""scikit-learn's wrappers and linear models."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from glmwidgets.adapters.columns.forms import Form, takes_documents, text_column, working_form
from glmwidgets.adapters.columns.pipelines import Lineage
from glmwidgets.adapters.foreign_model import ForeignModel
from glmwidgets.adapters.methods import method_of
from glmwidgets.data.table import Array, Name, Table
from glmwidgets.errors import UnsupportedModelError, plain
from glmwidgets.fitting.families import HUBER, Family, as_family
from glmwidgets.fitting.inference.validity import Circumstances


@dataclass
class Unwrapped:
    """A model as its preprocessing steps and last estimator, with what wraps them."""

    whole: Any
    final: Any
    steps: list[tuple[str, Any]] = field(default_factory=list)
    target: Any = None  # the transformer of a TransformedTargetRegressor
    consensus: Any = None  # the RANSACRegressor that chose the last estimator's rows
    calibration: Any = None  # the CalibratedClassifierCV
    decision: Any = None  # the wrapper whose threshold chooses the class
    searched: bool = False  # whether the target chose among several candidates

    @classmethod
    def of(cls, model: Any) -> "Unwrapped":
        """Take every known wrapper off."""
        self = cls(model, model)
        while (inner := self._unwrap(self.final)) is not None:
            self.final = inner
        return self

    def _unwrap(self, model: Any) -> Any:
        if isinstance(model, FrozenEstimator):
            return model.estimator
        if isinstance(model, Pipeline):
            self.steps += model.steps[:-1]
            return model.steps[-1][1]
        if hasattr(model, "cv_results_") and hasattr(model, "refit"):
            if not hasattr(model, "best_estimator_"):
                raise UnsupportedModelError("The search kept no model. Run it with refit=True.")
            self.searched |= len(model.cv_results_["params"]) > 1
            return model.best_estimator_
        if isinstance(model, TransformedTargetRegressor) and self.target is None:
            self.target = model.transformer_
            return model.regressor_
        if isinstance(model, CalibratedClassifierCV):
            count = len(model.calibrated_classifiers_)
            if count > 1 or model.method != "sigmoid" or len(model.classes_) > 2:
                raise UnsupportedModelError(
                    f"This CalibratedClassifierCV ({count} model(s), {model.method}, "
                    f"{len(model.classes_)} classes) is not a sum on any scale. With two classes, "
                    "method='sigmoid' and ensemble=False it is."
                )
            self.calibration = model
            return model.calibrated_classifiers_[0].estimator
        if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            if self.decision is None and self.calibration is None:  # else it is never asked
                self.decision = model
            return getattr(model, "estimator_", model.estimator)  # which may be fitted already
        if isinstance(model, RFE):
            self.steps.append((type(model).__name__, model))
            return model.estimator_
        if isinstance(model, linear_model.RANSACRegressor):
            self.consensus = model
            return model.estimator_
        return None

    def inputs(self, table: Table, reserved: list[Name]) -> tuple[Table, list[Name], Form]:
        """The table under the model's names, the columns it takes, and in what form."""
        columns = [name for name in table.names if name not in reserved]
        if takes_documents(Pipeline(self.steps)):
            return table, [text_column(table, columns)], "documents"
        first = next((s for _, s in self.steps if s is not None and s != "passthrough"), self.final)
        names = _input_names(first, table)
        names = _input_names(self.whole, table) if names is None and first is self.final else names
        if names is not None:
            table = table.conformed(list(names), True, type(first).__name__)
            table.require(list(names))
            return table, list(names), self._form("pandas", list(names), table)
        count = getattr(first, "n_features_in_", None)
        if count is not None and count != len(columns):
            raise UnsupportedModelError(
                f"The model takes {count} columns and does not know their names, but X has "
                f"{len(columns)}. Pass exactly the columns that it was fitted on."
            )
        # A step that was fitted on a frame with text names would have kept them.
        is_frame = table.named and (count is None or not isinstance(columns[0], str))
        return table, columns, self._form("pandas" if is_frame else "array", columns, table)

    def _form(self, usual: Form, names: list[Name], table: Table) -> Form:
        return working_form(usual, self.predict, names, table) if self.steps else usual

    def predict(self, data: Any) -> Array:
        """The whole model's own means or probabilities."""
        return (
            self.whole.predict_proba(data)
            if is_classifier(self.final)
            else self.whole.predict(data)
        )

    def backward(self, scores: Array) -> Array:
        """Undo the target's transform."""
        return np.asarray(self.target.inverse_transform(scores)).reshape(scores.shape)


def _input_names(model: Any, table: Table) -> list[Name] | None:
    """The columns that a model or step was fitted on, if it knows their names."""
    if getattr(model, "formula", None) is not None:  # glum
        return [name for name in table.names if name in model.X_model_spec_.required_variables]
    is_ebm = hasattr(model, "term_scores_")
    if hasattr(model, "term_names_") and not is_ebm:  # glum, which makes names up for an array
        names = list(dict.fromkeys(model.term_names_))
        return None if names[0] == "_col_0" else names
    if hasattr(model, "feature_name_") or hasattr(
        model, "feature_name"
    ):  # LightGBM rewrites spaces
        own = {str(name).replace(" ", "_"): name for name in table.names}
        names = model.feature_name_ if hasattr(model, "feature_name_") else model.feature_name()
        return None if names[0] == "Column_0" else [own.get(name, name) for name in names]
    if is_ebm and model.feature_names_in_[0] == "feature_0000":
        return None  # interpret, which makes names up for an array
    known = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    own = {str(name): name for name in table.names}  # XGBoost turns every name into text
    return None if known is None else [own.get(name, name) for name in known]


def linear(model: Unwrapped, lineage: Lineage) -> ForeignModel:
    """Read a linear regressor or logistic classifier."""
    final, name = model.final, type(model.final).__name__
    slopes = np.atleast_2d(final.coef_.toarray() if sparse.issparse(final.coef_) else final.coef_)
    coef = np.c_[np.broadcast_to(final.intercept_, len(slopes)), slopes].T.astype(float)
    classes = final.classes_.tolist() if is_classifier(final) else None
    if classes is None and len(slopes) > 1:
        raise UnsupportedModelError(
            f"This {name} predicts {len(slopes)} targets. Fit one model for each."
        )
    family = (
        _regression_family(final)
        if classes is None
        else as_family("multinomial" if len(classes) > 2 else "binomial")
    )
    if (
        classes
        and model.calibration is None
        and not isinstance(final, linear_model.LogisticRegression)
    ):
        if getattr(final, "loss", None) != "log_loss" or len(classes) > 2:
            raise UnsupportedModelError(
                f"This {name} gives no logistic probabilities. Use LogisticRegression or, for two "
                "classes, wrap it in CalibratedClassifierCV(ensemble=False)."
            )

    def predict(table: Table) -> Array:
        return model.predict(lineage.source.run(table))

    if isinstance(final, PLSRegression):  # its intercept_ is for centred columns
        row = lineage.run(lineage.table.take([0]))
        coef[0] = np.ravel(final.predict(row)) - np.asarray(row, float)[0] @ coef[1:]
    if model.calibration is not None:  # a sigmoid of the score is a rescaling of the coefficients
        rows = lineage.table.take(range(min(len(lineage.table), 500)))
        score, odds = final.decision_function(lineage.run(rows)), special.logit(predict(rows)[:, 1])
        usable = np.abs(odds) < 15
        times, plus = np.linalg.lstsq(np.c_[score, np.ones(len(score))][usable], odds[usable])[0]
        coef = coef * times + plus * (np.arange(len(coef)) == 0)[:, None]
    result = ForeignModel(
        lineage.atoms, lineage.columns, coef, family, predict, classes,
        getattr(final, "fit_intercept", True), notes=lineage.notes,
        circumstances=_circumstances(model, lineage),
    )  # fmt: skip
    if isinstance(final, linear_model.HuberRegressor):
        result.loss = HUBER
    if model.target is not None:
        result.family, result.backward = transformed_family(family), model.backward
        result.forward = lambda y: np.asarray(model.target.transform(y))
    return result


def described(model: Unwrapped, lineage: Lineage, parts: dict[str, Any]) -> ForeignModel:
    """A model of another library, from what its registered reader returned."""
    slopes = np.atleast_2d(parts["coef"])
    classes = None if parts.get("classes") is None else list(map(plain, parts["classes"]))
    coef = np.c_[np.broadcast_to(parts["intercept"], len(slopes)), slopes].T.astype(float)
    family = as_family(parts.get("family", "gaussian"), parts.get("link"))

    def predict(table: Table) -> Array:
        rows = lineage.source.run(table)
        return parts["predict"](Pipeline(model.steps).transform(rows) if model.steps else rows)

    circumstances = Circumstances(saw_target=lineage.saw_target, searched=model.searched)
    return ForeignModel(
        lineage.atoms, lineage.columns, coef, family, predict, classes,
        circumstances=circumstances, notes=lineage.notes,
    )  # fmt: skip


def transformed_family(family: Family) -> Family:
    """The family of a model inside a TransformedTargetRegressor."""
    if family.link_name != "identity":
        raise UnsupportedModelError(
            "A transformed target under a link is not supported. Use one or the other."
        )
    return as_family("gaussian")


def _regression_family(model: Any) -> Family:
    if isinstance(model, linear_model.TweedieRegressor):
        link = ("log" if model.power > 0 else "identity") if model.link == "auto" else model.link
        return (
            as_family("gaussian", link)
            if model.power == 0
            else as_family("tweedie", link, model.power)
        )
    names = {"PoissonRegressor": "poisson", "GammaRegressor": "gamma"}
    return as_family(
        next((names[k.__name__] for k in type(model).__mro__ if k.__name__ in names), "gaussian")
    )


def _circumstances(model: Unwrapped, lineage: Lineage) -> Circumstances:
    method = method_of(model.final if model.consensus is None else model.consensus)
    return replace(
        method,
        calibrated=model.calibration is not None,
        saw_target=lineage.saw_target or method.saw_target,
        searched=model.searched or method.searched,
    )
