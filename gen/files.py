"""Write files whole or not at all."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
from filelock import FileLock

from hdl.design.errors import InputError, require


def to_json(value: object) -> bytes:
    """Indented JSON."""
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_files(folder: Path, files: Mapping[str, bytes | str]) -> list[Path]:
    """Put all of `files` in `folder`, or none. They are written aside first, then renamed under a lock."""
    paths = [folder / name for name in files]
    for path in paths:
        require(not path.is_dir(), f"cannot write {path}: it is a folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as aside:
            for name, contents in files.items():
                Path(aside, name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
            with _lock(folder):
                try:
                    _move_all(Path(aside), folder)
                except KeyboardInterrupt:
                    _move_all(Path(aside), folder)
                    raise
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return paths


def write_file(path: Path, contents: bytes | str) -> Path:
    """Replace the file at `path`, or leave it as it was."""
    return write_files(path.parent, {path.name: contents})[0]


def _lock(folder: Path) -> FileLock:
    key = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir(), f"affina-{key}.lock"), mode=0o666)


def _move_all(source: Path, folder: Path) -> None:
    for path in list(source.iterdir()):
        path.replace(folder / path.name)
