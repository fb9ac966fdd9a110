"""The two papers' experiments, and the error theory that the first leaves open."""
