import io
import re
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor, wait

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont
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


def test_a_pdf_embeds_its_glyphs_as_true_type_and_leaves_font_tools_as_it_was():
    figure, options = Figure(figsize=(1, 1)), subset.Options
    figure.text(0, 0, "AV")
    pdf = drawing.draw(figure).pdf
    (stream,) = re.findall(rb"/Length1.*?stream\n(.*?)\nendstream", pdf, re.DOTALL)
    font = TTFont(io.BytesIO(zlib.decompress(stream)))
    assert {"A", "V"} <= set(font.getGlyphOrder())
    assert "GPOS" not in font
    assert subset.Options is options


def test_threads_take_turns_with_the_font_settings():
    def enter_and_leave():
        with drawing._true_type_fonts():
            pass

    with ThreadPoolExecutor(1) as pool, drawing._true_type_fonts():
        other = pool.submit(enter_and_leave)
        assert wait([other], timeout=0.2).not_done
    other.result()


def test_every_figure_is_drawn_though_the_helper_dies(monkeypatch):
    command, pipe = [sys.executable, "-c", ""], subprocess.PIPE
    monkeypatch.setattr(drawing, "_start", lambda: subprocess.Popen(command, stdin=pipe, stdout=pipe))
    assert list(drawing.draw_all(figures(8), cores=2)) == list(figures(8))
