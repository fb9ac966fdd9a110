"""Fit the segments of a piecewise-affine unit: evenly as the paper does, or for the least maximum error."""
