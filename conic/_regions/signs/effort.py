"""A limit on the work of all proofs together. How long they take cannot be told from the input."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_steps_left: ContextVar[float] = ContextVar("steps_left", default=float("inf"))


class ExhaustedError(Exception):
    """The steps that were allowed have been spent."""


@contextmanager
def at_most(steps: int) -> Iterator[None]:
    """Allow so many steps within the block."""
    token = _steps_left.set(steps)
    try:
        yield
    finally:
        _steps_left.reset(token)


def spend(steps: int) -> None:
    """Count steps, of which each is about one operation on a short polynomial."""
    _steps_left.set(_steps_left.get() - steps)
    if _steps_left.get() < 0:
        raise ExhaustedError
