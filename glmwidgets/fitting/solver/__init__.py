"""From a problem, which is a design's rows under a family, to its coefficients."""

from glmwidgets.fitting.solver.newton import Solution

__all__ = ["Solution"]  # which pickles name by this path
