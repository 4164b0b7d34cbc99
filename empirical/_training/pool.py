"""Training groups on this machine's cores, each in a worker process."""

import contextlib
import queue
import threading
from collections.abc import Callable, Sequence

import torch

from empirical._runs.groups import Checkpoint, Group
from empirical._training.execution import worker_count
from empirical._training.messages import Message, Messages
from empirical._training.trainer import train
from empirical._training.worker_process import WorkerProcess

CHECKPOINT_SECONDS = 4.0
_POLL_SECONDS = 0.5

Resume = Callable[[Group], Checkpoint | None]
_Event = tuple[Group, Message] | Exception | None
"""A group's message, a failure, or None from a worker that has nothing left to do."""


def train_in_pool(groups: Sequence[Group], resume: Resume) -> Messages:
    """Yield the messages of all groups as they come. Closing the generator stops the workers."""
    count = min(len(groups), *(worker_count(group.execution) for group in groups))
    on_cpu = all(group.execution.kind == "cpu" for group in groups)
    if count == 1 and on_cpu and _torch_has_its_defaults():  # A GPU has a worker, so as never to wait for the disk.
        for group in groups:
            yield from ((group, message) for message in train(group, resume(group), CHECKPOINT_SECONDS))
        return

    waiting: queue.SimpleQueue[Group | None] = queue.SimpleQueue()
    slowest_first = sorted(groups, key=lambda group: -sum(sum(member.shape) for member in group.members))
    for item in [*slowest_first, *[None] * count]:  # So that no core waits long for the last group.
        waiting.put(item)
    arrived: queue.Queue[_Event] = queue.Queue(count)
    workers = [WorkerProcess(max(group.execution.threads for group in groups)) for _ in range(count)]
    for worker in workers:
        threading.Thread(target=_drive, args=(worker, waiting, resume, arrived), daemon=True).start()
    try:
        while count:
            event = _next_event(arrived)
            if event is None:
                count -= 1
            elif isinstance(event, Exception):
                raise event
            else:
                yield event
    finally:
        for worker in workers:
            worker.kill()
        while count:  # Each driver sees its pipe close, and ends.
            count -= _next_event(arrived) is None


def _torch_has_its_defaults() -> bool:
    """Return whether this process can train. A notebook has often switched gradients off, or changed a default."""
    new = torch.empty(0)
    return torch.is_grad_enabled() and new.dtype == torch.float32 and new.is_cpu


def _next_event(arrived: queue.Queue[_Event]) -> _Event:
    """Wait for an event. On Windows, Ctrl-C cannot end a wait that has no time limit."""
    while True:
        with contextlib.suppress(queue.Empty):
            return arrived.get(timeout=_POLL_SECONDS)


def _drive(
    worker: WorkerProcess, waiting: queue.SimpleQueue[Group | None], resume: Resume, arrived: queue.Queue[_Event]
) -> None:
    """Give a worker one waiting group after another, and pass its messages on."""
    try:
        with contextlib.closing(worker):
            for group in iter(waiting.get, None):
                for message in worker.run(train, group, resume(group), CHECKPOINT_SECONDS):
                    arrived.put((group, message))
    except Exception as error:
        arrived.put(error)
    finally:
        arrived.put(None)
