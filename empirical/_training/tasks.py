"""What runs on a Dask worker. Arguments are plain numbers and bytes, and nothing of the run is on its disk."""

import contextlib
import hashlib
import math
import os
import pickle
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import filelock
import torch
from distributed import get_worker

from empirical._configuration.configuration import Execution, Group
from empirical._configuration.cores import granted_cores
from empirical._runs.lock import take_lock
from empirical._runs.model_files import Checkpoint
from empirical._training.execution import Hardware, choose_execution, free_card_memory, library_versions
from empirical._training.trainer import Advanced, Finished, Message, train
from spectral import InputError
from spectral._support import version

_ONE_ENSEMBLE = threading.Lock()  # A killed client's last task may still be running on another thread.
_claims: dict[str, tuple[int, filelock.BaseFileLock]] = {}


@dataclass
class Survey:
    """What a worker has to train with."""

    versions: dict[str, str]
    host_cores: int
    cpu: Hardware
    """Its threads are the cores that the worker's job or container was granted."""
    card: Hardware | None = None
    """The one that this worker holds, if it found one free."""
    sees_cards: bool = False
    """Whether it holds a card, or could if another worker let go of one."""
    card_fault: str = ""
    """Why a card that it tried cannot be used."""


@cache
def release() -> str:
    """Return the version, with a digest that tells apart two checkouts of it."""
    root = Path(__file__).parents[2]
    files = sorted(path for package in ("spectral", "empirical") for path in (root / package).rglob("*.py"))
    digest = hashlib.sha256("".join(path.read_text("utf-8") for path in files).encode()).hexdigest()
    return f"{version()} (source {digest[:8]})"


def survey(use_card: bool) -> tuple[str, bytes]:
    """Return `release`, and a `Survey` as bytes, which a client of another release can leave unread."""
    worker = get_worker()
    cpu = Execution("cpu", granted_cores(), choose_execution("cpu").mlp_precision)
    memory = worker.memory_manager.memory_limit or math.inf
    found = Survey(library_versions(), os.cpu_count() or 1, Hardware(cpu, host_memory=memory))
    for index, name in enumerate(card_names() if use_card else []):
        try:
            if _claim(worker.address, index, name):
                with _ONE_ENSEMBLE:
                    card = choose_execution(f"cuda:{index}")
                    found.card = Hardware(card, free_card_memory(card.device), memory)
            found.sees_cards = True
        except InputError as error:
            _claims.pop(worker.address)[1].release()
            found.card_fault = str(error)
        if found.card:
            break
    return release(), pickle.dumps(found)


def card_names() -> list[str]:
    """Return the UUID of each visible card, which unlike its index is the same for every process."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [str(torch.cuda.get_device_properties(index).uuid) for index in range(count)]


def _claim(worker: str, index: int, name: str) -> bool:
    """Return whether a worker holds this card, taking it if both are free. The claim lasts as long as the process."""
    if worker not in _claims:
        with contextlib.suppress(filelock.Timeout):
            path = Path(tempfile.gettempdir(), f"conic-heads-{Path.home().name}-{name}.lock")
            _claims[worker] = index, take_lock(path)
    return worker in _claims and _claims[worker][0] == index


def train_for(seconds: float, pickled_group: bytes, step: int, checkpoint: bytes) -> list[Message]:
    """Train a group from its checkpoint for about `seconds`. The result is the next checkpoint, or its models."""
    group: Group = pickle.loads(pickled_group)
    last, results = group.members[0].configuration.recipe.steps, list[Message]()
    resumed = Checkpoint(step, checkpoint) if checkpoint else None
    with _ONE_ENSEMBLE, contextlib.closing(train(group, resumed, seconds)) as messages:
        for message in messages:
            if isinstance(message, Checkpoint) and message.step < last:
                return [message, Advanced(message.step)]
            if isinstance(message, Finished):
                results.append(message)
    return [*results, Advanced(last)]
