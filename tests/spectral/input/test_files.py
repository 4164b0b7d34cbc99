"""The keys of a process file, and tables as spreadsheets save them."""

import json
import re

import numpy as np
import pytest

from spectral import from_hmm, load_process
from spectral._derive.command import main

TRANSITION = [[0.5, 0.25, 0.25], [0.1, 0.9, 0], [0.125, 0.375, 0.5]]
EMISSION = [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]


@pytest.mark.parametrize("key", ["start", "initial_state", "initial"])
def test_both_forms_take_a_start_under_each_name(save, key):
    expected = from_hmm(TRANSITION, EMISSION, [1, 0, 0])
    matrices = np.einsum("ij,jx->xij", TRANSITION, EMISSION).tolist()
    assert load_process(save(matrices=matrices, **{key: [1, 0, 0]})) == expected
    assert load_process(save(transition=TRANSITION, emission=EMISSION, **{key: [1, 0, 0]})) == expected
    assert float(expected.word_probability([0])) == pytest.approx(0.5 * 0.9 + 0.25 * 0.5 + 0.25 * 0.2)


def test_an_unused_key_is_named_and_warns_if_it_may_be_the_emissions(save):
    (note,) = load_process(save(transition=TRANSITION, emission=EMISSION, author="me")).notes
    assert (note, note.severity) == ("The key 'author' was not used.", "info")
    chain = load_process(save(transition=TRANSITION, emissions=EMISSION))
    assert (chain, chain.notes[0].severity) == (from_hmm(TRANSITION), "warning")


def test_an_archive_of_one_unnamed_array_is_the_matrices(tmp_path):
    np.savez_compressed(tmp_path / "p.npz", from_hmm(TRANSITION).numeric().matrices)
    assert load_process(tmp_path / "p.npz") == from_hmm(TRANSITION)


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"T": TRANSITION}, 'give "matrices", or "transition"'),
        ({"matrices": TRANSITION}, "under the key transition"),
        ({"transition": EMISSION}, "is 3 by 2; give a square one"),
        ({"transition": np.transpose(TRANSITION).tolist()}, "looks transposed"),
        ({"transition": TRANSITION, "emission": np.transpose(EMISSION).tolist()}, "transpose it to [state, token]"),
        ({"matrices": np.einsum("ij,jx->ijx", TRANSITION, EMISSION).tolist()}, "transpose(2, 0, 1)"),
        ({"matrices": np.einsum("ij,jx->ijx", TRANSITION, TRANSITION).tolist()}, "reorder the axes"),
        ({"transition": [[3, 1], [2, 2]]}, "--counts"),
        ({"transition": [[-0.7, -0.7], [-0.7, -0.7]]}, "not their logarithms"),
        ({"transition": [[1, 0], [0, 1]]}, "give a start"),
        ({"transition": TRANSITION, "start": [1, 0, 0], "initial": [0, 1, 0]}, "keep one"),
    ],
)
def test_a_refusal_names_its_remedy(save, refusal, keys, remedy):
    assert remedy in refusal(main, "--process", save(**keys))


@pytest.mark.parametrize("junk", [None, True, [0.5], {"p": 0.5}, [[[[0.5]]]]])
def test_no_refusal_shows_python(refusal, tmp_path, junk):
    for keys in ({"transition": [[0.5, junk], [1, 0]]}, {"matrices": [[[junk]]]}, {"matrices": junk}):
        (tmp_path / "p.json").write_text(json.dumps(keys))
        assert not re.search(r"Decimal|None|[{]|\(\d,", refusal(main, "--process", tmp_path / "p.json"))


def test_a_damaged_archive_is_refused(refusal, tmp_path):
    np.savez(tmp_path / "objects.npz", matrices=np.array([{}]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "objects.npz").read_bytes()[:100])
    for name in ("objects.npz", "cut.npz"):
        assert "numpy.savez" in refusal(main, "--process", tmp_path / name)


