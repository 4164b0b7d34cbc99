"""What training hands back."""

from collections.abc import Generator
from typing import NamedTuple

from empirical._runs.groups import Checkpoint, Group


class Advanced(NamedTuple):
    step: int


class Finished(NamedTuple):
    name: str
    data: bytes


Message = Advanced | Checkpoint | Finished
Messages = Generator[tuple[Group, Message], None, None]
