"""What training hands back."""

from collections.abc import Generator
from typing import NamedTuple

from empirical._training.execution import Group


class Advanced(NamedTuple):
    step: int


class Checkpoint(NamedTuple):
    step: int
    data: bytes


class Finished(NamedTuple):
    name: str
    data: bytes


Message = Advanced | Checkpoint | Finished
Messages = Generator[tuple[Group, Message], None, None]
