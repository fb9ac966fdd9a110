"""A design as frozen integer data, free of Amaranth."""
