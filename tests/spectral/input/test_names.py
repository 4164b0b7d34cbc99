"""Names that hold other processes, and files that are declared generalised."""

import json

import numpy as np
import pytest
import sympy as sp

import spectral
from spectral import InputError, coin, mixture, tom_quantum
from spectral._derive.command import main
from spectral._input.process_names import read_process
from spectral._shared import read_factors

COINS = mixture([coin("0.9"), coin()], ["1/4", "3/4"])
SINGLES = tom_quantum(1, 3).numeric().matrices.astype(np.float32)


@pytest.mark.parametrize(
    ("text", "process"),
    [
        ("mixture([coin(0.9), coin], [1/4, 3/4])", COINS),
        ("Mixture(weights=(0.25,0.75), parts=[coin(p=0.9),coin()])", COINS),
        ("mixture(coin(0.9), coin, 0.25, 0.75)", COINS),
        ("tom_quantum(1,3)", tom_quantum(1, 3)),
        ("bloch_walk(alpha=2,beta=6)", tom_quantum(1, 3)),
        ("fanizza(alpha=2000, lamb=0.49)", spectral.fanizza()),
        ("leaky_rrxor(0.3, 0.6, 0)", spectral.rrxor("0.3", "0.6")),
        ("matching_parens(open_probs=[1,0.5])", spectral.matching_parens()),
        ("chain(variants=[coin(1), coin(0)], parent=sns)", spectral.chain(spectral.sns(), [coin(1), coin(0)])),
        ("noisy(mess3(0.1, 0.6), epsilon=0.2)", spectral.mess3("0.1", "41/75")),
        ("noisy([mr_name, noisy(mixture(coin(0.9), sns), 0.1)], 0.2)", None),
        ("days_of_week", spectral.days_of_week()),
    ],
)
def test_a_name_gives_its_process_and_reads_back(text, process):
    read = read_process(text)
    assert read == (process or read) == read_process(read.name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mixture([coin, sns)", "brackets"),
        ("mixture([coim, sns])", "unknown process 'coim'"),
        ("mixture([coin], share=[1])", "no parameter 'share'"),
        ("noisy(coin)", "write it like"),
        ("tom_quantum(1)", "gives no beta"),
        ("tom_quantum(1, 0)", "never moves"),
        ("fanizza(2000, 0.9)", "negative probability"),
        ("post_quantum(a, 0.5)", "not symbols"),
        ("matching_parens(0.5)", "must be 1"),
        ("mr_name(0.6, 0.6)", "p [+] q"),
        ("joint(" * 500 + "coin" + ")" * 500, "nested past the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_name_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_process(text)


def test_a_file_is_declared_generalised_by_a_key_or_a_flag(tmp_path, command, refusal):
    np.save(tmp_path / "p.npy", SINGLES)
    np.savez(tmp_path / "p.npz", matrices=SINGLES, generalised=True, initial_state=np.float32([1, 0, 0]))
    document = {"matrices": SINGLES.tolist(), "generalized": True, "normalizer": [1, 0, 0]}
    (tmp_path / "p.json").write_text(json.dumps(document))
    assert spectral.load_process(tmp_path / "p.npz") == spectral.load_process(tmp_path / "p.json") == tom_quantum(1, 3)
    assert "--generalised" in refusal(main, "--process", tmp_path / "p.npy")
    assert (
        "lambda_1 (multiplicity 2) = 1/10"
        in command(main, "--process", f"noisy({tmp_path}/p.npy, 0.1)", "--generalised").out
    )


def test_the_bloch_walk_and_a_mixture_are_derived_in_symbols(command):
    result = command(main, "--format", "json", "--process", "tom_quantum", "mixture([coin(p), coin(q)], [w, 1-w])")
    walk, coins = json.loads(result.out)["factors"]
    assert walk["normaliser"] == [["1"], ["0"], ["0"]]
    assert sp.sympify(walk["eigenvalues"][1]) == sp.sympify("a**2/(a**2 + b**2)")
    assert sp.sympify(coins["word_probability"]).equals(sp.sympify("w*p*(1 - p) + (1 - w)*q*(1 - q)"))


@pytest.mark.parametrize(
    ("text", "build"),
    [
        ("mess3(zeta=zeta)", lambda: spectral.mess3(zeta=sp.Symbol("zeta"))),
        ("mess3(\u03b6 = 1 - 3p, q=\u03b1)", lambda: spectral.mess3(*sp.symbols("p alpha"))),
        ("mess3(p q)", lambda: spectral.mess3(*sp.symbols("p q"))),
        ("tom_quantum(1, sqrt(51))", lambda: tom_quantum(1, sp.sqrt(51))),
        ("tom_quantum(alpha, beta)", lambda: tom_quantum(*sp.symbols("alpha beta"))),
        ("fanizza(pi/2, \u03bb=1/2)", lambda: spectral.fanizza(sp.pi / 2, "1/2")),
        ("coin((1-a)*(1-b))", lambda: coin((1 - sp.Symbol("a")) * (1 - sp.Symbol("b")))),
        ("noisy(coin(1), (1-a)*(1-b))", lambda: spectral.noisy(coin(1), "(1-a)*(1-b)")),
        ("noisy(sns, noise)", lambda: spectral.noisy(spectral.sns(), sp.Symbol("noise"))),
        ("mixture([coin(1), coin], [lambda, 1 - lambda])", lambda: mixture([coin(1), coin()], ["lambda", "1-lambda"])),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_symbols_and_formulas_work_as_typed(text, build):
    process = read_process(text)
    assert process == build() == read_process(process.name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("mess3(zeta)", "write zeta=zeta"), ("mess3(p=1/2 -a)", "one value or two"), ("mess3(1 - 2 p)", "or two"),
     ("mixture([sns, coim])", "unknown process 'coim'"), ("coin(9**9**9)", "limit"), ("coin(2*k)", "is the lag")],
)  # fmt: skip
def test_an_unclear_formula_in_a_name_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_process(text)


def test_two_eigenvalues_without_a_space_are_no_formula():
    with pytest.raises(InputError, match="not a number"):
        read_factors("0.7-0.5")
    assert read_factors("1 - a", q=0.9).factors == (spectral.mess3("a/3", 0.9),)
