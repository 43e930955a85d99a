"""Limits of size, checked before anything large is built."""

from math import comb, prod
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from glmwidgets.data.split import classes_of, target_name
from glmwidgets.errors import DataError, SettingError
from glmwidgets.fitting.design import Block

MAX_COEFFICIENTS = 8000  # without a penalty; the information matrix is then 512 MB
MAX_DESIGN_COLUMNS = 2_000_000
MAX_BUILT_CELLS = 1_000_000_000  # 8 GB, for transformed and multiplied numeric columns
MAX_TERMS = 50_000
MAX_CLASSES = 100
_SMALLER = "Use fewer columns or interactions, or a lower degree."


def check_terms(count: int, most: int) -> None:
    """Refuse more terms than can be listed."""
    if count > most:
        size = f"{count:,}" if count < 1e15 else f"about 1e{len(str(count)) - 1}"
        raise SettingError(
            f"The model would have {size} terms, and the limit is {most:,}. {_SMALLER}"
        )


def check_classes(y: pd.Series) -> None:
    """Refuse a target with so many classes that it is more likely a quantity or an ID."""
    if (count := len(classes_of(y))) > MAX_CLASSES:
        raise DataError(
            f"The target {target_name(y)!r} has {count:,} classes, and the limit is {MAX_CLASSES}. "
            "Merge some or, if it is a quantity, use a family for numbers, such as 'gaussian'."
        )


def check_coefficients(count: int) -> None:
    """Refuse more coefficients than can be fitted without a penalty."""
    if count > MAX_COEFFICIENTS:
        raise SettingError(
            f"The model has {count:,} coefficients, and at most {MAX_COEFFICIENTS:,} can be fitted "
            "without a penalty. Drop columns, or use an estimator with l1_regularization or "
            "l2_regularization."
        )


def check_smooth_coefficients(count: int) -> None:
    """Refuse more coefficients than the smoothness of terms can be estimated among."""
    if count > MAX_COEFFICIENTS:
        raise SettingError(
            f"The model has {count:,} coefficients, and with smooth or shrunk terms the limit is "
            f"{MAX_COEFFICIENTS:,}. Drop columns or pairs, or give a category with very many "
            "levels the 'groups' or 'target' transform."
        )


def check_size(blocks: list[Block], rows: int, penalised: bool) -> None:
    """Refuse a design that would not fit in memory."""
    built = sum(
        prod(f.width for f in block.factors if f.measured)
        for block in blocks
        if not block.is_lines and any(f.measured for f in block.factors)
    )
    _check_cells(sum(prod(block.shape) for block in blocks), built, rows)
    if not penalised:
        check_coefficients(1 + sum(int(block.free.sum()) for block in blocks))


def check_pipeline(model: Any, rows: int, columns: int) -> None:
    """Refuse an unfitted scikit-learn pipeline whose polynomial would not fit in memory."""
    _least_width(model, rows, columns)


def _least_width(step: Any, rows: int, width: int) -> int:
    """The fewest columns that a step can give for ``width``."""
    if isinstance(step, Pipeline):
        for _, each in step.steps:
            width = _least_width(each, rows, width)
        return width
    if isinstance(step, ColumnTransformer):
        listed = [(each, key) for _, each, key in step.transformers if hasattr(key, "__len__")]
        return sum(
            _least_width(each, rows, 1 if isinstance(key, str) else len(key))
            for each, key in listed
        )
    if isinstance(step, PolynomialFeatures):
        low, high = step.degree if isinstance(step.degree, tuple | list) else (1, step.degree)
        width = sum(
            comb(width + (k - 1) * (not step.interaction_only), k)
            for k in range(max(low, 1), high + 1)
        )
        _check_cells(width, width, rows)
        return width
    keeps_columns = type(step).__name__.endswith(("Scaler", "Imputer", "Encoder"))
    return width if keeps_columns or step == "passthrough" else 0


def _check_cells(columns: int, built: int, rows: int) -> None:
    if columns > MAX_DESIGN_COLUMNS or built * rows > MAX_BUILT_CELLS:
        raise SettingError(
            f"The design would have {columns:,} columns, {built:,} of them computed for each of "
            f"{rows:,} rows. The limits are {MAX_DESIGN_COLUMNS:,} columns and "
            f"{MAX_BUILT_CELLS:,} computed values. {_SMALLER}"
        )
