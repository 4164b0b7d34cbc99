"""A table in each format, read back by that format's own parser."""

import csv
import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from spectral._support import Column, Table, counted, paragraph

NAMES = [
    "=1+1",
    "@a",
    "+a",
    "-a",
    "a|b",
    "*a* _b_ __c__ snake_case",
    "<b>a</b> &amp; co",
    "[a](b) ![c](d)",
    "`a` ~~b~~",
    "$a$ 5% #1 {b} c^2 \\input",
    'a, "b"',
    "a\\",
]


def named(name):
    return Table(name, [name, "n"], [[name, 1]], [f"About {name}"], left=1)


def texts(page, *tags):
    root = ElementTree.fromstring(f"<body>{page}</body>")
    found = [element for element in root.iter() if element.tag in tags]
    assert not any(len(element) for element in found)
    return [element.text for element in found]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_markdown_and_html(name):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(named(name).to_markdown())
    assert texts(page, "strong", "th", "td") == [name, name, "n", name, "1"]
    assert texts(named(name)._repr_html_(), "b", "th", "td") == [name, name, "n", name, "1"]


@pytest.mark.parametrize("name", [*NAMES, "a\nb", "a\rb", "\t=1"])
def test_a_name_is_no_formula_in_csv(name):
    header, row = csv.reader(io.StringIO(named(name).to_csv(), newline=""))
    assert header[0] == row[0] == ("'" + name if name.strip()[0] in "=@+-" else name)


@pytest.mark.parametrize("name", [*NAMES, "a\n\nb"])
def test_a_name_holds_no_command_in_latex(name):
    row = named(name).to_latex().splitlines()[4].removesuffix(r" & 1 \\")
    unescaped = re.sub(r"\\text[a-z]+\{\}|\\[#$%&_{}]|\{[][*`]\}", "", row)
    assert not set(unescaped) & set("\\#$%&_{}^~<>|[*")


def test_csv_and_json_keep_every_digit_and_the_others_round():
    value = np.float64(-1) / 3e5
    columns = [Column("excess KL", ".2e", key="kl"), "exact", "pays", "none"]
    table = Table("Losses", columns, [[value, "-5/7", np.True_, None], [np.nan, "1", False, 2]])
    row = next(csv.DictReader(io.StringIO(table.to_csv())))
    assert row == {"kl": repr(float(value)), "exact": "-5/7", "pays": "True", "none": ""}
    assert [row["kl"] for row in json.loads(json.dumps(table.to_json(), allow_nan=False))["rows"]] == [value, None]
    assert str(table).splitlines()[2].split() == ["-3.33e-06", "-5/7", "yes"]
    assert r"$-3.33 \times 10^{-6}$ & $-5/7$ & yes &  \\" in table.to_latex()


def test_counts_and_wrapping():
    assert [counted(n, "head") for n in (0, 1, 2000)] == ["0 heads", "1 head", "2,000 heads"]
    assert counted(2, "process", "processes") == "2 processes"
    assert paragraph("a " * 48 + "1.5e-07", "b" * 120).splitlines()[1:] == ["1.5e-07", "b" * 120]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names(tmp_path):
    names = [
        *NAMES,
        "\u03b6 = \u22120.5 \u00d7 \u03a9",
        "caf\u00e9",
        "\u5929\u6c17",
        "".join(map(chr, [*range(0xA0, 0x180), *range(0x391, 0x3CA)])),
    ]
    table = Table(" ".join(NAMES), ["name", Column("KL", ".1e")], [[name, -1e-5] for name in names], left=1)
    page = rf"\documentclass{{article}}\begin{{document}}{table.to_latex()}\end{{document}}"
    (tmp_path / "t.tex").write_text(page, "utf-8")
    result = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout[-600:]
