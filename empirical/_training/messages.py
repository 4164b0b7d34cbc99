"""What training hands back."""

import logging
from collections.abc import Generator
from typing import NamedTuple

from empirical._runs.groups import Checkpoint, Group

log = logging.getLogger("empirical")
"""For warnings about devices and workers."""


class Advanced(NamedTuple):
    """The group has taken so many steps."""

    step: int


class Finished(NamedTuple):
    """A member's name, and the content of its model file."""

    name: str
    data: bytes


Message = Advanced | Checkpoint | Finished
Messages = Generator[tuple[Group, Message], None, None]
