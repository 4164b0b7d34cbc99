"""What every command shares: progress, and Ctrl-C."""

import io
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest

from spectral._support import Parser, progress, run, waiting

SCRIPTS = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]


class Watched(io.StringIO):
    """A standard error that tells when a text has been written to it."""

    def __init__(self, awaited, terminal):
        super().__init__()
        self.awaited, self.arrived, self.isatty = awaited, threading.Event(), lambda: terminal

    def write(self, text):
        if self.awaited in text:
            self.arrived.set()
        return super().write(text)


@pytest.mark.parametrize("terminal", [False, True])
def test_a_slow_command_shows_its_innermost_stage(monkeypatch, capsys, terminal):
    stderr = Watched("Fitting [heads]: 25%", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stderr)

    def job(args):
        with progress("Counting"), progress("Fitting [heads]", total=4) as advance:
            advance()
            monkeypatch.setattr(waiting, "QUIET_SECONDS", 0)
            return 0 if stderr.arrived.wait(30) else 1

    assert run(Parser("slow", "", ""), job, []) == 0
    assert capsys.readouterr().out == ""
    assert stderr.getvalue().endswith("\x1b[2K" if terminal else " s)\n")  # A terminal's line is wiped.


def test_text_that_the_terminal_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding="ascii"))
    assert run(Parser("names", "", ""), lambda args: print("\u597d") or 0, []) == 0
    assert written.getvalue().strip() == rb"\u597d"


def interrupted_while_loading(program, module):
    """Import a command as its script does, and press Ctrl-C when the first large library is asked for."""
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.argv = [{program!r}]
large = ("numpy", "sympy", "scipy", "rich", "flint", "torch")
sys.addaudithook(lambda event, args: event == "import" and args[0] in large and signal.raise_signal(signal.SIGINT))
import {module}
"""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", SCRIPTS)
def test_ctrl_c_during_start_up_is_quiet(name):
    result = interrupted_while_loading(f"/bin/{name}", SCRIPTS[name].partition(":")[0])
    assert (result.returncode, result.stderr) == (130, "")


def test_another_program_keeps_its_keyboard_interrupt():
    assert "KeyboardInterrupt" in interrupted_while_loading("analysis.py", "conic").stderr


@pytest.mark.parametrize(("program", "freezes"), [("/bin/conic-hmin", [True]), ("analysis.py", [])])
def test_only_our_commands_touch_the_garbage_collector(monkeypatch, program, freezes):
    calls = []
    monkeypatch.setattr(sys, "argv", [program])
    monkeypatch.setattr("gc.freeze", lambda: calls.append(True))
    assert run(Parser("quick", "", ""), lambda args: 0, []) == 0
    assert calls == freezes
