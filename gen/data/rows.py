"""Read rows of features, with their labels or targets."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gen.data import numbers
from gen.data.columns import Columns, Wanted
from gen.data.layout import Layout, find_layout, is_comment, records
from gen.progress import progress
from hdl.design.errors import InputError, require
from hdl.design.format import Reals


@dataclass(frozen=True, eq=False)
class Rows:
    """`values` is rows × features. `labels` is the label column as text, and `targets` is rows × targets."""

    values: Reals
    features: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None
    targets: Reals | None = None


def read_rows(
    source: str | os.PathLike[str] | ArrayLike,
    *,
    width: int,
    features: Sequence[str] | None = None,
    label: str | None = None,
    targets: int = 0,
) -> Rows:
    """Read rows of `width` features from a CSV file, a .npy file, an array or a data frame.

    Named columns are put in the order of `features`. `label` gives the label or target columns, by names or
    by numbers from 1 with commas between them, or as `last`; without it they are known by their header.
    `Rows.targets` is set if there are `targets` such columns of numbers. A table need not have any.
    """
    wanted = Wanted(width, features, label, targets)
    if not isinstance(source, str | os.PathLike):
        return _from_array(source, wanted)
    path = Path(source)
    try:
        with progress(f"Reading {path.name}"):
            return _from_array(_load(path), wanted) if path.suffix.lower() == ".npy" else _from_csv(path, wanted)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _load(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception:  # NumPy's header parser fails in many ways
        raise InputError("the file is damaged, or is no .npy array of numbers") from None


def _from_array(source: Any, wanted: Wanted) -> Rows:
    header = [str(name) for name in source.columns] if hasattr(source, "columns") else None
    try:
        table = np.asarray(source)
    except ValueError:
        raise InputError("the rows have different lengths") from None
    require(table.ndim and table.size, "there are no rows")
    require(not np.ma.is_masked(source), "some values are masked as missing")
    if table.ndim == 1:
        table = table[:, None] if wanted.width == 1 else table[None]
    table = table.reshape(len(table), -1)
    columns = wanted.choose(header, table.shape[1])
    labels = tuple(map(str, table[:, columns.answers[0]].tolist())) if len(columns.answers) == 1 else None
    targets = _finite(table, columns.answers) if _has_targets(columns, labels, wanted) else None
    return Rows(_finite(table, columns.features), columns.names, labels, targets)


def _finite(table: np.ndarray, columns: list[int]) -> Reals:
    require(table.dtype.kind in "biufOU", f"the values are not real numbers, but {table.dtype}")
    try:
        values = np.asarray(table.take(columns, axis=1), dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"a value is not a number: {error}") from None
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(f"row {row + 1}, column {columns[column] + 1}: {values[row, column]} is not a finite number")
    return values


def _has_targets(columns: Columns, labels: Sequence[str] | None, wanted: Wanted) -> bool:
    count = len(columns.answers)
    require(
        count <= 1 or wanted.targets in (0, count), f"there are {count} target columns for {wanted.targets} outputs"
    )
    return count > 1 or (count == wanted.targets and any(map(numbers.is_number, labels or ())))


def _from_csv(path: Path, wanted: Wanted) -> Rows:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as CSV UTF-8") from None
    layout = find_layout(lines, wanted)
    columns = wanted.choose(layout.header, layout.count)
    line_numbers, features, answers = _split(lines, layout, columns)
    del lines

    def where(chosen: list[int]) -> Callable[[int, int], str]:
        names = [repr(name) for name in layout.header or ()] or range(1, layout.count + 1)
        return lambda row, column: f"row {line_numbers[row]}, column {names[chosen[column]]}"

    labels = tuple(map(str.strip, answers)) if len(columns.answers) == 1 and any(map(str.strip, answers)) else None
    if labels and "" in labels:
        raise InputError(f"{where(columns.answers)(labels.index(''), 0)}: the cell is empty")
    if not _has_targets(columns, labels, wanted):
        return Rows(numbers.parse(features, layout.separator, where(columns.features)), columns.names, labels)
    # Features and targets are read as one, because either may be what shows the decimal mark.
    rows = list(map(numbers.CELL.join, zip(features, answers, strict=True)))
    values = numbers.parse(rows, layout.separator, where(columns.features + columns.answers))
    return Rows(values[:, : wanted.width], columns.names, labels, values[:, wanted.width :])


def _split(lines: list[str], layout: Layout, columns: Columns) -> tuple[list[int], list[str], list[str]]:
    """For each row of data: its line number, its features' cells joined, and its answers' cells joined."""
    line_numbers, features, answers = [], [], []
    feature_cells, answer_cells = _joiner(columns.features), _joiner(columns.answers)
    for line, cells in records(lines, layout.separator):
        if line < layout.start or cells == layout.header or is_comment(cells):
            continue
        if len(cells) < layout.count or any(map(str.strip, cells[layout.count :])):
            raise InputError(f"row {line} has {len(cells)} cells, but the table has {layout.count} columns")
        line_numbers.append(line)
        features.append(feature_cells(cells).replace("\n", " "))
        answers.append(answer_cells(cells))
    require(features, "there are no rows below the header")
    return line_numbers, features, answers


def _joiner(columns: list[int]) -> Callable[[list[str]], str]:
    if not columns:
        return lambda _: ""
    pick = itemgetter(*columns)
    return pick if len(columns) == 1 else lambda cells: numbers.CELL.join(pick(cells))
