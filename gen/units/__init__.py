"""Generators of activation units."""
