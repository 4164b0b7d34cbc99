"""The named processes, the decomposition of any T, and processes read from floats and files."""

import itertools
import json
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import spectral
from spectral import InputError, Process, load_process, mess3, mixed_state_tree, myopic_entropy
from spectral._derive.command import main
from spectral._matrices import definitions

CASES = {c["name"]: c["matrices"] for c in json.loads((Path(__file__).parents[2] / "data/processes.json").read_text())}
R = sp.Rational
a, b = sp.symbols("a b", positive=True)


def language(process, length):
    return {"".join(map(str, word)) for word in mixed_state_tree(process, length) if len(word) == length}


def in_phase(block_is_legal):
    return lambda w: any(all(block_is_legal(w[i : i + 3]) for i in range(start, len(w) - 2, 3)) for start in range(3))


@pytest.mark.parametrize(
    ("process", "legal"),
    [
        (spectral.even_ones("1/3"), lambda w: not re.search("01(11)*0", w)),
        (spectral.no_consecutive_ones("1/3"), lambda w: "11" not in w),
        (spectral.sns("1/3", "1/4"), lambda w: "11" not in w),
        (spectral.rrxor("1/3", "1/4"), in_phase(lambda block: block.count("1") % 2 == 0)),
        (spectral.zero_one_random("1/3"), lambda w: any(re.fullmatch(("01." * 4)[s : s + 8], w) for s in range(3))),
    ],
)
def test_each_named_process_has_the_words_that_define_it(process, legal):
    assert language(process, 8) == {w for w in map("".join, itertools.product("01", repeat=8)) if legal(w)}


def test_each_parameter_is_the_chance_that_it_is_said_to_be():
    def after(process, word, more):
        return sp.factor(process.word_probability(word + more) / process.word_probability(word))

    assert after(spectral.even_ones(a), [0], [1]) == after(spectral.no_consecutive_ones(a), [0], [1]) == a
    assert after(spectral.zero_one_random(a), [0, 0, 1], [1]) == after(spectral.coin(a), [1], [0]) == a
    assert sp.expand(after(spectral.sns(a, b), [1], [0, 0, 1]) - a * b * (2 - a - b)) == 0
    assert spectral.rrxor(a, b).word_probability([0, 0, 0, 0, 0, 0]).subs({a: 1, b: 1}) == 1
    assert spectral.noisy_cycle() == Process(CASES["noisy_3_cycle"])
    assert language(spectral.noisy_cycle(4, 0, 1), 3) == {"012", "123", "230", "301"}


CUBIC = Process([[["1/2", "1/2", 0, 0], [0, "1/3", "2/3", 0], [0, 0, "1/5", "4/5"], [1, 0, 0, 0]]])
NILPOTENT = Process([[[0, 1, 0], [0, 0, 1], [0, 0, 1]]])


@pytest.mark.parametrize(
    "process",
    [*(Process(CASES[name]) for name in ("z1r", "jordan_positive", "irrational_positive_dominant")), CUBIC, NILPOTENT,
     spectral.sns(a, b), spectral.noisy_cycle(3, a), Process([[[1 - a, a, 0], [0, 1 - a, a], [0, 0, 1]]])],
)  # fmt: skip
def test_projectors_and_nilpotent_parts_rebuild_every_power(process):
    roots = {root: root.eval_approx(20) for root in process.eigenvalues() if isinstance(root, sp.CRootOf)}

    def value(matrix):
        return np.array(matrix.xreplace(roots).subs({a: 0.3, b: 0.4}).evalf(), dtype=complex)

    k, size = sp.Symbol("k", integer=True, nonnegative=True), process.state_count
    projectors, power = [*map(value, process.projectors().values())], process.transition_power(k).xreplace(roots)
    np.testing.assert_allclose(sum(projectors), np.eye(size), atol=1e-12)
    for (i, left), (j, right) in itertools.product(enumerate(projectors), repeat=2):
        np.testing.assert_allclose(left @ right, left * (i == j), atol=1e-12)
    for lag in range(4):
        np.testing.assert_allclose(value(power.subs(k, lag)), value(process.transition**lag), atol=1e-12)
    assert sum(process.eigenvalues().values()) == size


def test_a_defective_eigenvalue_has_a_nilpotent_part():
    process = Process(CASES["jordan_positive"])
    ((value, part),) = process.nilpotents().items()
    assert (value, part) == (R(2, 5), (process.transition - value * sp.eye(4)) * process.projectors()[value])
    assert part.rank() == 1


def test_past_the_stated_sizes_it_says_so(command):
    with pytest.raises(InputError, match="degree 6"):
        spectral.noisy_cycle(11).projectors()
    with pytest.raises(InputError, match="limited to 6 states"):
        spectral.noisy_cycle(7, a)
    with pytest.raises(InputError, match="lower the depth"):
        mixed_state_tree(mess3(0.1), 40)
    assert "Left out: projectors in symbols" in command(main, "--process", "noisy_cycle(5, e)", "--explain").out


