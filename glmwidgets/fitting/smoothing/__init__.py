"""Penalised terms, whose smoothness is estimated: curves, shrunk levels, and surfaces for pairs."""

DIRECTIONS = {"smooth": 0, "increasing": 1, "decreasing": -1}
SHRINK = "shrink"
SMOOTH_FORMS = [*DIRECTIONS, SHRINK]
LINE = "line"  # the transform that keeps a number straight, where it would be a curve
