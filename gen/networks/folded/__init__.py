"""Choose the formats and the schedule of a folded network."""
