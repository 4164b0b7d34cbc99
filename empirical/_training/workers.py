"""The workers of a Dask cluster: who is there, and what each can train on."""

import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from empirical._runs.groups import Execution, Group
from empirical._training import tasks
from empirical._training.connection import Connection, mismatch
from empirical._training.execution import Hardware
from empirical._training.messages import log
from spectral import InputError

_PAUSE_SECONDS = 15
MEMORY_ADVICE = "give each worker a --memory-limit of 2GB or more, since torch alone can take most of 1GB"


@dataclass
class Worker:
    """While `group` is None, a `task` is the worker's survey."""

    address: str
    threads: int
    task: Future[Any] | None
    survey: tasks.Survey | None = None
    group: Group | None = None

    @property
    def host(self) -> str:
        return self.address.rpartition(":")[0]

    def accept_survey(self, answer: tuple[str, Any]) -> None:
        """Keep what `tasks.survey` returned, unless the worker runs other code than ours."""
        theirs, ours = answer[0], tasks.release()
        if theirs != ours:
            raise mismatch(f"the worker {self.address}", "conic-heads", theirs, ours)
        self.survey = tasks.Survey(**answer[1])
        if self.survey.card_fault and not self.survey.card:
            log.warning("The worker %s uses no card, because %s.", self.address, self.survey.card_fault)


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
        self._paused_since = {a: self._paused_since.get(a, now) for a, (_, running) in present.items() if not running}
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

    def require_room(self) -> None:
        """Raise `InputError` if Dask has paused every worker. Nothing frees the memory that torch itself takes."""
        if self._stuck and not self._workers and self._stuck == set(self._paused_since):
            raise InputError(
                f"Dask has paused every worker for lack of memory; {MEMORY_ADVICE}. The same command resumes"
            )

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
            card = survey.card and Execution(survey.card, 1, survey.card_precision)
            return Hardware(card, survey.card_memory, survey.host_memory) if card else None
        # By default every worker claims all cores of its host, and torch crawls on cores that it must share.
        neighbours = sum(other.host == worker.host for other in self.workers)
        threads = max(1, min(worker.threads, survey.own_cores, survey.host_cores // neighbours))
        return Hardware(Execution("cpu", threads, survey.cpu_precision), 0, survey.host_memory)
