"""Training groups on this machine's cores, each in a worker process that talks through pipes.

A worker writes no file, and stops at its next message once its parent is gone. It is started as a module rather
than by `multiprocessing`, which would run a caller's script a second time.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence

from empirical._runs.groups import Checkpoint, Group
from empirical._training.execution import worker_count
from empirical._training.messages import Message, Messages
from empirical._training.trainer import train
from spectral import InputError

CHECKPOINT_SECONDS = 4.0

Resume = Callable[[Group], Checkpoint | None]


def train_in_pool(groups: Sequence[Group], resume: Resume) -> Messages:
    """Yield the messages of all groups as they come. Closing the generator stops the workers."""
    count = min(len(groups), *(worker_count(group.execution) for group in groups))
    if count == 1 and groups[0].execution.device == "cpu":  # A GPU has a worker, so that it never waits for the disk.
        for group in groups:
            yield from ((group, message) for message in train(group, resume(group), CHECKPOINT_SECONDS))
        return

    waiting: queue.SimpleQueue[Group | None] = queue.SimpleQueue()
    for item in [*groups, *[None] * count]:
        waiting.put(item)
    arrived: queue.Queue[tuple[Group, Message] | Exception | None] = queue.Queue(count)
    workers = [_start() for _ in range(count)]
    for worker in workers:
        threading.Thread(target=_drive, args=(worker, waiting, resume, arrived), daemon=True).start()
    try:
        while count:
            event = arrived.get()
            if event is None:
                count -= 1
            elif isinstance(event, Exception):
                raise event
            else:
                yield event
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        while count:  # Each driver sees its pipe close, and ends.
            count -= arrived.get() is None


def _start() -> subprocess.Popen[bytes]:
    """Start a worker in a session of its own, so that Ctrl-C reaches only the parent."""
    return subprocess.Popen(
        [sys.executable, "-m", "empirical._training.pool"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONSAFEPATH": "1"},
        start_new_session=True,
    )


def _drive(
    worker: subprocess.Popen[bytes],
    waiting: queue.SimpleQueue[Group | None],
    resume: Resume,
    arrived: queue.Queue[tuple[Group, Message] | Exception | None],
) -> None:
    assert worker.stdin is not None
    assert worker.stdout is not None
    try:
        with worker.stdin, worker.stdout:
            for group in iter(waiting.get, None):
                pickle.dump((group, resume(group), CHECKPOINT_SECONDS), worker.stdin)
                worker.stdin.flush()
                while (message := pickle.load(worker.stdout)) is not None:
                    arrived.put(message if isinstance(message, Exception) else (group, message))
    except (EOFError, OSError, pickle.UnpicklingError):
        arrived.put(InputError(f"a training process stopped with status {worker.wait()}; the same command resumes"))
    except Exception as error:
        arrived.put(error)
    finally:
        arrived.put(None)


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not reach the pipe.

    def reply(message: Message | InputError | None) -> None:
        pickle.dump(message, replies)
        replies.flush()

    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            try:
                for message in train(*pickle.load(sys.stdin.buffer)):
                    reply(message)
            except InputError as error:
                reply(error)
            reply(None)
    os._exit(0)  # The parent has gone, so there is nothing to flush.


if __name__ == "__main__":
    _serve()
