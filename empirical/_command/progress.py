"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress

_LOG_SECONDS = 10


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[int, int], None]]:
    """A function to call with the steps done and the steps in all."""
    bar = Progress("{task.description}", BarColumn(), console=Console(stderr=True), redirect_stdout=False)
    task, start, logged = bar.add_task(""), None, (-math.inf, -1)

    def update(done: int, total: int) -> None:
        nonlocal start, logged
        now = time.monotonic()
        start = start or (now, done)
        elapsed, advanced = now - start[0], done - start[1]
        line = f"Training: {100 * done // total}% of {total:,} steps, {_clock(elapsed)} elapsed"
        if advanced and done < total:  # rich's own estimate goes wild on a cluster, whose steps arrive in bursts.
            line += f", about {_clock(elapsed * (total - done) / advanced)} left"
        if sys.stderr.isatty():
            bar.update(task, description=line, completed=done, total=total)
            bar.start()
        elif done != logged[1] and (done == total or now - logged[0] >= _LOG_SECONDS):
            logged = (now, done)
            print(line, file=sys.stderr, flush=True)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