def test_myopic_entropy_is_the_growth_of_block_entropy():
    process = spectral.sns("1/3", "1/4")
    tree = mixed_state_tree(process, 5)
    blocks = [
        -sum(float(s.probability) * np.log(float(s.probability)) for w, s in tree.items() if len(w) == n)
        for n in range(6)
    ]
    np.testing.assert_allclose(myopic_entropy(process, 5), np.diff(blocks))
    assert myopic_entropy(spectral.even_ones(), 200)[-1] == pytest.approx(2 / 3 * np.log(2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(st.integers(-500, 990), st.integers(0, 100))
def test_mess3_computed_in_floats_comes_back_exactly(dtype, thousandths, percent):
    array = np.array(definitions.mess3((1 - dtype(thousandths / 1000)) / 3, dtype(percent / 100)), dtype=dtype)
    assert Process(array) == Process(array.astype(float)) == mess3(zeta=R(thousandths, 1000), q=R(percent, 100))


def test_mess3_with_long_parameters_keeps_its_double_eigenvalue():
    process = Process(np.array(definitions.mess3(np.float32(0.123456789), np.float32(0.654321987))))
    assert list(process.eigenvalues().values()) == [1, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(st.lists(st.integers(1, 30), min_size=18, max_size=18))
def test_short_fractions_come_back_exactly(dtype, weights):
    counts = np.reshape(weights, (2, 3, 3))
    exact = counts * np.array([[Fraction(1, int(total))] for total in counts.sum((0, 2))])
    assert Process(counts.astype(dtype) / counts.astype(dtype).sum((0, 2), keepdims=True)) == Process(exact)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_that_nothing_fits_get_a_warning(dtype):
    array = np.random.default_rng(0).random((2, 4, 4)).astype(dtype)
    process = Process(array / array.sum((0, 2), keepdims=True))
    assert [note.severity for note in process.notes] == ["warning"]
    np.testing.assert_allclose(process.numeric().matrices, array / array.sum((0, 2), keepdims=True), atol=1e-6)


def test_a_rare_move_is_never_snapped_away():
    process = Process(np.array([[[1 - 3e-8, 3e-8], [0, 0]], [[0, 0], [3e-8, 1 - 3e-8]]], dtype=np.float32))
    assert min(process.transition) > 0
    assert process.notes[0].severity == "warning"


def test_the_precision_assumed_follows_the_rows_error():
    assert Process(np.round(definitions.mess3(1 / 6, 0.6), 6)) == mess3("1/6")
    nearly = Process(np.array(definitions.mess3(1 / 6 + 2e-8, 0.6)) * (1 + 5e-12))
    assert float(nearly.transition[0, 1]) == pytest.approx(1 / 6 + 2e-8, abs=1e-10)


def test_json_reads_the_same_however_it_was_saved(tmp_path):
    strings = CASES["jordan_positive"]
    decimals = np.vectorize(lambda text: float(Fraction(text)))(strings)
    mixed = [decimals[0].tolist(), *strings[1:]]
    for matrices, encoding in itertools.product(
        [strings, decimals.tolist(), decimals.round(7).tolist(), mixed], ["utf-8-sig", "utf-16"]
    ):
        text = json.dumps({"matrices": matrices}, indent=1).replace("\n", "\r\n")
        (tmp_path / "p.JSON").write_bytes(text.encode(encoding))
        assert load_process(tmp_path / "p.JSON") == Process(strings)


@pytest.mark.parametrize("suffix", [".json", ".npy"])
@pytest.mark.parametrize(
    ("matrices", "cause"),
    [
        ([[[0.5, 0.9], [0.5, 0.1]]], "state 0 sum to '1.4', not 1 (the columns do, so the matrices look transposed"),
        ([[[0.5, 0.5], [0.5, 0.4]]], "state 1 sum to '0.9', not 1 (layout assumed"),
        ([[[0.5, 0.5], [1.1, -0.1]]], "from state 1 to state 1 has the negative"),
        ([[[0.5, 0.5], [np.nan, 1]]], "from state 1 to state 0: 'nan' is not a finite"),
        ([[0.5, 0.5]], "three-dimensional"),
        ([[[0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]], "not square"),
        ([[[1.0, 0], [0, 1]]], "states [0] and [1] are separate closed classes"),
    ],
)
def test_a_bad_file_names_the_cause_and_the_state(refusal, tmp_path, suffix, matrices, cause):
    (tmp_path / "p.json").write_text(json.dumps({"matrices": matrices}))
    np.save(tmp_path / "p.npy", np.array(matrices, dtype=np.float32))
    assert cause in refusal(main, "--process", tmp_path / f"p{suffix}")


def test_files_that_hold_no_process(refusal, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    contents = {
        "cut.npy": b"\x93NUMPY",
        "empty.npy": b"",
        "cut.json": b'{"matr',
        "keys.json": b"{}",
        "huge.json": b"[[[1e-999999999]]]",
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    for name in [*contents, "objects.npy", "absent.json"]:
        assert name in refusal(main, "--process", tmp_path / name)


@pytest.mark.parametrize("form", ["text", "latex", "json"])
def test_any_process_is_derived_and_its_name_stays_text(command, tmp_path, form):
    (tmp_path / "50%_{x}.json").write_text(json.dumps([*CASES["jordan_positive"], [[0] * 4] * 4]))
    result = command(main, "--process", tmp_path / "50%_{x}.json", "rrxor", "--format", form)
    assert result.status == 0
    assert ("50%_{x}" in result.out) == (form != "latex")
    if form == "json":
        jordan, _ = json.loads(result.out)["factors"]
        assert (
            sp.Matrix(sp.sympify(jordan["transition_power"])).subs("k", 3)
            == Process(CASES["jordan_positive"]).transition ** 3
        )
