"""Bands and groups that are chosen from the target. Start with `rounds`."""

BAND_DIRECTIONS = {"bands": 0, "increasing bands": 1, "decreasing bands": -1}
GROUPS = "groups"
CHOSEN_FORMS = [*BAND_DIRECTIONS, GROUPS]
