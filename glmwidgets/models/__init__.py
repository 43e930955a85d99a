"""scikit-learn estimators that take raw DataFrames."""

from glmwidgets.models.glm import GLMClassifier, GLMRegressor

__all__ = ["GLMClassifier", "GLMRegressor"]
