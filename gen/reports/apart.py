"""Make units by their own commands, one on each core.

`multiprocessing` would either fork a process that has threads, or run the caller's script again in each child.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

from gen.options import command_line
from gen.output.core import Core
from gen.output.folder import load
from gen.units.unit import unit
from hdl.errors import CheckFailed

Request = dict[str, Any]  # the arguments of `unit`


@contextmanager
def units_apart(requests: Sequence[Request], processes: int) -> Iterator[Iterator[Core | None]]:
    """Start on `requests`, from the last, and yield their units in order; None for one that cannot be made.

    With one process, and wherever a child fails, the work is done in this one.
    """
    pool = ThreadPoolExecutor(processes)
    try:
        children = [pool.submit(_in_child, each) if processes > 1 else None for each in reversed(requests)][::-1]
        yield ((child and child.result()) or _made(each) for child, each in zip(children, requests, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _made(request: Request) -> Core | None:
    with suppress(CheckFailed):
        return unit(**request)
    return None


def _in_child(request: Request) -> Core | None:
    _, *words = shlex.split(command_line(unit, request))
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with TemporaryDirectory(prefix="affina-") as scratch, suppress(OSError, subprocess.CalledProcessError):
        command = [sys.executable, "-P", "-m", "gen", *words, "-o", scratch]
        subprocess.run(command, env=os.environ | paths, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        made = load(scratch)
        return Core(made.design, made.report)
    return None
