"""The keys of a process file, and tables as spreadsheets save them."""

import json
import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import conic
from spectral import InputError, Process, from_hmm, load_process, noisy
from spectral._derive.command import main
from spectral._shared import why_inexact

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
    assert (note.kind, note.values["keys"], note.severity) == ("unused_keys", "'author'", "info")
    chain = load_process(save(transition=TRANSITION, emissions=EMISSION))
    assert (chain, chain.notes[0].severity) == (from_hmm(TRANSITION), "warning")


def test_an_archive_of_one_unnamed_array_is_the_matrices(tmp_path):
    np.savez_compressed(tmp_path / "p.npz", from_hmm(TRANSITION).numeric().matrices)
    assert load_process(tmp_path / "p.npz") == from_hmm(TRANSITION)


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"T": TRANSITION, "E": EMISSION}, 'give "matrices", or "transition"'),
        ({"matrices": EMISSION}, "must be square"),
        ({"transition": EMISSION}, "is 3 by 2; give a square one"),
        ({"transition": TRANSITION, "TRANS": TRANSITION}, "keep one"),
        ({"transmat_": TRANSITION, "emissionprob_": EMISSION, "n_trials": [1, 2]}, "one token a step"),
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
    "Python's list": str(TRANSITION),
    "numpy's repr": repr(np.array(TRANSITION, np.float32)),
    "typed for MATLAB": "P = [0.5 0.25 0.25; 0.1 0.9 0;\n     0.125 0.375 0.5];\n",
    "printed by R": "      [,1]  [,2] [,3]\n[1,] 0.500 0.250 0.25\n[2,] 0.100 0.900 0.00\n[3,] 0.125 0.375 0.50\n",
    "pandas": ",0,1,2\n0,0.5,0.25,0.25\n1,0.1,0.9,0.0\n2,0.125,0.375,0.5",
    "numbered columns": "1,2,3\n0.5,0.25,0.25\n0.1,0.9,0\n0.125,0.375,0.5",
    "numbered states": "to,10,30,20\n10,0.5,0.25,0.25\n20,0.1,0,0.9\n30,0.125,0.5,0.375",
    "other order": ",c,a,b\na,0.25,0.5,0.25\nb,0,0.1,0.9\nc,0.5,0.125,0.375",
    "labels last": "c,b,a,from\n0.25,0.25,0.5,a\n0,0.9,0.1,b\n0.5,0.375,0.125,c",
    "no corner": '"a" "b" "c"\n"a" 0.5 0.25 0.25\n"b" 0.1 0.9 0\n"c" 0.125 0.375 0.5',
    "commented": "# 3 states, 1 step\n  0.5 \t0.25   0.25\t\n  0.1 0.9 0\n% from 2 on\n0.125\t0.375 0.5\n",
    "decimal commas and spaces": "0,5 0,25 0,25\n0,1 0,9 0\n0,125 0,375 0,5",
    "ranges as labels": "age\t0 to 17\t18 to 64\t65 to 99\n0 to 17\t0.5\t0.25\t0.25\n18 to 64\t0.1\t0.9\t0\n"
    "65 to 99\t0.125\t0.375\t0.5",
    "labels, spaces and decimal commas": "a 0,5 0,25 0,25\nb 0,1 0,9 0\nc 0,125 0,375 0,5",
    "printed": str(np.array(TRANSITION)),
    "columns": "0.5,0.1,0.125\n0.25,0.9,0.375\n0.25,0,0.5",
    "columns with totals": ",a,b,c\na,1/2,1/10,1/8\nb,1/4,9/10,3/8\nc,1/4,0,1/2\nTotal,1,1,1",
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
    "tabs and spaced thousands": "2 000\t1 000\t1 000\n200\t1 800\t0\n1\t3\t4",
    "three digits": "200 100 100\n100 900 0\n100 300 400",
    "columns by the corner": "to\\from,a,b,c\na,2,1,1\nb,1,9,3\nc,1,0,4",
    "columns that sum to 1": "0.5,0.1,0.125\n0.25,0.9,0.375\n0.25,0,0.5",
    "crosstab": "next,0,1,2,All\n0,2,1,1,4\n1,1,9,0,10\n2,1,3,4,8\nAll,4,13,5,22",
}


@pytest.mark.parametrize(("name", "counts"), [*((n, False) for n in SHEETS), *((n, True) for n in COUNTS)])
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, name, counts):
    (tmp_path / "p.csv").write_bytes((COUNTS if counts else SHEETS)[name].encode())
    assert load_process(tmp_path / "p.csv", counts=counts) == from_hmm(TRANSITION)


def test_a_symmetric_sheet_with_an_empty_diagonal_has_no_labels(tmp_path):
    (tmp_path / "p.csv").write_text(",0.3,0.7\n0.3,,0.7\n0.7,0.3,")
    assert load_process(tmp_path / "p.csv") == from_hmm([[0, 0.3, 0.7], [0.3, 0, 0.7], [0.7, 0.3, 0]])


