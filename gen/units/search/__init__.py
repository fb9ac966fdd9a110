"""The search behind `unit`: fold the function, fit each architecture to what remains, and minimise its tables."""
