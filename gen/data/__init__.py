"""Rows of real numbers: read from CSV as people save it, from .npy or from an array, and written as CSV."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from numpy.typing import ArrayLike

from gen.data.arrays import read_array, read_npy, with_answers
from gen.data.columns import Wanted
from gen.data.labels import class_numbers, label_key
from gen.data.rows import Rows
from gen.data.text import read_csv
from gen.data.writer import dumps_rows
from gen.progress import progress
from hdl.errors import InputError

__all__ = ["Rows", "class_numbers", "dumps_rows", "label_key", "read_rows"]


def read_rows(
    source: str | os.PathLike[str] | ArrayLike,
    *,
    width: int,
    features: Sequence[str] | None = None,
    label: str | None = None,
    targets: int = 0,
    only: str = "",
) -> Rows:
    """Read rows of `width` features from a CSV file, a .npy file, an array or a data frame.

    Named columns are put in the order of `features`. `label` gives the label or target columns, by names or
    by numbers from 1 with commas between them, or as `last`; without it they are known by their header. It may also be
    the path of a .npy file that holds them.
    `Rows.targets` is set if there are `targets` such columns of numbers. A table need not have any.
    For a table that is no network's, `only` says what its columns are, and it may have no others.
    """
    if label and label.lower().endswith(".npy"):
        rows = read_rows(source, width=width, features=features)
        with _named(Path(label)):
            return with_answers(rows, Path(label), targets)
    wanted = Wanted(width, features, label, targets, only)
    if not isinstance(source, str | os.PathLike):
        return read_array(source, wanted)
    path = Path(source)
    with _named(path), progress(f"Reading {path.name}"):
        return read_npy(path, wanted) if path.suffix.lower() == ".npy" else read_csv(path, wanted)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    """Put the file's name in any failure to read it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
