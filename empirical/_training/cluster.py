"""Training on a Dask cluster: each free worker is given one group, sized to it.

A task trains its group for some seconds, and returns a checkpoint from which the next task goes on. So the client
alone writes files, a lost worker costs one task, and a killed client leaves no long task behind, which Dask could
not stop. A group fits only the worker that it was sized for, so tasks are pinned and the client reruns them itself.
"""

import pickle
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from typing import Any

from distributed import KilledWorker

from empirical._configuration.configuration import Group, Member
from empirical._runs.folder import RunFolder
from empirical._runs.model_files import Checkpoint
from empirical._training import tasks
from empirical._training.connection import Connection, require_same
from empirical._training.execution import Hardware, continued, log, make_groups, training_bytes, ungrouped
from empirical._training.trainer import Advanced, Message, Messages
from spectral import InputError
from spectral._support import version

TASK_SECONDS = 10.0
_BYTES_A_SECOND = 2**22  # A task runs a second longer for each this much of its input, so that sending it stays cheap.
_POLL_SECONDS = 0.5
_MAX_LOSSES = 3
_PAUSE_SECONDS = 15
_MEMORY_ADVICE = "torch alone can take most of 1GB, so give each a --memory-limit of 2GB. The same command resumes"


@dataclass
class Worker:
    """While `group` is None, a `task` is the worker's survey."""

    address: str
    threads: int
    task: futures.Future[Any] | None
    survey: tasks.Survey | None = None
    group: Group | None = None


class Roster:
    """The workers that can be given tasks."""

    def __init__(self, connection: Connection, device: str | None) -> None:
        self._connection, self._device = connection, device
        self._workers: dict[str, Worker] = {}
        self._paused_since: dict[str, float] = {}
        self._stuck: set[str] = set()

    @property
    def workers(self) -> list[Worker]:
        return list(self._workers.values())

    def refresh(self) -> list[Worker]:
        """Survey the workers that are new, and return those that are gone or cannot work."""
        present, now = self._connection.workers(), time.monotonic()
        paused = [address for address, (_, running) in present.items() if not running]
        self._paused_since = {address: self._paused_since.get(address, now) for address in paused}
        if new := [a for a, (_, running) in present.items() if running and a not in self._workers]:
            self._connection.require_same_dask()
            for address in new:
                survey = self._connection.submit(address, "survey", self._device != "cpu")
                self._workers[address] = Worker(address, present[address][0], survey)
        stuck = {address for address, since in self._paused_since.items() if now - since > _PAUSE_SECONDS}
        for address in stuck - self._stuck:
            log.warning("Dask has paused the worker %s, which needs a higher --memory-limit.", address)
        self._stuck = stuck
        return [worker for worker in self.workers if worker.address in stuck or worker.address not in present]

    @property
    def all_are_stuck(self) -> bool:
        """Whether Dask has paused every worker. Nothing frees the memory that torch itself takes."""
        return bool(self._stuck) and not self._workers and self._stuck == set(self._paused_since)

    def drop(self, worker: Worker) -> None:
        """Forget a worker, and cancel its task."""
        if worker.task:
            self._connection.cancel(worker.task)
        self._workers.pop(worker.address, None)
        if worker.survey and worker.survey.card:  # A worker that found every card taken may now get this one.
            for other in self.workers:
                if other.survey and other.survey.sees_cards and not other.survey.card and not other.task:
                    del self._workers[other.address]

    def hardware(self, worker: Worker, kind: str | None = None) -> Hardware | None:
        """Return a worker's hardware of one kind or, by default, that for new models. None if it has no such."""
        if not (survey := worker.survey):
            return None
        if (kind or self._device or ("cuda" if survey.sees_cards else "cpu")) == "cuda":
            return survey.card
        # By default every worker claims all cores of its host, and torch crawls on cores that it must share.
        host = worker.address.rpartition(":")[0]
        share = survey.host_cores // sum(address.startswith(f"{host}:") for address in self._workers)
        threads = max(1, min(worker.threads, survey.cpu.execution.threads, share))
        return replace(survey.cpu, execution=replace(survey.cpu.execution, threads=threads))


