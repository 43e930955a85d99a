"""PiML's GLM workflow. It only delegates."""

from glmwidgets.experiment.experiment import Experiment

__all__ = ["Experiment"]
