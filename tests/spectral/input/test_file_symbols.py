"""Process files with symbols."""

import json

import pytest
import sympy as sp

import spectral
from spectral import InputError, from_hmm, load_process
from spectral._derive.command import main
from spectral._input.process_names import read_process

a, b, q = sp.symbols("a b q")
MOVES = [["1 - a", "a"], ["b", "1 - b"]]
CHAIN = {"symbols": ["a", "b"], "transition": MOVES}


def test_both_forms_take_formulas(save):
    expected = from_hmm([[1 - a, a], [b, 1 - b]], [[q, 1 - q], ["1/10", "9/10"]], start=[a, 1 - a])
    matrices = [
        [["q*(1 - a)", "0.1*a"], ["q*b", "(1-b)/10"]],
        [["(1 \u2212 q)(1 \u2212 a)", "0.9a"], ["b - b*q", ".9 * (1 - b)"]],
    ]
    shared = {"symbols": ["a", "b", "q"], "start": ["a", "1-a"]}
    apart = load_process(save(transition=MOVES, emission=[["q", "1-q"], [0.1, 0.9]], **shared))
    assert (apart, apart.notes) == (expected, expected.notes)
    assert {load_process(save(matrices=matrices, **shared))} == {expected} != {expected.subs(q=b)}


def test_symbols_and_floats_may_stand_in_different_tables(save):
    process = load_process(save(**CHAIN, emission=[[1 / 3, 2 / 3], [0.5, 0.5]]))
    assert process.subs(a=0.5, b=0.25) == from_hmm([[0.5, 0.5], [0.25, 0.75]], [["1/3", "2/3"], [0.5, 0.5]])


@pytest.mark.parametrize("names", [("E", "I"), ("lambda", "N"), ("beta", "S"), ("\u03b3", "len"), ("pi", "zeta")])
def test_any_name_is_a_plain_symbol_down_to_the_json(save, command, names):
    x, y = names
    path = save(symbols=names, transition=[[f"1 - {x}", x], [y, f"1 - {y}"]])
    (factor,) = json.loads(command(main, "--process", path, "--format", "json").out)["factors"]
    first, second = sp.Symbol(x.replace("\u03b3", "gamma")), sp.Symbol(y)
    assert sp.sympify(factor["eigenvalues"]) == [1, 1 - first - second]


def test_the_command_line_gives_a_file_its_values(save, refusal, tmp_path):
    path = save(**CHAIN)
    numbers = from_hmm([[0.9, 0.1], ["1/3", "2/3"]])
    assert read_process(f"{path}(a=0.1, b=1/3)") == numbers
    assert read_process(f"noisy({path}(b=1/3, a=0.1), 0.5)") == spectral.noisy(numbers, 0.5)
    assert read_process(f"noisy({path}, 0.5)").free_symbols == {a, b}
    assert f'a, b after the name of the file, as in "{path.name}(a=..., b=...)"' in refusal(
        main, "--process", path, "--plot", tmp_path / "x.png"
    )
    assert "with its name" in refusal(main, "--process", f"{path}(0.1, 0.2)")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"transition": MOVES}, r'transition\[0\]\[0\].* a is not declared: the key "symbols" is missing'),
        (CHAIN | {"symbols": ["a", "B"]}, "b is not declared.* lists only a, B"),
        (CHAIN | {"symbols": ["a", "b", "2c"]}, "'2c' cannot be a symbol"),
        (CHAIN | {"symbols": 2}, "a list of names"),
        (CHAIN | {"transition": [["1 - a", "b"], ["b", "1 - b"]]}, "sum to .* for all values"),
        (CHAIN | {"start": ["a^9^9", "0"]}, "limit"),
        (CHAIN | {"start": ["open('x')", "0"]}, "none of the functions"),
        ({"symbols": list("abcde"), "transition": [["1-a*b*c*d*e", "a*b*c*d*e"], ["1", "0"]]}, "4 symbols"),
        ({"transition": [[f"sqrt({n})/20" for n in (2, 3, 5, 7, 11)]] * 5}, "four square roots"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(save, keys, cause):
    with pytest.raises(InputError, match=cause):
        load_process(save(**keys))


@pytest.mark.parametrize(
    "build",
    [
        lambda: spectral.mess3(*sp.symbols("p q", positive=True)),
        lambda: spectral.tom_quantum("alpha", "beta"),
        lambda: spectral.tom_quantum(1, "sqrt(51)"),
        lambda: spectral.mixture([spectral.coin("E*exp(-1)"), spectral.coin("cos(t)^2")], ["w", "1 - w"]),
        lambda: spectral.noisy(spectral.fanizza(), "epsilon"),
    ],
    ids=["assumptions", "generalised", "root", "functions", "long fractions"],
)
def test_to_json_reads_back(tmp_path, build):
    process = build()
    (tmp_path / "p.json").write_text(json.dumps(process.to_json()))
    assert load_process(tmp_path / "p.json") == process
