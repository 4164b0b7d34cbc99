"""By default, no rounding, flag or read changes a count, and no output replaces another file."""

import copy
import json

import numpy as np
import pytest
from IPython.lib.pretty import pretty

import conic
import spectral
from conic._command.hmin import main


def in_another_basis(process, seed, dtype):
    basis = np.random.default_rng(seed).normal(size=(process.state_count,) * 2)
    return (np.linalg.inv(basis) @ process.numeric().matrices @ basis).astype(dtype)


@pytest.mark.parametrize(("decimals", "more"), [(2, []), (3, []), (3, ["--layers", 2]), (3, ["--tradeoff"]), (17, [])])
def test_a_fit_opens_with_the_heads_that_matter_however_it_was_typed(command, tmp_path, decimals, more):
    """The source's three eigenvalues are all 0.7, so it needs one head."""
    fit = (0.7 * np.eye(4) + 0.075 + np.random.default_rng(0).uniform(-0.01, 0.01, (4, 4))).round(decimals)
    fit[:, 0] = (1 - fit[:, 1:].sum(axis=1)).round(decimals)
    emission = (0.6 * np.eye(4) + 0.1).round(1)
    (tmp_path / "fit.json").write_text(json.dumps({"transition": fit.tolist(), "emission": emission.tolist()}))
    words = ["--process", tmp_path / "fit.json", *more]
    answer = json.loads(command(main, *words, "--json").out)
    assert answer["h_min"] > answer["estimate"]["heads"] == 1
    assert "--tradeoff" in more or answer["h_tolerance"] == 1
    assert command(main, *words).out.startswith("1 head brings")


def test_a_file_whose_heads_all_matter_opens_with_h_min(command, tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(spectral.mess3(zeta="0.7").to_json()))
    assert conic.solve(tmp_path / "w.json").h_tolerance == 1
    assert command(main, "--process", tmp_path / "w.json").out.startswith("H_min = 1")
    for result in (conic.depth(tmp_path / "w.json", 2), conic.regions(tmp_path / "w.json")):
        assert "may_be_estimates" in {note.kind for note in result.notes}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("zeta", [["0.7"], ["-0.5"], ["0.7", "0.7"], ["0.5", "-0.5"]])
def test_floats_in_another_basis_count_as_their_source(command, tmp_path, zeta, dtype):
    files = [tmp_path / f"{seed}.npy" for seed in range(len(zeta))]
    for seed, (path, value) in enumerate(zip(files, zeta, strict=True)):
        np.save(path, in_another_basis(spectral.mess3(zeta=value), seed, dtype))
    for layers, exact in [([], conic.solve(zeta)), (["--layers", 2], conic.depth(zeta, 2))]:
        words = ["--process", *files, "--generalised", *layers, "--certificate", tmp_path / "proof.json", "--json"]
        answer, proved = json.loads(command(main, *words).out), conic.verify(tmp_path / "proof.json")
        assert (bool(proved), proved.h_min, answer["h_min"]) == (True, exact.h_min, exact.h_min)
        assert proved.depth == answer.get("depth") == (exact.to_json() if layers else None)
        assert sorted(mode["real"] for mode in answer["modes"]) == pytest.approx(sorted({*map(float, zeta)}), abs=1e-4)


@pytest.mark.parametrize("flags", [["--tradeoff"], ["--tolerance", "1e-3"], ["--tradeoff", "--layers", 1]])
@pytest.mark.parametrize("lags", [[], ["--first-lag", 1]])
def test_a_tradeoff_only_adds_to_the_answer(command, tmp_path, flags, lags):
    words = ["--zeta", 0.3, -0.5, "--json", *lags, "--certificate", tmp_path / "proof.json"]
    plain = json.loads(command(main, *words, *flags[1:] * ("--layers" in flags)).out)
    proof = (tmp_path / "proof.json").read_text()
    with_curve = json.loads(command(main, *words, *flags).out)
    assert (with_curve["h_min"], with_curve["h_window"]) == (3, 2)
    assert plain.items() <= with_curve.items()
    assert (tmp_path / "proof.json").read_text() == proof


@pytest.mark.parametrize(
    "make",
    [
        lambda: conic.solve([0.7, -0.5], certify=False),
        lambda: conic.solve("even_ones", certify=False, sample_size=1000),
        lambda: conic.depth([0.9, 0.45, -0.5], 2),
        lambda: conic.tradeoff([0.7, -0.5], max_lag=3, layers=2),
        lambda: conic.verify(conic.solve([0.7]).certificate()),
    ],
)
def test_reading_a_result_never_changes_it(make):
    result = make()

    def said():
        return copy.deepcopy(result.to_json()), pretty(result), repr(result), list(getattr(result, "notes", ()))

    before = said()
    public = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    for name in public.keys() & {"certificate", "verify", "table", "construction"}:
        public[name]()
    for value in result.to_json().values():
        if isinstance(value, list | dict):
            value.clear()
    assert said() == before


@pytest.mark.parametrize("name", ["weather", "for a conic-heads certificate"])
@pytest.mark.parametrize("output", ["w.json", "./w.json", "link.json"])
def test_a_certificate_never_replaces_the_input(refusal, tmp_path, monkeypatch, name, output):
    monkeypatch.chdir(tmp_path)
    text = json.dumps(spectral.even_ones().to_json() | {"name": name})
    (tmp_path / "w.json").write_text(text)
    (tmp_path / "link.json").symlink_to("w.json")
    assert output in refusal(main, "--process", "w.json", "--certificate", output)
    assert (tmp_path / "w.json").read_text() == text


@pytest.mark.parametrize(
    "words",
    [
        ["--zeta", 0.7, "--certificate"],
        ["--zeta", 0.7, "--layers", 2, "--certificate"],
        ["--zeta", 0.7, "--plot"],
        ["--zeta", 0.7, "--tradeoff", "--plot"],
        ["--zeta", "a", "--regions", "--plot"],
    ],
)
def test_no_output_replaces_another_tools_file(refusal, tmp_path, words):
    (tmp_path / "theirs.svg").write_text("<svg/>")
    assert "theirs.svg" in refusal(main, *words, tmp_path / "theirs.svg")
    with pytest.raises(spectral.InputError, match=r"theirs\.svg"):
        conic.solve([0.7]).save_certificate(tmp_path / "theirs.svg")
    assert (tmp_path / "theirs.svg").read_text() == "<svg/>"


def test_the_two_outputs_cannot_share_a_name(refusal, tmp_path):
    assert "named twice" in refusal(
        main, "--zeta", 0.7, "--certificate", tmp_path / "a.svg", "--plot", tmp_path / "a.svg"
    )


@pytest.mark.parametrize(
    "words",
    [
        "--zeta 0.7 -0.5",
        "--zeta 0.3 -0.5",
        "--process rrxor",
        "--zeta 0.7 -0.5 --tradeoff",
        "--zeta 0.9 0.45 -0.5 --layers 2",
    ],
)
def test_the_text_fits_a_screen_and_explain_only_adds_to_it(command, words):
    *brief, pointer = command(main, *words.split()).out.splitlines()
    assert len(brief) <= 21
    assert "--explain" in pointer
    assert command(main, *words.split(), "--explain").out.splitlines()[: len(brief)] == brief
