"""What a linear model lacks, from score tests on its residuals. Start with `table.py`."""
