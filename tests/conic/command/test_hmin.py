import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

import conic
from conic._command.hmin import main


def test_the_main_job(command):
    answer = json.loads(command(main, "--zeta", "0.7", "-0.5", "--json").out)
    expected = {"h_min": 2, "h_modes": 3, "rank": 2, "first_lag": 0, "max_lag": None, "decided_by": "lp", "notes": []}
    assert {key: answer[key] for key in expected} == expected
    assert answer["certified"] == {"lower": True, "upper": True}
    points = sp.Matrix(10, 2, lambda k, n: sp.Rational(["0.7", "-0.5"][n]) ** k)
    assert sp.Matrix(answer["attention"]) * sp.Matrix(answer["rays"]) == points


def test_the_plain_output_explains_the_count(command):
    out = " ".join(command(main, "--zeta", "0.3", "-0.5", "--explain").out.split())
    for part in ("H_min = 3", "Per-mode count: 3", "one more head", "but 2 on lags 1..8", "Rays", "Attention"):
        assert part in out


@pytest.mark.parametrize(
    "words",
    [["+0.7", "-.5"], ["7/10", "-1/2"], ["7e-1", "-5e-1"], ["0.7", "\u22120.5"], ["0.7,-0.5"], ["0.7,", "-0.5"],
     ["0.7, -0.5"], ["[0.7, -0.5]"], ["[0.7,", "-0.5]"], ["0.7 -0.5"], ["0.7", "--zeta=-1/2"], ["0.7", ",", "-0.5"]],
)  # fmt: skip
def test_spellings_of_the_eigenvalues(command, words):
    assert json.loads(command(main, "--json", "--zeta", *words).out)["zeta"] == ["7/10", "-1/2"]


def test_processes_answer_like_their_eigenvalues(command):
    by_process = command(main, "--process", "mess3(p=0.1, q=0.6)", "mess3(zeta=-0.5)", "--json")
    by_zeta = json.loads(command(main, "--zeta", "0.7", "-0.5", "--json").out)
    assert by_zeta.pop("zeta") == ["7/10", "-1/2"]
    assert by_zeta.items() <= json.loads(by_process.out).items()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nan"], "'nan' is not a finite"),
        (["inf"], "'inf' is not a finite"),
        (["-inf"], "'-inf' is not a finite"),
        (["1.5"], "1.5 has a modulus above 1"),
        (["1/0"], "'1/0' divides by zero"),
        (["0,7"], "decimal comma"),
        ([""], "empty"),
        (["0.7", ""], "empty"),
        (["0.7,,0.2"], "empty entry"),
        (["1e-999999999"], "50 digits"),
        (["0.7", "--max-lag", "-1"], "-1 is negative"),
        (["0.7", "--max-lag", "1000000000"], "limit of 10,000"),
        (["0.7", "--max-lag", "9" * 5000], "50 digits"),
        (["0.7", "--max-lag", "2.5"], "whole number"),
        (["0.7", "--first-lag", "2"], "first lag 2"),
        (["0.7", "--first-lag", "1", "--max-lag", "0"], "no lags"),
        ([f"{n}/301" for n in range(300)], "256 eigenvalues, and 300"),
        (["0." + "3" * 50, "-0." + "7" * 50, "--max-lag", "10000"], "reduce the max lag"),
        (["0.7", "--format", "csv"], "goes with --table"),
        (["0.7", "--plot", "cone.txt"], ".png"),
        (["0.7", "--certificate", "no/such/folder/proof.json"], "no folder"),
        (["0.7", "--table"], "not allowed"),
    ],
)
def test_bad_input_is_refused_before_any_solving(refusal, monkeypatch, words, cause):
    monkeypatch.setattr("conic._solver.real.lp_witness", lambda _: pytest.fail("the solver was reached"))
    assert cause in refusal(main, "--zeta", *words)


def test_numbers_past_4300_digits_are_written_and_verified(command, tmp_path):
    proof = tmp_path / "proof.json"
    for output in ([], ["--json"]):
        assert command(main, "--zeta", 0.1, -0.9, 0, "--max-lag", 5000, "--certificate", proof, *output).status == 0
    assert max(len(x) for ray in json.loads(proof.read_text())["upper"]["rays"] for x in ray) > 4300
    assert command(main, "--verify", proof).status == 0


