import json
import shutil
import subprocess

import numpy as np
import pytest
import sympy as sp

from spectral import mess3
from spectral._derive.command import main
from spectral._figures.beliefs import belief_figure


def test_the_text_derives_mess3_in_symbols(command):
    result = command(main)
    assert result.status == 0
    assert "(multiplicity 2) = 1 - 3*p" in result.out
    assert "g(0) = [(3*q - 1)/3, -(3*q - 1)/6, -(3*q - 1)/6]" in result.out


@pytest.mark.parametrize("spec", ["mess3", "mess3(zeta=0.7)", "even_ones"])
def test_the_text_fits_on_a_screen(command, spec):
    assert len(command(main, "--process", spec).out.splitlines()) <= 28


def test_roots_without_radicals_are_left_to_explain(command, tmp_path):
    np.save(file := tmp_path / "p.npy", np.array([[1, 2, 3, 4], [5, 1, 1, 3], [2, 6, 1, 1], [1, 1, 7, 1]]) / 10)
    assert "CRootOf" not in command(main, "--process", file).out
    assert "CRootOf" in command(main, "--process", file, "--explain").out


def test_a_word_gets_its_beliefs_and_explain_every_step(command):
    assert "eta = [3/5, 1/5, 1/5]" in command(main, "--process", "mess3(zeta=0.7)", "--word", 0).out
    assert "P_lambda_1" not in command(main).out
    assert "P_lambda_1" in command(main, "--explain").out


def test_sympy_reads_the_json_back(command):
    document = json.loads(command(main, "--format", "json", "--word", "0,2").out)
    (factor,) = document["factors"]
    p, q, k = sp.symbols("p q k")
    process = mess3(p, q)
    assert sp.sympify(factor["eigenvalues"]) == [1, 1 - 3 * p]
    assert sp.sympify(document["lag_curve"]) == [(1 - 3 * p) ** k]
    assert sp.Matrix(sp.sympify(factor["transition_power"])).subs(k, 2).expand() == (process.transition**2).expand()
    assert sp.simplify(sp.Matrix([sp.sympify(factor["belief"])]) - process.belief([0, 2])).is_zero_matrix


@pytest.mark.parametrize(
    "spec",
    ["mess3(p=0.1, q=0.6)", "mess3(0.1,0.6)", "Mess3 ( x = 1/10 , a = .6 )", "mess3(zeta=0.7)", "mess3(q=3/5,p=1e-1)"],
)
def test_spellings_of_a_process(command, spec):
    (factor,) = json.loads(command(main, "--process", spec, "--format", "json").out)["factors"]
    assert factor["matrices"][0][0] == ["12/25", "1/50", "1/50"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [("mess4(0.1)", "known ones are"), ("mess3(r=1)", "no parameter 'r'"), ("mess3(0.1, p=0.2)", "twice"),
     ("mess3(0.1, 0.2, 0.3)", "too many"), ("mess3(p=0,1)", "decimal comma"), ("mess3(p=0.1", "not a process"),
     ("mess3(p=exit())", "not a number"), ("mess3(p=k)", "is the lag"), ("mess3(p=0.7)", "range")],
)  # fmt: skip
def test_a_bad_process_is_named(refusal, spec, cause):
    assert cause in refusal(main, "--process", spec)


def test_an_impossible_word_is_refused_but_never_chosen(command, refusal):
    assert command(main, "--process", "mess3(1/2, 1)", "mess3(1/3, 1/3)", "mess3(0.1, 0)").status == 0
    assert "cannot follow" in refusal(main, "--process", "mess3(1/2, 1)", "--word", 0, 0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("words", [[], ["--process", "mess3(zeta=-1/2)", "mess3(p=p1, q=1/3)", "--word", 0, 4, 8]])
def test_the_latex_compiles(command, tmp_path, words):
    (tmp_path / "out.tex").write_text(command(main, "--format", "latex", *words).out)
    run = subprocess.run(["pdflatex", "-halt-on-error", "out.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert "Overfull" not in run.stdout


def test_the_plot_is_written(command, refusal, tmp_path):
    assert command(main, "--plot", tmp_path / "beliefs.png").status == 0
    assert (tmp_path / "beliefs.png").read_bytes().startswith(b"\x89PNG")
    assert "give a value for p" in refusal(main, "--process", "mess3(p=p)", "--plot", tmp_path / "x.png")


def test_the_plot_replaces_only_an_earlier_one(command, refusal, tmp_path):
    source, text = tmp_path / "p.json", "[[0.9, 0.1], [0.5, 0.5]]"
    source.write_text(text)
    (tmp_path / "link.svg").symlink_to(source)
    for output in (source, tmp_path / "link.svg"):
        refusal(main, "--process", source, "--plot", output)
    assert source.read_text() == text
    assert [command(main, "--process", source, "--plot", tmp_path / "p.svg").status for _ in range(2)] == [0, 0]


def test_the_plot_shows_only_possible_words():
    bayes, _ = belief_figure([("mess3", mess3("1/2", 1).numeric())]).axes
    points = np.unique(bayes.collections[0].get_offsets().round(3), axis=0)
    assert points.tolist() == [[-0.866, -0.5], [0, 0], [0, 1], [0.866, -0.5]]  # The prior and the three corners.


def opening(command, *specs):
    return [" ".join(text.split()) for text in command(main, "--process", *specs).out.split("\n\n")]


@pytest.mark.parametrize(
    ("spec", "answer"),
    [
        ("mess3(zeta=zeta)", "must add zeta^k g(x)"),
        ("mess3(x, a)", "must add (1 - 3*x)^k g(z)"),
        ("mess3(zeta=0.999999999)", "must add 0.999999999^k g(x)"),
        ("even_ones", "must add (-0.5)^k g(x)"),
        ("coin", "has nothing to add"),
        ("mixture([coin(0.9), coin])", "however far back"),
        ("noisy_cycle(4, 0.5)", "3 decay patterns"),
    ],
)
def test_the_text_opens_with_the_answer(command, spec, answer):
    paragraphs = opening(command, spec)
    assert answer in paragraphs[0]
    assert not any(text.endswith("= []") for text in paragraphs)


@pytest.mark.parametrize(
    ("spec", "second"),
    [
        ("rrxor", "Warning: The theory does not apply"),
        ("mess3(zeta=0.99, q=0.9)", "Warning: The linear update (Eq. 3) predicts worse than ignoring"),
        ("mixture([mess3(0.1), mess3(0.2)])", "Note: The parts of this mixture have the same token frequencies"),
        ("mess3(zeta=0.7)", "Eigenvalues"),
    ],
)
def test_a_caveat_comes_next_and_otherwise_the_results(command, spec, second):
    assert opening(command, spec)[1].startswith(second)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_of_any_file_name_and_symbol_compiles(command, tmp_path):
    file = tmp_path / "100% \u4e2d_{a}$#.json"
    file.write_text(json.dumps({"symbols": ["a_", "\u03bb"], "transition": [["1-a_", "a_"], ["lambda", "1-lambda"]]}))
    (tmp_path / "out.tex").write_text(command(main, "--format", "latex", "--process", file, "rrxor").out)
    run = subprocess.run(["pdflatex", "-halt-on-error", "out.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
