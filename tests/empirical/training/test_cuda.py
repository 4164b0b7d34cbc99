import pytest
import torch

import empirical
from empirical._configuration.configuration import Configuration, Member
from empirical._configuration.settings import Settings
from empirical._data.sampling import held_out
from empirical._runs.groups import Execution, Group
from empirical._training.execution import Hardware, choose_execution, make_groups
from empirical._training.trainer import Trainer
from spectral._input.spectrum import read_factors

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def members(preset, seeds):
    spectra = [(0.7, 0.4), (0.7, 0.7), (0.5, -0.5), (0.7, -0.5), (-0.5, -0.5)]
    configurations = [Configuration.of(str(z), read_factors(z), Settings(preset=preset)) for z in spectra]
    return [Member(c, (heads,), seed) for c in configurations for heads in range(1, 7) for seed in range(seeds)]


@pytest.mark.parametrize(("gibibytes", "groups"), [(80, 1), (6, 3)])
def test_the_papers_models_form_one_ensemble_unless_memory_splits_it(gibibytes, groups):
    made = make_groups(members("paper", 8), Hardware(Execution("cuda:0", 1, "bfloat16"), gibibytes << 30), 1)
    assert [len(group.members) for group in made] == [240 // groups] * groups


@needs_cuda
def test_cuda_samples_what_the_cpu_samples():
    on_cpu, on_gpu = (held_out(read_factors([0.7, -0.5]), 10, 999, 0, torch.device(d)) for d in ("cpu", "cuda"))
    assert torch.equal(on_gpu.tokens.cpu(), on_cpu.tokens)


@needs_cuda
@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_cuda_graph_steps_follow_the_cpus(preset):
    group, logits = tuple(members(preset, 1)[::7]), []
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
