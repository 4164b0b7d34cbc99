"""Files that each release wrote must open, whole, in this one. Never change or remove those in tests/data/stored."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import conic
import empirical
import spectral
from conic._verify import DEPTH_FORMAT_VERSION
from empirical._command.validate import main
from empirical._configuration.configuration import Configuration
from empirical._runs.folder import default_folder
from empirical._runs.model_files import pack, unpack
from spectral._support.about import FORMAT_VERSIONS

STORED = Path(__file__).parents[1] / "data" / "stored"
RELEASES = sorted(STORED.iterdir())
CERTIFICATES = sorted(STORED.glob("*/certificates/*.json"))
PROCESS = [spectral.mess3(zeta="0.7"), spectral.even_ones()]
SETTINGS = empirical.Settings(width=4, context=4, steps=20)


@pytest.mark.parametrize("path", CERTIFICATES, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_stored_certificate_proves_its_count_and_no_other(path):
    assert conic.verify(path)
    for change in (-1, 1):
        certificate = json.loads(path.read_bytes())
        certificate["claim"]["h_min"] += change
        assert not conic.verify(certificate)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/certificates/depth-*.json")), ids=lambda path: path.stem)
def test_stored_bounds_for_several_layers_verify_and_no_higher_lower_bound(path):
    certificate = json.loads(path.read_bytes())
    assert conic.verify(certificate).depth == certificate["claim"]["depth"]
    certificate["claim"]["depth"]["at_least"] += 1
    assert not conic.verify(certificate)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_run_is_found_resumed_and_measured(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 64)
    expected, seen = json.loads((release / "expected.json").read_bytes()), []
    shutil.copytree(release / "run", Path("runs", expected["folder"]))
    validation = empirical.validate(
        PROCESS, SETTINGS, heads=[1, 2], seeds=1, device="cpu", progress=lambda *steps: seen.append(steps)
    )
    assert 0 < seen[0][0] < seen[0][1] == 20  # One model was finished, and the other half trained.
    assert [run.kl for run in validation.runs] == pytest.approx(expected["kl"], rel=1e-3)
    for run, logits in zip(validation.runs, expected["logits"], strict=True):
        ours = empirical.load_model(run.path)(torch.tensor(expected["tokens"]))
        torch.testing.assert_close(ours, torch.tensor(logits), atol=1e-3, rtol=0)

    analysis = empirical.analyze(release / "run" / "models" / "model-h1-s0.safetensors")
    assert (analysis.process.factors, analysis.settings) == (tuple(PROCESS), SETTINGS)
    assert analysis.prediction.kl == pytest.approx(expected["kl"][0], rel=1e-4)
    assert analysis.dynamics.steps[-1] == 20


def test_every_format_that_is_read_back_has_a_sample_of_each_version():
    documents = [
        json.loads(path.read_bytes())
        for path in [*CERTIFICATES, *STORED.glob("*/run/run.json"), *STORED.glob("*/processes/*")]
    ]
    for kind in ("model", "checkpoint"):
        documents += [unpack(kind, path.read_bytes(), path)[1] for path in STORED.glob(f"*/run/{kind}s/*")]
    latest = {"certificate": DEPTH_FORMAT_VERSION} | {
        kind: FORMAT_VERSIONS[kind] for kind in ("run", "model", "checkpoint", "process")
    }
    wanted = {(f"conic-heads {kind}", version + 1) for kind, count in latest.items() for version in range(count)}
    assert {(document["format"], document["format_version"]) for document in documents} == wanted


@pytest.mark.parametrize("kind", ["run", "model", "checkpoint"])
def test_a_file_from_a_later_release_is_refused_and_kept(kind, refusal, tmp_path):
    run = shutil.copytree(RELEASES[0] / "run", tmp_path / "run")
    path = run / "run.json" if kind == "run" else next(run.glob(f"{kind}s/*"))
    if kind == "run":
        later = json.dumps(json.loads(path.read_bytes()) | {"format_version": 99}).encode()
    else:
        tensors, record = unpack(kind, path.read_bytes(), path)
        later = pack(kind, tensors, record | {"format_version": 99})
    path.write_bytes(later)
    words = ["--process", "mess3(zeta=0.7)", "even_ones", "--width", 4, "--context", 4, "--steps", 20, "--seeds", 1]
    message = refusal(main, *words, "--out", run)
    assert "format version 99: upgrade conic-heads" in message
    assert "delete" not in message
    assert path.read_bytes() == later


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/deep-run")), ids=lambda path: path.parent.name)
def test_a_stored_deep_run_is_resumed(stored, tmp_path):
    expected, seen = json.loads(stored.with_name("expected-deep.json").read_bytes()), []
    options = {"out": shutil.copytree(stored, tmp_path / "run"), "progress": lambda *steps: seen.append(steps)}
    validation = empirical.validate(PROCESS, SETTINGS, shapes=["1,1", "2,0,1"], seeds=1, device="cpu", **options)
    assert 0 < seen[0][0] < seen[0][1] == 20
    assert [run.kl for run in validation.runs] == pytest.approx(expected["kl"], rel=1e-3)
    for run, logits in zip(validation.runs, expected["logits"], strict=True):
        ours = empirical.load_model(run.path)(torch.tensor([[6, 0, 5, 4]]))
        torch.testing.assert_close(ours, torch.tensor(logits), atol=1e-3, rtol=0)


def test_a_new_setting_changes_the_name_of_no_stored_run():
    @dataclass(frozen=True, kw_only=True)
    class LaterSettings(empirical.Settings):
        dropout: float = 0

    def folder(**changes):
        settings = LaterSettings(**asdict(SETTINGS) | changes)
        return default_folder([Configuration.of("model", spectral.FactoredProcess(PROCESS), settings)]).name

    assert folder() == json.loads((STORED / "format-1" / "expected.json").read_bytes())["folder"]
    assert len({folder(), folder(dropout=0.1), folder(head_width=2)}) == 3


@pytest.mark.parametrize(("precision", "name"), [("float64", "fast-3a827bee"), ("float32", "fast-38c408b7")])
def test_a_run_of_floats_that_were_rounded_otherwise_is_found_and_reused(precision, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = STORED / "format-1" / "floats"
    shutil.copytree(stored / "folders" / name, Path("runs", name))
    matrices = np.array(json.loads((stored / "matrices.json").read_bytes()), dtype=precision)
    settings = empirical.Settings(width=2, context=3, steps=1, attention_only=True)
    validation = empirical.validate(matrices, settings, heads=[1], seeds=1, progress=pytest.fail)
    assert validation.folder == Path("runs", name)
    assert "as an earlier release rounded them" in validation.prediction.warnings[-1]

    matrices[:, 0] = 0.999 * matrices[:, 0] + 0.001 * matrices[:, 1]
    with pytest.raises(spectral.InputError, match="with other numbers"):
        empirical.validate(matrices, settings, heads=[1], seeds=1, out=validation.folder)


@pytest.mark.parametrize(
    ("name", "process"),
    [
        ("started", spectral.Process(spectral.even_ones().matrices, start=[0, 1])),
        ("generalised", spectral.tom_quantum(1, 3)),
        ("mixture", spectral.mixture([spectral.even_ones(), spectral.coin("0.9")], ["1/4", "3/4"])),
    ],
)
def test_a_stored_process_opens_as_it_was(name, process):
    assert spectral.load_process(STORED / "format-2" / "processes" / f"{name}.json") == process


def test_a_stored_process_keeps_its_symbols():
    process = spectral.load_process(STORED / "format-2" / "processes" / "symbolic.json")
    assert {symbol.name: symbol.is_positive for symbol in process.free_symbols} == {"a": None, "beta": None, "w": True}
    assert process.subs(a=0.1, beta=0.3, w=1) == spectral.from_hmm([[0.9, 0.1], [0.3, 0.7]], start=[1, 0])
