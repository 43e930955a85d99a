"""The Tune page: change a copy of the model, and watch it refit."""

from glmwidgets.widgets.tune.page import tune_page

__all__ = ["tune_page"]
