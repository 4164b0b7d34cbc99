"""Turning figures into PNG and PDF, on several cores.

Matplotlib holds the interpreter's lock, so the helpers are processes. They are sent this file's code, which imports
nothing of this project, so that they start without loading torch or sympy.
"""

import contextlib
import io
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

import cloudpickle
import loky
import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_PAGE_DPI, _PRINT_DPI = 110, 150
_FIGURES_A_PROCESS = 4  # Fewer do not repay the start of a helper.
_MAX_HELPERS = 3
_STYLE_LOCK = threading.Lock()  # Matplotlib's style is the whole process's.

Files = tuple[bytes, bytes]
"""A figure's PNG and PDF."""


def render_all(drawers: Mapping[str, Callable[[], Figure]], cores: int) -> dict[str, Files]:
    """Return each figure's files. The helpers start from the first figure, and this process from the last."""
    style = {key: value for key, value in matplotlib.rcParams.items() if key != "backend"}
    style["pdf.fonttype"] = 42  # Many publishers refuse the default, Type 3.
    helpers = min(cores - 1, len(drawers) // _FIGURES_A_PROCESS - 1, _MAX_HELPERS)
    figures: dict[str, Figure] = {}
    sent: dict[str, Future[Files]] = {}
    with contextlib.ExitStack() as stack:
        if helpers > 0:
            cloudpickle.register_pickle_by_value(sys.modules[__name__])
            pool = loky.ProcessPoolExecutor(helpers, env={"OMP_NUM_THREADS": "1"})
            stack.callback(pool.shutdown, kill_workers=True)
        for name, draw in drawers.items():
            figures[name] = draw()
            if helpers > 0:
                with contextlib.suppress(loky.BrokenProcessPool):
                    sent[name] = pool.submit(_render, figures[name], style)

        files = {}
        for name in reversed(figures):
            # What a helper failed to render is rendered here, where an error reaches the caller.
            if name not in sent or sent[name].cancel() or sent[name].exception():
                with _STYLE_LOCK:
                    files[name] = _render(figures[name], style)
            else:
                files[name] = sent[name].result()
    return files


def _render(figure: Figure, style: dict[Any, Any]) -> Files:
    """Lay a figure out once, and draw it for the page and for print."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(style):
        figure.set_dpi(_PAGE_DPI)
        FigureCanvasAgg(figure)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # With any engine, even "none", `savefig` draws the figure twice.
        figure.savefig(png, format="png", dpi=_PAGE_DPI)
        figure.savefig(pdf, format="pdf", dpi=_PRINT_DPI)
    return png.getvalue(), pdf.getvalue()
