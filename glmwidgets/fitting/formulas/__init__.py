"""R's formulas. formulaic expands the terms, and Python evaluates what is inside each.

text → `parser` → `terms` → `translation` → `expressions` → `formula` → a design
"""
