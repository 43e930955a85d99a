"""Column lineage: what each column of someone else's design is, in terms of the user's columns.

Names cannot carry this (``a`` = ``b_c`` and ``a_b`` = ``c`` both become ``a_b_c``), so known steps
are followed by rule and the rest are probed.
"""
