"""What must hold under default settings: no flag or read changes a count, and no output replaces another file."""

import copy
import json

import pytest
from IPython.lib.pretty import pretty

import conic
import spectral
from conic._command.hmin import main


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
