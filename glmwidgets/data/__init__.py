"""The user's rows: tables, targets, input checks and the example datasets."""
