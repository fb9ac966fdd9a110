"""Result files: CSV in which numbers read back exactly and users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

_FORMULA = re.compile(r"\s*(?![-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z|[-+]+\Z)[-+=@]|[\t\r]")


def as_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it as a formula. `-1` and `+` are no formulas."""
    return f"'{text}" if _FORMULA.match(text) else text


def dumps_rows(header: Sequence[str], columns: Sequence[np.ndarray | Sequence[float] | Sequence[str]]) -> str:
    """CSV text with a column for each name in `header`. Each column holds numbers or text."""
    rows = map(",".join, zip(*map(_cells, columns), strict=True))
    return "\n".join([",".join(map(_quoted, header)), *rows, ""])


def _cells(column: np.ndarray | Sequence[float] | Sequence[str]) -> list[str]:
    # Fixed-point results and labels repeat, so each distinct value is spelt once.
    distinct, positions = np.unique(column, return_inverse=True)
    spell = repr if distinct.dtype.kind in "fiu" else _quoted
    return np.array([spell(value) for value in distinct.tolist()], dtype=object)[positions].tolist()


def _quoted(text: object) -> str:
    line = io.StringIO()
    # A spreadsheet may split at semicolons or tabs as well, and so start a formula in the middle of a cell.
    quoting = csv.QUOTE_ALL if re.search("[;\t]", str(text)) else csv.QUOTE_MINIMAL
    csv.writer(line, quoting=quoting).writerow([as_text(str(text))])  # type: ignore[arg-type]
    return line.getvalue().removesuffix("\r\n")
