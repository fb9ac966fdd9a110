"""Benches that play a stimulus on a design's pins and record the response, on any simulator."""
