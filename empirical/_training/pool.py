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


class ThisMachine:
    """The site that trains on this machine's cores, or on one of its cards."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._hardware = _hardware_of(device) if device else _best_hardware()

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        """Train the members. Stored groups go on as they began, and the rest are grouped for this machine."""
        chosen = self._hardware.execution
        offered = [chosen] if self._device else [chosen, rules.choose_execution("cpu")]
        by_kind, groups = {execution.kind: execution for execution in offered}, []
        for group in folder.unfinished_groups(members):
            if here := by_kind.get(group.execution.kind):
                groups.append(rules.continued(group, here.device, rules.available_cores()))
            elif folder.resume(group):
                raise folder.begun_elsewhere(group)
        covered = {member.name for group in groups for member in group.members}
        rest = [member for member in members if member.name not in covered]
        groups += rules.make_groups(rest, self._hardware, rules.worker_count(chosen))
        folder.begin(groups, rules.library_versions())
        return train_in_pool(groups, folder.resume)


def _best_hardware() -> rules.Hardware:
    """Return the first card if it works, or else the CPU."""
    if torch.cuda.is_available():
        try:
            return _hardware_of("cuda")
        except InputError as error:
            rules.log.warning("Training on the CPU, because %s.", error)
    return _hardware_of("cpu")


def _hardware_of(device: str) -> rules.Hardware:
    """Return what a device offers. Another process tries a card, so that this one never holds it."""
    execution = rules.choose_execution(device)
    if execution.kind == "cpu":
        return rules.Hardware(execution, card_memory=0)
    return rules.Hardware(execution, call_in_worker(rules.free_card_memory, execution.device))


def call_in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, from a process that has ended by then."""
    with _workers(1, 1, function, [arguments]) as ((task,), _):
        return task.result()


def train_in_pool(groups: Sequence[Group], resume: Callable[[Group], Checkpoint | None]) -> Messages:
    """Yield the messages of all groups as they come. Closing the generator stops the workers."""
    count = min(len(groups), *(rules.worker_count(group.execution) for group in groups))
    on_cpu = all(group.execution.kind == "cpu" for group in groups)  # A GPU has a worker, so as not to wait for a disk.
    if (count == 1 and on_cpu and _torch_has_its_defaults()) or multiprocessing.current_process().daemon:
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


def _torch_has_its_defaults() -> bool:
    """Return whether this process can train. A notebook has often switched gradients off, or changed a default."""
    new = torch.empty(0)
    return torch.is_grad_enabled() and new.dtype == torch.float32 and new.is_cpu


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
            with _deferring_ctrl_c():
                tasks = [pool.submit(function, *job) for job in jobs]
            for task in tasks:
                task.add_done_callback(hang_up_if_broken)
            yield tasks, ours
        except loky.BrokenProcessPool:
            raise InputError(
                "a training process was killed (the system may have run out of memory: try fewer --threads); "
                "the same command resumes"
            ) from None
        finally:
            pool.shutdown(kill_workers=True)


@contextlib.contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """Hold Ctrl-C back. Workers that start meanwhile inherit that, so it cannot interrupt their imports."""
    with contextlib.ExitStack() as stack:
        if os.name == "posix":
            resource_tracker.ensure_running()  # Its start would let the signal through again.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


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
