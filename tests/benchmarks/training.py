"""Training speed beside TransformerLens 4, on one thread each. Run: python tests/benchmarks/training.py

Needs `pip install "transformer-lens>=4" psutil`. With --gpu it trains the paper's 240 models under `paper` instead.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch
from measure import machine, script

from empirical._configuration.configuration import Configuration, Group, Member
from empirical._configuration.settings import Settings
from empirical._data.sampling import held_out
from empirical._experiment.procedure import validate_all
from empirical._experiment.studies import TABLE_1
from empirical._experiment.sweeps import Sweep
from empirical._runs.model_files import TrainedModel
from empirical._training.ensemble import merge_heads
from empirical._training.execution import choose_execution
from empirical._training.trainer import Trainer
from spectral._input.spectrum import read_factors

ZETA = TABLE_1["distinct-magnitude"]
TABLE_2_KL = 3.0e-4  # For (0.7, -0.5) with two heads.
PROCESS = read_factors(ZETA)
EXECUTION = replace(choose_execution("cpu"), threads=1)


PAPERS_MODEL = {"process": PROCESS, "shape": (2,), "width": 120, "head_width": 60}
FIELDS_MODEL = {"process": read_factors([0.85], "0.85"), "shape": (1, 1, 1, 1), "width": 64, "head_width": 8}
"""The model of Shai et al. (2024), on one Mess3 process."""


def trainer(preset, models, process=PROCESS, shape=(2,), **sizes):
    configuration = Configuration.of("model", process, Settings(preset=preset, **sizes))
    return Trainer(Group(tuple(Member(configuration, shape, seed) for seed in range(models)), EXECUTION))


def step_after_training(path):
    """A step of five copies of a model that was trained under `paper`, and so has dead neurons."""
    file = TrainedModel.read(path)
    late = trainer("paper", 5, file.configuration.source.oracle.process, file.model.architecture.heads_by_layer)
    for name, weight in merge_heads(file.model, file.model.architecture.width).items():
        late.ensemble.weights[name].data[:] = weight
    return late.advance


def transformer_lens_step(process, shape, width, head_width):
    """A step on a batch sampled beforehand, so that sampling costs TransformerLens nothing."""
    from transformer_lens.config import TransformerBridgeConfig
    from transformer_lens.model_bridge import TransformerBridge

    sizes = {"n_layers": len(shape), "d_model": width, "n_heads": shape[0], "d_head": head_width, "d_mlp": 4 * width}
    sizes |= {"n_ctx": 10, "d_vocab": process.token_count + 1}
    config = TransformerBridgeConfig(**sizes, act_fn="relu", normalization_type="LN")
    model = TransformerBridge.boot_native(config, device="cpu")
    optimiser, data = torch.optim.Adam(model.parameters(), 5e-4), held_out(process, 10, 128)

    def step():
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(data.tokens).flatten(0, 1), data.following.flatten()).backward()
        optimiser.step()

    return step


def mlp_products():
    dtype = getattr(torch, EXECUTION.mlp_precision)
    narrow, wide, weight = (torch.randn(shape, dtype=dtype) for shape in [(1280, 120), (1280, 480), (120, 480)])
    return lambda: [(narrow @ weight, wide @ weight.T, narrow.T @ wide) for _ in range(2)]


def milliseconds(steps, rounds=7, repeats=25):
    """The median CPU time of each step. They take turns, so that a slow spell of the machine falls on all alike."""
    times = {name: [] for name in steps}
    for _ in range(rounds + 1):
        for name, step in steps.items():
            start = time.process_time()
            for _ in range(repeats):
                step()
            times[name].append((time.process_time() - start) / repeats * 1e3)
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def converge(models, reference_step):
    """Seconds a model for a whole `fast` training, its KL, and TransformerLens's seconds a step meanwhile."""
    from empirical._data.source import ProcessSource
    from empirical._training.scoring import held_out_kl

    fast, spent, reference = trainer("fast", models), 0.0, []
    while fast.step < fast.group.members[0].configuration.recipe.steps:
        start = time.process_time()
        for _ in range(100):
            fast.advance()
        spent += time.process_time() - start
        reference.append(milliseconds({"": reference_step}, 1, 4)[""] / 1e3)
    return spent / models, held_out_kl(fast.ensemble.model(0), ProcessSource(PROCESS))[0], statistics.mean(reference)


