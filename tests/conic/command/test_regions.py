import json

import pytest
import sympy as sp

import conic
from conic._command.hmin import main


@pytest.mark.parametrize(
    ("words", "point", "heads"),
    [
        (["--zeta", "a", "b"], {"a": "3/10", "b": "-1/2"}, 3),
        (["--zeta", "a", "b", "--first-lag", 1, "--max-lag", 8], {"a": "3/10", "b": "-1/2"}, 2),
        (["--zeta", "a", "-a"], {"a": 0}, 1),
        (["--zeta", "z", "z**2"], {"z": -1}, 2),
        (["--zeta", "0.7", "--q", "q"], {"q": "1/3"}, 0),
        (["--process", "mess3(zeta=z)"], {"z": "-1/2"}, 2),
    ],
)
def test_json_holds_the_formula(command, words, point, heads):
    answer = json.loads(command(main, *words, "--regions", "--json").out)
    assert answer["symbols"] == sorted(point)
    assert sp.sympify(answer["piecewise"]).subs(point) == heads
    assert next(row["h_min"] for row in answer["regions"] if sp.S(sp.S(row["condition"])).subs(point)) == heads


def test_a_file_gives_the_answer_first(command, tmp_path):
    path = tmp_path / "chain.json"
    path.write_text(json.dumps({"symbols": ["a", "b"], "transition": [["1 - a", "a"], ["b", "1 - b"]]}))
    answer, domain, _ = (
        " ".join(part.split()) for part in command(main, "--process", path, "--regions").out.split("\n\n")
    )
    assert answer.endswith("needs 0 heads if a = 0 or if b = 0 1 head else if a + b <= 1 2 heads otherwise")
    assert domain.startswith("This holds for 0 <= a <= 1 and 0 <= b <= 1 and a + b > 0.")


def test_latex_and_tables(command):
    words = ["--zeta", "zeta", "--regions", "--format"]
    assert r"H_{\min} = \begin{cases} 1 & \text{if } \zeta \geq 0 \\ 2 &" in command(main, *words, "latex").out
    assert command(main, *words, "csv").out.splitlines() == ["h_min,condition", "1,zeta >= 0", "2,otherwise"]


def test_the_cost_goes_beside_the_diagram_and_leaves_the_count_alone(command, tmp_path, monkeypatch):
    monkeypatch.setattr("conic._regions.figure._COST_CELLS", {1: 4})
    out = command(main, "--zeta", "z", "--regions", "--tradeoff", "--plot", tmp_path / "z.svg", "--json").out
    assert json.loads(out) == conic.regions(["z"]).to_json()
    assert (tmp_path / "z.svg").read_text().count('id="axes_') == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--zeta", "a", "0.5"], "add --regions"),
        (["--zeta", "a", "--tradeoff"], "add --regions"),
        (["--process", "mess3(zeta=z)"], "add --regions"),
        (["--process", "noisy_cycle(3, e)", "--regions"], "no real closed form"),
        (["--zeta", "a", "--regions", "--layers", 2], "does not go with --regions"),
        (["--zeta", "a", "--regions", "--target", "predictive"], "does not go with --regions"),
        (["--zeta", "a", "--regions", "--tradeoff"], "give --plot"),
        (["--zeta", "print(1)", "--regions"], "print"),
    ],
)
def test_refusals(refusal, words, message):
    assert message in refusal(main, *words)