def test_a_partial_certificate_exits_1_and_says_which_bound_holds(command, tmp_path):
    for missing, holds in [("upper", "lower"), ("lower", "upper")]:
        document = conic.solve([0.3, -0.5]).certificate()
        del document[missing]
        (tmp_path / "proof.json").write_text(json.dumps(document))
        result = command(main, "--verify", tmp_path / "proof.json")
        assert result.status == 1
        assert f"The {holds} bound holds" in result.out
        assert f"Failed {missing} bound" in result.out
        certified = json.loads(command(main, "--verify", tmp_path / "proof.json", "--json").out)["certified"]
        assert certified == {holds: True, missing: False}


@pytest.mark.parametrize("content", [None, b"", b"{", b"[1]", b"\xff\x00\x01", b'{"h_min": 2}', b"[" * 10**5])
def test_what_is_no_certificate_exits_2(refusal, tmp_path, content):
    if content is not None:
        (tmp_path / "proof.json").write_bytes(content)
    assert "cannot verify" in refusal(main, "--verify", tmp_path / "proof.json")


def test_a_failed_write_keeps_the_old_file(refusal, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    conic.solve([0.5]).save_certificate(tmp_path / "proof.json")
    old = (tmp_path / "proof.json").read_text()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refusal(main, "--zeta", 0.7, "--certificate", tmp_path / "proof.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == [old]


def test_the_tables_correct_one_row_and_the_lp_decides_all(command):
    rows = json.loads(command(main, "--table", "--json").out)["rows"]
    assert [(r["h_min"], r["h_modes"]) for r in rows if r["table"] == 1] == [(2, 2), (1, 1), (2, 2), (2, 3), (2, 2)]
    assert {row["decided_by"] for row in rows} == {"lp"}
    (corrected,) = [row for row in rows if not row["agrees"]]
    assert [corrected[key] for key in ("zeta_1", "h_min", "paper_h_min", "h_min_lags_1_to_8")] == ["0.3", 3, 2, 2]
    sheet = csv.DictReader(io.StringIO(command(main, "--table", "--format", "csv").out))
    assert [int(row["h_min"]) for row in sheet] == [row["h_min"] for row in rows]


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
def test_every_format_shows_the_corrected_row(command, form):
    out = command(main, "--table", "--format", form).out
    cells = " ".join(out.translate(str.maketrans("", "", "|&$")).split())
    assert "mixed sign, negative larger 0.3 -0.5 3 2 3 2 lp NO" in cells


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_table_compiles(command, tmp_path):
    table = command(main, "--table", "--format", "latex").out
    (tmp_path / "t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}")
    assert subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "words",
    [["0.7"], ["-0.5"], ["0", "--first-lag", 1], ["0.1", "-0.9", "--max-lag", 999], ["0.7", "0.4", "-0.5", "0"]],
)
@pytest.mark.slow
def test_every_shape_of_cover_is_drawn(command, tmp_path, words):
    assert command(main, "--plot", tmp_path / "cone.svg", "--zeta", *words).status == 0
    assert "<svg" in (tmp_path / "cone.svg").read_text()


@pytest.mark.parametrize("zeta", [[0.7, -0.5], [0.7, 0.4], [0.3, -0.5], [0.9, 0.2, -0.4]])
def test_the_drawn_cone_holds_the_drawn_points(zeta):
    axes = conic.solve(zeta)._figure().axes[0]
    cone, points = axes.patches[0].get_path(), axes.collections[0].get_offsets()
    assert cone.contains_points(points + np.array([1e-9, 0])).all()
    assert cone.contains_points([(1e-9, 1), (1e-9, -1)]).all() == (zeta == [0.3, -0.5])  # Only this holds a line.


@pytest.mark.parametrize("max_lag", [31, 32, 999])
def test_a_cone_of_nearly_a_half_plane_is_shaded_on_the_side_of_its_points(max_lag):
    cone = conic.solve([0.1, -0.5], max_lag=max_lag)._figure().axes[0].patches[0].get_path()
    assert cone.contains_points([(1, 1), (-1, 1)]).tolist() == [True, False]


def test_odd_paths_get_one_line(refusal, tmp_path):
    assert "cannot verify" in refusal(main, "--verify", "~no-such-user/proof.json")
    assert "cannot write" in refusal(main, "--zeta", 0.7, "--certificate", tmp_path / ("x" * 300))


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys
def loaded(): return {"cvxpy", "torch", "matplotlib"} & set(sys.modules)
import spectral, conic._command.hmin
assert not loaded()
conic._command.hmin.main(["--zeta", "0.7", "-0.5"])
assert loaded() == {"cvxpy"}
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
