"""Charts: pure functions from a selection to a frame, and its live and static drawings."""
