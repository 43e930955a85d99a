"""From rows to coefficients: families, the design, the solver and inference."""
