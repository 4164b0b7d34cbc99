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


class _Display:
    def __init__(self) -> None:
        self.bar = Progress("{task.description}", BarColumn(), console=Console(stderr=True), redirect_stdout=False)
        self._task = self.bar.add_task("")
        self._first: tuple[float, int] | None = None
        """The time and the steps done at the first update. A resumed run does not begin at 0."""
        self._logged_at, self._logged_steps = -math.inf, -1

    def update(self, done: int, total: int) -> None:
        now = time.monotonic()
        self._first = began_at, began_with = self._first or (now, done)
        elapsed, advanced = now - began_at, done - began_with
        line = f"Training: {100 * done // total}% of {total:,} steps, {_clock(elapsed)} elapsed"
        if advanced and done < total:  # rich's own estimate goes wild on a cluster, whose steps arrive in bursts.
            line += f", about {_clock(elapsed * (total - done) / advanced)} left"
        if sys.stderr.isatty():
            self.bar.update(self._task, description=line, completed=done, total=total)
            self.bar.start()
        elif done != self._logged_steps and (done == total or now - self._logged_at >= _LOG_SECONDS):
            self._logged_at, self._logged_steps = now, done
            print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with the steps done and the steps in all."""
    display = _Display()
    try:
        yield display.update
    finally:
        if display.bar.live.is_started:
            display.bar.stop()


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
