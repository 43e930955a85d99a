"""scikit-learn estimators that take raw DataFrames."""

from glmwidgets.models.gam import GAMClassifier, GAMRegressor
from glmwidgets.models.glm import GLMClassifier, GLMRegressor
from glmwidgets.models.trees import (
    DRFClassifier,
    DRFRegressor,
    GBMClassifier,
    GBMRegressor,
    TreeClassifier,
    TreeRegressor,
)

__all__ = [
    "DRFClassifier",
    "DRFRegressor",
    "GAMClassifier",
    "GAMRegressor",
    "GBMClassifier",
    "GBMRegressor",
    "GLMClassifier",
    "GLMRegressor",
    "TreeClassifier",
    "TreeRegressor",
]
