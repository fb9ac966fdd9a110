"""The folded engine and its parts."""
