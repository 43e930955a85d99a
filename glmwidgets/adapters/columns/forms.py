"""The form in which another library's model takes its rows."""

import sys
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import FeatureUnion, Pipeline

from glmwidgets.data.table import Name, SparseTable, Table
from glmwidgets.errors import DataError, log_handled

Form: TypeAlias = Literal["pandas", "polars", "array", "documents"]
VECTORIZERS = (CountVectorizer, HashingVectorizer)  # TfidfVectorizer is one of the first


def in_form(form: Form, names: list[Name], table: Table) -> Any:
    """Some of a table's columns, as a model takes them."""
    data = table.frame(names)
    if isinstance(table, SparseTable):
        return sparse.csr_matrix(data)
    if form == "array":
        return data.to_numpy()
    data = data.reset_index(drop=True)
    if form == "documents":
        return data.iloc[:, 0]
    return sys.modules["polars"].from_pandas(data) if form == "polars" else data


def working_form(
    usual: Form, predict: Callable[[Any], Any], names: list[Name], table: Table
) -> Form:
    """The usual form, unless a model takes only Polars. scikit-learn keeps no record of that."""
    if "polars" not in sys.modules or isinstance(table, SparseTable):
        return usual
    row = table.take([0])
    forms: list[Form] = [usual, "polars"]
    for form in forms:
        try:
            predict(in_form(form, names, row))
        except Exception:  # from the user's own steps, which may raise anything
            log_handled(f"The model refused its rows as {form}")
        else:
            return form
    return usual


def takes_documents(model: Any) -> bool:
    """Whether a model starts with a text vectorizer, and so takes a list of texts, not a table."""
    if isinstance(model, Pipeline):
        steps = (step for _, step in model.steps if step is not None and step != "passthrough")
        return takes_documents(next(steps, None))
    if isinstance(model, FeatureUnion):
        return any(takes_documents(part) for _, part in model.transformer_list)
    if isinstance(model, VECTORIZERS):
        return True
    inner = getattr(model, "estimator", getattr(model, "regressor", None))  # of a wrapper
    return inner is not None and takes_documents(inner)


def documents_framed(documents: Any, name: Name | None = None) -> Any:
    """A list, array or Series of texts as a table of one column. A table is left as it is."""
    if isinstance(documents, str):
        raise DataError(f"Pass a list of texts, as in [{documents[:20]!r}].")
    is_series = hasattr(documents, "to_frame") and hasattr(documents, "name")
    is_list = isinstance(documents, list | tuple | np.ndarray)
    if not is_series and not (is_list and all(isinstance(text, str) for text in documents)):
        return documents
    own = documents.name if is_series else None
    name = next(each for each in (name, own, "text") if each not in (None, ""))
    if is_series:
        return documents.rename(name).to_frame()
    return pd.DataFrame({name: list(documents)})


def text_column(table: Table, columns: list[Name]) -> Name:
    """Which of some columns a model that `takes_documents` reads."""
    texts = [name for name in columns if not table.is_numeric(name)]
    if len(texts) != 1:
        raise DataError(
            f"The model takes one column of text, and X has {len(texts)}. Pass only the texts that "
            "it was fitted on."
        )
    return texts[0]