def whole_run(*words):
    """The seconds and the peak MiB of the command, summed over its processes."""
    import psutil

    with tempfile.TemporaryDirectory() as folder:
        command = [script("empirical-validate"), "--zeta", *ZETA, "--device", "cpu", "--out", folder, *words]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
            except psutil.Error:
                continue
            time.sleep(0.2)
        assert process.returncode == 0
        return time.perf_counter() - start, peak / 2**20


def compare_steps(title, model, others, trained=()):
    """Print the time of a step of the model in TransformerLens, here, and in each of `others`."""
    ours = {f"Ours, {count} at once": count for count in (1, 5)}
    steps = {"TransformerLens": transformer_lens_step(**model), **others}
    steps |= {name: trainer("paper", count, **model).advance for name, count in ours.items()}
    for path in trained:
        name = f"Ours, 5 at once, from {path}"
        steps[name], ours[name] = step_after_training(path), 5
    times = milliseconds(steps)
    print(f"\n| {title} | ms a model | TransformerLens's rate |\n|---|---:|---:|")
    for name, value in times.items():
        value /= ours.get(name, 1)
        print(f"| {name} | {value:.1f} | {times['TransformerLens'] / value:.2f}x |")


def on_cpu(whole_runs, deep_only, trained):
    torch.set_num_threads(1)
    print(f"{machine()}, {torch.backends.cpu.get_cpu_capability()}, MLP in {EXECUTION.mlp_precision}")
    compare_steps("A `paper` step of four layers", FIELDS_MODEL, {})
    if deep_only:
        return
    compare_steps("A `paper` step", PAPERS_MODEL, {"The MLP's six products alone": mlp_products()}, trained)

    reference = transformer_lens_step(**PAPERS_MODEL)
    print("\n| A `fast` model | Seconds a model | Sooner than 100,000 such steps | KL | Below Table 2 |")
    print("|---|---:|---:|---:|---:|")
    for count in (1, 5):
        seconds, kl, step = converge(count, reference)
        print(f"| {count} at once | {seconds:.1f} | {1e5 * step / seconds:.0f}x | {kl:.1e} | {TABLE_2_KL / kl:.0f}x |")

    if whole_runs:
        print("\n| The whole command | Seconds | Peak MiB |\n|---|---:|---:|")
        for name, words in [
            ("The default run: 20 models", []),
            *((f"{4 * seeds} models of 20 steps", ["--seeds", str(seeds), "--steps", "20"]) for seeds in (5, 10)),
        ]:
            print("| {} | {:.0f} | {:.0f} |".format(name, *whole_run(*words)), flush=True)


def on_gpu():
    settings = Settings(preset="paper")
    configurations = [Configuration.of(name, read_factors(zeta), settings) for name, zeta in TABLE_1.items()]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        validations = validate_all(
            dict.fromkeys(configurations, Sweep.read(seeds=8, heads=range(1, 7))), folder, "cuda"
        )
    print(f"{torch.cuda.get_device_name()}: 240 models in {time.perf_counter() - start:.0f} s")
    for validation in validations:
        print(validation.process, validation.verdict, [f"{row.best:.1e}" for row in validation.head_counts])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--steps-only", action="store_true", help="leave out the runs of the whole command")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], help="time only the steps, with this MLP")
    parser.add_argument("--trained", nargs="+", type=Path, default=[], help="also time a step of these `paper` models")
    parser.add_argument("--deep", action="store_true", help="time only the step of four layers")
    arguments = parser.parse_args()
    EXECUTION = replace(EXECUTION, mlp_precision=arguments.precision or EXECUTION.mlp_precision)
    if arguments.gpu:
        on_gpu()
    else:
        on_cpu(not (arguments.steps_only or arguments.precision), arguments.deep, arguments.trained)
