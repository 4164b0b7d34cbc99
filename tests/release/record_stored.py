"""Stores a small run and certificates in today's formats. Run once for each new format version, with a new NAME:

python tests/release/record_stored.py NAME
"""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

import sympy as sp
import torch

import conic
import empirical
import spectral
from empirical._training import execution, pool, trainer

TOKENS = [[6, 0, 5, 4]]
JORDAN_BLOCK = spectral.LagCurve(sp.ImmutableMatrix([[1, 0]]), sp.ImmutableMatrix([[1, 1], [0, 1]]) / 2)
CERTIFICATES = {
    "pointed": ([0.7, -0.5], {}),
    "dominant-eigenvalue": ([0.3, -0.5], {}),
    "cancelling-weights": ([-0.5, -0.25], {"first_lag": 1, "max_lag": 8}),
    "window": ([0.3, -0.5], {"max_lag": 9}),
    "ellipsoids": (["0.5", "0.3+0.4j"], {}),
    "root-outside": ([spectral.noisy_cycle(), spectral.mess3(zeta="0.3")], {}),
    "predictive": (spectral.rrxor(), {"target": "predictive"}),
    "curve": (JORDAN_BLOCK, {}),
}
PROCESSES = {
    "started": spectral.Process(spectral.even_ones().matrices, start=[0, 1]),
    "generalised": spectral.tom_quantum(1, 3),
    "mixture": spectral.mixture([spectral.even_ones(), spectral.coin("0.9")], ["1/4", "3/4"]),
    "symbolic": spectral.from_hmm([["1 - a", "a"], ["beta", "1 - beta"]], start=["w", "1 - w"]).subs(
        w=sp.Symbol("w", positive=True)
    ),
}
DEPTH_CERTIFICATES = {
    "depth-shared-modes": ([0.9, 0.45, -0.5], {"layers": 3}),
    "depth-too-few-positive": ([0.7, -0.5, -0.3], {"layers": 2}),
    "depth-delays": ([0.7, -0.5, -0.3], {"layers": 2, "max_lag": 3}),
    "depth-irrational": (spectral.noisy_cycle(n=5), {"layers": 2}),
}


def sweep(heads, **options):
    process, settings = (
        [spectral.mess3(zeta="0.7"), spectral.even_ones()],
        empirical.Settings(width=4, context=4, steps=20),
    )
    return empirical.validate(process, settings, heads=heads, seeds=1, device="cpu", **options)


def interrupt(done, total):
    if done == 10:
        raise KeyboardInterrupt


def record(folder):
    (folder / "certificates").mkdir(parents=True)
    os.chdir(folder)
    for name, (spectrum, options) in CERTIFICATES.items():
        conic.solve(spectrum, **options).save_certificate(f"certificates/{name}.json")
    for name, (spectrum, options) in DEPTH_CERTIFICATES.items():
        conic.depth(spectrum, **options).save_certificate(f"certificates/{name}.json")
    record_processes()

    execution.available_cores, pool.CHECKPOINT_SECONDS, trainer._PROGRESS_SECONDS = lambda: 1, -1, -1
    torch.cpu.get_capabilities = dict  # So that the products are in float32, which every CPU rounds alike.
    whole = sweep([1, 2])
    logits = [empirical.load_model(run.path)(torch.tensor(TOKENS)).tolist() for run in whole.runs]
    expected = {"folder": whole.folder.name, "kl": [run.kl for run in whole.runs], "tokens": TOKENS, "logits": logits}
    Path("expected.json").write_text(json.dumps(expected))
    shutil.rmtree("runs")

    sweep([1], out="run")
    with contextlib.suppress(KeyboardInterrupt):
        sweep([1, 2], out="run", progress=interrupt)
    record_deep_run()
    for path in [*Path().glob("*run/.lock"), *Path().glob("*run/loss.png")]:
        path.unlink()


def record_processes():
    Path("processes").mkdir()
    for name, process in PROCESSES.items():
        Path(f"processes/{name}.json").write_text(json.dumps(process.to_json()))


def record_deep_run():
    whole = sweep(None, shapes=["1,1", "2,0,1"], out="whole")
    logits = [empirical.load_model(run.path)(torch.tensor(TOKENS)).tolist() for run in whole.runs]
    Path("expected-deep.json").write_text(json.dumps({"kl": [run.kl for run in whole.runs], "logits": logits}))
    shutil.rmtree("whole")

    sweep(None, shapes=["1,1"], out="deep-run")
    with contextlib.suppress(KeyboardInterrupt):
        sweep(None, shapes=["1,1", "2,0,1"], out="deep-run", progress=interrupt)


if __name__ == "__main__":
    record(Path(__file__).resolve().parents[1] / "data" / "stored" / sys.argv[1])
