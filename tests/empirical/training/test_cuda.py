import pytest
import torch

import empirical
from empirical._configuration.configuration import Configuration, Execution, Group, Member
from empirical._configuration.settings import Settings
from empirical._data.sampling import Sampler, held_out
from empirical._training.batches import make_batches
from empirical._training.ensemble import Ensemble
from empirical._training.execution import Hardware, choose_execution, make_groups
from empirical._training.trainer import Trainer, initial_model
from spectral._input.spectrum import read_factors

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def members(preset, seeds, layers=1):
    spectra = [(0.7, 0.4), (0.7, 0.7), (0.5, -0.5), (0.7, -0.5), (-0.5, -0.5)]
    configurations = [Configuration.of(str(z), read_factors(z), Settings(preset=preset)) for z in spectra]
    return [
        Member(c, (heads,) * layers, seed) for c in configurations for heads in range(1, 7) for seed in range(seeds)
    ]


@pytest.mark.parametrize(("gibibytes", "groups"), [(80, 1), (6, 3)])
def test_the_papers_models_form_one_ensemble_unless_memory_splits_it(gibibytes, groups):
    made = make_groups(members("paper", 8), Hardware(Execution("cuda:0", 1, "bfloat16"), gibibytes << 30), 1)
    assert [len(group.members) for group in made] == [240 // groups] * groups


@pytest.mark.parametrize(
    ("features", "precision"),
    [
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True}, "bfloat16"),
        ({"cpu_name": "AMD EPYC"}, "float32"),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True}, "float32"),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, "bfloat16"),
    ],
)
def test_a_cpu_multiplies_in_bfloat16_only_where_that_is_faster(features, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)
    assert choose_execution("cpu").mlp_precision == precision


def test_a_card_takes_one_ensemble_for_each_depth():
    models = [*members("fast", 1), *members("fast", 1, layers=2)]
    made = make_groups(models, Hardware(Execution("cuda:0", 1, "bfloat16"), 80 << 30), 1)
    assert [[len(member.shape) for member in group.members] for group in made] == [[1] * 30, [2] * 30]


@pytest.mark.parametrize("lag_only", [False, True])
def test_a_deep_step_stays_on_its_device_and_reads_no_value_back(lag_only):
    """A captured graph needs both. Tensors on the device "meta" have no values, and refuse to mix with others."""
    device, configuration = torch.device("meta"), Configuration.of("", read_factors([0.7]), Settings(lag_only=lag_only))
    models = [initial_model(Member(configuration, shape, 0)) for shape in [(2, 1, 1), (1, 0, 3)]]
    sequences = Sampler([configuration.source.oracle.process] * 2, 10, device).sample([0, 1], 0, 32)
    ensemble = Ensemble(models, device, torch.bfloat16)
    ensemble.loss(make_batches(sequences, 32, True)[0], torch.zeros((), device=device)).backward()
    assert {weight.grad.device for weight in ensemble.weights.values()} == {device}


@needs_cuda
def test_cuda_samples_what_the_cpu_samples():
    on_cpu, on_gpu = (held_out(read_factors([0.7, -0.5]), 10, 999, 0, torch.device(d)) for d in ("cpu", "cuda"))
    assert torch.equal(on_gpu.tokens.cpu(), on_cpu.tokens)


@needs_cuda
@pytest.mark.parametrize(("preset", "layers"), [("fast", 1), ("paper", 1), ("fast", 3)])
def test_cuda_graph_steps_follow_the_cpus(preset, layers):
    group, logits = tuple(members(preset, 1, layers)[::7]), []
    for execution in (Execution("cpu", 1, "float32"), choose_execution("cuda")):
        trainer = Trainer(Group(group, execution))
        for _ in range(10):
            trainer.advance()
        logits.append([trainer.ensemble.model(i).cpu()(torch.tensor([[9, 0, 4, 8]])) for i in range(len(group))])
    torch.testing.assert_close(*logits, atol=2e-2, rtol=0)


@needs_cuda
def test_cuda_trains_a_sweep_to_convergence(tmp_path):
    validation = empirical.validate([0.7, -0.5], heads=[1, 2], seeds=2, out=tmp_path, device="cuda")
    one, two = validation.head_counts
    assert two.best < 3e-5 < one.best
