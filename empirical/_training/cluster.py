"""Training on a Dask cluster: each free worker is given one group, sized to it.

A task trains its group for some seconds, and returns a checkpoint from which the next task goes on. So the client
alone writes files, a lost worker costs one task, and a killed client leaves no long task behind, which Dask could
not stop.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Any

from distributed import KilledWorker

from empirical._configuration import Member
from empirical._folder import RunFolder
from empirical._training import tasks
from empirical._training.connection import Connection, mismatch
from empirical._training.execution import Execution, Group, can_continue, make_groups, read_device
from empirical._training.trainer import Advanced, Checkpoint, Message, Messages
from spectral import InputError
from spectral._about import version

TASK_SECONDS = 10.0
_BYTES_A_SECOND = 2**22  # A task runs a second longer for each this much checkpoint, so that sending it stays cheap.
_POLL_SECONDS = 0.5
_MAX_LOSSES = 3

_log = logging.getLogger("empirical")


@dataclass
class _Worker:
    address: str
    threads: int
    task: futures.Future[Any] | None
    """Its survey at first, and then its group's training."""
    survey: dict[str, Any] | None = None
    card: str | None = None
    group: Group | None = None

    @property
    def host(self) -> str:
        return self.address.rpartition(":")[0]


class Cluster:
    def __init__(self, connection: Connection, device: str | None) -> None:
        self._connection, self._device = connection, device and read_device(device)
        if self._device not in (None, "", "cpu", "cuda"):
            raise InputError("on a cluster the device is cpu or cuda, since each worker uses a card of its own")
        connection.require_same_dask()

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        return _Sweep(self._connection, self._device, folder, members).run()


