"""Training on a Dask cluster: each free worker is given one group, sized to it.

A task trains its group for some seconds, and returns a checkpoint from which the next task goes on. So the client
alone writes files, a lost worker costs one task, and a killed client leaves no long task behind, which Dask could
not stop. A group fits only the worker that it was sized for, so tasks are pinned and the client reruns them itself.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent import futures

from distributed import KilledWorker

from empirical._configuration.configuration import Member
from empirical._runs.folder import RunFolder
from empirical._runs.groups import Checkpoint, Group
from empirical._training import tasks
from empirical._training.connection import Connection
from empirical._training.execution import continued, fits, make_groups, read_device
from empirical._training.messages import Advanced, Message, Messages, log
from empirical._training.workers import MEMORY_ADVICE, Roster, Worker
from spectral import InputError
from spectral._support import version

TASK_SECONDS = 10.0
_BYTES_A_SECOND = 2**22  # A task runs a second longer for each this much checkpoint, so that sending it stays cheap.
_POLL_SECONDS = 0.5
_MAX_LOSSES = 3


class Cluster:
    """The site that trains on a Dask cluster's workers."""

    def __init__(self, connection: Connection, device: str | None) -> None:
        self._connection, self._device = connection, read_device(device) if device else None
        if self._device not in (None, "cpu", "cuda"):
            raise InputError("on a cluster the device is cpu or cuda, since each worker uses a card of its own")
        connection.require_same_dask()

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        return _Dispatcher(self._connection, self._device, folder, members).run()


class _Dispatcher:
    def __init__(self, connection: Connection, device: str | None, folder: RunFolder, members: Sequence[Member]):
        self._connection, self._device, self._folder = connection, device, folder
        self._roster = Roster(connection, device)
        self._begun = [group for group in folder.unfinished_groups(members) if folder.resume(group)]
        for group in self._begun:
            if device not in (None, group.execution.kind):
                raise folder.begun_elsewhere(group)
        covered = {member.name for group in self._begun for member in group.members}
        self._fresh = [member for member in members if member.name not in covered]
        self._losses: Counter[str] = Counter()
        """For each model, the workers that it has lost since its last checkpoint."""
        self._lost_surveys = 0
        """The workers that died while they loaded torch, since one last survived it."""
        self._precisions: set[str] = set()
        """Of the groups that have been handed out, so empty until one has."""
        self._waiting_for = ""

    def run(self) -> Messages:
        try:
            while self._begun or self._fresh or any(worker.group for worker in self._roster.workers):
                for worker in self._roster.refresh():
                    if not (worker.task and worker.task.done()):  # A result that did arrive is collected first.
                        self._lose(worker)
                for worker in [w for w in self._roster.workers if w.task and w.task.done()]:
                    yield from self._collect(worker)
                yield from self._dispatch()
                self._wait()
        finally:
            for worker in self._roster.workers:
                if worker.task:
                    self._connection.cancel(worker.task)

    def _collect(self, worker: Worker) -> Iterator[tuple[Group, Message]]:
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
            worker.accept_survey(result)
            self._lost_surveys = 0
            return
        for member in group.members:
            del self._losses[member.name]
        if isinstance(result[0], Checkpoint):
            self._submit(worker, group, result[0])
        else:
            worker.group = None
        yield from ((group, message) for message in result)

    def _dispatch(self) -> Iterator[tuple[Group, Message]]:
        """Give each free worker a group. Those with a card go first, since each takes far more models than a CPU."""
        free = [(worker, worker.survey) for worker in self._roster.workers if worker.survey and not worker.group]
        for worker, survey in sorted(free, key=lambda pair: not pair[1].card):
            if group := self._begun_group(worker) or self._fresh_group(worker):
                self._folder.begin([group], survey.versions)
                checkpoint = self._folder.resume(group)
                self._submit(worker, group, checkpoint)
                if self._precisions and group.execution.mlp_precision not in self._precisions:
                    log.warning("Some workers multiply in bfloat16 and some in float32. run.json says which.")
                self._precisions.add(group.execution.mlp_precision)
                yield group, Advanced(checkpoint.step if checkpoint else 0)

    def _begun_group(self, worker: Worker) -> Group | None:
        for index, group in enumerate(self._begun):
            if (hardware := self._roster.hardware(worker, group.execution.kind)) and fits(group, hardware):
                return continued(self._begun.pop(index), hardware.execution.device, hardware.execution.threads)
        return None

    def _fresh_group(self, worker: Worker) -> Group | None:
        """Return its share of the new models, counting the free workers of its kind and those not yet surveyed."""
        if not self._fresh or not (hardware := self._roster.hardware(worker)):
            return None
        offers = [self._roster.hardware(w) for w in self._roster.workers if not w.group]
        alike = sum(offer.execution.kind == hardware.execution.kind for offer in offers if offer)
        group = make_groups(self._fresh, hardware, alike + sum(not w.survey for w in self._roster.workers))[0]
        taken = {member.name for member in group.members}
        self._fresh = [member for member in self._fresh if member.name not in taken]
        return group

    def _submit(self, worker: Worker, group: Group, checkpoint: Checkpoint | None) -> None:
        step, data = checkpoint or (0, b"")
        seconds, description = TASK_SECONDS + len(data) // _BYTES_A_SECOND, tasks.describe_group(group)
        worker.task = self._connection.submit(worker.address, "train_for", seconds, description, step, data)
        worker.group = group

    def _lose(self, worker: Worker) -> None:
        self._roster.drop(worker)
        if not (group := worker.group):
            self._lost_surveys += not worker.survey
            if self._lost_surveys >= _MAX_LOSSES and not any(other.survey for other in self._roster.workers):
                raise InputError(f"{_MAX_LOSSES} workers in a row were lost while they loaded torch; {MEMORY_ADVICE}")
            return
        self._losses.update(member.name for member in group.members)
        name, losses = self._losses.most_common(1)[0]
        if losses >= _MAX_LOSSES:
            raise InputError(
                f"{_MAX_LOSSES} workers in a row were lost while training {name}; their logs should say why, "
                "which is often too little memory. The same command resumes"
            )
        log.warning("Lost the worker %s. Its models go on from their last checkpoint.", worker.address)
        if self._folder.resume(group):
            self._begun.append(group)
        else:
            self._fresh = [*group.members, *self._fresh]

    def _wait(self) -> None:
        """Wait for a task or a worker. A batch system's workers may be hours away, so their absence is no error."""
        workers = self._roster.workers
        if running := [worker.task for worker in workers if worker.task]:
            self._waiting_for = ""
            futures.wait(running, _POLL_SECONDS, futures.FIRST_COMPLETED)
        elif self._begun or self._fresh:
            self._roster.require_room()
            blind = workers and not any(worker.survey and worker.survey.sees_cards for worker in workers)
            if blind and self._device == "cuda" and not self._precisions:
                raise InputError(f"no worker of {self._connection.address} has a CUDA device that it can use")
            wanted = "a worker with a free GPU that holds the remaining models" if workers else "a running worker"
            if wanted != self._waiting_for:
                log.warning("Waiting for %s on %s.", wanted, self._connection.address)
            self._waiting_for = wanted
            time.sleep(_POLL_SECONDS)
