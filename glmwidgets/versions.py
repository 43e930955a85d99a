"""What differs between the oldest and the newest versions of the libraries that we support."""

import re
import warnings
from collections import UserList
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import KBinsDiscretizer

_PANDAS_3 = int(pd.__version__.split(".")[0]) >= 3
# Whether a sigmoid calibration is of the log-odds of a classifier's probability.
CALIBRATES_LOG_ODDS = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2])) >= (1, 10)
_HAS_QUANTILE_METHOD = hasattr(KBinsDiscretizer(), "quantile_method")  # from scikit-learn 1.7
_WEIGHTED_QUANTILES = ("averaged_inverted_cdf", "inverted_cdf")  # the others take no weights


def unshared(data: Any) -> Any:
    """A frame or Series that the user's later changes do not reach."""
    copies_on_write = _PANDAS_3 or pd.options.mode.copy_on_write is True
    return data.copy(deep=not copies_on_write)


def with_plain_text(rows: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    """The frame with some columns of text as pd.read_csv gives them, with NaN for a gap."""
    if _PANDAS_3:
        return rows.astype(dict.fromkeys(names, "str"))
    rows = rows.copy(deep=False)
    for name in names:
        rows[name] = pd.Series(rows[name].to_numpy(object, na_value=np.nan), rows.index, object)
    return rows


def quantile_bins(count: int, **settings: Any) -> KBinsDiscretizer:
    """A discretizer into bins of equal weight."""
    if _HAS_QUANTILE_METHOD:
        settings["quantile_method"] = _WEIGHTED_QUANTILES[0]
    return KBinsDiscretizer(count, **settings)


def fit_bins(discretizer: KBinsDiscretizer, values: Any, weights: Any) -> None:
    """Fit a discretizer, with a kind of quantile that takes weights if there are any."""
    if weights is not None and _HAS_QUANTILE_METHOD:
        if discretizer.quantile_method not in _WEIGHTED_QUANTILES:
            discretizer.set_params(quantile_method=_WEIGHTED_QUANTILES[0])
    discretizer.fit(values, sample_weight=weights)


def branch_columns(key: Any) -> Any:
    """What selects a ColumnTransformer's branch. scikit-learn 1.6 warns if the remainder's is read."""
    return key.data if isinstance(key, UserList) else key


def concatenated(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    """Frames end to end. pandas 2 warns that pandas 3 types a column with only gaps differently."""
    if _PANDAS_3:
        return pd.concat(pieces)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return pd.concat(pieces)


def penalised_logistic(alpha: float, l1_share: float, **settings: Any) -> LogisticRegression:
    """A logistic regression with this penalty on its summed loss."""
    model = LogisticRegression(**settings)
    if model.l1_ratio is not None:
        model.set_params(l1_ratio=l1_share)
    elif l1_share:  # before scikit-learn 1.8, the share counts only if the penalty is named too
        model.set_params(penalty="elasticnet", l1_ratio=l1_share)
    has_alpha = hasattr(model, "alpha")  # which takes the place of C from scikit-learn 1.10
    return model.set_params(**({"alpha": alpha} if has_alpha else {"C": 1 / alpha}))


def without_toolbar(figure: Any) -> dict[str, bool]:
    """The keyword that hides the toolbar of bqplot's Figure, which has one from bqplot 0.13."""
    return {"display_toolbar": False} if hasattr(figure, "display_toolbar") else {}
