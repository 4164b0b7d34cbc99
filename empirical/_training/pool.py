"""Training on this machine, with each group in a worker process."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

import loky
import torch

from empirical._configuration.configuration import Group, Member
from empirical._runs.folder import RunFolder
from empirical._runs.model_files import Checkpoint
from empirical._training import execution as rules
from empirical._training.trainer import Messages, train
from spectral import InputError

CHECKPOINT_SECONDS = 4.0
_POLL_SECONDS = 0.02
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

_line: tuple[Connection, Any]
"""In a worker: the pipe to its parent, and the lock under which the workers take turns on that."""


def find_hardware(device: str | None) -> rules.Hardware:
    """Return what a device offers: by default the first card if it works, or else the CPU."""
    if not device and torch.cuda.is_available():
        try:
            return find_hardware("cuda")
        except InputError as error:
            rules.log.warning("Training on the CPU, because %s.", error)
    execution = rules.choose_execution(device or "cpu")
    if execution.kind == "cpu":
        return rules.Hardware(execution)
    # Another process tries the card, so that this one never holds it.
    return rules.Hardware(execution, call_in_worker(rules.free_card_memory, execution.device))


def train_here(hardware: rules.Hardware, or_cpu: bool, folder: RunFolder, members: Sequence[Member]) -> Messages:
    """Train on this machine. Stored groups go on as they began, on the CPU too if `or_cpu`."""
    devices = ({"cpu": "cpu"} if or_cpu else {}) | {hardware.execution.kind: hardware.execution.device}
    stored = folder.unfinished_groups(members, devices)
    groups = [rules.continued(group, devices[group.execution.kind], rules.available_cores()) for group in stored]
    groups += rules.make_groups(rules.ungrouped(members, stored), hardware, rules.worker_count(hardware.execution))
    folder.begin(groups, rules.library_versions())
    return train_in_pool(groups, folder.resume)


def call_in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, from a process that has ended by then."""
    with _workers(1, 1, function, [arguments]) as ((task,), _):
        return task.result()


def train_in_pool(groups: Sequence[Group], resume: Callable[[Group], Checkpoint | None]) -> Messages:
    """Yield the messages of all groups as they come. Closing the generator stops the workers."""
    count = min(len(groups), *(rules.worker_count(group.execution) for group in groups))
    on_cpu = all(group.execution.kind == "cpu" for group in groups)  # A GPU has a worker, so as not to wait for a disk.
    new = torch.empty(0)  # A notebook has often switched gradients off, or changed a default.
    torch_is_usual = torch.is_grad_enabled() and new.dtype == torch.float32 and new.is_cpu
    if (count == 1 and on_cpu and torch_is_usual) or multiprocessing.current_process().daemon:
        for group in groups:
            yield from ((group, message) for message in train(group, resume(group), CHECKPOINT_SECONDS))
        return

    # The slowest go first, so that no core waits long for the last group.
    groups = sorted(groups, key=lambda group: -sum(sum(member.shape) for member in group.members))
    jobs = [(index, group, resume(group), CHECKPOINT_SECONDS) for index, group in enumerate(groups)]
    with _workers(count, max(group.execution.threads for group in groups), _train, jobs) as (tasks, pipe):
        while tasks or pipe.poll():
            if pipe.poll(_POLL_SECONDS):
                try:
                    index, message = pipe.recv()
                except (EOFError, OSError):
                    raise loky.BrokenProcessPool from None
                yield groups[index], message
            for task in [task for task in tasks if task.done()]:
                task.result()
                tasks.remove(task)


@contextlib.contextmanager
def _workers(
    count: int, threads: int, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]
) -> Iterator[tuple[list[Future[Any]], Connection]]:
    """Call a function with each job's arguments in a pool. Yield the tasks, and the pipe that the workers write to."""

    def hang_up_if_broken(task: Future[Any]) -> None:  # Or half a message of a killed worker is awaited for ever.
        if isinstance(task.exception(), loky.BrokenProcessPool):
            theirs.close()

    ours, theirs = multiprocessing.Pipe()
    environment = dict.fromkeys(_THREAD_VARIABLES, str(threads)) | {"PYTHONSAFEPATH": "1"}
    line = theirs, loky.backend.get_context().Lock()
    pool = loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=line, env=environment)
    with ours, theirs:
        try:
            with contextlib.ExitStack() as undo:
                if os.name == "posix":  # The workers inherit that Ctrl-C is held back, so it cannot cut their imports.
                    resource_tracker.ensure_running()  # Its start would let the signal through again.
                    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                    undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
                tasks = [pool.submit(function, *job) for job in jobs]
            for task in tasks:
                task.add_done_callback(hang_up_if_broken)
            yield tasks, ours
        except loky.BrokenProcessPool:
            cause = "the system may have run out of memory: try fewer --threads"
            raise InputError(f"a training process was killed ({cause}); the same command resumes") from None
        finally:
            pool.shutdown(kill_workers=True)


def _start_worker(pipe: Connection, turn: Any) -> None:
    """Leave Ctrl-C to the parent, and end when the parent does."""

    def end_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            pipe.recv_bytes()  # The parent never writes.
        os._exit(0)

    global _line
    _line = pipe, turn
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # What a library prints must not mix with the command's answer.
    threading.Thread(target=end_with_parent, daemon=True).start()


def _train(index: int, group: Group, resumed: Checkpoint | None, checkpoint_seconds: float) -> None:
    pipe, turn = _line
    for message in train(group, resumed, checkpoint_seconds):
        with turn:
            pipe.send((index, message))
