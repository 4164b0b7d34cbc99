"""What a release promises: names, signatures, flags and JSON keys, each a line in tests/data/release.

A line that is there must stay true for ever. To add lines, run this file with UPDATE_PUBLIC_API=1.
"""

import argparse
import functools
import importlib
import inspect
import json
import os
import tomllib
import typing
from pathlib import Path

import numpy as np
import pytest
import sympy
import torch

import conic
import empirical
import spectral

ROOT = Path(__file__).parents[2]
PINNED = ROOT / "tests" / "data" / "release"
PACKAGES = (spectral, conic, empirical, empirical.measure)
BUILT_BY_USERS = {"Process", "FactoredProcess", "LagCurve", "Settings"}
COMMANDS = {
    name: importlib.import_module(target.partition(":")[0])
    for name, target in tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"].items()
}


def compare(name, lines):
    file, lines = PINNED / name, set(lines)
    pinned = set(file.read_text("utf-8").splitlines())
    assert sorted(pinned - lines) == [], "these were released, and must keep working"
    if os.environ.get("UPDATE_PUBLIC_API"):
        file.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
    else:
        assert sorted(lines - pinned) == [], "these are new: make them private, or pin them"


def parameters(name, function):
    """A line for each parameter, so that adding an optional one leaves the others as they are."""
    own = [p for p in inspect.signature(function).parameters.values() if p.name != "self" and p.name[0] != "_"]
    yield f"{name}({', '.join(p.name for p in own if p.default is p.empty)})"
    for index, p in enumerate(own):
        place = "by name" if p.kind is p.KEYWORD_ONLY else f"at {index}"
        if p.default is not p.empty or p.kind is p.KEYWORD_ONLY:
            yield f"{name}: {p.name}{'' if p.default is p.empty else f'={p.default!r}'} {place}"


def our_classes(hint):
    if inspect.isclass(hint) and hint.__module__.partition(".")[0] in ("spectral", "conic", "empirical"):
        yield hint
    for part in typing.get_args(hint):
        yield from our_classes(part)


def python_lines():
    """Each exported name, and the attributes of every class that can be reached from one."""
    from conic._solver.general.modes import Mode

    waiting, seen = [Mode], set()
    for package in PACKAGES:
        for name in package.__all__:
            item, label = getattr(package, name), f"{package.__name__}.{name}"
            if inspect.isfunction(item) or name in BUILT_BY_USERS:
                yield from parameters(label, item)
            else:
                yield label
            waiting += our_classes(item.__annotations__["return"] if inspect.isfunction(item) else item)
    while waiting:
        if (kind := waiting.pop()) in seen:
            continue
        seen.add(kind)
        if issubclass(kind, Exception):
            yield from (f"{kind.__name__} is a {base.__name__}" for base in kind.__bases__)
        for base in getattr(kind, "__orig_bases__", ()):  # Such as the type of a dict's values.
            waiting += our_classes(tuple[typing.get_args(base)])
        fields = inspect.get_annotations(kind)
        members = {name: None for base in kind.__mro__ if base in our_classes(base) for name in vars(base)}
        if issubclass(kind, sympy.Piecewise):  # sympy copies names of its own into each subclass.
            members = {name: None for name in members if not hasattr(sympy.Piecewise, name)}
        for name in (name for name in members | fields if not name.startswith("_")):
            member, label = getattr(kind, name, None), f"{kind.__qualname__}.{name}"
            if name in fields:
                hint = fields[name]
                yield label
            elif isinstance(member, property | functools.cached_property):
                hint = (member.fget if isinstance(member, property) else member.func).__annotations__["return"]
                yield label
            else:
                hint = member.__annotations__["return"]
                yield from parameters(label, member)
            waiting += our_classes(hint)


def test_python():
    compare("python.txt", python_lines())


def test_everything_else_is_private():
    for package in PACKAGES:
        for path in Path(package.__file__).parent.iterdir():
            assert path.name.startswith("_") or path.name in (*package.__all__, "py.typed")


def test_flags(monkeypatch):
    lines = []
    for name, module in COMMANDS.items():
        monkeypatch.setattr(module, "run", lambda parser, *_: parser)
        for action in module.main([])._actions:
            label = f"{name} {'|'.join(action.option_strings) or action.dest}"
            lines.append(label + {0: "", None: " VALUE", argparse.ONE_OR_MORE: " VALUE ..."}[action.nargs])
            lines += [f"{label} {choice}" for choice in action.choices or ()]
    compare("flags.txt", lines)


def key_paths(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            name = "WORD" if key.startswith("[") else key
            yield f"{path}.{name}"
            yield from key_paths(item, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")


@pytest.mark.slow
def test_json_keys(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 1)
    monkeypatch.setattr("empirical.measure._data._SEQUENCES", 64)
    monkeypatch.setattr("empirical.measure._trial.SEQUENCES", 64)
    monkeypatch.setattr("conic._tradeoff.token_attention._ITERATIONS", 1)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    tiny = "--width 12 --context 5 --steps 2 --heads 2 --seeds 1 --json"
    np.save("tokens.npy", spectral.mess3(zeta=0.7, q=0.9).sample(200, 100))
    Path("checkpoints").mkdir()
    compiled = empirical.compile_cover(conic.solve([0.7]), context=4)
    torch.save(empirical.to_transformer_lens(compiled, version=2)[1], "checkpoints/100.pt")
    lines = []
    for label, words in {
        "conic-hmin --zeta": "0.7 -0.5 --certificate proof.json --json",
        "conic-hmin --process": "noisy_cycle --json",
        "conic-hmin --tradeoff": "--zeta 0.7 --json",
        "conic-hmin --token-attention": "--zeta 0.7 --max-lag 2 --json",
        "conic-hmin --verify": "proof.json --json",
        "conic-hmin --table": "--json",
        "conic-hmin --layers": "2 --zeta 0.7 -0.5 --certificate depth.json --json",
        "conic-hmin --verify depth.json": "--json",
        "conic-hmin --tradeoff --layers": "2 --zeta 0.7 --json",
        "conic-hmin --sample-size": "1000 --process even_ones --json",
        "conic-hmin --process chain(even_ones,coin(0.2),coin(0.7))": "--json",
        "conic-hmin --regions": "--zeta a b --json",
        "conic-hmin --data": "tokens.npy --max-lag 2 --json",
        "spectral-derive --process": "mess3(0.1) --format json",
        "spectral-derive --process rrxor": "--format json",
        "empirical-validate --zeta": f"0.7 -0.5 --out one {tiny}",
        "empirical-validate --study": f"one-hot --out study {tiny}",
        "empirical-analyze one": "--json",
        "empirical-analyze study": "--json",
        "empirical-validate --layers": f"2 --zeta 0.7 --out deep {tiny}",
        "empirical-validate --shape": f"1,1 --zeta 0.7 --out shape {tiny.replace('--heads 2', '')}",
        "empirical-analyze checkpoints": "--zeta 0.7 --json",
    }.items():
        name, *rest = f"{label} {words}".split()
        lines += key_paths(json.loads(command(COMMANDS[name].main, *rest).out), f"{label}: ")
    for file in ("one/run.json", "one/result.json", "one/measurements.json"):
        lines += key_paths(json.loads(Path(file).read_bytes()), f"{Path(file).name}: ")
    compare("json.txt", lines)
