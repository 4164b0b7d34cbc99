"""The time in which a command loads its libraries: a quiet exit on Ctrl-C, and what happens when it is over.

A command's script imports numpy and sympy before it calls any function of ours, so there is no `try` to catch the
interrupt. Each package therefore imports this file first. In any program but our own commands it does nothing.
"""

import gc
import os
import signal
import sys
import threading
from types import FrameType

INTERRUPTED = 130
_COMMANDS = ("conic-hmin", "spectral-derive", "empirical-validate", "empirical-analyze", "empirical-units")


def end_startup() -> None:
    """Let Ctrl-C raise `KeyboardInterrupt` again, now that there may be work to save.

    What has been loaded stays until the end, so the garbage collector is told to skip it. Searching it again and again
    would take a tenth of a short command's time.
    """
    if _is_our_command():
        gc.freeze()
    if signal.getsignal(signal.SIGINT) is _exit_at_once:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _exit_at_once(number: int, frame: FrameType | None) -> None:
    os._exit(INTERRUPTED)  # A library that is interrupted while it loads may turn an exception into a traceback.


def _is_our_command() -> bool:
    program = os.path.basename(sys.argv[0]).removesuffix(".exe") if sys.argv else ""
    return program in _COMMANDS and threading.current_thread() is threading.main_thread()


if _is_our_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _exit_at_once)
