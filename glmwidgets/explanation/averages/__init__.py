"""Effects for everyone: predictions averaged over rows, with errors by the delta method.

`scenarios` says what is done to every row, `sums` averages the predictions that follow,
`estimates` compares those averages, and `tables` lays them out.
"""
