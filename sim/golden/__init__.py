"""Exact NumPy models of each kind of design."""
