"""What runs on a Dask worker. Arguments are plain text and bytes, and no file is touched."""

import contextlib
import hashlib
import json
import math
import os
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import torch
from distributed import get_worker

from empirical._configuration import Configuration
from empirical._training.execution import Group, choose_execution, library_versions
from empirical._training.trainer import Advanced, Checkpoint, Message, train

_ONE_ENSEMBLE = threading.Lock()  # A killed client's last task may still be running on another thread.


@cache
def source_digest() -> str:
    """Tells apart two checkouts that carry one version number."""
    root = Path(__file__).parents[2]
    files = sorted(path for package in ("spectral", "empirical") for path in (root / package).rglob("*.py"))
    return hashlib.sha256("".join(path.read_text("utf-8") for path in files).encode()).hexdigest()[:8]


def survey() -> dict[str, Any]:
    """This worker's software, and each of its devices by a name that is unique across the cluster."""

    def device(name: str, memory: float) -> dict[str, Any]:
        return {"device": name, "mlp_precision": choose_execution(name).mlp_precision, "memory": memory}

    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count() if torch.cuda.is_available() else 0))
    return {
        "source": source_digest(),
        "versions": library_versions(),
        "cores": os.cpu_count() or 1,
        "cpu": device("cpu", get_worker().memory_manager.memory_limit or math.inf),
        "cards": {str(card.uuid): device(f"cuda:{i}", card.total_memory) for i, card in enumerate(cards)},
    }


def describe_group(group: Group) -> str:
    """A group as `train_for` takes it."""
    configurations = {member.configuration.name: member.configuration for member in group.members}
    return json.dumps(group.record() | {"configurations": [c.record() for c in configurations.values()]})


def train_for(seconds: float, description: str, step: int, checkpoint: bytes) -> list[Message]:
    """Train a group from its checkpoint for about `seconds`. The result is the next checkpoint, or its models."""
    group = _group(description)
    last, results = group.members[0].configuration.recipe.steps, list[Message]()
    resumed = Checkpoint(step, checkpoint) if checkpoint else None
    with _ONE_ENSEMBLE, contextlib.closing(train(group, resumed, seconds)) as messages:
        for message in messages:
            if isinstance(message, Checkpoint) and message.step < last:
                return [message, Advanced(message.step)]
            if not isinstance(message, Advanced | Checkpoint):
                results.append(message)
    return [*results, Advanced(last)]


@lru_cache(maxsize=1)
def _group(description: str) -> Group:
    record = json.loads(description)
    return Group.from_record(record, {r["name"]: Configuration.from_record(r) for r in record["configurations"]})
