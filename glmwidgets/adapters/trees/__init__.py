"""Trees, forests and boosters, explained by path-dependent SHAP values on their raw output."""
