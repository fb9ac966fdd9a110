"""Progress on standard error, for work that turns out to be slow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_QUIET_SECONDS = 1.5
_CONSOLE = Console(stderr=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar toward `total`. Away from a terminal, one line stands for the bar."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=_CONSOLE, transient=True, redirect_stdout=False)
    task = bar.add_task(description, total=total)
    show = bar.start if _CONSOLE.is_terminal else lambda: _CONSOLE.out(f"{description} ...", highlight=False)
    timer = threading.Timer(_QUIET_SECONDS, show)
    timer.start()
    try:
        yield lambda amount: bar.advance(task, amount)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
