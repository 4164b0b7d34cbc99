import subprocess
import sys

import matplotlib
from matplotlib.figure import Figure

from empirical._report import drawing


def figures(count):
    made = {}
    for number in range(count):
        made[str(number)] = figure = Figure(figsize=(1, 1))
        figure.add_artist(matplotlib.lines.Line2D([0, 1], [0, number / count]))
    return made


def test_a_helper_draws_what_this_process_would_in_the_users_style():
    with matplotlib.rc_context({"savefig.facecolor": "yellow"}):
        here, helped = drawing.draw_all(figures(2), cores=1), {}
        with drawing._start() as helper:
            drawing._feed(helper, figures(2), drawing.deque(here), helped)
    assert [picture.png for picture in helped.values()] == [picture.png for picture in here.values()]
    assert here["0"].png != here["1"].png
    assert helped["0"].pdf.startswith(b"%PDF")


def test_every_figure_is_drawn_though_the_helper_dies(monkeypatch):
    command, pipe = [sys.executable, "-c", ""], subprocess.PIPE
    monkeypatch.setattr(drawing, "_start", lambda: subprocess.Popen(command, stdin=pipe, stdout=pipe))
    assert list(drawing.draw_all(figures(8), cores=2)) == list(figures(8))