class _Sweep:
    def __init__(self, connection: Connection, device: str | None, folder: RunFolder, members: Sequence[Member]):
        self._connection, self._device, self._folder = connection, device, folder
        self._begun = [group for group in folder.unfinished_groups(members) if folder.resume(group)]
        covered = {member.name for group in self._begun for member in group.members}
        self._fresh = [member for member in members if member.name not in covered]
        self._workers: dict[str, _Worker] = {}
        self._losses: Counter[str] = Counter()
        """For each model, the workers that it has lost since its last checkpoint."""
        self._waiting_for, self._has_begun = "", False

    def run(self) -> Messages:
        try:
            while self._begun or self._fresh or any(worker.group for worker in self._workers.values()):
                self._take_census()
                for worker in [w for w in self._workers.values() if w.task and w.task.done()]:
                    yield from self._collect(worker)
                yield from self._dispatch()
                if running := [worker.task for worker in self._workers.values() if worker.task]:
                    futures.wait(running, _POLL_SECONDS, futures.FIRST_COMPLETED)
                self._wait_if_stuck(bool(running))
        finally:
            for worker in self._workers.values():
                if worker.task:
                    self._connection.cancel(worker.task)

    def _take_census(self) -> None:
        present = self._connection.workers()
        for worker in [w for w in self._workers.values() if w.address not in present]:
            if not (worker.task and worker.task.done()):  # A result that did arrive is collected first.
                self._lose(worker)
        if new := [address for address in present if address not in self._workers]:
            self._connection.require_same_dask()
            self._workers |= {a: _Worker(a, present[a], self._connection.submit(a, "survey")) for a in new}

    def _collect(self, worker: _Worker) -> Iterator[tuple[Group, Message]]:
        assert worker.task is not None
        try:
            result = worker.task.result()
        except (futures.CancelledError, KilledWorker):
            self._lose(worker)
            return
        except ImportError as error:
            raise InputError(
                f"the worker {worker.address} cannot import {error.name}; "
                f"install conic-heads[cluster] {version()} there"
            ) from None
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            raise InputError(f"the worker {worker.address} failed: {cause}") from error
        worker.task = None
        if not (group := worker.group):
            _require_same_code(worker.address, result)
            worker.survey = result
            return
        for member in group.members:
            del self._losses[member.name]
        if isinstance(result[0], Checkpoint):
            self._submit(worker, group, result[0])
        else:
            worker.group = None
        yield from ((group, message) for message in result)

    def _dispatch(self) -> Iterator[tuple[Group, Message]]:
        """Workers with a card go first, since each takes far more models than a CPU."""
        self._deal_cards()
        free = [w for w in self._workers.values() if not w.group and (not w.survey or self._hardware(w))]
        for worker in sorted((w for w in free if w.survey), key=lambda w: w.card is None):
            peers = sum(not w.group and (not w.survey or bool(w.card) == bool(worker.card)) for w in free)
            if group := self._next_group(worker, peers):
                assert worker.survey is not None
                self._folder.begin([group], worker.survey["versions"])
                checkpoint = self._folder.resume(group)
                self._submit(worker, group, checkpoint)
                yield group, Advanced(checkpoint.step if checkpoint else 0)

    def _deal_cards(self) -> None:
        """Each worker gets the first card that it sees and that no other worker holds."""
        for worker in self._workers.values():
            if worker.survey and not worker.card and self._device != "cpu":
                held = {other.card for other in self._workers.values()}
                worker.card = next((card for card in worker.survey["cards"] if card not in held), None)

    def _hardware(self, worker: _Worker) -> tuple[Execution, float] | None:
        """How the worker trains, and its memory. None if it should use a card and has none of its own."""
        assert worker.survey is not None
        if worker.card:
            device, threads = worker.survey["cards"][worker.card], 1
        elif self._device == "cuda" or (worker.survey["cards"] and not self._device):
            return None
        else:
            # By default every worker claims all cores of its host, and torch crawls on cores that it must share.
            neighbours = sum(other.host == worker.host for other in self._workers.values())
            device, threads = worker.survey["cpu"], max(1, min(worker.threads, worker.survey["cores"] // neighbours))
        return Execution(device["device"], threads, device["mlp_precision"]), device["memory"]

    def _next_group(self, worker: _Worker, peers: int) -> Group | None:
        hardware = self._hardware(worker)
        assert hardware is not None
        execution, memory = hardware
        for index, group in enumerate(self._begun):
            if can_continue(group, execution, memory):
                return Group(self._begun.pop(index).members, execution)
        if not self._fresh:
            return None
        group = make_groups(self._fresh, execution, memory, peers)[0]
        taken = {member.name for member in group.members}
        self._fresh = [member for member in self._fresh if member.name not in taken]
        return group

    def _submit(self, worker: _Worker, group: Group, checkpoint: Checkpoint | None) -> None:
        step, data = checkpoint or (0, b"")
        seconds = TASK_SECONDS + len(data) // _BYTES_A_SECOND
        worker.group, self._has_begun = group, True
        worker.task = self._connection.submit(
            worker.address, "train_for", seconds, tasks.describe_group(group), step, data
        )

    def _lose(self, worker: _Worker) -> None:
        del self._workers[worker.address]
        if worker.task:
            self._connection.cancel(worker.task)
        names = [member.name for member in worker.group.members] if worker.group else []
        self._losses.update(names)
        if not worker.group:
            return
        if max(self._losses[name] for name in names) >= _MAX_LOSSES:
            raise InputError(
                f"{_MAX_LOSSES} workers in a row were lost while training {names[0]}; their logs should say why, "
                "which is often too little memory. The same command resumes"
            )
        _log.warning("Lost the worker %s. Its models go on from their last checkpoint.", worker.address)
        if self._folder.resume(worker.group):
            self._begun.append(worker.group)
        else:
            self._fresh = [*worker.group.members, *self._fresh]

    def _wait_if_stuck(self, running: bool) -> None:
        """A batch system's workers may be hours away, so their absence is no error."""
        if running or not (self._begun or self._fresh):
            self._waiting_for = ""
            return
        if self._workers and self._device == "cuda" and not self._has_begun and not self._begun:
            raise InputError(f"no worker of {self._connection.address} has a CUDA device")
        wanted = "a worker with a GPU that holds the remaining models" if self._workers else "a worker"
        if wanted != self._waiting_for:
            _log.warning("Waiting for %s to join %s.", wanted, self._connection.address)
        self._waiting_for = wanted
        time.sleep(_POLL_SECONDS)


def _require_same_code(address: str, survey: dict[str, Any]) -> None:
    theirs = f"{survey['versions']['conic-heads']} (source {survey['source']})"
    if theirs != (ours := f"{version()} (source {tasks.source_digest()})"):
        raise mismatch(f"the worker {address}", "conic-heads", theirs, ours)
