"""Files that only users' own programs read: today's must hold all that a stored one of the same version holds.

The first release wrote those in format-1/outputs, by the commands below. The last ran on format-1/run.
Those in format-2/outputs are from that command too, and from `empirical-units` on one of its models.
"""

import json
import shutil
from pathlib import Path

import pytest

import empirical
from conic._verify import DEPTH_FORMAT_VERSION
from empirical._command import validate
from empirical._runs.model_files import unpack
from spectral._derive import command as derive
from spectral._support.about import FORMAT_VERSIONS, stamp

STORED = Path(__file__).parents[1] / "data" / "stored"
OUTPUTS = STORED / "format-1" / "outputs"
DERIVE = "--process mess3(zeta=0.7) --word 0 1 --format json"
DERIVE_IN_SYMBOLS = "--process noisy_cycle(3,e,0.8) --format json"
VALIDATE = "--process mess3(zeta=0.7) even_ones --width 4 --context 4 --steps 20 --seeds 1 --heads 1 --out"
DROPPED = {"h_plateau"}  # By version 2 of a result.


def leaves(value, path=()):
    """Return every plain value of a document, by the keys and indices that lead to it."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in leaves(item, (*path, key)).items()}


def read(path):
    return leaves(json.loads(path.read_bytes()))


def test_every_version_of_every_format_has_a_sample():
    documents = [json.loads(path.read_bytes()) for path in STORED.rglob("*.json")]
    for kind in ("model", "checkpoint"):
        documents += [unpack(kind, path.read_bytes(), path)[1] for path in STORED.rglob(f"{kind}s/*.safetensors")]
    stamps = {(document["format"], document["format_version"]) for document in documents if "format" in document}
    latest = FORMAT_VERSIONS | {"certificate": DEPTH_FORMAT_VERSION}
    assert stamps == {(f"conic-heads {kind}", n + 1) for kind, count in latest.items() for n in range(count)}


def test_a_derivation_keeps_every_value(command):
    today = leaves(json.loads(command(derive.main, *DERIVE.split()).out))
    assert read(OUTPUTS / "derivation.json").items() <= today.items()


def test_a_derivation_in_symbols_keeps_the_form_and_order_of_its_complex_eigenvalues(command):
    today = leaves(json.loads(command(derive.main, *DERIVE_IN_SYMBOLS.split()).out))
    assert read(OUTPUTS / "derivation_in_symbols.json").items() <= today.items()


def test_a_result_and_its_measurements_keep_every_entry(command, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    run = shutil.copytree(STORED / "format-1" / "run", tmp_path / "run")
    shutil.copytree(OUTPUTS, run, dirs_exist_ok=True)
    assert command(validate.main, *VALIDATE.split(), run, "--device", "cpu", "--threads", 1).status == 0
    for name in ("result.json", "measurements.json"):
        stored, today = read(OUTPUTS / name), read(run / name)
        assert stored != today  # The file was written again.
        assert [place for place in stored if place not in today and place[-1] not in DROPPED] == []
        losses = {place: value for place, value in stored.items() if place[-1] in ("kl", "best")}
        assert {place: today[place] for place in losses} == pytest.approx(losses, rel=1e-4)


def test_units_keep_every_entry():
    units = empirical.find_units(STORED / "format-1/run/models/model-h1-s0.safetensors", sequences=64)
    stored, today = read(STORED / "format-2/outputs/units.json"), leaves(stamp("units") | units.to_json())
    assert [place for place in stored if place not in today] == []
    assert today["layers", 0, "worth"] == pytest.approx(stored["layers", 0, "worth"], rel=1e-2, abs=1e-8)
