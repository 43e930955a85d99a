"""Adapters turn fitted models into sums of terms. Each library's is imported only when needed."""

from collections.abc import Callable
from copy import copy
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from glmwidgets.adapters.base import Adapter
from glmwidgets.adapters.columns.forms import in_form, takes_documents
from glmwidgets.adapters.linear import LinearAdapter
from glmwidgets.adapters.methods import imbalance_of
from glmwidgets.adapters.snapshot import snapshot
from glmwidgets.data.split import Split
from glmwidgets.data.table import Name
from glmwidgets.errors import SettingError, UnsupportedModelError
from glmwidgets.fitting.design import Offset
from glmwidgets.fitting.fit import Fit
from glmwidgets.models.base import TableEstimator
from glmwidgets.models.glm import GLM
from glmwidgets.models.trees import TreeEstimator

if TYPE_CHECKING:
    from glmwidgets.adapters.columns.pipelines import Lineage
    from glmwidgets.adapters.scikit import Unwrapped

SUPPORTED = (
    "Supported: glmwidgets' own models; scikit-learn's linear regressors, logistic classifiers, "
    "trees, forests and gradient boosting, bare or in a Pipeline or search; statsmodels' GLM, GEE, "
    "OLS, WLS, Logit, Probit, Poisson, NegativeBinomial and MNLogit results; glum; LightGBM; "
    "XGBoost; interpret's EBM. For other linear models, see glmwidgets.adapters.register."
)
_READERS: dict[type, Callable[[Any], dict[str, Any]]] = {}


def register(model_class: type, read: Callable[[Any], dict[str, Any]]) -> None:
    """Teach `explain` another library's linear model.

    Parameters
    ----------
    read
        Takes a fitted model and returns a dict of ``coef``, ``intercept`` and ``predict`` (a
        function from rows to the model's own means, which is checked). Optionally also
        ``transform`` (from rows to design columns), ``family``, ``link`` and ``classes``.
    """
    _READERS[model_class] = read


def adapt(
    model: Any, train: Split | None, offset: Offset, reserved: list[Name]
) -> tuple[Adapter, Split]:
    """The adapter of a fitted model, and the rows under the model's column names.

    The adapter holds nothing that the user can change by refitting or editing the model.
    """
    try:
        if _library(model) == "statsmodels" and hasattr(model, "params"):
            from glmwidgets.adapters import from_statsmodels

            return from_statsmodels.adapt(model, train, offset)
        if _library(model) == "statsmodels":
            raise SettingError("Pass the result of the statsmodels model's fit(), not the model.")
        if train is None:
            raise SettingError("explain() needs the rows too: explain(model, X, y).")
        if isinstance(model, GLM):
            model = snapshot(model)
            return _ours(model, model.fit_), train
        return _adapt_wrapped(model, train, offset, reserved + offset.columns)
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"{error} {SUPPORTED}") from None


def _ours(model: GLM, fit: Fit) -> Adapter:
    adapter = LinearAdapter(fit, model.columns_, model.named_)
    adapter.estimator = copy(model)  # whoever asks for it may fit it again
    adapter.imbalance = imbalance_of(model)
    return adapter


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _adapt_wrapped(
    model: Any, train: Split, offset: Offset, reserved: list[Name]
) -> tuple[Adapter, Split]:
    from glmwidgets.adapters.decisions import threshold_of
    from glmwidgets.adapters.scikit import Unwrapped
    from glmwidgets.adapters.trees import reading

    unwrapped = Unwrapped.of(snapshot(model))
    final = unwrapped.final
    reading.keep_best_iteration(Unwrapped.of(model).final, final)
    if isinstance(final, TableEstimator):
        train = train.with_table(final.table_for(train.preview.table))
        adapter = _ours_wrapped(unwrapped, train)
        given: Callable[[Any], Any] = partial(in_form, "pandas", final.columns_)
    else:
        adapter, train, lineage = _theirs(unwrapped, train, offset, reserved)
        adapter.texts, given = frozenset(lineage.atoms.texts), lineage.source.run
        if takes_documents(model):
            adapter.document_column = (lineage.source.names or [])[0]
    if unwrapped.decision is not None:
        adapter.threshold = threshold_of(unwrapped, adapter, train.preview.table, given)
    if unwrapped.target is not None:
        adapter.imbalance = "undoing the target's transform does not give its mean"
    elif unwrapped.calibration is None:
        adapter.imbalance = imbalance_of(final)
    return adapter, train


def _ours_wrapped(model: "Unwrapped", train: Split) -> Adapter:
    from glmwidgets.adapters.trees import reading

    final = model.final
    if model.steps or model.target or (model.calibration is not None and isinstance(final, GLM)):
        raise UnsupportedModelError(
            f"A {type(final).__name__} does its own preprocessing, and cannot be explained inside "
            "this wrapper. Give it the raw columns, or use a scikit-learn model as the last step."
        )
    if isinstance(final, TreeEstimator):
        return reading.ours(final, train, model.calibration)
    return _ours(final, final.fit_.after_search() if model.searched else final.fit_)


def _theirs(
    model: "Unwrapped", train: Split, offset: Offset, reserved: list[Name]
) -> tuple[Adapter, Split, "Lineage"]:
    from glmwidgets.adapters import scikit
    from glmwidgets.adapters.columns.pipelines import Lineage
    from glmwidgets.adapters.foreign import ForeignAdapter
    from glmwidgets.adapters.trees import reading

    final = model.final
    read = next((_READERS[kind] for kind in type(final).__mro__ if kind in _READERS), None)
    ensemble = None if read else reading.ensemble_of(final)
    if not (read or ensemble or (hasattr(final, "coef_") and hasattr(final, "intercept_"))):
        raise UnsupportedModelError(
            f"A {type(final).__name__} is not a sum of terms that we can read."
        )
    table, names, form = model.inputs(train.preview.table, reserved)
    train = train.with_table(table)
    described = {} if read is None else read(final)
    steps = list(model.steps)
    if "transform" in described:
        steps.append(("transform", SimpleNamespace(transform=described["transform"])))
    lineage = Lineage(steps, table, names, form)
    adapter: Adapter
    if ensemble is not None:
        adapter = reading.theirs(model, ensemble, lineage, train, offset)
        return adapter, train, lineage
    is_glum = read is None and _library(final) == "glum"
    if read is not None:
        foreign = scikit.described(model, lineage, described)
    elif is_glum:
        from glmwidgets.adapters import from_glum

        y = train.preview.y
        labels = y is None or bool(y.isin([0, 1]).all())
        foreign = from_glum.linear(model, lineage, offset, labels)
    else:
        foreign = scikit.linear(model, lineage)
    adapter = ForeignAdapter(foreign, train, names + offset.columns, table.named)
    adapter.forgets_offset = is_glum
    return adapter, train, lineage