class Dispatcher:
    """Trains some models on a cluster's workers."""

    def __init__(self, connection: Connection, device: str | None, folder: RunFolder, members: Sequence[Member]):
        self._connection, self._device, self._folder = connection, device, folder
        self._roster = Roster(connection, device)
        stored = folder.unfinished_groups(members, [device] if device else ["cpu", "cuda"])
        self._begun = [group for group in stored if folder.resume(group)]
        self._fresh = ungrouped(members, self._begun)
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
                self._roster.drop(worker)

    def _collect(self, worker: Worker) -> Iterator[tuple[Group, Message]]:
        assert worker.task is not None
        try:
            result = worker.task.result()
        except (futures.CancelledError, KilledWorker):
            self._lose(worker)
            return
        except ImportError as error:
            advice = f"install conic-heads[cluster] {version()} there"
            raise InputError(f"the worker {worker.address} cannot import {error.name}; {advice}") from None
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            raise InputError(f"the worker {worker.address} failed: {cause}") from error
        worker.task = None
        if not (group := worker.group):
            require_same(f"the worker {worker.address}", "conic-heads", result[0], tasks.release())
            worker.survey = survey = pickle.loads(result[1])
            if survey.card_fault and not survey.card:
                log.warning("The worker %s uses no card, because %s.", worker.address, survey.card_fault)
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
            hardware = self._roster.hardware(worker, group.execution.kind)
            if hardware and sum(map(training_bytes, group.members)) <= hardware.card_memory:
                return continued(self._begun.pop(index), hardware.execution.device, hardware.execution.threads)
        return None

    def _fresh_group(self, worker: Worker) -> Group | None:
        """Return its share of the new models, counting the free workers of its kind and those not yet surveyed."""
        if not self._fresh or not (hardware := self._roster.hardware(worker)):
            return None
        offers = [self._roster.hardware(w) for w in self._roster.workers if not w.group]
        alike = sum(offer.execution.kind == hardware.execution.kind for offer in offers if offer)
        group = make_groups(self._fresh, hardware, alike + sum(not w.survey for w in self._roster.workers))[0]
        self._fresh = ungrouped(self._fresh, [group])
        return group

    def _submit(self, worker: Worker, group: Group, checkpoint: Checkpoint | None) -> None:
        step, data = checkpoint or (0, b"")
        pickled = pickle.dumps(group)  # As bytes, so that the scheduler needs none of our code. It holds any tokens.
        seconds = TASK_SECONDS + (len(pickled) + len(data)) // _BYTES_A_SECOND
        worker.task = self._connection.submit(worker.address, "train_for", seconds, pickled, step, data)
        worker.group = group

    def _lose(self, worker: Worker) -> None:
        self._roster.drop(worker)
        if not (group := worker.group):
            self._lost_surveys += not worker.survey
            if self._lost_surveys >= _MAX_LOSSES and not any(other.survey for other in self._roster.workers):
                raise InputError(f"{_MAX_LOSSES} workers in a row were lost while they loaded torch; {_MEMORY_ADVICE}")
            return
        self._losses.update(member.name for member in group.members)
        name, losses = self._losses.most_common(1)[0]
        if losses >= _MAX_LOSSES:
            advice = "their logs should say why, which is often too little memory. The same command resumes"
            raise InputError(f"{_MAX_LOSSES} workers in a row were lost while training {name}; {advice}")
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
            if self._roster.all_are_stuck:
                raise InputError(f"Dask has paused every worker for lack of memory; {_MEMORY_ADVICE}")
            blind = workers and not any(worker.survey and worker.survey.sees_cards for worker in workers)
            if blind and self._device == "cuda" and not self._precisions:
                raise InputError(f"no worker of {self._connection.address} has a CUDA device that it can use")
            wanted = "a worker with a free GPU that holds the remaining models" if workers else "a running worker"
            if wanted != self._waiting_for:
                log.warning("Waiting for %s on %s.", wanted, self._connection.address)
            self._waiting_for = wanted
            time.sleep(_POLL_SECONDS)
