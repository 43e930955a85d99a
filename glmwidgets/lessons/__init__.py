"""Small widgets that each teach one idea. Each runs with no arguments and no network."""

from glmwidgets.lessons.centres import centring
from glmwidgets.lessons.ensembles import boosting, forest
from glmwidgets.lessons.flexibility import overfitting
from glmwidgets.lessons.lesson import Lesson
from glmwidgets.lessons.odds import logistic
from glmwidgets.lessons.parts import glm_parts
from glmwidgets.lessons.robustness import outliers
from glmwidgets.lessons.shrinkage import ridge_and_lasso
from glmwidgets.lessons.simpson import adjusting
from glmwidgets.lessons.smoothing import smoothness

__all__ = [
    "Lesson",
    "adjusting",
    "boosting",
    "centring",
    "forest",
    "glm_parts",
    "logistic",
    "outliers",
    "overfitting",
    "ridge_and_lasso",
    "smoothness",
]
