"""Changing a model and refitting it, judged on the training rows alone."""

from glmwidgets.tuning.tuner import Tuner

__all__ = ["Tuner"]
