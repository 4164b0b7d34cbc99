"""Progress on standard error: one line that is rewritten in a terminal, and a line now and then in a log."""

import sys
import time
from datetime import timedelta

_LOG_SECONDS = 10


class ProgressLine:
    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None
        self._shown = (0.0, -1)

    def __call__(self, done: int, total: int) -> None:
        now, live = time.monotonic(), sys.stderr.isatty()
        self._start = self._start or (now, done)
        if done == self._shown[1] or not (live or done == total or now - self._shown[0] >= _LOG_SECONDS):
            return
        self._shown = (now, done)
        elapsed, advanced = now - self._start[0], done - self._start[1]
        line = f"Training: {100 * done // total}% of {total:,} steps, {_clock(elapsed)} elapsed"
        if done == total:
            line += "; evaluating"
        elif advanced:
            line += f", about {_clock(elapsed * (total - done) / advanced)} left"
        ending = "\r" if live and done < total else "\n"
        print(f"{line:<79}" if live else line, end=ending, file=sys.stderr, flush=True)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
