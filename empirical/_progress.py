"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

_LOG_SECONDS = 10


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[int, int], None]]:
    """A function to call with the steps done and the steps in all."""
    columns = (
        progress.TextColumn("Training: {task.percentage:.0f}% of {task.total:,} steps"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("elapsed"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    live, console, logged = sys.stderr.isatty(), Console(stderr=True), (-math.inf, -1)
    bar = progress.Progress(
        *columns, *[progress.BarColumn()] * live, console=console, redirect_stdout=False, speed_estimate_period=600
    )

    def update(done: int, total: int) -> None:
        nonlocal logged
        if not bar.tasks:
            bar.add_task("", total=total, completed=done)
            if live:
                bar.start()
        bar.update(bar.task_ids[0], completed=done)
        if not live and done != logged[1] and (done == total or time.monotonic() - logged[0] >= _LOG_SECONDS):
            logged = (time.monotonic(), done)
            console.print(bar)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
