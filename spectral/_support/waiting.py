"""Saying that slow work is going on.

Library code marks its slow parts with `progress`, which prints nothing. A command runs inside `showing_progress`, which
puts the innermost part on standard error once the command has taken a few seconds.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.text import Text

QUIET_SECONDS = 3.0
_LOG_SECONDS = 10.0
_TICK_SECONDS = 0.2


@dataclass
class Stage:
    """A part of the work. Calling it counts an amount as done."""

    label: str
    total: float | None
    done: float = 0
    _first: tuple[float, float] | None = None  # The time and the amount at the first count, since work may resume.

    def __call__(self, amount: float = 1) -> None:
        self.to(self.done + amount, self.total)

    def to(self, done: float, total: float | None) -> None:
        """Say how much is done in all, and out of how much."""
        self.done, self.total = done, total
        self._first = self._first or (time.monotonic(), done)

    def __str__(self) -> str:
        if not self.total:
            return f"{self.label}: {self.done:,.0f} so far" if self.done else self.label
        text = f"{self.label}: {min(self.done / self.total, 1):.0%}"
        if self._first is None or not self._first[1] < self.done < self.total:
            return text
        pace = (time.monotonic() - self._first[0]) / (self.done - self._first[1])
        minutes, seconds = divmod(round(pace * (self.total - self.done)), 60)
        return f"{text}, about {minutes}:{seconds:02} left"


class _Display:
    """One line that is redrawn in a terminal, or a new line now and then in a log."""

    def __init__(self) -> None:
        self._stages: list[Stage] = []
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._next_log = 0.0
        self._live: Live | None = None

    def open(self, stage: Stage) -> None:
        with self._lock:
            self._stages.append(stage)

    def close(self) -> None:
        """End the innermost stage. After the last one the line is wiped, so that the command can print."""
        with self._lock:
            self._stages.pop()
            if self._live and not self._stages:
                self._live.stop()
                self._live = None

    def draw_until(self, finished: threading.Event) -> None:
        while not finished.wait(_TICK_SECONDS):
            elapsed = time.monotonic() - self._began
            with self._lock:
                if self._stages and elapsed >= QUIET_SECONDS:
                    self._draw(f"{self._stages[-1]} ({elapsed:.0f} s)", elapsed)

    def _draw(self, line: str, elapsed: float) -> None:
        if sys.stderr.isatty():
            if self._live is None:
                self._live = Live(
                    console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
                )
                self._live.start()
            self._live.update(Text(line), refresh=True)
        elif elapsed >= self._next_log:
            self._next_log = elapsed + _LOG_SECONDS
            print(line, file=sys.stderr, flush=True)


_display: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Stage]:
    """Mark a part of the work that can be slow. It yields `advance(amount=1)`, which counts towards `total`.

    Parts may be nested. Outside a command this does nothing.

    >>> with progress("Fitting heads", total=3) as advance:
    ...     for heads in range(3):
    ...         advance()
    """
    stage, display = Stage(label, total), _display.get()
    if display:
        display.open(stage)
    try:
        yield stage
    finally:
        if display:
            display.close()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show on standard error what the code inside marks with `progress`."""
    display, finished = _Display(), threading.Event()
    drawer = threading.Thread(target=display.draw_until, args=(finished,), daemon=True)
    token = _display.set(display)
    drawer.start()
    try:
        yield
    finally:
        finished.set()
        drawer.join()
        _display.reset(token)