SHEETS = {
    "bare": "0.5,0.25,0.25\n0.1,0.9,0\n0.125,0.375,0.5",
    "windows": "\ufeffa,b,c\r\n0.5,0.25,0.25\r\n0.1,0.9,0\r\n\r\n0.125,0.375,0.5\r\n,,\r\n",
    "title": 'Weather,,,\nYear,2024,,\n,,,\n,sun,"fog, low",rain\nsun,0.5,0.25,0.25\n"fog, low",0.1,0.9,\n'
    "rain,0.125,0.375,0.5\nSource: table,3\n",
    "semicolons": "sep=;\n;von;A;B;C\n;A;0,5;0,25;0,25\n;B;0,1;0,9;-\n;C;0,125;0,375;0,5",
    "percent": "50,0 %;25,0 %;25,0 %\n10,0 %;90,0 %;0,0 %\n12,5\u00a0%;37,5%;50%",
    "fractions": "1/2\t1/4\t1/4\n1/10\t9/10\t0\n1/8\t3/8\t1/2",
    "savetxt": "# moves\n5.0e-01 2.5e-01  2.5e-01\n1.0e-01 9.0e-01 0.0e+00\n1.25e-01 3.75e-01 5.0e-01",
    "pandas": ",0,1,2\n0,0.5,0.25,0.25\n1,0.1,0.9,0.0\n2,0.125,0.375,0.5",
    "numbered columns": "1,2,3\n0.5,0.25,0.25\n0.1,0.9,0\n0.125,0.375,0.5",
    "numbered states": "to,10,30,20\n10,0.5,0.25,0.25\n20,0.1,0,0.9\n30,0.125,0.5,0.375",
    "other order": ",c,a,b\na,0.25,0.5,0.25\nb,0,0.1,0.9\nc,0.5,0.125,0.375",
    "labels last": "c,b,a,from\n0.25,0.25,0.5,a\n0,0.9,0.1,b\n0.5,0.375,0.125,c",
    "no corner": '"a" "b" "c"\n"a" 0.5 0.25 0.25\n"b" 0.1 0.9 0\n"c" 0.125 0.375 0.5',
    "totals": ",a,b,c,Total\na,0.5,0.25,0.25,1\nb,0.1,0.9,0,1\nc,0.125,0.375,0.5,1\nTotal,0.725,1.525,0.75,3",
}
COUNTS = {
    "bare": "2,1,1\n1,9,0\n1,3,4",
    "thousands": '"2,000","1,000","1,000"\n200,"1,800",0\n1,3,4',
    "spaced thousands": "2 000;1 000;1 000\n200;1 800;0\n0,5;1,5;2",
    "totals without a label": ",a,b,c,\na,2,1,1,4\nb,1,9,0,10\nc,1,3,4,8\n,4,13,5,22",
    "totals in another language": ";a;b;c;Gesamt\na;2;1;1;4\nb;1;9;0;10\nc;1;3;4;8\nGesamt;4;13;5;22",
    "totals, bare": "2,1,1,4\n1,9,0,10\n1,3,4,8\n4,13,5,22",
    "states with signs": ",-1,0,1\n-1,2,1,1\n0,1,9,0\n1,1,3,4",
    "states with decimals": ",0.5,1.0,1.5\n0.5,2,1,1\n1.0,1,9,0\n1.5,1,3,4",
    "from and to": ",to c,to a,to b\nfrom a,1,2,1\nfrom b,0,1,9\nfrom c,4,1,3",
    "crosstab": "next,0,1,2,All\n0,2,1,1,4\n1,1,9,0,10\n2,1,3,4,8\nAll,4,13,5,22",
}


@pytest.mark.parametrize(("name", "counts"), [*((n, False) for n in SHEETS), *((n, True) for n in COUNTS)])
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, name, counts):
    (tmp_path / "p.csv").write_bytes((COUNTS if counts else SHEETS)[name].encode())
    assert load_process(tmp_path / "p.csv", counts=counts) == from_hmm(TRANSITION)


def test_a_symmetric_sheet_with_an_empty_diagonal_has_no_labels(tmp_path):
    (tmp_path / "p.csv").write_text(",0.3,0.7\n0.3,,0.7\n0.7,0.3,")
    assert load_process(tmp_path / "p.csv") == from_hmm([[0, 0.3, 0.7], [0.3, 0, 0.7], [0.7, 0.3, 0]])


def test_counts_whose_columns_sum_to_one_get_a_warning():
    assert "looks transposed" in from_hmm([[0.9, 0.5], [0.1, 0.5]], counts=True).notes[0]
    assert not any("transposed" in note for note in from_hmm([[9, 5], [1, 5]], counts=True).notes)


def test_the_command_takes_counts_and_names_the_states(command, refusal, tmp_path):
    (tmp_path / "p.csv").write_bytes(";dry;été\ndry;30;10\nété;20;20".encode("cp1252"))
    out = command(main, "--process", tmp_path / "p.csv", "--counts").out
    assert "pi = [2/3, 1/3]" in out
    assert "The states, from 0, are dry, " in out
    assert "goes with a file" in refusal(main, "--process", "coin", "--counts")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("0.5,0.5\n0.5,#DIV/0!", "line 2, column 2: '#DIV/0!' is not a number"),
        ("0.5,0.5,0\n0.5,0.25,0.25", "2 rows and 3 columns"),
        ("T\n0.5,0.5\n1,0\nE\n0.1,0.9\n0.9,0.1", "another at line 5"),
        ("1.200;300\n5;2.100", "could be a decimal or thousands"),
        (",b,c\na,0.5,0.5\nb,1,0", "different labels"),
        (",20,30,40\n10,5,1,1\n20,1,5,1\n30,1,1,5", "different labels"),
        ("from,to,count\n0,1,5\n1,0,7\n1,1,3", "one move a line"),
        ("From,To,p\na,b,1\nb,a,0.5\nb,b,0.5", "one move a line"),
        ("to\\from,a,b\na,5,1\nb,2,7", "transpose"),
        ("1\0,\x000\0", "save it as CSV UTF-8"),
    ],
)
def test_an_unclear_sheet_is_refused_with_the_cause(refusal, tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    assert cause in refusal(main, "--process", tmp_path / "p.csv", "--counts")
