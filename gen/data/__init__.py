"""Rows of real numbers: read from CSV as people save it, from .npy or from an array, and written as CSV."""

from gen.data.labels import class_numbers
from gen.data.rows import Rows, read_rows
from gen.data.writer import dumps_rows

__all__ = ["Rows", "class_numbers", "dumps_rows", "read_rows"]