WRITERS = {
    "square.npy": lambda path: np.save(path, TRANSITION),
    "singles.npy": lambda path: np.save(path, np.float32(TRANSITION).T),
    "named.npz": lambda path: np.savez(path, P=TRANSITION),
    "bare.json": lambda path: path.write_text(json.dumps(TRANSITION)),
    "chain.dat": lambda path: np.savetxt(path, TRANSITION),
    "chain.tsv": lambda path: np.savetxt(path, np.transpose(TRANSITION), delimiter="\t"),
    "excel.txt": lambda path: path.write_bytes(SHEETS["fractions"].replace("\n", "\r\n").encode("utf-16")),
    "one.mat": lambda path: scipy.io.savemat(path, {"P": TRANSITION}),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"P": scipy.sparse.csc_array(TRANSITION)}, do_compression=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_chain_reads_the_same_from_any_file(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert load_process(tmp_path / name) == from_hmm(TRANSITION)


def test_a_square_array_is_a_chain_in_python_too():
    assert Process(TRANSITION) == Process(np.transpose(TRANSITION)) == from_hmm(TRANSITION)
    assert conic.solve(np.array([[0.2, 0.8], [0.7, 0.3]])).h_min == 2
    with pytest.raises(InputError, match="not square"):
        conic.solve(EMISSION)


def test_the_names_of_hmmlearn_and_matlab_are_read(tmp_path):
    np.savez(tmp_path / "p.npz", transmat_=TRANSITION, emissionprob_=EMISSION, startprob_=[1, 0, 0])
    scipy.io.savemat(tmp_path / "p.mat", {"TRANS": TRANSITION, "EMIS": EMISSION, "seq": [1, 2]})
    scipy.io.savemat(tmp_path / "struct.mat", {"hmm": {"estTR": TRANSITION, "estEMIT": EMISSION}})
    for name, kinds in [("p.npz", {"startprob_unused"}), ("p.mat", {"unused_keys"}), ("struct.mat", set())]:
        process = load_process(tmp_path / name)
        assert (process, {note.kind for note in process.notes}) == (from_hmm(TRANSITION, EMISSION), kinds)


def test_a_matlab_cell_array_lists_the_matrices(tmp_path):
    cells = np.empty(2, dtype=object)
    cells[0], cells[1] = np.einsum("ij,jx->xij", TRANSITION, EMISSION)
    scipy.io.savemat(tmp_path / "p.mat", {"T": cells})
    assert load_process(tmp_path / "p.mat") == from_hmm(TRANSITION, EMISSION)


def test_a_damaged_matlab_file_is_refused(refusal, tmp_path):
    scipy.io.savemat(tmp_path / "p.mat", {"TRANS": TRANSITION})
    whole = (tmp_path / "p.mat").read_bytes()
    for data in (b"", whole[:100], whole[:200], b"# Created by Octave\n" * 20):
        (tmp_path / "p.mat").write_bytes(data)
        assert "-v7" in refusal(main, "--process", tmp_path / "p.mat")


def test_columns_are_states_only_if_they_alone_sum_to_one():
    by_columns = np.transpose(TRANSITION)
    for emission in (EMISSION, np.transpose(EMISSION)):
        assert from_hmm(by_columns, emission) == from_hmm(TRANSITION, EMISSION)
    assert from_hmm([["1 - a", "b"], ["a", "1 - b"]]) == from_hmm([["1 - a", "a"], ["b", "1 - b"]])
    rare = from_hmm([[1 - 1e-6, 3e-6], [1e-6, 1 - 3e-6]])  # Its rows are within a float's error of 1.
    assert rare.numeric().stationary == pytest.approx([0.75, 0.25])
    both = [[0.17, 0.5, 0.34], [0.33, 0.17, 0.5], [0.5, 0.33, 0.16]]  # Rounding explains its rows.
    assert from_hmm(both).numeric().transition == pytest.approx(np.array(both), abs=0.006)


def test_numbers_from_a_file_may_be_estimates_however_short(save):
    process = load_process(save(transition=TRANSITION))
    assert why_inexact(process) == why_inexact(noisy(process, "0.1")) == "they were read from a file"
    assert why_inexact(from_hmm(TRANSITION)) is None


def test_a_fit_typed_to_three_decimals_needs_one_head_in_practice(save):
    moves = [[774, 77, 75, 74], [81, 761, 79, 79], [79, 82, 766, 73], [82, 74, 81, 763]]
    emission = (0.6 * np.eye(4) + 0.1).round(1).tolist()
    result = conic.solve(save(transition=(np.array(moves) / 1000).tolist(), emission=emission)).to_json()
    assert (result["h_min"], result["h_tolerance"]) == (3, 1)


def test_the_command_takes_counts_and_names_the_states(command, refusal, tmp_path):
    (tmp_path / "p.csv").write_bytes(";dry;été\ndry;30;10\nété;20;20".encode("cp1252"))
    out = command(main, "--process", tmp_path / "p.csv", "--counts", "--explain").out
    assert "pi = [2/3, 1/3]" in out
    assert "The states, from 0, are dry, " in " ".join(out.split())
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
        ("1\0,\x000\0", "save it as CSV UTF-8"),
    ],
)
def test_an_unclear_sheet_is_refused_with_the_cause(refusal, tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    assert cause in refusal(main, "--process", tmp_path / "p.csv", "--counts")
