"""Talking to a Dask scheduler, with each failure as one clear line."""

import asyncio
import contextlib
import logging
import re
import sysconfig
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import dask
import distributed
from distributed import Client, Security, rpc

from spectral import InputError
from spectral._support import quoted

_CONNECT_SECONDS = 5
_SILENCE_SECONDS = 60


class Connection:
    """A client that is in touch with its scheduler."""

    def __init__(self, client: Client) -> None:
        self._client, self.address, self._lost = client, client.scheduler.address, False

    def workers(self) -> dict[str, tuple[int, bool]]:
        """For the address of each worker that is there now, its threads and whether it takes tasks."""
        workers = self._ask(self._client.scheduler.identity)["workers"]  # `scheduler_info` may be old, or cut short.
        return {address: (worker["nthreads"], worker["status"] == "running") for address, worker in workers.items()}

    def require_same_dask(self) -> None:
        """Tasks cannot be trusted to travel between two versions of Python or of Dask.

        `Client.get_versions` would ask every worker, and wait for one that is frozen.
        """

        def worker_versions(dask_scheduler: Any) -> dict[str, Any]:
            return {address: worker.versions for address, worker in dask_scheduler.workers.items()}

        _require_same_dask("the scheduler", self._ask(self._client.scheduler.versions))  # Before it is sent code.
        with self._guard():
            reports = self._client.run_on_scheduler(worker_versions, callback_timeout=_SILENCE_SECONDS)
        for address, report in reports.items():
            _require_same_dask(f"the worker {address}", report)

    def submit(self, worker: str, task: str, *arguments: Any) -> Future[Any]:
        """Run a function of `tasks` on one worker. The future is done once the result has arrived here."""

        def conic_heads(task: str, *arguments: Any) -> Any:  # Sent by value, so the scheduler imports nothing of ours.
            from empirical._training import tasks

            return getattr(tasks, task)(*arguments)

        with self._guard(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It is a checkpoint.
            return self._client.get_executor(workers=[worker], pure=False).submit(conic_heads, task, *arguments)

    def cancel(self, task: Future[Any]) -> None:
        if self._client.status == "running" and not self._lost:
            task.cancel()

    def _ask(self, question: Callable[[], Any]) -> Any:
        with self._guard():
            return self._client.sync(question, callback_timeout=_SILENCE_SECONDS)

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A client that has closed itself fails with almost any exception.
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            self._lost = True
            raise InputError(
                f"lost the scheduler at {self.address}; what was saved is kept, and the same command resumes"
            ) from None


@contextlib.contextmanager
def connect(client: Client | str) -> Iterator[Connection]:
    """A caller's own client stays open. One that is made here from an address is closed."""
    if isinstance(client, str):
        with contextlib.ExitStack() as stack:
            for handler in logging.getLogger("distributed").handlers:  # It logs tracebacks where we have a message.
                stack.callback(handler.setLevel, handler.level)
                handler.setLevel(logging.CRITICAL)
            yield Connection(stack.enter_context(_new_client(client.strip())))
    elif not isinstance(client, Client):
        raise InputError(f"client must be a distributed.Client or a scheduler's address, not {type(client).__name__}")
    elif client.asynchronous or client.status != "running":
        raise InputError(f"the Dask client is {'asynchronous' if client.asynchronous else client.status}")
    else:
        yield Connection(client)


def require_same(peer: str, name: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        advice = "install the same on both, and restart it"
        raise InputError(f"{peer} has {name} {theirs}, but this client has {ours}; {advice}")


def _new_client(address: str) -> Client:
    address = address.removesuffix("/")
    if address.lower().startswith(("http://", "https://")):
        raise InputError(f"{quoted(address)} is a web page; give the scheduler's own address, such as tcp://HOST:8786")
    if not re.fullmatch(r"(\w+://)?[^\s/]+:[0-9]{1,5}", address) or int(address.rpartition(":")[2]) > 65535:
        raise InputError(f"{quoted(address)} is not a scheduler's address; write it like tcp://HOST:8786")
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs an event loop.
            kind, versions = thread.submit(asyncio.run, _probe(address)).result()
        if kind == "Scheduler":
            _require_same_dask("the scheduler", versions)  # A `Client` may not even start with another version's.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Mismatched versions")  # `require_same_dask` judges that.
                return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        reason = f"it is a {kind.lower()}"
    except InputError:
        raise
    except TimeoutError:
        reason = f"no answer in {_CONNECT_SECONDS} seconds"
    except Exception as error:  # What is not a scheduler fails Dask's handshake with almost any exception.
        cause = error.__cause__ or error
        reason = str(cause).rpartition(">: ")[2] or type(cause).__name__
    raise InputError(f"cannot reach a Dask scheduler at {quoted(address)} ({reason})")


async def _probe(address: str) -> tuple[str, dict[str, Any]]:
    """The server's kind and versions. A `Client` would wait for ever on a port that accepts and says nothing."""
    security = Security().get_connection_args("client")
    async with (
        asyncio.timeout(1.1 * _CONNECT_SECONDS),
        rpc(address, timeout=_CONNECT_SECONDS, connection_args=security) as server,
    ):
        return str((await server.identity())["type"]), await server.versions()


def _require_same_dask(peer: str, report: dict[str, Any]) -> None:
    theirs = report["packages"]
    require_same(peer, "Python", ".".join(theirs["python"].split(".")[:2]), sysconfig.get_python_version())
    require_same(peer, "dask", theirs["dask"], dask.__version__)
    require_same(peer, "distributed", theirs["distributed"], distributed.__version__)
