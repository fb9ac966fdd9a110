"""Learning: in floating point, and on a trainer."""
