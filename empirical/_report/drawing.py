"""Turning figures into PNG and PDF, on several cores.

Matplotlib holds the interpreter's lock, so the helpers are processes. Each runs this file as a script. It imports
nothing of this project, so that a helper starts without loading torch or sympy.
"""

import contextlib
import io
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import matplotlib
from fontTools import subset
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_PAGE_DPI, _PRINT_DPI = 110, 150
_FIGURES_A_PROCESS = 4  # Fewer do not repay the start of a helper.
_MAX_HELPERS = 3
_TEXT_SETTING_TABLES = ("GDEF", "GPOS", "GSUB", "MATH", "kern")
_FONT_SETTINGS = threading.Lock()  # They are the whole process's.


class Drawing(NamedTuple):
    png: bytes
    pdf: bytes


def draw_all(figures: Mapping[str, Figure], cores: int) -> dict[str, Drawing]:
    """Return each figure drawn. This process and its helpers each take the next figure when they are free."""
    waiting = deque(sorted(figures, key=lambda name: -len(figures[name].axes)))  # So that the last ones are quick.
    drawn: dict[str, Drawing] = {}
    count = min(cores - 1, len(figures) // _FIGURES_A_PROCESS - 1, _MAX_HELPERS)
    helpers = [_start() for _ in range(count)]
    feeders = [threading.Thread(target=_feed, args=(helper, figures, waiting, drawn)) for helper in helpers]
    try:
        for feeder in feeders:
            feeder.start()
        for name in _taken(waiting):
            drawn[name] = draw(figures[name])
        for feeder in feeders:
            feeder.join()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()
    # What a helper failed to draw is drawn here, where an error reaches the caller.
    return {name: drawn.get(name) or draw(figure) for name, figure in figures.items()}


def draw(figure: Figure) -> Drawing:
    """Lay a figure out once, and draw it for the page and for print."""
    figure.set_dpi(_PAGE_DPI)
    FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # With any engine, even "none", `savefig` draws the figure twice.
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_PAGE_DPI)
    with _true_type_fonts():
        figure.savefig(pdf, format="pdf", dpi=_PRINT_DPI)
    return Drawing(png.getvalue(), pdf.getvalue())


@contextlib.contextmanager
def _true_type_fonts() -> Iterator[None]:
    """Embed fonts as Type 42, since many publishers refuse the default, Type 3.

    A PDF places each glyph itself, so its fonts need no tables for setting text. Cutting those down would take a third
    of the time to draw, and matplotlib has no setting to drop them.
    """
    with _FONT_SETTINGS, matplotlib.rc_context({"pdf.fonttype": 42}):
        options = subset.Options
        subset.Options = partial(options, drop_tables=[*options().drop_tables, *_TEXT_SETTING_TABLES])
        try:
            yield
        finally:
            subset.Options = options


def _taken(waiting: deque[str]) -> Iterator[str]:
    """Yield names from a queue that other threads take from too."""
    with contextlib.suppress(IndexError):
        while True:
            yield waiting.popleft()


def _start() -> subprocess.Popen[bytes]:
    command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
    one_core = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=one_core)


def _feed(
    helper: subprocess.Popen[bytes], figures: Mapping[str, Figure], waiting: deque[str], drawn: dict[str, Drawing]
) -> None:
    """Have a helper draw the waiting figures, in this process's style, until none is left or the helper is gone."""
    assert helper.stdin is not None
    assert helper.stdout is not None
    with contextlib.suppress(EOFError, OSError, pickle.PickleError), helper.stdin, helper.stdout:
        style = {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"}
        _send(style, helper.stdin)
        pickle.load(helper.stdout)  # It is ready.
        for name in _taken(waiting):
            _send(figures[name], helper.stdin)
            drawn[name] = Drawing(*pickle.load(helper.stdout))


def _send(message: Any, pipe: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    matplotlib.rcParams.update(pickle.load(sys.stdin.buffer))
    _send(None, sys.stdout.buffer)
    while True:  # Until the parent closes the pipe.
        _send(tuple(draw(pickle.load(sys.stdin.buffer))), sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
