import json

import pytest

import conic
from conic._command.hmin import main

THREE = ["--zeta", "0.9", "0.45", "-0.5"]


def test_the_answer_and_its_certificate_say_the_same(command, tmp_path):
    path = tmp_path / "proof.json"
    answer = json.loads(command(main, *THREE, "--layers", 3, "--json", "--certificate", path).out)
    assert (answer["h_min"], answer["first_lag"], answer["max_lag"]) == (3, 1, None)
    assert answer["depth"] == {
        "layers": 3,
        "at_least": 2,
        "at_most": 2,
        "heads_by_layer": [1, 1, 0],
        "per_layer_at_least": 1,
        "per_layer_at_most": 1,
    }
    verified = command(main, "--verify", path, "--json")
    assert (verified.status, json.loads(verified.out)["depth"]) == (0, answer["depth"])
    assert "2 heads in all. Layers of 1 + 1 + 0 heads" in command(main, "--verify", path).out

    certificate = json.loads(path.read_bytes())
    certificate["claim"]["depth"]["at_least"] = 3
    path.write_text(json.dumps(certificate))
    refuted = command(main, "--verify", path)
    assert refuted.status == 1
    assert "NOT verified" in refuted.out
    assert "Failed bound 'at_least'" in refuted.out


def test_bounds_that_do_not_meet_are_said_not_to(command):
    open_case = command(main, "--process", "noisy_cycle(n=3)", "--layers", 2).out
    assert open_case.startswith("2 layers need 2 to 3 heads in all")
    assert "The bounds do not meet" in open_case
    assert "The bounds do not meet" not in command(main, *THREE, "--layers", 2).out


def test_a_window_is_passed_on(command):
    answer = json.loads(command(main, "--zeta", "0.7", "-0.5", "-0.3", "--layers", 2, "--max-lag", 3, "--json").out)
    assert answer["depth"]["heads_by_layer"] == [1, 1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*THREE, "--layers", "0"], "below 1"),
        ([*THREE, "--layers", "129"], "limit of 128"),
        ([*THREE, "--layers", "1.5"], "whole number"),
        ([*THREE, "--layers", "2,1"], "not a shape"),
        ([*THREE, "--layers", "2", "--first-lag", "0"], "skip connection"),
        (["--table", "--layers", "2"], "--layers goes with"),
    ],
)
def test_bad_input_is_refused(refusal, words, cause):
    assert cause in refusal(main, *words)


def test_the_figure_shows_the_verdicts_and_the_virtual_heads(command, tmp_path):
    shapes, paths = conic.depth([0.9, 0.45, -0.5], 2)._figure().axes[:2]
    too_few, enough = 0, 2
    by_heads = shapes.collections[0].get_array().T.tolist()
    assert by_heads == [[too_few] * 3 + [enough] * 2, [too_few] * 2 + [enough] * 3]
    assert [label.get_text() for label in paths.get_yticklabels()] == ["L0H0", "L1H0", "L0H0 → L1H0"]

    assert command(main, "--zeta", "0", "--layers", 2, "--plot", tmp_path / "none.png").status == 0
    assert (tmp_path / "none.png").stat().st_size > 0
