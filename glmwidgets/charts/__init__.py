"""Charts: pure functions from a selection to a frame, and the bqplot drawing of a frame."""
