"""What can be said about a fit beyond its coefficients, and whether that is valid."""

from glmwidgets.fitting.inference.fitted import Inference
from glmwidgets.fitting.inference.uncertainty import Uncertainty

__all__ = ["Inference", "Uncertainty"]  # which pickles name by this path
