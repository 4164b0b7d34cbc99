"""A Python process that runs our functions, and sends back through a pipe what they yield.

It writes no file, and stops at its next message once its parent is gone. It is started as a module rather than by
`multiprocessing`, which would run a caller's script a second time.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from spectral import InputError

T = TypeVar("T")

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_NEW_PROCESS_GROUP = 0x200  # `subprocess` names this flag only on Windows.


class WorkerProcess:
    """The parent's end of one worker. Ctrl-C reaches only the parent, which then stops the worker."""

    def __init__(self, threads: int) -> None:
        imports = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONSAFEPATH": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | imports | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
            start_new_session=True,  # Windows ignores this, and needs the flag below.
            creationflags=_NEW_PROCESS_GROUP if sys.platform == "win32" else 0,
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def run(self, generator: Callable[..., Iterator[T]], *arguments: Any) -> Iterator[T]:
        """Yield what `generator(*arguments)` yields in the worker, and raise the `InputError` that it raises."""
        try:
            pickle.dump((generator, arguments), self._requests)
            self._requests.flush()
            while (reply := pickle.load(self._replies)) is not None:
                if isinstance(reply, InputError):
                    raise reply
                yield reply
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._process.wait()
            hint = " (the system may have run out of memory: try fewer --threads)" if status == -9 else ""
            raise InputError(
                f"a training process stopped with status {status}{hint}; the same command resumes"
            ) from None

    def kill(self) -> None:
        """End the worker at once. Any thread may call this."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """End the worker, and close its pipes."""
        self.kill()
        self._replies.close()
        with contextlib.suppress(OSError):  # Half a request may be waiting to be sent.
            self._requests.close()


def call_in_worker(function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, from a process that has ended by then."""
    with contextlib.closing(WorkerProcess(threads=1)) as worker:
        return next(worker.run(_result_of, function, *arguments))


def _result_of(function: Callable[..., T], *arguments: Any) -> Iterator[T]:
    yield function(*arguments)


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not reach the pipe.

    def reply(message: Any) -> None:
        try:
            pickle.dump(message, replies)
            replies.flush()
        except OSError:  # The parent has gone. Windows does not call that a broken pipe.
            os._exit(0)

    while True:
        try:
            generator, arguments = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):  # The parent has gone, perhaps in the middle of a request.
            os._exit(0)
        try:
            for message in generator(*arguments):
                reply(message)
        except InputError as error:
            reply(error)
        else:
            reply(None)


if __name__ == "__main__":
    _serve()
