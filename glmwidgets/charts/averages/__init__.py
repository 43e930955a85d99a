"""The frames and sentences of effects for everyone. They speak of predictions, never of causes."""
